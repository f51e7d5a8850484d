"""Python code, as far as its plain calls show."""

import ast
import posixpath
import re
import shlex
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from core.risk.code import BULK, SENDS, UNREADABLE, Effect, is_only_a_name
from core.risk.paths import is_regenerable
from core.risk.sql import judge_sql
from core.risk.verdict import Finding

_RUNS = re.compile(
    r"system|popen|Popen|check_call|check_output|os\.(?:system|popen|exec\w+|spawn\w+|posix_spawn\w?)|subprocess\.\w+|pty\.spawn|pexpect\.\w+"
)
_DELETES = re.compile(r"os\.(?:remove|unlink|truncate)|.*\.unlink")
_RISKY = {
    r"(?:.*\.)?rmtree|os\.removedirs": BULK,
    r"(?:requests|httpx|aiohttp|.*(?:[sS]ession|[cC]lient)(?:\(\))?)\.(?:post|put|patch|delete)|smtplib\..*|ftplib\..*"
    r"|paramiko\..*|.*\.(?:sendall|sendmail|upload_file|put_object|delete_objects?|terminate_instances)": SENDS,
    r"os\.killpg": "kills a group of processes",
    r"exec|eval|(?:pickle|marshal)\.loads": UNREADABLE,
}
_READS = re.compile(
    r"print|len|sum|min|max|abs|round|range|sorted|reversed|list|dict|set|tuple|str|repr|int|float|bool|enumerate|zip|map"
    r"|(?:json|math|re|sys|time|datetime|platform|statistics|random|base64|hashlib|uuid|collections|os\.path)\..*"
    r"|os\.(?:getcwd|listdir|walk|stat|getenv|environ\.get)|.*\.(?:read|readlines|read_text|split|strip|join|get|items)"
)
_COPIES = re.compile(r"shutil\.(?:copy2?|copyfile|move)|os\.(?:rename|replace)")
_SAVES = re.compile(r".*\.(?:to_(?:csv|json|parquet|excel|pickle)|savefig)")
_MAY_DO_HARM = re.compile(
    r"\b(?:rmtree|remove|unlink|subprocess|system|popen|exec|eval|post|put|patch|delete|execute)\b"
)
_TESTS_ITS_OWN_APP = re.compile(r"\b(?:test_client|TestClient)\(")
_LONGEST_VALUE = 100_000
_WORD = re.compile(r"\w+")

Found = Iterator[Finding | Effect]


def judge_python(code: str, *, is_a_file: bool, used_by: str | None) -> Found:
    """For a module that is imported, `used_by` is the code that may call its functions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(code).body
    except (SyntaxError, ValueError, MemoryError):
        # A file with a slip runs nothing, but it may also be written for a newer Python than the bot's.
        is_harmless = is_a_file and not _MAY_DO_HARM.search(code)
        yield Finding("write" if is_harmless else "risky", "the Python code can't be parsed", (code,))
        return
    nodes = [
        node for statement in (body if used_by is None else _in_use(body, used_by)) for node in ast.walk(statement)
    ]
    yield from _Program(code, nodes).effects()


def _in_use(body: list[ast.stmt], used_by: str) -> list[ast.stmt]:
    """What importing it runs, and the functions and classes that something names."""
    definitions = {each.name: each for each in body if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    is_for_main = [isinstance(each, ast.If) and "__main__" in ast.unparse(each.test) for each in body]
    kept = [each for each, skip in zip(body, is_for_main, strict=True) if not skip and each not in definitions.values()]
    names = set(_WORD.findall(used_by)) | _names_in(kept)
    while named := [definitions.pop(name) for name in list(definitions) if name in names]:
        kept += named
        names = _names_in(named)
    return kept


def _names_in(statements: Sequence[ast.stmt]) -> set[str]:
    return {node.id for each in statements for node in ast.walk(each) if isinstance(node, ast.Name)}


def _as_a_path(parts: list[str]) -> str:
    return posixpath.join(*parts)


def _strings_in(node: ast.expr) -> str:
    """What is written out of a query that is put together."""
    return " ".join(
        each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)
    )


class _Program:
    def __init__(self, code: str, nodes: list[ast.AST]) -> None:
        self._code, self._nodes = code, nodes
        self._imported: dict[str, str] = {}
        self._constants, self._temporary = _constants_in(nodes), _temporary_in(nodes)
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                self._imported |= {alias.asname or alias.name: module + alias.name for alias in node.names}

    def effects(self) -> Found:
        for call in sorted((node for node in self._nodes if isinstance(node, ast.Call)), key=lambda call: call.lineno):
            name = self._dotted(call.func)
            for found in self._call(name, call):
                if isinstance(found, Finding):
                    found = Finding(found.risk, f"{name}() {found.reason}", (self._code,))
                yield found
        for module in self._own_modules():
            yield Effect("imports", f"{module}.py")

    def _own_modules(self) -> list[str]:
        """`from a import b` may take a module or a name from it."""
        dotted = [name.split(".") for name in self._imported.values()]
        own = [parts for parts in dotted if parts[0] not in sys.stdlib_module_names]
        return sorted({"/".join(start) for parts in own for start in (parts, parts[:-1]) if start})

    def _dotted(self, node: ast.expr) -> str:
        match node:
            case ast.Name():
                return self._imported.get(node.id, node.id)
            case ast.Attribute():
                return f"{self._dotted(node.value)}.{node.attr}"
            case ast.Call(func=ast.Name(id="__import__"), args=[ast.Constant(value=str() as module), *_]):
                return module
            case ast.Call():
                return f"{self._dotted(node.func)}()"
        return "…"

    def _call(self, name: str, call: ast.Call) -> Found:
        texts = [self._literal(argument) for argument in call.args]
        first = texts[0] if texts else None
        keywords = {keyword.arg: self._literal(keyword.value) for keyword in call.keywords}
        own_path = self._literal(call.func.value) if isinstance(call.func, ast.Attribute) else None  # Path("x").unlink
        if name != "print":
            words = [text for text in texts if text and not re.search(r"\s", text)]
            yield from (Effect("reads", word) for word in words if name.endswith("open") or not is_only_a_name(word))
        if _RUNS.fullmatch(name):
            is_shell = "exec" not in name and "spawn" not in name
            entering = f"cd {shlex.quote(folder)} && " if (folder := keywords.get("cwd")) else ""
            yield Effect("shell", entering + first) if first and is_shell else Finding("risky", UNREADABLE)
        elif name == "os.chdir" and first:
            yield Effect("shell", f"cd {shlex.quote(first)}")
        elif (_DELETES.fullmatch(name) or name.endswith("rmtree")) and self._is_expendable(call):
            yield Finding("write", "removes what can be made again")
        elif _DELETES.fullmatch(name):
            yield Effect("removes", path) if (path := first or own_path) else Finding("risky", BULK)
        elif name in ("open", "io.open", "gzip.open") or (own_path and name.endswith(".open")):
            path, *more = [own_path, *texts] if own_path else texts or [None]
            yield from _opened(path, (more[0] if more else keywords.get("mode", "r")) or "a")
        elif name.endswith((".write_text", ".write_bytes")):
            yield from _opened(own_path, "w")
        elif _SAVES.fullmatch(name) and first:
            yield from _opened(first, keywords.get("mode") or "w")
        elif _COPIES.fullmatch(name) and len(texts) > 1 and texts[1]:
            yield Effect("shell", shlex.join(["cp" if "copy" in name else "mv", "--", first or "a file", texts[1]]))
        elif name.endswith((".replace", ".rename")) and own_path and first and len(texts) == 1:
            yield Effect("shell", shlex.join(["mv", "--", own_path, first]))
        elif name.endswith((".execute", ".executescript", ".executemany")) and call.args:
            yield judge_sql(first or _strings_in(call.args[0]))
        elif name.endswith(".to_sql") and keywords.get("if_exists") == "replace":
            yield Finding("risky", "replaces a table")
        elif name.endswith((".post", ".put", ".patch", ".delete")) and _TESTS_ITS_OWN_APP.search(self._code):
            yield Finding("write", "may change files") if first and first[0] == "/" else Finding("risky", SENDS)
        elif name.endswith(("urlopen", "Request", ".request")):
            method = keywords.get("method") or first or ""
            posts = "data" in keywords or (len(texts) > 1 and not name.endswith(".request"))
            yield from (
                [Finding("risky", SENDS)] if posts or method.upper() in ("POST", "PUT", "PATCH", "DELETE") else []
            )
        elif reason := next((why for calls, why in _RISKY.items() if re.fullmatch(calls, name)), None):
            yield Finding("risky", reason)
        elif not _READS.fullmatch(name):
            yield Finding("write", "may change files")

    def _is_expendable(self, call: ast.Call) -> bool:
        """Whether what it removes is a temporary file or a build's output."""
        target = call.args[0] if call.args else call.func
        names = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
        return (
            bool(names & self._temporary)
            or "mkdtemp" in ast.unparse(target)
            or is_regenerable(self._literal(target) or "?")
        )

    def _literal(self, node: ast.expr) -> str | None:
        """A string or a path, or a list of them as a command line."""
        match node:
            case ast.Constant(value=str() as text):
                return text
            case ast.Name() if node.id in self._constants:
                return self._constant(node.id)
            case ast.List() | ast.Tuple():
                words = [self._literal(item) for item in node.elts]
                return " ".join('"$unknown"' if word is None else shlex.quote(word) for word in words)
            case ast.Attribute() if self._dotted(node) == "sys.executable":
                return "python3"
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self._literal(node.value)
            case ast.JoinedStr():
                return self._joined(node.values, "".join)
            case ast.BinOp(op=ast.Add()) if not any(isinstance(each, ast.List) for each in ast.walk(node)):
                return self._joined([node.left, node.right], "".join)
            case ast.BinOp(op=ast.Div()):
                return self._joined([node.left, node.right])
            case ast.Call() if re.fullmatch(
                r"(?:pathlib\.)?Path|os\.path\.(?:join|expanduser)", self._dotted(node.func)
            ):
                return self._joined(node.args)
            case ast.Call() if self._dotted(node.func).endswith("Path.home"):
                return "~"
        return None

    def _constant(self, name: str) -> str | None:
        value = self._constants.pop(name)  # While it is read, since it may name itself.
        text = self._literal(value)
        self._constants[name] = ast.Constant(text)
        return text

    def _joined(self, parts: list[ast.expr], join: Callable[[list[str]], str] = _as_a_path) -> str | None:
        texts = [text for text in map(self._literal, parts) if text is not None]
        return join(texts)[:_LONGEST_VALUE] if texts and len(texts) == len(parts) else None


def _constants_in(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """The names that get one value and no other. A list is left out if it may grow."""
    bound = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
    owners = [node.value for node in nodes if isinstance(node, ast.Attribute | ast.Subscript | ast.Starred)]
    owners += [side for node in nodes if isinstance(node, ast.BinOp) for side in (node.left, node.right)]
    may_grow = {owner.id for owner in owners if isinstance(owner, ast.Name)}
    return {
        name: value
        for name, value in _bindings(nodes)
        if bound[name] == 1 and not (isinstance(value, ast.List | ast.Tuple) and name in may_grow)
    }


def _temporary_in(nodes: list[ast.AST]) -> set[str]:
    makes_one = re.compile(r"mk[ds]temp|Temporary(?:File|Directory)")
    calls = [(name, value.func) for name, value in _bindings(nodes) if isinstance(value, ast.Call)]
    return {name for name, function in calls if makes_one.search(ast.unparse(function))}


def _bindings(nodes: list[ast.AST]) -> list[tuple[str, ast.expr]]:
    pairs = [(target, node.value) for node in nodes if isinstance(node, ast.Assign) for target in node.targets]
    pairs += [
        (node.optional_vars, node.context_expr)
        for node in nodes
        if isinstance(node, ast.withitem) and node.optional_vars
    ]
    return [(target.id, value) for target, value in pairs if isinstance(target, ast.Name)]


def _opened(path: str | None, mode: str) -> Found:
    if set(mode) & set("wax+"):
        yield Effect("replaces", path) if path and "w" in mode else Effect("writes", path or "a file")
