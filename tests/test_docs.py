import re
from pathlib import Path
from typing import get_args

import pytest
import typer

from bots.cli.main import app
from core.chat.inbound.commands import HELP, command_in
from core.events import Event
from core.metrics import REGISTRY
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.sections import SHAPES
from core.tools.registry import AGENT_TOOLS
from tests.manual import PAGES, blocks, text_of
from tests.support import ROOT


def first_cells(page):
    rows = re.findall(r"^\| (`.*?) \| ", text_of(page), re.MULTILINE)
    return [row.replace("\\|", " ") for row in rows]


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (name,)) if hasattr(command, "commands") else [((*path, name), command)]


def test_the_reference_has_each_command_with_its_options():
    every_row = [set(re.findall(r"-*\b[a-z][a-z-]*", row)) - {"shellhand"} for row in first_cells("command-line.md")]
    found = dict(commands(typer.main.get_command(app)))
    for path, command in found.items():
        rows = [row for row in every_row if ("sandboxes" in row) == ("sandboxes" in path)]  # Two are named `export`.
        listed = {word for row in rows if row >= set(path) for word in row if word.startswith("-")}
        options = [set(each.opts) for each in command.params if each.param_type_name == "option"]
        assert any(row >= set(path) for row in rows), path
        assert [names for names in options if not names & listed] == [], path
        assert listed <= set().union(*options), path
    named = re.findall(r"^`shellhand ([a-z]+)", "\n".join(first_cells("command-line.md")), re.MULTILINE)
    assert set(named) == {path[0] for path in found}


def test_the_reference_and_the_help_have_the_same_chat_commands():
    listed = set(re.findall(r"`!(\w+)", " ".join(first_cells("chat.md"))))
    assert listed == set(re.findall(r"!(\w+)", HELP)) == {command_in(f"!{name}") for name in listed}


def test_the_reference_has_each_setting_and_no_other():
    listed = set(re.findall(r"`(\w+)`", " ".join(first_cells("settings.md"))))
    of_tables = {name for shape in SHAPES.values() for name in shape.model_fields}
    assert listed == {*map(str.upper, Settings.model_fields), *ChannelSettings.model_fields, *of_tables}


def test_the_reference_has_the_default_of_each_number():
    rows = re.findall(r"^\| (`.*?`) \| ([\d,; ]+) \|", text_of("settings.md"), re.MULTILINE)
    listed = {}
    for names, numbers in rows:
        listed |= zip(re.findall(r"\w+", names), map(float, numbers.replace(",", "").split(";")), strict=True)
    defaults = ChannelSettings().model_dump()
    assert listed == {name: value for name, value in defaults.items() if type(value) in (int, float)}


def test_the_reference_has_each_tool_with_its_arguments():
    def signature(tool):
        fields = {name: field for name, field in tool.model_fields.items() if name != "thought"}
        return (
            f"`{tool.name}({', '.join(name if field.is_required() else f'{name}?' for name, field in fields.items())})`"
        )

    assert {cell for cell in first_cells("agent.md") if "(" in cell} == set(map(signature, AGENT_TOOLS))


def test_each_event_in_the_reference_exists():
    listed = set(re.findall(r"`(\w+)`", " ".join(first_cells("command-line.md")).partition("`type`")[2]))
    assert len(listed) > 30
    assert listed <= {kind.model_fields["type"].default for kind in get_args(get_args(Event)[0])}


def test_the_reference_has_each_metric():
    listed = set(re.findall(r"`(shellhand_\w+?)(?:_total)?[`{]", text_of("operating.md")))
    assert listed == {metric.name for metric in REGISTRY.collect() if metric.name.startswith("shellhand_")}


def test_each_message_under_troubleshooting_is_in_the_source():
    files = [file for package in ("bots", "core", "sandboxes") for file in (ROOT / package).rglob("*.[pj][ys]")]
    source = re.sub(r'"\n\s*f?"', "", "".join(file.read_text() for file in files))  # This joins wrapped strings.
    cells = re.findall(r'^\| (".*?") \| ', text_of("troubleshooting.md"), re.MULTILINE)
    pieces = [piece.strip() for cell in cells for piece in re.split('", "|["…]', cell)]
    assert len(pieces) > 40
    assert [piece for piece in pieces if piece not in source] == []


def test_every_example_of_settings_loads():
    examples = [example for page in PAGES for example in blocks(page, "toml")]
    Path("setup.sh").write_text("true")
    assert len([Channels.parse(example) for example in examples]) > 10
    Path(".env").write_text((ROOT / ".env.example").read_text())
    assert Settings.load().model_dump() == Settings().model_dump()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
