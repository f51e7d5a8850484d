import asyncio
import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from tests.fakes.model import Held, done, error, keys, run
from tests.program import SHELLHAND
from tests.support import Sleep, until

pytestmark = pytest.mark.usefixtures("image")


async def test_ask_puts_steps_on_stderr_and_only_the_answer_on_stdout(shellhand, model, tmp_path):
    (tmp_path / ".env").write_text("SHELLHAND_MODEL=from-dotenv\n")
    answer = "It is [bold]42[/bold].\n\n```\n\t" + "long " * 40 + "\n```"
    model.script(run("echo $((6 * 7)); env | grep -c model-key", thought="Sums \x1b]0;x\a"), done(answer))
    program = await shellhand("ask", "what", "is it?")

    assert (program.status, program.stdout) == (0, answer + "\n")
    assert program.stderr.startswith("Sums \\x1b]0;x\\x07\n$ echo $((6 * 7)); env | grep -c model-key\n  42\n  0\n")
    assert model.requests[0].said[0].endswith(": what is it?")
    assert model.requests[0].body["model"] == "from-dotenv"
    private = [".env", "home", "home/shellhand.db", "home/sandboxes/console-main/client_key"]
    assert [(tmp_path / name).stat().st_mode & 0o077 for name in private] == [0] * 4


async def test_ask_json_prints_events_and_a_failure_exits_1(shellhand, model):
    model.script(run("echo hi"), error(401))
    program = await shellhand("ask", "--json", "--yolo", "--channel", "other", "hello")
    events = [json.loads(line) for line in program.stdout.splitlines()]
    kinds = ["message", "task_started", "oriented", "reply", "cleared", "action_started", "action_ended", "failed"]
    assert ([event["type"] for event in events], program.status, program.stderr) == (kinds, 1, "")
    assert (events[5]["input"], events[6]["output"]) == ("echo hi", "hi\n")


async def test_ctrl_c_stops_the_task(launch, model):
    sleep = Sleep()
    model.script(run(f"setsid {sleep} & {sleep}"))
    program = await launch("ask", "wait")
    await sleep.started(2)
    program.process.send_signal(signal.SIGINT)
    assert ((await program.ended()).status, sleep.count) == (130, 0)
    assert "Stopped. Ended" in program.stderr


@pytest.mark.slow
async def test_a_killed_console_leaves_no_task_holding_the_keyboard(launch, shellhand, model):
    sleep = Sleep()
    model.script(keys(rf"{sleep}\n", 3600), keys(r"echo $((6 * 7))\n"), done("typed"))
    killed = await launch("ask", "wait")
    await sleep.started()
    await killed.kill()
    program = await shellhand("ask", "type")
    assert (sleep.count, program.stdout) == (0, "typed\n")
    assert "42\n" in model.requests[-1].results[0]
    assert "Stopped. " not in program.stderr


async def test_with_no_token_and_no_command_it_chats(shellhand, model):
    model.script(done("first answer"), done("second answer"))
    program = await shellhand(stdin=b"one\n\n!status\ntwo\n")
    assert re.fullmatch(
        r"first answer\n0 steps.*\nChannel: console:main\n(.*\n)+second answer\n0 steps.*\n", program.stdout
    )
    assert len(model.requests[-1].said) == 2


@pytest.mark.parametrize(("flags", "result"), [([], "denied"), (["--yolo"], "gone")])
async def test_with_no_terminal_a_risky_action_is_denied_unless_yolo(shellhand, model, flags, result):
    model.script(run("rm -rf victim; echo gone"), done("over"))
    program = await shellhand("ask", *flags, "clean", stdin=b"y\n")
    assert result in model.requests[-1].results[0]
    assert (program.stdout, "--yolo skips" in program.stderr) == ("over\n", not flags)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["ask clean", "chat"])
async def test_at_a_terminal_it_is_a_yes_or_no_question(terminal, model, tmp_path, command):
    (tmp_path / "shellhand.toml").write_text('[defaults]\napprovers = ["U1", "U2"]\napprovals = 2')
    reason = "rm deletes a folder and all that is in it"
    answers = {"one": "", "two": "use the trash", "three": "Y"}
    model.script(*(run(f"rm -rf {name}; echo gone") for name in answers), done("All over"))
    tmux, see = await terminal(command)
    if command == "chat":
        await see("›")
        tmux("send-keys", "clean", "Enter")
    for name, answer in answers.items():
        card = f"  rm -rf {name}; echo gone\nWhy it asks: {reason}\nSandbox: local\nFolder: /root\n"
        await until(lambda card=card: "\nApprove?" in tmux("capture-pane", "-p").partition(card)[2], every=0.05)
        tmux("send-keys", answer, "Enter")
    await see("All over")
    first, second, third = model.requests[-1].results
    assert ("denied" in first, "use the trash" in second, third) == (True, True, "gone\n[exit 0]")


@pytest.mark.slow
async def test_chat_at_a_real_terminal(terminal, model, tmp_path):
    sleep = Sleep()
    model.script(held := Held(done("unused")), run(sleep), done("**Again** done"))
    tmux, see = await terminal("chat")
    await see("›")
    tmux("send-keys", "think hard", "Enter")
    await held.asked.wait()
    tmux("send-keys", "wait instead", "Enter")
    await until(lambda: "wait instead" in (tmp_path / "home/history").read_text())
    held.release.set()
    await sleep.started()
    await until(lambda: re.search(rf"\[36m\S*\$ {sleep}", tmux("capture-pane", "-pe")), every=0.05)

    tmux("send-keys", "C-c")
    await see("Stopped. Ended")
    assert sleep.count == 0
    tmux("send-keys", "Up")
    await until(lambda: tmux("capture-pane", "-p").count("› wait instead") == 2, every=0.05)
    tmux("send-keys", "Enter")
    await see("Again done")
    tmux("send-keys", "C-d")
    await see("left 0")


@pytest.mark.parametrize(
    ("arguments", "changes", "words"),
    [
        (["ask", " "], {}, "question is empty"),
        (["ask", "--channel", "../x", "hi"], {}, "--channel takes"),
        (["ask", "hi"], {"SHELLHAND_MODEL_API": "grpc"}, "SHELLHAND_MODEL_API should be"),
        (["ask", "hi"], {"DATABASE_URL": "mysql://u:secret@h/d"}, "DATABASE_URL should"),
        (["ask", "hi"], {"SHELLHAND_HOME": "/dev/null/home"}, "Check SHELLHAND_HOME"),
        (["ask", "hi"], {"SHELLHAND_CACHE": "/dev/null/cache"}, "Check SHELLHAND_CACHE"),
        (["serve"], {}, "SLACK_BOT_TOKEN is not set"),
    ],
)
async def test_bad_usage_or_settings_give_one_line_and_exit_2(shellhand, model, variables, arguments, changes, words):
    variables |= changes
    program = await shellhand(*arguments)
    assert (program.status, program.stdout, program.stderr.count("\n")) == (2, "", 1)
    assert words in program.stderr


async def test_a_task_is_stopped_if_nobody_reads_its_output(spawn, model):
    sleep = Sleep()
    model.script(run(f"{sleep} &"), run(sleep))
    reader, writer = os.pipe()
    os.close(reader)
    with open(os.devnull) as nothing, open(writer, "w") as broken:  # noqa: ASYNC230
        process = await spawn(["ask", "wait"], [nothing.fileno(), broken.fileno(), broken.fileno()])
    assert (await process.wait(), sleep.count) == (128 + signal.SIGHUP, 0)


async def test_a_reader_that_goes_away_stops_the_task(model, variables):
    sleep = Sleep()
    model.script(run(f"{sleep} &"), run(sleep))
    shell = await asyncio.create_subprocess_shell(
        f"{shlex.quote(str(SHELLHAND))} ask --json wait | head -5",
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert ((await shell.communicate())[1], sleep.count) == (b"", 0)
