import pytest

from core.risk.judge import judge
from core.risk.policy import concerns
from core.risk.scripts import File, Surroundings

NEVER = ["git push origin ...", "rm -rf /tmp/*", "./deploy.sh staging"]
ALWAYS = ["git commit --amend", "python3", "docker * prune"]
SANDBOX = Surroundings("/w", {"/w/deploy.sh": File("text", "kubectl apply -f .")})


@pytest.mark.parametrize(
    ("command", "asks"),
    [
        ("git push origin", False),
        ("cd app && timeout 9 git push origin main", False),
        ("git push upstream main", True),
        ("git push origin main; rm -rf data", True),
        ("git push origin $(rm -rf data)", True),
        ("git push origin > /etc/hosts", True),
        ("rm -rf /tmp/cache", False),
        ("rm -rf /tmp/cache /home", True),
        ("rm -rf /tmp/../home", True),
        ("rm -rf /tmp/$name", True),
        ("./deploy.sh staging", False),
        ("./deploy.sh production", True),
        ("git commit -m x", False),
        ("sudo git -C app commit -m x --amend", True),
        ("echo $(/usr/bin/python3.11 --version)", True),
        ("echo python3", False),
    ],
)
def test_a_channels_rules(command, asks):
    assert bool(concerns(judge(command, SANDBOX), "risky", ALWAYS, NEVER)) == asks


@pytest.mark.parametrize(("ask", "asked"), [("write", ["touch a", "reboot"]), ("risky", ["reboot"]), ("never", [])])
def test_what_each_level_asks_about(ask, asked):
    assert [command for command in ("ls", "touch a", "reboot") if concerns(judge(command), ask, [], [])] == asked


def test_always_wins():
    assert concerns(judge("git push"), "never", ["git push"], ["git push"])
