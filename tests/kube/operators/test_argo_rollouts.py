"""Tests the row of Argo's Rollout. The upstream paths are in argoproj/argo-rollouts."""

import copy

from support import doubts
from support.kube import REQUIRED, make, node, pod, pod_spec, workload
from support.operators import OperatorCase, custom, owned_by_custom

ROUTED = {"trafficRouting": {"nginx": {}}}


def rollout(strategy, replicas=4, image="app:2", **more):
    spec = workload("Deployment", "web", replicas, pod_spec("1", image))["spec"]
    return custom("argoproj.io/v1alpha1", "Rollout", "web", **spec, strategy=strategy, **more)


def running(*nodes):
    """Returns the ReplicaSet of a Rollout at app:1, and one of its pods on each node."""
    labels = {"app": "web", "rollouts-pod-template-hash": "abc"}
    replica_set = workload("ReplicaSet", "web-abc", len(nodes), pod_spec("1"))
    replica_set["spec"]["template"]["metadata"]["labels"] = labels
    replica_set["spec"]["selector"] = {"matchLabels": labels}
    owner = ("ReplicaSet", "web-abc")
    pods = [pod(f"web-abc-{i}", "1", labels, owner=owner, nodeName=n) for i, n in enumerate(nodes)]
    return [owned_by_custom(replica_set, rollout({})), *pods]


class RolloutTest(OperatorCase):
    def assert_peak(self, strategy, pods, replicas=4):
        self.assert_needs(
            [rollout(strategy, replicas)], 1000 * pods, cluster=running(*["only"] * 4)
        )

    def test_a_first_deploy_makes_only_its_replicas(self):
        # rollout/sync.go skips the steps and the preview while there is no stable ReplicaSet.
        for strategy in ({"canary": ROUTED}, {"blueGreen": {"previewReplicaCount": 9}}):
            self.assertEqual(len(self.pods([rollout(strategy)])), 4)
            self.assert_needs([rollout(strategy)], 4000)

    def test_the_template_is_used_as_it_is(self):
        wanted = rollout({"canary": {}})
        wanted["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "web"}
        nodes = [node("a", "9"), node("b", "4", {"pool": "web"})]
        self.assertEqual(set(self.pods([wanted], nodes).values()), {"b"})

    def test_a_basic_canary_stays_within_its_surge(self):
        # CalculateReplicaCountsForBasicCanary in utils/replicaset/canary.go.
        self.assert_peak({"canary": {"maxSurge": 1, "maxUnavailable": 0}}, 5)
        self.assert_peak({"canary": {"steps": [{"setWeight": 20}, {"pause": {}}]}}, 4)

    def test_blue_green_runs_both_versions_in_full(self):
        # rollout/bluegreen.go scales the old ReplicaSet down only after the switch.
        self.assert_peak({"blueGreen": {}}, 8)
        self.assert_peak({"blueGreen": {"previewReplicaCount": 1}}, 8)
        self.assert_peak({"blueGreen": {"previewReplicaCount": 6}}, 10)
        self.assert_peak({"blueGreen": {}}, 10, replicas=5)

    def test_a_routed_canary_keeps_the_stable_pods(self):
        # CalculateReplicaCountsForTrafficRoutedCanary in utils/replicaset/canary.go.
        steps = [{"setWeight": 25}, {"setWeight": 75}]
        self.assert_peak({"canary": {**ROUTED, "steps": steps, "maxSurge": 1}}, 8)
        self.assert_peak({"canary": {**ROUTED, "steps": [{"setCanaryScale": {"replicas": 6}}]}}, 10)
        self.assert_peak({"canary": {**ROUTED, "steps": steps, "dynamicStableScale": True}}, 6)

    def test_anti_affinity_keeps_new_pods_off_the_nodes_of_old_ones(self):
        # GenerateReplicaSetAffinity in utils/replicaset/replicaset.go.
        wanted = [rollout({"blueGreen": {"antiAffinity": {REQUIRED: {}}}}, 2)]
        cluster = [node("a", "9"), node("b", "9"), *running("a", "b")]
        self.assertEqual(self.outcome(cluster, wanted)[0], "no")
        self.assertEqual(set(self.pods(wanted, [*cluster, node("c", "2")]).values()), {"c"})

    def test_only_a_changed_template_is_an_update(self):
        cluster = [node("a", "8"), *running(*"aaaa")]
        same = rollout({"blueGreen": {}}, image="app:1")
        self.assertEqual(self.outcome(cluster, [same]), ("yes", 0, 0))
        self.assertEqual(
            self.outcome(cluster, [rollout({"blueGreen": {}}, 6, "app:1")]), ("yes", 2, 0)
        )
        edited = copy.deepcopy(same)
        edited["spec"]["template"]["spec"]["containers"][0]["args"] = ["--new"]
        self.assertEqual(self.outcome(cluster, [edited]), ("yes", 4, 4))

    def test_pods_alone_do_not_show_that_nothing_surges(self):
        cluster = [node("a"), *running(*"aaaa")[1:]]
        same = rollout({"blueGreen": {}}, image="app:1")
        self.assertEqual(doubts(self.place(cluster, [same])), {"Rollout default/web": "unlisted"})
        self.assertEqual(self.outcome([*cluster, same], [same]), ("yes", 0, 0))

    def test_a_deployment_of_the_same_name_keeps_its_pods(self):
        pods = [pod("web-1-a", "1", {"app": "web"}, owner=("ReplicaSet", "web-1"), nodeName="a")]
        pods[0]["metadata"]["labels"]["pod-template-hash"] = "1"
        cluster = [node("a", "9"), workload("Deployment", "web", 1), *pods]
        self.assertEqual(self.outcome(cluster, [rollout({"canary": {}})]), ("yes", 4, 0))

    def test_it_may_take_its_template_from_a_deployment(self):
        # rollout/templateref.go. The Deployment keeps its own replicas.
        wanted = rollout({"blueGreen": {}}, workloadRef={"kind": "Deployment", "name": "web"})
        del wanted["spec"]["template"]
        self.assert_needs([wanted, workload("Deployment", "web", 1, pod_spec("2"))], 10000)
        cluster = [node("a", "12"), workload("Deployment", "web", 0), *running(*"aaaa")]
        self.assertEqual(self.outcome(cluster, [wanted]), ("yes", 0, 0))
        newer = workload("Deployment", "web", 0, pod_spec("2"))
        self.assertEqual(self.outcome(cluster, [wanted, newer]), ("yes", 4, 4))
        self.assertEqual(self.outcome([*cluster, wanted], [wanted, newer]), ("yes", 4, 4))

    def test_it_follows_a_change_to_the_deployment_alone(self):
        old = rollout({"blueGreen": {}}, workloadRef={"kind": "Deployment", "name": "web"})
        del old["spec"]["template"]
        same, newer = (workload("Deployment", "web", 0, pod_spec(cpu)) for cpu in "12")
        cluster = [same, *running(*"aaaa")]
        self.assertEqual(self.outcome([node("a", "12"), *cluster, old], [newer]), ("yes", 4, 4))
        self.assertEqual(self.outcome([node("a", "11"), *cluster, old], [newer])[0], "no")
        result = self.place([node("a", "12"), *cluster], [newer])
        self.assertEqual(list(doubts(result)), ["Rollout default/web"])
        self.assertEqual(self.outcome([node("a", "4"), *cluster], [same]), ("yes", 0, 0))

    def test_resuming_it_rolls_out_the_template_that_waits(self):
        cluster = [*running(*"aaaa"), rollout({"blueGreen": {}}, paused=True)]
        wanted = [rollout({"blueGreen": {}})]
        self.assertEqual(self.outcome([node("a", "8"), *cluster], wanted), ("yes", 4, 4))
        self.assertEqual(self.outcome([node("a", "7"), *cluster], wanted)[0], "no")

    def test_it_needs_exactly_one_strategy(self):
        # ValidateRolloutStrategy in pkg/apis/rollouts/validation/validation.go.
        for strategy in (None, {}, {"canary": {}, "blueGreen": {}}):
            self.assertEqual(self.outcome([node("a", "9")], [rollout(strategy)])[0], "no")

    def test_an_autoscaler_sets_its_replicas(self):
        target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
        spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}
        wanted = [
            rollout({"canary": {}}, None),
            make("HorizontalPodAutoscaler", "web", "default", spec=spec),
        ]
        self.assertEqual(len(self.pods(wanted)), 3)
        (row,) = self.ask("headroom", [node("a", "5")], proposal=wanted)["workloads"]
        self.assertEqual(
            [row[key] for key in ("workload", "kind", "more", "max_replicas")],
            ["default/web", "Rollout", 2, 9],
        )

    def test_what_is_not_modelled_gives_cannot_tell(self):
        for wanted in (
            rollout({"canary": {"steps": [{"experiment": {}}]}}),
            rollout({"canary": {}}, workloadRef={"kind": "Deployment", "name": "web"}),
            rollout({"canary": {}}, paused=True),
        ):
            self.assertEqual(
                list(doubts(self.place([node("a")], [wanted]))), ["Rollout default/web"]
            )
