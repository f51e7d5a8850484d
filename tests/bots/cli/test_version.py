import subprocess
import sys
import tomllib

from tests.support import ROOT


def test_the_version_needs_no_settings_and_loads_no_slow_library(tmp_path):
    (tmp_path / ".env").write_bytes(b"\xff not settings")
    command = [sys.executable, "-X", "importtime", "-c", "from bots.cli.main import main; main()", "--version"]
    program = subprocess.run(command, capture_output=True, text=True)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (program.returncode, program.stdout) == (0, f"shellhand {version}\n")
    assert "pydantic" not in program.stderr
