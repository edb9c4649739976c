"""Compares what `lose` says of each workload with a naive count, on seeded random clusters.

The naive count takes from stowplan only the pods that move, fail to move and are preempted. It
lists every pod's fate, and then counts each workload and budget from nothing.
"""

import collections
import random

from support import DrainCase, first_seeds
from support.kube import (
    READY,
    ZONE,
    anti_affinity,
    budget,
    daemon_pod_on,
    key_of,
    name_of,
    owner_kind,
    pod,
    zoned_nodes,
)

UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
OWNERS = ["ReplicaSet"] * 5 + ["StatefulSet", "Job", None]
FAILING = "down", "over_budget"


def random_workload(rng, app, free):
    """Returns the pods of an app, on nodes that have room in `free`, and perhaps a budget."""
    kind, size = rng.choice(OWNERS), rng.randint(1, 2)
    owner = kind and (kind, f"{app}-1" if kind == "ReplicaSet" else app)
    spec = {"priority": rng.choice([0, 0, 5]), "labels": {"app": app}, "owner": owner}
    repels = rng.random() < 0.2
    if repels:
        spec["affinity"] = anti_affinity(app)
    pods, used = [], set()
    for i in range(rng.randint(1, 4) if kind else 1):
        nodes = [n for n in free if free[n] >= size and not (repels and n in used)]
        if nodes:
            used.add(node := rng.choice(nodes))
            free[node] -= size
            made = pod(f"{app}-{i}" if kind else app, str(size), nodeName=node, **spec)
            pods.append({**made, "status": UNREADY if rng.random() < 0.1 else READY})
    if kind not in ("ReplicaSet", "StatefulSet") or rng.random() < 0.4:
        return pods
    rule = rng.choice([{"minAvailable": 1}, {"minAvailable": 3}, {"maxUnavailable": 1}])
    return [*pods, budget(app, **rng.choice([rule, {"minAvailable": "75%"}]))]


def random_cluster(rng):
    names = [f"{zone}{i}" for zone in "abc" for i in range(rng.randint(1, 2))]
    free = dict.fromkeys(names, 4)
    objects = zoned_nodes(*names, cpu="4250m") + [daemon_pod_on(name) for name in names]
    for i in range(rng.randint(2, 6)):
        objects += random_workload(rng, f"app{i}", free)
    return objects


def desired(spec, replicas):
    if "maxUnavailable" in spec:
        return replicas - spec["maxUnavailable"]
    return -(-3 * replicas // 4) if spec["minAvailable"] == "75%" else spec["minAvailable"]


def naive_state(pods, rule, gone, back):
    """Returns a workload's state, and its ready pods before, at worst and in the end."""
    keys = {key_of(p) for p in pods}
    ready = {key_of(p) for p in pods if p["status"] is READY}
    counts = len(ready), len(ready - gone), len(ready - (gone - back))
    hoped = len((ready - gone) | (keys & back))  # the replacement of an unready pod may be ready
    is_replicated = len(pods) > 1 and owner_kind(pods[0]) != "Job"
    if not ready:
        return "was_down", counts
    if not hoped or (is_replicated and not ready - gone):
        return "down", counts
    if rule and hoped < min(len(ready), desired(rule, len(pods))):
        return "over_budget", counts
    return ("degraded" if keys & gone - back else "moves"), counts


def naive_workloads(cluster, case):
    """Maps each workload that the case touches to what `naive_state` returns."""
    apps = collections.defaultdict(list)
    for obj in cluster:
        if obj["kind"] == "Pod" and owner_kind(obj) != "DaemonSet":
            apps[obj["metadata"]["labels"]["app"]].append(obj)
    rules = {name_of(o): o["spec"] for o in cluster if o["kind"] == "PodDisruptionBudget"}
    gone = {
        key_of(p) for pods in apps.values() for p in pods if p["spec"]["nodeName"] in case["nodes"]
    }
    victims = [entry for entry in case["evicted"] if entry["task"] not in gone]
    gone |= {entry["task"] for entry in victims}
    back = {entry["task"] for entry in case["placed"]}
    back |= {entry["task"] for entry in victims if entry["moved_to"]}
    return {
        f"default/{app}": naive_state(pods, rules.get(app), gone, back)
        for app, pods in apps.items()
        if gone & set(map(key_of, pods))
    }


class NaiveCountTest(DrainCase):
    def check_case(self, cluster, case):
        """Compares the workloads of a case, and returns their states."""
        expected = naive_workloads(cluster, case)
        found = {
            row["workload"]: (
                row["state"],
                (row["ready_before"], row["ready_least"], row["ready_after"]),
            )
            for row in case["workloads"]
        }
        self.assertEqual(found, {k: v for k, v in expected.items() if v[0] != "moves"})
        self.assertCountEqual(case["moved_workloads"], set(expected) - set(found))
        return {name: state for name, (state, _) in expected.items()}

    def test_each_workload_has_the_state_of_a_naive_count_and_that_decides_the_verdict(self):
        seen = collections.Counter()
        for seed in first_seeds(40):
            rng = random.Random(seed)
            cluster = random_cluster(rng)
            flags = ["--each", rng.choice(["node", ZONE]), *["--deleted"] * rng.randint(0, 1)]
            chosen = "default/app0"
            for only in [], ["--only", chosen]:
                result = self.lose(cluster, *flags, *only, "--require", "available")
                for case in result["cases"]:
                    with self.subTest(seed=seed, lost=case["lost"], only=only):
                        states = self.check_case(cluster, case)
                        judged = [states.get(chosen)] if only else states.values()
                        self.assertEqual(case["verdict"] == "no", any(s in FAILING for s in judged))
                        seen.update([*states.values(), case["verdict"]])
        self.assertLessEqual(
            {"moves", "was_down", "degraded", *FAILING, "yes", "no", "unknown"}, set(seen)
        )

    def test_judging_every_workload_gives_the_verdicts_of_judging_every_pod(self):
        for seed in first_seeds(25):
            cluster = random_cluster(random.Random(seed))
            for words in ["lose", "--each", "zone"], ["lose", "a0", "--deleted"], ["drain", "a0"]:
                ask = getattr(self, words[0])
                plain, selective = (
                    [case["verdict"] for case in result.get("cases", [result])]
                    for result in (
                        ask(cluster, *words[1:], *only) for only in ([], ["--only", "ns/default"])
                    )
                )
                with self.subTest(seed=seed, words=words):
                    self.assertEqual(plain, selective)
