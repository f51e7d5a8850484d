"""An approved command covers a write only if its card showed that write."""

import pytest

from core.agent.gate.cards import concerning_parts
from core.credentials.coverage import Approved, times_shown
from core.ports.gatekeeper import RefUpdate, Request
from core.risk import policy
from core.risk.judge import judge

REPOSITORY = "/root/shop, on branch fix; origin is https://github.com/acme/shop.git"


def push(*refs, repository="acme/shop"):
    updates = [RefUpdate(f"refs/heads/{ref.lstrip(':')}".replace("heads/v", "tags/v"), ref[0] == ":") for ref in refs]
    return Request("github.com", "POST", "/", "push", repository=repository, refs=tuple(updates))


def mutation(*names):
    return Request("api.github.com", "POST", "/graphql", "mutation", mutations=names)


def http(line, host="api.example.com"):
    return Request(host, *line.split(), line)


def is_covered(command, write):
    judgement = judge(command)
    parts = concerning_parts(policy.concerns(judgement, "risky", (), ()), judgement)
    assert parts
    return times_shown(Approved(tuple(parts), f"{command}\n{REPOSITORY}"), write)


@pytest.mark.parametrize(
    ("command", "write"),
    [
        ("git push", push("fix")),
        ("git -C shop push -u origin HEAD", push("fix")),
        ('git push origin "$(git branch --show-current)"', push("fix")),
        ("git switch -c tax && git commit -am x && git push -u origin HEAD", push("tax")),
        ("git push -f origin HEAD:refs/heads/a +b", push("a", "b")),
        ("git push --tags", push("v1", "v2")),
        ("git push origin --delete old", push(":old")),
        ("git push origin :old", push(":old")),
        ("git push && gh pr create --fill", mutation("createPullRequest")),
        ("gh pr create --fill --label bug", mutation("updatePullRequest")),
        ("git branch -m tax && git push -u origin HEAD", push("tax")),
        ("gh api repos/{owner}/{repo}/issues -f title=x", http("POST /repos/acme/shop/issues")),
        ("gh pr merge 7 --squash", mutation("mergePullRequest")),
        ("gh api graphql -f query='mutation { addStar(x: 1) }'", mutation("addStar")),
        ("gh api -X DELETE repos/acme/shop", http("DELETE /repos/acme/shop")),
        ("gh release create v1", http("POST /repos/acme/shop/releases")),
        ("API=https://api.example.com/v1; curl -XDELETE $API/orders/7", http("DELETE /v1/orders/7")),
        ("curl -d x 'https://me:$KEY@api.example.com/orders?a=1'", http("POST /orders?a=1")),
    ],
)
def test_these_are_covered(command, write):
    assert is_covered(command, write)


@pytest.mark.parametrize(
    ("command", "write"),
    [
        ("git push", push("main")),
        ("git push", push(":fix")),
        ("git push", push("fix", "v1")),
        ("git push", push("fix", repository="acme/sho")),
        ("git push", push("fix", repository="acme/shop-old")),
        ("git push", http("DELETE /orders/7")),
        ("git push origin a", push("fix")),
        ("git push origin main:a", push("main")),
        ("git push origin :a", push("a")),
        ("git push --tags origin v1", push("main")),
        ("git push --mirror", push(":main")),
        ("rm -rf a; make", push("fix")),
        ("gh pr create --title mergePullRequest", mutation("mergePullRequest")),
        ("gh pr create", mutation("createPullRequest", "mergePullRequest")),
        ("gh pr create --fill", mutation("updatePullRequest")),
        ("gh pr create --reviewer bob", mutation("createPullRequest", "requestReviews")),
        ("gh pr merge 7", mutation("mergePullRequest", "mergePullRequest")),
        ("curl -X DELETE https://api.example.com/orders/7", http("DELETE /orders/77")),
        ("curl -X DELETE https://api.example.com/orders/7", http("DELETE /orders")),
        ("curl -X DELETE https://api.example.com/orders/7", http("DELETE /orders/7", host="example.com")),
        ("curl -d 'please delete this' https://api.example.com/orders/7", http("DELETE /orders/7")),
        ("curl https://api.example.com/orders; rm -rf a", http("POST /orders")),
    ],
)
def test_these_are_not(command, write):
    assert not is_covered(command, write)


def test_a_write_is_covered_as_often_as_it_was_shown():
    assert is_covered("curl -d a https://api.example.com/x; curl -d b https://api.example.com/x", http("POST /x")) == 2
