"""Builds KAI's Queues, PodGroups and Topologies, and pods and workloads that name it."""

from support import Case, answer
from support.kube import HOST, make, node, pod, pod_spec, workload

GPU = "nvidia.com/gpu"
QUEUE = "kai.scheduler/queue"
UNLIMITED = {"quota": -1, "limit": -1, "overQuotaWeight": 1}


def custom(version, kind, name, spec, **metadata):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def queue(name, quota=-1, limit=-1, weight=1, **spec):
    """Returns a Queue that bounds only GPUs."""
    gpu = {"quota": quota, "limit": limit, "overQuotaWeight": weight}
    resources = {"cpu": UNLIMITED, "memory": UNLIMITED, "gpu": gpu}
    return custom("scheduling.run.ai/v2", "Queue", name, {"resources": resources, **spec})


def hosts(gpus=4, **racks):
    """a=2 makes the nodes a-0 and a-1, in the rack a."""
    return [
        node(f"{rack}-{i}", "64", {"rack": rack}, {GPU: str(gpus)})
        for rack, size in racks.items()
        for i in range(size)
    ]


LEVELS = {"levels": [{"nodeLabel": "rack"}, {"nodeLabel": HOST}]}
NET = custom("kai.scheduler/v1alpha1", "Topology", "net", LEVELS)


def within(level, how="required"):
    return {"topologyConstraint": {"topology": "net", f"{how}TopologyLevel": level}}


def asks_for(level, how="required"):
    """Returns the annotations with which a workload asks for a level."""
    return {"kai.scheduler/topology": "net", f"kai.scheduler/topology-{how}-placement": level}


def spec(gpus, **more):
    return pod_spec(requests={GPU: str(gpus)}, schedulerName="kai-scheduler", **more)


def member(group_name, number, gpus, on=None, subgroup=None):
    labels = {"kai.scheduler/subgroup-name": subgroup} if subgroup else None
    made = make("Pod", f"{group_name}-{number}", "default", labels, {"pod-group-name": group_name})
    return {**made, "spec": spec(gpus, nodeName=on)}


def group(name, in_queue, **fields):
    fields["queue"] = in_queue
    return custom("scheduling.run.ai/v2alpha2", "PodGroup", name, fields, namespace="default")


def gang(name, in_queue, gpus, nodes, **fields):
    """Returns a PodGroup and a pod for each of `nodes`, in which None stands for a pending pod."""
    members = [member(name, i, gpus, on) for i, on in enumerate(nodes)]
    return [group(name, in_queue, **{"minMember": len(nodes), **fields}), *members]


def lone(name, in_queue, gpus, **labels):
    return {**pod(name, labels={QUEUE: in_queue, **labels}), "spec": spec(gpus)}


def queued(kind, in_queue, count, gpus, annotations=None, **labels):
    """Returns a workload named w, whose own labels name the queue."""
    counts = {"parallelism": count} if kind == "Job" else {"replicas": count}
    made = workload(kind, "w", template=spec(gpus), **counts)
    made["metadata"].update(labels={QUEUE: in_queue, **labels}, annotations=annotations or {})
    return made


class KaiCase(Case):
    def ask(self, *words, cluster, proposal=None):
        return answer(*words, *self.inputs(cluster, proposal))

    def verdict(self, cluster, proposal=None):
        return self.place(cluster, proposal)["verdict"]

    def evicted(self, cluster, proposal=None):
        """Returns the names of the evicted pods, once it is certain that none is in doubt."""
        result = self.place(cluster, proposal)
        self.assertEqual(result["unknown"], [])
        return sorted(each["task"].split("/")[1] for each in result["evicted"])
