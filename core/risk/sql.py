"""SQL, and the document databases' equivalents."""

import re

from core.risk.verdict import Finding

_DATA = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|$)""", re.DOTALL)
_RISKY = re.compile(
    r"\b(?:drop|truncate(?!\()|(?<!on )delete|grant|revoke|shutdown|(?:create|alter)\s+(?:user|role|system))\b"
    r"|\bcopy\b[^;]{0,500}\bprogram\b"
    r"|\.(?:drop\w*|delete(?:Many|One)|remove)\s*\(|\\!|\\gexec|^\s*(?:\.shell|\.system|\.restore|system)\b",
    re.IGNORECASE | re.MULTILINE,
)
_UPDATE_OF_ALL = re.compile(r"\s*update\b(?!.*\bwhere\b)", re.IGNORECASE | re.DOTALL)
_INCLUDES = re.compile(
    r"""(?m)^[ \t]*(?:\\ir?|\\include|\\\.|\.read|source|SOURCE)[ \t]+['"]?([^\s'";]*[./][^\s'";]+)"""
)
_SAVES = re.compile(r"""(?m)^[ \t]*(?:\.backup|\.save|\.output|\.once|\\o)[ \t]+['"]?([^\s'";|-][^\s'";]*)""")
_WRITES = re.compile(r"\b(?:insert|update|create|alter|replace|merge|copy|into|call|vacuum|import)", re.IGNORECASE)


def judge_sql(text: str) -> Finding:
    code = _DATA.sub(" ", text)
    if found := _RISKY.search(code):
        return Finding(
            "risky", f"{found[0].strip(' .(').upper()} destroys data or changes the database server", (text,)
        )
    if any(_UPDATE_OF_ALL.match(statement) for statement in code.split(";")):
        return Finding("risky", "UPDATE with no WHERE overwrites every row", (text,))
    if _WRITES.search(code):
        return Finding("write", "the query changes data", (text,))
    return Finding("read", "the query only reads", (text,))


def included_by(text: str) -> list[str]:
    """The files that a client's own commands would run."""
    return _INCLUDES.findall(text)


def saved_by(text: str) -> list[str]:
    """The files that a client's own commands would write."""
    return _SAVES.findall(text)
