import json
import re

from pydantic import Field
from wcwidth import wcwidth

from core.events import ActionEnded
from core.ports import ActionId, Sandbox, Screen
from core.risk.typed import submitted_by
from core.tools.base import Action, Gate, NotAllowedError

# Enter sends a carriage return, and a program in raw mode waits for just that.
_BYTES = {b"\\n": b"\r", b"\n": b"\r", b"\\r": b"\r", b"\\t": b"\t", b"\\e": b"\x1b", b"\\\\": b"\\"}
_ESCAPE = re.compile(rb"\\x[0-9a-fA-F]{2}|(?:\\r\\n|\r\n)|\\[nrte\\]|\n")

# Enter, and what can act as Enter: a line feed, Ctrl+O and Ctrl+D.
_SUBMITS = re.compile(rb"([\r\n\x0f\x04])")
# Inside a bracketed paste bash can't be asked for its line, so one that holds an Enter is typed instead.
_PASTE_OF_LINES = re.compile(rb"\x1b\[200~([^\x1b\r\n]*[\r\n][^\x1b]*)\x1b\[201~")
_ATTEMPTS = 3

_STATUS = {
    "prompt": "at the prompt",
    "waited": "still running",
    "stopped": "stopped",
    "interrupted": "interrupted; the keys may have been sent, and were not sent again",
    "closed": "the terminal's shell has exited; the next keys open a new one",
}


class Keys(Action):
    r"""Type into the channel's terminal (120x36, bash), wait, and return the screen with the cursor as ▮.

    Use it for programs that are interactive or full-screen. It returns early once the shell is back at its
    prompt. Empty keys just wait and look.
    """

    name = "keys"

    keys: str = Field(
        max_length=65536,
        description=r"Escapes: \n or \r Enter, \t Tab, \e Esc, \\ backslash, \xNN any byte "
        r"(\x03 is Ctrl+C, \x1a is Ctrl+Z).",
    )
    wait: float = Field(2, ge=0, le=3600, description="The most seconds to wait before looking.")

    @property
    def input(self) -> str:
        return self.keys

    @property
    def needs_keyboard(self) -> bool:
        return bool(self.keys)

    @property
    def submission(self) -> None:
        return None

    async def perform(self, sandbox: Sandbox, action: ActionId, gate: Gate) -> ActionEnded:
        *lines, rest = _SUBMITS.split(_PASTE_OF_LINES.sub(rb"\1", to_bytes(self.keys)))
        try:
            for part, (text, enter) in enumerate(zip(lines[::2], lines[1::2], strict=True)):
                for _ in range(_ATTEMPTS):
                    if not (line := await sandbox.type_up_to_enter(action, part, text)):
                        break
                    await gate.clear(submitted_by(line, enter), thought=self.thought, part=part, folder=line.folder)
                    if await sandbox.press_enter(action, part, enter, line):
                        break
                else:
                    raise NotAllowedError("the line kept changing.")
        except NotAllowedError as refusal:
            await sandbox.discard_line()
            screen = await sandbox.keys(action, b"", 0)
            status = f"Enter was not pressed: {refusal} The line was cleared, and no later keys were sent"
            return ActionEnded(action=action.seq, ok=False, output=draw(screen), status=status)
        screen = await sandbox.keys(action, rest, self.wait)
        ok = screen.ending in ("prompt", "waited", "closed")
        return ActionEnded(action=action.seq, ok=ok, output=draw(screen), status=_STATUS[screen.ending])


def to_bytes(keys: str) -> bytes:
    def replace(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[0][2:], 16)]) if found[0].startswith(b"\\x") else _BYTES.get(found[0], b"\r")

    return _ESCAPE.sub(replace, keys.encode())


def draw(screen: Screen) -> str:
    if not screen.lines:
        return ""
    lines = list(screen.lines)
    cells = _cells(lines[screen.row])
    cells += [" "] * (screen.column + 1 - len(cells))
    under_cursor, cells[screen.column] = cells[screen.column] or " ", "▮"
    lines[screen.row] = "".join(cells)
    info = f"Cursor info: row={screen.row}, col={screen.column}, char={json.dumps(under_cursor, ensure_ascii=False)}"
    return "\n".join(lines).rstrip("\n") + "\n" + info


def _cells(line: str) -> list[str]:
    """One entry for each column. The second column of a wide character is empty."""
    cells: list[str] = []
    for character in line:
        width = wcwidth(character)
        if width == 0 and cells:
            cells[-1] += character
        else:
            cells += [character, ""] if width == 2 else [character]
    return cells
