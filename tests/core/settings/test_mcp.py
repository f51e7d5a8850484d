import pytest

from core.errors import SettingsError
from core.settings.channels import Audience, Channels

URL = 'url = "https://mcp.example.com/mcp"\n'


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("", "needs either command"),
        (URL + 'command = "a"', "needs either command"),
        ('command = "a"\ntoken_env = "TOKEN"', "only with url"),
        ('command = "npx\u00a0server"', "no-break spaces"),
        ('url = "https://me:word@mcp.example.com"', "can't hold a password"),
        (URL + '[defaults]\nmcp = ["other"]', "The MCP servers are: tickets"),
    ],
)
def test_a_wrong_table_names_its_cause(table, problem):
    with pytest.raises(SettingsError, match=problem):
        Channels.parse(f"[mcp.tickets]\n{table}")


def test_an_unlisted_private_channel_gets_no_server():
    channels = Channels.parse(f'[mcp.tickets]\n{URL}[defaults]\nmcp = "tickets"')
    channels.audiences["slack:D1"] = Audience(is_private=True)
    assert (channels["slack:C1"].mcp, channels["slack:D1"].mcp) == (("tickets",), ())
