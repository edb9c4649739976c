"""Tests proposals (-f): the pods that they expand to, their admission, and what decides the
verdict.
"""

from support import Case, doubts, placed, unplaced
from support.kube import (
    claim_spec,
    make,
    node,
    owned_by,
    pod,
    pod_spec,
    priority_class,
    uses_claims,
    workload,
)

NODES = [node("a"), node("b"), node("c")]


class ExpansionTest(Case):
    def test_each_workload_kind_expands_to_its_pods(self):
        cases = [
            (pod("w"), ["w"]),
            (workload("Deployment", "w"), ["w-0"]),
            (workload("Deployment", "w", 0), []),
            (workload("ReplicaSet", "w", 2), ["w-0", "w-1"]),
            (workload("ReplicationController", "w", 2), ["w-0", "w-1"]),
            (workload("StatefulSet", "w", 2, ordinals={"start": 5}), ["w-5", "w-6"]),
            (workload("DaemonSet", "w"), ["w-a", "w-b", "w-c"]),
            (workload("Job", "w", parallelism=5, completions=2), ["w-0", "w-1"]),
            (workload("CronJob", "w", parallelism=2), ["w-0", "w-1"]),
        ]
        for proposal, names in cases:
            with self.subTest(proposal["kind"]):
                result = self.place(NODES, [proposal])
                self.assertEqual(
                    (result["verdict"], list(placed(result))),
                    ("yes", [f"default/{n}" for n in names]),
                )

    def test_replicas_are_spread_by_default(self):
        nodes = [node("large", "64"), node("small", "32")]
        self.assertEqual(
            set(placed(self.place(nodes, [workload("Deployment", "w", 2)])).values()),
            {"large", "small"},
        )

    def test_the_namespace_flag_fills_in_only_what_is_missing(self):
        result = self.place(
            NODES, [pod("bare", namespace=None), pod("own", namespace="x")], flags=["-n", "shop"]
        )
        self.assertEqual(list(placed(result)), ["shop/bare", "x/own"])

    def test_a_daemon_set_skips_nodes_that_it_does_not_select_but_must_fit_the_rest(self):
        nodes = [
            node("cordoned", unschedulable=True),
            node("full", "500m"),
            node("tainted", taints=[{"key": "k", "effect": "NoSchedule"}]),
        ]
        result = self.place(nodes, [workload("DaemonSet", "d")])
        self.assertEqual(placed(result), {"default/d-cordoned": "cordoned"})
        self.assertIn("1 Insufficient cpu", unplaced(result)["default/d-full"])
        self.assertEqual(len(result["unplaced"]), 1)

    def test_host_network_makes_container_ports_host_ports(self):
        spec = pod_spec(hostNetwork=True)
        spec["containers"][0]["ports"] = [{"containerPort": 80}]
        self.assertEqual(
            list(unplaced(self.place(NODES, [workload("Deployment", "w", 4, spec)]))),
            ["default/w-3"],
        )

    def test_unknown_kinds_give_cannot_tell_unless_ignored(self):
        widget = {
            "apiVersion": "example.com/v1",
            "kind": "Widget",
            "metadata": {"name": "w", "namespace": "ml"},
        }
        foreign_job = {**workload("Job", "j"), "apiVersion": "batch.example/v1"}
        quiet = [{"apiVersion": "v1", "kind": "Secret"}, make("Service", "s", spec={})]
        self.assertEqual(self.place(NODES, quiet)["verdict"], "yes")
        result = self.place(NODES, [widget, foreign_job])
        self.assertEqual(
            [entry["object"] for entry in result["unknown"]], ["Widget ml/w", "Job default/j"]
        )
        self.assertIn("holds a pod template", result["unknown"][1]["reason"])
        self.assertEqual(
            self.place(NODES, [widget], flags=["--ignore-kind", "Widget"])["verdict"], "yes"
        )
        self.assertEqual(self.place(NODES, [widget, pod("big", "9")])["verdict"], "no")

    def test_a_misspelt_field_gives_cannot_tell(self):
        result = self.place(NODES, [pod("p", nodeselector={"a": "b"})])
        self.assertEqual((result["verdict"], result["placed"]), ("unknown", []))
        self.assertIn('did you mean "nodeSelector"', result["unknown"][0]["reason"])

    def test_features_that_are_not_modelled_never_give_yes(self):
        claims = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "t"}]}
        self.assertEqual(self.place(NODES, [pod("p", **claims)])["verdict"], "unknown")
        self.assertEqual(self.place(NODES, [pod("p", "9", **claims)])["verdict"], "no")
        self.assertEqual(
            self.place([*NODES, pod("p", labels={"scheduling.x-k8s.io/pod-group": "g"})])[
                "verdict"
            ],
            "unknown",
        )


class AdmissionTest(Case):
    def test_limit_range_defaults_and_bounds(self):
        limits = make(
            "LimitRange",
            "l",
            "default",
            spec={"limits": [{"type": "Container", "max": {"cpu": "3"}}]},
        )
        result = self.place([*NODES, limits], [workload("Deployment", "w", 4, pod_spec(None))])
        self.assertEqual(list(unplaced(result)), ["default/w-3"])
        result = self.place([*NODES, limits], [pod("p", "3500m")])
        self.assertIn(
            "must be less than or equal to cpu limit of 3",
            unplaced(result)["default/p"],
        )

    def test_quota_counts_running_pods(self):
        quota = make("ResourceQuota", "q", "default", spec={"hard": {"requests.cpu": "3"}})
        result = self.place(
            [*NODES, quota, pod("old", nodeName="a")], [workload("Deployment", "w", 3)]
        )
        self.assertEqual(len(result["placed"]), 2)
        self.assertIn(
            "exceeded quota: q, requested: requests.cpu=1, used: requests.cpu=3",
            unplaced(result)["default/w-2"],
        )

    def test_a_missing_class_is_a_no_only_if_the_dump_has_classes(self):
        for field, other in [
            ("priorityClassName", make("PriorityClass", "other", value=1)),
            ("runtimeClassName", make("RuntimeClass", "other", handler="x")),
        ]:
            proposal = [pod("p", **{field: "special"})]
            self.assertIn("kubectl get", self.place(NODES, proposal)["unknown"][0]["reason"])
            self.assertEqual(self.place([*NODES, other], proposal)["verdict"], "no")
            own = {**other, "metadata": {"name": "special"}}
            self.assertEqual(self.place(NODES, [*proposal, own])["verdict"], "yes")

    def test_assumptions_about_what_the_dump_lacks_are_listed(self):
        assumed = " ".join(self.place(NODES, [pod("p")])["assumed"])
        for part in ("LimitRanges", "ResourceQuotas", "no pods"):
            self.assertIn(part, assumed)


class BeyondTheSchedulerTest(Case):
    def test_the_min_replicas_of_an_hpa_sets_the_replica_count(self):
        target = {"kind": "Deployment", "name": "w"}
        scaler = make(
            "HorizontalPodAutoscaler",
            "w",
            "default",
            spec={"scaleTargetRef": target, "minReplicas": 13},
        )
        result = self.place(NODES, [workload("Deployment", "w"), scaler])
        self.assertEqual((result["verdict"], len(result["placed"])), ("no", 12))
        self.assertEqual(
            self.place([*NODES, workload("Deployment", "w", 2)], [scaler])["verdict"], "unknown"
        )

    def test_namespaces_claims_api_versions_and_new_nodes_affect_the_verdict(self):
        closing = make("Namespace", "default")
        closing["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        namespace_enforcing = make(
            "Namespace", "default", labels={"pod-security.kubernetes.io/enforce": "baseline"}
        )
        small = make(
            "LimitRange",
            "l",
            "default",
            spec={"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Mi"}}]},
        )
        claim = make("PersistentVolumeClaim", "c", "default", spec=claim_spec())
        daemon = pod("d", nodeName="a", owner=("DaemonSet", "d"))
        cases = [
            ("a terminating namespace", [closing], [pod("p")], "no"),
            ("Pod Security and a plain pod", [namespace_enforcing], [pod("p")], "yes"),
            (
                "Pod Security and the host's network",
                [namespace_enforcing],
                [make("Namespace", "default"), pod("p", hostNetwork=True)],
                "no",
            ),
            ("a claim that is too large", [small], [claim], "no"),
            ("and a pod that needs it", [small], [claim, pod("p", volumes=uses_claims("c"))], "no"),
            (
                "containers larger than their pod",
                [],
                [pod("p", "64", resources={"requests": {"cpu": "1"}})],
                "no",
            ),
            (
                "a version that is not served",
                [],
                [{**workload("Deployment", "w"), "apiVersion": "apps/v1beta1"}],
                "no",
            ),
            ("a new node", [], [node("new", "9"), pod("p", "9")], "yes"),
            (
                "a new node beside DaemonSets",
                [daemon],
                [node("new", "9"), pod("p", "9")],
                "unknown",
            ),
            (
                "a new NoExecute taint",
                [daemon],
                [node("a", taints=[{"key": "k", "effect": "NoExecute"}])],
                "unknown",
            ),
        ]
        for name, cluster, proposal, verdict in cases:
            with self.subTest(name):
                self.assertEqual(self.place([*NODES, *cluster], proposal)["verdict"], verdict)


class VerdictTest(Case):
    def test_a_pod_that_was_stuck_does_not_count_against_a_proposal(self):
        cluster = [*NODES, pod("stuck", "9")]
        self.assertEqual(self.place(cluster)["verdict"], "no")
        result = self.place(cluster, [pod("p")])
        self.assertEqual((result["verdict"], list(unplaced(result))), ("yes", ["default/stuck"]))

    def test_a_proposal_that_displaces_a_pending_pod_is_a_no(self):
        proposal = [priority_class(5), pod("p", "3", priorityClassName="p5")]
        result = self.place([node("a"), pod("waiting", "3")], proposal)
        self.assertEqual((result["verdict"], list(unplaced(result))), ("no", ["default/waiting"]))

    def test_gated_pods_give_cannot_tell_rather_than_no(self):
        result = self.place([*NODES, pod("g", "9", schedulingGates=[{"name": "a"}, {"name": "b"}])])
        self.assertEqual(
            (result["verdict"], unplaced(result)),
            ("unknown", {"default/g": "waiting for scheduling gates: [a b]"}),
        )

    def test_a_pod_with_a_node_name_bypasses_the_scheduler(self):
        low = pod("low", "3", owner=("ReplicaSet", "r"), nodeName="a")
        result = self.place([*NODES, low], [pod("p", "3", nodeName="a", priority=9)])
        self.assertEqual((result["verdict"], result["evicted"]), ("no", []))
        late = make(
            "StorageClass", "late", provisioner="csi", volumeBindingMode="WaitForFirstConsumer"
        )
        claim = make(
            "PersistentVolumeClaim", "c", "default", spec=claim_spec(storageClassName="late")
        )
        for spec, verdict in ({}, "yes"), ({"nodeName": "a"}, "unknown"):
            proposal = [claim, pod("p", volumes=uses_claims("c"), **spec)]
            self.assertEqual(self.place([*NODES, late], proposal)["verdict"], verdict)

    def test_a_quota_that_is_applied_again_keeps_its_usage(self):
        quota = make("ResourceQuota", "q", "default", spec={"hard": {"pods": "2"}})
        cluster = [*NODES, {**quota, "status": {"used": {"pods": "2"}}}]
        self.assertEqual(self.place(cluster, [quota, pod("p")])["verdict"], "no")

    def test_a_field_in_the_wrong_place_gives_cannot_tell(self):
        port, cron = pod("p"), workload("CronJob", "w")
        port["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostport": 80}]
        cron["spec"]["parallelism"] = 50
        gpu = pod("p", resources={"limits": {"nvidia.com/gpu": "1"}})
        outer, labelled = workload("Deployment", "w"), workload("Deployment", "w")
        outer["spec"]["template"]["nodeSelector"] = {"a": "b"}
        labelled["spec"]["template"]["metadata"]["affinity"] = {}
        for proposal, field in (
            (port, "hostport"),
            (cron, "parallelism"),
            (gpu, "nvidia.com/gpu"),
            (outer, "nodeSelector"),
            (labelled, "affinity"),
            ({**workload("Deployment", "w"), "replicas": 50}, "replicas"),
            ({**pod("p"), "nodeSelector": {"a": "b"}}, "nodeSelector"),
        ):
            self.assertIn(f'"{field}"', self.place(NODES, [proposal])["unknown"][0]["reason"])

    def test_a_windows_pod_needs_a_node_selector_in_a_mixed_cluster(self):
        windows = {"kubernetes.io/os": "windows"}
        cluster = [*NODES, node("w", labels=windows)]
        for more, verdict in ({}, "unknown"), ({"nodeSelector": windows}, "yes"):
            proposal = workload("Deployment", "w", 1, pod_spec(os={"name": "windows"}, **more))
            self.assertEqual(self.place(cluster, [proposal])["verdict"], verdict)

    def test_the_last_of_two_manifests_for_an_object_wins(self):
        self.assertEqual(self.place(NODES, [pod("p", "9"), pod("p")])["verdict"], "yes")

    def test_a_missing_configuration_of_a_known_scheduler_is_reported(self):
        result = self.place(NODES, [pod("p", schedulerName="yunikorn")])
        self.assertEqual(result["verdict"], "yes")
        self.assertIn("pass it with --config", " ".join(result["assumed"]))

    def test_a_proposed_node_that_omits_a_taint_gives_cannot_tell(self):
        tainted = [node("a", taints=[{"key": "k", "effect": "NoSchedule"}])]
        self.assertEqual(doubts(self.place(tainted, [node("a")])), {"Node a": "recreated"})
        self.assertEqual(self.place(NODES, [node("a", "64"), pod("p", "9")])["verdict"], "yes")

    def test_a_victim_makes_the_answer_no_unless_it_is_replaced_elsewhere(self):
        victim, urgent = pod("low", "2", nodeName="a"), pod("urgent", "4", priorityClassName="p9")
        owned = owned_by(pod("low", "2", nodeName="a"), "ReplicaSet", "r")
        cases = [
            ("moves", [node("a"), node("b", "2"), owned], [urgent], "yes", "b"),
            ("is stranded", [node("a"), owned], [urgent], "no", None),
            ("has no controller", [node("a"), node("b", "2"), victim], [urgent], "no", None),
            ("has none, and nothing is proposed", [node("a"), victim, urgent], None, "yes", None),
        ]
        for name, cluster, proposal, verdict, moved_to in cases:
            with self.subTest(name):
                result = self.place([*cluster, priority_class(9)], proposal)
                evicted = [
                    {
                        "task": "default/low",
                        "node": "a",
                        "for": "default/urgent",
                        "moved_to": moved_to,
                        "counts": verdict == "no",
                    }
                ]
                self.assertEqual(
                    (result["verdict"], result["evicted"], result["unplaced"]),
                    (verdict, evicted, []),
                )
                self.assertEqual(placed(result), {"default/urgent": "a"})

    def test_a_nominated_pod_gets_the_node_that_its_victim_is_leaving(self):
        leaving = pod("leaving", "4", nodeName="b")
        leaving["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        nominated = {**pod("z", "4", priority=9), "status": {"nominatedNodeName": "b"}}
        result = self.place(
            [node("a"), node("b"), pod("cheap", "4", nodeName="a", priority=-9), leaving, nominated]
        )
        self.assertEqual(
            (placed(result), result["evicted"][0]["task"]), ({"default/z": "b"}, "default/leaving")
        )

    def test_a_nomination_holds_capacity_against_an_older_pod(self):
        nominated = {**pod("z", "3"), "status": {"nominatedNodeName": "a"}}
        self.assertEqual(
            placed(self.place([node("a"), pod("earlier", "3"), nominated])), {"default/z": "a"}
        )

    def test_a_pod_is_retried_once_the_target_of_its_affinity_is_placed(self):
        term = {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": {"app": "db"}},
        }
        near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        nodes = placed(
            self.place([*NODES, pod("app", affinity=near), pod("db", labels={"app": "db"})])
        )
        self.assertEqual(nodes["default/app"], nodes["default/db"])
