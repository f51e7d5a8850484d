import asyncio
import io
import json
import shlex
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web

from tests.fakes import mcp_server
from tests.fakes.model import call, done, run
from tests.support import free_port, shared_variables, until

pytestmark = pytest.mark.real_sandbox

NODE = Path(shared_variables()["SHELLHAND_CACHE"], "test-node")
OFFICIAL = "servers/node_modules/@modelcontextprotocol/server-{}/dist/index.js"
TICKETS = f"python3 -c {shlex.quote(Path(mcp_server.__file__).read_text())} mcp-tickets"
COUNT_SERVERS = "pgrep -fc 'mcp-ticket[s]$'"


@pytest.fixture(autouse=True)
def no_hurry(tune):
    """A task goes on without a server that is slow to start, as any is on a busy machine."""
    tune(mcp_patience_seconds=60)


def table(command=TICKETS, more=""):
    return f"mcp = 'tickets'\n[mcp.tickets]\ncommand = '''{command}'''\n{more}"


async def listen(handle, stack):
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
    return f"http://127.0.0.1:{port}/mcp"


def offered(request):
    return [tool.get("function", tool)["name"] for tool in request.body["tools"]]


async def test_only_a_call_that_may_write_gets_a_card_and_a_restart_keeps_it(serve, chat, model, shellhand):
    bot = await serve(table(more='tools = ["get*", "close"]'))
    model.script(call("tickets__get_ticket", {"id": 7}), call("tickets__close", {"id": 7}), done("Closed."))
    question = await chat.ask("close ticket 7")
    card = await chat.card(question)
    assert 'tickets__close {"id": 7}' in card.shown
    await bot.aclose()
    await serve(table())
    await chat.react(card, "white_check_mark")
    await chat.reply(question, "Closed.")
    assert [name for name in offered(model.requests[0]) if "__" in name] == ["tickets__close", "tickets__get_ticket"]
    assert model.requests[-1].results == [f'{name} has run with {{"id": 7}}\n[ok]' for name in ("get.ticket", "close")]
    assert len(chat.cards(question)) == 1
    assert 'tickets__close {"id": 7}' in (await shellhand("log")).stdout


async def test_an_allowed_call_needs_no_card_and_a_result_is_cut_and_masked(serve, slack, model, variables):
    variables["OTHER_TOKEN"] = "s3cret-value-1234"
    await serve('ask = "write"\nenv = ["OTHER_TOKEN"]\n' + table(more='allow = "close"'))
    model.script(call("tickets__close", {"by": "s3cret-value-1234"}), call("tickets__flood", {}), done("Done."))
    await slack.reply(await slack.ask("go"), "Done.")
    closed, flood = model.requests[-1].results
    assert '{"by": "[secret]"}' in closed
    assert "s3cret" not in str(model.requests[0].body)
    assert 12_000 < len(flood) < 12_200


async def test_a_server_that_dies_is_started_again_by_the_next_call(serve, slack, model, either_sandbox):
    await serve(either_sandbox + table())
    model.script(call("tickets__die", {}), call("tickets__get_ticket", {}), done("Done."))
    await slack.reply(await slack.ask("go"), "Done.")
    died, next_one = model.requests[-1].results
    assert "the MCP server tickets failed: it ended. " in died
    assert "out of tickets" in died
    assert next_one.endswith("[ok]")


async def test_a_stop_kills_the_server_and_a_restart_repeats_no_call(serve, slack, model):
    bot = await serve(table())
    model.script(call("tickets__hang", {}))
    question = await slack.ask("go")
    await slack.reply(await slack.ask("!run until grep -s hang calls; do sleep 0.05; done"), "exit 0")
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped")
    await slack.reply(await slack.ask(f"!run echo servers=$({COUNT_SERVERS})"), "servers=0")

    model.script(call("tickets__hang", {"again": 1}), run("wc -l <calls"), done("Unknown."))
    question = await slack.ask("go")
    await slack.reply(await slack.ask("!run until grep -s again calls; do sleep 0.05; done"), "exit 0")
    await bot.aclose()
    await serve(table())
    await slack.reply(question, "Unknown.")
    interrupted, calls = model.requests[-1].results
    assert ("its outcome is unknown" in interrupted, calls) == (True, "2\n[exit 0]")


@pytest.mark.parametrize(
    ("command", "problem"),
    [("no-such-server", "command not found"), ("yes", "it prints what is not MCP"), ("sleep 600", "not answered yet")],
)
async def test_a_broken_server_costs_one_message(serve, slack, model, tune, command, problem):
    if "sleep" in command:
        tune(mcp_patience_seconds=0.2)
    await serve(table(command))
    model.script(done("First."), done("Second."))
    await slack.reply(first := await slack.ask("one"), "First.")
    await slack.reply(second := await slack.ask("two"), "Second.")
    assert problem in (await slack.reply(first, "I go on without the MCP server tickets")).shown
    assert len(slack.replies(second)) == 1
    assert "MCP servers that can't be used now" in model.requests[-1].prompt


@pytest.mark.slow
async def test_an_idle_server_is_closed(serve, slack, model, tune):
    tune(mcp_idle_seconds=0.1)
    await serve(table())
    model.script(call("tickets__get_ticket", {}), done("Done."))
    await slack.reply(await slack.ask("go"), "Done.")
    assert await slack.reply(await slack.ask(f"!run while {COUNT_SERVERS}; do sleep 0.1; done"), "exit 0")


async def test_tools_and_doctor_list_a_server(serve, chat, model, shellhand):
    await serve(table(more='tools = ["get*", "close"]'))
    listing = (await chat.reply(await chat.ask("!tools"), "Skills: none")).shown
    assert "MCP server tickets: tickets__get_ticket\nMCP server tickets, with a card: tickets__close" in listing
    assert "Tools: run, " in listing
    Path("shellhand.toml").write_text("[defaults]\n" + table())
    model.script(done("hello"))
    assert "✓ MCP server (tickets): 5 tools, about " in (await shellhand("doctor")).stdout


async def test_one_refused_call_leaves_another_threads_call_alone(serve, slack, model, stack):
    is_open, may_end = asyncio.Event(), asyncio.Event()

    async def handle(request):
        message = await request.json() if request.method == "POST" else {}
        if "id" not in message:
            return web.Response(status=202 if message else 405)
        if message["method"] != "tools/call":
            result = mcp_server.answer(message["method"], {})
        elif is_open.is_set():
            return web.Response(status=429)
        else:
            is_open.set()
            await may_end.wait()
            result = {"content": [{"type": "text", "text": "Found"}]}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).replace("\\ud83d", "")
        return web.Response(text=body, content_type="application/json")

    await serve(f'mcp = "t"\n[mcp.t]\nurl = "{await listen(handle, stack)}"')
    model.script(call("t__hang", {}), call("t__hang", {}), done("Refused."), done("Answered."))
    first = await slack.ask("one")
    await is_open.wait()
    await slack.reply(await slack.ask("two"), "Refused.")
    may_end.set()
    await slack.reply(first, "Answered.")
    assert "HTTP 429" in model.requests[-2].results[0]
    assert model.requests[-1].results == ["Found\n[ok]"]


async def test_a_url_server_gets_its_token_and_a_refusal_names_the_fix(serve, slack, model, variables, stack):
    seen = []

    async def refuse(request):
        seen.append(request.headers.get("Authorization"))
        return web.Response(status=401)

    variables["TICKETS_TOKEN"] = "token-1234567"
    await serve(f'mcp = "t"\n[mcp.t]\nurl = "{await listen(refuse, stack)}"\ntoken_env = "TICKETS_TOKEN"')
    model.script(done("Hello."))
    await slack.reply(await slack.ask("hi"), "it answered HTTP 401. Check its token_env")
    assert seen == ["Bearer token-1234567"]


@pytest.mark.slow
async def test_the_official_filesystem_server_in_a_sandbox(serve, wire, slack, model, either_sandbox):
    assert NODE.exists(), "The MCP servers are missing. Run scripts/prepare-engines mcp."
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.add(NODE / "servers", "servers")
    async with wire(either_sandbox).core() as core:
        await core.sandboxes.get(slack.key).write_file("servers.tar", archive.getvalue())
    command = f"tar xf servers.tar --no-same-owner && node {OFFICIAL.format('filesystem')} ~"
    await serve(f'{either_sandbox}mcp = "files"\n[mcp.files]\ncommand = "{command}"')
    write = call("files__write_file", {"path": "note.txt", "content": "from MCP"})
    model.script(write, call("files__read_text_file", {"path": "note.txt"}), run("cat note.txt"), done("Written."))
    question = await slack.ask("write a note")
    await slack.react(await slack.card(question), "white_check_mark")
    await slack.reply(question, "Written.")
    assert model.requests[-1].results[1:] == ["from MCP\n[ok]", "from MCP\n[exit 0]"]


@pytest.mark.slow
async def test_the_official_everything_server_over_http(serve, slack, model, stack, either_database):
    assert NODE.exists(), "The MCP servers are missing. Run scripts/prepare-engines mcp."
    port = free_port()

    async def start():
        command = [NODE / "bin/node", NODE / OFFICIAL.format("everything"), "streamableHttp"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = await asyncio.create_subprocess_exec(*command, env={"PORT": str(port)}, **quiet)
        await until(listens, every=0.05)
        return process

    async def listens():
        with suppress(OSError):
            _, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.close()
            return True

    async def end():
        server.kill()
        await server.wait()

    server = await start()
    stack.push_async_callback(end)
    await serve(f'mcp = "all"\n[mcp.all]\nurl = "http://127.0.0.1:{port}/mcp"')
    add = call("all__get-sum", {"a": 2, "b": 40, "thought": "Add."})
    model.script(add, call("all__get-tiny-image", {}), call("all__get-sum", {"a": "x"}), done("Added."))
    await slack.reply(await slack.ask("add"), "Added.")
    added, picture, refused = model.requests[-1].results
    assert ("42" in added, "MCP logo" in picture, "reports an error" in refused) == (True, True, True)
    assert len(model.requests[-1].pictures) == 1, picture

    await end()
    server = await start()
    model.script(add, done("Added again."))
    await slack.reply(await slack.ask("add"), "Added again.")
    assert "42" in model.requests[-1].results[-1]
