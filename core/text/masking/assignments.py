"""Finds the places where text gives a value to a name that may belong to a secret."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

from core.text.masking.names import may_label_a_secret

# The search starts at a word such as "pass", because that is quick. The start of the name is then read backwards.
_LABEL = re.compile(
    r"""(?=[pPsStTkKcCaA])(?P<name>(?i:pass|pw|psk|secret|token|key|credential|auth)[\w.-]{0,40}+)
    (?:
        (?P<quote>\\?["'])?\]?
        (?P<sign>
            :\ (?:str|string|String|&str)\ =\ | [ \t]{0,40}(?:=>|:=|\?=|=(?![=~]))[ \t]{0,40} | :-
          | (?:,\s{0,40}\\?"value\\?":\ ? | \ value= | \r?\n[ \t]{0,40}value:\ +)        # These follow `name: X`.
          | \ {0,40}:(?:[ \t]{1,40}(?:&[a-z_-]+\ +)?|(?=\\?["'])) | :(?:\r?\n\ {1,40})?
          | (?(quote),\ ?(?=["'])|>)
        )
      | (?P<space>\ )
    )""",
    re.VERBOSE | re.ASCII,
)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
# grep, diff, `cat -n`, a list or a comment may put this before a line's first word.
_LINE_START = re.compile(r"(?:[^\s:]+:(?:\d+:)?|\S+-\d+-)?[ \t]*(?:\d+\t)?[-+<>#; \t]*(?:export |declare -x )?[\"']?")
_LONE_WORD = re.compile(r"(?m)[^\s:(-][^\s(]{0,200}(?<![:,])\r?$")
_SETS_A_VARIABLE = re.compile(r"(?:define|env|getenv|environ\.get|setdefault|ENV\.fetch)\( ?[\"']$")
_OPENS_A_BLOCK = re.compile(r"\s*(?:if|elif|while|class|except|case|for) ")


@dataclass(frozen=True)
class Label:
    name: str
    sign: str  # This is everything between the name and the value.
    before: str  # This is the line up to the name.
    end: int  # The value starts at this position.

    @property
    def starts_line(self) -> bool:
        return bool(_LINE_START.fullmatch(self.before))


def find_labels(text: str) -> Iterator[Label]:
    for found in _LABEL.finditer(text):
        line = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
        before = line.rstrip(_NAME_CHARACTERS)
        name = line[len(before) :] + found["name"]
        is_a_mask = line.endswith("[") and found[0].startswith("secret]")
        if may_label_a_secret(name) and not is_a_mask:
            yield Label(name, found["sign"] or " ", before, found.end())


def is_assignment(label: Label, text: str) -> bool:
    """Most signs always assign a value. The signs that are tested here also occur in text that gives none."""
    if label.sign == " ":
        return _assigns_with_a_space(label, text[label.end : label.end + 1])
    if label.sign == ">":
        return label.before.endswith("<") and bool(re.match(r"[^<\s]+</", text[label.end : label.end + 300]))
    if label.sign.rstrip() == ",":
        return bool(_SETS_A_VARIABLE.search(label.before))
    if label.sign == ":-":
        return label.before.endswith("${")
    if label.sign == ":" and not text.startswith(('"', "'", "\\"), label.end):  # grep puts a colon after a file's name.
        return label.starts_line and label.name.lower().endswith("password") and "/" not in label.before
    if label.sign.startswith((":\n", ":\r")):  # A value stands alone on the next line, unlike a nested table or list.
        is_indented_more = len(label.sign.lstrip(":\r\n")) > len(label.before)
        return label.starts_line and is_indented_more and bool(_LONE_WORD.match(text, label.end))
    if label.name == "PASS":  # Test runners print `PASS: name`.
        return label.sign == "="
    if ":" in label.sign and _OPENS_A_BLOCK.match(label.before):
        return False
    return "=" in label.sign or not label.before.endswith(("${", "$", "/"))


def _assigns_with_a_space(label: Label, next_character: str) -> bool:
    """Only a space precedes the value in an option, SQL, a netrc file, a Dockerfile and Redis's settings."""
    if label.name.startswith("--"):
        return next_character != "-"
    if label.name.lower() == "password":
        return next_character == "'" or bool(re.match(r"(?:machine \S+ )?login \S+ $", label.before))
    return label.before == "ENV " or (label.name in ("requirepass", "masterauth") and label.starts_line)
