"""Tests the growth of claims that exist, which an operator or a manifest may ask for."""

from kube.operators.test_strimzi import LISTENER
from support import doubts
from support.kube import claim_spec, make, node, pod
from support.operators import OperatorCase, custom, default_class, owned_by_custom


def database(size, **storage):
    return [custom("postgresql.cnpg.io/v1", "Cluster", "x", storage={"size": size, **storage})]


def with_log(size):
    wanted = database("1Gi")
    wanted[0]["spec"]["walStorage"] = {"size": size}
    return wanted


def kafka(size):
    version, labels = "kafka.strimzi.io/v1", {"strimzi.io/cluster": "x"}
    storage = {"type": "persistent-claim", "size": size}
    pool = custom(
        version,
        "KafkaNodePool",
        "b",
        labels,
        replicas=2,
        storage=storage,
        roles=["broker", "controller"],
    )
    return [custom(version, "Kafka", "x", kafka={"listeners": [LISTENER]}), pool]


def rabbit(size):
    return [custom("rabbitmq.com/v1beta1", "RabbitmqCluster", "x", persistence={"storage": size})]


def search(size):
    templates = [{"metadata": {"name": "data"}, "spec": claim_spec(size)}]
    sets = [{"name": "n", "count": 1, "volumeClaimTemplates": templates}]
    version = "elasticsearch.k8s.elastic.co/v1"
    return [custom(version, "Elasticsearch", "x", version="8.15.0", nodeSets=sets)]


def plain(size):
    return [make("PersistentVolumeClaim", "c", "default", spec=claim_spec(size))]


def quota(gibibytes, name="requests.storage"):
    return make("ResourceQuota", "q", "default", spec={"hard": {name: f"{gibibytes}Gi"}})


def cluster_with(claims, can_expand=True):
    """Returns a cluster with bound claims of 1Gi that have these names."""
    objects = [node("a"), {**default_class(), "allowVolumeExpansion": can_expand}]
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    for name in claims:
        spec = claim_spec(storageClassName="standard", volumeName=name)
        objects.append(make("PersistentVolumeClaim", name, "default", None, bound, spec=spec))
        objects.append(make("PersistentVolume", name, spec={"capacity": {"storage": "1Gi"}}))
    return objects


# Each has a proposal, the claims that exist, and their total in GiB once the proposal asks for 3Gi.
GROWTHS = [
    (database, ["x-1"], 3),
    (with_log, ["x-1", "x-1-wal"], 4),
    (kafka, ["data-x-b-0", "data-x-b-1"], 6),
    (rabbit, ["persistence-x-server-0", "persistence-x-server-7"], 4),
    (search, ["data-x-es-n-0", "data-x-es-n-0-copy"], 4),
    (plain, ["c"], 3),
]


class ClaimGrowthTest(OperatorCase):
    def test_it_counts_against_a_quota(self):
        for sized, claims, total in GROWTHS:
            for name in (
                "requests.storage",
                "standard.storageclass.storage.k8s.io/requests.storage",
            ):
                with self.subTest(sized.__name__, quota=name):
                    cluster = cluster_with(claims)
                    fits = self.place([*cluster, quota(total, name)], sized("3Gi"))
                    self.assertEqual(fits["verdict"], "yes")
                    over = self.place([*cluster, quota(total - 1, name)], sized("3Gi"))
                    self.assertEqual(over["verdict"], "no")
                    self.assertIn("exceeded quota", str(over))

    def test_a_limit_range_bounds_it(self):
        limits = [{"type": "PersistentVolumeClaim", "max": {"storage": "2Gi"}}]
        bound = make("LimitRange", "l", "default", spec={"limits": limits})
        for sized, claims, _ in GROWTHS:
            cluster = [*cluster_with(claims), bound]
            verdicts = [self.outcome(cluster, sized(size))[0] for size in ("2Gi", "3Gi")]
            self.assertEqual(verdicts, ["yes", "no"], sized.__name__)

    def test_some_operators_leave_claims_as_they_are(self):
        storage = {"volumeClaimTemplate": {"spec": claim_spec("3Gi")}}
        for wanted, claim in [
            (database("3Gi", resizeInUseVolumes=False), "x-1"),
            (
                [custom("monitoring.coreos.com/v1", "Prometheus", "x", storage=storage)],
                "prometheus-x-db-prometheus-x-0",
            ),
        ]:
            self.assertEqual(self.outcome([*cluster_with([claim]), quota(1)], wanted)[0], "yes")

    def test_a_class_that_cannot_expand_is_a_doubt(self):
        cluster = cluster_with(["x-1"], can_expand=False)
        self.assertEqual(self.outcome(cluster, database("1Gi"))[0], "yes")
        self.assertEqual(list(doubts(self.place(cluster, database("3Gi")))), ["Cluster default/x"])

    def test_a_running_pod_beyond_the_count_has_its_claim_grown(self):
        labels = {"cnpg.io/cluster": "x", "cnpg.io/podRole": "instance"}
        own = owned_by_custom(pod("x-4", labels=labels, nodeName="a"), database("1Gi")[0])
        running = [own, *database("1Gi")]
        for most, verdict in [(3, "yes"), (2, "no")]:
            cluster = [*cluster_with(["x-4"]), *running, quota(most)]
            self.assertEqual(self.outcome(cluster, database("3Gi"))[0], verdict)
        self.assertEqual(self.outcome([node("a"), *running], database("3Gi"))[0], "yes")
        unseen = self.place([node("a"), *running, quota(2)], database("3Gi"))
        self.assertEqual(list(doubts(unseen)), ["Cluster default/x"])

    def test_a_claim_that_both_its_manifest_and_its_operator_grow_is_charged_once(self):
        for stated, by_operator in [("3Gi", "3Gi"), ("2Gi", "3Gi"), ("3Gi", "2Gi")]:
            spec = claim_spec(stated, storageClassName="standard", volumeName="x-1")
            both = [make("PersistentVolumeClaim", "x-1", "default", spec=spec)]
            for size, verdict in [(3, "yes"), (2, "no")]:
                cluster = [*cluster_with(["x-1"]), quota(size)]
                self.assertEqual(self.outcome(cluster, both + database(by_operator))[0], verdict)
