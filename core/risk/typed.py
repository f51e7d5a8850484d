"""What pressing Enter in the terminal would run, if anything."""

import posixpath
import re
from dataclasses import dataclass
from typing import Literal

from core.risk.programs import LANGUAGES

# These pass the keys on to a shell that can't be seen from here.
_RELAYS = ("ssh", "mosh", "telnet", "sudo", "su", "doas", "script", "docker", "podman", "kubectl", "nsenter", "busybox")
_MULTIPLEXERS = ("tmux", "screen")
_CAN_ESCAPE = re.compile(r"[gn]?vim?(?:\.\w+|diff)?|view|ex|less|more|man|pager")
_SHELL_ESCAPE = re.compile(r"(?::\s*(?:sil\w*!?\s+)?[%\d,.$'<>+-]*\s*(?:[rw]\w*\s+|r)?)?!(.+)")
_HIDDEN_ESCAPE = re.compile(r":.*(?:\bter(?:m|minal)?\b|\bsystem(?:list)?\s*\(|\|\s*!|\bexe\w*\b.*!)")
_HISTORY_EXPANSION = re.compile(
    r"""\\.|'[^'\n]*'|"(?:[^"\\!]|\\.|!(?=[\s"]))*"|((?<![#$\[{])![!\w$^*?:#-]|^\^)""", re.MULTILINE
)
_CTRL_D = b"\x04"


@dataclass(frozen=True)
class Line:
    """The terminal's state just before Enter."""

    # A bash that told its line; a program that takes keys one by one, or whole lines; or nobody, so that the line
    # waits for the shell.
    reader: Literal["shell", "keys", "lines", "nobody"]
    program: list[str]
    folder: str
    text: str  # For a shell, its whole command. Otherwise, the raw keys since the last Enter.
    shown: str | None  # The cursor's line on the screen. None if typing is hidden, as for a password.
    on_last_row: bool = False
    is_full_screen: bool = False
    is_unfinished: bool = False  # The shell would only ask for more.


@dataclass(frozen=True)
class Submission:
    text: str
    language: str = "shell"
    doubt: str | None = None  # Why the text may not be what would run.


def submitted_by(line: Line, key: bytes) -> Submission | None:
    found = _from_bash(line, key) if line.reader == "shell" else _from_keys(line)
    return found if found and (found.text.strip() or found.doubt) else None


def _from_bash(line: Line, key: bytes) -> Submission | None:
    if key == _CTRL_D:  # It ends a heredoc or a continued line, and otherwise runs nothing.
        return Submission(line.text) if line.text.endswith("\n") else None
    if line.is_unfinished:
        return None
    if any(found[1] for found in _HISTORY_EXPANSION.finditer(line.text)):
        return Submission(line.text, doubt="bash will fill in a command from its history")
    is_continued = (len(line.text) - len(line.text.rstrip("\\"))) % 2
    return Submission(re.sub(r"(?:&&|\|\|?)\s*$", "", line.text[:-1]) if is_continued else line.text)


def _from_keys(line: Line) -> Submission | None:
    language = _language(line)
    if not language:
        return _shell_escape(line) if line.on_last_row and _CAN_ESCAPE.fullmatch(_name(line.program[:1])) else None
    text = _replayed(line.text)
    is_checkable = line.reader != "nobody" and line.shown is not None
    if text is None or text.endswith("\\") or (is_checkable and not (line.shown or "").endswith(text.rstrip())):
        return Submission(line.shown or line.text, doubt="the line that Enter would submit can't be read for certain")
    if language == "Python":  # One line of a block is no program by itself.
        text = re.sub(r"^(?:else|try|finally|except\b.*):$", "pass", re.sub(r"^elif\b", "if", text.strip()))
        text += " pass" if text.endswith(":") else ""
    return Submission(text, language)


def _language(line: Line) -> str | None:
    """What the program takes its lines for. None if they are only data or moves."""
    name, arguments = _name(line.program[:1]), line.program[1:]
    if line.reader == "nobody" or name in _MULTIPLEXERS or (name in _RELAYS and not line.is_full_screen):
        return "shell"
    language = LANGUAGES.get(name)
    if language in ("shell", "SQL"):
        return language
    runs_a_program = any(not word.startswith("-") for word in arguments) and "-i" not in arguments
    return LANGUAGES.get(_name(arguments[:1])) if runs_a_program else language


def _name(words: list[str]) -> str:
    return posixpath.basename("".join(words)).lstrip("-").rstrip("0123456789.")


def _replayed(keys: str) -> str | None:
    """The line that these keys leave. None after history, completion or the cursor keys."""
    line: str | None = ""
    for key in keys:
        if key == "\x03" or (key == "\x15" and line is not None):
            line = ""
        elif line is None:
            continue
        elif key in "\x7f\b":
            line = line[:-1]
        elif key == "\x17":
            line = re.sub(r"\S*\s*$", "", line, count=1)
        else:
            line = line + key if key.isprintable() else None
    return line


def _shell_escape(line: Line) -> Submission | None:
    """`:!command` in vim, or `!command` in a pager. A long one wraps, so the keys are looked at too."""
    for text in (line.shown or "", _replayed(line.text.rpartition("\x1b")[2]) or ""):
        if found := _SHELL_ESCAPE.fullmatch(text):
            return Submission(found[1])
        if _HIDDEN_ESCAPE.match(text):
            return Submission(text, doubt="it runs commands from inside the editor, where they can't be read")
    return None
