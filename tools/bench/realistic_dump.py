"""Writes a cluster from realistic_cluster.py to standard output as a Kubernetes dump, with one
object on each line.
"""

import argparse
import json
import sys
import time
from typing import Any, Iterator, Optional

from bench.realistic_cluster import GPU, POOLS, QUEUES, SHAPES, ZONES, Cluster, Node, Workload
from control_plane import Json

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
DRIVER = "ebs.csi.aws.com"
VOLCANO = "scheduling.volcano.sh/v1beta1"
PRIORITIES = {"batch": -10, "standard": 0, "important": 1000, "urgent": 100_000, "node": 1_000_000}
START = 1_767_225_600


def timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(START + seconds))


def make(version: str, kind: str, name: str, namespace: str = "", **body: Any) -> Json:
    metadata = {"name": name, "uid": f"{kind}-{name}".lower(), **body.pop("metadata", {})}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def owned_by(owner: Json) -> Json:
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}
    return {"ownerReferences": [{**reference, "controller": True}]}


def taints_of(pool: str) -> list[Json]:
    return (
        [] if pool == "general" else [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]
    )


def karpenter_labels(node: Node) -> dict[str, str]:
    """Names the EC2 instance type that has the node's size."""
    cores = (int(node.allocatable["cpu"].rstrip("m")) + 999) // 1000
    family = {"memory": "r6i", "gpu": "p4d"}.get(node.pool, "m6i")
    return {
        "karpenter.sh/nodepool": node.pool,
        "karpenter.sh/capacity-type": "spot" if node.pool == "spot" else "on-demand",
        "node.kubernetes.io/instance-type": f"{family}.{cores // 4}xlarge",
    }


def node_pool(name: str) -> Json:
    allowed = {
        "karpenter.sh/capacity-type": ["spot" if name == "spot" else "on-demand"],
        "karpenter.k8s.aws/instance-category": ["p"] if name == "gpu" else ["c", "m", "r"],
        "kubernetes.io/arch": ["amd64"],
        ZONE: ZONES,
    }
    spec = {
        "requirements": [{"key": k, "operator": "In", "values": v} for k, v in allowed.items()],
        "taints": taints_of(name),
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
    }
    template = {"metadata": {"labels": {"pool": name}}, "spec": spec}
    return make("karpenter.sh/v1", "NodePool", name, spec={"template": template})


class Dump:
    """Turns a Cluster into Kubernetes objects."""

    def __init__(self, cluster: Cluster, has_karpenter: bool = False) -> None:
        self.cluster = cluster
        self.has_karpenter = has_karpenter

    def objects(self) -> Iterator[Json]:
        workloads = [work for work in self.cluster.workloads if work.hosts]
        for name in sorted({work.namespace for work in workloads}):
            labels = {"kubernetes.io/metadata.name": name}
            yield make("v1", "Namespace", name, metadata={"labels": labels})
        for name, value in PRIORITIES.items():
            yield make("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
        yield make(
            "storage.k8s.io/v1",
            "StorageClass",
            "ssd",
            provisioner=DRIVER,
            volumeBindingMode="WaitForFirstConsumer",
        )
        yield make("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"attachRequired": True})
        if any(work.queue for work in workloads):
            yield from self.queues()
        if self.has_karpenter:
            yield from map(node_pool, POOLS)
        for node in self.cluster.nodes:
            yield from self.node(node)
        for work in workloads:
            yield from self.workload(work)

    def queues(self) -> Iterator[Json]:
        gpus = 2 * len(self.cluster.pool("gpu"))
        deserved = {GPU: str(gpus), "cpu": str(10 * gpus), "memory": f"{120_000 * gpus}Mi"}
        yield make(VOLCANO, "Queue", "default", spec={"weight": 1, "reclaimable": False})
        for name in QUEUES:
            yield make(VOLCANO, "Queue", name, spec={"weight": 1, "deserved": deserved})

    def node(self, node: Node) -> Iterator[Json]:
        labels = {
            HOST: node.name,
            ZONE: node.zone,
            "pool": node.pool,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "topology.kubernetes.io/region": "east",
            "node.kubernetes.io/instance-type": f"{node.pool}.{node.allocatable['cpu']}",
        }
        if self.has_karpenter:
            labels.update(karpenter_labels(node))
        status = {
            "capacity": node.allocatable,
            "allocatable": node.allocatable,
            "conditions": [
                {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp(86_400)}
            ],
        }
        largest = sorted(node.images.items(), key=lambda image: -image[1])[:50]
        status["images"] = [{"names": [name], "sizeBytes": size} for name, size in largest]
        yield make(
            "v1",
            "Node",
            node.name,
            metadata={"labels": labels},
            status=status,
            spec={} if node.pool == "general" else {"taints": taints_of(node.pool)},
        )
        driver = {
            "name": DRIVER,
            "nodeID": node.name,
            "allocatable": {"count": 25},
            "topologyKeys": [ZONE],
        }
        yield make("storage.k8s.io/v1", "CSINode", node.name, spec={"drivers": [driver]})

    def pod_spec(self, work: Workload) -> Json:
        requests = {"cpu": f"{work.cpu}m", "memory": f"{work.memory}Mi"}
        limits = {"memory": requests["memory"]}
        if work.gpus:
            requests[GPU] = limits[GPU] = str(work.gpus)
        containers = [
            {
                "name": "main",
                "image": work.image,
                "resources": {"requests": requests, "limits": limits},
            }
        ]
        if work.sidecar:
            containers.append(
                {
                    "name": "mesh",
                    "image": "registry.example.com/mesh:1.24",
                    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
                }
            )
        spec: Json = {
            "containers": containers,
            "priorityClassName": work.priority,
            "schedulerName": "volcano" if work.queue else "default-scheduler",
        }
        if work.kind == "DaemonSet":
            return {**spec, "tolerations": [{"operator": "Exists"}]}
        if work.kind in ("Job", "PodGroup"):
            spec["restartPolicy"] = "Never"
        spec["nodeSelector"] = {"pool": work.pool}
        spec["tolerations"] = [
            {
                "key": f"node.kubernetes.io/{state}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 300,
            }
            for state in ("not-ready", "unreachable")
        ]
        if work.pool != "general" and work.tolerates:
            spec["tolerations"].append(
                {
                    "key": "dedicated",
                    "operator": "Equal",
                    "value": work.pool,
                    "effect": "NoSchedule",
                }
            )
        selector = {"matchLabels": {"app": work.name}}
        if work.anti_affinity:
            term: Json = {"topologyKey": HOST, "labelSelector": selector}
            if work.anti_affinity == "preferred":
                term = {"weight": 100, "podAffinityTerm": term}
            key = f"{work.anti_affinity}DuringSchedulingIgnoredDuringExecution"
            spec["affinity"] = {"podAntiAffinity": {key: [term]}}
        if work.spread:
            action = "DoNotSchedule" if work.spread == "hard-spread" else "ScheduleAnyway"
            spec["topologySpreadConstraints"] = [
                {
                    "maxSkew": 1,
                    "topologyKey": ZONE,
                    "whenUnsatisfiable": action,
                    "labelSelector": selector,
                }
            ]
        return spec

    def controllers(self, work: Workload, labels: Json, spec: Json) -> list[Json]:
        """Returns the workload's controllers. The last one owns the pods."""
        count, names = len(work.hosts), (work.name, work.namespace)
        body: Json = {
            "selector": {"matchLabels": {"app": work.name}},
            "template": {"metadata": {"labels": dict(labels)}, "spec": spec},
        }
        if work.kind == "DaemonSet":
            return [make("apps/v1", "DaemonSet", *names, spec=body)]
        if work.kind in ("Job", "PodGroup"):
            job = make("batch/v1", "Job", *names, spec={**body, "parallelism": count})
            if not work.queue:
                return [job]
            group = make(
                VOLCANO,
                "PodGroup",
                *names,
                spec={"queue": work.queue, "minMember": count},
                status={"phase": "Running" if work.hosts[0] else "Pending"},
            )
            return [group, job]
        body["replicas"] = count
        if work.kind == "StatefulSet":
            claims = [{"metadata": {"name": "data"}, "spec": self.claim_spec()}]
            body.update(
                serviceName=work.name, podManagementPolicy="Parallel", volumeClaimTemplates=claims
            )
            return [make("apps/v1", "StatefulSet", *names, spec=body)]
        deployment = make("apps/v1", "Deployment", *names, spec=body)
        labels["pod-template-hash"] = digest = f"{work.image_bytes * 2654435761 % (1 << 36):09x}"
        selector = {"matchLabels": {"app": work.name, "pod-template-hash": digest}}
        template = {"metadata": {"labels": labels}, "spec": spec}
        return [
            deployment,
            make(
                "apps/v1",
                "ReplicaSet",
                f"{work.name}-{digest}",
                work.namespace,
                metadata={"labels": labels, **owned_by(deployment)},
                spec={"replicas": count, "selector": selector, "template": template},
            ),
        ]

    def workload(self, work: Workload) -> Iterator[Json]:
        labels = {"app": work.name, "team": work.namespace, "env": "prod"}
        names, selector = (work.name, work.namespace), {"app": work.name}
        spec = self.pod_spec(work)
        controllers = self.controllers(work, labels, spec)
        yield from controllers
        if work.service:
            yield make(
                "v1", "Service", *names, spec={"selector": selector, "ports": [{"port": 80}]}
            )
        count, running = len(work.hosts), sum(host is not None for host in work.hosts)
        if work.budget and running == count:
            allowed = -(-count // 4)
            yield make(
                "policy/v1",
                "PodDisruptionBudget",
                *names,
                spec={"selector": {"matchLabels": selector}, "maxUnavailable": "25%"},
                status={
                    "disruptionsAllowed": allowed,
                    "currentHealthy": count,
                    "desiredHealthy": count - allowed,
                    "expectedPods": count,
                },
            )
        if work.autoscaler:
            target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": work.name}
            yield make(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                *names,
                spec={"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 2 * count},
            )
        for index, host in enumerate(work.hosts):
            yield from self.pod(work, controllers[-1], labels, spec, index, host)

    def pod(
        self,
        work: Workload,
        owner: Json,
        labels: Json,
        template: Json,
        index: int,
        host: Optional[Node],
    ) -> Iterator[Json]:
        name = f"{owner['metadata']['name']}-{index}"
        # Pending pods are the youngest, and the workloads' arrivals overlap.
        born = work.image_bytes % 80_000 if host else 86_000 + work.image_bytes % 60 + index // 4
        metadata = {"labels": labels, "creationTimestamp": timestamp(born), **owned_by(owner)}
        spec: Json = {**template, "priority": PRIORITIES[work.priority]}
        status: Json = {"phase": "Pending"}
        if host:
            spec["nodeName"] = host.name
            status = {
                "phase": "Running",
                "startTime": timestamp(born),
                "conditions": [{"type": "Ready", "status": "True"}],
            }
        if work.queue:
            metadata["annotations"] = {"scheduling.k8s.io/group-name": work.name}
        if work.kind == "StatefulSet":
            metadata["labels"] = {**labels, "statefulset.kubernetes.io/pod-name": name}
            claim = f"data-{name}"
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
            yield from self.volume(claim, work.namespace, host)
        yield make("v1", "Pod", name, work.namespace, metadata=metadata, spec=spec, status=status)

    @staticmethod
    def claim_spec() -> Json:
        return {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "ssd",
            "resources": {"requests": {"storage": "50Gi"}},
        }

    def volume(self, claim: str, namespace: str, host: Optional[Node]) -> Iterator[Json]:
        if not host:
            yield make(
                "v1",
                "PersistentVolumeClaim",
                claim,
                namespace,
                spec=self.claim_spec(),
                status={"phase": "Pending"},
            )
            return
        name = f"pv-{claim}"
        yield make(
            "v1",
            "PersistentVolumeClaim",
            claim,
            namespace,
            status={"phase": "Bound"},
            metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            spec={**self.claim_spec(), "volumeName": name},
        )
        in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [host.zone]}]}
        yield make(
            "v1",
            "PersistentVolume",
            name,
            status={"phase": "Bound"},
            spec={
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": "ssd",
                "capacity": {"storage": "50Gi"},
                "csi": {"driver": DRIVER, "volumeHandle": name},
                "claimRef": {"name": claim, "namespace": namespace},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
            },
        )


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.realistic_dump", description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--shape", choices=SHAPES, default="mixed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--karpenter", action="store_true", help="add NodePools and EC2's types")
    parser.add_argument("--settled", action="store_true", help="leave out the pending pods")
    options = parser.parse_args()
    cluster = Cluster(options.nodes, options.shape, options.seed)
    for work in cluster.workloads if options.settled else []:
        work.hosts = [host for host in work.hosts if host]
    encode = json.JSONEncoder(separators=(",", ":")).encode
    sys.stdout.write('{"apiVersion":"v1","kind":"List","items":[')
    for i, obj in enumerate(Dump(cluster, options.karpenter).objects()):
        sys.stdout.write((",\n" if i else "\n") + encode(obj))
    sys.stdout.write("\n]}\n")


if __name__ == "__main__":
    main()
