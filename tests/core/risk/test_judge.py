from pathlib import Path

import pytest

from core.risk.judge import judge
from core.risk.scripts import File, Surroundings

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
    "tidy": File("text", "#!/bin/sh\nrm -rf ~/*\n"),
}


def judge_in_sandbox(command, folder="/work"):
    files = {}
    while (judgement := judge(command, Surroundings(folder, files))).wanted:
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
