"""Code in languages other than shell, SQL and Python, as far as its plain calls show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from core.risk.sql import judge_sql
from core.risk.verdict import Finding


@dataclass(frozen=True)
class Effect:
    """Something for the shell's rules to judge."""

    kind: Literal["shell", "imports", "reads", "writes", "replaces", "removes"]
    text: str


UNREADABLE = "runs code or a command that can't be read beforehand"
BULK = "deletes files in bulk, or by a name that can't be known beforehand"
SENDS = "sends data to another host"

# JavaScript, Perl, Ruby, PHP and awk are only scanned: each string is set aside, and the rest is searched.
_STRING = r"""(["'`])(?:(?!\1)[^\\]|\\.)*(?:\1|\\?\Z)"""
_SLASH_COMMENT, _HASH_COMMENT = r"(?<![^\s;])(?://[^\n]*|/\*.*?(?:\*/|\Z))", r"(?<![^\s;])#(?:[ \t!#][^\n]*)"
_PATTERN = r"(?:(?<=[(,=:])|(?<=[(,=:] ))/(?![/*])(?:[^/\\\n]|\\.){1,200}/"
_COMMENTS = {"JavaScript": f"{_SLASH_COMMENT}|{_PATTERN}", "PHP": f"{_SLASH_COMMENT}|{_HASH_COMMENT}"}
_QUERIES = re.compile(r"(?:\.|->)(?:query|execute|exec|run|raw|prepare|do)\s*\(\s*«(\d+)»")
_IMPORTS = re.compile(r"\b(?:require|from|import)\s*\(?\s*«(\d+)»")
_ALONE = r"\s*\(?\s*(?:«(\d+)»\s*(?=[);}\n]|$|,\s*[{(]))?"  # A first argument that is one string, and no more.
_SCANNED_RUNS = re.compile(
    r"(?:(?<![\w.$/])(?:system|exec|popen|shell_exec|passthru|qx|spawn|eval|Function)|%x"
    rf"|\b(?:execSync|execFile|execFileSync|spawnSync)|(?:\)|\bcp|child_process|IO)\.(?:exec|spawn|popen))\b{_ALONE}"
)
_SCANNED_DELETES = re.compile(rf"\b(?:unlink(?:Sync)?|rm(?:Sync)?|File\.delete)\b{_ALONE}")
_SCANNED_WRITES = re.compile(r"\b(?:(?:write|append)File(?:Sync)?|file_put_contents|File\.write)\s*\(\s*«(\d+)»")
_SCANNED_RISKY = {
    r"\b(?:rm_rf?|rmtree|remove_tree|rimraf|remove_dir|removeSync|emptyDir(?:Sync)?)\b": BULK,
    r"\b(?:rm|rmdir)(?:Sync)?\s*\([^;\n]{0,200}\brecursive\b": BULK,
    r"\b(?:axios|got|request|HTTP)\.(?:post|put|patch|delete)\b|\bsendMail\b": SENDS,
}


def is_only_a_name(text: str) -> bool:
    """Whether it would count as a file of credentials, and is far likelier a dictionary's key or a route."""
    return bool(re.fullmatch(r"(?:/(?:api|auth|oauth2?|v\d)(?:/[\w-]+)*/|/)?(?:token|credentials)", text))


def judge_scanned(language: str, code: str) -> Iterator[Finding | Effect]:
    strings: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        if not found[1]:  # A comment or a pattern, whose apostrophe would open a string.
            return " "
        strings.append(found[0])
        return f"«{len(strings) - 1}»"

    def literal(index: str | None) -> str | None:
        text = strings[int(index)] if index else "${"
        return None if "${" in text or "#{" in text else re.sub(r"\\(.)", r"\1", text[1:-1])

    def risky(reason: str) -> Finding:
        return Finding("risky", f"the {language} code {reason}", (code,))

    rest = re.sub(f"(?s){_STRING}|{_COMMENTS.get(language, _HASH_COMMENT)}", set_aside, code.replace("«", " "))
    for index, string in enumerate(strings):
        if string.startswith("`") and language != "JavaScript":
            yield Effect("shell", text) if (text := literal(str(index))) else risky(UNREADABLE)
        elif ("/" in string or string[1:2] == ".") and not is_only_a_name(string[1:-1]):
            yield Effect("reads", string[1:-1])
    for found in _SCANNED_RUNS.finditer(rest):
        is_shell = not found[0].startswith(("eval", "Function"))
        yield Effect("shell", text) if is_shell and (text := literal(found[1])) else risky(UNREADABLE)
    for found in _SCANNED_DELETES.finditer(rest):
        yield Effect("removes", text) if (text := literal(found[1])) else risky(BULK)
    for found in _SCANNED_WRITES.finditer(rest):
        yield Effect("writes" if found[0].startswith("append") else "replaces", strings[int(found[1])][1:-1])
    for found in _QUERIES.finditer(rest):
        if (query := judge_sql(strings[int(found[1])][1:-1])).risk == "risky":
            yield query
    for found in _IMPORTS.finditer(rest) if language == "JavaScript" else ():
        if (module := literal(found[1]) or "").startswith(".") and not module.endswith(".json"):
            yield Effect("imports", module if module.endswith("js") else f"{module}.js")
    yield from (risky(reason) for pattern, reason in _SCANNED_RISKY.items() if re.search(pattern, rest))
    if re.search(r"""method['"]?\s*:\s*['"`](?:post|put|patch|delete)""", code, re.IGNORECASE):
        yield risky(SENDS)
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
            yield Effect("replaces" if found[1] == ">" else "writes", target)
    for found in re.finditer(r"(?:«(\d+)»|\w)\s*\|\s*getline", rest):
        yield Effect("shell", strings[int(found[1])][1:-1] if found[1] else "$unknown")
