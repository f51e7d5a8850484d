"""Telling a line that a program draws again and again from data that has carriage returns in it."""

import re

_PROGRESS = re.compile(r"\d ?%|(?<![\d/])\d+ ?(?:/| of )\ ?\d+(?![\d/])|[#=█▉▊▋▌▍▎▏━]{3}|^\W*[⠀-⣿]|(?:^| )[-\\|/] *$")
_METER = re.compile(r"[kKMGi]B/s|it/s|s/it|\b(?:ETA|eta)\b|--:--|\d:\d\d:\d\d +\d+:\d\d:\d\d|speed= *[\d.]+x")
_FIELDS = re.compile(r"\t|[,;]\S")
_LABEL = re.compile(r"[^\W\d]+(?: [^\W\d]+)?")
ERASED = "\x1b[K"  # The program has wiped the line itself.


def last_states(line: str) -> str:
    """Drops each piece that the next one redraws. Between any others, the carriage return stays."""
    pieces = line.rstrip("\r").split("\r")
    starts_over = len(pieces) > 1 and not pieces[0]  # Data has nothing to return from at the start of a line.
    kept: list[str] = []
    for piece in pieces:
        if kept and _redraws(piece, kept[-1], starts_over):
            kept.pop()
        kept.append(piece)
    return "\r".join(kept)


def _redraws(new: str, old: str, starts_over: bool) -> bool:
    if not old.strip() or new.startswith(ERASED) or old.endswith(ERASED) or (new.isspace() and len(new) >= len(old)):
        return True
    if _METER.search(old) and _METER.search(new):
        return True
    if _FIELDS.search(old):
        return False
    if new.startswith(old) and old.endswith("."):  # As in "Loading..." and then "Loading... done".
        return True
    if not _label(old) and _PROGRESS.search(old):  # A bare figure, so the next must start with one too.
        return bool(_PROGRESS.search(re.split(r"[^\W\d]", new)[0]))
    return _label(old) == _label(new) and (starts_over or bool(_PROGRESS.search(old)))


def _label(piece: str) -> str:
    """Its first words, which stay as they are while its numbers change."""
    found = _LABEL.search(piece[:200])
    return found[0] if found else ""
