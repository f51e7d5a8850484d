"""Works out all that a command would run, and what each part of that does."""

import posixpath
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from core.risk import paths
from core.risk.arguments import Arguments
from core.risk.code import Effect, judge_scanned
from core.risk.disk import Disk
from core.risk.findings import Findings, Script, words_of
from core.risk.losses import Folders, Loss, Places
from core.risk.programs import EXTENSIONS, HANDLERS, LANGUAGES, Run
from core.risk.python import judge_python
from core.risk.scripts import Files, ShellContext
from core.risk.shell import Command, UnreadableError, commands_in
from core.risk.sql import included_by, judge_sql, saved_by
from core.risk.streams import file_of, output_of, text_of
from core.risk.table import Program, Rule, look_up, programs
from core.risk.verdict import Finding, Risk, worst
from core.risk.words import Word, join
from core.text.cutting import clip

MOST_CHARACTERS = 100_000  # In a command and all the scripts that it runs.
_MOST_SECONDS = 1  # Of processor time.
_DEEPEST = 30
_DEEPEST_IMPORT = 2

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
    losses: list[Loss] = field(default_factory=list)  # They are risky if the files turn out to be someone's work.
    changed: dict[str, bool] = field(default_factory=dict)  # The files that it names and writes, and if afresh.
    folders: list[str] = field(default_factory=list)  # All that it may stand in, the likeliest first.

    @property
    def verdict(self) -> Finding:
        return worst(self.findings)


def judge(text: str, surroundings: ShellContext | None = None, language: str = "shell") -> Judgement:
    known = surroundings or ShellContext(".")
    findings = Findings()
    walk = Judge(Files(surroundings), Places(known.folder, known.variables or {}), findings)
    try:
        walk.code(Run("", []), language, Word(text))
    except (_TooMuchError, RecursionError):
        findings.all.append(Finding("risky", "it is too long or too deeply nested to read beforehand", (text,)))
    return Judgement(findings.all, walk.runs, walk.files.wanted, walk.disk.losses, walk.disk.changed, walk.disk.folders)


class _TooMuchError(Exception):
    pass


class Judge:
    def __init__(self, files: Files, places: Places, findings: Findings) -> None:
        self.files, self._places, self._findings = files, places, findings
        self.disk = Disk(files, places, findings)
        self.runs: list[tuple[str, ...]] = []
        self._functions: set[str] = set()
        self._inline_python = ""  # The latest, which may use a module's functions as a script does.
        self._characters = self._depth = 0
        self._deadline = time.thread_time() + _MOST_SECONDS

    def note(self, run: Run, risk: Risk, reason: str) -> None:
        self._findings.note(run, risk, reason)

    def has_run(self, *names: str) -> bool:
        return any(run[0] in names for run in self.runs if run)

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
                    self.disk.reads(run, code)
                if language != "path":
                    (self.disk.replaces if language == "written path" else self.disk.writes)(run, code)
            elif language == "SQL":
                self._findings.add(judge_sql(code.text))
                for file in included_by(code.text):
                    self.script(run, Word(file), language)
                for file in saved_by(code.text):
                    self.disk.replaces(run, Word(file))
            elif code.varies and re.fullmatch(r"\s*\$\{?\w+\}?\s*", code.text):
                self.note(run, "risky", "runs code that is computed, and can't be read beforehand")
            else:
                self._program(run, language, code.text)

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

    def script(
        self,
        run: Run,
        path: Word,
        language: str | None = "shell",
        on_path: bool = False,
        arguments: list[Word] | None = None,
    ) -> None:
        """With no language, the file's first line tells. `arguments` are its own, where an interpreter is named."""
        is_installed = path.text.endswith("bin/activate") or (arguments is not None and paths.is_packaged(path.text))
        files = [] if is_installed else self.files.contents(path, on_path)
        if path.computed or any(file.kind == "unreadable" for file in files):
            self.note(run, "risky", "runs a script that can't be read beforehand")
            return
        called = replace(run, name=path.text, words=arguments or (run.words if run.name == path.text else []))
        texts = {file.text: language or _language_of(path.text, file.text) for file in files if file.kind == "text"}
        if set(texts.values()) not in ({"shell"}, {"SQL"}):  # Of other languages, only the plain calls are seen.
            self.by_verb(called)
        for text, its_language in texts.items():
            if its_language:
                self._read(run, Script(path.text, text, (words_of(called), words_of(run))), its_language)

    def script_if_there(self, run: Run, path: Word, language: str) -> None:
        """For a name that more likely belongs to an installed package."""
        for file in self.files.contents(path):
            if file.kind == "text":
                self._read(run, Script(path.text, file.text, (words_of(run),)), language)

    def _read(self, run: Run, script: Script, language: str) -> None:
        if script not in self._findings.scripts:  # It may run itself.
            self._findings.scripts.append(script)
            self.code(run, language, Word(script.text))
            self._findings.scripts.pop()

    def _program(self, run: Run, language: str, code: str) -> None:
        if language != "Python":
            return self._effects(run, language, judge_scanned(language, code))
        is_a_file = bool(self._findings.scripts) and self._findings.scripts[-1].text == code
        importers = [script.text for script in self._findings.scripts[:-1]] + [self._inline_python]
        used_by = "\n".join(importers) if is_a_file and self._findings.scripts[-1].is_imported else None
        self._inline_python = self._inline_python if is_a_file else code
        return self._effects(run, language, judge_python(code, is_a_file=is_a_file, used_by=used_by))

    def _import(self, run: Run, language: str, name: str) -> None:
        """A module that lies beside the program is a part of it. A large project's are only followed so far."""
        depth = sum(script.is_imported for script in self._findings.scripts)
        folder = posixpath.dirname(self._findings.scripts[-1].path) if self._findings.scripts else ""
        path = posixpath.normpath(posixpath.join(folder, name))
        for file in self.files.contents(Word(path)) if depth < _DEEPEST_IMPORT else ():
            if file.kind == "text" and self._characters + len(file.text) < MOST_CHARACTERS // 2:
                self._read(run, Script(path, file.text, (), is_imported=True), language)

    def _shell(self, run: Run, text: str) -> None:
        try:
            commands = commands_in(text, run.stdin)
        except UnreadableError:
            self._findings.add(Finding("risky", "it can't be parsed as bash, so what it would run is unknown", (text,)))
            return
        self._functions.update(command.defines for command in commands if command.defines)
        anywhere, after_cd = self._places.here, dict[int, Folders]()
        for command in commands:
            self._places.here = before = after_cd.get(id(command.after_cd), anywhere)
            self._places.loops = command.loops
            self._command(command, run.in_bulk)
            if self._places.here is not before:
                after_cd[id(command)], anywhere = self._places.here, self._places.also(anywhere)
        self._places.here = anywhere

    def _command(self, command: Command, in_bulk: bool) -> None:
        for name, value in command.assignments:
            self._assignment(name, value)
        for file in command.reads:
            self.disk.reads(Run("", []), file)
        run = Run("", command.words, command.stdin, in_bulk)
        if command.words and command.words[0].text == command.defines and command.stdin and command.stdin.output_of:
            self.note(run, "risky", "a function pipes into itself, as a fork bomb does")
        here = self._places.here
        self.run(run)
        self._places.loops = command.loops
        here, self._places.here = self._places.here, here  # The shell opens these before the command starts.
        for file in command.writes:
            output = output_of(command)
            write = self.disk.replaces if file in command.replaces else self.disk.writes
            write(Run("", []), file, output.text if output and not output.computed else None)
        self._places.here = here

    def _assignment(self, name: str, value: Word) -> None:
        if _HOLD_COMMANDS.fullmatch(name):
            self.code(Run(name, []), "shell", value)
        elif re.fullmatch(r"PS[0-4]", name):
            self.code(Run(name, []), "shell", Word(f"cat <<END_OF_PROMPT\n.{value.text}\nEND_OF_PROMPT"))
        elif name == "BASH_ENV":
            self.script(Run(name, []), value)

    def _effects(self, run: Run, language: str, found: Iterable[Finding | Effect]) -> None:
        for effect in found:
            if isinstance(effect, Finding):
                self._findings.add(effect)
            elif effect.kind == "shell":
                self.code(run, "shell", Word(effect.text))
            elif effect.kind == "imports":
                self._import(run, language, effect.text)
            else:
                on_file = {
                    "reads": self.disk.reads,
                    "writes": self.disk.writes,
                    "replaces": self.disk.replaces,
                    "removes": self.disk.removes,
                }
                on_file[effect.kind](run, Word(effect.text))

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
        self.runs.append(words_of(run))
        with self._deeper():
            if not path.is_certain and path.text != "[":
                self.note(replace(run, name=path.text), "risky", "is a program whose name can't be known beforehand")
            elif "/" in path.text and not paths.is_installed_program(path.text):
                self.script(replace(run, name=path.text), path, language=None)
                if program or name in HANDLERS:
                    self._known(run, program)
            elif program or name in HANDLERS:
                self._known(run, program)
            elif language := _language_by_name(path.text):  # As `uv run` takes one.
                self.script(run, path, language, arguments=run.words)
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
            before = len(self._findings.all)
            HANDLERS[run.name](self, run)
            if len(self._findings.all) == before:
                self.note(run, "read", "only looks")

    def _by_table(self, run: Run, program: Program) -> None:
        arguments = Arguments(run.words, program.syntax)
        unsure = None  # A rule that lets it off, by an option that may be another's value.
        for rule in (*program.rules, *programs()["*"].rules):
            if (taken := rule.pattern.match(arguments)) is None:
                continue
            if rule.risk in ("read", "write") and not unsure and not rule.pattern.is_beyond_doubt(arguments):
                unsure = rule
            elif rule.risk:
                rule = rule if rule.risk == "risky" else unsure or rule
                assert rule.risk
                return self._classified(run, program, arguments, rule, rule.risk)
            elif self._unwrapped(run, program, arguments, rule, taken):
                return None
        return None

    def _unwrapped(self, run: Run, program: Program, arguments: Arguments, rule: Rule, taken: int) -> bool:
        start = arguments.positions[taken] if taken < len(arguments.positions) else len(run.words)
        if rule.action == "evals" and rule.pattern.options:
            # `sudo env ls -S` has an -S that is not env's.
            own = Arguments(run.words[:start], program.syntax) if run.name == "env" else arguments
            if not (codes := own.values(*rule.pattern.options)):
                return False
            self.code(run, "shell", join([*codes, *(run.words[start:] if run.name == "env" else [])], " "))
        elif rule.action == "evals":
            self.code(run, "shell", join(run.words[start:], " "))
        elif start < len(run.words):
            for folder in Arguments(run.words[:start], program.syntax).values("-C", "-D", "--chdir"):
                self.disk.enter(folder)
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
        self._findings.add(Finding(risk, f"{clip(named.name, 60)} {reason}", words_of(run)))
        if run.in_bulk and "harmful-in-bulk" in program.traits:
            self.note(run, "risky", "changes every file that is found")
        for file in arguments.select(program.writes):
            content = "" if "keeps-content" in program.traits else _text_written(run)
            self.disk.writes(run, file, content, verb="changes")
        self.disk.note_losses(run, program, arguments)
        given = Counter([*arguments.operands, *(value for _, value in arguments.options if value.text)])
        for word in given - Counter(arguments.select(program.ignores)):
            self.disk.reads(run, word)
        only_records = run.name == "git" and verb and verb.text in ("add", "commit")
        keeps_files = program.traits & {"builder", "keeps-content"} or run.name == "tee" or only_records
        if risk != "read" and not keeps_files:
            self.files.change(arguments.select(program.writes) if run.name == "cp" else list(run.words))
        for script in (word for word in arguments.operands[:2] if run.name == "bun" and _language_by_name(word.text)):
            self.script(run, script, "JavaScript", arguments=[])

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth > _DEEPEST or self._characters > MOST_CHARACTERS or time.thread_time() > self._deadline:
            raise _TooMuchError
        self._depth += 1
        yield
        self._depth -= 1


def _is_wrapper(name: str, program: Program | None) -> bool:
    return name in HANDLERS or bool(
        program and any(not rule.risk and not rule.pattern.has_verb for rule in program.rules)
    )


def _language_by_name(path: str) -> str | None:
    return EXTENSIONS.get(posixpath.splitext(path)[1])


def _language_of(path: str, script: str) -> str | None:
    first_line = script.partition("\n")[0]
    if not first_line.startswith("#!"):
        return _language_by_name(path) or "shell"
    names = [posixpath.basename(word).rstrip("0123456789.") for word in first_line[2:].split()]
    return next((LANGUAGES.get(name, "awk") for name in names if name in LANGUAGES or name.endswith("awk")), None)


def _text_written(run: Run) -> str | None:
    text = text_of(run.stdin) if run.name == "tee" and run.stdin else None
    return text.text if text and not text.computed else None
