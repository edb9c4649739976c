"""Builds Kubernetes objects for the tests, and reads their fields."""

import copy

from control_plane import KINDS

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
UNREACHABLE = "node.kubernetes.io/unreachable"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def make(kind, name, namespace=None, labels=None, annotations=None, **fields):
    """Returns an object of any kind. The `fields` go at its top level, like `spec` and `status`."""
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {
        "apiVersion": KINDS[kind][0].split("/", 1)[1],
        "kind": kind,
        "metadata": {key: value for key, value in metadata.items() if value},
        **fields,
    }


def node(name, cpu="4", labels=None, extra=None, **spec):
    """Returns a Node with 16Gi of memory. `extra` adds or replaces allocatable resources."""
    resources = {"cpu": cpu, "memory": "16Gi", "pods": "110", **(extra or {})}
    status = {"capacity": resources, "allocatable": resources}
    return make("Node", name, labels={HOST: name, **(labels or {})}, spec=spec, status=status)


def pod_spec(cpu="1", image="app:1", requests=None, **spec):
    """Returns a pod spec with one container, which has no requests at all if `cpu` is None."""
    resources = {"requests": {"cpu": cpu, **(requests or {})}} if cpu else {}
    devices = {name: n for name, n in (requests or {}).items() if "/" in name or "huge" in name}
    if cpu and devices:
        resources["limits"] = devices
    return {"containers": [{"name": "app", "image": image, "resources": resources}], **spec}


def owned_by(obj, kind, name):
    """Gives the object a controller reference, and returns the object."""
    version = KINDS[kind][0].split("/", 1)[1]
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": True}
    obj["metadata"]["ownerReferences"] = [owner]
    return obj


def pod(name, cpu="1", labels=None, namespace="default", owner=None, **spec):
    """Returns a Pod. `owner` is the kind and the name of its controller."""
    made = make("Pod", name, namespace, labels, spec=pod_spec(cpu, **spec))
    return owned_by(made, *owner) if owner else made


def workload(kind, name, replicas=None, template=None, **spec):
    """Returns a workload whose pods have the label app=NAME. `template` is a pod spec."""
    labels = {"app": name}
    spec["template"] = {"metadata": {"labels": labels}, "spec": template or pod_spec()}
    if replicas is not None:
        spec["replicas"] = replicas
    if kind in ("Job", "CronJob"):
        spec["template"]["spec"] = {**spec["template"]["spec"], "restartPolicy": "Never"}
    else:
        spec["selector"] = labels if kind == "ReplicationController" else {"matchLabels": labels}
    if kind == "CronJob":
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    return make(kind, name, "default", spec=spec)


def priority_class(value, **fields):
    """Returns a PriorityClass that is named after its value, such as p5."""
    return make("PriorityClass", f"p{value}", value=value, **fields)


def anti_affinity(app, key=HOST, **term):
    """Returns a required anti-affinity to the pods with the label app=APP."""
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **term}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def claim_spec(size="1Gi", modes=("ReadWriteOnce",), **spec):
    return {"accessModes": list(modes), "resources": {"requests": {"storage": size}}, **spec}


def uses_claims(*names):
    """Returns the `volumes` of a pod spec that mounts these claims."""
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]


def zone_spread(app, **more):
    """Returns a hard constraint that spreads the pods of an app over zones."""
    selector = {"matchLabels": {"app": app}}
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    return [{**rule, "labelSelector": selector, **more}]


def daemon_pod_on(name, priority=10):
    """Returns the pod of a DaemonSet that runs on the named node."""
    spec = {"nodeName": name, "tolerations": [{"operator": "Exists"}], "priority": priority}
    return pod(f"agent-{name}", "250m", owner=("DaemonSet", "agent"), **spec)


def replica(app, number, template):
    """Returns a pod of the ReplicaSet APP-1. `template` holds keyword arguments for `pod`."""
    owner = "ReplicaSet", f"{app}-1"
    return pod(f"{app}-1-{number}", labels={"app": app}, owner=owner, **copy.deepcopy(template))


def budget(app, allowed=None, **spec):
    """Returns a PodDisruptionBudget for an app. It has a status only if `allowed` is given."""
    selector = {"matchLabels": {"app": app}}
    made = make("PodDisruptionBudget", app, "default", spec={"selector": selector, **spec})
    return made if allowed is None else {**made, "status": {"disruptionsAllowed": allowed}}


def zoned_nodes(*names, cpu="4"):
    """Returns nodes whose zones follow their first letters: a1 and a2 are in zone-a."""
    return [node(name, cpu, {ZONE: f"zone-{name[0]}"}) for name in names]


def running(app, *nodes, cpu="1", **spec):
    """Returns the replicas of an app, one bound to each of the nodes."""
    return [replica(app, i, {"cpu": cpu, "nodeName": n, **spec}) for i, n in enumerate(nodes)]


def volume_in(zone):
    """Returns a PersistentVolume in the zone, and the claim "data" that is bound to it."""
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    spec = {
        "capacity": {"storage": "1Gi"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    claim = make("PersistentVolumeClaim", "data", "default", None, bound)
    return [
        make("PersistentVolume", "pv", spec=spec),
        {**claim, "spec": claim_spec(volumeName="pv")},
    ]


def pending(app, count, cpu="1", **spec):
    """Returns replicas of an app that have no node yet."""
    return [replica(app, i, {"cpu": cpu, **spec}) for i in range(count)]


def core(kind, name, namespace="default", **fields):
    """Returns an object with the apiVersion v1, of a kind that `make` need not know."""
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        **fields,
    }


def quota(hard, used=None, **spec):
    return make(
        "ResourceQuota", "q", "default", spec={"hard": hard, **spec}, status={"used": used or {}}
    )


def namespace_enforcing(level, version=None):
    """Returns the default Namespace, with a Pod Security level enforced."""
    return make(
        "Namespace",
        "default",
        labels={ENFORCE_LABEL: level, **({f"{ENFORCE_LABEL}-version": version} if version else {})},
    )


def restricted_spec(context=None, container=None, **spec):
    """Returns a pod spec that meets the restricted Pod Security level.

    `context` overrides fields of the container's securityContext, and `container` other fields of
    the container.
    """
    made = pod_spec(**spec)
    made["containers"][0].update(
        securityContext={**RESTRICTED, **(context or {})}, **(container or {})
    )
    return made


def deployment(spec=None, name="web", replicas=1, **more):
    return workload("Deployment", name, replicas, spec, **more)


def with_metadata(obj, **metadata):
    return {**obj, "metadata": {**obj["metadata"], **metadata}}


def ours(name, cpu="1", **more):
    """Returns a Pod that names stowplan as its scheduler."""
    return pod(name, cpu, schedulerName="stowplan", **more)


def condition_of(stored, kind="PodScheduled"):
    return next((c for c in stored["status"].get("conditions", []) if c["type"] == kind), {})


def name_of(obj):
    return obj["metadata"]["name"]


def key_of(obj):
    """Returns NAMESPACE/NAME, or only the name of an object that has no namespace."""
    return "/".join(filter(None, [obj["metadata"].get("namespace"), name_of(obj)]))


def owner_kind(pod):
    return next((owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])), None)


def apply_patch(obj, patch, base=""):
    """Applies a JSON Patch (RFC 6902) in place, after cutting `base` from each path.

    Only the operations that stowplan's fixes use are supported.
    """
    for step in patch:
        *path, last = [
            part.replace("~1", "/").replace("~0", "~")
            for part in step["path"].removeprefix(base).split("/")[1:]
        ]
        parent = obj
        for part in path:
            parent = parent[int(part) if isinstance(parent, list) else part]
        key = int(last) if isinstance(parent, list) and last != "-" else last
        if step["op"] == "test":
            assert parent[key] == step["value"], step
        elif step["op"] == "remove":
            del parent[key]
        elif key == "-":
            parent.append(step["value"])
        else:
            parent[key] = copy.deepcopy(step["value"])
