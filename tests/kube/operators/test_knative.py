"""Tests the row of knative/serving. The upstream paths are in its pkg/reconciler."""

from support import doubts
from support.kube import ZONE, node, pod, zoned_nodes
from support.operators import OperatorCase, custom

SERVES = {"ports": [{"containerPort": 8080}]}


def service(image="app:1", notes=None, traffic=None, **pod_spec):
    main = {"image": image, "resources": {"requests": {"cpu": "100m"}}}
    spec = {"containers": [main], "containerConcurrency": 5, **pod_spec}
    template = {"metadata": {"annotations": notes or {}}, "spec": spec}
    return custom("serving.knative.dev/v1", "Service", "web", template=template, traffic=traffic)


def scaled(**counts):
    return {f"autoscaling.knative.dev/{key.replace('_', '-')}": str(n) for key, n in counts.items()}


def running(*nodes):
    labels = {"serving.knative.dev/service": "web", "pod-template-hash": "h"}
    owner = ("ReplicaSet", "web-00001-deployment-h")
    return [
        pod(f"{owner[1]}-{i}", "125m", labels, owner=owner, nodeName=n) for i, n in enumerate(nodes)
    ]


class ServiceTest(OperatorCase):
    def test_a_new_revision_reaches_its_initial_and_its_least_count(self):
        # autoscaling/kpa/scaler.go.
        for notes, count in [
            ({}, 1),
            (scaled(min_scale=3), 3),
            (scaled(minScale=2, initial_scale=4), 4),
            (scaled(initial_scale=4, max_scale=2), 2),
            (scaled(min_scale=2, max_scale=0), 2),
        ]:
            self.assertEqual(len(self.pods([service(notes=notes)])), count)

    def test_headroom_checks_its_maximum(self):
        for most, verdict in [(8, "yes"), (9, "no")]:
            wanted = [service(notes=scaled(max_scale=most))]
            self.assertEqual(
                self.ask("headroom", [node("a", "1")], proposal=wanted)["verdict"], verdict
            )

    def test_each_pod_has_a_queue_proxy(self):
        # createQueueResources in revision/resources/queue.go.
        self.assert_needs([service()], 125)
        prefix = "queue.sidecar.serving.knative.dev/"
        notes = {prefix + "cpu-resource-request": "1", prefix + "memory-resource-limit": "9Mi"}
        self.assert_needs([service(notes=notes)], 1100, 9)
        main = service()["spec"]["template"]["spec"]["containers"][0]
        self.assert_needs([service(containers=[main, {**main, **SERVES}])], 225)

    def test_unnamed_containers_take_the_free_names(self):
        # applyDefaultContainerNames in pkg/apis/serving/v1/revision_defaults.go.
        main = service()["spec"]["template"]["spec"]["containers"][0]
        for name in ("user-container-0", "user-container-1"):
            self.assert_needs(
                [service(containers=[{**main, **SERVES, "name": name}, main, main])], 325
            )
        first = [{**main, "name": "user-container"}]
        self.assert_needs([service(initContainers=first)], 125)

    def test_constraints_reach_the_pods(self):
        # BuildPodSpec in revision/resources/deploy.go.
        wanted = [service(nodeSelector={ZONE: "zone-b"})]
        self.assertEqual(self.pods(wanted, zoned_nodes("a1", "b1")), {"web-0": "b1"})

    def test_an_update_runs_both_revisions(self):
        cluster = [*running("only", "only"), service()]
        self.assertEqual(self.outcome([node("only"), *cluster], [service()]), ("yes", 0, 0))
        self.assert_needs([service("app:2")], 500, cluster=cluster)

    def test_an_older_revision_in_its_traffic_cannot_be_judged(self):
        split = [
            {"revisionName": "web-00001", "percent": 90},
            {"latestRevision": True, "percent": 10},
        ]
        result = self.place([node("a")], [service(traffic=split)])
        self.assertEqual(list(doubts(result)), ["Service default/web"])

    def test_its_pods_move_in_a_drain(self):
        cluster = [node("a"), node("b"), *running("a"), service()]
        self.assertEqual(self.ask("drain", cluster, "a")["verdict"], "yes")
