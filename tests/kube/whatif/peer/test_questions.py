"""Compares `headroom`, `lose`, `drain` and fixes with the real scheduler, controllers and kubectl.

STOWPLAN_SEEDS sets the number of random clusters, and STOWPLAN_NODES the size of the clusters that
are consolidated.
"""

import collections
import copy
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support import Case, answer, first_seeds
from support.kube import (
    READY,
    UNREACHABLE,
    ZONE,
    anti_affinity,
    budget,
    condition_of,
    node,
    owner_kind,
    pod_spec,
    running,
    workload,
    zone_spread,
    zoned_nodes,
)
from support.peers import control_plane
from support.plan_checker import PlanChecker, app_of, random_cluster
from control_plane import ApiError, wait_for

SEEDS = first_seeds(21)
CONSOLIDATED_NODES = int(os.environ.get("STOWPLAN_NODES", 12))
TIMEOUT_SECONDS = 15
QUIET_SECONDS = 1.3  # longer than the scheduler's backoff


class QuestionsTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.plane = control_plane().__enter__()
        cls.addClassCleanup(cls.plane.__exit__)
        cls.plane.start_controllers("deployment", "replicaset", "disruption")
        cls.plane.start_scheduler({"podMaxBackoffSeconds": 1})

    def build(self, objects):
        """Creates the objects. The pods are created first, and their ReplicaSets then adopt
        them.
        """
        self.addCleanup(self.clear)
        self.dead, self.sets, pods = set(), {}, []
        for task in copy.deepcopy([obj for obj in objects if obj["kind"] == "Pod"]):
            if owner_kind(task) == "ReplicaSet":
                del task["metadata"]["ownerReferences"]
                template = {**task["spec"], "nodeName": ""}
                replica_set = self.sets.setdefault(
                    app_of(task), workload("ReplicaSet", app_of(task), 0, template)
                )
                replica_set["spec"]["replicas"] += 1
            pods.append({**task, "status": READY})
        for kind in (
            [obj for obj in objects if obj["kind"] != "Pod"],
            pods,
            list(self.sets.values()),
        ):
            self.plane.create_all(kind)
        self.assertEqual(self.settle(), 0)

    def clear(self):
        for kind in "Deployment", "ReplicaSet", "PodDisruptionBudget", "Node", "Pod":
            self.plane.delete_all(self.plane.items(kind))

    def act_as_kubelets(self):
        """Starts bound pods and removes deleted pods. Returns the ReplicaSets' remaining pods."""
        pods = self.plane.items("Pod")
        for task in (task for task in pods if task["spec"].get("nodeName") not in self.dead):
            try:
                if "deletionTimestamp" in task["metadata"]:
                    self.plane.delete(task)
                elif task["spec"].get("nodeName") and task["status"]["phase"] == "Pending":
                    self.plane.set_status(task, READY)
            except ApiError:
                continue  # a controller got there first
        return [
            t
            for t in pods
            if owner_kind(t) == "ReplicaSet" and "deletionTimestamp" not in t["metadata"]
        ]

    def settle(self):
        """Waits until every pod runs or is unschedulable, and returns how many are
        unschedulable.
        """
        wanted = sum(replica_set["spec"]["replicas"] for replica_set in self.sets.values())
        last, since, deadline = None, 0, time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            pods = self.act_as_kubelets()
            up = [
                t
                for t in pods
                if t["status"]["phase"] == "Running" and t["spec"]["nodeName"] not in self.dead
            ]
            stuck = [t for t in pods if condition_of(t).get("reason") == "Unschedulable"]
            if (len(up), len(stuck)) != last:
                last, since = (len(up), len(stuck)), time.monotonic()
            is_quiet = not stuck or time.monotonic() - since > QUIET_SECONDS
            if len(up) + len(stuck) == len(pods) == wanted and is_quiet:
                return len(stuck)
            time.sleep(0.05)
        raise AssertionError(f"it does not settle: {last} of {wanted}")

    def ask(self, *words):
        return answer(*words, "--kubeconfig", self.plane.kubeconfig)

    def kill(self, names, deleted):
        """Does what the node controller does to dead nodes after its timeouts, and then calls
        `settle`.
        """
        self.dead |= set(names)
        taints = [{"key": UNREACHABLE, "effect": effect} for effect in ("NoSchedule", "NoExecute")]
        for name in names:
            self.plane.patch(node(name), spec={"taints": taints})
        self.plane.delete_all([node(name) for name in names if deleted])
        time.sleep(0.2)  # for the scheduler to see it
        for task in self.plane.items("Pod"):
            if task["spec"].get("nodeName") in names and owner_kind(task) != "DaemonSet":
                self.plane.delete(task, 0 if deleted else 30)
        return self.settle()

    def drain(self, names, timeout=60):
        """Runs `kubectl drain`. Returns how many pods are unschedulable, or 1 if kubectl fails."""
        flags = "--ignore-daemonsets", "--force", f"--timeout={timeout}s"
        with ThreadPoolExecutor(1) as pool:
            kubectl = pool.submit(self.plane.kubectl, "drain", *names, *flags)
            while not kubectl.done():
                self.act_as_kubelets()
                time.sleep(0.05)
        return 1 if kubectl.exception() else self.settle()

    def check_headroom(self, rng):
        replica_set = self.sets[rng.choice(sorted(self.sets))]
        result = self.ask("headroom", replica_set["metadata"]["name"])
        row = result["workloads"][0]
        replica_set["spec"]["replicas"] += row["more"] + 2
        self.plane.patch(replica_set, spec={"replicas": replica_set["spec"]["replicas"]})
        self.assertEqual((self.settle(), row["least"]), (2, row["more"]))
        return result

    def check_drain_or_loss(self, rng, objects, command):
        """Checks that a drain or loss leaves pods unschedulable exactly when the verdict is no.

        If the verdict depends on order, the plan that stowplan shows must be valid.
        """
        checker = PlanChecker(objects)
        names = rng.sample(sorted(checker.nodes), rng.choice([1, 1, 2]))
        deleted = command == "lose" and rng.random() < 0.5
        result = self.ask(command, *names, *["--deleted"] * deleted)
        stranded = self.drain(names) if command == "drain" else self.kill(names, deleted)
        self.assertEqual(result["order_dependent"], result["verdict"] == "unknown")
        if result["order_dependent"]:
            checker.remove_nodes(names, deleted)
            checker.carry_out(result.get("cases", [result])[0])
            self.assertNotIn(None, checker.where.values())
        else:
            self.assertEqual(result["verdict"], "no" if stranded else "yes")
        return result

    def test_answers_on_random_clusters_come_true(self):
        verdict_counts = collections.Counter()
        for seed in SEEDS:
            command = ["headroom", "lose", "drain"][seed % 3]
            with self.subTest(seed=seed, command=command):
                rng, objects = random.Random(seed), random_cluster(
                    seed, (4, 7), (0.3, 1.2), has_priorities=False
                )
                self.build(objects)
                result = (
                    self.check_headroom(rng)
                    if command == "headroom"
                    else self.check_drain_or_loss(rng, objects, command)
                )
                verdict_counts[result["verdict"]] += 1
            self.doCleanups()
        print(f"\n{dict(sorted(verdict_counts.items()))}")
        self.assertGreaterEqual(verdict_counts["yes"], len(SEEDS) / 2)
        self.assertLessEqual(verdict_counts["unknown"], len(SEEDS) / 10)

    def test_the_nodes_of_a_consolidation_can_be_drained(self):
        for seed in range(max(1, len(SEEDS) // 21)):
            with self.subTest(seed=seed):
                size = CONSOLIDATED_NODES, CONSOLIDATED_NODES
                self.build(
                    random_cluster(seed, size, (0.7, 0.7), is_plain=True, has_priorities=False)
                )
                result = self.ask("drain", "--consolidate")
                print(f"\n{len(result['nodes'])} of {CONSOLIDATED_NODES} nodes")
                self.assertEqual((result["verdict"], self.drain(result["nodes"], 300)), ("yes", 0))
            self.doCleanups()

    def test_a_dead_zone_leaves_two_of_six_pods_pending_until_it_is_deleted(self):
        self.build(
            zoned_nodes(*"abc")
            + running("web", *"aabbcc", topologySpreadConstraints=zone_spread("web"))
        )
        ours = [
            self.ask("lose", "a", *flags)["cases"][0]["unplaced"] for flags in ([], ["--deleted"])
        ]
        self.assertEqual((self.kill(["a"], False), len(ours[0])), (2, 2))
        said = {condition_of(task).get("message") for task in self.plane.items("Pod")} - {None}
        self.assertEqual(said, {ours[0][0]["message"]})
        self.plane.delete(node("a"))
        self.plane.patch(node("b"), metadata={"labels": {"nudge": "1"}})
        wait_for("the two to be placed", lambda: self.settle() == 0, TIMEOUT_SECONDS)
        self.assertEqual(ours[1], [])

    def test_the_anti_affinity_of_an_unreachable_pod_still_applies(self):
        self.build(
            zoned_nodes("a1", "a2", "b1")
            + running("db", "a1", "b1", affinity=anti_affinity("db", ZONE))
        )
        self.assertEqual((self.ask("lose", "a1")["verdict"], self.kill(["a1"], False)), ("no", 1))

    def test_a_pdb_blocks_or_slows_a_drain(self):
        for spec, verdict, timeout in ({"minAvailable": 3}, "no", 2), (
            {"maxUnavailable": 1},
            "yes",
            60,
        ):
            self.build(zoned_nodes("a", "b") + running("web", *"aab") + [budget("web", **spec)])
            while self.plane.get(budget("web"))["status"]["currentHealthy"] < 3:
                time.sleep(0.05)
            self.assertEqual(self.ask("drain", "a")["verdict"], verdict)
            self.assertEqual(self.drain(["a"], timeout), int(verdict == "no"))
            self.doCleanups()

    def test_the_commands_of_fixes_work_as_printed(self):
        tainted = node("b", "8", taints=[{"key": "gpu", "effect": "NoSchedule"}])
        for kind in "uncordon", "toleration", "request":
            self.build([node("a"), tainted, node("c", "8", unschedulable=True)])
            self.sets["web"] = workload(
                "Deployment", "web", 1, pod_spec("6"), strategy={"type": "Recreate"}
            )
            self.plane.create(self.sets["web"])
            self.assertEqual(self.settle(), 1)
            changes = [fix["changes"][0] for fix in self.ask("why", "web")["fixes"]]
            command = next(change["command"] for change in changes if change["kind"] == kind)
            path = f"{self.plane.peers}:{os.environ['PATH']}"
            environment = {
                "PATH": path,
                "KUBECONFIG": self.plane.kubeconfig,
                "HOME": self.plane.folder,
            }
            subprocess.run(command, shell=True, env=environment, check=True, capture_output=True)
            self.assertEqual(self.settle(), 0)
            self.doCleanups()
