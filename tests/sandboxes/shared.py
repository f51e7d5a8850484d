"""A sandbox that many tests use in turn, since starting one and connecting to it costs more than most tests do."""

import shutil

from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.pool import SandboxPool
from tests.sandboxes.hands import Hands
from tests.support import shared_variables

_CACHE = shared_variables()  # Read now, since each test moves HOME and the cache is found by it.

# This does not use `stop`, so that a fault there fails only the tests of `stop`.
_CLEAN_UP = r"""
until [[ $is_clean ]]; do
  is_clean=1
  for process in /proc/[0-9]*; do
    read -r pid name state _ 2>/dev/null <$process/stat || continue
    [[ $pid == 1 || $pid == $$ || $name == '(sshd'* || $name == '(shellhand)' || $state == Z ]] && continue
    kill -9 $pid 2>/dev/null
    is_clean=
  done
done
GLOBIGNORE=~/.bashrc:~/.profile:~/.local:~/.shellhand-folders
rm -rf ~/* /tmp/* ~/.local/state/shellhand/*/{terminal,threads}
"""


class SharedSandbox:
    def __init__(self, folder, defaults, **variables):
        self._home = folder / "home"
        self._defaults = defaults
        self._variables = {**_CACHE, "SHELLHAND_HOME": str(self._home), **variables}
        self._pools = []
        self.sandbox = self.open_again().sandbox

    def open_again(self, defaults="", channel="console:test", **variables):
        """Stands for another start of the bot, with a connection of its own until the test ends."""
        settings = Settings.parse(self._variables | variables)
        pool = SandboxPool(settings, Channels.parse(f"[defaults]\n{self._defaults}{defaults}"))
        self._pools.append(pool)
        return Hands(pool.get(channel))

    async def clean_up(self):
        """Leaves the next test no program, terminal or thread, and nothing new in the home folder or in /tmp."""
        while len(self._pools) > 1:
            await self._pools.pop().close()
        await Hands(self.sandbox, "clean-up").output(_CLEAN_UP)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for pool in self._pools:
            await pool.close()
        for egress in self._home.glob("sandboxes/*/egress"):
            shutil.rmtree(egress)  # A local sandbox then ends itself. The other kinds end with their host or engine.
