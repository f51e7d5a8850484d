"""Finds what the account's start-up files give a person who logs in. sshd reads few of them for a command."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import carry_over, processes, shell_report, wire
from .shell import Shell
from .shell_report import Record
from .state import State, path_of

_PATIENCE_SECONDS = 5
_SECONDS_AFTER_A_HANG = 2
_CHECK_THEM = "Check the account's start-up files, such as ~/.profile and ~/.bashrc"
_HUNG = f"a program was ended after it had held up the login for {_PATIENCE_SECONDS} s. {_CHECK_THEM}"
_FAILED = f"a login does not get as far as a prompt, so its PATH and variables are missing. {_CHECK_THEM}"
_OF_ONE_SESSION = ("PWD", "OLDPWD", "LINES", "COLUMNS", "TMOUT")  # TMOUT would end an idle terminal and its jobs.
_START_UP_FILES = (
    *("/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/bashrc"),
    *("~/.profile", "~/.bash_profile", "~/.bash_login", "~/.bashrc", "~/.bash_aliases", "~/.bashrc.d"),
    *("~/.zshenv", "~/.zprofile", "~/.zshrc", "~/.zlogin", "~/.cshrc", "~/.tcshrc", "~/.login"),
    *("~/.config/fish/config.fish", "~/.config/fish/conf.d"),
    *("~/bin", "~/.local/bin"),  # The usual ~/.profile adds these to PATH once they exist.
)


class Login(NamedTuple):
    shell: Shell
    problem: str | None = None


def read(state: State) -> Login:
    """Logs in once for each connection, and again after a start-up file has changed."""
    cache = state.login_cache
    stamps = [_stamp(file) for file in _START_UP_FILES]
    fcntl.lockf(cache, fcntl.LOCK_EX)
    try:
        cache.seek(0)
        with suppress(ValueError):
            cached_stamps, shell, problem = json.load(cache)
            if cached_stamps == stamps:
                return Login(wire.decode(Shell, shell), problem)
        login = _log_in(state)
        with suppress(OSError):
            cache.seek(0)
            cache.truncate()
            cache.write(wire.to_line([stamps, login.shell, login.problem]).encode())
        return login
    finally:
        fcntl.lockf(cache, fcntl.LOCK_UN)


def _stamp(file: str) -> int | None:
    try:
        return os.stat(os.path.expanduser(file)).st_ctime_ns
    except OSError:
        return None


def _log_in(state: State) -> Login:
    login_shell = os.environ.get("SHELL", "/bin/sh")
    without_login = Shell(dict(os.environ))
    scratch_file = state.scratch_file
    with suppress(OSError), scratch_file() as script, scratch_file() as report, scratch_file() as scratch:
        script.write(shell_report.script(path_of(report), path_of(scratch)).encode())
        for options, typed in _ways_to_run(path_of(script), login_shell):
            has_hung = _run(login_shell, options, typed)
            report.seek(0)
            records = shell_report.parse(report.read())
            if records:
                return Login(_shell_from(records, without_login, state), _HUNG if has_hung else None)
            if has_hung:
                break
    return Login(without_login, _FAILED)


def _ways_to_run(script: str, login_shell: str) -> list[tuple[list[str], str]]:
    """Returns the login shell's options and input for each try. The first is the most like a person's login."""
    name = os.path.basename(login_shell)
    in_bash = f"exec {shutil.which('bash')} --norc {script}\n"  # Any shell can run this, and passes on its exports.
    as_command = (["-i", "-c", f". {script}" if name == "bash" else in_bash], "")
    as_input = (["-i"], in_bash)  # This reaches a shell that a start-up file has put in the place of the first.
    not_interactive: tuple[list[str], str] = ([], in_bash)  # This passes by what needs a terminal, such as `exec tmux`.
    if name.endswith("csh"):  # With any option, it is no login shell.
        return [not_interactive]
    return [as_command, as_input, not_interactive]


def _run(login_shell: str, options: list[str], typed: str) -> bool:
    """Returns whether the login hung."""
    process = subprocess.Popen(
        [f"-{os.path.basename(login_shell)}", *options],  # The dash makes it a login shell.
        executable=login_shell,
        env={**os.environ, "TERM": "xterm"},
        cwd=Path.home(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with suppress(subprocess.TimeoutExpired):
        process.communicate(typed.encode(), timeout=_PATIENCE_SECONDS)
        return False
    # The shell goes on to the rest of its files once the program that it waits for is gone.
    table = processes.Table()
    table.kill(table.trees(child for child in table.all if child.parent == process.pid))
    try:
        process.wait(_SECONDS_AFTER_A_HANG)
    except subprocess.TimeoutExpired:
        processes.send_signal(-process.pid, signal.SIGKILL)
    return True


def _shell_from(records: list[Record], without_login: Shell, state: State) -> Shell:
    paths = [record.variable_value() for record in records if (record.kind, record.name) == ("declare", "PATH")]
    path = _restore_folders("".join(filter(None, paths)), os.environ["PATH"])

    def is_installed(name: str, file: str) -> bool:
        program = shutil.which(name, path=path)
        wraps_a_tool = program is not None and not program.startswith(("/bin/", "/usr/bin/"))  # As pyenv's does.
        return wraps_a_tool or not file.startswith(str(Path.home())) or carry_over.is_from_a_tool(name, file)

    withheld = {*state.fixed_variables, *_OF_ONE_SESSION}
    carried = carry_over.CarryOver(without_login, withheld, is_installed)
    carried.take(records)
    environment, definitions = carried.shell
    # An alias such as rm='rm -i' is for a person at a terminal.
    aliases = {name: text for name, text in definitions.aliases.items() if not shutil.which(name, path=path)}
    return Shell({**environment, "PATH": path}, definitions._replace(aliases=aliases))


def _restore_folders(login_path: str, first_path: str) -> str:
    """Debian's /etc/profile replaces PATH. This puts back the folders that sshd or a container's image had in it."""
    folders = login_path.split(":") if login_path else []
    first_folders = first_path.split(":")
    position = min((folders.index(folder) for folder in first_folders if folder in folders), default=len(folders))
    for folder in first_folders:
        if folder not in folders:
            folders.insert(position, folder)
        position = max(position, folders.index(folder) + 1)
    return ":".join(folders)
