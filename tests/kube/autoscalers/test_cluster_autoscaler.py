"""Tests the nodes that cluster-autoscaler adds, by its status and by Cluster API's objects."""

from support.autoscalers import (
    UUID,
    AutoscalerCase,
    added,
    autoscaler_status,
    group_node,
    group_status,
    machine_deployment,
)
from support.kube import (
    ZONE,
    core,
    deployment,
    make,
    node,
    pod,
    pod_spec,
    priority_class,
    running,
    with_metadata,
)

FULL = [group_node("a1"), *running("old", "a1", cpu="3")]


def web(replicas=1, cpu="3", **spec):
    return [deployment(pod_spec(cpu, **spec), replicas=replicas)]


class StatusTest(AutoscalerCase):
    def test_a_group_grows_to_its_maximum(self):
        cluster = [*FULL, autoscaler_status(group_status(3))]
        self.assertEqual(added(self.place(cluster, web(2))), [("web", "m4", "zone-a")] * 2)
        self.assert_answer(self.place(cluster, web(3)), "no", "web is at its maximum of 3 nodes")
        self.assert_answer(self.place(cluster, web(cpu="5")), "no", "large enough")

    def test_each_provider_names_its_groups(self):
        zone = "https://www.googleapis.com/compute/v1/projects/p/zones/"
        for name, labels, group, verdict in [
            (
                "n",
                {"alpha.eksctl.io/nodegroup-name": "w"},
                "eksctl-c-nodegroup-w-NodeGroup-X",
                "yes",
            ),
            ("n", {"kops.k8s.io/instancegroup": "w"}, "w.example.com", "yes"),
            ("gke-c-w-12ab-x7z1", {ZONE: "z"}, zone + "z/instanceGroups/gke-c-w-12ab-grp", "yes"),
            (
                "gke-c-w-12ab-x7z1",
                {ZONE: "z"},
                zone + "y/instanceGroups/gke-c-w-12ab-grp",
                "unknown",
            ),
            ("aks-w-123-vmss00000a", {}, "aks-w-123-vmss", "yes"),
            ("n", {"eks.amazonaws.com/nodegroup": "web"}, f"eks-web-gpu-{UUID}", "unknown"),
        ]:
            with self.subTest(group):
                cluster = [node(name, labels=labels), autoscaler_status(group_status(2, group))]
                self.assert_answer(self.place(cluster, web(2)), verdict)

    def test_what_may_keep_it_from_growing(self):
        backoff = group_status(3, status="Backoff", backoffInfo={"errorCode": "QUOTA"})
        old_format = {"status": "Cluster-autoscaler status at 2023-01-01:\nCluster-wide:\n  Health"}
        for status, says in [
            (autoscaler_status(backoff), "backing off after a failure (QUOTA)"),
            (autoscaler_status(group_status(3, health="Unhealthy")), "unhealthy"),
            (
                autoscaler_status(group_status(3), time="2020-01-01 00:00:00 +0000 UTC"),
                "2020-01-01",
            ),
            (
                core("ConfigMap", "cluster-autoscaler-status", data=old_format),
                "shows no node groups",
            ),
        ]:
            with self.subTest(says):
                result = self.place([*FULL, status], web(), flags=["--now", "2026-01-01T00:00:00Z"])
                self.assert_answer(result, "unknown", says)
        self.assert_answer(self.place([*FULL, autoscaler_status(backoff)], web(cpu="1")), "yes")
        self.assert_answer(self.place([*FULL, autoscaler_status(backoff)], web(cpu="5")), "no")

    def test_its_flags(self):
        for args, priority, verdict, says in [
            ([], -10, "yes", ""),
            ([], -11, "no", "priority below -10"),
            (["--expendable-pods-priority-cutoff=0"], -10, "no", "priority below 0"),
            (["--max-nodes-total=2", "--cores-total=0:8", "--memory-total=0:32"], 0, "yes", ""),
            (["--max-nodes-total", "1"], 0, "no", "--max-nodes-total of 1"),
            (["--cores-total=0:7"], 0, "no", "--cores-total of 7"),
            (["--memory-total=0:31"], 0, "no", "--memory-total of 31"),
        ]:
            with self.subTest(args=args, priority=priority):
                spec = pod_spec(None)
                spec["containers"][0]["args"] = args
                cluster = [
                    *FULL,
                    autoscaler_status(group_status(3)),
                    deployment(spec, "cluster-autoscaler"),
                    priority_class(priority),
                ]
                result = self.place(cluster, web(priorityClassName=f"p{priority}"))
                self.assert_answer(result, verdict, says)

    def test_the_cloud_picks_the_zone_and_the_type(self):
        other = [group_node("b1", 8, labels={"disk": "ssd"}), *running("big", "b1", cpu="8")]
        cluster = [*FULL, *other, autoscaler_status(group_status(9))]
        self.assertEqual(added(self.place(cluster, web()))[0][1], "m4")
        in_zone = web(nodeSelector={ZONE: "zone-b"})
        for proposal in (in_zone, web(cpu="6"), web(nodeSelector={"disk": "ssd"})):
            self.assert_answer(self.place(cluster, proposal), "unknown")
        self.assert_answer(self.place(cluster, web(nodeSelector={ZONE: "zone-c"})), "no")
        result = self.place(cluster, in_zone, flags=["--assume", "scale-up"])
        self.assertEqual((result["verdict"], added(result)[0][2]), ("yes", "zone-b"))

    def test_it_stops_while_half_the_nodes_are_unready(self):
        for size, words, verdict in [(3, [], "yes"), (4, [], "unknown"), (4, ["--deleted"], "yes")]:
            names = [f"{zone}{i}" for zone in "ab" for i in range(size)]
            cluster = [*map(group_node, names), *running("web", *names, cpu="3")]
            cluster.append(autoscaler_status(group_status(20)))
            self.assert_answer(self.lose(cluster, "--each", "zone", *words), verdict)

    def test_a_gang_may_get_too_few_nodes(self):
        def gang(capability):
            queue = make("Queue", "default", spec={"weight": 1, "capability": {"cpu": capability}})
            group = {
                "apiVersion": "scheduling.volcano.sh/v1beta1",
                "kind": "PodGroup",
                "metadata": {"name": "g", "namespace": "default"},
                "spec": {"minMember": 3, "queue": "default"},
            }
            member = {"scheduling.k8s.io/group-name": "g"}
            pods = [pod(f"m{i}", "3", schedulerName="volcano") for i in range(3)]
            members = [with_metadata(p, annotations=member) for p in pods]
            return [group_node("a1"), autoscaler_status(group_status(5)), queue, group, *members]

        self.assert_answer(self.place(gang("100")), "unknown", "some of a gang's pods")
        self.assert_answer(self.place(gang("2")), "no")
        result = self.place(gang("100"), flags=["--assume", "scale-up"])
        self.assertEqual((result["verdict"], len(result["added"])), ("yes", 2))


class ClusterApiTest(AutoscalerCase):
    NODE = with_metadata(node("n1"), annotations={"cluster.x-k8s.io/owner-name": "md-0-x7k2p"})
    FULL = [NODE, *running("old", "n1", cpu="3")]

    def test_a_machine_deployment_grows(self):
        for group, verdict, says in [
            (machine_deployment("md-0", 2), "yes", "new-node-1"),
            (machine_deployment("md-0", 1), "no", "md-0 is at its maximum"),
            (machine_deployment("md-0", 2, paused=True), "no", "is paused"),
            (machine_deployment("md", 2, cluster="other"), "no", ""),
        ]:
            with self.subTest(says):
                self.assert_answer(self.place([*self.FULL, group], web()), verdict, says)

    def test_annotations_describe_an_empty_group(self):
        capacity = {"cpu": "8", "memory": "32G", "labels": "size=big", "taints": "big=1:NoSchedule"}
        wanted = {"nodeSelector": {"size": "big"}, "tolerations": [{"key": "big", "value": "1"}]}
        cluster = [*self.FULL, machine_deployment("md-0", 1)]
        for stated, spec, verdict in [
            (capacity, wanted, "yes"),
            (capacity, {}, "no"),
            (None, wanted, "unknown"),
        ]:
            with self.subTest(verdict):
                empty = machine_deployment("big", 1, 0, capacity=stated)
                self.assert_answer(self.place([*cluster, empty], web(cpu="6", **spec)), verdict)
