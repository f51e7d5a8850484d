"""`shellhand setup slack` guides a person through creating the Slack app."""

import json
from urllib.parse import quote

from bots.setup_cards import offer_fewer_cards
from bots.setup_model import ask_for_model
from bots.setup_prompts import ask_for_token, save_variable
from bots.slack.api import web_client
from bots.slack.credentials import identify, socket_url
from bots.slack.manifest import manifest
from bots.stderr import say
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings

_STEPS = """
1. Create the app from the manifest above. This link fills it in:

   https://api.slack.com/apps?new_app=1&manifest_json={manifest}

2. Under Install App, install it to your workspace, and copy the Bot User OAuth Token (xoxb-…).
3. Under Basic Information, App-Level Tokens, make a token with connections:write, and copy it (xapp-…).
"""


def run_setup_slack() -> None:
    settings = Settings.load()
    say("Slack creates an app from a manifest, which lists what the app may do. This is shellhand's:\n")
    print(json.dumps(manifest(), indent=2), flush=True)
    compact_manifest = json.dumps(manifest(), separators=(",", ":"))
    say(_STEPS.format(manifest=quote(compact_manifest)))

    async def check_bot_token(token: str) -> None:
        async with web_client(token, settings.slack_api_url) as client:
            identity = await identify(client)
        say(identity.scope_problem or f"That is the bot of {identity.workspace}.")

    async def check_app_token(token: str) -> None:
        async with web_client(token, settings.slack_api_url) as client:
            await socket_url(client, token)
        say("That token can receive messages.")

    for variable, prefix, check in (
        ("SLACK_BOT_TOKEN", "xoxb-", check_bot_token),
        ("SLACK_APP_TOKEN", "xapp-", check_app_token),
    ):
        token = ask_for_token(variable, prefix, check)
        if not token:
            return
        save_variable(variable, token)
    ask_for_model(settings)
    offer_fewer_cards(settings)
    say(f"Saved in {ENV_FILE}. Now start or restart `shellhand serve`, and in a Slack channel: /invite @shellhand")
