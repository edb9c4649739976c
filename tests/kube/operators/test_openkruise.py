"""Tests the row of CloneSet. The upstream paths are in pkg/controller/cloneset of openkruise/kruise."""

from support import doubts
from support.kube import budget, claim_spec, node, pod, pod_spec, workload, zoned_nodes
from support.operators import OperatorCase, custom, default_class, owned_by_custom

CLAIMS = [{"metadata": {"name": "data"}, "spec": claim_spec()}]


def clone_set(replicas=2, template=None, **more):
    spec = workload("Deployment", "web", replicas, template)["spec"]
    return custom("apps.kruise.io/v1alpha1", "CloneSet", "web", **spec, **more)


def running(*nodes):
    pods = [pod(f"web-x{i}", labels={"app": "web"}, nodeName=n) for i, n in enumerate(nodes)]
    return [owned_by_custom(each, clone_set()) for each in pods]


class CloneSetTest(OperatorCase):
    def test_it_makes_its_replicas_from_the_template(self):
        # NewVersionedPods in core/cloneset_core.go.
        self.assert_needs([clone_set(3)], 3000)
        wanted = [clone_set(template=pod_spec(nodeSelector={"pool": "web"}))]
        nodes = [node("a", "9"), node("b", "2", {"pool": "web"})]
        self.assertEqual(self.pods(wanted, nodes), {"web-0": "b", "web-1": "b"})

    def test_an_update_surges_only_if_asked(self):
        # calculateDiffsWithExpectation in sync/cloneset_sync_utils.go.
        newer, pods = pod_spec(image="app:2"), running("only", "only")
        self.assertEqual(self.outcome([node("only"), *pods], [clone_set()]), ("yes", 0, 0))
        self.assertEqual(self.outcome([node("only"), *pods], [clone_set(1)]), ("yes", 0, 1))
        self.assert_needs([clone_set(2, newer)], 2000, cluster=pods)
        surging = {"maxSurge": 1, "maxUnavailable": 0}
        self.assert_needs([clone_set(2, newer, updateStrategy=surging)], 3000, cluster=pods)
        partly = clone_set(2, newer, updateStrategy={"partition": 1})
        self.assertEqual(list(doubts(self.place([node("a")], [partly]))), ["CloneSet default/web"])

    def test_its_pods_come_back_even_if_the_dump_lacks_it(self):
        cluster = [node("a"), node("b"), *running("a", "b")]
        for command in ("drain", "lose"):
            self.assertEqual(self.ask(command, cluster, "a")["verdict"], "yes")
        (row,) = self.ask("headroom", cluster, "cloneset/web")["workloads"]
        self.assertEqual((row["kind"], row["replicas"], row["more"]), ("CloneSet", 2, 6))

    def test_a_pod_with_claims_keeps_its_name_and_its_zone(self):
        # getOrGenAvailableIDs in sync/cloneset_scale.go.
        wanted = clone_set(1, volumeClaimTemplates=CLAIMS)
        lost = self.ask("lose", [node("a"), node("b"), *running("a"), wanted], "a")
        self.assertEqual(lost["verdict"], "no")
        self.assertIn("stays Terminating", str(lost))
        cluster = [*zoned_nodes("a1", cpu="9"), *zoned_nodes("b1"), default_class()]
        self.assertEqual(self.ask("drain", cluster, "a1", proposal=[wanted])["verdict"], "no")
        wanted["spec"]["scaleStrategy"] = {"disablePVCReuse": True}
        self.assertEqual(self.ask("drain", cluster, "a1", proposal=[wanted])["verdict"], "yes")

    def test_a_budget_expects_the_replicas_that_it_asks_for(self):
        cluster = [node("a"), node("b"), *running("a", "b"), budget("web", maxUnavailable=1)]
        for dumped, verdict in [([], "yes"), ([clone_set(2)], "yes"), ([clone_set(3)], "no")]:
            self.assertEqual(self.ask("drain", [*cluster, *dumped], "a")["verdict"], verdict)
