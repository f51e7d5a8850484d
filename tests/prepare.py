"""Builds the sandbox image before the tests, which then send no traffic off this machine."""

import sys

from bots.cli.progress import say
from bots.cli.wiring import Wiring
from core.channels import Channels
from core.errors import ShellhandError
from core.settings import Settings
from tests.support import shared_variables

if __name__ == "__main__":
    wiring = Wiring(Settings.parse(shared_variables()), Channels.parse(""))
    try:
        wiring.prepare_image()
        if "--model" in sys.argv:
            wiring.prepare_model()
    except ShellhandError as error:
        say(str(error))
        sys.exit(1)
