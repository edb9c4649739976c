"""Tests that the daemon keeps gangs within their HyperNodes, on a real API server."""

import os
import random
import threading

from kube.batch.peer.batch_case import BatchCase, FakeController
from support import answer, placed, run
from support.batch import (
    ASSUME_STOWPLAN,
    EVICTING_ACTIONS,
    gang,
    member,
    network,
    queue,
    rack_of,
    volcano,
    within,
)
from support.daemon_case import QUICK_LEASE
from support.kube import pod
from support.proxies import Proxy
from control_plane import wait_for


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

    def test_no_gang_crosses_its_limit_when_the_leader_dies_between_binds(self):
        """The smaller racks would be a tighter fit for the members that are left. Set
        STOWPLAN_SEEDS for more rounds.
        """
        for seed in range(int(os.environ.get("STOWPLAN_SEEDS", 1))):
            proxy, lock = self.using(Proxy(self.plane)), threading.Lock()
            allowed, binds, is_dead = random.Random(seed).randint(1, 7), [], threading.Event()

            def stall(request):
                if request.route.endswith("/binding"):
                    with lock:
                        binds.append(request.route)
                        is_late = len(binds) > allowed
                    if is_late:
                        is_dead.wait(30)
                        return True
                return False

            proxy.intercept = stall
            self.create(*network(a1=4, a2=4, b1=3, b2=2, c1=1))
            self.create(*gang("g", 4, "4", group_spec=within(1)))
            self.create(*gang("h", 4, "4", group_spec=within(1)))
            leader = self.start_leader(*QUICK_LEASE, through=proxy)
            standby = self.start(*QUICK_LEASE)
            wait_for("some binds", lambda: len(self.bound()) >= allowed, 30)
            leader.kill()
            is_dead.set()
            self.assert_settles_on({"g": 4, "h": 4}, 0)
            self.assertEqual((len(self.racks("g")), len(self.racks("h"))), (1, 1), seed)
            standby.stop()
            self.clear()
