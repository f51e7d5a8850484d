"""Writes Block Kit as markup.

Slack keeps adding blocks and elements. So every field counts as shown unless it is known not to be, and a type has a
case of its own only where its layout carries meaning.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import count, repeat
from typing import Any

from bots.slack.reading.markup import date, link, literal, quoted

Node = dict[str, Any]

_UNSHOWN = re.compile(
    r"""(?:.*_)?(?:id|ids|ts|type|style|color|icon|icon_url|icon_urls|width|height|bytes|html|team|alignment)
    | thumb.* | confirm | accessibility_label | dispatch_action_config | filter | workflow | slack_file | source
    | column_settings | grid_lines | mrkdwn_in | metadata | data_source | agent_prompt.* | desktop_app_join_url""",
    re.VERBOSE,
)
_CONTROLS = re.compile(r".*(?:button|buttons|select|picker|_input)|checkboxes|overflow")
_MENTIONED = {"user": "@", "channel": "#", "conversation": "#"}


def shown(node: Any) -> str:
    """Takes a block, an element, a list of them, or any other JSON."""
    match node:
        case str():
            return node
        case bool() | None:
            return ""
        case list():
            return lines(map(shown, node))
        case dict():
            return _rich_text(node) or _block(node)
    return str(node)


def lines(parts: Iterable[str]) -> str:
    return "\n".join(part.removesuffix("\n") for part in parts if part.strip())


def fields_of(node: Node, *, without: Iterable[str] = ()) -> list[str]:
    return [shown(value) for key, value in node.items() if key not in without and not _UNSHOWN.fullmatch(key)]


def listed(node: Node, key: str) -> list[Node]:
    value = node.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def number(node: Node, key: str) -> int:
    value = node.get(key)
    return value if isinstance(value, int) else 0


def nodes_in(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from nodes_in(child)


def image(address: object, description: str) -> str:
    """The bot fetches only what is stored in Slack. The model can try any other address from its sandbox."""
    return f"[image, not stored in Slack and so not fetched: {link(literal(address), description)}]"


def _rich_text(node: Node) -> str | None:
    match node:
        case {"type": "text", "text": text, "style": {"code": True}}:
            return f"`{literal(text)}`"
        case {"type": "text", "text": text, "style": {"strike": True}}:
            return f"~{literal(text)}~"
        case {"type": "text" | "raw_text" | "raw_number", "text": str(text)}:
            return literal(text)
        case {"type": "rich_text_section", "elements": list(elements)}:
            return _inline(elements)
        case {"type": "rich_text_quote", "elements": list(elements)}:
            return quoted(_inline(elements))
        case {"type": "rich_text_preformatted", "elements": list(elements)}:
            return f"```\n{_inline(elements)}\n```"
        case {"type": "rich_text_list", "elements": list(items)}:
            return _list(node, items)
    return _token(node)


def _token(node: Node) -> str | None:
    match node:
        case {"type": "user" | "canvas_user_mention", "user_id": user}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": channel}:
            return f"<#{channel}>"
        case {"type": "usergroup", "usergroup_id": group}:
            return f"<!subteam^{group}>"
        case {"type": "broadcast", "range": audience}:
            return f"<!{audience}>"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
        case {"type": "date", "timestamp": timestamp}:
            return f"<!date^{timestamp}|{literal(node.get('fallback') or '')}>"
        case {"type": "link", "url": address}:
            return literal(link(str(address), shown(node.get("text"))))
    return None


def _block(node: Node) -> str:
    match node:
        case {"type": "plain_text", "text": str(text)}:
            return text.replace("<", "&lt;").replace(">", "&gt;")
        case {"type": "table" | "data_table", "rows": list(rows)}:
            return lines([shown(node.get("caption")), *map(_row, rows)])
        case {"type": "image"}:
            description = _spaced([shown(node.get("title")), shown(node.get("alt_text"))])
            is_in_slack = "slack_file" in node
            return f"[image: {description}]" if is_in_slack else image(node.get("image_url"), description)
        case {"type": "file", "source": "remote"}:
            return f"[file, not stored in Slack and so not fetched: {shown(node.get('external_id'))}]"
        case {"type": "context" | "actions", "elements": list(elements)}:
            return _spaced(map(shown, elements))
        case {"type": str(kind)} if _CONTROLS.fullmatch(kind):
            return f"[{kind.replace('_', ' ')}: {_control(node)}]"
        case {"text": dict(), "value": _}:  # This is a menu's option. Its value is only for the app.
            return _spaced(fields_of(node, without=["value"]))
        case {"label": label, "value": value} | {"title": label, "value": value}:  # A chart's point, or a field.
            return ": ".join(filter(None, [shown(label), shown(value)]))
    return lines(fields_of(node, without=["fallback"])) or shown(node.get("fallback"))


def _inline(elements: list[Any]) -> str:
    return "".join(map(_inline_element, elements))


def _inline_element(element: Any) -> str:
    if not isinstance(element, dict):
        return shown(element)
    if (known := _rich_text(element)) is not None:
        return known
    return _spaced(_block(element).splitlines()) or f"[{' '.join(map(shown, element.values()))}]"


def _list(node: Node, items: list[Any]) -> str:
    indent = "    " * number(node, "indent")
    numerals = (f"{position}." for position in count(number(node, "offset") + 1))
    markers = numerals if node.get("style") == "ordered" else repeat("•")
    text = lines(f"{indent}{next(markers)} {shown(item)}" for item in items)
    return quoted(text) if node.get("border") else text


def _row(row: Any) -> str:
    cells = map(shown, row if isinstance(row, list) else [row])
    return "| " + " | ".join(cell.strip().replace("|", r"\|").replace("\n", " ") for cell in cells) + " |"


def _control(node: Node) -> str:
    presets = [key for key in node if key.startswith(("initial_", "selected_"))]
    parts = fields_of(node, without=["name", "value", *presets])
    parts += [f"set to {_preset(key, node[key])}" for key in presets]
    return "; ".join(lines(parts).splitlines())


def _preset(key: str, value: Any) -> str:
    kind = key.partition("_")[2].removesuffix("s")
    values = value if isinstance(value, list) else [value]
    if kind in _MENTIONED:
        return _spaced(f"<{_MENTIONED[kind]}{each}>" for each in values)
    return ", ".join(map(date if kind == "date_time" else shown, values))


def _spaced(parts: Iterable[str]) -> str:
    return " ".join(filter(None, parts))
