"""Tests reading other people's dumps and manifests, which the project does not ship.

STOWPLAN_PUBLIC names the folder that holds them.
"""

import json
import os
from pathlib import Path

from support import Case, answer, unplaced
from support.kube import make, node

PUBLIC = Path(os.environ["STOWPLAN_PUBLIC"])
NOT_MODELLED = [
    "dra-cel-selector",
    "spark-yunikorn",
]
MANIFESTS = [
    "online-boutique",
    "node-exporter-daemonset",
    "ingress-nginx",
    "istio-native-sidecar",
    "istio-loki",
    "volcano-job",
    "kuberay-volcano",
]


class PublicTest(Case):
    def answers(self, *flags):
        """Returns the answer of `place`, and checks that Windows encodings of the files give the
        same.
        """
        result = answer("place", *flags)
        for encoding in ("utf-8-sig", "utf-16"):
            saved = [
                self.save(flag.name, flag.read_text().replace("\n", "\r\n").encode(encoding))
                if isinstance(flag, Path) and flag.parent == PUBLIC
                else flag
                for flag in flags
            ]
            again = json.dumps(answer("place", *saved)).replace(str(self.folder), str(PUBLIC))
            self.assertEqual(json.loads(again), result)
        return result

    def test_the_recorded_message_is_reproduced(self):
        result = self.answers("-c", PUBLIC / "v1.34-nodes.yaml", "-c", PUBLIC / "v1.34-pods.yaml")
        expected = (
            "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector. no new claims to deallocate,"
            " preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling."
        )
        self.assertEqual((list(unplaced(result).values()), result["unknown"]), ([expected], []))

    def test_node_lists_give_definite_answers(self):
        for nodes in ("aks-nodes.json", "mixed-nodes.json"):
            result = self.answers("-c", PUBLIC / nodes, "-c", PUBLIC / "pending-gpu-pod.json")
            self.assertIn("Insufficient nvidia.com/gpu", result["unplaced"][0]["message"])
            self.assertEqual((result["verdict"], result["unknown"]), ("no", []))

    def test_manifests_are_placed_unless_they_use_a_feature_that_is_not_modelled(self):
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage = make(
            "StorageClass",
            "s",
            annotations=default,
            provisioner="p",
            volumeBindingMode="WaitForFirstConsumer",
        )
        cluster = self.save(
            "cluster.json",
            [storage, *(node(n, "16", {"kubernetes.io/os": "linux"}) for n in "abc")],
        )
        for name in MANIFESTS + NOT_MODELLED:
            with self.subTest(name):
                result = self.answers("-c", cluster, "-f", PUBLIC / f"{name}.yaml")
                self.assertEqual(result["verdict"], "yes" if name in MANIFESTS else "unknown")
                self.assertEqual(bool(result["placed"]), name in MANIFESTS)
        result = self.answers("-c", cluster, "-f", PUBLIC / "lws-vllm-gpu.yaml")
        self.assertEqual((result["verdict"], result["placed"]), ("no", []))
        self.assertIn("nvidia.com/gpu", result["unplaced"][0]["message"])
