"""Keeps a mask out of the sandbox's files. The model sees it in place of a secret, and may write it back."""

import re
from collections.abc import Sequence

from core.events import ActionEnded, Briefed, Event, Intervened, Message
from core.text.masking.masker import MASK, Masker

REFUSAL = (
    f"it holds {MASK}, which stands for a value that was hidden from you, and would put that word in its place. Edit "
    "around the value with edit_file or sed, copy the file with cp, or refer to the value by its variable."
)
# Right after a name it is an index, as in `vault[secret]`. On a screen, a short secret becomes dots.
_ANY_MASK = re.compile(rf"(?<![A-Za-z_]{{2}}){re.escape(MASK)}|(?<=[=:\s\"'])•{{3,7}}(?!•)")
_IN_A_SENTENCE = re.compile(r"""[A-Za-z]+ [A-Za-z]+,? ["'(]?\0|\0["')]? [a-z]+ [a-z]+|`\0`""")
_A_SECRET = "aB3dE6gH9jK2"


def has_mask(text: str) -> bool:
    return bool(_ANY_MASK.search(text))


def would_write_a_mask(
    text: str, kept: Sequence[str], replaced: Sequence[str], events: Sequence[Event], masker: Masker
) -> bool:
    """`kept` and `replaced` are the contents of the files that it adds to, and that it writes afresh."""
    if any(file[start:end] not in text for file in replaced for start, end in masker.find(file)):
        return True
    files = [*kept, *replaced]
    if files and all(MASK in file and not masker.find(file) for file in files):  # They really hold that word.
        return False
    old_lines = {line.strip() for line in files[0].split("\n")} if len(files) == 1 else set()
    new_lines = {line.strip() for line in text.split("\n") if has_mask(line)} - old_lines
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
