"""Compares the speed of `stowplan bench kubernetes` with the real kube-scheduler, on the same
input.

kube-scheduler's figure is the mean of its scheduler_scheduling_algorithm_duration_seconds, with its
default sampling of nodes. That is wall time, so binds must not compete with it for the cores: the
pending pods exist before it starts, and its client has a very low rate limit. It still assumes each
pod onto its node and goes on to the next, as it always does. The two programs run alternately.
"""

import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

from bench.report import Report, bench, bench_case, ratios, spread
from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers, wait_for

ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
# Maps the end of a case's name to its title in the table and its target speed ratio.
CASES = {
    "3000 plain replicas": ("Replicas", 500),
    "3000 default spread": ("Default spreading", 500),
    "3000 zone spread": ("Zone spread", 500),
    "3000 host anti-affinity": ("Host anti-affinity", 500),
    "3000 all different": ("All different", 50),
    "300 preemptors": ("Preemptors", 0),
}
SAMPLE = ["3000 plain replicas", "3000 zone spread", "3000 all different"]


def is_pending(obj: Json) -> bool:
    return obj["kind"] == "Pod" and "nodeName" not in obj["spec"]


def algorithm_seconds(plane: ControlPlane, attempts: int) -> float:
    """Waits until kube-scheduler has made this many attempts, and returns their mean time."""

    def mean() -> float:
        text = plane.fetch("GET", "/metrics", port=plane.scheduler_port).decode()
        found = dict(re.findall(rf"^{ALGORITHM}_(sum|count) (\S+)$", text, re.M))
        count = float(found["count"])
        return float(found["sum"]) / count if count >= attempts else 0

    return wait_for("kube-scheduler to go through the pods", mean, 900, longest_pause=2)


def peer_seconds_per_pod(plane: ControlPlane, pods: list[Json], preempts: bool) -> float:
    """Returns kube-scheduler's mean time for a pod, and makes the pods pending again.

    The victims of preemption stay deleted.
    """
    # A failed cycle waits for its own write to the API server, so preemption needs a higher rate.
    plane.start_scheduler({"clientConnection": {"qps": 200 if preempts else 5, "burst": 20}})
    seconds = algorithm_seconds(plane, len(pods))
    plane.stop("kube-scheduler")
    bound = {pod["metadata"]["name"] for pod in plane.items("Pod", "fieldSelector=spec.nodeName!=")}
    again = [pod for pod in pods if pod["metadata"]["name"] in bound]
    plane.delete_all(again)
    plane.create_all(again)
    return seconds


def compare_case(report: Report, plane: ControlPlane, name: str, workload: list[Json]) -> None:
    title, goal = CASES[name]
    pods = [obj for obj in workload if is_pending(obj)]
    plane.create_all(workload)
    preempts = "preempt" in name
    theirs, runs = [], []
    for _ in range(1 if preempts else 3):
        theirs.append(peer_seconds_per_pod(plane, pods, preempts))
        runs.append(bench_case("kubernetes", f"5000 nodes {name}"))
    plane.delete_all(workload)
    ours = [run["seconds_per_task"] for run in runs]
    row = {
        "Pods": title,
        "kube-scheduler, µs": statistics.median(theirs) * 1e6,
        "stowplan, µs": statistics.median(ours) * 1e6,
        "Speed-up": spread(ratios(theirs, ours)),
    }
    report.add_row("kubernetes", row)
    report.add_comparison(
        title, runs, "kube-scheduler", [seconds * len(pods) for seconds in theirs]
    )
    if goal:
        report.at_least(f"{title}: speed-up over kube-scheduler", goal, ratios(theirs, ours))


def measure(report: Report) -> None:
    peers = find_peers() or sys.exit(HOW_TO_GET)
    # Cases that have the same nodes and bound pods share a control plane.
    by_cluster: dict[str, dict[str, list[Json]]] = {}
    for name in CASES if report.full else SAMPLE:
        with tempfile.TemporaryDirectory() as folder:
            bench("kubernetes", "--case", f"5000 nodes {name}", "--save-inputs", folder)
            (path,) = Path(folder).glob("*.json")
            items = json.loads(path.read_text())["items"]
        fixed = [o for o in items if not is_pending(o) and o["kind"] != "ReplicaSet"]
        rest = [o for o in items if is_pending(o) or o["kind"] == "ReplicaSet"]
        by_cluster.setdefault(json.dumps(fixed), {})[name] = rest
    for cluster, cases in by_cluster.items():
        with ControlPlane(peers) as plane:
            plane.create_all(json.loads(cluster))
            for name, workload in cases.items():
                compare_case(report, plane, name, workload)
