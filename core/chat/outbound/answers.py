"""Fits an answer into a few messages. Both functions may take a while, so call them off the event loop."""

from dataclasses import replace

from core.ports.chat import Chat
from core.ports.posts import Answer, File, Post
from core.text.escapes import strip_escapes
from core.text.masking.masker import Masker
from core.text.wording import count
from core.values import CONSOLE

_MAX_LENGTH = 20_000  # No more than this is laid out.
_MAX_MESSAGES = 8
_MESSAGES_BEFORE_THE_FILE = 3
_FILE_NAME = "answer.md"


def lay_out_answer(answer: Answer, chat: Chat, masker: Masker) -> list[Post]:
    markdown = _as_shown(answer.markdown, masker)
    if chat.platform == CONSOLE:  # A terminal scrolls, and a pipe must get it all.
        return chat.lay_out(replace(answer, markdown=markdown))
    is_whole = len(markdown) <= _MAX_LENGTH
    posts = chat.lay_out(replace(answer, markdown=markdown[:_MAX_LENGTH], footer=answer.footer if is_whole else None))
    messages = [post for post in posts if not isinstance(post, File)]
    if is_whole and len(messages) <= _MAX_MESSAGES:
        return posts
    pointer = f"… The whole answer has {count(len(markdown), 'character')}, and follows as `{_FILE_NAME}`."
    return [
        *messages[:_MESSAGES_BEFORE_THE_FILE],
        *chat.lay_out(Answer(pointer, None, answer.footer)),
        File(_FILE_NAME, markdown.encode()),
    ]


def answer_as_file(markdown: str, masker: Masker) -> File:
    return File(_FILE_NAME, _as_shown(markdown, masker).encode())


def _as_shown(markdown: str, masker: Masker) -> str:
    return masker.hide(strip_escapes(markdown))
