"""Tests fair share over time in the offline commands and in replays."""

import json

from support import answer, run
from support.batch import (
    ASSUME_STOWPLAN,
    BatchConfigCase,
    job_in,
    leaf,
    queue,
    timestamp_at,
    volcano,
    yunikorn,
)
from support.kube import make, node

PROPORTION = volcano("enqueue, allocate", "proportion")
CLUSTER = [node("n", "10"), queue("a"), queue("b"), *job_in("a", "x", 10), *job_in("b", "y", 10)]


def record(text=None, **changes):
    queues = {"a": {"cpu": 7000}, "b": {"cpu": 3000}, "gone": {"example.com/gone": 1}}
    fields = {"version": 1, "time": timestamp_at(0), "halfLifeSeconds": 600, "queues": queues}
    data = {"recent-use.json": text or json.dumps({**fields, **changes})}
    return make("ConfigMap", "stowplan-fair-share", "kube-system", data=data)


def now(seconds):
    return f"--now={timestamp_at(seconds)}"


class FairShareTest(BatchConfigCase):
    def test_the_record_divides_the_cluster_and_fades(self):
        for flags, gets in [
            ((ASSUME_STOWPLAN, now(0)), 3),
            ((ASSUME_STOWPLAN, now(600)), 4),
            ((ASSUME_STOWPLAN, now(-9999)), 3),
            ((now(0),), 5),  # Volcano keeps no history
        ]:
            placed, _ = self.outcome([*CLUSTER, record()], PROPORTION, *flags)
            self.assertEqual(placed, {"x": gets, "y": 10 - gets}, flags)

    def test_a_bad_or_abandoned_record_does_not_count(self):
        for bad, why in [
            (record('{"version": 1, "ti'), "not a JSON object"),
            (record(version=2), "version"),
            (record(halfLifeSeconds=0), "halfLifeSeconds"),
            (record(queues={"a": {"cpu": 9000}, "b": {"cpu": -1}}), "an amount"),
            (record(time=timestamp_at(-3601)), "for an hour"),
        ]:
            result = self.ask("place", [*CLUSTER, bad], PROPORTION, ASSUME_STOWPLAN, now(0))
            self.assertEqual(sum("/x-" in p["task"] for p in result["placed"]), 5, why)
            self.assertIn(why, " ".join(result["assumed"]))

    def test_a_tenant_cannot_replace_the_record_with_its_own(self):
        forged = record(time=timestamp_at(9), queues={"b": {"cpu": 10000}})
        forged["metadata"]["namespace"] = "tenant"
        flags = PROPORTION, ASSUME_STOWPLAN, now(0)
        self.assertEqual(self.outcome([*CLUSTER, record(), forged], *flags)[0], {"x": 3, "y": 7})
        alone = self.ask("place", [*CLUSTER, forged], *flags)
        self.assertIn("tenant/stowplan-fair-share", " ".join(alone["assumed"]))

    def test_top_shows_who_has_been_over_their_share(self):
        a, b = self.ask("top", [*CLUSTER, record()], PROPORTION, now(0))["queues"]
        self.assertEqual((a["recent_use"], a["recent_share"]), ({"cpu": 7000}, {"cpu": 5000}))
        self.assertEqual((a["over_share"], b["over_share"]), (True, False))
        text = run("top", *self.inputs([*CLUSTER, record()]), "--profile=volcano", now(0)).stdout
        self.assertRegex(text, r"\na +cpu +70% +50% +140% \(over\)\nb +cpu +30% +50% +60%\n")

    def test_in_a_replay_a_queue_does_not_wait_behind_all_of_an_older_one(self):
        rows = ["cpu,submit,run,queue", *["4,1,100,a"] * 10, "4,2,100,b"]
        trace, nodes = self.save("t.csv", "\n".join(rows)), self.save("n.csv", "name,cpu\nn,4")
        policies = [
            "kubernetes",
            "volcano",
            "pack",
            self.save("y.conf", yunikorn(leaf("a"), leaf("b"))),
        ]
        for half_life, wait in ("off", 999), ("1h", 99):
            result = answer(
                *("replay", "--trace", trace, "--nodes", nodes, "--reserve-after=off"),
                f"--fair-share-half-life={half_life}",
                *(f"--policy={policy}" for policy in policies),
            )
            waits = [one["queues"][1]["max_wait_seconds"] for one in result["runs"]]
            self.assertEqual(waits, [wait] * len(policies), half_life)
