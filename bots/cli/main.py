"""The `shellhand` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer

from bots.cli.sandbox_commands import sandboxes_app
from bots.cli.since import parse_since
from core.errors import SettingsError, ShellhandError

_OBJECTS_PER_COLLECTION = 50_000  # With Python's 700, a fifth of a start goes to looking for garbage.

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
setup_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(setup_app, name="setup", help="Connect Slack, Discord or GitHub, and write the tokens to .env.")
app.add_typer(sandboxes_app, name="sandboxes", help="List, stop, remove, export or import sandboxes.")
database_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(database_app, name="database", help="Upgrade the database, or move it to PostgreSQL.")

Channel = Annotated[str, typer.Option(metavar="NAME", help="Use the channel console:NAME, and so its sandbox.")]
EphemeralDisk = Annotated[
    bool, typer.Option("--ephemeral-disk", help="This disk is wiped at each restart, so refuse the default database.")
]
JsonLines = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help="Only from then on: 2h, 3d or a date.")]
Yolo = Annotated[bool, typer.Option("--yolo", help="Never ask for approval.")]


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        from importlib.metadata import version

        print(f"shellhand {version('shellhand')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    question: Annotated[
        str | None, typer.Option("-c", metavar="QUESTION", help="The same as ask, as sshd calls a login shell.")
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """A teammate in Slack and Discord who has a real computer.

    With no command: serve if a chat token is set, and otherwise chat. As a login shell, it always chats.
    """
    from core.settings.proxies import export_network_variables

    export_network_variables()  # This comes first, since aiohttp reads SSL_CERT_FILE when it is imported.
    if context.invoked_subcommand and question is not None:
        raise SettingsError('-c takes the whole question in quotes, as in: shellhand -c "What is in /tmp?"')
    if not context.invoked_subcommand:
        from bots.cli.login_shell import is_login_shell, refuse_transfers
        from core.settings.environment import Settings

        if question is not None:
            refuse_transfers(question)
            ask([question])
        if Settings.load().has_chat_token and not is_login_shell():
            serve()
        else:
            chat()


@app.command()
def serve(ephemeral_disk: EphemeralDisk = False) -> None:
    """Connect to each platform that has a token, and answer there."""
    from bots.app.serve import run_serve

    _check_disk(ephemeral_disk)
    run_serve()


@app.command()
def chat(channel: Channel = "main", yolo: Yolo = False) -> None:
    """Have a conversation in this terminal."""
    from bots.cli.console import run_chat

    run_chat(channel, yolo=yolo)


@app.command()
def ask(
    question: Annotated[list[str], typer.Argument(metavar="QUESTION", show_default=False)],
    channel: Channel = "main",
    yolo: Yolo = False,
    json: Annotated[bool, typer.Option("--json", help="Print one event a line instead.")] = False,
    file: Annotated[
        list[str] | None, typer.Option("--file", metavar="PATH", help="Attach a file; - is stdin. Repeat it for more.")
    ] = None,
) -> None:
    """Ask one question. Steps go to stderr, and the answer to stdout.

    Exits 0 if it was answered, 1 if not, 2 for bad usage or settings, and 130 if interrupted.
    """
    from bots.cli.console import run_ask

    raise typer.Exit(run_ask(" ".join(question), file or [], channel, yolo=yolo, as_json=json))


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def risk(
    command: Annotated[list[str] | None, typer.Argument(metavar="COMMAND", show_default=False)] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help='Read lines of {"command": …} from stdin instead.')] = False,
) -> None:
    """Print a command's class (read, write or risky), then the reason. Nothing is run."""
    from bots.cli.risk import run_risk, run_risk_lines

    if jsonl == bool(command):
        raise SettingsError("Give a command or --jsonl, as in: shellhand risk 'rm -rf logs'")
    if not command:
        raise typer.Exit(run_risk_lines())
    run_risk(command[0] if len(command) == 1 else shlex.join(command))


@app.command()
def log(
    channel: Annotated[str | None, typer.Argument(metavar="[CHANNEL]", show_default=False)] = None,
    since: Since = None,
    json: JsonLines = False,
) -> None:
    """Show who asked, what ran, its class and who approved, in one channel or all."""
    from bots.cli.audit import run_log

    run_log(channel, parse_since(since), as_json=json)


@app.command()
def usage(
    by: Annotated[Literal["person", "channel", "model"], typer.Option(help="Give a line for each.")] = "person",
    since: Since = None,
    json: JsonLines = False,
) -> None:
    """Show the tasks, tokens and money that have been used."""
    from bots.cli.usage import run_usage

    run_usage(by, parse_since(since), as_json=json)


@app.command()
def schedules(json: JsonLines = False) -> None:
    """List the schedules, each with its next run, and the triggers."""
    from bots.cli.schedules import run_schedules

    run_schedules(as_json=json)


@app.command()
def attach(
    channel: Annotated[str, typer.Argument(metavar="CHANNEL", show_default=False)],
    read_only: Annotated[bool, typer.Option("--read-only", "-r", help="Only watch.")] = False,
) -> None:
    """Join a channel's terminal, such as that of slack:C0123ABCD or console:main. Ctrl+] leaves it."""
    from bots.cli.attach import run_attach

    run_attach(channel, read_only=read_only)


@app.command()
def export(
    thread: Annotated[str, typer.Argument(metavar="THREAD", show_default=False)],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to save it.")] = None,
    form: Annotated[
        Literal["html", "cast"] | None, typer.Option("--format", help="Default: cast for a .cast file, else html.")
    ] = None,
) -> None:
    """Save a thread as one web page, or as an asciicast.

    THREAD is its id, the platform's id for it, or a channel's key for the latest thread there.
    """
    from bots.cli.export import run_export

    run_export(thread, output, form)


@app.command()
def doctor() -> None:
    """Check the settings, database, model, sandboxes, credentials and platforms, and name the fix for each failure."""
    from bots.cli.doctor import run_doctor

    raise typer.Exit(run_doctor())


@app.command()
def worker(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Answer /healthz and /metrics there.")] = None,
    ephemeral_disk: EphemeralDisk = False,
) -> None:
    """Drive threads for `serve`, on PostgreSQL."""
    from bots.app.worker import run_worker

    _check_disk(ephemeral_disk)
    run_worker(port)


@database_app.command()
def upgrade(ephemeral_disk: EphemeralDisk = False) -> None:
    """Run its migrations. Every command does that too."""
    from bots.cli.database import run_upgrade

    _check_disk(ephemeral_disk)
    run_upgrade()


@database_app.command()
def move(file: Annotated[Path | None, typer.Argument(help="Default: the one in SHELLHAND_HOME.")] = None) -> None:
    """Copy a SQLite database into the empty PostgreSQL one that DATABASE_URL names."""
    from bots.cli.database import run_move

    run_move(file)


@setup_app.command()
def slack() -> None:
    """Print the app's manifest, then ask for its tokens and write them to .env."""
    from bots.slack.setup import run_setup_slack

    run_setup_slack()


@setup_app.command()
def discord() -> None:
    """Ask for the bot's token, give its invite link, and ask which servers and roles it serves."""
    from bots.discord.setup import run_setup_discord

    run_setup_discord()


@setup_app.command()
def github(
    host: Annotated[str, typer.Option(metavar="NAME", help="A GitHub Enterprise server.")] = "github.com",
) -> None:
    """Ask for a token or a GitHub App's id and key, check it, and write the settings."""
    from bots.setup_github import run_setup_github

    run_setup_github(host)


def _check_disk(is_ephemeral: bool) -> None:
    from core.settings.environment import Settings

    if is_ephemeral and not Settings.load().database_url:
        raise SettingsError(
            "DATABASE_URL is not set, and this disk is wiped at each restart, with all threads and the audit trail. "
            "Attach PostgreSQL, or name a file on a lasting disk, as in sqlite:////data/shellhand.db."
        )


def main() -> None:
    warnings.filterwarnings("ignore", module="asyncssh")  # Importing asyncssh sets off cryptography's warnings.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        app(prog_name="shellhand")
    except ShellhandError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    except KeyboardInterrupt:  # Typer does the same, but only once it has read the arguments.
        sys.exit(130)
