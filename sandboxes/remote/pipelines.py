"""Finds the parts of a pipeline that failed, which bash's status leaves out. `pipefail` would change that status."""

from __future__ import annotations

import os
import subprocess
from typing import Any

# Before each command, and at the end of a function or a subshell, this notes the codes of a pipeline that has just
# ended. It is given `$_` last, so that it leaves that as it was. Lines are joined, as the script's others are.
# It takes far longer than a builtin does, so after a long loop it notes only the codes, and no commands.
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
_FIELDS = 10  # Of a note: the last eight commands, the codes, and the codes before.


def can_watch(command: str) -> bool:
    """The watch needs a line after the command, which must not complete a heredoc or a list that was left open."""
    if "|" not in command.replace("||", "") or command.rstrip("\n").endswith("\\"):
        return False
    checked = subprocess.run(
        ["bash", "--norc", "-n"], input=command.encode(), capture_output=True, env={"PATH": os.environ["PATH"]}
    )
    return not checked.returncode and not checked.stderr


def watch(notes: str) -> str:
    """Bash that starts the watch, which writes to that file."""
    return " ".join(_WATCH.replace("NOTES", notes).split())


def failed(notes: bytes) -> list[dict[str, Any]]:
    fields = notes.decode(errors="replace").split("\0")
    found = dict.fromkeys(tuple(fields[end - _FIELDS : end]) for end in range(_FIELDS, len(fields), _FIELDS))
    return [
        {"started": started, "codes": [int(code) for code in codes.split()], "is_repeat": codes == before}
        for *started, codes, before in list(found)[:300]
        if codes.replace(" ", "").isdecimal()
    ]
