"""Names the files that this program shares with the watchdog, which runs in each sandbox that shellhand makes."""

import os
from pathlib import Path

from .state import OWN_STATE

HAS_WATCHDOG = os.path.exists("/run/shellhand/sshd_config")

INCIDENTS = Path("/dev/shm/shellhand-incidents")  # The watchdog adds a line for each limit that is reached.
LAST_USED = Path("/dev/shm/shellhand-used")  # The watchdog counts idle time from this file's last change.
STOPPED_WHILE_IDLE = Path.home() / OWN_STATE / "rested"  # If this exists, the last stop ended no work.
