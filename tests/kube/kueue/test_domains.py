"""Tests the topology domains that Kueue gives to a job."""

import random
from collections import Counter

from support import first_seeds, placed, unplaced
from support.kube import HOST, node, pod, pod_spec
from support.kueue import (
    PREFIX,
    KueueCase,
    admitted,
    flavor,
    in_domains,
    job,
    kueue,
    queue,
    started,
)
from support.operators import custom

RACK, BLOCK = {"required-topology": "rack"}, {"required-topology": "block"}


def topology(*labels):
    levels = [{"nodeLabel": label} for label in labels]
    return [kueue("Topology", "net", spec={"levels": levels}), flavor("net", topologyName="net")]


NET = topology("block", "rack", HOST)


def hosts(**cpus):
    """Returns nodes whose names are their block, their rack and a number, such as ax1."""
    return [node(n, str(cpu), {"block": n[0], "rack": n[1]}) for n, cpu in cpus.items()]


class DomainTest(KueueCase):
    def spread(self, nodes, pods, asks, net=NET):
        result = self.admit(net + queue("q", {"net": 99}), [job("j", "q", pods, asks=asks)], nodes)
        self.assertEqual(result["verdict"], "yes" if result["placed"] else "no")
        return Counter(placed(result).values())

    def test_the_domains_that_kueue_chooses(self):
        nodes = hosts(ax1=1, ay1=1, ay2=1, ay3=1, bx1=4, by1=2)
        slices = {**BLOCK, "slice-required-topology": "rack", "slice-size": "2"}
        for name, pods, asks, want in [
            ("the tightest rack", 2, RACK, {"by1": 2}),
            ("a rack of several hosts", 3, RACK, {"ay1": 1, "ay2": 1, "ay3": 1}),
            ("racks of one name in two blocks differ", 5, RACK, {}),
            ("the roomiest first, and the tightest last", 5, BLOCK, {"bx1": 4, "by1": 1}),
            ("a preference widens", 6, {"preferred-topology": "rack"}, {"bx1": 4, "by1": 2}),
            (
                "and then spreads",
                7,
                {"preferred-topology": "rack"},
                {"bx1": 4, "ay1": 1, "ay2": 1, "ay3": 1},
            ),
            ("all must fit", 11, {"preferred-topology": "rack"}, {}),
            ("unconstrained takes the tightest host", 2, None, {"by1": 2}),
            ("or the fullest hosts", 5, None, {"ax1": 1, "ay1": 1, "ay2": 1, "ay3": 1, "by1": 1}),
            ("a block that lacks whole slices", 4, slices, {"bx1": 4}),
            ("a level that the topology lacks", 1, {"required-topology": "row"}, {}),
        ]:
            with self.subTest(name):
                self.assertEqual(self.spread(nodes, pods, asks), want)

    def test_only_nodes_that_the_pods_can_use_count(self):
        nodes = hosts(ax1=2, ay1=3, az1=4, bx1=9)
        nodes[0]["spec"]["unschedulable"] = True
        nodes[1]["spec"]["taints"] = [{"key": "busy", "effect": "NoSchedule"}]
        self.assertEqual(self.spread(nodes + [pod("p", "3", nodeName="az1")], 2, RACK), {"bx1": 2})

    def test_without_a_level_for_hosts_kueue_adds_up_room_that_no_pod_can_use(self):
        objects = topology("block", "rack") + queue("q", {"net": 99})
        result = self.admit(objects, [job("j", "q", 1, "2", asks=RACK)], hosts(ax1=1, ax2=1, ay1=8))
        self.assertIn("Insufficient cpu", unplaced(result)["default/j-0"])

    def test_a_job_that_lacks_a_domain_tries_the_next_flavor(self):
        flavors = [flavor(b, topologyName="net", nodeLabels={"block": b}) for b in "ab"]
        objects = NET + flavors + queue("q", {"a": 9, "b": 9})
        result = self.admit(objects, [job("j", "q", 2, asks=RACK)], hosts(ax1=1, bx1=2))
        self.assertEqual(set(placed(result).values()), {"bx1"})

    def test_a_leader_shares_the_rack_of_its_workers(self):
        asks = {PREFIX + "podset-required-topology": "rack", PREFIX + "podset-group-name": "g"}
        template = {"metadata": {"annotations": asks}, "spec": pod_spec()}
        group = {"size": 3, "leaderTemplate": template, "workerTemplate": template}
        labels = {PREFIX + "queue-name": "q"}
        wanted = custom(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            "s",
            labels,
            leaderWorkerTemplate=group,
        )
        result = self.admit(
            NET + queue("q", {"net": 99}), [wanted], hosts(ax1=2, ay1=1, bx1=2, bx2=1)
        )
        self.assertEqual(Counter(placed(result).values()), {"bx1": 2, "bx2": 1})

    def test_preemption_frees_a_domain(self):
        low = admitted("low", "q", 2, -1, on="ax1", of="net")
        low[1]["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"] = {
            "levels": [HOST]
        }
        objects = (
            NET + low + queue("q", {"net": 99}, preemption={"withinClusterQueue": "LowerPriority"})
        )
        nodes = hosts(ax1=3, ay1=1)
        result = self.admit(objects, [job("j", "q", 3, asks=RACK)], nodes)
        self.assertEqual((started(result), len(result["evicted"])), ({"j"}, 1))

    def test_preemption_takes_the_victims_that_a_plain_search_finds(self):
        preempts = queue("q", {"net": 99}, preemption={"withinClusterQueue": "LowerPriority"})
        for seed in first_seeds(10):
            dice = random.Random(seed)
            names = [f"{b}{r}{n}" for b in "ab" for r in "xy" for n in "12"]
            homes, size = dice.sample(names * 2, 15), dice.randint(2, 4)
            objects = NET + preempts
            for i, on in enumerate(homes):
                objects += in_domains(f"r{i}", "q", [on], {"required": "rack"}, second=59 - i)

            def fits(gone):
                used = Counter(on[:2] for i, on in enumerate(homes) if i not in gone)
                return any(4 - used[name[:2]] >= size for name in names)

            want = next(set(range(n)) for n in range(16) if fits(range(n)))
            for i in sorted(want, reverse=True):
                want -= {i} if fits(want - {i}) else set()
            nodes = hosts(**dict.fromkeys(names, 2))
            result = self.admit(objects, [job("j", "q", size, asks=RACK)], nodes)
            got = {entry["task"] for entry in result["evicted"]}
            self.assertEqual(got, {f"default/r{i}-0" for i in want}, f"seed {seed}")

    def test_jobs_get_the_tightest_rack_that_a_plain_search_finds(self):
        for seed in first_seeds(15):
            dice = random.Random(seed)
            cpus = {f"{b}{r}{n}": dice.randint(0, 4) for b in "ab" for r in "xy" for n in "12"}
            sizes = [dice.randint(1, 6) for _ in range(4)]
            jobs = [job(f"j{i}", "q", size, asks=RACK) for i, size in enumerate(sizes)]
            where = placed(self.admit(NET + queue("q", {"net": 99}), jobs, hosts(**cpus)))
            room = Counter()
            for name, cpu in cpus.items():
                room[name[:2]] += cpu
            for i, size in enumerate(sizes):
                rack = min(
                    ((free, r) for r, free in room.items() if free >= size), default=(0, None)
                )[1]
                got = [where.get(f"default/j{i}-{n}", "")[:2] or None for n in range(size)]
                self.assertEqual(got, [rack] * size, f"seed {seed}")
                room[rack] -= size
