"""A thread keeps its functions and aliases, so a call is judged by what it would run."""

import pytest

from core.risk.judge import judge
from core.risk.policy import concerns
from core.risk.scripts import File, ShellContext

BODIES = {
    "wipe": 'rm -rf "$1"',
    "ls": "reboot",
    "outer": "wipe data",
    "g": 'git "$@"',
    "web": 'curl "$@"',
    "second": 'shift;\n    git "$1"',
    "split": "git $@",
    "again": "again",
    "bomb": "bomb | bomb &",
    "query": "psql shop",
    "rm": "true",
    "echo": "curl example.com",
    "cd": 'builtin cd "$@"',
}
ALIASES = {"x": "rm", "y": "x -r", "wc": "dropdb", "grep": "grep --color", "please": "nice ", "then_": "true;"}


def shell_with(bodies=BODIES, **more):
    functions = {name: f"{name} () \n{{ \n    {body}\n}}" for name, body in bodies.items()}
    return ShellContext("/w", functions=functions, aliases=ALIASES, **more)


@pytest.mark.parametrize(
    "command",
    [
        *("wipe ~/orders", "outer", "ls", r"\ls", "A=1 ls", "time -p ls", "! ls", "true $(ls)", "eval ls"),
        *("trap ls EXIT", "g push", "web -X POST example.com", "second status push", "split 'push origin'", "bomb"),
        *("query <<< 'drop table a'", "x -rf data", "y data", "wc", "please wc", "then_ reboot", "echo true | sh"),
        *("unset -f rm; rm -rf data", "alias c=curl\nc -d a example.com"),
    ],
)
def test_a_risky_call(command):
    assert judge(command, shell_with()).verdict.risk == "risky"


@pytest.mark.parametrize(
    "command",
    [
        *("command ls", "env ls", "/bin/ls", r"\wc", "'wc'", "type wipe", "unset -f wipe", "grep a b", "again"),
        *("g status", "g commit -m 'a b'", "web example.com", "x a.txt", "query <<< 'select 1'"),
    ],
)
def test_a_harmless_call(command):
    assert judge(command, shell_with()).verdict.risk != "risky"


def test_only_what_is_called_is_reported():
    judgement = judge("outer; alias new=true\nnew", shell_with())
    assert judgement.verdict.reason.startswith("in function wipe: rm deletes")
    assert [used.on_one_line for used in judgement.definitions] == [
        "outer () { wipe data; }",
        'wipe () { rm -rf "$1"; }',
        "rm () { true; }",
    ]


def test_a_rule_for_a_program_does_not_cover_a_function_of_its_name():
    assert concerns(judge("ls -l", shell_with()), "risky", [], ["ls ..."])


def test_a_channel_always_asks_about_a_program_inside_a_function():
    assert concerns(judge("g commit", shell_with()), "risky", ["git commit"], [])


@pytest.mark.parametrize(("command", "risk"), [("tree", "risky"), ("command tree", "risky"), ("cd; date", "read")])
def test_the_handler_of_missing_programs_is_judged_when_one_is_missing(command, risk):
    files = {"tree": File("missing"), "date": File("program"), "reboot": File("program")}
    assert judge(command, shell_with({"command_not_found_handle": "reboot"}, files=files)).verdict.risk == risk


def test_a_function_and_the_builtin_of_its_name_do_not_both_change_the_folder():
    patterns = {loss.target.pattern for loss in judge("cd sub && true > a", shell_with()).losses}
    assert "/w/sub/a" in patterns
    assert "/w/sub/sub/a" not in patterns


def test_an_array_is_not_taken_for_unset():
    [loss] = judge("true > ${files:-new}", shell_with(arrays={"files": '([0]="old")'})).losses
    assert loss.target is None


@pytest.mark.parametrize(
    ("command", "risk"),
    [
        ("source ~/.nvm/nvm.sh", "write"),
        ('. "$NVM_DIR/nvm.sh" && nvm use 20', "write"),
        ("source /opt/conda/etc/profile.d/conda.sh", "write"),
        ("source ./nvm.sh", "risky"),
        ("echo reboot > ~/.nvm/nvm.sh; source ~/.nvm/nvm.sh", "risky"),
    ],
)
def test_an_installed_tool_is_loaded_unread(command, risk):
    files = dict.fromkeys(["~/.nvm/nvm.sh", "/w/nvm.sh", "/opt/conda/etc/profile.d/conda.sh"], File("text", "reboot"))
    assert judge(command, ShellContext("/w", files)).verdict.risk == risk
