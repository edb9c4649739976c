"""Races `stowplan bench nomad` against a real Nomad server, on the same nodes and jobs.

Nomad's figure is the time in its scheduler for the job's first evaluation, less that of applying
the plan and of recording the evaluation. The two take turns, case by case.
"""

import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.report import Sheet, bench, bench_case, spread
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
DRAWN = "5000 nodes 25 racks 300 allocs"


class Heat(NamedTuple):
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
    """Leaves the nodes empty again."""
    before = server.scheduler_seconds()
    evaluation = server.run(job)
    seconds = server.scheduler_seconds() - before
    assert evaluation["Status"] == "complete" and not evaluation.get("FailedTGAllocs"), evaluation
    server.purge(job["ID"])
    server.send("PUT", "/v1/system/gc")
    return seconds


def race(sheet: Sheet, server: NomadServer, size: str, style: str) -> tuple[float, float]:
    """Nomad's seconds and ours. A job with spread takes it so long that one round is enough."""
    name = f"{size} {style}"
    job = inputs(name)[1]
    theirs, runs = [], []
    for turn in range(1 if style == "spread" else 3):
        theirs.append(peer_seconds(server, {**job, "ID": f"{job['ID']}-{turn}"}))
        runs.append(bench_case("nomad", name))
    if size == DRAWN:
        sheet.add_race(f"Nomad job, {style}", runs, "Nomad", theirs)
    peer, own = statistics.median(theirs), statistics.median(run["seconds"] for run in runs)
    print(f"  {name}: {peer / own:,.0f}", flush=True)
    return peer, own


def run_heats(sheet: Sheet) -> Iterator[Heat]:
    programs = find_nomad() or sys.exit(HOW_TO_GET)
    for cluster, racks in itertools.product(CLUSTERS, RACKS if sheet.full else [25]):
        sizes = [f"{cluster} {racks} racks {n} allocs" for n in (ALLOCS if sheet.full else [300])]
        with NomadServer(programs) as server:
            server.register(inputs(f"{sizes[0]} spread")[0])
            for size, style in itertools.product(sizes, GOALS):
                yield Heat(cluster, style, *race(sheet, server, size, style))


def measure(sheet: Sheet) -> None:
    heats = list(run_heats(sheet))
    for style, goal in GOALS.items():
        even: list[float] = []
        mixed: list[float] = []
        for cluster, title in CLUSTERS.items():
            some = [heat for heat in heats if (heat.cluster, heat.style) == (cluster, style)]
            found = [heat.theirs / heat.ours for heat in some]
            (mixed if "mixed" in cluster else even).extend(found)
            row = {
                "Nodes": title,
                "Spread": "Yes" if style == "spread" else "No",
                "Nomad, ms": statistics.median(heat.theirs for heat in some) * 1e3,
                "stowplan, ms": statistics.median(heat.ours for heat in some) * 1e3,
                "Speed-up": spread(found),
            }
            sheet.add_row("nomad", dict(row))
        sheet.at_least(f"Job with {style}: speed-up over Nomad", goal, even)
        sheet.at_least("The same on nodes of mixed sizes", goal, mixed)
