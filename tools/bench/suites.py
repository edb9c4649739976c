"""Compares cases of `stowplan bench` with each other: cluster sizes, gangs, vector paths and scale.
"""

import itertools
import json
import os
import statistics
import subprocess

from bench.report import BUILD, Report, bench, bench_case, ratios, spread, step_of

ROUNDS = 5
FULL_SCAN_CASE = {
    "name": "Too few nodes for the search",
    "nodes": 4000,
    "pods": 3000,
    "kind": "different",
}
# Each entry has a title, a case, a harder case, and the highest allowed ratio of their costs.
PAIRS = [
    ("Replicas", "5000 nodes 20000 flat", "50000 nodes 20000 flat", 2),
    (
        "Replicas with labels of their own",
        "5000 nodes 20000 flat own labels",
        "50000 nodes 20000 flat own labels",
        2,
    ),
    ("100,000 pods", "* 100000 pods alone", "* 100000 pods in gangs *", 5),
]


def measure_sizes(report: Report) -> None:
    for title, easy, hard, goal in PAIRS:
        rounds = [
            [bench_case("kubernetes", name)["seconds_per_task"] for name in (easy, hard)]
            for _ in range(ROUNDS)
        ]
        before, after = zip(*rounds)
        change = "in gangs of 8 in 1,000 queues" if "gangs" in hard else "on ten times the nodes"
        row = {
            "Pods": title,
            "µs per pod": statistics.median(before) * 1e6,
            "Harder case": change,
            "Harder case, µs per pod": statistics.median(after) * 1e6,
        }
        report.add_row("sizes", row)
        report.at_most(f"{title}: relative cost {change}", goal, ratios(after, before))


def measure_topology(report: Report) -> None:
    for case in bench("topology", "--repeat", "9")["cases"]:
        evicted = step_of(case, "decide")["counts"]["evicted"]
        times = [case[key] * 1e3 for key in ("fastest_seconds", "seconds", "slowest_seconds")]
        name = "A gang of 512" + (" in 64 subgroups" if "Subgroups" in case["name"] else "")
        name += ", with preemption" if evicted else ""
        report.add_row("topology", {"Case": name, "Victims": evicted, "ms": spread(times)})
        report.at_most(f"{name}: ms", 100 if evicted else 10, times)


def forcing(path: str) -> dict[str, str]:
    return {**os.environ, "STOWPLAN_VECTOR": path}


def can_run(path: str) -> bool:
    version = subprocess.check_output([BUILD / "stowplan", "--version"], env=forcing(path))
    return path.encode() in version


def measure_vectors(report: Report) -> None:
    times: dict[str, list[float]] = {p: [] for p in ("portable", "avx2", "avx512") if can_run(p)}
    scenario = BUILD / "bench" / "one-pass-each.json"
    scenario.write_text(json.dumps({"format": 1, "suite": "kubernetes", "cases": [FULL_SCAN_CASE]}))
    for _, path in itertools.product(range(ROUNDS), times):
        results = bench(str(scenario), environment=forcing(path))
        times[path].append(results["cases"][0]["seconds_per_task"])
    for path, own in times.items():
        row = {
            "Path": f"`{path}`",
            "µs per pod": statistics.median(own) * 1e6,
            "Speed-up over portable": spread(ratios(times["portable"], own)),
        }
        report.add_row("vectors", row)


def measure_scale(report: Report) -> None:
    for case in bench("scale", "--repeat", "3")["cases"]:
        fill, churn = step_of(case, "fill"), step_of(case, "churn")
        in_pools = case["name"].endswith("in pools")
        row = {
            "Nodes": f"{case['node_count']:,}",
            "Cluster": "Pools, default spreading" if in_pools else "Plain",
            "Task classes": f"{fill['counts']['shapes']:,}",
            "Fill, µs": fill["seconds"] * 1e6,
            "Churn, µs": churn["seconds"] * 1e6,
            "p50, µs": churn["p50_seconds"] * 1e6,
            "p99, µs": churn["p99_seconds"] * 1e6,
            "Reference, µs": fill["twin_seconds"] * 1e6,
            "Peak MB": case["peak_bytes"] / 1e6,
        }
        report.add_row("scale", row)
        if case["node_count"] < 1_000_000:
            continue
        name = "A million nodes in pools:" if in_pools else "A million nodes:"
        rate = 500_000 if in_pools else 1_000_000
        report.at_least(f"{name} placements a second, filling", rate, [1 / fill["seconds"]])
        report.at_least(f"{name} placements a second, during churn", rate, [1 / churn["seconds"]])
        report.at_most(f"{name} peak MB", 2000, [case["peak_bytes"] / 1e6])
