"""Judges SQL, and the equivalent commands of document databases."""

import re

from core.risk.verdict import Finding

_STRING_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|$)""", re.DOTALL)
_RISKY = re.compile(
    r"\b(?:drop|truncate(?!\()|(?<!on )delete|grant|revoke|shutdown|(?:create|alter)\s+(?:user|role|system))\b"
    r"|\bcopy\b[^;]{0,500}\bprogram\b"
    r"|\.(?:drop\w*|delete(?:Many|One)|remove)\s*\(|\\!|\\gexec|^\s*(?:\.shell|\.system|\.restore|system)\b",
    re.IGNORECASE | re.MULTILINE,
)
_UPDATE_WITHOUT_WHERE = re.compile(r"\s*update\b(?!.*\bwhere\b)", re.IGNORECASE | re.DOTALL)
_INCLUDES = re.compile(
    r"""(?m)^[ \t]*(?:\\ir?|\\include|\\\.|\.read|source|SOURCE)[ \t]+['"]?([^\s'";]*[./][^\s'";]+)"""
)
_SAVES = re.compile(r"""(?m)^[ \t]*(?:\.backup|\.save|\.output|\.once|\\o)[ \t]+['"]?([^\s'";|-][^\s'";]*)""")
_WRITES = re.compile(r"\b(?:insert|update|create|alter|replace|merge|copy|into|call|vacuum|import)", re.IGNORECASE)


def judge_sql(text: str) -> Finding:
    code = _STRING_OR_COMMENT.sub(" ", text)
    if found := _RISKY.search(code):
        keyword = found[0].strip(" .(").upper()
        return Finding("risky", f"{keyword} destroys data or changes the database server", (text,))
    if any(_UPDATE_WITHOUT_WHERE.match(statement) for statement in code.split(";")):
        return Finding("risky", "UPDATE with no WHERE overwrites every row", (text,))
    if _WRITES.search(code):
        return Finding("write", "the query changes data", (text,))
    return Finding("read", "the query only reads", (text,))


def included_files(text: str) -> list[str]:
    """Returns the files that a client's own commands, such as `.read`, would run."""
    return _INCLUDES.findall(text)


def output_files(text: str) -> list[str]:
    """Returns the files that a client's own commands, such as `.output`, would write."""
    return _SAVES.findall(text)
