"""Each set-up guide ends by asking for a model, if none is set."""

import re

from bots.setup_prompts import read_answer, save_variable
from bots.stderr import say
from core.settings.env_file import ENV_FILE
from core.settings.environment import LOCAL_MODEL, Settings

_QUESTION = """
The bot needs a model. Give one of these:
  an OpenAI API key
  the address of any compatible server, such as http://localhost:11434/v1
  the word local, for a small model that is too weak for real work"""


def ask_for_model(settings: Settings) -> None:
    if settings.has_chosen_model:
        return
    say(_QUESTION)
    answer = read_answer("Model (not shown): ", is_secret=True)
    if answer.lower() == LOCAL_MODEL:
        chosen = {"SHELLHAND_MODEL": LOCAL_MODEL}
    elif re.search(r"://|:\d+(?:/|$)", answer):
        name = read_answer("The model's name there: ", is_secret=False)
        key = read_answer("Its API key, if it needs one (not shown): ", is_secret=True)
        chosen = {"OPENAI_BASE_URL": answer, "SHELLHAND_MODEL": name, "OPENAI_API_KEY": key}
    else:
        chosen = {"OPENAI_API_KEY": answer}
    given = {variable: value for variable, value in chosen.items() if value}
    Settings.parse(given)  # A bad value raises here, before anything is saved.
    for variable, value in given.items():
        save_variable(variable, value)
    if not given:
        say(f"No model was given, and `serve` needs one. Put OPENAI_API_KEY in {ENV_FILE}, or SHELLHAND_MODEL=local.")
