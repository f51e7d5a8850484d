"""Tells whether a shell command is unfinished. If so, a following line such as `Action: deploy` is a part of it."""

import re

_TOKEN = re.compile(
    r"""\\.|(?<![^\s;&|(])\#[^\n]*|\$?\(\(.*?\)\)|<<<|<<-?[ \t]*(?P<heredoc>(?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)
    |\$'(?:[^'\\]|\\.)*+'|'[^']*'|['"()\n]""",
    re.VERBOSE | re.DOTALL,
)
_TOKEN_IN_QUOTES = re.compile(r'\\.|\$\(\(.*?\)\)|\$\(|"', re.DOTALL)


def is_unfinished(command: str) -> bool:
    """Returns whether the command ends inside a heredoc or a quote, or on a line that is continued."""
    command += "\n"
    position = 0
    heredocs: list[str] = []
    closers: list[str] = []  # These close each open double quote, and each open bracket inside such a quote.
    while True:
        pattern = _TOKEN_IN_QUOTES if closers[-1:] == ['"'] else _TOKEN
        token = pattern.search(command, position)
        if not token:
            return bool(closers)
        text = token[0]
        position = token.end()
        if text == "'" or (text == "\\\n" and position == len(command)):
            return True
        if closers[-1:] == [text]:
            closers.pop()
        elif text == '"':
            closers.append('"')
        elif text in ("(", "$(") and closers:
            closers.append(")")
        elif name := token.groupdict().get("heredoc"):
            heredocs.append(re.sub(r"""['"\\]""", "", name))
        while text == "\n" and heredocs:
            end = re.compile(rf"(?m)^\t*{re.escape(heredocs.pop(0))}\n").search(command, position)
            if not end:
                return True
            position = end.end()
