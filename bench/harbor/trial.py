"""Checks the adapter: has Harbor run the small task beside this file, with a scripted model and a Docker of its own.

Usage: .venv/bin/python -m bench.harbor.trial HARBOR COMPOSE [--user USER]

HARBOR is that command, and COMPOSE is the file of Docker's compose plugin. It takes root, as the tests' Docker does.
"""

import argparse
import asyncio
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from core.settings.environment import Settings
from sandboxes.providers.local.image import image_path
from tests.engines.docker import DockerEngine
from tests.fakes.model import FakeModel, done, keys, run
from tests.support import ROOT, shared_variables

IMAGE = "localhost/shellhand-harbor:1"
CERTIFICATES = "/etc/host-certificates.pem"


def make_image(engine: DockerEngine, user: str) -> None:
    prepare = "useradd -m -s /bin/bash agent && install -d -o agent /app"
    engine.docker("run", "--network=none", "--name=draft", engine.image, "sh", "-c", prepare)
    variables = f"GREETING=hello PORT=http PIP_CERT={CERTIFICATES} SSL_CERT_FILE={CERTIFICATES}"
    engine.docker("commit", f"-cENV {variables}", "-cWORKDIR /app", f"-cUSER {user}", "draft", IMAGE)


async def run_harbor(options: argparse.Namespace, engine: DockerEngine, folder: Path) -> None:
    plugins = folder / "client/cli-plugins"
    plugins.mkdir(parents=True)
    shutil.copy(options.compose, plugins / "docker-compose")
    async with FakeModel() as model:
        model.script(keys(r"echo $GREETING > greeting.txt\n"), run("python3 -m http.server -b 127.0.0.1 8719 &>log &"))
        model.script(run("until curl -s 127.0.0.1:8719/greeting.txt; do sleep 0.1; done"), done("It is served."))
        variables = {"DOCKER_HOST": engine.host, "DOCKER_CONFIG": str(plugins.parent), "PYTHONPATH": str(ROOT)}
        variables |= {"ANTHROPIC_BASE_URL": model.origin, "ANTHROPIC_API_KEY": model.anthropic.key}
        variables |= {"HARBOR_TELEMETRY": "off", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        agent = ["-a", "bench.harbor.agent:Shellhand", "-m", "anthropic/claude-sonnet-5-6"]
        places = ["-p", Path(__file__).with_name("task"), "-o", folder / "jobs"]
        harbor = await asyncio.create_subprocess_exec(
            options.harbor, "run", *agent, *places, env=os.environ | variables
        )
        await harbor.wait()
        if model.requests:
            print(model.requests[0].facts)


def main(options: argparse.Namespace, folder: Path) -> bool:
    rootfs = image_path(Settings.parse(shared_variables()))
    with DockerEngine(rootfs, folder / "engine", own_network=False) as engine:
        make_image(engine, options.user)
        asyncio.run(run_harbor(options, engine, folder))
    [result] = (json.loads(file.read_bytes()) for file in folder.glob("jobs/*/*/result.json"))
    print(json.dumps({name: result[name] for name in ("agent_result", "verifier_result", "exception_info")}, indent=2))
    return result["verifier_result"] == {"rewards": {"reward": 1}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harbor", type=Path)
    parser.add_argument("compose", type=Path)
    parser.add_argument("--user", choices=["root", "agent"], default="root", help="The image's USER.")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(parser.parse_args(), Path(scratch)) else 1)
