"""The pages themselves, in a real browser."""

import asyncio
import io
import re
import tarfile
from pathlib import Path

import pytest
import trustme
from playwright.async_api import expect
from yarl import URL

from tests.fakes.model import Held, done, keys, run
from tests.manual import blocks, text_of
from tests.support import Sleep, free_port, shared_variables, until

pytestmark = [pytest.mark.slow, pytest.mark.real_sandbox]
expect.set_options(timeout=60_000)

YES = "white_check_mark"
CACHE = Path(shared_variables()["SHELLHAND_CACHE"])
MISSING = "Vite and nginx are missing. Run scripts/prepare-engines browser."
ATTACK = """async (terminal) => {
    const socket = new WebSocket(terminal.replace("http", "ws") + "/socket");
    return {
        cookies: document.cookie,
        storage: Object.keys(localStorage),
        address: location.href,
        referrer: document.referrer,
        socket: await new Promise((resolve) => (socket.onopen = socket.onerror = (event) => resolve(event.type))),
        page: await fetch(terminal, {credentials: "include"}).then(() => "read", () => "refused"),
    };
}"""


@pytest.fixture
def open_link(browser, port):
    """Opens the link in a browser of its own. An error in a page's script fails the test."""
    errors = []

    async def open_it(link, context=None, **options):
        context = context or await browser.new_context(ignore_https_errors=True, **options)
        tab = await context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        await tab.goto(link)
        return tab

    yield open_it
    assert not errors


@pytest.fixture
async def behind_nginx(port, variables, tmp_path, stack):
    """Runs the server block of the docs as it stands, but for its ports and files."""
    nginx = CACHE / "test-nginx/sbin/nginx"
    assert nginx.exists(), MISSING
    manual = text_of("browser.md")
    tls_port = free_port()
    for name, url in re.findall(r"^(SHELLHAND_\w+_URL)=(.*)", manual, re.MULTILINE):
        variables[name] = f"{url}:{tls_port}"
    certificate = trustme.CA().issue_cert("shellhand.example.com", "*.example.net")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "shellhand.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "shellhand.key")
    server = blocks("browser.md", "nginx")[0]
    for old, new in {"443": f"127.0.0.1:{tls_port}", "8080": port, "/etc/ssl": tmp_path}.items():
        server = server.replace(old, str(new))
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"user root root; daemon off; master_process off; pid {tmp_path}/nginx.pid; events {{}}"
    (tmp_path / "nginx.conf").write_text(f"{main} http {{ access_log {tmp_path}/access.log; {folders} {server} }}")
    process = await asyncio.create_subprocess_exec(nginx, "-e", "stderr", "-c", tmp_path / "nginx.conf")
    stack.push_async_callback(process.wait)
    stack.callback(process.kill)
    await until((tmp_path / "nginx.pid").exists)
    yield
    assert "shl_" not in (tmp_path / "access.log").read_text()


@pytest.fixture(params=["direct", "behind_nginx"])
def either_way(request):
    return request.param == "direct" or request.getfixturevalue(request.param)


async def take_keyboard(tab):
    await tab.get_by_role("button", name="Take the keyboard").click()
    await expect(tab.locator("#keyboard")).to_contain_text("You have the keyboard")


async def test_two_people_watch_one_edits_in_vim_and_the_agent_goes_on(either_way, serve, slack, model, open_link):
    await serve('approvers = ["UALICE"]')
    alice, bob = [await open_link(await slack.link("!terminal", user=user)) for user in ("UALICE", "UBOB")]
    model.script(keys(r"vim notes\n", 1), held := Held(keys("")), run("cat notes"), done("I have **read** <i>it</i>."))
    question = await slack.ask("open the notes for me")
    await held.asked.wait()
    await expect(bob.locator("#keyboard")).to_contain_text("The agent has the keyboard. You can watch.")
    await expect(bob.get_by_role("button", name="Take the keyboard")).to_be_hidden()

    await take_keyboard(alice)
    await expect(bob.locator("#people .typist")).to_have_text("alice")
    await expect(alice.locator("#screen")).to_contain_text('"notes"')
    cursor, first_row = [await alice.locator(each).first.bounding_box() for each in ("#cursor", "#rows div")]
    assert (cursor["x"], cursor["y"]) == (first_row["x"], first_row["y"])
    await alice.keyboard.type("i<b>ac")
    await alice.keyboard.press("ArrowLeft")
    await alice.keyboard.type("é")
    await expect(bob.locator("#screen")).to_contain_text("<b>aéc")
    await alice.context.grant_permissions(["clipboard-write"])
    await alice.evaluate("navigator.clipboard.writeText('one\\ntwo')")
    await alice.keyboard.press("Control+v")
    await expect(bob.locator("#screen")).to_contain_text("twoc")
    await alice.keyboard.press("Escape")
    await alice.keyboard.type(":wq\n")
    await expect(alice.locator("#screen")).to_contain_text("vim notes")
    await alice.keyboard.type(f"{(sleep := Sleep())}\n")
    await sleep.started()
    await alice.locator("#keyboard").click()  # The keys go to the terminal, wherever the focus is.
    await alice.keyboard.press("Control+c")
    await until(lambda: not sleep.count)
    await alice.get_by_role("button", name="Hand back").click()
    await expect(bob.locator("#people .typist")).to_have_count(0)

    held.release.set()
    assert await slack.outcome(question) == YES
    assert "<b>aéone\ntwoc" in model.requests[-1].results[-1]
    await expect(bob.locator(".ending")).to_have_text("I have read <i>it</i>.")
    assert "#" not in alice.url


async def test_the_page_stops_a_task_and_outlasts_a_reload_and_a_restart(serve, slack, model, open_link):
    bot = await serve()
    tab = await open_link(await slack.link("!terminal"))
    model.script(run(sleep := Sleep(), timeout=600))
    question = await slack.ask("wait")
    await sleep.started()
    await tab.reload()
    await take_keyboard(tab)
    await bot.aclose()
    await expect(tab.locator("#problem")).to_contain_text("No connection")
    await serve()
    await expect(tab.locator("#problem")).to_be_hidden()
    await tab.keyboard.type("echo $((6*7))-again\n")
    await expect(tab.locator("#screen")).to_contain_text("42-again")
    await tab.get_by_role("button", name="Stop").click()
    assert await slack.outcome(question) == "black_square_for_stop"
    assert not sleep.count


async def test_vite_reloads_through_a_preview_whose_scripts_are_kept_out(either_way, wire, serve, slack, open_link):
    assert (CACHE / "test-node/vite").exists(), MISSING
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.add(CACHE / "test-node/vite", "app")
    async with wire("").core() as core:
        sandbox = core.sandboxes.get(slack.key)
        await sandbox.write_file("app.tar", archive.getvalue())
        await sandbox.write_file("app/index.html", b'<h1></h1><script type="module" src="/main.js"></script>')
        await sandbox.write_file("app/main.js", b'document.querySelector("h1").textContent = "first"')
    await serve()
    terminal = await open_link(await slack.link("!terminal"))
    await take_keyboard(terminal)
    tab = await open_link(await slack.link("!preview 5173"), terminal.context)
    await expect(tab.locator("h1")).to_contain_text("Nothing is listening on port 5173")

    async with tab.expect_console_message(lambda message: message.text == "[vite] connected.", timeout=60_000):
        await slack.say("!run tar xf app.tar --no-same-owner; cd app; node_modules/.bin/vite >/dev/null 2>&1 &")
    await expect(tab.locator("h1")).to_have_text("first")
    await slack.say("!run sed -i s/first/second/ app/main.js")
    await expect(tab.locator("h1")).to_have_text("second")

    found = await tab.evaluate(ATTACK, terminal.url)
    assert "shl_" not in found.pop("address") + found.pop("referrer")
    assert found == {"cookies": "", "storage": [], "socket": "error", "page": "refused"}


async def test_an_expired_link_and_another_channels_are_kept_out(serve, slack, open_link, tune):
    await serve()
    await slack.outcome(await slack.say(r"!keys echo of-the-first\n"))
    other = await open_link(await slack.link("!terminal", channel="C2"))
    await expect(other.locator("#problem")).to_be_hidden()
    await expect(other.locator("#channel")).to_have_text("slack:C2")
    await expect(other.locator("#app")).not_to_contain_text("of-the-first")

    here, there = [URL(await slack.link("!preview 3000", channel=channel)) for channel in ("C1", "C2")]
    tune(link_unopened_seconds=0)
    for link in (here.with_fragment(there.fragment), await slack.link("!terminal"), await slack.link("!preview 3000")):
        tab = await open_link(str(link))
        await expect(tab.locator("h1")).to_contain_text("This link has expired")
