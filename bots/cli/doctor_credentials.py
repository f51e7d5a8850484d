"""The part of `shellhand doctor` that checks a credential."""

from bots.app.wiring import Wiring
from core.errors import SettingsError
from core.settings.credential_secrets import read_secret
from core.settings.network import allows_public_host, lists_host
from core.text.wording import listed
from sandboxes.network.credentials.checks import name_of
from sandboxes.network.credentials.github_api import app_jwt, call_github

_MAX_LISTED = 5


async def check_credential(wiring: Wiring, label: str) -> str:
    """Only GitHub's can be tried, since no request is known to be harmless on any other host."""
    table = wiring.channels.named.credentials[label]
    users = {title: rules for title, rules in wiring.channels.all.items() if label in rules.credentials}
    if not users:
        return "no channel lists it under `credentials`"
    secret = read_secret(label, table, wiring.settings.variables)
    findings = [f'used in {listed(list(users), _MAX_LISTED)}, with writes = "{table.writes}"']
    if table.app_id:
        findings.append(f"it is the GitHub App {(await call_github(table, app_jwt(table, secret), '/app'))['name']}")
    elif table.address_for("api.github.com", 443):
        findings.append(f"it acts as {(await call_github(table, secret, '/user'))['login']}")
    for title, rules in users.items():
        for address in table.addresses if rules.network else ():
            if not (lists_host(rules.network, *address) or allows_public_host(rules.network, *address)):
                raise SettingsError(f"`network` in {title} does not allow {name_of(address)}. List it there.")
    return "; ".join(findings)
