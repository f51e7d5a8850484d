"""Turns a line at the prompt of Python, its debugger or IPython into the code that the line would run."""

import ast
import re
import warnings

PROMPT = re.compile(r">>>|\.\.\.|(?P<debugger>\(+Pdb\+*\)+|i?pdb>|\(com\))|(?P<ipython>In \[\d+\]:| +\.\.\.:)")

# Each pattern matches a command of pdb's or ipdb's, with those of its arguments that are not evaluated.
_DEBUGGER_COMMAND = re.compile(
    r"""!
      | (?:h|help|run|restart|unalias|undisplay|cl|clear)(?:\ .*|$)
      | (?:b|break|tbreak)(?:\ +[\w./:~-]+\ *(?:,|$)|\ |$)
      | (?:condition|alias)(?:\ +\w+|$)
      | (?:w|where|bt|d|down|u|up|disable|enable|ignore|commands|s|step|n|next|unt|until|r|return|c|cont|continue|j|jump
          |l|list|ll|longlist|a|args|q|quit|exit|rv|retval|interact|exceptions|context|sticky)[\d\ ,.-]*$
      | (?:p|pp|whatis|source|display|debug|l|list|pinfo2?|psource|pdef|pdoc|pfile)(?:\ |$)""",
    re.VERBOSE,
)
_ASKS_FOR_HELP = re.compile(r"\?+[\w.*]*|%*[\w.*]+\?+")
_HARMLESS_MAGIC = re.compile(
    r"%(?:who|whos|who_ls|pwd|history|hist|lsmagic|quickref|magic|pinfo2?|psource|pdef|pdoc|pfile|autoreload|matplotlib"
    r"|xmode|pdb|debug|tb|precision|clear|reset|load_ext autoreload)(?: [\w .-]*)?"
)
_TIMING_MAGIC = re.compile(r"%%?(?:time|timeit|prun)\b(?: +-[nrpl] *\d+| +-[qotc]\b)*")
_SHELL_MAGIC = re.compile(
    r"!!?|%(?:sx|system) |%(?=pip |conda |ls$)"
    r"|%?(?=(?:pip|conda|cd|ls|cat|cp|mv|rm|mkdir|rmdir) +[\w~/*.-][^=(]*$)"
)
_RUN_MAGIC = re.compile(r"%run +(?:-[int] +)*")


def code_of(line: str, prompt: str) -> tuple[str, str]:
    """Returns the language and the code. `prompt` is the start of the line on the screen."""
    line = line.strip()
    kind = found.lastgroup if (found := PROMPT.match(prompt)) else None
    if kind and _ASKS_FOR_HELP.fullmatch(line):
        return "Python", ""
    if kind == "debugger":
        return "Python", "\n".join(_without_debugger_command(part.strip()) for part in line.split(";;"))
    if kind == "ipython":
        return _code_of_magic(line)
    return "Python", _as_statement(line)


def _without_debugger_command(line: str) -> str:
    line = re.sub(r"\$(?=_\w)", "", line)  # `$_retval` is one of the debugger's own variables.
    # A line that is Python too, such as `c = f()`, is judged whole, since versions of pdb differ on it.
    command = None if _parses(line) else _DEBUGGER_COMMAND.match(line)
    if not command:
        return line
    rest = line[command.end() :].strip()
    return _without_debugger_command(rest) if line.startswith("alias") and not rest.startswith("alias") else rest


def _code_of_magic(line: str) -> tuple[str, str]:
    if _HARMLESS_MAGIC.fullmatch(line):
        return "Python", ""
    if magic := _TIMING_MAGIC.match(line):
        return "Python", line[magic.end() :].strip()
    if "{" not in line and "$" not in line:  # IPython would fill in Python's values there.
        if magic := _SHELL_MAGIC.match(line):
            return "shell", line[magic.end() :]
        if magic := _RUN_MAGIC.match(line):
            return "shell", f"python {line[magic.end() :]}"
    return "Python", _as_statement(line)


def _as_statement(line: str) -> str:
    """Completes one line of a block, so that it parses by itself."""
    line = re.sub(r"^(?:el(?=if\b)|@)", "", line)
    line = re.sub(r"^(?:else|try|finally|except) *:", "if True:", line)
    line = re.sub(r"^except\b\*?(.*?)(?: as \w+)? *:", r"if (\1):", line)
    if not re.search(r":\s*(?:#.*)?$", line):
        return line
    if line.startswith("match "):
        return f"{line}\n case _: pass"
    if line.startswith("case "):
        return f"match _:\n {line}\n  pass"
    return f"{line}\n pass"


def _parses(line: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(line)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return False
    return True
