"""The servers of the fake Discord, with their people, channels and messages, in the shapes that Discord sends."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from discord.utils import snowflake_time, time_snowflake

from tests.fakes.chat import BOT, ChatMessage

TOKEN = "test-discord-token"
GUILD, OTHER_GUILD, BOT_ROLE, OPS_ROLE, MANAGER_ROLE = "100", "101", "110", "111", "112"
CHANNELS = {"C1": "201", "C2": "202", "FORUM": "203", "ELSEWHERE": "204", "D1": "205", "HIDDEN": "206", "VOICE": "207"}
IDS = {
    BOT: "300",
    "UALICE": "301",
    "UBOB": "302",
    "UCAROL": "303",
    "UGUEST": "304",
    "UOUTSIDER": "305",
    "UOTHERBOT": "306",
    "UDAVE": "307",
}
EMOJI = {"white_check_mark": "✅", "x": "❌", "eyes": "👀", "black_square_for_stop": "⏹️", "octagonal_sign": "🛑"}
EMOJI |= {"+1::skin-tone-4": "👍🏽", "repeat": "🔁"}
EMOJI |= {name: f"{number}\ufe0f\u20e3" for number, name in enumerate(["one", "two", "three", "four"], 1)}
TAGS = {"bug": "501", "urgent": "502"}
REPLY, THREAD_STARTER = 19, 21
_WHEN = "2030-01-01T00:00:00+00:00"
_MANAGE_SERVER, _VIEW_CHANNEL = 1 << 5, 1 << 10
_READ_HISTORY = 1 << 16
_HAS_THREAD = 1 << 5


def user(name):
    is_bot = name in (BOT, "UOTHERBOT")
    person = {"id": IDS[name], "username": name[1:].lower(), "discriminator": "0", "avatar": None, "bot": is_bot}
    return {**person, "global_name": None, "public_flags": 0, "flags": 0}


def member(name):
    """Alice owns the servers, Bob and Carol may manage one, and Dave has only joined."""
    roles = {BOT: [BOT_ROLE], "UBOB": [OPS_ROLE, MANAGER_ROLE], "UCAROL": [MANAGER_ROLE]}.get(name, [])
    return {"user": user(name), "roles": roles, "joined_at": _WHEN, "flags": 0, "pending": name == "UGUEST"}


def as_read(content):
    """Returns what a reader sees: code as it is, and prose without its escapes and marks."""
    names = {number: name[1:].lower() for name, number in IDS.items()} | {OPS_ROLE: "ops", GUILD: "everyone"}

    def prose(text):
        text = re.sub(r"<@&?(\d+)>", lambda found: f"@{names[found[1]]}", re.sub(r"(?m)^(?:-#|#+) ", "", text))
        return re.sub(r"https?://[^\s\\*]+|\\([^\w\s]|_)|\*+", lambda m: m[0] if m[0][0] == "h" else m[1] or "", text)

    pieces = re.split(r"```(?:[\w+-]*\n)?(.*?)\n?```", content, flags=re.DOTALL)
    return "".join(piece.replace("\u200b", "") if index % 2 else prose(piece) for index, piece in enumerate(pieces))


@dataclass
class Message(ChatMessage):
    id: str
    channel: str
    user: str
    content: str
    extra: dict = field(default_factory=dict)
    reply_to: "Message | None" = None
    file: tuple | None = None
    can_ping_or_unfurl: bool = False
    notified: frozenset = frozenset()
    reactions: dict = field(default_factory=lambda: defaultdict(list))

    @property
    def whole(self):
        return as_read(self.content)


class Servers:
    def __init__(self):
        super().__init__()
        self.threads = {}  # A thread's id maps to its parent channel's.
        self.thread_details = defaultdict(dict)
        self.permissions_of_everyone = _VIEW_CHANNEL
        self.permissions = 309237746752
        self.archived = set()
        self.locked_out = set()
        self.private_threads = set()
        self.thread_members = defaultdict(set)
        self.resolves_replies = True  # Discord may leave `referenced_message` out.
        self.link_epoch = 0  # Only the links to files that were signed in this epoch work.
        self._serials = itertools.count(step=2)  # An odd id is left for the opening message of each thread.

    def new_id(self, at=None):
        """An id holds its time."""
        return str(time_snowflake(at or datetime.now(UTC)) + next(self._serials))

    def guild_of(self, channel):
        if channel == CHANNELS["D1"]:
            return {}
        return {"guild_id": OTHER_GUILD if channel == CHANNELS["ELSEWHERE"] else GUILD}

    def message_json(self, message, with_target=True):
        reactions = [
            {"emoji": {"id": None, "name": EMOJI[name]}, "count": len(message.reactions[name]), "me": False}
            for name in message.emoji
        ]
        data = {
            "id": message.id,
            "channel_id": message.channel,
            "type": 0,
            "content": message.content,
            "author": user(message.user),
            "mentions": [user(name) for name, number in IDS.items() if f"<@{number}>" in message.content],
            "mention_roles": re.findall(r"<@&(\d+)>", message.content),
            "timestamp": snowflake_time(int(message.id)).isoformat(),
            "edited_timestamp": None,
            "attachments": [],
            "embeds": [],
            "components": [],
            "flags": 0,
            "pinned": False,
            "tts": False,
            "mention_everyone": False,
            "reactions": reactions,
            **(self._reference(message.reply_to, with_target) if message.reply_to else {}),
            **message.extra,
        }
        if message.id in self.threads and message.channel != message.id:
            data |= {"flags": data["flags"] | _HAS_THREAD, "thread": self.thread_json(message.id)}
        return self._signed(data)

    def thread_json(self, number):
        last = self._last_message_id(number)
        about = {
            "archived": number in self.archived,
            "auto_archive_duration": 1440,
            "archive_timestamp": snowflake_time(int(last or number)).isoformat(),
            "locked": False,
        }
        return {
            "id": number,
            "guild_id": GUILD,
            "parent_id": self.threads[number],
            "type": 12 if number in self.private_threads else 11,
            "name": "t",
            "owner_id": IDS[BOT],
            "last_message_id": last,
            "thread_metadata": about,
            "message_count": 0,
            "member_count": 1,
            "flags": 0,
            **self.thread_details[number],
        }

    def guild_json(self, guild):
        kinds = {"C1": 0, "C2": 0, "FORUM": 15, "HIDDEN": 0, "VOICE": 2} if guild == GUILD else {"ELSEWHERE": 0}
        threads = [each for each in self.threads if guild == GUILD and each not in self.archived]
        return {
            **self.guild_summary(guild),
            "owner_id": IDS["UALICE"],
            "unavailable": False,
            "channels": [self._channel_json(name, kind) for name, kind in kinds.items()],
            "threads": [self.thread_json(each) for each in threads],
            "roles": self.roles_json(guild),
            "members": [member(BOT)],
        }

    def guild_summary(self, guild):
        return {"id": guild, "name": "Test server" if guild == GUILD else "Other server"}

    def roles_json(self, guild):
        def role(number, name, permissions=0, **more):
            return {"id": number, "name": name, "permissions": str(permissions), "position": 0, "colors": {}, **more}

        own = role(BOT_ROLE, "shellhand", self.permissions, managed=True, tags={"bot_id": IDS[BOT]})
        others = (
            [role(OPS_ROLE, "ops", _READ_HISTORY), role(MANAGER_ROLE, "managers", _MANAGE_SERVER)]
            if guild == GUILD
            else []
        )
        return [role(guild, "@everyone", self.permissions_of_everyone), own, *others]

    def _channel_json(self, name, kind):
        hidden = [{"id": GUILD, "type": 0, "allow": "0", "deny": str(_VIEW_CHANNEL)}]
        hidden.append({"id": BOT_ROLE, "type": 0, "allow": str(_VIEW_CHANNEL), "deny": "0"})
        tags = [
            {"id": number, "name": tag, "moderated": False, "emoji_id": None, "emoji_name": None}
            for tag, number in TAGS.items()
        ]
        details = {
            "HIDDEN": {"permission_overwrites": hidden},
            "FORUM": {"available_tags": tags},
            "VOICE": {"bitrate": 64000, "user_limit": 0},
        }
        channel = {"id": CHANNELS[name], "name": name.lower(), "type": kind, "position": 0}
        return {**channel, "last_message_id": self._last_message_id(CHANNELS[name]), **details.get(name, {})}

    def _last_message_id(self, place):
        return next((each.id for each in reversed(self.messages) if each.channel == place), None)

    def _reference(self, target, with_target):
        where = {"type": 0, "message_id": target.id, "channel_id": target.channel, **self.guild_of(target.channel)}
        data = {"type": REPLY, "message_reference": where}
        if with_target and self.resolves_replies:
            exists = target in self.messages
            data["referenced_message"] = self.message_json(target, with_target=False) if exists else None
        return data

    def _signed(self, data):
        """Each payload has fresh links to its files."""
        if isinstance(data, dict):
            return {key: self._signed(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._signed(value) for value in data]
        is_link = isinstance(data, str) and data.startswith(f"{self.origin}/attachments/")
        return f"{data}?ex={self.link_epoch}&hm=signature&" if is_link else data
