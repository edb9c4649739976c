"""Tests answers that depend on the order of pods or on ties between nodes.

Such an answer is "cannot tell". Searches (`size`, consolidation and fixes) must instead return a
result that holds in every order.
"""

from support import Case, answer, batch, placed, run
from support.kube import node, pending, pod, pod_spec, running, workload, zone_spread, zoned_nodes

ASSUME_ORDER = "--assume", "order"
PACK = "--profile", "pack"


def sized_deployment(name, replicas, cpu):
    return workload("Deployment", name, replicas, pod_spec(cpu))


def verdict_and_order(result):
    return result["verdict"], result["order_dependent"]


class OrderCase(Case):
    def ask(self, cluster, *words, proposal=None):
        return answer(*words, *self.inputs(cluster, proposal))

    def text_of(self, cluster, *words, proposal=None):
        return " ".join(run(*words, *self.inputs(cluster, proposal)).stdout.split())

    def assert_depends_on_order(self, cluster, *words, proposal=None):
        """Asserts that the answer depends on order, and returns it.

        The answer must show the same plan with and without `--assume order`.
        """
        result = self.ask(cluster, *words, proposal=proposal)
        self.assertEqual(verdict_and_order(result), ("unknown", True))
        self.assertEqual([entry["assume"] for entry in result["unknown"]], ["order"])
        accepted = self.ask(cluster, *words, *ASSUME_ORDER, proposal=proposal)
        self.assertEqual(verdict_and_order(accepted), ("yes", True))
        self.assertEqual(accepted.get("placed"), result.get("placed"))
        return result


class PlaceTest(OrderCase):
    """If the small pods come first, they are spread out and the large pod fits nowhere."""

    nodes = [node("a"), node("b")]
    large, small = sized_deployment("large", 1, "4"), sized_deployment("small", 2, "2")

    def test_a_plan_that_only_some_orders_give_is_shown_and_doubted(self):
        for proposal in [self.large, self.small], [self.small, self.large]:
            for command in "place", "why":
                result = self.assert_depends_on_order(self.nodes, command, proposal=proposal)
                self.assertEqual((len(placed(result)), result["unplaced"]), (3, []))
            said = self.text_of(self.nodes, "place", proposal=proposal)
            self.assertIn("order of scheduling. In some orders, 3 pods placed.", said)
            self.assertIn("--assume order", said)

    def test_the_page_shows_the_doubt(self):
        page = self.text_of(self.nodes, "place", "-o", "html", proposal=[self.small, self.large])
        self.assertIn("<title>stowplan: Cannot tell: it depends on the order", page)

    def test_an_answer_stays_no_if_every_order_fails(self):
        for more in sized_deployment("huge", 1, "5"), sized_deployment("extra", 1, "1"):
            result = self.ask(self.nodes, "place", proposal=[self.large, self.small, more])
            self.assertEqual(verdict_and_order(result), ("no", False))
        thirds = [sized_deployment("one", 2, "2500m"), sized_deployment("other", 1, "2")]
        self.assertEqual(
            verdict_and_order(self.ask(self.nodes, "place", proposal=thirds)), ("no", False)
        )

    def test_a_rollout_frees_capacity_only_if_it_comes_first(self):
        old = sized_deployment("web", 1, "2")
        cluster = [node("a"), old, *running("web", "a", cpu="2")]
        new = workload("Deployment", "web", 1, pod_spec("2", image="app:2"))
        self.assert_depends_on_order(
            cluster, "place", proposal=[sized_deployment("api", 1, "2"), new]
        )

    def test_many_replicas_may_all_come_before_another_workload(self):
        nodes = [node(f"n{i}") for i in range(200)]
        proposal = [sized_deployment("large", 1, "4"), sized_deployment("small", 400, "100m")]
        self.assert_depends_on_order(nodes, "place", proposal=proposal)

    def test_the_order_of_unrelated_pending_pods_does_not_affect_a_proposal(self):
        waiting = [batch.at(0, pod("large", "4"))]
        waiting += [batch.at(1, task) for task in pending("small", 2, "2")]
        cluster = self.nodes + [node("c", "1", {"pool": "own"})] + waiting
        apart = workload("Deployment", "web", 1, pod_spec(nodeSelector={"pool": "own"}))
        self.assertEqual(verdict_and_order(self.ask(cluster, "place")), ("unknown", True))
        self.assertEqual(
            verdict_and_order(self.ask(cluster, "place", proposal=[apart])), ("yes", False)
        )

    def test_under_pack_only_the_arrival_of_workloads_varies(self):
        sizes = {"a": "3", "b": "1", "c": "2", "d": "2"}
        cluster = self.nodes + [batch.at(0, pod(name, cpu)) for name, cpu in sizes.items()]
        self.assertEqual(verdict_and_order(self.ask(cluster, "place", *PACK)), ("yes", False))
        proposal = [sized_deployment(name, 1, cpu) for name, cpu in sizes.items()]
        self.assert_depends_on_order(self.nodes, "place", *PACK, proposal=proposal)
        result = self.ask(self.nodes, "size", *PACK, proposal=proposal)
        self.assertEqual((*verdict_and_order(result), result["added_count"]), ("yes", False, 0))


class MoveTest(OrderCase):
    def tight(self, *apps):
        """Returns a cluster where the large pod fits only on b, which the small pod also
        prefers.
        """
        cluster = zoned_nodes("a") + zoned_nodes("b", cpu="3") + zoned_nodes("c", cpu="1")
        return cluster + running(apps[0], "a", cpu="3") + running(apps[1], "a", cpu="1")

    def test_a_drain_and_a_loss_are_doubted_whichever_pod_is_first(self):
        for cluster in self.tight("first", "second"), self.tight("second", "first"):
            self.assertEqual(len(self.assert_depends_on_order(cluster, "drain", "a")["placed"]), 2)
            for flags in [], ["--deleted"]:
                (case,) = self.assert_depends_on_order(cluster, "lose", "a", *flags)["cases"]
                self.assertEqual(
                    (*verdict_and_order(case), len(case["placed"])), ("unknown", True, 2)
                )
            cases = self.assert_depends_on_order(cluster, "lose", "--each", "node")["cases"]
            self.assertEqual([case["verdict"] for case in cases], ["unknown", "yes", "yes"])
            said = self.text_of(cluster, "lose", "--each", "node")
            self.assertIn("depends on order in 1 of 3 cases", said)

    def test_where_a_pending_pod_goes_may_decide_a_loss(self):
        cluster = zoned_nodes("a", "b") + [pod("bare")]
        for name in "ab":
            (case,) = self.assert_depends_on_order(cluster, "lose", name)["cases"]
            self.assertEqual((*verdict_and_order(case), case["unplaced"]), ("unknown", True, []))
        self.assertEqual(verdict_and_order(self.ask(cluster, "lose", "a", "b")), ("no", False))

    def test_a_no_says_if_deleting_the_nodes_would_make_it_a_yes(self):
        database = pod("db-0", "3", owner=("StatefulSet", "db"), nodeName="a")
        cluster = zoned_nodes("a", "b") + [database]
        for words in ["lose", "a"], ["lose", "--each", "zone"], ["size", "--survive", "node"]:
            result = self.ask(cluster, *words)
            self.assertEqual((result["verdict"], result["yes_if_deleted"]), ("no", True))
            self.assertIn("the answer is yes: add --deleted", self.text_of(cluster, *words))
            result = self.ask(cluster, *words, "--deleted")
            self.assertEqual((result["verdict"], result["yes_if_deleted"]), ("yes", False))
        cluster += running("web", "b", cpu="2")
        self.assertFalse(self.ask(cluster, "lose", "a")["yes_if_deleted"])
        self.assertIn(
            "It then takes 1 more node.", self.text_of(cluster, "size", "--survive", "node")
        )

    def test_a_pod_that_cannot_be_evicted_is_not_also_reported_as_lost(self):
        cluster = zoned_nodes("a", "b") + [pod("bare", nodeName="a")]
        said = self.text_of(cluster, "drain", "a")
        self.assertIn("a cannot be drained: 1 pod cannot be evicted.", said)
        self.assertNotIn("will not come back", said)
        said = self.text_of(cluster, "drain", "a", "--force")
        self.assertIn("a can be drained: 1 pod will not come back.", said)


class HeadroomTest(OrderCase):
    """A pending pod takes half of either node, and the workload can use only one of them."""

    def test_a_varying_count_matters_only_if_it_may_fall_below_the_target(self):
        for mine, other in ("a", "b"), ("b", "a"):
            cluster = [node(mine, labels={"disk": "ssd"}), node(other), pod("waiting", "2")]
            cluster += running("web", mine, nodeSelector={"disk": "ssd"})
            cluster += running("old", other)
            result = self.ask(cluster, "headroom", "web")
            self.assertEqual(
                (*verdict_and_order(result), result["workloads"][0]["least"]), ("yes", False, 1)
            )
            (row,) = self.assert_depends_on_order(cluster, "headroom", "web", "--at-least=2")[
                "workloads"
            ]
            self.assertEqual(
                (*verdict_and_order(row), row["more"], row["least"]), ("unknown", True, 3, 1)
            )
            result = self.ask(cluster, "headroom", "web", "--at-least=4")
            self.assertEqual(verdict_and_order(result), ("no", False))
            rows = self.assert_depends_on_order(cluster, "headroom", "--at-least=3")["workloads"]
            self.assertEqual([row["verdict"] for row in rows], ["yes", "unknown"])

    def test_a_spread_that_fills_every_zone_does_not_vary(self):
        spread = running("web", "a", topologySpreadConstraints=zone_spread("web"))
        (row,) = self.ask(zoned_nodes("a", "b") + spread, "headroom", "web")["workloads"]
        self.assertEqual((*verdict_and_order(row), row["more"], row["least"]), ("yes", False, 7, 7))


class SearchTest(OrderCase):
    def test_size_adds_nodes_until_no_order_fails(self):
        proposal = [sized_deployment("large", 1, "4"), sized_deployment("small", 2, "2")]
        for count, in_every_order, in_best_order in (1, 2, 1), (2, 1, 0):
            cluster = [node(f"n{i}") for i in range(count)]
            result = self.ask(cluster, "size", proposal=proposal)
            self.assertEqual(
                (*verdict_and_order(result), result["added_count"]), ("yes", False, in_every_order)
            )
            result = self.ask(cluster, "size", *ASSUME_ORDER, proposal=proposal)
            self.assertEqual(
                (*verdict_and_order(result), result["added_count"]), ("yes", True, in_best_order)
            )
            said = self.text_of(cluster, "size", proposal=proposal)
            self.assertIn(f"With --assume order, {in_best_order} would be enough.", said)

    def test_size_survives_in_every_order(self):
        cluster = zoned_nodes("a") + zoned_nodes("b", cpu="3") + zoned_nodes("c", cpu="1")
        cluster += running("large", "a", cpu="3") + running("small", "a")
        result = self.ask(cluster, "size", "--survive", "node")
        self.assertEqual((*verdict_and_order(result), result["added_count"]), ("yes", False, 1))

    def test_a_node_that_only_some_orders_drain_is_in_no_plan(self):
        cluster = zoned_nodes("a") + zoned_nodes("b", cpu="3") + zoned_nodes("c", cpu="1")
        cluster += running("large", "a", cpu="3") + running("small", "a")
        self.assertEqual(self.ask(cluster, "drain", "a", "--consolidate")["nodes"], [])
        self.assertEqual(
            self.ask(cluster, "drain", "a", "--consolidate", *ASSUME_ORDER)["nodes"], ["a"]
        )
        result = self.assert_depends_on_order(cluster, "drain", "a", "--waves")
        self.assertEqual(result["waves"], [])
        self.assertEqual(
            [verdict_and_order(stuck) for stuck in result["stuck"]], [("unknown", True)]
        )

    def test_a_consolidation_holds_wherever_the_pending_pods_go(self):
        cluster = zoned_nodes("a", "b", "c") + [pod("bare")]
        self.assertEqual(self.ask(cluster, "drain", "--consolidate")["nodes"], [])
        self.assertEqual(
            self.ask(cluster, "drain", "--consolidate", *ASSUME_ORDER)["nodes"], ["b", "c"]
        )

    def test_a_fix_is_strengthened_or_omitted_so_that_it_holds_in_every_order(self):
        """If the other pod comes first, it takes a part of either node."""
        cluster = [node("a"), node("b", "3"), batch.at(0, pod("web", "5"))]
        cluster.append(batch.at(1, pod("other", "2")))
        fixes = self.why("web", cluster)["fixes"]
        self.assertEqual(fixes[0]["summary"], "Request 3 cpu, not 5")
        self.assertEqual({fix["order_dependent"] for fix in fixes}, {False})
        fix = self.ask(cluster, "why", "web", *ASSUME_ORDER)["fixes"][0]
        self.assertEqual((fix["summary"], fix["order_dependent"]), ("Request 4 cpu, not 5", True))
