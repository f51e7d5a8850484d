"""What a default sandbox has, and what it says of a program that it lacks."""

import re

import pytest

from core.risk.judge import judge
from sandboxes.guest import guest_file
from tests.sandboxes.marks import on_every_managed_provider, on_local_only, shares_a_sandbox
from tests.support import ROOT

pytestmark = shares_a_sandbox

HINT = "Install it with: apt-get update -qq && apt-get install -yqq"


@on_local_only
async def test_a_project_can_be_built_searched_and_committed(hands):
    script = r"""set -e; cd $(mktemp -d)
        printf '#include <stdio.h>\nint main(void) { puts("{\\"n\\": 42}"); }\n' > answer.c
        make -s answer; ./answer | jq .n; rg -l stdio -g '*.c' .; python -c 'print(6 * 7)'
        git init -q; git add answer.c; git commit -qm First; git log --format=%an"""
    assert await hands.output(f"({script})") == "42\n./answer.c\n42\nshellhand\n"


@on_local_only
async def test_the_image_for_containers_names_nothing_that_the_local_one_lacks(hands):
    dockerfile = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    packages = re.search(r"--no-install-recommends (.*?)&&", dockerfile)[1]
    assert {"gcc", "make", "ripgrep", "python-is-python3"} <= set(packages.split())
    await hands.output(f"dpkg --status {packages} >/dev/null")


@on_every_managed_provider
async def test_a_missing_program_says_how_to_get_it(hands):
    result = await hands.run("true\nnpm install")
    assert result.status.startswith("exit 127")
    assert result.output == f"bash: line 2: npm: command not found\n{HINT} npm\n"
    assert f"bash: psql: command not found\n{HINT} postgresql-client\n" in (await hands.keys(r"psql\n")).output


@on_local_only
@pytest.mark.parametrize("name", ["nosuchtool", "*"])
async def test_an_unknown_program_gets_only_bashs_own_words(hands, name):
    assert (await hands.run(f"'{name}'")).output == f"bash: line 1: {name}: command not found\n"


@pytest.fixture
def hints(hands):
    async def ask_for_all():
        names = [row.split()[0] for row in guest_file("missing_programs.txt").decode().splitlines()]
        printed = await hands.output(
            f"for name in {' '.join(names)}; do command_not_found_handle $name; done 2>&1 | grep ^Install"
        )
        commands = re.findall(r"^Install it with: (.*)", printed, re.M)
        assert len(commands) == len(names)
        return commands

    return ask_for_all


@on_local_only
async def test_no_hint_needs_approval(hints):
    assert [command for command in await hints() if judge(command).verdict.risk == "risky"] == []


@pytest.mark.slow
@on_local_only
async def test_each_hint_names_packages_that_debian_has(hands, hints):
    packages = re.findall(r"apt-get install -yqq ([^&\n]*)", "\n".join(await hints()))
    await hands.output(f"apt-get install --simulate {' '.join(packages)} >/dev/null")
