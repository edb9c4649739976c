"""Tests the daemon, its shadow mode and snapshots on random clusters that use every scheduling
rule.

STOWPLAN_SEED chooses the cluster, and STOWPLAN_PODS sets how many pods are created in it.
"""

import json
import os
import time

from kube.scheduler.peer.bind_checker import (
    SCHEDULER_LOGGING,
    History,
    check_kube_scheduler_binds,
    check_stowplan_binds,
)
from support import answer, kinds_to_dump, run
from support.cluster_generator import Generator
from support.daemon_case import DaemonCase
from support.kube import condition_of, node, pod
from control_plane import ApiError, wait_for
from stowplan_daemon import ACCOUNT

PODS = int(os.environ.get("STOWPLAN_PODS", "200"))


def simplify_unbound_volume(obj):
    """Removes the zone label and the CSI driver from an unbound volume.

    kube-scheduler picks an unbound volume without checking its zone label or its driver's limit,
    and then binds the pod anyway. Shadow mode would rightly report that bind.
    """
    if obj["metadata"]["name"].startswith("free-"):
        obj["metadata"].pop("labels", None)
        if obj["spec"].pop("csi", None):
            obj["spec"]["hostPath"] = {"path": "/data"}
    return obj


def infeasible(checked):
    return {key: reasons for key, reasons in checked.items() if reasons}


class RandomClusterCase(DaemonCase):
    audited = [{"users": [ACCOUNT]}]

    def create_valid(self, objects):
        for obj in objects:
            try:
                self.plane.create(obj)
            except ApiError:
                if obj["kind"] != "Pod":  # a random pod may be invalid
                    raise

    def setUp(self):
        super().setUp()
        self.generator = Generator(int(os.environ.get("STOWPLAN_SEED", "1")))
        self.create_valid(self.cluster())

    def cluster(self):
        return self.generator.cluster()

    def start_binder(self):
        """Starts the volume binder, and waits for its first pass.

        That pass marks some claims as lost, which must not happen between a bind and its check.
        """

        def look():
            return self.plane.items("PersistentVolumeClaim")

        looks = [look()]
        self.plane.start_controllers("persistentvolume-binder")

        def is_done():
            time.sleep(1)
            looks.append(look())
            return looks[0] != looks[-1] == looks[-2]

        wait_for("the binder's first pass", is_done)

    def churn(self, count):
        """Creates pods in bursts, and deletes random pods in between."""
        for burst in range(count // 20):
            self.create_valid(self.generator.pod(f"new-{burst}-{i}") for i in range(20))
            time.sleep(0.3)
            pods = self.plane.items("Pod")
            self.plane.delete_all(
                [
                    p
                    for p in pods
                    if "deletionTimestamp" in p["metadata"] or self.generator.chance(0.1)
                ]
            )

    def verbs(self):
        """Returns the verbs of all requests, apart from those that read the server's version."""
        requests = map(json.loads, self.plane.audit_log.read_text().splitlines())
        return {r["verb"] for r in requests if not r["requestURI"].startswith("/version")}


class ShadowTest(RandomClusterCase):
    def cluster(self):
        return map(simplify_unbound_volume, super().cluster())

    def test_shadow_mode_agrees_with_kube_scheduler_and_writes_nothing(self):
        self.start_binder()
        history = self.using(History(self.plane, self.folder))
        shadow = self.start("--shadow")
        shadow.wait_for("in step with the cluster")
        self.plane.start_scheduler(
            {"clientConnection": {"qps": 1000, "burst": 1000}}, SCHEDULER_LOGGING
        )
        self.churn(PODS)
        self.plane.stop("kube-scheduler")

        # With the real scheduler stopped, the test itself binds one pod wrongly and ignores
        # another.
        self.plane.create(node("spare"))
        binding = {"metadata": {"name": "huge"}, "target": {"name": "spare"}}
        for obj in pod("huge", "500"), pod("forgotten", None):
            self.plane.create(obj)
        self.plane.call("POST", "/api/v1/namespaces/default/pods/huge/binding", binding)
        placeable = "a pending pod could be placed"
        wait_for(
            "a report", lambda: "default/forgotten" in [e["pod"] for e in shadow.logged(placeable)]
        )
        shadow.stop()
        history.catch_up()
        binds = history.binds()
        checked = check_kube_scheduler_binds(
            history, self.plane.log_of("kube-scheduler").read_text()
        )
        self.assertEqual((infeasible(checked), set(binds) - set(checked)), ({}, {"default/huge"}))
        # Shadow mode sees only the order in which binds reach the server, and judges them in that
        # order.
        reports = {e["pod"]: (e["node"], e["reasons"]) for e in shadow.logged("infeasible bind")}
        self.assertEqual(reports["default/huge"], ("spare", ["Insufficient cpu"]))
        for key, (name, _) in reports.items():
            self.assertEqual(name, binds[key].node)
            self.assertTrue(history.violations(binds[key], binds[key].version - 1), key)
        print(f"{len(checked)} binds were feasible; the shadow reported {reports}")
        summary = shadow.logged("shadow summary")[-1]
        print(summary)
        self.assertGreater(summary["feasible"], PODS / 5)
        self.assertGreater(summary["on_best_node"], summary["feasible"] / 2)
        self.assertEqual(self.verbs(), {"list", "watch"})


class RunTest(RandomClusterCase):
    def test_after_churn_the_daemon_gives_the_same_messages_as_place(self):
        self.start_binder()
        history = self.using(History(self.plane, self.folder))
        daemon = self.start_leader("--scheduler-name=default-scheduler", "--leader-elect=false")
        self.churn(PODS)

        def disagreements():
            pods = self.plane.items("Pod")
            self.plane.delete_all([p for p in pods if "deletionTimestamp" in p["metadata"]])
            # No provisioner runs, so a pod that waits for one would hold capacity that no dump
            # shows.
            keys = {
                "{namespace}/{name}".format(**p["metadata"]): p
                for p in pods
                if "nodeName" not in p["spec"]
            }
            self.plane.delete_all(
                [
                    keys.pop(e["pod"])
                    for e in {e["pod"]: e for e in daemon.logged("binding volumes")}.values()
                    if e["pod"] in keys
                ]
            )
            plan = answer("place", "--kubeconfig", self.plane.kubeconfig)
            self.planned = {
                e["task"]: e["message"]
                for e in plan["unplaced"] + [{**e, "message": "fits"} for e in plan["placed"]]
            }
            self.reported = {key: condition_of(p).get("message") for key, p in keys.items()}
            return self.reported != self.planned

        try:
            wait_for("agreement", lambda: not disagreements(), 40, longest_pause=1)
        finally:
            self.assertEqual(self.reported, self.planned)
        self.assertGreater(len(self.reported), 10)
        daemon.stop()
        self.assertGreater(len(daemon.logged("bound")), PODS / 5)
        history.catch_up()
        checked = check_stowplan_binds(history, daemon.lines)
        self.assertEqual(infeasible(checked), {})
        self.assertGreater(len(checked), PODS / 5)
        print(f"{len(checked)} binds were feasible")


class SnapshotTest(RandomClusterCase):
    def test_a_snapshot_and_a_live_read_answer_as_a_dump_does(self):
        self.create_valid(self.generator.pod(f"new-{i}") for i in range(60))
        secret = pod("secret")
        secret["metadata"]["annotations"] = {"note": "hush-1"}
        secret["spec"]["containers"][0].update(
            env=[{"name": "A", "value": "hush-2"}], args=["hush-3"], command=["hush-4"]
        )
        secret["spec"]["volumes"] = [{"name": "v", "secret": {"secretName": "hush-5"}}]
        self.plane.kubectl("apply", "-f", "-", stdin=json.dumps(secret))
        saved = run("snapshot", "--kubeconfig", self.plane.kubeconfig)
        self.assertEqual((saved.returncode, saved.stderr), (0, ""))
        self.assertNotIn("hush", saved.stdout)
        self.assertNotIn(self.plane.token, saved.stdout)
        kinds = kinds_to_dump()
        dump = self.save("dump.json", self.plane.kubectl("get", kinds, "-A", "-o", "json"))
        for command in "place", "top":
            live = answer(command, "--kubeconfig", self.plane.kubeconfig)
            self.assertEqual(answer(command, "-c", self.save("saved.json", saved.stdout)), live)
            # These nodes have no kubelets, so the dump does not show the server's version.
            dumped = answer(command, "-c", dump, "--kubernetes-version=1.34")
            self.assertEqual({**dumped, "assumed": live["assumed"]}, live)

        limited_access = self.plane.write_kubeconfig(self.folder / "narrow", {"token": self.token})
        saved = run("snapshot", "--kubeconfig", limited_access)
        self.assertIn("left out deployments, which you may not list", saved.stderr)
        self.assertEqual(answer("top", "-c", self.save("saved.json", saved.stdout)), live)
        self.assertEqual(
            self.verbs(),
            {"list", "get"}
            # The "get" asks whether the server has a kind whose list was refused.
        )
