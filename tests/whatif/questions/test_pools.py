"""Tests that answers name nodes by pool and instance type."""

from support import Case, answer, run
from support.kube import ZONE, deployment, node, pending, pod_spec, running, with_metadata

TYPE = "node.kubernetes.io/instance-type"
EKS = "eks.amazonaws.com/nodegroup"


def pool(name, count, instance_type, cpu="4", key=EKS, **spec):
    labels = {key: name, **({TYPE: instance_type} if instance_type else {})}
    return [
        node(f"ip-{name}-{cpu}-{i}", cpu, {**labels, ZONE: "ab"[i % 2]}, **spec)
        for i in range(count)
    ]


GENERAL = pool("general", 5, "m6i.xlarge")
SPOT = pool("spot", 4, "c6i.large", "2", "karpenter.sh/nodepool")


def cells(text):
    return [[cell.strip() for cell in line.split("  ") if cell] for line in text.splitlines()]


class PoolCase(Case):
    def text(self, cluster, *words, proposal=None):
        return run(*words, *self.inputs(cluster, proposal)).stdout

    def top(self, cluster, *words):
        return answer("top", *words, *self.inputs(cluster))


class IdentityTest(PoolCase):
    def test_each_provider_names_the_pool_in_its_own_way(self):
        labels = [
            {EKS: "p"},
            {"alpha.eksctl.io/nodegroup-name": "p"},
            {"cloud.google.com/gke-nodepool": "p"},
            {"kubernetes.azure.com/agentpool": "p"},
            {"karpenter.sh/nodepool": "p", "kubernetes.azure.com/agentpool": ""},
            {"kops.k8s.io/instancegroup": "p", "pool": "other"},
            {"hypershift.openshift.io/nodePool": "p"},
            {"pool": "p", "node-role.kubernetes.io/control-plane": ""},
        ]
        annotations = [
            {"cluster.x-k8s.io/owner-name": "p"},
            {"machine.openshift.io/machine": "openshift-machine-api/p-x7k2q"},
        ]
        cluster = [node(f"a{i}", labels=each) for i, each in enumerate(labels)]
        cluster += [with_metadata(node(f"b{i}"), annotations=a) for i, a in enumerate(annotations)]
        cluster += [node("y", labels={"node-role.kubernetes.io/control-plane": ""}), node("z")]
        found = [each["pool"] for each in self.top(cluster)["nodes"]]
        self.assertEqual(found, ["p"] * 10 + ["control-plane", None])


class AnswerTest(PoolCase):
    def new_nodes_fix(self, nodes, cpu="3"):
        full = running("old", *(each["metadata"]["name"] for each in nodes), cpu="2")
        fixes = self.why("web", nodes + full + pending("web", 1, cpu))["fixes"]
        return next(fix for fix in fixes if fix["changes"][0]["kind"] == "nodes")

    def test_a_fix_adds_to_a_pool(self):
        fix = self.new_nodes_fix(GENERAL + SPOT)
        self.assertEqual(fix["summary"], "Add 1 m6i.xlarge node to the pool general, in b")
        added = fix["changes"][0]["added"][0]
        self.assertEqual(
            (added["pool"], added["instance_type"], added["like"]),
            ("general", "m6i.xlarge", "ip-general-4-0"),
        )

    def test_an_enlarged_node_has_no_instance_type(self):
        fix = self.new_nodes_fix(GENERAL, "6")
        self.assertEqual(fix["summary"], "Add 1 node with 8 cpu to the pool general, in b")
        self.assertIsNone(fix["changes"][0]["added"][0]["instance_type"])

    def test_the_node_is_named_if_its_pool_is_mixed(self):
        fix = self.new_nodes_fix(pool("mixed", 2, None, "2") + pool("mixed", 2, None))
        self.assertEqual(fix["summary"], "Add 1 node like ip-mixed-4-0 to the pool mixed, in a")

    def test_size_takes_and_names_a_pool(self):
        proposal = [deployment(pod_spec("2"), replicas=15)]
        for name in "spot", "c6i.large", "spot/c6i.large":
            text = self.text(GENERAL + SPOT, "size", "--like", name, proposal=proposal)
            self.assertIn(["1", "c6i.large in spot"], [row[:2] for row in cells(text)])
        mixed = SPOT + pool("spot", 1, "m6i.xlarge")
        self.assertIn(
            "not all alike; choose one, such as spot/c6i.large or spot/m6i.xlarge",
            run("size", "--like", "spot", *self.inputs(mixed, proposal)).stderr,
        )

    def test_many_nodes_are_counted_by_pool(self):
        proposal = [deployment(pod_spec("2"), replicas=14)]
        self.assertIn(
            ["default/web (14 pods)", "5 m6i.xlarge in general, 4 c6i.large in spot"],
            cells(self.text(GENERAL + SPOT, "place", proposal=proposal)),
        )
        more = GENERAL + SPOT + pool("batch", 2, "r6i.2xlarge", "2")
        text = self.text(more, "place", proposal=[deployment(pod_spec("2"), replicas=16)])
        self.assertIn("  5 in general, 4 in spot, 2 in batch\n", text)
        text = self.text(GENERAL + SPOT + pending("web", 1, "3"), "why", "web")
        self.assertRegex(text, r"\n5 m6i.xlarge in general +\d+\n")
        self.assertIn("Does not fit on:\n  4 c6i.large in spot\n", text)

    def test_removed_nodes_are_counted_by_pool(self):
        drain = "drain", "-l", f"{EKS}=general"
        self.assertIn("Yes: 5 m6i.xlarge in general can be", self.text(GENERAL + SPOT, *drain))
        self.assertIn("ip-general-4-4 can be", self.text(GENERAL + SPOT, *drain, "-o", "wide"))
        cluster = [node("a", labels={EKS: "web"}), node("b", labels={EKS: "db"})]
        self.assertIn("\na in web ", self.text(cluster, "lose", "--each", "node"))

    def test_cutting_a_request_by_more_than_half_is_drastic(self):
        for free, order in (5, ["request", "nodes"]), (3, ["nodes", "request"]):
            cluster = [node("a", "10"), *running("old", "a", cpu=str(10 - free))]
            cluster += pending("web", 1, "10")
            fixes = self.why("web", cluster)["fixes"]
            fixes = [fix for fix in fixes if fix["changes"][0]["kind"] in order]
            self.assertEqual([fix["changes"][0]["kind"] for fix in fixes], order)
            self.assertEqual([fix["drastic"] for fix in fixes], [False, free == 3])
        self.assertIn("drastic: it cuts the request by 70%.", self.text(cluster, "why", "web"))

    def test_a_cut_is_measured_from_the_stated_request_if_replicas_share_the_room(self):
        cluster = [node("a", "10"), *running("old", "a", cpu="7"), *pending("web", 2, "10")]
        self.assertIn("drastic: it cuts the request by 85%.", self.text(cluster, "why", "web"))


class TopTest(PoolCase):
    CLUSTER = [*GENERAL, *SPOT, node("lone"), *running("web", "ip-general-4-0", "ip-spot-2-1")]

    def groups(self, *words):
        result = self.top(self.CLUSTER, *words)
        return [(g["value"], g["node_count"], g["requested"]["cpu"]) for g in result["groups"]]

    def test_by_sums_the_nodes_of_each_value(self):
        self.assertEqual(
            self.groups("--by", "pool"), [("general", 5, 1000), ("spot", 4, 1000), (None, 1, 0)]
        )
        self.assertEqual(self.groups("--by", EKS), [("general", 5, 1000), (None, 5, 1000)])
        rows = cells(self.text(self.CLUSTER, "top", "--by", "instance-type"))
        self.assertEqual(
            [row[:3] for row in rows[:5]],
            [
                ["INSTANCE-TYPE", "NODES", "CPU"],
                ["c6i.large", "4", "1/8 12%"],
                ["m6i.xlarge", "5", "1/20 5%"],
                ["(none)", "1", "0/4 0%"],
                ["All", "10", "2/32 6%"],
            ],
        )

    def test_a_selector_limits_the_rows_and_the_total(self):
        selector = "-l", f"{EKS}=general"
        self.assertEqual(self.groups(*selector, "--by", "zone"), [("a", 3, 1000), ("b", 2, 0)])
        result = self.top(self.CLUSTER, *selector)
        self.assertEqual((len(result["nodes"]), result["total"]["allocatable"]["cpu"]), (5, 20000))

    def test_a_label_that_no_node_has_is_an_error(self):
        for words, message in (("--by", "rack"), "no node has"), (("-l", "a=b"), "no node matches"):
            done = run("top", *words, *self.inputs(self.CLUSTER))
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(message, done.stderr)

    def test_rows_name_their_pools(self):
        rows = cells(self.text([node("a", labels={EKS: "web"}), node("b")], "top"))
        self.assertEqual(
            [r[:2] for r in rows[:3]], [["NODE", "POOL"], ["a", "web"], ["b", "(no pool)"]]
        )
        many = pool("web", 20, "m6i.xlarge") + pool("batch", 20, "m6i.xlarge")
        self.assertEqual(
            [row[0] for row in cells(self.text(many, "top"))[:4]],
            ["NODES", "20 m6i.xlarge in batch", "20 m6i.xlarge in web", "All 40"],
        )
