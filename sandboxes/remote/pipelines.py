"""Finds the parts of a pipeline that failed, which bash's status leaves out. `pipefail` would change that status."""

from __future__ import annotations

from . import bash_syntax
from .messages import Pipeline

# This trap runs before each command, and at the end of a function or a subshell. It notes the codes of a pipeline
# that has just ended. Its last argument is `$_`, so that it leaves `$_` unchanged. The trap takes far longer than a
# builtin does, so after a long loop it notes only the codes, and no commands.
_WATCH = r"""
_shellhand_started=(_ _ _ _ _ _ _ _) _shellhand_codes= _shellhand_count=0;
_shellhand_note() {
  local IFS=' ' code codes;
  codes="${*:2:$#-2}";
  if ((++_shellhand_count == 2000)); then
    trap - RETURN;
    trap 'case ${PIPESTATUS[1]-} in ?*) _shellhand_note "" "${PIPESTATUS[@]}" "$_"; esac' DEBUG;
    _shellhand_started=(_ _ _ _ _ _ _ _);
    set -- "" "${@:2}";
  fi;
  if (($# > 3 && _shellhand_count < 4000)); then
    for code in "${@:2:$#-3}"; do
      if ((code)); then
        printf '%s\0' "${_shellhand_started[@]}" "$codes" "$_shellhand_codes" >> NOTES;
        break;
      fi;
    done;
  fi;
  _shellhand_started=("${_shellhand_started[@]:1}" "${1:0:300}") _shellhand_codes=$codes;
  if ((BASH_SUBSHELL)) && [[ $_shellhand_command == *"$1 | "* && $_shellhand_command != *trap* ]]; then
    trap "$_shellhand_watch" EXIT;
  fi;
};
_shellhand_watch='{ _shellhand_note "$BASH_COMMAND" "${PIPESTATUS[@]}" "$_" || : "$_"; } 2>/dev/null';
set -o functrace;
trap "$_shellhand_watch" DEBUG RETURN;
"""
_FIELDS_PER_NOTE = 10  # A note holds the last eight commands, the pipeline's codes, and the codes before those.
_MAX_PIPELINES = 300


def can_watch(command: str) -> bool:
    """Watching adds a line after the command. That line must not complete a heredoc or a list that was left open."""
    has_pipe = "|" in command.replace("||", "")
    ends_in_backslash = command.rstrip("\n").endswith("\\")
    return has_pipe and not ends_in_backslash and bash_syntax.is_valid(command)


def watch_script(notes_path: str) -> str:
    """Returns bash code that sets the trap. It is one line, like the script that it becomes part of."""
    return " ".join(_WATCH.replace("NOTES", notes_path).split())


def parse_failures(notes: bytes) -> list[Pipeline]:
    fields = notes.decode(errors="replace").split("\0")
    ends = range(_FIELDS_PER_NOTE, len(fields), _FIELDS_PER_NOTE)
    distinct_notes = list(dict.fromkeys(tuple(fields[end - _FIELDS_PER_NOTE : end]) for end in ends))
    failures = []
    for *started, codes, previous_codes in distinct_notes[:_MAX_PIPELINES]:
        if codes.replace(" ", "").isdecimal():
            numbers = [int(code) for code in codes.split()]
            failures.append(Pipeline(started, numbers, is_repeat=codes == previous_codes))
    return failures
