"""Holds the start-up file of the terminal's bash, which lets this program read the line that is being edited."""

import shlex
from pathlib import Path

SHOW_LINE_KEYS = b"\x18\x1d"  # These keys make bash write its line to a file. Any other bash only beeps at them.
LINE_FILE = "line"

# PROMPT_COMMAND is exported, so that a bash which is started in the terminal is set up in the same way.
_BASHRC = r"""
[ -r /run/shellhand/missing_programs.sh ] && . /run/shellhand/missing_programs.sh
[ -f ~/.bashrc ] && . ~/.bashrc
unset TMUX TMUX_PANE PROMPT_COMMAND
PS1='\w[$?]$ '
_shellhand_prompt() {
  # Sent on stop: give up the rest of the command line, and any loop in it.
  trap 'trap - INT; kill -INT $$' USR1
  if ((${_shellhand_prompts:=0} == 0)); then
    local map key
    for map in emacs vi-insert vi-command; do
      bind -m $map -x '"\C-x\C-]": _shellhand_show_line "$_" 2>/dev/null'
      # These would run a line without Enter.
      for key in '\C-x\C-e' '\e\C-e'; do bind -m $map -r $key; done
    done
    bind -m vi-command -r v
  fi
  _shellhand_prompts=$((_shellhand_prompts + 1))
}
_shellhand_show_line() {
  if [[ ${PROMPT_COMMAND-} != *_shellhand_prompt* ]]; then  # The last command has replaced it.
    PROMPT_COMMAND="_shellhand_prompt 2>/dev/null; ${PROMPT_COMMAND-}"
    _shellhand_prompt
  fi
  local _shellhand_name IFS=$'\n'
  for _shellhand_name in $(compgen -v); do
    printf '%s=%s\0' "$_shellhand_name" "${!_shellhand_name-}"
  done >|"$_SHELLHAND_LINE.variables"
  printf '%s\0' "$$-$_shellhand_prompts" "$READLINE_LINE" >|"$_SHELLHAND_LINE"
}
export -f _shellhand_prompt _shellhand_show_line
export PROMPT_COMMAND='_shellhand_prompt 2>/dev/null'
"""


def write(path: Path, line_file: Path) -> None:
    path.write_text(f"{_BASHRC}export _SHELLHAND_LINE={shlex.quote(str(line_file))}\n")
