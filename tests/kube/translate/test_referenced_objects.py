"""Tests pods that refer to other objects: volume binding, and dumps that lack those objects."""

from support import Case, first_sentence, placed, unplaced
from support.kube import (
    HOST,
    ZONE,
    anti_affinity,
    claim_spec,
    make,
    node,
    pod,
    pod_spec,
    uses_claims,
    workload,
)

NODES = [node("a", labels={ZONE: "east"}), node("b", labels={ZONE: "west"})]
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
WAITS = {"volumeBindingMode": "WaitForFirstConsumer"}
LOCAL = make(
    "StorageClass",
    "local",
    annotations=DEFAULT,
    provisioner="kubernetes.io/no-provisioner",
    **WAITS,
)


def local_volume(name, on, size="5Gi"):
    terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [on]}]}]
    spec = {
        "capacity": {"storage": size},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "local",
    }
    return make(
        "PersistentVolume",
        name,
        spec={**spec, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}},
    )


def database(replicas, **more):
    return workload(
        "StatefulSet",
        "db",
        replicas,
        volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim_spec(**more)}],
    )


def claim(name, **spec):
    return make("PersistentVolumeClaim", name, "default", spec=claim_spec(**spec))


class VolumeTest(Case):
    def test_each_local_volume_serves_one_replica(self):
        cluster = [
            *NODES,
            LOCAL,
            local_volume("v1", "b"),
            local_volume("v2", "b"),
            local_volume("tiny", "a", "1Mi"),
        ]
        result = self.place(cluster, [database(3)])
        self.assertEqual(placed(result), {"default/db-0": "b", "default/db-1": "b"})
        self.assertIn(
            "didn't find available persistent volumes to bind", unplaced(result)["default/db-2"]
        )

    def test_replicas_that_share_a_claim_follow_its_volume(self):
        cluster = [*NODES, LOCAL, local_volume("v1", "a"), local_volume("v2", "b")]
        result = self.place(
            cluster,
            [claim("data"), workload("Deployment", "w", 3, pod_spec(volumes=uses_claims("data")))],
        )
        self.assertEqual(list(placed(result).values()), ["a"] * 3)

    def test_new_volumes_count_against_attach_limits(self):
        fast = make(
            "StorageClass", "fast", annotations=DEFAULT, provisioner="disk.example.com", **WAITS
        )
        drivers = [{"name": "disk.example.com", "allocatable": {"count": 1}}]
        limits = [make("CSINode", name, spec={"drivers": drivers}) for name in "ab"]
        result = self.place([*NODES, fast, *limits], [database(3)])
        self.assertEqual(
            first_sentence(unplaced(result)["default/db-2"]),
            "0/2 nodes are available: 2 node(s) exceed max volume count",
        )

    def test_an_ephemeral_volume_gets_its_claim_in_a_proposal_only(self):
        scratch = pod(
            "p",
            volumes=[{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}],
        )
        cluster = [*NODES, LOCAL, local_volume("v", "b"), claim("other")]
        self.assertEqual(placed(self.place(cluster, [scratch])), {"default/p": "b"})
        self.assertIn(
            'to create the persistentvolumeclaim "p-tmp"',
            unplaced(self.place([*cluster, scratch]))["default/p"],
        )

    def test_immediate_binding_in_one_zone_ties_the_pod_to_that_zone(self):
        west = [{"matchLabelExpressions": [{"key": ZONE, "values": ["west"]}]}]
        eager = make(
            "StorageClass", "eager", provisioner="disk.example.com", allowedTopologies=west
        )
        result = self.place([*NODES, eager], [database(1, storageClassName="eager")])
        self.assertEqual(placed(result), {"default/db-0": "b"})
        self.assertEqual(result["verdict"], "yes")
        self.assertIn(
            "unbound immediate",
            unplaced(self.place([*NODES, eager], [database(1)]))["default/db-0"],
        )


class MissingObjectTest(Case):
    def assert_cannot_tell(self, result, command):
        self.assertEqual(
            (result["verdict"], result["placed"], result["unplaced"]), ("unknown", [], [])
        )
        self.assertIn(f"kubectl get {command} -o json", result["unknown"][0]["reason"])

    def test_a_dump_with_no_claims_differs_from_one_that_lacks_this_claim(self):
        cluster = [*NODES, pod("p", volumes=uses_claims("data"))]
        self.assert_cannot_tell(self.place(cluster), "persistentvolumeclaims -A")
        empty = {"kind": "PersistentVolumeClaimList", "apiVersion": "v1", "items": []}
        for flags in (
            ["-c", self.save("claims.json", [claim("other")])],
            ["-c", self.save("empty.json", empty)],
        ):
            message = unplaced(self.place(cluster, flags=flags))["default/p"]
            self.assertEqual(
                first_sentence(message),
                '0/2 nodes are available: persistentvolumeclaim "data" not found',
            )

    def test_missing_volumes_and_storage_classes_give_cannot_tell(self):
        bound = claim("data", volumeName="v")
        bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        self.assert_cannot_tell(
            self.place([*NODES, bound, pod("p", volumes=uses_claims("data"))]), "persistentvolumes"
        )
        self.assert_cannot_tell(self.place(NODES, [database(3)]), "storageclasses")

    def test_missing_nodes_give_cannot_tell(self):
        self.assert_cannot_tell(self.place([pod("p")]), "nodes")
        self.assert_cannot_tell(self.place([*NODES, pod("p", nodeName="gone")]), "nodes")

    def test_missing_namespaces_give_cannot_tell_if_a_selector_needs_them(self):
        by_team = anti_affinity("db", namespaceSelector={"matchLabels": {"team": "a"}})
        db = pod("db", labels={"app": "db"}, namespace="other", nodeName="a")
        self.assert_cannot_tell(self.place([*NODES, db, pod("p", affinity=by_team)]), "namespaces")
        repelling_pod = pod("repelling", affinity=by_team, nodeName="a")
        self.assert_cannot_tell(
            self.place([*NODES, repelling_pod, pod("p", labels={"app": "db"})]), "namespaces"
        )
        namespaces = [
            make("Namespace", "other", labels={"team": "a"}),
            make("Namespace", "default"),
        ]
        self.assertEqual(
            placed(self.place([*NODES, *namespaces, db, pod("p", affinity=by_team)])),
            {"default/p": "b"},
        )
        by_name = anti_affinity(
            "db", namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "other"}}
        )
        self.assertEqual(self.place([*NODES, db, pod("p", affinity=by_name)])["verdict"], "yes")
