"""What a large result costs the bot. Usage: .venv/bin/python -m bench.results

`!get` sends each from a local sandbox to a fake Slack. The baseline is the same process after a small file.
"""

import asyncio
import time

from bench.rig import Bot, peak_megabytes, rig

MAKE = "echo hi > small; mkdir out; yes 2026-01-01,shop,17,done | head -c 200000000 > out/rows.csv"


async def command(bot: Bot, text: str) -> int:
    """Returns the number of bytes that were uploaded."""
    message = await bot.slack.say(text)
    while message.emoji != {"white_check_mark"}:
        if "x" in message.emoji:
            raise RuntimeError(bot.slack.replies(message)[-1].shown)
        await asyncio.sleep(0.1)  # The fake's own `outcome` would give up too soon.
    return sum(len(reply.file[1]) for reply in bot.slack.replies(message) if reply.file)


async def main() -> None:
    async with rig() as bot, bot.process() as process:
        await command(bot, f"!run {MAKE}")
        await command(bot, "!get small")
        baseline = peak_megabytes(process.pid)
        print(f"A small file: a peak of {baseline:.0f} MB")
        for path in ("out/rows.csv", "out"):
            start = time.perf_counter()
            size = await command(bot, f"!get {path}")
            seconds = time.perf_counter() - start
            peak = peak_megabytes(process.pid)
            print(f"{path}: {size:,} bytes in {seconds:.0f} s, {peak - baseline:.0f} MB more ({peak / baseline:.2f}x)")


if __name__ == "__main__":
    asyncio.run(main())
