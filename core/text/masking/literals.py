"""Tells a literal value from code, a template, a path or a caption that only refers to a secret."""

import re

from core.text.masking.assignments import Label
from core.text.masking.formats import is_placeholder, looks_random
from core.text.masking.names import words_in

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
# Code reads a secret from objects with these names, as in `config.password`.
_COMMON_OBJECTS = {
    *("app", "args", "body", "cfg", "conf", "config", "env", "form", "options", "opts", "os", "params", "process"),
    *("props", "req", "request", "secrets", "self", "settings", "this", "user", "var"),
}
_WORDS_FOR_A_SECRET = {"password", "passwd", "pass", "pwd", "pw", "secret", "token", "key"}


def is_literal(value: str, label: Label) -> bool:
    if not value or value[0].isspace() or is_placeholder(value) or _NO_VALUE.fullmatch(value):
        return False
    # In `"password: " + password + "!"`, the quote after the label closes a string and opens none.
    is_between_strings = re.match(r"[+.,)].*[ +.(]$", value)
    is_a_path = _PATH.fullmatch(value) and not looks_random(value)
    return not (is_between_strings or is_a_path or _is_a_caption(value, label.name) or _TEMPLATE.search(value[:300]))


def is_code(word: str, line: str, label: Label) -> bool:
    """Judges a value that has no quotes. `word` is its first word, and `line` is the line from that word on."""
    if label.sign == "=" and label.name.isupper():  # The value of an environment variable is never code.
        return False
    identifier = _IDENTIFIER.match(line)
    if label.sign in (":-", ">") or not identifier:
        return word.startswith(("[", "(", "{"))
    name = identifier[0]
    rest = line[identifier.end() :].rstrip()
    is_a_keyword_argument = name == label.name and label.before.isspace() and label.sign == "="
    is_a_type = ":" in label.sign and _TYPE.match(word)
    if is_a_keyword_argument or is_a_type:
        return True
    if rest.startswith(("(", "[")):
        return _is_a_call_or_index(name, rest)
    if re.search(r"\d", name.rpartition(".")[2]):  # A password is more likely than a variable to have a digit.
        return False
    if rest not in ("", ";"):
        return bool(_MORE_CODE.match(rest))
    return _is_a_variable(name, label)


def _is_a_caption(value: str, name: str) -> bool:
    """Recognises words for people, as in `"password": "Enter your password"` or `--token TOKEN`."""
    if not value.replace(" ", "").rstrip(".:!?").isalpha() or not value[0].isupper():
        return False
    repeats_the_name = value.lower() == name.lower().lstrip("-")
    is_a_metavariable = name.startswith("--") and value.isupper()
    return (" " in value or repeats_the_name or is_a_metavariable) and words_in(name)[-1] in words_in(value)


def _is_a_call_or_index(name: str, rest: str) -> bool:
    if name.istitle() and re.fullmatch(r"\(\d+\)", rest):  # Summer(2024) is a password.
        return False
    return rest.endswith(tuple("()[],;:")) or "." in name or "_" in name


def _is_a_variable(name: str, label: Label) -> bool:
    """Judges an identifier that ends its line, and so could also be a plain password."""
    if name.startswith("$"):
        return True
    words = words_in(name)
    names_a_secret = bool(words) and words[-1] in _WORDS_FOR_A_SECRET
    if "." in name or "->" in name:
        is_indented_code = label.sign == " = " and label.before.isspace()
        has_common_object = bool(words) and words[0] in _COMMON_OBJECTS
        return is_indented_code or has_common_object or names_a_secret
    if re.search(r"(?:self|this)\.", label.name) or re.search(r"(?:const|let|var) $", label.before):
        return True
    return label.sign == " := " or (label.sign == " = " and names_a_secret)
