"""Tests which jobs Kueue admits. Tests that name one of Kueue's own expect what that one does."""

from support import doubts, placed, unplaced
from support.kube import deployment, make, node, pod, pod_spec, with_metadata, workload
from support.kueue import PREFIX, ROOMY, KueueCase, admitted, flavor, job, kueue, queue, quotas
from support.kueue import started, waiting, with_condition
from support.operators import custom

FAIR = {"cohortName": "c", "fairSharing": {"weight": 2}}
RECLAIMS = {"reclaimWithinCohort": "Any"}
IN_Q = {PREFIX + "queue-name": "q"}


def victims(result):
    return {entry["task"].split("/")[1][:-2] for entry in result["evicted"]}


class QuotaTest(KueueCase):
    def most_pods(self, objects, to="a"):
        """Returns how many pods of one CPU the queue admits, by a partial admission."""
        wide = with_metadata(job("j", to, 99), annotations={PREFIX + "job-min-parallelism": "1"})
        result = self.admit(objects, [wide])
        self.assertEqual(result["verdict"], "yes" if result["placed"] else "no")
        return len(result["placed"])

    def test_a_job_is_admitted_whole_or_not_at_all(self):
        self.assertEqual(self.admit(queue("q", 3), [job("j", "q", 3)])["verdict"], "yes")
        result = self.admit(queue("q", 3), [job("j", "q", 4)])
        self.assertEqual((result["verdict"], result["placed"]), ("no", []))
        self.assertIn("may use at most 3", unplaced(result)["default/j-0"])

    def test_borrowing_and_lending(self):
        def cohort(name, cpu=None, limits=None, **spec):
            groups = {"resourceGroups": quotas(cpu, **limits or {})} if cpu is not None else {}
            return [kueue("Cohort", name, spec={**groups, **spec})]

        a, b = queue("a", 4, cohortName="c"), queue("b", 10, cohortName="c")
        far = queue("b", 10, cohortName="top")
        old = [
            *queue("a", 4, None, "v1beta1", cohort="c"),
            *queue("b", 1, None, "v1beta1", cohort="c"),
        ]
        for name, objects, most in [
            ("no cohort", queue("a", 4) + b, 4),
            ("all that is idle", a + b, 14),
            ("v1beta1", old, 5),
            ("less what is used", a + b + admitted("x", "b", 7), 7),
            ("borrowing limit", queue("a", 4, {"borrowingLimit": 2}, cohortName="c") + b, 6),
            ("lending limit", a + queue("b", 10, {"lendingLimit": 3}, cohortName="c"), 7),
            ("quota of a cohort", a + b + cohort("c", 5), 19),
            ("through a parent", a + far + cohort("c", parentName="top"), 14),
            (
                "limit of a cohort",
                a + far + cohort("c", 0, {"borrowingLimit": 1}, parentName="top"),
                5,
            ),
            ("lent out", a + b + admitted("x", "b", 14), 0),
        ]:
            with self.subTest(name):
                self.assertEqual(self.most_pods(objects), most)

    def test_pods_that_have_ended_give_their_quota_back(self):
        made, entry, member = admitted("x", "a", 2)
        entry["spec"]["podSets"][0]["count"] = 3
        entry["status"]["admission"]["podSetAssignments"][0]["resourceUsage"]["cpu"] = "6"
        self.assertEqual(self.most_pods(queue("a", 7) + [made, entry, member]), 1)
        entry["status"]["reclaimablePods"] = [{"name": "main", "count": 2}]
        self.assertEqual(self.most_pods(queue("a", 7) + [made, entry, member]), 5)

    def test_what_admits_nothing(self):
        held, closed = queue("q", 9), queue("q", 9)
        held[1]["spec"]["stopPolicy"] = "Hold"
        del closed[0]["spec"]["namespaceSelector"]
        broken = queue("q", 9)
        with_condition(broken[:1], "Active", "False", "AdmissionCheckNotFound")
        classes = [kueue("WorkloadPriorityClass", "high", value=9)]
        for objects, wanted, says in [
            (queue("other", 9), job("j", "q"), "LocalQueue default/q does not exist"),
            (queue("q", 9, stopPolicy="HoldAndDrain"), job("j", "q"), "stopPolicy"),
            (broken, job("j", "q"), "Kueue reports AdmissionCheckNotFound"),
            (held, job("j", "q"), "stopPolicy"),
            (closed, job("j", "q"), "namespaceSelector"),
            (queue("q", {"any": 9, "lost": 1}), job("j", "q"), "ResourceFlavor lost"),
            (queue("q", 9), job("j", "q", requests={"memory": "1Gi"}), "no quota for memory"),
            (queue("q", 9) + classes, job("j", "q", priority_class="hihg"), "hihg does not exist"),
            (queue("default", 1), workload("Job", "j", parallelism=2), "at most 1"),
        ]:
            with self.subTest(says):
                result = self.admit(objects, [wanted])
                self.assertEqual(result["verdict"], "no")
                self.assertIn(says, unplaced(result)["default/j-0"])

    def test_a_proposal_can_raise_the_quota(self):
        backlog = queue("q", 1) + waiting("w", "q", 2)
        self.assertEqual(started(self.admit(backlog)), set())
        self.assertEqual(started(self.admit(backlog, queue("q", 2))), {"w"})

    def test_which_pods_each_kind_admits_together(self):
        template = {"spec": pod_spec()}
        part = {
            "name": "a",
            "replicas": 2,
            "template": {"spec": {"parallelism": 2, "completions": 2, "template": template}},
        }
        group = {"size": 2, "workerTemplate": template}
        for wanted, with_three in [
            (custom("jobset.x-k8s.io/v1alpha2", "JobSet", "s", replicatedJobs=[part]), 0),
            (workload("StatefulSet", "s", 4), 0),
            (deployment(pod_spec(), replicas=4), 3),
            (
                custom(
                    "leaderworkerset.x-k8s.io/v1",
                    "LeaderWorkerSet",
                    "s",
                    replicas=2,
                    leaderWorkerTemplate=group,
                ),
                2,
            ),
        ]:
            with self.subTest(wanted["kind"]):
                wanted = [with_metadata(wanted, labels=IN_Q)]
                result = self.admit(queue("q", 3), wanted)
                self.assertEqual((result["verdict"], len(result["placed"])), ("no", with_three))
                result = self.admit(queue("q", 4), wanted)
                self.assertEqual((result["verdict"], len(result["placed"])), ("yes", 4))
        for cpu, verdict in (("2", "yes"), ("3", "no")):
            self.assertEqual(self.admit(queue("q", 2), [pod("p", cpu, IN_Q)])["verdict"], verdict)


class FlavorTest(KueueCase):
    TAINT = {"key": "spot", "effect": "NoSchedule"}
    NODES = [node("one", "50", {"pool": "one"}), node("two", "50", {"pool": "two"}, taints=[TAINT])]

    def flavor_of(self, objects, wanted=None, **one):
        flavors = [
            flavor("one", nodeLabels={"pool": "one"}, **one),
            flavor("two", nodeLabels={"pool": "two"}, tolerations=[self.TAINT]),
        ]
        return placed(self.admit(flavors + objects, [wanted or job("j", "q", 2)], self.NODES))[
            "default/j-0"
        ]

    def test_the_first_suitable_flavor_gives_its_labels_and_tolerations(self):
        both = queue("q", {"one": 2, "two": 2})
        self.assertEqual(self.flavor_of(both), "one")
        self.assertEqual(self.flavor_of(queue("q", {"one": 1, "two": 2})), "two")
        self.assertEqual(self.flavor_of(both, job("j", "q", nodeSelector={"pool": "two"})), "two")
        self.assertEqual(self.flavor_of(both, nodeTaints=[self.TAINT]), "two")

    def test_admitted_pods_must_fit_the_nodes_of_their_flavor(self):
        objects = queue("q", {"none": 9, "any": 9}) + [flavor("none", nodeLabels={"pool": "none"})]
        result = self.admit(objects, [job("j", "q")])
        self.assertIn("affinity/selector", unplaced(result)["default/j-0"])

    def test_fungibility(self):
        lender = queue("lender", {"one": 9, "two": 0}, cohortName="c")
        low = admitted("low", "q", 2, -1, on="one", of="one")
        low[1]["spec"]["podSets"][0]["template"]["spec"]["nodeSelector"] = {"pool": "one"}
        preempts = {"preemption": {"withinClusterQueue": "LowerPriority"}}
        for one, others, spec, policy, want in [
            (1, lender, {}, {}, "one"),
            (1, lender, {}, {"whenCanBorrow": "TryNextFlavor"}, "two"),
            (2, low, preempts, {}, "two"),
            (2, low, preempts, {"whenCanPreempt": "MayStopSearch"}, "one"),
            (2, low, preempts, {"whenCanPreempt": "Preempt"}, "one"),
            (2, low, {}, {"whenCanPreempt": "MayStopSearch"}, "two"),
        ]:
            with self.subTest(policy):
                own = queue(
                    "q", {"one": one, "two": 2}, cohortName="c", flavorFungibility=policy, **spec
                )
                self.assertEqual(self.flavor_of(own + others), want)

    def test_an_admitted_job_with_no_pod_yet_takes_room_on_the_nodes_of_its_flavor(self):
        nodes = [node("a", "4", {"kind": "a"}), node("b", "4", {"kind": "b"})]
        objects = [flavor("b", nodeLabels={"kind": "b"}), *queue("q", {"b": 8})]
        made, entry, member = admitted("x", "q", 3, on="b", of="b", labels={"kind": "b"})
        unstarted = self.admit([*objects, made, entry], nodes=nodes)
        self.assertEqual((unstarted["verdict"], placed(unstarted)), ("yes", {"default/x-0": "b"}))
        wanted = [job("j", "q", cpu="2")]
        self.assertEqual(self.admit([*objects, made, entry], wanted, nodes)["verdict"], "no")
        self.assertEqual(placed(self.admit([*objects, made, entry, member], nodes=nodes)), {})

    def test_pods_of_an_operator_that_cannot_be_traced_are_not_counted_twice(self):
        _, entry, member = admitted("x", "q", 3)
        for child, kind, name in (entry, "RayJob", "x"), (member, "RayCluster", "x-abc"):
            owner = {"apiVersion": "ray.io/v1", "kind": kind, "name": name, "controller": True}
            child["metadata"]["ownerReferences"] = [owner]
        self.assertEqual(placed(self.admit([*queue("q", 8), entry, member])), {})
        self.assertEqual(len(placed(self.admit([*queue("q", 8), entry]))), 1)


class OrderTest(KueueCase):
    def test_priority_comes_before_age(self):
        old, new = waiting("old", "q", 2), waiting("new", "q", 2, second=5)
        self.assertEqual(started(self.admit(queue("q", 3) + new + old)), {"old"})
        urgent = waiting("urgent", "q", 2, priority=1, second=9)
        self.assertEqual(started(self.admit(queue("q", 3) + urgent + old)), {"urgent"})

    def test_only_strict_order_blocks_later_jobs(self):
        for strategy, verdict in (("BestEffortFIFO", "yes"), ("StrictFIFO", "no")):
            objects = queue("q", 3, queueingStrategy=strategy) + waiting("big", "q", 4)
            self.assertEqual(self.admit(objects, [job("j", "q")])["verdict"], verdict)
        objects.append(kueue("WorkloadPriorityClass", "high", value=9))
        self.assertEqual(
            started(self.admit(objects, [job("j", "q", priority_class="high")])), {"j"}
        )

    def test_a_job_that_names_no_class_gets_the_one_named_default(self):
        objects = queue("q", 3, queueingStrategy="StrictFIFO") + waiting("big", "q", 4, priority=-1)
        self.assertEqual(self.admit(objects, [job("j", "q")])["verdict"], "yes")
        objects.append(kueue("WorkloadPriorityClass", "default", value=-5))
        self.assertEqual(self.admit(objects, [job("j", "q")])["verdict"], "no")

    def test_some_evictions_send_a_job_to_the_back(self):
        for reason, first in (("Preempted", "old"), ("PodsReadyTimeout", "new")):
            old = with_condition(waiting("old", "q", 2), "Evicted", "True", reason)
            objects = queue("q", 3) + old + waiting("new", "q", 2, second=5)
            self.assertEqual(started(self.admit(objects)), {first})

    def test_a_job_within_its_quota_goes_before_one_that_borrows(self):
        """As in "cannot borrow if cohort was assigned and would result in overadmission"."""
        queues = queue("a", 5, cohortName="c") + queue("b", 5, cohortName="c")
        own = waiting("own", "a", 4, second=9)
        self.assertEqual(started(self.admit(queues + own + waiting("more", "b", 7))), {"own"})
        self.assertEqual(
            started(self.admit(queues + own + waiting("more", "b", 6))), {"own", "more"}
        )


class PreemptionTest(KueueCase):
    def test_the_victims_that_kueues_own_tests_expect(self):
        """Each row has the name of a case of TestPreemption. A job is (queue, CPUs, priority)."""
        lower = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "LowerPriority"}
        borrows = {
            **lower,
            "borrowWithinCohort": {"policy": "LowerPriority", "maxPriorityThreshold": 0},
        }
        queues = [
            *queue("solo", 12, preemption=lower),
            *queue("a", 12, cohortName="c", preemption=lower),
            *queue("b", 12, cohortName="c", preemption={"reclaimWithinCohort": "Any"}),
            *queue("x", 2, cohortName="d", preemption=borrows),
            *queue("y", 22, cohortName="d"),
            *queue("z", 2, cohortName="d"),
        ]
        three = [("solo", 4, -1), ("solo", 4, 0), ("solo", 4, 1)]
        for name, running, incoming, want in [
            ("preempt lowest priority", three, ("solo", 4, 1), [0]),
            ("preempt multiple", three, ("solo", 6, 1), [0, 1]),
            ("no preemption for low priority", three, ("solo", 2, -1), []),
            ("not enough low priority workloads", three, ("solo", 8, 0), []),
            (
                "minimal set excludes low priority",
                [("solo", 2, -1), ("solo", 4, 0), ("solo", 6, 1)],
                ("solo", 4, 1),
                [1],
            ),
            (
                "reclaim quota from borrower",
                [("a", 6, -1), ("b", 6, 0), ("b", 12, 1)],
                ("a", 6, 1),
                [1],
            ),
            ("no workloads borrowing", [("a", 10, 1), ("b", 8, -1)], ("a", 8, 1), []),
            (
                "preempting locally and borrowing same resource",
                [("a", 8, 0), ("a", 8, -1), ("b", 8, -1)],
                ("a", 8, 1),
                [1],
            ),
            (
                "do not reclaim from same priority",
                [("a", 4, 0), ("b", 8, 0), ("b", 8, 0)],
                ("a", 8, 0),
                [],
            ),
            (
                "reclaim from same priority for Any",
                [("a", 8, 0), ("a", 8, 1), ("b", 4, 0)],
                ("b", 8, 0),
                [0],
            ),
            (
                "preempt from all ClusterQueues",
                [("a", 6, -1), ("a", 4, 0), ("b", 6, -1), ("b", 8, 0)],
                ("a", 8, 0),
                [0, 2],
            ),
            ("use BorrowWithinCohort; allow", [("z", 20, -1)], ("x", 20, 0), [0]),
            ("above MaxPriorityThreshold, borrowing", [("z", 20, 1)], ("x", 20, 2), []),
            ("above MaxPriorityThreshold, not borrowing", [("z", 26, 1)], ("x", 2, 2), [0]),
        ]:
            with self.subTest(name):
                objects = [
                    each for i, row in enumerate(running) for each in admitted(f"r{i}", *row)
                ]
                to, cpu, priority = incoming
                result = self.admit(queues + objects + waiting("in", to, 1, str(cpu), priority))
                self.assertEqual(victims(result), {f"r{i}" for i in want})
                self.assertEqual((started(result), doubts(result)), ({"in"} if want else set(), {}))

    def test_the_newest_of_equal_priority_goes_first(self):
        policy = {"withinClusterQueue": "LowerOrNewerEqualPriority"}
        running = (
            queue("q", 4, preemption=policy)
            + admitted("a", "q", 2, second=5)
            + admitted("b", "q", 2, second=7)
        )
        self.assertEqual(victims(self.admit(running + waiting("in", "q", 2, second=1))), {"b"})
        self.assertEqual(victims(self.admit(running + waiting("in", "q", 2, second=9))), set())

    def test_a_proposal_that_puts_a_running_job_back_in_its_queue_is_a_no(self):
        objects = queue("q", 4, preemption={"withinClusterQueue": "LowerPriority"})
        result = self.admit(
            objects + admitted("low", "q", 4, -1), [job("j", "q", 4)], [node("roomy", "4")]
        )
        self.assertEqual(
            (result["verdict"], started(result), victims(result)), ("no", {"j"}, {"low"})
        )


def without_quota_for(resource):
    """Returns an admitted job that requests the resource, but uses no quota for it."""
    objects = admitted("x", "q", 1)
    objects[1]["spec"]["podSets"][0]["template"]["spec"] = pod_spec(requests={resource: "1"})
    return objects


class DoubtTest(KueueCase):
    def test_what_is_not_modelled_gives_cannot_tell(self):
        checks = {"admissionChecks": [{"name": "provision"}]}
        busy, fair = queue("q", 9), queue("q", 2, **FAIR, preemption=RECLAIMS)
        busy[0]["status"] = {"reservingWorkloads": 1}
        derived = without_quota_for("memory")
        derived[1]["status"]["admission"]["podSetAssignments"][0]["resourceUsage"]["cpu"] = "2"
        stores = job("j", "q", requests={"ephemeral-storage": "1Gi"})
        elastic = with_metadata(job("j", "q"), annotations={PREFIX + "elastic-job": "true"})
        cycle = [kueue("Cohort", a, spec={"parentName": b}) for a, b in ("cd", "dc")]
        spare = queue(
            "q",
            {"any": 1, "spare": 1},
            preemption={"withinClusterQueue": "LowerPriority"},
            flavorFungibility={"whenCanPreempt": "MayStopSearch"},
        )
        for objects, wanted, says in [
            (queue("q", 9, admissionChecksStrategy=checks), None, "admission check provision"),
            (fair + admitted("x", "q", 2), None, "fair sharing"),
            ([kueue("Topology", "t", version="v1beta1"), *queue("q", 9)], None, "cannot read"),
            (busy, None, "lacks the Workloads"),
            (queue("q", 9)[:1], None, "lacks the LocalQueue"),
            (queue("q", 9, queueingStrategy="Lottery"), None, "Lottery"),
            (queue("q", 9) + derived, None, "derives cpu"),
            (queue("q", 9) + without_quota_for("memory"), stores, "may exclude ephemeral-storage"),
            (queue("q", 9), elastic, "elastic-job"),
            (queue("q", 9, cohortName="c") + cycle, None, "cycle"),
            (spare + [flavor("spare")] + admitted("x", "q", 1, -1), None, "restarts"),
        ]:
            with self.subTest(says):
                result = self.admit(objects, [wanted or job("j", "q")])
                self.assertEqual(
                    (result["verdict"], doubts(result)), ("unknown", {"Job default/j": "add-ons"})
                )
                self.assertIn(says, result["unknown"][0]["reason"])

    def test_a_doubt_that_cannot_change_the_answer_is_none(self):
        fair = queue("q", 2, fairSharing={"weight": 2})
        checked = queue("q", 2, version="v1beta1", admissionChecks=["provision"])
        self.assertEqual(self.admit(fair, [job("j", "q", 2)])["verdict"], "yes")
        self.assertEqual(self.admit(fair, [job("j", "q", 3)])["verdict"], "no")
        self.assertEqual(self.admit(checked, [job("j", "q", 3)])["verdict"], "no")
        odd = queue("q", 9, queueingStrategy="Lottery")
        self.assertEqual(self.admit(odd, [pod("plain")])["verdict"], "yes")

    def test_fair_sharing_matters_only_where_jobs_compete(self):
        def refused(name, to):
            return with_condition(waiting(name, to, 5), "QuotaReserved", "False", "Pending")

        plain = queue("a", 4, **FAIR) + queue("b", 4, **FAIR) + admitted("x", "b", 4)
        reclaims = queue("a", 4, **FAIR, preemption=RECLAIMS) + plain[2:]
        for name, objects, pods, verdict in [
            ("it fits beside a backlog", plain + waiting("w", "b", 5), 4, "yes"),
            ("it lacks quota, and may not reclaim", plain, 5, "no"),
            ("it may reclaim", reclaims, 5, "unknown"),
            ("so may a job that is new to Kueue", reclaims + waiting("w", "a", 5), 4, "unknown"),
            ("Kueue has tried that job", reclaims + refused("w", "a"), 4, "yes"),
            (
                "two want the same",
                plain + waiting("v", "a", 3) + waiting("w", "b", 4),
                1,
                "unknown",
            ),
        ]:
            with self.subTest(name):
                self.assertEqual(self.admit(objects, [job("j", "a", pods)])["verdict"], verdict)

    def test_a_resource_that_kueue_is_seen_to_ignore_needs_no_quota(self):
        objects = queue("q", 2) + without_quota_for("memory")
        for pods, verdict in ((1, "yes"), (2, "no")):
            wanted = job("j", "q", pods, requests={"memory": "1Gi"})
            self.assertEqual(self.admit(objects, [wanted])["verdict"], verdict)

    def test_a_proposal_that_evicts_or_leaves_the_cluster_is_no_yes(self):
        objects = queue("q", 4) + admitted("x", "q", 2)
        result = self.admit(objects, queue("q", 4, stopPolicy="HoldAndDrain"))
        self.assertEqual(doubts(result), {"ClusterQueue q": "add-ons"})
        remote = job("j", "q")
        remote["spec"]["managedBy"] = PREFIX + "multikueue"
        self.assertIn("is managed by", self.admit(objects, [remote])["unknown"][0]["reason"])

    def test_a_suspended_job_is_pending_even_without_kueues_objects(self):
        cluster = [*ROOMY, make("Namespace", "default"), waiting("w", "q")[0]]
        self.assertEqual(self.place(cluster)["verdict"], "unknown")
        self.assertEqual(started(self.place(cluster, flags=["--assume=add-ons"])), {"w"})
        self.assertEqual(self.place(cluster, [pod("plain")])["verdict"], "yes")
