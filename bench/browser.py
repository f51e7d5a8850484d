"""The time from a key to its echo in the terminal's page, beside plain SSH, and what watching a flood costs the bot.

Usage: python -m bench.browser
It speaks to the page's socket, so the time that a browser takes to draw a row is left out.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack

import asyncssh

from bench.rig import peak_megabytes, print_table, processor_seconds, rig
from tests.browsers import TerminalPage
from tests.support import free_port

KEYS = 100
KEY_PAUSE_SECONDS = 0.1  # A quick typist is no faster.
FLOOD_SECONDS = 10
STALLED_VIEWERS = 5
FLOOD = "while :; do ls -l --color /usr/bin; done\r"


async def echo_over_ssh(shell: asyncssh.SSHClientProcess[str]) -> float:
    start = time.perf_counter()
    shell.stdin.write("z")
    await shell.stdout.readuntil("z")
    return (time.perf_counter() - start) * 1000


async def echo_on_page(page: TerminalPage) -> float:
    before = page.text.count("z")
    start = time.perf_counter()
    await page.send("typed", "z")
    while page.text.count("z") == before:
        page.has_changed.clear()
        await page.has_changed.wait()
    return (time.perf_counter() - start) * 1000


async def share_of_a_core(pid: int) -> float:
    before = processor_seconds(pid)
    await asyncio.sleep(FLOOD_SECONDS)
    return (processor_seconds(pid) - before) / FLOOD_SECONDS


async def main() -> None:
    async with AsyncExitStack() as stack:
        bot = await stack.enter_async_context(rig(PORT=str(free_port())))
        process = await stack.enter_async_context(bot.process())
        page = await stack.enter_async_context(TerminalPage(await bot.slack.link("!terminal")))
        await page.take_keyboard()
        await page.send("typed", "clear; ls -l --color /etc | grep -v z\r")  # A full screen takes longer to mask.
        ssh = await stack.enter_async_context(bot.bare_ssh())
        shell = await ssh.create_process("bash --norc", request_pty="force", term_type="xterm")
        await shell.stdout.readuntil("# ")

        times = defaultdict(list)
        for _ in range(KEYS):
            await asyncio.sleep(KEY_PAUSE_SECONDS / 2)
            times["plain SSH"].append(await echo_over_ssh(shell))
            await asyncio.sleep(KEY_PAUSE_SECONDS / 2)
            times["the terminal's page"].append(await echo_on_page(page))
        print_table("From a key to its echo", times)

        quiet, memory = await share_of_a_core(process.pid), peak_megabytes(process.pid)
        for _ in range(STALLED_VIEWERS):
            stalled = await stack.enter_async_context(TerminalPage(await bot.slack.link("!terminal", user="UBOB")))
            stalled.draws = False
        await page.send("typed", f"\x15{FLOOD}")
        before = page.messages
        flooded = await share_of_a_core(process.pid)
        print(f"\nThe bot's share of a core: {quiet:.1%} with a quiet terminal, and {flooded:.1%} in a flood")
        print(
            f"Beside {STALLED_VIEWERS} stalled viewers: {(page.messages - before) / FLOOD_SECONDS:.0f} screens a second"
        )
        print(f"Its peak memory: {peak_megabytes(process.pid) / memory:.2f} times what it was before the flood")


if __name__ == "__main__":
    asyncio.run(main())
