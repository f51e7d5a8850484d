"""Offers `ask = "outside"`, at the end of each set-up guide."""

import re

from bots.setup_prompts import read_answer
from bots.stderr import say
from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.user_files import read_text

_OFFER = """
Before a risky command, such as deleting a folder or pushing, the bot asks for approval in the thread. It can skip that
where the command stays inside its own sandbox and can be taken back. It then still asks about all that reaches outside.
You can change this later, with ask = "outside" in the settings."""
_LINE = 'ask = "outside"'
_ANY_CHOICE = re.compile(r"^[ \t]*ask[ \t]*=", re.MULTILINE)
_DEFAULTS = re.compile(r"^[ \t]*\[[ \t]*defaults[ \t]*\].*$", re.MULTILINE)


def offer_fewer_cards(settings: Settings) -> None:
    path = settings.settings_file
    text = read_text(path) if path.exists() else ""
    if _ANY_CHOICE.search(text):
        return
    say(_OFFER)
    if read_answer("Ask less often? [y/N] ", is_secret=False).lower() not in ("y", "yes"):
        return
    changed, has_section = _DEFAULTS.subn(rf"\g<0>\n{_LINE}", text, count=1)
    if not has_section:
        changed = f"{text.rstrip()}\n\n[defaults]\n{_LINE}\n".lstrip()
    try:
        Channels.parse(changed)
        path.write_text(changed, "utf-8")
    except (OSError, SettingsError):
        say(f"{path} could not be changed. Put this under [defaults] there: {_LINE}")
    else:
        say(f"Saved in {path}.")
