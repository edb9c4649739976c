#!/usr/bin/env python3
"""Races `stowplan run` against kube-scheduler and a bare client, on a real API server.

rate: each drains the same backlog, in turns. latency: pods come at 50 a second. idle: 10,000 pods
fit nowhere. gangs: our own rate with and without them.
Times are the API server's own, from its audit log, so that no observer slows it down.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Iterator, NamedTuple

from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers, path_of, wait_for
from replica import PROGRAM, Replica, cpu_seconds, install, install_crds, memory_mib

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
CASES = ["plain", "zone spread", "host anti-affinity"]
BARE, OURS, PEER, LIMITED = "bare client", "stowplan", "kube-scheduler", "kube-scheduler, default"
VOLCANO, GANG_SIZE, QUEUES = "scheduling.volcano.sh/v1beta1", 8, 100
AUDITED = [
    {
        "verbs": ["create"],
        "resources": [
            {"group": "", "resources": ["pods", "pods/binding"]},
            {"group": "events.k8s.io"},
        ],
    }
]


def node(number: int) -> Json:
    labels = {HOST: f"node-{number}", ZONE: f"zone-{number % 3}"}
    room = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    head = {"name": f"node-{number}", "labels": labels}
    return {"kind": "Node", "metadata": head, "status": {"capacity": room}}


def pod(number: int, case: str, contender: str, cpu: str = "100m") -> Json:
    labels = {"app": f"app-{number % 10}"}
    requests = {"cpu": cpu, "memory": "128Mi"}
    spec: Json = {
        "schedulerName": "default-scheduler" if contender in (PEER, LIMITED) else "stowplan",
        "containers": [{"name": "app", "image": "app:1", "resources": {"requests": requests}}],
    }
    term: Json = {"labelSelector": {"matchLabels": labels}}
    if case == "zone spread":
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [{**term, **spread}]
    if case == "host anti-affinity":
        terms = {"requiredDuringSchedulingIgnoredDuringExecution": [{**term, "topologyKey": HOST}]}
        spec["affinity"] = {"podAntiAffinity": terms}
    head: Json = {"name": f"pod-{number}", "namespace": "default", "labels": labels}
    if case == "gangs":
        head["annotations"] = {"scheduling.k8s.io/group-name": f"gang-{number // GANG_SIZE}"}
    return {"kind": "Pod", "metadata": head, "spec": spec}


def pod_group(number: int) -> Json:
    head = {"name": f"gang-{number}", "namespace": "default"}
    spec = {"minMember": GANG_SIZE, "queue": f"queue-{number % QUEUES}"}
    return {"apiVersion": VOLCANO, "kind": "PodGroup", "metadata": head, "spec": spec}


class Audit:
    """The creations that the API server has accepted since this was made."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, path.stat().st_size
        self.text = b""

    def count(self, word: bytes) -> int:
        with self.path.open("rb") as file:
            file.seek(self.offset + len(self.text))
            self.text += file.read()
        return sum(word in line and b'"code":201' in line for line in self.text.splitlines())

    def wait_for(self, word: bytes, count: int) -> None:
        wait_for(word.decode(), lambda: self.count(word) >= count, 600, longest_pause=0.25)

    def times(self, what: str, field: str = "stageTimestamp") -> dict[str, float]:
        """`what` is "pods", "binding" or "events"; the keys are names."""
        found = {}
        for entry in map(json.loads, self.text.split(b"\n")[:-1]):
            ref = entry["objectRef"]
            if (
                ref.get("subresource", ref["resource"]) == what
                and entry["responseStatus"]["code"] == 201
            ):
                found[ref["name"]] = datetime.fromisoformat(entry[field][:-1]).timestamp()
        return found


class Drained(NamedTuple):
    rate: float  # binds a second, from the first to the last
    seconds_to_events: float  # from the first bind
    cpu_to_binds: float  # from the start of the process
    cpu_to_events: float
    peak_mib: float


class Arena:
    def __init__(self, plane: ControlPlane, nodes: int) -> None:
        self.plane, self.nodes = plane, nodes
        self.token = install(plane).strip()
        self.kubeconfig = plane.write_kubeconfig(plane.folder / "ours", {"token": self.token})
        plane.create_all([node(i) for i in range(nodes)])

    @contextmanager
    def running(self, contender: str, *flags: str) -> Iterator[int]:
        """Yields its process id."""
        if contender == OURS:
            with Replica("--kubeconfig", self.kubeconfig, *flags) as replica:
                replica.wait_for("leading")
                yield replica.process.pid
                replica.stop()
            self.plane.kubectl("delete", "lease/stowplan", "-n", "kube-system")
            return
        lifted = {"clientConnection": {"qps": 10000, "burst": 10000}}
        self.plane.start_scheduler(lifted if contender == PEER else {})
        yield self.plane.processes["kube-scheduler"].pid
        self.plane.stop("kube-scheduler")

    def bind_barely(self) -> None:
        server = f"https://127.0.0.1:{self.plane.port}"
        listed = json.loads(self.plane.raw_list("Pod"))
        lines = [f"Authorization: Bearer {self.token}"]
        for number, item in enumerate(listed["items"]):
            head = {key: item["metadata"][key] for key in ("name", "uid", "resourceVersion")}
            target = {"kind": "Node", "name": f"node-{number % self.nodes}"}
            lines.append(f"{server}{path_of({'kind': 'Pod', **item})}/binding?timeout=12s")
            lines.append(
                json.dumps(
                    {"apiVersion": "v1", "kind": "Binding", "metadata": head, "target": target}
                )
            )
        watch = (
            f"{server}/api/v1/pods?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
        )
        command = [str(Path(PROGRAM).with_name("bare_client")), str(self.plane.certificate), watch]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)

    def drain(self, contender: str, case: str, count: int) -> Drained:
        pods = [pod(i, case, contender) for i in range(count)]
        groups = [pod_group(i) for i in range(count // GANG_SIZE if case == "gangs" else 0)]
        self.plane.create_all(groups + pods)
        audit = Audit(self.plane.audit_log)
        costs = [0.0, 0.0, 0.0]
        if contender == BARE:
            self.bind_barely()
            audit.wait_for(b"/binding", count)
        else:
            with self.running(contender, *(["--profile=volcano"] if groups else [])) as pid:
                audit.wait_for(b"/binding", count)
                costs[0] = cpu_seconds(pid)
                audit.wait_for(b"/events", count)
                costs[1:] = cpu_seconds(pid), memory_mib(pid, "VmHWM")
        binds = audit.times("binding").values()
        last_event = max(audit.times("events").values(), default=min(binds))
        self.plane.delete_all(groups + pods)
        return Drained((count - 1) / (max(binds) - min(binds)), last_event - min(binds), *costs)

    def latencies(self, contender: str, count: int) -> list[float]:
        """In milliseconds, from the receipt of a pod to the answer to its bind; sorted."""
        pods = [pod(i, "plain", contender) for i in range(count)]
        with self.running(contender):
            time.sleep(2)
            audit, began = Audit(self.plane.audit_log), time.monotonic()
            for number, obj in enumerate(pods):
                time.sleep(max(began + number / 50 - time.monotonic(), 0))
                self.plane.create(obj)
            audit.wait_for(b"/binding", count)
        self.plane.delete_all(pods)
        created = audit.times("pods", "requestReceivedTimestamp")
        return sorted((at - created[name]) * 1e3 for name, at in audit.times("binding").items())


def spread_of(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def print_row(case: str, contender: str, runs: list[Drained]) -> None:
    rate, seconds, early, whole, peak = (statistics.median(column) for column in zip(*runs))
    costs = f"{seconds:.1f} | {early:.2f} | {whole:.2f} | {peak:.0f}" if whole else " | | |"
    print(f"| {case} | {contender} | {rate:.0f} | {costs} |", flush=True)


def race_rates(arena: Arena, cases: list[str], pods: int, rounds: int) -> None:
    print(
        "| Pods | Scheduler | Binds/s | Last Event, s | CPU to last bind, s | CPU to last Event, s | Peak MiB |"
    )
    for case in cases:
        runs: dict[str, list[Drained]] = {BARE: [], OURS: [], PEER: []}
        for turn in range(rounds):
            for contender in list(runs)[:: -1 if turn % 2 else 1]:
                runs[contender].append(arena.drain(contender, case, pods))
        for contender, its_runs in runs.items():
            print_row(case, contender, its_runs)
        for other, field in (BARE, 0), (PEER, 0), (PEER, 3), (PEER, 4):
            ratios = [own[field] / its[field] for own, its in zip(runs[OURS], runs[other])]
            print(f"  {Drained._fields[field]}, ours over {other}'s: {spread_of(ratios)}")


def race_gangs(arena: Arena, pods: int, rounds: int) -> None:
    install_crds(arena.plane)
    queue = {"apiVersion": VOLCANO, "kind": "Queue", "spec": {}}
    arena.plane.create_all([{**queue, "metadata": {"name": f"queue-{i}"}} for i in range(QUEUES)])
    runs: dict[str, list[Drained]] = {"plain": [], "gangs": []}
    for turn in range(rounds):
        for case in list(runs)[:: -1 if turn % 2 else 1]:
            runs[case].append(arena.drain(OURS, case, pods - pods % GANG_SIZE))
    for case, its_runs in runs.items():
        print_row(case, OURS, its_runs)
    ratios = [gangs.rate / plain.rate for plain, gangs in zip(*runs.values())]
    print(f"  rate, gangs over plain: {spread_of(ratios)}")


def race_latencies(arena: Arena, rounds: int) -> None:
    found: dict[str, list[float]] = {OURS: [], PEER: []}
    for _ in range(rounds):
        for contender, so_far in found.items():
            so_far += arena.latencies(contender, 500)
    for contender, values in found.items():
        cuts = statistics.quantiles(values, n=100)
        print(f"{contender}: p50 {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms", flush=True)


def measure_idle(arena: Arena) -> None:
    pods = [pod(i, "plain", OURS, cpu=f"{33000 + i}m") for i in range(10000)]
    arena.plane.create_all(pods)
    audit = Audit(arena.plane.audit_log)
    with arena.running(OURS) as pid:
        audit.wait_for(b"/events", len(pods))
        before = cpu_seconds(pid)
        time.sleep(120)
        print(f"idle: {(cpu_seconds(pid) - before) / 120:.2%} of a core, {memory_mib(pid):.0f} MiB")
    arena.plane.delete_all(pods)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["rate", "default", "latency", "idle", "gangs"]
    parser.add_argument("--part", action="append", choices=parts, help="default: all")
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    parts = arguments.part or parts
    peers = find_peers()
    if not peers:
        print(HOW_TO_GET, file=sys.stderr)
        return 2
    with ControlPlane(peers, AUDITED) as plane:
        arena = Arena(plane, arguments.nodes)
        if "rate" in parts:
            race_rates(arena, arguments.case or CASES, arguments.pods, arguments.rounds)
        if "default" in parts:
            print_row("plain", LIMITED, [arena.drain(LIMITED, "plain", arguments.pods)])
        if "latency" in parts:
            race_latencies(arena, arguments.rounds)
        if "idle" in parts:
            measure_idle(arena)
        if "gangs" in parts:
            race_gangs(arena, arguments.pods, arguments.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
