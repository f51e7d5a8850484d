"""A server that cuts the prompt and answers anyway. Its counts are those that Ollama's bug reports show."""

import json

import pytest

from tests.fakes.model import Says, done, run
from tests.fakes.model_servers import DeepSeek

pytestmark = pytest.mark.usefixtures("fake_sandbox")

WAYS_TO_CUT = {"to the window": 4096, "to half of it": 2050, "whole messages": 1900}


def size_of(seen):
    return len(json.dumps(seen.body)) // 4


@pytest.fixture
def ollama(model, variables):
    variables["SHELLHAND_MODEL_API"] = "chat"

    def cut_to(count):
        model.count_tokens = lambda seen: size_of(seen) if size_of(seen) <= 4096 else count

    return cut_to


@pytest.mark.parametrize("count", WAYS_TO_CUT.values(), ids=WAYS_TO_CUT)
async def test_a_reply_to_a_cut_prompt_is_dropped_and_the_history_shortened(
    converse, model, fake_sandbox, ollama, count
):
    fake_sandbox.script("cat story", "the quick brown fox jumps over\n" * 470)
    ollama(count)
    model.script(
        run("cat story"), *[lambda seen: done(f"From {'all' if size_of(seen) <= 4096 else 'half'} of it.")] * 3
    )
    assert (await (await converse())("what does the fox do?")).text == "From all of it."
    assert size_of(model.requests[-1]) <= 4096
    assert "what does the fox do?" in model.requests[-1].text
    assert "quick brown fox" in model.requests[-1].results[0]


async def test_what_cannot_fit_ends_the_task_and_names_the_setting(converse, model, ollama, tmp_path):
    ollama(2050)
    model.script(*[done("From half of it.")] * 3)
    (tmp_path / "rules.md").write_text("a long rule " * 1500)
    ending = await (await converse('extra_prompt = "rules.md"'))("go")
    assert (ending.type, "OLLAMA_CONTEXT_LENGTH" in ending.text, len(model.requests)) == ("failed", True, 1)


async def test_a_server_that_packs_much_into_a_token_is_believed(converse, model, fake_sandbox):
    fake_sandbox.script("cat ruler", "=" * 5000 + "\n" + " " * 5000)
    model.count_tokens = lambda seen: 1500 + 100 * len(model.requests)
    model.script(run("cat ruler"), done("Believed."))
    assert (await (await converse())("go")).text == "Believed."


async def test_a_true_count_that_happens_to_be_a_windows_size_is_no_overflow(converse, model, fake_sandbox):
    fake_sandbox.script("cat lines", "a line of output\n" * 240)
    model.count_tokens = lambda seen: (1800, 2048, 2070)[len(seen.results) + ("was empty" in seen.text)]
    model.script(run("cat lines"), *[done("Believed.")] * 2)
    assert (await (await converse())("go")).text == "Believed."
    assert (len(model.requests), model.requests[-1].results[0].count("a line of output")) == (3, 240)


async def test_a_count_that_falls_as_old_reasoning_is_left_out_is_no_overflow(converse, model, variables):
    variables["SHELLHAND_MODEL_API"] = "chat"
    model.profile = DeepSeek()
    model.count_tokens = lambda seen: (1300, 1700, 1500)[len(model.requests) - 1]
    model.script(run("echo 1"), run("echo 2"), Says(text="Half."))
    assert (await (await converse("max_steps = 2"))("go")).so_far == "Half."


async def test_a_prompt_that_leaves_no_room_for_the_reply_is_shortened(converse, model, fake_sandbox):
    fake_sandbox.script("cat story", "the quick brown fox jumps over\n" * 300)
    model.count_tokens = lambda seen: size_of(seen) if size_of(seen) < 3000 else 4086
    model.script(
        run("cat story"), *[lambda seen: done("Whole.") if size_of(seen) < 3000 else Says(text="Ha", cut_off=True)] * 3
    )
    assert (await (await converse())("go")).text == "Whole."
