"""Waits until a cluster has reached a goal, or has stopped changing without reaching it.

A quiet period proves nothing on a busy machine, or while a controller is backing off. So a cluster
that has not reached its goal counts as settled only when no operation is known to be in progress,
and a forced resync of every controller and the scheduler has changed nothing. Their metrics confirm
that the resync ran.
"""

import calendar
import collections
import re
import time

from support.kube import UNREACHABLE, key_of
from .cluster import ignoring_conflicts
from .informer import has_ended, is_active, is_deleted, node_of, workload_of
from .storage import PROVISIONER, disks_of

TIMEOUT_SECONDS = 300
PAUSE_SECONDS = 0.25  # quiet time before the slower checks are made
QUIET_ROUNDS = 2
JOB_BACKOFF_SECONDS = 10  # doubles with each pod that fails; no flag sets it
QUEUES = {
    "Deployment": "deployment",
    "ReplicaSet": "replicaset",
    "StatefulSet": "statefulset",
    "DaemonSet": "daemonset",
    "Job": "job",
    "PodDisruptionBudget": "disruption",
}
QUOTA_QUEUES = "resourcequota_primary", "resourcequota_priority"


def seconds_since(timestamp):
    return time.time() - calendar.timegm(time.strptime(timestamp, "%Y-%m-%dT%H:%M:%SZ"))


def tolerates_outage_for_ever(pod):
    """Returns whether the first matching toleration has no time limit. Taint eviction uses only
    that.
    """
    for toleration in pod["spec"].get("tolerations", []):
        if toleration.get("key", UNREACHABLE) == UNREACHABLE:
            if toleration.get("effect", "NoExecute") == "NoExecute":
                return "tolerationSeconds" not in toleration
    return False


def is_finished(job):
    return any(c["status"] == "True" for c in job["status"].get("conditions", []))


class Settling:
    def __init__(self, cluster):
        self.cluster, self.plane, self.informer = cluster, cluster.plane, cluster.informer
        self.deadline = time.monotonic() + TIMEOUT_SECONDS
        self.awaited = None

    def state(self):
        pods = {
            pod["metadata"]["uid"]: (
                node_of(pod) or pod["status"].get("nominatedNodeName"),
                bool(node_of(pod)),
                pod["status"]["phase"],
                is_deleted(pod),
            )
            for pod in self.informer.all("Pod")
        }
        claims = {key_of(c): c["status"] for c in self.informer.all("PersistentVolumeClaim")}
        return pods, claims, {key_of(a): a["status"] for a in self.informer.all("VolumeAttachment")}

    def step(self):
        if time.monotonic() > self.deadline:
            raise TimeoutError(f"the cluster does not settle; last awaited: {self.awaited}")
        self.informer.changed.clear()
        self.cluster.act()
        time.sleep(0.02)
        self.informer.changed.wait(0.1)

    def wait(self, what, check):
        self.awaited = what
        steps = 1
        while not check():
            for _ in range(min(steps, 5)):  # a check costs more than a step
                self.step()
            steps += 1

    def _is_disk_held(self, disk, pod):
        """Returns whether a pod on another node has the disk attached."""
        return any(
            node_of(other) not in (None, node_of(pod))
            and not has_ended(other)
            and disk in disks_of(other, self.informer)
            and (disk, node_of(other)) in self._attachments()
            for other in self.informer.all("Pod")
        )

    def _attachments(self):
        specs = (attachment["spec"] for attachment in self.informer.all("VolumeAttachment"))
        return {(spec["source"]["persistentVolumeName"], spec["nodeName"]) for spec in specs}

    def _in_progress_for(self, pod):
        """Returns the timer or simulated component that has yet to act on the pod, or None."""
        metadata, node = pod["metadata"], node_of(pod)
        if not node:
            is_tried = pod["status"].get("conditions") or not is_active(pod)
            return None if is_tried else "the scheduler"
        if not self.informer.get("Node", node):
            is_collected = metadata.get("deletionGracePeriodSeconds") == 0
            return None if is_collected else "the pod garbage collector"
        if node in self.cluster.kubelets.dead:
            # A quota stops counting a deleted pod one grace period after the pod's deadline.
            if is_deleted(pod):
                grace = metadata["deletionGracePeriodSeconds"]
                is_counted = seconds_since(metadata["deletionTimestamp"]) <= grace
                return "its grace period" if is_counted else None
            return None if tolerates_outage_for_ever(pod) else "its eviction"
        if is_deleted(pod):
            return "its kubelet" if metadata["deletionGracePeriodSeconds"] else None
        if pod["status"]["phase"] == "Pending":
            is_held = any(self._is_disk_held(disk, pod) for disk in disks_of(pod, self.informer))
            return None if is_held else "its disks"
        return None

    def in_progress(self):
        """Describes one operation that is still in progress, or returns None."""
        for pod in self.informer.all("Pod"):
            if what := self._in_progress_for(pod):
                return f"{key_of(pod)} waits for {what}"
        for claim in self.informer.all("PersistentVolumeClaim"):
            if PROVISIONER in claim["metadata"].get("annotations", {}):
                if claim["status"]["phase"] == "Pending":
                    return f"{key_of(claim)} waits for its volume"
        return None

    def is_job_backing_off(self):
        """Returns whether a Job is waiting to replace a failed pod.

        This counts pods, because the controller may not write the Job's status while it waits.
        """
        deletions = list(self.informer.deletions.values())
        for job in self.plane.items("Job") if deletions else []:
            times = [when for when, pod in deletions if workload_of(pod) == key_of(job)]
            pods = [pod for pod in self.informer.all("Pod") if workload_of(pod) == key_of(job)]
            waits_for_end = job["spec"]["podReplacementPolicy"] == "Failed"
            present = sum(not has_ended(pod) if waits_for_end else is_active(pod) for pod in pods)
            if times and present < job["spec"]["parallelism"] and not is_finished(job):
                if time.monotonic() < max(times) + JOB_BACKOFF_SECONDS * 2 ** (len(times) - 1) + 2:
                    return True
        return False

    def pause(self, seconds=PAUSE_SECONDS):
        """Returns once no operation is in progress and nothing has changed for `seconds`."""
        last, since = None, 0
        while True:
            self.step()
            state, self.awaited = self.state(), self.in_progress()
            if state != last or self.awaited:
                last, since = state, time.monotonic()
            elif time.monotonic() > since + seconds:
                return

    def _metric(self, port, *names):
        text = self.plane.fetch("GET", "/metrics", port=port).decode()
        found = (re.findall(rf'\n{name}{{\w+="(\w+)"}} (\S+)', text) for name in names)
        return [collections.Counter({k: float(v) for k, v in pairs}) for pairs in found]

    def _syncs(self):
        """Returns how many items were added to each work queue, and how many were processed."""
        names = "workqueue_adds_total", "workqueue_work_duration_seconds_count"
        return self._metric(self.plane.controllers_port, *names)

    def _await_syncs(self, before, touched):
        """Waits until the controllers have processed new work.

        `touched` maps a group of work queues to the number of items that they must process beyond
        the counts in `before`. A work queue does not count an item that it already holds.
        """

        def are_done():
            added, done = self._syncs()
            return all(
                sum(added[q] - before[q] for q in queues) >= count
                and all(added[q] == done[q] for q in queues)
                for queues, count in touched.items()
            )

        self.wait(f"the controllers to sync {touched}", are_done)

    def recount_quotas(self):
        """Makes the controller recount quota usage, by changing a limit and changing it back.

        Otherwise it recounts only every five minutes.
        """
        if quotas := self.plane.items("ResourceQuota"):
            for limit in "1", None:
                before = self._syncs()[1]
                for quota in quotas:
                    self.plane.patch(quota, spec={"hard": {"count/podtemplates": limit}})
                self._await_syncs(before, {QUOTA_QUEUES: len(quotas)})

    def resync_controllers(self, kinds=tuple(QUEUES)):
        """Relabels each object, which makes its controller sync it at once despite any backoff."""
        before, touched = None, {}
        for kind in kinds:
            objects = [o for o in self.plane.items(kind) if kind != "Job" or not is_finished(o)]
            touched[(QUEUES[kind],)] = len(objects)
            for obj in objects:
                before = before or self._syncs()[1]
                with ignoring_conflicts():
                    self.plane.patch(obj, metadata={"labels": {"synced": str(time.time_ns())}})
        if before:
            self._await_syncs(before, touched)

    def _unbound(self):
        return [pod for pod in self.informer.all("Pod") if not node_of(pod) and is_active(pod)]

    def _has_scheduler_given_up(self):
        (pending,) = self._metric(self.plane.scheduler_port, "scheduler_pending_pods")
        return pending["unschedulable"] == sum(pending.values()) == len(self._unbound())

    def _is_quiet_round(self, is_last):
        before = self.state()
        self.recount_quotas()
        self.resync_controllers()
        if is_last and self._unbound():
            self.cluster.start_scheduler()
        self.wait("the scheduler", self._has_scheduler_given_up)
        self.wait("the watches", self.informer.is_current)
        return self.state() == before and not self.in_progress()

    def run(self, is_reached, is_busy=lambda: False):
        """Waits until `is_reached` is true or never will be. `is_busy` reports other activity."""
        quiet_rounds = 0
        while quiet_rounds < QUIET_ROUNDS:
            self.pause()
            if is_reached() and self.informer.is_current():
                return
            if is_busy() or self.is_job_backing_off():
                quiet_rounds = 0
                self.pause(0.75)
            elif self._is_quiet_round(is_last=quiet_rounds == QUIET_ROUNDS - 1):
                quiet_rounds += 1
            else:
                quiet_rounds = 0
