"""The `keys` tool."""

import re

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId, Screen
from core.risk.scripts import ShellContext
from core.risk.typed import submitted_by
from core.terminal.notation import readable, to_bytes
from core.terminal.text import text_for_model
from core.text.escapes import keep_only_colours
from core.text.masking.content import Content
from core.text.masking.masker import Masker
from core.tools.base import Action, NotAllowedError, Text, ToolContext, Traits
from core.values import Frame

# A line feed, Ctrl+O and Ctrl+D can all act as Enter.
_SUBMITS = re.compile(rb"([\r\n\x0f\x04])")
# Inside a bracketed paste bash can't be asked for its line, so a paste that holds an Enter is typed instead.
_PASTE_OF_LINES = re.compile(rb"\x1b\[200~([^\x1b\r\n]*[\r\n][^\x1b]*)\x1b\[201~")
_MAX_LINE_CHANGES = 3
_SCREEN_LINES = 40  # A step shows the whole screen.

_STATUS = {
    "prompt": "at the prompt",
    "waited": "still running",
    "stopped": "stopped",
    "interrupted": "interrupted; the keys may have been sent, and were not sent again",
    "closed": "the terminal's shell has exited; the next keys open a new one",
}


class Keys(Action):
    """Type in the shared terminal, for interactive programs. Returns the screen (▮ = cursor)."""

    name = "keys"
    syntax = "keystrokes"
    traits = Traits(
        ToolLook("⌨ ", "Press Enter on this line?", _SCREEN_LINES, readable, without_input="The screen"),
        uses_terminal=True,
    )

    keys: Text = Field(max_length=65536, description=r"\n Enter, \e Esc, \x03 Ctrl+C, \\ backslash. Empty only looks")
    wait: float = Field(2, ge=0, le=3600, description="Most seconds")

    @property
    def input(self) -> str:
        return self.keys

    @property
    def submission(self) -> None:
        return None

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        sandbox = context.sandbox
        data = _PASTE_OF_LINES.sub(rb"\1", to_bytes(self.keys))
        # The pieces are a line's text, its Enter, the next line's text, and so on.
        *pieces, rest = _SUBMITS.split(data)
        try:
            for part, (text, enter) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
                if typist := await _typist_in_browser(context):
                    return await _give_way(action, typist, context)
                await self._submit_line(action, part, text, enter, context)
        except NotAllowedError as refusal:
            await sandbox.discard_line()
            screen = await sandbox.keys(action, b"", 0)
            status = f"Enter was not pressed: {refusal} The line was cleared, and no later keys were sent"
            return _result(action, screen, status, context.masker, ok=False)
        screen = await sandbox.keys(action, rest, self.wait)
        ok = screen.ending in ("prompt", "waited", "closed")
        return _result(action, screen, _STATUS[screen.ending], context.masker, ok=ok)

    async def _submit_line(self, action: ActionId, part: int, text: bytes, enter: bytes, context: ToolContext) -> None:
        """Types the text, and presses Enter only on the very line that the gate has cleared."""
        for _ in range(_MAX_LINE_CHANGES):
            line = await context.sandbox.type_up_to_enter(action, part, text)
            if not line:
                return
            terminal = ShellContext(line.folder, variables=line.variables)
            await context.gate.clear(submitted_by(line, enter), thought=self.thought, part=part, terminal=terminal)
            if await context.sandbox.press_enter(action, part, enter, line):
                return
        raise NotAllowedError("the line kept changing.")


async def _typist_in_browser(context: ToolContext) -> str | None:
    return await context.typist_in_browser() if context.typist_in_browser else None


async def _give_way(action: ActionId, typist: str, context: ToolContext) -> ActionEnded:
    """A person may take the keyboard while a line waits for its card. The line is theirs from then on."""
    screen = await context.sandbox.keys(action, b"", 0)
    status = f"{typist} has taken the keyboard, in a browser, so no more keys were sent"
    return _result(action, screen, status, context.masker, ok=False)


def _result(action: ActionId, screen: Screen, status: str, masker: Masker, *, ok: bool) -> ActionEnded:
    status = "; ".join([status, *screen.incidents])
    if screen.is_new:
        status += "; this is a new terminal, since the last one had ended with all that ran in it"
    if screen.ansi is None:
        return ActionEnded(action=action.seq, ok=ok, output="", status=status)
    # Masking comes first, since the cursor's mark could hide a part of a secret from the masker.
    frame = Frame(
        ansi=masker.hide(keep_only_colours(screen.ansi), Content.SCREEN),
        cursor=(screen.row, screen.column) if screen.shows_cursor else None,
        is_full_screen=screen.is_alternate or not screen.shows_cursor,
    )
    output = text_for_model(frame.ansi, screen.row, screen.column)
    return ActionEnded(action=action.seq, ok=ok, output=output, status=status, screen=frame)
