"""Compares stowplan with the answers of a real Nomad 1.11.3 server, recorded in tests/data/nomad.

The tests named `test_nomad_defect_*` cover cases where Nomad's own answer is a defect.
"""

import gzip
import json
import re

import support
from support import nomad
from support.nomad import DATA


def recorded(name):
    return json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))


VECTORS = recorded("vectors")
QUIRKS = {case["name"]: case for case in VECTORS["quirks"]}


class Scenario:
    """Holds a recorded case, and adds its allocations one at a time as Nomad placed them."""

    def __init__(self, case):
        self.case = case
        self.nodes = {node["Name"]: node for node in case["nodes"]}
        self.jobs = {job["ID"]: job for job in [*case["jobs_before"], case["job"]]}
        self.allocations = []
        for before in case["allocs_before"]:
            self.add(before)

    def add(self, step):
        job, group, index = re.fullmatch(r"(.*)\.(.*)\[(\d+)\]", step["alloc"]).groups()
        spec, node = self.jobs[job], self.nodes[step["node"]]
        cores = step.get("cores") or {"CpuShares": 14000, "ReservedCores": [0, 1, 2, 3]}
        self.allocations = [
            a for a in self.allocations if a["Name"] not in step.get("preempted", [])
        ]
        self.allocations.append(nomad.allocation(spec, int(index), node, group, cores))

    def state(self):
        return {"allocations": self.allocations, "settings": nomad.config(self.case["algorithm"])}


class RecordedTest(nomad.Case):
    def explain(self, scenario, name):
        return self.why(name, scenario.case["nodes"], scenario.case["job"], **scenario.state())

    def plan(self, case, *flags):
        return self.place(case["nodes"], case["job"], flags=flags, **Scenario(case).state())

    def replay(self, case):
        scenario = Scenario(case)
        for step in case["steps"]:
            explanation = self.explain(scenario, step["alloc"])
            self.assert_scores(
                explanation, {s["node"]: s for s in step["scores"]}, step["preempted"]
            )
            if step["preempted"]:
                row = next(row for row in explanation["nodes"] if row["node"] == step["node"])
                victims = [re.sub(r"^default/|\[.*", "", v) for v in row["preemption"]["victims"]]
                self.assertCountEqual(victims, [v.split("[")[0] for v in step["preempted"]])
            scenario.add(step)

    def test_scores_agree(self):
        groups = QUIRKS["spread-across-groups-6835"]
        in_order = sorted(
            groups["steps"], key=lambda step: sum(s["binpack"] for s in step["scores"])
        )
        sound = [{**groups, "steps": in_order}, QUIRKS["mixed-affinity-11130"]]
        for case in VECTORS["scores"] + VECTORS["random"] + VECTORS["failures"] + sound:
            with self.subTest(case["name"]):
                self.replay(case)

    def test_failure_metrics_agree(self):
        for case in VECTORS["failures"] + VECTORS["scores"]:
            with self.subTest(case["name"]):
                result = self.plan(case)
                ours = nomad.failures(result) if result["unplaced"] else {}
                self.assertEqual(ours, nomad.comparable(case["failed"]))
                self.assertEqual(len(result["placed"]), len(case["steps"]))
                self.assertEqual(len(result["evicted"]), case["plan_preemptions"])

    def test_constraint_verdicts_agree(self):
        for case in VECTORS["constraints"]:
            with self.subTest(case):
                node = nomad.node("n", meta={} if case["left"] is None else {"k": case["left"]})
                job = nomad.job(
                    "j", Constraints=[nomad.rule("${meta.k}", case["op"], case["right"])]
                )
                done = support.run("place", *self.inputs([node], job))
                self.assertEqual(done.returncode, {True: 0, False: 1}.get(case["feasible"], 2))

    def test_the_same_jobs_are_accepted_and_rejected(self):
        spread = {"Spreads": [{"Attribute": "${meta.rack}"}]}
        in_task = nomad.task(Constraints=[nomad.rule("", "distinct_hosts")])
        jobs = {
            "${node.region} left": {"Constraints": [nomad.rule("${node.region}", "=", "x")]},
            "literal left": {"Constraints": [nomad.rule("dc-1", "=", "${node.datacenter}")]},
            "spread weight 0": {"Spreads": [{"Attribute": "${meta.rack}", "Weight": 0}]},
            "affinity is_set": {"Affinities": [nomad.rule("${meta.rack}", "is_set")]},
            "system+spread": {"Type": "system", **spread},
            "system+affinity": {"Type": "system", "Affinities": [nomad.rule("a", "=", "a")]},
            "unknown pool": {"NodePool": "nope"},
            "pool all": {"NodePool": "all"},
            "distinct_hosts=false": {
                "Constraints": [nomad.rule("", "distinct_hosts", "false")],
                "TaskGroups": [nomad.group(count=2)],
            },
            "priority 101": {"Priority": 101},
            "cpu+cores": {"TaskGroups": [nomad.group(resources={"Cores": 1})]},
            "task-level distinct_hosts": {"TaskGroups": [nomad.group(Tasks=[in_task])]},
        }
        self.assertEqual(set(VECTORS["misc"]) - set(jobs), {"pool scheduler config"})
        for name, fields in jobs.items():
            with self.subTest(name):
                done = support.run(
                    "place", *self.inputs([nomad.node("n")], nomad.job("j", **fields))
                )
                self.assertEqual(done.returncode, 0 if VECTORS["misc"][name] is True else 2)

    def test_a_reschedule_picks_the_same_node(self):
        first, second = VECTORS["reschedule"]
        nodes = [nomad.node("v21-a"), nomad.node("v21-b")]
        job = nomad.job("v21", nomad.group(cpu=6000, memory=6000))
        failed = nomad.allocation(job, 0, nodes[0], ClientStatus="failed")
        for step, allocations in (first, []), (second, [failed]):
            explanation = self.why("v21", nodes, jobs=[job], allocations=allocations)
            self.assert_scores(explanation, {s["node"]: s for s in step["scores"]})
            result = self.place(nodes, jobs=[job], allocations=allocations)
            self.assertEqual(support.placed(result), {"default/v21.web[0]": step["node"]})

    def test_nomad_defect_an_unused_rack_must_score_above_a_lightly_used_one(self):
        case = QUIRKS["even-spread-4-1-0"]
        scenario = Scenario(case)
        for step in case["steps"][:-1]:
            scenario.add(step)
        explanation = self.explain(scenario, "q7.web[5]")
        terms = {row["node"]: row["scores"]["allocation-spread"] for row in explanation["nodes"]}
        self.assertEqual(list(terms.items()), [("q7-c", 4), ("q7-b", 3), ("q7-a", -3)])
        self.assert_scores(
            explanation, {s["node"]: s for s in case["steps"][-1]["scores"] if s["node"] != "q7-c"}
        )

    def test_nomad_defect_preemption_must_count_the_jobs_own_allocations(self):
        result = self.plan(QUIRKS["preempt-ignores-own-allocs"])
        self.assertEqual(result["verdict"], "no")
        self.assertTrue(result["unplaced"])

    def test_nomad_defect_cores_and_device_pairs_need_stowplans_preemption(self):
        for name in "preempt-cores-12712", "preempt-two-devices-27820":
            for flags, counts in ([], [0, 0, 1]), (["--assume", "stowplan"], [1, 1, 0]):
                result = self.plan(QUIRKS[name], *flags)
                self.assertEqual(
                    [len(result[key]) for key in ("placed", "evicted", "unplaced")], counts
                )

    def test_nomad_defect_each_group_must_have_its_own_spread_weights(self):
        case = QUIRKS["spread-weight-accumulates"]
        first = case["steps"][0]
        theirs = [step["scores"][0].get("allocation-spread") for step in case["steps"]]
        self.assertIn(theirs[0] / 2, theirs)
        for group in case["job"]["TaskGroups"]:
            explanation = self.explain(Scenario(case), f"{case['job']['ID']}.{group['Name']}")
            self.assert_scores(explanation, {s["node"]: s for s in first["scores"]})


class SequenceTest(nomad.Case):
    """Replays six jobs that were run one after another on seven nodes."""

    JOBS = "logs web reports train toobig urgent".split()

    def check(self, name, result):
        def of_job(rows, key="task"):
            return [row for row in rows if row[key].startswith(f"default/{name}.")]

        theirs = json.loads((DATA / "results.json").read_text())[name]
        ours = [re.sub("^default/|@.*", "", row["task"]) for row in of_job(result["placed"])]
        self.assertCountEqual(ours, theirs["placed"])
        self.assertEqual(len(of_job(result["evicted"], "for")), theirs["preempted"])
        failed = nomad.failures({"failed": of_job(result["failed"], "group")})
        self.assertEqual(failed, nomad.comparable(theirs["failed"]))

    def test_the_six_jobs_agree_starting_from_empty_nodes(self):
        flags = ["-c", DATA / "nodes", "-c", DATA / "scheduler-config.json"]
        for name in self.JOBS:
            with self.subTest(name):
                flags += ["-f", DATA / "jobs" / f"{name}.json"]
                self.check(name, support.answer("place", *flags))

    def test_the_last_job_agrees_starting_from_a_snapshot(self):
        flags = ["-c", DATA / "snapshot-state.json.gz", "--config", DATA / "scheduler-config.json"]
        result = support.answer("place", *flags, "-f", DATA / "jobs" / "urgent.json")
        self.check("urgent", result)
        self.assertEqual([row["counts"] for row in result["unplaced"]], [False] * 3)
