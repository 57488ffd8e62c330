"""Results: Markdown on standard output, JSON in a file, and progress on standard error."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def spread(values: Sequence[float]) -> dict[str, Any]:
    return {"median": median(values), "min": min(values), "max": max(values), "runs": list(values)}


def show_spread(values: Mapping[str, Any], form: str = ",.0f") -> str:
    ends = f" ({values['min']:{form}} to {values['max']:{form}})" if len(values["runs"]) > 1 else ""
    return f"{values['median']:{form}}{ends}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def print_setting(machine: Mapping[str, Any], peers: Mapping[str, str], work: str) -> None:
    tools = "".join(f"; {name} {version}" for name, version in peers.items())
    print(f"{work}. On {machine['device']}, {machine['precision']}, torch {machine['torch']}{tools}.\n")


def write_json(path: Path | None, result: Mapping[str, Any]) -> None:
    if path:
        path.write_text(json.dumps({"command": sys.argv, **result}, indent=2) + "\n")
