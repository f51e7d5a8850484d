"""Finds the plain calls in JavaScript, Perl, Ruby, PHP and awk, without parsing those languages.

The scanner drops the comments, swaps each string for a marker such as `«3»`, and searches what is left.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from core.risk.addresses import local_ports
from core.risk.effects import DELETES_IN_BULK, SENDS_DATA, UNREADABLE, Effect, is_key_or_route
from core.risk.sql import judge_sql
from core.risk.verdict import MAX_LINE_LENGTH, Finding, Ports

_STRING = r"""(["'`])(?:(?!\1)[^\\]|\\.)*(?:\1|\\?\Z)"""
_SLASH_COMMENT = r"(?<![^\s;])(?://[^\n]*|/\*.*?(?:\*/|\Z))"
_HASH_COMMENT = r"(?<![^\s;])#(?:[ \t!#][^\n]*)"
_REGEX_LITERAL = r"(?:(?<=[(,=:])|(?<=[(,=:] ))/(?![/*])(?:[^/\\\n]|\\.){1,200}/"
# These are dropped, because an apostrophe in one of them would seem to open a string.
_DROPPED = {"JavaScript": f"{_SLASH_COMMENT}|{_REGEX_LITERAL}", "PHP": f"{_SLASH_COMMENT}|{_HASH_COMMENT}"}

_LONE_STRING_ARGUMENT = r"\s*\(?\s*(?:«(\d+)»\s*(?=[);}\n]|$|,\s*[{(]))?"
_RUNS = re.compile(
    r"(?:(?<![\w.$/])(?:system|exec|popen|shell_exec|passthru|qx|spawn|eval|Function)|%x"
    r"|\b(?:execSync|execFile|execFileSync|spawnSync)|(?:\)|\bcp|child_process|IO)\.(?:exec|spawn|popen))\b"
    + _LONE_STRING_ARGUMENT
)
_DELETES = re.compile(r"\b(?:unlink(?:Sync)?|rm(?:Sync)?|File\.delete)\b" + _LONE_STRING_ARGUMENT)
_WRITES = re.compile(r"\b(?:(?:write|append)File(?:Sync)?|file_put_contents|File\.write)\s*\(\s*«(\d+)»")
_QUERIES = re.compile(r"(?:\.|->)(?:query|execute|exec|run|raw|prepare|do)\s*\(\s*«(\d+)»")
_IMPORTS = re.compile(r"\b(?:require|from|import)\s*\(?\s*«(\d+)»")
_RISKY_CALLS = {
    r"\b(?:rm_rf?|rmtree|remove_tree|rimraf|remove_dir|removeSync|emptyDir(?:Sync)?)\b": DELETES_IN_BULK,
    r"\b(?:rm|rmdir)(?:Sync)?\s*\([^;\n]{0,200}\brecursive\b": DELETES_IN_BULK,
    r"\bsendMail\b": SENDS_DATA,
}
_SENDING_CALL = re.compile(r"\b(?:axios|got|request|HTTP)\.(?:post|put|patch|delete)\b")
_REQUESTS = re.compile(r"\b(?:fetch|axios|got|request|Request|HTTP)(?:\.\w+)?\s*\(\s*(?:«(\d+)»\s*[,)])?")
_SENDING_METHOD = re.compile(r"""method['"]?\s*:\s*['"`](?:post|put|patch|delete)""", re.IGNORECASE)
_MAY_CHANGE_FILES = re.compile(r"\b(?:write|append|mkdir|rename|copy|chmod|open|save)", re.IGNORECASE)
_AWK_OUTPUT = re.compile(r"\bprintf?\b[^;}|>\n]{0,500}(\|(?!\|)|>>?)\s*(?:«(\d+)»)?")
_AWK_INPUT = re.compile(r"(?:«(\d+)»|\w)\s*\|\s*getline")


def scan_code(language: str, code: str) -> Iterator[Finding | Effect]:
    return _Scanner(language, code).scan()


class _Scanner:
    def __init__(self, language: str, code: str) -> None:
        self._language = language
        self._code = code
        self._strings: list[str] = []  # Each string still has its quotes.
        self._string_offsets: list[int] = []
        self._shifts = [(0, 0)]  # From each offset of the skeleton on, the code is longer by this much.
        dropped = _DROPPED.get(language, _HASH_COMMENT)
        self._skeleton = re.sub(f"(?s){_STRING}|{dropped}", self._set_aside, code.replace("«", " "))

    def scan(self) -> Iterator[Finding | Effect]:
        for offset, effect in self._scan_strings():
            yield replace(effect, line=self._line_at(offset))
        for call, effect in self._scan_calls():
            yield replace(effect, line=self._line_of(call))
        if self._language == "JavaScript":
            yield from self._scan_imports()
        for pattern, reason in _RISKY_CALLS.items():
            if found := re.search(pattern, self._skeleton):
                yield replace(self._risky(reason), line=self._line_of(found))
        if found := _SENDING_CALL.search(self._skeleton):
            yield replace(self._risky(SENDS_DATA), line=self._line_of(found), local_ports=self._local_ports())
        if found := _SENDING_METHOD.search(self._code):
            yield replace(self._risky(SENDS_DATA), line=self._line_at(found.start()), local_ports=self._local_ports())
        if self._language == "awk":
            yield from self._scan_awk_pipes_and_files()
        elif _MAY_CHANGE_FILES.search(self._skeleton):
            yield Finding("write", f"the {self._language} code may change files", (self._code,))

    def _scan_strings(self) -> Iterator[tuple[int, Finding | Effect]]:
        for offset, string in zip(self._string_offsets, self._strings, strict=True):
            content = string[1:-1]
            looks_like_a_path = "/" in string or string[1:2] == "."
            if string.startswith("`") and self._language != "JavaScript":
                command = _constant_value(string)
                yield offset, Effect("shell", command) if command else self._risky(UNREADABLE)
            elif looks_like_a_path and not is_key_or_route(content):
                yield offset, Effect("reads", content)

    def _scan_calls(self) -> Iterator[tuple[re.Match[str], Finding | Effect]]:
        for call in _RUNS.finditer(self._skeleton):
            command = self._constant(call[1])
            runs_a_shell = not call[0].startswith(("eval", "Function"))
            yield call, Effect("shell", command) if command and runs_a_shell else self._risky(UNREADABLE)
        for call in _DELETES.finditer(self._skeleton):
            path = self._constant(call[1])
            yield call, Effect("removes", path) if path else self._risky(DELETES_IN_BULK)
        for call in _WRITES.finditer(self._skeleton):
            yield call, Effect("writes" if call[0].startswith("append") else "replaces", self._content(call[1]))
        for call in _QUERIES.finditer(self._skeleton):
            finding = judge_sql(self._content(call[1]))
            if finding.risk == "risky":
                yield call, finding

    def _local_ports(self) -> Ports:
        """Which request has which method is not known, so every request and every other address must be local."""
        requested = [self._content(call[1]) if call[1] else "" for call in _REQUESTS.finditer(self._skeleton)]
        named = [string[1:-1] for string in self._strings if string[1:].startswith(("http://", "https://"))]
        return local_ports(requested + named) if requested else ()

    def _scan_imports(self) -> Iterator[Effect]:
        for found in _IMPORTS.finditer(self._skeleton):
            module = self._constant(found[1])
            if module and module.startswith(".") and not module.endswith(".json"):
                yield Effect("imports", module if module.endswith("js") else f"{module}.js")

    def _scan_awk_pipes_and_files(self) -> Iterator[Effect]:
        for found in _AWK_OUTPUT.finditer(self._skeleton):
            operator = found[1]
            target = self._content(found[2]) if found[2] else None
            if operator == "|":
                # `cat` stands for awk's output, which can't be known. `$(:)` makes a computed command count as risky.
                producer = "$(:)" if target is None else "cat"
                yield Effect("shell", f"{producer} | {target}")
            elif target:
                yield Effect("replaces" if operator == ">" else "writes", target)
        for found in _AWK_INPUT.finditer(self._skeleton):
            yield Effect("shell", self._content(found[1]) if found[1] else "$unknown")

    def _set_aside(self, found: re.Match[str]) -> str:
        is_a_string = bool(found[1])
        marker = f"«{len(self._strings)}»" if is_a_string else " "
        if is_a_string:
            self._strings.append(found[0])
            self._string_offsets.append(found.start())
        shift = self._shifts[-1][1] + len(found[0]) - len(marker)
        self._shifts.append((found.end() - shift, shift))
        return marker

    def _line_of(self, found: re.Match[str]) -> str:
        """Returns the line of code for a match in the skeleton."""
        index = bisect_right(self._shifts, found.start(), key=lambda shift: shift[0]) - 1
        return self._line_at(found.start() + self._shifts[index][1])

    def _line_at(self, offset: int) -> str:
        start = self._code.rfind("\n", 0, offset) + 1
        return self._code[start : start + MAX_LINE_LENGTH].partition("\n")[0].strip()

    def _content(self, marker: str) -> str:
        return self._strings[int(marker)][1:-1]

    def _constant(self, marker: str | None) -> str | None:
        return _constant_value(self._strings[int(marker)]) if marker else None

    def _risky(self, reason: str) -> Finding:
        return Finding("risky", f"the {self._language} code {reason}", (self._code,))


def _constant_value(string: str) -> str | None:
    """Returns the text of a quoted string, or None if a value is interpolated into it."""
    if "${" in string or "#{" in string:
        return None
    return re.sub(r"\\(.)", r"\1", string[1:-1])
