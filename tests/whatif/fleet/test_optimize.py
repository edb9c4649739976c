"""Tests `optimize`. STOWPLAN_SEEDS sets the number of random clusters."""

import random

from support import Case, answer, first_seeds, run
from support.fleets import INSTANCE_TYPE, priced_cluster
from support.kube import (
    HOST,
    ZONE,
    anti_affinity,
    budget,
    make,
    node,
    owner_kind,
    pod,
    running,
    volume_in,
    with_metadata,
    zoned_nodes,
)
from support.mock_case import MockCase
from support.plan_checker import PlanChecker, with_new_nodes

CATALOGUE = """\
name,vcpu,memory_mib,architecture,price_usd_hour,spot_price_usd_hour
m6i.large,2,8192,amd64,1,
m6i.xlarge,4,16384,amd64,2,0.5
m6i.2xlarge,8,32768,amd64,3.5,
m6i.4xlarge,16,65536,amd64,8,
m6g.4xlarge,16,65536,arm64,0.1,
m4.4xlarge,16,65536,amd64,0.1,
t7.4xlarge,16,65536,amd64,0.1,
"""
CORES = {"large": 2, "xlarge": 4, "2xlarge": 8, "4xlarge": 16}
GPU = "nvidia.com/gpu"
AUTOSCALER = "cluster-autoscaler.kubernetes.io/"


def machine(name, size, **labels):
    labels = {INSTANCE_TYPE: f"m6i.{size}", "pool": "main", **labels}
    return node(name, str(CORES[size]), labels, {"memory": f"{4 * CORES[size]}Gi"})


def reasons(result):
    return {entry["node"]: entry["reason"] for entry in result["kept"]}


class OptimizeTest(Case):
    def optimize(self, objects, *flags):
        return answer("optimize", *flags, *self.inputs(objects))

    def priced(self, objects, *flags):
        return self.optimize(objects, "--node-types", self.save("types.csv", CATALOGUE), *flags)

    def test_without_prices_it_counts_nodes(self):
        result = self.optimize([node(name) for name in "abc"] + running("web", *"aab"))
        self.assertEqual(
            [result[key] for key in ("verdict", "price_before", "price", "price_lower_bound")],
            ["yes", 3, 1, 1],
        )
        self.assertEqual(result["moves"], [{"task": "default/web-1-2", "from": "b", "node": "a"}])
        self.assertEqual(result["cordoned"], ["b", "c"])
        full = self.optimize([node("a"), node("b")] + running("web", *"ab", cpu="3"))
        self.assertEqual((full["verdict"], full["steps"], len(full["kept"])), ("no", [], 2))

    def test_nodes_are_swapped_merged_and_split(self):
        for nodes, pods, wanted in (
            ([machine("a", "4xlarge")], "aaa", ["m6i.xlarge"]),
            ([machine(name, "xlarge") for name in "ab"], "aaabbbb", ["m6i.2xlarge"]),
            ([machine("a", "4xlarge")], "a" * 10, ["m6i.2xlarge", "m6i.xlarge"]),
        ):
            result = self.priced(nodes + running("web", *pods))
            self.assertEqual(sorted(entry["type"] for entry in result["added"]), wanted)
            self.assertEqual(len(result["removed"]), len(nodes))
            self.assertEqual([pool["price"] for pool in result["pools"]], [result["price"]])

    def test_a_new_node_reserves_as_much_as_those_of_its_pool(self):
        small = node("a", "13", {INSTANCE_TYPE: "m6i.4xlarge"}, {"memory": "64Gi", "pods": "20"})
        (added,) = self.priced([small] + running("web", *"aaa"))["added"]
        self.assertEqual(
            (added["type"], added["resources"]["cpu"], added["resources"]["pods"]),
            ("m6i.2xlarge", 7910 - 2890, 20),
        )

    def test_a_missing_spot_price_is_said(self):
        spot = {"karpenter.sh/capacity-type": "spot"}
        result = self.priced([machine("a", "4xlarge", **spot)] + running("web", "a"))
        self.assertEqual((result["price_before"], result["price"]), (8, 0.5))
        self.assertIn("no spot price", " ".join(result["assumed"]))

    def test_each_node_says_why_it_stays(self):
        def noted(obj, key, value):
            return with_metadata(obj, annotations={key: value})

        objects = [
            noted(node("a"), "karpenter.sh/do-not-disrupt", "true"),
            noted(node("b"), AUTOSCALER + "scale-down-disabled", "true"),
            node("c", labels={"node-role.kubernetes.io/control-plane": ""}),
            *(node(name) for name in "defghi"),
            noted(running("one", "d")[0], "karpenter.sh/do-not-disrupt", "true"),
            noted(running("two", "e")[0], AUTOSCALER + "safe-to-evict", "false"),
            noted(running("three", "f")[0], "karpenter.sh/do-not-disrupt", "1h"),
            pod("bare", nodeName="g"),
            *running("guarded", "h"),
            budget("guarded", 0, minAvailable=1),
            noted(running("free", "i")[0], AUTOSCALER + "safe-to-evict", "true"),
        ]
        said = reasons(self.optimize(objects))
        words = "not-disrupt down-disabled control one-1-0 safe-to three-1-0 bare guarded".split()
        self.assertEqual(sorted(said), list("abcdefgh"))
        for name, word in zip("abcdefgh", words):
            self.assertIn(word, said[name])
        self.assertEqual(answer("drain", "--consolidate", *self.inputs(objects))["nodes"], ["i"])

    def test_a_pod_keeps_its_platform(self):
        def removed(first, second, **spec):
            nodes = [node("a", "2", first, {GPU: "4"}), node("b", "8", second, {GPU: "4"})]
            pods = running("one", "a", **spec) + running("two", *"bbb")
            return self.optimize(nodes + pods)["removed"]

        for key, first, second in (
            ("kubernetes.io/arch", "amd64", "arm64"),
            ("kubernetes.io/os", "linux", "windows"),
            ("karpenter.sh/capacity-type", "on-demand", "spot"),
            (GPU + ".product", "A100", "T4"),
            (INSTANCE_TYPE, "p4d.24xlarge", "g4dn.12xlarge"),
        ):
            with self.subTest(key):
                self.assertEqual(removed({key: first}, {key: second}, requests={GPU: "1"}), [])
                self.assertEqual(removed({key: first}, {key: first}, requests={GPU: "1"}), ["a"])
        self.assertEqual(removed({GPU + ".product": "A100"}, {GPU + ".product": "T4"}), ["a"])
        pool, spot = {"karpenter.sh/nodepool": "main"}, {"karpenter.sh/capacity-type": "spot"}
        self.assertEqual(removed(spot, {}), ["a"])
        self.assertEqual(removed(pool, {**pool, **spot}), ["a"])

    def test_data_and_work_are_not_destroyed(self):
        volume, claim = volume_in("a")
        volume["spec"]["claimRef"] = {"namespace": "default", "name": "data"}
        (term,) = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
        term["matchExpressions"][0]["key"] = HOST
        disk = [{"name": "data", "hostPath": {"path": "/data"}}]
        safe = {AUTOSCALER + "safe-to-evict": "true"}
        objects = [
            *(node(name) for name in "abce"),
            node("d", labels={"karpenter.sh/capacity-type": "reserved"}),
            volume,
            claim,
            *running("store", "b", volumes=disk),
            pod("train", owner=("Job", "train"), nodeName="c"),
            with_metadata(running("free", "e", volumes=disk)[0], annotations=safe),
        ]
        said = reasons(self.optimize(objects))
        self.assertEqual(sorted(said), list("abcd"))
        for name, word in zip("abcd", ("local volume pv", "hostPath", "the work", "reserved")):
            self.assertIn(word, said[name])

    def test_a_workload_that_a_step_takes_down_is_named(self):
        objects = [node("a"), node("b", "8"), *running("web", *"aa"), *running("db", *"bbbbb")]
        (step,) = self.optimize(objects)["steps"]
        self.assertEqual([row["workload"] for row in step["workloads"]], ["default/web"])
        self.assertRegex(run("optimize", *self.inputs(objects)).stdout, "default/web +goes down")

    def test_a_node_pool_sets_the_types_and_a_limit(self):
        def plan(**spec):
            needs = [{"key": INSTANCE_TYPE, "operator": "NotIn", "values": ["m4.4xlarge"]}]
            pool = {
                "apiVersion": "karpenter.sh/v1",
                "kind": "NodePool",
                "metadata": {"name": "main"},
                "spec": {"template": {"spec": {"requirements": needs}}, **spec},
            }
            member = machine("a", "4xlarge", **{"karpenter.sh/nodepool": "main"})
            return self.priced([pool, member] + running("web", "a"))

        self.assertEqual([entry["type"] for entry in plan()["added"]], ["t7.4xlarge"])
        self.assertIn("limit", reasons(plan(limits={"cpu": "17"}))["a"])

    def test_a_node_group_keeps_its_minimum(self):
        status = "autoscalerStatus: Running\nnodeGroups:\n- name: main\n  health: {minSize: 2, maxSize: 5}\n"
        config = make(
            "ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": status}
        )
        nodes = [node(name, labels={"eks.amazonaws.com/nodegroup": "main"}) for name in "abc"]
        result = self.optimize([config, *nodes, *running("web", *"bc")])
        self.assertEqual(result["removed"], ["a"])
        self.assertIn("minimum of 2 nodes", reasons(result)["b"])

    def test_a_doubt_keeps_only_its_own_node(self):
        odd = pod("odd", owner=("ReplicaSet", "odd"), nodeName="a", schedulerName="other")
        objects = [node("a"), node("b"), odd, *running("web", *"bb")]
        result = self.optimize(objects)
        self.assertEqual((result["verdict"], result["removed"]), ("yes", ["b"]))
        self.assertIn("--assume scheduler", reasons(result)["a"])
        self.assertEqual(self.optimize(objects, "--max-moves", "1")["verdict"], "unknown")
        result = self.optimize(objects, "--max-moves", "1", "--assume", "scheduler")
        self.assertEqual((result["verdict"], result["removed"]), ("yes", ["a"]))

    def test_moves_can_be_limited(self):
        objects = [node(name, "8") for name in "abc"] + running("web", *"aaabbc")
        for most, removed in ("0", []), ("1", ["c"]), ("3", ["b", "c"]):
            result = self.optimize(objects, "--max-moves", most)
            self.assertEqual(sorted(result["removed"]), removed)

    def test_the_new_fleet_can_survive_a_loss(self):
        objects = zoned_nodes("a1", "a2", "b1", "b2") + running("web", "a1", "a2", "b1", "b2")
        self.assertEqual(self.optimize(objects)["price"], 1)
        result = self.optimize(objects, "--survive", "zone")
        self.assertEqual((result["verdict"], result["price"]), ("yes", 2))
        self.assertEqual([case["verdict"] for case in result["cases"]], ["yes", "yes"])

    def test_a_waiting_pod_does_not_take_the_room_of_a_new_node(self):
        apart = running("db", "a", affinity=anti_affinity("db"))
        waiting = pod("late", "1500m", labels={"app": "db"})
        result = self.priced([machine("a", "4xlarge"), *apart, waiting])
        self.assertEqual((result["verdict"], result["added"]), ("no", []))

    def test_reports_show_the_cost_by_pool_and_the_commands(self):
        words = "optimize", "--node-types", self.save("types.csv", CATALOGUE)
        inputs = self.inputs([machine("a", "4xlarge", **{ZONE: "east"})] + running("web", "a"))
        for output in "table", "markdown", "html":
            done = run(*words, "-o", output, *inputs)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            for text in "price before", "to main in east", "kubectl cordon a":
                self.assertIn(text, done.stdout.lower())

    def carry_out(self, objects, result, rng):
        """Makes the steps with a scheduler that picks any node that fits."""
        checker = PlanChecker(with_new_nodes(objects, result["added"]))
        checker.closed = {*result["cordoned"], *(entry["node"] for entry in result["added"])}
        for step in result["steps"]:
            checker.closed -= {step["add"], step["uncordon"]}
            checker.where.update(dict.fromkeys(step["evict"]))
            for task in rng.sample(step["evict"], len(step["evict"])):
                nodes = [name for name in checker.nodes if checker.fits(checker.pods[task], name)]
                self.assertTrue(nodes, task)
                checker.where[task] = rng.choice(nodes)
            for name in step["remove"]:
                self.assertEqual([owner_kind(task) for task in checker.on(name)], ["DaemonSet"])
                del checker.nodes[name]
        self.assertEqual(checker.closed, set(result["removed"]))
        return checker.nodes.values()

    def test_plans_for_random_clusters_hold_whichever_nodes_are_picked(self):
        savings = 0
        for seed in first_seeds(12):
            with self.subTest(seed=seed):
                objects, types = priced_cluster(seed)
                result = self.optimize(objects, "--node-types", self.save("types.json", types))
                prices = {each["name"]: each["price"] for each in types["types"]}
                for turn in range(10):
                    nodes = self.carry_out(objects, result, random.Random(turn))
                price = sum(prices["c" + cores_of(each)] for each in nodes)
                self.assertAlmostEqual(price, result["price"])
                self.assertEqual(result["verdict"] == "yes", price < result["price_before"] - 1e-6)
                savings += result["verdict"] == "yes"
        self.assertGreater(savings, len(first_seeds(12)) / 2)


class LiveTest(MockCase):
    def test_the_commands_go_to_the_cluster_that_was_read(self):
        for obj in node("a"), node("b"), *running("web", *"abb"):
            self.api.put(obj)
        result = answer("optimize", "--kubeconfig", self.kubeconfig)
        script = " ".join(result["first_commands"] + result["steps"][0]["commands"])
        self.assertEqual(script.count("kubectl "), 4)
        self.assertEqual(script.count(f"kubectl --kubeconfig {self.kubeconfig} "), 4)


def cores_of(each):
    return each["status"]["allocatable"]["cpu"].removesuffix("000m")
