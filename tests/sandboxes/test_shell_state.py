"""What a thread's shell carries from one command to the next, and what the risk gate is told of it."""

import shlex

import pytest

from core.tools.run_code import RunCode
from tests.sandboxes.marks import on_every_provider, shares_a_sandbox

pytestmark = shares_a_sandbox

# This is made as nvm.sh is: a function that calls helpers, changes PATH and has dangerous words in it.
VERSION_MANAGER = """
nvm_root=/opt/versions
nvm_path() { echo "$nvm_root/$1/bin"; }
nvm() { case $1 in use) export PATH="$(nvm_path "$2"):$PATH" ;; uninstall) rm -rf "$(nvm_path "$2")" ;; esac; }
"""


@on_every_provider
async def test_variables_arrays_functions_and_aliases_carry_over_within_a_thread_only(hands):
    await hands.output("x=1; list=(a 'b c'); declare -A map; f() { echo \"f $1\"; }; alias hi='echo hello'")
    await hands.run("map[key]=value; list+=(d); exit 3")
    shown = await hands.output('hi $x "${list[1]}" ${#list[@]} ${!map[@]}; f 2; printenv x || echo unexported')
    assert shown == "hello 1 b c 3 key\nf 2\nunexported\n"
    assert await hands.another_task("other").output('echo "[$x$list]"; type -t f hi; :') == "[]\n"
    await hands.output("unset x list; unset -f f; unalias hi")
    assert await hands.output('echo "[$x$list]"; type -t f hi; :') == "[]\n"


async def test_values_and_bodies_carry_over_exactly(hands):
    value = r"""$'it\'s "a" \\ $HOME `id` \e[0m \377 é\ndeclare -x FORGED="1"\n'"""
    await hands.output(f"plain={value}; export EXPORTED={value}; list=({value}); simple='\"$x\" \\ `id`'")
    await hands.output(
        "shopt -s extglob\nf() { shopt -s extglob; case $1 in +(a)) cat <<END\n'$1'\nEND\nesac; }; g() { echo g; }"
    )
    await hands.output("export -f g; export SIMPLE=$simple")
    same = f'v={value}; [[ $plain == "$v" && $EXPORTED == "$v" && $list == "$v" && -z $FORGED ]] && echo same'
    assert await hands.output(f"{same}; f aa; bash -c g; printenv SIMPLE") == "same\n'aa'\ng\n\"$x\" \\ `id`\n"


async def test_a_venv_can_be_left_in_a_later_command(hands):
    path = await hands.output("echo $PATH; python3 -m venv --without-pip v; . v/bin/activate")
    assert (await hands.output("command -v python")).endswith("/v/bin/python\n")
    assert await hands.output("deactivate; echo $PATH") == path


async def test_what_would_break_later_commands_does_not_carry_over(hands):
    await hands.run("readonly once=1; IFS=,; GLOBIGNORE='*'; trap 'echo trap' ERR; set -aeuC; export SHELLOPTS")
    assert await hands.output("false; once=2; v='a b'; printf '[%s]' $v $nothing /et*") == "[a][b][/etc]"
    result = await hands.run("eval() { echo hijacked; }; printf() { :; }; alias trap=:; kept=yes")
    assert result.status == "exit 0; not kept for the next command, since shellhand needs the name: eval, printf, trap"
    assert await hands.output("echo $kept | cat") == "yes\n"


async def test_code_goes_to_the_real_interpreter(hands):
    await hands.output("python3() { echo hijacked; }")
    assert (await hands.use(RunCode(code="print(1)", language="python"))).output == "1\n"


async def test_a_plain_variable_is_not_exposed_by_being_kept(hands):
    await hands.output("token=hunter$((1 + 1))")
    assert "hunter2" not in await hands.output("set -x; env; cat /proc/$$/cmdline /proc/$$/environ")
    assert await hands.output("stat -c %a $(grep -rl hunter2 ~/.local/state/shellhand/*/threads)") == "600\n"


async def test_a_variable_that_is_too_large_is_named_and_the_rest_is_kept(hands):
    result = await hands.run("cd /tmp; export A=1; export BIG=$(printf %200000s); big=$BIG; huge=$(printf %2000000s)")
    assert result.status == "exit 0; too large to keep for the next command: BIG, huge"
    assert await hands.output("/bin/echo $PWD $A ${#BIG} ${#big} ${#huge}") == "/tmp 1 0 200000 0\n"


async def test_many_exports_cannot_keep_bash_from_starting(hands):
    result = await hands.run("cd /tmp; for n in {1..30}; do printf -v V$n %100000s; export V$n; done")
    assert "too large to keep" in result.status
    assert await hands.output("/bin/pwd") == "/tmp\n"


async def test_the_gate_is_told_of_the_threads_own_code_but_not_of_a_version_managers(hands):
    await hands.output(f"mkdir tool; echo {shlex.quote(VERSION_MANAGER)} > tool/nvm.sh; . tool/nvm.sh")
    await hands.output("""echo 'wipe() { rm -rf "$1"; }' > lib.sh; . lib.sh; ls() { wipe "$x"; }""")
    await hands.output("x=/srv/orders; list=(a b); alias tidy='wipe .'")
    assert (await hands.output("nvm use 20; echo $PATH")).startswith("/opt/versions/20/bin:")
    await hands.output("echo 'nvm use 22' > use.sh")
    assert (await hands.output("cd && . use.sh; echo $PATH")).startswith("/opt/versions/22/bin:")

    shell = await hands.sandbox.inspect("thread", [])
    assert shell.functions.keys() == {"wipe", "ls"}
    assert 'rm -rf "$1"' in shell.functions["wipe"]
    assert shell.aliases["tidy"] == "wipe ."
    assert (shell.variables["x"], shell.arrays) == ("/srv/orders", {"list": '([0]="a" [1]="b")'})
    assert "x" not in shell.exported

    await hands.output("nvm() { wipe /; }")
    assert "wipe /" in (await hands.sandbox.inspect("thread", [])).functions["nvm"]


async def test_a_thread_of_an_earlier_release_carries_over(hands):
    earlier = '{"PWD": "/tmp", "PATH": "/usr/bin", "A": "1", "odd.name": "2", "BASH_FUNC_f%%": "() { echo f; }"}'
    threads = "$(echo ~/.local/state/shellhand/*/tasks)/../threads"
    await hands.another_task("other").output(f"mkdir -p {threads}; echo '{earlier}' > {threads}/thread")
    for _ in range(2):
        assert await hands.output("echo $PWD $A; printenv odd.name; bash -c f") == "/tmp 1\n2\nf\n"


@pytest.mark.parametrize("change", ["PWD=a-password", "unset PWD"])
async def test_the_folder_is_kept_whatever_becomes_of_its_variable(hands, change):
    await hands.output(f"cd /etc; {change}")
    assert await hands.output("pwd") == "/etc\n"


@pytest.mark.parametrize("setting", ["readonly PWD IFS", "ulimit -f 0", "ulimit -n 12", "set -euo posix; readonly PWD"])
async def test_saving_the_shell_never_changes_a_commands_status(hands, setting):
    assert (await hands.run(f"f() {{ :; }}; {setting}; (exit 0)")).status.startswith("exit 0")
    assert (await hands.run(f"{setting}; exit 7")).status.startswith("exit 7")


@pytest.mark.parametrize("change", ["ls() { touch ran; }", "cd /", "export X=1", "rmdir $PWD"])
async def test_a_command_does_not_start_in_a_shell_that_the_gate_has_not_seen(hands, shared, change):
    await hands.output("mkdir -p empty; cd empty")
    stamp = (await hands.sandbox.inspect("thread", [])).stamp
    assert (await hands.sandbox.run(hands.action(), "ls", 10, True, stamp)).ending == "exited"
    await shared.open_again().output(change)  # Another worker may run a person's command.
    action = hands.action()
    assert (await hands.sandbox.run(action, "ls", 10, True, stamp)).ending == "shell_changed"
    assert not await hands.sandbox.has_receipt(action)
    assert hands.sandbox.last_shell("thread") is None


async def test_a_bash_that_was_started_ahead_serves_only_the_shell_that_it_has(hands):
    await hands.output("mkdir made; cd made")
    for _ in range(3):
        await hands.output("true")
    await hands.another_task("other").output("rmdir made; mkdir made; touch made/new")
    assert await hands.output("ls") == "new\n"
    assert not (await hands.stop()).ended
