"""Code that is given to an interpreter, as far as its plain calls show."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.risk.sql import judge_sql
from core.risk.verdict import Finding


@dataclass(frozen=True)
class Effect:
    """Something for the shell's rules to judge."""

    kind: Literal["shell", "reads", "writes"]
    text: str


_UNREADABLE = "runs code or a command that can't be read beforehand"
_BULK = "deletes files in bulk, or by a name that can't be known beforehand"
_SENDS = "sends data to another host"

_PYTHON_RUNS = re.compile(
    r"system|popen|Popen|check_call|check_output|os\.(?:system|popen|exec\w+|spawn\w+|posix_spawn\w?)|subprocess\.\w+|pty\.spawn|pexpect\.\w+"
)
_PYTHON_DELETES = re.compile(r"os\.(?:remove|unlink|truncate)|.*\.unlink")
_PYTHON_RISKY = {
    r"(?:.*\.)?rmtree|os\.removedirs": _BULK,
    r"(?:requests|httpx|aiohttp|.*(?:[sS]ession|[cC]lient)(?:\(\))?)\.(?:post|put|patch|delete)|smtplib\..*|ftplib\..*"
    r"|paramiko\..*|.*\.(?:sendall|sendmail|upload_file|put_object|delete_objects?|terminate_instances)": _SENDS,
    r"os\.killpg": "kills a group of processes",
    r"exec|eval|(?:pickle|marshal)\.loads": _UNREADABLE,
}
_PYTHON_READS = re.compile(
    r"print|len|sum|min|max|abs|round|range|sorted|reversed|list|dict|set|tuple|str|repr|int|float|bool|enumerate|zip|map"
    r"|(?:json|math|re|sys|time|datetime|platform|statistics|random|base64|hashlib|uuid|collections|os\.path)\..*"
    r"|os\.(?:getcwd|listdir|walk|stat|getenv|environ\.get)|.*\.(?:read|readlines|read_text|split|strip|join|get|items)"
)


def judge_python(code: str) -> Iterator[Finding | Effect]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, MemoryError):
        yield Finding("risky", "the Python code can't be parsed", (code,))
        return
    imported: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: module + alias.name for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Call):
            name = _dotted(node.func, imported)
            for found in _python_call(name, node):
                yield Finding(found.risk, f"{name}() {found.reason}", (code,)) if isinstance(found, Finding) else found


def _dotted(node: ast.expr, imported: dict[str, str]) -> str:
    match node:
        case ast.Name():
            return imported.get(node.id, node.id)
        case ast.Attribute():
            return f"{_dotted(node.value, imported)}.{node.attr}"
        case ast.Call(func=ast.Name(id="__import__"), args=[ast.Constant(value=str() as module), *_]):
            return module
        case ast.Call():
            return f"{_dotted(node.func, imported)}()"
    return "…"


def _python_call(name: str, call: ast.Call) -> Iterator[Finding | Effect]:
    texts = [_literal(argument) for argument in call.args]
    first = texts[0] if texts else None
    keywords = {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
    if name != "print":
        yield from (Effect("reads", text) for text in texts if text and not re.search(r"\s", text))
    if _PYTHON_RUNS.fullmatch(name):
        yield (
            Effect("shell", first)
            if first and "exec" not in name and "spawn" not in name
            else Finding("risky", _UNREADABLE)
        )
    elif _PYTHON_DELETES.fullmatch(name):
        path = first or _path_literal(call.func)
        yield Effect("writes", path) if path else Finding("risky", _BULK)
    elif name == "open":
        mode = (texts[1] if len(texts) > 1 else keywords.get("mode", "r")) or "w"
        yield from [Effect("writes", first or "a file")] if set(mode) & set("wax+") else []
    elif name.endswith((".write_text", ".write_bytes")):
        yield Effect("writes", _path_literal(call.func) or "a file")
    elif name.endswith((".execute", ".executescript")) and first:
        yield judge_sql(first)
    elif name.endswith(("urlopen", "Request", ".request")):
        method = keywords.get("method") or first or ""
        posts = "data" in keywords or (len(texts) > 1 and not name.endswith(".request"))
        yield from [Finding("risky", _SENDS)] if posts or method.upper() in ("POST", "PUT", "PATCH", "DELETE") else []
    elif reason := next((why for calls, why in _PYTHON_RISKY.items() if re.fullmatch(calls, name)), None):
        yield Finding("risky", reason)
    elif not _PYTHON_READS.fullmatch(name):
        yield Finding("write", "may change files")


def _literal(node: ast.expr) -> str | None:
    """A string, or a list of them as a command line."""
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.List() | ast.Tuple():
            words = [_literal(item) for item in node.elts]
            return " ".join('"$unknown"' if word is None else shlex.quote(word) for word in words)
    return None


def _path_literal(method: ast.expr) -> str | None:
    """The "x" in `Path("x").unlink`."""
    match method:
        case ast.Attribute(value=ast.Call(args=[argument])):
            return _literal(argument)
    return None


# JavaScript, Perl, Ruby, PHP and awk are only scanned: each string is set aside, and the rest is searched.
_STRING = re.compile(r"""(["'`])(?:(?!\1)[^\\]|\\.)*(?:\1|\\?\Z)""", re.DOTALL)
_ALONE = r"\s*\(?\s*(?:«(\d+)»\s*(?=[);}\n]|$|,\s*[{(]))?"  # A first argument that is one string, and no more.
_SCANNED_RUNS = re.compile(
    r"(?:(?<![\w.$/])(?:system|exec|popen|shell_exec|passthru|qx|spawn|eval|Function)|%x"
    rf"|\b(?:execSync|execFile|execFileSync|spawnSync)|(?:\)|\bcp|child_process|IO)\.(?:exec|spawn|popen))\b{_ALONE}"
)
_SCANNED_DELETES = re.compile(rf"\b(?:unlink(?:Sync)?|rm(?:Sync)?|File\.delete)\b{_ALONE}")
_SCANNED_WRITES = re.compile(r"\b(?:(?:write|append)File(?:Sync)?|file_put_contents|File\.write)\s*\(\s*«(\d+)»")
_SCANNED_RISKY = {
    r"\b(?:rm_rf?|rmtree|remove_tree|rimraf|remove_dir)\b": _BULK,
    r"\b(?:rm|rmdir)(?:Sync)?\s*\([^;\n]{0,200}\brecursive\b": _BULK,
    r"\b(?:axios|got|request|HTTP)\.(?:post|put|patch|delete)\b|\bsendMail\b": _SENDS,
}


def judge_scanned(language: str, code: str) -> Iterator[Finding | Effect]:
    strings: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        strings.append(found[0])
        return f"«{len(strings) - 1}»"

    def literal(index: str | None) -> str | None:
        text = strings[int(index)] if index else "${"
        return None if "${" in text or "#{" in text else re.sub(r"\\(.)", r"\1", text[1:-1])

    def risky(reason: str) -> Finding:
        return Finding("risky", f"the {language} code {reason}", (code,))

    rest = _STRING.sub(set_aside, code.replace("«", " "))
    for index, string in enumerate(strings):
        if string.startswith("`") and language != "JavaScript":
            yield Effect("shell", text) if (text := literal(str(index))) else risky(_UNREADABLE)
        elif "/" in string or string[1:2] == ".":
            yield Effect("reads", string[1:-1])
    for found in _SCANNED_RUNS.finditer(rest):
        is_shell = not found[0].startswith(("eval", "Function"))
        yield Effect("shell", text) if is_shell and (text := literal(found[1])) else risky(_UNREADABLE)
    for found in _SCANNED_DELETES.finditer(rest):
        yield Effect("writes", text) if (text := literal(found[1])) else risky(_BULK)
    yield from (Effect("writes", strings[int(found[1])][1:-1]) for found in _SCANNED_WRITES.finditer(rest))
    yield from (risky(reason) for pattern, reason in _SCANNED_RISKY.items() if re.search(pattern, rest))
    if re.search(r"""method['"]?\s*:\s*['"`](?:post|put|patch|delete)""", code, re.IGNORECASE):
        yield risky(_SENDS)
    if language == "awk":
        yield from _awk_pipes_and_files(rest, strings)
    elif re.search(r"\b(?:write|append|mkdir|rename|copy|chmod|open|save)", rest, re.IGNORECASE):
        yield Finding("write", f"the {language} code may change files", (code,))


def _awk_pipes_and_files(rest: str, strings: list[str]) -> Iterator[Finding | Effect]:
    for found in re.finditer(r"\bprintf?\b[^;}|>\n]{0,500}(\|(?!\|)|>>?)\s*(?:«(\d+)»)?", rest):
        target = strings[int(found[2])][1:-1] if found[2] else None
        if found[1] == "|":  # What it prints is that command's input, and can't be known.
            yield Effect("shell", f"$(:) | {target}" if target is None else f"cat | {target}")
        elif target:
            yield Effect("writes", target)
    for found in re.finditer(r"(?:«(\d+)»|\w)\s*\|\s*getline", rest):
        yield Effect("shell", strings[int(found[1])][1:-1] if found[1] else "$unknown")
