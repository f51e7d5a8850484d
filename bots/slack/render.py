"""The core's posts as Slack messages."""

from typing import Any, NamedTuple

from bots.slack.rich_text import Element, from_markdown, literal, preformatted, section
from bots.slack.text import escape
from core.chat.posts import Answer, Note, Post, Step
from core.text import clip, without_controls

ANSWER_LIMIT = 3500
_TEXT_LIMIT = 3900  # chat.update refuses more than 4,000.
_ICONS = {"info": "", "stopped": "🛑 ", "failed": "⚠️ "}


class Rendered(NamedTuple):
    text: str  # For notifications and screen readers.
    blocks: list[dict[str, Any]]


def render(post: Post) -> Rendered:
    match post:
        case Step():
            return _step(post)
        case Answer():
            title = [{"type": "header", "text": _plain(post.title)}] if post.title else []
            return Rendered(escape(post.markdown, _TEXT_LIMIT), [*title, _rich(*from_markdown(post.markdown))])
        case Note():
            shown = clip(_ICONS[post.kind] + post.text, ANSWER_LIMIT)
            return Rendered(escape(post.text, _TEXT_LIMIT), [_rich(section(literal(shown)))])


def _step(step: Step) -> Rendered:
    thought = clip(without_controls(step.action.thought), 500)
    action = clip(step.headline, 2500)
    output = step.output(size=2900)
    status = "⏳ running" if not step.result else f"{'✓' if step.result.ok else '✗'} {step.result.status}"
    blocks = [
        *([_rich(section(literal(thought, "italic")))] if thought else []),
        _rich(preformatted(action)),
        *([_rich(preformatted(output))] if output else []),
        {"type": "context", "elements": [_plain(escape(status, 1000))]},
    ]
    text = "\n".join(filter(None, [thought, action, output, status]))
    return Rendered(escape(text, _TEXT_LIMIT), blocks)


def _rich(*elements: Element) -> dict[str, Any]:
    return {"type": "rich_text", "elements": list(elements)}


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}
