"""A fake Discord: what people do on it, and the faults that it has on request."""

from datetime import UTC, datetime
from urllib.parse import quote

from aiohttp import web

from tests.fakes.chat import BOT, LOSE_REPLY, FakeChat
from tests.fakes.discord_gateway import Gateway
from tests.fakes.discord_rest import Rest, reply
from tests.fakes.discord_server import CHANNELS, EMOJI, GUILD, IDS, TAGS, TOKEN, Message, Servers, member

_THREADLESS = (CHANNELS["D1"], CHANNELS["VOICE"])
_BLOCK_PAGE = "<html><h1>Blocked by policy</h1></html>"
_HAS_SNAPSHOT = 1 << 14
_SNAPSHOT_FIELDS = (
    "type",
    "content",
    "embeds",
    "attachments",
    "timestamp",
    "edited_timestamp",
    "flags",
    "mentions",
    "mention_roles",
    "sticker_items",
    "components",
)


class FakeDiscord(Servers, Gateway, Rest, FakeChat):
    platform, mention, reconnect_code = "discord", f"<@{IDS[BOT]}>", 4000

    def __init__(self):
        super().__init__()
        self.nicknames = {}
        self._unannounced = set()  # The gateway has not told of these new threads yet.

    def routes(self):
        return [
            web.get("/gateway", self.serve_gateway),
            web.get("/attachments/{id}/{name:.*}", self.serve_file),
            web.route("*", "/api/v10/{path:.*}", self.serve_api),
        ]

    @property
    def variables(self):
        gateway = f"ws://{self.host}:{self.port}/gateway"
        return {
            "DISCORD_TOKEN": TOKEN,
            "DISCORD_GUILDS": GUILD,
            "DISCORD_API_URL": f"{self.origin}/api/v10",
            "DISCORD_GATEWAY_URL": gateway,
        }

    def id_of(self, name):
        return IDS[name]

    def fault(self, kind):
        return {
            "429": lambda: reply({"message": "Slow down", "retry_after": 0.5, "global": False}, 429, Via="1.1 google"),
            "long 429": lambda: reply(
                {"message": "Slow down", "retry_after": 3600, "global": False}, 429, Via="1.1 google"
            ),
            "global 429": lambda: reply({"message": "Wait", "retry_after": 2.5, "global": True}, 429, Via="1.1 google"),
            "500": lambda: reply({"message": "Oops", "code": 0}, 503),
            "proxy's 403": lambda: web.Response(status=403, text=_BLOCK_PAGE, content_type="text/html"),
            "proxy's 200": lambda: web.Response(text=_BLOCK_PAGE, content_type="text/html"),
            "proxy's JSON": lambda: reply({"message": "Forbidden"}, 403),
            "lost reply": lambda: LOSE_REPLY,
        }[kind]()

    def write(self, text, *, user="UALICE", channel="C1", thread=None, files=None, reply_to=None, at=None, **extra):
        """Adds a message that no event tells of. `extra` holds more fields of Discord's message object."""
        number, place = self.new_id(at), CHANNELS[channel]
        if thread:
            place = self._thread_of(thread)
            if place not in (*self.threads, *_THREADLESS):
                self._open(place, thread.channel, user, name=thread.content[:40] or "Thread")
        elif channel == "FORUM":
            self._open(number, place, user, name=extra.pop("title", "A post"), tags=extra.pop("tags", ()))
            place = number
        attachments = [self.upload(name, data) for name, data in (files or {}).items()]
        self.messages.append(Message(number, place, user, text, {"attachments": attachments, **extra}, reply_to))
        return self.messages[-1]

    def upload(self, name, data):
        """Puts a file on the file host, and returns its attachment object."""
        self.downloads[number := self.new_id()] = data
        url = f"{self.origin}/attachments/{number}/{quote(name, safe='')}"
        return {"id": number, "filename": name, "size": len(data), "url": url, "proxy_url": url}

    def forwarding(self, original):
        """Returns the fields of a forward. It has no text of its own, and does not say who wrote the original."""
        whole = {**self.message_json(original), **original.extra}
        snapshot = {name: whole[name] for name in _SNAPSHOT_FIELDS if name in whole}
        source = {"type": 1, "message_id": original.id, "channel_id": original.channel, "guild_id": GUILD}
        return {"flags": _HAS_SNAPSHOT, "message_reference": source, "message_snapshots": [{"message": snapshot}]}

    def attachment(self, message):
        return message.extra["attachments"][0]

    def event_json(self, message):
        in_guild = self.guild_of(message.channel)
        data = {**self.message_json(message), **in_guild}
        if in_guild and "webhook_id" not in message.extra:
            data["member"] = {**member(message.user), "nick": self.nicknames.get(message.user)}
        return data

    async def announce(self, message):
        if message.channel in self._unannounced:
            self._unannounced.remove(message.channel)
            await self.dispatch("THREAD_CREATE", {**self.thread_json(message.channel), "newly_created": True})
        await self.dispatch("MESSAGE_CREATE", self.event_json(message))

    async def edit(self, message, text):
        message.content = text
        await self.update(message, edited_timestamp=datetime.now(UTC).isoformat())

    async def update(self, message, **fields):
        """Discord itself updates a message too, as when a link's preview is ready."""
        message.extra |= fields
        await self.dispatch("MESSAGE_UPDATE", self.event_json(message))

    async def delete(self, message):
        self.messages.remove(message)
        where = {"id": message.id, "channel_id": message.channel, **self.guild_of(message.channel)}
        await self.dispatch("MESSAGE_DELETE", where)

    def link_to(self, message):
        return f"https://discord.com/channels/{GUILD}/{message.channel}/{message.id}"

    @property
    def key(self):
        return f"discord:{CHANNELS['C1']}"

    @property
    def beginnings(self):
        """The bot's messages outside any thread."""
        return [each for each in self.messages if each.user == BOT and each.channel == CHANNELS["C1"]]

    async def alert(self, title, text="", **options):
        """As Alertmanager's bot posts one."""
        return await self.say(
            "", user="UOTHERBOT", embeds=[{"type": "rich", "title": title, "description": text}], **options
        )

    def mention_of(self, channel):
        return f"<#{CHANNELS[channel]}>"

    async def react(self, message, name, user="UALICE"):
        message.reactions[name].append(user)
        details = {"member": member(user)} if self.guild_of(message.channel) else {}
        await self.dispatch("MESSAGE_REACTION_ADD", {**self._reaction(message, name, user), **details})

    async def unreact(self, message, name, user="UALICE"):
        message.reactions[name].remove(user)
        await self.dispatch("MESSAGE_REACTION_REMOVE", self._reaction(message, name, user))

    def remove_bot_from(self, channel):
        self.locked_out.add(CHANNELS[channel])

    def open_private_thread(self):
        """Returns a stand-in to pass as `thread=`, since a private thread grows from no message."""
        self.threads[number := self.new_id()] = CHANNELS["C1"]
        self.private_threads.add(number)
        return Message(number, number, "UALICE", "")

    async def delete_thread(self, question):
        parent = self.threads.pop(question.id)
        await self.dispatch("THREAD_DELETE", {"id": question.id, "guild_id": GUILD, "parent_id": parent, "type": 11})

    def is_in_thread(self, message, other):
        return message.channel == self._thread_of(other)

    def _thread_of(self, message):
        return message.channel if message.channel in (*self.threads, *_THREADLESS) else message.id

    def _open(self, number, parent, owner, name, tags=()):
        self.threads[number] = parent
        self.thread_details[number] = {
            "name": name,
            "owner_id": IDS[owner],
            "applied_tags": [TAGS[tag] for tag in tags],
        }
        self._unannounced.add(number)

    def _reaction(self, message, name, user):
        where = {"channel_id": message.channel, "message_id": message.id, **self.guild_of(message.channel)}
        return {**where, "user_id": IDS[user], "emoji": {"id": None, "name": EMOJI[name]}, "type": 0, "burst": False}
