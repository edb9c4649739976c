"""Tests the row of JobSet. The upstream paths are in kubernetes-sigs/jobset."""

from support import doubts, unplaced
from support.kube import HOST, REQUIRED, claim_spec, node, pod, pod_spec, workload, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom

PREFIX = "jobset.sigs.k8s.io/"
DEADLINE = "DeadlineExceeded"


def job(name, cpu="1", pods=1, replicas=1, spec=None, **awaited):
    """Returns a replicated job. `awaited` maps the names of earlier jobs to a status."""
    template = {"spec": spec or pod_spec(cpu)}
    return {
        "name": name,
        "replicas": replicas,
        "dependsOn": [{"name": other, "status": status} for other, status in awaited.items()],
        "template": {"spec": {"parallelism": pods, "completions": pods, "template": template}},
    }


def job_set(*jobs, **spec):
    return custom("jobset.x-k8s.io/v1alpha2", "JobSet", "set", replicatedJobs=list(jobs), **spec)


def running_job(backoff_limit):
    """Returns the Job of the replicated job "a", and its two pods on the node "n"."""
    real = workload("Job", "set-a-0", parallelism=2, backoffLimit=backoff_limit)
    real["spec"]["template"]["metadata"]["labels"][PREFIX + "replicatedjob-name"] = "a"
    pods = [pod(f"set-a-0-{i}", owner=("Job", "set-a-0"), nodeName="n") for i in "01"]
    return [owned_by_custom(real, job_set()), *pods]


class JobSetTest(OperatorCase):
    def test_each_replica_is_a_job(self):
        # constructJobsFromTemplate in pkg/controllers/jobset_controller.go.
        wanted = job_set(job("a", pods=2, replicas=2), job("b", "3"), job("c", replicas=0))
        names = ["set-a-0-0", "set-a-0-1", "set-a-1-0", "set-a-1-1", "set-b-0-0"]
        self.assertEqual(sorted(self.pods([wanted])), names)
        self.assert_needs([wanted], 7000)

    def test_pods_have_the_operators_labels(self):
        # labelAndAnnotateObject in pkg/controllers/jobset_controller.go.
        labels = {PREFIX + "jobset-name": "set", PREFIX + "replicatedjob-name": "a"}
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
        spec = pod_spec(affinity={"podAntiAffinity": {REQUIRED: [term]}})
        wanted = [job_set(job("a", replicas=3, spec=spec))]
        self.assertEqual(self.outcome([node("a"), node("b")], wanted), ("no", 2, 0))

    def test_stages_are_judged_at_their_peak(self):
        # dependencyReachedStatus in pkg/controllers/depends_on.go.
        for millicores, jobs in [
            (5000, [job("a", "3"), job("b", a="Complete"), job("c", pods=4, b="Ready")]),
            (6000, [job("a", "6"), job("b", a="Complete")]),
            (7000, [job("a", "6"), job("b", a="Ready")]),
            (9000, [job("a", "4"), job("b", "2", a="Ready"), job("c", "5", b="Complete")]),
            (4000, [job("a", "2"), job("b", "4", a="Complete"), job("c", "3", b="Complete")]),
        ]:
            with self.subTest(jobs):
                self.assert_needs([job_set(*jobs)], millicores)

    def test_independent_chains_may_overlap_at_their_peaks(self):
        chains = job("a", "5"), job("b", a="Complete"), job("c"), job("d", "5", c="Complete")
        self.assertEqual(self.outcome([node("n", "9")], [job_set(*chains)])[0], "no")

    def test_top_shows_the_peak(self):
        for sizes in ("621", "261", "126"):
            jobs = (
                job("a", sizes[0]),
                job("b", sizes[1], a="Complete"),
                job("c", sizes[2], b="Complete"),
            )
            result = self.ask("top", [node("n", "8")], proposal=[job_set(*jobs)])
            self.assertEqual(result["nodes"][0]["requested"]["cpu"], 6000)

    def test_every_stage_is_listed_and_waits_for_the_one_before(self):
        wanted = [job_set(job("a", "3"), job("b", "3", a="Complete"))]
        self.assertEqual(self.pods(wanted, [node("n")]), {"set-a-0-0": "n", "set-b-0-0": "n"})
        stuck = self.place([node("n")], [job_set(job("a", "5"), job("b", a="Complete"))])
        self.assertIn("waits for default/set-a-0-0", unplaced(stuck)["default/set-b-0-0"])

    def test_size_and_why_see_every_stage(self):
        wanted = [job_set(job("a", "3", pods=3), job("b", "3", a="Complete"))]
        sized = self.ask("size", [node("n")], "--like", "n", proposal=wanted)
        self.assertEqual((sized["verdict"], len(sized["added"])), ("yes", 2))
        result = self.why(
            "jobset/set", [node("n")], [job_set(job("a"), job("b", "5", a="Complete"))]
        )
        self.assertEqual((result["task"], result["verdict"]), ("default/set-b-0-0", "no"))
        self.assertEqual(
            [step["path"] for step in result["fixes"][0]["changes"][0]["patch"]],
            ["/spec/replicatedJobs/1/template/spec/template/spec/containers/0/resources/requests"],
        )

    def test_a_claim_is_shared_by_the_pods_that_mount_it(self):
        # pkg/controllers/volume_claim_policy.go.
        spec = pod_spec("3")
        spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        policies = [{"templates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}]
        cluster = [*zoned_nodes("a1", "b1"), default_class()]
        together = job_set(job("a", pods=2, spec=spec), volumeClaimPolicies=policies)
        self.assertEqual(self.outcome(cluster, [together]), ("no", 1, 0))
        jobs = job("a", spec=spec), job("b", spec=spec, a="Complete")
        in_turn = self.place(cluster, [job_set(*jobs, volumeClaimPolicies=policies)])
        self.assertEqual(doubts(in_turn), {"JobSet default/set": "volumes"})

    def test_a_running_one_stays_and_cannot_change(self):
        wanted = job_set(job("a"))
        real = workload("Job", "set-a-0", completions=1, completionMode="Indexed")
        own = pod("set-a-0-0-x", owner=("Job", "set-a-0"), nodeName="n")
        cluster = [node("n"), owned_by_custom(real, wanted), own]
        self.assertEqual(self.outcome(cluster, [wanted]), ("yes", 0, 0))
        result = self.place(cluster, [job_set(job("a", "2"))])
        self.assertEqual([row["object"] for row in result["refused"]], ["JobSet default/set"])

    def test_a_running_one_cannot_gain_or_lose_jobs(self):
        old = job_set(job("a", replicas=2))
        jobs = [
            workload("Job", f"set-a-{i}", completions=1, completionMode="Indexed") for i in "01"
        ]
        cluster = [node("n", "9"), *(owned_by_custom(each, old) for each in jobs)]
        later = job_set(job("a", replicas=2), job("b", a="Complete"))
        for dumped, wanted, verdict in [
            ([], old, "yes"),
            ([old], old, "yes"),
            ([], job_set(job("a", replicas=2), job("b")), "no"),
            ([], job_set(job("a", replicas=3)), "no"),
            ([], job_set(job("a")), "no"),
            ([], later, "yes"),
            ([later], later, "yes"),
            ([old], later, "no"),
            ([later], old, "no"),
            ([later], job_set(job("a", replicas=2), job("b", "2", a="Complete")), "no"),
            ([old], job_set(job("a", replicas=2), failurePolicy={"maxRestarts": 1}), "no"),
        ]:
            with self.subTest(wanted, dumped=dumped):
                self.assertEqual(self.outcome(cluster + dumped, [wanted])[0], verdict)
        self.assertEqual(self.outcome([*cluster, old], [later], "--assume", "recreated")[0], "yes")

    def test_a_fix_is_tested_on_every_job_that_it_changes(self):
        wanted = [job_set(job("a", "5", replicas=4))]
        fixes = self.why("jobset/set", [node("n", "4")], wanted)["fixes"]
        self.assertIn("Request 1 cpu, not 5", [fix["summary"] for fix in fixes])
        self.assertEqual({len(fix["placed"]) for fix in fixes}, {4})

    def test_its_failure_policy_decides_whether_it_survives_a_failed_job(self):
        # executeFailurePolicy in pkg/controllers/failure_policy.go.
        ignore = {"action": "RestartJobSetAndIgnoreMaxRestarts"}
        fail = {"action": "FailJobSet"}
        for policy, used, verdict in [
            (None, 0, "no"),
            ({"maxRestarts": 2}, 1, "yes"),
            ({"maxRestarts": 2}, 2, "no"),
            ({"rules": [ignore]}, 9, "yes"),
            ({"rules": [{**ignore, "targetReplicatedJobs": ["b"]}]}, 0, "no"),
            ({"maxRestarts": 1, "rules": [fail]}, 0, "no"),
            ({"maxRestarts": 1, "rules": [{**fail, "onJobFailureReasons": [DEADLINE]}]}, 0, "yes"),
            ({"rules": [{**ignore, "onJobFailureMessagePatterns": ["x"]}]}, 0, "unknown"),
        ]:
            owner = job_set(job("a"), job("b"), failurePolicy=policy)
            owner["status"] = {"restartsCountTowardsMax": used}
            for limit in (0, 1):
                cluster = [node("n"), node("m"), owner, *running_job(limit)]
                with self.subTest(policy, used=used, limit=limit):
                    self.assertEqual(self.ask("lose", cluster, "n")["verdict"], verdict)
        for limit, verdict in [(0, "unknown"), (1, "unknown"), (2, "yes")]:
            cluster = [node("n"), node("m"), *running_job(limit)]
            self.assertEqual(self.ask("lose", cluster, "n")["verdict"], verdict)
        cluster = [node("n"), node("m", "1"), job_set(failurePolicy={"maxRestarts": 1})]
        self.assertEqual(self.ask("lose", cluster + running_job(0), "n")["verdict"], "no")

    def test_a_proposed_one_restarts_too(self):
        part = job("a", pods=2)
        part["template"]["spec"]["backoffLimit"] = 0
        for restarts, verdict in [(0, "no"), (1, "yes")]:
            wanted = [job_set(part, failurePolicy={"maxRestarts": restarts})]
            result = self.ask("lose", [node("n"), node("m")], "n", proposal=wanted)
            self.assertEqual(result["verdict"], verdict)

    def test_what_is_not_modelled_gives_cannot_tell(self):
        for wanted in (
            job_set(job("a"), managedBy="kueue.x-k8s.io/multikueue"),
            job_set(job("a"), suspend=True),
            job_set(
                job("a", "9"), job("b", a="Complete"), labels={"kueue.x-k8s.io/queue-name": "q"}
            ),
        ):
            result = self.place([node("a")], [wanted])
            self.assertEqual(
                (result["verdict"], *doubts(result)), ("unknown", "JobSet default/set")
            )
