"""Works out the names and string values of Python expressions, without running any code."""

import ast
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator

from core.risk.paths import is_regenerable
from core.risk.python.imports import imported_names, names_in

_BUILDS_A_PATH = re.compile(r"(?:pathlib\.)?Path|os\.path\.(?:join|expanduser)")
_MAKES_A_TEMPORARY_FILE = re.compile(r"mk[ds]temp|Temporary(?:File|Directory)")
_MAX_VALUE_LENGTH = 100_000


class Values:
    def __init__(self, nodes: list[ast.AST]) -> None:
        self.imports = imported_names(nodes)
        self._constants = _constants_in(nodes)
        self._temporary_files = _temporary_files_in(nodes)

    def dotted_name(self, node: ast.expr) -> str:
        """Returns a name such as `shutil.rmtree`, with import aliases resolved."""
        match node:
            case ast.Name():
                return self.imports.get(node.id, node.id)
            case ast.Attribute():
                return f"{self.dotted_name(node.value)}.{node.attr}"
            case ast.Call(func=ast.Name(id="__import__"), args=[ast.Constant(value=str() as module), *_]):
                return module
            case ast.Call():
                return f"{self.dotted_name(node.func)}()"
        return "…"

    def text_of(self, node: ast.expr) -> str | None:
        """Returns the value of a string or a path, or None if it is unknown. A list becomes a command line."""
        match node:
            case ast.Constant(value=str() as text):
                return text
            case ast.Name() if node.id in self._constants:
                return self._constant(node.id)
            case ast.List() | ast.Tuple():
                words = [self.text_of(item) for item in node.elts]
                return " ".join('"$unknown"' if word is None else shlex.quote(word) for word in words)
            case ast.Attribute() if self.dotted_name(node) == "sys.executable":
                return "python3"
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.text_of(node.value)
            case ast.JoinedStr():
                return self._joined(node.values, "".join)
            case ast.BinOp(op=ast.Add()) if not any(isinstance(part, ast.List) for part in ast.walk(node)):
                return self._joined([node.left, node.right], "".join)
            case ast.BinOp(op=ast.Div()):
                return self._joined([node.left, node.right], _join_path)
            case ast.Call() if _BUILDS_A_PATH.fullmatch(self.dotted_name(node.func)):
                return self._joined(node.args, _join_path)
            case ast.Call() if self.dotted_name(node.func).endswith("Path.home"):
                return "~"
        return None

    def outline_of(self, node: ast.expr) -> str:
        """Returns the value of a string, with `$unknown` for each part that is not known."""
        match node:
            case ast.JoinedStr():
                return "".join(map(self.outline_of, node.values))
            case ast.BinOp(op=ast.Add()):
                return self.outline_of(node.left) + self.outline_of(node.right)
        return self.text_of(node) or "$unknown"

    def is_expendable(self, path: ast.expr) -> bool:
        """Tells whether the expression names a temporary file or a build's output."""
        if names_in([path]) & self._temporary_files or "mkdtemp" in ast.unparse(path):
            return True
        text = self.text_of(path)
        return text is not None and is_regenerable(text)

    def _constant(self, name: str) -> str | None:
        value = self._constants.pop(name)  # The name is taken out meanwhile, because its value may refer to it.
        text = self.text_of(value)
        self._constants[name] = ast.Constant(text)
        return text

    def _joined(self, parts: list[ast.expr], join: Callable[[list[str]], str]) -> str | None:
        texts = [text for text in map(self.text_of, parts) if text is not None]
        if not texts or len(texts) < len(parts):
            return None
        return join(texts)[:_MAX_VALUE_LENGTH]


def _join_path(parts: list[str]) -> str:
    return posixpath.join(*parts)


def _constants_in(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """Returns the names that are bound only once, with their values. A list that may grow is left out."""
    times_bound: Counter[str] = Counter()
    may_grow = set()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                times_bound[name] += 1
            case ast.Attribute() | ast.Subscript() | ast.Starred() if isinstance(node.value, ast.Name):
                may_grow.add(node.value.id)
            case ast.BinOp():
                may_grow.update(side.id for side in (node.left, node.right) if isinstance(side, ast.Name))
    constants = {}
    for name, value in _bindings(nodes):
        is_a_growing_list = isinstance(value, ast.List | ast.Tuple) and name in may_grow
        if times_bound[name] == 1 and not is_a_growing_list:
            constants[name] = value
    return constants


def _temporary_files_in(nodes: list[ast.AST]) -> set[str]:
    return {
        name
        for name, value in _bindings(nodes)
        if isinstance(value, ast.Call) and _MAKES_A_TEMPORARY_FILE.search(ast.unparse(value.func))
    }


def _bindings(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    """Yields each name that `=` or `with … as` binds, with its value."""
    for node in nodes:
        if isinstance(node, ast.Assign):
            yield from ((target.id, node.value) for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.withitem) and isinstance(node.optional_vars, ast.Name):
            yield node.optional_vars.id, node.context_expr
