"""Injects a fault while the daemon schedules a burst of more pods than the cluster can hold.

Afterwards no rule may be broken, and no pod that fits may still be pending. STOWPLAN_ROUNDS adds
that many rounds, with the seeds 1, 2 and so on, which cycle through the faults.
"""

import random
import signal
import threading
import time

from kube.scheduler.peer.cluster_checker import ClusterChecker
from support.daemon_case import QUICK_LEASE, DaemonCase, with_rounds
from support.kube import ZONE, anti_affinity, node, ours
from support.proxies import Proxy, TcpProxy
from control_plane import wait_for

NODES, PODS = 18, 600


def is_bind(request):
    return request.route.endswith("/binding")


class FaultTest(DaemonCase):
    seed = 0

    def random_node(self, number):
        pool = {"taints": [{"key": "own", "effect": "NoSchedule"}]} if number % 7 == 6 else {}
        labels = {ZONE: f"z{number % 3}", "disk": self.random.choice(["ssd", "hdd"])}
        return node(f"n{number}", self.random.choice(["4", "8", "12"]), labels, **pool)

    def random_pod(self, name):
        app = self.random.choice(["plain", "plain", "ssd", "own", "alone", "port", "spread"])
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spec = {
            "ssd": {"nodeSelector": {"disk": "ssd"}},
            "own": {"tolerations": [{"key": "own", "operator": "Exists"}]},
            "alone": {"affinity": anti_affinity("alone")},
            "spread": {
                "topologySpreadConstraints": [
                    {**spread, "labelSelector": {"matchLabels": {"app": app}}}
                ]
            },
        }.get(app, {})
        cpu = "0" if app == "spread" else self.random.choice(["250m", "500m", "750m"])
        made = ours(name, cpu, labels={"app": app}, **spec)
        if app == "port":
            port = self.random.choice([80, 81])
            made["spec"]["containers"][0]["ports"] = [{"containerPort": port, "hostPort": port}]
        return made

    def prepare_burst(self):
        self.random = random.Random(f"{self.seed} {self._testMethodName}")
        self.nodes = [self.random_node(i) for i in range(NODES)]
        self.pods = [self.random_pod(f"p{i}") for i in range(PODS)]
        self.plane.create_all(self.nodes + self.pods)

    def wait_until_mid_burst(self, daemon):
        """Waits until the daemon has bound a random part of the burst."""
        count = self.random.randrange(10, 120)
        daemon.wait_for("bound", count)

    def check(self, spread_holds=True):
        """Waits until every pod is bound or marked unschedulable, and checks the result."""

        def settled():
            self.checker = ClusterChecker(self.plane)
            self.assertEqual(self.checker.broken_rules(), [])
            return (
                not self.checker.schedulable_but_pending() and not self.checker.wrong_conditions()
            )

        try:
            wait_for("every pod to be bound or told why not", settled, 60)
        except TimeoutError:
            self.fail(f"{self.checker.schedulable_but_pending()} {self.checker.wrong_conditions()}")
        self.assertGreater(len(self.checker.pending), 50)
        self.assertGreater(PODS - len(self.checker.pending), 200)
        if spread_holds:
            self.assertLessEqual(self.checker.skew(), 1)

    def test_kill_9(self):
        self.prepare_burst()
        flags = self.random.choice([QUICK_LEASE, ["--leader-elect=false"]])
        first = self.start(*flags)
        self.wait_until_mid_burst(first)
        first.kill()
        second = self.start(*flags)
        self.check()
        self.assertTrue(second.logged("bound"))

    def test_api_server_restart(self):
        self.prepare_burst()
        daemon = self.start()
        self.wait_until_mid_burst(daemon)
        self.plane.stop("kube-apiserver")
        # A restarting API server briefly refuses requests, until it has loaded its roles.
        self.checks_rbac = False
        daemon.wait_for("out of step with the cluster")
        self.assertEqual(daemon.get("/readyz")[0], 503)
        self.assertEqual(daemon.get("/healthz")[0], 200)
        before = len(daemon.logged("bound"))
        self.plane.start_api_server()
        self.check()
        self.assertGreater(len(daemon.logged("bound")), before)

    def test_expired_watch(self):
        self.prepare_burst()
        proxy, expired, told = self.using(Proxy(self.plane)), threading.Event(), threading.Event()
        gone = b'{"type":"ERROR","object":{"kind":"Status","message":"too old","code":410}}\n'

        def intercept(request):
            def passes(data):
                if not expired.is_set():
                    return True
                time.sleep(0.1)  # events go missing meanwhile
                told.set()
                request.stream(gone)
                return False

            if request.route.endswith("/pods") and "watch" in request.query and not told.is_set():
                proxy.forward(request, passes)
                return True

        proxy.intercept = intercept
        daemon = self.start(through=proxy)
        self.wait_until_mid_burst(daemon)
        expired.set()
        self.plane.create(ours("missed", "0", labels={"app": "plain"}))
        self.check()
        self.assertEqual(daemon.metrics()['stowplan_lists_total{kind="Pod"}'], 2)

    def test_replies_lost_and_binds_applied_late(self):
        self.prepare_burst()
        proxy, late = self.using(Proxy(self.plane)), []
        outcomes = [
            self.random.choice(["lost", "unsent", "late", "fine", "fine"]) for _ in range(250)
        ]

        def intercept(request):
            outcome = outcomes.pop() if is_bind(request) and outcomes else "fine"
            if outcome == "lost":
                proxy.apply_silently(request)
            if outcome == "late":
                late.append(
                    threading.Timer(self.random.uniform(0.1, 3), proxy.apply_silently, [request])
                )
                late[-1].start()
                request.reply(504, b"the gateway gave up")
            request.close_connection = outcome != "fine"
            return outcome != "fine"

        proxy.intercept = intercept
        daemon = self.start(through=proxy)
        self.check()
        for timer in late:
            timer.join()
        self.check()
        self.assertGreater(daemon.metrics()["stowplan_bind_fences_total"], 20)

    def test_replies_lost_over_http2(self):
        self.prepare_burst()
        tcp_proxy = self.using(TcpProxy(self.plane))
        daemon = self.start(through=tcp_proxy)
        self.wait_until_mid_burst(daemon)
        tcp_proxy.lose_replies()
        time.sleep(0.5)
        tcp_proxy.cut()
        self.check()
        self.assertTrue(daemon.logged("the outcome of a bind is not known"))

    def test_flood_of_429s(self):
        self.prepare_burst()
        proxy, refused, flood = self.using(Proxy(self.plane)), [], threading.Event()

        def intercept(request):
            if flood.is_set() and request.command != "GET":
                refused.append((request.route, time.monotonic()))
                request.reply(429, b"Too many requests", {"Retry-After": "1"})
                return True

        proxy.intercept = intercept
        daemon = self.start(through=proxy)
        self.wait_until_mid_burst(daemon)
        flood.set()
        time.sleep(2.5)
        flood.clear()
        self.check()
        self.assertTrue(64 <= len(refused) <= 3 * (64 + 32 + 1), len(refused))
        last = {}
        for route, at in refused:
            if route.endswith("/binding"):
                self.assertGreater(at - last.get(route, 0), 0.99)
                last[route] = at

    def test_leader_paused_past_its_lease(self):
        self.prepare_burst()
        first = self.start_leader(*QUICK_LEASE)
        second = self.start(*QUICK_LEASE)
        self.wait_until_mid_burst(first)
        first.process.send_signal(signal.SIGSTOP)
        self.addCleanup(first.process.send_signal, signal.SIGCONT)
        self.wait_until_mid_burst(second)
        first.process.send_signal(signal.SIGCONT)
        first.wait_for("no longer leading")
        self.check()
        self.assertEqual(first.metrics()["stowplan_leading"], 0)

    def test_pods_deleted_and_recreated_under_their_binds(self):
        self.prepare_burst()
        proxy, swapped = self.using(Proxy(self.plane)), []
        chosen = {
            pod["metadata"]["name"]: pod
            for pod in self.random.sample(self.pods[:200], 40)
            if pod["metadata"]["labels"]["app"] != "spread"
        }

        def intercept(request):
            old = chosen.pop(request.route.split("/")[-2], None) if is_bind(request) else None
            if old:
                self.plane.delete(old)
                self.plane.create(ours(old["metadata"]["name"], "13", labels={"app": "huge"}))
                swapped.append(old)

        proxy.intercept = intercept
        self.start(through=proxy).wait_for("bound", 200)
        self.check()
        self.assertGreater(len(swapped), 10)

    def test_node_removed(self):
        self.prepare_burst()
        daemon = self.start()
        self.wait_until_mid_burst(daemon)
        removed = self.random.sample(self.nodes, 2)
        self.plane.delete_all(removed)
        self.check(spread_holds=False)
        self.plane.create(removed[0])  # its pods are still there
        self.check(spread_holds=False)


def load_tests(loader, tests, _):
    return with_rounds(tests, FaultTest, loader.getTestCaseNames(FaultTest))
