"""Renders the core's posts as Slack messages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bots.slack.rich_text import Element, from_markdown, literal, preformatted, section
from bots.slack.text import escape
from core.ports.posts import Answer, Card, Code, Note, Post, PrivateNote, Step
from core.text.cutting import clip
from core.text.escapes import escape_controls
from core.text.markdown import tables_as_code
from core.text.split import split_markdown

ANSWER_LIMIT = 3500
_TEXT_LIMIT = 3900  # Slack would split a longer text into several messages.


class Rendered(NamedTuple):
    text: str  # Notifications and screen readers use this.
    blocks: list[dict[str, Any]]


def lay_out(post: Answer | Code) -> list[Post]:
    if isinstance(post, Code):
        return [Code(post.text[start : start + ANSWER_LIMIT]) for start in range(0, len(post.text), ANSWER_LIMIT)]
    pieces = split_markdown(tables_as_code(post.markdown), ANSWER_LIMIT)
    return [*post.in_pieces(pieces)]


def shows_exactly(command: str) -> bool:
    return len(command) <= ANSWER_LIMIT


def render(post: Step | Answer | Note | Card | Code) -> Rendered:
    rendered = _render(post)
    if not isinstance(post, Answer | Note) or not post.notifies:
        return rendered
    calls = "".join(f"<@{user}> " for user in post.notifies)
    return Rendered(calls + rendered.text, [_rich_text(section(*_mentions(post.notifies))), *rendered.blocks])


def render_private(note: PrivateNote) -> Rendered:
    link = {"type": "link", "url": note.url, "text": note.label}
    return Rendered(f"<{note.url}|{note.label}>", [_rich_text(section(link)), _small_print(note.terms)])


def _render(post: Step | Answer | Note | Card | Code) -> Rendered:
    match post:
        case Step():
            return _render_step(post)
        case Answer():
            title = [{"type": "header", "text": _plain_text(post.title)}] if post.title else []
            footer = [_small_print(post.footer)] if post.footer else []
            return Rendered(
                escape(post.markdown, _TEXT_LIMIT), [*title, _rich_text(*from_markdown(post.markdown)), *footer]
            )
        case Note():
            shown = clip(post.icon + post.text, ANSWER_LIMIT)
            return Rendered(escape(post.text, _TEXT_LIMIT), [_rich_text(section(literal(shown)))])
        case Card():
            return _render_card(post)
        case Code():
            return Rendered(escape(post.text, _TEXT_LIMIT), [_rich_text(preformatted(post.text))])


def is_whole_in(text: str, post: Card | Code) -> bool:
    whole = post.text if isinstance(post, Code) else _card_command(post)
    return escape(whole, 10 * ANSWER_LIMIT) in text


def _render_card(card: Card) -> Rendered:
    deciders = card.decision.by if card.decision else ()
    heading = [literal(f"{card.icon} {card.title}", "bold")]
    if deciders:
        heading += [literal(" by "), *_mentions([person.id for person in deciders])]
    if thought := clip(escape_controls(card.request.thought), 500):
        heading.append(literal(f"\n{thought}", "italic"))
    facts = [literal(card.facts_that_fit)]
    if not card.decision:
        facts += _who_may_approve(card)
    if card.repeats:
        facts.append(literal(f"\n🔁 {card.repeats}"))
    blocks = [_rich_text(section(*heading)), _rich_text(preformatted(_card_command(card))), _rich_text(section(*facts))]
    names = " and ".join(f"{person.name} ({person.id})" for person in deciders)
    text = [f"{card.title} by {names}" if names else card.title, _card_command(card)]
    text.append("".join(element.get("text") or element["user_id"] for element in facts))
    return Rendered(escape("\n".join(text), _TEXT_LIMIT), blocks)


def _card_command(card: Card) -> str:
    return card.command if shows_exactly(card.command) else f"{card.command[:1000]}\n\n… {card.whole_command_note}"


def _who_may_approve(card: Card) -> list[Element]:
    who = _mentions(card.approvers) or [literal(card.unnamed("any full member"))]
    if card.others_to_notify:
        who += [literal(", such as "), *_mentions(card.others_to_notify)]
    return [literal("\nWho may approve: "), *who, literal(f".\n{card.how}")]


def _mentions(users: Sequence[str]) -> list[Element]:
    elements: list[Element] = []
    for user in users:
        if elements:
            elements.append(literal(", "))
        elements.append({"type": "user", "user_id": user})
    return elements


def _render_step(step: Step) -> Rendered:
    thought = clip(escape_controls(step.action.thought), 500)
    action = clip(step.headline, 2500)
    output = step.output(size=2900)
    blocks = []
    if thought:
        blocks.append(_rich_text(section(literal(thought, "italic"))))
    blocks.append(_rich_text(preformatted(action)))
    if output:
        blocks.append(_rich_text(preformatted(output)))
    blocks.append(_small_print(step.status))
    text = "\n".join(part for part in (thought, action, output, step.status) if part)
    return Rendered(escape(text, _TEXT_LIMIT), blocks)


def _rich_text(*elements: Element) -> dict[str, Any]:
    return {"type": "rich_text", "elements": list(elements)}


def _small_print(text: str) -> dict[str, Any]:
    return {"type": "context", "elements": [_plain_text(escape(text, 1000))]}


def _plain_text(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}
