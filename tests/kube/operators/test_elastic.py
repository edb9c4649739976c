"""Tests the rows of elastic/cloud-on-k8s. The upstream paths are in its pkg/controller."""

from support.kube import ZONE, claim_spec, node, pod, pod_spec, workload, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom, unbound_claims


def node_set(name="n", count=1, pod_spec=None, **more):
    return {"name": name, "count": count, "podTemplate": {"spec": pod_spec or {}}, **more}


def search(*sets, version="8.15.0", **spec):
    group = "elasticsearch.k8s.elastic.co/v1"
    return custom(group, "Elasticsearch", "s", version=version, nodeSets=list(sets), **spec)


def kibana(version="8.15.0", **spec):
    return custom("kibana.k8s.elastic.co/v1", "Kibana", "k", version=version, count=1, **spec)


def container(name, **requests):
    return {"name": name, "resources": {"requests": requests}}


class ElasticsearchTest(OperatorCase):
    def test_each_node_set_is_a_stateful_set(self):
        # elasticsearch/nodespec/statefulset.go and defaults.go.
        wanted = [search(node_set("hot", 2), node_set("cold"), node_set("none", None))]
        self.assertEqual(sorted(self.pods(wanted)), ["s-es-cold-0", "s-es-hot-0", "s-es-hot-1"])
        self.assert_needs(wanted, 300, 3 * 2048)

    def test_any_resource_turns_the_default_off(self):
        # WithResources in common/container/defaulter.go.
        main = container("elasticsearch", cpu="2")
        self.assert_needs([search(node_set(pod_spec={"containers": [main]}))], 2000, 50)

    def test_init_containers_have_requests(self):
        # elasticsearch/initcontainer.
        self.assert_needs([search(node_set(), secureSettings=[{"secretName": "a"}])], 500, 2048)
        own = [container("elastic-internal-init-filesystem", memory="3Gi")]
        self.assert_needs([search(node_set(pod_spec={"initContainers": own}))], 0, 3072)

    def test_constraints_and_zone_awareness(self):
        # elasticsearch/nodespec/podspec.go.
        cluster = [*zoned_nodes("a1", "b1"), node("c"), default_class()]
        pinned = node_set(pod_spec={"nodeSelector": {ZONE: "zone-b"}})
        self.assertEqual(self.pods([search(pinned)], cluster), {"s-es-n-0": "b1"})
        spread = self.pods([search(node_set(count=4, zoneAwareness={}))], cluster)
        self.assertEqual(sorted(spread.values()), ["a1", "a1", "b1", "b1"])
        listed = node_set(count=2, zoneAwareness={"zones": ["zone-a"]})
        self.assertEqual(set(self.pods([search(listed)], cluster).values()), {"a1"})

    def test_claims(self):
        # elasticsearch/volume/defaults.go and common/defaults/pvc.go.
        self.assert_claims([search(node_set(count=2))], 2, "elasticsearch-data-s-es-n-1")
        own = [{"metadata": {"name": "elasticsearch-data"}, "spec": claim_spec("7Gi")}]
        self.assert_claims([search(node_set(volumeClaimTemplates=own))], 7, "data-s-es-n-0")
        local = {"volumes": [{"name": "elasticsearch-data", "emptyDir": {}}]}
        self.assertEqual(self.outcome([node("a")], [search(node_set(pod_spec=local))])[0], "yes")

    def test_its_security_depends_on_the_version(self):
        # elasticsearch/securitycontext.
        self.assertTrue(self.is_restricted([search(node_set())]))
        self.assertFalse(self.is_restricted([search(node_set(), version="8.7.1")]))
        sysctl = {"initContainers": [{"name": "sysctl", "securityContext": {"privileged": True}}]}
        self.assertFalse(self.is_restricted([search(node_set(pod_spec=sysctl))]))

    def test_its_budget_protects_a_lone_master(self):
        # allowedDisruptions in elasticsearch/pdb.
        cluster = [*zoned_nodes("a1", "a2"), node("b", labels={ZONE: "zone-a"}), default_class()]
        master = node_set("m", config={"node.roles": ["master"]})
        data = node_set("d", 2, config={"node": {"roles": ["data", "ingest"]}})
        for wanted, verdict in [
            (search(node_set(count=3)), "yes"),
            (search(master, data), "no"),
            (search(master, data, podDisruptionBudget={}), "yes"),
        ]:
            self.assertEqual(
                self.ask("drain", cluster, "a1", proposal=[wanted])["verdict"], verdict
            )

    def test_a_change_replaces_running_pods_although_the_set_updates_on_delete(self):
        old = search(node_set())
        spec = pod_spec()
        spec["containers"][0]["resources"]["requests"]["memory"] = "2Gi"
        real = workload("StatefulSet", "s-es-n", 1, spec, updateStrategy={"type": "OnDelete"})
        own = pod(
            "s-es-n-0", labels={"app": "s-es-n"}, owner=("StatefulSet", "s-es-n"), nodeName="a"
        )
        cluster = [node("a"), default_class(), old, owned_by_custom(real, old), own]
        cluster += unbound_claims("elasticsearch-data-s-es-n-0")
        self.assertEqual(self.outcome(cluster, [old]), ("yes", 0, 0))
        self.assertEqual(self.outcome(cluster, [search(node_set(count=2))]), ("yes", 1, 0))
        self.assertEqual(
            self.outcome(cluster, [search(node_set(), version="9.0.0")]), ("yes", 1, 1)
        )

    def test_the_real_template_is_recognized_without_the_old_object(self):
        # buildVolumes in elasticsearch/nodespec/volumes.go.
        def sized(name, **amounts):
            return {
                "name": name,
                "image": "es:8",
                "resources": {"requests": amounts, "limits": amounts},
            }

        data = {"claimName": "claim-name-placeholder"}
        spec = {
            "containers": [sized("elasticsearch", memory="2Gi")],
            "initContainers": [
                sized("elastic-internal-init-filesystem", cpu="100m", memory="50Mi"),
                sized("elastic-internal-suspend", memory="2Gi"),
            ],
            "volumes": [{"name": "elasticsearch-data", "persistentVolumeClaim": data}],
        }
        wanted = search(node_set(pod_spec={"affinity": {}}), image="es:8")
        real = owned_by_custom(workload("StatefulSet", "s-es-n", 1, spec), wanted)
        own = pod(
            "s-es-n-0", labels={"app": "s-es-n"}, owner=("StatefulSet", "s-es-n"), nodeName="a"
        )
        self.assertEqual(self.outcome([node("a"), real, own], [wanted]), ("yes", 0, 0))


class KibanaTest(OperatorCase):
    def test_its_pods(self):
        # kibana/pod.go and kibana/securitycontext.go.
        self.assertEqual(list(self.pods([kibana()])), ["k-kb-0"])
        self.assert_needs([kibana()], 100, 2048)
        self.assertFalse(self.is_restricted([kibana()]))
        spec = {"containers": [container("kibana", memory="1Gi")], "nodeSelector": {ZONE: "zone-b"}}
        wanted = [kibana(podTemplate={"spec": spec})]
        self.assertEqual(self.pods(wanted, zoned_nodes("a1", "b1")), {"k-kb-0": "b1"})

    def test_only_a_new_version_stops_the_old_pod_first(self):
        # getStrategyType in kibana/driver.go.
        spec = {"containers": [{**container("kibana", memory="2Gi"), "image": "k:8"}]}
        real = owned_by_custom(workload("Deployment", "k-kb", 1, spec), kibana())
        labels = {"common.k8s.elastic.co/type": "kibana", "kibana.k8s.elastic.co/name": "k"}
        labels["pod-template-hash"] = "h"
        own = pod("k-kb-h-x", labels=labels, owner=("ReplicaSet", "k-kb-h"))
        cluster = [kibana(), real, {**own, "spec": {**spec, "nodeName": "only"}}]
        self.assert_needs([kibana("9.0.0")], 100, 2048, cluster)
        self.assert_needs([kibana(config={"a": "b"})], 100, 4096, cluster)
