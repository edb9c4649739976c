"""Watches a real drain or loss, and reads whether each workload stayed available.

Whether a budget is met is read from the status that the real disruption controller writes.
"""

import collections

from support.kube import condition_of, key_of, owner_kind
from .informer import is_active, node_of, workload_of
from .outcome import running_pods
from .questions import Drain
from .settling import Settling, is_finished


def ready_pods(cluster):
    return [p for p in running_pods(cluster) if condition_of(p, "Ready").get("status") == "True"]


def count_ready(cluster):
    return collections.Counter(map(workload_of, ready_pods(cluster)))


def budget_statuses(cluster):
    """Returns the status of each budget, by the budget's key and its workload's."""
    statuses = {}
    for budget in cluster.plane.items("PodDisruptionBudget"):
        app = budget["spec"]["selector"]["matchLabels"]["app"]
        statuses[key_of(budget), f"{budget['metadata']['namespace']}/{app}"] = budget["status"]
    return statuses


def replica_counts(cluster):
    """Returns how many pods each workload has, or asks for if that is more."""
    counts = collections.Counter(map(workload_of, filter(is_active, cluster.informer.all("Pod"))))
    for kind in "Deployment", "StatefulSet", "ReplicaSet":
        for workload in cluster.plane.items(kind):
            counts[key_of(workload)] = max(counts[key_of(workload)], workload["spec"]["replicas"])
    return counts


class Availability:
    """Make this just before the question is carried out, and call `outages` afterwards."""

    def __init__(self, cluster, question):
        self.cluster, self.nodes = cluster, question.nodes
        self.is_drain = isinstance(question, Drain)
        # A DaemonSet needs no pod on a lost node, and --force gives up a pod with no controller.
        excused = ["DaemonSet", *[None] * (self.is_drain and question.force)]
        self.before = [pod for pod in ready_pods(cluster) if owner_kind(pod) not in excused]
        replicas = replica_counts(cluster)
        self.replicated = {
            workload_of(pod)
            for pod in self.before
            if owner_kind(pod) != "Job" and replicas[workload_of(pod)] > 1
        }
        self.budgets = budget_statuses(cluster)
        self.interrupted = set()
        cluster.informer.on_pod_change = self._observe

    def _observe(self):
        self.interrupted |= self.replicated - set(count_ready(self.cluster))

    def _without_a_pod_left(self):
        """Returns the replicated workloads of which no pod stayed ready throughout."""
        ready = {pod["metadata"]["uid"] for pod in ready_pods(self.cluster)}
        left = {workload_of(pod) for pod in self.before if pod["metadata"]["uid"] in ready}
        return self.replicated - left

    def _broken_budgets(self):
        Settling(self.cluster).resync_controllers(["PodDisruptionBudget"])
        judged = set(map(workload_of, self.before))
        return [
            f"{name} has {status['currentHealthy']} of {status['desiredHealthy']} healthy pods"
            for (name, workload), status in budget_statuses(self.cluster).items()
            if workload in judged
            and status["currentHealthy"]
            < min(status["desiredHealthy"], self.budgets[name, workload]["currentHealthy"])
        ]

    def _down_for_good(self):
        failed = {key_of(job) for job in self.cluster.plane.items("Job") if is_finished(job)}
        serving = set(count_ready(self.cluster)) - failed
        return set(map(workload_of, self.before)) - serving

    def outages(self, faults):
        """Describes what did not stay available. `faults` is what the question itself found.

        Returns None if only timing decided that. A drain without a budget may evict the last ready
        pod before or after the first replacement is ready.
        """
        self.cluster.informer.on_pod_change = None
        unguarded = self._without_a_pod_left() - {workload for _, workload in self.budgets}
        down = self.interrupted if self.is_drain else self._without_a_pod_left()
        found = [f"{key} had no ready pod left" for key in sorted(down)]
        found += [f"{key} is down" for key in sorted(self._down_for_good())]
        found += self._broken_budgets()
        if not self.is_drain:
            return found
        if any(fault.startswith("kubectl drain") for fault in faults):
            found.append("the drain does not finish")
        pods = self.cluster.informer.all("Pod")
        if any(node_of(p) in self.nodes and owner_kind(p) != "DaemonSet" for p in pods):
            found.append("a pod is left on a drained node")
        return None if unguarded and not found else found
