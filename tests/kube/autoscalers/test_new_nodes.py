"""Tests what a pool's next node is like, and whether it comes, where its pool alone does not say."""

import json

from support import batch
from support.autoscalers import (
    TYPE,
    AutoscalerCase,
    added,
    autoscaler_status,
    group_node,
    group_status,
    node_class,
    node_pool,
    pool_node,
    requirement,
)
from support.kube import core, deployment, node, pod_spec, running, with_metadata, workload

ARCH = "kubernetes.io/arch"
DISK = "ephemeral-storage"
GPU = "nvidia.com/gpu"
CATALOGUE = """name,vcpu,memory_mib,architecture,gpus,max_pods,price_usd_hour
t3.small,2,2048,amd64,0,11,0.02
m6g.xlarge,4,16384,arm64,0,58,0.15
m5.xlarge,4,16384,amd64,0,58,0.19
m5.2xlarge,8,32768,amd64,0,58,0.38
g5.2xlarge,8,32768,amd64,1,58,1.2
"""
NOW = ["--now", "2026-01-01T12:00:00Z"]


def web(replicas=1, cpu="3", **spec):
    return [deployment(pod_spec(cpu, **spec), replicas=replicas)]


def full_node(name="a1", labels=None, extra=None, **spec):
    labels = {TYPE: "m5.xlarge", ARCH: "amd64", **(labels or {})}
    extra = {"pods": "58", DISK: "17Gi", **(extra or {})}
    return [pool_node(name, labels=labels, extra=extra, **spec), *running(name, name, cpu="4")]


class NodeClassTest(AutoscalerCase):
    def choose(self, cluster, proposal, *flags):
        """Returns the types that are added from the catalogue, or else the verdict."""
        flags = ["--node-types", self.save("types.csv", CATALOGUE), *flags]
        result = self.place(cluster, proposal, flags=flags)
        return [n[1] for n in added(result)] if result["verdict"] == "yes" else result["verdict"]

    def test_a_type_needs_an_image(self):
        custom = node_class("a")
        custom["status"]["amis"] = [{"requirements": [requirement(ARCH, "amd64")]}]
        cluster, arm = [*full_node(), node_pool(), custom], web(nodeSelector={ARCH: "arm64"})
        self.assertEqual(self.choose(cluster, web()), ["m5.xlarge"])
        self.assertEqual(self.choose(cluster, [*arm, node_class("")]), "no")
        stock = node_class("", amiSelectorTerms=[{"alias": "al2023@latest"}])
        self.assertEqual(self.choose(cluster, [*arm, stock]), ["m6g.xlarge"])

    def test_a_windows_class_adds_windows_nodes(self):
        cluster = [node("n", "1"), node_pool(), node_class("a", amiFamily="Windows2022")]
        for os, expected in [("linux", "no"), ("windows", ["m5.xlarge"])]:
            proposal = web(nodeSelector={"kubernetes.io/os": os})
            self.assertEqual(self.choose(cluster, proposal), expected)

    def test_a_changed_class_changes_the_types_that_run(self):
        cluster = [*full_node(), node_pool(requirement(TYPE, "m5.xlarge"))]
        for kubelet, fits, too_large in [
            ({"systemReserved": {"cpu": "1"}}, {"cpu": "2920m"}, {"cpu": "2921m"}),
            ({"kubeReserved": {"cpu": "1"}}, {"cpu": "3"}, {"cpu": "3001m"}),
            ({"evictionHard": {"memory.available": "50%"}}, {"memory": "7Gi"}, {"memory": "8Gi"}),
        ]:
            for requests, verdict in [(fits, "yes"), (too_large, "no")]:
                with self.subTest(kubelet=kubelet, requests=requests):
                    proposal = [*web(cpu="1", requests=requests), node_class("a", kubelet=kubelet)]
                    self.assert_answer(self.place(cluster, proposal), verdict)

    def test_how_many_pods_a_node_takes(self):
        pool = node_pool(requirement(TYPE, "m5.xlarge", "m5.2xlarge"))
        for cluster in [
            [*full_node(), node_class("a", kubelet={"podsPerCore": 1})],
            full_node(extra={"pods": "8"}),
        ]:
            self.assertEqual(len(self.choose([*cluster, pool], web(16, "1m"))), 2)

    def test_the_disk(self):
        volume = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "200Gi"}}
        local = full_node(labels={TYPE: "m5d.xlarge"}, extra={DISK: "130Gi"})
        for cluster, spec, size, expected in [
            (full_node(), {}, "18Gi", "no"),
            (full_node(), {"blockDeviceMappings": [volume]}, "179Gi", ["m6g.xlarge"]),
            (full_node(), {"blockDeviceMappings": [volume]}, "180Gi", "no"),
            (local, {"instanceStorePolicy": "RAID0"}, "100Gi", ["m5d.xlarge"]),
            (local, {"instanceStorePolicy": "RAID0"}, "200Gi", "unknown"),
        ]:
            with self.subTest(spec=spec, size=size):
                cluster = [*cluster, node_pool(), node_class("a", **spec)]
                self.assertEqual(self.choose(cluster, web(requests={DISK: size})), expected)

    def test_a_catalogue_does_not_rule_out_what_it_does_not_list(self):
        cluster, efa = [*full_node(), node_pool()], {"vpc.amazonaws.com/efa": "1"}
        self.assertEqual(self.choose(cluster, web(requests=efa)), "unknown")
        self.assertEqual(self.choose(cluster, web(cpu="9", requests=efa)), "no")

    def test_a_doubt_says_what_would_settle_it(self):
        key = "karpenter.k8s.aws/instance-hypervisor"
        cluster = [*full_node(labels={key: "nitro"}), node_pool(requirement(key, "nitro"))]
        self.assert_answer(self.place(cluster, web(cpu="6")), "unknown", "with --node-types")
        flags = ["--node-types", self.save("types.csv", CATALOGUE)]
        result = self.place(cluster, web(cpu="6"), flags=flags)
        self.assert_answer(result, "unknown", f"{key}, which the catalogue lacks")

    def test_gpus_need_a_device_plugin(self):
        taints = [{"key": "gpu", "effect": "NoSchedule"}]
        tolerant = {"tolerations": [{"operator": "Exists"}]}

        def plugin(**spec):
            return workload("DaemonSet", "nvidia-device-plugin", template=pod_spec(None, **spec))

        for dumped, proposed, expected in [
            ([], [], "unknown"),
            ([plugin()], [], "unknown"),
            ([plugin(**tolerant)], [], ["g5.2xlarge"]),
            ([], [plugin(**tolerant)], ["g5.2xlarge"]),
            ([node_class("a", amiFamily="Bottlerocket")], [], ["g5.2xlarge"]),
        ]:
            with self.subTest(dumped=dumped, proposed=proposed):
                cluster = [node("n", "1"), node_pool(taints=taints), *dumped]
                proposal = [*web(requests={GPU: "1"}, **tolerant), *proposed]
                self.assertEqual(self.choose(cluster, proposal), expected)

    def test_auto_mode_has_its_own_labels_and_no_small_types(self):
        pool = node_pool(requirement("eks.amazonaws.com/instance-category", "m", "t"))
        pool["spec"]["template"]["spec"]["nodeClassRef"]["kind"] = "NodeClass"
        self.assertEqual(self.choose([node("n", "1m"), pool], web(cpu="1")), ["m6g.xlarge"])

    def test_a_new_pool_needs_karpenter(self):
        proposal = [*web(), node_pool()]
        self.assertEqual(self.choose([node("n", "1")], proposal), "unknown")
        cluster = [node("n", "1"), *running("karpenter", "n")]
        self.assertEqual(self.choose(cluster, proposal), ["m6g.xlarge"])


class ArrivalTest(AutoscalerCase):
    TAINTS = [{"key": "agent-not-ready", "effect": "NoSchedule"}]

    def test_a_taint_that_all_its_nodes_have(self):
        tainted = [*full_node(taints=self.TAINTS), node_pool()]
        self.assert_answer(self.place(tainted, web()), "unknown", "keep the taint agent-not-ready")
        self.assert_answer(self.place(tainted, web(tolerations=[{"operator": "Exists"}])), "yes")
        self.assert_answer(self.place([*tainted, *full_node("a2")], web()), "yes")

    def test_a_startup_taint_that_nothing_removes(self):
        marked = [
            {"key": "startup-taint.cluster-autoscaler.kubernetes.io/x", "effect": "NoSchedule"}
        ]
        of_pool = pool_node("a2", labels={"karpenter.sh/registered": "true"}, taints=self.TAINTS)
        for cluster, starting in [
            ([*full_node(), node_pool()], of_pool),
            (
                [group_node("a1"), autoscaler_status(group_status(3))],
                group_node("a2", taints=marked),
            ),
        ]:
            for created, verdict in [("11:00", "unknown"), ("11:59", "yes")]:
                late = with_metadata(starting, creationTimestamp=f"2026-01-01T{created}:00Z")
                self.assert_answer(self.place([*cluster, late], web(2), flags=NOW), verdict)

    def test_a_volcano_job_has_no_pods_until_it_is_admitted(self):
        task = {"name": "w", "replicas": 1, "template": {"spec": pod_spec("3")}}
        job = {
            **core("Job", "train", spec={"schedulerName": "volcano", "tasks": [task]}),
            "apiVersion": "batch.volcano.sh/v1alpha1",
        }
        for plugins, verdict, says in [(["overcommit"], "no", "is not admitted"), ([], "yes", "")]:
            text = json.dumps(batch.volcano("enqueue, allocate", *plugins))
            config = core(
                "ConfigMap", "volcano-scheduler-configmap", data={"volcano-scheduler.conf": text}
            )
            cluster = [*full_node(), node_pool(), batch.queue("default"), config]
            self.assert_answer(self.place(cluster, [job]), verdict, says)

    def test_gke_may_create_a_pool(self):
        for name, pool, verdict in [
            ("gke-c-1", "nap-e2-1", "unknown"),
            ("gk3-c-1", "pool-1", "unknown"),
            ("gke-c-1", "pool-1", "no"),
        ]:
            cluster = [node(name, "1", {"cloud.google.com/gke-nodepool": pool})]
            self.assert_answer(self.place(cluster, web()), verdict)
