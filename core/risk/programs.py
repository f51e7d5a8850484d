"""The programs that no line of the table can describe: their arguments are code, or a language of their own."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from core.risk import paths
from core.risk.arguments import Arguments, Syntax
from core.risk.shell import Input
from core.risk.words import UNKNOWN, Word, join

if TYPE_CHECKING:
    from core.risk.judge import Judge

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh")
LANGUAGES = {
    **dict.fromkeys(SHELLS, "shell"),
    **dict.fromkeys(("python", "pypy", "ipython"), "Python"),
    **dict.fromkeys(("node", "nodejs", "deno"), "JavaScript"),
    "perl": "Perl",
    "ruby": "Ruby",
    "irb": "Ruby",
    "php": "PHP",
    **dict.fromkeys(
        (
            "psql",
            "mysql",
            "mariadb",
            "sqlite",
            "duckdb",
            "mongo",
            "mongosh",
            "cqlsh",
            "pgcli",
            "mycli",
            "sqlcmd",
            "clickhouse",
            "clickhouse-client",
        ),
        "SQL",
    ),
}
EXTENSIONS = {".py": "Python", ".rb": "Ruby", **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts"), "JavaScript")}
_OTHER_VALUES = {  # Each interpreter's options that take a value which is no code.
    "Python": "-m -W -X",
    "JavaScript": "-r --require --import --loader --env-file --conditions",
    "Perl": "-I -M",
    "Ruby": "-I -r -C",
    "PHP": "-d -c -S -t",
}
_MAY_ADD_HARM = re.compile(
    r"(?i)\brm|remove|delete|unlink|trunc|drop|system|exec|eval|spawn|subprocess|post|\bput|write|open"
)
_A_FEW = 10


@dataclass(frozen=True)
class Run:
    """One program with its arguments."""

    name: str
    words: list[Word]  # Its arguments.
    stdin: Input | None = None
    in_bulk: bool = False  # It is run for each thing that find or xargs comes up with.

    def of(self, words: list[Word]) -> "Run":
        return replace(self, name="", words=words)

    def arguments(self, takes: str = "") -> Arguments:
        return Arguments(self.words, Syntax.taking(takes))


def _shell(judge: "Judge", run: Run) -> None:
    arguments = run.arguments("-o -O --rcfile --init-file")
    for startup_file in arguments.values("--rcfile", "--init-file"):
        judge.script(run, startup_file)
    operands = [word for word in arguments.operands if not re.fullmatch(r"[+]\w+|-", word.text)]
    own = Arguments(run.words[: run.words.index(operands[0])] if operands else run.words, Syntax.taking("-o -O"))
    if own.has("-n") and not own.has("-i", "-c"):
        judge.note(run, "read", "only checks syntax")
    elif own.has("-c"):
        judge.code(run, "shell", operands[0] if operands else UNKNOWN)
    elif operands and not own.has("-s") and operands[0].text != "/dev/stdin":
        judge.script(run, operands[0])
    else:
        judge.code_on_stdin(run, "shell")


def _source(judge: "Judge", run: Run) -> None:
    for file in run.words[:1]:
        judge.disk.reads(run, file)
        if file.text == "/dev/stdin":
            judge.code_on_stdin(run, "shell")
        else:
            judge.script(run, file)


def _eval(judge: "Judge", run: Run) -> None:
    code = join(run.words, " ")
    judge.code(run, "shell", replace(code, computed=not code.is_certain))


def _trap(judge: "Judge", run: Run) -> None:
    for code in run.arguments().operands[:-1][:1]:
        judge.code(run, "shell", code)


def _alias(judge: "Judge", run: Run) -> None:
    for word in run.words:
        if value := word.text.partition("=")[2].strip():
            judge.code(run, "shell", word.replacing(value if value[-1] in ";&})" else f'{value} "$@"'))


def _cd(judge: "Judge", run: Run) -> None:
    judge.disk.enter(next(iter(run.arguments().operands), Word("~")))


def _interpreter(judge: "Judge", run: Run) -> None:
    language = LANGUAGES[run.name]
    code_options = {"Python": "-c", "JavaScript": "-e -p -pe --eval --print", "PHP": "-r"}.get(language, "-e -E")
    takes = f"{code_options} {_OTHER_VALUES.get(language, '')}"
    arguments = run.arguments(takes)
    first = arguments.positions[0] if arguments.positions else len(run.words)
    own = Arguments(run.words[:first], Syntax.taking(takes))
    for operand in arguments.operands:
        judge.disk.reads(run, operand)
    if module := own.values("-m") if language == "Python" else None:
        start = next(index for index, word in enumerate(run.words) if word.text.endswith(module[0].text))
        if module[0].text == "json.tool":
            return
        judge.run(run.of([module[0], *run.words[start + 1 :]]), look_for_script=False)
        for file in (".py", "/__main__.py"):
            judge.script_if_there(run, Word(module[0].text.replace(".", "/") + file), language)
    elif codes := own.values(*code_options.split()):
        judge.code(run, language, join(codes, "\n"))
        if language in ("Perl", "Ruby") and own.has("-i"):
            for operand in arguments.operands:
                judge.disk.replaces(run, operand)
    elif run.name == "deno" and [word.text for word in arguments.operands[:1]] == ["eval"]:
        judge.code(run, language, join(arguments.operands[1:], " "))
    elif not arguments.operands or arguments.operands[0].text in ("-", "/dev/stdin"):
        judge.code_on_stdin(run, language)
    elif any(word.text.startswith(("<(", "http")) for word in arguments.operands[: 1 + (run.name == "deno")]):
        judge.code(run, language, UNKNOWN)
    elif own.has("-l") if language == "PHP" else own.has("--check", "-c"):
        judge.note(run, "read", "only checks syntax")
    else:
        is_deno_run = run.name == "deno" and arguments.operands[0].text == "run" and len(arguments.operands) > 1
        place = arguments.positions[1] if is_deno_run else first
        judge.script(run, run.words[place], language, arguments=run.words[place + 1 :])
        if language == "JavaScript":  # Node tries the extension itself.
            judge.script_if_there(run, run.words[place].replacing(f"{run.words[place].text}.js"), language)


def _database_client(judge: "Judge", run: Run) -> None:
    arguments = run.arguments("-c -e -f -q -Q -d -h -U -u -cmd -init --command --execute --eval --query --file")
    queries = arguments.values("-c", "-e", "-q", "-Q", "-cmd", "--command", "--execute", "--eval", "--query")
    queries += arguments.operands[1:] if run.name in ("sqlite", "duckdb") else []
    for query in queries:
        judge.code(run, "SQL", query)
    scripts = [word for word in arguments.operands if word.text.endswith((".js", ".sql"))]
    for file in [*arguments.values("-f", "--file", "-init"), *scripts]:
        judge.script(run, file, "SQL")
    if not queries:
        judge.code_on_stdin(run, "SQL")


def _awk(judge: "Judge", run: Run) -> None:
    arguments = run.arguments("-F -v -f -i -e")
    files = arguments.operands
    if arguments.has("-f"):
        for file in arguments.values("-f"):
            judge.script(run, file, "awk")
    else:
        for code in arguments.values("-e") or files[:1]:
            judge.code(run, "awk", replace(code, computed=False))
        files = files[not arguments.has("-e") :]
    for file in files:
        (judge.disk.replaces if arguments.has("-i") else judge.disk.reads)(run, file)


def _sed(judge: "Judge", run: Run) -> None:
    arguments = run.arguments("-e -f --expression --file")
    scripts, files = arguments.values("-e", "--expression"), arguments.operands
    if not scripts and not arguments.has("-f", "--file"):
        scripts, files = files[:1], files[1:]
    for script in scripts:
        if re.search(r"(?:^|;)\s*[\d$]*e(?:\s|$)|^s(\W).*\1[gip]*e[gip]*$", script.text[:1000]):
            judge.note(run, "risky", "runs commands that can't be read beforehand")
        if written := re.search(r"(?:^|[;/])[\d$gip]*w +(\S+)$", script.text[-1000:]):
            judge.disk.writes(run, Word(written[1]))
    for file in files:
        if not arguments.has("-i", "--in-place"):
            judge.disk.reads(run, file)
            continue
        # Such a program can still be judged by what it held, where a shell script could gain any command.
        is_small_edit = bool(scripts) and not any(
            _MAY_ADD_HARM.search(script.text) or script.varies for script in scripts
        )
        content = "" if is_small_edit and file.text.endswith(tuple(EXTENSIONS)) else None
        keeps_a_copy = any(re.match(r"-i\.|--in-place=.", word.text) for word in run.words)
        (judge.disk.writes if keeps_a_copy else judge.disk.replaces)(run, file, content)


def _find(judge: "Judge", run: Run) -> None:
    texts = [word.text for word in run.words]
    index = 0
    while index < len(texts):
        text, index = texts[index], index + 1
        if text == "-delete":
            judge.note(run, "risky", "deletes every file that it finds")
        elif text in ("-fprint", "-fprint0", "-fprintf", "-fls") and index < len(texts):
            judge.disk.writes(run, run.words[index])
        elif text in ("-exec", "-execdir", "-ok", "-okdir"):
            end = index
            while end < len(texts) and texts[end] != ";" and texts[end - 1 : end + 1] != ["{}", "+"]:
                end += 1
            # What it finds may be any of the places and names that it was given.
            found = next((word.text for word in run.words[: index - 1] if paths.holds_credentials(word.text)), "{}")
            judge.run(Run("", _filled(run.words[index:end], "{}", found), run.stdin, in_bulk=True))
            index = end


def _fd(judge: "Judge", run: Run) -> None:
    for index, word in enumerate(run.words):
        if word.text in ("-x", "-X", "--exec", "--exec-batch"):
            return judge.run(Run("", [*run.words[index + 1 :], UNKNOWN], run.stdin, in_bulk=True))
    return None


def _xargs(judge: "Judge", run: Run) -> None:
    arguments = run.arguments("-a -d -E -I -J -L -n -P -s -j --arg-file --delimiter --max-args --max-procs --jobs")
    if judge.has_run("find") and any(paths.holds_credentials(word) for each in judge.runs[:-1] for word in each[1:]):
        judge.note(run, "risky", "is handed files that hold credentials")
    if not arguments.positions:
        return judge.code_on_stdin(run, "shell") if run.name == "parallel" else None
    first = arguments.positions[0]
    own, words = Arguments(run.words[:first], Syntax.taking("-I -J")), run.words[first:]
    mark = next((value.text for value in own.values("-I", "-J", "--replace")), "{}")
    words = _filled(words, mark, mark) if any(mark in word.text for word in words) else [*words, UNKNOWN]
    if run.name == "parallel":
        words = [Word("sh"), Word("-c"), Word(" ".join(word.text for word in words))]
    return judge.run(Run("", words, in_bulk=True))


def _filled(words: list[Word], mark: str, value: str) -> list[Word]:
    return [
        Word(value, varies=True, computed=True)
        if word.text == mark
        else replace(word, varies=word.varies or mark in word.text)
        for word in words
    ]


def _rm(judge: "Judge", run: Run) -> None:
    arguments = run.arguments()
    for target in arguments.operands:
        judge.disk.removes(run, target)
    targets = [target for target in arguments.operands if not _is_expendable(target)]
    if run.in_bulk or not all(target.is_certain for target in targets) or len(targets) > _A_FEW:
        judge.note(run, "risky", "deletes files by wildcard, in bulk, or by a name that can't be known beforehand")
    elif arguments.has("-r", "-R", "--recursive") and targets:
        judge.note(run, "risky", "deletes a folder and all that is in it")


def _is_expendable(target: Word) -> bool:
    return (
        bool(re.fullmatch(r"\$\(mktemp[ \w-]*\)", target.text)) if target.varies else paths.is_regenerable(target.text)
    )


def _kill(judge: "Judge", run: Run) -> None:
    texts = [word.text for word in run.words]
    if texts[:1] in (["-l"], ["-L"], ["-0"]):
        return
    targets = (
        run.words[2:] if texts[:1] in (["-s"], ["-n"]) else run.words[len(texts) > 1 and texts[0].startswith("-") :]
    )
    # A pid file, or a variable such as $!, names one process. Another command's output may name any number.
    looked_up = any(target.computed and not re.match(r"(?:\$\(|`)\s*(?:cat |<)", target.text) for target in targets)
    is_looped = judge.has_run("pgrep", "pidof", "ps", "lsof") and any(target.varies for target in targets)
    if run.in_bulk or looked_up or is_looped or any(re.fullmatch(r"-\d+|0|1", target.text) for target in targets):
        judge.note(run, "risky", "kills processes by name, by group, or all of them")
    else:
        judge.note(run, "write", "signals a process")


HANDLERS: dict[str, Callable[["Judge", Run], None]] = {
    **dict.fromkeys(LANGUAGES, _interpreter),
    **dict.fromkeys(SHELLS, _shell),
    **{name: _database_client for name, language in LANGUAGES.items() if language == "SQL"},
    **dict.fromkeys(("source", "."), _source),
    **dict.fromkeys(("cd", "pushd"), _cd),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk),
    **dict.fromkeys(("xargs", "parallel"), _xargs),
    **dict.fromkeys(("fd", "fdfind"), _fd),
    "eval": _eval,
    "trap": _trap,
    "alias": _alias,
    "sed": _sed,
    "find": _find,
    "rm": _rm,
    "kill": _kill,
}
