"""A reasoning model's musing, where its server leaves that in the reply. Nothing in it is meant to be run or posted."""

import re

_NAMES = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"<({_NAMES})>|\[(think)\]", re.IGNORECASE)
_CLOSING = re.compile(rf"</(?:{_NAMES})>|\[/think\]", re.IGNORECASE)
# From here on, a tag is a part of a command or an answer.
_SAID_ALOUD = re.compile(r"(?im)^[ \t#>*_-]{0,8}(?:action|final[ _]answer)(?: ?\d+)?[*_]{0,2} ?:")
_A_REPLY_BEGINS = re.compile(r"(?i)\s*[#>*_-]{0,8}(?:thought|action|final[ _]answer)(?: ?\d+)?[*_]{0,2} ?:")


def has_thinking(text: str) -> bool:
    return without_thinking(text) != text


def without_thinking(text: str) -> str | None:
    """None if the musing was never closed."""
    text = _after_unopened(text)
    while (opening := _OPENING.search(text)) and not _is_quoted(text, opening):
        name = opening[1] or opening[2]
        closing = re.compile(rf"(?i)[<\[]/{name}[>\]]").search(text, opening.end())
        if not closing:
            return None
        text = text[: opening.start()] + text[closing.end() :]
    return text


def _after_unopened(text: str) -> str:
    """Some chat templates write the opening tag themselves, so that the reply has only the closing one."""
    closing = _CLOSING.search(text)
    if not closing or _OPENING.search(text, 0, closing.start()):
        return text
    before, after = text[: closing.start()], text[closing.end() :]
    stands_alone = not before.rpartition("\n")[2].strip() and not after.partition("\n")[0].strip()
    is_in_a_heredoc = "<<" in before and not _A_REPLY_BEGINS.match(after)
    ends_a_musing = (
        not _SAID_ALOUD.search(before) or _A_REPLY_BEGINS.match(after) or (stands_alone and not is_in_a_heredoc)
    )
    return after if ends_a_musing else text


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return bool(_SAID_ALOUD.search(text, 0, tag.start())) or text.endswith("`", 0, tag.start())
