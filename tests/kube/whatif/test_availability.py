"""Tests `--require available` and `--only` on small Kubernetes clusters with known answers."""

import copy

from support import DrainCase, answer, doubts, run
from support.kube import (
    ZONE,
    anti_affinity,
    budget,
    daemon_pod_on,
    deployment,
    make,
    node,
    pending,
    pod,
    pod_spec,
    running,
    with_metadata,
    workload,
    zone_spread,
    zoned_nodes,
)
from support.operators import custom, owned_by_custom

AVAILABLE = "--require", "available"
UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
NODES = zoned_nodes("a1", "b1", "c1")


def states(outcome):
    """Maps the short name of each workload that a removal touches to its state."""
    found = dict.fromkeys(outcome["moved_workloads"], "moves")
    found.update({row["workload"]: row["state"] for row in outcome["workloads"]})
    return {name.removeprefix("default/"): state for name, state in found.items()}


def database(*nodes):
    """Returns the pods of a StatefulSet, which does not replace a pod on an unreachable node."""
    owner = "StatefulSet", "db"
    return [
        pod(f"db-{i}", labels={"app": "db"}, owner=owner, nodeName=n) for i, n in enumerate(nodes)
    ]


def job_pods(*nodes):
    return [pod(f"job-{i}", owner=("Job", "job"), nodeName=n) for i, n in enumerate(nodes)]


def in_namespace(namespace, objects):
    return [with_metadata(obj, namespace=namespace) for obj in objects]


class SurvivalSearchTest(DrainCase):
    def test_nodes_may_have_to_go_together_for_a_loss_to_be_survived(self):
        nodes = zoned_nodes("a1", "a2", "b1", "b2", "c1", "c2")
        cluster = nodes + running("web", "a1", "a1", "a2", "a2", cpu="500m")
        result = self.drain(cluster, "--consolidate", "--survive", "zone", *AVAILABLE)
        self.assertEqual((result["verdict"], len(result["nodes"])), ("yes", 4))

    def test_to_survive_the_loss_of_a_pool_another_pool_grows_where_it_is(self):
        pools = ("g1", "main", "a"), ("g2", "main", "b"), ("g3", "main", "b"), ("s1", "spot", "c")
        cluster = [node(n, labels={"eks.amazonaws.com/nodegroup": p, ZONE: z}) for n, p, z in pools]
        cluster += running("web", "g1", "g2", "g3", cpu="3")
        result = answer("size", "--survive", "pool", *self.inputs(cluster))
        self.assertEqual(result["verdict"], "yes")
        self.assertEqual([(n["pool"], n["zone"]) for n in result["added"]], [("spot", "c")] * 2)

    def test_size_says_whom_a_selection_evicts_and_gives_no_bound_of_zero(self):
        cluster = [node("a"), *running("old", "a", cpu="3"), make("PriorityClass", "p", value=5)]
        urgent = deployment(pod_spec("3", priorityClassName="p"))
        text = run("size", "--only", "proposal", *self.inputs(cluster, [urgent])).stdout
        self.assertIn("what --only selects fits with no more nodes, by evicting 1 pod with", text)
        apart = deployment(pod_spec("1m", affinity=anti_affinity("web")), replicas=2)
        text = run("size", *self.inputs(cluster, [apart])).stdout
        self.assertIn("1 more node makes", text)
        self.assertNotIn("at least 0", text)


class LossTest(DrainCase):
    def check(self, cluster, verdict, expected, *flags, proposal=None):
        result = self.lose(cluster, "a1", *AVAILABLE, *flags, proposal=proposal)
        self.assertEqual((result["verdict"], states(result["cases"][0])), (verdict, expected))
        return result

    def test_a_workload_with_a_ready_pod_left_is_only_degraded(self):
        cluster = NODES + database("a1", "b1", "c1") + running("web", "a1", "b1")
        result = self.check(cluster, "yes", {"db": "degraded", "web": "moves"})
        self.assertEqual([row["counts"] for row in result["cases"][0]["unplaced"]], [False])
        self.assertEqual(self.lose(cluster, "a1", "--require", "all")["verdict"], "no")

    def test_replicas_that_are_lost_together_go_down_although_they_come_back(self):
        cluster = NODES + running("web", "a1", "a1")
        self.check(cluster, "no", {"web": "down"})
        result = self.lose(cluster, "a1")
        self.assertEqual((result["verdict"], states(result["cases"][0])), ("yes", {"web": "down"}))

    def test_a_single_replica_need_only_come_back(self):
        self.check(NODES + running("web", "a1"), "yes", {"web": "moves"})
        self.check(NODES + database("a1"), "no", {"db": "down"})
        self.check(NODES + [pod("bare", nodeName="a1")], "no", {"bare": "down"})

    def test_a_workload_that_lacks_its_other_replicas_is_no_single_replica(self):
        self.check(NODES + running("web", "a1") + [deployment(replicas=2)], "no", {"web": "down"})
        stuck = pending("web", 2, cpu="64")[1]
        self.check(NODES + running("web", "a1") + [stuck], "no", {"web": "down"})

    def test_the_budget_must_be_met_in_the_end(self):
        cluster = NODES + database("a1", "b1", "c1")
        self.check(cluster + [budget("db", maxUnavailable=1)], "yes", {"db": "degraded"})
        result = self.check(cluster + [budget("db", minAvailable=3)], "no", {"db": "over_budget"})
        (row,) = result["cases"][0]["workloads"]
        self.assertEqual(
            (row["budget"], row["budget_desired"], row["ready_after"]), ("default/db", 3, 2)
        )
        web = running("web", "a1", "b1") + [budget("web", minAvailable=2)]
        self.check(NODES + web, "yes", {"web": "moves"})

    def test_a_status_with_no_counts_is_not_taken_to_ask_for_no_pods(self):
        cluster = NODES + database("a1", "b1", "c1") + [budget("db", allowed=0, minAvailable=3)]
        self.check(cluster, "no", {"db": "over_budget"})

    def test_a_budget_that_is_broken_already_counts_only_if_the_loss_adds_to_that(self):
        web = running("web", "a1", "b1") + [budget("web", minAvailable=5)]
        self.check(NODES + web, "yes", {"web": "moves"})
        cluster = NODES + database("a1", "b1") + [budget("db", minAvailable=5)]
        self.check(cluster, "no", {"db": "over_budget"})

    def test_an_unready_pod_does_not_serve(self):
        first, second = running("web", "a1", "b1")
        cluster = NODES + [first, {**second, "status": UNREADY}]
        self.check(cluster, "no", {"web": "down"})
        self.check(cluster, "yes", {"web": "moves"}, "--assume", "ready")

    def test_relying_on_a_pod_that_is_still_starting_is_a_doubt(self):
        first, second = running("web", "a1", "b1")
        cluster = NODES + [first, {**second, "status": {"phase": "Pending"}}]
        result = self.check(cluster, "unknown", {"web": "moves"})
        self.assertEqual(doubts(result), {"Deployment default/web": "ready"})

    def test_a_workload_that_is_down_already_does_not_count(self):
        cluster = NODES + [{**each, "status": UNREADY} for each in database("a1")]
        self.check(cluster, "yes", {"db": "was_down"})

    def test_a_workload_that_is_asked_about_is_not_passed_for_being_down(self):
        web = deployment(replicas=2)
        cluster = NODES + [web] + [{**p, "status": UNREADY} for p in running("web", "a1", "a1")]
        for only in (), ("--only", "proposal"), ("--only", "default/web"):
            result = self.check(cluster, "unknown", {"web": "was_down"}, *only, proposal=[web])
            self.assertEqual(doubts(result), {"Deployment default/web": "ready"})
            self.check(cluster, "no", {"web": "down"}, *only, "--assume", "ready", proposal=[web])

    def test_a_daemon_set_that_is_asked_about_must_keep_a_pod(self):
        pinned = workload("DaemonSet", "agent", template=pod_spec(nodeSelector={ZONE: "zone-a"}))
        for only in (), ("--only", "proposal"):
            self.check(NODES, "no", {"agent": "down"}, *only, proposal=[pinned])
            self.check(NODES, "yes", {}, *only, proposal=[workload("DaemonSet", "agent")])
        cluster = [*NODES, daemon_pod_on("a1")]
        self.check(cluster, "yes", {})
        self.check(cluster, "no", {"agent": "down"}, "--only", "default/agent")
        result = self.drain(cluster, "a1", *AVAILABLE, "--only", "default/agent")
        self.assertEqual(result["verdict"], "yes")

    def test_a_victim_of_preemption_counts_for_its_workload(self):
        nodes = zoned_nodes("a1", "b1", cpu="2")
        cluster = nodes + running("api", "a1", cpu="2", priority=9) + running("web", "b1", "b1")
        self.check(cluster, "no", {"api": "moves", "web": "down"})
        self.check(cluster, "yes", {"api": "moves", "web": "down"}, "--only", "default/api")

    def test_a_daemon_set_needs_no_pod_on_a_lost_node(self):
        self.check(NODES + [daemon_pod_on("a1")], "yes", {})

    def test_a_job_need_only_come_back_and_must_not_fail(self):
        self.check(NODES + job_pods("a1", "a1"), "yes", {"job": "moves"})
        for limit, nodes in (0, ["a1", "b1"]), (1, ["a1", "a1", "b1"]):
            job = workload("Job", "job", parallelism=len(nodes), backoffLimit=limit)
            self.check(NODES + job_pods(*nodes) + [job], "no", {"job": "down"})

    def test_it_is_a_doubt_if_the_order_decides_which_workload_is_left_out(self):
        nodes = [node("a1", "2"), node("b1", "2")]
        cluster = nodes + running("one", "a1") + running("web", "a1", "b1")
        result = self.lose(cluster, "a1", *AVAILABLE)
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))
        self.assertEqual(self.lose(cluster, "a1")["verdict"], "no")

    def test_a_pod_that_cannot_be_judged_gives_no_certain_no(self):
        cluster = NODES + running("web", "a1", schedulingGates=[{"name": "example.com/wait"}])
        self.check(cluster, "unknown", {"web": "unknown"})

    def test_the_answer_says_what_the_proposal_makes_worse(self):
        cluster = zoned_nodes("a1", "b1", cpu="2") + running("web", "a1") + database("a1")
        filler = deployment(pod_spec("2"), "filler")
        result = self.check(cluster, "no", {"web": "down", "db": "down"}, proposal=[filler])
        worse = {
            row["workload"]: row["worse_with_proposal"] for row in result["cases"][0]["workloads"]
        }
        self.assertEqual(worse, {"default/web": True, "default/db": False})
        text = run("lose", "--each", "zone", *self.inputs(cluster, [filler])).stdout
        self.assertIn("Worse with the proposal than without it: default/web\n", text)
        self.assertIn("In the proposal, and new or worse off: default/filler\n", text)

    def test_an_operator_s_old_and_new_pods_are_one_workload(self):
        spec = deployment(pod_spec(nodeSelector={ZONE: "zone-a"}), replicas=2)["spec"]
        rollout = custom("argoproj.io/v1alpha1", "Rollout", "web", **spec, strategy={"canary": {}})
        replica_set = make("ReplicaSet", "web-1", "default", spec={**spec, "replicas": 1})
        cluster = NODES + [owned_by_custom(replica_set, rollout)]
        cluster += running("web", "a1", nodeSelector={ZONE: "zone-a"})
        result = self.check(
            cluster, "no", {"web": "down"}, "--only", "proposal", proposal=[rollout]
        )
        (row,) = result["cases"][0]["workloads"]
        self.assertEqual((row["kind"], row["ready_before"]), ("Rollout", 2))

    def test_a_proposed_budget_is_part_of_the_proposal(self):
        cluster, proposal = NODES + database("a1", "b1"), [budget("db", minAvailable=2)]
        result = self.check(cluster, "no", {"db": "over_budget"}, proposal=proposal)
        self.assertTrue(result["cases"][0]["workloads"][0]["worse_with_proposal"])


class DrainTest(DrainCase):
    def check(self, cluster, verdict, expected, *flags):
        result = self.drain(cluster, "a1", *AVAILABLE, *flags)
        self.assertEqual((result["verdict"], states(result)), (verdict, expected))

    def test_only_a_budget_keeps_a_drain_from_taking_all_replicas_at_once(self):
        cluster = NODES + running("web", "a1", "a1")
        self.check(cluster, "no", {"web": "down"})
        self.check(cluster + [budget("web", maxUnavailable=1)], "yes", {"web": "moves"})
        self.check(cluster + [budget("web", maxUnavailable=2)], "no", {"web": "down"})

    def test_a_replica_may_be_left_without_a_node(self):
        cluster = NODES + running("web", "a1", "b1", "c1", affinity=anti_affinity("web"))
        self.check(cluster, "yes", {"web": "degraded"})

    def test_a_blocked_eviction_is_a_no_whichever_workloads_count(self):
        cluster = NODES + running("web", "a1") + running("api", "b1")
        cluster.append(budget("web", maxUnavailable=0))
        self.check(cluster, "no", {"web": "blocks"}, "--only", "default/api")

    def test_force_gives_up_a_pod_with_no_controller(self):
        cluster = NODES + [pod("bare", nodeName="a1")]
        self.check(cluster, "no", {"bare": "blocks"})
        self.check(cluster, "yes", {"bare": "down"}, "--force")

    def test_no_wave_takes_a_workload_down(self):
        for count in 6, 300:
            nodes = [node(f"n{i}", "16") for i in range(count)]
            pods = [p for i in range(0, count, 2) for p in running(f"w{i}", f"n{i}", f"n{i + 1}")]
            result = self.drain(nodes + pods, "--waves", *AVAILABLE)
            self.assertEqual([row for wave in result["waves"] for row in wave["workloads"]], [])
            self.assertTrue(result["waves"])
            plain = self.drain(nodes + pods, "--waves")
            self.assertIn(
                "down", [row["state"] for wave in plain["waves"] for row in wave["workloads"]]
            )


def after_consolidation(cluster, result):
    """Returns the cluster without the removed nodes, and with their pods moved."""
    moves = {entry["task"]: entry["node"] for entry in result["placed"]}
    left = [copy.deepcopy(o) for o in cluster if o["metadata"]["name"] not in result["nodes"]]
    for obj in left:
        if obj["kind"] == "Pod":
            name = f"default/{obj['metadata']['name']}"
            obj["spec"]["nodeName"] = moves.get(name, obj["spec"]["nodeName"])
    return left


class SurviveTest(DrainCase):
    def test_a_consolidation_leaves_a_cluster_that_survives(self):
        for count, each in (9, "node"), (9, "zone"), (270, "zone"):
            names = [f"{'abc'[i % 3]}{i}" for i in range(count)]
            cluster = zoned_nodes(*names) + [p for n in names for p in running(f"w{n}", n)]
            plain = self.drain(cluster, "--consolidate")
            safe = self.drain(cluster, "--consolidate", "--survive", each)
            verdicts = [
                self.lose(after_consolidation(cluster, result), "--each", each)["verdict"]
                for result in (plain, safe)
            ]
            with self.subTest(count=count, each=each):
                self.assertEqual((safe["verdict"], verdicts), ("yes", ["no", "yes"]))
                self.assertGreaterEqual(len(safe["nodes"]), count // 3)
                self.assertEqual({case["verdict"] for case in safe["cases"]}, {"yes"})

    def test_a_removed_zone_no_longer_counts_in_a_spread(self):
        cluster = zoned_nodes("a1", "a2", "b1", "b2", "c1")
        cluster += running("web", "a1", "b1", topologySpreadConstraints=zone_spread("web"))
        result = self.drain(cluster, "c1", "--consolidate", "--survive", "node")
        self.assertEqual((result["verdict"], result["nodes"]), ("yes", ["c1"]))

    def test_a_consolidation_takes_the_same_test(self):
        cluster = zoned_nodes("a1", "a2", "b1", "b2") + database("a1", "b1")
        words = "--consolidate", "--survive", "zone"
        result = self.drain(cluster, *words)
        self.assertEqual((result["verdict"], result["nodes"]), ("no", []))
        self.assertEqual([case["verdict"] for case in result["cases"]], ["no", "no"])
        result = self.drain(cluster, *words, *AVAILABLE)
        self.assertEqual((result["verdict"], [n[0] for n in result["nodes"]]), ("yes", ["a", "b"]))

    def test_size_adds_only_the_nodes_that_availability_needs(self):
        cluster = zoned_nodes("a1", "b1") + running("web", "a1", "b1", cpu="4")
        words = "size", *self.inputs(cluster), "--survive", "zone"
        self.assertEqual(answer(*words)["added_count"], 2)
        result = answer(*words, *AVAILABLE)
        self.assertEqual(
            (result["verdict"], result["added_count"], result["lower_bound"]), ("yes", 0, 0)
        )
        cluster.append(budget("web", minAvailable=2))
        result = answer("size", *self.inputs(cluster), "--survive", "zone", *AVAILABLE)
        self.assertEqual((result["verdict"], result["added_count"]), ("yes", 2))

    def test_size_headlines_no_count_while_every_loss_fails(self):
        cluster = (
            zoned_nodes("a1", "b1") + running("web", "a1", "b1", cpu="3") + database("a1", "b1")
        )
        text = run("size", *self.inputs(cluster), "--survive", ZONE).stdout
        self.assertRegex(text.splitlines()[0], r"^No: adding these nodes cannot make [^0-9]*$")
        self.assertNotIn("Any plan needs", text)


class OnlyTest(DrainCase):
    def test_only_the_named_workloads_decide_a_loss(self):
        cluster = NODES + in_namespace("data", database("a1")) + running("web", "a1")
        for only, verdict in [
            (["ns/default"], "yes"),
            (["default/web"], "yes"),
            (["ns/data"], "no"),
            (["default/web", "data/db"], "no"),
        ]:
            flags = [word for value in only for word in ("--only", value)]
            self.assertEqual(self.lose(cluster, "a1", *flags)["verdict"], verdict, only)

    def test_the_proposal_can_be_judged_alone(self):
        cluster = NODES + database("a1")
        spread = deployment(pod_spec(topologySpreadConstraints=zone_spread("web")), replicas=3)
        pinned = deployment(pod_spec(nodeSelector={ZONE: "zone-b"}), replicas=2)
        words = "--each", "zone", *AVAILABLE, "--only", "proposal"
        self.assertEqual(self.lose(cluster, *words[:-2], proposal=[spread])["verdict"], "no")
        self.assertEqual(self.lose(cluster, *words, proposal=[spread])["verdict"], "yes")
        self.assertEqual(self.lose(cluster, *words, proposal=[pinned])["verdict"], "no")

    def test_the_other_workloads_still_take_room(self):
        cluster = [node("n", "2")] + pending("big", 1, "2", priority=9) + pending("web", 1)
        self.assertEqual(self.place(cluster, flags=["--only", "default/big"])["verdict"], "yes")
        self.assertEqual(self.place(cluster, flags=["--only", "default/web"])["verdict"], "no")

    def test_competing_with_another_workload_depends_on_order(self):
        cluster = [node("n", "1")] + pending("api", 1) + pending("web", 1)
        for name in "default/api", "default/web":
            self.assertEqual(self.place(cluster, flags=["--only", name])["verdict"], "unknown")

    def test_a_victim_of_the_proposal_counts_only_if_it_is_named(self):
        cluster = [node("n", "1")] + running("low", "n")
        proposal = [
            make("PriorityClass", "high", value=9),
            deployment(pod_spec(priorityClassName="high")),
        ]
        for only, verdict in ("proposal", "yes"), ("default/low", "no"):
            self.assertEqual(
                self.place(cluster, proposal, flags=["--only", only])["verdict"], verdict
            )

    def test_a_doubt_about_another_workload_does_not_count(self):
        cluster = NODES + running("odd", "a1", schedulerName="other") + running("web", "a1")
        self.assertEqual(self.lose(cluster, "a1")["verdict"], "unknown")
        self.assertEqual(self.lose(cluster, "a1", "--only", "default/web")["verdict"], "yes")

    def test_another_workload_s_replacement_may_go_back_to_a_lost_node(self):
        tolerant = running(
            "agent", "a1", tolerations=[{"operator": "Exists", "effect": "NoSchedule"}]
        )
        cluster, only = NODES + tolerant + running("web", "a1"), ("--only", "default/web")
        self.assertEqual(self.lose(cluster, "a1")["verdict"], "unknown")
        self.assertEqual(self.lose(cluster, "a1", *only)["verdict"], "yes")
        self.assertEqual(self.drain(cluster, "a1", *only)["verdict"], "unknown")

    def test_size_and_headroom_judge_only_the_named_workloads(self):
        cluster = [node("n", "2")] + running("web", "n") + pending("huge", 1, "64")
        only = "--only", "default/web"
        for words in ["size"], ["headroom", "--at-least", "1"]:
            verdicts = [answer(*words, *self.inputs(cluster), *f)["verdict"] for f in ((), only)]
            self.assertEqual(verdicts, ["no", "yes"], words)

    def test_bad_flags_are_refused(self):
        inputs = self.inputs(NODES + running("web", "a1"))
        for words, message in [
            (["place", "--only", "ns/defalt"], "names no workload; did you mean ns/default?"),
            (
                ["place", "--only", "everything"],
                "give proposal, ns/NAMESPACE or NAMESPACE/WORKLOAD",
            ),
            (["place", "--only", "proposal"], "needs a proposal"),
            (["lose", "a1", "--require", "some"], "is not one of: all, available"),
            (["size", *AVAILABLE], "--require goes with --survive"),
            (["drain", "a1", "--survive", "zone"], "--survive goes with --consolidate"),
        ]:
            done = run(*words, *inputs)
            self.assertEqual((done.returncode, done.stdout), (2, ""), words)
            self.assertIn(message, done.stderr)
