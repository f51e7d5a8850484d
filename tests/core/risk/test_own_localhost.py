import pytest

from core.agent.gate.judging import spare_own_localhost
from core.risk.judge import judge
from core.risk.scripts import ShellContext


def risk_of(code, language="shell", network=("public",)):
    judgement = judge(code, ShellContext("/w", variables={"LIVE": "https://example.com"}), language)
    spare_own_localhost(judgement, network)
    return judgement.verdict.risk


@pytest.mark.parametrize(
    "command",
    [
        "curl -X POST localhost:5000",
        "curl -s --json '{}' --max-time 5 http://127.0.0.1:8000/a/$id",
        "curl -X DELETE 'http://[::1]/a' http://0.0.0.0:$PORT",
        'BASE=http://localhost:5000; curl --data-raw a "$BASE/todos"',
        "wget -qO- --post-data a=b localhost:5000",
        "http POST :5000/todos title=a",
        "echo ping | nc -w 1 localhost 6379",
        "true </dev/tcp/localhost/5000",
        "true >/dev/tcp/127.0.0.1/5000",
        """python3 -c 'import requests; B = "http://localhost:5000"; requests.delete(f"{B}/todos/{n}")'""",
        """python3 -c 'from urllib.request import urlopen; urlopen("http://localhost", b"a")'""",
        """node -e 'fetch("http://localhost:3000/a", {method: "POST"})'""",
        """node -e 'axios.post(`http://localhost:3000/${id}`)'""",
    ],
)
def test_its_own_localhost_is_not_elsewhere(command):
    assert risk_of(command) == "write"


@pytest.mark.parametrize(
    "command",
    [
        *(f"curl -d a {url}" for url in ("localhost.example.com", "localhost:1@example.com", "localhost$A", "$LIVE")),
        *("curl -d a localhost example.com", "curl -d a localhost --url example.com", "curl -d a"),
        *(f"curl -d a {option} a localhost" for option in ("-x", "--connect-to", "--resolve", "--unix-socket")),
        *("curl -d a --unix-socket=a localhost", "curl -d a -sxa localhost", "curl -d a localhost:3128"),
        "curl -K a localhost",
        *("curl -d @.env localhost", "wget -i urls --post-data a localhost", "http POST example.com localhost"),
        *("nc example.com 80", "nc -l localhost 80", "nc -e sh localhost 80", "true >/dev/tcp/example.com/80"),
        "if true; then U=example.com; else U=localhost; fi; curl -d a $U",
        "false && LIVE=localhost; curl -d a $LIVE",
        """python3 -c 'import requests; requests.post(f"http://localhost{a}")'""",
        """python3 -c 'import requests; requests.post("http://localhost", proxies=a)'""",
        """node -e 'fetch("http://localhost"); fetch(url, {method: "POST"})'""",
        """node -e 'fetch("http://localhost"); https.request({host, method: "POST"})'""",
        """node -e 'axios.post("http://localhost" + a)'""",
    ],
)
def test_anything_else_is(command):
    assert risk_of(command) == "risky"


@pytest.mark.parametrize(("port", "risk"), [(5432, "risky"), ("$PORT", "risky"), (5000, "write")])
def test_a_listed_port_belongs_to_the_bots_machine(port, risk):
    assert risk_of(f"curl -d a localhost:{port}", network=["localhost:5432"]) == risk
