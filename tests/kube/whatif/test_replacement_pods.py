"""Tests replacement pods, which can differ from the pods that they replace or be refused."""

from support import DrainCase, answer, batch, run, unplaced, warning_kinds
from support.kube import (
    apply_patch,
    budget,
    make,
    node,
    pod,
    pod_spec,
    priority_class,
    quota,
    replica,
    running,
    workload,
    zoned_nodes,
)

TWO_NODES = zoned_nodes("a", "b")


class ReplacementTest(DrainCase):
    def verdicts(self, cluster, name="web", *losing):
        """Returns the verdicts of `drain`, `lose` and `headroom`, and the headroom in replicas."""
        more = answer("headroom", name, *self.inputs(cluster))
        results = self.drain(cluster, "a"), self.lose(cluster, "a", *losing), more
        return [result["verdict"] for result in results], more["workloads"][0]["more"]

    def test_a_template_with_a_node_name_pins_the_replacement(self):
        owner = workload("ReplicaSet", "web-1", 1, pod_spec(nodeName="a"))
        cluster = TWO_NODES + running("web", "a") + [owner]
        self.assertEqual(self.verdicts(cluster, "web-1"), (["no", "no", "yes"], 3))

    def test_a_template_that_requests_more_than_its_pods_gives_cannot_tell(self):
        task = pod("db-0", owner=("StatefulSet", "db"), nodeName="a")
        for cpu, verdict in ("1", "yes"), ("3", "unknown"):
            cluster = TWO_NODES + [task, workload("StatefulSet", "db", 1, pod_spec(cpu))]
            self.assertEqual(self.verdicts(cluster, "db", "--deleted")[0], [verdict] * 3)

    def test_a_replica_whose_annotations_differ_is_judged_by_its_own(self):
        tasks = [replica("web", i, {"nodeName": "a"}) for i in range(2)]
        self.assertEqual(self.lose(TWO_NODES + tasks, "a")["verdict"], "yes")
        tasks[1]["metadata"]["annotations"] = {"yunikorn.apache.org/task-group-name": "web"}
        self.assertEqual(self.lose(TWO_NODES + tasks, "a")["verdict"], "unknown")

    def test_a_replacement_goes_through_admission(self):
        limits = [{"type": "Container", "min": {"cpu": "2"}}]
        for more, spec in (
            (make("LimitRange", "floor", "default", spec={"limits": limits}), {}),
            (make("PriorityClass", "other", value=1), {"priorityClassName": "gone", "priority": 5}),
        ):
            cluster = TWO_NODES + running("web", "a", **spec) + [more]
            self.assertEqual(self.verdicts(cluster), (["no"] * 3, 0))

    def test_an_unreachable_pod_still_counts_in_an_object_count_quota(self):
        for name, verdict in ("count/pods", "no"), ("pods", "yes"):
            cluster = TWO_NODES + running("web", "a") + [quota({name: "1"})]
            self.assertEqual(self.verdicts(cluster)[0][:2], ["yes", verdict])

    def test_a_job_that_allows_no_failure_does_not_come_back(self):
        task = pod("once", owner=("Job", "once"), nodeName="a")
        cluster = TWO_NODES + [task, workload("Job", "once", backoffLimit=0)]
        self.assertIn("backoffLimit", unplaced(self.lose(cluster, "a")["cases"][0])["default/once"])
        self.assertEqual(warning_kinds(self.drain(cluster, "a")), {"default/once": "job_fails"})
        self.assertEqual(self.drain(cluster, "--consolidate")["nodes"], ["b"])

    def test_a_victim_of_preemption_is_replaced_by_the_same_rules(self):
        cluster, urgent = [node("a"), node("b", "3"), priority_class(9)], [
            pod("urgent", "4", priorityClassName="p9")
        ]
        web = running("web", "a")
        once = pod("once", owner=("Job", "once"), nodeName="a")
        elsewhere = pod("web", namespace="v", owner=("ReplicaSet", "web-1"), nodeName="a")
        full = make("ResourceQuota", "q", "v", spec={"hard": {"pods": "0"}})
        for verdict, words, more in (
            ("yes", "", [*web, workload("ReplicaSet", "web-1", 1)]),
            (
                "no",
                "pins it to the node a",
                [*web, workload("ReplicaSet", "web-1", 1, pod_spec(nodeName="a"))],
            ),
            ("unknown", "asks for more", [*web, workload("ReplicaSet", "web-1", 1, pod_spec("9"))]),
            ("no", "exceeded quota", [elsewhere, full]),
            ("yes", "", [once, workload("Job", "once")]),
            ("no", "", [once, workload("Job", "once", backoffLimit=0)]),
        ):
            result = self.place(cluster + more, urgent)
            self.assertEqual(result["verdict"], verdict)
            self.assertIn(
                words, run("place", *self.inputs(cluster + more, urgent), "-owide").stdout
            )

    def test_a_host_path_volume_gets_a_warning(self):
        cluster = TWO_NODES + running(
            "web", "a", volumes=[{"name": "d", "hostPath": {"path": "/d"}}]
        )
        self.assertEqual(warning_kinds(self.drain(cluster, "a")), {"default/web-1-0": "host_data"})

    def test_a_pdb_counts_missing_replicas_and_ignores_a_stale_status(self):
        cluster = TWO_NODES + running("web", "a", "b") + [workload("ReplicaSet", "web-1", 3)]
        rule = budget("web", maxUnavailable=1)
        self.assertEqual(self.drain(cluster + [rule], "a")["verdict"], "no")
        stated = [budget("web", 0, maxUnavailable=1)]
        self.assertEqual(self.drain(cluster[:-1] + stated, "a", proposal=[rule])["verdict"], "no")
        stale = budget("web", 1, maxUnavailable=0)
        stale["metadata"]["generation"], stale["status"]["observedGeneration"] = 2, 1
        self.assertEqual(self.drain(cluster + [stale], "a")["verdict"], "no")

    def test_a_doubt_about_the_proposal_also_marks_the_affected_case(self):
        proposal = [workload("Deployment", "gpu", 1, pod_spec(resourceClaims=[{"name": "gpu"}]))]
        cases = self.lose(TWO_NODES, "--each", "node", proposal=proposal)["cases"]
        self.assertEqual([case["verdict"] for case in cases], ["unknown", "yes"])
        rows = answer("headroom", *self.inputs(TWO_NODES, proposal))["workloads"]
        self.assertEqual([row["verdict"] for row in rows], ["unknown"])

    def test_an_hpa_whose_target_is_missing_gives_cannot_tell(self):
        spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 9}
        scaler = {"kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec}
        self.assertEqual(
            answer("headroom", *self.inputs(TWO_NODES + [scaler]))["verdict"], "unknown"
        )

    def test_a_move_is_offered_only_where_a_drain_would_make_it(self):
        def is_offered(*more, proposal=None, **spec):
            cluster = [
                node("a"),
                node("b", "2"),
                pod("p", "4"),
                *running("web", "a", **spec),
                *more,
            ]
            fixes = self.why("p", cluster, proposal)["fixes"]
            return "move" in [fix["changes"][0]["kind"] for fix in fixes]

        self.assertTrue(is_offered(budget("web", 1)))
        self.assertFalse(is_offered(proposal=[budget("web", minAvailable=1)]))
        self.assertFalse(
            is_offered(budget("web", 1), {**budget("web", 1), "metadata": {"name": "x"}})
        )
        self.assertFalse(is_offered(quota({"pods": "1"})))
        self.assertFalse(is_offered(volumes=[{"name": "tmp", "emptyDir": {}}]))

    def test_a_toleration_is_added_to_those_of_the_template(self):
        own = [{"key": "node.kubernetes.io/network-unavailable", "operator": "Exists"}]
        for in_template in own, []:
            template = pod_spec(**({"tolerations": list(own)} if in_template else {}))
            owner = workload("Deployment", "web", 1, template)
            cluster = [node("a", taints=[{"key": "gpu", "effect": "NoSchedule"}]), owner]
            fix = self.why("web", cluster + [replica("web", 0, {"tolerations": own})])["fixes"][0]
            apply_patch(owner, fix["changes"][0]["patch"])
            self.assertEqual(template["tolerations"][:-1], in_template)

    def test_a_priority_class_whose_quota_is_used_up_is_not_offered(self):
        scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
        cluster = [node("a"), pod("low", "4", nodeName="a"), replica("web", 0, {})]
        cluster += [make("PriorityClass", "high", value=9)]
        cluster += [quota({"pods": "0"}, scopeSelector={"matchExpressions": [scope]})]
        self.assertEqual(
            self.why("web", cluster)["fixes"][0]["changes"][0]["subject"], "priority-1"
        )

    def test_size_adds_nodes_for_all_the_min_resources_of_a_job(self):
        job = batch.gang("mpi", 1, group_spec={"minResources": {"cpu": "16"}})
        flags = "--config", self.save(
            "volcano.json", batch.volcano("enqueue, allocate", "proportion")
        )
        self.assertEqual(
            answer("size", *self.inputs(zoned_nodes("a") + job), *flags)["added_count"], 3
        )

    def test_size_warns_of_pods_that_must_be_force_deleted(self):
        cluster = TWO_NODES + [pod("db-0", owner=("StatefulSet", "db"), nodeName="a")]
        self.assertIn(
            "stays Terminating", run("size", "--survive=node", *self.inputs(cluster)).stdout
        )
