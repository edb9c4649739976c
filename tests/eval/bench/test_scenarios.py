"""Tests `stowplan bench` on the scenarios of Mesos and Aurora, and on bad scenario files."""

import re

import support
from support import ROOT, answer, run

AGENT = {"name": "agent", "instances": 4, "resources": "cpus:4;mem:4096"}
MESOS = {"name": "x", "agents": [AGENT], "frameworks": [{"name": "f"}]}
TASK = {"cpu_milli": 1000}
AURORA = {"name": "x", "hosts": 10, "offer": TASK, "running": TASK, "pending": TASK}


def steps(suite, *flags):
    (case,) = answer("bench", suite, "--repeat", "1", *flags)["cases"]
    assert case["ok"], case
    return case["steps"]


def cycles(name, count="offers"):
    return [
        step["counts"][count] for step in steps("mesos", "--case", name) if step["name"] == "cycle"
    ]


class ScenariosTest(support.Case):
    def file(self, suite, *cases):
        return self.save("scenario.json", {"format": 1, "suite": suite, "cases": cases})

    def test_mesos_cases_make_the_offers_that_follow_from_its_rules(self):
        self.assertEqual(cycles("LargeAndSmallQuota/1"), [350, 0])
        # A large role can also be offered half of an agent, so the number of offers varies.
        at_random, later = cycles("LargeAndSmallQuota/4")
        self.assertIn((at_random, later), [(count, 0) for count in range(350, 451)])
        for index in 1, 4, 7, 10:
            self.assertEqual(cycles(f"NonQuotaVsQuota/{index}"), [200, 0])
        self.assertEqual(cycles("DeclineOffers/1"), [1000] * 49 + [0] * 51)
        self.assertEqual(cycles("SuppressOffers/1"), [1000] * 4 + [0])
        backlog = steps("mesos", "--case", "AllocatorBacklog/1")
        self.assertEqual(
            [(step["name"], step["counts"]["offers"]) for step in backlog],
            [("add frameworks", 0), ("add agents", 1000), ("revive", 0)],
        )

    def test_many_frameworks_stall_unless_they_suppress(self):
        stalled = cycles("MultiFrameworkAllocations/0", "tasks")
        self.assertLessEqual(max(stalled[20:]), 2)
        self.assertAlmostEqual(sum(stalled), 5100, delta=100)
        self.assertEqual(sum(cycles("MultiFrameworkAllocations/1", "tasks")), 19500)

    def test_topology_cases_place_the_whole_gang(self):
        case = {"name": "x", "nodes": 64, "tiers": [4, 32], "members": 16, "highest_tier": 2}
        for busy in 0, 100:
            (step,) = steps(
                self.file("topology", {**case, "percent_busy": busy, "subgroup_size": 4})
            )
            self.assertEqual(
                (step["counts"]["placed"], step["counts"]["evicted"] > 0), (16, busy > 0)
            )

    def test_aurora_cases_launch_only_where_they_should(self):
        for name in "Ins*", "Val*", "Lim*", "ClusterFull*", "*Search/1", "*Victims/1":
            found = steps("aurora", "--case", name)
            self.assertEqual([step["name"] for step in found], ["cold", "warm", "changing"])
            self.assertEqual(
                {(s["counts"]["launched"], s["counts"]["slots"]) for s in found}, {(0, 0)}
            )
            self.assertTrue(all(step["twin_seconds"] > 0 for step in found))
        _, warm, _ = steps("aurora", "--case", "PreemptAndLaunch")
        self.assertEqual(
            (warm["counts"]["slots"], warm["counts"]["preempted"], warm["counts"]["launched"]),
            (4000, 4000, 4000),
        )
        filling = self.file("aurora", {**AURORA, "pending_tasks": 3, "siblings": 0.2})
        self.assertEqual([step["counts"]["launched"] for step in steps(filling)], [3, 5])

    def test_a_saved_suite_is_the_shipped_file_and_runs(self):
        self.assertEqual(run("bench", "mesos", "--save-inputs", self.folder).returncode, 0)
        saved = self.folder / "mesos.yaml"
        self.assertEqual(saved.read_bytes(), (ROOT / "scenarios" / "mesos.yaml").read_bytes())
        table = run("bench", saved, "--case", "DeclineOffers/1", "--repeat", "1").stdout
        self.assertRegex(table, r"cycles 41-49 .* 9000 ")
        self.assertRegex(table, r"cycles 50-59 .* 0 ")

    def test_the_manuals_example_launches_every_task(self):
        (text,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/benchmarks.md").read_text(), re.S)
        cases = answer("bench", self.save("mine.yaml", text), "--repeat", "1")["cases"]
        self.assertEqual(
            [
                (c["name"], c["node_count"], sum(step["counts"]["tasks"] for step in c["steps"]))
                for c in cases
            ],
            [("Mine/0", 100, 1000), ("Mine/1", 1000, 1000)],
        )

    def test_bad_scenarios_report_the_line_and_the_cause(self):
        def agent(**fields):
            return {**MESOS, "agents": [{**AGENT, **fields}]}

        def framework(**fields):
            return {**MESOS, "frameworks": [{"name": "f", **fields}]}

        for suite, case, cause in [
            ("mesos", {**MESOS, "cycle": 3}, 'did you mean "cycles"'),
            ("mesos", {**MESOS, "cycles": "$n"}, "$n is not in the case's sweep"),
            ("mesos", {**MESOS, "sweep": [{"a": [1], "b": [1, 2]}]}, "as long as the others"),
            ("mesos", {**MESOS, "sweep": [{k: [1] * 99} for k in "abc"]}, "1,000 cases"),
            ("mesos", {**MESOS, "routine": [1]}, "from 0 to 0"),
            ("mesos", {**MESOS, "minimum": "cpus"}, "the minimum, at character 1"),
            ("mesos", {**MESOS, "agents": [AGENT, AGENT]}, "the name agent twice"),
            ("mesos", agent(resources="cpus:4;mem:4G"), 'character 8: "mem:4G" is not a number'),
            ("mesos", agent(used="cpus:5"), "more is used than the agent has"),
            ("mesos", agent(instances=10**7), "from 0 to 1000000"),
            ("mesos", framework(roles=["a b"]), "has white space"),
            ("mesos", framework(task="ports:[1-2]"), "only plain amounts"),
            ("mesos", framework(guarantees="cpus:1"), "cannot have a quota"),
            ("aurora", {**AURORA, "offer": {"cpu": 8}}, 'no field "cpu"'),
            ("aurora", {**AURORA, "changes": 1}, "no siblings or victims"),
            ("aurora", {**AURORA, "siblings": 0.8, "victims": 0.8}, "add up to more than 1"),
            ("mesos", {**MESOS, "published": [{"case": 7, "cycle": "x"}]}, '"x"'),
            ("borg", MESOS, "not one of: kubernetes nomad mesos aurora scale"),
            ("kubernetes", {"name": "x", "nodes": 5, "pods": 9, "kind": "gangs"}, "multiple of 8"),
            ("nomad", {"name": "x", "nodes": 5, "racks": 6, "allocs": 1}, "more racks than"),
            ("scale", {"name": "x", "nodes": 5}, 'lacks "machines"'),
            ("scale", {"name": "x", "nodes": 5, "pools": [{"share": 1}]}, "the pool lacks"),
            ("scale", {"name": "x", "nodes": 10**7}, "from 1 to 4000000"),
        ]:
            with self.subTest(cause):
                done = run("bench", self.file(suite, case))
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, r"scenario\.json:\d+: .*" + re.escape(cause))
        for content, cause in [
            ({"format": 2, "suite": "mesos", "new": 1}, "reads format 1"),
            ({"format": 1, "suite": "mesos"}, "has no cases"),
            ("[1]", "nor a scenario, which is one map"),
        ]:
            self.assertIn(cause, run("bench", self.save("other.json", content)).stderr)
