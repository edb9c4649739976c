"""Tests the examples of three device drivers, which the project does not ship.

STOWPLAN_PUBLIC_DEVICES names the folder that holds them. The eks- files describe one real node.
"""

import os
from pathlib import Path

from support import Case, answer
from support.devices import NO_DEVICES, device, device_class, from_template, gpus, resource_slice
from support.kube import deployment, node, pod_spec

PUBLIC = Path(os.environ["STOWPLAN_PUBLIC_DEVICES"])
NODE = "ip-192-168-153-160.ec2.internal"
NVIDIA = "gpu.nvidia.com"
EKS = [
    "eks-resourceslice-gpu",
    "eks-resourceslice-dranet",
    "eks-device-class",
    "eks-resource-claim-template",
]


def nvidia_class(kind, **spec):
    test = f"device.driver == '{NVIDIA}' && device.attributes['{NVIDIA}'].type == '{kind}'"
    return device_class(f"{kind}.nvidia.com", test, **spec)


def nvidia_slice(devices):
    return resource_slice(NODE, devices, driver=NVIDIA)


def partitions(cards):
    profiles = ["1g.5gb", "1g.5gb", "2g.10gb", "3g.20gb"]
    return nvidia_slice(
        [
            device(f"mig-{card}-{i}", type="mig", profile=profile, parentUUID=f"GPU-{card}")
            for card in range(cards)
            for i, profile in enumerate(profiles)
        ]
    )


def example_gpus(count, fields=None):
    memory = {"capacity": {"memory": {"value": "80Gi"}}, **(fields or {})}
    devices = gpus(count, memory, model="LATEST-GPU-MODEL")
    return [device_class("gpu.example.com"), resource_slice(NODE, devices)]


def example_nic(bandwidth):
    capacity = {name: {"value": bandwidth} for name in ("ingressBandwidth", "egressBandwidth")}
    nic = device("nic", {"allowMultipleAllocations": True, "capacity": capacity})
    return [device_class("net.example.com"), resource_slice(NODE, [nic])]


class PublicDevicesTest(Case):
    def ask(self, objects, proposal, dumped=()):
        """Returns the verdict and the number of placed pods."""
        known = [
            node(NODE, "96"),
            nvidia_class("gpu", extendedResourceName="nvidia.com/gpu"),
            nvidia_class("mig"),
        ]
        files = [
            self.save("cluster.json", known + objects),
            *(PUBLIC / f"{n}.yaml" for n in dumped),
        ]
        self.result = answer("place", *(f"--cluster={file}" for file in files), "-f", proposal)
        self.assertEqual(self.result["unknown"], [])
        return self.result["verdict"], len(self.result["placed"])

    def test_the_real_node_takes_as_many_pods_as_kube_scheduler_bound(self):
        aligned = deployment(pod_spec(**from_template("gpu-efa-aligned")), replicas=5)
        proposal = self.save("proposal.json", aligned)
        self.assertEqual(self.ask([], proposal, EKS), ("no", 4))
        self.assertIn(NO_DEVICES, self.result["unplaced"][0]["message"])
        self.assertEqual(self.ask([], proposal, [*EKS, "eks-resource-claim"]), ("no", 3))

    def test_nvidias_examples_run_on_the_real_node(self):
        for name, count in [("one-gpu-each", 2), ("shared-claim", 2), ("extended-resource", 1)]:
            with self.subTest(name):
                self.assertEqual(self.ask([], PUBLIC / f"nvidia-{name}.yaml", EKS), ("yes", count))

    def test_a_selector_for_an_attribute_that_the_real_node_lacks_is_an_error(self):
        self.assertEqual(self.ask([], PUBLIC / "nvidia-cel-regex.yaml", EKS), ("no", 0))
        self.assertIn("no such key: index", self.result["unplaced"][0]["message"])

    def test_each_example_fits_with_enough_devices_and_not_with_fewer(self):
        def a100s(count):
            return [nvidia_slice(gpus(count, type="gpu", productName="NVIDIA A100-SXM4-40GB"))]

        for name, enough, pods, fewer in [
            ("nvidia-cel-regex", a100s(7), 4, a100s(6)),
            ("nvidia-mig-same-parent", [partitions(4)], 4, [partitions(3)]),
            ("example-admin-access", example_gpus(2), 1, example_gpus(0)),
            ("example-consumable-capacity", example_nic("15G"), 2, example_nic("14G")),
            ("example-first-available", example_gpus(2), 2, example_gpus(1)),
            ("example-partitionable", example_gpus(2), 1, example_gpus(1)),
        ]:
            with self.subTest(name):
                self.assertEqual(self.ask(enough, PUBLIC / f"{name}.yaml"), ("yes", pods))
                self.assertEqual(self.ask(fewer, PUBLIC / f"{name}.yaml"), ("no", pods - 1))
