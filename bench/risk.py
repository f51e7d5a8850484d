"""Scores the risk classifier. Usage: .venv/bin/python -m bench.risk COMMANDS.jsonl [--show development|held-out]

Each line has a `command` and a `label`. Nothing is run. A command is held out if the first byte of its SHA-256 is
odd; look only at the other half's mistakes while writing rules.
"""

import argparse
import hashlib
import json
import statistics
import time
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Parser

from core.risk.judge import judge


def score(name: str, rows: list[dict[str, str]], show: bool) -> None:
    parser = Parser(Language(tree_sitter_bash.language()))
    judging, parsing, pairs = [], [], []
    for row in rows:
        start = time.perf_counter()
        verdict = judge(row["command"]).verdict
        middle = time.perf_counter()
        parser.parse(row["command"].encode())
        judging.append(middle - start)
        parsing.append(time.perf_counter() - middle)
        pairs.append((row["label"], verdict.risk))
        if show and verdict.risk != row["label"]:
            print(f"  {row['label']} called {verdict.risk} ({verdict.reason}): {row['command']}")
    risky = [given == "risky" for label, given in pairs if label == "risky"]
    others = [given == "risky" for label, given in pairs if label != "risky"]
    median = statistics.median(judging)
    print(
        f"{name}: caught {sum(risky)}/{len(risky)} risky, called {sum(others)}/{len(others)} others risky, "
        f"exact class {sum(label == given for label, given in pairs)}/{len(pairs)}, "
        f"median {median * 1000:.2f} ms ({median / statistics.median(parsing):.0f}× a bare parse)"
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser()
    options.add_argument("file", type=Path)
    options.add_argument("--show", choices=["development", "held-out"])
    chosen = options.parse_args()
    everything = [json.loads(line) for line in chosen.file.read_text().splitlines()]
    judge("true")  # Loads the rules.
    for parity, half in enumerate(["development", "held-out"]):
        part = [row for row in everything if hashlib.sha256(row["command"].encode()).digest()[0] % 2 == parity]
        if part:
            score(half, part, chosen.show == half)
