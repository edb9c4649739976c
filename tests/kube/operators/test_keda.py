"""Tests the rows of kedacore/keda, where the upstream paths are."""

from kube.operators import test_argo_rollouts as argo
from support.kube import node, pod, pod_spec, workload
from support.operators import OperatorCase, custom, owned_by_custom


def scaled_object(**spec):
    return custom("keda.sh/v1alpha1", "ScaledObject", "s", scaleTargetRef={"name": "web"}, **spec)


def scaled_job(cpu="1", **spec):
    job = {"parallelism": 2, "template": {"spec": pod_spec(cpu, nodeSelector={"pool": "jobs"})}}
    return custom("keda.sh/v1alpha1", "ScaledJob", "s", jobTargetRef=job, **spec)


class KedaTest(OperatorCase):
    def test_a_scaled_object_sets_the_count_of_its_target(self):
        # newHPAForScaledObject in controllers/keda/hpa.go.
        cron = [{"type": "cron", "metadata": {"desiredReplicas": "6"}}]
        for replicas, spec, count in [
            (None, {"minReplicaCount": 3}, 3),
            (0, {"minReplicaCount": 3}, 3),
            (0, {}, 1),
            (9, {"maxReplicaCount": 4}, 4),
            (1, {"triggers": cron}, 6),
            (5, {"annotations": {"autoscaling.keda.sh/paused-replicas": "2"}}, 2),
            (5, {"annotations": {"autoscaling.keda.sh/paused-replicas": "0"}}, 0),
        ]:
            with self.subTest(spec, replicas=replicas):
                wanted = [workload("Deployment", "web", replicas), scaled_object(**spec)]
                self.assertEqual(len(self.pods(wanted)), count)

    def test_headroom_checks_the_maximum_which_is_100_by_default(self):
        wanted = [workload("Deployment", "web", 1), scaled_object()]
        result = self.ask("headroom", [node("a")], proposal=wanted)
        self.assertEqual((result["verdict"], result["workloads"][0]["max_replicas"]), ("no", 100))

    def test_its_target_may_be_in_the_dump(self):
        cluster = [node("a", "4"), workload("Deployment", "web", 0, pod_spec("1"))]
        self.assertEqual(self.outcome(cluster, [scaled_object(minReplicaCount=4)]), ("yes", 4, 0))
        self.assertEqual(self.outcome(cluster, [scaled_object(minReplicaCount=5)]), ("no", 4, 0))

    def test_its_target_may_be_a_custom_object_of_the_dump(self):
        target = argo.rollout({"canary": {}}, 1, "app:1")
        cluster = [node("a", "4"), target, *argo.running("a")]
        for least, verdict in [(4, "yes"), (5, "no")]:
            wanted = scaled_object(minReplicaCount=least)
            wanted["spec"]["scaleTargetRef"].update(kind="Rollout", apiVersion=target["apiVersion"])
            self.assertEqual(self.outcome(cluster, [wanted]), (verdict, 3, 0))

    def test_headroom_checks_the_maximum_of_a_scaled_job(self):
        for most, verdict in [(3, "yes"), (4, "no")]:
            wanted = [scaled_job(maxReplicaCount=most)]
            result = self.ask("headroom", [node("b", "6", {"pool": "jobs"})], proposal=wanted)
            self.assertEqual(result["verdict"], verdict)
            self.assertEqual(result["workloads"][0]["max_replicas"], 2 * most)

    def test_a_scaled_job_runs_its_minimum_of_jobs(self):
        # generateJobs and getScalingDecision in pkg/scaling/executor/scale_jobs.go.
        nodes = [node("a", "99"), node("b", "6", {"pool": "jobs"})]
        self.assertEqual(list(self.pods([scaled_job()], nodes).values()), ["b"] * 2)
        self.assertEqual(self.outcome(nodes, [scaled_job(minReplicaCount=3)]), ("yes", 6, 0))
        self.assertEqual(self.outcome(nodes, [scaled_job(minReplicaCount=4)]), ("no", 6, 0))

    def test_running_jobs_stay_until_the_template_changes(self):
        spec = pod_spec(nodeSelector={"pool": "jobs"})
        cluster = [node("b", "6", {"pool": "jobs"})]
        for name in ("s-a", "s-b", "s-c"):
            labels = {"scaledjob.keda.sh/name": "s"}
            job = workload("Job", name, template=spec)
            job["spec"]["template"]["metadata"]["labels"] = {**labels, "job-name": name}
            cluster.append(owned_by_custom(job, scaled_job()))
            cluster.append(pod(name + "-x", "1", labels, owner=("Job", name)))
            cluster[-1]["spec"] = {**spec, "nodeName": "b"}
        self.assertEqual(self.outcome(cluster, [scaled_job()]), ("yes", 0, 0))
        self.assertEqual(self.outcome(cluster, [scaled_job("2")]), ("yes", 3, 3))
        gradual = scaled_job("2", rollout={"strategy": "gradual"})
        self.assertEqual(self.outcome(cluster, [gradual]), ("yes", 0, 0))
