"""The command that prepares a thread's worktrees, and what its output comes to."""

import shlex
from importlib.resources import files

from core.events import CheckoutEnded, Worktree
from core.ports.sandbox import CommandResult
from core.settings.repos import Repo
from core.text.cutting import clip
from core.text.escapes import plain_text
from core.values import Person, Thread

_SCRIPT = files(__package__).joinpath("worktree.sh").read_text("utf-8")


def checkout_command(repos: list[Repo], conversation: Thread, asker: Person, fetches: bool) -> str:
    """A thread that is still in the home folder moves to its new worktree. `_shellhand_` variables are not kept."""
    top = f"~/work/{conversation.id}"
    start = f"{top}/{shlex.quote(repos[0].name)}" if len(repos) == 1 else top
    credit = f"{' '.join(asker.name.split())} ({conversation.platform}:{asker.id})"
    common = shlex.join([f"shellhand/{conversation.id}", credit, "fetch" if fetches else "keep"])
    lines = [f"_shellhand_script={shlex.quote(_SCRIPT)}", f"[[ -d {start} ]] || _shellhand_is_new=yes"]
    for repo in repos:
        clone = "~/.repos/" + shlex.quote(f"{repo.host}/{repo.path}.git")
        folder = f"{top}/{shlex.quote(repo.name)}"
        lines.append(f'command bash -c "$_shellhand_script" git {shlex.quote(repo.url)} {clone} {folder} {common}')
    lines.append(f'[[ $_shellhand_is_new && $PWD == "$HOME" && -d {start} ]] && builtin cd {start}')
    return "\n".join(lines)


def outcome_of(result: CommandResult, repos: list[Repo]) -> CheckoutEnded:
    worktrees = []
    problems = []
    for line in result.head.splitlines():
        match line.split("\t"):
            case ["ready", folder, branch, base]:
                worktrees.append(Worktree(folder=folder, branch=branch, base=base))
            case ["failed", problem]:
                problems.append(clip(plain_text(problem).strip(), 600))
    if len(worktrees) < len(repos) and not problems:
        problems.append(f"git gave no result ({result.ending.replace('_', ' ')}).")
    return CheckoutEnded(worktrees=tuple(worktrees), problems=(*problems, *result.incidents))
