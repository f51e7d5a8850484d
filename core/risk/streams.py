"""What a command prints or is fed, where that can be read beforehand."""

import re

from core.risk.shell import Command, Input
from core.risk.words import Word, join, unescape


def text_of(stdin: Input) -> Word | None:
    return stdin.text or (output_of(stdin.output_of) if stdin.output_of else None)


def file_of(stdin: Input) -> Word | None:
    words = stdin.output_of.words if stdin.output_of else []
    return stdin.file or (words[1] if len(words) == 2 and words[0].text == "cat" and words[1].text != "-" else None)


def output_of(command: Command) -> Word | None:
    name, *words = command.words or [Word("")]
    if name.text == "cat" and not words and command.stdin:
        return text_of(command.stdin)
    if name.text == "echo":
        flags = words[0].text if words and re.fullmatch(r"-[ne]+", words[0].text) else ""
        text = join([*words[bool(flags) :], Word("" if "n" in flags else "\n")], " ")
        escaped = unescape(text.text) if "e" in flags else text
        computed = not text.is_certain or escaped.computed
        return Word(re.sub(r" (\n?)\Z", r"\1", escaped.text), varies=computed, computed=computed)
    if name.text == "printf" and words and join(words).is_certain:
        if words[0].text == r"%s\n":
            return Word("".join(f"{word.text}\n" for word in words[1:]))
        if "%" not in words[0].text and not words[0].text.startswith("-"):
            return unescape(words[0].text)
    return None
