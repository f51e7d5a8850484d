"""Whether a command in plain text goes on past a point, so that a line such as `Action: deploy` is a part of it."""

import re

_PIECE = re.compile(
    r"""\\.|(?<![^\s;&|(])\#[^\n]*|\$?\(\(.*?\)\)|<<<|<<-?[ \t]*(?P<heredoc>(?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)
    |\$'(?:[^'\\]|\\.)*+'|'[^']*'|['"()\n]""",
    re.VERBOSE | re.DOTALL,
)
_PIECE_IN_QUOTES = re.compile(r'\\.|\$\(\(.*?\)\)|\$\(|"', re.DOTALL)


def is_unfinished(command: str) -> bool:
    """Whether it ends inside a heredoc or a quote, or on a line that is continued."""
    command, position = f"{command}\n", 0
    heredocs: list[str] = []
    closers: list[str] = []  # Of each open double quote, and of each open bracket within one.
    while piece := (_PIECE_IN_QUOTES if closers[-1:] == ['"'] else _PIECE).search(command, position):
        text, position = piece[0], piece.end()
        if text == "'" or (text == "\\\n" and position == len(command)):
            return True
        if closers[-1:] == [text]:
            closers.pop()
        elif text == '"':
            closers.append('"')
        elif text in ("(", "$(") and closers:
            closers.append(")")
        elif name := piece.groupdict().get("heredoc"):
            heredocs.append(re.sub(r"""['"\\]""", "", name))
        while text == "\n" and heredocs:
            end = re.compile(rf"(?m)^\t*{re.escape(heredocs.pop(0))}\n").search(command, position)
            if not end:
                return True
            position = end.end()
    return bool(closers)
