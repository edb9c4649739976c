"""Tests the fixes that `why` proposes for pods, and `why` with no pod named."""

from support import Case, answer, batch, run
from support.kube import (
    REQUIRED,
    anti_affinity,
    apply_patch,
    budget,
    make,
    node,
    owned_by,
    pending,
    pod,
    pod_spec,
    running,
    workload,
    zone_spread,
    zoned_nodes,
)

TAINT = {"key": "gpu", "value": "a", "effect": "NoSchedule"}


def summaries(result):
    return [fix["summary"] for fix in result["fixes"]]


class FixTest(Case):
    def test_a_replica_that_its_siblings_leave_no_room_for_is_explained(self):
        nodes, many = [node("a"), node("b")], workload("Deployment", "d", 4, pod_spec("3"))
        for name in "d", "default/d-3":
            result = self.why(name, nodes, [many])
            self.assertEqual(result["verdict"], "no")
            self.assertIn("2 Insufficient cpu", result["message"])
            self.assertEqual(
                summaries(result),
                ["Request 2 cpu, not 3", "Run 2 replicas, not 4", "Add 2 nodes like a"],
            )
        apply_patch(many, result["fixes"][1]["changes"][0]["patch"])
        self.assertEqual(self.place(nodes, [many])["verdict"], "yes")
        self.assertEqual(self.why("d", nodes, [many])["verdict"], "yes")
        self.assertEqual(self.why("web", nodes + pending("web", 3, "3"))["verdict"], "no")

    def test_json_gives_the_manifest_of_a_fault(self):
        inputs = self.inputs([node("a")], [workload("Deployment", "d", 1, pod_spec("9"))])
        manifest = {"object": "Deployment default/d", "file": str(inputs[3]), "line": 4}
        self.assertEqual(answer("place", *inputs)["unplaced"][0]["manifest"], manifest)
        self.assertEqual(answer("why", "d", *inputs)["manifest"], manifest)

    def test_fixes_come_least_disruptive_first(self):
        cluster = [
            node("a"),
            node("b", taints=[TAINT]),
            node("c", unschedulable=True),
            node("d", "2"),
        ]
        cluster += running("low", "a", cpu="1500m") + pending("web", 1, "3")
        cluster.append(make("PriorityClass", "urgent", value=100))
        result = self.why("web", cluster)
        self.assertEqual(
            summaries(result),
            [
                "Uncordon c",
                "Tolerate the taint gpu=a:NoSchedule",
                "Request 2500m cpu, not 3",
                "Move default/low-1-0 from a to d",
                "Give it the PriorityClass urgent, with the value 100",
                "Add 1 node like a",
            ],
        )
        self.assertEqual(
            [entry["task"] for entry in result["fixes"][4]["evicted"]], ["default/low-1-0"]
        )
        self.assertEqual(
            result["fixes"][1]["changes"][0]["command"],
            "kubectl patch deployments web -n default --type json -p "
            '\'[{"op":"add","path":"/spec/template/spec/tolerations",'
            '"value":[{"key":"gpu","value":"a","effect":"NoSchedule"}]}]\'',
        )
        self.assertNotIn("Move", str(summaries(self.why("web", cluster + [budget("low", 0)]))))

    def test_the_patch_of_a_fix_makes_the_proposal_fit(self):
        both = [{"key": key, "operator": "Exists"} for key in ("kubernetes.io/hostname", "x/y")]
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": both}]}}}
        sidecar = {"name": "proxy", "image": "p", "resources": {"limits": {"memory": "1Gi"}}}
        large = pod_spec(requests={"memory": "20Gi"})
        large["containers"].insert(0, sidecar)
        for template, summary in (
            (pod_spec(nodeSelector={"a/b~": "c"}), "Drop a/b~=c from its nodeSelector"),
            (pod_spec(affinity=affinity), "Drop the requirement on x/y from its node affinity"),
            (
                pod_spec(affinity=anti_affinity("old")),
                "Drop its required podAntiAffinity on kubernetes.io/hostname",
            ),
            (
                pod_spec(
                    topologySpreadConstraints=zone_spread("web", topologyKey="rack", minDomains=2)
                ),
                "Change its spread constraint on rack to ScheduleAnyway",
            ),
            (large, "Request 15Gi memory for the container app, not 20Gi"),
            (
                pod_spec("9", nodeSelector={"disk": "tape"}),
                "Drop disk=tape from its nodeSelector. Also: Request 3 cpu, not 9",
            ),
        ):
            cluster, proposal = zoned_nodes("a") + running("old", "a"), workload(
                "Deployment", "web", 1, template
            )
            fix = self.why("web", cluster, [proposal])["fixes"][0]
            self.assertEqual(fix["summary"], summary)
            for change in fix["changes"]:
                apply_patch(proposal, change["patch"])
            self.assertEqual(self.place(cluster, [proposal])["verdict"], "yes")

    def test_a_fix_changes_only_what_the_template_states(self):
        """Admission has added a node selector, and a sidecar as the first container."""
        deployment = workload("Deployment", "web", 1, pod_spec("3900m"))
        sidecar = {"name": "proxy", "image": "p", "resources": {"requests": {"cpu": "3"}}}
        (task,) = pending("web", 1, "3900m", nodeSelector={"mesh": "on"})
        task["spec"]["containers"].insert(0, sidecar)
        replicas = owned_by(workload("ReplicaSet", "web-1", 1), "Deployment", "web")
        cluster = [node("a", labels={"mesh": "on"}), node("b", "8"), deployment, replicas, task]
        result = self.why(task["metadata"]["name"], cluster)
        self.assertEqual(summaries(result)[-1], "Request 1 cpu for the container app, not 3900m")
        self.assertNotIn("nodeSelector", str(summaries(result)))
        apply_patch(deployment, result["fixes"][-1]["changes"][0]["patch"])
        self.assertEqual(deployment["spec"]["template"]["spec"], pod_spec("1"))

    def test_a_fix_names_each_container_that_it_patches(self):
        template = pod_spec("3")
        template["containers"].append({**pod_spec("2500m")["containers"][0], "name": "cache"})
        proposal = workload("Deployment", "web", 1, template)
        fix = self.why("web", zoned_nodes("a"), [proposal])["fixes"][0]
        self.assertEqual(
            fix["summary"],
            "Request 2 cpu for the container app, not 3, and for the container cache, not 2500m",
        )
        apply_patch(proposal, fix["changes"][0]["patch"])
        asked = [own["resources"]["requests"]["cpu"] for own in template["containers"]]
        self.assertEqual(asked, ["2", "2"])

    def test_a_request_that_comes_from_a_default_is_added_to_the_manifest(self):
        limits = [{"type": "Container", "defaultRequest": {"cpu": "5"}}]
        cluster = zoned_nodes("a") + [
            make("LimitRange", "usual", "default", spec={"limits": limits})
        ]
        proposal = workload("Deployment", "web", 1, {"containers": [{"name": "app", "image": "a"}]})
        fix = self.why("web", cluster, [proposal])["fixes"][0]
        self.assertEqual(fix["summary"], "Request 4 cpu, not the default of 5")
        apply_patch(proposal, fix["changes"][0]["patch"])
        self.assertEqual(self.place(cluster, [proposal])["verdict"], "yes")

    def test_a_fix_places_every_replica_and_displaces_no_other_pod(self):
        cluster = zoned_nodes("a", "b") + running("old", "a", "b", cpu="2") + pending("web", 3, "3")
        last = self.why("web", cluster)["fixes"][-1]
        self.assertEqual((last["summary"], last["drastic"]), ("Request 1 cpu, not 3", True))
        cluster = zoned_nodes("a") + [pod("first", "5"), pod("second", "3")]
        self.assertEqual(summaries(self.why("first", cluster))[-1], "Request 1 cpu, not 5")

    def test_a_preemption_whose_victim_has_no_new_node_is_not_a_fix(self):
        cluster = (
            zoned_nodes("a") + running("low", "a", cpu="2") + pending("web", 1, "3", priority=9)
        )
        self.assertEqual(summaries(self.why("web", cluster))[0], "Request 2 cpu, not 3")

    def test_a_queues_limit_is_raised_just_enough(self):
        cluster = zoned_nodes("a", "b") + [batch.queue("q", capability={"cpu": "2"})]
        fix = self.why("mpi-0", cluster + batch.job_in("q", "mpi", 3, min_member=3))["fixes"][0]
        self.assertEqual(fix["summary"], "Raise the limit of queue q to 3 cpu, from 2")
        self.assertEqual(len(fix["placed"]), 3)
        apply_patch(cluster[-1], fix["changes"][0]["patch"])
        self.assertEqual(
            self.place(cluster + batch.job_in("q", "mpi", 3, min_member=3))["verdict"], "yes"
        )

    def test_a_pod_too_large_for_every_node_gets_a_larger_node_type(self):
        found = summaries(self.why("huge", zoned_nodes("a") + [pod("huge", "9")]))
        self.assertEqual(found[0], "Add 1 node like a but with 16 cpu, in zone-a")

    def test_finding_no_fix_does_not_claim_that_none_exists(self):
        task = pod("db", volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "gone"}}])
        cluster = [node("a"), task, make("PersistentVolumeClaim", "other", "default", spec={})]
        self.assertEqual(self.why("db", cluster)["fixes"], [])
        self.assertIn("there may still be one", run("why", "db", *self.inputs(cluster)).stdout)
        self.assertEqual(self.why("fits", [node("a"), pod("fits")])["fixes"], [])

    def test_with_no_pod_named_pending_pods_are_grouped_by_cause(self):
        cluster = zoned_nodes("a") + pending("big", 2, "5") + [pod("huge", "9"), pod("fits")]
        result = answer("why", *self.inputs(cluster + [pod("odd", nodeSelector={"x": "y"})]))
        causes = [(entry["cause"], len(entry["tasks"])) for entry in result["causes"]]
        selector = "node(s) didn't match Pod's node affinity/selector"
        self.assertEqual(
            (result["verdict"], causes), ("no", [("Insufficient cpu", 3), (selector, 1)])
        )
        self.assertEqual(
            run("why", *self.inputs(zoned_nodes("a"))).stdout.split(".")[0],
            "Yes: nothing is pending",
        )
