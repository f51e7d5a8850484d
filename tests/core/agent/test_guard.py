import pytest

from tests.fakes.model import Held, call, done, keys, run

FLAKY = 'date +%N; echo "error: lock held by 1$RANDOM$$" >&2; exit 2'
RUTS = {
    "the classic": lambda n: run(f"sleep() {{ echo 'sleep: not now'; return 1; }}; sleep 5{'s' * (n % 2)}"),
    "one failure, ever new flags": lambda n: run(f"nosuchtool --flag-{chr(97 + n)}"),
    "a failure with times and ids": lambda n: run(FLAKY),
    "a silent failure with comments": lambda n: run(f"false  # attempt {n}"),
    "the same success": lambda n: run("echo same"),
    "a cycle of three": lambda n: run(f"echo {'abc'[n % 3]}"),
    "a broken call": lambda n: call("nothing", {}),
    "a screen that never changes": lambda n: keys("", 0.05),
    "a failure in the terminal": lambda n: keys(r"nosuchtool\n"),
}
PROGRESS = {
    "a list of missing files": lambda n: run(f"cat missing-{n}.txt"),
    "a list with no match": lambda n: run(f"grep -q word{n} /etc/passwd"),
    "a list with a count of none": lambda n: run(f"grep -c name{chr(103 + n)} /etc/passwd"),
    "ever fewer failing tests": lambda n: run('echo x >> n; echo "$((105 - $(wc -l < n))) failed in 0.$$s"; false'),
    "a list with the same step between": lambda n: run(f"echo {n}" if n % 2 else "sync"),
    "a command whose output changes": lambda n: run("echo x >> n; wc -l n"),
    "a screen that changes": lambda n: keys("" if n else r"while :; do date +%N; sleep 0.01; done\n", 0.2),
}


@pytest.mark.parametrize("rut", RUTS)
async def test_a_rut_is_pointed_out_and_then_ended_by_its_eighth_step(converse, model, rut):
    model.script(*map(RUTS[rut], range(20)))
    ending = await (await converse())("try")
    assert (ending.type, ending.spend.steps, len(model.requests)) == ("failed", 8, 8)
    assert ("repeating myself" in ending.text, "What I tried" in ending.so_far) == (True, True)
    assert "repeating yourself" in model.requests[5].text
    assert "repeating yourself" not in model.requests[2].text


async def test_the_ending_says_what_was_tried_and_what_blocks_it(converse, model):
    model.script(*(step for n in range(20) for step in (run(f"echo {n} > fix"), run("nosuchtool --go"))))
    ending = await (await converse())("try")
    assert ("nosuchtool --go" in ending.so_far, "command not found" in ending.so_far) == (True, True)
    assert ending.spend.steps == 16


@pytest.mark.parametrize("work", PROGRESS)
async def test_progress_is_left_alone(converse, model, work):
    model.script(*map(PROGRESS[work], range(14)), done("finished"))
    assert (await (await converse())("try")).text == "finished"
    assert "repeating yourself" not in model.requests[-1].text


async def test_a_model_that_heeds_the_nudge_goes_on(converse, model):
    model.script(*[run("nosuchtool")] * 4, *(run(f"echo {n}") for n in range(8)), done("finished"))
    assert (await (await converse())("try")).text == "finished"


async def test_patient_waits_are_no_rut(converse, model, monkeypatch):
    monkeypatch.setattr("core.agent.guard._PATIENT_SECONDS", 0.1)
    model.script(*[run("sleep 0.1")] * 10, done("finished"))
    assert (await (await converse())("wait")).text == "finished"


async def test_a_persons_word_gives_it_a_fresh_start(serve, slack, model):
    await serve()
    model.script(*[run("false")] * 6, held := Held(run("false")), *[run("false")] * 5, done("finished"))
    question = await slack.ask("try")
    await held.asked.wait()
    await slack.say("keep trying", thread=question)
    await slack.reply(await slack.say("!status", thread=question), "Tasks running")
    held.release.set()
    assert await slack.outcome(question) == "white_check_mark"
