"""Judges shell code one simple command at a time, with each command's folder, assignments and redirections."""

import re

from core.risk.invocation import NO_PROGRAM, Invocation
from core.risk.losses import Folders
from core.risk.shell import Command, UnreadableError, commands_in
from core.risk.streams import output_of
from core.risk.verdict import Finding
from core.risk.walk import Walk
from core.risk.words import Word

# The shell or a common program runs the value of each of these variables.
_COMMAND_VARIABLE = re.compile(
    r"PROMPT_COMMAND|(?:GIT_|MAN)?PAGER|(?:GIT_|GIT_SEQUENCE_)?EDITOR|VISUAL|GIT_SSH_COMMAND"
)
_PROMPT_VARIABLE = re.compile(r"PS[0-4]")


def judge_shell_code(walk: Walk, call: Invocation, text: str) -> None:
    try:
        commands = commands_in(text, call.stdin, call.parameters)
    except UnreadableError:
        walk.findings.add(Finding("risky", "it can't be parsed as bash, so what it would run is unknown", (text,)))
        return
    walk.definitions.new_functions.update(command.defines for command in commands if command.defines)
    # After `cd x &&`, a command is surely in x. Any other command may be in any folder that was entered so far.
    places = walk.places
    all_folders = places.here
    folders_after_cd: dict[int, Folders] = {}
    for command in commands:
        start_folders = folders_after_cd.get(id(command.after_cd), all_folders)
        places.here = start_folders
        places.loops = command.loops
        with walk.findings.at_line(command.line, text):
            _judge_command(walk, command, call.in_bulk)
        if places.here is not start_folders:
            folders_after_cd[id(command)] = places.here
            all_folders = places.here_or(all_folders)
    places.here = all_folders


def judge_assignment(walk: Walk, name: str, value: Word) -> None:
    """Judges the value as code if the variable is one that gets run."""
    walk.addresses.note_assignment(name, value)
    variable = Invocation(name, [])
    if _COMMAND_VARIABLE.fullmatch(name):
        walk.judge_code(variable, "shell", value)
    elif _PROMPT_VARIABLE.fullmatch(name):  # The shell expands a prompt as it expands a heredoc.
        walk.judge_code(variable, "shell", Word(f"cat <<END_OF_PROMPT\n.{value.text}\nEND_OF_PROMPT"))
    elif name == "BASH_ENV":
        walk.judge_script(variable, value)


def _judge_command(walk: Walk, command: Command, in_bulk: bool) -> None:
    for name, value in command.assignments:
        judge_assignment(walk, name, value)
    for file in command.reads:
        walk.disk.read(NO_PROGRAM, file)
    call = Invocation("", command.words, command.stdin, in_bulk)
    if _pipes_into_own_function(command):
        walk.findings.note(call, "risky", "a function pipes into itself, as a fork bomb does")
    folders_before = walk.places.here
    command.is_redefined = walk.judge_definitions(call, command)
    folders_after_definition = walk.places.here

    # A definition may be gone by now, or be unknown to a child shell, so the program of that name counts too.
    walk.places.here = folders_before
    walk.places.loops = command.loops
    walk.judge_program(call)
    folders_after = walk.places.here
    if command.is_redefined and folders_after_definition != folders_before:
        folders_after = walk.places.here_or(folders_after_definition)

    # The shell opens the output files before the program starts, so a `cd` in the program does not move them.
    walk.places.here = folders_before
    walk.places.loops = command.loops
    for file in command.writes:
        _judge_output_file(walk, command, file)
    walk.places.here = folders_after


def _pipes_into_own_function(command: Command) -> bool:
    calls_own_function = bool(command.words) and command.words[0].text == command.defines
    return calls_own_function and bool(command.stdin and command.stdin.output_of)


def _judge_output_file(walk: Walk, command: Command, file: Word) -> None:
    output = output_of(command)
    content = output.text if output and not output.computed else None
    if file in command.replaces:
        walk.disk.overwrite(NO_PROGRAM, file, content)
    else:
        walk.disk.write(NO_PROGRAM, file, content)
