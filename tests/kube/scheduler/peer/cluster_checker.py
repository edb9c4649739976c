"""Checks a live cluster without using any of stowplan's code. It knows the rules of test_faults.py.
"""

import collections

from support.kube import HOST, REQUIRED, ZONE


def milli_cpu(text):
    return int(text[:-1]) if text.endswith("m") else int(text) * 1000


def cpu_of(pod):
    return milli_cpu(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


def ports_of(pod):
    return {port["hostPort"] for port in pod["spec"]["containers"][0].get("ports", [])}


def has_anti_affinity_to(pod, other):
    terms = pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, [])
    assert all(term["topologyKey"] == HOST for term in terms)
    return any(t["labelSelector"]["matchLabels"] == other["metadata"]["labels"] for t in terms)


def violation(pod, node, others):
    """Returns the rule that the pod would break on this node beside `others`, or None."""
    tolerated = {toleration["key"] for toleration in pod["spec"].get("tolerations", [])}
    allocatable = node["status"]["allocatable"]
    if cpu_of(pod) and sum(map(cpu_of, [pod, *others])) > milli_cpu(allocatable["cpu"]):
        return "CPU"
    if len(others) >= int(allocatable["pods"]):
        return "the number of pods"
    if not pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items():
        return "the node selector"
    if any(taint["key"] not in tolerated for taint in node["spec"].get("taints", [])):
        return "a taint"
    if any(ports_of(pod) & ports_of(other) for other in others):
        return "a host port"
    if any(
        has_anti_affinity_to(pod, other) or has_anti_affinity_to(other, pod) for other in others
    ):
        return "anti-affinity"


class ClusterChecker:
    """Reads the cluster once, and reports what is wrong with it."""

    def __init__(self, plane):
        self.nodes = {node["metadata"]["name"]: node for node in plane.items("Node")}
        self.pods = plane.items("Pod")
        self.on = collections.defaultdict(list)
        for pod in self.pods:
            self.on[pod["spec"].get("nodeName")].append(pod)
        self.pending = self.on[None]

    def broken_rules(self):
        return [
            f"{pod['metadata']['name']} on {name} breaks {rule}"
            for name, node in self.nodes.items()
            for pod in self.on[name]
            if (rule := violation(pod, node, [p for p in self.on[name] if p is not pod]))
        ]

    def schedulable_but_pending(self):
        """Returns the pending pods that fit somewhere.

        Spreading is ignored here, because a pod that spreads always has some zone to go to.
        """
        return [
            pod["metadata"]["name"]
            for pod in self.pending
            if any(not violation(pod, node, self.on[name]) for name, node in self.nodes.items())
        ]

    def skew(self):
        counts = collections.Counter()
        for name, node in self.nodes.items():
            spreading = [pod for pod in self.on[name] if "topologySpreadConstraints" in pod["spec"]]
            counts[node["metadata"]["labels"][ZONE]] += len(spreading)
        return max(counts.values()) - min(counts.values())

    def wrong_conditions(self):
        """Returns the pods whose PodScheduled condition does not match whether they are bound."""

        def conditions_of(pod):
            conditions = pod["status"].get("conditions", [])
            return [(c["status"], c.get("reason")) for c in conditions]

        return [
            (pod["metadata"]["name"], conditions_of(pod))
            for pod in self.pods
            if conditions_of(pod)
            != [("True", None) if "nodeName" in pod["spec"] else ("False", "Unschedulable")]
        ]
