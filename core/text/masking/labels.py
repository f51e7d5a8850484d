"""Literal values after a secret's name, in the forms of shell, YAML, JSON, INI, XML and common languages.

Code that only refers to a secret, such as `password = os.environ["DB_PASSWORD"]`, is left as it is.
"""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

from core.text.masking.formats import Span, looks_random, stands_for_a_value
from core.text.masking.names import labels_a_secret, may_label_a_secret, words_in

# The search starts at the telling word, since that is quick. The rest of the name is then read backwards.
_LABEL = re.compile(
    r"""(?=[pPsStTkKcCaA])(?P<name>(?i:pass|pw|psk|secret|token|key|credential|auth)[\w.-]{0,40}+)
    (?:
        (?P<quote>\\?["'])?\]?
        (?P<sign>
            :\ (?:str|string|String|&str)\ =\ | [ \t]{0,40}(?:=>|:=|\?=|=(?![=~]))[ \t]{0,40} | :-
          | (?:,\s{0,40}\\?"value\\?":\ ? | \ value= | \r?\n[ \t]{0,40}value:\ +)        # After `name: NAME`.
          | \ {0,40}:(?:[ \t]{1,40}(?:&[a-z_-]+\ +)?|(?=\\?["'])) | :(?:\r?\n\ {1,40})?
          | (?(quote),\ ?(?=["'])|>)
        )
      | (?P<space>\ )
    )""",
    re.VERBOSE | re.ASCII,
)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
# What grep, diff, `cat -n`, a list or a comment puts before a line's first word.
_LINE_START = re.compile(r"(?:[^\s:]+:(?:\d+:)?|\S+-\d+-)?[ \t]*(?:\d+\t)?[-+<>#; \t]*(?:export |declare -x )?[\"']?")
_QUOTED = re.compile(
    r"""[bru]?(?:"((?:[^"\\\n]|\\.){0,2000}+)"|'((?:[^'\n]|''){0,2000}+)'|\\"((?:[^"\\\n]){0,2000}+)\\")"""
)
_WORD = re.compile(r"""(?:[^\s"'`\\]++|\\[^\w\s"']|(?<=\w)["'](?=\w)){1,20}""")
_LONGEST_VALUE = 2000
_LONE_WORD = re.compile(r"(?m)[^\s:(-][^\s(]{0,200}(?<![:,])\r?$")
_COMMENT = re.compile(r"[ \t]#|\r")
_BLOCK = re.compile(r"[|>][-+]?\r?\n(?P<indent>[ \t]+)(?P<first>\S[^\r\n]*)(?:\r?\n(?P=indent)\S[^\r\n]*){0,100}")
_NO_VALUE = re.compile(
    r"(?i:true|false|yes|no|on|off|null|none|nil|undefined|required|optional|str|string|int|bool|bytes|object|any|text|ok|missing"
    r"|unset|set|hidden|redacted|secretstr|files|compat|await|new|lambda|function|self|pass|return|raise|read|write|failed|passed)[,;)\]}]*"
    r"|[~^]\d+\.[\w.]+|\d{4}-\d\d-\d\dT[\d:.+Z-]+|\W{1,2}|\[?<.*>\]?|\(.*\)"
)
_TEMPLATE = re.compile(
    r"\$\{\{|\$\{[\w.]+[}:/#%-]|\$\([a-z./]{2,}[ )]|\{\{[ .\w-].*\}\}|#\{\w.*\}|^(?:\$[({]|\{\{|\{%|<%)"
    r"|^(?:\{\w.*\}|\$\d|%\w+%|![A-Za-z]+|[*&][a-z_-]+)$"
)
_TYPE = re.compile(
    r"(?:Optional|Union|Option|Annotated|Secret)[\[<]|(?:[A-Z][a-z]+)*(?:Token|Key|Secret|Credentials?)[,;]?$"
)
_PATH = re.compile(r"(?:~|\.{1,2}|\$\w+)?/[\w./-]*|https?://[^\s@?]+")
_IDENTIFIER = re.compile(r"[$@]?[A-Za-z_]\w*+(?:(?:\??\.|->)[A-Za-z_]\w*+)*+")
_MORE_CODE = re.compile(r"!?[,)](?:$|[\s.,;:)])|!;| ?\}[,;)]*$| (?:if|or|and|=|\+|\|\|?|\?\??) ")
_OWNERS = {"app", "args", "body", "cfg", "conf", "config", "env", "form", "options", "opts", "os", "params", "process"}
_OWNERS |= {"props", "req", "request", "secrets", "self", "settings", "this", "user", "var"}
_NAMING_WORDS = {"password", "passwd", "pass", "pwd", "pw", "secret", "token", "key"}
_PROGRAM = re.compile(r"psql|pg_\w+|mysql\w*|make|npm|node|python3?|docker|curl|bash|sh|bundle|rails|go|java|env|sudo")


@dataclass(frozen=True)
class _Label:
    name: str
    sign: str  # All between the name and the value.
    before: str  # The line up to the name.
    end: int

    @property
    def starts_line(self) -> bool:
        return bool(_LINE_START.fullmatch(self.before))


def labelled(text: str, *, in_command: bool = False) -> Iterator[Span]:
    position = 0
    for label in _labels(text):
        span = _value_after(label, text, in_command) if label.end > position else None
        if span and labels_a_secret(label.name, text[slice(*span)]):
            yield span
            position = span[1]


def _labels(text: str) -> Iterator[_Label]:
    for found in _LABEL.finditer(text):
        line = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
        before = line.rstrip(_NAME_CHARACTERS)
        is_a_mask = line.endswith("[") and found[0].startswith("secret]")
        name = line[len(before) :] + found["name"]
        if may_label_a_secret(name) and not is_a_mask:
            yield _Label(name, found["sign"] or " ", before, found.end())


def _value_after(label: _Label, text: str, in_command: bool) -> Span | None:
    if not _assigns(label, text):
        return None
    if quoted := _QUOTED.match(text, label.end):
        part = quoted.lastindex or 0
        is_hiding_code = in_command and bool(re.search(r"\s|`", quoted[part]))
        return quoted.span(part) if _is_literal(quoted[part], label) and not is_hiding_code else None
    if not in_command and (block := _BLOCK.match(text, label.end)):
        return (block.start("first"), block.end()) if _is_literal(block["first"], label) else None
    if text.startswith(("$(", "${", "{{", "{%", "<%"), label.end) or not (
        word := _WORD.match(text, label.end, label.end + _LONGEST_VALUE)
    ):
        return None
    value = _up_to_its_end(word[0], label, in_command)
    line = _COMMENT.split(text[label.end : label.end + 300].partition("\n")[0])[0]
    if not _is_literal(value, label) or _is_code(word[0], line, label):
        return None
    more = line[len(word[0]) :].rstrip() if value == word[0] and not in_command else ""
    if more.startswith(" ") and label.starts_line and _is_more_of_a_value(more, label):
        return label.end, label.end + len(value + more)
    is_a_sentence = ":" in label.sign and value.isalpha() and re.match(r" [A-Za-z]+(?: |$)", more)
    return None if is_a_sentence else (label.end, label.end + len(value))


def _assigns(label: _Label, text: str) -> bool:
    """Most signs always do. These also stand in text that gives no value."""
    if label.sign == " ":
        return _is_followed_by_its_value(label, text[label.end : label.end + 1])
    if label.sign == ">":
        return label.before.endswith("<") and bool(re.match(r"[^<\s]+</", text[label.end : label.end + 300]))
    if label.sign.rstrip() == ",":
        return bool(re.search(r"(?:define|env|getenv|environ\.get|setdefault|ENV\.fetch)\( ?[\"']$", label.before))
    if label.sign == ":-":
        return label.before.endswith("${")
    if label.sign == ":" and not text.startswith(('"', "'", "\\"), label.end):  # As grep puts one after a file's name.
        return label.starts_line and bool(re.fullmatch(r"(?i).*password", label.name)) and "/" not in label.before
    if label.sign.startswith((":\n", ":\r")):  # A value alone on the next line, unlike a nested table or list.
        is_deeper = len(label.sign.lstrip(":\r\n")) > len(label.before)
        return label.starts_line and is_deeper and bool(_LONE_WORD.match(text, label.end))
    if label.name == "PASS":  # Test runners print `PASS: name`.
        return label.sign == "="
    is_in_a_statement = re.match(r"\s*(?:if|elif|while|class|except|case|for) ", label.before) and ":" in label.sign
    return not is_in_a_statement and (not label.before.endswith(("${", "$", "/")) or "=" in label.sign)


def _is_followed_by_its_value(label: _Label, first: str) -> bool:
    """With only a space between: in an option, SQL, a netrc, a Dockerfile or Redis's settings."""
    if label.name.startswith("--"):
        return first != "-"
    if label.name.lower() == "password":
        return first == "'" or bool(re.match(r"(?:machine \S+ )?login \S+ $", label.before))
    return label.before == "ENV " or (label.name in ("requirepass", "masterauth") and label.starts_line)


def _up_to_its_end(word: str, label: _Label, in_command: bool) -> str:
    """On a line of its own, a value may hold any sign. Among other things, some signs end it."""
    if label.sign == ">":
        return word.partition("</")[0]
    if label.sign == ":-":
        return word.partition("}")[0]
    if label.before.endswith(","):  # A cell of a table.
        return word.partition(",")[0]
    if in_command or label.before.endswith(("?", "&", ";")):
        return re.split(r"[;&|<>]|[,)}\]]+$", word)[0]
    return word.removesuffix(";") if label.starts_line else re.split(r"[;&](?=\w+=)|[,;)}\]]+$", word)[0]


def _is_literal(value: str, label: _Label) -> bool:
    if not value or value[0].isspace() or stands_for_a_value(value) or _NO_VALUE.fullmatch(value):
        return False
    is_joined_on = re.match(r"[+.,)].*[ +.(]$", value)  # The quote was the end of a string, and this lies between two.
    is_a_prompt = _is_a_prompt(value, label.name)
    is_a_path = _PATH.fullmatch(value) and not looks_random(value)
    return not (is_joined_on or is_a_prompt or is_a_path or _TEMPLATE.search(value[:300]))


def _is_a_prompt(value: str, name: str) -> bool:
    """Words for people, as in `"password": "Enter your password"` or `--token TOKEN`."""
    if not value.replace(" ", "").rstrip(".:!?").isalpha() or not value[0].isupper():
        return False
    is_a_caption = (
        " " in value or value.lower() == name.lower().lstrip("-") or (name.startswith("--") and value.isupper())
    )
    return is_a_caption and words_in(name)[-1] in words_in(value)


def _is_code(word: str, line: str, label: _Label) -> bool:
    """Of a value with no quotes: its first word, and all that is left of its line."""
    is_a_variable = label.sign == "=" and label.name.isupper()  # One of the environment, so no code follows.
    if is_a_variable or label.sign in (":-", ">") or not (found := _IDENTIFIER.match(line)):
        return word.startswith(("[", "(", "{")) and not is_a_variable
    name, rest = found[0], line[found.end() :].rstrip()
    is_passed_on = name == label.name and label.before.isspace() and label.sign == "="  # As a call's last argument.
    if is_passed_on or (":" in label.sign and _TYPE.match(word)):
        return True
    if rest.startswith(("(", "[")):
        has_only_a_number = re.fullmatch(r"\(\d+\)", rest) and name.istitle()  # As in Summer(2024).
        return not has_only_a_number and (rest.endswith(tuple("()[],;:")) or "." in name or "_" in name)
    if re.search(r"\d", name.rpartition(".")[2]) or not (_MORE_CODE.match(rest) or rest in ("", ";")):
        return False
    words = words_in(name)
    if name.startswith("$") or rest.strip(";"):
        return True
    is_indented_code = label.sign == " = " and label.before.isspace()
    if "." in name or "->" in name:
        return is_indented_code or bool(words and (words[0] in _OWNERS or words[-1] in _NAMING_WORDS))
    is_in_a_program = bool(re.search(r"(?:self|this)\.", label.name) or re.search(r"(?:const|let|var) $", label.before))
    names_a_secret = bool(words and words[-1] in _NAMING_WORDS)
    return is_in_a_program or label.sign == " := " or (label.sign == " = " and names_a_secret)


def _is_more_of_a_value(more: str, label: _Label) -> bool:
    """A passphrase has spaces. A command after an assignment, or the next pair of a log line, is no part of it."""
    is_plain = re.fullmatch(r"(?: +[^\s=/$\"'|&;<>\\-][^\s=/]*)+", more)
    is_from_a_program = label.name in ("passwd", "Password") or label.before.endswith(": ")
    return bool(is_plain) and not is_from_a_program and not _PROGRAM.fullmatch(more.split()[0])
