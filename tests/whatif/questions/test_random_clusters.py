"""Checks what-if answers on seeded random clusters, with the plan checker and by brute force.

STOWPLAN_SEEDS sets the number of clusters. Each test prints counts of the cases that it covered.
"""

import collections
import copy
import itertools
import random

from support import Case, answer, first_seeds
from support.kube import ZONE, apply_patch, budget, key_of, replica
from support.plan_checker import (
    PlanChecker,
    app_of,
    random_cluster,
    random_template,
    with_new_nodes,
)

SEEDS = first_seeds(40)


def with_budgets(objects, seed):
    """Adds PDBs, except for pods that spread, whose zone counts would depend on the eviction
    rate.
    """
    rng = random.Random(seed)
    pods = [obj for obj in objects if "topologySpreadConstraints" not in obj["spec"]]
    apps = sorted({app_of(obj) for obj in pods} - {None})
    return objects + [
        budget(app, rng.choice([0, 1, 1, 2, 2])) for app in apps if rng.random() < 0.4
    ]


def with_pending(objects, seed, most=3):
    rng = random.Random(seed)
    template = random_template(rng, "new")
    template["cpu"] = rng.choice(["2", "3", "3500m", "5", "7", "9"])
    if rng.random() < 0.15:
        template["nodeSelector"] = {"disk": "tape"}
    return objects + [replica("new", i, template) for i in range(rng.randint(1, most))]


def with_fix(objects, fix):
    """Returns a copy of the objects with the fix applied."""
    objects = copy.deepcopy(objects)
    by_name = {key_of(obj): obj for obj in objects}
    for change in fix["changes"]:
        for task in (obj for obj in objects if app_of(obj) == "new"):
            apply_patch(task, change["patch"] or [], "/spec/template")
            if change["kind"] == "priority":  # as admission would
                task["spec"].update(priority=change["value"], preemptionPolicy=None)
        for name in change.get("nodes", []):
            del by_name[name]["spec"]["unschedulable"]
        for move in change.get("moves", []):
            by_name[move["task"]]["spec"]["nodeName"] = move["node"]
        objects = with_new_nodes(objects, change.get("added", []))
    return objects


class RandomClusterTest(Case):
    def setUp(self):
        super().setUp()
        self.covered = collections.Counter()
        self.addCleanup(lambda: print(f"\n{self.id()}: {dict(sorted(self.covered.items()))}"))

    def ask(self, objects, *question):
        return answer(*question, *self.inputs(objects))

    def check_outcome(self, checker, outcome, deleted=False):
        displaced = checker.remove_nodes(outcome["nodes"], deleted)
        self.assertEqual(outcome["displaced_count"], len(displaced))
        self.covered[outcome["verdict"] + "?" * outcome["order_dependent"]] += 1
        if outcome["verdict"] != "no":
            checker.carry_out(outcome)
            self.assertNotIn(None, checker.where.values())
        self.covered["with victims"] += bool(outcome["evicted"])

    def test_every_fix_makes_place_say_yes(self):
        for seed in range(4 * len(SEEDS)):
            objects = with_pending(random_cluster(seed, fill=(0.6, 2)), seed)
            for fix in self.ask(objects, "why", "new")["fixes"]:
                with self.subTest(seed=seed, fix=fix["summary"]):
                    self.covered.update(change["kind"] for change in fix["changes"])
                    self.covered["pairs"] += len(fix["changes"]) == 2
                    fixed = with_fix(objects, fix)
                    plan = self.place(fixed)
                    self.assertEqual(plan["verdict"], "yes")
                    PlanChecker(fixed).carry_out(plan)
                    moves = [move for change in fix["changes"] for move in change.get("moves", [])]
                    checker = PlanChecker(objects)
                    checker.where.update({move["task"]: None for move in moves})
                    if len(fix["changes"]) == 1:
                        checker.carry_out({"placed": moves, "evicted": []})
        self.assertGreater(
            min(self.covered[kind] for kind in ("request", "nodes", "move", "pairs")), 0
        )

    def test_loss_plans_are_valid_and_a_sweep_agrees_with_each_case_alone(self):
        for seed, each in itertools.product(SEEDS, ["node", ZONE]):
            objects, flags = random_cluster(seed), ["--deleted"] * (seed % 2)
            for case in self.ask(objects, "lose", "--each", each, *flags)["cases"]:
                with self.subTest(seed=seed, lost=case["lost"]):
                    self.check_outcome(PlanChecker(objects), case, deleted=seed % 2)
                    alone = self.ask(objects, "lose", *case["nodes"], *flags)["cases"][0]
                    for key in "verdict", "placed", "unplaced", "evicted":
                        self.assertEqual(alone[key], case[key])
        self.assertGreater(
            min(self.covered["yes"], self.covered["no"], self.covered["with victims"]), 0
        )

    def test_the_plans_of_a_sweep_over_a_large_cluster_are_valid(self):
        objects = random_cluster(1, nodes=(140, 140), fill=(0.7, 0.7))
        for case in self.ask(objects, "lose", "--each", "node")["cases"][::7]:
            self.check_outcome(PlanChecker(objects), case)
        self.assertGreater(self.covered["yes"], 0)

    def test_drain_waves_are_valid_one_after_another(self):
        for seed in SEEDS:
            objects = with_budgets(random_cluster(seed, fill=(0.3, 1)), seed)
            allowed = {o["metadata"]["name"]: o["status"] for o in objects if "Budget" in o["kind"]}
            plan, checker = self.ask(objects, "drain", "--waves"), PlanChecker(objects)
            named = [name for outcome in plan["waves"] + plan["stuck"] for name in outcome["nodes"]]
            self.assertEqual(sorted(named), sorted(checker.nodes))
            self.assertEqual(plan["verdict"] == "yes", not plan["stuck"])
            self.assertNotIn("yes", [outcome["verdict"] for outcome in plan["stuck"]])
            for wave in plan["waves"]:
                for app, status in allowed.items():
                    hit = [n for n in wave["nodes"] for t in checker.on(n) if app_of(t) == app]
                    most = status["disruptionsAllowed"]
                    self.assertTrue(len(hit) <= most or (most and len(set(hit)) == 1), (seed, app))
                self.assertEqual(wave["verdict"], "yes")
                self.check_outcome(checker, wave)
                checker.closed.clear()
        self.assertGreater(self.covered["yes"], len(SEEDS))

    def test_headroom_fills_every_place_where_a_replica_fits(self):
        for seed in SEEDS:
            objects = random_cluster(seed)
            for row in self.ask(objects, "headroom")["workloads"][:2]:
                alone = self.ask(objects, "headroom", row["workload"])["workloads"][0]
                self.assertEqual(alone["more"], row["more"])
                checker = PlanChecker(objects)
                sample = checker.pods[f"{row['workload']}-1-0"]
                for number, name in enumerate(alone["nodes"]):
                    self.assertTrue(checker.fits(sample, name), seed)
                    checker.pods[number], checker.where[number] = sample, name
                self.assertEqual([name for name in checker.nodes if checker.fits(sample, name)], [])
                self.covered["replicas"] += row["more"]
        self.assertGreater(self.covered["replicas"], 0)

    def test_size_plans_are_valid_and_survive_the_stated_loss(self):
        for seed in SEEDS:
            objects = with_pending(random_cluster(seed), seed, most=8)
            flags = [[], ["--survive", "node"], ["--survive", ZONE]][seed % 3]
            result = self.ask(objects, "size", *flags)
            grown = with_new_nodes(objects, result["added"])
            PlanChecker(grown).carry_out(result)
            self.assertLessEqual(result["lower_bound"], result["added_count"], seed)
            self.covered[result["verdict"]] += 1
            if result["verdict"] == "yes":
                self.assertEqual(self.place(grown)["verdict"], "yes", seed)
            if result["verdict"] == "yes" and flags:
                self.assertEqual(
                    self.ask(grown, "lose", "--each", flags[1])["verdict"], "yes", seed
                )
        self.assertGreater(self.covered["yes"], 0)

    def test_size_is_bounded_by_brute_force(self):
        """No smaller count works for the scheduler, which spreads. The printed gap is to the best
        packing.
        """
        types = [
            {"name": "small", "like": "n0", "resources": {"cpu": 4}, "price": 5},
            {"name": "large", "like": "n0", "resources": {"cpu": 8}, "price": 9},
        ]
        path = self.save("types.json", {"types": types})

        def grown(objects, counts):
            added = [
                {"node": f"x{cpu}-{i}", "like": "n0", "labels": {}, "resources": {"cpu": cpu}}
                for cpu, count in zip((4000, 8000), counts)
                for i in range(count)
            ]
            return with_new_nodes(objects, added)

        def is_enough(objects, pending, counts):
            return PlanChecker(grown(objects, counts)).can_place(pending)

        for seed in SEEDS:
            rng, objects = random.Random(seed), random_cluster(seed, (2, 3), is_plain=True)
            pending = [replica(f"p{i}", 0, random_template(rng, "", True)) for i in range(6)]
            objects += pending
            names = [key_of(task) for task in pending]
            orders = sorted(
                itertools.product(range(7), range(4)), key=lambda n: 5 * n[0] + 9 * n[1]
            )
            best = next(5 * n[0] + 9 * n[1] for n in orders if is_enough(objects, names, n))
            fewest = next(n for n in range(7) if is_enough(objects, names, (n, 0)))
            priced = self.ask(objects, "size", "--node-types", path)
            counted = self.ask(objects, "size", "--node-types", self.save("one.json", types[0]))
            self.assertTrue(priced["price_lower_bound"] <= best + 1e-9 <= priced["price"] + 2e-9)
            self.assertTrue(counted["lower_bound"] <= fewest <= counted["added_count"], seed)
            for fewer in range(counted["added_count"]):
                verdict = self.place(grown(objects, (fewer, 0)))["verdict"]
                self.assertIn(verdict, ["no"] if fewer < fewest else ["no", "unknown"], seed)
            self.covered[f"{counted['added_count'] - fewest} nodes over"] += 1
            self.covered["at the best price"] += priced["price"] == best
            self.covered.update({"price": priced["price"], "best price": best})

    def test_consolidation_is_bounded_by_brute_force(self):
        def can_go(objects, names):
            checker = PlanChecker(objects)
            return checker.can_place(checker.remove_nodes(names))

        for seed in SEEDS:
            objects = random_cluster(seed, (4, 5), (0.6, 1), is_plain=True)
            result, names = self.ask(objects, "drain", "--consolidate"), PlanChecker(objects).nodes
            self.assertEqual(result["verdict"], "yes" if result["nodes"] else "no")
            if result["nodes"]:
                self.assertEqual(self.ask(objects, "drain", *result["nodes"])["verdict"], "yes")
                self.check_outcome(PlanChecker(objects), result)
            most = 0
            while any(can_go(objects, some) for some in itertools.combinations(names, most + 1)):
                most += 1
            self.assertLessEqual(len(result["nodes"]), most)
            self.covered[f"{most - len(result['nodes'])} nodes short"] += 1
        self.assertGreater(self.covered["0 nodes short"], len(SEEDS) / 2)
