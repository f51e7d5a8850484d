"""Whether a command in plain text goes on past a point, so that a line such as `Action: deploy` is a part of it."""

import re

_PIECE = re.compile(
    r"""\\.|(?<![^\s;&|(])\#[^\n]*|\$?\(\(.*?\)\)|<<<|<<-?[ \t]*(?P<heredoc>(?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)
    |\$'(?:[^'\\]|\\.)*+'|'[^']*'|"(?:[^"\\]|\\.)*+"|(?P<open>['"])|\n""",
    re.VERBOSE | re.DOTALL,
)


def is_unfinished(command: str) -> bool:
    """Whether it ends inside a heredoc or a quote, or on a line that is continued."""
    command, position = f"{command}\n", 0
    heredocs: list[str] = []
    while piece := _PIECE.search(command, position):
        position = piece.end()
        if piece["open"] or (piece[0] == "\\\n" and position == len(command)):
            return True
        if piece["heredoc"]:
            heredocs.append(re.sub(r"""['"\\]""", "", piece["heredoc"]))
        while piece[0] == "\n" and heredocs:
            end = re.compile(rf"(?m)^\t*{re.escape(heredocs.pop(0))}\n").search(command, position)
            if not end:
                return True
            position = end.end()
    return False
