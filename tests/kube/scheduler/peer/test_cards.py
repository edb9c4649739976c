"""Runs the daemon on nodes that share GPUs, with stand-ins for their agents, and injects faults.

STOWPLAN_ROUNDS adds that many rounds, with the seeds 1, 2 and so on, which cycle through the faults.
"""

import random
import signal
import threading
import time

from kube.scheduler.peer.card_agent import LOCK, CardAgents, annotations_of, free_on_cards
from kube.scheduler.peer.card_agent import limits_of, system_of
from support import ROOT
from support.cards import GPU, GPU_SHARE, HAMI, VGPU, annotated, card
from support.cards import gpu_share_node, hami_node, memory_quota, sharing_pod, vgpu_node
from support.daemon_case import QUICK_LEASE, DaemonCase, with_rounds
from support.kube import node, ours
from support.proxies import Proxy
from control_plane import wait_for

PODS = 48


def shares(name, resources, *containers, **more):
    return sharing_pod(name, resources, *containers, schedulerName="stowplan", **more)


def lock_time(seconds_ago=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds_ago))


class CardTest(DaemonCase):
    seed = 0

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.plane.kubectl("apply", "-f", str(ROOT / "deploy" / "hami.yaml"))

    def test_the_annotations_and_the_lock(self):
        ask = {"count": 1, "memory": 3000, "cores": 30}
        init = [{"count": 1, "memory": 1000}]
        first = shares("first", HAMI, {}, {"count": 1, "percent": 25}, init=init)
        locked = annotated(hami_node("h", card("a")), {LOCK: lock_time()})
        self.plane.create_all([locked, vgpu_node("v", card("b"), card("c")), first])
        self.start()
        volcano = self.plane.create(shares("volcano", VGPU, {}, {**ask, "count": 2}, ask))
        self.node_of(volcano)
        self.assertEqual(
            annotations_of(self.plane.get(volcano))["volcano.sh/devices-to-allocate"],
            "c,NVIDIA,3000,30:b,NVIDIA,3000,30:;c,NVIDIA,3000,30:",
        )
        self.assertNotIn("nodeName", self.plane.get(first)["spec"])
        self.plane.patch(locked, metadata={"annotations": {LOCK: lock_time(400)}})
        self.node_of(first)
        written = annotations_of(self.plane.get(first))
        self.assertEqual(
            written["hami.io/vgpu-devices-to-allocate"], "a,NVIDIA,1000,0:;;a,NVIDIA,4000,0:;"
        )
        self.assertAlmostEqual(int(written["hami.io/bind-time"]), time.time(), delta=60)
        self.assertRegex(annotations_of(self.plane.get(locked))[LOCK], r"^[-\dT:]+Z,default,first$")

    def test_other_gpus_and_kai(self):
        self.plane.create(node("plain", extra={GPU: "1"}))
        self.start_leader()
        self.plane.create(hami_node("h", card("a")))
        self.using(CardAgents(self.plane))
        pods = [self.plane.create(shares(name, HAMI, {"count": 1})) for name in "pqr"]
        self.assertEqual({self.node_of(pod) for pod in pods[:2]}, {"h", "plain"})
        self.unscheduled_condition(pods[2], "didn't have 1 unused GPU")
        fraction = self.plane.create(annotated(ours("half"), {"gpu-fraction": "0.5"}))
        self.unscheduled_condition(fraction, "only KAI's binder")

    def test_hami_quota(self):
        quota = self.plane.create(memory_quota(9000))
        self.addCleanup(self.plane.kubectl, "delete", "quota", "q", "--ignore-not-found")
        self.plane.create_all([hami_node("h", card("a")), hami_node("i", card("b"))])
        self.using(CardAgents(self.plane))
        halves = [self.plane.create(shares(n, HAMI, {"count": 1, "percent": 50})) for n in "pq"]
        whole = self.plane.create(shares("r", HAMI, {"count": 1}))
        self.start()
        self.node_of(halves[0])
        for held in [halves[1], whole]:
            self.unscheduled_condition(held, "sets limits.nvidia.com/gpumem to 9000")
        self.plane.patch(quota, spec=memory_quota(16000)["spec"])
        self.node_of(halves[1])
        self.assertNotIn("nodeName", self.plane.get(whole)["spec"])

    def test_a_refused_bind_releases_the_lock(self):
        target = self.plane.create(hami_node("h", card("a")))
        proxy, locks = self.using(Proxy(self.plane)), []

        def intercept(request):
            if not request.route.endswith("/binding"):
                return False
            locks.append(annotations_of(self.plane.get(target)).get(LOCK))
            request.reply(403, b"a policy forbids it")
            return True

        proxy.intercept = intercept
        self.start(through=proxy)
        refused = self.plane.create(shares("p", HAMI, {"count": 1}))
        self.unscheduled_condition(refused, "Binding rejected")
        self.assertRegex(locks[0], ",default,p$")
        wait_for("the lock to go", lambda: LOCK not in annotations_of(self.plane.get(target)), 5)

    def random_pod(self, name):
        resources = self.random.choice([HAMI, HAMI, VGPU, GPU_SHARE])
        asked = {"memory": self.random.choice([100, 300, 500])}
        if resources is not GPU_SHARE:
            asked.update(
                count=self.random.choice([1, 1, 2]), cores=self.random.choice([10, 20, 50])
            )
        return shares(name, resources, asked)

    def prepare_burst(self):
        self.random = random.Random(f"{self.seed} {self._testMethodName}")

        def cards(name):
            return [card(f"{name}-{i}", count=4, devmem=999, health=i < 2) for i in range(3)]

        nodes = [hami_node(f"h{i}", *cards(f"h{i}")) for i in range(3)]
        nodes += [vgpu_node(f"v{i}", *cards(f"v{i}")) for i in range(2)]
        nodes += [gpu_share_node(f"s{i}", 2, 999) for i in range(1)]
        self.plane.create_all(nodes + [self.random_pod(f"p{i}") for i in range(PODS)])
        self.agents = self.using(CardAgents(self.plane))

    def could_run(self, pod, free):
        limits = limits_of(pod)[0]
        names = {"hami": HAMI, "vgpu": VGPU, "share": GPU_SHARE}[system_of(pod)]
        asked = (1, limits[names["memory"]], limits.get(names.get("cores"), 0))
        return any(
            sum(all(a <= b for a, b in zip(asked, left)) for left in cards.values())
            >= limits.get(names["count"], 1)
            for name, cards in free.items()
            if name[0] == system_of(pod)[0]
        )

    def check(self):
        """Waits until every pod that fits has its cards, and checks that no card is overfilled."""

        def settled():
            pods = self.plane.items("Pod")
            free = free_on_cards(self.plane.items("Node"), pods)
            over = [c for cards in free.values() for c in cards.items() if min(c[1]) < 0]
            self.assertEqual((over, self.agents.faults), ([], []))
            self.pending = [p for p in pods if p["metadata"]["name"] not in self.agents.served]
            return not any("nodeName" in p["spec"] or self.could_run(p, free) for p in self.pending)

        wait_for("every pod that fits to get its cards", settled, 60, 0.2)
        self.assertTrue(5 < len(self.pending) < PODS - 12, len(self.pending))

    def test_fault_kill_9(self):
        self.prepare_burst()
        for _ in range(2):
            daemon = self.start("--leader-elect=false")
            daemon.wait_for("bound", self.random.randrange(2, 5))
            daemon.kill()
        last = self.start("--leader-elect=false")
        self.check()
        self.assertTrue(last.logged("bound"))

    def test_fault_replies_lost_and_writes_applied_late(self):
        self.prepare_burst()
        proxy, late = self.using(Proxy(self.plane)), []
        outcomes = [self.random.choice(["lost", "unsent", "late", "fine"]) for _ in range(16)]

        def intercept(request):
            is_write = request.route.endswith("/binding") or "/nodes/" in request.route
            outcome = outcomes.pop() if is_write and outcomes else "fine"
            if outcome == "lost":
                proxy.apply_silently(request)
            if outcome == "late":
                delay = self.random.uniform(0.05, 1)
                late.append(threading.Timer(delay, proxy.apply_silently, [request]))
                late[-1].start()
                request.reply(504, b"the gateway gave up")
            request.close_connection = outcome != "fine"
            return outcome != "fine"

        proxy.intercept = intercept
        self.start(through=proxy)
        self.check()
        for timer in late:
            timer.join()
        self.check()
        self.assertEqual(outcomes, [])

    def test_fault_leader_paused_past_its_lease(self):
        self.prepare_burst()
        first = self.start_leader(*QUICK_LEASE)
        first.wait_for("bound", self.random.randrange(2, 5))
        first.process.send_signal(signal.SIGSTOP)
        self.addCleanup(first.process.send_signal, signal.SIGCONT)
        self.start(*QUICK_LEASE).wait_for("bound", 3)
        first.process.send_signal(signal.SIGCONT)
        first.wait_for("no longer leading")
        self.check()


def load_tests(loader, tests, _):
    return with_rounds(
        tests, CardTest, [n for n in loader.getTestCaseNames(CardTest) if "_fault_" in n]
    )
