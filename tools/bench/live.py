"""Races `stowplan run` against kube-scheduler and a bare client, on a real API server.

They drain the same backlog in turns, and then take pods that come at 50 a second.
Times are the API server's own, from its audit log, so that no observer slows it down.
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.report import Sheet, ratios
from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers, path_of, wait_for
from stowplan_daemon import PROGRAM, Replica, cpu_seconds, install, install_crds, memory_mib

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NODES, PODS, IDLE_SECONDS = 5000, 3000, 60
GOALS = {"plain": 2, "zone spread": 5, "host anti-affinity": 5}  # rates over kube-scheduler's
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
        self.lines: list[bytes] = []

    def read_on(self) -> list[bytes]:
        """Takes in the whole lines that are new, and returns them."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            text = file.read()
        self.offset += text.rfind(b"\n") + 1
        fresh = [line for line in text.split(b"\n")[:-1] if b'"code":201' in line]
        self.lines += fresh
        return fresh

    def wait_for(self, word: bytes, count: int) -> None:
        """Looks at each line once, since it shares the cores with the race."""
        seen = sum(word in line for line in self.lines)

        def is_enough() -> bool:
            nonlocal seen
            seen += sum(word in line for line in self.read_on())
            return seen >= count

        wait_for(word.decode(), is_enough, 600)

    def times(self, what: str, field: str = "stageTimestamp") -> dict[str, float]:
        """`what` is "pods", "binding" or "events"; the keys are names."""
        found = {}
        for entry in map(json.loads, self.lines):
            ref = entry["objectRef"]
            if ref.get("subresource", ref["resource"]) == what:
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


def add_row(sheet: Sheet, case: str, contender: str, runs: list[Drained]) -> None:
    rate, *costs = (statistics.median(column) for column in zip(*runs))
    headings = "Last Event, s", "CPU to last bind, s", "CPU to last Event, s", "Peak MiB"
    shown = {heading: cost or "" for heading, cost in zip(headings, costs)}
    sheet.add_row(
        "live", {"Pods": case.capitalize(), "Scheduler": contender, "Binds a second": rate, **shown}
    )


def take_turns(sheet: Sheet, arena: Arena, entrants: list[tuple[str, str]]) -> list[list[Drained]]:
    """An entrant is a contender and a case. Every other round goes backwards."""
    runs: dict[tuple[str, str], list[Drained]] = {entrant: [] for entrant in entrants}
    for turn in range(5 if sheet.full else 3):
        for entrant in entrants[:: -1 if turn % 2 else 1]:
            runs[entrant].append(arena.drain(*entrant, PODS))
    return list(runs.values())


def compare(ours: list[Drained], theirs: list[Drained], field: str) -> list[float]:
    return ratios(*([getattr(run, field) for run in runs] for runs in (ours, theirs)))


def race_rates(sheet: Sheet, arena: Arena, case: str) -> None:
    contenders = [BARE, OURS, PEER]
    bare, ours, peer = runs = take_turns(sheet, arena, [(each, case) for each in contenders])
    for contender, its_runs in zip(contenders, runs):
        add_row(sheet, case, contender, its_runs)
    name = f"Live, {case}:"
    sheet.at_least(f"{name} rate relative to the bare client", 0.85, compare(ours, bare, "rate"))
    sheet.at_least(
        f"{name} rate relative to kube-scheduler", GOALS[case], compare(ours, peer, "rate")
    )
    sheet.at_most(
        f"{name} CPU relative to kube-scheduler", 0.1, compare(ours, peer, "cpu_to_events")
    )
    sheet.at_most(
        f"{name} memory relative to kube-scheduler", 0.25, compare(ours, peer, "peak_mib")
    )


def race_gangs(sheet: Sheet, arena: Arena) -> None:
    install_crds(arena.plane)
    queue = {"apiVersion": VOLCANO, "kind": "Queue", "spec": {}}
    arena.plane.create_all([{**queue, "metadata": {"name": f"queue-{i}"}} for i in range(QUEUES)])
    plain, gangs = take_turns(sheet, arena, [(OURS, "plain"), (OURS, "gangs")])
    add_row(sheet, "gangs", OURS, gangs)
    sheet.at_least("Live, gangs: rate relative to plain pods", 0.8, compare(gangs, plain, "rate"))


def race_latencies(sheet: Sheet, arena: Arena) -> None:
    found: dict[str, list[float]] = {OURS: [], PEER: []}
    for _ in range(3):
        for contender, so_far in found.items():
            so_far += arena.latencies(contender, 500)
    ours, theirs = (statistics.quantiles(values, n=100) for values in found.values())
    for contender, cuts in (OURS, ours), (PEER, theirs):
        sheet.add_row("latency", {"Scheduler": contender, "p50, ms": cuts[49], "p99, ms": cuts[98]})
    for cut in 50, 99:
        ratio = ours[cut - 1] / theirs[cut - 1]
        sheet.at_most(f"Live: p{cut} latency relative to kube-scheduler", 1, [ratio])


def measure_idle(sheet: Sheet, arena: Arena) -> None:
    pods = [pod(i, "plain", OURS, cpu=f"{33000 + i}m") for i in range(10000)]
    arena.plane.create_all(pods)
    audit = Audit(arena.plane.audit_log)
    with arena.running(OURS) as pid:
        audit.wait_for(b"/events", len(pods))
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        percent = (cpu_seconds(pid) - before) / IDLE_SECONDS * 100
    sheet.at_most("Live: percent of a core while 10,000 pods fit nowhere", 1, [percent])


def measure(sheet: Sheet) -> None:
    with ControlPlane(find_peers() or sys.exit(HOW_TO_GET), AUDITED) as plane:
        arena = Arena(plane, NODES)
        for case in GOALS if sheet.full else ["plain"]:
            race_rates(sheet, arena, case)
        if sheet.full:
            add_row(sheet, "plain", LIMITED, [arena.drain(LIMITED, "plain", PODS)])
            race_gangs(sheet, arena)
            race_latencies(sheet, arena)
            measure_idle(sheet, arena)
