"""Builds a thread's state from events, for tests of decisions that need no database, sandbox or model."""

import json
from datetime import UTC, datetime, timedelta

from core.events import ActionEnded, ActionStarted, ApprovalRequested, Message, Reply, TaskStarted, Voted
from core.settings.channels import Channels
from core.thread.state import ThreadState
from core.values import Call, Membership, Person, Thread

ALICE = Person(id="UALICE", name="alice")
BOB = Person(id="UBOB", name="bob")
THREAD = Thread("main", "slack:C1", "1.0")


def settings(lines=""):
    return Channels.parse(f"[defaults]\n{lines}").defaults


def now():
    return datetime.now(UTC)


def call(name="run", **arguments):
    return Call(id="call", name=name, arguments=json.dumps(arguments))


def card(seconds=60, **fields):
    usual = {"tool": "run", "thought": "", "subject": "rm -rf x", "risk": "risky", "reason": "it deletes"}
    usual |= {"sandbox": "local", "approvers": None, "needed": 1, "part": 0, "concerns": ["rm"], "fingerprint": ""}
    return ApprovalRequested(**usual | fields, expires_at=now() + timedelta(seconds=seconds))


def vote(approval, by=ALICE, approves=True, **fields):
    emoji = "yes" if approves else "no"
    return Voted(approval=approval, by=by, membership=Membership(), emoji=emoji, approves=approves, **fields)


class Script:
    def __init__(self, thread=THREAD):
        self.state = ThreadState(thread)

    def add(self, event):
        """Returns the event's seq."""
        self.state.apply(event.model_copy(update={"seq": self.state.seq + 1}))
        return self.state.seq

    def say(self, text="hello", **fields):
        return self.add(Message(ref=text, author=ALICE, text=text, **fields))

    def start_task(self, text="question", **fields):
        self.say(text, **fields)
        self.add(TaskStarted(question=text))
        return self.state.task

    def reply(self, *calls, **fields):
        return self.add(Reply(seen_through=self.state.seq, calls=calls, **fields))

    def start_action(self, command="ls"):
        return self.add(ActionStarted(call="call", tool="run", thought="", input=command))

    def end_action(self, output="", ok=True):
        return self.add(ActionEnded(action=self.state.task.action.seq, ok=ok, output=output, status=f"exit {1 - ok}"))

    def step(self, command="ls", output="", ok=True):
        self.reply(call(command=command))
        self.start_action(command)
        self.end_action(output, ok)
