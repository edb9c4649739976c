"""Tests that the daemon keeps gangs within their HyperNodes, on a real API server."""

import os
from collections import Counter

from kube.batch.peer.batch_case import BatchCase, FakeController
from kube.batch.peer.topology_faults import FaultRound
from support import answer, placed, run
from support.batch import (
    ASSUME_STOWPLAN,
    EVICTING_ACTIONS,
    gang,
    group,
    member,
    network,
    queue,
    rack_of,
    volcano,
    within,
)
from support.daemon_case import QUICK_LEASE
from support.kube import pod


class TopologyTest(BatchCase):
    def racks(self, job):
        return {rack_of(at) for name, at in self.bound().items() if name.startswith(job + "-")}

    def test_a_snapshot_keeps_hyper_nodes(self):
        self.create(queue("default"), *network(a1=1, b1=2))
        self.create(*gang("g", 2, "4", group_spec=within(1)))
        saved = run("snapshot", "--kubeconfig", self.plane.kubeconfig).stdout
        result = answer(
            "place", "-c", self.save("saved.json", saved), "--profile", "volcano", ASSUME_STOWPLAN
        )
        self.assertEqual({rack_of(at) for at in placed(result).values()}, {"b1"})

    def test_a_gang_follows_hyper_nodes_as_they_come_and_preempts_in_one(self):
        objects = network(a1=2, a2=3)
        self.create(queue("default"), *objects[:5], *gang("g", 3, "4", group_spec=within(1)))
        self.start_leader_with(volcano(EVICTING_ACTIONS, "network-topology-aware"))
        self.unscheduled_condition(member("g", 0), "tier 1 or lower, and there is none")
        self.create(*objects[5:])
        self.assert_settles_on({"g": 3}, 0)
        self.assertEqual(self.racks("g"), {"a2"})

        self.plane.delete(member("g", 2))
        (free,) = {"a2-0", "a2-1", "a2-2"} - set(self.bound().values())
        self.create(pod("intruder-0", "4", nodeName=free), member("g", 3, "4"))
        self.unscheduled_condition(member("g", 3), "It runs in a2")
        self.plane.delete(pod("intruder-0"))
        self.assertEqual(self.node_of(member("g", 3)), free)

        with FakeController(self, replaces=False) as controller:
            self.create(pod("low-0", "4", nodeName="a1-0"))
            self.create(*gang("h", 2, "4", group_spec=within(1), priority=9))
            self.assert_settles_on({"g": 3, "h": 2}, 0)
        self.assertEqual((self.racks("h"), controller.evicted), ({"a1"}, ["low-0"]))

    def test_a_lost_member_keeps_its_room_through_a_change_of_leader(self):
        owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "g"}

        def owned(number):
            made = member("g", number, "4")
            made["metadata"]["ownerReferences"] = [{**owner, "uid": "1", "controller": True}]
            return made

        self.create(*network(a1=3), group("g", 3, **within(1)), *map(owned, range(3)))
        leader = self.start_leader(*QUICK_LEASE)
        standby = self.start(*QUICK_LEASE, "--gang-timeout=3s")
        self.assert_settles_on({"g": 3}, 0)
        standby.wait_for("in step with the cluster")
        self.create(pod("rival-0", "4"))
        self.plane.set_status(owned(0), {"phase": "Failed"})
        self.create(pod("rival-1", "4"))
        self.unscheduled_condition(pod("rival-1"), "Insufficient cpu")
        self.plane.delete(pod("rival-1"))
        self.plane.delete(owned(0))
        self.create(owned(3))
        self.assert_settles_on({"g": 3}, 0)

        self.plane.delete(owned(1))
        leader.stop()
        standby.wait_for("leading")
        self.create(pod("rival-1", "4"))
        self.unscheduled_condition(pod("rival-1"), "Insufficient cpu")
        self.assert_settles_on({"g": 2, "rival": 1}, 0)

    def test_no_gang_crosses_its_limit_under_faults(self):
        """Set STOWPLAN_ROUNDS for more rounds."""
        rounds = int(os.environ.get("STOWPLAN_ROUNDS", 1))
        counts = Counter()
        for seed in range(rounds):
            with self.subTest(seed=seed):
                counts += FaultRound(self, seed).run()
            self.clear()
        if rounds > 1:
            print(dict(counts))
