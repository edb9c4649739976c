"""Tests objects that their operator, its webhook or the API server refuses. Each file in kinds/
names the source of its rules."""

import copy

from kube.operators import test_argo_rollouts as argo
from kube.operators import test_jobset as jobset
from kube.operators import test_keda as keda
from kube.operators import test_kubeflow as kubeflow
from kube.operators import test_kubeflow_trainer as trainer
from kube.operators import test_kuberay as kuberay
from support.kube import node, pod_spec, workload
from support.operators import OperatorCase, custom, default_class


def changed(wanted, path, value):
    """Returns a copy with a value at a dotted path. The path "name" is that of the object."""
    wanted = at = copy.deepcopy(wanted)
    *parents, last = ("metadata.name" if path == "name" else "spec." + path).split(".")
    for key in parents:
        if not key.isdigit() and at.get(key) is None:
            at[key] = {}
        at = at[int(key) if key.isdigit() else key]
    at[last] = value
    return wanted


class ValidationTest(OperatorCase):
    def check(self, valid, cases, *others):
        """Each case is a path, a value, and a word of the refusal or None if there is none."""
        cluster = [node("a", "99", extra={"memory": "99Gi"}), default_class(), *others]
        for path, value, word in [("name", valid["metadata"]["name"], None), *cases]:
            with self.subTest(valid["kind"], path=path, value=value):
                result = self.place(cluster, [changed(valid, path, value)])
                self.assertEqual(result["verdict"], "no" if word else "yes", result)
                self.assertIn(word or "", str(result["refused"]))

    def test_jobs(self):
        indexed = workload("Job", "j", completionMode="Indexed")
        cases = [("parallelism", 2, "completions"), ("name", "j" * 64, "63")]
        self.check(indexed, [*cases, ("name", "j" * 55, None)])
        self.check(workload("CronJob", "c"), [("name", "c" * 52, None), ("name", "c" * 53, "52")])

    def test_job_set(self):
        valid = jobset.job_set(jobset.job("a", pods=2), jobset.job("b", a="Ready"))
        first, second = "replicatedJobs.0.", "replicatedJobs.1."
        rule = {"action": "FailJobSet"}
        cases = [
            ("name", "s" * 51, None),
            ("name", "s" * 52, "63"),
            ("name", "1st", "DNS label"),
            (first + "template.spec.completions", None, "completions"),
            (first + "template.spec.template.spec.restartPolicy", "Always", "Always"),
            (first + "dependsOn", [{"name": "b", "status": "Ready"}], "before it"),
            (second + "dependsOn.0.name", "c", "before it"),
            (second + "dependsOn.0.status", "Done", "neither"),
            ("startupPolicy.startupPolicyOrder", "InOrder", "both"),
            ("successPolicy.targetReplicatedJobs", ["c"], "refers to c"),
            ("failurePolicy.rules", [{**rule, "targetReplicatedJobs": ["b"]}], None),
            ("failurePolicy.rules", [{**rule, "targetReplicatedJobs": ["c"]}], "refers to c"),
            ("failurePolicy.rules", [{**rule, "onJobFailureReasons": ["Bad"]}], "Bad"),
            ("coordinator", {"replicatedJob": "a", "podIndex": 1}, None),
            ("coordinator", {"replicatedJob": "a", "podIndex": 2}, "coordinator"),
            ("network.subdomain", "a.b", "subdomain"),
        ]
        self.check(valid, cases)

    def test_ray(self):
        layout = kuberay.layout(kuberay.workers())
        env = "headGroupSpec.template.spec.containers.0.env"
        cases = [
            ("name", "r" * 53, None),
            ("name", "r" * 54, "53"),
            ("name", "a.b", "DNS label"),
            ("workerGroupSpecs.0.idleTimeoutSeconds", 5, "v2"),
            ("workerGroupSpecs.0.rayStartParams.labels", "a=b", "labels"),
            (env, [{"name": "RAY_REDIS_ADDRESS"}], "gcsFaultToleranceOptions"),
            ("authOptions.mode", "token", "2.52"),
            ("upgradeStrategy.type", "NewCluster", "strategy"),
        ]
        self.check(kuberay.ray("RayCluster", **layout), cases)
        names = [("name", "r" * 47, None), ("name", "r" * 48, "47")]
        incremental = ("upgradeStrategy.type", "NewClusterWithIncrementalUpgrade", "autoscaling")
        self.check(kuberay.ray("RayService", rayClusterConfig=layout), [*names, incremental])
        cases = [
            ("ttlSecondsAfterFinished", 5, "shutdownAfterJobFinishes"),
            ("ttlSecondsAfterFinished", 0, None),
            ("activeDeadlineSeconds", 0, "deadline"),
            ("rayClusterSpec", None, "clusterSelector"),
        ]
        self.check(kuberay.ray("RayJob", rayClusterSpec=layout), names + cases)

    def test_kubeflow(self):
        one, role = kubeflow.role(1), "pytorchReplicaSpecs."
        cases = [
            ("name", "a.b", "DNS label"),
            ("name", "t" * 54, None),
            ("name", "t" * 55, "Service"),
            (role + "Worker.template.spec.containers.0.name", "main", "named pytorch"),
            (role + "Master.replicas", 2, "exactly one"),
            (role + "Worker.replicas", 0, "at least one"),
            (role + "Chief", one, "Master and Worker"),
        ]
        self.check(kubeflow.job("PyTorchJob", Master=one, Worker=one), cases)
        self.check(kubeflow.job("TFJob", Chief=one), [("tfReplicaSpecs.Master", one, "both")])
        cases = [
            ("name", "a.b", "DNS label"),
            ("mpiReplicaSpecs.Worker.restartPolicy", "Always", "Always"),
            ("mpiImplementation", "Other", "OpenMPI"),
        ]
        self.check(kubeflow.mpi(one), cases)

    def test_train_job(self):
        cases = [
            ("name", "a.b", "DNS label"),
            ("name", "t" * 50, "63"),
            ("trainer.env", [{"name": "PET_NNODES"}], "reserves"),
            ("initializer.model", {}, "model-initializer"),
        ]
        self.check(trainer.train(), cases, trainer.runtime(torch={}))

    def test_spark(self):
        valid = custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", "s", image="spark")
        options = ("driverIngressOptions", [{"servicePort": 1}], "ingressURLFormat")
        self.check(valid, [("name", "a.b", "DNS label"), options])

    def test_databases(self):
        valid = custom("postgresql.cnpg.io/v1", "Cluster", "db", storage={"size": "2Gi"})
        cases = [
            ("name", "d" * 51, "50"),
            ("maxSyncReplicas", 1, "instances"),
            ("storage.size", "2048Mi", None),
            ("storage.size", "1Gi", "shrink"),
        ]
        self.check(valid, cases, valid)
        spec = {"version": "8.15.0", "nodeSets": [{"name": "a", "count": 1}]}
        valid = custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "es", **spec)
        cases = [
            ("name", "e" * 37, "36"),
            ("nodeSets.0.name", "n" * 45, "too long"),
            ("nodeSets.0.config", {"node.roles": ["data"]}, "master"),
            ("version", "7.17.0", "go back"),
        ]
        self.check(valid, cases, valid)

    def test_services(self):
        cases = [
            ("name", "s" * 55, "63"),
            ("minReplicaCount", 101, "above"),
            ("idleReplicaCount", 0, "below"),
        ]
        self.check(keda.scaled_object(), cases, workload("Deployment", "web", 0))
        valid = custom("serving.knative.dev/v1", "Service", "s", template={"spec": pod_spec()})
        ports = [{"containerPort": 1}, {"containerPort": 2}]
        cases = [
            ("name", "a.b", "DNS label"),
            ("template.spec.containers.0.ports", ports, "one port"),
            ("traffic", [{"latestRevision": True, "percent": 90}], "100%"),
        ]
        self.check(valid, cases)
        cases = [
            ("strategy.canary.steps", [{"setWeight": 101}], "setWeight"),
            ("strategy.canary", {"stableService": "a", "canaryService": "a"}, "differ"),
        ]
        self.check(argo.rollout({"canary": {}}), cases)
