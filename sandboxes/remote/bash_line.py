"""Asks the terminal's bash for the line in its editor, as it stands after any history, completion and editing."""

from __future__ import annotations

import time
from typing import NamedTuple

from . import bash_syntax
from .bashrc import LINE_FILE, SHOW_LINE_KEYS
from .pane import CTRL_E, CTRL_R, CTRL_S, Pane
from .state import State
from .terminal import typed_keys

_ANSWER_TIMEOUT_SECONDS = 1
_ANSWER_FIELDS = 3  # A whole answer splits into the prompt's id, the line, and an empty rest.
_LAST_SUBMITTED = "terminal/unfinished"


class BashLine(NamedTuple):
    command: str  # This includes the earlier lines of a command that has several.
    is_unfinished: bool
    variables: dict[str, str] | None


def ask(state: State, pane: Pane) -> BashLine | None:
    """Returns None if bash does not answer."""
    state.in_memory(LINE_FILE).write_bytes(b"")
    typed = typed_keys(state)
    if CTRL_R in typed or CTRL_S in typed:
        pane.send(CTRL_E + SHOW_LINE_KEYS)  # Leave the history search first, or it would swallow a key.
    else:
        pane.send(SHOW_LINE_KEYS)
    deadline = time.monotonic() + _ANSWER_TIMEOUT_SECONDS
    while len(_read_answer(state)) != _ANSWER_FIELDS:
        if time.monotonic() > deadline:
            return None
        time.sleep(0.002)
    pane.await_prompt(_ANSWER_TIMEOUT_SECONDS)
    prompt_id, text, _ = _read_answer(state)
    # If no new prompt has come since the last Enter, bash is still waiting for the rest of that command.
    last_prompt_id, earlier_lines = state.read(_LAST_SUBMITTED) or (None, "")
    command = earlier_lines + text if prompt_id == last_prompt_id else text
    is_unfinished = "\n" not in text and bash_syntax.is_unfinished(command)
    return BashLine(command, is_unfinished, _take_variables(state))


def note_submitted(state: State, command: str) -> None:
    """Remembers what Enter has just submitted, in case bash asks for more lines of it."""
    prompt_id = _read_answer(state)[0]
    state.write(_LAST_SUBMITTED, [prompt_id, command + "\n"])


def _read_answer(state: State) -> list[str]:
    return state.in_memory(LINE_FILE).read_bytes().decode(errors="replace").split("\0")


def _take_variables(state: State) -> dict[str, str] | None:
    """Reads the shell's variables, and deletes their file, because it holds the channel's `env`."""
    file = state.in_memory(f"{LINE_FILE}.variables")
    try:
        entries = file.read_bytes().decode(errors="replace").split("\0")[:-1]
        file.unlink()
    except FileNotFoundError:  # A terminal that an older version opened writes no such file.
        return None
    variables = {}
    for entry in entries:
        name, _, value = entry.partition("=")
        variables[name] = value
    return variables
