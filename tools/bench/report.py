"""Collects the figures of one benchmark, and has the helpers that all the benchmarks use."""

import json
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional, Sequence

from control_plane import Json

ROOT = Path(__file__).resolve().parent.parent.parent
BUILD = ROOT / "build"
TARGET_HEADINGS = ["Figure", "Target", "Measured", "Met"]


def bench(*arguments: str, environment: Optional[dict[str, str]] = None) -> Json:
    """Runs `stowplan bench` and returns its results. It fails if the reference implementation
    disagrees.
    """
    command = [str(BUILD / "stowplan"), "bench", *arguments, "-o", "json"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
    results: Json = json.loads(output) if output else {}
    return results


def bench_case(suite: str, name: str, *flags: str) -> Json:
    case: Json = bench(suite, "--case", name, *flags)["cases"][0]
    return case


def step_of(case: Json, name: str) -> Json:
    return next(step for step in case["steps"] if step["name"] == name)


def figure(value: float) -> str:
    """Formats a number with three significant digits, or with all its integer digits if it has
    more.
    """
    rounded = float(f"{value:.3g}")
    return f"{value:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def spread(values: Sequence[float]) -> str:
    """Formats the median of the values, followed by their range."""
    middle = figure(statistics.median(values))
    return f"{middle} ({figure(min(values))} to {figure(max(values))})" if values[1:] else middle


def ratios(over: Sequence[float], under: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(over, under, strict=True)]


@dataclass
class Report:
    """Holds the tables of one benchmark, its targets, and the cases to chart."""

    full: bool
    machine: list[str] = field(default_factory=list)
    tables: dict[str, list[list[str]]] = field(default_factory=dict)  # headings come first
    cases: list[Json] = field(default_factory=list)

    def add_row(self, table: str, cells: dict[str, object]) -> None:
        """Adds a row to a table. The keys of `cells` are the headings."""
        row = [figure(cell) if isinstance(cell, float) else str(cell) for cell in cells.values()]
        self.tables.setdefault(table, [list(cells)]).append(row)
        print("  " + " | ".join(row), flush=True)

    def add_target(self, name: str, target: str, values: Sequence[float], is_met: bool) -> None:
        cells = name, target, spread(values), "Yes" if is_met else "**No**"
        self.add_row("targets", dict(zip(TARGET_HEADINGS, cells)))

    def at_least(self, name: str, goal: float, values: Sequence[float]) -> None:
        self.add_target(name, f"≥ {goal:,}", values, statistics.median(values) >= goal)

    def at_most(self, name: str, goal: float, values: Sequence[float]) -> None:
        self.add_target(name, f"≤ {goal:,}", values, statistics.median(values) <= goal)

    def add_comparison(
        self, name: str, ours: list[Json], peer: str, theirs: Sequence[float]
    ) -> None:
        """Adds a case to the chart.

        `ours` has stowplan's result from each round, and `theirs` has the seconds that `peer` took.
        """
        rounds = sorted(ours, key=lambda case: float(case["seconds"]))
        self.cases.append(
            {
                **rounds[len(rounds) // 2],
                "name": name,
                "fastest_seconds": min(case["fastest_seconds"] for case in rounds),
                "slowest_seconds": max(case["slowest_seconds"] for case in rounds),
                "peer": peer,
                "peer_seconds": statistics.median(theirs),
            }
        )
