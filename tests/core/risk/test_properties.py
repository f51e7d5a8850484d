import shlex
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.risk.budget import MAX_CHARACTERS
from core.risk.judge import judge
from core.risk.verdict import RANK
from tests.core.risk.test_judge import CASES

ONE_LINERS = st.sampled_from([command for _, command in CASES if "\n" not in command and "#" not in command])

# `{}` takes the command as it is, `{q}` as one quoted word, and `{py}` as a string of Python's or JavaScript's.
WRAPPERS = [
    *("ls; {}", "true && {}", "{} || true", "ls\n{}\nls", "( {} )", "{{ {}\n}} 2>&1 | cat", "{} &", "time {}"),
    *('echo "$( {}\n)"', "x=$( {}\n)", "cat <( {}\n)", "if true; then {}\nfi", "while false; do {}\ndone"),
    *("f() {{ {}\n}}", "case x in x) {}\n;; esac", "bash -c {q}", "sudo -u root sh -ec {q}", "eval {q}", "su -c {q}"),
    *("env A=1 timeout -s KILL 9 nohup nice -n 1 bash -lc {q}", "xargs -0 sh -c {q}", "watch {q}", "ssh host {q}"),
    *(r"find . -exec sh -c {q} \;", "echo {q} | sh", "bash <<< {q}", "trap {q} EXIT", "echo {q} > w.sh; . w.sh"),
    *("setsid stdbuf -oL busybox sh -c {q}", "docker exec c sh -c {q}", "python3 -c {os}", "node -e {node}"),
]


def wrap(template, command):
    string = '"' + command.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    return template.format(
        command,
        q=shlex.quote(command),
        os=shlex.quote(f"import os; os.system({string})"),
        node=shlex.quote(f'require("child_process").execSync({string})'),
    )


@settings(max_examples=3 * settings().max_examples)
@given(ONE_LINERS, st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=3))
def test_wrapping_or_chaining_never_lowers_the_class(command, templates):
    wrapped = command
    for template in templates:
        wrapped = wrap(template, wrapped)
    assert RANK[judge(wrapped).verdict.risk] >= RANK[judge(command).verdict.risk], wrapped


@given(st.text(), st.sampled_from(["echo {q}", "git commit -m {q}", "grep -e {q} log", "printf %s {q} | wc"]))
def test_quoted_data_is_data(text, template):
    data = f"rm -rf / ; {text}".replace("\0", "")
    assert judge(template.format(q=shlex.quote(data))).verdict.risk != "risky"


PIECES = [*" \t\n;&|()<>{}[]$`\\'\"#!=*", " ", " ", "$(", "${x", "$((", "<<E\n", "<<'E'\n", "\nE\n", ":-", "\\\n"]
PIECES += ["echo ", "echo ", "x", "x=", "[[ ", " ]]", "if ", "; then ", "; fi", "dropdb", " dropdb ", "dropdb "]
PIECES += ["<<E", "<<-E", "\n\tE\n", "\nE", "<<<", "<>", " - 2>", "$x/$y", "time ", "))"]


@settings(max_examples=3 * settings().max_examples)
@given(st.lists(st.sampled_from(PIECES), min_size=2, max_size=12).map("".join))
def test_what_real_bash_would_run_is_never_missed(tmp_path_factory, text):
    """With no PATH, bash can run no program, and only reports the names that it is asked for."""
    if "dropdb" in text and judge(text).verdict.risk != "risky":
        folder = tmp_path_factory.mktemp("bash")
        prelude = (
            f'PATH=/nowhere; command_not_found_handle() {{ [[ $1 == dropdb ]] && >{folder}/.ran; }}; eval "$1"; wait'
        )
        subprocess.run([BASH, "-c", prelude, "bash", text], cwd=folder, input=b"", capture_output=True, timeout=20)
        assert not (folder / ".ran").exists()


BASH = shutil.which("bash")
WORDS = [word for _, command in CASES for word in command.split()]


@settings(max_examples=3 * settings().max_examples)
@given(
    st.one_of(st.text(), st.lists(st.sampled_from(WORDS + PIECES), max_size=10).map(" ".join)),
    st.sampled_from(["shell", "shell", "shell", "Python", "JavaScript", "SQL", "awk"]),
)
def test_no_input_crashes_it(text, language):
    assert judge(text, language=language).verdict.reason


REPEATED = {
    "": ["(", "$(", "${", "`", '"$(', "a|", "a&&", "<<E ", "sudo ", "eval ", "x=$x$x;", "if ", "\\"],
    "echo ": ["[", "{a,"],
    "true": ["\ncat <<E\nE", "; echo ' <<E '\nE", " $a/$b/c", " [ "],
    "cat ": ["key", "a "],
    "kubectl ": ["-a b "],
    "find ": ["-exec find "],
    "cat <<E\n": ["$("],
    "python3 -c '": ["a."],
    "node -e '": ['\\"'],
    "psql -c '": ["/* "],
}


@pytest.mark.slow
@pytest.mark.parametrize(("start", "unit"), [(start, unit) for start, units in REPEATED.items() for unit in units])
def test_no_input_stalls_it(start, unit):
    """A stall would run into the test's timeout."""
    end = "'" if "'" in start else "\nE" if "<<" in start else ""
    repeats = (MAX_CHARACTERS // 2 - 100) // len(unit)
    assert judge(f"{start}{unit * repeats}{end}\nreboot").verdict.risk == "risky"


def test_input_past_the_limit_is_risky():
    assert "too long" in judge("echo " + "a" * MAX_CHARACTERS).verdict.reason
