"""Tests the rows of cloudnative-pg/cloudnative-pg, where the upstream paths are."""

from support import doubts
from support.kube import ENFORCE_LABEL, HOST, ZONE, make, node, pod, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom, unbound_claims

VERSION = "postgresql.cnpg.io/v1"
APART = {"podAntiAffinityType": "required"}
ALONE = {"enablePodAntiAffinity": False}


def database(instances=3, cpu="1", **spec):
    spec = {"storage": {"size": "5Gi"}, "resources": {"requests": {"cpu": cpu}}, **spec}
    return custom(VERSION, "Cluster", "db", instances=instances, **spec)


def primary_budget():
    labels = {"cnpg.io/cluster": "db", "cnpg.io/instanceRole": "primary"}
    spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    status = {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}
    return make("PodDisruptionBudget", "db-primary", "default", spec=spec, status=status)


def running(nodes):
    """Returns instances, from a map of their numbers to their nodes. The first is the primary."""
    pods = []
    for number, where in nodes.items():
        labels = {"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"}
        labels["cnpg.io/instanceRole"] = "replica" if pods else "primary"
        made = pod(f"db-{number}", labels=labels, nodeName=where)
        (main,) = made["spec"]["containers"]
        main["name"] = "postgres"
        made["spec"]["initContainers"] = [{**main, "name": "bootstrap-controller"}]
        pods.append(owned_by_custom(made, database()))
    return pods


class ClusterTest(OperatorCase):
    def test_instances_count_from_one_and_request_its_resources(self):
        # NewInstance in pkg/specs/pods.go.
        self.assertEqual(sorted(self.pods([database()])), ["db-1", "db-2", "db-3"])
        self.assert_needs([database()], 3000)
        asleep = database(annotations={"cnpg.io/hibernation": "on"})
        self.assertEqual(self.pods([asleep]), {})

    def test_constraints_are_under_affinity(self):
        # CreateAffinitySection and CreateGeneratedAntiAffinity in pkg/specs/pods.go.
        cluster = [*zoned_nodes("a1", "a2", "b1"), default_class()]
        self.assertEqual(len(set(self.pods([database(affinity=APART)], cluster).values())), 3)
        by_zone = database(affinity={**APART, "topologyKey": ZONE})
        self.assertEqual(self.outcome(cluster, [by_zone]), ("no", 2, 0))
        pinned = database(affinity={"nodeSelector": {ZONE: "zone-b"}})
        self.assertEqual(set(self.pods([pinned], cluster).values()), {"b1"})

    def test_each_instance_has_a_claim_for_each_kind_of_storage(self):
        # pkg/reconciler/persistentvolumeclaim/calculator.go.
        space = {"name": "Old_Data", "storage": {"size": "1Gi"}}
        wanted = database(1, walStorage={"size": "2Gi"}, tablespaces=[space])
        self.assert_claims([database(2)], 10, "db-2")
        self.assert_claims([database(1, walStorage={"size": "2Gi"})], 7, "db-1-wal")
        self.assert_claims([wanted], 8, "db-1-tbs-old-data")

    def test_it_is_restricted_and_brings_its_service_account(self):
        # GetSecurityContext in pkg/specs/containers.go.
        strict = make("Namespace", "default", labels={ENFORCE_LABEL: "restricted"})
        cluster = [node("a"), default_class(), strict, make("ServiceAccount", "default", "default")]
        pooler = custom(VERSION, "Pooler", "pool", cluster={"name": "db"})
        self.assertEqual(self.outcome(cluster, [database(), pooler]), ("yes", 4, 0))
        self.assertEqual(self.outcome(cluster, [database(serviceAccountName="gone")])[0], "no")

    def test_the_backup_plugin_adds_a_sidecar(self):
        # collectSidecarResourcesForPod in cloudnative-pg/plugin-barman-cloud.
        plugin = {"name": "barman-cloud.cloudnative-pg.io", "parameters": {"barmanObjectName": "s"}}
        sidecar = {"resources": {"requests": {"cpu": "100m"}}}
        version = "barmancloud.cnpg.io/v1"
        store = custom(version, "ObjectStore", "s", instanceSidecarConfiguration=sidecar)
        self.assert_needs([database(plugins=[plugin]), store], 3300)
        self.assertTrue(self.is_restricted([database(plugins=[plugin]), store]))
        for plugins in ([plugin], [{"name": "other"}]):
            result = self.place([node("a"), default_class()], [database(plugins=plugins)])
            self.assertEqual(list(doubts(result)), ["Cluster default/db"])

    def test_running_instances_keep_their_numbers(self):
        old = database(2, affinity=ALONE)
        cluster = [node("only"), default_class(), *running({1: "only", 4: "only"}), old]
        cluster += unbound_claims("db-1", "db-4")
        self.assertEqual(self.outcome(cluster, [old]), ("yes", 0, 0))
        self.assertEqual(list(self.pods([database(3, affinity=ALONE)], cluster)), ["db-2"])
        self.assertEqual(sorted(self.pods([database(2, "2")], cluster)), ["db-1", "db-4"])

    def test_a_drain_moves_the_primary_if_a_replica_can_take_over(self):
        # setPrimaryOnSchedulableNode in internal/controller/replicas.go.
        def verdict(instances, *more, cordoned=False):
            nodes = [node("a"), node("b", unschedulable=cordoned), node("c")]
            return self.ask("drain", [*nodes, primary_budget(), *instances, *more], "a")["verdict"]

        pair = running({1: "a", 2: "b"})
        self.assertEqual(verdict(pair), "yes")
        self.assertEqual(verdict(running({1: "a", 2: "a"})), "yes")
        self.assertEqual(verdict(pair[:1]), "no")
        self.assertEqual(verdict(pair, cordoned=True), "no")
        self.assertEqual(verdict(pair, database(3)), "no")
        pair[1]["status"] = {"conditions": [{"type": "Ready", "status": "False"}]}
        self.assertEqual(verdict(pair), "no")

    def test_a_new_lone_instance_blocks_a_drain(self):
        # BuildPrimaryPodDisruptionBudget in pkg/specs/poddisruptionbudget.go.
        cluster = [*zoned_nodes("a1", cpu="99"), *zoned_nodes("a2"), default_class()]
        for wanted, verdict in [
            (database(1), "no"),
            (database(1, enablePDB=False), "yes"),
            (database(3), "yes"),
        ]:
            self.assertEqual(
                self.ask("drain", cluster, "a1", proposal=[wanted])["verdict"], verdict
            )

    def test_one_new_instance_is_the_primary(self):
        # BuildReplicasPodDisruptionBudget in pkg/specs/poddisruptionbudget.go.
        def verdict(role, least, cluster, wanted):
            labels = {"cnpg.io/instanceRole": role}
            spec = {"minAvailable": least, "selector": {"matchLabels": labels}}
            budget = make("PodDisruptionBudget", "own", "default", spec=spec)
            return self.ask("drain", cluster, "a1", proposal=[wanted, budget])["verdict"]

        nodes = [*zoned_nodes("a1", cpu="99"), *zoned_nodes("a2", cpu="6"), default_class()]
        old = [*running({2: "a1", 1: "a1", 3: "a1"}), *unbound_claims("db-1", "db-2", "db-3")]
        first = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["a1"]}]}
        likes = [{"weight": 100, "preference": first}]
        rules = {
            **ALONE,
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": likes},
        }
        wanted = database(3, "2", affinity=rules, enablePDB=False)
        for cluster in (nodes, nodes + old):
            self.assertEqual(verdict("replica", 1, cluster, wanted), "yes")
            self.assertEqual(verdict("replica", 2, cluster, wanted), "no")
            self.assertEqual(verdict("primary", 1, cluster, wanted), "no")

    def test_a_new_image_replaces_pods_that_are_not_reconciled(self):
        # isPodNeedingRollout in internal/controller/cluster_upgrade.go.
        cluster = [node("a"), default_class(), *running({1: "a"}), database(1)]
        cluster += unbound_claims("db-1")
        held = {"cnpg.io/reconcilePodSpec": "disabled"}
        for more, count in [({}, 0), ({"imageName": "postgres:18"}, 1)]:
            wanted = database(1, "2", annotations=held, **more)
            self.assertEqual(self.outcome(cluster, [wanted]), ("yes", count, count))

    def test_a_lost_instance_keeps_its_name(self):
        lost = self.ask("lose", [node("a"), node("b"), *running({1: "a", 2: "b"})], "a")
        self.assertIn("stays Terminating", str(lost))

    def test_why_puts_a_toleration_under_affinity(self):
        cluster = [node("a", taints=[{"key": "team", "effect": "NoSchedule"}]), default_class()]
        fix = self.why("cluster/db", cluster, [database(1, affinity=APART)])["fixes"][0]
        self.assertEqual(fix["changes"][0]["patch"][0]["path"], "/spec/affinity/tolerations")


class PoolerTest(OperatorCase):
    def test_it_is_a_deployment_of_its_template(self):
        # Deployment in pkg/specs/pgbouncer/deployments.go.
        main = {"name": "pgbouncer", "resources": {"requests": {"cpu": "300m"}}}
        template = {"spec": {"containers": [main]}}
        wanted = custom(
            VERSION, "Pooler", "p", cluster={"name": "db"}, instances=2, template=template
        )
        self.assert_needs([wanted], 600)
        template["spec"]["nodeSelector"] = {ZONE: "zone-b"}
        self.assertEqual(self.pods([wanted], zoned_nodes("a1", "b1")), {"p-0": "b1", "p-1": "b1"})
