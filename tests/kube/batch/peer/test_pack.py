"""Tests the daemon with the profile `pack`, on a real control plane."""

import time

from kube.batch.peer.batch_case import BatchCase
from support.batch import GPU
from support.kube import node, pod


class PackTest(BatchCase):
    def test_small_pods_leave_a_whole_node_for_a_large_one(self):
        def asking(name, count):
            return pod(name, requests={GPU: count})

        self.create(*(node(name, "32", extra={GPU: "8"}) for name in "ab"))
        self.start_leader("--profile=pack")
        small = [asking(f"small-{number}", "1") for number in range(6)]
        self.create(*small)
        (used,) = {self.node_of(each) for each in small}
        self.create(large := asking("large", "8"))
        self.assertNotEqual(self.node_of(large), used)

    def test_only_pods_that_end_in_time_are_backfilled_ahead_of_a_waiting_pod(self):
        running = pod("running", "2", nodeName="n", activeDeadlineSeconds=1000)
        wide = pod("wide", "4", activeDeadlineSeconds=100)
        slow = pod("slow", "1", activeDeadlineSeconds=2000)
        brief = pod("brief", "1", activeDeadlineSeconds=500)
        self.create(node("n"), running, wide)
        self.start_leader("--profile=pack")
        self.unscheduled_condition(wide, "Insufficient cpu")
        self.create(slow)
        self.unscheduled_condition(slow, "the room on n is reserved for default/wide")
        self.create(brief)
        self.node_of(brief)
        self.plane.delete(running)
        time.sleep(0.5)
        self.assertEqual(set(self.bound()), {"brief"})
        self.plane.delete(brief)
        self.node_of(wide)
        self.plane.delete(wide)
        self.node_of(slow)

    def test_a_backlog_is_packed_as_one_batch(self):
        backlog = [pod(f"p{i}", cpu) for i, cpu in enumerate("4466")]
        self.create(node("a", "10"), node("b", "10"))
        for each in backlog:  # in this order, one at a time leaves out the last
            self.create(each)
        self.start_leader("--profile=pack")
        nodes = [self.node_of(each) for each in backlog]
        self.assertEqual((set(nodes[:2]), set(nodes[2:])), ({"a", "b"}, {"a", "b"}))
