"""What a credential costs: requests and a large clone, direct, through the proxy unread, and with the swap.

Usage: python -m bench.proxy [MEGABYTES]
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack
from copy import copy
from pathlib import Path

import trustme

from bench.rig import Task, peak_megabytes, print_table, rig
from sandboxes.network.certificates import trusted_certificates
from tests.fakes.api import TOKEN, FakeApi
from tests.fakes.github import TOKEN as GITHUB_TOKEN
from tests.fakes.github import FakeGitHub
from tests.fakes.model import run

ROUNDS = 11
REQUESTS = 50
CLONE_ROUNDS = 3
FILE_MEGABYTES = 10
HOSTS = {"unread": "127.0.0.2", "swapped": "127.0.0.3"}
SETTINGS = """
ask = "never"
network = ["127.0.0.2", "127.0.0.3"]
credentials = ["bench"]
[credentials.bench]
env = "API_TOKEN"
hosts = ["127.0.0.3:{api}", "127.0.0.3:{git}"]
"""


async def in_sandbox(task: Task, script: str) -> float:
    """Milliseconds by the sandbox's own clock, so that the step around the script does not count."""
    task.steps += 1
    task.reply(run(f"{timed(script)} # {task.steps}", timeout=900))
    await task.await_request()
    return milliseconds_in(task.request.decode())


async def on_host(script: str, folder: Path, ca: Path) -> float:
    variables = {"PATH": os.environ["PATH"], "CURL_CA_BUNDLE": str(ca), "GIT_SSL_CAINFO": str(ca)}
    command = ["bash", "-c", timed(script)]
    done = await asyncio.to_thread(subprocess.run, command, env=variables, cwd=folder, capture_output=True, text=True)
    return milliseconds_in(done.stdout)


def timed(script: str) -> str:
    return f"rm -rf copy; began=$(date +%s%N); {script} >/dev/null && echo took=$(($(date +%s%N) - began))=ns"


def milliseconds_in(output: str) -> float:
    return int(output.rpartition("=ns")[0].rpartition("took=")[2]) / 10**6


def fill(github: FakeGitHub, megabytes: int) -> None:
    """The pack is made beforehand, so that the server only has to send it."""
    github.git("config", "core.compression", "0")
    for number in range(megabytes // FILE_MEGABYTES):
        (github.work / f"{number}.bin").write_bytes(os.urandom(FILE_MEGABYTES * 10**6))
    github.commit({"README": ""})
    github.git("repack", "-adb", "--window=0")


async def main(megabytes: int) -> None:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ca = trustme.CA()
        ca.cert_pem.write_to_path(ca_file := folder / "ca.pem")
        # curl takes long to load the certificates that a sandbox trusts, so the direct one gets them too.
        (bundle := folder / "bundle.pem").write_bytes(trusted_certificates() + ca.cert_pem.bytes())
        apis, gits = {}, {}
        github = FakeGitHub(folder)
        github.tokens.add(TOKEN)
        fill(github, megabytes)
        for way, host in HOSTS.items():
            apis[way], gits[way] = FakeApi(ca, host), copy(github)
            apis[way].host = gits[way].host = host
            gits[way].tls = apis[way].tls
            await stack.enter_async_context(apis[way])
            await stack.enter_async_context(gits[way])
        bot = await stack.enter_async_context(rig(API_TOKEN=TOKEN, SSL_CERT_FILE=str(ca_file)))
        with (bot.folder / "shellhand.toml").open("a") as settings:
            settings.write(SETTINGS.format(api=apis["swapped"].port, git=gits["swapped"].port))
        process = await stack.enter_async_context(bot.process())
        task = await bot.task()

        async def compare(title: str, script: str, rounds: int) -> None:
            samples = defaultdict(list)
            for _ in range(rounds):
                for name, way in (
                    ("direct", "unread"),
                    ("through the proxy, unread", "unread"),
                    ("with the swap", "swapped"),
                ):
                    token = "$API_TOKEN" if way == "swapped" else GITHUB_TOKEN
                    text = script.format(api=apis[way].url, git=f"{HOSTS[way]}:{gits[way].port}", token=token)
                    samples[name].append(
                        await (on_host(text, folder, bundle) if name == "direct" else in_sandbox(task, text))
                    )
            print_table(title, samples)

        curl = 'curl -sS -H "Authorization: Bearer {token}"'
        await compare("One request", f"{curl} {{api}}", ROUNDS)
        await compare(f"{REQUESTS} requests on one connection", f"{curl} '{{api}}/[1-{REQUESTS}]'", ROUNDS)
        before = peak_megabytes(process.pid)
        clone = "git clone -q --bare https://x:{token}@{git}/acme/shop.git copy"
        await compare(f"A clone of {megabytes:,} MB", clone, CLONE_ROUNDS)
        print(f"\nThe bot's peak memory: {before:.0f} MB before the clones, {peak_megabytes(process.pid):.0f} MB after")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
