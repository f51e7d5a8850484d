# Each bash in a sandbox reads this, so that the first use of a missing program says how to get it.

command_not_found_handle() {
  { local - program install; set +x; } 2>/dev/null
  if [[ $- == *i* ]]; then
    printf 'bash: %s: command not found\n' "$1"
  else
    printf '%s: line %d: %s: command not found\n' "$0" "${BASH_LINENO[0]}" "$1"
  fi >&2
  # The list is for Debian, and an image of the team's own may have no apt.
  if [[ -x /usr/bin/apt-get ]]; then
    while IFS=$' \t' read -r program install; do
      if [[ $program == "$1" ]]; then
        printf 'Install it with: %s\n' "${install/#apt /apt-get update -qq '&&' apt-get install -yqq }" >&2
      fi
    done </run/shellhand/missing_programs.txt
  fi
  return 127
}
export -f command_not_found_handle
