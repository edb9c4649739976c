"""Tests `drain`, `lose`, `size`, `headroom` and fixes on small Nomad clusters."""

from support import answer, nomad, placed, run, unplaced
from support.nomad import allocation, group, job, node, rule


def racked(*names, **fields):
    """Returns nodes with 3,900 MHz free, each in the rack that its first letter names."""
    return [node(name, (4000,), meta={"rack": name[0]}, **fields) for name in names]


class QuestionsTest(nomad.Case):
    def ask(self, words, nodes, running=(), proposals=(), preempts=False):
        """Asks a question. `running` has pairs of a job and the nodes of its allocations."""
        by_name = {machine["Name"]: machine for machine in nodes}
        allocations = [
            allocation(own, 0 if own.get("Type") == "system" else i, by_name[name])
            for own, names in running
            for i, name in enumerate(names)
        ]
        state = {"allocations": allocations, "jobs": [own for own, _ in running]}
        self.flags = self.inputs(
            nodes, *proposals, **state, settings=nomad.config(preempts=preempts)
        )
        return answer(*words, *self.flags)

    def test_a_drain_leaves_system_jobs_and_warns_about_batch_work(self):
        running = [
            (job("web", group(count=2)), ["a1", "a1"]),
            (job("agent", group(cpu=100), Type="system"), ["a1", "b1"]),
            (job("etl", Type="batch"), ["a1"]),
        ]
        result = self.ask(["drain", "a1"], racked("a1", "b1"), running)
        self.assertEqual(placed(result), {"default/web.web[0]": "b1", "default/web.web[1]": "b1"})
        self.assertEqual([entry["assume"] for entry in result["unknown"]], ["ready"])
        for accepted in ["--assume", "ready"], ["--force"]:
            self.assertEqual(answer("drain", "a1", *self.flags, *accepted)["verdict"], "yes")
        self.assertEqual(
            [entry["task"] for entry in result["staying"]], ["default/agent.web[0]@a1"]
        )
        called = [(entry["task"], entry["kind"]) for entry in result["called_out"]]
        self.assertEqual(called, [("default/etl.web[0]", "unfinished")])
        self.assertEqual(len(answer("drain", "--waves", *self.flags)["waves"]), 2)
        self.assertEqual(len(answer("drain", "--consolidate", *self.flags)["nodes"]), 1)

    def test_a_large_cluster_is_drained_in_waves_and_consolidated(self):
        """Each node has room for three allocations, and runs two."""
        names = [f"a{i}" for i in range(240)]
        running = [(job(f"j{i}", group(count=8)), names[i::60] * 2) for i in range(60)]
        plan = self.ask(["drain", "--waves"], racked(*names), running)
        self.assertEqual(plan["verdict"], "yes")
        self.assertCountEqual([name for wave in plan["waves"] for name in wave["nodes"]], names)
        self.assertLessEqual(len(plan["waves"]), 5)
        self.assertEqual(len(answer("drain", "--consolidate", *self.flags)["nodes"]), 80)

    def test_lose_tries_each_rack(self):
        apart = job("db", group(count=2, Constraints=[rule("${meta.rack}", "distinct_property")]))
        for label in "rack", "meta.rack", "${meta.rack}":
            result = self.ask(
                ["lose", "--each", label], racked("a1", "a2", "b1"), [(apart, ["a1", "b1"])]
            )
            self.assertEqual(
                [(c["lost"], c["verdict"]) for c in result["cases"]], [("a", "no"), ("b", "no")]
            )
        self.assertIn("distinct_property", unplaced(result["cases"][0])["default/db.web[0]"])
        cases = answer("lose", "--each", "node", *self.flags)["cases"]
        self.assertEqual([case["verdict"] for case in cases], ["yes", "yes", "no"])
        self.assertEqual(
            cases[0]["placed"], [{"task": "default/db.web[0]", "node": "a2", "from": "a1"}]
        )
        self.assertIn("1 down", run("lose", "b1", *self.flags).stdout)

    def states(self, outcome):
        found = dict.fromkeys(outcome["moved_workloads"], "moves")
        return {**found, **{row["workload"]: row["state"] for row in outcome["workloads"]}}

    def test_a_group_stays_available_if_an_allocation_is_left(self):
        apart = job("db", group(count=2, Constraints=[rule("${meta.rack}", "distinct_property")]))
        running = [
            (apart, ["a1", "b1"]),
            (job("web", group(count=2, cpu=500)), ["a1", "a1"]),
            (job("etl", group(count=2, cpu=500), Type="batch"), ["a1", "a1"]),
            (job("agent", group(cpu=100), Type="system"), ["a1", "b1"]),
        ]
        words = ["lose", "a1", "--require", "available"]
        (case,) = self.ask(words, racked("a1", "b1"), running)["cases"]
        expected = {
            "default/db.web": "degraded",
            "default/web.web": "down",
            "default/etl.web": "moves",
        }
        self.assertEqual((case["verdict"], self.states(case)), ("no", expected))
        for only, verdict in ("default/db", "yes"), ("default/web.web", "no"), ("ns/default", "no"):
            self.assertEqual(answer(*words, *self.flags, "--only", only)["verdict"], verdict)

    def test_a_drain_migrates_only_so_many_allocations_at_once(self):
        for migrate, state in ({}, "moves"), ({"Migrate": {"MaxParallel": 2}}, "down"):
            running = [(job("web", group(count=2, **migrate)), ["a1", "a1"])]
            result = self.ask(
                ["drain", "a1", "--require", "available"], racked("a1", "b1"), running
            )
            self.assertEqual(self.states(result), {"default/web.web": state})
            self.assertEqual(result["verdict"], "yes" if state == "moves" else "no")

    def test_a_victim_goes_down_because_of_a_proposal(self):
        running = [(job("web", group(cpu=2000)), ["b1"])]
        proposal = job("db", group(cpu=3000), Priority=80)
        words = ["lose", "a1", "--require", "available"]
        (case,) = self.ask(words, racked("a1", "b1"), running, [proposal], preempts=True)["cases"]
        self.assertEqual(self.states(case), {"default/db.web": "moves", "default/web.web": "down"})
        self.assertTrue(case["workloads"][0]["worse_with_proposal"])
        self.assertEqual(answer(*words, *self.flags, "--only", "proposal")["verdict"], "yes")

    def test_only_the_named_jobs_decide_a_placement(self):
        proposals = [job("web"), job("huge", group(cpu=9000))]
        for only, verdict in ("default/web", "yes"), ("proposal", "no"):
            result = self.ask(["place", "--only", only], racked("a1"), proposals=proposals)
            self.assertEqual(result["verdict"], verdict)

    def test_a_consolidation_leaves_room_to_lose_a_node(self):
        names = [f"a{i}" for i in range(6)]
        running = [(job("web", group(count=6)), names)]
        result = self.ask(["drain", "--consolidate", "--survive", "node"], racked(*names), running)
        self.assertEqual((len(result["nodes"]), len(result["cases"])), (3, 3))
        self.assertEqual(len(answer("drain", "--consolidate", *self.flags)["nodes"]), 4)

    def test_a_running_job_with_an_unsupported_pattern_is_a_doubt(self):
        for pattern, verdict in (r"\pL", "yes"), (r"\p{ASCII}", "unknown"):
            constraints = [rule("${meta.rack}", "regexp", pattern)]
            for web in job("web", Constraints=constraints), job(
                "web", group(Constraints=constraints)
            ):
                for verb in "lose", "drain":
                    result = self.ask([verb, "a1"], racked("a1", "b1"), [(web, ["a1"])])
                    self.assertEqual(result["verdict"], verdict)

    def test_a_loss_shows_preemption(self):
        running = [
            (job("db", group(cpu=3000), Priority=80), ["a1"]),
            (job("web", group(cpu=2000)), ["b1"]),
        ]
        cases = self.ask(["lose", "--each", "node"], racked("a1", "b1"), running, preempts=True)[
            "cases"
        ]
        self.assertEqual([entry["task"] for entry in cases[0]["evicted"]], ["default/web.web[0]"])
        self.assertEqual(
            [(c["verdict"], len(c["unplaced"])) for c in cases], [("no", 0), ("no", 1)]
        )

    def test_system_jobs_use_part_of_each_new_node(self):
        proposal = job("web", group(count=9), Priority=90)
        self.assertEqual(self.ask(["size"], racked("a1"), proposals=[proposal])["added_count"], 2)
        agent = [(job("agent", group(cpu=1500), Type="system"), ["a1"])]
        result = self.ask(["size", "--like", "a1"], racked("a1"), agent, [proposal])
        self.assertEqual(
            (result["verdict"], result["added_count"], result["lower_bound"]), ("yes", 4, 3)
        )
        types = self.save("types.json", {"name": "big", "like": "a1", "resources": {"cpu": 9000}})
        self.assertEqual(answer("size", "--node-types", types, *self.flags)["added_count"], 1)

    def test_headroom_is_compared_with_the_scaling_maximum(self):
        web = job("web", group(count=2, Scaling={"Min": 1, "Max": 9}))
        result = self.ask(["headroom"], racked("a1", "b1"), [(web, ["a1", "a1"])])
        row = result["workloads"][0]
        self.assertEqual((result["verdict"], row["more"], row["max_replicas"]), ("no", 4, 9))
        self.assertEqual(row["cause"], 'Dimension "cpu" exhausted')
        for name in "web", "web.web", "default/web":
            self.assertEqual(answer("headroom", name, *self.flags)["workloads"][0]["more"], 4)

    def test_each_fix_makes_place_say_yes(self):
        nodes = racked("a1", "a2", "b1") + racked("a3", SchedulingEligibility="ineligible")
        running = [(job("old", group(count=2, cpu=1500)), ["a1", "a2"])]

        def wanted(cpu=3000, constraints=(rule("${meta.rack}", "=", "a"),), **fields):
            return [job("web", group(cpu=cpu, Constraints=list(constraints)), **fields)]

        fixes = self.ask(["why", "web"], nodes, running, wanted(), True)["fixes"]
        self.assertEqual(
            [fix["summary"] for fix in fixes],
            [
                "Uncordon a3",
                "Drop the constraint ${meta.rack} = a",
                "Set cpu = 2400, not 3000, in the resources of the task main",
                "Move default/old.web[0] from a1 to b1",
                "Set the job's priority = 60",
                "Add 1 node to the pool default, in dc-1",
            ],
        )
        moved = [(running[0][0], ["b1", "a2"])]
        for inputs in (
            (racked("a1", "a2", "a3"), running, wanted()),
            (nodes, running, wanted(constraints=())),
            (nodes, running, wanted(2400)),
            (nodes, moved, wanted()),
            (nodes, running, wanted(Priority=60)),
        ):
            self.assertEqual(self.ask(["place"], *inputs, True)["verdict"], "yes")
        for inputs in (nodes, running, wanted(2401)), (nodes, running, wanted(Priority=59)):
            self.assertEqual(self.ask(["place"], *inputs, True)["verdict"], "no")
        self.assertEqual(answer("why", *self.flags)["causes"][0]["tasks"], ["default/web.web[0]"])

    def test_an_allocation_with_replace_false_is_lost_with_its_node(self):
        nodes, db = [node("a"), node("b")], job(
            "db", group(Disconnect={"LostAfter": 3600 * 10**9, "Replace": False})
        )
        flags = self.inputs(nodes, allocations=[allocation(db, 0, nodes[0])], jobs=[db])
        self.assertEqual(
            [answer(verb, "a", *flags)["verdict"] for verb in ("lose", "drain")], ["no", "yes"]
        )
