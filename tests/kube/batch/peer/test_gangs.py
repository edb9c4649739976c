"""Tests how the daemon schedules gangs and updates their PodGroups, on a real API server."""

import json
import signal
import threading
import time

from kube.batch.peer.batch_case import BatchCase, FakeController
from support import answer, run
from support.batch import (
    application,
    check_recorded,
    gang,
    group,
    job_in,
    member,
    queue,
    recorded_cases,
    volcano,
    with_task_groups,
    yunikorn,
)
from support.daemon_case import QUICK_LEASE
from support.kube import condition_of, name_of, node, pod
from support.proxies import Proxy
from control_plane import wait_for


class GangTest(BatchCase):
    def test_cases_from_bug_reports_get_the_expected_placements(self):
        for path, expected in recorded_cases():
            with self.subTest(path.name), FakeController(self, replaces=False) as controller:
                created = None
                for obj in json.loads(path.read_text())["items"]:
                    if obj["kind"] == "PodGroup" and created:
                        time.sleep(1)  # the server sets the time, in whole seconds
                    created = created or obj["kind"] == "PodGroup"
                    self.create(obj)
                pending = {name_of(p) for p in self.plane.items("Pod")} - set(self.bound())
                daemon = self.start_leader()
                wanted = {task.split("/")[1] for task in expected["placed"]}
                wait_for("the binds", lambda: wanted <= set(self.bound()), 30)
                for name in pending - wanted:
                    self.unscheduled_condition(pod(name))
                bound = self.bound()
                check_recorded(
                    self,
                    expected,
                    {f"default/{name}": bound[name] for name in pending if name in bound},
                    [f"default/{name}" for name in pending if name not in bound],
                    [f"default/{name}" for name in controller.evicted],
                )
                daemon.stop()
            self.clear()

    def test_a_gang_waits_for_members_and_capacity_and_reports_why(self):
        self.start_leader()
        self.create(node("a", "2"), group("g", 3), member("g", 0), member("g", 1))
        self.assertEqual(
            self.unscheduled_condition(member("g", 0), "2 of the 3")["reason"], "WaitingForGang"
        )
        self.create(member("g", 2))
        reasons = [
            self.unscheduled_condition(member("g", i), "room for 2")["reason"] for i in range(3)
        ]
        self.assertEqual(sorted(reasons), ["Schedulable", "Schedulable", "Unschedulable"])
        self.status_of(group("g"), "Unschedulable", phase="Inqueue")
        self.assertEqual(self.bound(), {})
        self.create(node("b", "1"))
        self.status_of(group("g"), "Scheduled", phase="Running")
        for number, phase in enumerate(["Running", "Succeeded", "Running"]):
            self.plane.set_status(member("g", number), {"phase": phase})
        self.status_of(group("g"), phase="Running", running=2, succeeded=1)
        self.plane.set_status(member("g", 0), {"phase": "Failed"})
        self.create(member("g", 3))
        self.node_of(member("g", 3))
        for number in 2, 3:
            self.plane.set_status(member("g", number), {"phase": "Succeeded"})
        self.status_of(group("g"), phase="Completed", succeeded=3, failed=1)

    def test_a_group_with_no_pods_is_admitted_and_holds_its_min_resources(self):
        self.create(node("a"), queue("default"))
        self.start_leader()
        first, second = (group(name, minResources={"cpu": "3"}) for name in ("first", "second"))
        self.create(first)
        self.status_of(first, phase="Inqueue")
        self.create(second, pod("other", "2"))
        self.assertIn(
            "3 held for PodGroup default/first",
            self.status_of(second, "Unschedulable", phase="Pending")["conditions"][0]["message"],
        )
        self.unscheduled_condition(pod("other"), "held for PodGroup default/first")
        self.create(member("first", 0, "3"))
        self.status_of(
            queue("default"),
            state="Open",
            running=1,
            pending=1,
            allocated={"cpu": "3", "pods": "1"},
        )
        self.plane.delete(pod("other"))  # or it would compete with the second group
        self.plane.delete(first)
        self.plane.delete(member("first", 0))
        self.status_of(second, phase="Inqueue")

    def test_a_scheduler_plugins_pod_group_waits_for_a_gated_member(self):
        self.start_leader()
        labels, gate = {"scheduling.x-k8s.io/pod-group": "g"}, [{"name": "kueue.x-k8s.io/topology"}]
        self.create(
            node("a"), node("b"), {**group("g", 2), "apiVersion": "scheduling.x-k8s.io/v1alpha1"}
        )
        self.create(
            pod("p0", labels=labels), gated := pod("p1", labels=labels, schedulingGates=gate)
        )
        self.unscheduled_condition(pod("p0"), "1 of the 2")
        self.assertEqual(condition_of(self.plane.get(gated))["reason"], "SchedulingGated")
        self.plane.patch(gated, spec={"nodeSelector": {"kubernetes.io/hostname": "a"}})
        self.plane.patch(gated, spec={"schedulingGates": None})
        self.assertEqual((self.node_of(gated), bool(self.node_of(pod("p0")))), ("a", True))

    def refusing(self, *names):
        """Returns a proxy that refuses to bind some pods, and the set of their names, to change
        later.
        """
        proxy, refused = self.using(Proxy(self.plane)), set(names)
        proxy.intercept = lambda request: (
            request.route.endswith("/binding")
            and request.route.split("/")[-2] in refused
            and not request.reply(403, {"message": "a webhook says no"})
        )
        return proxy, refused

    def test_a_partly_bound_gang_is_completed_even_after_a_restart(self):
        for restarts in False, True:
            proxy, refused = self.refusing("g-3")
            self.create(node("a"), *gang("g", 4))
            daemon = self.start_leader(*QUICK_LEASE, through=proxy)
            self.unscheduled_condition(member("g", 3), "a webhook says no")
            if restarts:
                daemon.kill()
            self.create(pod("rival"))
            if restarts:
                daemon = self.start_leader(*QUICK_LEASE)
            refused.clear()
            self.assert_settles_on({"g": 4}, 0)
            daemon.stop()
            self.clear()

    def test_a_gang_that_cannot_be_completed_is_released_even_after_a_restart(self):
        for restarts in False, True:
            proxy, _ = self.refusing("g-2")
            self.create(node("a"), *gang("g", 3))
            daemon = self.start_leader(
                *QUICK_LEASE, f"--gang-timeout={60 if restarts else 2}s", through=proxy
            )
            self.assert_settles_on({"g": 2}, 0)
            if restarts:
                daemon.kill()
                self.create(pod("took-it", "2", nodeName="a"))
                daemon = self.start_leader(*QUICK_LEASE, "--gang-timeout=2s")
            self.assert_settles_on({"took": 1} if restarts else {}, 0)
            self.assertEqual(
                daemon.wait_for("evicting a gang that is only partly bound")["gang"], "default/g"
            )
            daemon.stop()
            self.clear()

    def test_delayed_binds_skip_a_node_that_has_filled_in_the_meantime(self):
        proxy, arrived, proceed = self.using(Proxy(self.plane)), [], threading.Event()

        def stall(request):
            if request.route.endswith("/binding"):
                arrived.append(request.route)
                proceed.wait(30)

        proxy.intercept = stall
        self.create(node("a", "100"), *gang("g", 100))
        self.start_leader(through=proxy)
        self.assert_settles_on({}, 1)
        wait_for("a bind", lambda: arrived, 30)
        self.create(pod("intruder", "30", nodeName="a"), node("b", "100"))
        self.assert_settles_on({"intruder": 1}, 1)
        proceed.set()
        self.assert_settles_on({"g": 100, "intruder": 1}, 0)
        self.assertEqual(list(self.bound().values()).count("a"), 71)

    def test_a_gang_that_was_once_complete_is_not_released(self):
        self.create(node("a"), *gang("g", 3))
        daemon = self.start_leader("--gang-timeout=1s")
        self.status_of(group("g"), phase="Running")
        daemon.stop()
        self.plane.delete(member("g", 2))
        self.create(member("g", 3, "9"))
        self.start_leader("--gang-timeout=1s")
        self.status_of(group("g"), phase="Unknown")
        self.assert_settles_on({"g": 2}, 3)

    def test_a_once_complete_gang_whose_group_has_no_status_is_not_released(self):
        labels = {"scheduling.x-k8s.io/pod-group": "g"}
        self.create(node("a"), {**group("g", 2), "apiVersion": "scheduling.x-k8s.io/v1alpha1"})
        self.create(pod("g-0", labels=labels), pod("g-1", labels=labels))
        daemon = self.start_leader()
        self.assert_settles_on({"g": 2}, 1.1)  # times are in whole seconds
        daemon.stop()
        self.plane.delete(pod("g-1"))
        self.create(pod("g-2", "9", labels=labels))
        self.start_leader("--gang-timeout=1s")
        self.assert_settles_on({"g": 1}, 3)

    def test_a_snapshot_keeps_queues_and_groups(self):
        self.create(
            node("a"), queue("q", capability={"cpu": "2"}), *job_in("q", "g", 3, min_member=3)
        )
        saved = self.save(
            "saved.json", run("snapshot", "--kubeconfig", self.plane.kubeconfig).stdout
        )
        told = answer("why", "g-0", "-c", saved)
        self.assertEqual(told["blocked_by"], "queue q")
        live = "--kubeconfig", self.plane.kubeconfig, "--now", told["start"]["now"]
        self.assertEqual(told, answer("why", "g-0", *live))


class ConfigurationTest(BatchCase):
    def limited(self, cpus):
        return yunikorn({"name": "default", "resources": {"max": {"vcore": cpus}}})

    def test_the_configuration_is_reloaded_and_a_bad_one_is_refused(self):
        self.create(node("a", "9"), *application("x", 6))
        daemon = self.start_leader_with(self.limited(2))
        self.assert_settles_on({"x": 2}, 0)
        self.assertEqual(
            self.unscheduled_condition(pod("x-5"), "has a limit of 2 cpu")["reason"],
            "WaitingInQueue",
        )
        self.config.write_text(json.dumps(self.limited(3)))
        self.assert_settles_on({"x": 3}, 0)
        for count, bad in enumerate([self.limited("4.5"), volcano("allocate", "tdm")], 1):
            self.config.write_text(json.dumps(bad))
            daemon.process.send_signal(signal.SIGHUP)
            daemon.wait_for("the new configuration is invalid, so the old one stays in use", count)
        self.plane.delete(pod(next(iter(self.bound()))))
        self.assert_settles_on({"x": 3}, 1)
        self.config.write_text(json.dumps(volcano()))
        self.assert_settles_on({"x": 5}, 0)
        self.assertEqual(daemon.metrics()['stowplan_config_reloads_total{result="refused"}'], 2)

    def test_a_plugin_that_is_not_modelled_is_refused(self):
        done = run(
            "run",
            "--kubeconfig",
            self.plane.kubeconfig,
            "--config",
            self.save("c", volcano("allocate", "tdm")),
        )
        self.assertEqual(done.returncode, 2)
        self.assertIn("the plugin tdm", done.stderr)

    def spark(self, name, parameters):
        return with_task_groups(
            application(name, 1)[0], "driver", parameters, driver=(1, "1"), executor=(2, "1")
        )

    def test_task_groups_hold_capacity_until_their_pods_arrive_or_time_out(self):
        self.start_leader("--profile=yunikorn")
        self.create(node("a"), self.spark("spark", "placeholderTimeoutInSeconds=5"))
        self.node_of(pod("spark-0"))
        self.create(*application("other", 2))
        self.assert_settles_on({"spark": 1, "other": 1}, 0)
        self.unscheduled_condition(
            pod("other-1"), "the room on a is held for application default/spark"
        )
        self.create(with_task_groups(application("spark", 1, first=1)[0], "executor"))
        self.assert_settles_on({"spark": 2, "other": 1}, 1)
        self.assert_settles_on({"spark": 2, "other": 2}, 0)
        self.assertEqual(len(self.plane.items("Pod")), 4)

    def test_a_task_group_that_does_not_fit_times_out(self):
        self.start_leader("--profile=yunikorn")
        timeout = "placeholderTimeoutInSeconds=2 gangSchedulingStyle="
        self.create(
            node("a", "2"),
            self.spark("soft", timeout + "Soft"),
            self.spark("hard", timeout + "Hard"),
        )
        self.unscheduled_condition(pod("soft-0"), "a member of the task group executor")
        self.node_of(pod("soft-0"))
        self.status_of(pod("hard-0"), phase="Failed", reason="ResourceReservationTimeout")

    def test_task_groups_do_not_outlast_their_application(self):
        self.start_leader("--profile=yunikorn")
        self.create(node("a"), self.spark("spark", None))
        self.node_of(pod("spark-0"))
        self.create(*application("other", 1, "4"))
        self.plane.set_status(pod("spark-0"), {"phase": "Failed"})
        self.assertEqual(self.node_of(pod("other-0")), "a")

    def test_a_restarted_daemon_fails_no_pod_of_a_gang_that_has_started(self):
        daemon = self.start_leader("--profile=yunikorn")
        self.create(node("a"), self.spark("spark", "gangSchedulingStyle=Hard"))
        self.node_of(pod("spark-0"))
        daemon.stop()
        self.create(pod("took-it", "2", nodeName="a"))
        self.create(with_task_groups(application("spark", 1, first=1)[0], "executor"))
        self.start_leader("--profile=yunikorn")
        self.assertEqual(self.node_of(pod("spark-1")), "a")
