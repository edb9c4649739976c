"""Compares `stowplan bench mesos` and `aurora` with published times and the reference
implementation.
"""

import statistics
from typing import Sequence

from bench.report import Report, bench, bench_case, figure, ratios, step_of
from control_plane import Json

# Maps each case to its title in the table.
AURORA = {
    "InsufficientResourcesScheduling": "Insufficient resources",
    "ValueConstraintMismatchScheduling": "Value mismatch",
    "LimitConstraintMismatchScheduling": "Limit mismatch",
    "ClusterFullUtilization": "Cluster full",
    "FillCluster": "Fill cluster",
    "PreemptorSlotSearch/3": "Slot search for 1,000 tasks",
    "PreemptorSlotSearchWithVictims/3": "The same, with victims",
    "PreemptAndLaunch": "Preempt and launch ten",
}
AURORA_GOALS = [
    ("FillCluster", "warm", 1000),
    ("LimitConstraintMismatchScheduling", "cold", 100),
    ("PreemptorSlotSearch/3", "cold", 100),
]
SPAN = 200


def cycles_of(case: Json) -> list[Json]:
    return [step for step in case["steps"] if step["name"] == "cycle"]


def speeds(steps: Sequence[Json], baseline: str) -> list[float]:
    return [step[baseline] / step["seconds"] for step in steps if baseline in step]


def speed(steps: Sequence[Json], baseline: str) -> str:
    found = speeds(steps, baseline)
    return figure(statistics.median(found)) if found else ""


def add_cycles(report: Report, title: str, steps: Sequence[Json]) -> None:
    row = {
        "Cycle": title,
        "stowplan, ms": statistics.median(step["seconds"] for step in steps) * 1e3,
        "Speed-up over published": speed(steps, "published_seconds"),
        "Over reference": speed(steps, "twin_seconds"),
    }
    report.add_row("mesos", row)


def measure_quota(report: Report) -> None:
    rounds = [
        [cycles_of(bench_case("mesos", f"LargeAndSmallQuota/{size}")) for size in (2, 6)]
        for _ in range(3)
    ]
    first, idle = zip(*(small for small, _ in rounds))
    larger = [large[0] for _, large in rounds]
    add_cycles(report, "`LargeAndSmallQuota/2`: 3,000 agents and roles", first)
    add_cycles(report, "The next cycle, with nothing changed", idle)
    add_cycles(report, "`LargeAndSmallQuota/6`: 30,000 of each", larger)
    name = "Mesos's quota cycle:"
    report.at_least(f"{name} speed-up over published", 1000, speeds(first, "published_seconds"))
    growth = ratios(*([step["seconds"] for step in steps] for steps in (larger, first)))
    report.at_most(f"{name} relative cost at ten times the size", 20, growth)


def measure_mesos(report: Report) -> None:
    measure_quota(report)
    case = bench_case("mesos", "DeclineOffers/21", "--repeat", "1")
    cycles = [cycle for cycle in cycles_of(case) if cycle["counts"]["offers"]]
    spans = [cycles[first : first + SPAN] for first in range(0, len(cycles), SPAN)]
    for number, span in enumerate(spans):
        title = (
            "Cycles" if number else "`DeclineOffers/21`: 10,000 agents, 1,000 frameworks, cycles"
        )
        add_cycles(report, f"{title} {number * SPAN + 1} to {number * SPAN + len(span)}", span)
    found = [statistics.median(speeds(span, "published_seconds")) for span in spans]
    report.at_least("`DeclineOffers`, first cycles: speed-up over published", 100, found[:1])
    report.at_least("`DeclineOffers`, slowest cycles: speed-up over published", 100, [min(found)])


def describe(steps: list[Json]) -> str:
    published, reference = (
        speed(steps, key) or "none" for key in ("published_seconds", "twin_seconds")
    )
    return (
        f"{figure(statistics.median(s['seconds'] for s in steps) * 1e6)} ({published}; {reference})"
    )


def measure_aurora(report: Report) -> None:
    rounds = [{case["name"]: case for case in bench("aurora")["cases"]} for _ in range(3)]

    def steps(name: str, step: str) -> list[Json]:
        return [step_of(cases[name], step) for cases in rounds]

    for name, title in AURORA.items():
        cells = {step.capitalize(): describe(steps(name, step)) for step in ("cold", "warm")}
        changed = describe(steps(name, "changing"))
        report.add_row("aurora", {"Operation": title, **cells, "After a change": changed})
    for name, step, goal in AURORA_GOALS:
        found = speeds(steps(name, step), "published_seconds")
        report.at_least(
            f"Aurora's {AURORA[name].lower()}, {step}: speed-up over published", goal, found
        )
