"""Tells the model what its channel can reach, and with what."""

from collections.abc import Iterator, Mapping

from core.events import CheckoutEnded
from core.settings.channel_settings import ChannelSettings
from core.settings.credential_table import CredentialTable
from core.settings.network import PUBLIC, name_in_sandbox, tcp_addresses
from core.text.cutting import clip

_WRITES = {"ask": "Writes wait for approval by themselves.", "allow": "It may write.", "deny": "It may only read."}


def describe_network(settings: ChannelSettings) -> str:
    if settings.provider == "ssh":
        return "whatever the host allows"
    if not settings.network:
        return "none"
    hosts = ["public hosts" if rule == PUBLIC else rule for rule in settings.network]
    through_proxy = f"only {clip(', '.join(hosts), 400)}, through the proxy in $HTTPS_PROXY"
    direct = [f"{name_in_sandbox(host)}:{port}" for host, port in tcp_addresses(settings.network)]
    return f"{through_proxy}; plain TCP to {clip(', '.join(direct), 400)}" if direct else through_proxy


def describe_credentials(tables: Mapping[str, CredentialTable]) -> Iterator[str]:
    for table in tables.values():
        hosts = ", ".join(table.hosts)
        yield f"${table.env} is a placeholder that works in headers to {hosts}, and for git. {_WRITES[table.writes]}"


def describe_worktrees(checkout: CheckoutEnded) -> Iterator[str]:
    for tree in checkout.worktrees:
        yield f"This thread's own git worktree: {tree.folder}, on branch {tree.branch} (base: {tree.base})."
    if checkout.worktrees:
        yield (
            "For a pull request, commit on that branch. Then run `git push -u origin HEAD && gh pr create …` as one "
            "command, so that people approve once, and give its link."
        )
    for problem in checkout.problems:
        yield f"Fetching the channel's repositories failed: {problem!r}"
