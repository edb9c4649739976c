"""Tests the rows of prometheus-operator/prometheus-operator, where the upstream paths are."""

from support import unplaced
from support.kube import ENFORCE_LABEL, ZONE, claim_spec, make, node, pod, workload, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom

VERSION = "monitoring.coreos.com/v1"


def prometheus(cpu="1", **spec):
    return custom(VERSION, "Prometheus", "main", resources={"requests": {"cpu": cpu}}, **spec)


def running():
    """Returns the StatefulSet and pod of an operator whose flags give the reloaders no requests."""
    main = {"name": "prometheus", "image": "p:3", "resources": {"requests": {"cpu": "1"}}}
    spec = {"containers": [{**main, "args": ["--x"]}, {"name": "config-reloader", "image": "r:1"}]}
    real = workload("StatefulSet", "prometheus-main", 1, spec, podManagementPolicy="Parallel")
    owner = ("StatefulSet", "prometheus-main")
    own = pod("prometheus-main-0", labels={"app": "prometheus-main"}, owner=owner)
    return [owned_by_custom(real, prometheus()), {**own, "spec": {**spec, "nodeName": "only"}}]


class PrometheusTest(OperatorCase):
    def test_each_shard_has_all_the_replicas(self):
        # ExpectedStatefulSetShardNames in pkg/prometheus/common.go.
        self.assertEqual(list(self.pods([prometheus()])), ["prometheus-main-0"])
        self.assertEqual(
            sorted(self.pods([prometheus(replicas=2, shards=2)])),
            [f"prometheus-main-{end}" for end in ("0", "1", "shard-1-0", "shard-1-1")],
        )

    def test_the_operator_adds_containers(self):
        # DefaultConfig in pkg/operator/config.go, and MergePatchContainers in pkg/k8s/merge.go.
        self.assert_needs([prometheus()], 1010, 50)
        self.assert_needs([prometheus(thanos={"resources": {"limits": {"cpu": "2"}}})], 3010, 50)
        small = {"name": "config-reloader", "resources": {"requests": {"cpu": "5m"}}}
        proxy = {"name": "proxy", "resources": {"requests": {"memory": "7Mi"}}}
        self.assert_needs([prometheus(containers=[small, proxy])], 1005, 57)

    def test_alertmanager_requests_memory_even_if_it_has_a_limit(self):
        # makeStatefulSet in pkg/alertmanager/statefulset.go.
        limited = {"limits": {"memory": "1Gi"}}
        wanted = [custom(VERSION, "Alertmanager", "main", replicas=2, resources=limited)]
        self.assertEqual(sorted(self.pods(wanted)), ["alertmanager-main-0", "alertmanager-main-1"])
        self.assert_needs(wanted, 20, 500)

    def test_constraints_reach_the_pods(self):
        # MakeK8sTopologySpreadConstraint in pkg/prometheus/common.go.
        spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spreads = [{**spread, "additionalLabelSelectors": "OnResource"}]
        nodes = [*zoned_nodes("a1", cpu="99"), *zoned_nodes("b1", cpu="1500m")]
        wanted = prometheus(shards=4, topologySpreadConstraints=spreads)
        self.assertEqual(self.outcome(nodes, [wanted]), ("no", 3, 0))
        wanted = prometheus(nodeSelector={ZONE: "zone-b"})
        self.assertEqual(self.pods([wanted], nodes), {"prometheus-main-0": "b1"})
        by_zone = {"mode": "Topology", "topology": {"values": ["zone-b", "zone-a"]}}
        self.assertEqual(
            self.pods([prometheus(shards=2, shardingStrategy=by_zone)], nodes),
            {"prometheus-main-0": "b1", "prometheus-main-shard-1-0": "a1"},
        )

    def test_storage_gives_each_pod_a_claim(self):
        storage = {"volumeClaimTemplate": {"spec": {"resources": claim_spec("5Gi")["resources"]}}}
        quota = make("ResourceQuota", "q", "default", spec={"hard": {"requests.storage": "9Gi"}})
        cluster = [node("a"), default_class(), quota]
        result = self.place(cluster, [prometheus(replicas=2, storage=storage)])
        self.assertEqual(list(unplaced(result)), ["default/prometheus-main-1"])
        self.assertIn("prometheus-main-db-prometheus-main-1", str(result["unplaced"]))

    def test_it_is_restricted_only_with_a_security_context(self):
        cluster = [node("a"), make("Namespace", "default", labels={ENFORCE_LABEL: "restricted"})]
        context = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        self.assertEqual(self.outcome(cluster, [prometheus()])[0], "no")
        self.assertEqual(self.outcome(cluster, [prometheus(securityContext=context)])[0], "yes")

    def test_a_running_one_shows_the_operators_settings(self):
        cluster = [node("only"), *running()]
        self.assertEqual(self.outcome(cluster, [prometheus()]), ("yes", 0, 0))
        self.assert_needs([prometheus(replicas=3)], 3000, cluster=running())
        self.assertEqual(self.outcome(cluster, [prometheus("2")]), ("yes", 1, 1))
        self.assert_needs([prometheus("2")], 2000, 50, cluster=running())

    def test_the_dumped_object_shows_changes_that_pods_do_not(self):
        cluster = [node("only"), *running(), prometheus(retention="1d")]
        self.assertEqual(self.outcome(cluster, [prometheus(retention="1d")]), ("yes", 0, 0))
        self.assertEqual(self.outcome(cluster, [prometheus(retention="2d")]), ("yes", 1, 1))

    def test_why_patches_the_users_own_object(self):
        taint = {"key": "team", "effect": "NoSchedule"}
        for nodes, wanted, path in [
            ([node("a", taints=[taint])], prometheus(), "/spec/tolerations"),
            ([node("a")], prometheus(nodeSelector={"a/b": "c"}), "/spec/nodeSelector/a~1b"),
            ([node("a")], prometheus("5"), "/spec/resources/requests"),
        ]:
            fix = self.why("prometheus/main", nodes, [wanted])["fixes"][0]["changes"][0]
            self.assertEqual(fix["object"], "Prometheus default/main")
            self.assertEqual([step["path"] for step in fix["patch"]], [path])

    def test_headroom_knows_it_by_its_own_name(self):
        for cluster, proposal in [([], [prometheus()]), (running(), None)]:
            result = self.ask(
                "headroom", [node("only", "3500m"), *cluster], "main", proposal=proposal
            )
            self.assertEqual(result["workloads"][0]["more"], 2)
