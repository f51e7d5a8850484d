"""Tracks the functions and aliases that a command may call, and which of them it does call."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from core.risk.scripts import ShellContext


@dataclass(frozen=True)
class Definition:
    kind: Literal["function", "alias"]
    name: str
    text: str  # A function's text is its whole definition.

    @property
    def code(self) -> str:
        """A call runs this."""
        return self.text.partition("()")[2] if self.kind == "function" else self.text

    @property
    def on_one_line(self) -> str:
        if self.kind == "alias":
            return f"alias {self.name}={shlex.quote(self.text)}"
        closed = re.sub(r"(?<![;&])\n\}$", "; }", self.text)
        return " ".join(line.strip() for line in closed.split("\n"))


class Definitions:
    def __init__(self, context: ShellContext) -> None:
        self._functions = {name: Definition("function", name, text) for name, text in context.functions.items()}
        self._aliases = {name: [Definition("alias", name, text)] for name, text in context.aliases.items()}
        self._new_aliases: set[Definition] = set()
        self.new_functions: set[str] = set()  # The command defines these, so their bodies are judged where they stand.
        self.used: list[Definition] = []  # The command calls these, and its own text does not show them.
        self.open: list[Definition] = []  # These are being read now.

    def add_alias(self, name: str, text: str) -> None:
        """An earlier alias of the name stays possible, since a new one counts only from the next line on."""
        alias = Definition("alias", name, text)
        known = self._aliases.setdefault(name, [])
        if alias not in known:
            known.append(alias)
            self._new_aliases.add(alias)

    def aliases_named(self, name: str) -> list[Definition]:
        return [alias for alias in self._aliases.get(name, []) if alias not in self.open]

    def function_named(self, name: str) -> Definition | None:
        return self._functions.get(name)

    def note_use(self, definition: Definition) -> None:
        if definition not in self.used and definition not in self._new_aliases:
            self.used.append(definition)
