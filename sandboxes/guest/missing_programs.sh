# `run` and the terminal read this, so that the first use of a missing program says how to get it.
# missing_programs.txt has a program and its command on each line, for Debian 12 and 13. There, `apt` is short for an
# update and an install.

command_not_found_handle() {
  { local - program install place; set +x; } 2>/dev/null
  [[ $- == *i* ]] || place=" line ${BASH_LINENO[0]}:"
  printf '%s:%s %s: command not found\n' "$0" "${place-}" "$1" >&2
  [[ -x /usr/bin/apt-get ]] || return 127 # The team's own image may be of another kind.
  while IFS=' ' read -r program install; do
    [[ $program == "$1" ]] || continue
    [[ $install != apt\ * ]] || install="apt-get update -qq && apt-get install -yqq ${install#apt }"
    printf 'Install it with: %s\n' "$install" >&2
  done </run/shellhand/missing_programs.txt
  return 127
}
