"""Checks the plans that add nodes to random clusters, without using any of stowplan's code."""

import random

from support import first_seeds
from support.autoscalers import (
    POOL,
    TYPE,
    AutoscalerCase,
    autoscaler_status,
    group_status,
    node_pool,
    requirement,
)
from support.kube import ZONE, replica
from support.plan_checker import PlanChecker, random_cluster, random_template, with_new_nodes


def cores(machine):
    return int(machine["status"]["capacity"]["cpu"])


def make_case(seed):
    """Returns a cluster with pending pods and an autoscaler, and a check of that one's limit."""
    rng = random.Random(seed)
    objects = random_cluster(seed, (3, 6), (1, 2))
    nodes = [obj for obj in objects if obj["kind"] == "Node"]
    for number in range(rng.randint(1, 3)):
        template = random_template(rng, f"new{number}")
        objects += [replica(f"new{number}", i, template) for i in range(rng.randint(1, 6))]
    for machine in nodes:
        machine["spec"].pop("taints", None)
        labels = machine["metadata"]["labels"]
        labels[TYPE] = f"m{cores(machine)}"
        labels.update({POOL: "general"} if seed % 2 else {"hcloud/node-group": labels[ZONE]})
    if seed % 2:
        limit = sum(map(cores, nodes)) + rng.choice([0, 4, 12, 100])
        pool = node_pool(requirement("disk", "ssd", "hdd"), zones="012", limits={"cpu": limit})
        return [*objects, pool], lambda machines: sum(map(cores, machines)) <= limit
    most = rng.choice([2, 3, 20])
    status = autoscaler_status(*(group_status(most, f"zone-{i}") for i in range(3)))

    def is_within(machines):
        zones = [machine["metadata"]["labels"][ZONE] for machine in machines]
        return max(map(zones.count, zones)) <= most

    return [*objects, status], is_within


class RandomClusterTest(AutoscalerCase):
    def test_a_plan_keeps_the_rules_and_the_limits(self):
        added = 0
        for seed in first_seeds(12):
            with self.subTest(seed=seed):
                objects, is_within_limits = make_case(seed)
                plan = self.place(objects)
                checker = PlanChecker(with_new_nodes(objects, plan["added"]))
                checker.carry_out(plan)
                self.assertTrue(is_within_limits(checker.nodes.values()))
                added += len(plan["added"])
                if self.place(objects, flags=["--no-autoscaler"])["verdict"] == "yes":
                    self.assertEqual((plan["verdict"], plan["added"]), ("yes", []))
        self.assertGreater(added, 0)
