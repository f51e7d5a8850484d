"""The REST API and the file host of the fake Discord, with their documented limits."""

import json
import re

from aiohttp import web

from tests.fakes.chat import BOT, LOSE_REPLY
from tests.fakes.discord_server import (
    CHANNELS,
    EMOJI,
    GUILD,
    IDS,
    OTHER_GUILD,
    THREAD_STARTER,
    TOKEN,
    Message,
    member,
    user,
)

_NAMES = {character: name for name, character in EMOJI.items()}
_PEOPLE = {number: name for name, number in IDS.items()}
_SUPPRESS_EMBEDS, _CONTENT_ALLOWED = 4, 1 << 19


class RefusedError(Exception):
    def __init__(self, status, code):
        self.status, self.code = status, code


def reply(body, status=200, **headers):
    """discord.py wants this very content type, with no charset."""
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json", **headers}
    )


def _notified_by(body):
    """A mention notifies only if it is in the text, and is allowed."""
    allowed = body.get("allowed_mentions", {"parse": ["users", "roles"]})
    notified = set()
    for kind, pattern in (("users", r"<@(\d+)>"), ("roles", r"<@&(\d+)>")):
        for number in re.findall(pattern, body.get("content") or ""):
            if kind in allowed["parse"] or number in map(str, allowed.get(kind, ())):
                notified.add(_PEOPLE.get(number, number))
    return frozenset(notified)


class Rest:
    def __init__(self):
        super().__init__()
        self.logins_left = 1000
        self.refuse_direct_messages = set()
        self._nonces = {}
        self._pending = []  # The request under way has caused these events.

    async def serve_file(self, request):
        assert "Authorization" not in request.headers
        if request.query.get("ex") != str(self.link_epoch) or request.match_info["id"] not in self.downloads:
            raise web.HTTPNotFound(text="This content is no longer available.")
        self.calls.append((f"GET {request.path}", {}, None))
        return web.Response(body=self.downloads[request.match_info["id"]])

    async def serve_api(self, request):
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
        events, self._pending = self._pending, []
        for event in events:
            await self.emit(*event)
        if fault is LOSE_REPLY:
            request.transport.abort()
        return web.Response(status=204) if result is None else reply(result)

    def _route(self, method, path):
        one = r"channels/(\d+)/messages/(\d+)"
        routes = {
            "GET users/@me": ("login", lambda **_: user(BOT)),
            "GET oauth2/applications/@me": ("login", self._application),
            "GET users/@me/guilds": ("guilds", lambda **_: self._guilds_joined()),
            "POST users/@me/channels": ("direct", self._open_direct_messages),
            r"POST channels/9(\d{3})/messages": ("direct post", self._post_directly),
            "GET gateway/bot": ("gateway", self._gateway_facts),
            r"GET guilds/(\d+)/roles": ("roles", lambda guild, **_: self.roles_json(guild)),
            r"GET guilds/(\d+)/members/(\d+)": ("member", self._member),
            r"GET users/(\d+)": ("user", self._user),
            r"GET channels/(\d+)": ("channel", self._channel),
            r"GET channels/(\d+)/thread-members/(\d+)": ("thread member", self._thread_member),
            r"GET guilds/(\d+)": ("guild", self._guild),
            r"GET guilds/(\d+)/channels": ("channels", lambda guild, **_: self.guild_json(guild)["channels"]),
            r"GET channels/(\d+)/threads/archived/public": ("archived", self._archived_threads),
            r"GET channels/(\d+)/messages": ("history", self._history),
            r"POST channels/(\d+)/messages": ("post", self._post),
            r"POST channels/(\d+)/threads": ("thread", self._open_forum_post),
            f"GET {one}": ("message", lambda *ids, **_: self.message_json(self._find(*ids))),
            f"PATCH {one}": ("edit", self._edit),
            f"POST {one}/threads": ("thread", self._open_thread),
            f"PUT {one}/reactions/([^/]+)/@me": ("react", self._react),
            f"DELETE {one}/reactions/([^/]+)/@me": ("unreact", self._unreact),
            f"GET {one}/reactions/([^/]+)": ("reactors", self._reactors),
        }
        for pattern, (kind, handler) in routes.items():
            if found := re.fullmatch(pattern, f"{method} {path}"):
                return kind, handler, found.groups()
        raise web.HTTPNotFound(body=b'{"message": "404: Not Found", "code": 0}', content_type="application/json")

    def _open_direct_messages(self, body, **_):
        """This succeeds even for someone who refuses them."""
        number = str(body["recipient_id"])
        return {"id": f"9{number}", "type": 1, "last_message_id": None, "recipients": [self._user(number)]}

    def _post_directly(self, number, body, **_):
        if _PEOPLE[number] in self.refuse_direct_messages:
            raise RefusedError(403, 50007)
        self.private_notes[_PEOPLE[number]].append(body["content"])
        return self.message_json(Message(self.new_id(), CHANNELS["D1"], BOT, body["content"]))

    def _guilds_joined(self):
        granted = str(self.permissions | self.permissions_of_everyone)
        return [{**self.guild_summary(guild), "permissions": granted} for guild in (GUILD, OTHER_GUILD)]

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
        name = _PEOPLE.get(number, "UOUTSIDER")
        if name == "UOUTSIDER":
            raise RefusedError(404, 10007)
        return member(name)

    def _user(self, number, **_):
        if number not in _PEOPLE:
            raise RefusedError(404, 10013)
        return user(_PEOPLE[number])

    def _thread(self, number, **_):
        self._check_access(number)
        return self.thread_json(number)

    def _channel(self, number, **_):
        if number in self.threads:
            return self._thread(number)
        self._check_access(number)
        if not (where := self.guild_of(number)):
            return {"id": number, "type": 1, "recipients": [user("UALICE")]}
        return where | next(each for each in self.guild_json(where["guild_id"])["channels"] if each["id"] == number)

    def _guild(self, guild, **_):
        """Only the gateway sends the other fields."""
        return {
            name: value for name, value in self.guild_json(guild).items() if name in ("id", "name", "owner_id", "roles")
        }

    def _thread_member(self, thread, number, **_):
        if _PEOPLE.get(number) not in self.thread_members[thread]:
            raise RefusedError(404, 10007)
        return {"id": thread, "user_id": number, "join_timestamp": "2030-01-01T00:00:00+00:00", "flags": 0}

    def _archived_threads(self, channel, **_):
        self._check_access(channel)
        public = self.archived - self.private_threads
        threads = [self.thread_json(number) for number in public if self.threads[number] == channel]
        threads.sort(key=lambda thread: thread["thread_metadata"]["archive_timestamp"], reverse=True)
        return {"threads": threads, "members": [], "has_more": False}

    def _history(self, channel, query, **_):
        self._check_access(channel)
        found = [each for each in self.messages if each.channel == channel]
        if channel == CHANNELS["D1"]:  # This one channel stands in for the direct messages of whoever wrote last.
            people = [each.user for each in found if each.user != BOT]
            found = [each for each in found if each.user in (BOT, *people[-1:])]
        if self.threads.get(channel, CHANNELS["FORUM"]) != CHANNELS["FORUM"] and channel not in self.private_threads:
            found.insert(0, self._starter_of(channel))
        found = [each for each in found if int(each.id) < int(query.get("before", 2**63))]
        if int(query["limit"]) > 100:
            raise RefusedError(400, 50035)
        return [self.message_json(each) for each in found[::-1][: int(query["limit"])]]

    def _starter_of(self, thread):
        """A thread that grew from a message opens with an empty one, which points at that."""
        gone = Message(thread, self.threads[thread], "UALICE", "")
        first = next((each for each in self.messages if each.id == thread), gone)
        opener = _PEOPLE[self.thread_json(thread)["owner_id"]]
        return Message(str(int(thread) + 1), thread, opener, "", {"type": THREAD_STARTER}, reply_to=first)

    def _post(self, channel, body, file, **_):
        self._check_access(channel)
        if channel == CHANNELS["FORUM"]:
            raise RefusedError(400, 50008)
        self._check_content(body, file)
        self.archived.discard(channel)
        if not (body.get("enforce_nonce") and body["nonce"] in self._nonces):
            can_unfurl = not body.get("flags", 0) & _SUPPRESS_EMBEDS
            message = Message(self.new_id(), channel, BOT, body.get("content") or "", file=file)
            message.can_ping_or_unfurl = can_unfurl or body.get("allowed_mentions") != {"parse": []}
            message.notified = _notified_by(body)
            self.messages.append(message)
            self._nonces[body["nonce"]] = message
            self._pending.append(("MESSAGE_CREATE", self.event_json(message)))
        return self.message_json(self._nonces[body["nonce"]])

    def _open_forum_post(self, forum, body, **_):
        self._check_access(forum)
        self._check_content(body["message"], None)
        number = self.new_id()
        self._open(number, forum, BOT, body["name"])
        self.messages.append(Message(number, number, BOT, body["message"]["content"]))
        return {**self.thread_json(number), "message": self.message_json(self.messages[-1])}

    def _edit(self, channel, number, body, **_):
        message = self._find(channel, number, changing=True)
        self._check_content(body, None)
        message.content = body["content"]
        message.can_ping_or_unfurl |= body.get("allowed_mentions") != {"parse": []} or "flags" in body
        self._pending.append(("MESSAGE_UPDATE", self.event_json(message)))
        return self.message_json(message)

    def _open_thread(self, channel, number, body, **_):
        self._find(channel, number)
        if number in self.threads:
            raise RefusedError(400, 160004)
        if not self.permissions & 1 << 35:
            raise RefusedError(403, 50013)
        if not 1 <= len(body["name"]) <= 100:
            raise RefusedError(400, 50035)
        self.threads[number] = channel
        self.thread_details[number] = {"name": body["name"]}
        self._pending.append(("THREAD_CREATE", {**self.thread_json(number), "newly_created": True}))
        self._pending.append(("MESSAGE_UPDATE", self.event_json(self._find(channel, number))))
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
        # Discord counts code points, as Python does.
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
