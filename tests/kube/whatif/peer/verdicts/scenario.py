"""Runs the scenario of one seed: builds a cluster, shrinks its nodes, injects faults, and asks.

The seed fixes the objects, but the real scheduler chooses where pods go. The free capacity and the
nodes in the question follow from that choice, so two runs of one seed can differ.
"""

import math
import time

from support.kube import ZONE, make, name_of
from control_plane import ApiError, wait_for
from .availability import Availability
from .choices import Choices
from .faults import Faults, pick_pod
from .informer import has_ended, node_of
from .kubelets import FINISHING_TAG
from .outcome import WORKLOAD_KINDS, describe_cluster, rollout_problems
from .proposals import Proposals
from .questions import Drain, Lose, Place
from .quotas import add_quota, amount
from .settling import Settling
from .setup import Setup
from .workloads import SUBJECT, Workloads, as_applied, template_of

NAMES = SUBJECT, "cart", "mail", "index"
BUDGETS = [
    {"maxUnavailable": 1},
    {"maxUnavailable": 1},
    {"maxUnavailable": 1},
    {"maxUnavailable": "50%"},
    {"maxUnavailable": 0},
    {"minAvailable": 1},
    {"minAvailable": 1},
    {"minAvailable": 2},
    {"minAvailable": "50%"},
]
SPARE_CPUS = {"tight": [0, 0.25, 0.5, 0.75, 1], "snug": [0.5, 1, 1.5, 2], "ample": [1.5, 2, 3, 4]}


def cpu_of(pod):
    """Returns an upper bound on the CPU that the pod requests."""
    spec = pod["spec"]
    containers = spec["containers"] + spec.get("initContainers", [])
    amounts = [c["resources"].get("requests", {}) for c in containers] + [spec.get("overhead", {})]
    return sum(amount(requests.get("cpu", "0")) for requests in amounts)


class Scenario:
    def __init__(self, cluster, seed):
        self.cluster, self.plane, self.seed = cluster, cluster.plane, seed
        self.rng = Choices(seed)
        self.command = self.rng.weighted({"place": 52, "drain": 26, "lose": 22}, "command")
        self.setup = Setup(self.rng, seed)
        self.applied = self._draw_workloads()
        self.finished = self._draw_finished_job() if self.rng.chance(0.08) else []
        self.history = []  # what went wrong before the dump, for a person to read

    @property
    def workloads(self):
        return [obj for obj in self.applied if obj["kind"] in WORKLOAD_KINDS]

    def _draw_workloads(self):
        workloads, objects = Workloads(self.rng, self.setup, is_proposed=False), []
        for index, name in enumerate(NAMES[: self.rng.randint(2, 4)]):
            namespace = self.setup.namespaces[index % len(self.setup.namespaces)]
            kind = None if index else self.rng.weighted({"Deployment": 5, "StatefulSet": 1}, "kind")
            objects += workloads.draw(name, namespace, kind)
        return objects

    def _draw_finished_job(self):
        workloads = Workloads(self.rng, self.setup, is_proposed=False)
        *needs, job = workloads.draw("migrate", self.setup.namespaces[0], "Job")
        template_of(job)["spec"]["containers"][0]["image"] = "migrate" + FINISHING_TAG
        job["spec"].update(parallelism=1, completions=1)
        return [*needs, job]

    def settle(self):
        manifests = self.applied + self.finished
        Settling(self.cluster).run(lambda: not rollout_problems(self.cluster, manifests))

    def _has_default_accounts(self):
        accounts = self.plane.items("ServiceAccount", "fieldSelector=metadata.name=default")
        return {obj["metadata"]["namespace"] for obj in accounts} >= set(self.setup.namespaces)

    def _add_injector(self):
        self.plane.create(self.cluster.webhook.configuration("injector", *self.setup.injector))

    def bring_up(self):
        setup, plane = self.setup, self.plane
        if setup.has_harmless_webhook:
            plane.create(self.cluster.webhook.configuration("identity", "always", "variable"))
        if setup.injector and not setup.is_injector_late:
            self._add_injector()
        for obj in setup.objects:
            plane.create(obj)
        wait_for("the default ServiceAccounts", self._has_default_accounts)
        Settling(self.cluster).pause()
        for manifest in self.applied + self.finished:
            try:
                plane.create(as_applied(manifest))
            except ApiError as error:
                if manifest["kind"] != "Pod":  # admission refuses a bare pod at once
                    raise
                self.history.append(str(error))
                self.applied.remove(manifest)
        self.settle()

    def tighten_nodes(self):
        """Shrinks each node to what its pods request, plus a random margin."""
        spares = SPARE_CPUS[self.rng.weighted({"tight": 1, "snug": 3, "ample": 6}, "room")]
        pods = [pod for pod in self.cluster.informer.all("Pod") if not has_ended(pod)]
        for name in self.setup.nodes:
            own = [pod for pod in pods if node_of(pod) == name]
            cpu = max(0.5, sum(map(cpu_of, own)) + self.rng.choice(spares))
            allocatable = {"cpu": f"{math.ceil(cpu * 20 - 1e-6) * 50}m"}
            if self.rng.chance(0.02):
                allocatable["pods"] = str(len(own) + 1)
            self.plane.set_status(
                make("Node", name), {"capacity": allocatable, "allocatable": allocatable}
            )

    def _add_budget(self, workload, suffix):
        app, namespace = name_of(workload), workload["metadata"]["namespace"]
        spec = {"selector": {"matchLabels": {"app": app}}, **self.rng.choice(BUDGETS)}
        if self.rng.chance(0.2):
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
        self.plane.create(make("PodDisruptionBudget", f"{app}-{suffix}", namespace, spec=spec))

    def add_policies(self):
        for obj in self.setup.late_objects:
            if obj["kind"] == "Namespace":
                self.plane.patch(obj, metadata=obj["metadata"])
            else:
                self.plane.create(obj)
        if self.setup.injector and self.setup.is_injector_late:
            time.sleep(1)  # timestamps are in whole seconds, and must show which came first
            self._add_injector()
            self.history.append("the injector was installed after the pods started")
        for namespace in self.setup.namespaces:
            names = ["quota"] * self.rng.chance(0.08, "quota") + ["second"] * self.rng.chance(0.03)
            for name in names:
                add_quota(self.plane, self.rng, namespace, name)
        for workload in self.workloads:
            first = ["budget"] * self.rng.chance(0.1, "budget")
            for suffix in first + ["second"] * self.rng.chance(0.08 * len(first)):
                self._add_budget(workload, suffix)

    def inject_faults(self):
        self.injected_faults = Faults(self.cluster, self.rng, self.setup, self.applied)
        self.history += self.injected_faults.inject(is_proposal_next=self.command == "place")
        settling = Settling(self.cluster)
        settling.recount_quotas()
        settling.resync_controllers(["PodDisruptionBudget"])
        self.settle()

    def _pick_nodes(self):
        pod = pick_pod(
            self.cluster, self.rng, "ReplicaSet", "StatefulSet", "Job", "ServiceAccount", None
        )
        alive = [name for name in self.setup.nodes if name not in self.cluster.kubelets.dead]
        first = node_of(pod) if pod else alive[0]
        if self.command == "drain" and self.injected_faults.node and self.rng.chance(0.7):
            return [self.injected_faults.node]
        zones = {
            name_of(n): n["metadata"]["labels"][ZONE] for n in self.cluster.informer.all("Node")
        }
        zone = [name for name in alive if zones[name] == zones[first]]
        return (
            zone
            if self.rng.chance(0.15, "whole zone") and len(zone) < min(3, len(alive))
            else [first]
        )

    def draw_question(self):
        if self.command == "place":
            proposals = Proposals(self.rng, self.setup, self.applied)
            return Place(proposals.proposal(self.injected_faults.has_bad_revision))
        if self.command == "drain":
            return Drain(self._pick_nodes(), force=self.rng.chance(0.4))
        return Lose(self._pick_nodes(), deleted=self.rng.chance(0.35))

    def run(self):
        """Runs the scenario. Returns the dump, the proposal or None, and what happened."""
        self.cluster.begin(self.seed)
        self.bring_up()
        self.tighten_nodes()
        self.add_policies()
        self.inject_faults()
        question, dump = self.draw_question(), self.cluster.dump()
        availability = None if self.command == "place" else Availability(self.cluster, question)
        faults = question.carry_out(self.cluster)
        outcome = {
            "arguments": [*question.arguments, "-c", "cluster.json", *self.injected_faults.flags],
            "focus": self.rng.focus,
            "came_true": not faults,
            "faults": faults,
            "outages": availability and availability.outages(faults),
            "history": self.history,
            **describe_cluster(self.cluster),
        }
        return dump, question.proposal, outcome
