"""A write waits at the proxy, on every kind of sandbox."""

from tests.fakes.api import CURL
from tests.fakes.model import done, run
from tests.support import until


async def test_a_write_waits_for_its_own_thread(any_sandbox, serve, slack, model, api):
    await serve(f'{any_sandbox}ask = "never"\n{api.toml()}')
    model.script(run(f"until [ -e go ]; do sleep 0.05; done; {CURL} -X DELETE {api.url}/orders/7"), about="cancel")
    model.script(done("Cancelled."), about="cancel")
    model.script(run("touch go"), done("Touched."), about="unrelated")
    question = await slack.ask("cancel order 7")
    await until(lambda: model.requests)
    await slack.outcome(await slack.ask("something unrelated"))
    card = await slack.card(question)
    assert "Send this?\nDELETE /orders/7\n" in card.shown
    assert api.writes == []
    await slack.react(card, "white_check_mark")
    await slack.outcome(question)
    assert (api.writes, model.requests[-1].results) == (["DELETE /orders/7"], ["done\n[exit 0]"])
