"""Tells which modules Python code imports, and which parts of an imported module can run."""

import ast
import re
import sys
from collections.abc import Iterable, Sequence


def imported_names(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """Maps each name that an import binds to its full dotted name."""
    names = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            for alias in node.names:
                names[alias.asname or alias.name] = prefix + alias.name
    return names


def local_module_files(dotted_names: Iterable[str]) -> list[str]:
    """Returns the files that these imports would load if the modules lay beside the program."""
    modules = set()
    for name in dotted_names:
        parts = name.split(".")
        if parts[0] in sys.stdlib_module_names:
            continue
        modules.add("/".join(parts))
        if len(parts) > 1:  # In `from a import b`, b may be a module or only a name in a.
            modules.add("/".join(parts[:-1]))
    return [f"{module}.py" for module in sorted(modules)]


def reachable_statements(module: list[ast.stmt], importing_code: str) -> list[ast.stmt]:
    """Returns the statements that run on import, and the functions and classes that reachable code names."""
    definitions = {node.name: node for node in module if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    reachable = [node for node in module if not _is_main_guard(node) and node not in definitions.values()]
    names = set(re.findall(r"\w+", importing_code)) | names_in(reachable)
    while names:
        used = [definitions.pop(name) for name in list(definitions) if name in names]
        reachable += used
        names = names_in(used)
    return reachable


def names_in(trees: Sequence[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
