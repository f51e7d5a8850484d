"""Masking hides secrets, and harms nothing."""

import json
import random
import time
from pathlib import Path

import pytest

from tests.fakes.model import call, done, error, keys, run
from tests.support import Sleep

YES, NO, STOPPED = "white_check_mark", "x", "black_square_for_stop"
TOKEN = "ghp_" + "a1B2" * 9
CSV = b"order,amount,region\n15432,5432,ASIAPACIFICREGION001\n7,notice,local\n"
# Events are made of these: their types, and the words in their ids and paths.
INNARDS = ["notice", "stopped", "failed", "action", "ended", "intervened", "keys", "message", "local", "state", "root"]
INNARDS += ["shared", "tasks", "shellhand", "5432", "0000", "UALICE", "secret", "/root", "true", "exit 0"]


def share(path):
    return call("share_file", {"path": path})


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.glob("home/*.db*"))


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        ("SETTING", 0),
        ("SETTING", 1),
        ("SETTING", 2),
        ("KEY", 1),
        ("KEY", 2),
        pytest.param("KEY", 0, marks=pytest.mark.real_sandbox),
    ],
)
async def test_whatever_env_holds_events_stops_endings_and_files_stay_right(
    serve, slack, model, variables, shellhand, default_sandbox, seed, kind
):
    draw, now = random.Random(seed), str(int(time.time()))
    values = [*draw.sample(INNARDS, 14), now, *(now[start : start + 4] for start in draw.sample(range(7), 3))]
    values += ["".join(draw.choices("ab1 .*[]\\$'\"é/", k=draw.randint(1, 7))).strip() or "a" for _ in range(10)]
    passed = {f"{kind}_{number}": value for number, value in enumerate(values)}
    variables |= passed
    slack.burst = 1000
    await serve(f"env = {json.dumps(list(passed))}")

    await slack.reply(await slack.say("!help"), "I have a Linux computer")
    model.script(error(400), about="refused")
    assert (await slack.outcome(await slack.ask("refused")), len(model.requests)) == (NO, 1)

    sleep = default_sandbox.sleep() if default_sandbox else Sleep()
    model.script(keys(r"true\n"), run(sleep), about="sleep")
    sleeping = await slack.ask("sleep")
    await sleep.started()
    await slack.outcome(await slack.say("!keys true", thread=sleeping))
    await slack.say("!stop", thread=sleeping)
    assert (await slack.outcome(sleeping), sleep.count) == (STOPPED, 0)

    model.script(run(f"echo '{CSV.decode().rstrip()}' > a.csv"), share("a.csv"), done("over"), about="share")
    sharing = await slack.ask("share")
    assert await slack.outcome(sharing) == YES
    [(name, data)] = await slack.files(sharing)
    is_told = "masked on line" in model.requests[-1].results[-1]
    assert (name, data == CSV) == ("a.csv", not is_told)
    assert kind == "KEY" or data == CSV

    await slack.reply(await slack.say("!status"), "Tasks running: none")
    assert len(model.requests) == 6
    assert (await shellhand("log")).status == 0


@pytest.mark.real_sandbox
async def test_a_labelled_password_reaches_neither_the_channel_nor_the_model(serve, slack, model, tmp_path):
    await serve()
    write = r"printf 'pass%s: tig%s\nDB_PASS%s=wal%s\nport: 5432\n' word er WORD rus > database.yml"
    model.script(run(f"{write}; cat database.yml"), keys(r"cat database.yml\n"), done("over"))
    await slack.outcome(await slack.ask("show it"))
    printed, screen = model.requests[-1].results
    assert printed == "password: [secret]\nDB_PASSWORD=[secret]\nport: 5432\n[exit 0]"
    everywhere = screen + "".join(message.shown for message in slack.messages) + stored(tmp_path).decode("latin-1")
    assert ("tiger" in everywhere, "walrus" in everywhere) == (False, False)


@pytest.mark.real_sandbox
async def test_a_plain_value_is_read_as_it_is_and_shows_on_a_card(serve, slack, model, variables):
    variables |= {"PGPORT": "5432", "DEPLOY_ENV": "production", "DB_PASSWORD": "orders"}
    await serve('env = ["PGPORT", "DEPLOY_ENV", "DB_PASSWORD"]')
    model.script(run("echo 1$PGPORT,$PGPORT"), run("dropdb production; dropdb orders"))
    card = await slack.card(await slack.ask("go"))
    assert model.requests[-1].results == ["15432,5432\n[exit 0]"]
    assert "dropdb production; dropdb [secret]⟨$DB_PASSWORD⟩" in card.shown


@pytest.mark.parametrize("encoding", ["latin1", "utf-16"])
async def test_a_shared_file_is_masked_in_any_encoding_and_both_are_told_where(
    serve, slack, model, encoding, fake_sandbox
):
    await serve()
    text = "café\nsent {}\n"
    fake_sandbox.get("slack:C1").files["/root/a.log"] = text.format(TOKEN).encode(encoding)
    model.script(share("a.log"), done("over"))
    await slack.outcome(question := await slack.ask("share it"))
    assert await slack.files(question) == [("a.log", text.format("[secret]").encode(encoding))]
    for told in (model.requests[-1].results[0], slack.replies(question)[0].shown):
        assert "masked on line 2" in told


@pytest.mark.real_sandbox
async def test_a_long_output_is_masked_in_its_file_and_where_it_is_cut(serve, slack):
    await serve()
    token = f"{TOKEN[:4]}''{TOKEN[4:]}"
    request = await slack.say(f"!run printf '%5980s%s \\351%9000s%s%5980s' '' {token} '' {token} ''")
    [(_, data)] = await slack.files(request)
    assert data.split() == [b"[secret]", b"\xe9", b"[secret]"]
    assert "a1B2" not in slack.replies(request)[0].shown.partition("\n")[2]


async def test_a_pasted_token_is_not_kept_and_its_sender_is_told(serve, slack, model, tmp_path):
    await serve()
    model.script(done("first"), done("second"))
    await slack.outcome(question := await slack.ask(f"use {TOKEN} to log in"))
    told = slack.replies(question)[0].shown
    assert all(words in told for words in ("alice", "did not keep", "Revoke", "`[credentials]`"))
    for command in (f"!run echo {TOKEN} > token", f"!remember the token is {TOKEN}"):
        await slack.reply(await slack.say(command), "neither kept nor used")
    await slack.outcome(await slack.ask("and now?"))
    assert "use [secret] to log in" in model.requests[0].said[0]
    assert TOKEN not in json.dumps([request.body for request in model.requests])
    assert TOKEN.encode() not in stored(tmp_path)


async def test_a_password_that_was_given_on_purpose_is_not_passed_on_to_other_threads(serve, slack, model):
    await serve()
    model.script(done("first"), done("second"))
    await slack.outcome(await slack.ask("look at postgres://shop:walrus@db"))
    await slack.outcome(await slack.ask("and now?"))
    assert ["walrus" in json.dumps(request.body) for request in model.requests] == [True, False]


async def test_every_way_out_hides_a_passed_secret(shellhand, model, variables, image):
    variables["DB_PASSWORD"] = "walrus"
    Path("shellhand.toml").write_text('[defaults]\nenv = ["DB_PASSWORD"]')
    model.script(run("echo walrus", thought="Is it walrus?"), done("It is walrus."))
    for command in (["ask", "--json", "is it walrus?"], ["log"], ["log", "--json"], ["export", "console:main"]):
        printed = (await shellhand(*command)).stdout
        assert ("[secret]" in printed, "walrus" in printed) == (True, False), command
