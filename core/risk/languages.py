"""Tells which language a program runs, and which language a script is written in."""

import posixpath

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh")
DATABASE_CLIENTS = (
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
    "snowsql",
    "cypher-shell",
    "usql",
    "trino",
    "presto",
    "beeline",
    "hive",
    "spark-sql",
    "litecli",
    "clickhouse",
    "clickhouse-client",
)
INTERPRETERS = {
    "python": "Python",
    "pypy": "Python",
    "ipython": "Python",
    "node": "JavaScript",
    "nodejs": "JavaScript",
    "deno": "JavaScript",
    "perl": "Perl",
    "ruby": "Ruby",
    "irb": "Ruby",
    "php": "PHP",
}
LANGUAGES = dict.fromkeys(SHELLS, "shell") | dict.fromkeys(DATABASE_CLIENTS, "SQL") | INTERPRETERS
EXTENSIONS = {
    ".py": "Python",
    ".rb": "Ruby",
    ".js": "JavaScript",
    ".mjs": "JavaScript",
    ".cjs": "JavaScript",
    ".ts": "JavaScript",
    ".mts": "JavaScript",
}


def without_version(program: str) -> str:
    """Returns `python` for `python3.12`."""
    return program.rstrip("0123456789.")


def language_of_extension(path: str) -> str | None:
    return EXTENSIONS.get(posixpath.splitext(path)[1])


def language_of_script(path: str, text: str) -> str | None:
    """Goes by the `#!` line, or else by the extension. Returns None if the line names an unknown interpreter."""
    first_line = text.partition("\n")[0]
    if not first_line.startswith("#!"):
        return language_of_extension(path) or "shell"
    for word in first_line.removeprefix("#!").split():
        name = without_version(posixpath.basename(word))
        if name in LANGUAGES:
            return LANGUAGES[name]
        if name.endswith("awk"):
            return "awk"
    return None
