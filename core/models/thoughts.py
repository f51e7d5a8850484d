"""A reasoning model's musing, where its server leaves that in the reply. Nothing in it is meant to be run or posted."""

import re

_NAMES = r"(?:\w+:)?think|thinking|thought|reasoning"
_OPENING = re.compile(rf"<({_NAMES})>|[\[◁](think)[\]▷]", re.IGNORECASE)
_CLOSING = re.compile(rf"</(?:{_NAMES})>|[\[◁]/think[\]▷]", re.IGNORECASE)
_ANALYSIS, _FINAL = "<|channel|>analysis", "<|channel|>final<|message|>"  # As gpt-oss marks them.
# From here on, a tag is a part of a command or an answer.
_SAID_ALOUD = re.compile(r"(?im)^[ \t#>*_-]{0,8}(?:action|final[ _]answer)(?: ?\d+)?[*_]{0,2} ?:")
_A_REPLY_BEGINS = re.compile(r"(?i)\s*[#>*_-]{0,8}(?:thought|action|final[ _]answer)(?: ?\d+)?[*_]{0,2} ?:")
_QUOTE = re.compile(r"""["'`]""")


def has_thinking(text: str) -> bool:
    return without_thinking(text) != text


def without_thinking(text: str) -> str | None:
    """None if the musing was never closed."""
    if text.lstrip().startswith(_ANALYSIS):
        return text.partition(_FINAL)[2] or None
    text = _after_unopened(text)
    while (opening := _OPENING.search(text)) and not _is_quoted(text, opening):
        name = opening[1] or opening[2]
        closing = re.compile(rf"(?i)[<\[◁]/{name}[>\]▷]").search(text, opening.end())
        if not closing:
            return text if _is_in_a_sentence(text, opening) else None
        text = text[: opening.start()] + text[closing.end() :]
    return text


def without_leading_thinking(text: str) -> str | None:
    """For an answer with no labels, in which any later tag is a part of what is said."""
    closing, start = _CLOSING.search(text), text.lstrip()
    is_opened = start.startswith(_ANALYSIS) or _OPENING.match(start)
    return without_thinking(text) if is_opened or (closing and not _OPENING.search(text, 0, closing.start())) else text


def _after_unopened(text: str) -> str:
    """Some chat templates write the opening tag themselves, so that the reply has only the closing one."""
    closing = _CLOSING.search(text)
    if not closing or _OPENING.search(text, 0, closing.start()):
        return text
    before, after = text[: closing.start()], text[closing.end() :]
    is_in_a_heredoc = "<<" in before and "\nObservation:" not in before.rpartition("<<")[2]
    is_in_a_block = before.count("```") % 2
    is_in_quotes = _QUOTE.search(before.rpartition("\n")[2]) and _QUOTE.search(after.partition("\n")[0])
    is_mentioned = is_in_a_heredoc or is_in_a_block or is_in_quotes or _is_in_a_sentence(text, closing)
    return text if is_mentioned and not _A_REPLY_BEGINS.match(after) else after


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return bool(_SAID_ALOUD.search(text, 0, tag.start())) or text.endswith("`", 0, tag.start())


def _is_in_a_sentence(text: str, tag: re.Match[str]) -> bool:
    follows_a_word = re.search(r"\w $", text[: tag.start()][-2:])
    return bool(follows_a_word and re.match(r"[ .,]", text[tag.end() :]))
