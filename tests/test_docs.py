import re
from pathlib import Path

import pytest
import typer

from bots.cli.main import app
from core.chat.inbound.commands import HELP, command_in
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.sections import SHAPES
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def first_cells(page):
    rows = re.findall(r"^\| (`.*?) \| ", (ROOT / "docs" / page).read_text(), re.MULTILINE)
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


def test_the_examples_of_settings_are_valid():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    examples = [text for text in re.findall(r"```toml\n(.*?)```", pages, re.S) if ".md" not in text]
    assert len([Channels.parse(example) for example in examples]) > 3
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
