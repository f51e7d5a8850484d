"""Reads the manual's pages, so that tests can run what they show."""

import re

from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
# The manual's stand-ins for the fake Slack's channel and people.
_EXAMPLE_IDS = {"slack:C0123ABCD": "slack:C1", "U01AAA": "UALICE", "U02BBB": "UBOB"}


def text_of(page):
    return (ROOT / "docs" / page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def settings_in(page):
    settings = blocks(page, "toml")[0]
    for example, real in _EXAMPLE_IDS.items():
        settings = settings.replace(example, real)
    return settings
