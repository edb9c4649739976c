"""Tests `why`, `top`, `size`, `headroom`, `drain` and `lose` on a cluster that runs Kueue."""

from kube.kueue.test_domains import NET, RACK, hosts
from support import answer, placed, run
from support.kube import deployment, node, pod, pod_spec, running, with_metadata
from support.kueue import PREFIX, KueueCase, admitted, flavor, job, queue, waiting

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
        result = self.ask("size", cluster=cluster, proposal=[job("j", "q", 7, asks=RACK)])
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
