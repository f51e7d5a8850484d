"""The masker, through which all text passes on its way out."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from wcwidth import iter_sequences

from core.text.masking import formats
from core.text.masking.content import Content
from core.text.masking.formats import Span
from core.text.masking.labels import find_labelled
from core.text.masking.values import is_real_key, pattern_for, secrets_in

MASK = "[secret]"
# A secret may wrap after a full row of the screen. So a screen is read three times, each time without the group
# of one of these patterns: with rows joined past an editor's margin, with rows joined directly, and as it is.
_ROW_BREAKS = [re.compile(rf"^.{{119}}\S({row_break})", re.MULTILINE) for row_break in (r"\n *", r"\n", "")]


@dataclass(frozen=True)
class _VariableSecret:
    variable: str
    pattern: re.Pattern[str]


class Masker:
    def __init__(self, own: Iterable[str] = ()) -> None:
        """`own` holds the bot's own tokens and keys."""
        self._own = [value for value in own if is_real_key(value)]
        self._variable_secrets: dict[str, _VariableSecret] = {}

    def learn_own(self, keys: Iterable[str]) -> None:
        self._own = list(dict.fromkeys([*self._own, *filter(is_real_key, keys)]))

    def learn(self, variables: Mapping[str, str]) -> None:
        """Never forgets a secret, because a terminal or a file may still hold a value that the settings dropped."""
        secrets = dict(self._variable_secrets)  # Another thread may be reading the original.
        for name, value in variables.items():
            for secret in secrets_in(name, value):
                secrets[secret] = _VariableSecret(name, pattern_for(secret))
        self._variable_secrets = secrets

    def hide(self, text: str, kind: Content = Content.TEXT) -> str:
        if kind is Content.SCREEN:
            return self._hide_on_screen(text)
        if kind is Content.TEXT:
            return _mask_spans(text, self.find(text), {})
        # Whoever approves a command must be able to tell what it acts on, so the mask names the variable.
        return _mask_spans(text, self.find(text, in_command=True), self._variable_secrets)

    def hide_tokens(self, text: str, _kind: Content = Content.TEXT) -> str:
        """Masks what people write. A password that they give on purpose is left for the agent to use."""
        return _mask_spans(text, _merge(self._find_tokens(text)), {})

    def find(self, text: str, *, in_command: bool = False) -> list[Span]:
        spans = self.find_certain(text)
        spans += formats.find_in_requests(text)
        spans += find_labelled(text, in_command=in_command)
        return _merge(spans)

    def find_certain(self, text: str) -> list[Span]:
        """Finds the secrets that can be recognised without the words around them."""
        spans = list(self._find_tokens(text))
        for value, secret in self._variable_secrets.items():
            if value in text:
                spans += [found.span() for found in secret.pattern.finditer(text)]
        return _merge(spans)

    def _find_tokens(self, text: str) -> Iterator[Span]:
        yield from formats.find_tokens(text)
        for secret in self._own:
            yield from (found.span() for found in re.finditer(re.escape(secret), text))

    def _hide_on_screen(self, ansi: str) -> str:
        """Keeps every colour and column, and finds a secret that is wrapped, even past an editor's margin."""
        positions = _text_positions(ansi)
        text = "".join(ansi[position] for position in positions)
        masked = list(ansi)
        readings = {
            frozenset(index for found in row_break.finditer(text) for index in range(*found.span(1))): None
            for row_break in _ROW_BREAKS
        }
        for skipped in readings:  # On a screen with no full row, all three are the same.
            unwrapped = [position for index, position in enumerate(positions) if index not in skipped]
            for start, end in self.find("".join(ansi[position] for position in unwrapped)):
                for position, character in zip(unwrapped[start:end], mask_of_length(end - start, "•"), strict=True):
                    if ansi[position] != "\n":
                        masked[position] = character
        return "".join(masked)


def mask_of_length(length: int, filler: str) -> str:
    """Returns a mask that takes exactly the room of what it hides."""
    return MASK.ljust(length) if length >= len(MASK) else filler * length


def _text_positions(ansi: str) -> list[int]:
    """Returns the position of each character that is not part of an escape sequence."""
    positions: list[int] = []
    start = 0
    for segment, is_sequence in iter_sequences(ansi):
        if not is_sequence:
            positions += range(start, start + len(segment))
        start += len(segment)
    return positions


def _merge(spans: Iterable[Span]) -> list[Span]:
    """Sorts the spans, and joins any that overlap."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            last_start, last_end = merged[-1]
            merged[-1] = (last_start, max(last_end, end))
        else:
            merged.append((start, end))
    return merged


def _mask_spans(text: str, spans: list[Span], named: Mapping[str, _VariableSecret]) -> str:
    pieces = []
    position = 0
    for start, end in spans:
        pieces += [text[position:start], MASK]
        if secret := named.get(text[start:end]):
            pieces.append(f"⟨${secret.variable}⟩")
        position = end
    return "".join(pieces) + text[position:]
