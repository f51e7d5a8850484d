"""Discord's REST API and gateway, with its documented limits, and faults on request."""

import itertools
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web
from discord.utils import time_snowflake

from tests.fakes.chat import BOT, LOSE_REPLY, ChatMessage, FakeChat
from tests.support import until

TOKEN = "test-discord-token"
GUILD, OTHER_GUILD, BOT_ROLE, OPS_ROLE, MANAGER_ROLE = "100", "101", "110", "111", "112"
CHANNELS = {"C1": "201", "C2": "202", "FORUM": "203", "ELSEWHERE": "204", "D1": "205", "HIDDEN": "206"}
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
EMOJI |= {"+1::skin-tone-4": "👍🏽"}
_NAMES = {character: name for name, character in EMOJI.items()}
_WHEN = "2030-01-01T00:00:00+00:00"
_SUPPRESS_EMBEDS, _MESSAGE_CONTENT = 4, 1 << 15
_MANAGE_SERVER, _VIEW_CHANNEL, _CONTENT_ALLOWED = 1 << 5, 1 << 10, 1 << 19


class RefusedError(Exception):
    def __init__(self, status, code):
        self.status, self.code = status, code


def reply(body, status=200, **headers):
    """discord.py wants this very content type, with no charset."""
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json", **headers}
    )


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
    names = {number: name[1:].lower() for name, number in IDS.items()} | {OPS_ROLE: "ops"}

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
    file: tuple | None = None
    can_ping_or_unfurl: bool = False
    reactions: dict = field(default_factory=lambda: defaultdict(list))

    @property
    def whole(self):
        return as_read(self.content)


class FakeDiscord(FakeChat):
    platform, mention, reconnect_code = "discord", f"<@{IDS[BOT]}>", 4000

    def __init__(self):
        super().__init__()
        self.threads = {}  # A thread's id maps to its parent channel's.
        self.permissions_of_everyone = _VIEW_CHANNEL
        self.permissions = 309237746752
        self.archived = set()
        self.locked_out = set()
        self.private_threads = set()
        self.allows_message_content = True
        self.logins = 0
        self.logins_left = 1000
        self._nonces = {}
        self._events = []
        self._ids = itertools.count(time_snowflake(datetime.now(UTC)))

    def routes(self):
        return [
            web.get("/gateway", self._gateway),
            web.get("/files/{id}", self._download),
            web.route("*", "/api/v10/{path:.*}", self._api),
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
            "lost reply": lambda: LOSE_REPLY,
        }[kind]()

    # What people do

    def write(self, text, *, user="UALICE", channel="C1", thread=None, files=None, **extra):
        number, place = str(next(self._ids)), CHANNELS[channel]
        if thread:
            place = self._thread_of(thread)
            if place != CHANNELS["D1"]:
                self.threads.setdefault(place, thread.channel)
        elif channel == "FORUM":
            self.threads[number], place = place, number
        attachments = []
        for name, data in (files or {}).items():
            self.downloads[file := str(next(self._ids))] = data
            url = f"{self.origin}/files/{file}"
            attachments.append({"id": file, "filename": name, "size": len(data), "url": url, "proxy_url": url})
        self.messages.append(Message(number, place, user, text, {"attachments": attachments, **extra}))
        return self.messages[-1]

    def attachment(self, message):
        return message.extra["attachments"][0]

    async def announce(self, message):
        in_guild = self._guild_of(message.channel)
        details = {**in_guild, "member": member(message.user)} if in_guild else {}
        await self._dispatch("MESSAGE_CREATE", {**self._json(message), **details})

    async def react(self, message, name, user="UALICE"):
        message.reactions[name].append(user)
        details = {"member": member(user)} if self._guild_of(message.channel) else {}
        await self._dispatch("MESSAGE_REACTION_ADD", {**self._reaction(message, name, user), **details})

    async def unreact(self, message, name, user="UALICE"):
        message.reactions[name].remove(user)
        await self._dispatch("MESSAGE_REACTION_REMOVE", self._reaction(message, name, user))

    def remove_bot_from(self, channel):
        self.locked_out.add(CHANNELS[channel])

    def open_private_thread(self):
        """Returns a stand-in to pass as `thread=`, since a private thread grows from no message."""
        self.threads[number := str(next(self._ids))] = CHANNELS["C1"]
        self.private_threads.add(number)
        return Message(number, number, "UALICE", "")

    async def delete_thread(self, question):
        parent = self.threads.pop(question.id)
        await self._dispatch("THREAD_DELETE", {"id": question.id, "guild_id": GUILD, "parent_id": parent, "type": 11})

    def is_in_thread(self, message, other):
        return message.channel == self._thread_of(other)

    def _thread_of(self, message):
        return message.channel if message.channel in (*self.threads, CHANNELS["D1"]) else message.id

    def _guild_of(self, channel):
        if channel == CHANNELS["D1"]:
            return {}
        return {"guild_id": OTHER_GUILD if channel == CHANNELS["ELSEWHERE"] else GUILD}

    def _reaction(self, message, name, user):
        where = {"channel_id": message.channel, "message_id": message.id, **self._guild_of(message.channel)}
        return {**where, "user_id": IDS[user], "emoji": {"id": None, "name": EMOJI[name]}, "type": 0, "burst": False}

    def _json(self, message):
        mentions = [user(name) for name, number in IDS.items() if f"<@{number}>" in message.content]
        reactions = [
            {"emoji": {"id": None, "name": EMOJI[name]}, "count": len(message.reactions[name]), "me": False}
            for name in message.emoji
        ]
        return {
            "id": message.id,
            "channel_id": message.channel,
            "type": 0,
            "content": message.content,
            "author": user(message.user),
            "mentions": mentions,
            "mention_roles": re.findall(r"<@&(\d+)>", message.content),
            "timestamp": _WHEN,
            "edited_timestamp": None,
            "attachments": [],
            "embeds": [],
            "components": [],
            "flags": 0,
            "pinned": False,
            "tts": False,
            "mention_everyone": False,
            "reactions": reactions,
            **message.extra,
        }

    # The gateway

    async def _dispatch(self, kind, data):
        await until(lambda: self.sockets)
        self._events.append({"op": 0, "s": len(self._events) + 1, "t": kind, "d": data})
        await self.sockets[-1].send_json(self._events[-1])

    async def _gateway(self, request):
        if not self.accepts_sockets:
            raise web.HTTPServiceUnavailable
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        try:
            async for frame in socket:
                await self._on_frame(socket, **json.loads(frame.data))
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket

    async def _on_frame(self, socket, op, d):
        if op == 2:
            self.logins += 1
        if op == 1:
            await socket.send_json({"op": 11})
        elif op == 2 and d["intents"] & _MESSAGE_CONTENT and not self.allows_message_content:
            await socket.close(code=4014)
        elif op == 2:
            guilds = [{"id": guild, "unavailable": True} for guild in (GUILD, OTHER_GUILD)]
            session = {"session_id": "s", "resume_gateway_url": self.variables["DISCORD_GATEWAY_URL"]}
            events = [("READY", {"user": user(BOT), "guilds": guilds, **session})]
            for kind, data in events + [("GUILD_CREATE", self._guild(guild)) for guild in (GUILD, OTHER_GUILD)]:
                await socket.send_json({"op": 0, "s": len(self._events), "t": kind, "d": data})
            self.sockets.append(socket)
        elif op == 6:
            for event in [*self._events[d["seq"] :], {"op": 0, "s": len(self._events), "t": "RESUMED", "d": {}}]:
                await socket.send_json(event)
            self.sockets.append(socket)

    def _guild(self, guild):
        kinds = {"C1": 0, "C2": 0, "FORUM": 15, "HIDDEN": 0} if guild == GUILD else {"ELSEWHERE": 0}
        channels = [
            {"id": CHANNELS[name], "name": name.lower(), "type": kind, "position": 0} for name, kind in kinds.items()
        ]
        if guild == GUILD:
            channels[-1]["permission_overwrites"] = [{"id": GUILD, "type": 0, "allow": "0", "deny": str(_VIEW_CHANNEL)}]
        name = "Test server" if guild == GUILD else "Other server"
        return {
            "id": guild,
            "name": name,
            "owner_id": IDS["UALICE"],
            "unavailable": False,
            "channels": channels,
            "roles": self._roles(guild),
            "members": [member(BOT)],
        }

    def _roles(self, guild):
        def role(number, name, permissions=0, **more):
            return {"id": number, "name": name, "permissions": str(permissions), "position": 0, "colors": {}, **more}

        own = role(BOT_ROLE, "shellhand", self.permissions, managed=True, tags={"bot_id": IDS[BOT]})
        others = [role(OPS_ROLE, "ops"), role(MANAGER_ROLE, "managers", _MANAGE_SERVER)] if guild == GUILD else []
        return [role(guild, "@everyone", self.permissions_of_everyone), own, *others]

    # REST

    async def _download(self, request):
        assert "Authorization" not in request.headers
        return web.Response(body=self.downloads[request.match_info["id"]])

    async def _api(self, request):
        path, body, file = request.match_info["path"], {}, None
        if request.content_type == "multipart/form-data":
            form = await request.post()
            body, file = json.loads(form["payload_json"]), (form["files[0]"].filename, form["files[0]"].file.read())
        elif request.can_read_body:
            body = await request.json()
        kind, handler, arguments = self._route(request.method, path)
        fault = self.faults[kind].pop(0) if self.faults[kind] else None
        if isinstance(fault, web.Response):
            return fault
        try:
            if request.headers.get("Authorization") != f"Bot {TOKEN}":
                raise RefusedError(401, 0)
            result = handler(*arguments, body=body, file=file, query=request.query)
        except RefusedError as error:
            return reply({"message": "Refused", "code": error.code}, error.status)
        self.calls.append((f"{request.method} /{path}", body, result))
        if fault is LOSE_REPLY:
            request.transport.abort()
        return web.Response(status=204) if result is None else reply(result)

    def _route(self, method, path):
        one = r"channels/(\d+)/messages/(\d+)"
        routes = {
            "GET users/@me": ("login", lambda **_: user(BOT)),
            "GET oauth2/applications/@me": ("login", self._application),
            "GET users/@me/guilds": ("guilds", lambda **_: self._guilds_joined()),
            "GET gateway/bot": ("gateway", self._gateway_facts),
            r"GET guilds/(\d+)/roles": ("roles", lambda guild, **_: self._roles(guild)),
            r"GET guilds/(\d+)/members/(\d+)": ("member", self._member),
            r"GET channels/(\d+)": ("channel", self._thread),
            r"GET channels/(\d+)/messages": ("history", self._history),
            r"POST channels/(\d+)/messages": ("post", self._post),
            f"GET {one}": ("message", lambda *ids, **_: self._json(self._find(*ids))),
            f"PATCH {one}": ("edit", self._edit),
            f"POST {one}/threads": ("thread", self._open_thread),
            f"PUT {one}/reactions/([^/]+)/@me": ("react", self._react),
            f"DELETE {one}/reactions/([^/]+)/@me": ("unreact", self._unreact),
            f"GET {one}/reactions/([^/]+)": ("reactors", self._reactors),
        }
        for pattern, (kind, handler) in routes.items():
            if found := re.fullmatch(pattern, f"{method} {path}"):
                return kind, handler, found.groups()
        raise web.HTTPNotFound

    def _guilds_joined(self):
        return [{"id": GUILD, "name": "Test server"}, {"id": OTHER_GUILD, "name": "Other server"}]

    def _gateway_facts(self, **_):
        limit = {"total": 1000, "remaining": self.logins_left - self.logins, "reset_after": 14_400_000}
        url = self.variables["DISCORD_GATEWAY_URL"]
        return {"url": url, "shards": 1, "session_start_limit": {**limit, "max_concurrency": 1}}

    def _application(self, **_):
        flags = {"bot_public": False, "bot_require_code_grant": False}
        flags["flags"] = _CONTENT_ALLOWED if self.allows_message_content else 0
        return {
            "id": "400",
            "name": "shellhand",
            "description": "",
            "icon": None,
            "owner": user("UALICE"),
            "verify_key": "k",
            **flags,
        }

    def _member(self, guild, number, **_):
        name = next(name for name, known in IDS.items() if known == number)
        if name == "UOUTSIDER":
            raise RefusedError(404, 10007)
        return member(name)

    def _thread(self, number, **_):
        self._check_access(number)
        about = {
            "archived": number in self.archived,
            "auto_archive_duration": 1440,
            "archive_timestamp": _WHEN,
            "locked": False,
        }
        counts = {"message_count": 0, "member_count": 1, "owner_id": IDS[BOT], "flags": 0}
        return {
            "id": number,
            "guild_id": GUILD,
            "parent_id": self.threads[number],
            "type": 12 if number in self.private_threads else 11,
            "name": "t",
            "thread_metadata": about,
            **counts,
        }

    def _history(self, channel, query, **_):
        self._check_access(channel)
        before = int(query.get("before", 2**63))
        found = [
            self._json(each) for each in reversed(self.messages) if each.channel == channel and int(each.id) < before
        ]
        return found[: int(query["limit"])]

    def _post(self, channel, body, file, **_):
        self._check_access(channel)
        self._check_content(body, file)
        self.archived.discard(channel)
        if not (body.get("enforce_nonce") and body["nonce"] in self._nonces):
            can_unfurl = not body.get("flags", 0) & _SUPPRESS_EMBEDS
            message = Message(str(next(self._ids)), channel, BOT, body.get("content") or "", file=file)
            message.can_ping_or_unfurl = can_unfurl or body.get("allowed_mentions") != {"parse": []}
            self.messages.append(message)
            self._nonces[body["nonce"]] = message
        return self._json(self._nonces[body["nonce"]])

    def _edit(self, channel, number, body, **_):
        message = self._find(channel, number, changing=True)
        self._check_content(body, None)
        message.content = body["content"]
        message.can_ping_or_unfurl |= body.get("allowed_mentions") != {"parse": []} or "flags" in body
        return self._json(message)

    def _open_thread(self, channel, number, body, **_):
        self._find(channel, number)
        if number in self.threads:
            raise RefusedError(400, 160004)
        if not self.permissions & 1 << 35:
            raise RefusedError(403, 50013)
        if not 1 <= len(body["name"]) <= 100:
            raise RefusedError(400, 50035)
        self.threads[number] = channel
        return self._thread(number)

    def _react(self, channel, number, emoji, **_):
        users = self._find(channel, number, changing=True).reactions[_NAMES[emoji]]
        if BOT not in users:
            users.append(BOT)

    def _unreact(self, channel, number, emoji, **_):
        users = self._find(channel, number, changing=True).reactions[_NAMES[emoji]]
        users[:] = [name for name in users if name != BOT]

    def _reactors(self, channel, number, emoji, **_):
        return [user(name) for name in self._find(channel, number).reactions[_NAMES[emoji]]]

    def _check_access(self, channel):
        if channel not in (*CHANNELS.values(), *self.threads):
            raise RefusedError(404, 10003)
        if self.threads.get(channel, channel) in self.locked_out:
            raise RefusedError(403, 50001)

    def _check_content(self, body, file):
        content = body.get("content") or ""
        if len(content) > 2000 or len(body.get("nonce", "")) > 25 or not (content.strip() or file):
            raise RefusedError(400, 50035)
        if file and len(file[1]) > 10 * 2**20:
            raise RefusedError(413, 40005)

    def _find(self, channel, number, changing=False):
        self._check_access(channel)
        if changing and channel in self.archived:
            raise RefusedError(400, 50083)
        for message in self.messages:
            if (message.channel, message.id) == (channel, number):
                return message
        raise RefusedError(404, 10008)
