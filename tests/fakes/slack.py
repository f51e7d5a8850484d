"""Slack's Web API and Socket Mode, with its documented limits, and faults on request."""

import asyncio
import itertools
import json
import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from bots.slack.manifest import OPTIONAL_SCOPES, SCOPES
from tests.fakes.chat import BOT, LOSE_REPLY, ChatMessage, FakeChat
from tests.fakes.slack_shapes import typed
from tests.support import until

TEAM, CHANNEL = "T1", "C1"
BOT_TOKEN, APP_TOKEN = "xoxb-test-bot", "xapp-test-app"
_CHANNEL_TYPES = {"D1": "im", "G1": "mpim", "HIDDEN": "group"}
CHANNEL_NAMES = {"C1": "general", "C2": "ops"}
USERS = {
    "UALICE": {"name": "alice"},
    "UBOB": {"name": "bob", "tz": "Asia/Tokyo"},
    "UCAROL": {"name": "carol"},
    "UGUEST": {"name": "guest", "is_restricted": True},
    "UOUTSIDER": {"name": "outsider", "team_id": "T2"},
    "UOTHERBOT": {"name": "otherbot", "is_bot": True},
    BOT: {"name": "shellhand", "is_bot": True},
}


class RefusedError(Exception):
    pass


@dataclass
class Message(ChatMessage):
    channel: str
    ts: str
    fields: dict
    file: tuple | None = None
    reactions: dict = field(default_factory=lambda: defaultdict(list))
    notified: frozenset = frozenset()  # An edit notifies nobody.

    @property
    def thread(self):
        return self.fields.get("thread_ts") or self.ts

    @property
    def whole(self):
        return shown(self.fields)

    @property
    def user(self):
        return self.fields["user"]

    @property
    def shows_in_channel(self):
        return self.thread == self.ts or self.fields.get("subtype") == "thread_broadcast"

    @property
    def listed_reactions(self):
        return [{"name": name, "users": users, "count": len(users)} for name, users in self.reactions.items() if users]

    @property
    def can_ping_or_unfurl(self):
        is_marked_up = "<" in self.fields["text"] or "mrkdwn" in json.dumps(self.fields["blocks"])
        return is_marked_up or self.fields["unfurl_links"] or self.fields["unfurl_media"]

    @property
    def json(self):
        is_typed = self.fields.get("text") and not self.fields.get("bot_id")
        return {**({"blocks": typed(self.fields["text"])} if is_typed else {}), **self.fields, "ts": self.ts}

    def event(self, kind="message"):
        event = {**self.json, "type": kind, "channel": self.channel, "event_ts": self.ts}
        if kind == "message":
            event["channel_type"] = _CHANNEL_TYPES.get(self.channel, "channel")
        return event


def shown(fields):
    """Returns the text that a reader sees."""
    return "\n".join(map(_words, fields["blocks"])) if fields.get("blocks") else fields.get("text", "")


def _words(node):
    if "elements" in node:
        return ("\n" if node["type"] in ("rich_text", "rich_text_list") else "").join(map(_words, node["elements"]))
    text = node.get("text") or node.get("url") or f"@{USERS[node['user_id']]['name']}"
    return text if isinstance(text, str) else _words(text)


def check_blocks(blocks):
    def walk(node):
        yield node
        for child in node.get("elements", [node["text"]] if isinstance(node.get("text"), dict) else []):
            yield from walk(child)

    nodes = [node for block in blocks for node in walk(block)]
    empty = any(node.get("text") == "" or node.get("elements") == [] for node in nodes)
    long = any(node["type"] in ("plain_text", "mrkdwn") and len(node["text"]) > 3000 for node in nodes)
    if len(blocks) > 50 or empty or long:
        raise RefusedError("invalid_blocks")
    if sum(len(_words(block)) for block in blocks) > 12_000:
        raise RefusedError("msg_blocks_too_long")


def rate_limited(seconds):
    return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": str(seconds)})


def refusal(code):
    return web.json_response({"ok": False, "error": code})


class FakeSlack(FakeChat):
    platform, mention, reconnect_code = "slack", f"<@{BOT}>", 1000

    def __init__(self):
        super().__init__()
        self.faults |= {"post": self.faults["chat.postMessage"], "edit": self.faults["chat.update"]}
        self.scopes = [*SCOPES, *OPTIONAL_SCOPES]
        self.clock_offset = 0  # In seconds.
        self._latest_microsecond = 0
        self.burst = 20  # A channel takes this many posts at once, and then one a second.
        self.acked = set()
        self.greets = True
        self.hidden_members = [BOT, "UALICE"]
        self.fetched = []
        self.described = {}
        self._tickets = set()
        self.delays = {}
        self.on_post = lambda fields: None
        self._uploads = {}
        self._allowance = {}
        self._locked_out = set()
        self._numbers = itertools.count(1)

    @property
    def variables(self):
        return {"SLACK_API_URL": self.url, "SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}

    def id_of(self, name):
        return name

    def fault(self, kind):
        faults = {"429": rate_limited(1), "long 429": rate_limited(3600), "lost reply": LOSE_REPLY}
        return {**faults, "500": web.Response(status=502, text="<h1>Bad gateway</h1>", content_type="text/html")}[kind]

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._api),
            web.get("/socket", self._socket),
            web.post("/upload/{id}", self._upload),
            web.get("/files/{id}", self._download),
        ]

    @property
    def url(self):
        return f"{self.origin}/api/"

    # What people do

    def write(self, text, *, user="UALICE", channel=CHANNEL, thread=None, files=None, **fields):
        """Adds a message without telling the bot. `files` maps names to bytes, or is a list in Slack's form."""
        if thread:
            channel, fields["thread_ts"] = thread.channel, thread.thread
        if user == "UOTHERBOT":
            fields = {"bot_id": "BOTHER", "bot_profile": {"name": "otherbot"}, **fields}
        if isinstance(files, dict):
            files = [self.store(name, data) for name, data in files.items()]
        if files:
            fields |= {"subtype": "file_share", "files": files}
        return self._add(channel, {"user": user, "text": text, **fields})

    def store(self, name, data, **fields):
        """Returns the file as a message and `files.info` describe it."""
        self.downloads[file := f"F{next(self._numbers)}"] = data
        self.described[file] = {
            "id": file,
            "name": name,
            "title": name,
            "mode": "hosted",
            "file_access": "visible",
            "size": len(data),
            "url_private_download": f"{self.origin}/files/{file}",
            **fields,
        }
        return self.described[file]

    def attachment(self, message):
        return message.fields["files"][0]

    async def announce(self, message):
        await self.deliver(message.event())

    async def edit(self, message, text=None, **fields):
        """Without `text`, this is a change that Slack makes itself, as when it adds a link's preview."""
        before = self._stored(message)
        if text is not None:
            fields |= {"text": text, "edited": {"user": message.user, "ts": self._ts()}}
        message.fields |= fields
        change = {"subtype": "message_changed", "message": self._stored(message), "previous_message": before}
        await self.deliver(Message(message.channel, self._ts(), {**change, "hidden": True}).event())

    async def delete(self, message):
        """A message with replies leaves a tombstone."""
        before = self._stored(message)
        if before.get("reply_count"):
            message.fields = {"user": "USLACKBOT", "subtype": "tombstone", "text": "This message was deleted."}
            change = {"subtype": "message_changed", "message": self._stored(message)}
        else:
            self.messages.remove(message)
            change = {"subtype": "message_deleted", "deleted_ts": message.ts}
        await self.deliver(Message(message.channel, self._ts(), {**change, "previous_message": before}).event())

    def link_to(self, message):
        query = f"?thread_ts={message.thread}&amp;cid={message.channel}" if message.thread != message.ts else ""
        return f"https://team.slack.com/archives/{message.channel}/p{message.ts.replace('.', '')}{query}"

    @property
    def key(self):
        return f"slack:{CHANNEL}"

    @property
    def beginnings(self):
        """The bot's messages outside any thread."""
        return [each for each in self.messages if each.user == BOT and each.thread == each.ts]

    async def alert(self, title, text="", **options):
        """As Alertmanager's bot posts one."""
        return await self.say("", user="UOTHERBOT", attachments=[{"title": title, "text": text}], **options)

    def mention_of(self, channel):
        return f"<#{channel}>"

    async def react(self, message, name, user="UALICE"):
        message.reactions[name].append(user)
        await self.deliver(self.reaction_event("reaction_added", message, name, user))

    async def unreact(self, message, name, user="UALICE"):
        message.reactions[name].remove(user)
        await self.deliver(self.reaction_event("reaction_removed", message, name, user))

    def reaction_event(self, kind, message, name, user):
        item = {"type": "message", "channel": message.channel, "ts": message.ts}
        return {"type": kind, "user": user, "reaction": name, "item": item, "event_ts": self._ts()}

    async def send(self, event):
        """Returns the envelope's id, without waiting for its acknowledgement."""
        envelope = f"envelope-{next(self._numbers)}"
        await until(lambda: self.sockets)
        await self.sockets[-1].send_json({"type": "events_api", "envelope_id": envelope, "payload": payload(event)})
        return envelope

    async def deliver(self, event):
        envelope = await self.send(event)
        await until(lambda: envelope in self.acked)

    def remove_bot_from(self, channel):
        self._locked_out.add(channel)

    def is_in_thread(self, message, other):
        return (message.channel, message.thread) == (other.channel, other.thread)

    # The wire

    async def _socket(self, request):
        if request.query["ticket"] not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])  # A real one expires within a minute, if it is not used up.
        if not self.accepts_sockets:
            raise web.HTTPServiceUnavailable
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        try:
            if self.greets:
                await socket.send_json({"type": "hello"})
            async for frame in socket:
                self.acked.add(json.loads(frame.data)["envelope_id"])
        finally:
            self.sockets.remove(socket)
        return socket

    async def _api(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = {**request.query, **body}
        self.calls.append((method, arguments))
        if method in self.delays:
            await asyncio.sleep(self.delays[method])
        fault = self.faults[method].pop(0) if self.faults[method] else None
        if isinstance(fault, web.Response):
            return fault
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return refusal("invalid_auth")
        if arguments.get("channel") in self._locked_out:
            return refusal("not_in_channel")
        if method == "chat.postMessage" and (wait := self._wait_to_post(arguments["channel"])):
            return rate_limited(wait)
        try:
            result = getattr(self, "_" + method.replace(".", "_").lower())(**arguments)
        except RefusedError as error:
            return refusal(str(error))
        if fault is LOSE_REPLY:
            request.transport.abort()
        return web.json_response({"ok": True, **result}, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _wait_to_post(self, channel):
        now = time.monotonic()
        allowance, then = self._allowance.get(channel, (self.burst, now))
        allowance = min(self.burst, allowance + now - then)
        if allowance < 1:
            return math.ceil(1 - allowance)
        self._allowance[channel] = (allowance - 1, now)
        return 0

    def _auth_test(self):
        return {"user_id": BOT, "bot_id": "BBOT", "team_id": TEAM, "team": "Test team"}

    def _apps_connections_open(self, **_):
        self._tickets.add(ticket := str(next(self._numbers)))
        return {"url": f"{self.origin.replace('http', 'ws')}/socket?ticket={ticket}"}

    def _conversations_info(self, channel):
        self._require("channels:read")
        if channel not in (*CHANNEL_NAMES, "HIDDEN"):
            raise RefusedError("channel_not_found")
        name = CHANNEL_NAMES.get(channel, "hidden")
        return {"channel": {"id": channel, "name": name, "is_private": channel not in CHANNEL_NAMES}}

    def _conversations_members(self, channel, limit, cursor=0):
        self._require("groups:read")
        members = self.hidden_members if channel == "HIDDEN" else list(USERS)
        end = int(cursor) + 1  # Slack may send fewer than asked for.
        more = {"next_cursor": str(end) if end < len(members) else ""}
        return {"members": members[int(cursor) : end], "response_metadata": more}

    def _usergroups_list(self):
        self._require("usergroups:read")
        return {"usergroups": [{"id": "S1", "name": "On call", "handle": "oncall"}]}

    def _files_info(self, file):
        self._require("files:read")
        if file not in self.described:
            raise RefusedError("file_not_found")
        return {"file": self.described[file]}

    def _users_info(self, user):
        if user not in USERS:
            raise RefusedError("user_not_found")
        return {"user": {"id": user, "team_id": TEAM, **USERS[user]}}

    def _chat_postmessage(self, channel, **fields):
        check_blocks(fields.get("blocks", []))
        self.on_post(fields)
        fields["text"] = fields["text"][:40_000]
        message = self._add(channel, {**fields, "user": BOT, "bot_id": "BBOT"})
        in_blocks = re.findall(r'"user_id": "(\w+)"', json.dumps(fields.get("blocks", [])))
        message.notified = frozenset(in_blocks + re.findall(r"<[@!](\w+)>", fields["text"]))
        return {"channel": channel, "ts": message.ts}

    def _chat_postephemeral(self, channel, user, **fields):
        """Such a message is never stored, and one for a thread shows only if that has a reply."""
        check_blocks(fields["blocks"])
        if channel == "HIDDEN" and user not in self.hidden_members:
            raise RefusedError("user_not_in_channel")
        if "thread_ts" not in fields or self._thread(channel, fields["thread_ts"])[1:]:
            self.private_notes[user].append(json.dumps(fields["blocks"]))
        return {"message_ts": self._ts()}

    def _chat_update(self, channel, ts, **fields):
        check_blocks(fields.get("blocks", []))
        if len(fields["text"].encode()) > 4000:
            raise RefusedError("msg_too_long")
        message = self._find(channel, ts)
        message.fields |= fields
        return {"channel": channel, "ts": ts}

    def _reactions_add(self, channel, timestamp, name):
        users = self._find(channel, timestamp).reactions[name]
        if BOT in users:
            raise RefusedError("already_reacted")
        users.append(BOT)
        return {}

    def _reactions_remove(self, channel, timestamp, name):
        users = self._find(channel, timestamp).reactions[name]
        if BOT not in users:
            raise RefusedError("no_reaction")
        users.remove(BOT)
        return {}

    def _reactions_get(self, channel, timestamp, full):
        return {"message": self._stored(self._find(channel, timestamp))}

    def _files_getuploadurlexternal(self, filename, length):
        self._require("files:write")
        self._uploads[file := f"F{next(self._numbers)}"] = [filename]
        return {"file_id": file, "upload_url": f"{self.origin}/upload/{file}"}

    async def _download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "files:read" not in self.scopes:
            return web.Response(text="<h1>Sign in</h1>", content_type="text/html")
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        self.fetched.append(file := request.match_info["id"])
        is_page = self.described.get(file, {}).get("mode") in ("quip", "email")
        return web.Response(body=self.downloads[file], content_type="text/html" if is_page else None)

    async def _upload(self, request):
        if self.faults["upload"]:
            return self.faults["upload"].pop(0)
        self._uploads[request.match_info["id"]].append(await request.read())
        return web.Response(text="OK")

    def _files_completeuploadexternal(self, files, channel_id, thread_ts):
        [file] = json.loads(files)
        name, data = self._uploads[file["id"]]
        described = [{"id": file["id"], "name": name, "size": len(data)}]
        self._add(channel_id, {"user": BOT, "thread_ts": thread_ts, "text": "", "files": described}).file = (name, data)
        return {"files": [file]}

    def _conversations_replies(self, channel, ts, limit, cursor=0):
        parent, *replies = self._thread(channel, self._find(channel, ts).ts)
        end = int(cursor) + min(int(limit), 15)  # Slack may send fewer than asked for.
        page = [self._stored(message) for message in (parent, *replies[int(cursor) : end])]
        return {"messages": page, "response_metadata": {"next_cursor": str(end) if end < len(replies) else ""}}

    def _conversations_history(self, channel, limit=100, cursor=0, oldest=0):
        in_channel = [each for each in reversed(self.messages) if each.channel == channel and each.shows_in_channel]
        in_channel = [each for each in in_channel if float(each.ts) > float(oldest)]
        end = int(cursor) + min(int(limit), 100)
        page = [self._stored(message) for message in in_channel[int(cursor) : end]]
        return {"messages": page, "response_metadata": {"next_cursor": str(end) if end < len(in_channel) else ""}}

    def _users_conversations(self, types, **_):
        kinds = {"public_channel": "channel", "private_channel": "group", "im": "im", "mpim": "mpim"}
        wanted = [kinds[kind] for kind in types.split(",")]
        for kind in wanted:
            self._require(f"{kind}s:read" if kind in ("channel", "group") else f"{kind}:read")
        channels = sorted({CHANNEL, *(message.channel for message in self.messages)} - self._locked_out)
        listed = {each: kind for each in channels if (kind := _CHANNEL_TYPES.get(each, "channel")) in wanted}
        flags = {"channel": {"is_private": False}, "im": {"is_im": True}}
        named = {each: {"id": each, "name": CHANNEL_NAMES.get(each, each.lower())} for each in listed}
        return {"channels": [named[each] | flags.get(kind, {"is_private": True}) for each, kind in listed.items()]}

    def _require(self, scope):
        if scope not in self.scopes:
            raise RefusedError("missing_scope")

    def _stored(self, message):
        """Returns the message as Slack gives it when it is read back."""
        stored = {**message.json, "type": "message"}
        if reactions := message.listed_reactions:
            stored["reactions"] = reactions
        if replies := self._thread(message.channel, message.ts)[1:]:
            stored |= {"thread_ts": message.ts, "reply_count": len(replies), "latest_reply": replies[-1].ts}
        return stored

    def _ts(self):
        self._latest_microsecond = max(self._latest_microsecond + 1, int((time.time() + self.clock_offset) * 10**6))
        return "{}.{:06d}".format(*divmod(self._latest_microsecond, 10**6))

    def _add(self, channel, fields):
        self.messages.append(Message(channel, self._ts(), fields))
        return self.messages[-1]

    def _thread(self, channel, ts):
        return [message for message in self.messages if (message.channel, message.thread) == (channel, ts)]

    def _find(self, channel, ts):
        for message in self.messages:
            if (message.channel, message.ts) == (channel, ts):
                return message
        raise RefusedError("message_not_found")


def payload(event):
    return {"type": "event_callback", "team_id": TEAM, "event": event}
