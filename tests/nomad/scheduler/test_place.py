"""Tests placing Nomad jobs: the choice of nodes, updates, preemption, doubts and benchmarks."""

import collections
import copy

import support
from support import nomad
from support.nomad import allocation, group, job, node, release, rule


def names(rows):
    return [row["task"].removeprefix("default/") for row in rows]


def running(of_job, *nodes, **fields):
    return [allocation(of_job, index, on, **fields) for index, on in enumerate(nodes)]


class NodeChoiceTest(nomad.Case):
    def test_a_hundred_small_jobs_use_eight_nodes(self):
        result = self.place(
            [node(f"n{i}") for i in range(200)], *(job(f"j{i}") for i in range(100))
        )
        self.assertEqual(
            (len(result["placed"]), len(set(support.placed(result).values()))), (100, 8)
        )

    def test_an_affinity_for_one_node_in_a_thousand_is_honoured(self):
        nodes = [node(f"n{i}") for i in range(1000)]
        wanted = [f"n{i * 7 % 1000}" for i in range(300)]
        jobs = [
            job(name, Affinities=[rule("${node.unique.name}", "=", name, Weight=100)])
            for name in wanted
        ]
        self.assertEqual(list(support.placed(self.place(nodes, *jobs)).values()), wanted)

    def test_an_even_spread_is_even(self):
        nodes = [node(f"n{i}", meta={"rack": f"r{i % 5 // 2}"}) for i in range(30)]
        result = self.place(
            nodes, job("j", group(count=30), Spreads=[{"Attribute": "${meta.rack}"}])
        )
        racks = collections.Counter(int(row["node"][1:]) % 5 // 2 for row in result["placed"])
        self.assertEqual(racks, {0: 10, 1: 10, 2: 10})

    def test_a_system_job_skips_what_is_filtered_and_fails_where_it_is_full(self):
        nodes = [
            node("a"),
            node("small", memory=900),
            node("other", Datacenter="x"),
            node("off", Status="down"),
        ]
        result = self.place(nodes, job("j", Type="system", Datacenters=["dc-*"]))
        self.assertEqual(
            (names(result["placed"]), names(result["unplaced"])),
            (["j.web[0]@a"], ["j.web[0]@small"]),
        )

    def test_nodes_with_the_same_name_are_distinguished(self):
        same_name = [node("n"), node("n")]
        result = self.place(same_name, job("j", group(count=2, cpu=9000)))
        self.assertEqual(
            [row["node"] for row in result["placed"]], [f"n/{n['ID'][:8]}" for n in same_name]
        )

    def test_a_connect_sidecar_adds_to_the_groups_request(self):
        host = node(
            "n",
            speeds=[1349],
            Drivers={d: {"Detected": True, "Healthy": True} for d in ("exec", "docker")},
        )
        host["Attributes"].update({"consul.version": "1.20.0", "consul.grpc": "8502"})
        meshed = job("j", group(Services=[{"Name": "api", "Connect": {"SidecarService": {}}}]))
        self.assertIn("It needs 1250 MHz", self.place([host], meshed)["unplaced"][0]["hints"][0])

    def test_per_alloc_volumes_and_interpolated_host_networks_are_resolved(self):
        nodes = [
            node(name, meta={"net": net}, HostVolumes={f"db[{i}]": {}})
            for name, i, net in (("a", 1, "default"), ("b", 0, "default"), ("c", 2, "x"))
        ]
        volumes = {"v": {"Type": "host", "Source": "db", "PerAlloc": True}}
        result = self.place(
            nodes,
            job(
                "j",
                group(
                    count=3, Volumes=volumes, Networks=nomad.ports(80, HostNetwork="${meta.net}")
                ),
            ),
        )
        self.assertEqual(list(support.placed(result).values()), ["b", "a"])
        self.assertIn("missing host network", result["unplaced"][0]["message"])

    def test_a_fraction_with_a_unit_compares_as_in_nomad(self):
        host = node(
            "n", resources={"Devices": [nomad.devices("t4", 1, clock={"Int": 1100, "Unit": "MHz"})]}
        )
        for least, verdict in ("1.1 GHz", "no"), ("1100 MHz", "yes"), ("1 GHz", "yes"), ("1", "no"):
            wanted = {
                "Devices": [
                    {"Name": "gpu", "Constraints": [rule("${device.attr.clock}", ">=", least)]}
                ]
            }
            self.assertEqual(
                self.place([host], job("j", group(resources=wanted)))["verdict"], verdict
            )

    def test_a_regexp_that_would_backtrack_exponentially_finishes(self):
        result = self.place(
            [node("n", meta={"k": "a" * 200 + "b"})],
            job("j", Constraints=[rule("${meta.k}", "regexp", "^(a+)+$")]),
        )
        self.assertEqual(result["verdict"], "no")


class UpdateTest(nomad.Case):
    def setUp(self):
        super().setUp()
        self.nodes = [node("a"), node("b")]
        self.job = job("j", group(count=2, cpu=8000))
        self.state = {"jobs": [self.job], "allocations": running(self.job, *self.nodes)}

    def test_an_unchanged_job_does_nothing(self):
        result = self.place(self.nodes, self.job, **self.state)
        self.assertEqual([result[key] for key in ("placed", "stopped", "updated")], [[], [], []])

    def test_a_new_version_reuses_the_capacity_of_the_old(self):
        result = self.place(self.nodes, release(self.job), **self.state)
        self.assertEqual(
            (result["verdict"], len(result["placed"]), len(result["stopped"])), ("yes", 2, 2)
        )

    def test_a_canary_needs_capacity_beside_the_old_version(self):
        proposal = release(self.job, Update={"Canary": 1})
        result = self.place(self.nodes, proposal, **self.state)
        self.assertEqual(
            (result["verdict"], names(result["unplaced"]), result["stopped"]),
            ("no", ["j.web[0]"], []),
        )
        self.assertIn("canaries", result["stalled"][0])
        result = self.place([*self.nodes, node("c")], proposal, **self.state)
        self.assertEqual(
            [(row["node"], row["canary"]) for row in result["placed"]], [("c", True), ("a", False)]
        )

    def test_an_allocation_that_cannot_be_replaced_keeps_its_capacity(self):
        larger = job("j", group(count=2, cpu=15000))
        result = self.place(self.nodes, larger, job("k", group(cpu=8000)), **self.state)
        self.assertEqual(
            (names(result["unplaced"]), result["stopped"]),
            (["j.web[0]", "j.web[1]", "k.web[0]"], []),
        )

    def test_scaling_down_stops_the_highest_index_and_unblocks_another_job(self):
        fewer = job("j", group(count=1, cpu=8000))
        result = self.place(self.nodes, job("k", group(cpu=8000)), fewer, **self.state)
        self.assertEqual(
            (names(result["stopped"]), support.placed(result)),
            (["j.web[1]"], {"default/k.web[0]": "b"}),
        )

    def test_a_sticky_disk_keeps_its_node(self):
        small = job("j", group(EphemeralDisk={"Sticky": True}))
        result = self.place(self.nodes, release(small), allocations=running(small, self.nodes[1]))
        self.assertEqual(result["placed"][0]["node"], "b")

    def test_a_stopping_allocation_keeps_its_capacity_until_it_completes(self):
        for status, verdict in ("running", "no"), ("complete", "yes"):
            leaving = running(self.job, *self.nodes, DesiredStatus="stop", ClientStatus=status)
            result = self.place(self.nodes, job("k", group(cpu=8000)), allocations=leaving)
            self.assertEqual(result["verdict"], verdict)

    def test_finished_batch_work_runs_again_only_when_the_job_changes(self):
        batch = {**self.job, "Type": "batch"}
        state = {
            "jobs": [batch],
            "allocations": running(batch, *self.nodes, ClientStatus="complete"),
        }
        for proposals, placed in ([], 0), ([batch], 0), ([{**batch, "Priority": 60}], 2):
            self.assertEqual(len(self.place(self.nodes, *proposals, **state)["placed"]), placed)

    def test_a_new_node_pool_replaces_the_allocations(self):
        nodes = [*self.nodes, node("c", NodePool="other")]
        result = self.place(nodes, {**self.job, "NodePool": "other"}, **self.state)
        self.assertEqual((result["verdict"], result["updated"]), ("no", []))

    def test_an_update_in_place_takes_its_new_size(self):
        def with_helper(sidecar):
            helper = nomad.task(
                "helper", memory=10000, Lifecycle={"Hook": "prestart", "Sidecar": sidecar}
            )
            return job("j", group(Tasks=[nomad.task(memory=10000), helper]))

        state = running(with_helper(False), self.nodes[0])
        result = self.place(
            self.nodes[:1], with_helper(True), job("k", group(memory=20000)), allocations=state
        )
        self.assertEqual(
            (names(result["updated"]), names(result["unplaced"])), (["j.web[0]"], ["k.web[0]"])
        )

    def test_any_change_replaces_an_allocation_whose_node_no_longer_matches(self):
        constrained = job("j", Constraints=[rule("${meta.disk}", "=", "ssd")])
        state = running(constrained, self.nodes[0])
        self.assertIn(
            "any change would", self.place(self.nodes, constrained, allocations=state)["assumed"][0]
        )
        changed = copy.deepcopy(constrained)
        changed["TaskGroups"][0]["Tasks"][0]["KillTimeout"] = 9000000000
        self.assertEqual(self.place(self.nodes, changed, allocations=state)["verdict"], "no")

    def test_without_a_rolling_update_the_old_allocations_stop_first(self):
        old = job("j", group(count=2, cpu=6000))
        for parallel, verdict in (0, "yes"), (1, "no"):
            smaller = job("j", group(count=4, cpu=3000, Update={"MaxParallel": parallel}))
            result = self.place(
                self.nodes[:1], smaller, allocations=running(old, *self.nodes[:1] * 2)
            )
            self.assertEqual(result["verdict"], verdict)

    def test_a_change_stops_a_system_allocation_on_an_ineligible_node(self):
        nodes, system = [node("a"), node("b", SchedulingEligibility="ineligible")], job(
            "j", Type="system"
        )
        state = [allocation(system, 0, each) for each in nodes]
        for priority, stopped in (50, []), (60, ["j.web[0]@b"]):
            result = self.place(
                nodes,
                {**system, "Priority": priority},
                allocations=[{**a, "Job": {**system, "Priority": 50}} for a in state],
            )
            self.assertEqual(names(result["stopped"]), stopped)


class PreemptionTest(nomad.Case):
    def test_a_victim_moves_or_makes_the_answer_no(self):
        low = job("low", group(cpu=8000), Priority=20)
        urgent = job(
            "urgent",
            group(cpu=8000),
            Priority=30,
            Constraints=[rule("${node.unique.name}", "=", "a")],
        )
        for nodes, verdict, home in ([node("a"), node("b")], "yes", "b"), ([node("a")], "no", None):
            result = self.place(
                nodes, urgent, allocations=running(low, nodes[0]), settings=nomad.config()
            )
            evicted = {
                "task": "default/low.web[0]",
                "node": "a",
                "for": "default/urgent.web[0]",
                "moved_to": home,
                "counts": verdict == "no",
            }
            self.assertEqual(
                (result["verdict"], result["evicted"], result["unplaced"]), (verdict, [evicted], [])
            )

    def test_max_parallel_protects_a_group_that_has_already_lost_one(self):
        nodes = [node("a"), node("b")]
        near, far = job("near", group(count=2, cpu=6000), Priority=20), job(
            "far", group(count=2, cpu=7000), Priority=20
        )
        urgent = job(
            "urgent",
            group(count=2, cpu=6000),
            Priority=90,
            Constraints=[rule("", "distinct_hosts")],
        )
        state = running(near, *nodes) + running(far, *nodes)
        result = self.place(nodes, urgent, allocations=state, settings=nomad.config())
        self.assertEqual([name.split(".")[0] for name in names(result["evicted"])], ["near", "far"])

    def test_why_names_the_victims(self):
        nodes, low = [node("a")], job("low", group(cpu=8000), Priority=20)
        explanation = self.why(
            "k",
            nodes,
            job("k", group(cpu=8000)),
            allocations=running(low, *nodes),
            settings=nomad.config(),
        )
        self.assertEqual(
            explanation["preemption"], {"node": "a", "victims": ["default/low.web[0]"]}
        )
        self.assertEqual(explanation["metrics"]["DimensionExhausted"], {"cpu": 1})


class DoubtTest(nomad.Case):
    def test_a_feature_that_is_not_modelled_gives_cannot_tell(self):
        host = node("n", HostVolumes={"made": {"Name": "made", "ID": "1"}})
        groups = {
            "CSI": group(Volumes={"v": {"Type": "csi", "Source": "v"}}),
            "NUMA": group(cpu=0, resources={"Cores": 1, "NUMA": {"Affinity": "require"}}),
            "dynamic host volume": group(Volumes={"v": {"Type": "host", "Source": "made"}}),
            "mbits": group(resources={"Networks": [{"MBits": 10}]}),
        }
        for word, each in groups.items():
            for result in self.place([host], job("j", each)), self.why("j", [host], job("j", each)):
                self.assertEqual((result["verdict"], result.get("placed", [])), ("unknown", []))
                self.assertIn(word, result["unknown"][0]["reason"])

    def test_a_definite_no_overrides_a_doubt(self):
        too_large = group(cpu=99999, Volumes={"v": {"Type": "csi", "Source": "v"}})
        self.assertEqual(self.place([node("n")], job("j", too_large))["verdict"], "no")


class CommandTest(nomad.Case):
    def test_why_accepts_a_job_a_group_an_allocation_or_an_id(self):
        nodes, web = [node("a"), node("b")], job("web", group("ui", 2), group("db", cpu=99999))
        state = {"jobs": [web], "allocations": running(web, nodes[0])}
        names_given = {
            "web": "db[0]",
            "web.ui": "ui[1]",
            "default/web.ui[0]": "ui[0]",
            state["allocations"][0]["ID"][:8]: "ui[0]",
        }
        for name, meant in names_given.items():
            self.assertEqual(self.why(name, nodes, **state)["task"], f"default/web.{meant}")
        done = support.run("why", "web.ux", *self.inputs(nodes, **state))
        self.assertEqual(
            (done.returncode, done.stderr.split("; ")[1]), (2, "did you mean web.ui?\n")
        )

    def test_top_is_in_megahertz_and_megabytes(self):
        nodes, web = [node("a", NodeMaxAllocs=5), node("b")], job("web", group(count=3))
        flags = self.inputs(nodes, jobs=[web], allocations=running(web, nodes[0]))
        top = support.answer("top", *flags)
        self.assertEqual(
            top["nodes"][0]["requested"],
            {"cpu": 1000, "memory": 1000, "allocs": 1, "disk": 300, "cores": 0},
        )
        self.assertEqual([row["allocatable"].get("allocs") for row in top["nodes"]], [5, None])
        self.assertEqual(top["pending_count"], 2)
        self.assertRegex(support.run("top", *flags).stdout, r"a +1000/13900 7% +1000/31744 3% +1/5")


class BenchTest(nomad.Case):
    def test_every_benchmark_case_exists_and_passes_its_check(self):
        only, count = (["--case=* 75 racks 1200 *"], 8) if support.IS_SANITIZED else ([], 97)
        cases = support.answer("bench", "nomad", *only, "--repeat", "1")["cases"]
        self.assertEqual(
            (len({case["name"] for case in cases}), all(case["ok"] for case in cases)),
            (count, True),
        )
        self.assertIn("10000 nodes 75 racks 1200 allocs spread", [case["name"] for case in cases])

    def test_benchmarks_run_on_a_saved_state_and_on_mixed_nodes(self):
        state = ["-c", nomad.DATA / "snapshot-state.json.gz"]
        for flags in ["*Example", *state], ["* mixed nodes 10 racks 300 *"]:
            cases = support.answer("bench", "nomad", "--case", *flags)["cases"]
            self.assertTrue(all(case["ok"] for case in cases))

    def test_saved_inputs_give_the_same_plan(self):
        support.run(
            "bench",
            "nomad",
            "--case",
            "1000 nodes 10 racks 300 allocs spread",
            "--save-inputs",
            self.folder,
        )
        proposal, state = sorted(self.folder.glob("*.json"))
        self.assertEqual(len(support.answer("place", "-c", state, "-f", proposal)["placed"]), 300)
