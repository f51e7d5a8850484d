"""Tells a line that a program redraws, such as a progress bar, from data that contains carriage returns."""

import re

_PROGRESS = re.compile(r"\d ?%|[#=█▉▊▋▌▍▎▏━]{3}|^\W*[⠀-⣿]|(?:^| )[-\\|/] *$")
_COUNT = re.compile(r"(?<![\d/])(\d{1,12})(?: ?/ ?| of )(\d{1,12})(?![\d/])")
_METER = re.compile(r"[kKMGi]B/s|it/s|s/it|\b(?:ETA|eta)\b|--:--|\d:\d\d:\d\d +\d+:\d\d:\d\d|speed= *[\d.]+x")
_FIELD_SEPARATOR = re.compile(r"\t|;\S|,(?!\d{3}\b)\S")
_WORD = re.compile(r"[^\W\d]+")
ERASED = "\x1b[K"  # This marks where the program has erased the line itself.


def last_states(line: str) -> str:
    """Drops each piece that the next one redraws. The carriage return stays between any other pieces."""
    pieces = line.rstrip("\r").split("\r")
    starts_with_return = len(pieces) > 1 and not pieces[0]  # Data never starts a line in this way.
    kept: list[str] = []
    for piece in pieces:
        if kept and _redraws(piece, kept[-1], starts_with_return):
            kept.pop()
        kept.append(piece)
    return "\r".join(kept)


def _redraws(new: str, old: str, starts_with_return: bool) -> bool:
    is_erased = new.startswith(ERASED) or old.endswith(ERASED)
    is_blanked_out = new.isspace() and len(new) >= len(old)
    if is_erased or is_blanked_out or not old.strip():
        return True
    if _FIELD_SEPARATOR.search(old):
        return False
    if _METER.search(old) and _METER.search(new):
        return True
    if new.startswith(old) and old.endswith("."):  # "Loading... done" redraws "Loading...".
        return True
    words = _WORD.findall(old)
    if not words and _shows_progress(old):  # Only a piece that starts with a figure redraws a bare figure.
        return "," not in old and _shows_progress(_WORD.split(new)[0])
    if _WORD.findall(new)[: len(words)] != words:
        return False
    looks_like_a_record = re.match(r"[^%]*, ", old)
    return starts_with_return or (_shows_progress(old) and not looks_like_a_record)


def _shows_progress(piece: str) -> bool:
    return bool(_PROGRESS.search(piece)) or any(int(done) <= int(total) for done, total in _COUNT.findall(piece))
