"""The terminal's page and previews, on every kind of sandbox."""

import pytest


@pytest.mark.slow
async def test_a_person_types_in_the_terminal_and_opens_a_preview(any_sandbox, serve, slack, watch, preview):
    await serve(any_sandbox)
    page = await watch(await slack.link("!terminal"))
    await page.take_keyboard()
    await page.send("typed", "echo $((6*7))\r")
    await page.shows("\n42\n")
    app = await preview(slack)
    assert (await (await app.request("/app.js")).json(content_type=None))["path"] == "/app.js"
