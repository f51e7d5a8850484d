# Gives a thread a worktree of its own, in a clone that the channel's threads share.
# It prints "ready", the folder, the branch and its base; or "failed" and why. Tabs stand between them.
url=$1 clone=$2 folder=$3 branch=$4 asker=$5 mode=$6
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
name=${folder##*/}

in_clone() { git --git-dir="$clone" -c gc.autoDetach=false -c maintenance.autoDetach=false "$@"; }
has_ref() { in_clone rev-parse --quiet --verify "$1" >/dev/null; }

attempt() {
  local output
  output=$("$@" 2>&1) && return
  printf 'failed\t%s: %s\n' "$name" "$(tail -n 3 <<<"$output" | tr '\n\t' '  ')"
  return 1
}

add_hook() {
  mkdir -p "$clone/hooks" && cat >"$clone/hooks/new" && chmod +x "$clone/hooks/new" && mv "$clone/hooks/"{new,"$1"}
}

configure() {
  # A second init would undo what `git sparse-checkout` in one worktree has moved, and break all the others.
  { [[ -e $clone/config ]] || git init --quiet --bare "$clone"; } &&
    in_clone config remote.origin.url "$url" &&
    in_clone config --replace-all remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*' &&
    in_clone config user.name shellhand &&
    in_clone config user.email shellhand@sandbox.invalid &&
    in_clone config push.default current &&
    in_clone config push.autoSetupRemote true || return
  add_hook prepare-commit-msg <<'END'
#!/bin/sh
# Credits whoever asked for the task. The terminal belongs to no task, so there it is the latest one.
askers=$(git rev-parse --git-dir)/askers
asker=$(cat "$askers/${SHELLHAND_TASK##*/}" 2>/dev/null || cat "$askers/latest" 2>/dev/null) || exit 0
[ -s "$1" ] || exit 0
[ -z "$(tail -c 1 "$1")" ] || echo >>"$1"
exec git interpret-trailers --in-place --if-exists addIfDifferent --trailer "Requested-by: $asker" "$1"
END
  add_hook reference-transaction <<'END'
#!/bin/sh
[ "$1" = prepared ] && grep -q '[1-9a-f][0-9a-f]* refs/stash$' || exit 0
echo "All threads would share one stash, and pop each other's work. Make a commit instead, and undo it with: git reset HEAD~" >&2
exit 1
END
}

fetch() {
  in_clone fetch --quiet --prune origin || return
  has_ref origin/HEAD || in_clone remote set-head origin --auto
}

has_no_changes() {
  local changes
  changes=$(git --no-optional-locks -C "$1" status --porcelain "${@:2}") && [[ ! $changes ]]
}

add_worktree() {
  in_clone worktree prune
  if has_ref "refs/heads/$branch"; then
    in_clone worktree add --quiet "$folder" "$branch"
  elif has_ref "origin/$branch"; then
    in_clone worktree add --quiet --track -b "$branch" "$folder" "origin/$branch"
  else
    in_clone worktree add --quiet --no-track -b "$branch" "$folder" origin/HEAD
  fi
}

# A branch that has nothing of its own follows the base.
catch_up() {
  [[ $(git -C "$folder" symbolic-ref --quiet --short HEAD) == "$branch" ]] && has_no_changes "$folder" &&
    git -C "$folder" merge --quiet --ff-only --no-overwrite-ignore origin/HEAD
}

# A worktree goes after a day with no task, but only if all that is in it can be fetched again.
remove_unused() {
  local latest old own
  find "$clone/worktrees" -path '*/askers/latest' -mtime +0 | while read -r latest; do
    old=$(dirname "$(<"${latest%/askers/latest}/gitdir")")
    own=$(git -C "$old" symbolic-ref --quiet --short HEAD)
    has_no_changes "$old" --ignored && [[ $(git -C "$old" branch --remotes --contains HEAD) ]] || continue
    readlink /proc/[0-9]*/cwd | grep -qF "$old" && continue
    in_clone worktree remove "$old" && [[ $own == shellhand/* ]] && in_clone branch --quiet -D "$own"
  done
}

if [[ $mode == fetch || ! -e $folder/.git ]]; then
  attempt mkdir -p "$clone" || exit
  exec 9>>"$clone/shellhand.lock"
  attempt flock 9 && attempt configure || exit
  attempt fetch || has_ref origin/HEAD || exit # An old copy is better than none.
  if [[ -e $folder/.git ]]; then catch_up &>/dev/null; else attempt add_worktree || exit; fi
fi

askers=$(git -C "$folder" rev-parse --absolute-git-dir)/askers
mkdir -p "$askers" && printf '%s\n' "$asker" | tee "$askers/${SHELLHAND_TASK##*/}" >"$askers/latest"
[[ $mode == fetch ]] && remove_unused &>/dev/null
base=$(in_clone symbolic-ref --short refs/remotes/origin/HEAD)
printf 'ready\t%s\t%s\t%s\n' "$folder" "$(git -C "$folder" rev-parse --abbrev-ref HEAD)" "${base#origin/}"
