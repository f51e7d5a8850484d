"""What the bot says in a thread, before a platform gives it a look."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from core.events import ActionEnded, ActionStarted, ApprovalDecided, ApprovalRequested
from core.terminal.text import text_for_people
from core.text.cutting import excerpt
from core.text.escapes import escape_controls, reveal_invisible
from core.text.wording import duration

FACTS_ON_A_CARD = 600  # A card has room for this many characters of facts.
_OUTPUT_LINES = 16
_LIVE_LINES = 8
_MIN_OUTPUT_SIZE = 1200  # Every platform has room for this many characters of output.
TOKEN_ADVICE = (
    "Revoke it, since it is in this chat's history. To give the channel one, put it in the bot's .env, and name it "
    "in a `[credentials]` table of shellhand.toml."
)
_ICONS = {"approved": "✅", "denied": "❌", "expired": "⌛", "withdrawn": "🛑"}
_OUTCOMES = {
    "approved": "Approved",
    "denied": "Denied",
    "expired": "Denied: it expired before it was approved",
    "withdrawn": "Withdrawn",
}


@dataclass(frozen=True)
class ToolLook:
    """How a tool's steps and cards look in chat."""

    sign: str = ""  # The sign stands before the step's input.
    card_question: str = "Run this?"
    output_lines: int = _OUTPUT_LINES
    format_input: Callable[[str], str] = escape_controls
    shows_output: bool = True
    without_input: str = ""  # A step that has no input is headed with this.


@dataclass(frozen=True)
class Step:
    action: ActionStarted
    result: ActionEnded | None
    look: ToolLook = ToolLook()
    # A step that is still running shows the end of its output, and its time so far.
    latest_output: str = ""
    seconds: float = 0

    @property
    def headline(self) -> str:
        if not self.action.input and self.look.without_input:
            return self.look.without_input
        return self.look.sign + self.look.format_input(self.action.input)

    @property
    def status(self) -> str:
        if self.result:
            mark = "✓" if self.result.ok else "✗"
            return f"{mark} {self.result.status}"
        so_far = f" for {duration(self.seconds)}" if self.seconds else ""
        deadline = f", and killed after {duration(self.action.timeout)}" if self.action.timeout else ""
        return f"⏳ running{so_far}{deadline}"

    def output(self, size: int) -> str:
        if not self.result:
            last_lines = self.latest_output.splitlines()[-_LIVE_LINES:]
            return excerpt("\n".join(last_lines), lines=_LIVE_LINES, size=size)
        if not self.look.shows_output:
            return ""
        whole = output_for_people(self.result)
        return excerpt(whole, lines=self.look.output_lines, size=size, hidden_lines=self.result.hidden_lines)


def output_for_people(result: ActionEnded) -> str:
    """A screen's stored output was written for the model."""
    return text_for_people(result.screen) if result.screen else result.output


def is_cut_short(result: ActionEnded) -> bool:
    """Says whether a step might not show all of this output."""
    return excerpt(result.output, lines=_OUTPUT_LINES, size=_MIN_OUTPUT_SIZE) != result.output.rstrip("\n")


@dataclass(frozen=True)
class Answer:
    markdown: str
    title: str | None
    footer: str | None = None
    notifies: tuple[str, ...] = ()  # The platform calls the people with these ids to the message.

    def in_pieces(self, pieces: list[str]) -> list["Answer"]:
        """Only the first piece has the title and notifies, and only the last has the footer."""
        answers = []
        for index, piece in enumerate(pieces):
            title = self.title if index == 0 else None
            footer = self.footer if index == len(pieces) - 1 else None
            answers.append(Answer(piece, title, footer, self.notifies if index == 0 else ()))
        return answers


@dataclass(frozen=True)
class Note:
    """A message of plain text."""

    kind: Literal["info", "progress", "summary", "question", "stopped", "failed"]
    text: str
    notifies: tuple[str, ...] = ()

    @property
    def icon(self) -> str:
        return {"question": "❓ ", "stopped": "🛑 ", "failed": "⚠️ "}.get(self.kind, "")


@dataclass(frozen=True)
class PrivateNote:
    """A link that only one person may see."""

    user: str
    label: str
    url: str = field(repr=False)
    terms: str
    in_thread: bool  # The person asked inside a thread, and looks there for the reply.


@dataclass(frozen=True)
class Card:
    request: ApprovalRequested
    decision: ApprovalDecided | None = None
    look: ToolLook = ToolLook()

    @property
    def command(self) -> str:
        return reveal_invisible(self.request.subject)

    @property
    def title(self) -> str:
        if self.decision and self.decision.stands:
            return "Approved for the rest of the task"
        if self.decision and self.decision.cause:
            return f"Not sent, since {self.decision.cause}"
        if self.decision:
            return _OUTCOMES[self.decision.outcome]
        return "Send this?" if self.request.held else self.look.card_question

    @property
    def icon(self) -> str:
        return _ICONS[self.decision.outcome] if self.decision else "✋"

    @property
    def notifies(self) -> tuple[str, ...]:
        return () if self.decision else self.request.notifies

    @property
    def approvers(self) -> tuple[str, ...]:
        excluded = self.request.excluded
        return tuple(each for each in self.request.approvers or () if not excluded or each != excluded.id)

    @property
    def others_to_notify(self) -> tuple[str, ...]:
        return tuple(each for each in self.notifies if each not in self.approvers)

    @property
    def whole_command_note(self) -> str:
        return f"This may be only its start. All {len(self.command):,} characters are above."

    def unnamed(self, vouched_for: str) -> str:
        """Says who may approve, for a card that names no one."""
        if self.request.approvers is None:
            return vouched_for
        return "nobody else is listed" if self.request.approvers else "nobody, since the list of approvers is empty"

    @property
    def how(self) -> str:
        needed = f"It takes {self.request.needed} different people. " if self.request.needed > 1 else ""
        wait = duration((self.request.expires_at - self.request.at).total_seconds())
        excluded = f"Not {self.request.excluded.name}, who asked. " if self.request.excluded else ""
        return f"{excluded}{needed}✅ approves and ❌ denies, within {wait}."

    @property
    def repeats(self) -> str:
        """Says what a 🔁 covers, while that matters."""
        kinds = self.request.kinds
        if not kinds or (self.decision and not self.decision.stands):
            return ""
        if self.request.held:
            return reveal_invisible(f"also approves, in this task, any later “{kinds[0].command}” to that host.")
        names = dict.fromkeys(f"“{kind.command} …”" if kind.command else "action" for kind in kinds)
        alike = "the same options and reason" if any(kind.command for kind in kinds) else "the same reason"
        return reveal_invisible(f"also approves, in this task, any later {' or '.join(names)} with {alike}.")

    @property
    def facts(self) -> str:
        request = self.request
        typed = f" (typed into {request.typed_into})" if request.typed_into else ""
        lines = [f"Why it asks: {request.reason}", f"Sandbox: {request.sandbox}{typed}"]
        if request.held and request.held.sender:
            lines.append(f"Sent by: {request.held.sender}")
        if request.folder and not typed:
            lines.append(f"Folder: {request.folder}")
        lines += [f"Repository: {repository}" for repository in request.repositories]
        lines += [f"Defined earlier: {definition}" for definition in request.definitions]
        lines += [f"Variable: {variable}" for variable in request.variables]
        return "\n".join(reveal_invisible(line).replace("\n", "⟨U+000A⟩") for line in lines)

    @property
    def in_full(self) -> str:
        """The text of the file that goes beside a card with too little room."""
        return f"{self.command}\n\n{self.facts}" if len(self.facts) > FACTS_ON_A_CARD else self.command

    @property
    def facts_that_fit(self) -> str:
        if len(self.facts) <= FACTS_ON_A_CARD:
            return self.facts
        return f"{self.facts[: FACTS_ON_A_CARD - 30]}…\nThe rest is above."


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class File:
    name: str
    data: bytes | Path  # A file that may be large is on disk.
    is_output: bool = False  # It is the whole output of a `!run`, which a console prints.

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size

    def open(self) -> io.BufferedIOBase:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")


Post = Step | Answer | Note | Card | Code | File
Progress = Literal["working", "done", "failed", "stopped"]
