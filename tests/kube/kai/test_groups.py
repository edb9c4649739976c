"""Tests KAI's PodGroups, its pod grouper and its topologies, and each question about them."""

from support import placed, unplaced
from support.batch import rack_of
from support.kai import (
    GPU,
    NET,
    QUEUE,
    KaiCase,
    asks_for,
    custom,
    gang,
    group,
    hosts,
    member,
    queue,
    queued,
    spec,
    within,
)
from support.kube import node, owned_by, pod_spec, workload

BASE = [NET, queue("q")]


def racks(result):
    return sorted(rack_of(at) for at in placed(result).values())


def owner(version, kind, fields, annotations=None):
    return custom(version, kind, "t", fields, labels={QUEUE: "q"}, annotations=annotations or {})


def pytorch(workers, annotations=None, **fields):
    template = spec(4)
    template["containers"][0]["name"] = "pytorch"
    counts = {"Master": 1, "Worker": workers}
    roles = {name: {"replicas": n, "template": {"spec": template}} for name, n in counts.items()}
    return owner(
        "kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": roles, **fields}, annotations
    )


def job_set(**fields):
    job = {"spec": {"parallelism": 2, "completions": 2, "template": {"spec": spec(4)}}}
    jobs = [{"name": name, "template": job} for name in "ab"]
    return owner("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": jobs, **fields})


def leader_worker_set(replicas, size, annotations=None):
    template = {"size": size, "workerTemplate": {"spec": spec(4)}}
    fields = {"replicas": replicas, "leaderWorkerTemplate": template}
    return owner("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", fields, annotations)


def ray_cluster(count, annotations=None, **fields):
    template = {
        "metadata": {"annotations": annotations or {}},
        "spec": pod_spec(requests={GPU: "4"}),
    }
    workers = [{"groupName": "w", "replicas": count, "template": template, **fields}]
    head = {"template": {"spec": pod_spec()}}
    return owner("ray.io/v1", "RayCluster", {"headGroupSpec": head, "workerGroupSpecs": workers})


class PodGrouperTest(KaiCase):
    def test_each_kind_gets_the_gangs_that_the_pod_grouper_makes(self):
        for wanted, count in [
            (queued("Job", "q", 4, 4), 3),
            (pytorch(3), 0),
            (pytorch(3, runPolicy={"schedulingPolicy": {"minAvailable": 2}}), 3),
            (ray_cluster(4), 0),
            (ray_cluster(4, minReplicas=2), 4),
            (job_set(), 0),
            (job_set(startupPolicy={"startupPolicyOrder": "InOrder"}), 2),
            (leader_worker_set(2, 2), 2),
        ]:
            result = self.place(hosts(a=3) + BASE, [wanted])
            self.assertEqual(
                (result["verdict"], len(placed(result))), ("no", count), wanted["kind"]
            )

    def test_the_owner_asks_for_the_topology(self):
        cluster = hosts(a=3, b=2) + BASE
        for wanted, verdict, expected in [
            (pytorch(1, asks_for("rack")), "yes", "bb"),
            (pytorch(3, asks_for("rack")), "no", ""),
            (pytorch(3, asks_for("rack", "preferred")), "yes", "aaab"),
            (leader_worker_set(2, 2, asks_for("rack")), "yes", "aabb"),
            (queued("Job", "q", 5, 4, asks_for("rack")), "yes", "aaabb"),
            (ray_cluster(4, asks_for("rack")), "no", ""),
            (pytorch(1, asks_for("row")), "no", ""),
        ]:
            result = self.place(cluster, [wanted])
            self.assertEqual((result["verdict"], "".join(racks(result))), (verdict, expected))

    def test_new_pods_join_the_group_of_those_that_run(self):
        wanted = queued("StatefulSet", "q", 3, 4, asks_for("rack"))
        existing = {**wanted, "spec": {**wanted["spec"], "replicas": 1}}
        first = owned_by(member("pg", 0, 4, "b-0"), "StatefulSet", "w")
        first["metadata"].update(name="w-0", labels={"app": "w"})
        cluster = hosts(a=3, b=2) + BASE + [existing, first, group("pg", "q", **within("rack"))]
        result = self.place(cluster, [wanted])
        self.assertEqual((result["verdict"], racks(result)), ("no", ["b"]))


class PodGroupTest(KaiCase):
    def test_subgroups_have_their_own_minimums_and_domains(self):
        def grouped(sizes):
            parts = [
                {"name": name, "minMember": 2, "parent": "all", **within("rack")} for name in "xy"
            ]
            names = [name for name, size in zip("xyz", sizes) for _ in range(size)]
            members = [member("g", i, 4, subgroup=name) for i, name in enumerate(names)]
            return BASE + [group("g", "q", subGroups=[{"name": "all"}, *parts]), *members]

        self.assertEqual(racks(self.place(hosts(a=2, b=2) + grouped([2, 2]))), list("aabb"))
        for nodes, sizes, says in [
            (hosts(a=3, b=1), [2, 2], "must fit in one domain of the level rack"),
            (hosts(a=4), [3, 1], "1 of the 2 members in the role y"),
            (hosts(a=5), [2, 2, 1], "in no subgroup"),
        ]:
            result = self.place(nodes + grouped(sizes))
            self.assertEqual(result["verdict"], "no")
            self.assertIn(says, str(unplaced(result)))

    def test_a_node_without_the_labels_is_outside_even_a_preferred_topology(self):
        nodes = hosts(a=1) + [node("bare", extra={GPU: "4"})]
        waiting = gang("g", "q", 4, [None] * 2, **within("rack", "preferred"))
        self.assertEqual(self.verdict(nodes + BASE + waiting), "no")

    def test_members_of_different_sizes_need_room_for_the_largest(self):
        mixed = [
            group("g", "q", minMember=2, **within("rack")),
            member("g", 0, 3),
            member("g", 1, 1),
        ]
        self.assertEqual(self.verdict(hosts(a=1) + BASE + mixed), "unknown")
        self.assertEqual(self.verdict(hosts(a=2) + BASE + mixed), "yes")

    def test_what_the_dump_lacks(self):
        waiting = gang("g", "q", 1, [None], **within("rack"))
        for objects, verdict in [
            ([NET, *waiting], "yes"),
            ([queue("q"), *waiting], "unknown"),
            (BASE + waiting[1:], "unknown"),
            (BASE + [group("other", "q"), *waiting[1:]], "no"),
        ]:
            self.assertEqual(self.verdict(hosts(a=1) + objects), verdict)


class QuestionTest(KaiCase):
    def test_why_names_the_level_and_the_best_domain(self):
        cluster = hosts(a=1, b=2) + BASE + gang("g", "q", 4, [None] * 3, **within("rack"))
        self.assertIn(
            "one domain of the level rack. The best is b, which has room for 2 of the 3",
            self.ask("why", "g-0", cluster=cluster)["message"],
        )

    def test_size_adds_nodes_only_within_the_limit(self):
        for limit, expected in (12, ("yes", 1)), (8, ("no", 0)):
            cluster = hosts(a=2) + [NET, queue("q", limit=limit)]
            proposal = [pytorch(2, asks_for("rack"))]
            result = self.ask("size", "--assume", "racks", cluster=cluster, proposal=proposal)
            self.assertEqual((result["verdict"], result["added_count"]), expected)

    def test_headroom_stops_at_the_quota(self):
        cluster = hosts(a=4) + [queue("q", 6)]
        result = self.ask("headroom", cluster=cluster, proposal=[queued("Deployment", "q", 1, 2)])
        self.assertEqual(result["workloads"][0]["more"], 2)

    def test_a_lost_member_is_replaced_inside_its_domain(self):
        pg, *members = gang("g", "q", 4, ["a-0", "a-1"], **within("rack"))
        running = [pg, *(owned_by(each, "ReplicaSet", "g") for each in members)]
        running.append(workload("ReplicaSet", "g", 2, spec(4)))
        for command in "drain", "lose":
            for size, verdict in (2, "no"), (3, "yes"):
                result = self.ask(command, "a-0", cluster=hosts(a=size, b=2) + BASE + running)
                self.assertEqual(result["verdict"], verdict, command)
