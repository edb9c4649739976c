"""Compares stowplan with a real Nomad server on each placement of random jobs in random clusters.

STOWPLAN_ROUNDS sets the number of clusters.
"""

import collections
import os
import random

from nomad.scheduler.peer import random_clusters
from support import nomad, peers
from control_plane import wait_for

ROUNDS = int(os.environ.get("STOWPLAN_ROUNDS", 8))
JOBS_PER_ROUND = 10
DIMENSIONS = ["DimensionExhausted", "ResourcesExhausted"]
CACHED = "computed class ineligible"


def theirs_by_node(metrics, nodes):
    return {
        nodes[entry["NodeID"]]["Name"]: {"final": entry["NormScore"], **entry["Scores"]}
        for entry in metrics["ScoreMetaData"] or []
    }


class DifferentialTest(nomad.Case):
    def settle(self):
        def is_idle():
            pending = self.server.get("/v1/evaluations?status=pending")
            return all(each["TriggeredBy"] == "failed-follow-up" for each in pending)

        wait_for("evaluations", is_idle, seconds=20)

    def live_allocations(self):
        self.settle()
        every = [a for node in self.nodes for a in self.server.get(f"/v1/node/{node}/allocations")]
        return [a for a in every if a["ClientStatus"] != "complete"]

    def explain(self, name, job, state):
        return self.why(
            name, list(self.nodes.values()), job, allocations=state, settings=self.settings
        )

    def differs_on_purpose(self, job, state, node):
        """Returns whether stowplan scores this node differently from Nomad on purpose.

        It does so if the node is in an unused domain of an even spread whose used domains have
        unequal counts.
        """

        def value(of, attribute):
            return of["Datacenter"] if "datacenter" in attribute else (of["Meta"] or {}).get("rack")

        own = [self.nodes[a["NodeID"]] for a in state if a["JobID"] == job["ID"]]
        for spread in job.get("Spreads", []) + job["TaskGroups"][0].get("Spreads", []):
            counts = collections.Counter(filter(None, (value(n, spread["Attribute"]) for n in own)))
            if not spread["SpreadTarget"] and len(set(counts.values())) > 1:
                if value(node, spread["Attribute"]) not in [None, *counts]:
                    return True
        return False

    def check_step(self, job, state, allocation):
        metrics, victims = allocation["Metrics"], allocation.get("PreemptedAllocations")
        explanation = self.explain(allocation["Name"], job, state)
        theirs = theirs_by_node(metrics, self.nodes)
        for node in self.nodes.values():
            if self.differs_on_purpose(job, state, node):
                self.seen["scores that differ on purpose"] += (
                    theirs.pop(node["Name"], None) is not None
                )
        if victims:
            self.check_preemption(job, state, allocation, explanation, theirs)
            return
        self.assert_scores(explanation, theirs)
        self.seen["scores"] += len(theirs)
        if (
            job["Type"] in ("service", "batch")
            and metrics["NodesEvaluated"] == metrics["NodesInPool"]
        ):
            refused = metrics["NodesFiltered"] + metrics["NodesExhausted"]
            feasible = sum(row["feasible"] for row in explanation["nodes"])
            self.assertEqual(feasible, metrics["NodesInPool"] - refused)
            self.seen["feasible sets"] += 1

    def check_preemption(self, job, state, allocation, explanation, theirs):
        row = next(row for row in explanation["nodes"] if row["node"] == allocation["NodeName"])
        self.assertIn("preemption", row)
        is_first = all(
            (a["JobID"], a["NodeID"]) != (job["ID"], allocation["NodeID"]) for a in state
        )
        is_at_limit = any("max allocation" in reason for reason in row["reasons"])
        if self.is_plain(job) and is_first and not is_at_limit:
            self.assert_scores(
                explanation, {k: v for k, v in theirs.items() if k == row["node"]}, True
            )
            self.assertEqual(
                len(row["preemption"]["victims"]), len(allocation["PreemptedAllocations"])
            )
            self.seen["preemptions"] += 1

    @staticmethod
    def is_plain(job):
        return not any(task["Resources"].get("Cores") for task in job["TaskGroups"][0]["Tasks"])

    def check_failure(self, job, state, expected):
        result = self.place(
            list(self.nodes.values()), job, allocations=state, settings=self.settings
        )
        ours, theirs = nomad.failures(result).get("web", {}), expected.get("web", {})
        ignored_keys = []
        if CACHED in theirs.get("ConstraintFiltered", {}):
            # Which nodes give their real reason depends on Nomad's earlier passes.
            self.assertLessEqual(
                {*theirs["ConstraintFiltered"]} - {CACHED}, {*ours["ConstraintFiltered"]}
            )
            ignored_keys += ["ConstraintFiltered"]
        if job["Type"].startswith("sys") and "NodesExhausted" in theirs:
            # Nomad describes only the first node that is too full, while stowplan describes them
            # all.
            ignored_keys += ["NodesEvaluated", "NodesExhausted", "ClassExhausted", *DIMENSIONS]
        if self.settings["PreemptionConfig"]["ServiceSchedulerEnabled"]:
            # Nomad names what is still lacking after it has preempted for ports and devices.
            ignored_keys += (
                DIMENSIONS if any(":" in key for key in ours.get(DIMENSIONS[0], {})) else []
            )
        self.assertEqual(
            *({k: v for k, v in each.items() if k not in ignored_keys} for each in (ours, theirs))
        )
        self.seen["failures"] += bool(expected)

    def check_job(self, job):
        state = self.live_allocations()
        evaluation = self.server.run(job)
        made = [
            self.server.get(f"/v1/allocation/{a['ID']}")
            for a in self.server.allocations(job["ID"])
            if a["EvalID"] == evaluation["ID"]
        ]
        if evaluation["Status"] == "failed":
            self.seen["evaluations that Nomad gave up"] += 1
            return
        for allocation in sorted(made, key=lambda a: a["Name"]):
            self.check_step(job, state, allocation)
            gone = allocation.get("PreemptedAllocations") or []
            state = [a for a in state if a["ID"] not in gone] + [allocation]
        self.check_failure(job, state, nomad.comparable(evaluation.get("FailedTGAllocs")))

    def check_cluster(self, seed):
        rng, pool = random.Random(seed), f"pool-{seed}"
        self.settings = nomad.config(rng.choice(["binpack", "spread"]), rng.random() < 0.6)
        self.server.configure(self.settings)
        made = [random_clusters.make_node(rng, f"n{i}", pool) for i in range(rng.randint(3, 10))]
        self.server.register(made)
        self.nodes = {node["ID"]: self.server.get(f"/v1/node/{node['ID']}") for node in made}
        for number in range(JOBS_PER_ROUND):
            job = random_clusters.make_job(rng, f"job-{seed}-{number}", pool)
            with self.subTest(job["ID"]):
                self.check_job(job)
            for allocation in self.live_allocations():
                if allocation["DesiredStatus"] != "run":
                    self.server.report([allocation], "complete")

    def test_feasibility_and_scores_agree_with_nomad(self):
        self.seen = collections.Counter()
        with peers.nomad_server() as self.server:
            for seed in range(int(os.environ.get("STOWPLAN_SEED", 0)), ROUNDS):
                self.check_cluster(seed)
        print(dict(self.seen))
        self.assertGreater(self.seen["scores"], 10 * ROUNDS)
        self.assertGreater(self.seen["failures"], ROUNDS)
