"""Lays a table out for a fixed-width font. A chat wraps long lines, so a wide table takes another shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import wcwidth

_GAP = "  "
_PADDERS = {"left": wcwidth.ljust, "right": wcwidth.rjust, "center": wcwidth.center}


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    alignment: str

    @cached_property
    def width(self) -> int:
        return max(map(wcwidth.width, [self.heading, *self.cells]))

    @property
    def lines(self) -> list[str]:
        pad = _PADDERS[self.alignment]
        return [pad(text, self.width) for text in [self.heading, "-" * self.width, *self.cells]]


def lay_out_table(columns: Sequence[Column], max_width: int) -> str:
    first, *others = columns
    bands = [[first]]  # What does not fit goes on below, after the first column again, since that names the rows.
    for column in others:
        if _width([*bands[-1], column]) > max_width:
            bands.append([first])
        bands[-1].append(column)
    if all(_width(band) <= max_width for band in bands):
        return "\n\n".join(map(_side_by_side, bands))
    return _as_records(columns, max_width)


def _width(columns: Sequence[Column]) -> int:
    return sum(column.width for column in columns) + len(_GAP) * (len(columns) - 1)


def _side_by_side(columns: Sequence[Column]) -> str:
    rows = zip(*(column.lines for column in columns), strict=True)
    return "\n".join(_GAP.join(row).rstrip() for row in rows)


def _as_records(columns: Sequence[Column], max_width: int) -> str:
    headings = [column.heading for column in columns]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    if not rows or max(map(len, headings)) > max_width:  # Such a heading is too long to repeat for each row.
        return "\n".join(" | ".join(row) for row in [headings, *rows])
    records = []
    for row in rows:
        fields = [f"{heading}: {cell}" for heading, cell in zip(headings, row, strict=True) if cell]
        records.append("\n".join(fields))
    return "\n\n".join(records)
