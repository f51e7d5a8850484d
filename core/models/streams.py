"""Puts a reply together from server-sent events, which some servers send though none were asked for."""

import json
import re
from typing import Any

from core.models.refusals import TransientError

_DATA = re.compile(r"^data: ?(\{.*)$", re.MULTILINE)


def is_stream(text: str) -> bool:
    return text.startswith(("data:", "event:", ":"))


def join_stream(text: str) -> dict[str, Any]:
    """Returns the body that the server would have sent without streaming. Raises `ValueError` for broken JSON."""
    whole: dict[str, Any] = {}
    message: dict[str, Any] = {}
    calls: dict[str, dict[str, Any]] = {}
    for data in _DATA.findall(text):
        event = json.loads(data, strict=False)
        match event:
            case {"response": dict(response)}:  # The Responses API repeats all of it in the last event.
                whole = response
            case {"choices": [{"delta": dict(delta)} as choice]} if not event.get("error"):
                _add_delta(message, calls, delta)
                if choice.get("finish_reason"):
                    whole["choices"] = [{**choice, "message": message}]
                whole["usage"] = event.get("usage") or whole.get("usage")
            case _:
                whole |= {name: value for name, value in event.items() if value}
    if not whole.keys() & {"choices", "output", "error"}:
        raise TransientError("The model's server broke off its reply.")
    message["tool_calls"] = list(calls.values())
    return whole


def _add_delta(message: dict[str, Any], calls: dict[str, dict[str, Any]], delta: dict[str, Any]) -> None:
    match delta.pop("tool_calls", None):
        case list(pieces):
            for piece in pieces:
                if isinstance(piece, dict):
                    _extend(calls.setdefault(str(piece.get("index", piece.get("id"))), {}), piece)
    _extend(message, delta)


def _extend(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for name, value in piece.items():
        match whole.get(name), value:
            case dict(so_far), dict():
                _extend(so_far, value)
            case (str(), str()) | (list(), list()) if name not in ("id", "name"):  # These two are repeated whole.
                whole[name] += value
            case None | "", _:
                whole[name] = value
