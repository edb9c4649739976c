"""Tests the exclusive topologies of LeaderWorkerSet and JobSet. Both operators implement them in
pkg/webhooks/pod_webhook.go."""

from kube.operators.test_jobset import job, job_set
from support import Case, answer, placed
from support.batch import group, network, queue, rack_of
from support.kube import READY, REQUIRED, node, pod, pod_spec, priority_class, running
from support.operators import custom

LWS, JOB_SET = "leaderworkerset.sigs.k8s.io/", "jobset.sigs.k8s.io/"
EXCLUSIVE = {f"alpha.{JOB_SET}exclusive-topology": "rack"}


def nodes(**racks):
    made = [obj for obj in network(**racks) if obj["kind"] == "Node"]
    for each in made:
        each["metadata"]["labels"]["block"] = each["metadata"]["name"][0]
    return made


def racks(result):
    return {task.split("/")[1]: rack_of(at) for task, at in placed(result).items()}


def leader_worker_set(replicas, size, by="rack", subgroups=None, worker=None, **spec):
    """`subgroups` is the subGroupPolicy of subgroups that each get a rack."""
    template = {"size": size, "leaderTemplate": {"spec": pod_spec("2")}}
    template.update(workerTemplate={"spec": worker or pod_spec("2")}, subGroupPolicy=subgroups)
    notes = {"exclusive-topology": by, "subgroup-exclusive-topology": subgroups and "rack"}
    notes = {LWS + key: value for key, value in notes.items() if value}
    spec.update(replicas=replicas, leaderWorkerTemplate=template)
    return custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "g", None, notes, **spec)


def running_group(rack):
    """Returns a group of two pods as the operator makes them."""

    def term(*tests):
        expressions = [{"key": LWS + "group-key", **test} for test in tests]
        return {
            REQUIRED: [{"topologyKey": "rack", "labelSelector": {"matchExpressions": expressions}}]
        }

    affinity = {
        "podAffinity": term({"operator": "In", "values": ["ab12"]}),
        "podAntiAffinity": term({"operator": "Exists"}, {"operator": "NotIn", "values": ["ab12"]}),
    }
    pods = []
    for name, owner, spec in [
        ("g-0", "g", {"affinity": affinity}),
        ("g-0-1", "g-0", {"nodeSelector": {"rack": rack}}),
    ]:
        labels = {"name": "g", "group-index": "0", "group-key": "ab12", "worker-index": len(pods)}
        labels = {LWS + key: str(value) for key, value in labels.items()}
        made = pod(name, "2", labels, owner=("StatefulSet", owner), nodeName=f"{rack}-0", **spec)
        pods.append({**made, "status": READY})
    return pods


class LeaderWorkerSetTest(Case):
    def verdict(self, cluster, wanted):
        return self.place(cluster, [wanted])["verdict"]

    def test_each_group_gets_a_domain_of_its_own(self):
        cluster = nodes(a1=2, b1=2)
        result = self.place(cluster, [leader_worker_set(2, 2)])
        found = [racks(result)[f"g-{name}"] for name in ("0", "0-1", "1", "1-1")]
        self.assertIn(found, (["a1", "a1", "b1", "b1"], ["b1", "b1", "a1", "a1"]))
        self.assertEqual(result["verdict"], "yes")
        for replicas, size in (3, 1), (1, 5):
            self.assertEqual(self.verdict(cluster, leader_worker_set(replicas, size)), "no")

    def test_a_leader_may_choose_a_domain_that_is_too_small(self):
        self.assertEqual(self.verdict(nodes(a1=2, b1=1), leader_worker_set(1, 3)), "unknown")

    def test_each_subgroup_gets_a_domain_of_its_own(self):
        for size, kind, together in [
            (4, None, [{"g-0", "g-0-1"}, {"g-0-2", "g-0-3"}]),
            (5, None, [{"g-0", "g-0-1", "g-0-2"}, {"g-0-3", "g-0-4"}]),
            (5, "LeaderExcluded", [{"g-0-1", "g-0-2"}, {"g-0-3", "g-0-4"}]),
        ]:
            policy = {"subGroupSize": 2, "subGroupPolicyType": kind}
            wanted = leader_worker_set(1, size, "block", policy)
            result = self.place(nodes(a1=3, a2=3, b1=3, b2=3), [wanted])
            self.assertEqual(result["verdict"], "yes")
            found = [{racks(result)[name] for name in names} for names in together]
            self.assertEqual([len(each) for each in (*found, found[0] | found[1])], [1, 1, 2])
            self.assertEqual(len({rack[0] for rack in racks(result).values()}), 1)
            self.assertEqual(self.verdict(nodes(a1=9, b1=9), wanted), "no")

    def test_workers_keep_their_own_affinity(self):
        term = {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": {"app": "db"}},
        }
        wanted = leader_worker_set(
            1, 2, worker=pod_spec(affinity={"podAffinity": {REQUIRED: [term]}})
        )
        result = self.place(nodes(a1=3) + running("db", "a1-2"), [wanted])
        self.assertEqual((result["verdict"], placed(result)["default/g-0-1"]), ("yes", "a1-2"))
        self.assertEqual(self.verdict(nodes(a1=3), wanted), "no")

    def test_a_gang_starts_only_if_its_leader_goes_first(self):
        cluster = [queue("default"), *nodes(a1=2)]
        for policy, verdict in ("LeaderCreated", "no"), ("LeaderReady", "yes"):
            wanted = leader_worker_set(1, 3, startupPolicy=policy)
            result = self.place(cluster, [wanted], flags=["--profile", "volcano"])
            self.assertEqual(result["verdict"], verdict)
            self.assertEqual("waits for them" in str(result["unplaced"]), verdict == "no")

    def test_a_running_set_can_be_scaled(self):
        cluster = nodes(a1=2, b1=2) + running_group("a1")
        result = self.place(cluster, [leader_worker_set(2, 2)])
        self.assertEqual((result["verdict"], racks(result)), ("yes", {"g-1": "b1", "g-1-1": "b1"}))
        self.assertEqual(
            racks(self.place(cluster[:-1], [leader_worker_set(1, 2)])), {"g-0-1": "a1"}
        )
        self.assertEqual(self.verdict(cluster, leader_worker_set(3, 2)), "no")

    def test_headroom_counts_the_free_domains(self):
        cluster = nodes(a1=3, a2=3, b1=3, b2=3, c1=3, c2=3)
        for more, proposal, count in [
            (running_group("a1"), None, 5),
            ([], [leader_worker_set(2, 1)], 4),
            ([], [leader_worker_set(1, 4, None, {"subGroupSize": 2})], 2),
        ]:
            result = answer("headroom", *self.inputs(cluster + more, proposal))
            self.assertEqual([row["more"] for row in result["workloads"]], [count], result)
            self.assertEqual(result["verdict"], "yes")


class JobSetTest(Case):
    def test_each_job_gets_a_domain_of_its_own(self):
        on_job = job("a", "2", 3, 2)
        on_job["template"]["metadata"] = {"annotations": EXCLUSIVE}
        for wanted in job_set(job("a", "2", 3, 2), annotations=EXCLUSIVE), job_set(on_job):
            result = self.place(nodes(a1=2, b1=2), [wanted])
            found = {(name[:7], rack) for name, rack in racks(result).items()}
            self.assertEqual((result["verdict"], len(found), len(dict(found))), ("yes", 2, 2))
            self.assertEqual({rack for _, rack in found}, {"a1", "b1"})
            for cluster in nodes(a1=9), nodes(a1=1, b1=1, c1=1):
                self.assertEqual(self.place(cluster, [wanted])["verdict"], "no")

    def test_only_jobs_of_the_same_priority_are_kept_out(self):
        spec = pod_spec(priorityClassName="p5")
        wanted = job_set(job("a", spec=spec), annotations=EXCLUSIVE)
        for labels, verdict in [
            ({}, "yes"),
            ({"job-key": "x", "priority": "0"}, "yes"),
            ({"job-key": "x", "priority": "5"}, "no"),
            ({"job-key": "x"}, "no"),
        ]:
            labels = {JOB_SET + key: value for key, value in labels.items()}
            other = pod("other", "1", labels, "elsewhere", nodeName="a1-0", priority=5)
            result = self.place([*nodes(a1=2), priority_class(5), other], [wanted])
            self.assertEqual(result["verdict"], verdict, labels)

    def test_the_pods_of_a_lost_node_stay_in_their_domain(self):
        wanted = [job_set(job("a", "4", 2), annotations=EXCLUSIVE)]
        for size, verdict in (2, "no"), (3, "yes"):
            inputs = self.inputs([*nodes(a1=size), node("plain")], wanted)
            self.assertEqual(answer("lose", "--each", "node", *inputs)["verdict"], verdict)

    def test_moves_free_one_domain_for_a_job(self):
        cluster = nodes(a1=3, b1=3) + running("x", "a1-0", "a1-1", "a1-2", "a1-2")
        cluster += running("y", "b1-0", "b1-1", "b1-2")
        result = self.why("set", cluster, [job_set(job("a", "4", 3), annotations=EXCLUSIVE)])
        (moves,) = [
            fix["changes"][0]["moves"] for fix in result["fixes"] if "moves," in fix["summary"]
        ]
        self.assertEqual(sorted(move["from"] for move in moves), ["b1-0", "b1-1", "b1-2"])

    def test_the_node_selector_strategy_uses_labelled_nodes(self):
        prefix = "alpha." + JOB_SET
        wanted = job_set(job("a"), annotations={**EXCLUSIVE, prefix + "node-selector": "true"})
        taints = [{"key": prefix + "no-schedule", "value": "true", "effect": "NoSchedule"}]
        own = node("own", labels={prefix + "namespaced-job": "default_set-a-0"}, taints=taints)
        self.assertEqual(list(placed(self.place([*nodes(a1=1), own], [wanted])).values()), ["own"])
        self.assertEqual(self.place(nodes(a1=1), [wanted])["verdict"], "no")

    def test_a_gang_starts_only_if_the_leaders_reach_its_minimum(self):
        part = job("a", pods=2, replicas=2, spec=pod_spec(schedulerName="volcano"))
        notes = {"scheduling.k8s.io/group-name": "g"}
        part["template"]["spec"]["template"]["metadata"] = {"annotations": notes}
        for minimum, verdict in (2, "yes"), (3, "no"):
            wanted = [group("g", minimum), job_set(part, annotations=EXCLUSIVE)]
            cluster = [queue("default"), *nodes(a1=1, b1=1)]
            result = self.place(cluster, wanted, flags=["--profile", "volcano"])
            self.assertEqual(result["verdict"], verdict, result)
