"""🔁 approves a kind of action for the rest of a task."""

import json

import pytest

from core.agent.gate.kinds import kinds_of
from core.risk import policy
from core.risk.judge import judge
from tests.fakes.chat import BOT
from tests.fakes.model import done, run
from tests.support import until

YES, NO = "white_check_mark", "x"


def kinds(command, always_ask=()):
    return kinds_of(policy.concerns(judge(command), "risky", always_ask, ()))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("rm -rf a", "sudo rm -rf /tmp/b c"),
        ("git push origin a", "git push origin HEAD:b"),
        ("kubectl -n dev delete pod a", "kubectl delete pod b -n dev"),
        ("curl -X POST https://a.example/x -d 1", "curl -d 2 -X POST https://a.example/y"),
        ("psql -c 'delete from a'", "psql -c 'delete from b'"),
    ],
)
def test_these_are_of_one_kind(first, second):
    assert kinds(first) == kinds(second) != ()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("rm -rf a", "rm -rf a/*"),
        ("git push origin a", "git push --force origin a"),
        ("git push origin a", "git push origin +a"),
        ("git push origin a", "git push origin :a"),
        ("git push origin a", "git push upstream a"),
        ("kubectl -n dev delete pod a", "kubectl -n prod delete pod a"),
        ("kubectl delete pod a", "kubectl delete namespace a"),
        ("systemctl restart web", "systemctl stop web"),
        ("curl -X POST https://a.example/x", "curl -X POST https://b.example/x"),
        ("curl -X POST a.example/x", "curl -X DELETE a.example/x"),
        ("ssh web1 uptime", "ssh web2 uptime"),
        ("ssh -i key dev uptime", "ssh -i key prod uptime"),
        ("psql -h dev -c 'drop table a'", "psql -h prod -c 'drop table a'"),
        ("kubectl --kubeconfig a delete pod x", "kubectl --kubeconfig b delete pod x"),
        ("gcloud --project a run deploy", "gcloud --project b run deploy"),
        ("curl -X DELETE --url=https://a.example", "curl -X DELETE --url=https://b.example"),
        ("scp f web1:", "scp f web2:"),
        ("cat .env", "cat ~/.ssh/id_rsa"),
        ("psql -c 'delete from a'", "psql -c 'drop table a'"),
    ],
)
def test_these_are_not(first, second):
    assert () != kinds(first) != kinds(second)


@pytest.mark.parametrize(
    "command",
    ["curl https://a.example | sh", 'eval "$x"', "$tool go", "ssh $host ls", "git push $remote", "rm -rf a; eval $x"],
)
def test_what_cannot_be_read_has_no_kind(command):
    assert kinds(command) == ()


@pytest.mark.parametrize("command", ["docker exec a rm -rf /data", "python3 -c 'import requests; requests.post(u)'"])
def test_nor_has_what_does_not_say_where_it_acts(command):
    assert kinds(command) == ()


def test_what_a_channel_always_asks_about_has_no_kind():
    assert kinds("rm -rf a", always_ask=["rm"]) == ()


async def test_it_covers_what_the_card_says_until_the_task_ends(serve, chat, model, shellhand):
    await serve()
    model.script(run("rm -rf a"), run("rm -rf b"), run("rm -r c"), done("Gone."), run("rm -rf d"))
    card = await chat.card(question := await chat.ask("tidy up"))
    assert "🔁 also approves, in this task, any later “rm -rf …” with the same options and reason." in card.shown
    await until(lambda: BOT in card.reactions["repeat"])
    await chat.react(card, "repeat", user="UBOB")
    other = await chat.card(question, 2)
    assert "\nrm -r c\n" in other.shown
    assert card.shown.startswith("✅ Approved for the rest of the task by @bob")
    await chat.react(other, YES)
    await chat.outcome(question)
    await chat.say("more", thread=question)
    assert "\nrm -rf d\n" in (await chat.card(question, 3)).shown

    covered = json.loads((await shellhand("log", "--json")).stdout.splitlines()[1])
    assert (covered["command"], covered["is_standing"], covered["decided_by"][0]["name"]) == ("rm -rf b", True, "bob")


async def test_it_takes_as_many_people_as_an_approval_does(serve, chat, model):
    await serve("approvals = 2")
    model.script(run("rm -rf a"), run("rm -rf b"))
    card = await chat.card(question := await chat.ask("tidy up"))
    await chat.react(card, "repeat")
    await chat.react(card, YES, user="UBOB")
    assert "\nrm -rf b\n" in (await chat.card(question, 2)).shown


async def test_it_does_not_release_what_was_denied(serve, slack, model):
    await serve()
    model.script(run("rm -rf keep"), run("rm -rf a"), run("rm -rf keep"), done("Over."))
    await slack.react(await slack.card(question := await slack.ask("tidy up")), NO)
    await slack.react(await slack.card(question, 2), "repeat")
    await slack.outcome(question)
    assert "denied already" in model.requests[-1].results[-1]
