"""One program with its arguments, which is the unit that the rules classify."""

from dataclasses import dataclass, replace

from core.risk.arguments import Arguments, Syntax
from core.risk.shell import Input
from core.risk.words import Word


@dataclass(frozen=True)
class Invocation:
    """While `name` is empty, `words` is a whole command line. Once it is set, `words` holds only the arguments."""

    name: str
    words: list[Word]
    stdin: Input | None = None
    in_bulk: bool = False  # A program such as find or xargs runs it once for each item.
    parameters: list[Word] | None = None  # Its shell code gets these as `$@`, if they are known.

    @property
    def argv(self) -> tuple[str, ...]:
        if not self.name:
            return ()
        return (self.name, *(word.text for word in self.words))

    def wrapped(self, command_line: list[Word]) -> "Invocation":
        """Returns the command that this program starts, with the same input."""
        return replace(self, name="", words=command_line)

    def arguments(self, value_options: str = "") -> Arguments:
        """Parses the arguments. `value_options` lists the options that take a value, with spaces between them."""
        return Arguments(self.words, Syntax.taking(value_options))


# This stands in when no program acts, as when the shell opens a file for a redirection.
NO_PROGRAM = Invocation("", [])
