"""Checks each bind against the state of the cluster in which the scheduler decided on it.

Binds reach the API server in a different order than they were decided in, and pods are deleted in
between. So this module rebuilds that state from the server's changes up to a resourceVersion, plus
the pods that the scheduler had assumed onto nodes and not yet seen bound. It then asks `stowplan
why`, which sched/plugins/peer/test_differential.py compares with kube-scheduler.
"""

import json
import re
import subprocess
from typing import NamedTuple

from support import answer
from support.kube import key_of
from control_plane import KINDS, wait_for

CHANGING_KINDS = ["Pod", "Node", "PersistentVolume", "PersistentVolumeClaim"]
SCHEDULER_LOGGING = "--vmodule=schedule_one=3,binder=4"
ATTEMPT = "Attempting to schedule pod"


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


class Bind(NamedTuple):
    pending: dict  # the pod as it was just before the bind
    node: str
    version: int


class History:
    """Records every change to pods, nodes, volumes and claims from now on. Use it in a `with`."""

    def __init__(self, plane, folder):
        self.plane, self.folder = plane, folder
        self.first, self.watches, self.events = {}, [], []
        (folder / "state").mkdir()
        for kind, (prefix, plural) in KINDS.items():
            if "volcano" in prefix or kind in ("Event", "Lease"):
                continue
            listed = plane.raw_list(kind)
            (folder / "state" / f"{kind}.json").write_bytes(listed)
            if kind in CHANGING_KINDS:
                self.follow(kind, f"/{prefix}/{plural}", json.loads(listed))

    def follow(self, kind, path, listed):
        self.first[kind] = {key_of(item): {"kind": kind, **item} for item in listed["items"]}
        command = [self.plane.peers / "kubectl", f"--kubeconfig={self.plane.kubeconfig}", "get"]
        command.append(f"--raw={path}?watch=1&resourceVersion={version_of(listed)}")
        with open(self.folder / f"{kind}.watch", "wb") as out:
            self.watches.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for watch in self.watches:
            watch.kill()
            watch.wait()

    def catch_up(self):
        def has_caught_up():
            texts = [(self.folder / f"{kind}.watch").read_text() for kind in CHANGING_KINDS]
            events = [json.loads(line) for text in texts for line in text.split("\n")[:-1]]
            self.events = sorted((version_of(e["object"]), e["type"], e["object"]) for e in events)
            return all(
                sorted(map(version_of, self.at(kind).values()))
                == sorted(map(version_of, self.plane.items(kind)))
                for kind in CHANGING_KINDS
            )

        wait_for("the watches to catch up", has_caught_up)

    def at(self, kind, version=float("inf")):
        """Returns the objects of a kind as they were at a resourceVersion, by key."""
        objects = dict(self.first[kind])
        for changed, change, obj in self.events:
            if changed <= version and obj["kind"] == kind:
                objects[key_of(obj)] = obj
                if change == "DELETED":
                    del objects[key_of(obj)]
        return objects

    def pod_events(self):
        return [event for event in self.events if event[2]["kind"] == "Pod"]

    def binds(self):
        last, binds = dict(self.first["Pod"]), {}
        for version, _, pod in self.pod_events():
            before, last[key_of(pod)] = last.get(key_of(pod), pod), pod
            if "nodeName" in pod["spec"] and "nodeName" not in before["spec"]:
                binds[key_of(pod)] = Bind(before, pod["spec"]["nodeName"], version)
        return binds

    def violations(self, bind, version, assumed=()):
        """Returns the reasons why the pod did not fit its node at `version`.

        `assumed` has pairs of a pod and its node, to be counted as bound. Nodes, volumes and claims
        are taken as they were at the time of the bind, because volume binding is only final then.
        """
        pods = {key: p for key, p in self.at("Pod", version).items() if "nodeName" in p["spec"]}
        for pod, node in assumed:
            pods.setdefault(key_of(pod), {**pod, "spec": {**pod["spec"], "nodeName": node}})
        pods[key_of(bind.pending)] = {**bind.pending, "status": {}}
        for kind in CHANGING_KINDS:
            objects = pods if kind == "Pod" else self.at(kind, bind.version)
            listed = {"apiVersion": "v1", "kind": f"{kind}List", "items": list(objects.values())}
            (self.folder / "state" / f"{kind}.json").write_text(json.dumps(listed))
        result = answer(
            "why", key_of(bind.pending), "-c", self.folder / "state", "--kubernetes-version=1.34"
        )
        (row,) = [row for row in result["nodes"] if row["node"] == bind.node]
        return [] if row["feasible"] else row.get("reasons") or [result["message"]]


def check_stowplan_binds(history, log):
    """Maps each pod that stowplan bound to the reasons why it did not fit, if there are any.

    With --verbose, `log` has each decision in order, with the resourceVersion of the pods that the
    daemon had seen. The server's history must agree with the log.
    """
    binds, assumed, decisions = history.binds(), {}, {}
    for entry in log:
        if entry["msg"] == "gave up a node":
            assumed.pop(entry["pod"], None)
        if entry["msg"] != "chose a node":
            continue
        key, node, version = entry["pod"], entry["node"], entry["pods_version"]
        pods = history.at("Pod", version)
        # A bind names one version of its pod, so a pod that has changed no longer counts as
        # assumed.
        others = [(p, n) for k, (p, n) in assumed.items() if k != key and pods.get(k) == p]
        assumed[key] = pods[key], node
        decisions[key] = version, others
    for key, bind in binds.items():
        assert assumed.get(key) == (bind.pending, bind.node), f"{key} was not bound as decided"
    return {key: history.violations(bind, *decisions[key]) for key, bind in binds.items()}


def check_kube_scheduler_binds(history, log):
    """Maps each pod that kube-scheduler bound to the reasons why it did not fit, if there are any.

    With SCHEDULER_LOGGING, its log has the order of its decisions but not the resourceVersion that
    each one saw. So a bind passes if it fits at any version since the pod was created.
    """
    binds, events, assumed, seen = history.binds(), history.pod_events(), {}, {}
    created = {key_of(pod): (version, pod) for version, change, pod in events if change == "ADDED"}
    steps = re.findall(r'\] "([^"]+)".* pod="([^"]+)"(?:.* node="([^"]+)")?', log)
    last_attempt = {key: i for i, (step, key, _) in enumerate(steps) if step == ATTEMPT}
    for i, (step, key, node) in enumerate(steps):
        if step in (ATTEMPT, "Error scheduling pod; retrying"):
            assumed.pop(key, None)
        if step == "AssumePodVolumes":
            assumed[key] = node
        elif key in binds and last_attempt.get(key) == i:
            seen[key] = dict(assumed)
            assumed[key] = binds[key].node

    # Spreading stops counting a pod as soon as it is terminating, as a victim of preemption is.
    departures = [
        version
        for version, change, pod in events
        if change == "DELETED" or "deletionTimestamp" in pod["metadata"]
    ]

    def violations(key):
        bind, start = binds[key], created[key][0]
        changes = [version for version in departures if start < version < bind.version]
        for version in [*reversed(changes), start]:
            others = [
                (created[other][1], node)
                for other, node in seen[key].items()
                if other not in binds or binds[other].version > version
            ]
            if not (reasons := history.violations(bind, version, others)):
                break
        return reasons

    return {key: violations(key) for key in seen}
