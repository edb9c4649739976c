"""Prints the price at which Karpenter's consolidation would stop, to compare `optimize` with.

It follows pkg/controllers/disruption of kubernetes-sigs/karpenter: delete the empty nodes; else
search the prefixes of the candidates for several nodes to replace; else try each node alone. A
move may add one node, which must be cheaper than those that go. It repeats until no move is left.

Where it simplifies, it favours Karpenter. Every pool is managed and gets the types that `optimize`
may use, spot nodes can be replaced, preferences and pod affinity are ignored, waiting pods take no
room, and kube-scheduler puts each pod where Karpenter expects it.
"""

import argparse
import csv
import gzip
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from control_plane import Json

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
TYPE, AWS = "node.kubernetes.io/instance-type", "karpenter.k8s.aws/instance-"
POOL_KEYS = "karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RESOURCES = "cpu", "memory", "nvidia.com/gpu", "pods"
UNITS = {
    "m": 1e-3,
    "k": 1e3,
    "M": 1e6,
    "G": 1e9,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
    "": 1,
}
MOST_CANDIDATES = 100

Amounts = list[int]
Labels = dict[str, str]


def amounts_of(stated: Json) -> Amounts:
    """Returns the RESOURCES in thousandths."""
    texts = [str(stated.get(name, 0)) for name in RESOURCES]
    units = [text.lstrip("0123456789.") for text in texts]
    return [round(float(t.removesuffix(u)) * UNITS[u] * 1000) for t, u in zip(texts, units)]


def plus(a: Amounts, b: Amounts, sign: int = 1) -> Amounts:
    return [x + sign * y for x, y in zip(a, b)]


def covers(room: Amounts, need: Amounts) -> bool:
    return room[0] >= need[0] and room[1] >= need[1] and room[2] >= need[2] and room[3] >= need[3]


def requests_of(spec: Json) -> Amounts:
    total, peak = [0, 0, 0, 1000], [0, 0, 0, 0]
    for each in spec.get("initContainers", []) + spec["containers"]:
        own = amounts_of(each.get("resources", {}).get("requests", {}))
        if each in spec["containers"] or each.get("restartPolicy") == "Always":
            total = plus(total, own)
        else:
            peak = [max(pair) for pair in zip(peak, own)]
    return [max(pair) for pair in zip(total, peak)]


def holds(requirement: Json, labels: Labels) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    operator = requirement["operator"]
    if operator in ("Gt", "Lt"):
        return (
            bool(value) and (int(value or 0) - int(values[0])) * (1 if operator == "Gt" else -1) > 0
        )
    is_met = value in values if operator.endswith("In") else value is not None
    return is_met == (operator in ("In", "Exists"))


def matches(selector: Json, labels: Labels) -> bool:
    expressions = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        holds(each, labels) for each in expressions
    )


def tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (
            toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value")
        )
    )


@dataclass(eq=False)
class Node:
    name: str
    labels: Labels
    taints: list[Json]
    room: Amounts
    price: float
    pods: list["Pod"] = field(default_factory=list)
    overhead: Amounts = field(default_factory=lambda: [0, 0, 0, 0])
    is_blocked: bool = False

    @property
    def pool(self) -> str:
        return next(self.labels[key] for key in POOL_KEYS if key in self.labels)


@dataclass(eq=False)
class Pod:
    """Rules between pods are taken to select the pod's own controller."""

    owner: str
    requests: Amounts
    terms: list[list[Json]]  # a node must match one selector of each list
    tolerations: list[Json]
    apart_by: list[str]
    skews: dict[str, int]
    cost: float

    def selects(self, labels: Labels) -> bool:
        return all(any(matches(each, labels) for each in term) for term in self.terms)

    def accepts(self, node: Node) -> bool:
        return self.selects(node.labels) and all(
            any(tolerates(each, taint) for each in self.tolerations) for taint in node.taints
        )


class Cluster:
    def __init__(self, objects: list[Json], catalogue: list[Labels]) -> None:
        self.objects: dict[str, dict[str, Json]] = defaultdict(dict)
        for obj in objects:
            self.objects[obj["kind"]][self.key(obj["metadata"], obj["metadata"]["name"])] = obj
        self.catalogue = {row["name"]: row for row in catalogue}
        self.nodes = {name: self.read_node(obj) for name, obj in self.objects["Node"].items()}
        for obj in self.objects["Pod"].values():
            if obj["spec"].get("nodeName") and obj["status"]["phase"] in ("Running", "Pending"):
                self.read_pod(obj, self.nodes[obj["spec"]["nodeName"]])
        models = {(node.pool, node.labels[ZONE]): node for node in self.nodes.values()}
        self.offers = [self.offers_like(models[key]) for key in sorted(models, reverse=True)]
        self.added = 0

    @staticmethod
    def key(metadata: Json, name: str) -> str:
        return f"{metadata['namespace']}/{name}" if "namespace" in metadata else name

    def read_node(self, obj: Json) -> Node:
        labels, spec = obj["metadata"]["labels"], obj.get("spec", {})
        taints = [each for each in spec.get("taints", []) if each["effect"] != "PreferNoSchedule"]
        price = float(self.catalogue[labels[TYPE]]["price_usd_hour"])
        room = amounts_of(obj["status"]["allocatable"])
        return Node(obj["metadata"]["name"], labels, taints, room, price)

    def read_pod(self, obj: Json, node: Node) -> None:
        metadata, spec = obj["metadata"], obj["spec"]
        owner, requests = metadata.get("ownerReferences", [{}])[0], requests_of(spec)
        node.room = plus(node.room, requests, -1)
        if owner.get("kind") == "DaemonSet":
            node.overhead = plus(node.overhead, requests)
            return
        node.is_blocked |= "karpenter.sh/do-not-disrupt" in metadata.get("annotations", {}) or any(
            budget["metadata"]["namespace"] == metadata["namespace"]
            and budget.get("status", {}).get("disruptionsAllowed") == 0
            and matches(budget["spec"]["selector"], metadata.get("labels", {}))
            for budget in self.objects["PodDisruptionBudget"].values()
        )
        affinity = spec.get("affinity", {})
        needs = [affinity.get("nodeAffinity", {}).get(REQUIRED)]
        for volume in spec.get("volumes", []):
            name = volume.get("persistentVolumeClaim", {}).get("claimName")
            if claim := self.objects["PersistentVolumeClaim"].get(self.key(metadata, name)):
                bound = self.objects["PersistentVolume"][claim["spec"]["volumeName"]]
                needs.append(bound["spec"].get("nodeAffinity", {}).get("required"))
        terms = [need["nodeSelectorTerms"] for need in needs if need]
        spreads = spec.get("topologySpreadConstraints", [])
        pod = Pod(
            self.key(metadata, owner.get("name", metadata["name"])),
            requests,
            terms + [[{"matchLabels": spec.get("nodeSelector", {})}]],
            spec.get("tolerations", []),
            [term["topologyKey"] for term in affinity.get("podAntiAffinity", {}).get(REQUIRED, [])],
            {s["topologyKey"]: s["maxSkew"] for s in spreads if s["whenUnsatisfiable"][0] == "D"},
            max(0, min(10, 1 + spec.get("priority", 0) / 2**25)),
        )
        node.pods.append(pod)

    def offers_like(self, model: Node) -> list[Node]:
        """Returns an empty node of each type for the model's pool and zone, the cheapest first."""
        own, offers = self.catalogue[model.labels[TYPE]], []
        pool = self.objects["NodePool"].get(model.pool)
        for name, row in self.catalogue.items():
            labels = {**model.labels, TYPE: name, AWS + "cpu": row["vcpu"]}
            labels.update({AWS + key: row[key] for key in ("category", "family", "generation")})
            labels[AWS + "size"] = name.split(".")[1]
            if pool:
                rules = pool["spec"]["template"]["spec"]["requirements"]
                is_allowed = all(holds(rule, labels) for rule in rules)
            else:
                is_newer = int(row["generation"]) >= int(own["generation"]) or row["gpu_model"]
                is_allowed = bool(is_newer) and not re.match(r"t\d", name)
            if is_allowed and all(row[key] == own[key] for key in ("architecture", "gpu_model")):
                stated = f"{row['allocatable_cpu_milli']}m", f"{row['allocatable_memory_mib']}Mi"
                room = amounts_of(dict(zip(RESOURCES, (*stated, row["gpus"], row["max_pods"]))))
                room, price = plus(room, model.overhead, -1), float(row["price_usd_hour"])
                offers.append(Node("", labels, model.taints, room, price))
        return sorted(offers, key=lambda offer: offer.price)


class Move:
    """Packs the pods of some nodes, first fit, on the other nodes and on at most one new node."""

    def __init__(self, cluster: Cluster, candidates: list[Node]) -> None:
        self.cluster, self.candidates = cluster, candidates
        self.others = [node for _, node in sorted(cluster.nodes.items()) if node not in candidates]
        self.room = {node: node.room for node in self.others}
        self.landed: list[tuple[Pod, Optional[Node]]] = []  # None is the new node
        self.types: list[Node] = []
        self.load = [0, 0, 0, 0]
        self.siblings: dict[str, list[Labels]] = {}

    def domains_of(self, pod: Pod) -> list[Labels]:
        if pod.owner not in self.siblings:
            self.siblings[pod.owner] = [
                node.labels for node in self.others for p in node.pods if p.owner == pod.owner
            ]
        return self.siblings[pod.owner]

    def closed_domains(self, pod: Pod) -> set[tuple[str, str]]:
        closed = {(key, labels[key]) for key in pod.apart_by for labels in self.domains_of(pod)}
        for key, skew in pod.skews.items():
            counts = Counter(labels[key] for labels in self.domains_of(pod))
            zones = {node.labels[key] for node in self.others if pod.selects(node.labels)}
            least = min((counts[zone] for zone in zones), default=0) if key != HOST else 0
            closed |= {(key, value) for value in counts if counts[value] + 1 - least > skew}
        return closed

    def place(self, pod: Pod, budget: float) -> bool:
        closed = self.closed_domains(pod)

        def suits(node: Node, labels: Labels) -> bool:
            return pod.accepts(node) and not any((k, labels[k]) in closed for k in (HOST, ZONE))

        for node, room in self.room.items():
            if covers(room, pod.requests) and suits(node, node.labels):
                self.room[node] = plus(room, pod.requests, -1)
                self.land(pod, node, node.labels)
                return True
        self.load = plus(self.load, pod.requests)
        # Until a pod needs one zone, the new node may be in any zone of its pool.
        pools = [self.types] if self.types else self.pools()
        for types in pools:
            left = [t for t in types if t.price < budget and covers(t.room, self.load)]
            is_open = {zone: (ZONE, zone) not in closed for zone in {t.labels[ZONE] for t in left}}
            left = [t for t in left if is_open[t.labels[ZONE]] and pod.accepts(t)]
            if left and (HOST, "new") not in closed:
                if ZONE in pod.skews or ZONE in pod.apart_by:
                    left = [t for t in left if t.labels[ZONE] == left[0].labels[ZONE]]
                self.types = left
                self.land(pod, None, {**left[0].labels, HOST: "new"})
                return True
        return False

    def pools(self) -> list[list[Node]]:
        by_pool: dict[str, list[Node]] = defaultdict(list)
        for offers in filter(None, self.cluster.offers):
            by_pool[offers[0].pool] += offers
        return [sorted(types, key=lambda offer: offer.price) for types in by_pool.values()]

    def land(self, pod: Pod, node: Optional[Node], labels: Labels) -> None:
        if pod.apart_by or pod.skews:
            self.domains_of(pod).append(labels)
        self.landed.append((pod, node))

    def works(self) -> bool:
        pods = [pod for node in self.candidates for pod in node.pods]
        budget = sum(node.price for node in self.candidates)
        pods.sort(key=lambda pod: (-pod.requests[0], -pod.requests[1]))
        if not all(self.place(pod, budget) for pod in pods):
            return False
        # One of the types that go may be chosen only where a cheaper type would be.
        if len(self.candidates) > 1 and self.types:
            names = {offer.labels[TYPE] for offer in self.types}
            same = [node.price for node in self.candidates if node.labels[TYPE] in names]
            return self.types[0].price < min(same, default=budget)
        return True

    def carry_out(self) -> None:
        new = None
        if self.types:
            self.cluster.added += 1
            name, offer = f"new-{self.cluster.added}", self.types[0]
            room = plus(offer.room, self.load, -1)
            new = Node(name, {**offer.labels, HOST: name}, offer.taints, room, offer.price)
            self.cluster.nodes[name] = new
        for node, room in self.room.items():
            node.room = room
        for pod, target in self.landed:
            host = target or new
            assert host
            host.pods.append(pod)
        for node in self.candidates:
            del self.cluster.nodes[node.name]


def next_move(cluster: Cluster) -> Optional[Move]:
    candidates = [node for node in cluster.nodes.values() if not node.is_blocked]
    if empty := [node for node in candidates if not node.pods]:
        return Move(cluster, empty)
    candidates.sort(key=lambda node: -node.price / (1 + sum(pod.cost for pod in node.pods)))
    best, low, high = None, 2, min(len(candidates), MOST_CANDIDATES)
    while low <= high:
        move = Move(cluster, candidates[: (low + high) // 2])
        if move.works():
            best, low = move, len(move.candidates) + 1
        else:
            high = len(move.candidates) - 1
    singles = (Move(cluster, [node]) for node in candidates)
    return best or next((move for move in singles if move.works()), None)


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.karpenter_model", description=__doc__)
    parser.add_argument("dump", help="a JSON list of objects, which may be gzipped")
    parser.add_argument("catalogue", help="a CSV catalogue with the allocatable columns")
    options = parser.parse_args()
    data = Path(options.dump).read_bytes()
    dump = json.loads(gzip.decompress(data) if options.dump.endswith(".gz") else data)
    with open(options.catalogue, newline="") as table:
        cluster = Cluster(dump["items"], list(csv.DictReader(table)))
    before, moved = sum(node.price for node in cluster.nodes.values()), 0
    while move := next_move(cluster):
        move.carry_out()
        moved += len(move.landed)
    after = sum(node.price for node in cluster.nodes.values())
    print(json.dumps({"price_before": round(before, 4), "price": round(after, 4), "moves": moved}))


if __name__ == "__main__":
    main()
