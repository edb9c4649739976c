"""Tests HyperNodes, network topologies and subgroups offline."""

from support import answer, placed, run, unplaced
from support.batch import (
    ASSUME_STOWPLAN,
    EVICTING_ACTIONS,
    BatchConfigCase,
    annotated,
    at,
    count_by_job,
    gang,
    hyper_node,
    job_in,
    network,
    queue,
    rack_of,
    timestamp_at,
    volcano,
    within,
)
from support.kube import REQUIRED, make, node, pod, pod_spec

PLUGIN = "network-topology-aware"
AWARE = volcano("enqueue, allocate", PLUGIN)
DEFAULT = queue("default")


def racks(result, job="g"):
    return {rack_of(at) for task, at in placed(result).items() if f"/{job}-" in task}


def running(name, on, cpu="4", **spec):
    return pod(name, cpu, nodeName=on, schedulerName="volcano", **spec)


def partitioned(total, size, tier, partition_tier, **policy):
    """Returns a Volcano Job whose pods each take a node."""
    policy.update(totalPartitions=total, partitionSize=size, **within(partition_tier))
    task = {"name": "w", "replicas": total * size, "template": {"spec": pod_spec("4")}}
    spec = {"tasks": [{**task, "partitionPolicy": policy}], **within(tier)}
    return {**make("Job", "g", "default", spec=spec), "apiVersion": "batch.volcano.sh/v1alpha1"}


class TopologyTest(BatchConfigCase):
    def plan(self, cluster, *flags, config=AWARE):
        return self.ask("place", [DEFAULT, *cluster], config, *flags)

    def propose(self, cluster, job, command="place"):
        inputs = self.inputs([DEFAULT, *cluster], [job])
        return answer(*command.split(), *inputs, "--config", self.save("v.conf", AWARE))

    def test_a_gang_takes_the_lowest_tier_and_the_tightest_hyper_node(self):
        for size, wanted in (2, {"a2"}), (3, {"b1"}), (4, {"a1"}), (5, {"a1", "a2"}):
            for flags in [], [ASSUME_STOWPLAN]:
                with self.subTest(size=size, flags=flags):
                    members = gang("g", size, "4", group_spec=within(2))
                    result = self.plan([*network(a1=4, a2=2, b1=3), *members], *flags)
                    self.assertEqual((result["verdict"], racks(result)), ("yes", wanted))

    def test_a_refusal_names_the_tier_and_what_the_best_hyper_node_lacks(self):
        cluster = [DEFAULT, *network(a1=2, a2=1), *gang("g", 3, "4", group_spec=within(1))]
        message = (
            "PodGroup default/g must fit in one HyperNode of tier 1 or lower. The best is a1, "
            "which has room for 2 of the 3 members that it needs. Its 2 nodes cannot take "
            "default/g-2: 2 Insufficient cpu."
        )
        result = self.ask("place", cluster, AWARE)
        self.assertEqual((result["verdict"], unplaced(result)["default/g-0"]), ("no", message))
        self.assertEqual(self.ask("why g-0", cluster, AWARE)["message"], message)

    def test_why_offers_only_the_nodes_that_the_topology_allows(self):
        members = gang("g", 2, "4", group_spec=within(1))
        members[1]["spec"]["nodeName"] = "a2-0"
        result = self.ask("why g-1", [DEFAULT, *network(a1=2, a2=2), *members], AWARE)
        self.assertEqual([n["node"] for n in result["nodes"] if not n.get("reasons")], ["a2-1"])

    def test_a_soft_topology_spreads_only_as_far_as_it_must(self):
        soft = {"networkTopology": {"mode": "soft"}}
        cluster = [*network(a1=1, b1=3, c1=2, d1=1), *gang("g", 5, "4", group_spec=soft)]
        result = self.plan(cluster, ASSUME_STOWPLAN)
        self.assertEqual((result["verdict"], racks(result)), ("yes", {"b1", "c1"}))

    def test_volcano_draws_a_member_to_the_others_and_plans_no_further(self):
        soft = {"networkTopology": {"mode": "soft"}}
        cluster = [*network(a1=2, a2=2, b1=2), *gang("g", 5, "2", group_spec=soft)]
        where = sorted(rack_of(at) for at in placed(self.plan(cluster)).values())
        self.assertEqual(where, ["a1"] * 4 + ["a2"])

    def test_volcano_draws_other_pods_to_the_fullest_hyper_node(self):
        cluster = [*network(a1=2, b1=2), running("x", "b1-0"), *gang("g", 1, "1")]
        self.assertEqual(racks(self.plan(cluster)), {"b1"})
        self.assertEqual(racks(self.plan(cluster, ASSUME_STOWPLAN)), {"a1"})
        for arguments in {"hypernode.binpack.normal-pod.enable": False}, {"weight": 0}:
            tiers = [{"plugins": [{"name": PLUGIN, "arguments": arguments}]}]
            config = {"actions": "allocate", "tiers": tiers}
            self.assertEqual(racks(self.plan(cluster, config=config)), {"a1"})

    def test_size_does_not_take_for_granted_that_a_rack_can_grow(self):
        nodes = [node(f"x-{i}", labels={"rack": "x"}) for i in range(2)]
        rack = hyper_node("x", 1, "Node", [{"labelMatch": {"matchLabels": {"rack": "x"}}}])
        soft = {"networkTopology": {"mode": "soft"}}
        for spec, flags, verdict in [
            (within(1), [], "unknown"),
            (within(1), ["--assume=racks"], "yes"),
            (soft, [], "yes"),
        ]:
            cluster = [DEFAULT, *nodes, rack, *gang("g", 3, "4", group_spec=spec)]
            result = self.ask("size", cluster, AWARE, *flags)
            self.assertEqual(result["verdict"], verdict, result)
            self.assertEqual("join the HyperNode x" in str(result), spec is not soft)

    def test_a_search_that_gives_up_is_not_a_no(self):
        # Each node takes two of these members, but the totals leave room for all.
        for sizes, verdict in (2, "no"), (21, "unknown"):
            members = gang("g", 21, "1", group_spec=within(1))
            for number, member in enumerate(members[1:]):
                cpu = f"{1700 + number % sizes}m" if number else "1300m"
                member["spec"]["containers"] = pod_spec(cpu)["containers"]
            result = self.plan([*network(a1=10), *members], ASSUME_STOWPLAN)
            self.assertEqual(result["verdict"], verdict)
        self.assertIn("gave up", result["unknown"][0]["reason"])

    def test_every_kind_of_member_and_of_tier(self):
        nodes = [node(f"{rack}-{i}", labels={"rack": rack}) for rack in "xy" for i in range(2)]
        selectors = [
            [{"exactMatch": {"name": "y-0"}}, {"exactMatch": {"name": "y-1"}}],
            [{"regexMatch": {"pattern": "^y-[0-9]$"}}],
            [{"labelMatch": {"matchLabels": {"rack": "y"}}}],
            [{"labelMatch": {"matchLabels": {"rack": "y"}}}, {"labelMatch": {}}],
        ]
        for members in selectors:
            for limit in {"highestTierAllowed": 0}, {"highestTierName": "rack"}:
                with self.subTest(members=members, limit=limit):
                    cluster = [*nodes, hyper_node("y", 0, "Node", members, tierName="rack")]
                    cluster += gang("g", 2, "4", group_spec={"networkTopology": limit})
                    self.assertEqual(racks(self.plan(cluster)), {"y"})

    def test_a_lost_member_is_replaced_inside_the_domain(self):
        for size, verdict in (3, "yes"), (2, "no"):
            members = gang("g", 3, "4", group_spec=within(1))
            for number in 0, 1:
                members[1 + number]["spec"]["nodeName"] = f"a2-{number}"
            result = self.plan([*network(a1=4, a2=size), *members])
            self.assertEqual(result["verdict"], verdict)
            self.assertLessEqual(racks(result), {"a2"})
        self.assertIn("It runs in a2, which has room for 2", unplaced(result)["default/g-2"])

    def test_members_beyond_the_minimum_stay_inside_too(self):
        cluster = [*network(a1=1, a2=3, b1=2), *gang("g", 4, "4", 1, within(1))]
        result = self.plan(cluster, ASSUME_STOWPLAN)
        self.assertEqual((len(placed(result)), racks(result)), (3, {"a2"}))
        result = self.plan(cluster)
        self.assertEqual(placed(result), {})
        self.assertIn("all the pending members", unplaced(result)["default/g-0"])

    def test_partitions_each_take_a_rack_of_one_block(self):
        cluster = network(a1=3, a2=1, b1=2, b2=2)
        where = placed(self.propose(cluster, partitioned(2, 2, 2, 1)))
        found = [rack_of(where[f"default/g-w-{i}"]) for i in range(4)]
        self.assertIn(found, (["b1", "b1", "b2", "b2"], ["b2", "b2", "b1", "b1"]))
        result = self.propose(cluster[:4] + cluster[8:], partitioned(2, 2, 2, 1))
        self.assertIn("The subgroup of default/g-w-2", unplaced(result)["default/g-w-0"])

    def test_a_partition_beyond_the_minimum_starts_whole_or_not_at_all(self):
        result = self.propose(network(a1=3, a2=2), partitioned(3, 2, 2, 1, minPartitions=1))
        self.assertEqual(len(placed(result)), 4)

    def test_a_subgroup_policy_splits_pods_by_their_labels(self):
        policy = {"name": "p", "subGroupSize": 2, "matchLabelKeys": ["part"], **within(1)}
        members = gang("g", 4, "4", group_spec={"subGroupPolicy": [policy]})
        for number, member in enumerate(members[1:]):
            member["metadata"]["labels"] = {"part": str(number % 2)}
        where = placed(self.plan([*network(a1=3, b1=3), *members]))
        found = [rack_of(where[f"default/g-{i}"]) for i in range(4)]
        self.assertEqual(found[:2], found[2:])

    def test_annotations_give_a_topology_to_a_pod_without_a_group(self):
        notes = {"volcano.sh/network-topology-highest-tier": "1"}
        owner = ("ReplicaSet", "r")
        pods = [annotated(pod(f"g-{i}", "4", owner=owner), **notes) for i in range(2)]
        self.assertEqual(racks(self.plan([*network(a1=1, b1=2), *pods])), {"b1"})

    def test_preemption_frees_the_cheapest_domain(self):
        cluster = [*network(a1=2, a2=2), *gang("g", 2, "4", group_spec=within(1), priority=9)]
        cluster += [running("big-0", "a1-0"), running("big-1", "a1-1"), running("lone-0", "a2-0")]
        config = volcano(EVICTING_ACTIONS, PLUGIN)
        outcome = self.outcome([DEFAULT, *cluster], config, ASSUME_STOWPLAN)
        self.assertEqual(outcome, ({"g": 2}, {"lone": 1}))
        self.assertEqual(self.plan(cluster, config=config)["verdict"], "no")

    def test_reclaim_frees_one_domain(self):
        borrowers = job_in("other", "b", 4, "4")
        for member, name in zip(borrowers[1:], ["a1-0", "a2-0", "a1-1", "a2-1"]):
            member["spec"]["nodeName"] = name
        cluster = [queue("other"), *network(a1=2, a2=2), *borrowers]
        cluster += gang("g", 2, "4", group_spec=within(1))
        config = volcano(EVICTING_ACTIONS, "proportion", PLUGIN)
        result = self.plan(cluster, ASSUME_STOWPLAN, config=config)
        self.assertEqual((len(racks(result)), len(result["evicted"])), (1, 2))
        self.assertEqual(self.plan(cluster, config=config)["verdict"], "unknown")

    def test_a_reservation_holds_one_domain(self):
        cluster = [*network(a1=2, a2=2), running("x-0", "a1-0"), running("y-0", "a2-0", "2")]
        cluster += [running("y-1", "a2-0", "2")]
        cluster += [at(0, obj) for obj in gang("g", 2, "4", group_spec=within(1))]
        cluster += [at(500, obj) for obj in job_in("default", "late", 2, "4")]
        result = self.plan(cluster, ASSUME_STOWPLAN, "--now", timestamp_at(510))
        self.assertEqual(list(placed(result).values()), ["a2-1"])

    def test_without_its_plugin_volcano_ignores_the_topology_and_stowplan_does_not(self):
        cluster = [*network(a1=1, b1=1), *gang("g", 2, "4", group_spec=within(1))]
        result = self.plan(cluster, config=volcano())
        self.assertEqual(result["verdict"], "yes")
        self.assertIn("lacks the plugin network-topology-aware", str(result))
        self.assertEqual(self.plan(cluster, ASSUME_STOWPLAN, config=volcano())["verdict"], "no")

    def test_hyper_nodes_that_are_missing_or_form_no_tree_give_cannot_tell(self):
        members = gang("g", 2, "4", group_spec=within(1))
        result = self.plan([node("a"), node("b"), *members])
        self.assertIn("kubectl get hypernodes.topology.volcano.sh", result["unknown"][0]["reason"])
        both = hyper_node("z", 1, "Node", [{"regexMatch": {"pattern": "-0"}}])
        self.assertEqual(self.plan([*network(a1=1, b1=1), both, *members])["verdict"], "unknown")

    def test_bad_policies_are_errors(self):
        uneven = partitioned(2, 2, 2, 1)
        uneven["spec"]["tasks"][0]["replicas"] = 5
        twice = partitioned(2, 2, 2, 1)
        twice["spec"]["networkTopology"]["highestTierName"] = "rack"
        pattern = hyper_node("h", 1, "Node", [{"regexMatch": {"pattern": "("}}])
        for proposal, text in (uneven, "replicas"), (twice, "only one"), (pattern, "pattern"):
            done = run("place", *self.inputs(network(a1=1), [proposal]))
            self.assertEqual(done.returncode, 2)
            self.assertIn(text, done.stderr)

    def test_a_gang_with_affinity_tries_every_domain(self):
        term = {"labelSelector": {"matchLabels": {"job": "g"}}, "topologyKey": "rack"}
        members = gang("g", 2, "4", affinity={"podAffinity": {REQUIRED: [term]}})
        for member in members[1:]:
            member["metadata"]["labels"] = {"job": "g"}
        nodes = [node(name, labels={"rack": name[0]}) for name in ("a-0", "b-0", "b-1")]
        result = self.plan([*nodes, *members], ASSUME_STOWPLAN)
        self.assertEqual((count_by_job(placed(result)), racks(result)), ({"g": 2}, {"b"}))
        self.assertEqual(self.plan([*nodes, *members])["verdict"], "unknown")
