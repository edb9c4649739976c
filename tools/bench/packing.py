"""Compares `size --profile pack` with known optima and with lower bounds.

STOWPLAN_PACKING lists folders of instances, separated as in PATH. Each has the .vbp files that its
optima.csv names, and may have a folder `priced`. docs/batches.md describes both. Without them, only
generated instances are packed. The solver was not tuned on the seeds that are used here.
"""

import csv
import json
import os
import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple, Sequence

from bench.process import check
from bench.replay import add_target
from bench.report import BUILD, Report
from control_plane import Json

WORK = BUILD / "bench" / "packing"
SEEDS = range(501, 513)
MAX_VBP_EXCESS, MAX_PRICED_EXCESS, MAX_SECONDS = 3, 1, 2

Vector = Sequence[int]


class Outcome(NamedTuple):
    excess: float  # in percent of the reference
    seconds: float


def write(name: str, value: Json) -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / name).write_text(json.dumps(value))
    return WORK / name


def resources(vector: Vector) -> dict[str, str]:
    named = {"cpu": f"{vector[0]}m", "memory": f"{vector[1]}Mi"}
    return named | {f"example.com/d{i}": str(v) for i, v in enumerate(vector) if i > 1}


def pod_spec(vector: Vector) -> Json:
    asked = {"requests": resources(vector), "limits": resources(vector)}
    return {"containers": [{"name": "c", "image": "pause", "resources": asked}]}


def list_of(objects: list[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": objects}


def dump(pending: Sequence[Vector]) -> Path:
    """Writes a cluster with one cordoned node, and a pending pod of each size."""
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cordoned"}}
    room = {"cpu": "1", "memory": "1Gi", "pods": "1"}
    objects: list[Json] = [
        {**node, "spec": {"unschedulable": True}, "status": {"allocatable": room}}
    ]
    for i, vector in enumerate(pending):
        metadata = {"name": f"item-{i:05}", "namespace": "default"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        objects.append({**pod, "spec": pod_spec(vector), "status": {"phase": "Pending"}})
    return write("cluster.json", list_of(objects))


def size(key: str, reference: float, *flags: object) -> Outcome:
    command = [str(BUILD / "stowplan"), "size", "--profile=pack", *map(str, flags), "-o", "json"]
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE)
    seconds = time.perf_counter() - start
    check(done.returncode, command)
    if done.returncode:
        raise RuntimeError(f"not everything fits: {' '.join(command)}")
    return Outcome(100 * (json.loads(done.stdout)[key] / reference - 1), seconds)


def fewest_bins(capacity: Vector, items: list[Vector], optimum: int) -> Outcome:
    random.Random(1).shuffle(items)  # some files list the items in the order of an optimal packing
    room = resources(capacity) | {"pods": str(len(items))}
    types = write("types.json", {"format": 1, "types": [{"name": "bin", "resources": room}]})
    return size("added_count", optimum, "-c", dump(items), "--node-types", types)


def read_vbp(path: Path) -> tuple[Vector, list[Vector]]:
    numbers = map(int, path.read_text().split())
    capacity = [next(numbers) for _ in range(next(numbers))]
    items: list[Vector] = []
    for _ in range(next(numbers)):
        item = [next(numbers) for _ in capacity]
        items += [item] * next(numbers)
    return capacity, items


def cut_bins(seed: int) -> Outcome:
    """Cuts 40 bins into 3 to 6 items each, so that the optimum is 40 and leaves no room."""
    rng = random.Random(seed)
    items: list[Vector] = []
    for _ in range(40):
        parts = rng.randint(3, 6)
        cuts = [[0, *sorted(rng.sample(range(1, 1000), parts - 1)), 1000] for _ in range(3)]
        items += [[cut[i + 1] - cut[i] for cut in cuts] for i in range(parts)]
    return fewest_bins([1000] * 3, items, 40)


def fractional_price(types: list[Json], cpu: int, memory: int) -> float:
    """Returns a lower bound: the price if pods and nodes could be divided at will."""
    shares = [
        (int(room["cpu"][:-1]) / cpu, int(room["memory"][:-2]) / memory, float(kind["price"]))
        for kind in types
        for room in [kind["resources"]]
    ]
    rates = (i / 1000 for i in range(1001))
    return max(min(price / (r * c + (1 - r) * m) for c, m, price in shares) for r in rates)


def random_deployments(seed: int, types: Path) -> Outcome:
    rng = random.Random(seed)
    deployments: list[Json] = []
    cpu, memory = 0, 0
    for i in range(10):
        milli = rng.choice([100, 250, 500, 1000, 2000, 4000])
        vector = milli, int(milli * 1.024 * rng.choice([1, 2, 4, 8]))
        replicas, labels = rng.randint(4, 20) * 4 ** (seed % 3), {"app": f"w{i}"}
        cpu, memory = cpu + replicas * vector[0], memory + replicas * vector[1]
        template = {"metadata": {"labels": labels}, "spec": pod_spec(vector)}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        head: Json = {"apiVersion": "apps/v1", "kind": "Deployment"}
        deployments.append({**head, "metadata": {"name": f"w{i}"}, "spec": spec})
    bound = fractional_price(json.loads(types.read_text())["types"], cpu, memory)
    workloads = write("workloads.json", list_of(deployments))
    return size("price", bound, "-c", dump([]), "-f", workloads, "--node-types", types)


def add_set(report: Report, name: str, reference: str, outcomes: list[Outcome], peer: str) -> None:
    excesses, seconds = zip(*outcomes)
    row: dict[str, object] = {"Instances": name, "Count": len(outcomes), "Compared with": reference}
    row["Mean excess, %"] = f"{statistics.mean(excesses):.2f}"
    row["Worst, %"] = f"{max(excesses):.2f}"
    row["Best published heuristic, %"] = peer
    row["Longest time, s"] = f"{max(seconds):.2f}"
    report.add_row("batches", row)


def add_limit(report: Report, name: str, limit: int, measured: float) -> None:
    add_target(report, name, f"≤ {limit}", f"{measured:.2f}", measured <= limit, "batches-targets")


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def measure_vbp(report: Report, folder: Path) -> None:
    rows, name = rows_of(folder / "optima.csv"), f"`{folder.name}/vbp`"
    outcomes = [fewest_bins(*read_vbp(folder / row["file"]), int(row["optimum"])) for row in rows]
    best = statistics.mean(int(row["best_heuristic"]) / int(row["optimum"]) - 1 for row in rows)
    add_set(report, name, "The optimum", outcomes, f"{100 * best:.2f}")
    excesses, seconds = zip(*outcomes)
    add_limit(report, f"{name}: mean excess, %", MAX_VBP_EXCESS, statistics.mean(excesses))
    add_limit(report, f"{name}: longest time, s", MAX_SECONDS, max(seconds))


def measure_priced(report: Report, folder: Path) -> None:
    name, types = f"`{folder.parent.name}/priced`", folder / "types.json"
    inputs = "-c", folder / "cluster.json", "--node-types", types
    outcomes = [
        size("price", float(row["solver_plan"]), *inputs, "-f", folder / row["file"])
        for row in rows_of(folder / "results.csv")
    ]
    add_set(report, name, "HiGHS's plan", outcomes, "")
    add_limit(report, f"{name}: worst excess, %", MAX_PRICED_EXCESS, max(outcomes).excess)
    outcomes = [random_deployments(seed, types) for seed in SEEDS]
    add_set(report, "Generated Deployments", "A lower bound", outcomes, "")


def measure(report: Report) -> None:
    for folder in map(Path, filter(None, os.environ.get("STOWPLAN_PACKING", "").split(os.pathsep))):
        measure_vbp(report, folder)
        if (folder / "priced").is_dir():
            measure_priced(report, folder / "priced")
    add_set(report, "Generated perfect fits", "The optimum", list(map(cut_bins, SEEDS)), "")
