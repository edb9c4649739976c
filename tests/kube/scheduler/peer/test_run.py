"""Tests `stowplan run` on a real API server: binding, preemption, leader election and volumes."""

import signal
import subprocess
import threading
import time

from support import devices
from support.daemon_case import QUICK_LEASE, DaemonCase
from support.kube import (
    HOST,
    SELECTED_NODE,
    anti_affinity,
    claim_spec,
    condition_of,
    make,
    node,
    ours,
    pod,
    uses_claims,
)
from support.peers import debian_program
from support.proxies import Proxy
from control_plane import wait_for


def attempts(daemon, result):
    name = f'scheduler_schedule_attempts_total{{profile="stowplan",result="{result}"}}'
    return daemon.metrics()[name]


class SchedulingTest(DaemonCase):
    def test_the_daemon_binds_only_its_own_pods_but_counts_all_pods(self):
        self.plane.create_all([node("a"), node("b")])
        self.start_leader("--scheduler-name=stowplan", "--scheduler-name=volcano")
        foreign = self.plane.create(pod("foreign"))
        self.plane.create(pod("there", "3", nodeName="a"))
        first = self.plane.create(pod("first", "3", schedulerName="volcano"))
        self.assertEqual(self.node_of(first), "b")
        self.assertEqual(
            self.events_of(first), [("Scheduled", "Successfully assigned default/first to b")]
        )
        self.unscheduled_condition(self.plane.create(ours("second", "2")), "2 Insufficient cpu")
        self.assertEqual(self.plane.get(foreign), foreign)

    def test_a_pending_pod_shows_why_and_is_bound_when_capacity_is_freed(self):
        self.plane.create_all([node("a"), pod("there", "4", nodeName="a")])
        self.start_leader()
        stuck = self.plane.create(ours("stuck"))
        message = (
            "0/1 nodes are available: 1 Insufficient cpu. no new claims to deallocate, preemption:"
            " 0/1 nodes are available: 1 No preemption victims found for incoming pod."
        )
        refusal = self.unscheduled_condition(stuck)
        self.assertEqual((refusal["reason"], refusal["message"]), ("Unschedulable", message))
        self.assertTrue(refusal["lastTransitionTime"])
        self.plane.create(node("small", "500m"))
        later = self.unscheduled_condition(stuck, "0/2 nodes")
        self.assertEqual(later["lastTransitionTime"], refusal["lastTransitionTime"])
        self.plane.set_status(pod("there"), {"phase": "Succeeded"})
        self.assertEqual(self.node_of(stuck), "a")
        events = self.events_of(stuck, 3)
        self.assertEqual(events[0], ("FailedScheduling", message))
        self.assertEqual(events[-1][0], "Scheduled")

    def test_unschedulable_pods_are_retried_only_after_a_change_that_helps(self):
        blockers = [pod(f"b{i}", "1", nodeName="a") for i in range(4)]
        waiting = [ours(f"w{i}", "2") for i in range(30)]
        self.plane.create_all([node("a"), *blockers])
        daemon = self.start_leader()
        self.plane.create_all(waiting)
        wait_for("all to be parked", lambda: attempts(daemon, "unschedulable") == 30)
        self.plane.create(node("tainted", taints=[{"key": "no", "effect": "NoSchedule"}]))
        self.plane.delete(blockers[0])
        self.node_of(self.plane.create(ours("marker", "0")))
        self.assertEqual(attempts(daemon, "unschedulable"), 30)
        self.plane.delete(blockers[1])
        daemon.wait_for("bound", 2)
        self.assertIn(attempts(daemon, "unschedulable"), (31, 32))
        self.assertEqual(daemon.metrics()['scheduler_pending_pods{queue="unschedulable"}'], 29)

    def test_each_kind_of_change_requeues_the_pod_that_it_helps(self):
        self.plane.create_all([node("a", "8"), pod("rival", labels={"app": "x"}, nodeName="a")])
        self.start_leader()
        near = {"podAffinity": anti_affinity("y")["podAntiAffinity"]}
        cases = [
            (
                ours("label", nodeSelector={"disk": "ssd"}),
                lambda: self.plane.patch(node("a"), metadata={"labels": {"disk": "ssd"}}),
            ),
            (
                ours("apart", affinity=anti_affinity("x")),
                lambda: self.plane.patch(pod("rival"), metadata={"labels": {"app": "z"}}),
            ),
            (
                ours("near", affinity=near),
                lambda: self.plane.create(pod("friend", labels={"app": "y"}, nodeName="a")),
            ),
            (
                ours("large", "9"),
                lambda: self.plane.set_status(node("a"), {"allocatable": {"cpu": "20"}}),
            ),
        ]
        for waiting, change in cases:
            self.unscheduled_condition(self.plane.create(waiting))
            change()
            self.assertEqual(self.node_of(waiting), "a")

    def test_a_gated_pod_waits_for_its_gates(self):
        self.plane.create(node("a"))
        daemon = self.start_leader()
        gated = self.plane.create(ours("gated", schedulingGates=[{"name": "wait"}]))
        self.node_of(self.plane.create(ours("free")))
        self.assertEqual(self.plane.get(gated), gated)
        self.assertEqual(daemon.metrics()['scheduler_pending_pods{queue="gated"}'], 1)
        self.plane.patch(gated, spec={"schedulingGates": None})
        self.assertEqual(self.node_of(gated), "a")
        self.assertEqual(daemon.metrics()['scheduler_pending_pods{queue="gated"}'], 0)

    def test_a_rule_that_is_not_modelled_keeps_a_pod_pending(self):
        self.plane.create(node("a"))
        plugins = {"multiPoint": {"disabled": [{"name": "DynamicResources"}]}}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"schedulerName": "stowplan", "plugins": plugins}],
        }
        self.start_leader("--config", self.save("config.json", config))
        self.addCleanup(self.plane.delete, self.plane.create(devices.claim("gpu")))
        stored = self.plane.create(ours("dra", **devices.sharing("gpu")))
        refusal = self.unscheduled_condition(stored)
        self.assertEqual(refusal["reason"], "SchedulerError")
        self.assertIn("dynamic resource allocation is turned off", refusal["message"])

    def test_preemption_nominates_the_node_and_holds_its_capacity(self):
        self.plane.create(make("PriorityClass", "high", value=100))
        self.plane.create_all([node("a"), pod("small", "1", nodeName="a")])
        victim = self.plane.create(pod("victim", "3", nodeName="a"))
        first = self.start_leader()
        urgent = self.plane.create(ours("urgent", "2500m", priorityClassName="high"))
        note = f"Preempted by pod {urgent['metadata']['uid']} on node a"
        self.assertEqual(self.events_of(victim), [("Preempted", note)])
        mark = condition_of(self.plane.get(victim), "DisruptionTarget")
        self.assertEqual(mark["reason"], "PreemptionByScheduler")
        self.unscheduled_condition(urgent)
        self.assertEqual(self.plane.get(urgent)["status"]["nominatedNodeName"], "a")
        first.stop()
        self.start_leader()  # the new leader reads the nomination from the pod
        lesser = self.plane.create(ours("lesser", "1"))
        self.unscheduled_condition(lesser)
        self.plane.delete(victim)
        self.assertEqual(self.node_of(urgent), "a")
        self.assertNotIn("nodeName", self.plane.get(lesser)["spec"])
        self.assertNotIn("deletionTimestamp", self.plane.get(pod("small"))["metadata"])

    def test_a_status_update_is_retried_but_never_applied_to_a_bound_pod(self):
        self.plane.create(node("a"))
        proxy, failures, late_statuses = self.using(Proxy(self.plane)), [500, 429, 403], []

        def intercept(request):
            if request.route.endswith("/retried/status") and failures:
                request.reply(failures.pop(), {})
                return True
            if request.route.endswith("/late/status"):
                binding = {"metadata": {"name": "late"}, "target": {"name": "a"}}
                self.plane.call("POST", request.route.replace("status", "binding"), binding)
                late_statuses.append(proxy.apply_silently(request))

        proxy.intercept = intercept
        self.start_leader(through=proxy)
        late = self.plane.create(ours("late", "9"))
        self.unscheduled_condition(self.plane.create(ours("retried", "9")))
        self.assertEqual((failures, late_statuses), ([], [409]))
        self.assertEqual(condition_of(self.plane.get(late))["status"], "True")

    def test_a_refused_bind_frees_its_capacity(self):
        self.plane.create(node("a"))
        proxy = self.using(Proxy(self.plane))
        proxy.intercept = lambda request: request.route.endswith("/barred/binding") and (
            request.reply(403, {"message": "a webhook says no"}) or True
        )
        self.start_leader(through=proxy)
        barred = self.plane.create(ours("barred", "4"))
        self.unscheduled_condition(barred, "Binding rejected: 403 a webhook says no")
        self.assertEqual(self.node_of(self.plane.create(ours("next", "4"))), "a")

    def test_a_silent_watch_is_replaced(self):
        self.plane.create(node("a"))
        proxy, silenced = self.using(Proxy(self.plane)), []

        def intercept(request):
            if request.route.endswith("/pods") and "watch" in request.query and not silenced:
                silenced.append(True)
                proxy.forward(request, passes=lambda data: False)
                return True

        proxy.intercept = intercept
        self.plane.create(ours("first"))
        daemon = self.start_leader(through=proxy)
        self.assertEqual(self.node_of(self.plane.create(ours("second"))), "a")
        self.assertIn("silent", daemon.logged("cannot list or watch a kind")[0]["error"])

    def test_promtool_accepts_the_metrics(self):
        self.plane.create_all([node("a"), ours("fits"), ours("stuck", "9")])
        leader = self.start_leader()
        leader.wait_for("bound")
        for daemon in leader, self.start("--shadow"):
            text = daemon.get("/metrics")[1]
            done = subprocess.run(
                [debian_program("promtool", "prometheus"), "check", "metrics"],
                input=text,
                text=True,
                capture_output=True,
            )
            self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))
        self.assertEqual(leader.metrics()["scheduler_pod_scheduling_sli_duration_seconds_count"], 1)
        self.assertEqual(
            [leader.get(path)[0] for path in ("/readyz", "/healthz", "/")], [200, 200, 404]
        )


class LeaseTest(DaemonCase):
    def holder(self):
        return self.plane.get(make("Lease", "stowplan", "kube-system"))["spec"].get(
            "holderIdentity"
        )

    def test_sigterm_finishes_binds_and_hands_over(self):
        self.plane.create(node("a"))
        proxy, held, let_go = self.using(Proxy(self.plane)), threading.Event(), threading.Event()
        proxy.intercept = (
            lambda request: request.route.endswith("/binding")
            and (held.set(), let_go.wait())
            and False
        )
        first = self.start_leader(through=proxy)
        second = self.start("--leader-elect-retry-period=200ms")
        second.wait_for("another replica holds the lease")
        self.assertEqual(second.get("/readyz")[0], 200)
        slow = self.plane.create(ours("slow", "3"))
        held.wait()
        first.process.send_signal(signal.SIGTERM)
        first.wait_for("stopping")
        rival = self.plane.create(ours("rival", "3"))
        self.assertEqual(self.holder(), first.wait_for("leading")["identity"])
        let_go.set()
        self.assertEqual(first.process.wait(10), 0)
        self.assertEqual(self.plane.get(slow)["spec"]["nodeName"], "a")
        self.assertEqual(self.events_of(slow)[0][0], "Scheduled")
        second.wait_for("leading", seconds=10)  # the lease would have lasted 15 s
        self.unscheduled_condition(rival, "Insufficient cpu")

    def test_a_leader_that_cannot_renew_stops_before_the_next_begins(self):
        self.plane.create(node("a"))
        proxy, binds = self.using(Proxy(self.plane)), []
        first = self.start_leader(*QUICK_LEASE, through=proxy)
        second = self.start(*QUICK_LEASE)
        second.wait_for("another replica holds the lease")

        def intercept(request):
            binds.extend([request] * request.route.endswith("/binding"))
            return "/leases" in request.route and (request.reply(503, {}) or True)

        proxy.intercept = intercept
        stopped = first.wait_for("no longer leading")
        self.assertEqual(self.node_of(self.plane.create(ours("next"))), "a")
        self.assertLess(stopped["time"], second.wait_for("leading")["time"])
        self.assertEqual(binds, [])
        proxy.intercept = lambda request: False
        second.stop()
        first.wait_for("leading", 2)
        self.assertEqual(self.node_of(self.plane.create(ours("last"))), "a")

    def test_a_standby_whose_watch_lags_catches_up_before_it_binds(self):
        self.plane.create(node("a"))
        first = self.start_leader()
        proxy, lagging = self.using(Proxy(self.plane)), []

        def intercept(request):
            if request.route.endswith("/pods") and "watch" in request.query and not lagging:
                lagging.append(True)
                proxy.forward(
                    request, passes=lambda data: b'"name":"urgent"' in data and len(lagging) == 1
                )
                return True

        proxy.intercept = intercept
        second = self.start("--leader-elect-retry-period=200ms", through=proxy)
        second.wait_for("another replica holds the lease")
        waiting = self.plane.create(ours("urgent", "3", nodeSelector={"open": "yes"}))
        self.unscheduled_condition(waiting)
        time.sleep(0.2)
        lagging.append(True)
        self.node_of(self.plane.create(ours("unseen", "3")))
        first.stop()
        self.plane.patch(node("a"), metadata={"labels": {"open": "yes"}})
        self.unscheduled_condition(waiting, "Insufficient cpu")


class VolumeTest(DaemonCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.plane.start_controllers("persistentvolume-binder")
        for name, provisioner in ("local", "kubernetes.io/no-provisioner"), (
            "made",
            "example.com/disk",
        ):
            cls.plane.create(
                make(
                    "StorageClass",
                    name,
                    provisioner=provisioner,
                    volumeBindingMode="WaitForFirstConsumer",
                )
            )

    def volume(self, name, class_name, on, **spec):
        reach = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [on]}]}
        spec.update(
            storageClassName=class_name,
            capacity={"storage": "1Gi"},
            accessModes=["ReadWriteOnce"],
            local={"path": "/data"},
            nodeAffinity={"required": {"nodeSelectorTerms": [reach]}},
        )
        return self.plane.create(make("PersistentVolume", name, spec=spec))

    def claim(self, name, class_name):
        spec = claim_spec(storageClassName=class_name)
        return self.plane.create(make("PersistentVolumeClaim", name, "default", spec=spec))

    def selected_node(self, claim):
        return wait_for(
            "a selected node",
            lambda: self.plane.get(claim)["metadata"].get("annotations", {}).get(SELECTED_NODE),
        )

    def test_each_static_volume_goes_to_one_claim(self):
        self.plane.create_all([node(name) for name in "abc"])
        claims = [self.claim(f"static-{i}", "local") for i in range(3)]
        pods = [ours(f"p{i}", volumes=uses_claims(f"static-{i}")) for i in range(3)]
        for name in "bc":
            self.volume(f"on-{name}", "local", name)
        self.start_leader()
        for each in pods:
            self.plane.create(each)
        self.assertEqual({self.node_of(each) for each in pods[:2]}, {"b", "c"})
        self.unscheduled_condition(pods[2], "didn't find available persistent volumes")
        self.volume("on-a", "local", "a")
        for claim, each in zip(claims, pods):
            name = self.node_of(each)
            self.assertEqual(self.plane.get(claim)["spec"]["volumeName"], f"on-{name}")

    def test_a_pod_holds_its_capacity_while_its_volume_is_provisioned(self):
        self.plane.create(node("a"))
        self.start_leader()
        user = self.plane.create(ours("user", "3", volumes=uses_claims("fresh")))
        self.unscheduled_condition(user, 'persistentvolumeclaim "fresh" not found')
        claim = self.claim("fresh", "made")
        self.assertEqual(self.selected_node(claim), "a")
        self.plane.patch(claim, metadata={"annotations": {SELECTED_NODE: None}})
        self.unscheduled_condition(user, "provisioning failed")
        self.assertEqual(self.selected_node(claim), "a")
        self.plane.patch(user, metadata={"labels": {"changed": "meanwhile"}})
        self.unscheduled_condition(self.plane.create(ours("rival", "3")), "Insufficient cpu")
        self.assertNotIn("nodeName", self.plane.get(user)["spec"])
        owner = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
        self.volume("made-for-it", "made", "a", claimRef=owner)
        self.assertEqual(self.node_of(user), "a")
