"""Compares the speed of `stowplan bench nomad` with a real Nomad server, on the same nodes and
jobs.

Nomad's figure is the time in its scheduler for the job's first evaluation, minus the time to apply
the plan and to record the evaluation. The two programs run alternately.
"""

import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.report import Report, bench, bench_case, spread
from control_plane import HOW_TO_GET, Json
from nomad_server import NomadServer, find_nomad

CLUSTERS = {
    "1000 nodes": "1,000",
    "5000 nodes": "5,000",
    "10000 nodes": "10,000",
    "5000 mixed nodes": "5,000 of mixed sizes",
}
RACKS, ALLOCS = [10, 25, 50, 75], [300, 600, 900, 1200]
GOALS = {"no spread": 100, "spread": 2000}
CHARTED = "5000 nodes 25 racks 300 allocs"


class Timing(NamedTuple):
    cluster: str
    style: str
    theirs: float  # seconds
    ours: float


def inputs(name: str) -> tuple[list[Json], Json]:
    with tempfile.TemporaryDirectory() as folder:
        bench("nomad", "--case", name, "--save-inputs", folder)
        stem = f"{folder}/{name.replace(' ', '-')}"
        state, job = (json.loads(Path(stem + end).read_text()) for end in (".json", ".job.json"))
    return state["Nodes"], job["Job"]


def peer_seconds(server: NomadServer, job: Json) -> float:
    """Returns Nomad's time to schedule the job, and empties the nodes again."""
    before = server.scheduler_seconds()
    evaluation = server.run(job)
    seconds = server.scheduler_seconds() - before
    assert evaluation["Status"] == "complete" and not evaluation.get("FailedTGAllocs"), evaluation
    server.purge(job["ID"])
    server.send("PUT", "/v1/system/gc")
    return seconds


def compare_case(report: Report, server: NomadServer, size: str, style: str) -> tuple[float, float]:
    """Returns Nomad's seconds and stowplan's. Nomad is so slow with spread that one round is
    enough.
    """
    name = f"{size} {style}"
    job = inputs(name)[1]
    theirs, runs = [], []
    for round_number in range(1 if style == "spread" else 3):
        theirs.append(peer_seconds(server, {**job, "ID": f"{job['ID']}-{round_number}"}))
        runs.append(bench_case("nomad", name))
    if size == CHARTED:
        report.add_comparison(f"Nomad job, {style}", runs, "Nomad", theirs)
    peer, own = statistics.median(theirs), statistics.median(run["seconds"] for run in runs)
    print(f"  {name}: {peer / own:,.0f}", flush=True)
    return peer, own


def run_cases(report: Report) -> Iterator[Timing]:
    programs = find_nomad() or sys.exit(HOW_TO_GET)
    for cluster, racks in itertools.product(CLUSTERS, RACKS if report.full else [25]):
        sizes = [f"{cluster} {racks} racks {n} allocs" for n in (ALLOCS if report.full else [300])]
        with NomadServer(programs) as server:
            server.register(inputs(f"{sizes[0]} spread")[0])
            for size, style in itertools.product(sizes, GOALS):
                yield Timing(cluster, style, *compare_case(report, server, size, style))


def measure(report: Report) -> None:
    timings = list(run_cases(report))
    for style, goal in GOALS.items():
        even: list[float] = []
        mixed: list[float] = []
        for cluster, title in CLUSTERS.items():
            some = [
                timing for timing in timings if (timing.cluster, timing.style) == (cluster, style)
            ]
            found = [timing.theirs / timing.ours for timing in some]
            (mixed if "mixed" in cluster else even).extend(found)
            row = {
                "Nodes": title,
                "Spread": "Yes" if style == "spread" else "No",
                "Nomad, ms": statistics.median(timing.theirs for timing in some) * 1e3,
                "stowplan, ms": statistics.median(timing.ours for timing in some) * 1e3,
                "Speed-up": spread(found),
            }
            report.add_row("nomad", dict(row))
        report.at_least(f"Job with {style}: speed-up over Nomad", goal, even)
        report.at_least("The same on nodes of mixed sizes", goal, mixed)
