"""A credentials file does not leave with an answer under another name."""

import pytest

from tests.fakes.model import done, run


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_a_symbolic_link_is_judged_by_where_it_leads(serve, slack, model):
    await serve()
    links = "ln -s ../.env chart.png; ln -s chart.png twice; ln -s /proc/self/environ run.log; ln -s ../data latest"
    make = f"echo A=word > .env; echo 1 > data; mkdir out; cd out; {links}"
    model.script(run(make), done("![](chart.png) [](~/out/twice) [](run.log) [](latest)"))
    question = await slack.ask("plot")
    await slack.react(await slack.card(question), "white_check_mark")
    await slack.outcome(question)
    assert [reply.file for reply in slack.replies(question) if reply.file] == [("latest", b"1\n")]
    assert "chart.png is not attached: /root/.env holds credentials" in slack.replies(question)[-1].shown
