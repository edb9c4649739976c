"""Tests KAI's limits, quotas, fair shares and evictions. The expected answers follow its source."""

from support import answer, placed, unplaced
from support.batch import at
from support.kai import GPU, KaiCase, gang, hosts, lone, queue, queued
from support.kube import make, pod


class LimitTest(KaiCase):
    def test_limits_bind_all_and_quotas_bind_what_is_not_preemptible(self):
        cluster = hosts(a=4) + [queue("org", limit=12), queue("q", 4, parentQueue="org")]
        fixed = {"kai.scheduler/preemptibility": "non-preemptible"}
        for wanted, count, says in [
            (queued("Job", "q", 4, 4), 3, "queue org has a limit of 12"),
            (
                queued("Deployment", "q", 2, 4),
                1,
                "non-preemptible work in queue q has a limit of 4",
            ),
            (queued("Job", "q", 2, 4, priorityClassName="build"), 1, "non-preemptible"),
            (queued("Job", "q", 2, 4, **fixed), 1, "non-preemptible"),
            (queued("Job", "org", 1, 1), 0, "has child queues"),
            (queued("Job", "other", 1, 1), 0, "queue other does not exist"),
        ]:
            result = self.place(cluster, [wanted])
            self.assertEqual((result["verdict"], len(placed(result))), ("no", count), says)
            self.assertIn(says, str(unplaced(result)))

    def test_a_resource_that_is_left_out_has_a_limit_of_zero(self):
        only_gpus = queue("q")
        del only_gpus["spec"]["resources"]["cpu"]
        result = self.place(hosts(a=1) + [only_gpus], [lone("p", "q", 1)])
        self.assertIn("has a limit of 0 cpu", str(unplaced(result)))

    def test_other_schedulers_ignore_the_queues(self):
        proposal = [lone("p", "q", 1), pod("plain", requests={GPU: "3"})]
        self.assertEqual(self.verdict(hosts(a=1) + [queue("q", 1, 1)], proposal), "yes")

    def test_fair_shares_go_by_quota_then_priority_then_weight(self):
        def shares(*queues):
            cluster = hosts(a=4) + list(queues)
            for name in "ab":
                cluster += gang(name, name, 4, [None] * 5)
            rows = self.ask("top", cluster=cluster)["queues"]
            return [r["deserved"][GPU] for r in rows if r["queue"] in ("a", "b")]

        self.assertEqual(shares(queue("a", 4, weight=1), queue("b", 0, weight=3)), [7, 9])
        self.assertEqual(shares(queue("a", 4), queue("b", 0, priority=101)), [4, 12])
        self.assertEqual(shares(queue("a", 0, 2), queue("b", 0)), [2, 14])
        self.assertEqual(shares(queue("a", 0, weight=1), queue("b", 0, weight=2)), [5, 11])


class OrderTest(KaiCase):
    def winners(self, cluster):
        return sorted(name.split("/")[1] for name in placed(self.place(cluster)))

    def test_a_queue_within_its_quota_goes_before_one_of_higher_priority(self):
        cluster = hosts(a=1) + [queue("a", 0, priority=200), queue("b", 4)]
        cluster += gang("x", "a", 4, [None], priorityClassName="train")
        cluster += gang("y", "b", 4, [None])
        no_reclaim = [queue("a", 0, priority=200, reclaimMinRuntime="1h")]
        for objects in cluster, cluster[:1] + no_reclaim + cluster[2:]:
            result = self.place(objects)
            self.assertEqual((list(placed(result)), result["unknown"]), (["default/y-0"], []))

    def test_the_share_counts_the_next_job(self):
        """Neither has anything yet, and the older job would use all of its quota."""
        cluster = hosts(a=1) + [queue("a", 4), queue("b", 8)]
        older = [at(1, each) for each in gang("x", "a", 2, [None] * 2)]
        younger = [at(2, each) for each in gang("y", "b", 4, [None])]
        self.assertEqual(self.winners(cluster + older + younger), ["y-0"])

    def test_idle_room_is_given_out_before_any_job_evicts(self):
        """The first in order could have the idle GPUs only together with a victim's."""
        cluster = hosts(a=1) + [queue("a", 8, priority=200), queue("b", 2)]
        cluster += gang("r", "a", 2, ["a-0"]) + gang("x", "a", 4, [None], priorityClassName="build")
        cluster += gang("y", "b", 2, [None], priorityClassName="build")
        self.assertEqual(self.winners(cluster), ["y-0"])


class EvictionTest(KaiCase):
    FULL = hosts(a=2) + gang("x", "a", 4, ["a-0"]) + gang("y", "a", 4, ["a-1"])

    def test_a_queue_reclaims_only_up_to_its_fair_share(self):
        cluster = self.FULL + [queue("a", 4), queue("b", 4)]
        self.assertEqual(len(self.evicted(cluster, [lone("p", "b", 4)])), 1)
        self.assertEqual(self.evicted(cluster + gang("g", "b", 4, [None] * 2)), [])
        within_quota = self.FULL + [queue("a", 8), queue("b", 0)]
        self.assertEqual(self.evicted(within_quota, [lone("p", "b", 4)]), [])

    def test_reclaim_compares_the_branches_where_the_paths_part(self):
        teams = [queue("a", 0, parentQueue="east"), queue("b", 4, parentQueue="west")]
        for east, count in (8, 0), (4, 1):
            cluster = self.FULL + teams + [queue("east", east), queue("west", 4)]
            self.assertEqual(len(self.evicted(cluster, [lone("p", "b", 4)])), count)

    def test_preemption_takes_lower_priorities_of_the_same_queue(self):
        urgent = lone("p", "a", 4, priorityClassName="build")
        for fields, expected in [
            ({}, ["g-0", "g-1"]),
            ({"minMember": 1}, ["g-1"]),
            ({"preemptibility": "non-preemptible"}, []),
            ({"priorityClassName": "build"}, []),
        ]:
            cluster = hosts(a=2) + [queue("a")] + gang("g", "a", 4, ["a-0", "a-1"], **fields)
            self.assertEqual(len(self.evicted(cluster, [urgent])), len(expected), fields)

    def test_pods_of_other_schedulers_are_never_evicted(self):
        cluster = hosts(a=1) + [queue("a"), pod("r", requests={GPU: "4"}, nodeName="a-0")]
        result = self.place(cluster, [lone("p", "a", 4, priorityClassName="build")])
        self.assertEqual((result["verdict"], result["evicted"]), ("no", []))

    def test_a_minimum_runtime_clouds_evictions(self):
        cluster = self.FULL + [queue("a", 4, reclaimMinRuntime="1h"), queue("b", 4)]
        self.assertIn("minimum runtime", str(self.place(cluster, [lone("p", "b", 4)])["unknown"]))

    def test_consolidation_clouds_only_a_no_that_it_could_change(self):
        def halves(**fields):
            running = gang("x", "a", 2, ["a-0"], **fields) + gang("y", "a", 2, ["a-1"], **fields)
            return hosts(a=2) + [queue("a")] + running

        self.assertEqual(self.verdict(halves(), [lone("p", "a", 4)]), "unknown")
        self.assertEqual(self.verdict(halves(), [lone("p", "a", 5)]), "no")
        self.assertEqual(self.verdict(halves() + gang("g", "a", 3, [None] * 2)), "no")
        self.assertEqual(self.verdict(halves(priorityClassName="build"), [lone("p", "a", 4)]), "no")
        inputs = self.inputs(halves(), [lone("p", "a", 4)])
        self.assertEqual(answer("place", *inputs, "--assume", "add-ons")["verdict"], "no")


class ConfigTest(KaiCase):
    def test_bin_packing_is_the_default_and_the_config_map_overrides_it(self):
        cluster = hosts(a=2) + [queue("a")] + gang("x", "a", 1, ["a-1"])
        result = self.place(cluster, [lone("p", "a", 1)])
        self.assertEqual(placed(result), {"default/p": "a-1"})
        self.assertIn("default configuration", str(result["assumed"]))
        needed = ", ".join(
            f"{{name: {n}}}" for n in "predicates proportion priority topology".split()
        )
        text = (
            f"tiers: [{{plugins: [{needed}, {{name: nodeplacement, arguments: {{gpu: spread}}}}]}}]"
        )
        saved = make("ConfigMap", "kai-scheduler-default", "kai", data={"config.yaml": text})
        result = self.place(cluster + [saved], [lone("p", "a", 1)])
        self.assertEqual((result["verdict"], placed(result)), ("yes", {"default/p": "a-0"}))

    def test_actions_that_are_left_out_evict_nothing(self):
        inputs = self.inputs(
            EvictionTest.FULL + [queue("a", 4), queue("b", 4)], [lone("p", "b", 4)]
        )
        config = self.save("kai.json", {"actions": "allocate, stalegangeviction"})
        result = answer("place", *inputs, "--config", config)
        self.assertEqual((result["verdict"], result["evicted"]), ("no", []))

    def test_another_configuration_clouds_the_pods_of_kai(self):
        inputs = self.inputs(hosts(a=1) + [queue("a")], [lone("p", "a", 1)])
        self.assertEqual(answer("place", *inputs, "--profile", "volcano")["verdict"], "unknown")
