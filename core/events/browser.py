"""What people do with the terminal's page and with previews. No event holds a link."""

from typing import Literal

from core.events.base import BaseEvent
from core.values import Person


def purpose_of(port: int | None) -> str:
    return f"a preview of port {port}" if port else "the terminal"


class LinkRequested(BaseEvent):
    type: Literal["link_requested"] = "link_requested"
    by: Person
    port: int | None = None  # Without one, the link is to the terminal.
    in_thread: bool

    @property
    def deed(self) -> str:
        return f"asked for a link to {purpose_of(self.port)}"


class LinkOpened(BaseEvent):
    type: Literal["link_opened"] = "link_opened"
    by: Person
    port: int | None = None

    @property
    def deed(self) -> str:
        return f"opened {purpose_of(self.port)} in a browser"


class KeyboardMoved(BaseEvent):
    type: Literal["keyboard_moved"] = "keyboard_moved"
    by: Person
    is_taken: bool

    @property
    def deed(self) -> str:
        return "took the terminal's keyboard, in a browser" if self.is_taken else "left the terminal's keyboard"

    @property
    def text(self) -> str:
        return f"{self.by.name} {self.deed}."
