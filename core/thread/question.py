"""A question of the agent's, and what closes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from core.events import Asked, Message, Picked, QuestionClosed


@dataclass
class Question:
    asked: Asked
    pick: Picked | None = None

    @property
    def id(self) -> int:
        return self.asked.seq

    def seconds_left(self, now: datetime) -> float:
        return (self.asked.expires_at - now).total_seconds()

    def count(self, pick: Picked) -> None:
        if not self.pick and pick.question == self.id:
            self.pick = pick

    def close(self, unread: Sequence[Message], now: datetime) -> QuestionClosed | None:
        """The first pick or reply is the answer. Returns None while there is none."""
        if self.pick and not (unread and unread[0].seq < self.pick.seq):
            option = self.asked.options[self.pick.number - 1]
            return QuestionClosed(question=self.id, outcome="picked", by=self.pick.by, answer=option)
        if unread:
            return self._close_by(unread[0])
        if now >= self.asked.expires_at:
            return QuestionClosed(question=self.id, outcome="expired")
        return None

    def _close_by(self, message: Message) -> QuestionClosed:
        if message.edits or message.seq < self.id:  # Its sender had something else in mind.
            return QuestionClosed(question=self.id, outcome="overtaken")
        options = {str(number): option for number, option in enumerate(self.asked.options, 1)}
        if option := options.get(message.text.strip().rstrip(".)")):
            return QuestionClosed(question=self.id, outcome="picked", by=message.author, answer=option)
        return QuestionClosed(question=self.id, outcome="replied", by=message.author, answer=message.text)
