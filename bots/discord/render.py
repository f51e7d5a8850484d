"""The core's posts as the text of Discord messages."""

from collections.abc import Callable

from bots.discord.markdown import FENCE, altered_code, code_block, escape_within, from_markdown
from core.ports.posts import Answer, Card, Code, File, Note, Post, Step
from core.text.cutting import clip
from core.text.escapes import escape_controls
from core.text.split import split_markdown

LIMIT = 2000
_FOOTER = 70
_CARD_COMMAND = 1000
_MOST_NAMED = 8


def lay_out(post: Answer | Code) -> list[Post]:
    """An answer's pieces are in Discord's dialect already, since its limit counts that."""
    if isinstance(post, Code):
        return [Code(post.text[start : start + 900]) for start in range(0, len(post.text), 900)]
    pieces = split_markdown(from_markdown(post.markdown), LIMIT - 30 - _FOOTER)
    exact = [
        File(f"code-{n}.txt", code.encode()) for n, code in enumerate(altered_code(post.markdown, LIMIT - 100)[:5], 1)
    ]
    return [*post.in_pieces(pieces), *exact]


def shows_exactly(command: str) -> bool:
    return len(command) <= _CARD_COMMAND and FENCE not in command


def render(post: Post, mention: Callable[[str], str]) -> str:
    match post:
        case Step():
            return _step(post)
        case Answer():
            footer = post.footer and f"-# {escape_within(post.footer, _FOOTER)}"
            return "\n".join(filter(None, [post.title and f"## {post.title}", post.markdown, footer]))
        case Note():
            return escape_within(post.icon + post.text, LIMIT)
        case Card():
            return _card(post, mention)
        case Code():
            return code_block(post.text)
        case File():
            return ""


def _step(step: Step) -> str:
    head = [*_thought(step.action.thought, 300), _fitted(lambda size: clip(step.headline, size), 700)]
    status = f"-# {escape_within(step.status, 300)}"
    room = LIMIT - sum(len(line) + 1 for line in (*head, status))
    return "\n".join([*head, *([_fitted(step.output, room)] if step.output(room) else []), status])


def _card(card: Card, mention: Callable[[str], str]) -> str:
    def people(ids: list[str]) -> str:
        return ", ".join(map(mention, ids[:_MOST_NAMED])) + (" and others" if ids[_MOST_NAMED:] else "")

    deciders = people([person.id for person in card.decision.by]) if card.decision else ""
    lines = [
        f"{card.icon} **{card.title}**" + (f" by {deciders}" if deciders else ""),
        *_thought(card.request.thought, 150),
    ]
    lines.append(_fitted(lambda size: card.command[:size], _CARD_COMMAND + 8))
    if not shows_exactly(card.command):
        lines.append(card.whole_command_note)
    who = people(list(card.request.approvers or ())) or card.unnamed("the owner and those with Manage Server")
    closing = [] if card.decision else [f"Who may approve: {who}. {card.how}"]
    room = LIMIT - sum(len(line) + 1 for line in (*lines, *closing))
    return "\n".join([*lines, escape_within(card.facts_that_fit, room), *closing])


def _thought(text: str, limit: int) -> list[str]:
    line = " ".join(escape_controls(text).split())
    return [f"*{escape_within(line, limit)}*"] if line else []


def _fitted(text_within: Callable[[int], str], limit: int) -> str:
    """A code block of at most `limit` characters, counting all that is added to make it one."""
    size = limit - len(code_block("x")) + 1
    while len(block := code_block(text_within(size))) > limit:
        size = size * limit // len(block) - 1
    return block
