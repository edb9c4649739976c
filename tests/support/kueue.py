"""Builds Kueue's objects, and jobs for its queues. Quotas are of CPU unless a test says more."""

from support import Case, placed
from support.kube import HOST, READY, node, owned_by, pod, pod_spec, with_metadata, workload

PREFIX = "kueue.x-k8s.io/"
ROOMY = [node("roomy", "1000")]


def kueue(kind, name, namespace=None, version="v1beta2", **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": PREFIX + version, "kind": kind, "metadata": metadata, **fields}


def flavor(name="any", **spec):
    return kueue("ResourceFlavor", name, spec=spec)


def quotas(by_flavor, **limits):
    """Returns `resourceGroups` for a number of CPUs, or for a map from flavors to such numbers."""
    by_flavor = by_flavor if isinstance(by_flavor, dict) else {"any": by_flavor}
    flavors = [
        {"name": name, "resources": [{"name": "cpu", "nominalQuota": cpu, **limits}]}
        for name, cpu in by_flavor.items()
    ]
    return [{"coveredResources": ["cpu"], "flavors": flavors}]


def queue(name, by_flavor, limits=None, version="v1beta2", **spec):
    """Returns a ClusterQueue, and a LocalQueue of the same name."""
    spec = {"namespaceSelector": {}, "resourceGroups": quotas(by_flavor, **limits or {}), **spec}
    return [
        kueue("ClusterQueue", name, None, version, spec=spec),
        kueue("LocalQueue", name, "default", version, spec={"clusterQueue": name}),
    ]


def job(name, to, pods=1, cpu="1", priority_class=None, asks=None, **spec):
    """Returns a Job for a queue. `asks` holds its template's annotations, without their prefix."""
    made = workload("Job", name, template=pod_spec(cpu, **spec), parallelism=pods)
    annotations = {f"{PREFIX}podset-{key}": value for key, value in (asks or {}).items()}
    made["spec"]["template"]["metadata"]["annotations"] = annotations
    labels = {PREFIX + "queue-name": to, PREFIX + "priority-class": priority_class}
    return with_metadata(made, labels={key: value for key, value in labels.items() if value})


def waiting(name, to, pods=1, cpu="1", priority=0, second=0, **spec):
    """Returns a suspended Job and its Workload, which was created at this second."""
    made = job(name, to, pods, cpu, **spec)
    made["spec"]["suspend"] = True
    sets = [{"name": "main", "count": pods, "template": made["spec"]["template"]}]
    spec = {"queueName": to, "priority": priority, "podSets": sets}
    entry = kueue("Workload", f"job-{name}", "default", spec=spec)
    entry["metadata"]["creationTimestamp"] = f"2026-01-01T00:00:{second:02}Z"
    return [made, owned_by(entry, "Job", name)]


def admitted(name, to, cpu, priority=0, second=0, on="roomy", of="any", labels=None):
    """Returns a Job of one pod, its Workload and that pod. `labels` are those of the flavor."""
    made, entry = waiting(name, to, 1, str(cpu), priority, second)
    template = made["spec"]["template"]
    added = {**template["spec"], "nodeSelector": labels or {}}
    made["spec"].update(suspend=False, template={**template, "spec": added})
    assigned = {"name": "main", "flavors": {"cpu": of}, "resourceUsage": {"cpu": str(cpu)}}
    entry["status"] = {"admission": {"clusterQueue": to, "podSetAssignments": [assigned]}}
    member = pod(f"{name}-x", str(cpu), owner=("Job", name), nodeName=on, nodeSelector=labels or {})
    return [made, entry, {**member, "status": READY}]


def in_domains(name, to, nodes, asks, level=HOST, second=0, **spec):
    """Returns an admitted Job of the flavor "net", its Workload, and a pod on each of the nodes."""
    made, entry = waiting(name, to, len(nodes), priority=-1, second=second, **spec)
    made["spec"]["suspend"] = False
    entry["spec"]["podSets"][0]["topologyRequest"] = asks
    usage = {"flavors": {"cpu": "net"}, "resourceUsage": {"cpu": len(nodes)}}
    assigned = {"name": "main", **usage, "topologyAssignment": {"levels": [level]}}
    entry["status"] = {"admission": {"clusterQueue": to, "podSetAssignments": [assigned]}}
    pods = [
        pod(f"{name}-{i}", owner=("Job", name), nodeName=on, **spec) for i, on in enumerate(nodes)
    ]
    for member, on in zip(pods, nodes):
        member["spec"]["nodeSelector"] = {level: on if level == HOST else on[1]}
    return [made, entry, *({**member, "status": READY} for member in pods)]


def with_condition(objects, kind, status, reason, at="2026-02-01T00:00:00Z"):
    """Gives the last of the objects a condition, and returns them all."""
    condition = {"type": kind, "status": status, "reason": reason, "lastTransitionTime": at}
    objects[-1].setdefault("status", {}).setdefault("conditions", []).append(condition)
    return objects


def started(result):
    """Returns the names of the jobs that have a placed pod."""
    return {task.split("/")[1].rsplit("-", 1)[0] for task in placed(result)}


class KueueCase(Case):
    def admit(self, objects, proposal=None, nodes=ROOMY, flags=()):
        return self.place([*nodes, flavor(), *objects], proposal, flags=flags)
