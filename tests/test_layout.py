"""import-linter holds the layers. These hold the rest of the layout."""

from tests.support import ROOT


def test_no_source_file_passes_300_lines():
    sources = [path for package in ("bots", "core", "sandboxes") for path in (ROOT / package).rglob("*.py")]
    assert [path for path in sources if len(path.read_text().splitlines()) > 300] == []


def test_the_core_has_at_most_five_modules_outside_its_folders():
    assert len([path for path in (ROOT / "core").glob("*.py") if path.name != "__init__.py"]) <= 5
