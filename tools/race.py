#!/usr/bin/env python3
"""Races `stowplan bench kubernetes` against the real kube-scheduler, on the same input.

kube-scheduler's figure is the mean of its scheduler_scheduling_algorithm_duration_seconds, with
its default sampling of nodes. That is wall time, so it is kept from sharing the cores with binds:
the pending pods are there before it starts, and its client is slowed to a trickle. It assumes each
pod onto its node and goes on to the next, as it always does. The two take turns, round by round.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers, wait_for

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "stowplan"
ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"


def bench(*flags: str) -> bytes:
    command = [str(PROGRAM), "bench", "kubernetes", "-o", "json", *flags]
    return subprocess.run(command, check=True, capture_output=True).stdout


def is_pending(obj: Json) -> bool:
    return obj["kind"] == "Pod" and "nodeName" not in obj["spec"]


def peer_seconds_per_pod(plane: ControlPlane, pods: list[Json], preempts: bool) -> float:
    """Leaves the pods pending again. A preemption's victims stay deleted."""
    # A failed cycle waits for its own write to the API server, so preemption needs more.
    plane.start_scheduler({"clientConnection": {"qps": 200 if preempts else 5, "burst": 20}})

    def mean() -> float:
        text = plane.fetch("GET", "/metrics", port=plane.scheduler_port).decode()
        found = dict(re.findall(rf"^{ALGORITHM}_(sum|count) (\S+)$", text, re.M))
        return (
            float(found["sum"]) / float(found["count"]) if float(found["count"]) >= len(pods) else 0
        )

    seconds = wait_for("kube-scheduler to go through the pods", mean, 900, longest_pause=2)
    plane.stop("kube-scheduler")
    bound = {pod["metadata"]["name"] for pod in plane.items("Pod", "fieldSelector=spec.nodeName!=")}
    again = [pod for pod in pods if pod["metadata"]["name"] in bound]
    plane.delete_all(again)
    plane.create_all(again)
    return seconds


def race(plane: ControlPlane, name: str, workload: list[Json], rounds: int) -> None:
    pods = [obj for obj in workload if is_pending(obj)]
    plane.create_all(workload)
    preempts = "preempt" in name
    theirs, ours = [], []
    for _ in range(1 if preempts else rounds):
        theirs.append(peer_seconds_per_pod(plane, pods, preempts))
        ours.append(json.loads(bench("--case", name))["cases"][0]["seconds_per_task"])
    ratios = sorted(peer / own for peer, own in zip(theirs, ours))
    print(
        f"| {name} | {statistics.median(theirs) * 1e6:.0f} | {statistics.median(ours) * 1e6:.2f}"
        f" | {statistics.median(ratios):.0f} | {ratios[0]:.0f} to {ratios[-1]:.0f} |",
        flush=True,
    )
    plane.delete_all(workload)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", default="5000 nodes 300*", help="a glob of bench's cases")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    peers = find_peers()
    if not peers:
        print(HOW_TO_GET, file=sys.stderr)
        return 2
    # Cases that have the same nodes and bound pods share a control plane.
    by_cluster: dict[str, dict[str, list[Json]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        bench("--case", arguments.case, "--save-inputs", folder)
        for case in json.loads(bench("--case", arguments.case, "--repeat", "1"))["cases"]:
            path = Path(folder) / f"{case['name'].replace(' ', '-')}.json"
            items = json.loads(path.read_text())["items"]
            fixed = [o for o in items if not is_pending(o) and o["kind"] != "ReplicaSet"]
            rest = [o for o in items if is_pending(o) or o["kind"] == "ReplicaSet"]
            by_cluster.setdefault(json.dumps(fixed), {})[case["name"]] = rest
    print("| Case | kube-scheduler, µs | stowplan, µs | Ratio | Range |\n|---|--:|--:|--:|--:|")
    for cluster, cases in by_cluster.items():
        with ControlPlane(peers) as plane:
            plane.create_all(json.loads(cluster))
            for name, workload in cases.items():
                race(plane, name, workload, arguments.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
