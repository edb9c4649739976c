"""Checks that the memory of `stowplan run` stays flat while many pods are created and deleted.

A mock API server feeds its watches. Every pod has a new name, label and selectors. Some pods come
with their own Service, PDB, namespace or node, and every tenth pod fits nowhere. Each pod is
deleted some time after stowplan has bound it or marked it unschedulable.
"""

import json
import queue
import tempfile
from collections import deque
from pathlib import Path
from typing import Iterator

from bench.report import Report
from control_plane import Json, kubeconfig_of
from mock_api import MockApi
from stowplan_daemon import Daemon, memory_mib

NODES, ALIVE, UNDECIDED = 200, 2000, 200
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def node(name: str, zone: int) -> Json:
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, ZONE: f"z{zone % 3}"}},
        "status": {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}},
    }


def objects_of(number: int) -> list[Json]:
    """Returns the objects that come with one pod, followed by the pod."""
    name, namespace = f"pod-{number}", f"team-{number // 1000}"
    labels = {"job": f"job-{number // 2}", f"key-{number}": "yes"}
    selector = {"matchLabels": {"job": labels["job"]}}
    cpu = f"{100 + number % 400}m" if number % 10 else "1000"
    spread: Json = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    term = {"topologyKey": HOST, "labelSelector": selector}
    spec = {
        "schedulerName": "stowplan",
        "containers": [{"name": "a", "image": name, "resources": {"requests": {"cpu": cpu}}}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "topologySpreadConstraints": [{**spread, "labelSelector": selector}],
    }
    made: list[tuple[str, Json]] = [("Pod", spec)]
    if number % 50 == 1:
        made.insert(0, ("Service", {"selector": selector["matchLabels"]}))
        made.insert(0, ("PodDisruptionBudget", {"selector": selector}))
    head = {"name": name, "namespace": namespace, "labels": labels}
    extra = [node(f"node-for-{name}", number)] if number % 500 == 0 else []
    return extra + [{"kind": kind, "metadata": {**head}, "spec": body} for kind, body in made]


def resident_sizes(lifetimes: int, samples: int) -> Iterator[tuple[int, float]]:
    """Yields `samples` pairs of the number of pods so far and the daemon's resident MiB."""
    with MockApi() as api, tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder) / "kubeconfig"
        kubeconfig.write_text(json.dumps(kubeconfig_of({"server": api.url}, {})))
        api.put(*(node(f"node-{i}", i) for i in range(NODES)))
        decided: queue.SimpleQueue[Json] = queue.SimpleQueue()
        api.on_write = decided.put
        alive: deque[list[Json]] = deque()
        with Daemon("--kubeconfig", kubeconfig, "--leader-elect=false") as daemon:
            daemon.wait_for("in step with the cluster")
            for number in range(1, lifetimes + 1):
                if number > UNDECIDED:
                    decided.get(timeout=60)
                alive.append(objects_of(number))
                api.put(*alive[-1])
                for obj in alive.popleft() if len(alive) > ALIVE else []:
                    api.delete(obj)
                if number % (lifetimes // samples) == 0:
                    yield number, memory_mib(daemon.process.pid)
            daemon.stop()


def measure(report: Report) -> None:
    sizes = [size for _, size in resident_sizes(1_000_000, 10)]
    name = "Live: memory after a million pod lifetimes, relative to 100,000"
    report.at_most(name, 1.05, [sizes[-1] / sizes[0]])
