"""Compares stowplan with the real kube-scheduler, one pod at a time, on seeded random clusters.

The cluster is dumped before each pod, so the effects of earlier pods accumulate. Each pod is
checked twice: as the API server stored it, and as a proposal, before defaulting and admission.
STOWPLAN_SEEDS, such as 1-20, chooses the clusters, and STOWPLAN_PODS sets how many pods each gets.
STOWPLAN_GATES, such as StorageCapacityScoring=true, gives feature gates to both schedulers.
"""

import collections
import json
import os
import re
import shutil
import time

from support import Case, answer, first_sentence, listed_seeds, scheduler_message
from support.cluster_generator import Generator
from support.kube import key_of
from support.peers import control_plane
from control_plane import KINDS, ApiError, wait_for

BUILT_IN_KINDS = [kind for kind, (prefix, _) in KINDS.items() if "volcano" not in prefix]
CHANGING_KINDS = ["Pod", "PersistentVolume", "PersistentVolumeClaim"]
GATES = os.environ.get("STOWPLAN_GATES")
GATE_FLAGS = [f"--feature-gates={GATES}"] if GATES else []
SETTLE_SECONDS = 0.08  # nothing shows when the scheduler's informers have caught up


def unscheduled_condition(pod):
    conditions = pod["status"].get("conditions", [])
    return next(
        (c for c in conditions if c["type"] == "PodScheduled" and c["status"] == "False"), None
    )


class Oracle:
    """Reads the scheduler's verdict on one pod from its log and from the API server."""

    def __init__(self, plane):
        self.plane = plane
        self.log = plane.log_of("kube-scheduler")
        self.read_up_to = 0

    def terminating(self):
        pods = self.plane.items("Pod")
        return {key_of(pod): pod for pod in pods if "deletionTimestamp" in pod["metadata"]}

    def verdict_on(self, pod):
        def outcome():
            now = self.plane.get(pod)
            return now if now["spec"].get("nodeName") or unscheduled_condition(now) else None

        now = wait_for(f"a verdict on {key_of(pod)}", outcome)
        with self.log.open() as log:
            log.seek(self.read_up_to)
            lines = [line for line in log.read().splitlines() if f'pod="{key_of(pod)}"' in line]
            self.read_up_to = log.tell()
        scores, reserved = collections.defaultdict(dict), {now["spec"].get("nodeName")} - {None}
        for line in lines:
            if found := re.search(
                r'Plugin scored node.* plugin="(\w+)" node="(.+)" score=(\d+)', line
            ):
                scores[found[2]][found[1]] = int(found[3])
            elif found := re.search(r'"AssumePodVolumes".* node="(.+)"', line):
                reserved = {found[1]}
        refusal = unscheduled_condition(now)
        return now, {
            "feasible": set(scores) or reserved,
            "scores": dict(scores),
            "message": "" if reserved else refusal["message"],
            "nominated": None if reserved else now["status"].get("nominatedNodeName"),
        }


class DifferentialTest(Case):
    def dump(self, plane, kinds):
        for kind in kinds:
            self.save(f"dump/{kind}.json", plane.raw_list(kind))

    def compare(self, ours, theirs):
        feasible = {node["node"]: node["scores"] for node in ours["nodes"] if node["feasible"]}
        self.assertEqual(ours["unknown"], [])
        self.assertEqual(set(feasible), theirs["feasible"])
        if theirs["scores"]:  # a lone feasible node is not scored
            for name, scores in theirs["scores"].items():
                if "VolumeBinding" in scores:  # we leave it out for a pod with no storage to score
                    feasible[name].setdefault("VolumeBinding", 0)
            self.assertEqual(feasible, theirs["scores"])
        if theirs["message"].endswith(". not found") or theirs["nominated"]:
            # A "not found" message ends with the text of an error, and the message of a nominated
            # pod may not have its second part yet.
            self.assertEqual(first_sentence(ours["message"]), first_sentence(theirs["message"]))
        else:
            self.assertEqual(scheduler_message(ours), theirs["message"])
        self.assertEqual((ours["preemption"] or {}).get("node"), theirs["nominated"])

    def compare_victims(self, oracle, victims, leaving_before):
        def new_victims():
            return set(oracle.terminating()) - set(leaving_before)

        expected = set(victims) - set(leaving_before)
        try:
            wait_for("the victims to be deleted", lambda: new_victims() >= expected, 5)
            time.sleep(SETTLE_SECONDS)
        finally:
            self.assertEqual(new_victims(), expected)

    def probe(self, plane, oracle, generator, config, pod, tally):
        self.dump(plane, CHANGING_KINDS)
        leaving = oracle.terminating()
        stored = plane.create(pod)
        now, theirs = oracle.verdict_on(pod)
        try:
            flags = ["why", key_of(pod), "-c", self.folder / "dump", "--config", config]
            flags += ["--kubernetes-version=1.34", *GATE_FLAGS]
            ours = answer(*flags, "-c", self.save("stored.json", stored))
            self.compare(ours, theirs)
            if "ownerReferences" not in pod["metadata"]:
                self.compare(answer(*flags, "-f", self.save("proposed.json", pod)), theirs)
                tally["also as a proposal"] += 1
            if theirs["nominated"]:
                self.compare_victims(oracle, ours["preemption"]["victims"], leaving)
            tally[
                "preempting"
                if theirs["nominated"]
                else "feasible"
                if theirs["feasible"]
                else "refused"
            ] += 1
            for node in ours["nodes"]:
                tally.update({re.sub(" {.*", "", reason) for reason in node.get("reasons", [])})
        except AssertionError:
            if keep := os.environ.get("STOWPLAN_KEEP_FAILURES"):
                shutil.copy(config, self.folder)
                shutil.copytree(
                    self.folder, os.path.join(keep, f"{self.seed}-{pod['metadata']['name']}")
                )
            raise
        finally:
            if now["spec"].get("nodeName") and generator.chance(0.5):
                plane.set_status(pod, generator.running_status(pod["spec"]))
            else:
                plane.delete(pod)
            for victim in oracle.terminating().values():
                if generator.chance(0.2):
                    plane.delete(victim)
            time.sleep(SETTLE_SECONDS)

    def run_cluster(self, plane, pod_count, tally):
        generator = Generator(self.seed)
        for obj in generator.cluster():
            try:
                plane.create(obj)
                if obj["kind"] == "Pod" and generator.chance(0.06):
                    plane.delete(obj, grace_seconds=3600)
            except ApiError:
                if obj["kind"] != "Pod":  # a random pod may be invalid
                    raise
        settings = {
            "percentageOfNodesToScore": 100,
            "podInitialBackoffSeconds": 10,
            "clientConnection": {"qps": 1000, "burst": 1000},
            "profiles": [generator.profile()],
        }
        config = plane.start_scheduler(settings, "--vmodule=schedule_one=10,binder=4", *GATE_FLAGS)
        oracle = Oracle(plane)
        self.dump(plane, BUILT_IN_KINDS)
        for number in range(pod_count):
            while True:
                pod = generator.pod(f"probe-{number:03}")
                try:
                    plane.call(
                        "POST",
                        f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All",
                        pod,
                    )
                    break
                except ApiError:
                    continue
            with self.subTest(seed=self.seed, pod=key_of(pod)):
                self.probe(plane, oracle, generator, config, pod, tally)

    def test_feasible_nodes_scores_messages_and_victims_agree(self):
        seeds = listed_seeds("1-3")
        pod_count = int(os.environ.get("STOWPLAN_PODS", "30"))
        tally = collections.Counter()
        for self.seed in seeds:
            with control_plane() as plane:
                self.run_cluster(plane, pod_count, tally)
        agreed = tally["feasible"] + tally["refused"] + tally["preempting"]
        print(
            f"\n{agreed} of {len(seeds) * pod_count} pods agree:",
            json.dumps(tally, indent=1, sort_keys=True),
        )
        self.assertEqual(agreed, len(seeds) * pod_count)
