"""Tests `why`, `top`, `size`, `headroom`, `drain` and `lose` on a cluster that runs Kueue."""

from kube.kueue.test_domains import NET, RACK, hosts, topology
from support import answer, doubts, placed, run
from support.kube import anti_affinity, deployment, node, pod, pod_spec, running, with_metadata
from support.kueue import PREFIX, KueueCase, admitted, flavor, in_domains, job, queue, waiting

POOL = {"pool": "gpu"}


class QuestionTest(KueueCase):
    def ask(self, *words, cluster, proposal=None):
        return answer(*words, *self.inputs([flavor(nodeLabels=POOL), *cluster], proposal))

    def test_why_names_the_quota_or_the_nodes(self):
        nodes = [node("a", "4", POOL)]
        preempts = queue("q", 2, preemption={"withinClusterQueue": "LowerPriority"})
        for objects, verdict, says in [
            (queue("q", 3) + admitted("x", "q", 2, on="a"), "no", "has 1 left"),
            (queue("q", 9) + admitted("x", "q", 3, on="a"), "no", "Insufficient cpu"),
            (preempts + admitted("x", "q", 2, -1, on="a"), "no", "by preempting default/x"),
            (queue("q", 9), "yes", ""),
        ]:
            result = self.ask("why", "job/w", cluster=nodes + objects + waiting("w", "q", 1, "2"))
            self.assertEqual(result["verdict"], verdict)
            self.assertIn(says, result["message"] or "")

    def test_size_adds_nodes_only_for_jobs_that_have_quota(self):
        nodes = [node("a", "4", POOL)]
        result = self.ask("size", cluster=nodes + queue("q", 12) + waiting("w", "q", 3, "4"))
        self.assertEqual((result["verdict"], result["added_count"]), ("yes", 2))
        result = self.ask("size", cluster=nodes + queue("q", 11) + waiting("w", "q", 3, "4"))
        self.assertEqual((result["verdict"], result["added_count"]), ("no", 0))

    def test_size_adds_the_nodes_that_a_domain_lacks(self):
        cluster = hosts(ax1=2) + NET + queue("q", {"net": 99})
        wanted = [job("j", "q", 7, asks=RACK)]
        result = self.ask("size", cluster=cluster, proposal=wanted)
        self.assertEqual(set(doubts(result).values()), {"racks"})
        result = self.ask("size", "--assume=racks", cluster=cluster, proposal=wanted)
        self.assertEqual((result["verdict"], result["added_count"]), ("yes", 3))

    def test_top_shows_use_against_quota(self):
        queues = queue("q", 2, cohortName="c") + queue("r", 5, cohortName="c")
        cluster = [
            node("a", "9", POOL),
            *queues,
            *admitted("x", "q", 3, on="a"),
            *waiting("w", "q", 8),
        ]
        result = self.ask("top", cluster=cluster)
        row = [
            result["quotas"][0][key]
            for key in ("queue", "used", "nominal", "available", "waiting_jobs")
        ]
        self.assertEqual((row, result["pending_count"]), (["q", 3000, 2000, 4000, 1], 8))
        result = self.ask("top", cluster=cluster, proposal=[job("j", "r", 2)])
        self.assertEqual([row["used"] for row in result["quotas"]], [3000, 2000])

    def test_a_replacement_keeps_the_quota_and_the_flavor_of_its_job(self):
        cluster = [node("a", "4", POOL), node("other", "9"), *queue("q", 2)]
        cluster += admitted("x", "q", 2, on="a", labels=POOL)
        for question in ("drain", "lose"):
            self.assertEqual(self.ask(question, "a", cluster=cluster)["verdict"], "no")
            self.assertEqual(
                self.ask(question, "a", cluster=cluster + [node("b", "2", POOL)])["verdict"], "yes"
            )

    def test_kueue_replaces_one_host_inside_the_required_domain(self):
        rack, near = {"required": "rack"}, {"preferred": "rack"}
        slices = {**near, "podSetSliceRequiredTopology": "rack", "podSetSliceSize": 2}
        apart = {"affinity": anti_affinity("db")}
        for name, lost, spare, asks, spec, verdict in [
            ("room in the rack", ["ax1"], 1, rack, {}, "yes"),
            ("room only in another", ["ax1"], 0, rack, {}, "no"),
            ("which a preference allows", ["ax1"], 0, near, {}, "yes"),
            ("but not a slice", ["ax1"], 0, slices, {}, "no"),
            ("a second host evicts the job", ["ax1", "ax2"], 2, rack, {}, "unknown"),
            ("Kueue does not see pod affinity", ["ax1"], 1, rack, apart, "unknown"),
        ]:
            cluster = hosts(ax1=1, ax2=1, ax3=spare, bx1=4) + NET + queue("q", {"net": 2})
            cluster += in_domains("t", "q", ["ax1", "ax2"], asks, **spec)
            for question in ("drain", "lose"):
                with self.subTest(name, question=question):
                    self.assertEqual(self.ask(question, *lost, cluster=cluster)["verdict"], verdict)

    def test_without_hosts_in_the_topology_a_replacement_keeps_its_domain(self):
        objects = topology("rack") + queue("q", {"net": 1})
        objects += in_domains("t", "q", ["ax1"], {"required": "rack"}, "rack")
        for spare, verdict in ((1, "yes"), (0, "no")):
            cluster = hosts(ax1=1, ax2=spare, ay1=4) + objects
            self.assertEqual(self.ask("drain", "ax1", cluster=cluster)["verdict"], verdict)

    def test_a_pod_that_is_its_own_job_gets_its_quota_back_if_no_other_waits(self):
        member = with_metadata(running("web", "a")[0], finalizers=[PREFIX + "managed"])
        entry = admitted("x", "q", 1)[1]
        owner = {"apiVersion": "v1", "kind": "Pod", "name": member["metadata"]["name"]}
        entry["metadata"]["ownerReferences"][0].update(owner)
        cluster = [node("a", "4", POOL), node("b", "4", POOL), member, entry]
        for objects, verdict in [
            (queue("q", 1), "yes"),
            (queue("q", 1) + waiting("w", "q"), "unknown"),
            (queue("q", 0), "unknown"),
        ]:
            self.assertEqual(self.ask("drain", "a", cluster=cluster + objects)["verdict"], verdict)

    def test_a_suspended_job_set_keeps_its_exclusive_topology(self):
        owner = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "s"}
        entry, jobs = waiting("s", "q", 4)[1], [waiting(f"s-{i}", "q", 2)[0] for i in range(2)]
        for each in [entry, *jobs]:
            each["metadata"].update(labels={}, ownerReferences=[{**owner, "controller": True}])
        for i, each in enumerate(jobs):
            template = each["spec"]["template"]["metadata"]
            template["annotations"] = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
            template["labels"]["jobset.sigs.k8s.io/job-key"] = f"key-{i}"
            template["labels"]["jobset.sigs.k8s.io/replicatedjob-name"] = "main"
        for racks, objects, verdict in (
            ("x", jobs, "no"),
            ("xy", jobs, "yes"),
            ("x", [], "unknown"),
        ):
            cluster = [node(rack, "8", {**POOL, "rack": rack}) for rack in racks]
            result = self.ask("place", cluster=[*cluster, *queue("q", 4), entry, *objects])
            self.assertEqual(result["verdict"], verdict)

    def test_what_kueue_added_is_no_change_to_a_job(self):
        cluster = [
            node("a", "4", POOL),
            *queue("q", 2),
            *admitted("x", "q", 2, on="a", labels=POOL),
        ]
        result = self.ask("place", cluster=cluster, proposal=[job("x", "q", 1, "2")])
        self.assertEqual((result["verdict"], result["placed"]), ("yes", []))

    def test_applying_a_waiting_job_again_asks_whether_it_starts(self):
        for quota, verdict in ((2, "yes"), (1, "no")):
            cluster = [node("a", "4", POOL), *queue("q", quota), *waiting("w", "q", 2)]
            result = self.ask("place", cluster=cluster, proposal=[job("w", "q", 2)])
            self.assertEqual(
                (result["verdict"], len(result["placed"] + result["unplaced"])), (verdict, 2)
            )

    def test_kueue_removes_the_gate_of_a_plain_pod(self):
        gated = pod("p", schedulingGates=[{"name": PREFIX + "admission"}])
        entry = waiting("p", "q")[1]
        entry["metadata"]["ownerReferences"][0].update(apiVersion="v1", kind="Pod")
        cluster = [node("a"), node("b", "4", POOL), gated, entry]
        self.assertEqual(
            placed(self.ask("place", cluster=cluster + queue("q", 1))), {"default/p": "b"}
        )
        self.assertEqual(self.ask("place", cluster=cluster + queue("q", 0))["verdict"], "no")

    def test_new_pods_of_a_deployment_need_quota_again(self):
        wanted = [
            with_metadata(deployment(pod_spec(), replicas=2), labels={PREFIX + "queue-name": "q"})
        ]
        cluster = [node("a", "4", POOL), node("b", "4", POOL), *queue("q", 2)]
        for words in (["headroom"], ["drain", "a"]):
            self.assertEqual(
                self.ask(*words, cluster=cluster, proposal=wanted)["verdict"], "unknown"
            )
        older = [*cluster[:2], *queue("default", 0), *running("web", "a")]
        self.assertEqual(self.ask("drain", "a", cluster=older)["verdict"], "unknown")

    def test_a_queue_that_lacks_a_quota_is_an_error_with_its_place(self):
        broken = queue("q", 1)
        broken[0]["spec"]["resourceGroups"][0]["coveredResources"].append("memory")
        done = run("place", *self.inputs([node("a"), *broken]))
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"cluster.json:\d+.*no nominalQuota for memory")
