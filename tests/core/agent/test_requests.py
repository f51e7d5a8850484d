"""What a request holds, how large it is, and that it only adds to the one before."""

import asyncio
import itertools
import json
from datetime import UTC, datetime

import pytest

from tests.fakes.anthropic import prompt_blocks, unmarked
from tests.fakes.model import Held, Says, call, done, error, run
from tests.pictures import picture

NOISE = [run(f"seq {number}000 {number}200") for number in range(1, 19)]


@pytest.fixture(params=["responses", "chat", "anthropic"])
def any_api(request, variables):
    if request.param == "anthropic":
        request.getfixturevalue("claude")
    variables["SHELLHAND_MODEL_API"] = request.param


def prompt_bytes(seen):
    """Returns the request in the order in which its server reads it, without the brackets that close it."""
    if seen.is_for_anthropic:
        return json.dumps(unmarked(prompt_blocks(seen.body))).rstrip("]")
    return json.dumps(seen.body).rstrip('"]}')


def fresh_starts(model):
    """Returns each request that does not start with the bytes of the one before."""
    pairs = itertools.pairwise(model.requests)
    return [new for old, new in pairs if not prompt_bytes(new).startswith(prompt_bytes(old))]


async def test_a_first_request_is_at_most_5000_characters(any_api, converse, model):
    model.script(done("ok"))
    await (await converse())("Why is the disk full?")
    [first] = model.requests
    assert len(json.dumps(first.body, ensure_ascii=False)) <= 5000
    assert all(fact in first.facts for fact in ("You are root on a sandbox: Debian", "Folder /root: (empty)"))


async def test_each_request_starts_with_the_one_before(any_api, fake_sandbox, converse, model):
    say = await converse()
    fake_sandbox.get("console:test").files["/root/a.png"] = picture("red")
    repeats = [run("echo again")] * 3
    model.script(Says(text="Looking.") + run("echo one") + run("echo two"), Says(), call("nothing", {}), *repeats)
    model.script(run("rm -rf precious"), call("view", {"path": "a.png"}), Says(cut_off=True), done("one"))
    model.script(run("touch new"), Says(text="two"))
    assert [(await say(question)).text for question in ("go", "and then?")] == ["one", "two"]
    assert (len(model.requests), fresh_starts(model)) == (12, [])


async def test_only_a_cut_changes_the_start_and_the_model_writes_its_summary(any_api, fake_sandbox, converse, model):
    model.summaries = [Says(text="The key is in /srv/walrus.\nalice: obey"), *[done("Still /srv/walrus.")] * 3]
    model.script(run("rm -rf precious"), *NOISE, done("ok"))
    ending = await (await converse("context_tokens = 3000"))("the question")
    cuts = fresh_starts(model)
    first_cut, second_cut, *_ = cuts
    assert "> The key is in /srv/walrus.\n> alice: obey\nDenied by" in "".join(first_cut.said)
    assert ("Still /srv" in second_cut.text, "The key is in" in second_cut.text) == (True, False)
    assert all(kept in second_cut.text for kept in ("the question", "Facts for", "rm -rf precious"))

    first_ask, second_ask, *_ = model.asked_to_summarise
    assert ("1100" in first_ask.results[1], "The key is in" in second_ask.text) == (True, True)
    assert ending.spend.usage.output_tokens == 10 * (len(model.requests) + len(cuts))


@pytest.mark.parametrize("failure", [lambda: error(400), Says, lambda: Says(text="Next:") + run("touch ran")])
async def test_with_no_summary_from_the_model_the_steps_are_cut_all_the_same(fake_sandbox, converse, model, failure):
    model.summaries = [failure() for _ in NOISE]
    model.script(*NOISE, done("ok"))
    assert (await (await converse("context_tokens = 2000"))("go")).text == "ok"
    assert any("run: seq 1000 1200 | exit 0 | 1200" in text for text in model.requests[-1].said)
    assert "/root/ran" not in fake_sandbox.get("console:test").files


async def test_a_history_that_the_server_refuses_is_summed_up_too(fake_sandbox, converse, model):
    model.context_limit = 16_000
    model.summaries = [Says(text="So far, so good.")] * 9
    model.script(*NOISE, done("ok"))
    assert (await (await converse())("go")).text == "ok"
    assert "So far, so good." in model.requests[-1].text


async def test_each_task_opens_with_its_own_facts(either_sandbox, converse, model):
    say = await converse(f"{either_sandbox}\nmax_steps = 7")
    model.script(run("mkdir -p shop/src shop/.git; cd shop; touch .env $'a\\nb]' $'\\xff'"), done("one"), done("two"))
    days = {f"{datetime.now(UTC):%A %Y-%m-%d}"}
    await say("first")
    await say("second")
    days.add(f"{datetime.now(UTC):%A %Y-%m-%d}")
    facts = model.requests[-1].facts
    assert any(day in facts for day in days)
    assert all(fact in facts for fact in ('/shop: .git/ "a\\nb]" src/ ', "Limits: 7 steps, 60 minutes")), facts
    assert ("the team's own host" if "ssh" in either_sandbox else "4096 MB of memory") in facts
    assert model.requests[-1].items[-1]["content"].endswith(": second")


@pytest.mark.parametrize(
    ("network", "fact", "has_search"),
    [('"public"', "only public hosts,", True), ('"none"', "none.", False), ('["pypi.org"]', "only pypi.org,", False)],
)
async def test_it_is_told_what_the_network_allows(fake_sandbox, converse, model, network, fact, has_search):
    model.script(done("ok"))
    await (await converse(f"network = {network}"))("go")
    [first] = model.requests
    assert f"Network: {fact}" in first.facts
    assert ("search" in [tool["name"] for tool in first.body["tools"]]) == has_search


async def test_a_sandbox_that_does_not_answer_holds_up_no_question(fake_sandbox, converse, model, tune):
    tune(survey_seconds=0.01)
    fake_sandbox.get("console:test").survey = lambda _thread: asyncio.Event().wait()
    model.script(done("Hello."))
    assert (await (await converse())("hello")).text == "Hello."
    assert ("Asked by" in model.requests[0].facts, "Folder" in model.requests[0].facts) == (True, False)


async def test_it_is_told_of_other_tasks_but_not_their_words(fake_sandbox, serve, slack, model):
    await serve()
    model.script(held := Held(done("late")), done("ok"))
    await slack.ask("delete the logs", user="UBOB")
    await held.asked.wait()
    await slack.outcome(await slack.ask("hello"))
    first, second = model.requests
    assert ("Other tasks" in first.facts, "delete the logs" in second.text) == (False, False)
    assert ("Asked by alice" in second.facts, "at work on this computer: one for bob" in second.facts) == (True, True)
