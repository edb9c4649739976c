"""Tests YuniKorn's queues.yaml, applications and task groups in offline questions."""

from support import placed, run, unplaced
from support.batch import (
    ASSUME_STOWPLAN,
    YUNIKORN,
    BatchConfigCase,
    annotated,
    application,
    at,
    leaf,
    timestamp_at,
    with_task_groups,
    yunikorn,
)
from support.kube import make, node, owned_by, pod


class PlacementTest(BatchConfigCase):
    def queue_of(self, config, obj, *others):
        return self.ask(f"why {obj['metadata']['name']}", [node("n"), obj, *others], config)[
            "queue"
        ]

    def test_by_default_each_namespace_is_a_queue_with_its_quota(self):
        team = annotated(
            make("Namespace", "team"), **{YUNIKORN + "namespace.quota": '{"cpu": "1.5"}'}
        )
        pods = [pod(f"p{i}", namespace="team") for i in range(2)]
        result = self.place([node("n"), team, *pods], flags=["--profile=yunikorn"])
        self.assertIn("queue root.team has a limit of 1.5 cpu", unplaced(result)["team/p1"])

    def test_a_proposal_that_has_been_through_a_dry_run_keeps_its_queue(self):
        for spec in {}, {"schedulerName": "default-scheduler"}:
            config = yunikorn(leaf("a", most=2))
            flags = ["--config", self.save("queues.json", config)]
            result = self.place(
                [node("n")], application("x", 3, "1", "root.a", **spec), None, flags
            )
            self.assertEqual((result["verdict"], len(result["placed"])), ("no", 2))

    def test_the_first_usable_rule_wins(self):
        rules = [
            {"name": "provided"},
            {
                "name": "user",
                "create": True,
                "filter": {"groups": ["^dev"]},
                "parent": {"name": "fixed", "value": "root.people"},
            },
            {
                "name": "fixed",
                "value": "spare",
                "filter": {"type": "deny", "users": ["eve", "mal"]},
            },
        ]
        config = yunikorn(
            leaf("Batch"), {"name": "people", "parent": True}, leaf("spare"), placementrules=rules
        )
        for options, want in [
            ({"queue_name": "root.BATCH"}, "root.batch"),
            ({"queue_name": "batch"}, "root.batch"),
            ({"queue_name": "root.people"}, "root.spare"),
            (
                {"queue_name": "root.absent", "user": "a.b", "groups": ["devs"]},
                "root.people.a_dot_b",
            ),
            ({"user": "eve"}, None),
        ]:
            self.assertEqual(self.queue_of(config, application("app", 1, **options)[0]), want)

    def test_acls_are_inherited_and_the_default_queue_is_the_fallback(self):
        tree = {
            "name": "ml",
            "submitacl": "ann research",
            "queues": [leaf("a"), leaf("b", adminacl="bo")],
        }
        config = yunikorn(tree, leaf("default", submitacl=" guests"), acl="")
        for queue, user, groups, want in [
            ("root.ml.a", "ann", [], "root.ml.a"),
            ("root.ml.a", "cy", ["research"], "root.ml.a"),
            ("root.ml.b", "bo", [], "root.ml.b"),
            ("root.ml.a", "bo", ["guests"], "root.default"),
            ("root.ml.a", "an", [], None),
        ]:
            self.assertEqual(
                self.queue_of(config, application("app", 1, "1", queue, user, groups)[0]), want
            )
        explanation = self.ask(
            "why app-0", [node("n"), *application("app", 1, "1", "root.ml.a")], config
        )
        self.assertIn(
            "that the user nobody may submit to; it asks for root.ml.a", explanation["message"]
        )

    def test_a_child_template_applies_to_queues_that_rules_create(self):
        parent = {
            "name": "ns",
            "parent": True,
            "childtemplate": {"resources": {"max": {"vcore": "2500m"}}},
        }
        rule = {
            "name": "tag",
            "value": "namespace",
            "create": True,
            "parent": {"name": "fixed", "value": "ns"},
        }
        outcome = self.outcome(
            [node("n"), *application("x", 4)], yunikorn(parent, placementrules=[rule])
        )
        self.assertEqual(outcome[0], {"x": 2})


class SharingTest(BatchConfigCase):
    def test_queues_fill_toward_their_guarantees(self):
        cluster = [node("n", "8"), *application("x", 8, "1", "a"), *application("y", 8, "1", "b")]
        self.assertEqual(
            self.outcome(cluster, yunikorn(leaf("a", 2), leaf("b", 6)))[0], {"x": 2, "y": 6}
        )
        ahead = leaf("a", 2, 7, properties={"priority.offset": "5"})
        self.assertEqual(self.outcome(cluster, yunikorn(ahead, leaf("b")))[0], {"x": 7, "y": 1})

    def test_applications_follow_the_sort_policy_of_their_queue(self):
        late = [at(1, obj) for obj in application("y", 4, "1", "a", priority=1)]
        cluster = [node("n"), *(at(0, obj) for obj in application("x", 4, "1", "a")), *late]
        ignores_priority = {"application.sort.priority": "disabled"}
        for properties, want in [
            ({}, {"y": 4}),
            (ignores_priority, {"x": 4}),
            ({**ignores_priority, "application.sort.policy": "fair"}, {"x": 2, "y": 2}),
        ]:
            self.assertEqual(
                self.outcome(cluster, yunikorn(leaf("a", properties=properties)))[0], want
            )

    def test_nodes_follow_the_node_sort_policy(self):
        cluster = [
            node("a"),
            node("b"),
            pod("there", "2", nodeName="b", schedulerName="default-scheduler"),
        ]
        for policy, want in ("fair", "a"), ("binpacking", "b"):
            config = yunikorn(leaf("default"), nodesortpolicy={"type": policy})
            self.assertEqual(
                placed(self.ask("place", [*cluster, pod("p")], config)), {"default/p": want}
            )

    def test_limits_on_users_groups_and_applications_apply(self):
        limits = [
            {"users": ["ann"], "maxresources": {"vcore": 3}},
            {"groups": ["dev"], "maxresources": {"vcore": 2}},
            {"users": ["*"], "maxapplications": 1},
        ]
        who = {
            "ann": ("ann", ["dev"]),
            "bo": ("bo", ["dev"]),
            "cy": ("cy", ["dev"]),
            "di": ("di", []),
            "dj": ("di", []),
        }
        pods = [
            at(number, obj)
            for number, (app, user) in enumerate(who.items())
            for obj in application(app, 4, "1", "a", *user)
        ]
        config = yunikorn(leaf("a", limits=limits))
        self.assertEqual(
            self.outcome([node("n", "99"), *pods], config)[0], {"ann": 3, "bo": 2, "di": 4}
        )
        messages = unplaced(self.ask("place", [node("n", "99"), *pods], config))
        self.assertIn(
            "group dev in queue root.a has a limit of 2 cpu, with 2 in use",
            messages["default/cy-0"],
        )
        self.assertIn(
            "user di in queue root.a may run 1 application at once", messages["default/dj-0"]
        )


class PreemptionTest(BatchConfigCase):
    def evicted(self, *queues, seconds=30, running=None, priority=0, others=(), **partition):
        """Returns the victims when the queue a uses all 8 CPUs and the queue b asks for 6."""
        running = running or application("x", 8, "1", "root.p.a", nodeName="n")
        waiting = application("y", 6, "1", "root.q.b", priority=priority)
        cluster = [node("n", "8"), *running, *(at(0, obj) for obj in waiting), *others]
        tree = [{"name": name, "queues": [queue]} for name, queue in zip("pq", queues)]
        result = self.ask(
            "place", cluster, yunikorn(*tree, **partition), "--now", timestamp_at(seconds)
        )
        return [entry["task"] for entry in result["evicted"]]

    def test_guarantees_delays_priorities_and_policies_limit_preemption(self):
        a, b = leaf("a", 3), leaf("b", 4)
        for queues, options, count in [
            ((a, b), {}, 4),
            ((leaf("a", 6), b), {}, 2),
            ((a, leaf("b")), {"priority": 9}, 0),
            ((a, b), {"seconds": 29}, 0),
            ((a, {**b, "properties": {"preemption.delay": "5s"}}), {"seconds": 5}, 4),
            ((a, b), {"priority": -1}, 0),
            ((a, {**b, "properties": {"priority.offset": "1"}}), {"priority": -1}, 4),
            ((a, {**b, "properties": {"preemption.policy": "fence"}}), {}, 0),
            (({**a, "properties": {"preemption.policy": "disabled"}}, b), {}, 0),
            ((a, b), {"preemption": {"enabled": False}}, 0),
        ]:
            with self.subTest(queues=queues, options=options):
                self.assertEqual(len(self.evicted(*queues, **options)), count)

    def test_pods_that_opt_out_are_evicted_last_and_daemon_pods_never(self):
        opted_out = annotated(
            make("PriorityClass", "opted-out", value=0), **{YUNIKORN + "allow-preemption": "false"}
        )
        running = application("x", 3, "1", "root.p.a", nodeName="n")
        running += application(
            "opted-out", 3, "1", "root.p.a", nodeName="n", priorityClassName="opted-out"
        )
        running += [
            owned_by(obj, "DaemonSet", "d")
            for obj in application("d", 2, "1", "root.p.a", nodeName="n")
        ]
        found = self.evicted(leaf("a"), leaf("b", 8), running=running, others=[opted_out])
        self.assertEqual([task.split("/")[1][:-2] for task in found], ["x"] * 3 + ["opted-out"] * 3)


class TaskGroupTest(BatchConfigCase):
    def spark(self, parameters=None, **spec):
        driver = at(0, application("spark", 1, **spec)[0])
        return with_task_groups(driver, "driver", parameters, driver=(1, "1"), executor=(2, "1"))

    def test_capacity_is_held_for_members_that_do_not_exist_yet(self):
        config, other = yunikorn(leaf("default")), at(1, application("other", 1, "2")[0])
        for driver in self.spark(), self.spark(nodeName="n"):
            result = self.ask("place", [node("n"), driver, other], config)
            self.assertEqual(list(unplaced(result)), ["default/other-0"])
            self.assertEqual(
                result["unplaced"][0]["hints"],
                ["the room on n is held for application default/spark"],
            )
        late = self.ask(
            "place",
            [node("n"), self.spark(nodeName="n"), other],
            config,
            "--now",
            timestamp_at(900),
        )
        self.assertEqual(late["verdict"], "yes")
        executors = [
            with_task_groups(at(2, obj), "executor") for obj in application("spark", 3, first=1)
        ]
        self.assertEqual(
            self.outcome([node("n"), self.spark(), other, *executors], config)[0], {"spark": 4}
        )

    def test_a_gang_that_does_not_fit_times_out(self):
        soft, hard = (
            f"placeholderTimeoutInSeconds=20 gangSchedulingStyle={style}"
            for style in ("Soft", "Hard")
        )
        for parameters, seconds, cause in [
            (soft, 19, "none for a member of the task group executor"),
            (soft, 20, None),
            (hard, 20, "ResourceReservationTimeout"),
        ]:
            result = self.ask(
                "place",
                [node("n", "2"), self.spark(parameters)],
                yunikorn(leaf("default")),
                "--now",
                timestamp_at(seconds),
            )
            self.assertEqual(result["verdict"], "no" if cause else "yes")
            self.assertIn(cause or "", unplaced(result).get("default/spark-0", ""))

    def test_a_gang_counts_whole_against_its_queue(self):
        explanation = self.ask(
            "why spark-0",
            [node("n"), self.spark()],
            yunikorn(leaf("default", most=2)),
            ASSUME_STOWPLAN,
        )
        self.assertIn(
            "limit of 2 cpu, with 0 in use, and application default/spark needs 3",
            explanation["message"],
        )

    def test_malformed_task_groups_and_a_missing_profile_are_reported(self):
        self.assertEqual(self.place([node("n"), self.spark()])["verdict"], "unknown")
        for text, cause in ("[{", "it is not JSON"), (
            '[{"name": "a", "minMember": 1}]',
            'lacks "minResource"',
        ):
            broken = annotated(self.spark(), **{YUNIKORN + "task-groups": text})
            self.assertIn(
                cause,
                unplaced(self.place([node("n"), broken], flags=["--profile=yunikorn"]))[
                    "default/spark-0"
                ],
            )


class ConfigTest(BatchConfigCase):
    def test_quantities_use_yunikorns_syntax(self):
        for text, want in (
            ("2", 2),
            ("2 k", 2000),
            ("1Ki", 1024),
            ("3Gi", 3 << 30),
            ("7E", 7 * 10**18),
        ):
            config = yunikorn(
                {"name": "a", "resources": {"max": {"memory": text, "vcore": "1500m"}}}
            )
            self.assertEqual(
                self.ask("top", [node("n")], config)["queues"][0]["limit"],
                {"cpu": 1500, "memory": want},
            )

    def test_errors_report_the_line_and_the_cause(self):
        def memory(text):
            return yunikorn({"name": "a", "resources": {"max": {"memory": text}}})

        def limited(*limits, **more):
            return yunikorn(leaf("a", most=4, limits=list(limits), **more))

        one = {"maxapplications": 1}
        for config, cause in [
            *(
                (memory(text), "not a YuniKorn quantity")
                for text in ("1.5Gi", "-1", "1e3", "5m", "1ki", "1K")
            ),
            (memory("8Ei"), "overflows 64 bits"),
            (yunikorn({"name": "a", "maxApplications": 1}), 'did you mean "maxapplications"'),
            (yunikorn(leaf("a.b")), "is not 1 to 64 letters"),
            (yunikorn(leaf("a"), leaf("A")), "two queues are named root.a"),
            (yunikorn(leaf("a", 3, 2)), "guaranteed more vcore than its max"),
            (
                yunikorn(leaf("a", most=2, queues=[leaf("b", queues=[leaf("c", most=3)])])),
                "higher max of vcore than root.a",
            ),
            (yunikorn(leaf("a", 3, queues=[leaf("b", 2), leaf("c", 2)])), "than its own guarantee"),
            (
                yunikorn(leaf("a", maxapplications=2, queues=[leaf("b")])),
                "maxapplications of at most 2",
            ),
            ({"partitions": [{"queues": [leaf("root", 1)]}]}, "root queue may set no resources"),
            (yunikorn(leaf("a", submitacl="a b c")), "is not users, one space, and groups"),
            (yunikorn(leaf("a", properties={"preemption.policy": "never"})), "is not one of"),
            (limited(one), "names no users and no groups"),
            (limited({"users": ["a"]}), "needs maxresources or maxapplications"),
            (
                limited({"users": ["a"], "maxresources": {"vcore": 5}}),
                "above the maximum of its queue",
            ),
            (limited({"users": ["*", "a"], **one}), "must come last"),
            (limited({"groups": ["*"], **one}), "needs one for a named group"),
            (limited({"users": ["a"], **one}, {"users": ["a"], **one}), "has two limits"),
            (
                limited(
                    {"users": ["a"], **one},
                    queues=[leaf("b", limits=[{"users": ["a"], "maxapplications": 2}])],
                ),
                "for the same name in root.a",
            ),
            (yunikorn(placementrules=[{"name": "fixed"}]), "needs a value"),
            (
                yunikorn(placementrules=[{"name": "user", "filter": {"users": ["(a"]}}]),
                "nor a regular expression",
            ),
            ({"partitions": [{"name": "gpu"}]}, "no partition is named default"),
        ]:
            done = run(
                "top", *self.inputs([node("n")]), "--config", self.save("queues.yaml", config)
            )
            self.assertEqual(done.returncode, 2, cause)
            self.assertRegex(done.stderr, rf"queues.yaml:\d+: .*{cause}")
