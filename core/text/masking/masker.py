"""The one masker, which all text passes on its way out."""

import re
from collections.abc import Iterable, Iterator, Mapping

from core.text.masking import formats
from core.text.masking.content import Content
from core.text.masking.formats import Span
from core.text.masking.labels import labelled
from core.text.masking.values import is_real_key, pattern_for, secrets_in

MASK = "[secret]"
# Ways to read a screen: with full rows joined past a margin, joined as they are, and not joined.
_WRAPS = [re.compile(rf"^.{{119}}\S({joint})", re.MULTILINE) for joint in (r"\n *", r"\n", "")]


class Masker:
    def __init__(self, own: Iterable[str] = ()) -> None:
        self._own = [value for value in own if is_real_key(value)]
        self._passed_on: dict[str, tuple[str, re.Pattern[str]]] = {}  # Each secret's variable and pattern.

    def learn(self, variables: Mapping[str, str]) -> None:
        """None is forgotten, since a terminal or a file may still hold a value that the settings have dropped."""
        known = dict(self._passed_on)  # Another thread may be reading it.
        for name, value in variables.items():
            known |= {secret: (name, pattern_for(secret)) for secret in secrets_in(name, value)}
        self._passed_on = known

    def hide(self, text: str, kind: Content = Content.TEXT) -> str:
        if kind is Content.SCREEN:
            return self._hide_on_screen(text)
        if kind is Content.TEXT:
            return _hidden(text, self.find(text))
        # Whoever approves a command must be able to tell what it acts on, so a variable's value gets its name.
        names = {secret: name for secret, (name, _) in self._passed_on.items()}
        return _hidden(text, self.find(text, in_command=True), names)

    def hide_tokens(self, text: str, _kind: Content = Content.TEXT) -> str:
        """For what people write. A password that they give on purpose is left for the agent to use."""
        return _hidden(text, self._tokens(text))

    def find(self, text: str, *, in_command: bool = False) -> list[Span]:
        return merged([*self.find_certain(text), *formats.in_requests(text), *labelled(text, in_command=in_command)])

    def find_certain(self, text: str) -> list[Span]:
        """Those that need no words around them to tell."""
        passed_on = (pattern for secret, (_, pattern) in self._passed_on.items() if secret in text)
        return merged([*self._tokens(text), *(found.span() for each in passed_on for found in each.finditer(text))])

    def _tokens(self, text: str) -> Iterator[Span]:
        yield from formats.tokens(text)
        for secret in self._own:
            yield from (found.span() for found in re.finditer(re.escape(secret), text))

    def _hide_on_screen(self, ansi: str) -> str:
        """Keeps every colour and column, and finds a secret that is wrapped, even past an editor's margin."""
        pieces = re.findall(r"\x1b\[[0-9;:]*m|.", ansi, re.DOTALL)
        places = [place for place, piece in enumerate(pieces) if len(piece) == 1]
        text = "".join(pieces[place] for place in places)
        for wrap in _WRAPS:
            dropped = {index for found in wrap.finditer(text) for index in range(*found.span(1))}
            view = [place for index, place in enumerate(places) if index not in dropped]
            for start, end in self.find("".join(text[index] for index in range(len(text)) if index not in dropped)):
                for place, character in zip(view[start:end], cover(end - start, "•"), strict=True):
                    pieces[place] = pieces[place] if pieces[place] == "\n" else character
        return "".join(pieces)


def cover(length: int, filler: str) -> str:
    """A mask that takes exactly the room of what it hides."""
    return MASK.ljust(length) if length >= len(MASK) else filler * length


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _hidden(text: str, spans: Iterable[Span], names: Mapping[str, str] | None = None) -> str:
    pieces, position = [], 0
    for start, end in merged(spans):
        name = names.get(text[start:end]) if names else None
        pieces += [text[position:start], f"{MASK}⟨${name}⟩" if name else MASK]
        position = end
    return "".join(pieces) + text[position:]
