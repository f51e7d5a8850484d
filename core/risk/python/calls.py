"""Judges each call in Python code by the function's name and by the arguments whose values are known."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

from core.risk.addresses import local_ports
from core.risk.effects import DELETES_IN_BULK, SENDS_DATA, UNREADABLE, Effect, is_key_or_route
from core.risk.python.imports import local_module_files, reachable_statements
from core.risk.python.values import Values
from core.risk.sql import judge_sql
from core.risk.verdict import MAX_LINE_LENGTH, Finding, Ports, Sweep

_RUNS = re.compile(
    r"system|popen|Popen|check_call|check_output|os\.(?:system|popen|exec\w+|spawn\w+|posix_spawn\w?)"
    r"|subprocess\.\w+|pty\.spawn|pexpect\.\w+"
)
_DELETES = re.compile(r"os\.(?:remove|unlink|truncate)|.*\.unlink")
_RISKY_CALLS = {
    r"(?:.*\.)?rmtree|os\.removedirs": DELETES_IN_BULK,
    r"(?:requests|httpx|aiohttp|.*(?:[sS]ession|[cC]lient)(?:\(\))?)\.(?:post|put|patch|delete)|smtplib\..*|ftplib\..*"
    r"|paramiko\..*|.*\.(?:sendall|sendmail|upload_file|put_object|delete_objects?|terminate_instances)": SENDS_DATA,
    r"boto3\..*\.(?:delete|terminate|put|create|update|modify|stop|reboot|send|publish)\w*": "changes cloud resources",
    r"os\.killpg": "kills a group of processes",
    r"exec|eval|(?:pickle|marshal)\.loads": UNREADABLE,
}
_ONLY_READS = re.compile(
    r"print|len|sum|min|max|abs|round|range|sorted|reversed|list|dict|set|tuple|str|repr|int|float|bool|enumerate|zip|map"
    r"|(?:json|math|re|sys|time|datetime|platform|statistics|random|base64|hashlib|uuid|collections|os\.path)\..*"
    r"|os\.(?:getcwd|listdir|walk|stat|getenv|environ\.get)|.*\.(?:read|readlines|read_text|split|strip|join|get|items)"
)
_COPIES = re.compile(r"shutil\.(?:copy2?|copyfile|move)|os\.(?:rename|replace)")
_SAVES = re.compile(r".*\.(?:to_(?:csv|json|parquet|excel|pickle)|savefig)")
_HARMFUL_WORD = re.compile(
    r"\b(?:rmtree|remove|unlink|subprocess|system|popen|exec|eval|post|put|patch|delete|execute)\b"
)
_TEST_CLIENT = re.compile(r"\b(?:test_client|TestClient)\(")
_MAY_CHANGE_FILES = Finding("write", "may change files")


@dataclass(frozen=True)
class _Call:
    """This is a call with the text of its arguments. An argument whose value is unknown is None."""

    node: ast.Call
    name: str
    arguments: list[str | None]
    keywords: dict[str | None, str | None]
    receiver: str | None  # This is "x" in `Path("x").unlink()`.

    def argument(self, index: int) -> str | None:
        return self.arguments[index] if index < len(self.arguments) else None


def judge_python(code: str, *, is_a_file: bool, importing_code: str | None) -> Iterator[Finding | Effect]:
    """If the code is an imported module, only the functions that `importing_code` can reach are judged."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(code).body
    except (SyntaxError, ValueError, MemoryError):
        # A file with a syntax error runs nothing, but the file may also be valid in a newer Python than the bot's.
        is_harmless = is_a_file and not _HARMFUL_WORD.search(code)
        yield Finding("write" if is_harmless else "risky", "the Python code can't be parsed", (code,))
        return
    if importing_code is not None:
        statements = reachable_statements(statements, importing_code)
    nodes = [node for statement in statements for node in ast.walk(statement)]
    values = Values(nodes)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    lines = [line[:MAX_LINE_LENGTH].strip() for line in re.split(r"\r\n?|\n", code)]
    for node in sorted(calls, key=lambda node: node.lineno):
        call = _read_call(node, values)
        line = lines[node.lineno - 1]
        yield from (replace(effect, line=line) for effect in _files_read(call))
        match _judge_call(call, values, code):
            case Finding(risk, reason, sweeps=sweeps):
                ports = _local_ports(call, values) if reason == SENDS_DATA else ()
                yield Finding(risk, f"{call.name}() {reason}", (code,), line=line, local_ports=ports, sweeps=sweeps)
            case Effect() as effect:
                yield replace(effect, line=line)
    for file in local_module_files(values.imports.values()):
        yield Effect("imports", file)


def _read_call(node: ast.Call, values: Values) -> _Call:
    return _Call(
        node,
        name=values.dotted_name(node.func),
        arguments=[values.text_of(argument) for argument in node.args],
        keywords={keyword.arg: values.text_of(keyword.value) for keyword in node.keywords},
        receiver=values.text_of(node.func.value) if isinstance(node.func, ast.Attribute) else None,
    )


def _files_read(call: _Call) -> Iterator[Effect]:
    """Takes each argument of a single word for a file that the call may read."""
    if call.name == "print":
        return
    for text in call.arguments:
        if not text or re.search(r"\s", text):
            continue
        if call.name.endswith("open") or not is_key_or_route(text):
            yield Effect("reads", text)


def _judge_call(call: _Call, values: Values, code: str) -> Finding | Effect | None:
    name = call.name
    first = call.argument(0)
    second = call.argument(1)
    if _RUNS.fullmatch(name):
        return _judge_subprocess(call)
    if name == "os.chdir" and first:
        return Effect("shell", f"cd {shlex.quote(first)}")
    if _DELETES.fullmatch(name) or name.endswith("rmtree"):
        if values.is_expendable(call.node.args[0] if call.node.args else call.node.func):
            return Finding("write", "removes what can be made again")
        if name == "shutil.rmtree" and first:
            return Finding("risky", DELETES_IN_BULK, sweeps=(Sweep(first),))
        if _DELETES.fullmatch(name):
            path = first or call.receiver
            return Effect("removes", path) if path else Finding("risky", DELETES_IN_BULK)
    if name in ("open", "io.open", "gzip.open") or (call.receiver and name.endswith(".open")):
        return _judge_open(call)
    if name.endswith((".write_text", ".write_bytes")):
        return _effect_of_opening(call.receiver, "w")
    if _SAVES.fullmatch(name) and first:
        return _effect_of_opening(first, call.keywords.get("mode") or "w")
    if _COPIES.fullmatch(name) and second:
        program = "cp" if "copy" in name else "mv"
        return Effect("shell", shlex.join([program, "--", first or "a file", second]))
    if name.endswith((".replace", ".rename")) and call.receiver and first and len(call.arguments) == 1:
        return Effect("shell", shlex.join(["mv", "--", call.receiver, first]))
    if name.endswith((".execute", ".executescript", ".executemany")) and call.arguments:
        return judge_sql(first or _string_constants_in(call.node.args[0]))
    if name.endswith(".to_sql") and call.keywords.get("if_exists") == "replace":
        return Finding("risky", "replaces a table")
    if name.endswith((".post", ".put", ".patch", ".delete")) and _TEST_CLIENT.search(code):
        is_own_route = first and first.startswith("/")
        return _MAY_CHANGE_FILES if is_own_route else Finding("risky", SENDS_DATA)
    if name.endswith(("urlopen", "Request", ".request")):
        return Finding("risky", SENDS_DATA) if _sends_data(call) else None
    return _judge_by_name(name)


def _judge_subprocess(call: _Call) -> Finding | Effect:
    command = call.argument(0)
    if not command or "exec" in call.name or "spawn" in call.name:
        return Finding("risky", UNREADABLE)
    if folder := call.keywords.get("cwd"):
        command = f"cd {shlex.quote(folder)} && {command}"
    return Effect("shell", command)


def _judge_open(call: _Call) -> Effect | None:
    arguments = [call.receiver, *call.arguments] if call.receiver else call.arguments
    path = arguments[0] if arguments else None
    mode = arguments[1] if len(arguments) > 1 else call.keywords.get("mode", "r")
    return _effect_of_opening(path, mode or "a")  # An unknown mode may write.


def _effect_of_opening(path: str | None, mode: str) -> Effect | None:
    if path and "w" in mode:
        return Effect("replaces", path)
    if set(mode) & set("wax+"):
        return Effect("writes", path or "a file")
    return None


def _sends_data(request: _Call) -> bool:
    method = request.keywords.get("method") or request.argument(0) or ""
    has_positional_body = len(request.arguments) > 1 and not request.name.endswith(".request")
    return "data" in request.keywords or has_positional_body or method.upper() in ("POST", "PUT", "PATCH", "DELETE")


def _local_ports(request: _Call, values: Values) -> Ports:
    if not request.keywords.keys().isdisjoint(("proxy", "proxies", None)):
        return ()
    position = 1 if request.name.endswith(".request") else 0  # There, the method comes first.
    named = [keyword.value for keyword in request.node.keywords if keyword.arg == "url"]
    urls = [values.outline_of(url) for url in named or request.node.args[position : position + 1]]
    return local_ports(url for url in urls if url.startswith("http"))


def _judge_by_name(name: str) -> Finding | None:
    for pattern, reason in _RISKY_CALLS.items():
        if re.fullmatch(pattern, name):
            return Finding("risky", reason)
    return None if _ONLY_READS.fullmatch(name) else _MAY_CHANGE_FILES


def _string_constants_in(query: ast.expr) -> str:
    """Returns the parts that are written out in a query that the code puts together."""
    constants = [node.value for node in ast.walk(query) if isinstance(node, ast.Constant)]
    return " ".join(value for value in constants if isinstance(value, str))
