"""The asciicast v2 format, which asciinema plays."""

import json
from collections.abc import Iterator
from datetime import datetime

from core.ports.posts import Step
from core.reports.export.story import Entry, Story, describe_fault
from core.terminal.cells import COLUMNS, ROWS
from core.text.escapes import escape_controls
from core.values import Frame

_CLEAR = "\x1b[0m\x1b[H\x1b[2J"
_MIN_STEP_SECONDS = 0.5  # Each step stays this long, so that it can be seen.


def render_cast(story: Story) -> str:
    start = story.entries[0].at
    header = {
        "version": 2,
        "width": COLUMNS,
        "height": ROWS,
        "timestamp": int(start.timestamp()),
        "idle_time_limit": 3,
        "title": escape_controls(story.title),
    }
    lines = [header, *_events(story, start)]
    return "".join(json.dumps(line) + "\n" for line in lines)


def _events(story: Story, start: datetime) -> Iterator[tuple[float, str, str]]:
    time = -_MIN_STEP_SECONDS
    for entry, step in story.steps:
        if step.result:
            real_time = (step.result.at - start).total_seconds()
            time = round(max(real_time, time + _MIN_STEP_SECONDS), 3)
            marker, drawing = _scene(entry, step, step.result.screen)
            yield time, "m", marker
            yield time, "o", _CLEAR + drawing.replace("\n", "\r\n")


def _scene(entry: Entry, step: Step, screen: Frame | None) -> tuple[str, str]:
    """Returns the step's marker, and what draws it."""
    try:
        return step.headline, _draw(screen or _as_a_screen(step))
    except Exception as error:  # One step must not cost the whole recording.
        return "", describe_fault(entry, error)


def _as_a_screen(step: Step) -> Frame:
    """Draws a step that did not happen in the terminal."""
    ansi = f"\x1b[1m{step.headline}\x1b[0m\n{escape_controls(step.output(ROWS * COLUMNS // 2))}\n"
    return Frame(ansi=f"{ansi}\x1b[2m{escape_controls(step.status)}", cursor=None, is_full_screen=False)


def _draw(frame: Frame) -> str:
    cursor = f"\x1b[{frame.cursor[0] + 1};{frame.cursor[1] + 1}H\x1b[?25h" if frame.cursor else "\x1b[?25l"
    return f"{frame.ansi}\x1b[0m{cursor}"
