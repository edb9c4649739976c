"""Judges plans with none of stowplan's code, and makes random clusters within the rules it knows:
CPU and memory, cordons, taints, node selectors, anti-affinity by host and a hard spread by zone."""

import collections
import copy
import random

from support.kube import (
    HOST,
    REQUIRED,
    ZONE,
    agent_on,
    avoid,
    key_of,
    node,
    owner_kind,
    replica,
    zone_spread,
)

UNITS = {"m": 0.001, "Mi": 2**20, "Gi": 2**30}


def amount(text):
    unit = next((unit for unit in UNITS if text.endswith(unit)), "")
    return round(float(text.removesuffix(unit)) * UNITS.get(unit, 1) * 1000)


def app_of(task):
    return task["metadata"].get("labels", {}).get("app")


def request(task, resource):
    return amount(task["spec"]["containers"][0]["resources"]["requests"].get(resource, "0"))


def repels(task, other):
    terms = task["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, [])
    return any(term["labelSelector"]["matchLabels"]["app"] == app_of(other) for term in terms)


def selects(task, machine):
    return task["spec"].get("nodeSelector", {}).items() <= machine["metadata"]["labels"].items()


class Referee:
    def __init__(self, objects):
        self.nodes = {key_of(obj): obj for obj in objects if obj["kind"] == "Node"}
        self.pods = {key_of(obj): obj for obj in objects if obj["kind"] == "Pod"}
        self.where = {name: task["spec"].get("nodeName") for name, task in self.pods.items()}
        self.closed = set()

    def on(self, name):
        return [self.pods[task] for task, where in self.where.items() if where == name]

    def is_skewed(self, task, machine):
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
            and not any(repels(task, other) or repels(other, task) for other in others)
            and not (
                any(spread["whenUnsatisfiable"] == "DoNotSchedule" for spread in spreads)
                and self.is_skewed(task, machine)
            )
        )

    def take_away(self, names, deleted=False):
        """Returns the pods that need another node."""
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
        """Fails unless there is an order in which each pod fits where the plan puts it."""
        moves = {entry["task"]: entry["node"] for entry in plan["placed"]}
        for victim in plan["evicted"]:
            assert self.where[victim["task"]] == victim["node"], victim
            ranks = [self.pods[victim[key]]["spec"].get("priority", 0) for key in ("task", "for")]
            assert ranks[0] < ranks[1], victim
            self.where[victim["task"]] = None
            if victim["moved_to"]:
                moves[victim["task"]] = victim["moved_to"]
        assert not any(self.where[task] for task in moves), moves
        while moves:
            ready = [task for task, name in moves.items() if self.fits(self.pods[task], name)]
            assert ready, f"none of these fits: {moves}"
            self.where[ready[0]] = moves.pop(ready[0])

    def can_place(self, tasks):
        """By trying every way, in the order given. It changes nothing."""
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


def random_template(rng, app, is_plain=False, has_ranks=True):
    spec = {"requests": {"memory": f"{rng.choice([1, 1, 2, 6])}Gi"}}
    kind = "plain" if is_plain else rng.choice(["plain", "plain", "apart", "spread", "choosy"])
    if kind == "apart":
        spec["affinity"] = avoid(app, HOST)
    if kind == "choosy":
        spec["nodeSelector"] = {"disk": rng.choice(["ssd", "hdd"])}
    if kind == "spread":
        spec["topologySpreadConstraints"] = zone_spread(app)
    if has_ranks and not is_plain:
        # One that spreads is never a victim, which would make its counts depend on the order.
        never = {"priority": 2 * 10**9, "preemptionPolicy": "Never"}
        spec.update(never if kind == "spread" else {"priority": rng.choice([0, 0, 10])})
    return {"cpu": rng.choice(["500m", "1", "1", "1500m", "2", "3"]), **spec}


def random_cluster(seed, nodes=(3, 9), fill=(0.5, 1.6), is_plain=False, has_ranks=True):
    """Nodes with an agent each, and about `fill` workloads a node, all of whose pods run."""
    rng = random.Random(seed)
    objects = [random_node(rng, number, is_plain) for number in range(rng.randint(*nodes))]
    objects += [agent_on(key_of(machine), 10 * has_ranks) for machine in objects]
    referee = Referee(objects)
    for number in range(max(1, round(len(referee.nodes) * rng.uniform(*fill) / 2))):
        template = random_template(rng, f"app{number}", is_plain, has_ranks)
        for task in (replica(f"app{number}", i, template) for i in range(rng.randint(2, 6))):
            room = [name for name in referee.nodes if referee.fits(task, name)]
            if room:
                referee.pods[key_of(task)] = task
                referee.where[key_of(task)] = task["spec"]["nodeName"] = rng.choice(room)
                objects.append(task)
    return objects


def with_new_nodes(objects, added):
    """As `size` and a fix list them. Each is like a node of the cluster, and gets its agent."""
    nodes = Referee(objects).nodes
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
        more += [made, agent_on(entry["node"])]
    return objects + more
