"""What the agent asks people, and what people ask about a card."""

from datetime import datetime
from typing import Literal

from core.events.base import BaseEvent
from core.text.masking.content import Text, Texts
from core.values import Person, Spend


class Asked(BaseEvent):
    """The task waits for an answer. This event's seq is the question's id."""

    type: Literal["asked"] = "asked"
    text: Text
    options: Texts = ()
    notifies: tuple[str, ...]
    needs_mention: bool = False  # The thread is muted.
    expires_at: datetime


class Picked(BaseEvent):
    """A person has put a number's emoji on a question."""

    type: Literal["picked"] = "picked"
    question: int
    by: Person
    number: int  # The first option is 1.


class QuestionClosed(BaseEvent):
    type: Literal["question_closed"] = "question_closed"
    question: int
    outcome: Literal["picked", "replied", "overtaken", "expired", "withdrawn"]
    by: Person | None = None
    answer: Text = ""


class AsideOpened(BaseEvent):
    """What people wrote while a card was open has been handed to a thread of its own, which may answer it."""

    type: Literal["aside_opened"] = "aside_opened"
    thread_id: str
    through: int  # The seq of the last such message.


class AsideAnswered(BaseEvent):
    type: Literal["aside_answered"] = "aside_answered"
    thread_id: str
    text: Text
    spend: Spend | None
