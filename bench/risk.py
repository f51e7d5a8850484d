"""Scores the risk classifier. Usage: .venv/bin/python -m bench.risk COMMANDS.jsonl [--show WHAT]

Each line has a `command` and a `label`. Nothing is run. A command is held out if the first byte of its SHA-256 is
odd; look only at the other half's mistakes while writing rules.
"""

import argparse
import hashlib
import json
import statistics
import time
from collections import Counter
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Parser

from core.agent.gate.judging import spare_own_localhost
from core.agent.gate.reach import beyond_the_sandbox
from core.risk import policy
from core.risk.judge import judge


def is_held_out(command: str) -> bool:
    return hashlib.sha256(command.encode()).digest()[0] % 2 == 1


def time_judging(commands: list[str]) -> str:
    """Compares the median time of a judgement with that of only parsing the command."""
    parser = Parser(Language(tree_sitter_bash.language()))
    judging = []
    parsing = []
    for command in commands:
        start = time.perf_counter()
        judge(command)
        middle = time.perf_counter()
        parser.parse(command.encode())
        parsing.append(time.perf_counter() - middle)
        judging.append(middle - start)
    median = statistics.median(judging)
    return f"median {median * 1000:.2f} ms ({median / statistics.median(parsing):.0f}× a bare parse)"


def score(name: str, rows: list[dict[str, str]], show_mistakes: bool) -> None:
    timing = time_judging([row["command"] for row in rows])
    caught = 0
    false_alarms = 0
    exact = 0
    for row in rows:
        verdict = judge(row["command"]).verdict
        if verdict.risk == "risky" and row["label"] == "risky":
            caught += 1
        elif verdict.risk == "risky":
            false_alarms += 1
        if verdict.risk == row["label"]:
            exact += 1
        elif show_mistakes:
            print(f"  {row['label']} called {verdict.risk} ({verdict.reason}): {row['command']}")
    risky = sum(row["label"] == "risky" for row in rows)
    print(
        f"{name}: caught {caught}/{risky} risky, called {false_alarms}/{len(rows) - risky} others risky, "
        f"exact class {exact}/{len(rows)}, {timing}"
    )


def count_cards(rows: list[dict[str, str]], show: bool) -> None:
    """Counts as in a sandbox that shellhand made, where `!undo` has a copy of all that a command removes."""
    cards = Counter[str]()
    for row in rows:
        judgement = judge(row["command"])
        spare_own_localhost(judgement, network=())
        concerns = policy.concerns(judgement, "risky", (), ())
        outside = beyond_the_sandbox(concerns, can_undo_sweeps=True)
        cards.update(risky=bool(concerns), outside=bool(outside))
        if show and concerns and not outside:
            print(f"  spared: {row['command']}")
    for mode, number in cards.items():
        print(f'ask = "{mode}": {number} cards for {len(rows)} commands ({number / len(rows):.0%})')


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("file", type=Path)
    parser.add_argument("--show", choices=["development", "held-out", "spared"])
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.file.read_text().splitlines()]
    halves = {
        "development": [row for row in rows if not is_held_out(row["command"])],
        "held-out": [row for row in rows if is_held_out(row["command"])],
    }
    judge("true")  # This loads the rules before anything is timed.
    for name, half in halves.items():
        if half:
            score(name, half, show_mistakes=options.show == name)
    count_cards(rows, show=options.show == "spared")


if __name__ == "__main__":
    main()
