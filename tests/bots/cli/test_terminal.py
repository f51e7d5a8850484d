import json

import pytest

from tests.fakes.model import Held, done, keys
from tests.support import Sleep

pytestmark = pytest.mark.usefixtures("image")


@pytest.fixture
def host(either_sandbox, tmp_path):
    (tmp_path / "shellhand.toml").write_text(f"[defaults]\n{either_sandbox}")


@pytest.mark.slow
async def test_attach_shares_the_terminal_and_the_agent_must_look_again(host, terminal, launch, model):
    mine = Sleep()
    model.script(keys(r"answer=42; echo agent$answer\n"), held := Held(keys(r"echo stale\n")))
    model.script(keys(r"echo blind\n"), keys(""), keys(r"stty size\n"), last := Held())
    agent = await launch("ask", "work")
    await held.asked.wait()
    tmux, see = await terminal("attach console:main")
    await see("agent42")
    tmux("send-keys", f"{mine} & echo person$answer", "Enter")
    await see("person42")
    held.release.set()
    await last.asked.wait()
    _, stale, blind, looked, size = model.requests[-1].results
    assert ("Not run" in stale, "Look at it again" in blind, "person42" in looked) == (True, True, True)
    assert ("36 120" in size, "is typing in the terminal" in model.requests[2].said[-1]) == (True, True)
    tmux("send-keys", "C-]")
    await see("The terminal goes on.\nleft 0")
    agent.process.terminate()
    assert "Stopped" in (await agent.ended()).stderr
    assert mine.count == 1


@pytest.mark.slow
async def test_the_gate_knows_that_a_person_left_text_on_the_line(terminal, shellhand, model):
    await shellhand("ask", r"!keys sh\n")
    tmux, see = await terminal("attach main")
    await see("\n#")
    tmux("send-keys", "rm -rf victim; ")
    await see("victim;")
    assert "can't be read for certain" in (await shellhand("ask", r"!keys echo hi\n")).stderr


@pytest.mark.slow
async def test_read_only_shows_all_and_types_nothing(terminal, shellhand, model):
    await shellhand("ask", r"!keys echo $((6 * 7))\n")
    tmux, see = await terminal("attach --read-only main")
    await see("42")
    tmux("send-keys", "touch typed", "Enter")
    await shellhand("ask", r"!keys ls; echo $((7 * 7))\n")
    await see("49")
    assert "typed" not in tmux("capture-pane", "-p")
    await shellhand("ask", r"!keys exit\n")
    await see("The terminal has ended")


async def test_the_chat_commands_work_in_the_console(shellhand, model, tmp_path):
    program = await shellhand("ask", "!run seq 9000; exit 3")
    assert (program.status, program.stdout.split()) == (1, [str(n) for n in range(1, 9001)])
    program = await shellhand("chat", stdin=b"!keys echo $((6 * 7))\\n\n!run rm -rf /etc\n!export\n")
    [page] = tmp_path.glob("home/shared/*/*.html")
    assert ("\n42\n" in program.stdout, f"Saved as {page}" in program.stdout) == (True, True)
    assert "Denied by" in page.read_text()
    assert not model.requests


@pytest.mark.slow
async def test_export_finds_a_thread_by_its_id_or_its_channel(shellhand, model, tmp_path):
    model.script(done("older answer"), keys(r"echo ghp_" + "a1" * 18 + r"\n"), done("newer answer"))
    older = json.loads((await shellhand("ask", "--json", "one")).stdout.splitlines()[0])["thread"]
    await shellhand("ask", "two")
    assert "older answer" in (await shellhand("export", older)).stdout
    for name in ("latest.html", "latest.cast"):
        assert (await shellhand("export", "console:main", "-o", name)).status == 0
        assert ("[secret]" in (text := (tmp_path / name).read_text()), "ghp_" in text) == (True, False)
    assert "newer answer" in (tmp_path / "latest.html").read_text()
    assert (tmp_path / "latest.cast").read_text().startswith('{"version": 2')
    assert "can't be written" in (await shellhand("export", older, "-o", "no/such/folder")).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["export", "nothing"], "no thread 'nothing'"),
        (["attach", "slack:C404"], "has not been used"),
        (["-c", "scp -t /tmp"], "moves no files"),
        (["-c", "what", "log"], "in quotes"),
    ],
)
async def test_mistakes_are_named(shellhand, model, arguments, words):
    program = await shellhand(*arguments)
    assert (program.status, words in program.stderr) == (2, True)
