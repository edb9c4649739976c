"""Checks stowplan's plans without using any of its code, and generates clusters to plan for.

The checker knows CPU and memory, cordons, taints, node selectors, anti-affinity by host and hard
spreading by zone. The random clusters use only those rules.
"""

import collections
import copy
import random

from support.kube import (
    HOST,
    REQUIRED,
    ZONE,
    anti_affinity,
    daemon_pod_on,
    key_of,
    node,
    owner_kind,
    replica,
    zone_spread,
)

UNITS = {"m": 0.001, "Mi": 2**20, "Gi": 2**30}


def amount(text):
    """Returns a quantity in thousandths."""
    unit = next((unit for unit in UNITS if text.endswith(unit)), "")
    return round(float(text.removesuffix(unit)) * UNITS.get(unit, 1) * 1000)


def app_of(task):
    return task["metadata"].get("labels", {}).get("app")


def request(task, resource):
    return amount(task["spec"]["containers"][0]["resources"]["requests"].get(resource, "0"))


def has_anti_affinity_to(task, other):
    """Returns whether `task` has a required anti-affinity to `other`."""
    terms = task["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, [])
    return any(term["labelSelector"]["matchLabels"]["app"] == app_of(other) for term in terms)


def selects(task, machine):
    return task["spec"].get("nodeSelector", {}).items() <= machine["metadata"]["labels"].items()


class PlanChecker:
    """Models a cluster as the node of each pod, and checks moves against the scheduling rules."""

    def __init__(self, objects):
        self.nodes = {key_of(obj): obj for obj in objects if obj["kind"] == "Node"}
        self.pods = {key_of(obj): obj for obj in objects if obj["kind"] == "Pod"}
        self.where = {name: task["spec"].get("nodeName") for name, task in self.pods.items()}
        self.closed = set()

    def on(self, name):
        """Returns the pods on the named node."""
        return [self.pods[task] for task, where in self.where.items() if where == name]

    def is_skewed(self, task, machine):
        """Returns whether placing the pod on this node would break its spread over zones."""
        counts = collections.Counter()
        for name, other in self.nodes.items():
            if selects(task, other):
                alike = [each for each in self.on(name) if app_of(each) == app_of(task)]
                counts[other["metadata"]["labels"][ZONE]] += len(alike)
        return counts[machine["metadata"]["labels"][ZONE]] > min(counts.values())

    def fits(self, task, name):
        machine, others, spec = self.nodes[name], self.on(name), task["spec"]
        tolerated = {toleration.get("key") for toleration in spec.get("tolerations", [])}
        spreads = spec.get("topologySpreadConstraints", [])
        return (
            name not in self.closed
            and not machine["spec"].get("unschedulable")
            and all(taint["key"] in tolerated for taint in machine["spec"].get("taints", []))
            and selects(task, machine)
            and all(
                sum(request(each, resource) for each in [task, *others])
                <= amount(machine["status"]["allocatable"][resource])
                for resource in ("cpu", "memory")
            )
            and not any(
                has_anti_affinity_to(task, other) or has_anti_affinity_to(other, task)
                for other in others
            )
            and not (
                any(spread["whenUnsatisfiable"] == "DoNotSchedule" for spread in spreads)
                and self.is_skewed(task, machine)
            )
        )

    def remove_nodes(self, names, deleted=False):
        """Closes or deletes the named nodes, and returns the pods that need another node."""
        displaced = [
            key_of(task)
            for name in names
            for task in self.on(name)
            if owner_kind(task) != "DaemonSet"
        ]
        self.where.update(dict.fromkeys(displaced))
        self.closed |= set(names)
        for name in names if deleted else ():
            del self.nodes[name]
        return displaced

    def carry_out(self, plan):
        """Applies a plan. Fails unless, in some order, each pod fits where the plan puts it."""
        moves = {entry["task"]: entry["node"] for entry in plan["placed"]}
        for victim in plan["evicted"]:
            assert self.where[victim["task"]] == victim["node"], victim
            priorities = [
                self.pods[victim[key]]["spec"].get("priority", 0) for key in ("task", "for")
            ]
            assert priorities[0] < priorities[1], victim
            self.where[victim["task"]] = None
            if victim["moved_to"]:
                moves[victim["task"]] = victim["moved_to"]
        assert not any(self.where[task] for task in moves), moves
        while moves:
            ready = [task for task, name in moves.items() if self.fits(self.pods[task], name)]
            assert ready, f"none of these fits: {moves}"
            self.where[ready[0]] = moves.pop(ready[0])

    def can_place(self, tasks):
        """Returns whether all the pods fit, by trying every node for each in the order given.

        The model is left unchanged.
        """
        for name in self.nodes if tasks else ():
            if self.fits(self.pods[tasks[0]], name):
                self.where[tasks[0]] = name
                is_done = self.can_place(tasks[1:])
                self.where[tasks[0]] = None
                if is_done:
                    return True
        return not tasks


def random_node(rng, number, is_plain):
    labels = {ZONE: f"zone-{number % 3}", "disk": rng.choice(["ssd", "ssd", "hdd"])}
    spec = {}
    if not is_plain and rng.random() < 0.15:
        spec["taints"] = [{"key": "special", "value": "yes", "effect": "NoSchedule"}]
    if not is_plain and rng.random() < 0.1:
        spec["unschedulable"] = True
    return node(f"n{number}", str(rng.choice([4, 4, 8])), labels, **spec)


def random_template(rng, app, is_plain=False, has_priorities=True):
    spec = {"requests": {"memory": f"{rng.choice([1, 1, 2, 6])}Gi"}}
    kind = "plain" if is_plain else rng.choice(["plain", "plain", "apart", "spread", "selector"])
    if kind == "apart":
        spec["affinity"] = anti_affinity(app, HOST)
    if kind == "selector":
        spec["nodeSelector"] = {"disk": rng.choice(["ssd", "hdd"])}
    if kind == "spread":
        spec["topologySpreadConstraints"] = zone_spread(app)
    if has_priorities and not is_plain:
        # A pod with a spread constraint must never be a victim, or the counts in its zones would
        # depend on the order of evictions.
        never = {"priority": 2 * 10**9, "preemptionPolicy": "Never"}
        spec.update(never if kind == "spread" else {"priority": rng.choice([0, 0, 10])})
    return {"cpu": rng.choice(["500m", "1", "1", "1500m", "2", "3"]), **spec}


def random_cluster(seed, nodes=(3, 9), fill=(0.5, 1.6), is_plain=False, has_priorities=True):
    """Returns nodes that each run a DaemonSet's pod, and workloads whose pods are all bound.

    `nodes` bounds the number of nodes, and `fill` scales the number of workloads for each node.
    """
    rng = random.Random(seed)
    objects = [random_node(rng, number, is_plain) for number in range(rng.randint(*nodes))]
    objects += [daemon_pod_on(key_of(machine), 10 * has_priorities) for machine in objects]
    checker = PlanChecker(objects)
    for number in range(max(1, round(len(checker.nodes) * rng.uniform(*fill) / 2))):
        template = random_template(rng, f"app{number}", is_plain, has_priorities)
        for task in (replica(f"app{number}", i, template) for i in range(rng.randint(2, 6))):
            feasible = [name for name in checker.nodes if checker.fits(task, name)]
            if feasible:
                checker.pods[key_of(task)] = task
                checker.where[key_of(task)] = task["spec"]["nodeName"] = rng.choice(feasible)
                objects.append(task)
    return objects


def with_new_nodes(objects, added):
    """Returns the objects plus the nodes that `size` or a fix lists in `added`.

    Each new node is a copy of a node of the cluster, and runs the DaemonSet's pod.
    """
    nodes = PlanChecker(objects).nodes
    more = []
    for entry in added:
        made = copy.deepcopy(nodes[entry["like"]])
        made["metadata"]["name"] = made["metadata"]["labels"][HOST] = entry["node"]
        made["metadata"]["labels"].update(entry["labels"])
        made["spec"].pop("unschedulable", None)
        for resource, value in entry["resources"].items():
            made["status"]["allocatable"][resource] = (
                f"{value}m" if resource == "cpu" else str(value)
            )
        more += [made, daemon_pod_on(entry["node"])]
    return objects + more
