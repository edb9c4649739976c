"""Builds the objects of Karpenter, cluster-autoscaler and Cluster API for the tests."""

import json

from support import DrainCase, answer
from support.kube import ZONE, core, node

POOL = "karpenter.sh/nodepool"
TYPE = "node.kubernetes.io/instance-type"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
UUID = "5ec7a1b2-3c4d-4e5f-8a9b-0c1d2e3f4a5b"


def requirement(key, *values, operator="In", **more):
    return {"key": key, "operator": operator, "values": list(values), **more}


def condition(kind, status, reason):
    return {"conditions": [{"type": kind, "status": status, "reason": reason}]}


def node_pool(
    *requirements, name="general", zones="ab", labels=None, taints=None, status=None, **spec
):
    """Returns an on-demand NodePool. `zones` has a letter for each zone, or is empty for any."""
    wanted = [*requirements]
    if not any(own["key"] == CAPACITY_TYPE for own in wanted):
        wanted.append(requirement(CAPACITY_TYPE, "on-demand"))
    if zones:
        wanted.append(requirement(ZONE, *(f"zone-{letter}" for letter in zones)))
    reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    template = {"requirements": wanted, "taints": taints, "nodeClassRef": reference}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": template}, **spec},
        "status": status,
    }


def node_class(zones, **spec):
    subnets = [{"id": "s", "zone": f"zone-{z}", "zoneID": f"id-{z}"} for z in zones]
    return {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {"name": "default"},
        "spec": spec,
        "status": {"subnets": subnets},
    }


def node_claim(**status):
    metadata = {"name": "general-x", "labels": {POOL: "general"}}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": metadata,
        "status": status,
    }


def pool_node(name, cpu=4, pool="general", labels=None, **more):
    """Returns a node of a NodePool. Its zone follows its first letter, and its type its size."""
    own = {POOL: pool, TYPE: f"m{cpu}", ZONE: f"zone-{name[0]}", CAPACITY_TYPE: "on-demand"}
    return node(name, str(cpu), {**own, **(labels or {})}, **more)


def group_node(name, cpu=4, group="web", labels=None, **more):
    """Returns a node of an EKS node group."""
    own = {"eks.amazonaws.com/nodegroup": group, TYPE: f"m{cpu}", ZONE: f"zone-{name[0]}"}
    return node(name, str(cpu), {**own, **(labels or {})}, **more)


def group_status(most, name=f"eks-web-{UUID}", health="Healthy", **scale_up):
    return {
        "name": name,
        "health": {"status": health, "minSize": 0, "maxSize": most},
        "scaleUp": {"status": "NoActivity", **scale_up},
    }


def autoscaler_status(*groups, **fields):
    text = json.dumps({"autoscalerStatus": "Running", "nodeGroups": groups, **fields})
    return core("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": text})


def machine_deployment(name, most, replicas=1, cluster="here", capacity=None, **spec):
    prefix = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
    annotations = {prefix + "min-size": "0", prefix + "max-size": str(most)}
    for key, value in (capacity or {}).items():
        annotations[f"capacity.cluster-autoscaler.kubernetes.io/{key}"] = value
    return {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineDeployment",
        "metadata": {"name": name, "namespace": "default", "annotations": annotations},
        "spec": {"clusterName": cluster, "replicas": replicas, **spec},
    }


def added(result):
    """Returns the pool, instance type and zone of each node that an answer adds, sorted."""
    return sorted((n["pool"], n["instance_type"], n["zone"]) for n in result["added"])


class AutoscalerCase(DrainCase):
    def ask(self, command, cluster, *words, proposal=None):
        return answer(command, *words, *self.inputs(cluster, proposal))

    def assert_answer(self, result, verdict, says=""):
        self.assertEqual(result["verdict"], verdict, result)
        self.assertIn(says, json.dumps(result))
