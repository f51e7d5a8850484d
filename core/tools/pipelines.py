"""Names the parts of a pipeline that failed, where the pipeline's own status hides them."""

import re
import signal
from collections.abc import Iterator, Sequence
from functools import partial

from core.ports.sandbox import Pipeline
from core.risk.shell import Command, UnreadableError, commands_in
from core.text.cutting import clip

_CUT_SHORT = 128 + signal.SIGPIPE
_SAYS_CUT_SHORT = re.compile(r"Broken ?[pP]ipe|EPIPE")
_CODES_WHEN_CUT_SHORT = {"curl": 23, "wget": 3, "python": 120, "python3": 120, "xargs": 125}
_READS_ONLY_A_PART = re.compile(r"head\b|grep .*-\w*[qml]|sed .*\dq|awk .*\bexit\b")
# These say "nothing found" or "they differ" with 1, which xargs passes on as 123.
_SAYS_NO = re.compile(r"(?:(?:sudo|git|xargs|timeout)(?: [-\d]\S*)* )*(?:[efzp]?grep|rg|diff|cmp)\b")
_QUOTING = re.compile(r"""['"\\]""")
_PLAIN_WORD = re.compile(r"(?:\./)?[\w/-][\w./-]{0,50}")
_MAX_NAMED = 5

Parts = list[Command | None]  # None stands for a subshell, a loop or the like.


def failed_parts(command: str, pipelines: Sequence[Pipeline], output: str) -> list[str]:
    try:
        written = _pipelines_in(command)
    except UnreadableError:
        return []
    failures: list[str] = []
    for pipeline in pipelines:
        parts = max(written, key=partial(_likeness, pipeline), default=[])
        if not pipeline.started[-1]:  # After a long loop, only the codes are known.
            alike = [parts for parts in written if len(parts) == len(pipeline.codes)]
            failures += _failures(alike[0] if len(alike) == 1 else [], pipeline.codes, output)
        elif _likeness(pipeline, parts):
            failures += _failures(parts, pipeline.codes, output)
    return list(dict.fromkeys(failures))[:_MAX_NAMED]


def _pipelines_in(text: str) -> list[Parts]:
    commands = commands_in(text)
    feeders = {id(command.stdin.output_of) for command in commands if command.stdin}
    chains = (_chain(command) for command in commands if id(command) not in feeders and command.words)
    return [chain for chain in chains if len(chain) > 1]


def _chain(last: Command) -> Parts:
    parts: Parts = [last]
    first: Command | None = last
    while first and first.stdin and not (first.stdin.text or first.stdin.file):
        if first.defines and not first.stdin.output_of:  # That is only the function's own input.
            break
        first = first.stdin.output_of
        parts.insert(0, first)
    return parts


def _likeness(pipeline: Pipeline, parts: Parts) -> int:
    """Returns how many of the written parts match the last commands that bash started, or 0 unless all do."""
    is_whole = bool(parts and parts[0])
    if len(parts) > len(pipeline.codes) or (is_whole and len(parts) < len(pipeline.codes)):
        return 0
    simple = [part for part in parts if part][-len(pipeline.started) :]
    # The shell itself does not start what is inside a loop or a subshell, which the last part may be.
    candidates = [simple] if pipeline.is_repeat else [simple, simple[:-1]]
    for expected in candidates:
        if expected and all(map(_matches_started, expected, pipeline.started[-len(expected) :])):
            return len(expected)
    return 0


def _matches_started(part: Command, started: str) -> bool:
    """Compares only plain words, since bash repeats a command with its quotes and variables, and without `time`."""
    plain = {word.text for word in part.words[:3] if word.is_certain and _PLAIN_WORD.fullmatch(word.text)}
    return plain - {"time"} <= set(_QUOTING.sub("", started).split())


def _failures(parts: Parts, codes: Sequence[int], output: str) -> Iterator[str]:
    lines = [_text_of(part) for part in parts[-len(codes) :]]
    lines = [""] * (len(codes) - len(lines)) + lines  # Nothing is known of the first parts, if they are missing.
    for place, (line, code) in enumerate(zip(lines[:-1], codes, strict=False)):
        words = line.split()
        may_be_cut_short = any(map(_READS_ONLY_A_PART.match, lines[place + 1 :]))
        says_so = code == _CODES_WHEN_CUT_SHORT.get("".join(words[:1])) or _SAYS_CUT_SHORT.search(output)
        only_says_no = code in (1, 123) and _SAYS_NO.match(line)
        if code not in (0, _CUT_SHORT) and not (may_be_cut_short and says_so) and not only_says_no:
            part = f"`{clip(' '.join(words[:2]), 60)}`" if words else f"part {place + 1}"
            yield f"{part} failed with exit {code} in its pipeline"


def _text_of(part: Command | None) -> str:
    return " ".join(word.text for word in part.words) if part else ""
