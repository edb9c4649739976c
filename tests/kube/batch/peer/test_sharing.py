"""Tests that the daemon avoids problems that Volcano's users report with reclaim and starvation.

Each test links its report, and runs on a real control plane with reclaim and reservations on.
"""

import itertools
import json
import time

from kube.batch.peer.batch_case import BatchCase, FakeController
from support import answer, run
from support.batch import (
    EVICTING_ACTIONS,
    GPU,
    application,
    group,
    job_in,
    member,
    queue,
    volcano,
    yunikorn,
)
from support.daemon_case import QUICK_LEASE
from support.kube import make, node, pod
from control_plane import wait_for

CAPACITY = volcano(EVICTING_ACTIONS, "overcommit", "drf", "capacity", "nodeorder")
PROPORTION = volcano(EVICTING_ACTIONS, "overcommit", "drf", "proportion", "nodeorder")


class SharingTest(BatchCase):
    def begin(self, config, *objects):
        self.create(*objects)
        self.controller = self.using(FakeController(self))
        self.start_leader_with(config, "--reserve-after=1s")

    def test_reclaim_stops_once_the_queue_has_its_deserved_share(self):
        """https://github.com/volcano-sh/volcano/issues/3729"""
        queues = [queue(name, deserved={"cpu": "5"}, capability={"cpu": "10"}) for name in "ab"]
        self.begin(CAPACITY, node("n", "11"), *queues, *job_in("a", "first", 5, "2", 2))
        self.assert_settles_on({"first": 5}, 0)
        self.create(*job_in("b", "second", 5, "2", 2))
        self.assert_settles_on({"first": 3, "second": 2}, 4)
        self.assertEqual(len(self.controller.evicted), 2)

    def test_a_victim_does_not_take_back_the_freed_capacity(self):
        """https://github.com/volcano-sh/volcano/issues/4947"""
        queues = [queue("a", deserved={"cpu": "3"}), queue("b", deserved={"cpu": "5"})]
        running = job_in("a", "a", 1, "4", nodeName="n", priority=7) + job_in(
            "b", "small", 1, nodeName="n"
        )
        self.begin(CAPACITY, node("n", "8"), *queues, *running, *job_in("b", "large", 1, "4"))
        self.assert_settles_on({"small": 1, "large": 1}, 4)
        self.assertEqual(self.controller.evicted, ["a-0"])

    def reclaims_though_not_admitted(self, config, deserved):
        asks = {"requests": {GPU: "1"}}
        waiting = group("late", 2, queue="b", minResources={"cpu": "2", GPU: "2"})
        queues = [queue(name, deserved=deserved) for name in "ab"]
        running = job_in("a", "early", 4, nodeName="n", **asks)
        self.begin(config, node("n", extra={GPU: "4"}), *queues, *running, waiting)
        # A job controller waits for this phase before it creates pods.
        self.status_of(waiting, phase="Inqueue")
        self.create(*(member("late", number, **asks) for number in range(2)))
        self.assert_settles_on({"early": 2, "late": 2}, 3)
        self.assertEqual(len(self.controller.evicted), 2)

    def test_a_job_that_is_not_admitted_still_reclaims(self):
        """https://github.com/volcano-sh/volcano/issues/4756"""
        self.reclaims_though_not_admitted(PROPORTION, {})

    def test_a_queue_reclaims_when_its_share_names_only_gpus(self):
        """https://github.com/volcano-sh/volcano/issues/4658"""
        self.reclaims_though_not_admitted(CAPACITY, {GPU: "2"})

    def test_a_large_pod_does_not_starve_behind_small_ones(self):
        """https://github.com/volcano-sh/volcano/issues/2045"""
        wait, run_time, numbers, started = 3, 2, itertools.count(), {}
        self.create(node("n"))
        self.start_leader_with(PROPORTION, f"--reserve-after={wait}s")

        def churn():
            """Creates a small pod, deletes the small pods that have run long enough, and waits 0.5
            s.
            """
            bound, now = self.bound(), time.monotonic()
            self.create(pod(f"small-{next(numbers)}"))
            for name in bound:
                if name != "big" and now - started.setdefault(name, now) >= run_time - 0.25:
                    self.plane.delete(pod(name))
            time.sleep(0.5)
            return bound

        for _ in range(6):
            churn()
        self.create(pod("big", "4"))
        began = time.monotonic()
        while "big" not in churn():
            # The margin covers the two polls, of 0.5 s each, that see the last small pod start and
            # then see `big` bound.
            self.assertLess(time.monotonic() - began, wait + run_time + 1.5)
        self.assertGreater(time.monotonic() - began, wait - 1)

    def test_yunikorn_preempts_only_after_its_delay_and_only_once(self):
        def guaranteed(name):
            properties = {"preemption.delay": "2s"}
            return {
                "name": name,
                "resources": {"guaranteed": {"vcore": 2}},
                "properties": properties,
            }

        running = application("x", 4, "1", "a", nodeName="n")
        self.begin(yunikorn(guaranteed("a"), guaranteed("b")), node("n"), *running)
        self.create(*application("y", 4, "1", "b"))
        time.sleep(0.5)
        self.assertEqual(self.running_by_group(), {"x": 4})
        self.assert_settles_on({"x": 2, "y": 2}, 4)
        self.assertEqual(len(self.controller.evicted), 2)

    def test_fair_share_over_time_outlasts_a_leader_and_a_corrupt_record(self):
        stored = make("ConfigMap", "stowplan-fair-share", "kube-system")
        flags = "--profile=volcano", "--fair-share-half-life=1h", *QUICK_LEASE

        def record():
            return self.plane.get(stored)["data"]["recent-use.json"]

        def store(text):
            self.plane.patch(stored, data={"recent-use.json": text})

        self.create(node("n", "10"), queue("a"), queue("b"), *job_in("a", "old", 1, nodeName="n"))
        self.start_leader(*flags).stop()
        first = json.loads(record())
        self.assertEqual(list(first["queues"]), ["a"])
        self.plane.delete(pod("old-0"))

        past = {"a": {"cpu": 7000}, "b": {"cpu": 3000}}
        store(json.dumps({**first, "time": "2999-01-01T00:00:00Z", "queues": past}))
        self.start_leader(*flags).stop()
        saved = self.save("s.json", run("snapshot", "--kubeconfig", self.plane.kubeconfig).stdout)
        queues = answer("top", "-c", saved, "--profile=volcano")["queues"]
        self.assertEqual([q["queue"] for q in queues if q["over_share"]], ["a"])

        store(json.dumps({**first, "time": "2001-01-01T00:00:00Z", "queues": past}))
        self.create(*job_in("a", "x", 10, "990m"), *job_in("b", "y", 10, "990m"))
        leader = self.start_leader(*flags)
        self.assert_settles_on({"x": 4, "y": 6}, 0)  # the record's age counts as one half-life
        standby = self.start(*flags)
        leader.stop()
        standby.wait_for("read the stored use of the queues")
        standby.stop()
        self.assertAlmostEqual(json.loads(record())["queues"]["a"]["cpu"], 3500, delta=50)

        store("{")
        daemon = self.start_leader(*flags)
        daemon.wait_for("the stored use of the queues is corrupt, and will be replaced")
        wait_for("a new record", lambda: record() != "{", 30)
