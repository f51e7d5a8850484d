"""What the fake Slack and the fake Discord share, so that one test can drive either.

People and emoji go by their Slack names on both.
"""

import re
from collections import defaultdict

from tests.fakes.server import LoopbackServer
from tests.support import until

BOT = "UBOT"
LOSE_REPLY = object()  # The platform does what was asked, and the connection breaks before it says so.


class ChatMessage:
    @property
    def shown(self):
        """Returns the text without an answer's footer, whose time varies."""
        return re.sub(r"\n\d+ steps? · .*\Z", "", self.whole)

    @property
    def emoji(self):
        return {name for name, users in self.reactions.items() if users}


class FakeChat(LoopbackServer):
    def __init__(self):
        self.messages = []
        self.calls = []
        self.sockets = []
        # Each kind of call maps to the replies that the next such calls get. None lets a call through.
        self.faults = defaultdict(list)
        self.downloads = {}
        self.accepts_sockets = True
        self.private_notes = defaultdict(list)  # What the bot has sent to each person alone.

    async def say(self, text, **options):
        message = self.write(text, **options)
        await self.announce(message)
        return message

    async def ask(self, text, **options):
        return await self.say(f"{self.mention} {text}", **options)

    async def link(self, command, user="UALICE", **options):
        """Sends the command, and returns the link that comes privately."""
        before = len(self.private_notes[user])
        await self.say(command, user=user, **options)
        [note] = await until(lambda: self.private_notes[user][before:])
        return re.search(r"https?://[^\s#]+#\w+", note)[0]

    def replies(self, message):
        """Returns the bot's messages in that message's thread."""
        return [each for each in self.messages if each.user == BOT and self.is_in_thread(each, message)]

    async def reply(self, message, containing):
        return await until(lambda: next((m for m in self.replies(message) if containing in m.shown), None))

    async def files(self, message, count=1):
        """Waits for the bot's uploads in that thread. Each is a name and bytes."""

        def found():
            return [reply.file for reply in self.replies(message) if reply.file]

        await until(lambda: len(found()) >= count)
        return found()

    async def beginning(self, containing, number=1):
        return (await until(lambda: [each for each in self.beginnings if containing in each.shown][number - 1 :]))[0]

    def cards(self, question):
        return [reply for reply in self.replies(question) if "Why it asks" in reply.shown]

    async def card(self, question, number=1):
        """Waits for the thread's nth approval card, and for the bot's own emoji on it."""

        def cards():
            return [reply for reply in self.replies(question) if BOT in reply.reactions["x"]][number - 1 :]

        return (await until(cards))[0]

    async def outcome(self, question):
        """Waits for the emoji that says how the task ended, and returns its name."""
        await until(lambda: question.emoji - {"eyes"} and "eyes" not in question.emoji)
        return (question.emoji - {"octagonal_sign"}).pop()

    async def drop_sockets(self):
        for socket in list(self.sockets):
            await socket.close(code=self.reconnect_code)
        await until(lambda: not self.sockets or not self.sockets[-1].closed)
