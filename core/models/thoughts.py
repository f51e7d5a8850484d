"""Removes a model's reasoning, where its server leaves that in the reply. Reasoning must not be run or posted."""

import re

_TAG_NAMES = r"(?:\w+:)?think|thinking|thought|reasoning"
_OPENING = re.compile(rf"<({_TAG_NAMES})>|[\[◁](think)[\]▷]", re.IGNORECASE)
_CLOSING = re.compile(rf"</(?:{_TAG_NAMES})>|[\[◁]/think[\]▷]", re.IGNORECASE)
# gpt-oss and Gemma write in channels. A server that strips gpt-oss's marks leaves only their words.
_THINKING_CHANNEL = re.compile(r"(?s)\s*(?:<\|channel\|>analysis|<\|channel>thought|analysis(?=.*assistantfinal))")
_ANSWER_CHANNEL = re.compile(r"<\|channel\|>final<\|message\|>|<channel\|>|assistantfinal")
# After such a label, a tag is a part of a command or an answer.
_ACTION_OR_ANSWER_LABEL = re.compile(r"(?im)^[ \t#>*_-]{0,8}(?:action|final[ _]answer)(?: ?\d+)?[*_]{0,2} ?:")
_ANSWER_LABEL = re.compile(r"(?im)^[ \t#>*_-]{0,8}final[ _]answer[*_]{0,2} ?:")
_LEADING_LABEL = re.compile(r"(?i)\s*[#>*_-]{0,8}(?:thought|action|final[ _]answer)(?: ?\d+)?[*_]{0,2} ?:")
_QUOTE = re.compile(r"""["`]|(?<!\w)'|'(?!\w)""")  # An apostrophe inside a word is none.


def has_thinking(text: str) -> bool:
    return without_thinking(text) != text


def without_thinking(text: str) -> str | None:
    """Returns None if the reasoning was never closed."""
    if _THINKING_CHANNEL.match(text):
        return _answer_channel(text)
    text = _without_unopened_thinking(text)
    while opening := _OPENING.search(text):
        if _is_quoted(text, opening):
            break
        closing = _find_closing(opening)
        if not closing:
            return text if _is_in_a_sentence(text, opening) else None
        text = text[: opening.start()] + text[closing.end() :]
    return text


def without_leading_thinking(text: str) -> str | None:
    """Removes reasoning only if the text starts with it. In an answer with no labels, a later tag is just text."""
    if _THINKING_CHANNEL.match(text):
        return _answer_channel(text)
    if unopened := _find_unopened_closing(text):
        return text if _is_mentioned(text, unopened) else text[unopened.end() :]
    while opening := _OPENING.match(text.lstrip()):
        closing = _find_closing(opening)
        if not closing:
            return None
        text = closing.string[closing.end() :]
    return text


def _answer_channel(text: str) -> str | None:
    mark = _ANSWER_CHANNEL.search(text)
    return text[mark.end() :] if mark else None


def _find_closing(opening: re.Match[str]) -> re.Match[str] | None:
    name = opening[1] or opening[2]
    return re.compile(rf"(?i)[<\[◁]/{name}[>\]▷]").search(opening.string, opening.end())


def _find_unopened_closing(text: str) -> re.Match[str] | None:
    """Some chat templates write the opening tag themselves, so that the reply has only the closing tag."""
    closing = _CLOSING.search(text)
    return closing if closing and not _OPENING.search(text, 0, closing.start()) else None


def _without_unopened_thinking(text: str) -> str:
    closing = _find_unopened_closing(text)
    if not closing:
        return text
    before = text[: closing.start()]
    after = text[closing.end() :]
    is_in_a_heredoc = "<<" in before and "\nObservation:" not in before.rpartition("<<")[2]
    is_in_the_answer = _ANSWER_LABEL.search(before) and not _ACTION_OR_ANSWER_LABEL.search(after)
    is_text = is_in_a_heredoc or is_in_the_answer or _is_mentioned(text, closing)
    return text if is_text and not _LEADING_LABEL.match(after) else after


def _is_mentioned(text: str, tag: re.Match[str]) -> bool:
    before = text[: tag.start()]
    quotes_before = _QUOTE.findall(before.rpartition("\n")[2])
    quotes_after = _QUOTE.findall(text[tag.end() :].partition("\n")[0])
    is_in_quotes = any(quotes_before.count(quote) % 2 for quote in set(quotes_after))
    is_in_a_block = before.count("```") % 2 == 1
    return is_in_quotes or is_in_a_block or _is_in_a_sentence(text, tag)


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return bool(_ACTION_OR_ANSWER_LABEL.search(text, 0, tag.start())) or text.endswith("`", 0, tag.start())


def _is_in_a_sentence(text: str, tag: re.Match[str]) -> bool:
    follows_a_word = re.search(r"\w $", text[: tag.start()][-2:])
    return bool(follows_a_word and re.match(r"[ .,]", text[tag.end() :]))
