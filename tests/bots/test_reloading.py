"""A change to the settings file applies while the bot runs."""

import asyncio
from pathlib import Path

import pytest

from tests.fakes.mirror import Site
from tests.fakes.model import Held, done, run
from tests.support import Sleep, until

YES = "white_check_mark"


@pytest.fixture
def start(launch, model, image, variables, tune):
    """Starts the real programs on these `[defaults]`. Returns a function that changes them, and waits for that."""

    tune(reload_poll_seconds=0.05, live_output_seconds=0.1)

    def write(defaults):
        Path("shellhand.toml").write_text(f"[defaults]\n{defaults}")

    async def start_with(defaults):
        write(defaults)
        roles = ["serve", "worker"] if "DATABASE_URL" in variables else ["serve"]
        programs = [await launch(role) for role in roles]
        await asyncio.gather(*(program.ready() for program in programs))

        async def change(defaults, logged="settings reloaded"):
            before = [program.stderr.count(logged) for program in programs]
            if callable(defaults):
                defaults(Path("shellhand.toml"))
            else:
                write(defaults)
            await until(lambda: all(each.stderr.count(logged) > n for each, n in zip(programs, before, strict=True)))

        return change

    return start_with


async def test_an_approver_who_is_taken_out_no_longer_counts_on_an_open_card(slack, start, model, either_database):
    change = await start('approvers = ["UALICE", "UBOB", "UCAROL"]\napprovals = 2')
    model.script(run("rm -rf old"), done("over"))
    card = await slack.card(question := await slack.ask("clean up"))
    await slack.react(card, YES, "UBOB")
    await change('approvers = ["UALICE", "UCAROL"]\napprovals = 2')
    await slack.react(card, YES, "UCAROL")
    await slack.react(card, "x", "UBOB")
    await slack.reply(await slack.say("!status"), "waiting for approval")
    await change('approvers = ["UALICE", "UCAROL"]')
    assert await slack.outcome(question) == YES
    assert card.shown.startswith("✅ Approved by @carol\n")


async def test_a_broken_empty_or_missing_file_is_reported_and_the_last_good_one_holds(slack, start):
    change = await start('users = ["UALICE"]')
    for number, broken in enumerate(
        ['user = ["UBOB"]', 'env = ["NOT_SET"]', lambda path: path.write_text(""), Path.unlink]
    ):
        await change(broken, logged="settings not reloaded")
        await slack.reply(await slack.say("!run true", user="UBOB", channel=f"C{number}"), "not allowed")
        await slack.reply(await slack.say("!status"), "The settings file is broken")
    await change('users = ["UBOB"]')
    assert "broken" not in (await slack.reply(await slack.say("!status", user="UBOB"), "Channel:")).shown


async def test_env_and_masking_follow_and_a_running_command_goes_on(slack, start):
    change = await start("")
    running = await slack.say(f"!run {(sleep := Sleep())} & wait; echo joined")
    await sleep.started()
    Path(".env").write_text("DB_PASSWORD=walrus\n")
    await change('env = ["DB_PASSWORD"]')
    await slack.reply(await slack.say("!run echo $DB_PASSWORD ${#DB_PASSWORD}"), "\n[secret] 6\n")
    await change("")
    await slack.reply(await slack.say("!run echo wal''rus ${#DB_PASSWORD}"), "\n[secret] 0\n")
    await sleep.end()
    await slack.reply(running, "\njoined\n")


@pytest.mark.slow
async def test_network_follows_and_ends_a_connection_that_it_no_longer_allows(slack, start, stack, tmp_path):
    site = await stack.enter_async_context(Site(tmp_path))
    change = await start(f'network = ["{site.host}"]')
    hold = f"s.send(b'CONNECT {site.host}:{site.port} HTTP/1.1\\r\\n\\r\\n'); print(s.recv(99)); print(s.recv(9))"
    held = await slack.say(
        f"!run python3 -c \"import socket; s = socket.create_connection(('127.0.0.1', 3128)); {hold}\""
    )
    await slack.reply(held, "200 Connection established")
    await change('network = "none"')
    await slack.reply(held, "\nb''\n")
    await slack.reply(await slack.say(f"!run curl -s {site.origin}"), "blocked")
    assert site.hits == 0


async def test_another_kind_of_sandbox_applies_at_its_next_start(slack, start, shellhand, team_host):
    change = await start("")
    await slack.reply(await slack.say("!run whoami"), "\nroot\n")
    await change(team_host.toml())
    await slack.reply(await slack.say("!run whoami"), "\nroot\n")
    await shellhand("sandboxes", "stop", "--all")
    moved = await slack.reply(await slack.say("!run whoami"), "\nagent\n")
    assert "the earlier files and programs are on local" in moved.shown


async def test_a_stop_says_so_if_the_task_ran_on_a_host_that_was_left(slack, start, model, team_host):
    change = await start(team_host.toml())
    model.script(run(f"{(sleep := Sleep())} >/dev/null 2>&1 &"), held := Held())
    question = await slack.ask("go")
    await held.asked.wait()
    await change("")
    await slack.reply(await slack.say("!run whoami"), "\nroot\n")
    await slack.say("!stop", thread=question)
    stopped = await slack.reply(question, "Stopped")
    await sleep.end()
    assert "could not check" in stopped.shown
    assert "no longer uses" in stopped.shown


@pytest.mark.slow
async def test_serve_stops_a_task_on_the_host_that_its_worker_had_moved_to(slack, launch, model, postgres, team_host):
    Path("shellhand.toml").write_text('[defaults]\nsandbox = "local"')
    serve, worker = await launch("serve"), await launch("worker")
    await asyncio.gather(serve.ready(), worker.ready())
    await slack.reply(await slack.say("!status"), "Sandbox: local")
    Path("shellhand.toml").write_text(f"[defaults]\n{team_host.toml()}")
    await until(lambda: all("settings reloaded" in program.stderr for program in (serve, worker)))
    model.script(run(str(sleep := Sleep())))
    question = await slack.ask("go")
    await sleep.started()
    await slack.reply(await slack.say("!status"), "Sandbox: ssh:")
    worker.process.terminate()
    await worker.process.wait()
    await slack.say("!stop", thread=question)
    assert str(sleep) in (await slack.reply(question, "Stopped")).shown
