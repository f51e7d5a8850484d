import asyncio
import re

import pytest

from tests.sandboxes.marks import on_every_provider, shares_a_sandbox, smoke_test
from tests.support import Sleep, evasions

pytestmark = shares_a_sandbox

# Each runs with a 30-second timeout, so one that wedged would fail on its status.
ODDITIES = [
    ("echo out; echo err >&2; echo more > /dev/stdout", "out\nerr\nmore\n", 0),
    ("# only a comment", "", 0),
    ("   echo 'two  spaces' \"$((6 * 7))\" \\$HOME {a,b} '!!'", "two  spaces 42 $HOME a b !!\n", 0),
    ("cat <<'EOF'\n$x `y` \\n\n\tz\nEOF", "$x `y` \\n\n\tz\n", 0),
    ("[[ -n $BASH_VERSION ]] && echo $LINENO $#\necho $LINENO", "1 0\n2\n", 0),
    ("printf 'no newline'", "no newline", 0),
    ("echo before; exit 7; echo after", "before\n", 7),
    ("exec echo replaced", "replaced\n", 0),
    ("exec >/dev/null 2>&1; echo hidden; false", "", 1),
    ("set -eu; false; echo unreached", "", 1),
    ("set -x; true", "+++ true\n", 0),
    ("trap 'echo bye' EXIT; (exit 3)", "bye\n", 3),
    ("kill -9 $$", "", 137),
    ("kill 0", "", 143),
    ("cat; read line; echo $?", "1\n", 0),
    ("python3", "", 0),
    ("seq 3 | less", "1\n2\n3\n", 0),
    ("yes | head -1", "y\n", 0),
    ("cd . && sleep 600 &", "", 0),
    (r"printf 'a\377b\0c'", "a\ufffdb\\x00c", 0),
    (r"printf '\360\237'; sleep 0.1; printf '\230\200'", "😀", 0),
    (r"printf '\e[31mred\e[0m\n10%%\r100%%\r\n'", "red\n100%\n", 0),
    ("echo 'żółw 🐢'", "żółw 🐢\n", 0),
    (f": {'x' * 300_000}; echo long", "long\n", 0),
    ("pkill -f python; pkill -f 'this very text'; echo alive", "alive\n", 0),
]


async def test_shell_oddities_give_the_right_result_and_leave_it_usable(hands):
    for command, output, status in ODDITIES:
        result = await hands.run(command, timeout=30)
        assert (result.output, result.status) == (output, f"exit {status}"), command[:80]
        assert await hands.output("echo next") == "next\n"


@pytest.mark.slow
@on_every_provider
async def test_what_waits_for_a_person_fails_instead(hands):
    await hands.output("git init -q r && cd r && git config user.name t && git config user.email t@example.com")
    for command, complaint in [
        ("echo 'unclosed", "unexpected EOF"),
        ("if true; then", "syntax error"),
        ("vim notes.txt", "vim needs a terminal"),
        ("git commit --allow-empty", "editor"),
        ("cat /dev/tty", "No such device"),
    ]:
        result = await hands.run(command, timeout=30)
        assert re.fullmatch("exit [1-9][0-9]*", result.status), command
        assert complaint in result.output


async def test_git_log_needs_no_pager(hands):
    commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m"
    await hands.output(f"git init -q r && cd r && for n in $(seq 200); do {commit} number-$n; done")
    log = await hands.output("git log")
    assert "number-200" in log
    assert log.endswith("number-1\n")
    assert await hands.output("echo next") == "next\n"


@smoke_test
async def test_folder_and_exports_carry_over_within_a_thread_only(hands):
    await hands.output("cd /tmp; export A=$'one\\ntwo' B=gone; C=local")
    await hands.run("unset B; trap 'true' EXIT")
    await hands.run("export D=kept; exit 3")
    assert await hands.another_task().output('echo "$PWD $A [$B$C] $D"') == "/tmp one\ntwo [local] kept\n"
    assert await hands.another_task("other").output('[ "$PWD" = ~ ] && echo "[$A$D]"') == "[]\n"


async def test_a_thread_survives_losing_its_folder_and_path(hands):
    await hands.output("mkdir /tmp/gone && cd /tmp/gone && rmdir /tmp/gone; export PATH=/nowhere")
    output = await hands.output('[ "$PWD" = ~ ] && echo $PATH')
    assert re.fullmatch(r"\[/tmp/gone is gone, so this ran in .*\]\n/nowhere\n", output)


@on_every_provider
async def test_long_output_is_head_and_tail_with_the_rest_in_a_file(hands):
    result = await hands.run("seq 1 200000")
    head, left_out, tail = re.fullmatch(r"(.*)\[([\d,]+) lines .* left out\]\n(.*)", result.output, re.S).groups()
    head, tail = head.split(), tail.split()
    assert head == [str(n) for n in range(1, len(head) + 1)]
    assert tail == [str(n) for n in range(200001 - len(tail), 200001)]
    assert len(head) + int(left_out.replace(",", "")) + len(tail) == 200000
    path = result.status.removeprefix("exit 0; the whole output is in ")
    assert await hands.output(f"seq 1 200000 | cmp - {path} && echo same") == "same\n"


async def test_a_cut_never_splits_a_character(hands):
    result = await hands.run("""python3 -c 'print("a" + "😀" * 9000, end="b")'""")
    assert re.fullmatch(r"a😀+\n\[.* left out\]\n😀+b", result.output)


async def test_a_flood_of_200_mb(hands):
    result = await hands.run("yes 0123456789 | head -c 200000000; echo; echo the end")
    assert len(result.output) < 13_000
    assert result.output.endswith("the end\n")
    path = result.status.rpartition(" ")[2]
    assert await hands.output(f"stat -c %s {path} && rm {path}") == "200000009\n"


@smoke_test
async def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(hands):
    sleep = Sleep()
    running = asyncio.create_task(hands.run(f"echo so far; {evasions(sleep)}", timeout=1.5))
    await sleep.started(6)
    result = await running
    assert result.output.startswith("so far\n")
    assert result.status == "timed out after 1.5 s; it and all it started were killed"
    assert sleep.count == 0


@on_every_provider
async def test_a_background_job_lives_on_and_can_keep_writing(hands):
    await hands.output("(until [ -e go ]; do sleep 0.01; done; seq 500000 && touch wrote) &")
    assert await hands.output("touch go; until [ -e wrote ]; do sleep 0.01; done; echo ok") == "ok\n"


@on_every_provider
async def test_an_action_asked_for_twice_runs_once(hands):
    action = hands.action()
    ask = lambda: hands.sandbox.run(action, "echo line >> n.txt; sleep 0.2; cat n.txt", 30)  # noqa: E731
    results = [*await asyncio.gather(ask(), ask()), await ask()]
    assert [result.head for result in results] == ["line\n"] * 3


async def test_many_commands_run_side_by_side(hands):
    """There are more commands than sshd allows sessions, and each waits for all the others."""
    wait = "touch /tmp/here-{n}; until [ $(ls /tmp/here-* | wc -l) = 15 ]; do sleep 0.2; done; seq {n} 2000"
    outputs = await asyncio.gather(*(hands.output(wait.format(n=n)) for n in range(15)))
    assert [output.split()[0] for output in outputs] == [str(n) for n in range(15)]


@pytest.mark.parametrize("command", ["kill -9 $PPID; sleep 1", "pkill -9 shellhand; sleep 1"])
@on_every_provider
async def test_killing_the_helpers_is_an_unknown_outcome_and_no_rerun(hands, command):
    result = await hands.run(f"echo line >> n.txt; {command}")
    assert "unknown" in result.status
    assert await hands.output("cat n.txt") == "line\n"


async def test_exported_shell_options_do_not_break_later_commands(hands):
    await hands.output("set -euo pipefail; export SHELLOPTS")
    assert await hands.output("echo ok") == "ok\n"


@pytest.mark.slow
async def test_freezing_the_supervisor_does_not_defeat_the_timeout(hands):
    assert "timed out" in (await hands.run("kill -STOP $PPID; sleep 600", timeout=0.3)).status


async def test_a_pipelines_failed_parts_are_named(hands):
    await hands.output("dump() { return 3; }; export -f dump")
    failing = ["dump | gzip > a.gz", "dump | gzip > a.gz && echo ok", "true\ndump 2>&1 | cat | cat\nls | cat"]
    failing += [
        "(cd /tmp && dump | cat)",
        "x=$(dump | cat)",
        "f() { dump | cat; }; f",
        "dump | while read x; do :; done",
    ]
    failing += ["set -eu; dump | cat", "dump <<E | cat\ntext\nE", "ls | cat; dump | cat; ls | cat; exit 0"]
    failing += ["for i in {1..3000}; do :; done; dump | cat", "echo Broken pipe; dump | grep -v x | cat"]
    for command in failing:
        assert (await hands.run(command)).status == "exit 0; `dump` failed with exit 3 in its pipeline", command
    both = (await hands.run("(exit 4) | cat; false | dump | cat")).status
    assert all(part in both for part in ("part 1 failed with exit 4", "`false` failed", "`dump` failed"))


async def test_what_head_cuts_short_is_no_failure_and_bash_is_as_it_was(hands):
    fine = ["yes | head -1", "python3 -c 'while 1: print(1)' | head -1", "echo a | grep b | wc -l"]
    fine += ["seq 99999 | xargs -n1 echo | head -1", "timeout 5 grep a /dev/null | wc -l"]
    for command in fine:
        assert (await hands.run(command)).status == "exit 0", command
    assert (
        await hands.output("false | true && echo $?; false | true; echo ${PIPESTATUS[@]} b; echo $_") == "0\n1 0 b\nb\n"
    )
    assert (await hands.run("true | false")).status == "exit 1"
    assert (await hands.run("cat <<E | cat\nopen")).output.endswith("open\n")
    assert "_shellhand" not in (await hands.run("set -a; true | true; env | cut -d= -f1 >/dev/null")).output


async def test_a_supervisor_takes_the_next_command_and_keeps_nothing_of_the_last(hands):
    look = "echo $PPID $(ls /proc/$PPID/fd | wc -l)"
    await hands.output("true")  # The first call of an hour prunes, and is its worker's last.
    await hands.output("seq 100000")
    assert len({await hands.output(look) for _ in range(5)}) == 1
