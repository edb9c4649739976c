"""Tests gangs, queue limits and reservations offline, with no Volcano or YuniKorn configuration."""

from support import Case, answer, placed, run, unplaced
from support.batch import (
    GPU,
    annotated,
    at,
    check_recorded,
    gang,
    group,
    job_in,
    member,
    queue,
    recorded_cases,
    timestamp_at,
)
from support.kube import (
    anti_affinity,
    make,
    node,
    owned_by,
    pod,
    pod_spec,
    uses_claims,
    volume_in,
    workload,
    zoned_nodes,
)


def victims(result):
    return sorted(entry["task"].split("/")[1] for entry in result["evicted"])


class GangTest(Case):
    def test_cases_from_bug_reports_get_the_expected_placements(self):
        for path, expected in recorded_cases():
            with self.subTest(path.name):
                result = answer("place", "-c", path)
                evicted = [entry["task"] for entry in result["evicted"]]
                check_recorded(self, expected, placed(result), unplaced(result), evicted)

    def test_the_reason_names_the_claim_that_keeps_a_member_out(self):
        members = [member("g", 0), member("g", 1, volumes=uses_claims("data"))]
        cluster = [*zoned_nodes("a1"), *volume_in("zone-b"), group("g", 2), *members]
        self.assertEqual(
            {entry["cause"] for entry in self.place(cluster)["unplaced"]},
            {"no node that it may use reaches the volume of default/data"},
        )

    def test_a_gang_is_placed_up_to_its_minimum_or_not_at_all(self):
        result = self.place([node("a"), *gang("g", 5), at(9, pod("later", "4"))])
        self.assertEqual(placed(result), {"default/later": "a"})
        self.assertEqual(len(unplaced(result)), 5)
        explanation = self.why("g-0", [node("a"), *gang("g", 5)])
        self.assertEqual(
            (explanation["verdict"], explanation["blocked_by"]), ("no", "PodGroup default/g")
        )
        self.assertEqual(
            explanation["message"],
            "0/1 nodes are available: 1 Insufficient cpu. There is room for 4 of the 5 members that"
            " PodGroup default/g needs, and none for default/g-4.",
        )

    def test_members_beyond_the_minimum_are_placed_where_they_fit(self):
        result = self.place([node("a"), *gang("g", 6, min_member=2)])
        self.assertEqual((len(placed(result)), len(unplaced(result))), (4, 2))

    def test_a_missing_member_is_named(self):
        gated = member("g", 2, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
        cluster = [node("a"), group("g", 3), member("g", 0), member("g", 1), gated]
        self.assertIn("has 2 of the 3 members", self.why("g-0", cluster)["message"])
        self.assertIn("scheduling gates", unplaced(self.place(cluster))["default/g-2"])
        roles = group("g", 2, minTaskMember={"chief": 1})
        cluster = [node("a"), roles, member("g", 0, role="worker"), member("g", 1, role="worker")]
        self.assertIn("0 of the 1 members in the role chief", self.why("g-0", cluster)["message"])

    def test_a_role_gets_its_minimum_before_other_members_are_placed(self):
        workers = [member("g", number, role="worker") for number in range(4)]
        chief = member("g", 9, "2", role="chief")
        result = self.place([node("a"), group("g", 3, minTaskMember={"chief": 1}), *workers, chief])
        self.assertEqual(sorted(placed(result)), ["default/g-0", "default/g-1", "default/g-9"])

    def test_members_that_have_succeeded_count_toward_the_minimum(self):
        done = {**member("g", 0, nodeName="a"), "status": {"phase": "Succeeded"}}
        self.assertEqual(
            self.place([node("a"), group("g", 2), done, member("g", 1)])["verdict"], "yes"
        )
        done["status"]["phase"] = "Failed"
        self.assertEqual(
            self.place([node("a"), group("g", 2), done, member("g", 1)])["verdict"], "no"
        )

    def test_small_members_do_not_take_the_nodes_of_large_ones(self):
        members = [member("g", 0), member("g", 1), member("g", 2, "4")]
        self.assertEqual(
            self.place([node("a"), node("b"), group("g", 3), *members])["verdict"], "yes"
        )

    def test_members_obey_each_others_anti_affinity(self):
        apart = gang("g", 3, labels={"app": "g"}, affinity=anti_affinity("g"))
        self.assertEqual(placed(self.place([node("a"), node("b"), *apart])), {})
        self.assertEqual(len(set(placed(self.place([*map(node, "abc"), *apart])).values())), 3)

    def test_a_missing_pod_group_is_reported(self):
        result = self.place([node("a"), member("g", 0)])
        self.assertEqual(result["verdict"], "unknown")
        self.assertIn(
            "kubectl get podgroups.scheduling.volcano.sh -A", result["unknown"][0]["reason"]
        )
        result = self.place([node("a"), group("other"), member("g", 0)])
        self.assertIn("it does not exist", unplaced(result)["default/g-0"])

    def test_a_scheduler_plugins_pod_group_forms_a_gang(self):
        other = {**group("g", 3), "apiVersion": "scheduling.x-k8s.io/v1alpha1"}
        pods = [pod(f"p{i}", "2", {"scheduling.x-k8s.io/pod-group": "g"}) for i in range(3)]
        self.assertEqual(placed(self.place([node("a"), group("g", 1), other, *pods])), {})
        self.assertEqual(len(placed(self.place([node("a", "6"), other, *pods]))), 3)

    def test_an_annotation_on_a_workload_forms_a_gang(self):
        min_member = {"scheduling.volcano.sh/group-min-member": "5"}
        proposal = [annotated(workload("Deployment", "d", 5), **min_member)]
        self.assertEqual(placed(self.place([node("a")], proposal)), {})
        self.assertEqual(len(placed(self.place([node("a", "5")], proposal))), 5)

    def test_a_soft_topology_needs_no_hyper_nodes(self):
        soft = {"networkTopology": {"mode": "soft"}}
        self.assertEqual(self.place([node("a"), *gang("g", 2, group_spec=soft)])["verdict"], "yes")

    def test_a_misspelt_field_is_an_error(self):
        done = run("place", *self.inputs([node("a")], [group("g", minMembers=2)]))
        self.assertEqual(done.returncode, 2)
        self.assertRegex(
            done.stderr, r'proposal.json:\d+: .*"minMembers".*did you mean "minMember"'
        )


class PreemptionTest(Case):
    def test_nothing_is_evicted_unless_the_whole_gang_then_fits(self):
        low = [pod("low", "4", nodeName="a"), pod("high", "4", nodeName="b", priority=9)]
        result = self.place([node("a"), node("b"), *low, *gang("g", 2, "4", priority=5)])
        self.assertEqual((placed(result), victims(result)), ({}, []))

    def test_a_gang_loses_only_surplus_members_or_is_evicted_whole(self):
        running = gang("v", 4, min_member=3, nodeName="a")
        for cpu, count in ("1", 1), ("2", 4):
            result = self.place([node("a"), *running, pod("p", cpu, priority=5)])
            self.assertEqual((len(victims(result)), placed(result)), (count, {"default/p": "a"}))

    def test_evicting_a_whole_gang_reprieves_other_victims(self):
        running = [
            group("v", 2),
            member("v", 0, "2", nodeName="a"),
            member("v", 1, "4", nodeName="b"),
        ]
        loose = pod("loose", "2", nodeName="a", priority=-1)
        members = [member("g", 0, "2", priority=5), member("g", 1, "4", priority=5)]
        result = self.place([node("a"), node("b"), *running, loose, group("g", 2), *members])
        self.assertEqual((result["verdict"], victims(result)), ("yes", ["v-0", "v-1"]))

    def test_a_gang_stays_if_a_member_has_higher_priority_or_opts_out(self):
        opted = annotated(member("v", 1, "2", nodeName="a"), **{"volcano.sh/preemptable": "false"})
        for other_member in member("v", 1, "2", nodeName="a", priority=9), opted:
            running = [group("v", 2), member("v", 0, "2", nodeName="a"), other_member]
            self.assertEqual(victims(self.place([node("a"), *running, pod("p", priority=5)])), [])

    def test_the_priority_class_of_a_group_applies_to_its_pods(self):
        urgent = make("PriorityClass", "urgent", value=9)
        members = gang("g", 2, "2", group_spec={"priorityClassName": "urgent"})
        cluster = [node("a"), urgent, pod("low", "4", nodeName="a"), *members]
        self.assertEqual(victims(self.place(cluster)), ["low"])
        self.assertEqual(
            self.why("g-0", cluster)["preemption"], {"node": "a", "victims": ["default/low"]}
        )


class QueueTest(Case):
    def test_volcanos_pods_are_in_its_default_queue_with_no_flag(self):
        cluster = [node("n"), queue("default", capability={"cpu": "1"})]
        for scheduler, verdict in ("volcano", "no"), ("default-scheduler", "yes"):
            result = self.place(cluster, [pod("p", "2", schedulerName=scheduler)])
            self.assertEqual(result["verdict"], verdict)

    def test_a_limit_is_named_with_its_amounts(self):
        limited = queue("ml", capability={GPU: "4"})
        asks = {"requests": {GPU: "1"}}
        running = job_in("ml", "old", 3, "0", nodeName="a", **asks)
        cluster = [
            node("a", extra={GPU: "8"}),
            limited,
            *running,
            *job_in("ml", "g", 2, "0", 2, **asks),
        ]
        explanation = self.why("g-0", cluster)
        self.assertEqual(
            (
                explanation["verdict"],
                explanation["queue"],
                explanation["blocked_by"],
                explanation["message"],
            ),
            (
                "no",
                "ml",
                "queue ml",
                f"queue ml has a limit of 4 {GPU}, with 3 in use, and PodGroup default/g needs 2.",
            ),
        )
        self.assertEqual(set(unplaced(self.place(cluster)).values()), {explanation["message"]})

    def test_the_limit_of_every_ancestor_queue_applies(self):
        tree = [
            queue("org", capability={"cpu": "3"}),
            queue("a", parent="org"),
            queue("b", parent="org"),
        ]
        result = self.place([node("n", "9"), *tree, *job_in("a", "x", 2), *job_in("b", "y", 2)])
        self.assertEqual(len(placed(result)), 3)
        self.assertIn("queue org has a limit of 3 cpu", unplaced(result)["default/y-1"])

    def test_preemption_to_meet_a_queue_limit_may_evict_on_any_node(self):
        cluster = [node("a"), node("b", "1"), queue("q", capability={"cpu": "2"})]
        cluster += job_in("q", "low", 1, nodeName="b") + job_in("q", "high", 1, "2", priority=5)
        result = self.place(cluster)
        self.assertEqual((placed(result), victims(result)), ({"default/high-0": "a"}, ["low-0"]))

    def test_a_closed_or_invalid_queue_blocks_only_its_own_jobs(self):
        queues = [
            {**queue("shut"), "status": {"state": "Closed"}},
            queue("fine", parent="inner"),
            queue("inner"),
            queue("loop", parent="loop"),
            queue("orphan", parent="none"),
        ]
        causes = {
            "shut": "is Closed",
            "inner": "has child queues",
            "loop": "its own ancestor",
            "orphan": "parent none, which does not exist",
            "absent": "does not exist",
        }
        jobs = [obj for name in ["fine", *causes] for obj in job_in(name, name, 1)]
        result = self.place([node("a", "9"), *queues, *jobs])
        self.assertEqual(list(placed(result)), ["default/fine-0"])
        for name, cause in causes.items():
            self.assertIn(cause, unplaced(result)[f"default/{name}-0"])

    def test_min_resources_are_held_for_pods_that_do_not_exist_yet(self):
        spark = at(0, group("spark", minResources={"cpu": "3"}))
        cluster = [node("a"), spark, at(1, member("spark", 0)), at(2, pod("other", "2"))]
        result = self.place(cluster)
        self.assertEqual(list(placed(result)), ["default/spark-0"])
        self.assertIn("2 held for PodGroup default/spark", unplaced(result)["default/other"])
        running = {**spark, "status": {"phase": "Running"}}, member("spark", 0, nodeName="a")
        self.assertEqual(self.place([node("a"), *running, pod("p", "2")])["verdict"], "no")
        self.assertEqual(
            self.place([node("a"), *running, pod("p", "2", priority=1)])["verdict"], "yes"
        )
        spark["spec"]["minResources"]["cpu"] = "5"
        result = self.place(cluster)
        self.assertEqual(list(placed(result)), ["default/other"])
        self.assertIn("is not admitted", unplaced(result)["default/spark-0"])

    def test_top_shows_the_tree(self):
        bounds = {"capability": {"cpu": "3"}, "guarantee": {"resource": {"cpu": "1"}}}
        cluster = [node("n"), queue("org", **bounds), queue("a", parent="org")]
        cluster += job_in("a", "x", 2, nodeName="n") + job_in("a", "y", 1, "500m")
        org, leaf = answer("top", *self.inputs(cluster))["queues"]
        self.assertEqual((org["used"]["cpu"], org["pending"]["cpu"]), (2000, 500))
        self.assertEqual(
            (org["guarantee"], org["limit"], leaf["parent"]), ({"cpu": 1000}, {"cpu": 3000}, "org")
        )
        self.assertRegex(
            run("top", *self.inputs(cluster)).stdout,
            r"\norg +cpu +2 +500m +- +1 +1 +3\n  a +cpu +2 ",
        )


class ReservationTest(Case):
    def small_pod_blocked(self, big, seconds, *flags, running=None):
        """Returns the `unplaced` entry of a small pod that comes after `big`, or None if it is
        placed.
        """
        running = running or pod("running", "2", nodeName="a")
        cluster = [node("a"), running, *(at(0, obj) for obj in big), at(1, pod("small"))]
        result = self.place(
            cluster, flags=["--now", timestamp_at(seconds), "--assume=stowplan", *flags]
        )
        return next(
            (entry for entry in result["unplaced"] if entry["task"] == "default/small"), None
        )

    def test_reservations_begin_after_the_delay_and_only_when_enabled(self):
        for big in [pod("big", "4")], gang("big", 2, "2"):
            self.assertIsNone(self.small_pod_blocked(big, 999))
            self.assertIsNone(self.small_pod_blocked(big, 59, "--profile=volcano"))
            self.assertIsNone(
                self.small_pod_blocked(big, 60, "--profile=volcano", "--reserve-after=off")
            )
            for flag in "--profile=volcano", "--profile=yunikorn", "--reserve-after=1m":
                if flag != "--profile=yunikorn" or len(big) == 1:
                    self.assertIn(
                        "reserved for default/big",
                        self.small_pod_blocked(big, 60, flag)["hints"][0],
                    )

    def test_a_reservation_holds_only_the_requested_amounts(self):
        sized = pod("big", "1", requests={"memory": "10Gi"})
        running = pod("running", "1", nodeName="a", requests={"memory": "10Gi"})
        self.assertIsNone(
            self.small_pod_blocked([sized], 99, "--reserve-after=1m", running=running)
        )

    def test_a_job_that_could_never_fit_reserves_nothing(self):
        agent = owned_by(pod("agent", nodeName="a"), "DaemonSet", "agent")
        for flag in "--reserve-after=1m", "--profile=volcano":
            self.assertIsNone(self.small_pod_blocked([pod("big", "5")], 99, flag))
            self.assertIsNone(self.small_pod_blocked(gang("big", 3, "2"), 99, flag))
            self.assertIsNone(self.small_pod_blocked([pod("big", "4")], 99, flag, running=agent))


class MultiTemplateJobTest(Case):
    def job(self, **spec):
        tasks = [
            {"name": name, "replicas": count, "template": {"spec": pod_spec()}}
            for name, count in (("chief", 1), ("worker", 4))
        ]
        head = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}}
        return {**head, "spec": {"tasks": tasks, **spec}}

    def test_a_volcano_job_expands_to_a_gang(self):
        self.assertEqual(placed(self.place([node("a")], [self.job()])), {})
        self.assertEqual(len(placed(self.place([node("a")], [self.job(minAvailable=3)]))), 4)
        names = {"default/j-chief-0", *(f"default/j-worker-{i}" for i in range(4))}
        self.assertEqual(set(placed(self.place([node("a", "5")], [self.job()]))), names)
        small = [node("a", "5"), queue("q", capability={"cpu": "4"})]
        self.assertIn("queue q has a limit", self.why("j", small, [self.job(queue="q")])["message"])
        self.assertEqual(
            self.place([node("a", "5")], [self.job(volumes=[{}])])["verdict"], "unknown"
        )

    def test_a_job_that_runs_already_is_not_added_again(self):
        labels, names = {"volcano.sh/job-name": "j"}, [
            "chief-0",
            *(f"worker-{i}" for i in range(5)),
        ]
        pods = [member("j-uid", 0, role=name[:-2], labels=labels, nodeName="a") for name in names]
        for name, obj in zip(names, pods):
            obj["metadata"]["name"] = f"j-{name}"
        result = self.place([node("a", "6"), group("j-uid", 5), *pods], [self.job()])
        self.assertEqual((result["verdict"], placed(result)), ("yes", {}))
        self.assertEqual([entry["task"] for entry in result["stopped"]], ["default/j-worker-4"])

    def test_a_leader_worker_set_forms_gangs_only_under_volcano(self):
        template = {"size": 3, "workerTemplate": {"spec": pod_spec()}}
        head = {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet"}
        proposal = [
            {
                **head,
                "metadata": {"name": "s"},
                "spec": {"replicas": 2, "leaderWorkerTemplate": template},
            }
        ]
        self.assertEqual(len(placed(self.place([node("a")], proposal))), 4)
        result = self.place([node("a")], proposal, flags=["--profile=volcano"])
        self.assertEqual(sorted(placed(result)), ["default/s-0", "default/s-0-1", "default/s-0-2"])
