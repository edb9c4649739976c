"""Tests what the profile `pack` does for pods with resource claims."""

from support import DrainCase, placed
from support.devices import gpu_nodes, gpu_pod, holding, template

PACK = ["--profile", "pack"]


class DevicePackingTest(DrainCase):
    def test_a_pod_is_preempted_for_its_devices(self):
        low = holding(gpu_pod("low", nodeName="n1", priority=0), "gpu-0")
        result = self.place([*gpu_nodes(n1=1), template(), *low, gpu_pod(priority=10)], flags=PACK)
        self.assertEqual((list(placed(result).values()), len(result["evicted"])), (["n1"], 1))

    def test_an_unused_node_stays_whole(self):
        user = holding(gpu_pod("user", nodeName="n2"), "gpu-0")
        cluster = [*gpu_nodes(n1=4, n2=4), template(), *user, gpu_pod()]
        nodes = [list(placed(self.place(cluster, flags=flags)).values()) for flags in ([], PACK)]
        self.assertEqual(nodes, [["n1"], ["n2"]])
