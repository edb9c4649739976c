"""Checks that proofs, arithmetic and worker processes change no answer, on seeded clusters."""

import json
import os
import random
import subprocess
import sys

from support import PROGRAM, ROOT, Case, answer, first_seeds
from support.kube import (
    HOST,
    ZONE,
    anti_affinity,
    claim_spec,
    make,
    node,
    pod,
    pod_spec,
    quota,
    replica,
    workload,
    zone_spread,
)

SEEDS = first_seeds(20)
DRIVER = "disk.example.com"


def random_nodes(rng, count):
    """Returns nodes in zones and racks that cross, with a few pods of low priority on them."""
    objects = []
    for i in range(count):
        labels = {ZONE: f"z{rng.randrange(5)}", "rack": f"r{rng.randrange(9)}"}
        labels = {key: value for key, value in labels.items() if rng.random() < 0.99}
        objects.append(node(f"n{i}", rng.choice(["500m", "1", "2", "3"]), labels))
        if rng.random() < 0.2:
            app = rng.choice(["web", "other"])
            objects.append(pod(f"old{i}", "500m", {"app": app}, nodeName=f"n{i}", priority=0))
    return objects


def random_rules(rng):
    """Returns up to two rules for pods of the app "web", as parts of a pod spec."""
    rules = {}
    for key in rng.sample([HOST, ZONE, "rack"], rng.choice([0, 1, 1, 2, 2, 2])):
        app = rng.choice(["web", "web", "web", "other"])
        if rng.random() < 0.6:
            more = {"topologyKey": key, "maxSkew": rng.randint(1, 3)}
            more.update(rng.choice([{}, {}, {"minDomains": 7}]))
            rules.setdefault("topologySpreadConstraints", []).extend(zone_spread(app, **more))
        else:
            kind = rng.choice(["podAntiAffinity", "podAntiAffinity", "podAffinity"])
            [(when, terms)] = anti_affinity(app, key)["podAntiAffinity"].items()
            affinity = rules.setdefault("affinity", {}).setdefault(kind, {})
            affinity.setdefault(when, []).extend(terms)
    return rules


def random_storage(rng, objects):
    """Returns a StorageClass, limits on attached volumes, and perhaps a claim that is left over."""
    mode = rng.choice(["WaitForFirstConsumer"] * 5 + ["Immediate"])
    storage = [make("StorageClass", "ssd", provisioner=DRIVER, volumeBindingMode=mode)]
    for name in (obj["metadata"]["name"] for obj in objects if obj["kind"] == "Node"):
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": rng.randint(1, 5)}}
        storage.append(make("CSINode", name, spec={"drivers": [driver]}))
    name = rng.choice(["unused", "unused", f"d0-web-{rng.randint(1, 4)}"])
    left_over = claim_spec(storageClassName="gone")
    return storage + [make("PersistentVolumeClaim", name, "default", spec=left_over)]


class ShortcutTest(Case):
    def place(self, objects):
        return answer(
            "place", "-c", "-", stdin=json.dumps({"kind": "List", "items": objects}).encode()
        )

    def verdict_both_ways(self, others, copies, seed):
        """A label that no rule reads makes the copies differ, so that they get their reruns."""
        apart = json.loads(json.dumps(copies))
        for i, each in enumerate(apart):
            each["metadata"]["labels"]["number"] = str(i)
        result = self.place(others + copies)
        self.assertEqual(result, self.place(others + apart), seed)
        return result["verdict"]

    def test_a_proof_that_domains_are_too_few_agrees_with_the_reruns(self):
        """Two pods that come first in the default order can take all of one domain."""
        on_n0 = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n0"]}]}
        terms = {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "preference": on_n0}
            ]
        }
        prefers_n0 = {"cpu": "1", "affinity": {"nodeAffinity": terms}}
        verdicts = set()
        for seed in SEEDS:
            rng = random.Random(seed)
            count = rng.randint(3, 6)
            others = [node(f"n{i}", "2", {ZONE: f"z{i}"}) for i in range(count)]
            if rng.random() < 0.3:
                del others[0]["metadata"]["labels"][ZONE]
            others += [replica("early", i, prefers_n0) for i in range(rng.randint(1, 2))]
            template = {"cpu": "1", "affinity": anti_affinity("web", rng.choice([HOST, ZONE]))}
            copies = [replica("web", i, template) for i in range(count + rng.randrange(2))]
            verdicts.add(self.verdict_both_ways(others, copies, seed))
        self.assertEqual(verdicts, {"yes", "no", "unknown"})

    def test_a_proof_about_copies_agrees_with_the_reruns(self):
        verdicts = set()
        for seed in SEEDS:
            rng = random.Random(seed)
            nodes = random_nodes(rng, rng.randint(33, 40))
            template = {"cpu": "1", "priority": rng.choice([0, 0, 10]), **random_rules(rng)}
            if seed % 4 == 0:  # how many of these fit depends on order
                template["topologySpreadConstraints"] = zone_spread("web", maxSkew=2)
                template["topologySpreadConstraints"] += zone_spread("web", topologyKey="rack")
            pods = [replica("web", i, template) for i in range(90)]
            fitting = len(self.place(nodes + pods)["placed"])
            for count in max(fitting, 1), fitting + 1:
                verdicts.add(self.verdict_both_ways(nodes, pods[:count], seed))
        self.assertEqual(verdicts, {"yes", "no", "unknown"})

    def test_headroom_by_arithmetic_is_that_of_placing_one_by_one(self):
        """To show the nodes, the program counts both ways, and asserts that they agree."""
        causes = set()
        for seed in range(4 * len(SEEDS)):
            rng = random.Random(seed)
            objects = random_nodes(rng, rng.randint(3, 12))
            template = pod_spec(rng.choice(["100m", "300m", "1"]), **random_rules(rng))
            proposal = workload("Deployment", "web", rng.randrange(2), template)
            if seed % 2:
                modes = rng.choice([["ReadWriteOnce"]] * 3 + [["ReadWriteOncePod"]])
                spec = claim_spec(modes=modes, storageClassName="ssd")
                claims = [{"metadata": {"name": f"d{i}"}, "spec": spec} for i in range(2)]
                more = {"volumeClaimTemplates": claims[: rng.randint(1, 2)], "serviceName": "web"}
                proposal = workload("StatefulSet", "web", 1, template, **more)
                objects += random_storage(rng, objects)
            if rng.random() < 0.3:
                counted = rng.choice(["pods", "persistentvolumeclaims"])
                objects.append(quota({counted: str(rng.randint(2, 12))}))
            [row] = answer("headroom", "web", *self.inputs(objects, [proposal]))["workloads"]
            self.assertEqual(len(row["nodes"]), row["more"], seed)
            causes.add(row["cause"])
        for words in "Insufficient cpu", "volume count", "quota", "spread", "anti-affinity":
            self.assertTrue(any(words in cause for cause in causes), words)

    def test_one_core_gives_the_same_bytes(self):
        cores = os.sched_getaffinity(0)
        if len(cores) < 2:
            self.skipTest("there is only one core")
        generator = [sys.executable, "-B", "-m", "bench.realistic_dump", "--nodes", "60"]
        cluster = self.save("cluster.json", subprocess.check_output(generator, cwd=ROOT / "tools"))
        sizes = [("large", 30, "6"), ("small", 150, "1")]
        proposal = [workload("Deployment", name, n, pod_spec(cpu)) for name, n, cpu in sizes]
        with_proposal = "-f", self.save("proposal.json", proposal)
        types = "--like", "general-00000", "--like", "general-00001"
        for words in ["place", *with_proposal], ["size", *with_proposal, *types], ["headroom"]:
            command = [PROGRAM, *words, "-c", cluster, "-o", "json"]
            one, every = (
                subprocess.run(
                    command, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, used)
                )
                for used in ([min(cores)], cores)
            )
            self.assertEqual((one.stderr, every.stderr), (b"", b""))
            self.assertTrue(one.stdout == every.stdout, words[0])
