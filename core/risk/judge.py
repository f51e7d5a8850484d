"""Works out all that a command would run, and what each part of that does."""

import posixpath
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from core.risk import paths
from core.risk.code import Effect, judge_python, judge_scanned
from core.risk.programs import HANDLERS, SHELLS, Run
from core.risk.scripts import Files, Surroundings
from core.risk.shell import Command, UnreadableError, commands_in
from core.risk.sql import judge_sql
from core.risk.streams import file_of, output_of, text_of
from core.risk.table import Arguments, Program, Rule, look_up, programs
from core.risk.verdict import Finding, Risk, worst
from core.risk.words import Word, join
from core.text import clip

MOST_CHARACTERS = 100_000  # In a command and all the scripts that it runs.
_MOST_SECONDS = 1  # Of processor time.
_DEEPEST = 30

_DEFAULT_REASONS = {"read": "only looks", "write": "changes files in the sandbox"}
# The shell, or a common program, runs what these variables hold.
_HOLD_COMMANDS = re.compile(r"PROMPT_COMMAND|(?:GIT_|MAN)?PAGER|(?:GIT_|GIT_SEQUENCE_)?EDITOR|VISUAL|GIT_SSH_COMMAND")
# Programs whose names are likelier to be another program's subcommand, as in `alembic init`.
_ALSO_A_PLAIN_WORD = re.compile(
    r"\W|k|as|at|op|init|service|mail|batch|install|enable|bind|pass|security|source|test|set|host|help|make|go|task"
    r"|screen|script|route|bridge|consul|https?|mount|watch|time|exec|eval|env"
)


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]
    runs: list[tuple[str, ...]]  # Every program with its arguments, wrappers and what they wrap alike.
    wanted: set[str]  # Files to fetch from the sandbox. Until there are none, this is not final.

    @property
    def verdict(self) -> Finding:
        return worst(self.findings)


def judge(text: str, surroundings: Surroundings | None = None, language: str = "shell") -> Judgement:
    walk = Judge(Files(surroundings))
    try:
        walk.code(Run("", []), language, Word(text))
    except (_TooMuchError, RecursionError):
        walk.findings.append(Finding("risky", "it is too long or too deeply nested to read beforehand", (text,)))
    return Judgement(walk.findings, walk.runs, walk.files.wanted)


class _TooMuchError(Exception):
    pass


class Judge:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.findings: list[Finding] = []
        self.runs: list[tuple[str, ...]] = []
        self._functions: set[str] = set()
        self._scripts: list[tuple[tuple[str, ...], str]] = []  # The run and text of each that is being read.
        self._characters = self._depth = 0
        self._deadline = time.thread_time() + _MOST_SECONDS

    def note(self, run: Run, risk: Risk, reason: str) -> None:
        self._add(Finding(risk, f"{clip(run.name, 60)} {reason}".strip(), _texts(run)))

    def has_run(self, *names: str) -> bool:
        return any(run[0] in names for run in self.runs if run)

    def _add(self, finding: Finding) -> None:
        if inside := tuple(run for run, _ in self._scripts):
            finding = replace(finding, reason=f"in {clip(inside[-1][0], 80)}: {finding.reason}", inside=inside)
        self.findings.append(finding)

    # Code

    def code(self, run: Run, language: str, code: Word) -> None:
        self._characters += len(code.text)
        with self._deeper():
            if code.computed and (language != "SQL" or code.text.lstrip().startswith(("$", "`"))):
                self.note(run, "risky", "runs code that is computed, and can't be read beforehand")
            elif language == "shell":
                self._shell(run, code.text)
            elif language.endswith("path"):
                if language != "written path":
                    self.reads(run, code)
                if language != "path":
                    self.writes(run, code)
            elif language == "SQL":
                self._add(judge_sql(code.text))
            elif code.varies and re.fullmatch(r"\s*\$\{?\w+\}?\s*", code.text):
                self.note(run, "risky", "runs code that is computed, and can't be read beforehand")
            else:
                found = judge_python(code.text) if language == "Python" else judge_scanned(language, code.text)
                self._effects(run, found)

    def code_on_stdin(self, run: Run, language: str) -> None:
        if not run.stdin:
            return self.note(run, "read", "only waits for input")
        rest = replace(run, stdin=None)
        if text := text_of(run.stdin):
            return self.code(rest, language, text)
        if file := file_of(run.stdin):
            return self.script(rest, file, language)
        if language == "SQL":
            is_fetched = self.has_run("curl", "wget")
            return self.note(run, "risky" if is_fetched else "write", "runs queries from a pipe, which can't be read")
        return self.note(run, "risky", "runs code from a pipe, which can't be read beforehand")

    def script(self, run: Run, path: Word, language: str | None = "shell", on_path: bool = False) -> None:
        """With no language, the file's first line tells."""
        files = self.files.contents(path, on_path) if not path.text.endswith("bin/activate") else []
        if path.computed or any(file.kind == "unreadable" for file in files):
            self.note(run, "risky", "runs a script that can't be read beforehand")
            return
        called = replace(run, name=path.text, words=run.words if run.name == path.text else [])
        texts = [file.text for file in files if file.kind == "text" and (language or _is_shell(file.text))]
        if not texts:
            self.by_verb(called)
        for text in texts:
            if (_texts(called), text) not in self._scripts:  # It may run itself.
                self._scripts.append((_texts(called), text))
                self.code(run, language or "shell", Word(text))
                self._scripts.pop()

    def _shell(self, run: Run, text: str) -> None:
        try:
            commands = commands_in(text, run.stdin)
        except UnreadableError:
            self._add(Finding("risky", "it can't be parsed as bash, so what it would run is unknown", (text,)))
            return
        self._functions.update(command.defines for command in commands if command.defines)
        for command in commands:
            self._command(command, run.in_bulk)

    def _command(self, command: Command, in_bulk: bool) -> None:
        for name, value in command.assignments:
            self._assignment(name, value)
        for file in command.reads:
            self.reads(Run("", []), file)
        run = Run("", command.words, command.stdin, in_bulk)
        if command.words and command.words[0].text == command.defines and command.stdin and command.stdin.output_of:
            self.note(run, "risky", "a function pipes into itself, as a fork bomb does")
        self.run(run)
        for file in command.writes:
            content = output_of(command)
            self.writes(Run("", []), file, content=content.text if content and not content.computed else None)

    def _assignment(self, name: str, value: Word) -> None:
        if _HOLD_COMMANDS.fullmatch(name):
            self.code(Run(name, []), "shell", value)
        elif re.fullmatch(r"PS[0-4]", name):
            self.code(Run(name, []), "shell", Word(f"cat <<END_OF_PROMPT\n.{value.text}\nEND_OF_PROMPT"))
        elif name == "BASH_ENV":
            self.script(Run(name, []), value)

    def _effects(self, run: Run, found: Iterable[Finding | Effect]) -> None:
        for effect in found:
            if isinstance(effect, Finding):
                self._add(effect)
            elif effect.kind == "shell":
                self.code(run, "shell", Word(effect.text))
            else:
                (self.reads if effect.kind == "reads" else self.writes)(run, Word(effect.text))

    # Programs

    def run(self, run: Run, look_for_script: bool = True) -> None:
        """Judges `run.words` as a program and its arguments."""
        words = run.words
        while words and (assignment := re.match(r"([A-Za-z_]\w*)=", words[0].text)):  # As env and sudo take them.
            self._assignment(assignment[1], words[0].replacing(words[0].text[assignment.end() :]))
            words = words[1:]
        if not words:
            return
        path = words[0]
        name, program = look_up(posixpath.basename(path.text).partition("@")[0])  # npx takes `name@version`.
        name = family if (family := name.rstrip("0123456789.")) in HANDLERS else name
        run = replace(run, name=name, words=words[1:])
        self.runs.append(_texts(run))
        with self._deeper():
            if not path.is_certain and path.text != "[":
                self.note(replace(run, name=path.text), "risky", "is a program whose name can't be known beforehand")
            elif "/" in path.text and not paths.is_installed_program(path.text):
                self.script(replace(run, name=path.text), path, language=None)
                if program or name in HANDLERS:
                    self._known(run, program)
            elif program or name in HANDLERS:
                self._known(run, program)
            elif name not in self._functions and look_for_script and "/" not in path.text:
                self.script(run, path, language=None, on_path=True)
            else:
                self.by_verb(run)

    def by_verb(self, run: Run) -> None:
        """A program that the table doesn't know."""
        if re.search(r"(?:^|[/_-])(?<!test_)(?:deploy|publish)[\w-]*(?:\.\w+)?$", run.name[-100:]):
            self.note(run, "risky", "looks as if it publishes or deploys")
        self._by_table(run, programs()["*"])
        # It may be a wrapper. Its own words are skipped up to one that names a program.
        for index, word in enumerate(run.words[:8]):
            name = word.text.partition(" ")[0]
            if (name in HANDLERS or name in programs()) and not _ALSO_A_PLAIN_WORD.fullmatch(name):
                if name != word.text:
                    self.code(run, "shell", word)
                elif run.words[index + 1 :]:
                    return self.run(run.of(run.words[index:]))
        return None

    def _known(self, run: Run, program: Program | None) -> None:
        texts = [word.text for word in run.words]
        asks_for_help = texts[-1:] == ["--help"] and all(text.isalpha() for text in texts[:-1]) and len(texts) < 4
        if texts in (["--version"], ["-version"], ["-V"]) or (
            asks_for_help and not (texts[1:] and _is_wrapper(run.name, program))
        ):
            self.note(run, "read", "only shows its help or version")
        elif program:
            self._by_table(run, program)
        else:
            before = len(self.findings)
            HANDLERS[run.name](self, run)
            if len(self.findings) == before:
                self.note(run, "read", "only looks")

    def _by_table(self, run: Run, program: Program) -> None:
        arguments = Arguments(run.words, program.takes)
        for rule in (*program.rules, *programs()["*"].rules):
            if (taken := rule.pattern.match(arguments)) is None:
                continue
            if rule.risk:
                return self._classified(run, program, arguments, rule, rule.risk)
            if self._unwrapped(run, program, arguments, rule, taken):
                return None
        return None

    def _unwrapped(self, run: Run, program: Program, arguments: Arguments, rule: Rule, taken: int) -> bool:
        start = arguments.positions[taken] if taken < len(arguments.positions) else len(run.words)
        if rule.action == "evals" and rule.pattern.options:
            # `sudo env ls -S` has an -S that is not env's.
            own = Arguments(run.words[:start], program.takes) if run.name == "env" else arguments
            if not (codes := own.values(*rule.pattern.options)):
                return False
            self.code(run, "shell", join([*codes, *(run.words[start:] if run.name == "env" else [])], " "))
        elif rule.action == "evals":
            self.code(run, "shell", join(run.words[start:], " "))
        elif start < len(run.words):
            for folder in Arguments(run.words[:start], program.takes).values("-C", "-D", "--chdir"):
                self.files.enter(folder)
            self.run(run.of(run.words[start:]))
        elif "shell" in program.traits:
            self.code_on_stdin(run, "shell")
        return True

    def _classified(self, run: Run, program: Program, arguments: Arguments, rule: Rule, risk: Risk) -> None:
        verb = arguments.operands[0] if arguments.operands else None
        named = (
            replace(run, name=f"{run.name} {verb.text}")
            if verb and rule.pattern.has_verb and verb.text.isalpha()
            else run
        )
        reason = rule.reason or _DEFAULT_REASONS[risk]
        self._add(Finding(risk, f"{clip(named.name, 60)} {reason}", _texts(run)))
        if run.in_bulk and "harmful-in-bulk" in program.traits:
            self.note(run, "risky", "changes every file that is found")
        for file in arguments.select(program.writes):
            content = "" if "keeps-content" in program.traits else _text_written(run)
            self.writes(run, file, content, verb="changes")
        given = Counter([*arguments.operands, *(value for _, value in arguments.options if value.text)])
        for word in given - Counter(arguments.select(program.ignores)):
            self.reads(run, word)
        if risk != "read" and not program.traits & {"builder", "keeps-content"} and run.name != "tee":
            self.files.change(list(run.words))

    # Files

    def reads(self, run: Run, file: Word) -> None:
        path = file.text.rpartition("@")[2] if "=@" in file.text or file.text.startswith("@") else file.text
        path = re.sub(r"^file://|^[\w~^/.-]+:(?!//)", "", path)  # As in `git show HEAD:.env`.
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            self.note(run, "risky", "opens a raw connection to another host")
        elif "://" not in path and any(map(paths.holds_credentials, self.files.places(path))):
            self._add(Finding("risky", f"{clip(path, 80)} holds credentials", (*_texts(run), path)))

    def writes(self, run: Run, file: Word, content: str | None = None, verb: str = "writes to") -> None:
        """`content` is what it adds to the file, if that is known."""
        if paths.is_no_file(file.text) or file.text.startswith(">("):
            return
        words, what = (*_texts(run), file.text), f"{run.name} {verb} {clip(file.text, 80)}".strip()
        if any(map(paths.is_system, self.files.places(file.text))):
            self._add(Finding("risky", f"{what}, which belongs to the system", words))
        else:
            self._add(Finding("write", what, _texts(run) or words))
        self.files.write(file.text, content)

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth > _DEEPEST or self._characters > MOST_CHARACTERS or time.thread_time() > self._deadline:
            raise _TooMuchError
        self._depth += 1
        yield
        self._depth -= 1


def _texts(run: Run) -> tuple[str, ...]:
    return (run.name, *(word.text for word in run.words)) if run.name else ()


def _is_wrapper(name: str, program: Program | None) -> bool:
    return name in HANDLERS or bool(
        program and any(not rule.risk and not rule.pattern.has_verb for rule in program.rules)
    )


def _is_shell(script: str) -> bool:
    first_line = script.partition("\n")[0]
    return not first_line.startswith("#!") or any(posixpath.basename(word) in SHELLS for word in first_line[2:].split())


def _text_written(run: Run) -> str | None:
    text = text_of(run.stdin) if run.name == "tee" and run.stdin else None
    return text.text if text and not text.computed else None
