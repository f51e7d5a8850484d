import json
import re

from pydantic import Field

from core.events import ActionEnded
from core.ports.sandbox import ActionId, Screen
from core.risk.scripts import ShellContext
from core.risk.typed import submitted_by
from core.terminal.cells import columns
from core.terminal.notation import to_bytes
from core.text.escapes import keep_only_colours, strip_escapes
from core.text.masking.content import Content
from core.text.masking.masker import Masker
from core.tools.base import Action, NotAllowedError, Text, ToolContext
from core.values import Frame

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
    syntax = "keystrokes"

    keys: Text = Field(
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

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        sandbox, gate = means.sandbox, means.gate
        *lines, rest = _SUBMITS.split(_PASTE_OF_LINES.sub(rb"\1", to_bytes(self.keys)))
        try:
            for part, (text, enter) in enumerate(zip(lines[::2], lines[1::2], strict=True)):
                for _ in range(_ATTEMPTS):
                    if not (line := await sandbox.type_up_to_enter(action, part, text)):
                        break
                    terminal = ShellContext(line.folder, variables=line.variables)
                    await gate.clear(submitted_by(line, enter), thought=self.thought, part=part, terminal=terminal)
                    if await sandbox.press_enter(action, part, enter, line):
                        break
                else:
                    raise NotAllowedError("the line kept changing.")
        except NotAllowedError as refusal:
            await sandbox.discard_line()
            screen = await sandbox.keys(action, b"", 0)
            status = f"Enter was not pressed: {refusal} The line was cleared, and no later keys were sent"
            return _result(action, screen, status, False, means.masker)
        screen = await sandbox.keys(action, rest, self.wait)
        return _result(
            action, screen, _STATUS[screen.ending], screen.ending in ("prompt", "waited", "closed"), means.masker
        )


def _result(action: ActionId, screen: Screen, status: str, ok: bool, masker: Masker) -> ActionEnded:
    status = "; ".join([status, *screen.incidents])
    if screen.is_new:
        status += "; this is a new terminal, since the last one had ended with all that ran in it"
    if screen.ansi is None:
        return ActionEnded(action=action.seq, ok=ok, output="", status=status)
    frame = Frame(
        ansi=masker.hide(keep_only_colours(screen.ansi), Content.SCREEN),  # Before the cursor hides a part of a secret.
        cursor=(screen.row, screen.column) if screen.shows_cursor else None,
        is_full_screen=screen.is_alternate or not screen.shows_cursor,
    )
    output = _as_text(frame.ansi, screen.row, screen.column)
    return ActionEnded(action=action.seq, ok=ok, output=output, status=status, screen=frame)


def _as_text(ansi: str, row: int, column: int) -> str:
    lines = [line.rstrip(" ") for line in strip_escapes(ansi).split("\n")]
    cells = columns(lines[row])
    cells += [" "] * (column + 1 - len(cells))
    under_cursor, cells[column] = cells[column] or " ", "▮"
    lines[row] = "".join(cells)
    info = f"Cursor info: row={row}, col={column}, char={json.dumps(under_cursor, ensure_ascii=False)}"
    return "\n".join(lines).rstrip("\n") + "\n" + info
