"""What one bash passes on to the next. It is stored on the host in the form of `wire.py`, so don't rename a field."""

import re
import shlex
from typing import Dict, NamedTuple

_WORD = re.compile(r"[\w:-]+")
# With these, a command can reach a function that it does not name.
_REACHES_ANY_FUNCTION = re.compile(
    r"\b(?:source|eval|declare|typeset|compgen)\b|(?:^|[;&|({]|\b(?:then|do|else))[ \t]*\\?\.[ \t]", re.MULTILINE
)


class Variable(NamedTuple):
    """A variable that is not exported."""

    value: str  # For an array, this is bash's own list, such as ([0]="a" [1]="b").
    attributes: str = ""  # These are options of `declare`.

    @property
    def is_array(self) -> bool:
        return "a" in self.attributes.lower()


class Function(NamedTuple):
    code: str  # This is the whole definition, as `declare -f` prints it.
    is_exported: bool
    is_installed: bool  # It is part of a tool such as nvm, so the risk gate judges it as it does a program.


class Definitions(NamedTuple):
    variables: Dict[str, Variable]
    functions: Dict[str, Function]
    aliases: Dict[str, str]

    def unused_by(self, command: str) -> Dict[str, Function]:
        """Returns the functions of installed tools, unless the command may call one. nvm's take 40 ms to pass on."""
        installed = {
            name: function
            for name, function in self.functions.items()
            if function.is_installed and not function.is_exported and name != "command_not_found_handle"
        }
        if not installed:
            return {}
        other_code = [function.code for name, function in self.functions.items() if name not in installed]
        values = [variable.value for variable in self.variables.values()]
        words = _WORD.findall("\n".join([command, *other_code, *self.aliases.values(), *values]))
        return installed if installed.keys().isdisjoint(words) and not _REACHES_ANY_FUNCTION.search(command) else {}

    def without(self, functions: Dict[str, Function]) -> "Definitions":
        return self._replace(functions={name: self.functions[name] for name in self.functions.keys() - functions})

    def as_script(self) -> str:
        """Returns bash that makes them all. Each has an `eval`, so that one which fails takes no other with it."""
        variables = [_declaration(name, variable) for name, variable in self.variables.items()]
        functions = [function.code for function in self.functions.values()]
        exported = [name for name, function in self.functions.items() if function.is_exported]
        lines = [
            "shopt -s extglob",  # A function that has such patterns can't be parsed without it.
            *(f"eval {shlex.quote(code)}" for code in variables + functions),
            "builtin shopt -u extglob",
            *(f"builtin export -f {shlex.quote(name)}" for name in exported),
            *(f"builtin alias -- {shlex.quote(f'{name}={text}')}" for name, text in self.aliases.items()),
        ]
        return "\n".join(lines)


NO_DEFINITIONS = Definitions({}, {}, {})


class Shell(NamedTuple):
    environment: Dict[str, str]  # The exported variables. PWD is among them once a command has run.
    definitions: Definitions = NO_DEFINITIONS


def _declaration(name: str, variable: Variable) -> str:
    value = variable.value if variable.is_array else shlex.quote(variable.value)
    return f"declare -{variable.attributes or '-'} {name}={value}"
