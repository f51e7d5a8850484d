"""Finds the code that an interpreter or a database client would run: inline, in a file or on standard input."""

from core.risk.arguments import Arguments, Syntax
from core.risk.invocation import Invocation
from core.risk.languages import INTERPRETERS
from core.risk.walk import Walk
from core.risk.words import UNKNOWN, Word, join

# The value of each of these options is code.
_CODE_OPTIONS = {
    "Python": "-c",
    "JavaScript": "-e -p -pe --eval --print",
    "Perl": "-e -E",
    "Ruby": "-e -E",
    "PHP": "-r",
}
# These options take a value too, which is not code.
_OTHER_VALUE_OPTIONS = {
    "Python": "-m -W -X",
    "JavaScript": "-r --require --import --loader --env-file --conditions",
    "Perl": "-I -M",
    "Ruby": "-I -r -C",
    "PHP": "-d -c -S -t",
}


def judge_interpreter(walk: Walk, call: Invocation) -> None:
    language = INTERPRETERS[call.name]
    syntax = Syntax.taking(f"{_CODE_OPTIONS[language]} {_OTHER_VALUE_OPTIONS[language]}")
    arguments = Arguments(call.words, syntax)
    operands = arguments.operands
    options = Arguments(call.words[: arguments.position_of(0)], syntax)  # Later options belong to the script.
    for operand in operands:
        walk.disk.read(call, operand)
    if language == "Python" and options.values("-m"):
        _judge_python_module(walk, call, options.values("-m")[0])
    elif code := options.values(*_CODE_OPTIONS[language].split()):
        walk.judge_code(call, language, join(code, "\n"))
        if language in ("Perl", "Ruby") and options.has("-i"):
            for operand in operands:
                walk.disk.overwrite(call, operand)
    elif not operands or operands[0].text in ("-", "/dev/stdin"):
        walk.judge_stdin(call, language)
    elif call.name == "deno" and operands[0].text == "eval":
        walk.judge_code(call, language, join(operands[1:], " "))
    elif _runs_a_url_or_a_pipe(call.name, operands):
        walk.judge_code(call, language, UNKNOWN)
    elif _only_checks_syntax(language, options):
        walk.findings.note(call, "read", "only checks syntax")
    else:
        _judge_script_operand(walk, call, language, arguments)


def judge_database_client(walk: Walk, call: Invocation) -> None:
    arguments = call.arguments("-c -e -f -q -Q -d -h -U -u -cmd -init --command --execute --eval --query --file")
    queries = arguments.values("-c", "-e", "-q", "-Q", "-cmd", "--command", "--execute", "--eval", "--query")
    if call.name in ("sqlite", "duckdb"):  # Their first operand is the database, and the others are queries.
        queries += arguments.operands[1:]
    elif call.name == "cypher-shell":
        queries += [operand for operand in arguments.operands if " " in operand.text]
    for query in queries:
        walk.judge_code(call, "SQL", query)
    scripts = arguments.values("-f", "--file", "-init")
    scripts += [word for word in arguments.operands if word.text.endswith((".js", ".sql"))]
    for script in scripts:
        walk.judge_script(call, script, "SQL")
    if not queries:
        walk.judge_stdin(call, "SQL")


def _judge_python_module(walk: Walk, call: Invocation, module: Word) -> None:
    """Judges `python -m NAME` as the program NAME, and also as a file of that name if there is one."""
    if module.text == "json.tool":
        return
    position = next(index for index, word in enumerate(call.words) if word.text.endswith(module.text))
    walk.judge_program(call.wrapped([module, *call.words[position + 1 :]]), search_path=False)
    stem = module.text.replace(".", "/")
    walk.judge_script_if_present(call, Word(f"{stem}.py"), "Python")
    walk.judge_script_if_present(call, Word(f"{stem}/__main__.py"), "Python")


def _runs_a_url_or_a_pipe(name: str, operands: list[Word]) -> bool:
    candidates = operands[:2] if name == "deno" else operands[:1]  # Deno's script may follow `run`.
    return any(word.text.startswith(("<(", "http")) for word in candidates)


def _only_checks_syntax(language: str, options: Arguments) -> bool:
    return options.has("-l") if language == "PHP" else options.has("--check", "-c")


def _judge_script_operand(walk: Walk, call: Invocation, language: str, arguments: Arguments) -> None:
    is_deno_run = call.name == "deno" and arguments.operands[0].text == "run" and len(arguments.operands) > 1
    position = arguments.position_of(1 if is_deno_run else 0)
    script = call.words[position]
    walk.judge_script(call, script, language, arguments=call.words[position + 1 :])
    if language == "JavaScript":  # Node also tries the name with `.js` added.
        walk.judge_script_if_present(call, script.with_text(f"{script.text}.js"), language)
