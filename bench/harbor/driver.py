"""Usage: SHELLHAND_TASK=INSTRUCTION driver.py STATE_FOLDER

Runs in a task's container. It is `shellhand ask --json`, with the container itself as the team's own host, and with the
folder and variables that the image gives, which a login over SSH would lose.
"""

import asyncio
import os
import pwd
import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

import asyncssh
from rich.console import Console

from bots.app.logs import configure_console_logs
from bots.app.wiring import Wiring
from bots.cli.console import print_json
from bots.console.chat import ConsoleChat
from bots.console.conversation import open_conversation
from core.ports.model import ENVIRONMENT_MODEL
from core.ports.sandbox import ActionId, TaskId
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.channels_file import DEFAULTS
from core.settings.environment import Settings
from core.settings.sections import NamedTables

CHANNEL = "console:harbor"
OWN_VARIABLES = ("OPENAI_", "ANTHROPIC_", "SHELLHAND_")
NOT_THE_TASKS = (*OWN_VARIABLES, "PWD", "OLDPWD", "SHLVL", "TERM")
ALONE = "Nobody can answer a question, so finish the task yourself."


def write_prelude(home: Path) -> str:
    """Returns a command that gives a shell this process's folder and variables."""
    names = [name for name in os.environ if name.isidentifier() and not name.startswith(NOT_THE_TASKS)]
    lines = [f"export {name}={shlex.quote(os.environ[name])}" for name in names]
    (home / "prelude").write_text("\n".join([*lines, f"cd {shlex.quote(os.getcwd())}"]))
    return f". {home}/prelude"


def set_up_ssh(home: Path) -> None:
    """Each connection starts an sshd of its own on a pipe, so no port is taken from the task."""
    folder = home / ".ssh"
    folder.mkdir()
    host_key, own_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    for name, key in (("host_key", host_key), ("id_ed25519", own_key)):
        (folder / name).touch(0o600)
        key.write_private_key(folder / name)
    own_key.write_public_key(folder / "authorized_keys")
    (folder / "known_hosts").write_bytes(b"task " + host_key.export_public_key())
    sshd = f"/usr/sbin/sshd -i -f /dev/null -h {folder}/host_key -o AuthorizedKeysFile={folder}/authorized_keys"
    (folder / "config").write_text(f"Host task\n  ProxyCommand {sshd} -o StrictModes=no\n")


def wire(home: Path) -> Wiring:
    (home / "alone.md").write_text(ALONE)
    rules = ChannelSettings(
        sandbox=f"ssh://{pwd.getpwuid(os.getuid()).pw_name}@task",
        ask="never",
        network=(),  # On a host, this only takes the search away. The benchmark's solutions are on the web.
        extra_prompt=home / "alone.md",
        max_steps=1000,
        max_seconds=86_400,  # Harbor keeps the time.
        max_tokens=20_000_000,
    )
    # The task's own variables, such as PORT or DATABASE_URL, are no settings.
    variables = {name: value for name, value in os.environ.items() if name.startswith(OWN_VARIABLES)}
    settings = Settings.parse({**variables, "SHELLHAND_HOME": str(home)})
    configure_console_logs(settings.masker)
    return Wiring(settings, Channels({DEFAULTS: rules}, NamedTables()), is_attended=False)


async def solve(wiring: Wiring, instruction: str, prelude: str) -> None:
    chat = ConsoleChat(Console(quiet=True), Console(quiet=True), wiring.shared_files)
    async with (
        wiring.core() as core,
        wiring.models() as models,
        core.desk(chat, core.driver(models.get), models.get(ENVIRONMENT_MODEL).name) as desk,
        open_conversation(desk, CHANNEL, wiring.settings.shellhand_home) as conversation,
    ):
        sandbox = core.sandboxes.get(CHANNEL)
        opening = TaskId(f"{conversation.thread.id}-prelude", 1, parent=conversation.thread.id)
        await sandbox.run(ActionId(opening, 1), prelude, timeout=30)
        await sandbox.keys(ActionId(opening, 2), f"{prelude}; clear\r".encode(), wait=10)
        with desk.logs.bus.follow_all(partial(print_json, desk.logs.masker)):
            await conversation.say(instruction)
            await conversation.finish()


if __name__ == "__main__":
    own_home = Path(tempfile.mkdtemp(dir=sys.argv[1]))
    command = write_prelude(own_home)
    set_up_ssh(own_home)
    os.environ["HOME"] = str(own_home)
    os.chdir(own_home)
    asyncio.run(solve(wire(own_home), os.environ["SHELLHAND_TASK"], command))
