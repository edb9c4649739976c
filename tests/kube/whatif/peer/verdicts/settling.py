"""Decides that a cluster has done all that it ever will.

Silence alone proves nothing on a busy machine, or while a controller backs off. So a cluster that
is short of its goal has settled only when nothing is known to be under way, and every controller
and the scheduler have been made to look again, have shown by their metrics that they did, and have
changed nothing.
"""

import calendar
import collections
import re
import time

from support.kube import UNREACHABLE, key_of
from .cluster import unless_overtaken
from .informer import has_ended, is_active, is_deleted, node_of, workload_of
from .storage import PROVISIONER, disks_of

PATIENCE_SECONDS = 300
PAUSE_SECONDS = 0.25  # of silence, before the slower checks are worth making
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
    """The taint eviction controller goes by the first toleration that matches."""
    for toleration in pod["spec"].get("tolerations", []):
        if toleration.get("key", UNREACHABLE) == UNREACHABLE:
            if toleration.get("effect", "NoExecute") == "NoExecute":
                return "tolerationSeconds" not in toleration
    return False


def is_finished(job):
    return any(c["status"] == "True" for c in job["status"].get("conditions", []))


class Settling:
    def __init__(self, cluster):
        self.cluster, self.plane, self.mirror = cluster, cluster.plane, cluster.mirror
        self.deadline = time.monotonic() + PATIENCE_SECONDS
        self.awaited = None

    def state(self):
        pods = {
            pod["metadata"]["uid"]: (
                node_of(pod) or pod["status"].get("nominatedNodeName"),
                bool(node_of(pod)),
                pod["status"]["phase"],
                is_deleted(pod),
            )
            for pod in self.mirror.all("Pod")
        }
        claims = {key_of(c): c["status"] for c in self.mirror.all("PersistentVolumeClaim")}
        return pods, claims, {key_of(a): a["status"] for a in self.mirror.all("VolumeAttachment")}

    def step(self):
        if time.monotonic() > self.deadline:
            raise TimeoutError(f"the cluster does not settle; last awaited: {self.awaited}")
        self.mirror.changed.clear()
        self.cluster.act()
        time.sleep(0.02)
        self.mirror.changed.wait(0.1)

    def wait(self, what, check):
        self.awaited = what
        steps = 1
        while not check():
            for _ in range(min(steps, 5)):  # a check costs more than a step
                self.step()
            steps += 1

    def _is_disk_held(self, disk, pod):
        return any(
            node_of(other) not in (None, node_of(pod))
            and not has_ended(other)
            and disk in disks_of(other, self.mirror)
            and (disk, node_of(other)) in self._attachments()
            for other in self.mirror.all("Pod")
        )

    def _attachments(self):
        specs = (attachment["spec"] for attachment in self.mirror.all("VolumeAttachment"))
        return {(spec["source"]["persistentVolumeName"], spec["nodeName"]) for spec in specs}

    def _under_way_for(self, pod):
        """What a timer or a scripted part is still going to do to a pod."""
        metadata, node = pod["metadata"], node_of(pod)
        if not node:
            is_tried = pod["status"].get("conditions") or not is_active(pod)
            return None if is_tried else "the scheduler"
        if not self.mirror.get("Node", node):
            is_collected = metadata.get("deletionGracePeriodSeconds") == 0
            return None if is_collected else "the pod garbage collector"
        if node in self.cluster.kubelets.dead:
            if is_deleted(pod):  # a quota stops counting it one grace period after its deadline
                grace = metadata["deletionGracePeriodSeconds"]
                is_counted = seconds_since(metadata["deletionTimestamp"]) <= grace
                return "its grace period" if is_counted else None
            return None if tolerates_outage_for_ever(pod) else "its eviction"
        if is_deleted(pod):
            return "its kubelet" if metadata["deletionGracePeriodSeconds"] else None
        if pod["status"]["phase"] == "Pending":
            is_held = any(self._is_disk_held(disk, pod) for disk in disks_of(pod, self.mirror))
            return None if is_held else "its disks"
        return None

    def under_way(self):
        for pod in self.mirror.all("Pod"):
            if what := self._under_way_for(pod):
                return f"{key_of(pod)} waits for {what}"
        for claim in self.mirror.all("PersistentVolumeClaim"):
            if PROVISIONER in claim["metadata"].get("annotations", {}):
                if claim["status"]["phase"] == "Pending":
                    return f"{key_of(claim)} waits for its volume"
        return None

    def is_job_backing_off(self):
        """Counts pods, since the controller may fail to write a Job's status while it waits."""
        deletions = list(self.mirror.deletions.values())
        for job in self.plane.items("Job") if deletions else []:
            times = [when for when, pod in deletions if workload_of(pod) == key_of(job)]
            pods = [pod for pod in self.mirror.all("Pod") if workload_of(pod) == key_of(job)]
            waits_for_end = job["spec"]["podReplacementPolicy"] == "Failed"
            present = sum(not has_ended(pod) if waits_for_end else is_active(pod) for pod in pods)
            if times and present < job["spec"]["parallelism"] and not is_finished(job):
                if time.monotonic() < max(times) + JOB_BACKOFF_SECONDS * 2 ** (len(times) - 1) + 2:
                    return True
        return False

    def pause(self, seconds=PAUSE_SECONDS):
        """Returns once nothing is under way, and nothing has changed for a while."""
        last, since = None, 0
        while True:
            self.step()
            state, self.awaited = self.state(), self.under_way()
            if state != last or self.awaited:
                last, since = state, time.monotonic()
            elif time.monotonic() > since + seconds:
                return

    def _metric(self, port, *names):
        text = self.plane.fetch("GET", "/metrics", port=port).decode()
        found = (re.findall(rf'\n{name}{{\w+="(\w+)"}} (\S+)', text) for name in names)
        return [collections.Counter({k: float(v) for k, v in pairs}) for pairs in found]

    def _syncs(self):
        """By work queue, how many items were added and how many are done."""
        names = "workqueue_adds_total", "workqueue_work_duration_seconds_count"
        return self._metric(self.plane.controllers_port, *names)

    def _await_syncs(self, before, touched):
        """`touched` has, for a group of queues, how many items they must do beyond those done
        `before`. A queue does not count an item again that it holds already."""

        def are_done():
            added, done = self._syncs()
            return all(
                sum(added[q] - before[q] for q in queues) >= count
                and all(added[q] == done[q] for q in queues)
                for queues, count in touched.items()
            )

        self.wait(f"the controllers to sync {touched}", are_done)

    def recount_quotas(self):
        """The controller counts again when the limits change, and otherwise every five minutes."""
        if quotas := self.plane.items("ResourceQuota"):
            for limit in "1", None:
                before = self._syncs()[1]
                for quota in quotas:
                    self.plane.patch(quota, spec={"hard": {"count/podtemplates": limit}})
                self._await_syncs(before, {QUOTA_QUEUES: len(quotas)})

    def resync_controllers(self, kinds=tuple(QUEUES)):
        """A change to an object has its controller sync it at once, whatever its backoff."""
        before, touched = None, {}
        for kind in kinds:
            objects = [o for o in self.plane.items(kind) if kind != "Job" or not is_finished(o)]
            touched[(QUEUES[kind],)] = len(objects)
            for obj in objects:
                before = before or self._syncs()[1]
                with unless_overtaken():
                    self.plane.patch(obj, metadata={"labels": {"synced": str(time.time_ns())}})
        if before:
            self._await_syncs(before, touched)

    def _unbound(self):
        return [pod for pod in self.mirror.all("Pod") if not node_of(pod) and is_active(pod)]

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
        self.wait("the watches", self.mirror.is_current)
        return self.state() == before and not self.under_way()

    def run(self, is_reached, is_busy=lambda: False):
        """Returns when the goal is reached or never will be. `is_busy` tells of other actors."""
        quiet_rounds = 0
        while quiet_rounds < QUIET_ROUNDS:
            self.pause()
            if is_reached() and self.mirror.is_current():
                return
            if is_busy() or self.is_job_backing_off():
                quiet_rounds = 0
                self.pause(0.75)
            elif self._is_quiet_round(is_last=quiet_rounds == QUIET_ROUNDS - 1):
                quiet_rounds += 1
            else:
                quiet_rounds = 0
