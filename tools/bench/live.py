"""Compares `stowplan run` with kube-scheduler and a bare client, on a real API server.

Each of them schedules the same backlog in turn. The schedulers then handle pods that arrive at 50 a
second. The times come from the API server's audit log, so no observer slows the server down.
"""

import itertools
import json
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.report import Report, ratios
from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers, path_of, wait_for
from stowplan_daemon import PROGRAM, Daemon, cpu_seconds, install, install_crds, memory_mib

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NODES, PODS, IDLE_SECONDS = 5000, 3000, 60
# target ratios to kube-scheduler's rate
GOALS = {"plain": 2, "zone spread": 5, "host anti-affinity": 5}
BARE, OURS, PEER, LIMITED = (
    "bare client",
    "stowplan",
    "kube-scheduler",
    "kube-scheduler, default",
)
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
    capacity = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    head = {"name": f"node-{number}", "labels": labels}
    return {"kind": "Node", "metadata": head, "status": {"capacity": capacity}}


def pod(number: int, case: str, scheduler: str, cpu: str = "100m") -> Json:
    labels = {"app": f"app-{number % 10}"}
    requests = {"cpu": cpu, "memory": "128Mi"}
    spec: Json = {
        "schedulerName": "default-scheduler" if scheduler in (PEER, LIMITED) else "stowplan",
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
    """Reads the successful creations from the audit log, from the time this object is made."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, path.stat().st_size
        self.lines: list[bytes] = []

    def read_new(self) -> list[bytes]:
        """Reads the complete lines that are new, and returns them."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            text = file.read()
        self.offset += text.rfind(b"\n") + 1
        fresh = [line for line in text.split(b"\n")[:-1] if b'"code":201' in line]
        self.lines += fresh
        return fresh

    def wait_for(self, word: bytes, count: int) -> None:
        """Waits for `count` lines with `word`. Each line is scanned once, to save the benchmark's
        CPU.
        """
        seen = sum(word in line for line in self.lines)

        def is_enough() -> bool:
            nonlocal seen
            seen += sum(word in line for line in self.read_new())
            return seen >= count

        wait_for(word.decode(), is_enough, 600)

    def times(self, what: str, field: str = "stageTimestamp") -> dict[str, float]:
        """Maps object names to the times of their requests. `what` is "pods", "binding" or
        "events".
        """
        found = {}
        for entry in map(json.loads, self.lines):
            ref = entry["objectRef"]
            if ref.get("subresource", ref["resource"]) == what:
                found[ref["name"]] = datetime.fromisoformat(entry[field][:-1]).timestamp()
        return found


class BacklogResult(NamedTuple):
    """Holds the measurements of scheduling one backlog."""

    rate: float  # binds a second, from the first to the last
    seconds_to_events: float  # from the first bind
    cpu_to_binds: float  # from the start of the process
    cpu_to_events: float
    peak_mib: float


class Latency(NamedTuple):
    """Holds the parts of the time from one pod's creation to its bind, in milliseconds."""

    creating: float  # the server's time for the request that creates the pod
    reacting: float  # from its reply until the bind arrives: the watch, and the scheduler's work
    binding: float  # the server's time for the bind

    def total(self) -> float:
        return self.creating + self.reacting + self.binding


class TestCluster:
    """Holds a control plane with nodes, and runs one scheduler at a time on it."""

    def __init__(self, plane: ControlPlane, nodes: int) -> None:
        self.plane, self.nodes = plane, nodes
        self.token = install(plane).strip()
        self.kubeconfig = plane.write_kubeconfig(plane.folder / "ours", {"token": self.token})
        plane.create_all([node(i) for i in range(nodes)])

    @contextmanager
    def running(self, scheduler: str, *flags: str) -> Iterator[int]:
        """Runs a scheduler for the length of a `with`, and yields its process id."""
        if scheduler == OURS:
            with Daemon("--kubeconfig", self.kubeconfig, *flags) as daemon:
                daemon.wait_for("leading")
                yield daemon.process.pid
                daemon.stop()
            self.plane.kubectl("delete", "lease/stowplan", "-n", "kube-system")
            return
        lifted = {"clientConnection": {"qps": 10000, "burst": 10000}}
        self.plane.start_scheduler(lifted if scheduler == PEER else {})
        yield self.plane.processes["kube-scheduler"].pid
        self.plane.stop("kube-scheduler")

    def bind_with_bare_client(self) -> None:
        """Binds every pod with tools/bare_client.c, which makes no scheduling decisions."""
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

    def schedule_backlog(self, scheduler: str, case: str, count: int) -> BacklogResult:
        """Creates `count` pending pods, and measures how a scheduler binds them."""
        pods = [pod(i, case, scheduler) for i in range(count)]
        groups = [pod_group(i) for i in range(count // GANG_SIZE if case == "gangs" else 0)]
        self.plane.create_all(groups + pods)
        audit = Audit(self.plane.audit_log)
        costs = [0.0, 0.0, 0.0]
        if scheduler == BARE:
            self.bind_with_bare_client()
            audit.wait_for(b"/binding", count)
        else:
            with self.running(scheduler, *(["--profile=volcano"] if groups else [])) as pid:
                audit.wait_for(b"/binding", count)
                costs[0] = cpu_seconds(pid)
                audit.wait_for(b"/events", count)
                costs[1:] = cpu_seconds(pid), memory_mib(pid, "VmHWM")
        binds = audit.times("binding").values()
        last_event = max(audit.times("events").values(), default=min(binds))
        self.plane.delete_all(groups + pods)
        return BacklogResult(
            (count - 1) / (max(binds) - min(binds)), last_event - min(binds), *costs
        )

    def latencies(self, scheduler: str, count: int) -> list[Latency]:
        """Creates `count` pods at 50 a second, and measures how soon a scheduler binds each."""
        pods = [pod(i, "plain", scheduler) for i in range(count)]
        with self.running(scheduler):
            time.sleep(2)
            audit, began = Audit(self.plane.audit_log), time.monotonic()
            for number, obj in enumerate(pods):
                time.sleep(max(began + number / 50 - time.monotonic(), 0))
                self.plane.create(obj)
            audit.wait_for(b"/binding", count)
        self.plane.delete_all(pods)
        moments = [
            audit.times(what, field)
            for what in ("pods", "binding")
            for field in ("requestReceivedTimestamp", "stageTimestamp")
        ]
        return [
            Latency(*((b[name] - a[name]) * 1e3 for a, b in itertools.pairwise(moments)))
            for name in moments[-1]
        ]


def add_row(report: Report, case: str, scheduler: str, runs: list[BacklogResult]) -> None:
    rate, *costs = (statistics.median(column) for column in zip(*runs))
    headings = "Last Event, s", "CPU to last bind, s", "CPU to last Event, s", "Peak MiB"
    shown = {heading: cost or "" for heading, cost in zip(headings, costs)}
    report.add_row(
        "live", {"Pods": case.capitalize(), "Scheduler": scheduler, "Binds a second": rate, **shown}
    )


def run_alternately(
    report: Report, cluster: TestCluster, candidates: list[tuple[str, str]]
) -> list[list[BacklogResult]]:
    """Runs each pair of a scheduler and a case several times, in reverse order every other
    round.
    """
    runs: dict[tuple[str, str], list[BacklogResult]] = {candidate: [] for candidate in candidates}
    for round_number in range(5 if report.full else 3):
        for candidate in candidates[:: -1 if round_number % 2 else 1]:
            runs[candidate].append(cluster.schedule_backlog(*candidate, PODS))
    return list(runs.values())


def compare(ours: list[BacklogResult], theirs: list[BacklogResult], field: str) -> list[float]:
    return ratios(*([getattr(run, field) for run in runs] for runs in (ours, theirs)))


def compare_rates(report: Report, cluster: TestCluster, case: str) -> None:
    schedulers = [BARE, OURS, PEER]
    bare, ours, peer = runs = run_alternately(
        report, cluster, [(each, case) for each in schedulers]
    )
    for scheduler, its_runs in zip(schedulers, runs):
        add_row(report, case, scheduler, its_runs)
    name = f"Live, {case}:"
    report.at_least(f"{name} rate relative to the bare client", 0.85, compare(ours, bare, "rate"))
    report.at_least(
        f"{name} rate relative to kube-scheduler", GOALS[case], compare(ours, peer, "rate")
    )
    report.at_most(
        f"{name} CPU relative to kube-scheduler", 0.1, compare(ours, peer, "cpu_to_events")
    )
    report.at_most(
        f"{name} memory relative to kube-scheduler", 0.25, compare(ours, peer, "peak_mib")
    )


def compare_gangs(report: Report, cluster: TestCluster) -> None:
    install_crds(cluster.plane)
    queue = {"apiVersion": VOLCANO, "kind": "Queue", "spec": {}}
    cluster.plane.create_all([{**queue, "metadata": {"name": f"queue-{i}"}} for i in range(QUEUES)])
    plain, gangs = run_alternately(report, cluster, [(OURS, "plain"), (OURS, "gangs")])
    add_row(report, "gangs", OURS, gangs)
    report.at_least("Live, gangs: rate relative to plain pods", 0.8, compare(gangs, plain, "rate"))


def measure_idle(report: Report, cluster: TestCluster) -> None:
    pods = [pod(i, "plain", OURS, cpu=f"{33000 + i}m") for i in range(10000)]
    cluster.plane.create_all(pods)
    audit = Audit(cluster.plane.audit_log)
    with cluster.running(OURS) as pid:
        audit.wait_for(b"/events", len(pods))
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        percent = (cpu_seconds(pid) - before) / IDLE_SECONDS * 100
    report.at_most("Live: percent of a core while 10,000 pods fit nowhere", 1, [percent])


def measure(report: Report) -> None:
    with ControlPlane(find_peers() or sys.exit(HOW_TO_GET), AUDITED) as plane:
        cluster = TestCluster(plane, NODES)
        for case in GOALS if report.full else ["plain"]:
            compare_rates(report, cluster, case)
        if report.full:
            add_row(report, "plain", LIMITED, [cluster.schedule_backlog(LIMITED, "plain", PODS)])
            compare_gangs(report, cluster)
            measure_idle(report, cluster)


def measure_latency(report: Report) -> None:
    found: dict[str, list[Latency]] = {OURS: [], PEER: []}
    with ControlPlane(find_peers() or sys.exit(HOW_TO_GET), AUDITED) as plane:
        cluster = TestCluster(plane, NODES)
        for scheduler in OURS, PEER, PEER, OURS, OURS, PEER:
            found[scheduler] += cluster.latencies(scheduler, 1000)
    ours, theirs = (statistics.quantiles(map(Latency.total, v), n=100) for v in found.values())
    for scheduler, cuts in (OURS, ours), (PEER, theirs):
        slowest = [pod for pod in found[scheduler] if pod.total() >= cuts[98]]
        parts = {
            f"Slowest 1%: {name}, ms": statistics.mean(times)
            for name, times in zip(Latency._fields, zip(*slowest))
        }
        report.add_row(
            "latency", {"Scheduler": scheduler, "p50, ms": cuts[49], "p99, ms": cuts[98], **parts}
        )
    for cut in 50, 99:
        ratio = ours[cut - 1] / theirs[cut - 1]
        report.at_most(f"Live: p{cut} latency relative to kube-scheduler", 1, [ratio])
