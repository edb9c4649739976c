"""Tests that a value that stowplan does not know clouds only the answers that it could change."""

from support import DrainCase, doubts, run
from support.kube import (
    HOST,
    REQUIRED,
    budget,
    claim_spec,
    deployment,
    make,
    node,
    pod,
    priority_class,
    quota,
    running,
    uses_claims,
    workload,
    zone_spread,
)

ODD_EXPRESSION = {"key": "tier", "operator": "Matches", "values": ["x.*"]}
ODD_TOLERATION = {"key": "k", "operator": "Matches", "value": "x.*"}
ODD_NODES = {"nodeSelectorTerms": [{"matchExpressions": [ODD_EXPRESSION]}]}
ODD_WEB = {"matchLabels": {"app": "web"}, "matchExpressions": [ODD_EXPRESSION]}
TAINT = {"key": "k", "value": "xy", "effect": "NoSchedule"}


def bound(**spec):
    return pod("odd", "0", nodeName="n", **spec)


def claim(name="data", **spec):
    return make(
        "PersistentVolumeClaim", name, "default", spec=claim_spec(storageClassName="fast", **spec)
    )


def storage_class(mode="WaitForFirstConsumer"):
    return make("StorageClass", "fast", provisioner="d", volumeBindingMode=mode)


def webhook():
    rule = {"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"]}
    hook = {"name": "h", "rules": [rule], "objectSelector": ODD_WEB}
    return make("MutatingWebhookConfiguration", "w", webhooks=[hook])


# Each of these has one value that no version of Kubernetes has.
ODD_OBJECTS = [
    bound(tolerations=[ODD_TOLERATION]),
    bound(tolerations=[{"key": "k", "effect": "Later"}]),
    bound(preemptionPolicy="Sometimes"),
    bound(affinity={"nodeAffinity": {REQUIRED: ODD_NODES}}),
    bound(
        affinity={"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": ODD_WEB}]}}
    ),
    bound(topologySpreadConstraints=zone_spread("web", whenUnsatisfiable="Wait")),
    bound(topologySpreadConstraints=zone_spread("web", nodeTaintsPolicy="Partly")),
    node("odd", taints=[{"key": "k", "effect": "Later"}]),
    deployment(strategy={"type": "InPlace"}),
    workload("StatefulSet", "db", podManagementPolicy="Waves"),
    workload("DaemonSet", "agent", updateStrategy={"type": "InPlace"}),
    workload("Job", "job", completionMode="Sparse"),
    workload("Job", "job", podReplacementPolicy="Never"),
    priority_class(5, preemptionPolicy="Sometimes"),
    make("RuntimeClass", "r", handler="h", scheduling={"tolerations": [ODD_TOLERATION]}),
    budget("web", 1, unhealthyPodEvictionPolicy="Sometimes"),
    budget("web", 1, selector=ODD_WEB),
    {**quota({"pods": "0"}, scopes=["Spot"]), "metadata": {"name": "q", "namespace": "other"}},
    claim(volumeMode="Object"),
    claim(modes=["ReadOnce"]),
    make("PersistentVolume", "v", spec={"nodeAffinity": {"required": ODD_NODES}}),
    storage_class("Eventually"),
    make("CSIStorageCapacity", "c", "default", storageClassName="fast", nodeTopology=ODD_WEB),
    make("PodGroup", "g", "default", spec={"networkTopology": {"mode": "firm"}}),
    webhook(),
    {**make("Deployment", "d", "other", spec={"replicas": {"min": 1}}), "apiVersion": "apps/v2"},
]


class UnknownValues(DrainCase):
    def assert_doubts(self, result, *names):
        self.assertEqual((result["verdict"], list(doubts(result))), ("unknown", list(names)))

    def test_unrelated_answers_stand(self):
        for odd in ODD_OBJECTS:
            with self.subTest(odd):
                for cpu, verdict in ("1", "yes"), ("9", "no"):
                    result = self.place([node("n"), odd], [pod("p", cpu)])
                    self.assertEqual((result["verdict"], doubts(result)), (verdict, {}))

    def test_in_a_proposal_it_is_an_error(self):
        for odd in ODD_OBJECTS:
            with self.subTest(odd):
                done = run("place", *self.inputs([node("n")], [odd]))
                self.assertEqual(done.returncode, 2)
                self.assertIn("proposal.json:", done.stderr)

    def test_a_toleration_clouds_only_a_no(self):
        odd = pod("p", tolerations=[ODD_TOLERATION])
        self.assertEqual(self.place([node("n"), odd])["verdict"], "yes")
        self.assert_doubts(self.place([node("n", taints=[TAINT]), odd]), "Pod default/p")

    def test_so_it_does_for_a_replacement(self):
        pods = running("web", "a", tolerations=[ODD_TOLERATION])
        self.assertEqual(self.drain([node("a"), node("b"), *pods], "a")["verdict"], "yes")
        self.assertEqual(
            self.drain([node("a"), node("b", taints=[TAINT]), *pods], "a")["verdict"], "unknown"
        )

    def test_a_pods_own_spreading_clouds_a_yes_too(self):
        spread = zone_spread("web", topologyKey=HOST, nodeTaintsPolicy="Partly")
        self.assert_doubts(
            self.place([node("n"), pod("p", topologySpreadConstraints=spread)]), "Pod default/p"
        )

    def test_a_taint_clouds_the_pods_that_it_keeps_away(self):
        odd = node("n", taints=[{"key": "k", "effect": "Later"}])
        self.assert_doubts(self.place([odd, pod("p")]), "Node n")
        self.assertEqual(
            self.place([odd, pod("p", tolerations=[{"operator": "Exists"}])])["verdict"], "yes"
        )

    def test_an_anti_affinity_clouds_the_pods_that_it_may_repel(self):
        cluster = [node("n"), ODD_OBJECTS[4], pod("p", labels={"app": "web"})]
        self.assert_doubts(self.place(cluster), "Pod default/odd")
        self.assertEqual(self.place([*cluster, node("m")])["verdict"], "yes")

    def test_storage_clouds_the_pods_that_use_it(self):
        user = pod("p", volumes=uses_claims("data"))
        self.assert_doubts(
            self.place([node("n"), storage_class("Eventually"), claim(), user]), "StorageClass fast"
        )
        self.assert_doubts(
            self.place([node("n"), storage_class(), claim(volumeMode="Object"), user]),
            "PersistentVolumeClaim default/data",
        )

    def test_a_quota_clouds_a_yes_in_its_namespace(self):
        self.assert_doubts(
            self.place([node("n"), quota({"pods": "0"}, scopes=["Spot"])], [pod("p")]),
            "ResourceQuota default/q",
        )

    def test_a_budget_clouds_the_evictions_that_it_may_cover(self):
        for allowed in 0, 1:
            cluster = [node("a"), node("b"), budget("web", allowed, selector=ODD_WEB)]
            self.assert_doubts(
                self.drain(cluster + running("web", "a"), "a"), "PodDisruptionBudget default/web"
            )
            self.assertEqual(self.drain(cluster + running("db", "a"), "a")["verdict"], "yes")

    def test_a_pod_that_cannot_be_read_may_hold_any_room(self):
        later = {**bound(overhead=["1"]), "apiVersion": "v2"}
        self.assert_doubts(self.place([node("n"), later, pod("p")]), "Pod default/odd")
