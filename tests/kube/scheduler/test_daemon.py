"""Tests `stowplan run` against a mock API server, for faults that a real server cannot be made to
show.
"""

import os
import signal
import socket
import time
import unittest

from support.kube import REQUIRED, claim_spec, make, node, ours, pod, uses_claims
from support.mock_case import MockCase
from bench.memory_growth import resident_sizes
from control_plane import wait_for
from stowplan_daemon import Daemon


def message_of(waiting):
    return wait_for("a condition", lambda: waiting.get("status"), 20)["conditions"][0]["message"]


def node_of(waiting):
    return wait_for("a bind", lambda: waiting["spec"].get("nodeName"), 30)


class DaemonTest(MockCase):
    def test_an_unreadable_pod_or_node_is_assumed_to_leave_no_capacity(self):
        broken, waiting = pod("broken", "2 cores", nodeName="a"), ours("waiting")
        unreadable = ours("unreadable", "1e99")
        self.api.put(node("a"), node("b", "plenty"), broken, waiting, unreadable)
        daemon = self.start()
        self.assertIn("2 Too many pods", message_of(waiting))
        self.assertIn("cannot be read", message_of(unreadable))
        reported = {entry["object"] for entry in daemon.logged("cannot read an object")}
        self.assertEqual(reported, {"b", "default/broken", "default/unreadable"})
        self.api.delete(broken)
        self.assertEqual(node_of(waiting), "a")

    def test_a_pod_beyond_the_limits_does_not_hold_up_others(self):
        terms = [{"topologyKey": f"t{i}", "labelSelector": {}} for i in range(20000)]
        huge = ours("huge", affinity={"podAntiAffinity": {REQUIRED: terms}})
        self.api.put(node("a"), huge, waiting := ours("waiting"))
        self.start()
        self.assertIn("more than 1000 pod affinity terms", message_of(huge))
        self.assertEqual(node_of(waiting), "a")

    def test_an_anti_affinity_beyond_the_limits_keeps_pods_out_of_its_domain(self):
        values = [f"v{i}" for i in range(10001)]
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": values}]}
        terms = [{"topologyKey": "row", "labelSelector": selector}]
        huge = pod("huge", nodeName="a", affinity={"podAntiAffinity": {REQUIRED: terms}})
        row = [node(name, "64", {"row": "1"}) for name in "ab"]
        self.api.put(*row, node("c", "2"), huge, new := ours("new", labels={"app": "v10000"}))
        self.start()
        self.assertEqual(node_of(new), "c")

    def test_garbage_on_a_watch_does_not_stop_the_daemon(self):
        self.api.put(node("a"))
        self.start().wait_for("in step with the cluster")
        for number, line in enumerate(
            [b"{]\n", b"[1]\n", b'{"type": "ADDED", "object": 7}\n', b"\xff\xfe\n"]
        ):
            watch = wait_for(
                "a watch", lambda: [w for w, k in list(self.api.watchers.items()) if k == "Pod"]
            )
            watch[-1].put(line)
            self.api.put(waiting := ours(f"p{number}"))
            self.assertEqual(node_of(waiting), "a")

    def test_nothing_is_bound_until_every_kind_has_synced(self):
        self.refuse("csinodes", 403)
        self.api.put(node("a"), waiting := ours("p"))
        daemon = self.start()
        self.assertEqual(daemon.wait_for("cannot list or watch a kind", 5)["kind"], "CSINode")
        self.assertEqual((daemon.get("/readyz")[0], waiting["spec"].get("nodeName")), (503, None))
        self.refuse("nothing", 0)
        self.assertEqual(node_of(waiting), "a")

    def test_a_kind_that_is_not_served_is_empty_until_it_is(self):
        self.refuse("storageclasses", 404)
        claim = make(
            "PersistentVolumeClaim", "data", "default", spec=claim_spec(storageClassName="c")
        )
        waits = {
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        }
        plain, user = ours("plain"), ours("user", volumes=uses_claims("data"))
        self.api.put(node("a"), claim, make("StorageClass", "c", **waits), plain, user)
        daemon = self.start()
        self.assertEqual(node_of(plain), "a")
        self.assertIn("unbound immediate", message_of(user))
        self.refuse("nothing", 0)
        daemon.wait_for("a kind is now served")
        wait_for("a new message", lambda: "didn't find available" in message_of(user))

    def test_nothing_is_bound_until_a_slow_watch_has_caught_up(self):
        self.api.put(node("a"), waiting := ours("p", "3"))
        pages = []

        def intercept(request):
            if not request.route.endswith("/pods"):
                return False
            if "watch" in request.query:
                time.sleep(0.7)
            elif request.query["limit"] != "1" and not pages:
                head = {"resourceVersion": str(self.api.version)}
                pages.append({"kind": "PodList", "metadata": head, "items": [waiting]})
                self.api.put(pod("other", "3", nodeName="a"))
                time.sleep(0.7)
                request.reply(200, pages[0])
                return True

        self.api.intercept = intercept
        self.start()
        self.assertIn("Insufficient cpu", message_of(waiting))

    def break_watches(self):
        for watch in list(self.api.watchers):
            watch.put(b"{]\n")

    def test_a_server_whose_resource_version_went_backwards_is_listed_again(self):
        self.api.put(
            node("a"), *(pod(f"p{i}", "0") for i in range(50)), pod("gone", "4", nodeName="a")
        )
        self.start().wait_for("in step with the cluster")
        wait_for("the watch", lambda: "Pod" in list(self.api.watchers.values()), 30)
        with self.api.lock:
            self.api.objects["Pod"].clear()
            self.api.history.clear()
            self.api.version = 2
            self.break_watches()
        self.api.put(waiting := ours("p"))
        self.assertEqual(node_of(waiting), "a")

    def test_a_404_from_a_gateway_does_not_empty_the_cache(self):
        self.api.put(node("a"), make("CSINode", "a", spec={"drivers": []}))
        daemon = self.start()
        daemon.wait_for("in step with the cluster")
        self.refuse("", 404)
        self.break_watches()
        daemon.wait_for("cannot list or watch a kind", 20)
        daemon.wait_for("out of step with the cluster")
        self.refuse("csinodes", 404)
        daemon.wait_for("in step with the cluster", 2)
        self.assertEqual(daemon.metrics()['stowplan_objects{kind="CSINode"}'], 1)

    def test_one_pod_cannot_exhaust_the_table_of_resource_names(self):
        greedy = ours("greedy", requests={f"e.example/r{i}": "1" for i in range(1100)})
        self.api.put(node("a"), greedy, waiting := ours("p", requests={"e.example/gpu": "1"}))
        self.start()
        self.assertIn("Insufficient resources that no node has", message_of(waiting))
        self.api.put(node("b", extra={"e.example/gpu": "1"}))
        self.assertEqual(node_of(waiting), "b")

    def test_a_bind_that_keeps_failing_says_why(self):
        self.refuse("binding", 500)
        self.api.put(node("a"), waiting := ours("p"))
        self.start()
        self.assertIn("(500 no)", message_of(waiting))
        self.refuse("nothing", 0)
        self.assertEqual(node_of(waiting), "a")

    def test_a_daemon_that_may_not_use_the_lease_is_not_ready(self):
        self.refuse("leases/stowplan", 403)
        with Daemon("--kubeconfig", self.kubeconfig) as daemon:
            daemon.wait_for("cannot use the lease")
            self.assertEqual(daemon.get("/readyz"), (503, "not allowed to use the lease\n"))

    def test_probes_are_answered_after_too_many_connections(self):
        daemon = self.start()
        host, port = daemon.wait_for("starting")["listen"].split(":")
        crowd = [socket.create_connection((host, int(port))) for _ in range(128)]
        time.sleep(0.5)
        # Pause the daemon, so that it sees all the connections close at once.
        daemon.process.send_signal(signal.SIGSTOP)
        for connection in crowd:
            connection.close()
        daemon.process.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        self.assertEqual(daemon.get("/healthz")[0], 200)

    def test_events_do_not_delay_binds_and_are_dropped_only_when_forbidden(self):
        self.refuse("events", 429)
        self.api.put(node("a"), *(ours(f"p{i}", "0") for i in range(100)))
        daemon = self.start()
        wait_for(
            "the binds",
            lambda: daemon.metrics()["scheduler_pod_scheduling_sli_duration_seconds_count"] == 100,
        )
        self.refuse("nothing", 0)
        wait_for(
            "the Events", lambda: daemon.metrics()['stowplan_events_total{result="sent"}'] == 100
        )
        self.refuse("events", 403)
        self.api.put(ours("last"))
        wait_for("a drop", lambda: daemon.metrics()['stowplan_events_total{result="dropped"}'] == 1)

    @unittest.skipIf(os.environ.get("STOWPLAN_SANITIZED") == "ON", "ASan quarantines freed memory")
    def test_memory_does_not_grow(self):
        # The heap reaches its final size after about 50,000 pods.
        sizes = [size for _, size in resident_sizes(90000, 3)]
        self.assertLess(sizes[-1], max(sizes[:2]) * 1.1, sizes)
