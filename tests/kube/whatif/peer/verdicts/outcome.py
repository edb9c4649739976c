"""Reads from the cluster whether workloads run, and says what stops those that do not."""

import collections

from support.kube import key_of, name_of
from control_plane import ApiError
from .informer import is_active, is_deleted, node_of, workload_of

WORKLOAD_KINDS = "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod"


def running_pods(cluster):
    """A pod whose containers crash has been started, which is all that an answer speaks of."""
    return [
        pod
        for pod in cluster.mirror.all("Pod")
        if pod["status"]["phase"] == "Running"
        and not is_deleted(pod)
        and node_of(pod) not in cluster.kubelets.dead
    ]


def rollout_fault(cluster, manifest):
    """How a workload falls short of running in full, at its newest revision; or None."""
    try:
        current = cluster.plane.get(manifest)
    except ApiError as error:
        return str(error)
    kind, spec, status = current["kind"], current["spec"], collections.Counter(current["status"])
    pods = [pod for pod in running_pods(cluster) if workload_of(pod) == key_of(manifest)]
    wanted = spec.get("replicas", spec.get("parallelism", 1))
    counts = {"running": len(pods)}
    if kind not in ("Job", "Pod"):
        if status["observedGeneration"] != current["metadata"]["generation"]:
            return f"{kind} {key_of(manifest)}: its controller has not acted on this generation"
    if kind == "Job" and status["completionTime"]:
        return None
    if kind == "DaemonSet":
        wanted = status["desiredNumberScheduled"]
        counts = {"running": status["numberReady"], "updated": status["updatedNumberScheduled"]}
    elif kind in ("Deployment", "StatefulSet"):
        counts.update(existing=status["replicas"], updated=status["updatedReplicas"])
    if set(counts.values()) == {wanted}:
        return None
    found = ", ".join(f"{count} {word}" for word, count in counts.items())
    return f"{kind} {key_of(manifest)} wants {wanted} pods: {found}"


def rollout_faults(cluster, manifests):
    workloads = (obj for obj in manifests if obj["kind"] in WORKLOAD_KINDS)
    return [fault for obj in workloads if (fault := rollout_fault(cluster, obj))]


def losses(cluster, needed):
    """`needed` counts, by workload, the pods that must run."""
    running = collections.Counter(map(workload_of, running_pods(cluster)))
    return [
        f"{key} had {count} pods and runs {running[key]}"
        for key, count in sorted(needed.items())
        if running[key] < count
    ]


def describe(pod, dead):
    words = [key_of(pod), pod["status"]["phase"]]
    if node_of(pod):
        words.append(f"on {node_of(pod)}" + " (dead)" * (node_of(pod) in dead))
    if is_deleted(pod):
        words.append(f"terminating, finalizers {pod['metadata'].get('finalizers', [])}")
    for condition in pod["status"].get("conditions", []):
        if condition["status"] == "False" and is_active(pod):
            words.append(condition.get("message", f"not {condition['type']}"))
    return ", ".join(words)


def warnings(cluster):
    """The newest warning of each reason about each object, and every preemption, as events."""
    newest = {}
    for namespace in cluster.namespaces():
        path = f"/api/v1/namespaces/{name_of(namespace)}/events"
        for event in cluster.plane.call("GET", path)["items"]:
            about, reason = event["involvedObject"], event["reason"]
            if event["type"] == "Warning" and reason != "FailedScheduling" or reason == "Preempted":
                newest[f"{about['kind']} {about['name']}: {reason}"] = event["message"]
    return [f"{subject}: {message}" for subject, message in newest.items()]


def account(cluster):
    """Lines for a person: where each pod ended, and what the components complained of."""
    pods = sorted(cluster.mirror.all("Pod"), key=key_of)
    return {
        "pods": [describe(pod, cluster.kubelets.dead) for pod in pods],
        "events": warnings(cluster),
    }
