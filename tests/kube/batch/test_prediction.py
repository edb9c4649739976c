"""Tests that the offline commands predict what Volcano, YuniKorn and coscheduling really do.

`stowplan run` places some pods that those schedulers do not. A prediction must leave out such
improvements, unless it is given `--assume stowplan`.
"""

import json

from support import answer, placed, unplaced
from support.batch import (
    ASSUME_STOWPLAN,
    GPU,
    BatchConfigCase,
    application,
    at,
    count_by_job,
    gang,
    group,
    job_in,
    leaf,
    member,
    queue,
    timestamp_at,
    usage,
    with_task_groups,
    yunikorn,
)
from support.kube import HOST, make, node, pod, pod_spec, workload

FIRST_TIER = ["priority", "gang", "conformance"]
HIGH = make("PriorityClass", "high", value=5)
BETTER = "stowplan run (--assume stowplan) would do better"


def tiered(actions, *tiers):
    """Returns a Volcano configuration with these tiers. Each plugin is a name or a whole entry."""
    entries = [[{"name": p} if isinstance(p, str) else p for p in tier] for tier in tiers]
    return {"actions": actions, "tiers": [{"plugins": tier} for tier in entries]}


def admitted(objects):
    """Marks the PodGroup that comes first in `objects` as admitted, and returns the objects."""
    objects[0]["status"] = {"phase": "Inqueue"}
    return objects


def job_with_min_resources(cpu, queue_name, name, size, each="1", min_member=1, **spec):
    """Returns a job whose PodGroup has `cpu` as its minResources."""
    return gang(
        name, size, each, min_member, {"queue": queue_name, "minResources": {"cpu": cpu}}, **spec
    )


class PredictionCase(BatchConfigCase):
    def assert_only_stowplan_succeeds(self, verdict, words, command, cluster, config, *flags):
        """Asserts a yes under `--assume stowplan`, and otherwise `verdict`, explained by
        `words`.
        """
        self.assertEqual(
            self.ask(command, cluster, config, ASSUME_STOWPLAN, *flags)["verdict"], "yes"
        )
        result = self.ask(command, cluster, config, *flags)
        self.assertEqual(result["verdict"], verdict)
        explanation = result["unknown"] if verdict == "unknown" else result
        if verdict == "unknown":
            self.assertEqual({entry["assume"] for entry in explanation}, {"stowplan"})
        self.assertIn(BETTER, json.dumps(explanation))
        self.assertIn(words, json.dumps(explanation))
        return result

    def assert_yes(self, command, cluster, config, *flags):
        result = self.ask(command, cluster, config, *flags)
        self.assertEqual((result["verdict"], result["unknown"]), ("yes", []))
        return result

    def proposing(self, *objects):
        return "-f", self.save("new.json", list(objects))


class VolcanoShareTest(PredictionCase):
    config = tiered("enqueue, allocate, backfill", FIRST_TIER, ["overcommit", "proportion"])

    def test_a_job_larger_than_its_queues_share_does_not_start(self):
        cluster = [node("n", "10"), queue("a"), queue("b")]
        cluster += admitted(job_with_min_resources("6", "a", "x", 1, "6")) + admitted(
            job_with_min_resources("6", "b", "y", 1, "6")
        )
        self.assert_only_stowplan_succeeds(
            "no", "fair share of 5 cpu", "why x-0", cluster, self.config
        )
        self.assertEqual(self.outcome(cluster, self.config), ({}, {}))

    def test_a_job_that_can_never_run_increases_its_queues_share(self):
        cluster = [node("m"), node("n"), queue("a"), queue("b"), *job_in("b", "y", 1, "5")]
        proposal = self.proposing(*job_in("a", "x", 8))
        result = self.assert_only_stowplan_succeeds(
            "no", "never run", "place", cluster, self.config, *proposal
        )
        self.assertEqual(count_by_job(placed(result)), {"x": 4})

    def test_a_closed_queue_keeps_its_share_and_a_missing_one_has_none(self):
        cluster = [node("n", "8"), queue("a"), *job_in("a", "x", 8), *job_in("b", "y", 8)]
        closed = {**queue("b"), "status": {"state": "Closed"}}
        self.assertEqual(self.outcome([*cluster, closed], self.config)[0], {"x": 4})
        self.assertEqual(self.outcome(cluster, self.config)[0], {"x": 8})

    def test_a_fractional_share_of_devices_is_rounded_down(self):
        for weights, want in ((1, 3), {"x": 2, "y": 7}), ((3, 3), {"x": 5, "y": 5}):
            cluster = [node("n", "99", extra={GPU: "10"})]
            for name, weight in zip("xy", weights):
                cluster += [
                    queue(name, weight=weight),
                    *job_in(name, name, 10, requests={GPU: "1"}),
                ]
            self.assertEqual(self.outcome(cluster, self.config)[0], want)
            self.assertEqual(
                sum(self.outcome(cluster, self.config, ASSUME_STOWPLAN)[0].values()), 10
            )

    def test_other_schedulers_pods_do_not_shrink_the_shares(self):
        other = pod("web", "4", nodeName="n", schedulerName="default-scheduler")
        cluster = [node("n", "12"), other, queue("a"), queue("b")]
        cluster += job_in("a", "x", 1, "6") + job_in("b", "y", 1, "9")
        self.assert_yes("why x-0", cluster, self.config)

    def test_an_admitted_group_that_cannot_run_blocks_the_next_admission(self):
        cluster = [
            node("m"),
            node("n"),
            *admitted(job_with_min_resources("7", "default", "big", 1, "7")),
        ]
        proposal = self.proposing(*job_with_min_resources("2", "default", "x", 1, "2"))
        self.assert_only_stowplan_succeeds(
            "no", "is not admitted", "place", cluster, self.config, *proposal
        )

    def test_volcano_reserves_and_holds_nothing(self):
        running = [node("a"), node("b"), *job_in("default", "short", 1, nodeName="a")]
        config = tiered("enqueue, allocate", FIRST_TIER)
        proposal = *self.proposing(pod("small", "4")), "--now", timestamp_at(99)
        for waiting in (
            [at(0, obj) for obj in job_in("default", "big", 2, "4", 2)],
            admitted(job_with_min_resources("7", "default", "spark", 0)),
        ):
            self.assert_yes("place", running + waiting, config, *proposal)
            ours = self.ask("place", running + waiting, config, *proposal, ASSUME_STOWPLAN)
            self.assertEqual(ours["verdict"], "no")

    def test_an_invalid_queue_hierarchy_stops_every_queue(self):
        config = tiered("allocate", FIRST_TIER, [{"name": "capacity", "enableHierarchy": True}])
        cluster = [node("n"), queue("fine"), *job_in("fine", "x", 1)]
        for fault in (
            [queue("loop", parent="loop")],
            [queue("orphan", parent="none")],
            [queue("inner"), queue("leaf", parent="inner"), group("g", queue="inner")],
        ):
            self.assert_only_stowplan_succeeds(
                "no", "stops every queue", "place", cluster + fault, config
            )
            self.assert_yes("place", cluster + fault, tiered("allocate", ["capacity"]))

    def test_a_pod_with_no_requests_needs_backfill(self):
        cluster = [node("n"), pod("p", None)]
        self.assert_only_stowplan_succeeds(
            "unknown", "backfill", "place", cluster, tiered("allocate", [])
        )
        self.assert_yes("place", cluster, self.config)

    def test_a_gang_that_fits_only_in_another_order(self):
        small_first = [group("g", 3), member("g", 0), member("g", 1), member("g", 2, "4")]
        config = tiered("allocate", FIRST_TIER, ["nodeorder"])
        cluster = [node("a"), node("b"), *small_first]
        self.assert_only_stowplan_succeeds("unknown", "their own order", "why g-0", cluster, config)
        self.assert_yes("place", [*cluster, node("c")], config)
        workers = [member("g", number, role="worker", priority=1) for number in range(4)]
        roles = [group("g", 3, minTaskMember={"chief": 1}), *workers, member("g", 9, role="chief")]
        self.assert_only_stowplan_succeeds(
            "unknown", "roles", "why g-9", [node("a"), *roles], config
        )


class VolcanoEvictionTest(PredictionCase):
    preempting = tiered("allocate, preempt", FIRST_TIER, ["predicates"])

    def borrowed(self, *, lender=None, **spec):
        """Returns a cluster where the queue a uses all 8 CPUs but deserves only 4."""
        queues = [
            queue("a", deserved={"cpu": "4"}, **(lender or {})),
            queue("b", deserved={"cpu": "4"}),
        ]
        return [node("n", "8"), *queues, *job_in("a", "x", 4, "2", nodeName="n", **spec)]

    def test_a_gang_at_its_minimum_is_not_evicted(self):
        urgent = gang("urgent", 2, "2", priority=9)
        cluster = [node("n"), *gang("sweep", 2, "2", nodeName="n"), *urgent]
        self.assert_only_stowplan_succeeds("no", "a whole gang", "place", cluster, self.preempting)
        for config in (
            tiered("allocate, gangpreempt", FIRST_TIER),
            tiered("allocate, preempt", ["priority", {"name": "gang", "enablePreemptable": False}]),
        ):
            self.assertEqual(self.outcome(cluster, config), ({"urgent": 2}, {"sweep": 2}))

    def test_a_lone_pod_is_a_gang_of_one(self):
        cluster = [node("n"), pod("low-0", "4", nodeName="n"), pod("high-0", priority=9)]
        self.assert_only_stowplan_succeeds(
            "no", "do not allow as victims", "place", cluster, self.preempting
        )

    def test_a_later_tier_decides_only_if_the_first_offers_no_victims(self):
        config = tiered("allocate, reclaim", FIRST_TIER, ["capacity"])
        asking = job_in("b", "y", 1, "4")
        self.assertEqual(
            self.outcome(self.borrowed(min_member=4) + asking, config), ({"y": 1}, {"x": 2})
        )
        self.assertEqual(
            self.outcome(self.borrowed(min_member=2) + asking, config), ({"y": 1}, {"x": 2})
        )
        self.assert_only_stowplan_succeeds(
            "no", "do not allow as victims", "place", self.borrowed(min_member=3) + asking, config
        )

    def test_the_plugins_of_a_tier_must_agree_on_victims(self):
        cluster = [node("n"), *job_in("default", "x", 4, nodeName="n")]
        cluster += job_in("default", "y", 1, "3", priority=9)
        config = tiered("allocate, preempt", [*FIRST_TIER, "drf"])
        self.assert_only_stowplan_succeeds(
            "no", "do not allow as victims", "place", cluster, config
        )
        self.assert_yes("place", cluster, self.preempting)

    def test_only_a_job_below_its_minimum_evicts(self):
        cluster = [node("n"), *job_in("default", "x", 4, nodeName="n")]
        cluster += job_in("default", "y", 2, priority=9)
        self.assert_only_stowplan_succeeds(
            "no", "beyond a job's minMember", "place", cluster, self.preempting
        )
        self.assertEqual(self.outcome(cluster, self.preempting), ({"y": 1}, {"x": 1}))
        config = tiered("allocate, preempt", ["priority"], ["gang"])
        self.assertEqual(self.outcome(cluster, config), ({"y": 2}, {"x": 2}))

    def test_a_group_that_is_not_admitted_does_not_reclaim(self):
        config = tiered("enqueue, allocate, reclaim", FIRST_TIER, ["overcommit", "proportion"])
        cluster = self.borrowed()
        asking = job_with_min_resources("4", "b", "y", 2, "2", 2)
        self.assert_only_stowplan_succeeds(
            "no", "is not admitted", "place", cluster + asking, config
        )
        self.assertEqual(self.outcome(cluster + admitted(asking), config), ({"y": 2}, {"x": 2}))

    def test_the_implicit_group_of_a_pod_needs_admission_too(self):
        config = tiered("enqueue, allocate, preempt", FIRST_TIER, ["overcommit"])
        cluster = [node("n", "10"), *job_in("default", "x", 10, nodeName="n")]
        self.assert_yes("place", [*cluster, pod("p", "2", priority=9)], config)
        cluster.append(pod("p", "3", priority=9))
        self.assert_only_stowplan_succeeds("no", "is not admitted", "place", cluster, config)

    def test_the_group_of_a_volcano_job_needs_admission_too(self):
        config = tiered("enqueue, allocate, preempt", FIRST_TIER, ["overcommit"])
        running = job_in("default", "x", 10, nodeName="n", owner=("Job", "x"))
        cluster = [node("n", "10"), *running]
        tasks = [
            {"name": name, "replicas": count, "template": {"spec": pod_spec(cpu)}}
            for name, count, cpu in (("chief", 1, "2"), ("worker", 4, "1"))
        ]
        head = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}}
        for min_member, needs in ({}, 6), ({"minAvailable": 2}, 3):
            job = {**head, "spec": {"tasks": tasks, "priorityClassName": "high", **min_member}}
            result = self.ask("place", cluster, config, *self.proposing(HIGH, job))
            self.assertIn(f"its minResources needs {needs}.", unplaced(result)["default/j-chief-0"])
            self.assertEqual(result["evicted"], [])

    def test_admission_counts_the_min_resources_of_running_jobs(self):
        config = tiered("enqueue, allocate, preempt", FIRST_TIER, ["capacity"])
        cluster = [node("n", "9"), queue("q", capability={"cpu": "4"})]
        cluster += job_with_min_resources("2", "q", "y", 1, "2", priority=9)
        self.assert_yes(
            "place", cluster + job_with_min_resources("2", "q", "x", 4, nodeName="n"), config
        )
        cluster += job_with_min_resources("3", "q", "x", 4, nodeName="n")
        self.assert_only_stowplan_succeeds("no", "is not admitted", "place", cluster, config)

    def test_preemption_for_a_queue_limit_evicts_only_on_the_target_node(self):
        config = tiered("allocate, preempt", FIRST_TIER, ["capacity"])
        cluster = [node("a"), queue("q", capability={"cpu": "3"})]
        cluster += job_in("q", "low", 2, nodeName="b") + job_in("q", "high", 1, "2", priority=9)
        self.assert_only_stowplan_succeeds(
            "unknown", "other nodes", "place", [*cluster, node("b", "2")], config
        )
        self.assert_yes("place", [*cluster, node("b", "3")], config)

    def test_idle_room_is_given_out_before_any_job_evicts(self):
        """The first in order could have the idle CPUs only together with a victim's."""
        cluster = [node("n"), HIGH]
        cluster += job_in("default", "low", 2, "1", nodeName="n")
        cluster += gang("x", 1, "3", group_spec={"priorityClassName": "high"}, priority=5)
        cluster += job_in("default", "y", 1, "2")
        self.assertEqual(self.outcome(cluster, self.preempting), ({"y": 1}, {}))
        self.assertEqual(self.outcome(cluster, self.preempting, ASSUME_STOWPLAN)[0], {"x": 1})

    def test_freed_capacity_may_go_to_an_earlier_pending_pod(self):
        there = {"nodeSelector": {HOST: "n"}}
        running = job_in("default", "x", 2, "2", nodeName="n", owner=("Job", "x"))
        non_preempting = job_in(
            "default", "polite", 1, "2", priority=9, preemptionPolicy="Never", **there
        )
        cluster = [node("n"), node("spare"), *running]
        proposal = self.proposing(
            HIGH, *job_in("default", "y", 1, "2", priorityClassName="high", **there)
        )
        self.assert_yes("place", cluster, self.preempting, *proposal)
        words = "the freed room to default/polite-0"
        self.assert_only_stowplan_succeeds(
            "unknown", words, "place", cluster + non_preempting, self.preempting, *proposal
        )

    def test_a_victim_in_a_higher_priority_queue_may_take_its_capacity_back(self):
        config = tiered("allocate, reclaim", FIRST_TIER, ["capacity"])
        spare = node("spare", "2")
        for priority, verdict in (0, "yes"), (1, "unknown"):
            cluster = self.borrowed(lender={"priority": priority}, owner=("Job", "x"))
            asking = job_in("b", "y", 1, "2", nodeSelector={HOST: "n"})
            self.assertEqual(
                self.ask("place", [*cluster, spare, *asking], config)["verdict"], verdict
            )

    def test_reclaim_under_hierarchical_drf_gives_cannot_tell(self):
        drf = {"name": "drf", "enableHierarchy": True}
        cluster = self.borrowed() + job_in("b", "y", 1, "2")
        config = tiered("allocate, reclaim", ["priority", drf])
        self.assert_only_stowplan_succeeds("unknown", "hierarchical drf", "place", cluster, config)
        self.assert_yes("place", cluster, tiered("allocate, reclaim", FIRST_TIER, [drf]))


class EveryCommandTest(PredictionCase):
    """The job in the queue b can never run, but it still halves the share of the queue a."""

    config = tiered("allocate", FIRST_TIER, ["proportion"])

    def cluster(self, *nodes):
        running = [
            pod(f"web-{i}", "2", {"app": "web"}, owner=("ReplicaSet", "web"), nodeName=on)
            for i, on in enumerate(nodes)
        ]
        web = workload("ReplicaSet", "web", len(running), pod_spec("2"))
        idle = [queue("default"), queue("b"), *job_in("b", "never", 1, "99")]
        return [*map(node, "abc"), web, *running, *idle]

    def test_drain_and_lose_follow_the_prediction(self):
        for command in "drain a", "lose a":
            self.assert_only_stowplan_succeeds(
                "no", "fair share", command, self.cluster(*"aabc"), self.config
            )

    def test_headroom_follows_the_prediction(self):
        cluster = [node("a"), queue("default"), queue("b"), *job_in("b", "never", 1, "99")]
        cluster.append(workload("Deployment", "web", 0, pod_spec("3")))
        for flags, count in ([], 0), ([ASSUME_STOWPLAN], 1):
            row = self.ask("headroom web", cluster, self.config, *flags)["workloads"][0]
            self.assertEqual(row["more"], count)

    def test_size_follows_the_prediction(self):
        sweep = gang("sweep", 2, "2", nodeName="a", owner=("Job", "sweep"))
        cluster = [node("a", labels={"disk": "fast"}), node("b"), *sweep]
        proposal = self.proposing(
            HIGH, pod("p", "4", priorityClassName="high", nodeSelector={"disk": "fast"})
        )
        for flags, count in ([], 1), ([ASSUME_STOWPLAN], 0):
            config = tiered("allocate, preempt", FIRST_TIER)
            result = self.ask("size", cluster, config, *proposal, *flags)
            self.assertEqual((result["verdict"], result["added_count"]), ("yes", count))

    def test_the_pack_profile_implies_assume_stowplan(self):
        proposal = self.proposing(workload("Deployment", "new", 4, pod_spec("2")))
        result = self.ask("place", self.cluster(), self.config, *proposal, "--profile=pack")
        self.assertEqual(result["verdict"], "yes")

    def test_a_doubt_affects_only_the_answers_that_depend_on_it(self):
        idle = pod("idle", None, owner=("Job", "idle"), nodeName="a")
        cluster = [node("a"), node("b"), idle, pod("web", owner=("Job", "web"), nodeName="b")]
        self.assert_only_stowplan_succeeds("unknown", "backfill", "drain a", cluster, self.config)
        self.assert_yes("drain b", cluster, self.config)


class YuniKornTest(PredictionCase):
    config = yunikorn(leaf("default"), leaf("a"), leaf("b"))

    def spark(self, name, executors, queue_name=None, parameters=None):
        driver = at(0, application(name, 1, "1", queue_name)[0])
        return with_task_groups(
            driver, "driver", parameters, driver=(1, "1"), executor=(executors, "1")
        )

    def test_placeholders_of_a_gang_that_does_not_fit_keep_their_capacity(self):
        cluster = [node("n"), self.spark("spark", 8)]
        proposal = self.proposing(pod("p"))
        words = "YuniKorn has a placeholder on n for default/spark-0"
        self.assert_only_stowplan_succeeds("no", words, "place", cluster, self.config, *proposal)
        self.assert_yes("place", cluster, self.config, *proposal, "--now", timestamp_at(900))

    def test_gangs_in_two_queues_may_each_get_half_of_their_placeholders(self):
        gangs = [self.spark("x", 2, "a"), self.spark("y", 2, "b")]
        self.assert_only_stowplan_succeeds(
            "unknown", "a part", "why x-0", [node("n"), *gangs], self.config
        )
        self.assert_yes("place", [node("n", "6"), *gangs], self.config)

    def test_no_pod_starts_before_all_placeholders_are_bound(self):
        def placeholder(number, **spec):
            made = with_task_groups(application("spark", 1, first=number, **spec)[0], "executor")
            made["metadata"]["name"] = f"tg-spark-executor-{number}"
            return at(1, made)

        cluster = [node("n", "2"), self.spark("spark", 2), placeholder(1, nodeName="n")]
        cluster.append(placeholder(2))
        self.assert_only_stowplan_succeeds(
            "unknown", "placeholders", "why spark-0", cluster, self.config
        )

    def test_task_groups_that_yunikorn_rejects_are_not_placed(self):
        cluster = [node("n"), self.spark("spark", 2)]
        fair = yunikorn(leaf("default", properties={"application.sort.policy": "fair"}))
        self.assert_only_stowplan_succeeds(
            "no", "whose sort policy is fair", "place", cluster, fair
        )
        late = self.ask(
            "place", cluster, yunikorn(leaf("default", most=2)), "--now", timestamp_at(900)
        )
        self.assertIn("its task groups need 3", unplaced(late)["default/spark-0"])

    def test_a_pod_that_fits_nowhere_reserves_a_whole_node(self):
        web = pod("web", "2", owner=("ReplicaSet", "web"), nodeName="n")
        cluster = [node("n"), at(0, web), at(0, application("big", 1, "3")[0])]
        proposal = self.proposing(HIGH, pod("small", priorityClassName="high"))
        words = "YuniKorn has reserved all of n for default/big-0"
        self.assert_only_stowplan_succeeds("no", words, "place", cluster, self.config, *proposal)
        message = self.ask("place", cluster, self.config, *proposal)["unplaced"][-1]["message"]
        self.assertIn("available: 1 node(s) were reserved for another pod", message)
        self.assert_yes("place", cluster, self.config, *proposal, "--now", timestamp_at(1))
        result = self.assert_yes("place", [*cluster, node("m", "1")], self.config, *proposal)
        self.assertEqual(placed(result), {"default/small": "m"})
        proposal = self.proposing(pod("small", schedulerName="default-scheduler"))
        self.assert_yes("place", cluster, self.config, *proposal)

    def test_a_reservation_ends_with_its_pod(self):
        big = at(0, pod("db-0", "3", {"app": "db"}, owner=("ReplicaSet", "db")))
        cluster = [node("n"), pod("web", "2", nodeName="n"), big]
        cluster.append(workload("ReplicaSet", "db", 1, pod_spec("3")))
        proposal = self.proposing(workload("ReplicaSet", "db", 0, pod_spec("3")), pod("small"))
        self.assert_yes("place", cluster, self.config, *proposal)

    def test_an_application_takes_the_queue_of_its_first_pod(self):
        config = yunikorn(leaf("a", most=1), leaf("b"))
        for first, second in (
            (pod("old", "1", {"queue": "a"}, nodeName="n"), pod("new", "1", {"queue": "b"})),
            (
                application("app", 1, "1", "a", nodeName="n")[0],
                application("app", 1, "1", "b", namespace="other")[0],
            ),
        ):
            cluster = [node("n"), at(0, first), at(1, second)]
            self.assert_only_stowplan_succeeds(
                "no", "application and queue of default/", "place", cluster, config
            )

    def test_unique_ids_make_an_application_of_each_pod(self):
        data = {
            "queues.yaml": json.dumps(yunikorn(leaf("a", most=1), leaf("b"))),
            "admissionController.filtering.generateUniqueAppId": "true",
        }
        config = {"kind": "ConfigMap", "metadata": {"name": "yunikorn-configs"}, "data": data}
        pods = [pod("old", "1", {"queue": "a"}, nodeName="n"), pod("new", "1", {"queue": "b"})]
        self.assert_yes("place", [node("n"), *pods], config)

    def test_an_application_that_backs_off_may_never_reach_a_pod(self):
        cluster = [node("n"), *application("x", 2, "5"), *application("x", 1, first=2)]

        def backing_off(count):
            return yunikorn(leaf("default", properties={"application.unschedasks.backoff": count}))

        self.assert_only_stowplan_succeeds(
            "unknown", "backoff", "why x-2", cluster, backing_off("2")
        )
        self.assert_yes("why x-2", cluster, backing_off("3"))

    def test_victims_that_mismatch_the_request_or_guarantee_give_cannot_tell(self):
        config = yunikorn(leaf("a"), leaf("b", 2))
        asking = application("y", 1, "2", "b")
        for size, cpu in (3, "1"), (1, "4"):
            cluster = [node("n"), *application("x", size, cpu, "a", nodeName="n"), *asking]
            self.assert_only_stowplan_succeeds(
                "unknown", "YuniKorn may evict none", "place", cluster, config
            )
        cluster = [node("n"), *application("x", 4, "1", "a", nodeName="n"), *asking]
        self.assertEqual(len(self.assert_yes("place", cluster, config)["evicted"]), 2)


class CoschedulingTest(PredictionCase):
    def ask(self, command, cluster, config, *flags):
        return answer(*command.split(), *self.inputs(cluster), *flags)

    def gang(self, name, cpus, group_spec=None, **spec):
        head = group(name, len(cpus), **(group_spec or {}))
        labels = {"scheduling.x-k8s.io/pod-group": name}
        members = [pod(f"{name}-{i}", cpu, labels, **spec) for i, cpu in enumerate(cpus)]
        return [{**head, "apiVersion": "scheduling.x-k8s.io/v1alpha1"}, *members]

    def test_min_resources_must_be_free_before_anything_is_evicted(self):
        cluster = [node("n"), pod("low", "4", nodeName="n")]
        asking = self.gang("g", "22", {"minResources": {"cpu": "4"}}, priority=9)
        self.assert_only_stowplan_succeeds("no", "is not admitted", "place", cluster + asking, None)
        self.assert_yes("place", cluster + self.gang("g", "22", priority=9), None)

    def test_a_gang_loses_only_the_members_that_are_in_the_way(self):
        cluster = [node("n"), *self.gang("g", "22", nodeName="n"), pod("high-0", "2", priority=9)]
        cluster.append(pod("low-0", "2", priority=-1))
        self.assertEqual(self.outcome(cluster, None), ({"high": 1}, {"g": 1}))
        self.assertEqual(
            self.outcome(cluster, None, ASSUME_STOWPLAN), ({"high": 1, "low": 1}, {"g": 2})
        )

    def test_members_that_have_succeeded_do_not_count(self):
        members = self.gang("g", "11")
        members[1] = {**members[1], "status": {"phase": "Succeeded"}}
        self.assert_only_stowplan_succeeds(
            "no", "has 1 of the 2 members", "place", [node("n"), *members], None
        )

    def test_a_gang_that_fits_only_in_another_order(self):
        cluster = [node("a"), node("b"), *self.gang("g", "114")]
        self.assert_only_stowplan_succeeds("unknown", "their own order", "why g-0", cluster, None)


class UnlistedTest(PredictionCase):
    def assert_doubted(self, words, cluster, config, otherwise="yes"):
        doubt = self.ask("place", cluster, config)
        self.assertEqual((doubt["verdict"], doubt["unknown"][0]["assume"]), ("unknown", "unlisted"))
        self.assertIn(words, doubt["unknown"][0]["reason"])
        accepted = self.ask("place", cluster, config, "--assume=unlisted")
        self.assertEqual(accepted["verdict"], otherwise)
        self.assertIn(words, " ".join(accepted["assumed"]))

    def test_a_queue_that_is_missing_from_the_dump_is_a_doubt(self):
        cluster, config = [node("n"), *job_in("q", "x", 1)], tiered("allocate", ["capacity"])
        self.assert_doubted("its Queue q", cluster, config)
        self.assert_yes("place", [*cluster, queue("q")], config)

    def test_missing_load_metrics_are_a_doubt(self):
        cluster, metrics = [node("n"), pod("p")], {"metrics": {"type": "metrics_api"}}
        self.assert_doubted(
            "no measured load", cluster, {**tiered("allocate", [usage()]), **metrics}
        )
        self.assert_yes("place", cluster, tiered("allocate", [usage()]))
        only_scores = tiered("allocate", [usage(enablePredicate=False)])
        self.assert_yes("place", cluster, {**only_scores, **metrics})

    def test_a_missing_priority_class_matters_only_when_preemption_is_needed(self):
        config, named = tiered("allocate, preempt", ["priority"]), {"priorityClassName": "c"}
        self.assert_yes("place", [node("n"), *gang("g", 2, group_spec=named)], config)
        full = [node("n"), pod("low", "4", nodeName="n")]
        self.assert_doubted("PriorityClass c", full + gang("g", 2, group_spec=named), config, "no")
        victim = gang("g", 1, "4", group_spec=named, nodeName="n")
        self.assert_doubted("PriorityClass c", [node("n"), *victim, pod("p", priority=1)], config)
        self.assert_yes("place", full + gang("g", 2, group_spec=named, priority=9, **named), config)


class ConfigMapTest(PredictionCase):
    volcano = {"schedulerName": "volcano"}

    def config_map(self, name, key, config, namespace="system"):
        text = config if isinstance(config, str) else json.dumps(config)
        head = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": namespace},
        }
        return {**head, "data": {key: text} if config else {}}

    def of_volcano(self, config=VolcanoShareTest.config):
        return self.config_map("volcano-scheduler-configmap", "volcano-scheduler.conf", config)

    def of_yunikorn(self, name, most=None):
        return self.config_map(name, "queues.yaml", most and yunikorn(leaf("default", most=most)))

    def test_volcanos_configuration_is_read_from_the_dump(self):
        cluster = [
            node("n", "10"),
            queue("a"),
            queue("b"),
            *job_in("b", "y", 1, "99", **self.volcano),
        ]
        proposal = job_in("a", "x", 1, "6", **self.volcano)
        self.assertEqual(self.place(cluster, proposal)["verdict"], "yes")
        cluster.append(self.of_volcano())
        self.assertIn("fair share of 5 cpu", unplaced(self.place(cluster, proposal))["default/x-0"])
        lenient = tiered("allocate", FIRST_TIER)
        for more, flags in (
            ([], [ASSUME_STOWPLAN]),
            ([], ["--profile=kubernetes"]),
            ([], ["--config", self.save("v.conf", lenient)]),
            ([self.of_volcano(lenient)], []),
        ):
            self.assertEqual(self.place(cluster, proposal + more, flags=flags)["verdict"], "yes")

    def test_yunikorn_configs_overrides_yunikorn_defaults(self):
        proposal = application("x", 4, schedulerName="yunikorn")
        for maps, count in (
            ([("yunikorn-defaults", 1), ("yunikorn-configs", 2)], 2),
            ([("yunikorn-defaults", 1), ("yunikorn-configs", None)], 1),
            ([("yunikorn-configs", None), ("unrelated", 1)], 4),
        ):
            result = self.place([node("n"), *(self.of_yunikorn(*each) for each in maps)], proposal)
            self.assertEqual(len(placed(result)), count)
            self.assertNotIn("--config", " ".join(result["assumed"]))

    def test_other_pods_follow_the_rules_of_kube_scheduler(self):
        def running(scheduler):
            spec = {"schedulerName": scheduler, "nodeName": "a"}
            return [node("a"), node("b", "3"), pod("low", "3", namespace="kube-system", **spec)]

        for config_map, scheduler in (
            (self.of_volcano(), "volcano"),
            (self.of_yunikorn("yunikorn-configs", 3), "yunikorn"),
        ):
            for asking in pod("p", "4", priority=9), pod("p", "4"), pod("p"):
                cluster = [*running(scheduler), asking]
                for command in ["place"], ["why", "p"]:
                    got = answer(*command, *self.inputs([*cluster, config_map]))
                    self.assertEqual(got, answer(*command, *self.inputs(cluster)))

    def test_an_unusable_config_map_affects_only_its_own_pods(self):
        running = [node("n"), pod("old", nodeName="n", **self.volcano)]
        second_map = {
            **self.of_volcano(tiered("allocate")),
            "metadata": {"name": "volcano-scheduler-configmap"},
        }
        for maps, words in (
            ([self.of_volcano(tiered("alocate"))], 'no action "alocate"'),
            ([self.of_volcano("actions: [")], "cannot be read"),
            ([self.of_volcano(), second_map], "both configure"),
        ):
            result = self.place(running + maps, [pod("p", **self.volcano)])
            self.assertEqual(result["verdict"], "unknown")
            self.assertIn(words, result["unknown"][0]["reason"])
            self.assertEqual(self.place(running + maps, [pod("p")])["verdict"], "yes")

    def test_with_both_schedulers_the_proposal_decides_which_is_predicted(self):
        cluster = [node("n", "9"), self.of_volcano(), self.of_yunikorn("yunikorn-configs", 2)]
        cluster += [pod(name, nodeName="n", schedulerName=name) for name in ("volcano", "yunikorn")]
        proposal = [pod("p", "2", schedulerName="yunikorn")]
        self.assertIn("a limit of 2 cpu", unplaced(self.place(cluster, proposal))["default/p"])
        result = self.place(cluster, [*proposal, pod("q", **self.volcano)])
        self.assertIn("both Volcano and YuniKorn", result["unknown"][0]["reason"])
