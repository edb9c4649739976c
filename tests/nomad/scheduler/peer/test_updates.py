"""Compares stowplan's plans for changes to existing jobs with the plans of a real Nomad server."""

import copy
import json
import os

import support
from nomad.scheduler.invalid_jobs import ACCEPTED, REFUSED, REFUSED_CHANGES
from support import nomad, peers
from control_plane import wait_for
from nomad_server import NomadError

EVERYTHING = nomad.DATA / "jobs" / "everything.nomad.hcl"
PLUGINS = "bridge firewall host-local loopback portmap".split()
GROUP, TASK = "TaskGroups.0.", "TaskGroups.0.Tasks.0."
CHANGES = [
    {},
    {"Priority": 70},
    {"Meta": {"a": "b"}},
    {"Datacenters": ["dc-2"]},
    {"Datacenters": ["dc-*"]},
    {"Constraints": [nomad.rule("${meta.rack}", "!=", "r0")]},
    {"Affinities": [nomad.rule("${meta.rack}", "=", "r0", Weight=50)]},
    {"Spreads": [{"Attribute": "${meta.rack}"}]},
    {GROUP + "Count": 7},
    {GROUP + "Count": 1},
    {GROUP + "Count": 0},
    {GROUP + "Count": 2, TASK + "Env": {"A": "1"}},
    {GROUP + "Count": 6, TASK + "Config.command": "/bin/true"},
    {GROUP + "Name": "renamed"},
    {GROUP + "EphemeralDisk": {"SizeMB": 300}},
    {GROUP + "EphemeralDisk": {"Sticky": True}},
    {GROUP + "Networks": nomad.ports(dynamic=1)},
    {GROUP + "RestartPolicy": {"Attempts": 5}},
    {GROUP + "RestartPolicy": {"RenderTemplates": True}},
    {TASK + "User": "nobody"},
    {TASK + "Leader": True},
    {TASK + "Config.args": []},
    {"NodePool": "all"},
    {"NodePool": "elsewhere"},
    {TASK + "KillTimeout": 9000000000},
    {TASK + "LogConfig": {"MaxFiles": 3}},
    {TASK + "LogConfig": {"Disabled": True}},
    {TASK + "Identity": {"Env": True}},
    {TASK + "Resources.CPU": 1001},
    {TASK + "Resources.MemoryMaxMB": 2000},
    {TASK + "Templates": [{"EmbeddedTmpl": "x", "DestPath": "local/x"}]},
    {TASK + "Artifacts": [{"GetterSource": "https://files.example/x"}]},
]


def changed(job, change):
    job = copy.deepcopy(job)
    for path, value in change.items():
        *steps, last = [int(step) if step.isdigit() else step for step in path.split(".")]
        holder = job
        for step in steps:
            holder = holder[step]
        holder[last] = value
    return job


class UpdateTest(nomad.Case):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(peers.nomad_server())
        cls.env = {"PATH": f"{cls.server.programs}:{os.environ['PATH']}"}

    def add_nodes(self, pool, count):
        nodes = []
        for i in range(count):
            node = nomad.node(
                f"{pool}-{i}",
                meta={"rack": f"r{i % 2}"},
                resources={"Devices": [nomad.devices("t4", 1)]},
                Datacenter=f"dc-{1 + i % 2}",
                NodePool=pool,
                HostVolumes={"data": {"Name": "data", "Path": "/data"}},
            )
            node["Drivers"]["docker"] = node["Drivers"]["exec"]
            node["NodeResources"]["Networks"].append({"Mode": "bridge"})
            nodes.append(node)
        return nodes

    def start(self, job):
        self.assertFalse(self.server.run(job).get("FailedTGAllocs"))
        self.server.report(self.server.allocations(job["ID"]), "running")

    def snapshot(self):
        path = self.folder / "state.snap"
        path.unlink(missing_ok=True)
        self.server.call("command", "operator", "snapshot", "save", str(path))
        path = self.save(
            "state.json", self.server.call("command", "operator", "snapshot", "state", str(path))
        )
        return ["-c", path]

    def theirs(self, job):
        """Returns the counts in Nomad's plan for the job, summed over its groups."""
        groups = self.server.plan(job)["Annotations"]["DesiredTGUpdates"].values()
        return {key: sum(group[key] for group in groups) for key in next(iter(groups))}

    def compare(self, base, changes):
        self.server.register(self.add_nodes(base["NodePool"], 4))
        self.start(base)
        state = self.snapshot()
        for change in changes:
            with self.subTest(change):
                job = changed(base, change)
                theirs = self.theirs(job)
                ours = support.answer("place", *state, "-f", self.save("job.json", job))
                replaced = theirs["DestructiveUpdate"]
                self.assertEqual(ours["verdict"], "yes")
                self.assertEqual(
                    (len(ours["placed"]), len(ours["stopped"])),
                    (theirs["Place"] + replaced, theirs["Stop"] + replaced),
                )
                self.assertEqual(len(ours["updated"]), theirs["InPlaceUpdate"])

    def test_a_service_is_scaled_updated_in_place_or_replaced(self):
        group = nomad.group(count=4, Update={"MaxParallel": 0})
        self.server.register(self.add_nodes("elsewhere", 1))
        self.compare(nomad.job("service", group, NodePool="service"), CHANGES)

    def test_a_system_job_is_updated_on_the_same_nodes(self):
        """Each change is really run, because Nomad's plan also counts nodes that already run the
        job.
        """
        self.server.register(self.add_nodes("system", 4))
        for number, change in enumerate([*CHANGES[:6], {GROUP + "Name": "renamed"}]):
            group = nomad.group(Update={"MaxParallel": 4})
            base = nomad.job(f"system-{number}", group, Type="system", NodePool="system")
            self.start(base)
            job = changed(base, change)
            ours = support.answer("place", *self.snapshot(), "-f", self.save("job.json", job))
            self.server.run(job)
            after = self.server.allocations(job["ID"])
            for key, field, value in ("placed", "ClientStatus", "pending"), (
                "stopped",
                "DesiredStatus",
                "stop",
            ):
                theirs = [a["NodeName"] for a in after if a[field] == value]
                self.assertCountEqual([row["node"] for row in ours[key]], theirs, change)
            self.server.purge(job["ID"])

    def test_the_number_of_canaries_agrees(self):
        base = nomad.job("canary", nomad.group(count=3), NodePool="canary")
        self.server.register(self.add_nodes("canary", 2))
        self.start(base)
        state = self.snapshot()
        for canaries in 1, 3, 5:
            job = changed(base, {"Update": {"Canary": canaries}, TASK + "User": "nobody"})
            ours = support.answer("place", *state, "-f", self.save("job.json", job))
            self.assertEqual(
                sum(row["canary"] for row in ours["placed"]), self.theirs(job)["Canary"]
            )
            self.assertEqual(len(ours["placed"]) - len(ours["stopped"]), 0)

    def test_a_job_in_hcl_is_the_same_as_what_the_server_stores(self):
        nodes = self.add_nodes("default", 2) + [nomad.node("bare", Attributes={"a": "b"})]
        for node in nodes[:2]:
            node["Attributes"].update({f"plugins.cni.version.{name}": "v1.5.0" for name in PLUGINS})
            node["Attributes"].update(
                {
                    "consul.version": "1.20.0",
                    "consul.grpc": "8502",
                    "os.signals": "SIGHUP,SIGINT",
                    "nomad.service_discovery": "true",
                }
            )
        self.server.register(nodes)
        self.start(
            json.loads(self.server.call("command", "job", "run", "-output", str(EVERYTHING)))["Job"]
        )
        state = self.snapshot()
        again = support.answer(
            "place", "-c", self.folder / "state.snap", "-f", EVERYTHING, env=self.env
        )
        self.assertEqual([again[key] for key in ("verdict", "placed", "stopped")], ["yes", [], []])
        for group in "mesh", "plain":
            stored, submitted = (
                support.answer("why", f"everything.{group}", *state, *flags, env=self.env)["nodes"]
                for flags in ([], ["-f", EVERYTHING])
            )
            for row in stored + submitted:
                row["reasons"] = sorted(r.split(" for port")[0] for r in row.get("reasons", []))
            self.assertEqual(submitted, stored)
            self.assertGreater(max(len(row["reasons"]) for row in stored), 2)

    def test_the_server_refuses_the_jobs_that_stowplan_refuses(self):
        for job in ACCEPTED:
            self.server.plan(job)
        for message, job in REFUSED.items():
            with self.subTest(message), self.assertRaises(NomadError):
                self.server.send("POST", "/v1/jobs", {"Job": job})
        for message, old, new in REFUSED_CHANGES:
            self.server.send("POST", "/v1/jobs", {"Job": {**old, "Stop": True}})
            with self.subTest(message), self.assertRaises(NomadError):
                self.server.send("POST", "/v1/jobs", {"Job": new})
            self.server.send("DELETE", "/v1/job/j?purge=true")

    def test_an_hcl_error_is_reported_with_nomads_own_message(self):
        broken = self.save("broken.nomad", 'job "a" {\n  nonsense = 1\n}\n')
        done = support.run("place", "-c", nomad.DATA / "nodes", "-f", broken, env=self.env)
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, "broken.nomad: nomad could not read it: .*:2,.*nonsense")

    def test_a_node_that_is_down_loses_its_allocations(self):
        nodes = self.add_nodes("lossy", 2)
        self.server.register(nodes)
        job = nomad.job("lossy", nomad.group(count=4, cpu=6000), NodePool="lossy")
        self.start(job)
        down = {"NodeID": nodes[0]["ID"], "AuthToken": nodes[0]["ID"], "Status": "down"}
        self.server.call("rpc", "Node.UpdateStatus", [down])
        wait_for("a blocked evaluation", lambda: self.server.get("/v1/evaluations?status=blocked"))
        result = support.answer("place", *self.snapshot())
        self.assertEqual(
            [row["task"][:17] for row in result["unplaced"]], ["default/lossy.web"] * 2
        )
        self.server.settle(self.server.send("DELETE", "/v1/job/lossy?purge=true")["EvalID"])
