"""Tests the row of rabbitmq/cluster-operator. Its pods are from internal/resource/statefulset.go."""

from support import doubts
from support.kube import ZONE, claim_spec, make, node, pod, workload, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom

NAME = "RabbitmqCluster default/mq"
ONE_CPU = {"requests": {"cpu": "1"}}


def rabbit(replicas=None, **spec):
    return custom("rabbitmq.com/v1beta1", "RabbitmqCluster", "mq", replicas=replicas, **spec)


def overridden(**pod_spec):
    return rabbit(override={"statefulSet": {"spec": {"template": {"spec": pod_spec}}}})


def running(*nodes):
    """Returns the StatefulSet and the pods of an older operator, whose init container is larger."""
    setup = {"name": "setup-container", "image": "r:4", "resources": {"requests": {"cpu": "100m"}}}
    spec = {"containers": [{"name": "rabbitmq", "image": "r:4", "resources": ONE_CPU}]}
    spec["initContainers"] = [setup]
    selector = {"matchLabels": {"app.kubernetes.io/name": "mq"}}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
    spec["topologySpreadConstraints"] = [{**spread, "labelSelector": selector}]
    real = workload("StatefulSet", "mq-server", len(nodes), spec, podManagementPolicy="Parallel")
    pods = [
        pod(f"mq-server-{i}", labels={"app": "mq-server"}, owner=("StatefulSet", "mq-server"))
        | {"spec": {**spec, "nodeName": where}}
        for i, where in enumerate(nodes)
    ]
    return [owned_by_custom(real, rabbit()), *pods]


class RabbitmqTest(OperatorCase):
    def test_defaults_apply_only_if_it_has_no_resources(self):
        # The defaults are in api/v1beta1/rabbitmqcluster_types.go.
        self.assertEqual(list(self.pods([rabbit()])), ["mq-server-0"])
        self.assert_needs([rabbit(3)], 3000, 3 * 2048)
        self.assert_needs([rabbit(resources={})], 20, 64)

    def test_the_override_is_merged_into_the_pod(self):
        # patchPodSpec.
        small = {"name": "rabbitmq", "resources": {"requests": {"cpu": "300m"}}}
        extra = {"name": "log", "resources": {"requests": {"memory": "2Mi"}}}
        self.assert_needs([overridden(containers=[small, extra])], 300, 2050)
        pinned = overridden(containers=[], nodeSelector={ZONE: "zone-b"})
        cluster = [*zoned_nodes("a1", "b1"), default_class()]
        self.assertEqual(self.pods([pinned], cluster), {"mq-server-0": "b1"})

    def test_an_empty_security_context_removes_the_operators(self):
        # patchPodSpec.
        self.assertTrue(self.is_restricted([rabbit()]))
        self.assertFalse(self.is_restricted([overridden(securityContext={})]))
        bare = [{"name": "rabbitmq", "securityContext": {}}]
        self.assertFalse(self.is_restricted([overridden(containers=bare)]))

    def test_claims(self):
        # persistentVolumeClaim and applyStsOverride.
        self.assert_claims([rabbit(2)], 20, "persistence-mq-server-1")
        own = {"volumeClaimTemplates": [{"metadata": {"name": "own"}, "spec": claim_spec("3Gi")}]}
        self.assert_claims([rabbit(override={"statefulSet": {"spec": own}})], 3, "own-mq-server-0")
        self.assertEqual(self.outcome([node("a")], [rabbit(persistence={"storage": 0})])[0], "yes")

    def test_vault_cannot_be_judged(self):
        wanted = rabbit(secretBackend={"vault": {"role": "r"}})
        result = self.place([node("a"), default_class()], [wanted])
        self.assertEqual(list(doubts(result)), ["RabbitmqCluster default/mq"])

    def test_it_grows_but_does_not_shrink(self):
        # internal/controller/reconcile_scale_down.go and reconcile_scale_zero.go.
        def sized(count):
            return rabbit(count, resources=ONE_CPU, persistence={"storage": "0"})

        cluster = [node("a"), *running("a", "a")]
        for count, placed, stopped in [(2, 0, 0), (3, 1, 0), (0, 0, 2)]:
            self.assertEqual(self.outcome(cluster, [sized(count)]), ("yes", placed, stopped))
        self.assertEqual(self.outcome([*cluster, sized(2)], [sized(1)])[0], "no")
        self.assertEqual(self.outcome(cluster, [sized(1)])[0], "no")
        self.assertEqual(list(doubts(self.place([node("a"), *running()], [sized(1)]))), [NAME])

    def test_a_change_that_the_operator_has_not_made_yet_is_judged(self):
        large = rabbit(2, resources={"requests": {"cpu": "9"}}, persistence={"storage": "0"})
        cluster = [node("a", "4"), *running("a", "a"), large]
        self.assertEqual(self.outcome(cluster, [large])[0], "no")

    def test_a_quota_may_lack_room_for_its_other_objects(self):
        def doubted(hard, *proposal, cluster=()):
            quota = make("ResourceQuota", "q", "default", spec={"hard": hard})
            result = self.place([node("a", "9"), default_class(), quota, *cluster], list(proposal))
            self.assertEqual(result["verdict"] == "yes", not doubts(result))
            return list(doubts(result))

        for name in ("services", "count/services", "secrets", "count/configmaps"):
            self.assertEqual(doubted({name: "1"}, rabbit()), [NAME])
            self.assertEqual(doubted({name: "2"}, rabbit()), [])
        second = custom("rabbitmq.com/v1beta1", "RabbitmqCluster", "other")
        self.assertEqual(len(doubted({"services": "3"}, rabbit(), second)), 1)
        for name in ("services.loadbalancers", "services.nodeports"):
            self.assertEqual(doubted({name: "0"}, rabbit()), [])
            self.assertEqual(doubted({name: "0"}, rabbit(service={"type": "LoadBalancer"})), [NAME])
        same = rabbit(2, resources=ONE_CPU, persistence={"storage": "0"})
        self.assertEqual(doubted({"services": "0"}, same, cluster=[*running("a", "a"), same]), [])
        self.assertEqual(doubted({"services": "0"}, same, cluster=running("a", "a")), [NAME])

    def test_an_unknown_version_cannot_be_judged(self):
        wanted = rabbit() | {"apiVersion": "rabbitmq.com/v9"}
        self.assertEqual(list(doubts(self.place([node("a"), default_class()], [wanted]))), [NAME])

    def test_its_pods_move_in_a_drain_unless_their_volumes_cannot(self):
        self.assertEqual(
            self.ask("drain", [node("a"), node("b"), *running("a")], "a")["verdict"], "yes"
        )
        cluster = [*zoned_nodes("a1", cpu="99"), *zoned_nodes("b1"), default_class()]
        self.assertEqual(self.ask("drain", cluster, "a1", proposal=[rabbit()])["verdict"], "no")
