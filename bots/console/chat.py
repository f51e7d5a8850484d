"""The core's `Chat`, on a terminal."""

import os
import pwd
import shutil
import sys
import textwrap
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown
from rich.padding import Padding
from rich.text import Text

from bots.console.refs import is_own
from core.agent.uploads import safe_name
from core.errors import ChatError
from core.ports.chat import Emoji, Meaning, Member
from core.ports.posts import (
    Answer,
    Card,
    Code,
    File,
    Note,
    Post,
    PrivateNote,
    Progress,
    Step,
    is_cut_short,
    output_for_people,
)
from core.settings.user_files import private_folder
from core.text.escapes import escape_controls, plain_text
from core.text.markdown import parse
from core.values import CONSOLE, Person, Quote, Thread, ThreadKind

_NOTE_STYLES = {"info": "", "progress": "dim", "summary": "dim", "stopped": "bold yellow", "failed": "bold red"}


def this_user() -> Person:
    try:
        return Person(id=str(os.getuid()), name=pwd.getpwuid(os.getuid()).pw_name)
    except KeyError:
        return Person(id=str(os.getuid()), name=str(os.getuid()))


class ConsoleChat:
    platform = CONSOLE
    shows_pictures = False
    whom_to_ask = "whoever runs the bot"
    where_private_notes_go = "nowhere"

    def __init__(self, steps: Console, answers: Console, files: Path) -> None:
        self._steps = steps
        self._answers = answers
        self._files = files

    def lay_out(self, post: Answer | Code) -> list[Post]:
        return [post]

    def shows_exactly(self, command: str) -> bool:
        return True

    async def member(self, channel: str, user: str) -> Member:
        return Member(this_user())

    async def earlier_messages(self, channel: str, thread: str, before: str) -> list[Quote]:
        return []

    async def post(self, thread: Thread, post: Post, key: str) -> str:
        if not is_own(thread):  # It belongs to a console that was killed, and is only being stopped.
            return key
        match post:
            case Step():
                if post.action.thought:
                    self._print(post.action.thought, "italic")
                self._print(post.headline, "bold cyan")
                self._print_result(thread, post)
            case Answer():
                self._print_answer(post)
                if post.footer:
                    self._print(post.footer, "dim")
            case Card():
                self._print_card(post)
            case File(is_output=True):
                with post.open() as file:
                    output = file.read()
                self._print_exactly(plain_text(output.decode(errors="replace")).removesuffix("\n"))
            case File():
                self._save(self._files / key / safe_name(post.name), post)
            case Note(kind="question"):
                self._print(post.icon + post.text, "bold yellow", self._console_for_asking())
            case Note():
                self._print(post.text, _NOTE_STYLES[post.kind], self._answers if post.kind == "info" else None)
        return key

    async def find_post(self, thread: Thread, post: Post, key: str, since: datetime) -> None:
        return None

    async def send_privately(self, thread: Thread, note: PrivateNote) -> None:
        raise ChatError("a console has no private messages")

    async def edit(self, thread: Thread, ref: str, post: Post) -> None:
        if not is_own(thread):
            return
        if isinstance(post, Step):
            self._print_result(thread, post)
        elif isinstance(post, Card):
            self._print(f"{post.title}.\n", "yellow")
        elif isinstance(post, Note) and post.kind == "progress":
            self._print(post.text, _NOTE_STYLES[post.kind])

    async def offer_choices(self, thread: Thread, ref: str, choices: Sequence[Meaning]) -> None:
        """Nothing is needed, since the answer is typed."""

    async def emoji_on(self, thread: Thread, ref: str) -> list[Emoji]:
        return []

    async def show_progress(self, thread: Thread, ref: str, progress: Progress) -> None:
        """Nothing is needed, since the prompt comes back when the task is over."""

    def _console_for_asking(self) -> Console | None:
        """With --json the steps are quiet, but whoever is asked must still see what about."""
        return Console(stderr=True) if self._steps.quiet and sys.stdin.isatty() else None

    def _print_card(self, card: Card) -> None:
        console = self._console_for_asking()
        if card.request.thought:
            self._print(card.request.thought, "italic", console)
        self._print(f"✋ {card.title}", "bold yellow", console)
        self._print(textwrap.indent(card.command, "  "), "bold", console)
        self._print(card.facts, "yellow", console)
        if card.repeats:
            self._print(f"The answer a {card.repeats}", "dim", console)

    def _print_result(self, thread: Thread, step: Step) -> None:
        if not step.result:
            return
        if thread.kind is ThreadKind.MANUAL and step.result.output:  # A person asked for just this.
            if step.result.screen or not is_cut_short(step.result):
                self._print_exactly(escape_controls(output_for_people(step.result)).removesuffix("\n"))
        elif output := step.output(size=6000):
            self._print("\n".join(f"  {line}" for line in output.split("\n")), "dim")
        self._print(f"  {step.status}\n", "green" if step.result.ok else "red")

    def _save(self, path: Path, file: File) -> None:
        try:
            private_folder(path.parent)
            with file.open() as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
        except OSError as error:
            raise ChatError(str(error)) from error
        self._print(f"Saved as {path}\n", "bold")

    def _print_answer(self, answer: Answer) -> None:
        markdown = escape_controls(answer.markdown)
        if not self._answers.is_terminal or not parse(markdown):  # Rich would choke on what our parser refuses.
            self._print_exactly(markdown)
            return
        self._answers.rule(answer.title or "", style="green", align="left")
        self._answers.print(Padding(Markdown(markdown, hyperlinks=False), (0, 0, 1, 0)))

    def _print_exactly(self, text: str) -> None:
        if not self._answers.quiet:
            print(text, file=self._answers.file, flush=True)  # Rich would wrap it and expand tabs.

    def _print(self, text: str, style: str, console: Console | None = None) -> None:
        (console or self._steps).print(Text(escape_controls(text), style), soft_wrap=True)
