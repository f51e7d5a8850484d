"""The adapter, which runs in Harbor's own environment. It installs this checkout in the task's container."""

import asyncio
import json
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from harbor.agents.installed.base import BaseInstalledAgent, PackageSpec
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

CHECKOUT = Path(__file__).parents[2]
SOURCES = ("bots", "core", "sandboxes", "bench/harbor", "pyproject.toml", "constraints.txt", "README.md", "LICENSE")
PLACE = "/installed-agent"
EVENTS = "events.jsonl"
VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "SHELLHAND_MODEL_API"),
}
# A task may break the system's Python, so shellhand has one of its own wherever that can be downloaded.
INSTALL = f"""set -e
cd {PLACE}
mkdir -p source /run/sshd
tar xf source.tar -C source
python3 -m venv tools
tools/bin/pip install -q uv
export UV_PYTHON_INSTALL_DIR={PLACE}/python UV_SYSTEM_CERTS=1 UV_NO_CACHE=1
tools/bin/uv venv -q --managed-python --python 3.12 venv || tools/bin/uv venv -q --python '>=3.11' venv
tools/bin/uv pip install -q --python venv --constraint source/constraints.txt ./source
mkdir -m 1777 state
"""


class Shellhand(BaseInstalledAgent):
    SYSTEM_PACKAGES: ClassVar[dict[str, PackageSpec]] = BaseInstalledAgent.SYSTEM_PACKAGES | {
        "sshd": PackageSpec(
            commands=("/usr/sbin/sshd",), packages=dict.fromkeys(["apt-get", "dnf", "yum", "apk"], ("openssh-server",))
        )
    }

    @staticmethod
    def name() -> str:
        return "shellhand"

    def get_version_command(self) -> str:
        return f"{PLACE}/venv/bin/shellhand --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "tar", "tmux", "python3", "python_venv", "sshd"))
        with tempfile.NamedTemporaryFile() as file:
            with tarfile.open(file.name, "w", dereference=True) as archive:
                for name in SOURCES:
                    archive.add(CHECKOUT / name, name, filter=lambda entry: None if ".pyc" in entry.name else entry)
            await environment.upload_file(Path(file.name), f"{PLACE}/source.tar")
        await self.exec_as_root(environment, INSTALL)

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        variables = self._model_variables() | {"SHELLHAND_TASK": self.render_instruction(instruction)}
        driver = f"{PLACE}/venv/bin/python -I {PLACE}/source/bench/harbor/driver.py {PLACE}/state"
        command = f"echo $$ > {PLACE}/state/pid; exec {driver} > {self.environment_logs_dir / EVENTS}"
        try:
            await self.exec_as_agent(environment, command, env=variables)
        except asyncio.CancelledError:  # Time is up. A gentler signal would also end the servers that it has started.
            await environment.exec(f"kill -9 $(cat {PLACE}/state/pid)")
            raise

    def populate_context_post_run(self, context: AgentContext) -> None:
        usages = [event["usage"] for event in self._events() if "usage" in event]
        context.n_input_tokens = sum(usage["input_tokens"] for usage in usages)
        context.n_cache_tokens = sum(usage["cached_tokens"] for usage in usages)
        context.n_output_tokens = sum(usage["output_tokens"] for usage in usages)
        context.cost_usd = sum(usage["dollars"] for usage in usages) or None

    def _model_variables(self) -> dict[str, str]:
        provider, _, name = (self.model_name or "").partition("/")
        if provider not in VARIABLES or not name:
            raise ValueError("Give -m anthropic/NAME or -m openai/NAME. For another server, set OPENAI_BASE_URL too.")
        found = {variable: self._get_env(variable) for variable in VARIABLES[provider]}
        return {variable: value for variable, value in found.items() if value} | {"SHELLHAND_MODEL": name}

    def _events(self) -> list[dict[str, Any]]:
        """A run that was cut off may have left no file, or half a line."""
        events = []
        with suppress(FileNotFoundError, ValueError), (self.logs_dir / EVENTS).open(encoding="utf-8") as lines:
            for line in lines:
                events.append(json.loads(line))
        return events
