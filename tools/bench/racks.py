"""Compares `pack` with Volcano's and Kueue's ways of choosing a rack, on generated training jobs.

Nothing was tuned on the seeds that are used here.
"""

import statistics
from concurrent.futures import ThreadPoolExecutor

from bench.replay import WORK, add_target, replay
from bench.report import Report
from control_plane import Json
from generate_trace import write_racks

SEEDS, JOBS = range(401, 421), 3000
PEERS = {"Volcano": "volcano-topology", "Kueue": "kueue-topology"}
# Each entry has a heading, a key, a format, and the sign of an improvement.
FIGURES = [
    ("Mean wait, s", "mean_wait_seconds", ",.0f", -1),
    ("GPUs allocated, %", "mean_gpu_allocated_percent_during_arrivals", ".2f", 1),
    ("Gangs in one rack, %", "gangs_in_one_rack_percent", ".2f", 1),
]


def replay_seed(seed: int) -> dict[str, Json]:
    folder = WORK / f"racks-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    write_racks(folder, seed, JOBS)
    inputs = ["--trace", folder / "jobs.csv", "--nodes", folder / "nodes.csv"]
    runs = dict(zip(["`pack`", *PEERS], replay(" ".join(["pack", *PEERS.values()]), *inputs)))
    # Without time limits, `pack` takes the jobs in the same order as the others.
    jobs = (folder / "jobs.csv").read_text()
    (folder / "jobs.csv").write_text(jobs.replace(",limit,", ",unread,", 1))
    runs["`pack` without time limits"] = replay("pack", *inputs)[0]
    if any(run["finished"] != JOBS for run in runs.values()):
        raise RuntimeError(f"with the seed {seed}, some jobs never ran")
    return runs


def measure(report: Report) -> None:
    with ThreadPoolExecutor(2) as pool:
        traces = list(pool.map(replay_seed, SEEDS))
    for name in traces[0]:
        row: dict[str, object] = {"Policy": name}
        for heading, key, form, _ in FIGURES:
            row[heading] = format(statistics.mean(runs[name][key] for runs in traces), form)
        report.add_row("pack-racks", row)
    for peer in PEERS:
        for heading, key, form, sign in FIGURES:
            gaps = [runs["`pack`"][key] - runs[peer][key] for runs in traces]
            mean, error = statistics.mean(gaps), statistics.stdev(gaps) / len(gaps) ** 0.5
            add_target(
                report,
                f"{heading}: `pack` less {peer}",
                "≥ 0" if sign > 0 else "≤ 0",
                f"{mean:+{form}} ± {error:{form}}",
                mean * sign >= 0,
                "pack-racks-targets",
            )
