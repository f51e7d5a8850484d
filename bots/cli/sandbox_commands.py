"""The commands under `shellhand sandboxes`. Each imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

sandboxes_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Channels = Annotated[list[str] | None, typer.Argument(metavar="[CHANNEL]...", show_default=False)]
Every = Annotated[bool, typer.Option("--all", help="All of them.")]


@sandboxes_app.command("list")
def list_sandboxes() -> None:
    """Show each with its state and its disk use."""
    from bots.cli.sandboxes import run_list

    run_list()


@sandboxes_app.command()
def stop(channels: Channels = None, every: Every = False) -> None:
    """End their programs. Their files stay, and the next use starts them again."""
    from bots.cli.sandboxes import run_stop

    run_stop(channels or [], every=every)


@sandboxes_app.command()
def remove(
    channels: Channels = None,
    every: Every = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")] = False,
) -> None:
    """Delete them with all their files."""
    from bots.cli.sandboxes import run_remove

    run_remove(channels or [], every=every, yes=yes)


@sandboxes_app.command("export")
def export_sandbox(
    channel: str, file: Path, yes: Annotated[bool, typer.Option("--yes", "-y", help="Replace FILE.")] = False
) -> None:
    """Save a channel's home folder as a .tar.gz file."""
    from bots.cli.archives import run_export

    run_export(channel, file, yes=yes)


@sandboxes_app.command("import")
def import_sandbox(
    channel: str,
    file: Path,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Replace files that differ.")] = False,
) -> None:
    """Unpack such a file into a channel's home folder."""
    from bots.cli.archives import run_import

    run_import(channel, file, yes=yes)
