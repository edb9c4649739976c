"""Compares the allocation of devices with the real kube-scheduler, and times two hard refusals.

kube-scheduler is measured as in kubernetes.py. It writes allocations into the claims, so each round
has a control plane of its own. The claim controller makes the pods' claims, and stops before the
scheduler starts.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from bench.kubernetes import algorithm_seconds, is_pending
from bench.report import Report, bench, bench_case, ratios, spread
from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers, wait_for

CLAIMS = "500 nodes 1000 claims"
REFUSALS = {
    "500 nodes 16 devices of 15": "Refusing 16 devices of 15",
    "500 nodes 16 devices of a group of 15": "Refusing 16 devices of a group of 15",
}


def objects_of(case: str, suite: str = "kubernetes") -> list[Json]:
    """Returns the objects of a case, without what the claim controller adds."""
    with tempfile.TemporaryDirectory() as folder:
        bench(suite, "--case", case, "--save-inputs", folder)
        (path,) = Path(folder).glob("*.json")
        items: list[Json] = json.loads(path.read_text())["items"]
    for pod in filter(is_pending, items):
        del pod["status"]
    return [obj for obj in items if obj["kind"] != "ResourceClaim"]


def peer_seconds_per_pod(peers: Path, objects: list[Json]) -> float:
    count = sum(map(is_pending, objects))
    with ControlPlane(peers) as plane:

        def all_have_claims() -> bool:
            pods = plane.items("Pod", "fieldSelector=spec.nodeName=")
            return sum("resourceClaimStatuses" in pod["status"] for pod in pods) == count

        plane.create_all([obj for obj in objects if not is_pending(obj)])
        plane.start_controllers("resource-claim-controller")
        plane.create_all([obj for obj in objects if is_pending(obj)])
        wait_for("the pods' claims", all_have_claims, 300, longest_pause=1)
        plane.stop("kube-controller-manager")
        plane.start_scheduler({"clientConnection": {"qps": 5, "burst": 20}})
        return algorithm_seconds(plane, count)


def measure(report: Report) -> None:
    peers = find_peers() or sys.exit(HOW_TO_GET)
    objects = objects_of(CLAIMS)
    theirs, runs = [], []
    for _ in range(3 if report.full else 1):
        theirs.append(peer_seconds_per_pod(peers, objects))
        runs.append(bench_case("kubernetes", CLAIMS))
    ours = [run["seconds_per_task"] for run in runs]
    row = {
        "Pods": "A claim each",
        "kube-scheduler, µs": statistics.median(theirs) * 1e6,
        "stowplan, µs": statistics.median(ours) * 1e6,
        "Speed-up": spread(ratios(theirs, ours)),
    }
    report.add_row("devices", row)
    report.at_least("Claims: speed-up over kube-scheduler", 1000, ratios(theirs, ours))
    for name, title in REFUSALS.items():
        cases = [bench_case("kubernetes", name) for _ in range(3)]
        micros = [case["seconds"] / case["node_count"] * 1e6 for case in cases]
        report.at_most(f"{title}, µs for each node", 1000, micros)
