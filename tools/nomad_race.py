#!/usr/bin/env python3
"""Races `stowplan bench nomad` against a real Nomad server, on the same nodes and jobs.

Nomad's figure is the time in its scheduler for the job's first evaluation, less that of applying
the plan and of recording the evaluation. The two take turns, case by case.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from control_plane import HOW_TO_GET, Json
from nomad_server import NomadServer, find_nomad

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "stowplan"
SAMPLE = "* 25 racks 300 allocs *"


def bench(suite: str, *flags: str) -> bytes:
    command = [str(PROGRAM), "bench", suite, "-o", "json", *flags]
    return subprocess.run(command, check=True, capture_output=True).stdout


def inputs(suite: str, name: str) -> tuple[list[Json], Json]:
    with tempfile.TemporaryDirectory() as folder:
        bench(suite, "--case", name, "--save-inputs", folder)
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


def race(server: NomadServer, suite: str, name: str, job: Json, rounds: int) -> float:
    theirs, ours = [], []
    for turn in range(rounds):
        theirs.append(peer_seconds(server, {**job, "ID": f"{job['ID']}-{turn}"}))
        (case,) = json.loads(bench(suite, "--case", name))["cases"]
        ours.append(case["seconds"])
    peer, own = statistics.median(theirs), statistics.median(ours)
    print(f"| {name} | {peer * 1e3:,.0f} | {own * 1e3:.2f} | {peer / own:,.0f} |", flush=True)
    return float(peer / own)


def race_suite(programs: Path, suite: str, glob: str, rounds: int) -> None:
    cases = json.loads(bench(suite, "--case", glob, "--repeat", "1"))["cases"]
    ratios = {}
    print("| Case | Nomad, ms | stowplan, ms | Ratio |\n|---|---|---|---|")
    all_names: list[str] = [case["name"] for case in cases]
    for _, alike in itertools.groupby(all_names, lambda name: name.split(" racks")[0]):
        names = list(alike)
        with NomadServer(programs) as server:
            server.register(inputs(suite, names[0])[0])
            for name in names:
                own_rounds = rounds if name.endswith("no spread") else 1
                ratios[name] = race(server, suite, name, inputs(suite, name)[1], own_rounds)
    for ending in "allocs no spread", "allocs spread":
        some = {name: ratio for name, ratio in ratios.items() if name.endswith(ending)}
        if some:
            worst = min(some, key=lambda name: some[name])
            print(
                f"{suite}, {ending[7:]}: median {statistics.median(some.values()):,.0f},"
                f" worst {some[worst]:,.0f} ({worst})"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", action="append", choices=["nomad", "nomad-mixed"])
    parser.add_argument("--case", default=SAMPLE, help="a glob; '*' takes half an hour")
    parser.add_argument("--rounds", type=int, default=3, help="of each case without spread")
    options = parser.parse_args()
    programs = find_nomad() or sys.exit(HOW_TO_GET)
    for suite in options.suite or ["nomad", "nomad-mixed"]:
        race_suite(programs, suite, options.case, options.rounds)


if __name__ == "__main__":
    main()
