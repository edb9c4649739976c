"""Defines the three questions. Each has stowplan's arguments, and really does what it asks about.

`carry_out` returns what went wrong, so an empty list means that the right answer is yes. Besides
what the question asks for, every workload must end with as many running pods as it had before.
"""

import collections
import json
import re
import subprocess

from support.kube import key_of, owner_kind
from control_plane import ApiError, path_of
from .informer import is_active, is_deleted, node_of, workload_of
from .outcome import WORKLOAD_KINDS, losses, rollout_problems, running_pods
from .settling import Settling


def must_run(cluster, nodes=(), may_be_lost=()):
    """Counts, by workload, the pods that must be running afterwards.

    These are the running pods and the active pods on `nodes`. A pod on `nodes` is left out if the
    kind of its owner is in `may_be_lost`.
    """
    leaving = [p for p in cluster.informer.all("Pod") if node_of(p) in nodes and is_active(p)]
    staying = [pod for pod in running_pods(cluster) if node_of(pod) not in nodes]
    kept = staying + [pod for pod in leaving if owner_kind(pod) not in may_be_lost]
    return collections.Counter(map(workload_of, kept))


class Place:
    def __init__(self, manifests):
        self.proposal = {"apiVersion": "v1", "kind": "List", "items": manifests}
        self.arguments = ["place", "-f", "proposal.json"]

    def carry_out(self, cluster):
        manifests, needed = self.proposal["items"], must_run(cluster)
        for manifest in manifests:
            if manifest["kind"] in WORKLOAD_KINDS:
                del needed[key_of(manifest)]
        flags = "--validate=false", "--openapi-patch=false"
        try:
            cluster.plane.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(self.proposal))
        except ApiError as error:
            lines = [line for line in str(error).splitlines() if not line.startswith(("Warn", "{"))]
            return ["kubectl apply: " + " ".join(line[:400] for line in lines)]

        def faults():
            return rollout_problems(cluster, manifests) + losses(cluster, needed)

        Settling(cluster).run(lambda: not faults())
        return faults()


class Lose:
    proposal = None

    def __init__(self, nodes, deleted):
        self.nodes, self.deleted = nodes, deleted
        self.arguments = ["lose", *nodes, *["--deleted"] * deleted]

    def carry_out(self, cluster):
        needed = must_run(cluster, self.nodes, ["DaemonSet"])
        (cluster.kubelets.remove if self.deleted else cluster.kubelets.kill)(self.nodes)
        settling = Settling(cluster)
        settling.wait("the watches", cluster.informer.is_current)
        settling.run(lambda: not losses(cluster, needed))
        return losses(cluster, needed)


class Drain:
    proposal = None

    def __init__(self, nodes, force):
        self.nodes, self.force = nodes, force
        self.arguments = ["drain", *nodes, *["--force"] * force]

    def _pods_to_evict(self, cluster):
        pods = cluster.informer.all("Pod")
        return [p for p in pods if node_of(p) in self.nodes and owner_kind(p) != "DaemonSet"]

    def _can_evict(self, cluster, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
        eviction["metadata"] = {key: pod["metadata"][key] for key in ("namespace", "name")}
        try:
            return bool(cluster.plane.call("POST", path_of(pod) + "/eviction?dryRun=All", eviction))
        except ApiError:
            return False

    def _can_progress(self, cluster, output, first_pods):
        """Returns false if kubectl is stuck on pods that are already deleted or cannot be
        evicted.
        """
        named = set(re.findall(r"^evicting pod (\S+)$", output, re.M))
        left = [p for p in self._pods_to_evict(cluster) if p["metadata"]["uid"] in first_pods]
        awaited = [pod for pod in left if key_of(pod) in named]
        return not awaited or any(
            not is_deleted(p) and self._can_evict(cluster, p) for p in awaited
        )

    def carry_out(self, cluster):
        needed = must_run(cluster, self.nodes, ["DaemonSet", *[None] * self.force])
        for pod in running_pods(cluster):
            if node_of(pod) in self.nodes and owner_kind(pod) == "DaemonSet":
                needed[workload_of(pod)] += 1  # a drain leaves this pod running
        first_pods = {pod["metadata"]["uid"] for pod in self._pods_to_evict(cluster)}
        flags = "--ignore-daemonsets", "--delete-emptydir-data"
        log = cluster.plane.log_of("drain")
        with log.open("w") as output:
            command = cluster.plane.kubectl_command(*self.arguments, *flags)
            kubectl = subprocess.Popen(command, stdout=output, stderr=output)

        def faults():
            found = [f"{key_of(pod)} is on {node_of(pod)}" for pod in self._pods_to_evict(cluster)]
            if kubectl.poll() != 0:
                errors = re.findall(r"^error.*", log.read_text(), re.M)
                ending = "hangs" if kubectl.poll() is None else "fails"
                found.insert(0, " ".join([f"kubectl drain {ending}", *errors[-1:]]))
            return found + losses(cluster, needed)

        def is_busy():
            return kubectl.poll() is None and self._can_progress(
                cluster, log.read_text(), first_pods
            )

        try:
            Settling(cluster).run(lambda: bool(kubectl.poll()) or not faults(), is_busy)
            return faults()
        finally:
            kubectl.kill()
            kubectl.wait()
