"""Judges a program by its lines in `rules.txt`."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

from core.risk.arguments import Arguments
from core.risk.invocation import Invocation
from core.risk.languages import language_of_extension
from core.risk.streams import text_of
from core.risk.table import Program, Rule, programs
from core.risk.verdict import Finding, Sweep
from core.risk.walk import Walk
from core.risk.words import Word, join
from core.text.cutting import clip

_DEFAULT_REASONS = {"read": "only looks", "write": "changes files in the sandbox"}


def judge_by_table(walk: Walk, call: Invocation, program: Program) -> None:
    """Applies the first rule that matches."""
    arguments = Arguments(call.words, program.syntax)
    # This rule calls the program harmless, but by an option that may really be another option's value.
    # It applies only if the next rule that matches is not risky.
    doubtful_rule = None
    for rule in (*program.rules, *programs()["*"].rules):
        operands_matched = rule.pattern.match(arguments)
        if operands_matched is None:
            continue
        if not rule.risk:
            with walk.findings.elsewhere() if "remote" in program.traits else nullcontext():
                if _judge_wrapped_command(walk, call, program, arguments, rule, operands_matched):
                    return
        elif rule.risk == "risky":
            _classify(walk, call, program, arguments, rule)
            return
        elif doubtful_rule or rule.pattern.is_beyond_doubt(arguments):
            _classify(walk, call, program, arguments, doubtful_rule or rule)
            return
        else:
            doubtful_rule = rule


def _judge_wrapped_command(
    walk: Walk, call: Invocation, program: Program, arguments: Arguments, rule: Rule, operands_matched: int
) -> bool:
    """Applies a `runs` or `evals` rule. Returns False if the option that should hold the code has no value."""
    start = arguments.position_of(operands_matched)
    own_words = call.words[:start]
    wrapped_words = call.words[start:]
    if rule.action == "evals" and rule.pattern.options:
        if call.name == "env":  # The -S in `env ls -S` is not env's own, and the words after its own -S are code too.
            code = Arguments(own_words, program.syntax).values(*rule.pattern.options)
            more_code = wrapped_words
        else:
            code = arguments.values(*rule.pattern.options)
            more_code = []
        if not code:
            return False
        walk.judge_code(call, "shell", join(code + more_code, " "))
    elif rule.action == "evals":
        walk.judge_code(call, "shell", join(wrapped_words, " "))
    elif wrapped_words:
        for folder in Arguments(own_words, program.syntax).values("-C", "-D", "--chdir"):
            walk.disk.enter(folder)
        walk.judge_program(call.wrapped(wrapped_words))
    elif "shell" in program.traits:
        walk.judge_stdin(call, "shell")
    return True


def _classify(walk: Walk, call: Invocation, program: Program, arguments: Arguments, rule: Rule) -> None:
    """Gives the program the rule's class, and notes what it does to files."""
    assert rule.risk
    verb = arguments.operands[0].text if arguments.operands else ""
    name = f"{call.name} {verb}" if rule.pattern.has_verb and verb.isalpha() else call.name
    reason = rule.reason or _DEFAULT_REASONS[rule.risk]
    ports = walk.addresses.ports_of_program(call.name, arguments)
    finding = Finding(rule.risk, f"{clip(name, 60)} {reason}", call.argv, local_ports=ports)
    sweeps = () if call.in_bulk else _swept_by(walk, rule, arguments)
    walk.findings.add(replace(finding, stays_inside=rule.action == "inside", sweeps=sweeps))
    if call.in_bulk and "harmful-in-bulk" in program.traits:
        walk.findings.note(call, "risky", "changes every file that is found")

    written = arguments.select(program.writes)
    for file in written:
        walk.disk.write(call, file, _content_written(call, program), verb="changes")
    walk.disk.note_losses(call, program, arguments)
    _note_reads(walk, call, program, arguments)
    if rule.risk != "read" and not _leaves_scripts_readable(call.name, verb, program):
        walk.files.note_unknown_change(written if call.name == "cp" else call.words)

    if call.name == "bun":
        for operand in arguments.operands[:2]:
            if language_of_extension(operand.text):
                walk.judge_script(call, operand, "JavaScript", arguments=[])


def _swept_by(walk: Walk, rule: Rule, arguments: Arguments) -> tuple[Sweep, ...]:
    if rule.action == "sweeps":
        # dd names its output in this way.
        outputs = [word.with_text(word.text[3:]) for word in arguments.operands if word.text.startswith("of=")]
        return walk.places.sweeps(outputs or arguments.operands)
    options = Counter(name for name, _ in arguments.options)
    removes_repositories = options["-f"] + options["--force"] > 1
    is_tree_known = options["-C"] < 2 and not arguments.has("--git-dir", "--work-tree")
    verb, *revisions = [operand.text for operand in arguments.operands] or [""]
    drops_commits = verb == "reset" and revisions not in ([], ["HEAD"])
    if rule.action == "discards" and is_tree_known and not (removes_repositories or drops_commits):
        return walk.places.sweeps(arguments.values("-C") or [Word(".")], is_work_tree=True)
    return ()


def _note_reads(walk: Walk, call: Invocation, program: Program, arguments: Arguments) -> None:
    """Takes every operand and option value for a file that is read, unless an `ignores` line excludes it."""
    option_values = [value for _, value in arguments.options if value.text]
    for word in Counter(arguments.operands + option_values) - Counter(arguments.select(program.ignores)):
        walk.disk.read(call, word)


def _content_written(call: Invocation, program: Program) -> str | None:
    """Returns the text that the program adds to the files that it writes, or None if that is unknown."""
    if "keeps-content" in program.traits:
        return ""
    text = text_of(call.stdin) if call.name == "tee" and call.stdin else None
    return text.text if text and not text.computed else None


def _leaves_scripts_readable(name: str, verb: str, program: Program) -> bool:
    """Tells whether a script can still be judged by its known content after this program has run."""
    only_records = name == "git" and verb in ("add", "commit")
    return only_records or name == "tee" or "builder" in program.traits or "keeps-content" in program.traits
