"""Compares `lose --require available` with what is left running on a real Nomad server."""

from nomad.scheduler.peer.cluster import Cluster, runs
from support import answer, nomad, peers

RUNNING, WAITING = {"State": "running"}, {"State": "pending"}
SERVES = {"main": RUNNING, "proxy": RUNNING, "cleanup": WAITING}
TASKS = [
    nomad.task("main"),
    nomad.task("proxy", 100, 100, Lifecycle={"Hook": "prestart", "Sidecar": True}),
    nomad.task("cleanup", 100, 100, Lifecycle={"Hook": "poststop"}),
]
# Each job has one allocation on the node that is lost, and one with these states on the other.
SURVIVORS = {
    "serves": (SERVES, "yes"),
    "recovered": ({**SERVES, "main": {**RUNNING, "Restarts": 3}}, "yes"),
    "crashes": ({**SERVES, "main": {**WAITING, "Restarts": 3}}, "no"),
    "sidecar-crashes": ({**SERVES, "proxy": {**WAITING, "Restarts": 1}}, "no"),
    "starts": ({**SERVES, "main": WAITING}, "unknown"),
}


class AvailabilityTest(nomad.Case):
    def test_a_group_is_available_if_all_the_tasks_of_a_survivor_run(self):
        server = self.using(peers.nomad_server())
        cluster = Cluster(server, "shop", [nomad.node("lost"), nomad.node("left")])
        apart = [nomad.rule("", "distinct_hosts")]
        for name in SURVIVORS:
            group = nomad.group(count=2, Tasks=TASKS, Constraints=apart)
            cluster.submit(nomad.job(name, group, Namespace="shop"))
        cluster.settle()
        for each in cluster.allocations():
            states = SURVIVORS[each["JobID"]][0] if each["NodeName"] == "left" else SERVES
            server.report([each], "running", TaskStates=states, DeploymentStatus={"Healthy": True})
        inputs = "-c", self.save("state.json", cluster.state())
        inputs += "-c", self.save("config.json", nomad.config())

        cluster.lose(["lost"])
        for name, (_, expected) in SURVIVORS.items():
            only = "--only", f"shop/{name}"
            result = answer("lose", "lost", "--require", "available", *only, *inputs)
            self.assertEqual(result["verdict"], expected, (name, result["unknown"]))
            (survivor,) = filter(runs, cluster.allocations(name))
            tasks = (survivor["TaskStates"][task]["State"] for task in ("main", "proxy"))
            self.assertEqual(set(tasks) == {"running"}, expected == "yes", name)
