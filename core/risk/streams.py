"""Works out what a command prints or receives on standard input, where that can be known beforehand."""

import re

from core.risk.shell import Command, Input
from core.risk.words import Word, join, unescape


def text_of(stdin: Input) -> Word | None:
    if stdin.text:
        return stdin.text
    return output_of(stdin.output_of) if stdin.output_of else None


def file_of(stdin: Input) -> Word | None:
    """Returns the file in `< file` or `cat file |`."""
    if stdin.file:
        return stdin.file
    match stdin.output_of:
        case Command(words=[Word("cat"), file], is_redefined=False) if file.text != "-":
            return file
    return None


def output_of(command: Command) -> Word | None:
    if command.is_redefined:
        return None
    match command.words:
        case [Word("cat")] if command.stdin:
            return text_of(command.stdin)
        case [Word("echo"), *arguments]:
            return _echo_output(arguments)
        case [Word("printf"), template, *values] if join([template, *values]).is_certain:
            return _printf_output(template.text, values)
    return None


def _echo_output(arguments: list[Word]) -> Word:
    flags = ""
    if arguments and re.fullmatch(r"-[ne]+", arguments[0].text):
        flags = arguments[0].text
        arguments = arguments[1:]
    joined = join(arguments, " ")
    output = joined
    if "e" in flags:
        output = unescape(f"{joined.text} ")  # The blank makes a trailing backslash count as an unknown escape.
        output = output.with_text(output.text.removesuffix(" "))
    ending = "" if "n" in flags else "\n"
    computed = output.computed or not joined.is_certain
    return Word(output.text + ending, varies=computed, computed=computed)


def _printf_output(template: str, values: list[Word]) -> Word | None:
    if template == r"%s\n":
        return Word("".join(f"{value.text}\n" for value in values))
    if "%" not in template and not template.startswith("-"):
        return unescape(template)
    return None
