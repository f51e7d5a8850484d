"""What pressing Enter in the terminal would run, if anything."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Literal

from core.risk.programs import LANGUAGES
from core.risk.submission import Submission
from core.text.cutting import clip

# These pass the keys on to a shell that can't be seen from here.
_RELAYS = ("ssh", "mosh", "telnet", "sudo", "su", "doas", "script", "docker", "podman", "kubectl", "nsenter", "busybox")
_MULTIPLEXERS = ("tmux", "screen")
_EDITORS = re.compile(r"[gn]?vim?(?:\.\w+|diff)?|view|ex")
_PAGERS = ("less", "more", "man", "pager")
_SHELL_ESCAPE = re.compile(r"(?::\s*(?:sil\w*!?\s+)?[%\d,.$'<>+-]*\s*(?:[rw]\w*\s+|r)?)?!(.+)")
_HIDDEN_ESCAPE = re.compile(
    r":\s*(?:(?:vert|tab|bel|bo|to)\w*\s+)*(?:ter(?:m|minal)?|py\w*|perl|lua)\b"
    r"|:.*(?:\b(?:system|systemlist|delete|job_start|term_start)\s*\(|\|\s*!|\bexe\w*\b.*!)"
)
_PYTHON_PROMPT = re.compile(r"(?:>>>|\.\.\.|\(Pdb\)|i?pdb>|In \[\d+\]:)")
_QUOTED_HEREDOC = re.compile(r"""<<-?\s*['"](\w+)['"][^\n]*\n(.*?)^\t*\1$""", re.DOTALL | re.MULTILINE)
_HISTORY_EXPANSION = re.compile(
    r"""\\.|'[^'\n]*'|"(?:[^"\\!]|\\.|!(?=[\s"]))*"|((?<![#$\[{])![!\w$^*?:#-]|^\^)""", re.MULTILINE
)
_CTRL_D = b"\x04"


@dataclass(frozen=True)
class TerminalLine:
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
    variables: dict[str, str] | None = None  # The shell's own, if it told them.


def submitted_by(line: TerminalLine, key: bytes) -> Submission | None:
    found = _from_bash(line, key) if line.reader == "shell" else _from_keys(line)
    if not found or not (found.text.strip() or found.doubt):
        return None
    code = _QUOTED_HEREDOC.sub(lambda heredoc: heredoc[0].partition("\n")[0], found.text)
    if found.language == "shell" and any(each[1] for each in _HISTORY_EXPANSION.finditer(code)):
        found = replace(found, doubt="the shell will fill in a command from its history")
    return replace(found, typed_into=f"{clip(' '.join(line.program[:4]), 80)}, in {line.folder}")


def _from_bash(line: TerminalLine, key: bytes) -> Submission | None:
    if key == _CTRL_D:  # It ends a heredoc or a continued line, and otherwise runs nothing.
        return Submission(line.text) if line.text.endswith("\n") else None
    if line.is_unfinished:
        return None
    is_continued = (len(line.text) - len(line.text.rstrip("\\"))) % 2
    return Submission(re.sub(r"(?:&&|\|\|?)\s*$", "", line.text[:-1]) if is_continued else line.text)


def _from_keys(line: TerminalLine) -> Submission | None:
    language = _language(line)
    if not language:
        return _shell_escape(line) if _takes_commands(line) else None
    text = _replayed(line.text.lstrip("\t") if language == "Python" else line.text)
    is_checkable = line.reader != "nobody" and line.shown is not None
    if text is None or text.endswith("\\") or (is_checkable and not (line.shown or "").endswith(text.rstrip())):
        return Submission(
            f"{line.shown or ''}\n(the keys: {line.text})",
            doubt="the line that Enter would submit can't be read for certain",
        )
    return Submission(_as_a_statement(text) if language == "Python" else text, language)


def _as_a_statement(text: str) -> str:
    """One line of a Python block is no program by itself."""
    text = re.sub(r"^(?:else|try|finally|except\b.*):$", "pass", re.sub(r"^(?:el(?=if\b)|@)", "", text.strip()))
    return f"{text}\n pass" if re.search(r":\s*(?:#.*)?$", text) else text


def _language(line: TerminalLine) -> str | None:
    """What the program takes its lines for. None if they are only data or moves."""
    name, arguments = _name(line.program[:1]), line.program[1:]
    if line.reader == "nobody" or name in _MULTIPLEXERS or (name in _RELAYS and not line.is_full_screen):
        return "shell"
    language = LANGUAGES.get(name)
    runs_a_program = any(not word.startswith("-") for word in arguments) and not {"-i", "-s"} & set(arguments)
    if language == "SQL" or (language == "shell" and not (runs_a_program and line.reader == "lines")):
        return language
    if language == "Python" and _PYTHON_PROMPT.match(line.shown or ""):
        return language
    if language == "Python" and arguments[1:2] == ["shell"]:  # poetry's and pipenv's.
        return "shell"
    return LANGUAGES.get(_name(arguments[:1])) if runs_a_program else language


def _takes_commands(line: TerminalLine) -> bool:
    name = _name(line.program[:1])
    return name in _PAGERS or bool(line.on_last_row and _EDITORS.fullmatch(name))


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


def _shell_escape(line: TerminalLine) -> Submission | None:
    """`:!command` in vim, or `!command` in a pager. A long one wraps, so the keys are looked at too."""
    for text in (line.shown or "", _replayed(line.text.rpartition("\x1b")[2]) or ""):
        if found := _SHELL_ESCAPE.fullmatch(text):
            return Submission(found[1])
        if _HIDDEN_ESCAPE.match(text):
            return Submission(text, doubt="it runs commands from inside the editor, where they can't be read")
    return None
