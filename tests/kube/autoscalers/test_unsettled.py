"""Tests answers that depend on what the input does not show of a new node, and those that are no."""

import json
import os

from support import batch, run
from support.autoscalers import AutoscalerCase, added, node_pool, pool_node, requirement
from support.kube import (
    REQUIRED,
    budget,
    claim_spec,
    deployment,
    make,
    node,
    pod_spec,
    running,
    workload,
)

AWS = "karpenter.k8s.aws/instance-"
HEADING = "name,vcpu,memory_mib,architecture,gpus,max_pods,price_usd_hour"
SMALL, LARGE = "m5.xlarge,4,16384,amd64,0,58,0.19", "c5.2xlarge,8,16384,amd64,0,58,0.34"
CATALOGUE = f"{HEADING}\n{SMALL}\n{LARGE}\n"
NO_NVME = requirement(AWS + "local-nvme", operator="DoesNotExist")
NOT_NITRO = requirement(AWS + "hypervisor", "nitro", operator="NotIn")
NO_GPU = requirement(AWS + "gpu-count", operator="DoesNotExist")
FULL = [pool_node("a1"), *running("old", "a1", cpu="4")]


def needing(*terms, cpu="3"):
    terms = [{"matchExpressions": term} for term in terms]
    return deployment(
        pod_spec(cpu, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
    )


class CatalogueTest(AutoscalerCase):
    def judge(self, cluster, proposal, *catalogues):
        for i, text in enumerate(catalogues or [CATALOGUE]):
            path = self.save(f"types/{i}.{'json' if text[0] == '{' else 'csv'}", text)
        flags = ["--node-types", os.path.dirname(path)]
        return self.place([node("n", "1m"), *cluster], proposal, flags=flags)

    def test_a_pod_selects_by_a_label_that_it_lacks(self):
        c5 = requirement(AWS + "family", "c5")
        for terms, verdict in [
            ([[NOT_NITRO]], "unknown"),
            ([[NO_NVME, c5]], "unknown"),
            ([[requirement(AWS + "hypervisor", "nitro"), c5]], "unknown"),
            ([[NO_NVME, requirement(AWS + "family", "r5")]], "no"),
            ([[NO_NVME], [c5]], "yes"),
            ([[NO_GPU]], "yes"),
        ]:
            with self.subTest(terms=terms):
                says = "which the catalogue lacks" if verdict == "unknown" else ""
                self.assert_answer(self.judge([node_pool()], [needing(*terms)]), verdict, says)

    def test_a_daemon_set_that_selects_by_a_label_that_it_lacks_takes_room(self):
        for label, verdict in ("hypervisor", "no"), ("gpu-name", "yes"):
            template = pod_spec("2", nodeSelector={AWS + label: "some"})
            cluster = [node_pool(), workload("DaemonSet", "agent", template=template)]
            self.assertEqual(self.judge(cluster, [deployment(pod_spec("7"))])["verdict"], verdict)

    def test_the_node_was_added_for_another_pod(self):
        proposal = [deployment(pod_spec("3"), name="other"), needing([NO_NVME], cpu="100m")]
        self.assert_answer(self.judge([node_pool()], proposal), "unknown", "local-nvme")

    def test_an_empty_cell_is_no_label(self):
        text = f"{HEADING},{AWS}local-nvme\n{SMALL},150\n{LARGE},\n"
        result = self.judge([node_pool()], [needing([NO_NVME])], text)
        self.assertEqual([n[1] for n in added(result)], ["c5.2xlarge"])

    def test_a_pool_selects_by_a_label_that_only_some_types_state(self):
        described = {
            "InstanceType": "m6i.xlarge",
            "VCpuInfo": {"DefaultVCpus": 4},
            "MemoryInfo": {"SizeInMiB": 16384},
            "Hypervisor": "nitro",
        }
        files = [
            CATALOGUE,
            json.dumps({"InstanceTypes": [described]}),
            "name,price_usd_hour\nm6i.xlarge,0.2\n",
        ]
        for wanted, cpu, verdict in [
            (NOT_NITRO, "3", "unknown"),
            (NO_NVME, "3", "yes"),
            (NO_NVME, "6", "unknown"),
            (NO_GPU, "6", "yes"),
        ]:
            with self.subTest(wanted=wanted, cpu=cpu):
                result = self.judge([node_pool(wanted)], [deployment(pod_spec(cpu))], *files)
                self.assert_answer(result, verdict)

    def test_how_many_volumes_the_first_node_of_a_pool_attaches(self):
        driver = {"name": "ebs.csi.aws.com", "nodeID": "i", "allocatable": {"count": 2}}
        storage = [
            make("CSINode", "n", spec={"drivers": [driver]}),
            make(
                "StorageClass",
                "gp3",
                provisioner=driver["name"],
                volumeBindingMode="WaitForFirstConsumer",
            ),
        ]
        for replicas, volumes, most, verdict, nodes in [
            (2, "a", 1, "yes", 1),
            (3, "a", 2, "yes", 2),
            (3, "a", 1, "unknown", 1),
            (1, "abc", 1, "unknown", 0),
        ]:
            with self.subTest(replicas=replicas, volumes=volumes, most=most):
                spec = claim_spec(storageClassName="gp3")
                claims = [{"metadata": {"name": name}, "spec": spec} for name in volumes]
                db = workload(
                    "StatefulSet",
                    "db",
                    replicas,
                    pod_spec("10m"),
                    podManagementPolicy="Parallel",
                    volumeClaimTemplates=claims,
                )
                result = self.judge([*storage, node_pool(limits={"nodes": most})], [db])
                self.assert_answer(result, verdict, "can attach" if verdict == "unknown" else "")
                self.assertEqual(len(result["added"]), nodes)


class NoTest(AutoscalerCase):
    def test_an_eviction_waits_for_a_replacement_that_is_in_doubt(self):
        cluster = [pool_node("a1"), *running("web", "a1", "a1")]
        failing = {
            "conditions": [{"type": "NodeRegistrationHealthy", "status": "False", "reason": "X"}]
        }
        for pool, allowed, verdict in [
            (node_pool(status=failing), 1, "unknown"),
            (node_pool(status=failing), 0, "no"),
            (node_pool(limits={"nodes": 1}), 1, "no"),
        ]:
            with self.subTest(pool=pool, allowed=allowed):
                guard = budget("web", allowed, maxUnavailable=allowed)
                self.assert_answer(self.drain([*cluster, pool, guard], "a1"), verdict)

    def test_a_no_does_not_wait_for_its_nodes(self):
        cluster = [*FULL, node_pool(limits={"nodes": 2})]
        text = run("place", *self.inputs(cluster, [deployment(pod_spec("3"), replicas=2)])).stdout
        self.assertRegex(text, r"^No: [^;]*; the pool general would add 1 m4\.")

    def test_no_node_is_added_beyond_the_limit_of_a_queue(self):
        for limit, verdict, nodes in [("5", "no", 0), ("8", "no", 1), ("12", "yes", 2)]:
            with self.subTest(limit=limit):
                cluster = [pool_node("a1", 8), *running("old", "a1", cpu="8"), node_pool()]
                cluster.append(batch.queue("default", capability={"cpu": limit}))
                result = self.place(cluster, batch.gang("g", 2, "6", min_member=1))
                self.assertEqual((result["verdict"], len(result["added"])), (verdict, nodes))
