import itertools
import json

import pytest

from tests.fakes.model import done, keys, run

pytestmark = pytest.mark.usefixtures("fake_sandbox")


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_500_steps_keep_what_matters_and_mostly_the_same_start(converse, model):
    say = await converse("max_steps = 600\nmax_tokens = 99_000_000\ncontext_tokens = 12000")
    noise = (run(f"seq {n}000 {n}200", thought=f"Part {n}.") for n in range(1, 499))
    model.script(run("rm -rf precious"), keys(r"echo on$((6 * 7))screen\n"), *noise, done("all done"))
    assert (await say("the question, and never touch /srv")).text == "all done"

    last = model.requests[-1].text
    assert all(kept in last for kept in ("never touch /srv", "Denied by", "rm -rf precious", "498100"))
    assert max(len(json.dumps([*seen.said, *seen.results])) for seen in model.requests) < 12000 * 4
    cuts = [new for old, new in itertools.pairwise(model.requests) if new.items[: len(old.items)] != old.items]
    assert 0 < len(cuts) < 500 / 8
    assert len({json.dumps([seen.body["instructions"], seen.body["tools"]]) for seen in model.requests}) == 1
    shrunk = cuts[0].text
    assert ("an old screen" in shrunk, "lines left out" in shrunk, "summarised" in shrunk) == (True, True, False)
    assert "Part 4" in next(text for text in model.requests[-1].said if "summarised" in text)


async def test_long_messages_leave_room_for_the_steps(converse, model):
    model.script(*(run(f"echo {n}") for n in range(6)), done("over"))
    await (await converse("context_tokens = 2000"))("a long question " * 500)
    assert len(model.requests[-1].results) == 6
