import asyncio

from tests.sandboxes.marks import on_every_provider, shares_a_sandbox, smoke_test
from tests.support import Sleep

pytestmark = shares_a_sandbox


@smoke_test
async def test_a_command_outlives_the_bot_and_runs_once(hands, shared):
    first, sleep = shared.open_again(), Sleep()
    await first.sandbox.connect()
    action, command = first.action(), f"echo line >> n.txt; {sleep} & wait; cat n.txt"
    running = asyncio.create_task(first.sandbox.run(action, command, 60))
    await sleep.started()
    running.cancel()
    await first.sandbox.close()
    await hands.output(f"pkill -xf '{sleep}'")
    assert (await hands.sandbox.run(action, command, 60)).head == "line\n"


@on_every_provider
async def test_a_dropped_connection_is_made_anew(hands):
    find_sshd = "pid=$$; until grep -q ^sshd /proc/$pid/comm; do pid=$(cut -d' ' -f4 /proc/$pid/stat); done"
    command = f"echo line >> n.txt; {find_sshd}; kill -9 $pid && sleep 0.2 && cat n.txt"
    assert await hands.output(command) == "line\n"


@on_every_provider
async def test_the_terminal_outlasts_the_bot(hands, shared):
    first = shared.open_again()
    await first.keys(r"answer=42\n")
    await first.sandbox.close()
    assert "is 42" in (await hands.keys(r"echo is $answer\n")).output


@on_every_provider
async def test_only_the_named_variables_go_in_and_none_is_saved(hands, shared):
    first = shared.open_again('env = ["DEPLOY_KEY"]', DEPLOY_KEY='it\'s $(a) "b"', OTHER_KEY="stays out")
    assert await first.output('echo "$DEPLOY_KEY$OTHER_KEY"') == 'it\'s $(a) "b"\n'
    assert "it's $(a)" in (await first.keys(r"echo $DEPLOY_KEY\n")).output
    assert await hands.output("echo $DEPLOY_KEY") == "\n"
