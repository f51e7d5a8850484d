"""A finding knows the line that caused it."""

import pytest

from core.risk.judge import judge
from core.risk.policy import concerns


@pytest.mark.parametrize(
    ("language", "code", "line"),
    [
        ("shell", "ls\nls && sudo reboot now; ls", "sudo reboot now"),
        ("shell", "ls\necho a > /etc/hosts", "echo a > /etc/hosts"),
        ("shell", "ls\nbash -c 'reboot'", "bash -c 'reboot'"),
        ("shell", "python3 - <<E\nimport shutil\nshutil.rmtree(a)\nE", "shutil.rmtree(a)"),
        ("Python", "import os\nos.system('reboot')", "os.system('reboot')"),
        ("Python", "a = '\f'\nopen('.env')", "open('.env')"),
        ("JavaScript", "/* a\nb */ const a = `\n`;\nexecSync('reboot');", "execSync('reboot');"),
        ("JavaScript", "// a\nfetch(a, {\n  method: 'POST'})", "method: 'POST'})"),
    ],
)
def test_the_line(language, code, line):
    assert judge(code, language=language).verdict.line == line


def test_a_channels_own_rule_has_its_line_too():
    [concern] = concerns(judge("ls\ngit commit"), "risky", ["git commit"], [])
    assert concern.line == "git commit"
