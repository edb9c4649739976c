"""Reads from the cluster whether each workload runs, and describes what stops the others."""

import collections

from support.kube import key_of, name_of
from control_plane import ApiError
from .informer import is_active, is_deleted, node_of, workload_of

WORKLOAD_KINDS = "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod"


def running_pods(cluster):
    """Returns the pods that have started. A crashing pod counts, as a yes promises only a start."""
    return [
        pod
        for pod in cluster.informer.all("Pod")
        if pod["status"]["phase"] == "Running"
        and not is_deleted(pod)
        and node_of(pod) not in cluster.kubelets.dead
    ]


def rollout_problem(cluster, manifest):
    """Returns why a workload is not fully running at its newest revision, or None if it is."""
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


def rollout_problems(cluster, manifests):
    workloads = (obj for obj in manifests if obj["kind"] in WORKLOAD_KINDS)
    return [fault for obj in workloads if (fault := rollout_problem(cluster, obj))]


def losses(cluster, needed):
    """Describes each workload that runs fewer pods than `needed` gives for it."""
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
    """Returns the newest warning Event for each object and reason, and every preemption Event."""
    newest = {}
    for namespace in cluster.namespaces():
        path = f"/api/v1/namespaces/{name_of(namespace)}/events"
        for event in cluster.plane.call("GET", path)["items"]:
            about, reason = event["involvedObject"], event["reason"]
            if event["type"] == "Warning" and reason != "FailedScheduling" or reason == "Preempted":
                newest[f"{about['kind']} {about['name']}: {reason}"] = event["message"]
    return [f"{subject}: {message}" for subject, message in newest.items()]


def describe_cluster(cluster):
    """Returns readable lines that say where each pod ended and what the components warned of."""
    pods = sorted(cluster.informer.all("Pod"), key=key_of)
    return {
        "pods": [describe(pod, cluster.kubelets.dead) for pod in pods],
        "events": warnings(cluster),
    }
