"""Tests the rows of strimzi/strimzi-kafka-operator. The upstream classes are in its package
io.strimzi.operator.cluster.model."""

from support import doubts
from support.kube import HOST, ZONE, claim_spec, make, node, pod, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom

VERSION = "kafka.strimzi.io/v1beta2"
IDENTITY = {"strimzi.io/cluster": "k", "strimzi.io/kind": "Kafka", "strimzi.io/name": "k-kafka"}

LISTENER = {"name": "plain", "port": 9092, "type": "internal", "tls": False}
# The fields without which each kind of client is refused.
CLIENTS = {
    "KafkaConnect": {"bootstrapServers": "k:9092"},
    "KafkaMirrorMaker2": {"target": {"alias": "k"}},
    "KafkaBridge": {"bootstrapServers": "k:9092", "http": {}},
}
BUILD = {"output": {"type": "docker", "image": "built"}, "plugins": []}


def client(kind, name="c", **spec):
    return custom(VERSION, kind, name, **CLIENTS[kind], **spec)


def needs(cpu):
    return {"resources": {"requests": {"cpu": cpu}}}


def kafka(common=None, **spec):
    return custom(VERSION, "Kafka", "k", kafka={"listeners": [LISTENER], **(common or {})}, **spec)


def pool(name="b", replicas=2, role=None, **spec):
    labels = {"strimzi.io/cluster": "k"}
    spec = {
        "roles": [role] if role else ["broker", "controller"],
        "storage": {"type": "ephemeral"},
        **spec,
    }
    return custom(VERSION, "KafkaNodePool", name, labels, replicas=replicas, **spec)


def running(nodes):
    """Returns the pods of the pool "b", from a map of their node ids to their nodes."""
    labels = {**IDENTITY, "strimzi.io/pool-name": "b"}
    pods = [pod(f"k-b-{i}", labels=labels, nodeName=where) for i, where in nodes.items()]
    for each in pods:
        each["spec"]["containers"][0]["name"] = "kafka"
        owned_by_custom(each, custom("core.strimzi.io/v1beta2", "StrimziPodSet", "k-b"))
    return pods


class KafkaTest(OperatorCase):
    def test_node_ids_run_across_the_pools(self):
        # NodeIdAssignor.
        wanted = [kafka(), pool(), pool("c", 1, "controller")]
        for order in (wanted, wanted[::-1]):
            self.assertEqual(sorted(self.pods(order)), ["k-b-0", "k-b-1", "k-c-2"])

    def test_a_pool_falls_back_on_the_kafkas_resources(self):
        # KafkaPool.fromCrd.
        self.assert_needs([kafka(needs("1")), pool(), pool("c", 1, **needs("500m"))], 2500)

    def test_it_needs_its_other_half(self):
        for alone, name in [(kafka(), "Kafka default/k"), (pool(), "KafkaNodePool default/b")]:
            self.assertEqual(list(doubts(self.place([node("a")], [alone]))), [name])
        self.assertEqual(self.outcome([node("a"), kafka()], [pool()]), ("yes", 2, 0))

    def test_zookeeper_and_the_deployments(self):
        # KafkaCluster and ZookeeperCluster at 0.45.0, EntityOperator, CruiseControl, KafkaExporter.
        wanted = kafka(
            {"replicas": 2, **needs("1")},
            zookeeper={"replicas": 1, **needs("400m")},
            entityOperator={"topicOperator": needs("10m"), "userOperator": needs("20m")},
            cruiseControl=needs("4m"),
            kafkaExporter=needs("1m"),
        )
        names = "cruise-control-0 entity-operator-0 kafka-0 kafka-1 kafka-exporter-0 zookeeper-0"
        self.assertEqual(sorted(self.pods([wanted, pool()])), [f"k-{n}" for n in names.split()])
        self.assert_needs([wanted], 2435)

    def test_a_pools_pod_template_replaces_the_kafkas(self):
        # KafkaPool.fromCrd.
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": IDENTITY}}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        common = kafka({"template": {"pod": {"affinity": apart}}})
        self.assertEqual(self.outcome([node("a")], [common, pool()]), ("no", 1, 0))
        labelled = pool(template={"pod": {"metadata": {"labels": {"a": "b"}}}})
        self.assertEqual(self.outcome([node("a")], [common, labelled]), ("yes", 2, 0))

    def test_brokers_need_the_racks_label(self):
        # ModelUtils.affinityWithRackLabelSelector.
        common = kafka({"rack": {"topologyKey": ZONE}})
        self.assertEqual(self.outcome([node("a")], [common, pool()]), ("no", 0, 0))
        self.assertEqual(
            self.outcome([node("a")], [common, pool(), pool("c", 1, "controller")]), ("no", 1, 0)
        )
        self.assertEqual(self.outcome(zoned_nodes("a1"), [common, pool()])[0], "yes")

    def test_each_persistent_volume_is_a_claim(self):
        # PersistentVolumeClaimUtils.
        disk = {"type": "persistent-claim", "size": "3Gi"}
        self.assert_claims([kafka(), pool(storage=disk)], 6, "data-k-b-1")
        disks = [{**disk, "id": 0}, {"type": "ephemeral", "id": 1}, {**disk, "id": 2}]
        several = pool(storage={"type": "jbod", "volumes": disks})
        self.assert_claims([kafka(), several], 12, "data-2-k-b-1")

    def test_it_is_restricted_only_with_security_contexts(self):
        # BaselinePodSecurityProvider.
        context = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        context |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        self.assertFalse(self.is_restricted([kafka(), pool()]))
        locked = pool(template={"kafkaContainer": {"securityContext": context}})
        self.assertTrue(self.is_restricted([kafka(), locked]))

    def test_running_brokers_keep_their_ids(self):
        cluster = [node("only"), *running({3: "only", 5: "only"})]
        self.assertEqual(self.outcome(cluster, [kafka(), pool(**needs("1"))]), ("yes", 0, 0))
        self.assertEqual(
            self.outcome(cluster, [kafka(), pool("b", 3, **needs("1"))]), ("yes", 1, 0)
        )
        bigger = [kafka(), pool(**needs("2"))]
        self.assertEqual(sorted(self.pods(bigger, cluster)), ["k-b-3", "k-b-5"])

    def test_its_pods_come_back_under_their_names(self):
        cluster = [node("a"), node("b"), *running({0: "a", 1: "b"})]
        self.assertEqual(self.ask("drain", cluster, "a")["verdict"], "yes")
        self.assertIn("stays Terminating", str(self.ask("lose", cluster, "a")))

    def test_one_budget_covers_all_pools(self):
        # PodDisruptionBudgetUtils.createCustomControllerPodDisruptionBudget.
        for most, verdict in [(1, "yes"), (0, "no")]:
            common = kafka(
                {**needs("1"), "template": {"podDisruptionBudget": {"maxUnavailable": most}}}
            )
            cluster, wanted = [node("a", "99"), node("b")], [common, pool(), pool("c", 1)]
            self.assertEqual(self.ask("drain", cluster, "a", proposal=wanted)["verdict"], verdict)


def annotated(wanted, name, text):
    wanted["metadata"]["annotations"] = {f"strimzi.io/{name}-node-ids": text}
    return wanted


class NodeIdTest(OperatorCase):
    """Follows NodeIdAssignor and NodeIdRange."""

    def ids(self, proposal, cluster=()):
        names = self.pods(proposal, [node("a", "99"), *cluster])
        return sorted(int(name.split("-")[-1]) for name in names)

    def test_a_new_pod_takes_the_next_ids_of_its_pool(self):
        for text, ids in [
            ("[100-109]", [100, 101, 102]),
            (" [ 9 - 8 , 8, 40 ] ", [8, 9, 40]),
            ("[7]", [0, 1, 7]),
            ("[2147483647-0]", [2147483645, 2147483646, 2147483647]),
            *[(bad, [0, 1, 2]) for bad in ("[]", "7", "[7,]", "[7-]", "[7] x", "[7, 99999999999]")],
        ]:
            with self.subTest(text):
                self.assertEqual(self.ids([kafka(), annotated(pool("b", 3), "next", text)]), ids)

    def test_a_new_pod_takes_the_lowest_id_that_no_pool_has(self):
        old = {**pool("c", 2), "status": {"nodeIds": [2, 4]}}
        cluster = [kafka(), old, *running({0: "a", 1: "a"})]
        self.assertEqual(self.ids([pool("b", 4, **needs("1"))], cluster), [3, 5])
        self.assertEqual(self.ids([pool("a", 1), pool("c", 3)], cluster), [2, 3, 4, 5])

    def test_a_pool_gives_up_the_ids_that_it_names(self):
        cluster = [node("a", "9"), *running({0: "a", 1: "a", 2: "a", 3: "a"})]
        for text, gone in [("", "23"), ("[0]", "03"), ("[2-0]", "12"), ("[0-9]", "01")]:
            smaller = annotated(pool("b", 2, **needs("1")), "remove", text)
            stopped = str(self.place(cluster, [kafka(), smaller])["stopped"])
            self.assertEqual("".join(i for i in "0123" if f"k-b-{i}" in stopped), gone)

    def test_the_id_decides_which_claim_a_pod_gets(self):
        spec = claim_spec(storageClassName="gone")
        stale = make("PersistentVolumeClaim", "data-k-b-7", "default", spec=spec)
        cluster = [node("a"), default_class(), stale]
        disk = {"storage": {"type": "persistent-claim", "size": "1Gi"}}
        plain, numbered = pool("b", 1, **disk), annotated(pool("b", 1, **disk), "next", "[7]")
        self.assertEqual(self.outcome(cluster, [kafka(), plain])[0], "yes")
        self.assertEqual(self.outcome(cluster, [kafka(), numbered])[0], "no")
        racing = self.place(cluster, [kafka(), plain, pool("c", 7)])
        self.assertIn("data-k-b-7", str(racing["unknown"]))


class ClientTest(OperatorCase):
    def test_counts_and_requests(self):
        # KafkaConnectCluster, KafkaMirrorMaker2Cluster and KafkaBridgeCluster.
        accounts = [make("ServiceAccount", "default", "default"), node("a"), default_class()]
        for kind, suffix, count in [
            ("KafkaConnect", "connect", 3),
            ("KafkaMirrorMaker2", "mirrormaker2", 3),
            ("KafkaBridge", "bridge", 1),
        ]:
            wanted = [client(kind, **needs("1"))]
            names = [f"c-{suffix}-{i}" for i in range(count)]
            self.assertEqual(sorted(self.pods(wanted, accounts)), names)
            self.assert_needs(wanted, 1000 * count)

    def test_another_version_builds_again(self):
        # The revision that ConnectBuildOperator compares covers the base image.
        def connect(version):
            return client("KafkaConnect", build=BUILD | needs("5"), version=version)

        for version, verdict in [("4.0.0", "yes"), ("4.1.0", "no")]:
            cluster = [node("a", "4"), connect("4.0.0")]
            self.assertEqual(self.outcome(cluster, [connect(version)])[0], verdict)

    def test_the_build_ends_before_the_workers_start(self):
        # KafkaConnectBuild.
        for build, peak in [("1", 3000), ("5", 5000)]:
            wanted = client("KafkaConnect", build=BUILD | needs(build), **needs("1"))
            self.assert_needs([wanted], peak)
