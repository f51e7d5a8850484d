"""Works out what pressing Enter in the terminal would run, if anything."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Literal

from core.risk.languages import LANGUAGES, without_version
from core.risk.python import prompts
from core.risk.submission import Submission
from core.text.cutting import clip

# These programs pass the keys on to a shell that can't be seen from here.
_RELAYS = ("ssh", "mosh", "telnet", "sudo", "su", "doas", "script", "docker", "podman", "kubectl", "nsenter", "busybox")
_MULTIPLEXERS = ("tmux", "screen")
_EDITORS = re.compile(r"[gn]?vim?(?:\.\w+|diff)?|view|ex")
_PAGERS = ("less", "more", "man", "pager")
_SHELL_ESCAPE = re.compile(r"(?::\s*(?:sil\w*!?\s+)?[%\d,.$'<>+-]*\s*(?:[rw]\w*\s+|r)?)?!(.+)")
_HIDDEN_ESCAPE = re.compile(
    r":\s*(?:(?:vert|tab|bel|bo|to)\w*\s+)*(?:ter(?:m|minal)?|py\w*|perl|lua)\b"
    r"|:.*(?:\b(?:system|systemlist|delete|job_start|term_start)\s*\(|\|\s*!|\bexe\w*\b.*!)"
)
_QUOTED_HEREDOC = re.compile(r"""<<-?\s*['"](\w+)['"][^\n]*\n(.*?)^\t*\1$""", re.DOTALL | re.MULTILINE)
_HISTORY_EXPANSION = re.compile(
    r"""\\.|'[^'\n]*'|"(?:[^"\\!]|\\.|!(?=[\s"]))*"|((?<![#$\[{])![!\w$^*?:#-]|^\^)""", re.MULTILINE
)
_CTRL_C = "\x03"
_CTRL_D = b"\x04"
_CTRL_U = "\x15"
_CTRL_W = "\x17"
_BACKSPACES = "\x7f\b"
_ESC = "\x1b"


@dataclass(frozen=True)
class TerminalLine:
    """This is the terminal's state just before Enter."""

    # "shell" is a bash that has reported its line. "keys" and "lines" are programs that read single keys or whole
    # lines. With "nobody", no program is reading, so the line waits for the shell.
    reader: Literal["shell", "keys", "lines", "nobody"]
    program: list[str]
    folder: str
    text: str  # This is a shell's whole command. For other readers, it is the raw keys since the last Enter.
    shown: str | None  # This is the cursor's line on the screen, or None if typing is hidden, as for a password.
    on_last_row: bool = False
    is_full_screen: bool = False
    is_unfinished: bool = False  # The shell would only ask for another line.
    variables: dict[str, str] | None = None  # These are the shell's own variables, if it has reported them.


def submitted_by(line: TerminalLine, key: bytes) -> Submission | None:
    submission = _submitted_to_bash(line, key) if line.reader == "shell" else _submitted_to_program(line)
    if not submission or not (submission.text.strip() or submission.doubt):
        return None
    if submission.language == "shell" and _uses_history(submission.code):
        submission = replace(submission, doubt="the shell will fill in a command from its history")
    program = clip(" ".join(line.program[:4]), 80)
    is_relayed = _program_name(line.program) in _RELAYS + _MULTIPLEXERS
    return replace(submission, typed_into=f"{program}, in {line.folder}", is_relayed=is_relayed)


def _uses_history(command: str) -> bool:
    without_heredoc_bodies = _QUOTED_HEREDOC.sub(lambda heredoc: heredoc[0].partition("\n")[0], command)
    return any(found[1] for found in _HISTORY_EXPANSION.finditer(without_heredoc_bodies))


def _submitted_to_bash(line: TerminalLine, key: bytes) -> Submission | None:
    if key == _CTRL_D:  # Ctrl+D ends a heredoc or a continued line, and otherwise runs nothing.
        return Submission(line.text) if line.text.endswith("\n") else None
    if line.is_unfinished:
        return None
    trailing_backslashes = len(line.text) - len(line.text.rstrip("\\"))
    if trailing_backslashes % 2:  # The line is continued, so judge it without the backslash or an open operator.
        return Submission(line.text, runs_as=re.sub(r"(?:&&|\|\|?)\s*$", "", line.text[:-1]))
    return Submission(line.text)


def _submitted_to_program(line: TerminalLine) -> Submission | None:
    language = _language_read(line)
    if not language:
        return _shell_escape(line) if _has_shell_escapes(line) else None
    text = _replay_keys(line.text.lstrip("\t") if language == "Python" else line.text)
    if text is None or text.endswith("\\") or _screen_contradicts(line, text):
        return Submission(
            f"{line.shown or ''}\n(the keys: {line.text})",
            doubt="the line that Enter would submit can't be read for certain",
        )
    if language != "Python":
        return Submission(text, language)
    language, code = prompts.code_of(text, line.shown or "")
    return Submission(text, language, runs_as=code)


def _screen_contradicts(line: TerminalLine, text: str) -> bool:
    if line.reader == "nobody" or line.shown is None:
        return False
    return not line.shown.endswith(text.rstrip())


def _language_read(line: TerminalLine) -> str | None:
    """Returns the language in which the program reads its lines, or None if they are only data or moves."""
    name = _program_name(line.program)
    if line.reader == "nobody" or name in _MULTIPLEXERS or (name in _RELAYS and not line.is_full_screen):
        return "shell"
    language = LANGUAGES.get(name)
    arguments = line.program[1:]
    is_interactive = "-i" in arguments or "-s" in arguments
    runs_a_script = not is_interactive and any(not word.startswith("-") for word in arguments)
    if language == "SQL":
        return language
    if language == "shell" and not (runs_a_script and line.reader == "lines"):
        return language
    if language == "Python" and prompts.PROMPT.match(line.shown or ""):
        return language
    if language == "Python" and arguments[1:2] == ["shell"]:  # This is `poetry shell` or `pipenv shell`.
        return "shell"
    if runs_a_script:  # The script may itself be an interpreter, as ipython is.
        return LANGUAGES.get(_program_name(arguments))
    return language


def _has_shell_escapes(line: TerminalLine) -> bool:
    name = _program_name(line.program)
    return name in _PAGERS or bool(line.on_last_row and _EDITORS.fullmatch(name))


def _program_name(argv: list[str]) -> str:
    if not argv:
        return ""
    return without_version(posixpath.basename(argv[0]).lstrip("-"))  # A login shell's name starts with a dash.


def _replay_keys(keys: str) -> str | None:
    """Returns the line that these keys leave, or None if they use history, completion or the cursor keys."""
    line = ""
    for key in keys.rpartition(_CTRL_C)[2]:  # Ctrl+C discards the line, whatever was in it.
        if key == _CTRL_U:
            line = ""
        elif key in _BACKSPACES:
            line = line[:-1]
        elif key == _CTRL_W:
            line = re.sub(r"\S*\s*$", "", line, count=1)
        elif key.isprintable():
            line += key
        else:
            return None
    return line


def _shell_escape(line: TerminalLine) -> Submission | None:
    """Finds `:!command` in vim or `!command` in a pager. A long command wraps, so the keys are searched too."""
    typed = _replay_keys(line.text.rpartition(_ESC)[2])
    for text in (line.shown or "", typed or ""):
        if found := _SHELL_ESCAPE.fullmatch(text):
            return Submission(found[1])
        if _HIDDEN_ESCAPE.match(text):
            return Submission(text, doubt="it runs commands from inside the editor, where they can't be read")
    return None
