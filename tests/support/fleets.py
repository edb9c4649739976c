"""Random clusters with priced nodes, for the tests of `optimize`."""

import random

from support.plan_checker import random_cluster

INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def priced_cluster(seed, nodes=(3, 9)):
    """Returns a cluster, and node types that price its nodes and offer other sizes."""
    rng = random.Random(seed)
    objects = random_cluster(seed, nodes, (0.4, 1.4), has_priorities=False)
    machines = [obj for obj in objects if obj["kind"] == "Node"]
    for machine in machines:
        machine["metadata"]["labels"][INSTANCE_TYPE] = "c" + machine["status"]["allocatable"]["cpu"]
    types = [
        {
            "name": f"c{cores}",
            "like": rng.choice(machines)["metadata"]["name"],
            "resources": {"cpu": cores},
            "labels": {INSTANCE_TYPE: f"c{cores}"},
            "price": round(cores * rng.uniform(0.7, 1.3), 2),
        }
        for cores in (2, 4, 6, 8, 16)
    ]
    return objects, {"format": 1, "types": types}
