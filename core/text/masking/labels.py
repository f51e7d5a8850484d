"""Finds the literal values that follow a secret's name in shell, YAML, JSON, INI, XML and common languages.

Code that only refers to a secret, such as `password = os.environ["DB_PASSWORD"]`, is left as it is.
"""

import re
from collections.abc import Iterator

from core.text.masking.assignments import Label, find_labels, is_assignment
from core.text.masking.formats import Span
from core.text.masking.literals import is_code, is_literal
from core.text.masking.names import labels_a_secret

_QUOTED = re.compile(
    r"""[bru]?(?:"((?:[^"\\\n]|\\.){0,2000}+)"|'((?:[^'\n]|''){0,2000}+)'|\\"((?:[^"\\\n]){0,2000}+)\\")"""
)
_WORD = re.compile(r"""(?:[^\s"'`\\]++|\\[^\w\s"']|(?<=\w)["'](?=\w)){1,20}""")
_MAX_VALUE_LENGTH = 2000
_COMMENT = re.compile(r"[ \t]#|\r")
_YAML_BLOCK = re.compile(r"[|>][-+]?\r?\n(?P<indent>[ \t]+)(?P<first>\S[^\r\n]*)(?:\r?\n(?P=indent)\S[^\r\n]*){0,100}")
_PROGRAM = re.compile(r"psql|pg_\w+|mysql\w*|make|npm|node|python3?|docker|curl|bash|sh|bundle|rails|go|java|env|sudo")
_PLAIN_WORDS = re.compile(r"(?: +[^\s=/$\"'|&;<>\\-][^\s=/]*)+")


def find_labelled(text: str, *, in_command: bool = False) -> Iterator[Span]:
    position = 0
    for label in find_labels(text):
        if label.end <= position or not is_assignment(label, text):
            continue
        span = _find_value(label, text, in_command)
        if not span:
            continue
        start, end = span
        if labels_a_secret(label.name, text[start:end]):
            yield span
            position = end


def _find_value(label: Label, text: str, in_command: bool) -> Span | None:
    if quoted := _QUOTED.match(text, label.end):
        group = quoted.lastindex or 0
        may_hide_code = in_command and re.search(r"\s|`", quoted[group])
        return quoted.span(group) if is_literal(quoted[group], label) and not may_hide_code else None
    block = _YAML_BLOCK.match(text, label.end)
    if block and not in_command:
        return (block.start("first"), block.end()) if is_literal(block["first"], label) else None
    return _find_unquoted_value(label, text, in_command)


def _find_unquoted_value(label: Label, text: str, in_command: bool) -> Span | None:
    start = label.end
    found = _WORD.match(text, start, start + _MAX_VALUE_LENGTH)
    if not found or text.startswith(("$(", "${", "{{", "{%", "<%"), start):
        return None
    word = found[0]
    value = _cut_at_delimiter(word, label, in_command)
    line = text[start : start + 300].partition("\n")[0]
    line = _COMMENT.split(line)[0]
    if not is_literal(value, label) or is_code(word, line, label):
        return None
    end = start + len(value)
    if in_command or value != word:
        return start, end
    rest = line[len(word) :].rstrip()
    if label.starts_line and _continues_a_passphrase(rest, label):
        return start, end + len(rest)
    is_a_sentence = ":" in label.sign and value.isalpha() and re.match(r" [A-Za-z]+(?: |$)", rest)
    return None if is_a_sentence else (start, end)


def _cut_at_delimiter(word: str, label: Label, in_command: bool) -> str:
    """On a line of its own, a value may hold any punctuation. Elsewhere, the syntax around the value ends it."""
    if label.sign == ">":
        return word.partition("</")[0]
    if label.sign == ":-":
        return word.partition("}")[0]
    if label.before.endswith(","):  # The value is in a cell of a table.
        return word.partition(",")[0]
    if in_command or label.before.endswith(("?", "&", ";")):
        return re.split(r"[;&|<>]|[,)}\]]+$", word)[0]
    if label.starts_line:
        return word.removesuffix(";")
    return re.split(r"[;&](?=\w+=)|[,;)}\]]+$", word)[0]


def _continues_a_passphrase(rest: str, label: Label) -> bool:
    """A passphrase may have spaces. A command after an assignment, or a log line's next pair, is not part of it."""
    is_a_programs_message = label.name in ("passwd", "Password") or label.before.endswith(": ")
    return bool(_PLAIN_WORDS.fullmatch(rest)) and not is_a_programs_message and not _PROGRAM.fullmatch(rest.split()[0])
