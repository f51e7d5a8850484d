"""Asks for a model where none is set: at the end of each set-up guide, and before the small one is downloaded."""

import re
import sys

from bots.setup_prompts import read_answer, save_variable
from bots.stderr import say
from core.errors import SettingsError
from core.models.local.running import find_running_models
from core.settings.channels import Channels
from core.settings.env_file import ENV_FILE
from core.settings.environment import KEY_VARIABLES, LOCAL_MODEL, Settings

_QUESTION = """
The bot needs a model. Give one of these:
  an OpenAI or Anthropic API key
  the address of any compatible server, such as http://localhost:11434/v1
  the word local, for a small model that is too weak for real work"""


def ask_for_model(settings: Settings) -> None:
    if settings.has_chosen_model or Channels.load(settings.shellhand_config).model_labels_in_use:
        return
    if offer_running_model():
        return
    say(_QUESTION)
    answer = read_answer("Model (not shown): ", is_secret=True)
    if answer.lower() == LOCAL_MODEL:
        chosen = {"SHELLHAND_MODEL": LOCAL_MODEL}
    elif re.search(r"://|:\d+(?:/|$)", answer):
        name = read_answer("The model's name there: ", is_secret=False)
        key = read_answer("Its API key, if it needs one (not shown): ", is_secret=True)
        chosen = {"OPENAI_BASE_URL": answer, "SHELLHAND_MODEL": name, "OPENAI_API_KEY": key}
    elif answer.startswith("sk-ant-"):
        chosen = {"ANTHROPIC_API_KEY": answer}
    else:
        chosen = {"OPENAI_API_KEY": answer}
    if given := {variable: value for variable, value in chosen.items() if value}:
        _save(given)
    else:
        say(f"No model was given, and `serve` needs one. Put {KEY_VARIABLES} in {ENV_FILE}, or SHELLHAND_MODEL=local.")


def offer_running_model() -> bool:
    """Returns whether one was chosen and saved. With no terminal to ask on, it only says how to choose one."""
    models = find_running_models()
    if not models:
        return False
    say("These models are already on this machine:")
    for number, model in enumerate(models, 1):
        say(f"  {number}. {model.name} ({model.server})")
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        first = models[0]
        say(f"To use the first, put OPENAI_BASE_URL={first.url} and SHELLHAND_MODEL={first.name} in {ENV_FILE}.")
        return False
    choices = {str(number): model for number, model in enumerate(models, 1)} | dict.fromkeys(["", "y"], models[0])
    print("Use which? Enter takes the first, and n none: ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer or answer.strip().lower() in ("n", "no", "none"):
        return False
    chosen = choices.get(answer.strip().lower())
    if not chosen:
        raise SettingsError(f"That is no number from 1 to {len(models)}, so nothing was saved. Run this again.")
    _save({"OPENAI_BASE_URL": chosen.url, "SHELLHAND_MODEL": chosen.name})
    say(f"Saved in {ENV_FILE}.")
    return True


def _save(variables: dict[str, str]) -> None:
    Settings.parse(variables)  # A bad value raises here, before anything is saved.
    for variable, value in variables.items():
        save_variable(variable, value)
