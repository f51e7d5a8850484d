"""Telling a line that a program draws again and again from data that has carriage returns in it."""

import re

_PROGRESS = re.compile(r"\d ?%|[#=█▉▊▋▌▍▎▏━]{3}|^\W*[⠀-⣿]|(?:^| )[-\\|/] *$")
_COUNT = re.compile(r"(?<![\d/])(\d{1,12})(?: ?/ ?| of )(\d{1,12})(?![\d/])")
_METER = re.compile(r"[kKMGi]B/s|it/s|s/it|\b(?:ETA|eta)\b|--:--|\d:\d\d:\d\d +\d+:\d\d:\d\d|speed= *[\d.]+x")
_FIELDS = re.compile(r"\t|;\S|,(?!\d{3}\b)\S")
_WORD = re.compile(r"[^\W\d]+")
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
    if _FIELDS.search(old):
        return False
    if _METER.search(old) and _METER.search(new):
        return True
    if new.startswith(old) and old.endswith("."):  # As in "Loading..." and then "Loading... done".
        return True
    words = _WORD.findall(old)
    if not words and _shows_progress(old):  # A bare figure, so the next must start with one too.
        return "," not in old and _shows_progress(_WORD.split(new)[0])
    keeps_its_words = _WORD.findall(new)[: len(words)] == words
    return keeps_its_words and (starts_over or (_shows_progress(old) and not re.match(r"[^%]*, ", old)))


def _shows_progress(piece: str) -> bool:
    return bool(_PROGRESS.search(piece)) or any(int(done) <= int(total) for done, total in _COUNT.findall(piece))
