"""Tests the nodes that Karpenter's NodePools add, and when they add none."""

from support import placed, run
from support.autoscalers import (
    CAPACITY_TYPE,
    POOL,
    TYPE,
    AutoscalerCase,
    added,
    condition,
    node_claim,
    node_class,
    node_pool,
    pool_node,
    requirement,
)
from support.kube import (
    HOST,
    REQUIRED,
    UNREACHABLE,
    ZONE,
    anti_affinity,
    daemon_pod_on,
    deployment,
    pod_spec,
    running,
    uses_claims,
    volume_in,
    zone_spread,
)

FULL = [pool_node("a1"), *running("old", "a1", cpu="3")]
CATEGORY = "karpenter.k8s.aws/instance-category"
CATALOGUE = """name,vcpu,memory_mib,architecture,gpus,price_usd_hour
c6i.2xlarge,8,16384,amd64,0,0.34
m6i.2xlarge,8,32768,amd64,0,0.384
m6g.2xlarge,8,32768,arm64,0,0.308
m6i.4xlarge,16,65536,amd64,0,0.768
"""


def web(replicas=1, cpu="3", **spec):
    return [deployment(pod_spec(cpu, **spec), replicas=replicas)]


def avoiding(key, value):
    term = {"matchExpressions": [requirement(key, value, operator="NotIn")]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


class PoolTest(AutoscalerCase):
    def test_adds_as_many_nodes_as_the_pods_need(self):
        result = self.place([*FULL, node_pool()], web(2))
        self.assertEqual(result["verdict"], "yes")
        self.assertEqual(added(result), [("general", "m4", "zone-a"), ("general", "m4", "zone-b")])
        self.assertEqual(set(placed(result).values()), {n["node"] for n in result["added"]})
        text = run("place", *self.inputs([*FULL, node_pool()], web(2))).stdout
        self.assertIn("Yes: 2 pods placed, once the pool general adds 2 m4.", text)

    def test_adds_none_that_is_not_needed_or_wanted(self):
        self.assertEqual(self.place([*FULL, node_pool()], web(cpu="1"))["added"], [])
        result = self.place([*FULL, node_pool()], web(), flags=["--no-autoscaler"])
        self.assertEqual((result["verdict"], result["added"]), ("no", []))

    def test_the_state_of_the_pool(self):
        unregistered = condition("NodeRegistrationHealthy", "False", "Timeout")
        no_stock = condition("Launched", "False", "InsufficientCapacity")
        for objects, verdict, says in [
            ([node_pool(status=condition("Ready", "False", "NoClass"))], "no", "not Ready (NoC"),
            ([node_pool(replicas=1)], "no", "fixed number"),
            ([node_pool(status=unregistered)], "unknown", "fail to register"),
            ([node_pool(), node_claim(**no_stock)], "unknown", "InsufficientCapacity"),
            ([node_pool(requirement("x", "1", operator="Near"))], "unknown", "Near"),
        ]:
            with self.subTest(says):
                self.assert_answer(self.place([*FULL, *objects], web()), verdict, says)
        cluster = [*FULL, node_pool(status=unregistered)]
        result = self.place(cluster, web(), flags=["--assume", "scale-up"])
        self.assertEqual(result["verdict"], "yes")
        self.assertIn("fail to register", " ".join(result["assumed"]))

    def test_limits_are_charged_capacity(self):
        model = pool_node("a1")
        model["status"]["allocatable"] = {**model["status"]["capacity"], "cpu": "3500m"}
        claim = node_claim(capacity={"cpu": "4"})
        for limits, more, verdict, says in [
            ({"cpu": "8"}, [], "yes", "new-node-1"),
            ({"cpu": "7900m"}, [], "no", "limit of 7900m cpu, of which its nodes have 4"),
            ({"nodes": "1"}, [], "no", "maximum of 1 node"),
            ({"memory": "20Gi"}, [], "unknown", "a type that it does not run"),
            ({"cpu": "8"}, [claim], "unknown", "is starting 1 node"),
        ]:
            with self.subTest(limits):
                cluster = [model, *FULL[1:], node_pool(limits=limits), *more]
                self.assert_answer(self.place(cluster, web()), verdict, says)

    def test_a_limit_that_only_one_batch_fits_depends_on_order(self):
        nodes = [*FULL, pool_node("b1", 8), *running("big", "b1", cpu="8")]
        result = self.place([*nodes, node_pool(limits={"cpu": 20})], web(3, "2500m"))
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))
        result = self.place([*nodes, node_pool(limits={"cpu": 24})], web(3, "2500m"))
        self.assertEqual((result["verdict"], len(result["added"])), ("yes", 1))

    def test_the_heaviest_pool_goes_first(self):
        other = [pool_node("b1", pool="first"), *running("other", "b1", cpu="3"), node_pool()]
        first = node_pool(name="first", weight=1, limits={"cpu": 8})
        result = self.place([*FULL, *other, first], web(2))
        self.assertEqual([pool for pool, _, _ in added(result)], ["first", "general"])

    def test_a_heavier_pool_whose_nodes_never_come_keeps_the_pods(self):
        failing = condition("NodeRegistrationHealthy", "False", "Timeout")
        cluster = [*FULL, node_pool(), node_pool(name="first", weight=1, status=failing)]
        self.assert_answer(self.place(cluster, web()), "unknown", "fail to register")
        self.assert_answer(self.place(cluster, web(nodeSelector={POOL: "general"})), "yes")

    def test_daemon_sets_take_their_room(self):
        cluster = [*FULL, daemon_pod_on("a1"), node_pool(requirement(TYPE, "m4"))]
        self.assert_answer(self.place(cluster, web(cpu="3750m")), "yes")
        self.assert_answer(self.place(cluster, web(cpu="3751m")), "no", "large enough")

    def test_types_that_it_does_not_run(self):
        gpu = {"requests": {"nvidia.com/gpu": "1"}}
        small = requirement("karpenter.k8s.aws/instance-cpu", "6", operator="Lte")
        arm = {"nodeSelector": {"kubernetes.io/arch": "arm64"}}
        labels = {CATEGORY: "m", "karpenter.k8s.aws/instance-cpu": "4", "kubernetes.io/arch": "x"}
        for requirements, proposal, verdict in [
            ([], web(2, "6"), "unknown"),
            ([small], web(cpu="6"), "no"),
            ([], web(**gpu), "unknown"),
            ([requirement(CATEGORY, "c", "m")], web(**gpu), "no"),
            ([], web(**arm), "unknown"),
            ([requirement("kubernetes.io/arch", "x")], web(**arm), "no"),
            ([requirement(TYPE, operator="Exists", minValues=2)], web(), "unknown"),
        ]:
            with self.subTest(requirements=requirements, verdict=verdict):
                cluster = [pool_node("a1", labels=labels), *FULL[1:], node_pool(*requirements)]
                self.assert_answer(self.place(cluster, proposal), verdict)

    def test_pods_that_karpenter_passes_over(self):
        model = pool_node("a1", labels={"by-hand": "yes"}, extra={"example.com/dongle": "1"})
        taints = [{"key": "team", "effect": "NoSchedule"}]
        for pool, spec, verdict, says in [
            (node_pool(), {"nodeSelector": {"by-hand": "yes"}}, "no", "could run on"),
            (node_pool(labels={"by-hand": "yes"}), {"nodeSelector": {"by-hand": "yes"}}, "yes", ""),
            (node_pool(requirement("t", "1", "2")), {"nodeSelector": {"t": "2"}}, "yes", ""),
            (node_pool(), {"affinity": avoiding(HOST, "x")}, "no", "selects by " + HOST),
            (node_pool(taints=taints), {}, "no", "the taint team"),
            (node_pool(), {"requests": {"example.com/dongle": "1"}}, "unknown", "NodeOverlay"),
        ]:
            with self.subTest(spec):
                result = self.place([model, *FULL[1:], pool], web(**spec))
                self.assert_answer(result, verdict, says)

    def test_a_volume_needs_its_zone(self):
        proposal = web(volumes=uses_claims("data"))
        for objects, verdict in [
            ([node_pool(zones="ac")], "yes"),
            ([node_pool(zones="ab")], "no"),
            ([node_pool(zones="ac"), node_class("ab")], "no"),
            ([node_pool(zones=""), node_class("ac")], "yes"),
            ([node_pool(zones="")], "unknown"),
        ]:
            with self.subTest(objects):
                result = self.place([*FULL, *volume_in("zone-c"), *objects], proposal)
                self.assert_answer(result, verdict, "zone-c" if verdict == "yes" else "")

    def test_a_spread_counts_the_zones_that_have_no_node(self):
        proposal = web(3, topologySpreadConstraints=zone_spread("web"))
        result = self.place([*FULL, node_pool(zones="abc")], proposal)
        self.assertEqual([zone for _, _, zone in added(result)], ["zone-a", "zone-b", "zone-c"])
        other = node_pool(name="gpu", zones="c", taints=[{"key": "gpu", "effect": "NoSchedule"}])
        result = self.place([*FULL, node_pool(), other], proposal)
        self.assert_answer(result, "no", "counts zone-c in its spread")

    def test_no_node_helps_a_pod_that_has_used_up_the_zones(self):
        result = self.place([*FULL, node_pool()], web(3, affinity=anti_affinity("web", ZONE)))
        self.assertEqual((result["verdict"], len(result["added"])), ("no", 2))

    def test_a_proposed_pool_replaces_the_dumped_one(self):
        cluster = [*FULL, node_pool(limits={"cpu": 4})]
        self.assert_answer(self.place(cluster, [*web(), node_pool(limits={"cpu": 8})]), "yes")

    def test_a_proposed_pool_or_class_keeps_its_status(self):
        cluster = [*FULL, node_pool(status=condition("Ready", "False", "NoSubnets"))]
        self.assert_answer(self.place(cluster, [*web(), node_pool()]), "no", "NoSubnets")
        proposal = [*web(nodeSelector={ZONE: "zone-b"}), node_class("")]
        self.assert_answer(self.place([*FULL, node_pool(), node_class("a")], proposal), "no")

    def test_a_catalogue_settles_the_types(self):
        flags = ["--node-types", self.save("types.csv", CATALOGUE)]
        amd = requirement("kubernetes.io/arch", "amd64")
        spread = {"topologySpreadConstraints": zone_spread("web")}
        large = {"requests": {"memory": "20Gi"}}
        for objects, proposal, verdict, types in [
            ([node_pool()], web(cpu="6"), "yes", ["m6g.2xlarge"]),
            ([node_pool(amd)], web(cpu="6"), "yes", ["c6i.2xlarge"]),
            ([node_pool(amd)], web(cpu="6", **large), "yes", ["m6i.2xlarge"]),
            ([node_pool(amd)], web(2, cpu="6"), "yes", ["m6i.4xlarge"]),
            ([node_pool(amd)], web(4, "6", **spread), "yes", ["m6i.4xlarge"] * 2),
            ([node_pool(amd)], web(cpu="16"), "no", []),
            ([node_pool(limits={"cpu": 11})], web(cpu="6"), "no", []),
            ([node_pool(name="new", weight=1)], web(cpu="6"), "yes", ["m6g.2xlarge"]),
            (
                [node_pool(amd), node_class("a", kubelet={"systemReserved": {"cpu": "2"}})],
                web(cpu="6"),
                "yes",
                ["m6i.4xlarge"],
            ),
        ]:
            with self.subTest(types):
                result = self.place([*FULL, *objects], proposal, flags=flags)
                self.assertEqual(
                    (result["verdict"], [n[1] for n in added(result)]), (verdict, types)
                )

    def test_min_values_count_only_the_types_within_the_limits(self):
        flags = ["--node-types", self.save("types.csv", CATALOGUE)]
        two = requirement("karpenter.k8s.aws/instance-cpu", operator="Exists", minValues=2)
        for cpu, verdict in [(20, "yes"), (19, "no")]:
            result = self.place([*FULL, node_pool(two, limits={"cpu": cpu})], web(), flags=flags)
            self.assert_answer(result, verdict)

    def test_pods_that_need_each_other_share_a_node_only_if_they_come_together(self):
        flags = ["--node-types", self.save("types.csv", CATALOGUE)]
        beside = {"podAffinity": anti_affinity("db")["podAntiAffinity"]}
        proposal = [*web(cpu="7", affinity=beside), deployment(pod_spec("2"), "db")]
        result = self.place([*FULL, node_pool()], proposal, flags=flags)
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))
        self.assertEqual([name for _, name, _ in added(result)], ["m6i.4xlarge"])


class QuestionsTest(AutoscalerCase):
    TWO = [pool_node("a1"), pool_node("b1"), *running("web", "a1", "b1", cpu="3")]

    def test_why(self):
        result = self.why("web", [*FULL, node_pool()], web())
        self.assertEqual((result["verdict"], len(result["added"])), ("yes", 1))
        result = self.why("web", [*FULL, node_pool(limits={"cpu": 8})], web(2))
        self.assert_answer(result, "no", "limit of 8 cpu")
        self.assert_answer(self.why("web", [*FULL, node_pool()], web(cpu="6")), "unknown")

    def test_headroom_adds_nodes_for_what_is_asked(self):
        cluster = [*self.TWO, node_pool(limits={"cpu": 20})]
        for at_least, verdict, more in [(1, "yes", 1), (3, "yes", 3), (4, "no", 3)]:
            result = self.ask("headroom", cluster, "web", "--at-least", at_least)
            (row,) = result["workloads"]
            self.assertEqual(
                (row["verdict"], row["more"], len(row["added"])), (verdict, more, more)
            )
        self.assertIn("limit of 20 cpu", row["cause"])

    def test_a_drained_or_unreachable_node_still_counts_toward_the_limit(self):
        self.assertEqual(len(self.drain([*self.TWO, node_pool()], "a1")["added"]), 1)
        cluster = [*self.TWO, node_pool(limits={"cpu": 8})]
        self.assert_answer(self.drain(cluster, "a1"), "no", "limit of 8 cpu")
        self.assert_answer(self.lose(cluster, "a1"), "no", "limit of 8 cpu")
        self.assert_answer(self.lose(cluster, "a1", "b1", "--deleted"), "yes")

    def test_what_is_lost_gets_no_new_node(self):
        result = self.lose([*self.TWO, node_pool()], "--each", "zone")
        zones = {case["lost"]: added(case)[0][2] for case in result["cases"]}
        self.assertEqual(zones, {"zone-a": "zone-b", "zone-b": "zone-a"})
        for words in (["--each", "pool"], ["--each", CAPACITY_TYPE], ["-l", POOL + "=general"]):
            self.assert_answer(self.lose([*self.TWO, node_pool()], *words), "no")

    def test_a_zone_takes_the_proposals_new_nodes_with_it(self):
        proposal = web(nodeSelector={ZONE: "zone-b"})
        result = self.lose([*FULL, node_pool()], "--each", "zone", proposal=proposal)
        verdicts = {case["lost"]: case["verdict"] for case in result["cases"]}
        self.assertEqual(verdicts, {"zone-a": "yes", "zone-b": "no"})

    def test_karpenter_cannot_add_its_own_node(self):
        cluster = [*self.TWO, *running("karpenter", "a1", cpu="1"), node_pool()]
        self.assert_answer(self.lose(cluster, "a1"), "yes")
        cluster += running("filler", "b1")
        self.assert_answer(self.lose(cluster, "a1"), "no", "no pod of its autoscaler has a node")

    def test_karpenter_does_not_work_on_an_unreachable_node(self):
        dead = pool_node("b1", taints=[{"key": UNREACHABLE, "effect": "NoSchedule"}])
        result = self.place([*FULL, dead, *running("karpenter", "b1"), node_pool()], web())
        self.assert_answer(result, "unknown", "own pods are failing")

    def test_a_doubt_about_a_replacement_is_no_failure(self):
        failing = condition("NodeRegistrationHealthy", "False", "Timeout")
        for words in ([], ["--require", "available"]):
            cluster = [*self.TWO, *running("one", "a1"), *running("two", "b1")]
            result = self.lose([*cluster, node_pool(status=failing)], "a1", *words)
            self.assert_answer(result, "unknown", "fail to register")

    def test_a_node_that_needs_a_new_one_is_a_wave_of_its_own(self):
        result = self.drain([*self.TWO, node_pool()], "--waves")
        self.assertEqual((result["verdict"], len(result["waves"])), ("yes", 2))
        self.assertEqual(len(result["waves"][0]["added"]), 1)
        self.assert_answer(self.drain([*self.TWO, node_pool(limits={"cpu": 8})], "--waves"), "no")

    def test_every_format_names_the_pool(self):
        flags = self.inputs([*self.TWO, node_pool()])
        for form in ("wide", "markdown", "html"):
            done = run("lose", "a1", "b1", "--deleted", *flags, "-o", form)
            self.assertEqual(done.returncode, 0)
            self.assertIn("the pool general adds 2 ", " ".join(done.stdout.split()))

    def test_searches_for_nodes_add_none(self):
        cluster = [*self.TWO, node_pool()]
        self.assertEqual(self.drain(cluster, "--consolidate")["nodes"], [])
        self.assertEqual(len(self.ask("size", cluster, proposal=web(4))["added"]), 2)
