"""Gives a namespace a ResourceQuota that is close to the usage which the real controller counts."""

import re

from support.kube import make
from control_plane import wait_for

SUFFIXES = {"": 1, "m": 1e-3, "k": 1e3, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
# These tables give, for each resource, roughly what one more pod or object uses.
COMPUTE = {
    "pods": "1",
    "requests.cpu": "500m",
    "cpu": "500m",
    "requests.memory": "256Mi",
    "limits.cpu": "1",
    "limits.memory": "512Mi",
}
COUNTS = dict.fromkeys(
    """count/pods count/deployments.apps count/replicasets.apps count/statefulsets.apps
    count/jobs.batch count/daemonsets.apps configmaps count/serviceaccounts""".split(),
    "1",
)
SERVICES = dict.fromkeys(["services", "services.nodeports", "services.loadbalancers"], "1")
STORAGE = {
    "persistentvolumeclaims": "1",
    "requests.storage": "5Gi",
    "zonal.storageclass.storage.k8s.io/requests.storage": "5Gi",
    "zonal.storageclass.storage.k8s.io/persistentvolumeclaims": "1",
}


def amount(quantity):
    number, suffix = re.fullmatch(r"(\d+)(\D*)", quantity).groups()
    return int(number) * SUFFIXES[suffix]


def draw_scope(rng):
    """Returns the fields of a random quota scope, and the resources that such a quota may limit."""
    scope = rng.choice(["BestEffort", "NotBestEffort", "Terminating", "NotTerminating", None, None])
    if scope:
        return {"scopes": [scope]}, {"pods": "1"} if scope == "BestEffort" else COMPUTE
    term = {"scopeName": "PriorityClass", "operator": rng.choice(["In", "NotIn", "Exists"])}
    if term["operator"] != "Exists":
        term["values"] = rng.sample(["low", "usual", "high", "patient"], 2)
    return {"scopeSelector": {"matchExpressions": [term]}}, COMPUTE


def add_quota(plane, rng, namespace, name):
    group = rng.weighted({"compute": 30, "scoped": 22, "counts": 22, "services": 13, "storage": 13})
    groups = {"compute": COMPUTE, "counts": COUNTS, "services": SERVICES, "storage": STORAGE}
    scope, steps = draw_scope(rng) if group == "scoped" else ({}, groups[group])
    names = rng.sample(list(steps), min(len(steps), 1 if steps is COMPUTE else 3))
    quota = make(
        "ResourceQuota", name, namespace, spec={"hard": dict.fromkeys(names, "1Ti"), **scope}
    )
    plane.create(quota)

    def counted():
        used = plane.get(quota)["status"].get("used", {})
        return len(used) == len(names) and used

    hard = {}
    for resource, used in sorted(wait_for("a quota's usage", counted).items()):
        spare = rng.choice([-1, 0, 0, 0, 1, 1, 2, 3, 5]) * amount(steps[resource])
        hard[resource] = f"{round(max(0, amount(used) + spare) * 1000)}m"
    plane.patch(quota, spec={"hard": hard})
