"""Tests objects that their operator, its webhook or the API server refuses. Each file in kinds/
names the source of its rules."""

import copy

from kube.operators import test_argo_rollouts as argo
from kube.operators import test_jobset as jobset
from kube.operators import test_keda as keda
from kube.operators import test_kubeflow as kubeflow
from kube.operators import test_kubeflow_trainer as trainer
from kube.operators import test_kuberay as kuberay
from kube.operators import test_openkruise as kruise
from kube.operators import test_prometheus_operator as monitoring
from kube.operators import test_rabbitmq as rabbitmq
from kube.operators import test_strimzi as strimzi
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

    def assert_doubted(self, proposal, word):
        result = self.place([node("a", "99", extra={"memory": "99Gi"}), default_class()], proposal)
        self.assertEqual(result["verdict"], "unknown")
        self.assertIn(word, str(result["unknown"]))

    def test_stateful_sets(self):
        cases = [("name", "s" * 52, None), ("name", "s" * 53, "52"), ("name", "a.b", "dot")]
        self.check(workload("StatefulSet", "s"), cases)

    def test_monitoring(self):
        shared = [
            ("name", "m" * 42, "52"),
            ("logLevel", "warning", "logLevel"),
            ("updateStrategy", {"type": "OnDelete", "rollingUpdate": {}}, "OnDelete"),
            ("version", "v1.8.0", "version"),
            ("retention", "1h30m5ms", None),
            *[
                ("retention", bad, "duration")
                for bad in ("30m1h", "1.5h", "10", "h", "9" * 20 + "h")
            ],
        ]
        cases = [
            ("version", "v3.1.0", None),
            ("retention", "1y2w", None),
            ("retentionSize", "1.5GiB", None),
            ("retentionSize", "50Gi", "size"),
            ("scrapeTimeout", "30s", None),
            ("scrapeTimeout", "1m", "longer"),
            ("shardingStrategy", {"mode": "Topology", "topology": {"values": ["a", "b"]}}, "fewer"),
            ("scrapeClasses", [{"default": True}] * 2, "default"),
        ]
        self.check(monitoring.prometheus(), shared + cases)
        valid = custom(monitoring.VERSION, "Alertmanager", "a")
        self.check(valid, [*shared, ("retention", "5d", "hours"), ("version", "v0.28.1", None)])

    def test_clone_set(self):
        cases = [
            ("template.spec.restartPolicy", "Never", "Always"),
            ("updateStrategy.type", "RollingUpdate", "ReCreate"),
            ("updateStrategy", {"maxUnavailable": 0, "maxSurge": 1}, None),
            ("progressDeadlineSeconds", 0, "minReadySeconds"),
        ]
        self.check(kruise.clone_set(), cases)
        valid, first = (
            kruise.clone_set(updateStrategy={"type": "InPlaceOnly"}),
            "template.spec.containers.0.",
        )
        cases = [
            ("updateStrategy.maxSurge", 1, "maxSurge"),
            ("selector", {"matchExpressions": [{"key": "app", "operator": "Exists"}]}, "selector"),
            (first + "image", "app:2", None),
            (first + "resources.requests.cpu", "1000m", None),
            (first + "resources.requests.cpu", "2", "images"),
            ("template.spec.tolerations", [{"operator": "Exists"}], "images"),
        ]
        self.check(valid, cases, valid)

    def test_rabbitmq(self):
        valid = rabbitmq.rabbit(1)
        cases = [
            ("name", "q" * 45, None),
            ("name", "q" * 46, "52"),
            ("name", "1q", "DNS label"),
            ("tls.disableNonTLSListeners", True, "secretName"),
            ("service.type", "Headless", "NodePort"),
            ("rabbitmq.envConfig", "A=$(id)", "substitution"),
            ("persistence.storage", "10240Mi", None),
            ("persistence.storage", "9Gi", "shrink"),
        ]
        self.check(valid, cases, valid)
        ephemeral = changed(valid, "persistence.storage", "0")
        self.check(ephemeral, [("persistence.storage", "1Gi", "ephemeral")], ephemeral)
        root = {"name": "rabbitmq", "securityContext": {"runAsUser": 0}}
        self.assert_doubted([rabbitmq.overridden(containers=[root])], "runAsUser")

    def test_kafka(self):
        kafka, pool, first = strimzi.kafka(), strimzi.pool(), "kafka.listeners.0."
        cases = [
            ("kafka.listeners", [], "listener"),
            ("kafka.listeners", [strimzi.LISTENER] * 2, "same"),
            (first + "name", "my-own", "lowercase"),
            (first + "port", 9091, "9092"),
            (first + "type", "route", "needs tls"),
            (first + "authentication.type", "tls", "needs tls"),
            ("kafka.jvmOptions.-Xmx", "2G", None),
            ("kafka.jvmOptions.-Xmx", "2Gi", "-Xmx"),
            ("kafkaExporter.resources.requests.cpu", "0", "of 0"),
        ]
        self.check(kafka, cases, pool)
        cases = [
            ("name", "p" * 60, "63"),
            ("roles", ["broker", "voter"], "roles"),
            ("storage", None, "storage"),
            ("storage.type", "jbod", "no volumes"),
            ("storage.type", "persistent-claim", "no size"),
        ]
        self.check(pool, cases, kafka)
        self.assert_doubted([kafka, strimzi.pool(role="broker")], "role controller")
        thrice = {"config": {"default.replication.factor": 3}}
        self.assert_doubted([strimzi.kafka(thrice), pool], "which is 2")
        older = strimzi.kafka({"replicas": 3, **thrice}, zookeeper={"replicas": 1})
        self.check(older, [("kafka.replicas", 2, "which is 2")])

    def test_kafka_clients(self):
        cases = [("bootstrapServers", None, "connect to"), ("name", "a.b", "DNS label")]
        self.check(strimzi.client("KafkaBridge"), [*cases, ("http", None, "http")])
        cases += [
            ("image", "built", "starts from"),
            ("build.plugins", [{"name": "a"}], "artifacts"),
        ]
        self.check(strimzi.client("KafkaConnect", build=strimzi.BUILD), cases)
        self.check(strimzi.client("KafkaMirrorMaker2"), [("target", None, "connect to")])
