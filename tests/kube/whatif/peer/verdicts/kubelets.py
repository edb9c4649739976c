"""Simulates kubelets, and what the node controller does when a kubelet dies.

A pod starts once its disks are attached to its node, and runs until it is deleted. A dead kubelet
does nothing, so its pods stay Terminating and its disks stay in use.
"""

import time

from support.kube import UNREACHABLE, key_of, make, name_of
from control_plane import path_of
from .informer import has_ended, is_deleted, node_of
from .storage import DISK, disks_of

SHUTDOWN_SECONDS = 0.3
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
CRASHING_TAG, FINISHING_TAG = ":crashes", ":finishes"
WORKING_FINALIZER = "example.com/deregister"  # this module also simulates its controller


def timestamp(seconds_from_now=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))


def conditions(pod, is_ready):
    ready = {"status": str(is_ready), "lastTransitionTime": timestamp()}
    ours = [{"type": kind, **ready} for kind in ("Ready", "ContainersReady")]
    others = pod["status"].get("conditions", [])
    return [c for c in others if c["type"] not in ("Ready", "ContainersReady")] + ours


def status_of(pod, phase, state, restarts=0):
    is_ready = "running" in state
    common = {"state": state, "ready": is_ready, "restartCount": restarts, "imageID": ""}
    containers = [
        {"name": container["name"], "image": container["image"], **common}
        for container in pod["spec"]["containers"]
    ]
    return {
        "phase": phase,
        "startTime": pod["status"].get("startTime", timestamp()),
        "conditions": conditions(pod, is_ready),
        "containerStatuses": containers,
    }


def crashing(pod):
    return status_of(pod, "Running", {"waiting": {"reason": "CrashLoopBackOff"}}, restarts=9)


def exited(pod, code):
    state = {"terminated": {"exitCode": code, "finishedAt": timestamp()}}
    return status_of(pod, "Failed" if code else "Succeeded", state)


def attached_name(disk):
    return f"kubernetes.io/csi/{DISK}^{disk}"


class Kubelets:
    def __init__(self, plane, informer):
        self.plane, self.informer = plane, informer
        self.dead = set()
        self.handled = set()  # resourceVersions of pods that were already acted on

    def act(self):
        pods = self.informer.all("Pod")
        for node in self.informer.all("Node"):
            if name_of(node) not in self.dead:
                self._sync_node(node, [pod for pod in pods if node_of(pod) == name_of(node)])

    def _sync_node(self, node, pods):
        disks = {
            key_of(pod): set(map(attached_name, disks_of(pod, self.informer)))
            for pod in pods
            if not has_ended(pod)
        }
        in_use = sorted(set().union(*disks.values()))
        if in_use != node["status"].get("volumesInUse", []):
            self.plane.set_status(node, {"volumesInUse": in_use})
        taints = node["spec"].get("taints", [])
        if node["spec"].get("unschedulable") and CORDON not in taints:
            self.plane.patch(node, spec={"taints": [*taints, CORDON]})
        attached = {disk["name"] for disk in node["status"].get("volumesAttached", [])}
        for pod in pods:
            if pod["metadata"]["resourceVersion"] in self.handled:
                continue
            if is_deleted(pod):
                self._stop(pod)
            elif pod["status"]["phase"] == "Pending":
                if disks[key_of(pod)] <= attached:
                    self._start(pod)

    def _report(self, pod, status):
        """Writes a pod's status, with its resourceVersion so that a newer pod of that name is
        safe.
        """
        version = pod["metadata"]["resourceVersion"]
        change = {"metadata": {"resourceVersion": version}, "status": status}
        self.plane.call("PATCH", path_of(pod) + "/status", change)
        self.handled.add(version)

    def _start(self, pod):
        image = pod["spec"]["containers"][0]["image"]
        if image.endswith(CRASHING_TAG):
            self._report(pod, crashing(pod))
        elif image.endswith(FINISHING_TAG):
            self._report(pod, exited(pod, 0))
        else:
            self._report(pod, status_of(pod, "Running", {"running": {"startedAt": timestamp()}}))

    def _stop(self, pod):
        metadata = pod["metadata"]
        finalizers = metadata.get("finalizers", [])
        if time.monotonic() < self.informer.deletions[metadata["uid"]][0] + SHUTDOWN_SECONDS:
            return
        if finalizers and not has_ended(pod):
            self._report(pod, exited(pod, 143))
        elif WORKING_FINALIZER in finalizers:
            rest = [name for name in finalizers if name != WORKING_FINALIZER]
            version = metadata["resourceVersion"]
            self.plane.patch(pod, metadata={"finalizers": rest, "resourceVersion": version})
        elif metadata["deletionGracePeriodSeconds"]:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self.plane.fetch("DELETE", path_of(pod), options)
            self.handled.add(metadata["resourceVersion"])

    def kill(self, names):
        """Makes the nodes unreachable, as the node controller does when its grace period ends."""
        self.dead |= set(names)
        unknown = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}
        unknown["lastTransitionTime"] = timestamp()
        nodes = [self.plane.set_status(make("Node", n), {"conditions": [unknown]}) for n in names]
        for effect in "NoSchedule", "NoExecute":
            for node in nodes:
                taints = node["spec"].setdefault("taints", [])
                taints.append({"key": UNREACHABLE, "effect": effect, "timeAdded": timestamp()})
                self.plane.patch(node, spec={"taints": taints})
            if effect == "NoSchedule":
                for pod in self.plane.items("Pod"):
                    if node_of(pod) in names:
                        self.plane.set_status(pod, {"conditions": conditions(pod, False)})

    def remove(self, names):
        """Deletes the nodes, as a cloud provider does when their machines are gone.

        The attach-detach controller would wait six minutes for their disks to be unmounted, and no
        flag shortens that wait. So the disks are reported as unmounted.
        """
        self.dead |= set(names)
        for name in names:
            self.plane.set_status(make("Node", name), {"volumesInUse": None})
            self.plane.delete(make("Node", name))
            self.plane.delete(make("CSINode", name))
