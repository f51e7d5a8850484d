"""What a member may do in a browser, by the settings of this moment."""

from core.ports.chat import Member
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.network import PROXY_PORT, is_own_host, tcp_addresses

NOT_A_USER = "You may no longer use shellhand in this channel."


def may_type(member: Member, settings: ChannelSettings) -> bool:
    """Typing passes no gate, so it takes the right to approve one's own action alone."""
    is_approver = member.membership.is_among(settings.who_approves, member.person)
    return is_approver and settings.approvals == 1 and settings.self_approval


def refusal_for(
    member: Member | None, channels: Channels, channel: str, port: int | None, is_team_host: bool
) -> str | None:
    """Says why the member may not see that port, or without a port the terminal."""
    settings = channels[channel]
    if not member or not member.membership.is_among(settings.users, member.person):
        return NOT_A_USER
    if not port:
        return None
    if not is_team_host:
        leads_out = port in _ways_out(channels, channel)
        return f"Port {port} leads out of the sandbox, so it has no preview." if leads_out else None
    if not may_type(member, settings):
        return "This sandbox is a team's own host, so its ports are only for those who can approve an action alone."
    return None


def _ways_out(channels: Channels, channel: str) -> set[int]:
    """Returns the ports of a sandbox's loopback at which the bot itself listens."""
    of_credentials = [address for table in channels.credentials_of(channel).values() for address in table.addresses]
    listed = tcp_addresses(channels[channel].network)
    return {PROXY_PORT, *(port for host, port in [*listed, *of_credentials] if is_own_host(host))}
