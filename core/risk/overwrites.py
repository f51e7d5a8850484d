"""Tells which of a program's arguments name files that it replaces, moves or reverts."""

import re
from collections.abc import Callable

from core.risk.arguments import Arguments
from core.risk.table import Program
from core.risk.words import Word

_BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_COMPRESSED_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz"}


def replaced_by(name: str, program: Program, arguments: Arguments) -> list[tuple[Word, list[Word]]]:
    """Returns each file that the program replaces, paired with the sources that it copies or moves there."""
    if arguments.surely_has(*program.spares):
        return []
    if "last" in program.replaces:
        return _copy_destinations(name, arguments)
    files = arguments.select(program.replaces)
    if name in _OTHER_OUTPUTS:
        files += _OTHER_OUTPUTS[name](arguments)
    return [(file, []) for file in files]


def moved_by(name: str, arguments: Arguments) -> list[tuple[Word, Word]]:
    """Returns each file that the program takes away, paired with its destination."""
    if name == "mv":
        copies = _copy_destinations(name, arguments)
        return [(source, destination) for destination, sources in copies for source in sources]
    if name in _COMPRESSED_SUFFIXES and not arguments.has("-k", "--keep", "-c", "--stdout", "-d", "--decompress"):
        return [(file, file.with_text(file.text + _COMPRESSED_SUFFIXES[name])) for file in arguments.operands]
    return []


def discarded_by_git(arguments: Arguments) -> list[Word]:
    """Returns the paths whose uncommitted changes are lost. A branch's name may be among them, and matches no file."""
    if not arguments.operands:
        return []
    verb, *targets = arguments.operands
    only_unstages = arguments.has("-S", "--staged", "--cached") and not arguments.has("-W", "--worktree")
    discards = verb.text in ("checkout", "restore") or (verb.text == "rm" and arguments.has("-f", "--force"))
    return targets if discards and not only_unstages else []


def _copy_destinations(name: str, arguments: Arguments) -> list[tuple[Word, list[Word]]]:
    sources = [expanded for word in arguments.operands for expanded in _expand_braces(word)]
    destinations = arguments.values("-t", "--target-directory")
    if not destinations:
        destinations = sources[-1:]
        sources = sources[:-1]
    if not sources:
        return []
    sources = [_as_copied(name, arguments, source) for source in sources]
    return [(destination, sources) for destination in destinations]


def _as_copied(name: str, arguments: Arguments, source: Word) -> Word:
    """Ends the source with `/.` if the program copies the folder's content, and not the folder itself."""
    copies_content = source.text.endswith("/") if name == "rsync" else arguments.has("-T", "--no-target-directory")
    return source.with_text(f"{source.text.rstrip('/')}/.") if copies_content else source


def _expand_braces(word: Word) -> list[Word]:
    """Expands one pair of braces, so that `cp a{.bak,}` has two operands."""
    found = _BRACES.fullmatch(word.text) if word.wild else None
    if not found:
        return [word]
    prefix, choices, suffix = found.groups()
    return [word.with_text(prefix + choice + suffix) for choice in choices.split(",")]


def _tar_outputs(arguments: Arguments) -> list[Word]:
    if arguments.has("-c", "--create"):
        return arguments.values("-f", "--file")
    starts_with_letters = arguments.operands and arguments.position_of(0) == 0  # `tar czf out.tgz` needs no dash.
    letters = arguments.operands[0].text if starts_with_letters else ""
    return arguments.operands[1:2] if "c" in letters and "f" in letters else []


def _decompressor_outputs(arguments: Arguments) -> list[Word]:
    """These programs replace an existing file only when they are forced to."""
    if not arguments.has("-f", "--force") or arguments.has("-c", "--stdout"):
        return []
    return [file.with_text(file.text.rpartition(".")[0]) for file in arguments.operands]


def _curl_outputs(arguments: Arguments) -> list[Word]:
    if not arguments.has("-O", "--remote-name"):
        return []
    files = []
    for url in arguments.operands:
        without_query = url.text.partition("?")[0]
        if name := without_query.rpartition("/")[2]:
            files.append(url.with_text(name))
    return files


def _uniq_outputs(arguments: Arguments) -> list[Word]:
    return arguments.operands[1:2]


def _yq_outputs(arguments: Arguments) -> list[Word]:
    return arguments.operands[1:] if arguments.has("-i", "--inplace", "--in-place") else []


# These programs replace files that a `replaces` line of `rules.txt` can't describe.
_OTHER_OUTPUTS: dict[str, Callable[[Arguments], list[Word]]] = {
    **dict.fromkeys(("tar", "bsdtar"), _tar_outputs),
    **dict.fromkeys(("gunzip", "bunzip2", "unxz"), _decompressor_outputs),
    "curl": _curl_outputs,
    "uniq": _uniq_outputs,
    "yq": _yq_outputs,
}
