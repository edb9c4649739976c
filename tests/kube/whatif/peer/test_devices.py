"""Compares `drain`, `lose`, `headroom` and fixes with a real control plane that allocates claims.

STOWPLAN_SEEDS sets the number of random clusters.
"""

import collections
import random

from kube.whatif.peer.cluster_case import TIMEOUT_SECONDS, ClusterCase
from support import first_seeds
from support.devices import (
    ATTRIBUTES,
    allocated,
    claim,
    device_class,
    exactly,
    from_template,
    gpus,
    resource_slice,
    sharing,
    template,
)
from support.kube import node, pod_spec, workload
from control_plane import wait_for

SEEDS = first_seeds(4)
COMMANDS = ["drain"], ["lose"], ["lose", "--deleted"], ["headroom"]


class DeviceQuestionsTest(ClusterCase):
    controllers = "deployment", "replicaset", "resource-claim-controller"

    def clear(self):
        super().clear()
        for kind in "ResourceSlice", "ResourceClaimTemplate", "DeviceClass":
            self.plane.delete_all(self.plane.items(kind))
        self.plane.delete_all(self.plane.items("ResourceClaim"))
        wait_for("the claims to go", lambda: not self.plane.items("ResourceClaim"), TIMEOUT_SECONDS)

    def start(self, kind, name, replicas, claims, **more):
        self.sets[name] = workload(kind, name, replicas, pod_spec(**claims), **more)
        self.plane.create(self.sets[name])

    def build_random(self, rng):
        """Makes nodes with devices, perhaps a device on the network, and workloads that fit.

        Each pod takes one device or shares one, so no order of scheduling matters.
        """
        counts = {name: rng.randint(1, 3) for name in "abc"}
        far = rng.choice([0, 0, 1])
        objects = [device_class(), template(), claim("shared")]
        objects += [node(name, "8") for name in counts]
        objects += [resource_slice(name, gpus(count)) for name, count in counts.items()]
        objects += [resource_slice("net", gpus(1), allNodes=True)] * far
        self.build(objects)
        sharers = rng.randint(0, 2)
        free = sum(counts.values()) + far - bool(sharers)
        self.start("ReplicaSet", "shared", sharers, sharing("shared"))
        self.start("ReplicaSet", "own", max(1, free - rng.randint(0, 4)), from_template())
        self.assertEqual(self.settle(), 0)

    def check(self, rng, words):
        if words == ["headroom"]:
            result = self.ask("headroom", "own")
            self.sets["own"]["spec"]["replicas"] += result["workloads"][0]["more"] + 2
            self.plane.patch(
                self.sets["own"], spec={"replicas": self.sets["own"]["spec"]["replicas"]}
            )
            self.assertEqual(self.settle(), 2)
            return result
        name = rng.choice(sorted({pod["spec"]["nodeName"] for pod in self.plane.items("Pod")}))
        result = self.ask(*words, name)
        stranded = self.drain([name]) if words == ["drain"] else self.kill([name], len(words) > 1)
        self.assertEqual(result["verdict"], "no" if stranded else "yes")
        return result

    def test_answers_on_random_clusters_come_true(self):
        verdicts = collections.Counter()
        for seed in SEEDS:
            words = COMMANDS[seed % len(COMMANDS)]
            with self.subTest(seed=seed, command=words):
                rng = random.Random(seed)
                self.build_random(rng)
                verdicts[" ".join(words), self.check(rng, words)["verdict"]] += 1
            self.doCleanups()
        print(f"\n{dict(sorted(verdicts.items()))}")

    def test_the_commands_of_fixes_work_as_printed(self):
        asked = template(exactly(3, f"{ATTRIBUTES}.index < 0"))
        for objects, kinds in [
            ([asked], ["claim", "devices"]),
            ([template(exactly(2)), allocated(claim("idle"), "a")], ["idle_claim"]),
        ]:
            self.build([device_class(), node("a"), resource_slice("a", gpus(2)), *objects])
            if kinds == ["idle_claim"]:  # as the scheduler would have left it
                finalizers = ["resource.kubernetes.io/delete-protection"]
                self.plane.patch(claim("idle"), metadata={"finalizers": finalizers})
            self.start("Deployment", "web", 1, from_template(), strategy={"type": "Recreate"})
            self.assertEqual(self.settle(), 1)
            changes = self.ask("why", "web")["fixes"][0]["changes"]
            self.assertEqual([change["kind"] for change in changes], kinds)
            for change in changes:
                self.run_command(change["command"])
            wait_for("the pod to run", lambda: self.settle() == 0, TIMEOUT_SECONDS)
            self.doCleanups()
