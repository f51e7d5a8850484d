"""Follows a command into the code, scripts and modules that it runs, and hands each to its language's judge."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace

from core.risk import paths, sql
from core.risk.addresses import local_ports
from core.risk.budget import MAX_CHARACTERS, Budget
from core.risk.commands import judge_shell_code
from core.risk.effects import Effect
from core.risk.findings import Script
from core.risk.invocation import Invocation
from core.risk.languages import language_of_script
from core.risk.programs import defined
from core.risk.programs.dispatch import judge_command_line, judge_unknown_program
from core.risk.python.calls import judge_python
from core.risk.scanner import scan_code
from core.risk.scripts import ShellContext
from core.risk.shell import Command
from core.risk.streams import file_of, text_of
from core.risk.verdict import Finding
from core.risk.walk import Walk
from core.risk.words import Word

_MAX_IMPORT_DEPTH = 2
_COMPUTED = "runs code that is computed, and can't be read beforehand"
_ONLY_A_VARIABLE = re.compile(r"\s*\$\{?\w+\}?\s*")


class Walker(Walk):
    def __init__(self, context: ShellContext | None, budget: Budget) -> None:
        super().__init__(context, budget)
        self._last_inline_python = ""  # It may call a module's functions, just as a script may.

    def judge_program(self, call: Invocation, search_path: bool = True) -> None:
        judge_command_line(self, call, search_path)

    def judge_definitions(self, call: Invocation, command: Command) -> bool:
        return defined.judge_definitions(self, call, command)

    def judge_code(self, call: Invocation, language: str, code: Word) -> None:
        self.budget.characters_read += len(code.text)
        with self.budget.one_level_deeper():
            # A query that only has a computed value in it can still be read.
            if code.computed and (language != "SQL" or code.text.lstrip().startswith(("$", "`"))):
                self.findings.note(call, "risky", _COMPUTED)
            elif language == "shell":
                judge_shell_code(self, call, code.text)
            elif language.endswith("path"):
                self._judge_path(call, language, code)
            elif language == "SQL":
                self._judge_sql(call, code.text)
            elif code.varies and _ONLY_A_VARIABLE.fullmatch(code.text):
                self.findings.note(call, "risky", _COMPUTED)
            elif language == "Python":
                self._judge_python(call, code.text)
            else:
                self._judge_effects(call, language, code.text, scan_code(language, code.text))

    def judge_stdin(self, call: Invocation, language: str) -> None:
        without_stdin = replace(call, stdin=None)
        if not call.stdin:
            self.findings.note(call, "read", "only waits for input")
        elif text := text_of(call.stdin):
            self.judge_code(without_stdin, language, text)
        elif file := file_of(call.stdin):
            self.judge_script(without_stdin, file, language)
        elif language == "SQL":
            reason = "runs queries from a pipe, which can't be read"
            is_local = not self.has_run("curl", "wget") and not _names_another_host(call)
            self.findings.note(call, "write" if is_local else "risky", reason)
        else:
            self.findings.note(call, "risky", "runs code from a pipe, which can't be read beforehand")

    def judge_script(
        self,
        call: Invocation,
        path: Word,
        language: str | None = "shell",
        on_path: bool = False,
        arguments: list[Word] | None = None,
    ) -> None:
        loads_a_tool = paths.loads_a_tool(path.text) and not self.files.has_known_write(path)
        is_installed = loads_a_tool or (arguments is not None and paths.is_packaged(path.text))
        files = [] if is_installed else self.files.possible_contents(path, on_path)
        if path.computed or any(file.kind == "unreadable" for file in files):
            self.findings.note(call, "risky", "runs a script that can't be read beforehand")
            return
        if not arguments and call.name == path.text:
            arguments = call.words
        script_call = replace(call, name=path.text, words=arguments or [])
        texts = [file.text for file in files if file.kind == "text"]
        languages = {text: language or language_of_script(path.text, text) for text in texts}
        # In other languages only the plain calls are seen, so the script's name and arguments count too.
        if set(languages.values()) not in ({"shell"}, {"SQL"}):
            judge_unknown_program(self, script_call)
        for text, text_language in languages.items():
            if text_language:
                self._read_script(call, Script(path.text, text, (script_call.argv, call.argv)), text_language)

    def judge_script_if_present(self, call: Invocation, path: Word, language: str) -> None:
        for file in self.files.possible_contents(path):
            if file.kind == "text":
                self._read_script(call, Script(path.text, file.text, (call.argv,)), language)

    def _read_script(self, call: Invocation, script: Script, language: str) -> None:
        open_scripts = self.findings.open_scripts
        if script in open_scripts:  # The script runs itself.
            return
        open_scripts.append(script)
        self.judge_code(call, language, Word(script.text))
        open_scripts.pop()

    def _judge_path(self, call: Invocation, language: str, path: Word) -> None:
        """Judges the path that a file tool submits in place of code. The language says what the tool does to it."""
        if language == "path":
            self.disk.read(call, path)
        elif language == "written path":
            self.disk.overwrite(call, path)
        else:
            self.disk.read(call, path)
            self.disk.write(call, path)

    def _judge_sql(self, call: Invocation, query: str) -> None:
        client = tuple(word for word in call.argv if word != query)
        self.findings.add(replace(sql.judge_sql(query), client=client))
        for file in sql.included_files(query):
            self.judge_script(call, Word(file), "SQL")
        for file in sql.output_files(query):
            self.disk.overwrite(call, Word(file))

    def _judge_python(self, call: Invocation, code: str) -> None:
        scripts = self.findings.open_scripts
        is_a_file = bool(scripts) and scripts[-1].text == code
        importing_code = None
        if not is_a_file:
            self._last_inline_python = code
        elif scripts[-1].is_imported:
            importers = [script.text for script in scripts[:-1]]
            importing_code = "\n".join([*importers, self._last_inline_python])
        effects = judge_python(code, is_a_file=is_a_file, importing_code=importing_code)
        self._judge_effects(call, "Python", code, effects)

    def _judge_effects(self, call: Invocation, language: str, code: str, effects: Iterable[Finding | Effect]) -> None:
        for effect in effects:
            with self.findings.at_line(effect.line, code):
                self._judge_effect(call, language, effect)

    def _judge_effect(self, call: Invocation, language: str, effect: Finding | Effect) -> None:
        match effect:
            case Finding():
                swept = [Word(sweep.pattern) for sweep in effect.sweeps]  # These are still as the code names them.
                self.findings.add(replace(effect, sweeps=self.places.sweeps(swept)))
            case Effect("shell", command):
                self.judge_code(call, "shell", Word(command))
            case Effect("imports", module):
                self._judge_import(call, language, module)
            case Effect("reads", path):
                self.disk.read(call, Word(path))
            case Effect("writes", path):
                self.disk.write(call, Word(path))
            case Effect("replaces", path):
                self.disk.overwrite(call, Word(path))
            case Effect("removes", path):
                self.disk.remove(call, Word(path))

    def _judge_import(self, call: Invocation, language: str, module: str) -> None:
        """Judges a module that lies beside the program. A large project's imports are followed only part of the way."""
        scripts = self.findings.open_scripts
        if sum(script.is_imported for script in scripts) >= _MAX_IMPORT_DEPTH:
            return
        folder = posixpath.dirname(scripts[-1].path) if scripts else ""
        path = posixpath.normpath(posixpath.join(folder, module))
        for file in self.files.possible_contents(Word(path)):
            if file.kind == "text" and self.budget.characters_read + len(file.text) < MAX_CHARACTERS // 2:
                self._read_script(call, Script(path, file.text, (), is_imported=True), language)


def _names_another_host(client: Invocation) -> bool:
    hosts = client.arguments("-h --host").values("-h", "--host")
    return any(not local_ports([host.text]) for host in hosts) or any("://" in word.text for word in client.words)
