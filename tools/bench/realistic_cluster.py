"""Decides the nodes and workloads of a seeded cluster that looks like production.

Every shape has about 30 pods a node, five node pools in three zones, DaemonSets, Deployments,
StatefulSets, budgets, autoscalers, priorities and node images. Running pods obey their hard rules.

    mixed    about 4% of the pods are pending, as scale-ups and as new workloads
    preempt  the general pool is full of batch work, and urgent pods with zone spread wait
    gangs    a third of the nodes have GPUs, and Volcano gangs of up to 512 pods wait
    stuck    one pod for each node waits, and none of them can ever fit
"""

import random
from dataclasses import dataclass, field
from typing import Optional

from control_plane import Json

SHAPES = ["mixed", "preempt", "gangs", "stuck"]
GPU = "nvidia.com/gpu"
ZONES = ["east-a", "east-b", "east-c"]
QUEUES = ["research", "production", "speech", "vision"]
DAEMONS = {"proxy": 100, "network": 50, "logs": 100, "exporter": 50}
MAX_PODS = 110
PODS_A_NODE = 26

# name -> (share of the nodes, share with --shape gangs, cores, GiB a core, GPUs)
POOLS = {
    "general": (0.60, 0.44, [16, 32, 32, 64], 4, 0),
    "memory": (0.12, 0.08, [16, 32], 8, 0),
    "spot": (0.18, 0.13, [16, 32, 48], 4, 0),
    "system": (0.02, 0.02, [16], 4, 0),
    "gpu": (0.08, 0.33, [96], 12, 8),
}


@dataclass
class Node:
    """The amounts are what is still free, in millicores and MiB."""

    name: str
    pool: str
    zone: str
    cpu: int
    memory: int
    gpus: int
    allocatable: Json
    pods: int = MAX_PODS
    images: dict[str, int] = field(default_factory=dict)


@dataclass
class Workload:
    kind: str
    name: str
    namespace: str
    pool: str
    cpu: int
    memory: int
    image: str
    image_bytes: int
    gpus: int = 0
    priority: str = "standard"
    anti_affinity: str = ""  # "preferred" or "required"
    spread: str = ""  # "soft-spread" or "hard-spread"
    sidecar: bool = False
    service: bool = False
    budget: bool = False
    autoscaler: bool = False
    tolerates: bool = True
    queue: str = ""
    hosts: list[Optional[Node]] = field(default_factory=list)  # None is a pending pod


class Cluster:
    """Decides what exists and where it runs."""

    def __init__(self, size: int, shape: str, seed: int) -> None:
        self.random = random.Random(seed)
        self.size = size
        self.nodes: list[Node] = []
        self.workloads: list[Workload] = []
        self.cells: dict[tuple[str, str], list[Node]] = {}
        self.add_nodes(shape == "gangs")
        self.add_daemons()
        self.add_services(shape == "mixed")
        if shape == "gangs":
            self.add_gangs()
        else:
            self.add_inference()
        if shape == "preempt":
            self.add_preemptors()
        if shape == "stuck":
            self.add_stuck()

    def add_nodes(self, many_gpus: bool) -> None:
        for pool, (share, gang_share, sizes, ratio, gpus) in POOLS.items():
            for i in range(max(3, round(self.size * (gang_share if many_gpus else share)))):
                cores = self.random.choice(sizes)
                cpu, memory = cores * 1000 - 110, cores * ratio * 960
                allocatable = {
                    "cpu": f"{cpu}m",
                    "memory": f"{memory}Mi",
                    "pods": str(MAX_PODS),
                    "ephemeral-storage": "180Gi",
                }
                if gpus:
                    allocatable[GPU] = str(gpus)
                node = Node(f"{pool}-{i:05d}", pool, ZONES[i % 3], cpu, memory, gpus, allocatable)
                self.nodes.append(node)
                self.cells.setdefault((pool, node.zone), []).append(node)

    def pool(self, name: str) -> list[Node]:
        return [node for zone in ZONES for node in self.cells[name, zone]]

    def new(self, kind: str, prefix: str, pool: str, cpu: int, memory: int) -> Workload:
        name = f"{prefix}-{len(self.workloads)}"
        namespace = f"team-{int(self.random.random() ** 2 * max(4, self.size // 15))}"
        image = f"registry.example.com/{name}:v{self.random.randint(1, 90)}"
        size = int(self.random.lognormvariate(19, 0.9))
        self.workloads.append(Workload(kind, name, namespace, pool, cpu, memory, image, size))
        return self.workloads[-1]

    def replicas(self, most: int) -> int:
        return max(1, min(most, int(1.9 * self.random.paretovariate(1.0) - 0.4)))

    @staticmethod
    def needs(work: Workload) -> tuple[int, int]:
        return work.cpu + 100 * work.sidecar, work.memory + 128 * work.sidecar

    def fits(self, work: Workload, node: Node) -> bool:
        cpu, memory = self.needs(work)
        repelled = work.anti_affinity == "required" and work.image in node.images
        has_room = cpu <= node.cpu and memory <= node.memory and work.gpus <= node.gpus
        return has_room and node.pods > 0 and not repelled

    def bind(self, work: Workload, node: Node) -> None:
        cpu, memory = self.needs(work)
        node.cpu -= cpu
        node.memory -= memory
        node.gpus -= work.gpus
        node.pods -= 1
        node.images[work.image] = work.image_bytes
        work.hosts.append(node)

    def run(self, work: Workload, count: int) -> None:
        """Goes round the zones, onto the emptiest of a few nodes, until one finds no room."""
        first = self.random.randrange(3)
        for i in range(count):
            sample = self.random.choices(self.cells[work.pool, ZONES[(first + i) % 3]], k=3)
            feasible = [node for node in sample if self.fits(work, node)]
            if not feasible:
                return
            self.bind(work, max(feasible, key=lambda n: n.cpu / int(n.allocatable["cpu"][:-1])))

    def add_daemons(self) -> None:
        for name, cpu in DAEMONS.items():
            work = self.new("DaemonSet", name, "", cpu, 128)
            work.namespace, work.priority = "kube-system", "node"
            for node in self.nodes:
                self.bind(work, node)

    def new_service(self, prefix: str = "app") -> Workload:
        pick = self.random
        pool = pick.choices(["general", "memory", "spot", "system"], [73, 7, 18.5, 1.5])[0]
        cpu = min(8000, max(10, int(round(pick.lognormvariate(6.35, 1.0), -1))))
        memory = max(64, int(cpu * pick.lognormvariate(0.9, 0.5)) // 64 * 64)
        stateful = prefix == "app" and pick.random() < 0.06
        work = self.new("StatefulSet" if stateful else "Deployment", prefix, pool, cpu, memory)
        work.priority = pick.choices(["batch", "standard", "important"], [15, 70, 15])[0]
        work.anti_affinity = pick.choices(["", "preferred", "required"], [60, 30, 10])[0]
        work.spread = pick.choices(["", "soft-spread", "hard-spread"], [65, 25, 10])[0]
        work.sidecar = pick.random() < 0.3
        work.service = pick.random() < 0.8
        work.budget = pick.random() < 0.4
        work.autoscaler = not stateful and pick.random() < 0.2
        return work

    def add_services(self, some_pending: bool) -> None:
        left = int(PODS_A_NODE * (len(self.nodes) - len(self.pool("gpu"))) / 0.92)
        while left > 0:
            work = self.new_service()
            most = len(self.pool(work.pool)) // 3 if work.anti_affinity == "required" else 400
            count = self.replicas(min(most, 12 if work.kind == "StatefulSet" else 400))
            share = self.random.choices([0, 0.25, 1], [88, 10, 2])[0] if some_pending else 0
            pending = int(count * share + 0.75) if share else 0
            self.run(work, count - pending)
            work.hosts += [None] * pending
            left -= len(work.hosts)

    def add_inference(self) -> None:
        left = 5 * len(self.pool("gpu"))
        while left > 0:
            gpus = self.random.choice([1, 1, 1, 2, 4])
            work = self.new("Deployment", "model", "gpu", 8000 * gpus, 65536 * gpus)
            work.gpus, work.service, work.image_bytes = gpus, True, 9 << 30
            self.run(work, self.replicas(16))
            left -= max(1, gpus * len(work.hosts))

    def add_preemptors(self) -> None:
        work = None
        nodes = self.pool("general")
        while nodes:
            self.random.shuffle(nodes)
            for node in nodes:
                if not work or len(work.hosts) == 100:
                    cpu = self.random.choice([1000, 2000])
                    work = self.new("Job", "crunch", "general", cpu, 1024)
                    work.priority = "batch"
                if self.fits(work, node):
                    self.bind(work, node)
            nodes = [n for n in nodes if n.cpu >= 2000 and n.memory >= 1024 and n.pods]
        left = self.size // 5
        while left > 0:
            work = self.new_service("urgent")
            work.pool, work.priority = "general", "urgent"
            work.cpu = self.random.choice([2000, 3000, 4000])
            work.spread = self.random.choice(["soft-spread", "hard-spread"])
            work.hosts = [None] * min(left, 2 + self.replicas(48))
            left -= len(work.hosts)

    def new_gang(self, queue: str, gpus: int) -> Workload:
        work = self.new("PodGroup", "train", "gpu", 10_000 * gpus, 120_000 * gpus)
        work.gpus, work.queue, work.image_bytes = gpus, queue, 12 << 30
        work.image = f"registry.example.com/trainer:{self.random.randrange(12)}"
        return work

    def add_gangs(self) -> None:
        """Research has borrowed most of the GPUs, so the other queues must reclaim some."""
        nodes = self.pool("gpu")
        self.random.shuffle(nodes)
        busy = nodes[: len(nodes) * 7 // 10]
        while busy:
            queue = self.random.choices(QUEUES, [7, 1, 1, 1])[0]
            work = self.new_gang(queue, self.random.choice([1, 2, 4, 8]))
            for _ in range(self.random.choice([1, 1, 2, 4, 8, 16, 64])):
                while busy and not self.fits(work, busy[-1]):
                    busy.pop()
                if busy:
                    self.bind(work, busy[-1])
        left = self.size // 2
        while left > 0:
            work = self.new_gang(self.random.choice(QUEUES), self.random.choice([1, 4, 8]))
            count = self.random.choice([2, 4, 8, 8, 16, 32, 64, 128, 512])
            work.hosts = [None] * min(count, left, max(2, len(nodes) // 3))
            left -= len(work.hosts)

    def add_stuck(self) -> None:
        left = self.size
        while left > 0:
            work = self.new_service("stuck")
            cause = self.random.choice(["cpu", "memory", "pool", "taint"])
            if cause == "cpu":
                work.cpu += 64_000
            elif cause == "memory":
                work.memory += 256 << 10
            elif cause == "pool":
                work.pool = "retired"
            else:
                work.pool, work.tolerates = "spot", False
            work.hosts = [None] * min(left, self.replicas(100))
            left -= len(work.hosts)
