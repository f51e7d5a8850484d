from itertools import count

import pytest

from tests.fakes.model import Held, call, done, keys, run

RUTS = {
    "the classic": lambda n: run("pause 5s" if n % 2 else "pause 5"),
    "one failure, ever new flags": lambda n: run(f"nosuchtool --flag-{chr(97 + n)}"),
    "a failure with times and ids": lambda n: run("flaky"),
    "a silent failure with comments": lambda n: run(f"false  # attempt {n}"),
    "the same success": lambda n: run("echo same"),
    "a cycle of three": lambda n: run(f"echo {'abc'[n % 3]}"),
    "a broken call": lambda n: call("nothing", {}),
    "a screen that never changes": lambda n: keys("", 0.05),
}
PROGRESS = {
    "a list of missing files": lambda n: run(f"cat missing-{n}.txt"),
    "a list with no match": lambda n: run(f"grep -q word{n} /etc/passwd"),
    "a list with a count of none": lambda n: run(f"grep -c name{chr(103 + n)} /etc/passwd"),
    "ever fewer failing tests": lambda n: run("pytest"),
    "a list with the same step between": lambda n: run(f"echo {n}" if n % 2 else "true"),
    "a command whose output changes": lambda n: run("echo x >> n; cat n"),
}


@pytest.fixture
def programs(fake_sandbox):
    """Scripts the commands of both tables."""
    for command in ("pause 5", "pause 5s"):
        fake_sandbox.script(command, "pause: not now\n", status=1)
    errors = (f"{123456789 * n}\nerror: lock held by {14000 + 37 * n}\n" for n in count(1))
    fake_sandbox.script("flaky", errors, status=2)
    fake_sandbox.script("pytest", (f"{105 - n} failed in 0.{400 + n}s\n" for n in count(1)), status=1)
    for n in range(14):
        fake_sandbox.script(f"grep -q word{n} /etc/passwd", "", status=1)
        fake_sandbox.script(f"grep -c name{chr(103 + n)} /etc/passwd", "0\n", status=1)


async def check_that_it_is_nudged_and_then_ended(converse, model):
    ending = await (await converse())("try")
    assert (ending.type, ending.spend.steps, len(model.requests)) == ("failed", 8, 8)
    assert ("repeating myself" in ending.text, "What I tried" in ending.so_far) == (True, True)
    assert "repeating yourself" in model.requests[5].text
    assert "repeating yourself" not in model.requests[2].text


@pytest.mark.parametrize("rut", RUTS)
async def test_a_rut_is_pointed_out_and_then_ended_by_its_eighth_step(converse, model, programs, rut):
    model.script(*map(RUTS[rut], range(20)))
    await check_that_it_is_nudged_and_then_ended(converse, model)


@pytest.mark.slow
async def test_a_failure_in_a_real_terminal_is_a_rut_though_the_screen_scrolls(converse, model):
    model.script(*[keys(r"nosuchtool\n")] * 20)
    await check_that_it_is_nudged_and_then_ended(converse, model)


async def test_the_ending_says_what_was_tried_and_what_blocks_it(converse, model, fake_sandbox):
    model.script(*(step for n in range(20) for step in (run(f"echo {n} > fix"), run("nosuchtool --go"))))
    ending = await (await converse())("try")
    assert ("nosuchtool --go" in ending.so_far, "command not found" in ending.so_far) == (True, True)
    assert ending.spend.steps == 16


@pytest.mark.parametrize("work", PROGRESS)
async def test_progress_is_left_alone(converse, model, work, programs):
    model.script(*map(PROGRESS[work], range(14)), done("finished"))
    assert (await (await converse())("try")).text == "finished"
    assert "repeating yourself" not in model.requests[-1].text


async def test_waiting_on_a_screen_that_changes_is_progress(converse, model, fake_sandbox):
    def wait(request):
        fake_sandbox.get("console:test").print_on_screen(f"{len(request.results)}\n")
        return keys("", 0.2)

    model.script(*[wait] * 14, done("finished"))
    assert (await (await converse())("try")).text == "finished"
    assert "repeating yourself" not in model.requests[-1].text


async def test_a_model_that_heeds_the_nudge_goes_on(converse, model, fake_sandbox):
    model.script(*[run("nosuchtool")] * 4, *(run(f"echo {n}") for n in range(8)), done("finished"))
    assert (await (await converse())("try")).text == "finished"


async def test_patient_waits_are_no_rut(converse, model, tune, fake_sandbox):
    tune(patient_wait_seconds=0.02)
    model.script(*[run("sleep 0.03")] * 10, done("finished"))
    assert (await (await converse())("wait")).text == "finished"


async def test_a_persons_word_gives_it_a_fresh_start(serve, slack, model, fake_sandbox):
    await serve()
    model.script(*[run("false")] * 6, held := Held(run("false")), *[run("false")] * 5, done("finished"))
    question = await slack.ask("try")
    await held.asked.wait()
    await slack.say("keep trying", thread=question)
    await slack.reply(await slack.say("!status", thread=question), "Tasks running")
    held.release.set()
    assert await slack.outcome(question) == "white_check_mark"
