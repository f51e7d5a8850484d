"""The Slack app's manifest asks for only the scopes and events that the bot needs."""

from typing import Any

SCOPES = {
    "chat:write": "post and edit its replies",
    "channels:history": "see messages in public channels that it was added to",
    "groups:history": "see messages in private channels that it was added to",
    "im:history": "see direct messages",
    "mpim:history": "see group messages that it was added to",
    "reactions:read": "see approvals and 🛑",
    "reactions:write": "mark a question, and put ✅ and ❌ on a card",
    "files:read": "take the files that people attach",
    "files:write": "share files, and a command that is too long for its card",
    "users:read": "tell members from guests and outsiders",
}
# An app that was installed without these works too.
OPTIONAL_SCOPES = {
    "channels:read": "name public channels, list them to see what it missed, and read one that a person links",
    "groups:read": "do the same for private channels that it was added to",
    "im:read": "list its direct messages to see what it missed",
    "mpim:read": "do the same for group messages",
    "usergroups:read": "name the groups that people mention",
}
EVENTS = ["message.channels", "message.groups", "message.im", "message.mpim", "reaction_added", "reaction_removed"]


def manifest() -> dict[str, Any]:
    return {
        "display_information": {"name": "shellhand", "description": "A teammate who has a real computer."},
        "features": {
            "bot_user": {"display_name": "shellhand", "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        },
        "oauth_config": {"scopes": {"bot": [*SCOPES, *OPTIONAL_SCOPES]}},
        "settings": {"socket_mode_enabled": True, "event_subscriptions": {"bot_events": EVENTS}},
    }
