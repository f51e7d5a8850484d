"""Renders the core's posts as the text of Discord messages."""

from collections.abc import Callable, Sequence

from bots.discord.markdown import FENCE, altered_code, code_block, escape_within, from_markdown
from core.ports.posts import Answer, Card, Code, File, Note, Post, Step
from core.text.cutting import clip
from core.text.escapes import escape_controls
from core.text.split import split_markdown

LIMIT = 2000
_HEADING_LIMIT = 60  # This is room for an answer's title, and the mention of whoever asked.
_FOOTER_LIMIT = 70
_CARD_COMMAND_LIMIT = 1000
_REPEATS_LIMIT = 400
_MAX_MENTIONS = 8
_MAX_CODE_FILES = 5


def lay_out(post: Answer | Code) -> list[Post]:
    """An answer's pieces are in Discord's dialect already, since Discord's limit applies to that form."""
    if isinstance(post, Code):
        return [Code(post.text[start : start + 900]) for start in range(0, len(post.text), 900)]
    pieces = split_markdown(from_markdown(post.markdown), LIMIT - _HEADING_LIMIT - _FOOTER_LIMIT)
    altered = altered_code(post.markdown, LIMIT - _HEADING_LIMIT - _FOOTER_LIMIT)[:_MAX_CODE_FILES]
    exact_copies = [File(f"code-{number}.txt", code.encode()) for number, code in enumerate(altered, 1)]
    return [*post.in_pieces(pieces), *exact_copies]


def shows_exactly(command: str) -> bool:
    return len(command) <= _CARD_COMMAND_LIMIT and FENCE not in command


def render(post: Post, mention: Callable[[str], str]) -> str:
    match post:
        case Step():
            return _render_step(post)
        case Answer():
            return _render_answer(post, mention)
        case Note():
            calls = list(map(mention, post.notifies))
            return "\n".join([*calls, escape_within(post.icon + post.text, _room_beside(calls))])
        case Card():
            return _render_card(post, mention)
        case Code():
            return code_block(post.text)
        case File():
            return ""


def _render_answer(answer: Answer, mention: Callable[[str], str]) -> str:
    lines = list(map(mention, answer.notifies))
    if answer.title:
        lines.append(f"## {answer.title}")
    if answer.markdown:
        lines.append(answer.markdown)
    if answer.footer:
        lines.append(f"-# {escape_within(answer.footer, _FOOTER_LIMIT)}")
    return "\n".join(lines)


def _render_step(step: Step) -> str:
    lines = _thought_lines(step.action.thought, 300)
    lines.append(_fit_code_block(lambda size: clip(step.headline, size), 700))
    status = f"-# {escape_within(step.status, 300)}"
    room = _room_beside([*lines, status])
    if step.output(room):
        lines.append(_fit_code_block(step.output, room))
    return "\n".join([*lines, status])


def _render_card(card: Card, mention: Callable[[str], str]) -> str:
    heading = f"{card.icon} **{card.title}**"
    if card.decision and card.decision.by:
        deciders = [person.id for person in card.decision.by]
        heading += f" by {_mentions(deciders, mention)}"
    lines = [heading, *_thought_lines(card.request.thought, 150)]
    lines.append(_fit_code_block(lambda size: card.command[:size], _CARD_COMMAND_LIMIT + 8))
    if not shows_exactly(card.command):
        lines.append(card.whole_command_note)
    closing = []
    if not card.decision:
        approvers = _mentions(card.approvers, mention)
        who = approvers or card.unnamed("the owner and those with Manage Server")
        if card.others_to_notify:
            who += f", such as {_mentions(card.others_to_notify, mention)}"
        closing.append(f"Who may approve: {who}. {card.how}")
    if card.repeats:
        closing.append(f"🔁 {escape_within(card.repeats, _REPEATS_LIMIT)}")
    facts = escape_within(card.facts_that_fit, max(_room_beside([*lines, *closing]), 1))
    return "\n".join([*lines, facts, *closing])


def _mentions(ids: Sequence[str], mention: Callable[[str], str]) -> str:
    shown = ", ".join(map(mention, ids[:_MAX_MENTIONS]))
    return f"{shown} and others" if len(ids) > _MAX_MENTIONS else shown


def _room_beside(lines: Sequence[str]) -> int:
    """Returns how many characters are left in a message that has these lines."""
    return LIMIT - sum(len(line) + 1 for line in lines)


def _thought_lines(text: str, limit: int) -> list[str]:
    line = " ".join(escape_controls(text).split())
    return [f"*{escape_within(line, limit)}*"] if line else []


def _fit_code_block(text_within: Callable[[int], str], limit: int) -> str:
    """Returns a code block of at most `limit` characters, fences included. `text_within` cuts the text to a size."""
    size = limit - len(code_block("x")) + 1
    block = code_block(text_within(size))
    while len(block) > limit:
        size = size * limit // len(block) - 1
        block = code_block(text_within(size))
    return block
