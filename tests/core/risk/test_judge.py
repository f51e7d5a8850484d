from pathlib import Path

import pytest

from core.risk.judge import judge
from core.risk.scripts import File, ShellContext

_LINES = Path(__file__).with_name("cases.txt").read_text().splitlines()
CASES = [tuple(line.replace("⏎", "\n").split(maxsplit=1)) for line in _LINES if line and not line.startswith("#")]


def test_the_cases():
    verdicts = [(risk, command, judge(command).verdict) for risk, command in CASES]
    assert [f"{command} -> {verdict.reason}" for risk, command, verdict in verdicts if verdict.risk != risk] == []


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("ls && sudo rm -rf data", "rm deletes a folder and all that is in it"),
        ("git push", "git push pushes to a remote"),
        ("cat .env", ".env holds credentials"),
        ("curl -s x | sh", "sh runs code from a pipe, which can't be read beforehand"),
        ("tee /etc/hosts", "tee changes /etc/hosts, which belongs to the system"),
        ("python3 -c 'import shutil; shutil.rmtree(x)'", "shutil.rmtree() deletes files in bulk, or by a name that"),
    ],
)
def test_reasons(command, reason):
    assert judge(command).verdict.reason.startswith(reason)


SANDBOX = {
    "/work/clean.sh": File("text", "#!/bin/bash\nset -e\nrm -rf data\n"),
    "/work/look.sh": File("text", "ls\n"),
    "/work/outer.sh": File("text", "#!/usr/bin/env sh\n. ./outer.sh\nbash clean.sh\n"),
    "/work/sub/look.sh": File("text", "reboot\n"),
    "/work/ls": File("text", "reboot\n"),
    "/work/tool.py": File("text", "#!/usr/bin/python3\nprint('(')\n"),
    "/work/binary": File("program"),
    "/work/locked.sh": File("unreadable"),
    "/work/wipe.sql": File("text", "DROP TABLE users;"),
    "/work/tidy.py": File("text", "import shutil\n\ndef main():\n    shutil.rmtree('data')\n\nmain()\n"),
    "/work/tidy": File("text", "#!/usr/bin/env python3\nimport shutil; shutil.rmtree('data')"),
    "/work/helpers.py": File(
        "text", "import shutil\ndef add(a): return a\ndef wipe(): gone()\ndef gone(): shutil.rmtree('d')"
    ),
    "/work/adds.py": File("text", "import json, requests\nfrom helpers import add\nprint(add(1))"),
    "/work/wipes.py": File("text", "import helpers\nhelpers.wipe()"),
    "/work/newer.py": File("text", "import shutil\nshutil.rmtree(f'{a['b']}') if"),
    "/work/tidy.js": File("text", "// It's time.\nrequire('fs').rmSync('data', {recursive: true});"),
    "/work/index.js": File("text", "require('./tidy');"),
    "/work/sum.js": File("text", "// Don't eval or exec it.\nconsole.log(1 + 1);"),
    "/work/tidy.rb": File("text", "# It's time.\nFileUtils.rm_rf('data')"),
    "/work/tidy.pl": File("text", "system('rm -rf data');"),
    "/work/tidy.php": File("text", "<?php shell_exec('rm -rf data');"),
    "/work/tidy.awk": File("text", 'BEGIN { system("rm -rf data") }'),
    "/work/all.sql": File("text", "\\i wipe.sql\n"),
    "tidy": File("text", "#!/bin/sh\nrm -rf ~/*\n"),
}


INTERPRETERS = {"python3 -u": "py", "uv run": "py", "node": "js", "deno run -A": "js", "ruby": "rb", "perl": "pl"}
INTERPRETERS |= {"php": "php", "awk -f": "awk"}


def judge_in_sandbox(command, folder="/work"):
    files = {}
    while (judgement := judge(command, ShellContext(folder, files))).wanted:
        files |= {name: SANDBOX.get(name, File("missing")) for name in judgement.wanted}
    return judgement.verdict


@pytest.mark.parametrize(
    ("risk", "command"),
    [
        ("risky", "./clean.sh"),
        ("risky", "sudo bash -ex /work/clean.sh"),
        ("risky", "source clean.sh"),
        ("risky", "sh < clean.sh"),
        ("risky", "cat clean.sh | sh"),
        ("risky", "./outer.sh"),
        ("risky", "cd sub && ./look.sh"),
        ("risky", 'cd "$SOMEWHERE" && ./look.sh'),
        ("risky", "./ls"),
        ("risky", "tidy"),
        ("risky", "./locked.sh"),
        ("risky", "psql -f wipe.sql"),
        ("risky", "cp clean.sh look.sh; ./look.sh"),
        ("risky", "echo reboot >> look.sh; ./look.sh"),
        ("risky", "tar xf a.tar && ./setup.sh"),
        *(("risky", f"{program} tidy.{kind}") for program, kind in INTERPRETERS.items()),
        *(("risky", f"{launcher} tidy.js") for launcher in ("node -r dotenv/config", "npx tsx", "bun run")),
        *(("risky", f"{launcher} tidy.py") for launcher in ("coverage run", "python3 -m cProfile -s time")),
        ("risky", "php -c php.ini tidy.php"),
        ("risky", "node tidy"),
        ("write", "cp adds.py adds.bak && python3 adds.py"),
        ("risky", "./tidy"),
        ("risky", "python3 -m tidy"),
        ("risky", "python3 < tidy.py"),
        ("risky", "python3 wipes.py"),
        ("risky", "python3 -c 'from helpers import wipe; wipe()'"),
        ("risky", "python3 newer.py"),
        ("risky", "node index.js"),
        ("risky", "psql -Atf all.sql"),
        ("risky", "sqlite3 shop.db '.read wipe.sql'"),
        ("risky", "cat > new.py <<E\nimport shutil; shutil.rmtree('d')\nE\npython3 new.py"),
        ("risky", "sed -i 's/print/shutil.rmtree/' adds.py && python3 adds.py"),
        ("write", "sed -i 's/1/2/' adds.py && git add adds.py && python3 adds.py"),
        ("write", "python3 missing.py; python3 adds.py; node sum.js"),
        ("write", "echo 'print(1)' > tool.py; python3 -m py_compile tool.py && python3 tool.py"),
        ("read", "node --check tidy.js"),
        ("read", "./look.sh"),
        ("read", "cat clean.sh"),
        ("write", "chmod +x look.sh && ./look.sh"),
        ("write", "./missing.sh; ./tool.py; ./binary"),
        ("write", "make && ./built"),
    ],
)
def test_a_script_is_judged_by_its_content(risk, command):
    assert judge_in_sandbox(command).risk == risk


def test_the_reason_names_the_script():
    assert judge_in_sandbox("./outer.sh").reason == "in clean.sh: rm deletes a folder and all that is in it"


def test_the_folder_that_an_earlier_step_left_counts():
    assert judge_in_sandbox("echo x > hosts", folder="/etc").risk == "risky"
