"""The web page. Jinja escapes every text, and the page's own policy forbids all but its one script and style."""

import base64
import hashlib
import itertools
from importlib.resources import files

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from core.reports.export.story import Story
from core.terminal.cells import Cell, CellStyle, grid
from core.text.escapes import escape_controls, strip_escapes
from core.text.wording import count, duration
from core.values import Frame

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def render_page(story: Story) -> str:
    looks: dict[CellStyle, int] = {}
    screens = {}
    for entry, step in story.steps:
        if step.result and step.result.screen:
            screens[id(entry)] = _runs(step.result.screen, looks)
    style = _resource("page.css") + "".join(f".l{number}{{{_css(look)}}}\n" for look, number in looks.items())
    script = _resource("player.js")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"markdown": _markdown, "count": count, "duration": duration, "text": escape_controls}
    return environment.from_string(_resource("page.html")).render(
        story=story,
        entries=[(entry, screens.get(id(entry))) for entry in story.entries],
        has_screens=bool(screens),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
    )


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


def _css(look: CellStyle) -> str:
    rules = {
        f"color:{look.ink.hex}": True,
        f"background:{look.paper.hex}": look.paper != CellStyle().paper,
        "font-weight:bold": look.bold,
        "font-style:italic": look.italic,
        "text-decoration:underline": look.underline,
    }
    return ";".join(rule for rule, applies in rules.items() if applies)


def _markdown(text: str) -> Markup:
    html = _MARKDOWN.render(escape_controls(strip_escapes(text)))
    return Markup(html.replace(' style="text-align:', ' align="'))  # The page's policy forbids inline styles.


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
