"""Kills a busy bot at random moments, then checks that nothing was lost, repeated or left unfinished.

Usage: .venv/bin/python -m bench.chaos sqlite|postgres [--kills 200] [--seed 1]
"""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.chaos import Chaos
from tests.engines.postgres import Postgres
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.support import shared_variables


async def main(options: argparse.Namespace, folder: Path, postgres: Postgres | None) -> bool:
    async with FakeSlack() as slack, FakeModel() as model:
        variables = shared_variables() | slack.variables | {"PATH": os.environ["PATH"]}
        variables |= {"SHELLHAND_HOME": str(folder / "home"), "OPENAI_BASE_URL": model.url}
        variables |= {"DATABASE_URL": postgres.new_database()} if postgres else {}
        chaos = Chaos(slack, model, variables, folder, options.seed)
        faults = await chaos.run(options.kills)
    work = f"{len(chaos.tasks)} tasks, {len(chaos.jobs)} jobs"
    work += f", {len(chaos.standing.runs)} scheduled runs, {len(chaos.standing.hooks)} webhooks"
    print(*faults, f"{options.kills} kills, {work}, {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgres"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    scratch = Path(tempfile.mkdtemp())
    with Postgres() if arguments.database == "postgres" else nullcontext() as server:
        if asyncio.run(main(arguments, scratch, server)):
            sys.exit(f"The logs are in {scratch}.")
    shutil.rmtree(scratch, ignore_errors=True)
