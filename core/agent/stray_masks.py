"""Keeps a mask out of the sandbox's files. The model sees it in place of a secret, and may write it back."""

import re
from collections.abc import Sequence

from core.events import ActionEnded, Briefed, Event, Intervened, Message
from core.masking.masker import MASK, Masker

REFUSAL = (
    f"it holds {MASK}, which stands for a value that was hidden from you, and would put that word in its place. Edit "
    "around the value with edit_file or sed, copy the file with cp, or refer to the value by its variable."
)
_ANY_MASK = re.compile(rf"{re.escape(MASK)}|(?<=[=:\s\"'])•{{3,7}}(?!•)")  # On a screen, a short secret becomes dots.
_IN_A_SENTENCE = re.compile(r"""[A-Za-z]+ [A-Za-z]+,? ["'(]?\0|\0["')]? [a-z]+ [a-z]+|`\0`""")
_A_SECRET = "aB3dE6gH9jK2"


def has_mask(text: str) -> bool:
    return bool(_ANY_MASK.search(text))


def would_write_a_mask(
    text: str, kept: Sequence[str], replaced: Sequence[str], events: Sequence[Event], masker: Masker
) -> bool:
    """`kept` and `replaced` are the contents of the files that it adds to, and that it writes afresh."""
    files = [*kept, *replaced]
    if any(MASK in file and not masker.find(file) for file in files):  # It really holds that word, and hides nothing.
        return False
    lines = [line.strip() for line in text.split("\n") if has_mask(line)]
    new_lines = [line for line in lines if not any(line in file for file in files)]
    if new_lines and any(file[start:end] not in text for file in replaced for start, end in masker.find(file)):
        return True
    shown = "\n".join(filter(has_mask, map(_shown_by, events)))
    return bool(shown) and any(line in shown or _stands_for_a_value(line, masker) for line in new_lines)


def _shown_by(event: Event) -> str:
    match event:
        case ActionEnded() | Intervened():
            return event.output
        case Message(had_token=True):
            return event.text
        case Briefed():
            return "\n".join(event.recent)
    return ""


def _stands_for_a_value(line: str, masker: Masker) -> bool:
    return not _IN_A_SENTENCE.search(_ANY_MASK.sub("\0", line)) or bool(masker.find(_ANY_MASK.sub(_A_SECRET, line)))
