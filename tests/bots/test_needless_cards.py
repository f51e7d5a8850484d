"""A card appears only where it is needed, and says which line needs it."""

import json
import re

import pytest

from tests.fakes.model import done, keys, run

POST = "curl -s -X POST localhost:5000/todos"


async def test_a_long_scripts_card_leads_with_the_line_that_caused_it(serve, chat, model):
    await serve()
    model.script(run("echo step\n" * 400 + "curl -X POST \\\n  https://example.com/todos && echo sent"))
    card = await chat.card(await chat.ask("try it"))
    assert "Why it asks: `curl -X POST https://example.com/todos` (line 401): curl sends" in card.shown


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_a_sandboxes_own_localhost_needs_no_card(serve, slack, model):
    await serve()
    model.script(run(f"{POST}; echo ended"), done("over"))
    await slack.outcome(await slack.ask("try it"))
    assert "ended" in model.requests[-1].results[0]


async def test_a_port_of_the_bots_machine_needs_a_card(serve, slack, model):
    await serve('network = ["localhost:5000"]')
    model.script(run(POST))
    assert "changes something elsewhere" in (await slack.card(await slack.ask("try it"))).shown


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_a_debugger_needs_no_card_and_the_trail_has_what_was_typed(serve, slack, model, shellhand):
    async def send(text):
        model.script(keys(text, wait=0.1), done("over"))
        await slack.outcome(await slack.ask("go on"))
        return model.requests[-1].results[0]

    slack.burst = 1000
    await serve("messages_per_minute = 1000")
    prompts_after = {"python3": ">>>", "def f(x):": "...", " return x": "...", "": ">>>"}
    prompts_after |= dict.fromkeys(["import pdb; pdb.run('f(1)')", "p f", "pp locals()", "b 7"], "(Pdb)")
    for line, prompt in prompts_after.items():
        screen = await send(rf"{line}\n")
        while not re.search(rf"{re.escape(prompt)} +▮", screen):
            screen = await send("")
    log = await shellhand("log", "--json")
    entries = [json.loads(line) for line in log.stdout.splitlines()]
    assert [entry["command"] for entry in entries if entry["class"]] == [line for line in prompts_after if line]
