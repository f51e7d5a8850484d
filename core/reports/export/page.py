"""The web page. Jinja escapes every text, and the page's own policy lets it load nothing but what it holds."""

import base64
import hashlib
import itertools
from importlib.resources import files

import jinja2
from markupsafe import Markup

from core.ports.posts import Note, Step, output_for_people
from core.reports.export.markdown import markdown_as_html
from core.reports.export.story import Entry, Story, describe_fault
from core.reports.spending import tokens_in_and_out
from core.terminal.cells import Cell, grid
from core.terminal.colours import CellStyle
from core.text.escapes import escape_controls
from core.text.wording import count, duration
from core.values import Blobs, Frame

_POLICY = "default-src 'none'; base-uri 'none'; img-src data:"


def render_page(story: Story, blobs: Blobs) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "count": count,
        "data_urls": lambda visual: visual.data_urls(blobs),
        "duration": duration,
        "markdown": markdown_as_html,
        "output_for_people": output_for_people,
        "text": escape_controls,
        "tokens": tokens_in_and_out,
    }
    template = environment.from_string(_resource("entry.html"))
    looks: dict[CellStyle, int] = {}
    articles = [Markup(_article(template, entry, looks)) for entry in story.entries]
    style = _resource("page.css") + "".join(f".l{number}{{{look.css}}}\n" for look, number in looks.items())
    script = _resource("player.js")
    return environment.from_string(_resource("page.html")).render(
        story=story,
        articles=articles,
        has_screens=any("<template>" in article for article in articles),
        style=Markup(style),
        script=Markup(script),
        policy=f"{_POLICY}; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
    )


def _article(template: jinja2.Template, entry: Entry, looks: dict[CellStyle, int]) -> str:
    result = entry.what.result if isinstance(entry.what, Step) else None
    try:
        return template.render(entry=entry, screen=_runs(result.screen, looks) if result and result.screen else None)
    except Exception as error:  # One entry must not cost the whole page.
        return template.render(entry=Entry(entry.at, Note("failed", describe_fault(entry, error))))


def _runs(frame: Frame, looks: dict[CellStyle, int]) -> list[list[tuple[str, str]]]:
    """Returns each row as runs of text with their CSS classes, and numbers each new look in `looks`."""

    def classes(cell: Cell) -> str:
        look = f"l{looks.setdefault(cell.look, len(looks))}"
        # Beyond ASCII, a font's idea of a character's width may not be the terminal's.
        return look if cell.text.isascii() else f"{look} w{cell.width}"

    rows = []
    for row in grid(frame):
        while row and row[-1] == Cell():
            row.pop()
        runs = []
        for names, cells in itertools.groupby(row, classes):
            texts = [cell.text for cell in cells]
            has_set_width = " " in names  # Each such character needs an element of its own.
            if has_set_width:
                runs += [(names, text) for text in texts]
            else:
                runs.append((names, "".join(texts)))
        rows.append(runs)
    return rows


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
