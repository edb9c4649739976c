"""Tests that `pack` packs the waiting pods as one batch, in `place` and `size`."""

import random

from support import Case, answer, placed
from support.batch import at, gang, job_in, queue, volcano
from support.kube import HOST, ZONE, anti_affinity, key_of, node, pod, pod_spec, replica, workload
from support.plan_checker import PlanChecker, random_node, random_template

PACK = ["--profile", "pack"]


def tight(*cpus, **spec):
    """Returns pods in an order in which best fit needs a third node of 10 CPUs."""
    return [at(i, pod(f"p{i}", str(cpu), **spec)) for i, cpu in enumerate(cpus or (4, 4, 6, 6))]


def two_nodes():
    return [node("a", "10"), node("b", "10")]


class PlaceTest(Case):
    def test_pods_that_fit_only_as_a_batch_are_placed(self):
        result = self.place(two_nodes() + tight(), flags=PACK)
        self.assertEqual(result["verdict"], "yes")
        self.assertNotEqual(placed(result)["default/p0"], placed(result)["default/p1"])

    def test_no_pod_loses_its_node_to_smaller_pods_of_a_lower_priority(self):
        cluster = [node("a", "10"), pod("large", "8", priority=10), *tight(3, 3, 4)]
        self.assertEqual(list(placed(self.place(cluster, flags=PACK))), ["default/large"])

    def test_room_that_is_made_goes_to_the_higher_priority(self):
        cluster = two_nodes() + tight(4, 4, 6, priority=10)
        cluster += [pod("low", "5", priority=1), pod("high", "6", priority=5)]
        result = placed(self.place(cluster, flags=PACK))
        self.assertEqual(("default/high" in result, "default/low" in result), (True, False))

    def test_a_running_pod_never_moves(self):
        cluster = two_nodes() + [pod(f"r{i}", "4", nodeName="a") for i in range(2)] + tight(6, 6, 1)
        result = self.place(cluster, flags=PACK)
        self.assertEqual((result["verdict"], len(placed(result))), ("no", 2))

    def test_a_conflict_with_another_workload_holds(self):
        cluster = two_nodes() + tight(4, 4, labels={"app": "small"})
        cluster += [at(9, pod(f"q{i}", "6", affinity=anti_affinity("small"))) for i in range(2)]
        self.assertEqual(len(placed(self.place(cluster, flags=PACK))), 3)

    def test_a_move_never_separates_a_pod_from_the_one_that_it_needs(self):
        for key in HOST, ZONE:
            cluster = [node(name, "10", {ZONE: name}) for name in "ab"] + tight()
            cluster[2]["metadata"]["labels"] = {"app": "cache"}
            needs = {"podAffinity": anti_affinity("cache", key)["podAntiAffinity"]}
            cluster[3]["spec"]["affinity"] = needs
            result = placed(self.place(cluster, flags=PACK))
            self.assertEqual((len(result), result["default/p0"]), (3, result["default/p1"]))

    def test_a_gang_gets_room_and_a_queue_keeps_its_limit(self):
        config = volcano("enqueue, allocate", "gang", "capacity", "predicates", "nodeorder")
        flags = [*PACK, "--config", self.save("volcano.json", config)]
        first = [at(0, obj) for obj in gang("first", 2, "4")]
        second = [at(5, obj) for obj in job_in("q", "second", 2, "6", min_member=2)]
        for limit, count in ("12", 4), ("11", 2):
            cluster = [*two_nodes(), queue("default"), queue("q", capability={"cpu": limit})]
            self.assertEqual(len(placed(self.place(cluster + first + second, flags=flags))), count)

    def test_new_pods_may_arrive_one_by_one(self):
        proposal = [workload("Deployment", f"w{cpu}", 2, pod_spec(cpu)) for cpu in "46"]
        result = self.place(two_nodes(), proposal, flags=PACK)
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))

    def test_random_backlogs_obey_every_rule(self):
        for seed in range(12):
            rng = random.Random(seed)
            cluster = [random_node(rng, number, False) for number in range(9)]
            for app in (f"app{number}" for number in range(9)):
                template = random_template(rng, app, has_priorities=False)
                cluster += [replica(app, i, template) for i in range(rng.randint(2, 5))]
            with self.subTest(seed=seed):
                PlanChecker(cluster).carry_out(self.place(cluster, flags=PACK))


class SizeTest(Case):
    def size(self, pods, types, *flags):
        kinds = [
            {"name": name, "price": price, "resources": {"cpu": cpu, "memory": "16Gi", "pods": "9"}}
            for name, cpu, price in types
        ]
        catalogue = self.save("types.json", {"format": 1, "types": kinds})
        inputs = self.inputs([node("off", unschedulable=True), *pods])
        return answer("size", *inputs, "--node-types", catalogue, *flags)

    def test_only_pack_gets_the_nodes_of_a_batch(self):
        pods, types = tight(3, 3, 3, 7, 7, 7), [("ten", "10", 1)]
        result = self.size(pods, types, *PACK)
        self.assertEqual((result["verdict"], result["added_count"]), ("yes", 3))
        self.assertEqual(sorted(placed(result)), sorted(map(key_of, pods)))
        self.assertGreater(self.size(pods, types)["added_count"], 3)

    def test_the_cheapest_mix_of_types_is_found(self):
        result = self.size(tight(3, 3, 3, 7, 7, 4), [("ten", "10", 10), ("seven", "7", 7.5)], *PACK)
        self.assertEqual(result["price"], 27.5)

    def test_no_node_is_added_if_the_batch_fits(self):
        self.assertEqual(
            self.size(two_nodes() + tight(), [("ten", "10", 1)], *PACK)["added_count"], 0
        )
