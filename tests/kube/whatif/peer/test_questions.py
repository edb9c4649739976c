"""Compares `headroom`, `lose`, `drain` and fixes with the real scheduler, controllers and kubectl.

STOWPLAN_SEEDS sets the number of random clusters, and STOWPLAN_NODES the size of the clusters that
are consolidated. STOWPLAN_PLANS sets the number of plans of `optimize` that are carried out.
"""

import collections
import os
import random
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

from kube.whatif.peer.cluster_case import TIMEOUT_SECONDS, ClusterCase
from support import first_seeds
from support.fleets import priced_cluster
from support.kube import (
    READY,
    ZONE,
    anti_affinity,
    budget,
    condition_of,
    name_of,
    node,
    pod_spec,
    running,
    workload,
    zone_spread,
    zoned_nodes,
)
from support.plan_checker import PlanChecker, app_of, random_cluster, with_new_nodes
from control_plane import wait_for

SEEDS = first_seeds(21)
CONSOLIDATED_NODES = int(os.environ.get("STOWPLAN_NODES", 12))
EVERYWHERE = {"tolerations": [{"operator": "Exists"}]}


class QuestionsTest(ClusterCase):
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

    def test_the_steps_of_optimize_strand_no_pod(self):
        for seed in range(int(os.environ.get("STOWPLAN_PLANS", 1))):
            with self.subTest(seed=seed):
                objects, types = priced_cluster(seed, (3, 4 + min(seed, 5)))
                apps = sorted({app_of(obj) for obj in objects if obj["kind"] == "Pod"} - {None})
                agent = workload("DaemonSet", "agent", template=pod_spec("250m", **EVERYWHERE))
                self.addCleanup(self.plane.delete, agent)
                self.build(
                    [agent] + objects + [budget(app, maxUnavailable=1) for app in apps[1::2]]
                )
                wait_for("the budgets", self.budgets_allow_evictions, TIMEOUT_SECONDS)
                plan = self.ask("optimize", "--node-types", self.save("types.json", types))
                print(f"\n{seed}: {plan['verdict']}, {len(plan['steps'])} steps")
                self.assertEqual(plan["verdict"], "yes" if plan["steps"] else "no")
                self.carry_out(objects, plan)
            self.doCleanups()

    def budgets_allow_evictions(self):
        budgets = self.plane.items("PodDisruptionBudget")
        return all(each["status"]["disruptionsAllowed"] for each in budgets)

    def carry_out(self, objects, plan):
        """Runs a plan's own commands. Evictions go through the API, which enforces the budgets."""
        for number, step in enumerate(plan["steps"]):
            added = [entry for entry in plan["added"] if entry["node"] == step["add"]]
            for made in with_new_nodes(objects, added)[len(objects) :]:
                made["spec"].pop("priority", None)
                self.plane.create({"status": READY, **made})
            # Each step has a shell of its own, and needs the definitions but not the cordons.
            first = [line for line in plan["first_commands"] if not number or "cordon" not in line]
            with ThreadPoolExecutor(1) as pool:
                script = "\n".join(["set -e", *first, *step["commands"]])
                shell = pool.submit(self.run_command, f"timeout 60 sh -c {shlex.quote(script)}")
                while not shell.done():
                    self.act_as_kubelets()
                    time.sleep(0.05)
            shell.result()
            self.assertEqual(self.settle(), 0)
        nodes = {name_of(each): each for each in self.plane.items("Node")}
        self.assertFalse([name for name in nodes if nodes[name]["spec"].get("unschedulable")])
        self.assertFalse(nodes.keys() & set(plan["removed"]))
        self.assertLessEqual(
            {task["spec"]["nodeName"] for task in self.act_as_kubelets()}, set(nodes)
        )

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
            self.run_command(command)
            self.assertEqual(self.settle(), 0)
            self.doCleanups()

    def test_the_steps_of_a_move_work_as_printed(self):
        nodes = [node(name) for name in "abcd"]
        self.build(nodes + running("small", *"aabbccdd", cpu="500m"))
        self.sets["web"] = workload("Deployment", "web", 2, pod_spec("4"))
        self.plane.create(self.sets["web"])
        self.assertEqual(self.settle(), 2)
        changes = [fix["changes"][0] for fix in self.ask("why", "web")["fixes"]]
        move = next(change for change in changes if change["kind"] == "move")
        self.assertEqual(len(move["moves"]), 4)
        for step in move["steps"]:
            if step["command"]:
                self.run_command(step["command"])
            else:
                self.assertEqual(self.settle(), 2)
        self.assertEqual(self.settle(), 0)
