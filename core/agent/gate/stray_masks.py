"""Keeps a mask out of the sandbox's files. The model sees it in place of a secret, and may write it back."""

import re
from collections.abc import Sequence

from core.events import ActionEnded, Briefed, Event, Intervened, Message
from core.text.masking.masker import MASK, Masker

REFUSAL = (
    f"it holds {MASK}, which stands for a value that was hidden from you, and would put that word in its place. Edit "
    "around the value with edit_file or sed, copy the file with cp, or refer to the value by its variable."
)
# Right after a name, the mask's text is an index, as in `vault[secret]`. On a screen, a short secret becomes dots.
_ANY_MASK = re.compile(rf"(?<![A-Za-z_]{{2}}){re.escape(MASK)}|(?<=[=:\s\"'])•{{3,7}}(?!•)")
_IN_A_SENTENCE = re.compile(r"""[A-Za-z]+ [A-Za-z]+,? ["'(]?\0|\0["')]? [a-z]+ [a-z]+|`\0`""")
_A_SECRET = "aB3dE6gH9jK2"


def has_mask(text: str) -> bool:
    return bool(_ANY_MASK.search(text))


def would_write_a_mask(
    text: str, kept: Sequence[str], replaced: Sequence[str], events: Sequence[Event], masker: Masker
) -> bool:
    """`kept` holds the contents of the files that the text is added to, and `replaced` of those that it replaces."""
    if any(_loses_a_secret(file, text, masker) for file in replaced):
        return True
    files = [*kept, *replaced]
    if files and all(MASK in file and not masker.find(file) for file in files):  # The files really hold that word.
        return False
    outputs_with_masks = [output for output in map(_shown_by, events) if has_mask(output)]
    if not outputs_with_masks:  # The model has seen no mask, so it means the word itself.
        return False
    shown = "\n".join(outputs_with_masks)
    old_lines = {line.strip() for line in files[0].split("\n")} if len(files) == 1 else set()
    new_lines = {line.strip() for line in text.split("\n") if has_mask(line)} - old_lines
    return any(line in shown or _stands_for_a_value(line, masker) for line in new_lines)


def _loses_a_secret(file: str, new_text: str, masker: Masker) -> bool:
    return any(file[start:end] not in new_text for start, end in masker.find(file))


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
    """A mask in prose is only a word, unless the masker would hide a secret that stood in its place."""
    is_in_a_sentence = _IN_A_SENTENCE.search(_ANY_MASK.sub("\0", line))
    return not is_in_a_sentence or bool(masker.find(_ANY_MASK.sub(_A_SECRET, line)))
