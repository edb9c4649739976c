"""Tests the row of SparkApplication. The Go paths are in kubeflow/spark-operator, and the Scala
files in apache/spark."""

from support import doubts
from support.batch import yunikorn
from support.kube import node, pod
from support.operators import OperatorCase, custom, owned_by_custom


def spark(**spec):
    spec = {"image": "app:1", "type": "Scala", **spec}
    return custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi", **spec)


def running(driver_node, executor_node):
    def one(name, role, where, **more):
        labels = {"sparkoperator.k8s.io/app-name": "pi", "spark-role": role}
        return pod(name, labels=labels, nodeName=where, **more)

    executor = one("pi-x-exec-1", "executor", executor_node, owner=("Pod", "pi-driver"))
    executor["metadata"]["ownerReferences"][0]["apiVersion"] = "v1"
    return [owned_by_custom(one("pi-driver", "driver", driver_node), spark()), executor]


class SparkApplicationTest(OperatorCase):
    def test_it_has_a_driver_and_its_first_executors(self):
        # setExecutorSpecDefaults in api/v1beta2/defaults.go, and dynamicAllocationOption.
        instances = {"spark.executor.instances": "4"}
        for count, spec in [
            (1, {}),
            (4, {"sparkConf": instances}),
            (2, {"sparkConf": instances, "executor": {"instances": 2}}),
            (3, {"dynamicAllocation": {"enabled": True, "minExecutors": 3, "maxExecutors": 9}}),
            (1, {"dynamicAllocation": {"enabled": False, "minExecutors": 3}}),
        ]:
            names = ["pi-driver-0", *(f"pi-exec-{i}" for i in range(count))]
            self.assertEqual(sorted(self.pods([spark(**spec)])), names)

    def test_the_settings_choose_the_host_ports(self):
        # configurePod in BasicDriverFeatureStep.scala and BasicExecutorFeatureStep.scala.
        on_host = {"driver": {"hostNetwork": True}, "executor": {"hostNetwork": True}}
        for conf, verdict in [
            ({}, "no"),
            ({"spark.driver.blockManager.port": "7100"}, "yes"),
            ({"spark.driver.blockManager.port": "7100", "spark.blockManager.port": "4040"}, "no"),
        ]:
            wanted = [spark(sparkConf=conf, **on_host)]
            self.assertEqual(self.outcome([node("a", "4")], wanted)[0], verdict)

    def test_headroom_checks_the_most_executors(self):
        for most, verdict in [(3, "yes"), (4, "no")]:
            wanted = [spark(dynamicAllocation={"enabled": True, "maxExecutors": most})]
            result = self.ask("headroom", [node("a", "4")], proposal=wanted)
            self.assertEqual(result["verdict"], verdict)

    def test_memory_includes_the_overhead(self):
        # BasicDriverFeatureStep.scala, and getResourcesForClusterManager in ResourceProfile.scala.
        off_heap = {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1g"}
        python = {"spark.executor.pyspark.memory": "100"}
        least = {"spark.executor.minMemoryOverhead": "200m"}
        for mebibytes, spec in [
            (1408 + 896, {"executor": {"memory": "512m"}}),
            (1408 + 9011, {"executor": {"memory": "8G"}}),
            (1408 + 1124, {"executor": {"memoryOverhead": "100"}}),
            (1408 + 2432, {"sparkConf": {"spark.executor.memory": "2gb", **python}}),
            (1433 + 1533, {"mainApplicationFile": "local:///pi.py", "sparkConf": python}),
            (1536 + 1536, {"memoryOverheadFactor": "0.5"}),
            (1408 + 2432, {"sparkConf": off_heap}),
            (1408 + 1224, {"sparkVersion": "4.0.0", "sparkConf": least}),
            (1408 + 1408, {"sparkVersion": "3.5.3", "sparkConf": least}),
        ]:
            with self.subTest(spec):
                self.assert_needs([spark(**spec)], 2000, mebibytes)

    def test_cpu_and_sidecars(self):
        # driverConfOption in internal/controller/sparkapplication/submission.go.
        sidecar = {"name": "log", "image": "log:1", "resources": {"requests": {"cpu": "10m"}}}
        driver = {"cores": 4, "coreRequest": "500m", "sidecars": [sidecar]}
        self.assert_needs([spark(driver=driver, executor={"cores": 3})], 3510, 2816)
        main = {"name": "main", "resources": {"requests": {"cpu": "9"}}}
        template = {"spec": {"containers": [main, sidecar]}}
        self.assert_needs([spark(driver={"template": template})], 2010, 2816)

    def test_constraints_come_from_fields_from_the_template_and_from_the_conf(self):
        # internal/webhook/sparkpod_defaulter.go.
        nodes = [node("a", "99"), node("b", "1", {"pool": "b"}, {"nvidia.com/gpu": "1"})]
        gpu = "spark.executor.resource.gpu."
        for spec in (
            {"executor": {"nodeSelector": {"pool": "b"}}},
            {"executor": {"template": {"spec": {"nodeSelector": {"pool": "b"}}}}},
            {"executor": {"gpu": {"name": "nvidia.com/gpu", "quantity": 1}}},
            {"sparkConf": {"spark.kubernetes.executor.node.selector.pool": "b"}},
            {"sparkConf": {gpu + "amount": "1", gpu + "vendor": "nvidia.com"}},
        ):
            self.assertEqual(self.pods([spark(**spec)], nodes)["pi-exec-0"], "b")

    def test_a_claim_that_the_conf_names_must_exist(self):
        # MountVolumesFeatureStep.scala.
        key = "spark.kubernetes.executor.volumes.persistentVolumeClaim.data.options."
        made = {key + "claimName": "OnDemand", key + "sizeLimit": "1Gi"}
        self.assertEqual(len(self.pods([spark(sparkConf=made)])), 2)
        result = self.place([node("a")], [spark(sparkConf={key + "claimName": "absent"})])
        self.assertNotEqual(result["verdict"], "yes")
        self.assertIn("absent", str(result))

    def test_volcano_starts_the_driver_without_waiting_for_the_executors(self):
        # internal/scheduler/volcano/scheduler.go.
        wanted = [spark(batchScheduler="volcano", executor={"instances": 4})]
        self.assertEqual(self.outcome([node("a")], wanted)[1], 4)

    def test_yunikorn_starts_the_driver_and_the_executors_together(self):
        # Schedule in internal/scheduler/yunikorn/scheduler.go.
        config = self.save("queues.yaml", yunikorn({"name": "etl"}))
        options = {"batchScheduler": "yunikorn", "batchSchedulerOptions": {"queue": "root.etl"}}
        for count, outcome in [(3, ("yes", 4, 0)), (4, ("no", 0, 0))]:
            wanted = [spark(executor={"instances": count}, **options)]
            self.assertEqual(self.outcome([node("a")], wanted, "--config", config), outcome)

    def test_a_change_replaces_the_whole_run_without_overlap(self):
        dump = [node("a", "2"), *running("a", "a")]
        self.assertEqual(self.outcome(dump, [spark(image="app:2")]), ("yes", 2, 2))

    def test_an_executor_is_replaced_but_the_driver_is_not(self):
        dump = [node("a"), node("b"), *running("a", "b")]
        for command in ("drain", "lose"):
            self.assertEqual(self.ask(command, dump, "b")["verdict"], "yes")
            self.assertEqual(self.ask(command, [*dump, spark()], "a")["verdict"], "no")
        retried = spark(restartPolicy={"type": "Always"})
        self.assertEqual(self.ask("drain", [*dump, retried], "a")["verdict"], "unknown")

    def test_what_cannot_be_seen_gives_cannot_tell(self):
        for spec in (
            {"mode": "client"},
            {"driver": {"memory": "1.5g"}},
            {"driver": {"memory": "99999999999p"}},
            {"sparkConf": {"spark.kubernetes.executor.podTemplateFile": "/pod.yaml"}},
        ):
            result = self.place([node("a")], [spark(**spec)])
            self.assertEqual(list(doubts(result)), ["SparkApplication default/pi"])


class FixTest(OperatorCase):
    def test_a_memory_fix_says_that_it_includes_the_overhead(self):
        spec = {"image": "spark", "executor": {"memory": "8g"}}
        wanted = custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi", **spec)
        small = node("a", "9", extra={"memory": "8Gi"})
        fixes = self.why("sparkapplication/pi", [small], [wanted])["fixes"]
        self.assertIn("overhead together", str([fix["summary"] for fix in fixes]))
