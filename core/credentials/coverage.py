"""Tells whether a command that people have approved already showed them a write. If so, they are not asked twice.

A hook or a script may send anything while that command runs, so the command's approval alone is not enough.
"""

import re
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

from core.ports.gatekeeper import RefUpdate, Request

_GIT_PUSH = re.compile(r"git (?:\S+ )*?push(?P<arguments>(?: .*)?)", re.DOTALL)
_GH = re.compile(r"gh (?:(?:-R|--repo) \S+ )?(?P<verbs>\w+ \w+)(?: .*)?", re.DOTALL)
_ORIGIN = re.compile(r"; origin is https?://[^/]+/(?P<path>[\w.-]+/[\w.-]+?)(?:\.git)?(?:;|$)", re.MULTILINE)
# The method follows an option, or for HTTPie the program's name.
_METHOD = re.compile(r"(?: -[a-zA-Z]*X ?| --(?:request|method)[ =]|^(?:https?|xh) )(POST|PUT|PATCH|DELETE)\b", re.I)
_MUTATIONS_OF_GH = {
    "pr create": "createPullRequest",
    "pr edit": "updatePullRequest",
    "pr merge": "mergePullRequest enablePullRequestAutoMerge",
    "pr close": "closePullRequest",
    "pr reopen": "reopenPullRequest",
    "pr ready": "markPullRequestReadyForReview",
    "pr review": "addPullRequestReview",
    "pr comment": "addComment",
    "issue create": "createIssue",
    "issue edit": "updateIssue",
    "issue close": "closeIssue",
    "issue reopen": "reopenIssue",
    "issue comment": "addComment",
}
# With one of these options, gh sends more.
_MUTATIONS_OF_OPTIONS = {
    "--label -l --assignee -a --milestone": "updatePullRequest",
    "--reviewer --add-reviewer": "requestReviews requestReviewsByLogin",
    "--add-label": "addLabelsToLabelable",
    "--remove-label": "removeLabelsFromLabelable",
    "--comment": "addComment",
}
_REQUESTS_OF_GH = {
    "release create": "POST */repos/*/releases",
    "run rerun": "POST */actions/*/rerun*",
    "run cancel": "POST */actions/runs/*/cancel",
    "workflow run": "POST */actions/workflows/*/dispatches",
}


@dataclass(frozen=True)
class Approved:
    parts: tuple[str, ...]  # These are the parts of the command that people were asked about.
    shown: str  # This is all that the card said.


def times_shown(approved: Approved, write: Request) -> int:
    return sum(_is_part(part, approved.shown, write) for part in approved.parts)


def _is_part(part: str, shown: str, write: Request) -> bool:
    if write.refs:
        push = _GIT_PUSH.fullmatch(part)
        return bool(push and _is_that_push(push["arguments"].split(), shown, write))
    gh = _GH.fullmatch(part)
    verbs = gh["verbs"] if gh else ""
    if write.mutations:
        if part.startswith("gh api ") or _names_url(part, shown, write):
            return Counter(write.mutations) <= Counter(re.findall(r"\w+", part))
        return len(write.mutations) == 1 and write.mutations[0] in _mutations_of_gh(verbs, part)
    if verbs in _REQUESTS_OF_GH:
        return fnmatchcase(write.summary, _REQUESTS_OF_GH[verbs])
    return _names_url(part, shown, write) and write.method == _method_of(part)


def _mutations_of_gh(verbs: str, part: str) -> list[str]:
    if verbs not in _MUTATIONS_OF_GH:
        return []
    used = {word.partition("=")[0] for word in part.split()}
    more = [names for options, names in _MUTATIONS_OF_OPTIONS.items() if not used.isdisjoint(options.split())]
    return " ".join([_MUTATIONS_OF_GH[verbs], *more]).split()


def _is_that_push(arguments: list[str], shown: str, write: Request) -> bool:
    address = rf"{re.escape(write.host)}[/:]{re.escape(write.repository)}(?:\.git)?/?(?![\w./-])"
    options = {argument for argument in arguments if argument.startswith("-")}
    refspecs = [argument.removeprefix("+") for argument in arguments if argument not in options][1:]
    names_repository = re.search(rf"(?<![\w.-]){address}", shown, re.IGNORECASE)
    return bool(names_repository) and all(_names_ref(ref, options, refspecs, shown) for ref in write.refs)


def _names_ref(ref: RefUpdate, options: set[str], refspecs: list[str], shown: str) -> bool:
    names = (ref.name, ref.short_name)
    deletes = not options.isdisjoint(("--delete", "-d"))
    if ref.is_deletion:
        return any(name in refspecs if deletes else f":{name}" in refspecs for name in names)
    if deletes or not options.isdisjoint(("--dry-run", "-n")):
        return False
    of_its_kind = ("--tags", "--follow-tags") if ref.name.startswith("refs/tags/") else ("--all", "--branches")
    if not options.isdisjoint((*of_its_kind, "--mirror")):
        return True
    destinations = [refspec.rpartition(":")[2] for refspec in refspecs if not refspec.startswith(":")]
    is_current_branch = not refspecs or any(name in ("HEAD", "@") or "$" in name for name in destinations)
    # The card names the branch of that moment, and the command any that it switches to.
    branch = rf"(?:on branch|checkout|switch|branch -[mM])(?: -\w+)* [\"']?{re.escape(ref.short_name)}(?![\w./-])"
    return any(name in destinations for name in names) or (is_current_branch and bool(re.search(branch, shown)))


def _names_url(part: str, shown: str, write: Request) -> bool:
    words = part.split()
    if part.startswith("gh api "):
        origin = _ORIGIN.search(shown)
        paths = [word.lstrip("/").replace("{owner}/{repo}", origin["path"] if origin else "?") for word in words]
        return write.target.removeprefix("/api/v3").lstrip("/") in paths
    urls = [re.sub(r"^(?:--url=)?(?:https?://)?(?:[^/@]*@)?", "", word).rstrip("/") for word in words]
    return f"{write.host}{write.target}".rstrip("/") in urls


def _method_of(part: str) -> str:
    if named := _METHOD.search(part):
        return named[1].upper()
    return "PUT" if re.search(r" (?:-T|--upload-file) ", part) else "POST"
