"""Injects faults into a running cluster before it is dumped."""

from support.kube import make, name_of, owner_kind
from .informer import node_of
from .kubelets import CRASHING_TAG, crashing, timestamp
from .outcome import WORKLOAD_KINDS, running_pods
from .settling import Settling
from .workloads import SUBJECT, as_applied, template_of

DAY_SECONDS = 86400


def pick_pod(cluster, rng, *owner_kinds):
    """Returns a running pod with one of these owners, from the SUBJECT workload if possible."""
    pods = [pod for pod in running_pods(cluster) if owner_kind(pod) in owner_kinds]
    pods = [pod for pod in pods if pod["metadata"]["labels"]["app"] == SUBJECT] or pods
    return rng.choice(sorted(pods, key=name_of)) if pods else None


class Faults:
    """Each fault is a method. It returns a description, or None if it found nothing to act on."""

    def __init__(self, cluster, rng, setup, applied):
        self.cluster, self.plane, self.rng = cluster, cluster.plane, rng
        self.setup, self.applied = setup, applied
        self.subject = next(obj for obj in applied if obj["kind"] in WORKLOAD_KINDS)
        self.node = None  # a node that a fault made interesting to drain
        self.flags = []  # extra flags for stowplan
        self.has_bad_revision = False

    def _apply_again(self, workload):
        applied = as_applied(workload)
        self.plane.patch(workload, metadata=applied["metadata"], spec=applied["spec"])

    def crash_pod(self):
        """Makes one pod crash. Its template is unchanged, so a replacement is healthy."""
        if pod := pick_pod(self.cluster, self.rng, "StatefulSet", "ReplicaSet"):
            self.plane.set_status(pod, crashing(pod))
            return f"{name_of(pod)} crashes"

    def release_bad_revision(self):
        if self.subject["kind"] in ("StatefulSet", "Deployment"):
            template_of(self.subject)["spec"]["containers"][0]["image"] = "app" + CRASHING_TAG
            self._apply_again(self.subject)
            self.has_bad_revision = True
            return f"{name_of(self.subject)} was given a revision that crashes"

    def delete_dependency(self):
        kinds = {"ServiceAccount": 1, "PriorityClass": 9 * bool(self.setup.priorities)}
        kinds["RuntimeClass"] = 9 * self.setup.has_runtime_class
        kind = self.rng.weighted(kinds, "dependency")
        if choices := [obj for obj in self.applied + self.setup.objects if obj["kind"] == kind]:
            self.plane.delete(obj := self.rng.choice(choices))
            return f"{kind} {name_of(obj)} was deleted"

    def scale_up(self):
        if choices := [obj for obj in self.applied if obj["kind"] == "Deployment"]:
            workload = self.rng.choice(choices)
            workload["spec"]["replicas"] += 3
            self._apply_again(workload)
            return f"{name_of(workload)} was scaled up by 3"

    def leave_finalizer(self):
        if pod := pick_pod(self.cluster, self.rng, "ReplicaSet", "StatefulSet"):
            self.plane.patch(pod, metadata={"finalizers": ["example.com/uninstalled"]})
            self.plane.delete(pod, grace_seconds=1)
            self.node, self.flags = node_of(pod), ["--now", timestamp(DAY_SECONDS)]
            return f"a finalizer has held {name_of(pod)} for a day"

    def cordon_node(self):
        name = self.rng.choice(self.setup.nodes)
        self.plane.patch(make("Node", name), spec={"unschedulable": True})
        return f"{name} was cordoned"

    def kill_kubelet(self):
        self.node = self.rng.choice(self.setup.nodes)
        self.cluster.kubelets.kill([self.node])
        return f"the kubelet of {self.node} died"

    def give_unknown_owner(self):
        namespace = self.subject["metadata"]["namespace"]
        owner = self.plane.get(make("ServiceAccount", "default", namespace))
        reference = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default"}
        reference.update(uid=owner["metadata"]["uid"], controller=True)
        self.plane.patch(self.subject, metadata={"ownerReferences": [reference]})
        return f"{name_of(self.subject)} has an owner that makes no pods"

    def inject(self, is_proposal_next):
        """Injects a random set of faults, and returns their descriptions."""
        probabilities = {
            self.crash_pod: (0.06, "crash"),
            self.release_bad_revision: (0.02, "bad revision"),
            self.delete_dependency: (0.03, "deleted"),
            self.scale_up: (0.05,),
            self.leave_finalizer: (0.02, "old finalizer"),
            self.cordon_node: (0.05,),
            self.kill_kubelet: (0.03, "dead kubelet"),
        }
        if self.subject["kind"] == "Pod":
            probabilities[self.give_unknown_owner] = (0.25,)
        drawn = [fault for fault in probabilities if self.rng.chance(*probabilities[fault])]
        if self.release_bad_revision in drawn and not is_proposal_next:
            drawn.remove(self.release_bad_revision)  # only a proposal would replace it
        descriptions = []
        for fault in drawn:
            if description := fault():
                descriptions.append(description)
                Settling(self.cluster).pause()
        return descriptions
