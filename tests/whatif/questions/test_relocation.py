"""Tests the moves that `why` offers to make room for a gang or a workload.

STOWPLAN_SEEDS sets the number of clusters that are compared with brute force.
"""

import collections
import copy
import itertools
import random

from support import answer, first_seeds, kueue, placed
from support.batch import (
    BatchConfigCase,
    application,
    gang,
    leaf,
    member,
    network,
    queue,
    rack_of,
    volcano,
    with_task_groups,
    within,
    yunikorn,
)
from support.kube import (
    HOST,
    REQUIRED,
    anti_affinity,
    budget,
    key_of,
    node,
    pending,
    pod,
    running,
)
from support.plan_checker import app_of

AWARE = volcano("enqueue, allocate", "network-topology-aware")
DEFAULT = queue("default")


def move_of(result):
    moves = [fix["changes"] for fix in result["fixes"] if fix["changes"][0]["kind"] == "move"]
    return moves[0][0] if moves else None


def sources(move):
    return sorted({each["from"] for each in move["moves"]})


def nodes(count, cpu="4"):
    return [node(f"n{i}", cpu) for i in range(count)]


def on_each(app, count, cpu="1", **spec):
    return running(app, *(f"n{i}" for i in range(count)), cpu=cpu, **spec)


class MoveCase(BatchConfigCase):
    def question(self, words, cluster, config):
        if config:
            return self.ask(words, cluster, config)
        return answer(*words.split(), *self.inputs(cluster))

    def move(self, task, cluster, config=None):
        """Returns the move that `why` offers, after following its steps with `place`."""
        move = move_of(self.question(f"why {task}", cluster, config))
        if not move:
            return None
        after = copy.deepcopy(cluster)
        evicted = {each["task"] for each in move["moves"]}
        cordoned = []
        for obj in after:
            if obj["kind"] == "Node":
                is_cordoned = key_of(obj) in move["cordon"]
                cordoned.append({**obj, "spec": {**obj["spec"], "unschedulable": is_cordoned}})
            elif obj["kind"] == "Pod" and "nodeName" in obj["spec"]:
                cordoned.append(obj)
                if key_of(obj) in evicted:
                    del obj["spec"]["nodeName"]
        landed = self.place(cordoned)
        self.assertEqual((landed["verdict"], set(placed(landed))), ("yes", evicted))
        for obj in after:
            if obj["kind"] == "Pod" and key_of(obj) in evicted:
                obj["spec"]["nodeName"] = placed(landed)[key_of(obj)]
        self.assertEqual(self.question("place", after, config)["verdict"], "yes")
        return move

    def assert_fewest(self, move, count):
        self.assertEqual((len(move["moves"]), move["at_least"]), (count, count))


class GangTest(MoveCase):
    def test_many_moves_free_whole_nodes(self):
        cluster = nodes(30) + on_each("a", 30, "500m") + on_each("b", 30, "500m")
        move = self.move("web", cluster + pending("web", 12, "4"))
        self.assert_fewest(move, 24)
        self.assertEqual(sorted(move["cordon"]), sources(move))
        verbs = [step["summary"].split()[0] for step in move["steps"]]
        self.assertEqual(verbs, ["Cordon", "Evict", "Wait", "Uncordon"])

    def test_a_node_that_is_free_already_is_cordoned_too(self):
        move = self.move("web", nodes(3) + on_each("a", 2) + pending("web", 2, "4"))
        self.assertEqual((len(move["moves"]), sorted(move["cordon"])), (1, ["n0", "n2"]))

    def test_a_replacement_may_share_a_node_that_has_room_to_spare(self):
        cluster = [node("n0"), node("n1", "6")] + on_each("a", 1) + pending("web", 2, "4")
        self.assertEqual(self.move("web", cluster)["cordon"], ["n0"])

    def test_a_budget_makes_the_search_take_dearer_nodes(self):
        cluster = nodes(6) + [node("spare", "3")] + on_each("db", 3) + [budget("db", 1)]
        cluster += running("web", *["n3", "n4", "n5"] * 2, cpu="500m")
        self.assert_fewest(self.move("big", cluster + pending("big", 3, "4")), 5)

    def test_large_pods_stay_once_the_room_for_them_is_used_up(self):
        spare = [node("wide", "3")] + [node(f"narrow{i}", "1") for i in range(40)]
        small = running("small", *[f"n{i}" for i in range(40, 60)] * 2)
        cluster = nodes(60) + spare + small
        cluster += on_each("large", 40, "3") + pending("big", 20, "4")
        hopeful = move_of(self.question("why big --assume order", cluster, None))
        self.assertEqual((len(hopeful["moves"]), hopeful["at_least"]), (39, 20))
        # In some orders, a small pod takes the only room for a large one.
        self.assertEqual(len(self.move("big", cluster)["moves"]), 40)

    def test_pods_that_would_not_come_back_stay(self):
        (owned,) = on_each("a", 1)
        owned["metadata"]["ownerReferences"][0].update(kind="Mystery", apiVersion="example.com/v1")
        members = gang("running", 2, nodeName="n0", owner=("ReplicaSet", "r"))
        pinned = on_each("a", 1, nodeSelector={HOST: "n0"})
        for blocker in [pod("bare", nodeName="n0")], [owned], members, pinned:
            cluster = [DEFAULT, node("n0"), node("n1", "3"), *blocker, *pending("web", 1, "4")]
            self.assertIsNone(self.move("web", cluster, AWARE))

    def test_a_pod_that_repels_the_target_moves(self):
        target = pending("web", 2, affinity=anti_affinity("db"), nodeSelector={HOST: "n0"})
        move = self.move("web", nodes(2) + on_each("a", 1) + on_each("db", 1) + target)
        self.assertEqual([each["task"] for each in move["moves"]], ["default/db-1-0"])

    def racks(self):
        """The cheapest nodes are in different racks, and the cheapest rack is b1."""
        busy = "a1-0", "a1-1", "a1-1", "a1-1", "b1-0", "b1-1", "b1-1"
        return [DEFAULT, *network(a1=2, b1=2), *running("a", *busy, cpu="500m")]

    def test_a_volcano_gang_gets_one_hyper_node(self):
        move = self.move("g-0", self.racks() + gang("g", 2, "4", group_spec=within(1)), AWARE)
        self.assert_fewest(move, 3)
        self.assertEqual(sources(move), ["b1-0", "b1-1"])

    def test_a_running_member_pins_the_domain(self):
        members = gang("g", 2, "3500m", group_spec=within(1))
        members[1]["spec"]["nodeName"] = "a1-0"
        self.assertEqual(sources(self.move("g-1", self.racks() + members, AWARE)), ["a1-1"])

    def test_each_subgroup_gets_one_rack(self):
        policy = {"name": "s", "subGroupSize": 2, "matchLabelKeys": ["part"], **within(1)}
        members = gang("g", 4, "4", group_spec={**within(2), "subGroupPolicy": [policy]})
        for i, each in enumerate(members[1:]):
            each["metadata"].setdefault("labels", {})["part"] = str(i // 2)
        busy = running("a", "a1-0", "a1-1", "a1-2", "a2-0", "a2-1", "a2-1", cpu="500m")
        move = self.move("g-0", [DEFAULT, *network(a1=3, a2=2), *busy, *members], AWARE)
        self.assert_fewest(move, 5)

    def test_members_of_another_size_get_room_too(self):
        members = [*gang("g", 2, "4", min_member=3), member("g", 2, "3500m")]
        move = self.move("g-0", [DEFAULT, *nodes(4), *on_each("a", 4), *members], AWARE)
        self.assertEqual(len(move["moves"]), 3)

    def test_replicas_with_affinity_to_one_another_get_one_domain(self):
        term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "rack"}
        cluster = self.racks() + pending(
            "web", 2, "4", affinity={"podAffinity": {REQUIRED: [term]}}
        )
        busy = running("b", "a1-0", "a1-0", cpu="100m")
        result = self.question("why web --assume order", cluster + busy, None)
        self.assertEqual(sources(move_of(result)), ["b1-0", "b1-1"])

    def test_a_yunikorn_gang_gets_room_for_pods_that_do_not_exist_yet(self):
        (driver,) = application("app", 1, "4", "root.q", schedulerName="yunikorn")
        with_task_groups(driver, "driver", driver=(1, "4"), executor=(2, "4"))
        cluster = [*nodes(4), *on_each("a", 4), driver]
        move = self.move("app-0", cluster, yunikorn(leaf("q"), leaf("default")))
        self.assertEqual(len(move["moves"]), 3)
        # With no queue for them, the replacements would be rejected.
        self.assertIsNone(self.move("app-0", cluster, yunikorn(leaf("q"))))

    def test_a_kueue_job_gets_one_domain_of_its_flavor(self):
        taint = {"key": "gpu", "effect": "NoSchedule"}
        cluster = [obj for obj in self.racks() if obj["kind"] in ("Node", "Pod")]
        for obj in cluster[:4]:
            obj["spec"]["taints"] = [taint]
        levels = [{"nodeLabel": "rack"}, {"nodeLabel": HOST}]
        cluster += [
            node("plain"),
            kueue.kueue("Topology", "net", spec={"levels": levels}),
            kueue.flavor("net", topologyName="net", tolerations=[{**taint, "operator": "Exists"}]),
            *kueue.queue("q", {"net": 99}),
            *kueue.waiting("j", "q", 2, "4"),
        ]
        self.assert_fewest(self.move("j", cluster), 2)
        cluster[-1]["spec"]["podSets"][0]["topologyRequest"] = {"required": "rack"}
        move = self.move("j", cluster)
        self.assert_fewest(move, 3)
        self.assertEqual(sources(move), ["b1-0", "b1-1"])


class Puzzle:
    """A small cluster whose amounts are pairs of CPUs and GiB."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.network = network(a1=rng.randint(2, 3), b1=rng.randint(2, 3))
        self.free = {key_of(obj): (4, 16) for obj in self.network if obj["kind"] == "Node"}
        self.allowed = {app: rng.choice([0, 1, 2, 9, 9, 9, 9]) for app in "pqr"}
        self.sizes = {app: (rng.choice([1, 1, 2]), rng.choice([1, 4, 9])) for app in "pqr"}
        self.pods = []
        for name in [*self.free, *rng.choices(list(self.free), k=3)]:
            app = rng.choice("pqr")
            left = self.plus(self.free, name, app, -1)
            if min(left[name]) >= 0 and rng.random() < 0.9:
                self.free = left
                self.pods.append((app, name))
        self.count, self.size = rng.choice([(2, (4, 4)), (2, (3, 9)), (3, (3, 2)), (5, (2, 8))])
        self.in_one_rack = rng.random() < 0.5

    def plus(self, free, name, app, sign):
        return {**free, name: tuple(a + sign * b for a, b in zip(free[name], self.sizes[app]))}

    def objects(self):
        def asks(size):
            return {"cpu": str(size[0]), "requests": {"memory": f"{size[1]}Gi"}}

        made = [DEFAULT, *self.network]
        for app, size in self.sizes.items():
            made += running(app, *(name for of, name in self.pods if of == app), **asks(size))
            made.append(budget(app, self.allowed[app]))
        spec = within(1) if self.in_one_rack else None
        return made + gang("g", self.count, group_spec=spec, **asks(self.size))

    def holds_gang(self, free, names):
        room = collections.Counter()
        for name in names:
            fits = min(have // need for have, need in zip(free[name], self.size))
            room[rack_of(name) if self.in_one_rack else None] += fits
        return max(room.values(), default=0) >= self.count

    def landings(self, free, apps, targets):
        """Yields the free room after each way of placing the apps in order, or None if stuck."""
        if not apps:
            yield free
            return
        options = [self.plus(free, name, apps[0], -1) for name in targets]
        options = [left for left in options if min(map(min, left.values())) >= 0]
        if not options:
            yield None
        for left in options:
            yield from self.landings(left, apps[1:], targets)

    def is_possible(self, free, apps, others):
        ends = self.landings(free, apps, others)
        return any(end and self.holds_gang(end, end) for end in ends)

    def is_certain(self, free, apps, others):
        """Returns whether some cordons make the moves work, whatever the scheduler chooses."""
        return any(
            self.holds_gang(free, set(free) - set(targets))
            and all(
                all(self.landings(free, order, targets))
                for order in set(itertools.permutations(apps))
            )
            for size in range(len(others) + 1)
            for targets in itertools.combinations(others, size)
        )

    def fewest(self, works):
        for count in range(len(self.pods) + 1):
            for moved in itertools.combinations(self.pods, count):
                apps, free = [app for app, _ in moved], self.free
                for app, name in moved:
                    free = self.plus(free, name, app, 1)
                others = sorted(set(free) - {name for _, name in moved})
                is_allowed = all(apps.count(app) <= most for app, most in self.allowed.items())
                if is_allowed and self.holds_gang(free, free) and works(free, apps, others):
                    return count
        return None


class BruteForceTest(MoveCase):
    def test_the_moves_are_the_fewest_and_the_bound_is_true(self):
        seen = collections.Counter()
        for seed in first_seeds(40):
            puzzle = Puzzle(seed)
            possible, certain = puzzle.fewest(puzzle.is_possible), puzzle.fewest(puzzle.is_certain)
            if possible == 0:
                continue
            with self.subTest(seed=seed):
                objects = puzzle.objects()
                move = self.move("g-0", objects, AWARE)
                seen["none" if not move else move["at_least"] == len(move["moves"])] += 1
                if not move:
                    self.assertIsNone(certain)
                    continue
                self.assertLessEqual(move["at_least"], possible)
                self.assertLessEqual(len(move["moves"]), certain or len(puzzle.pods))
                moved = {each["task"] for each in move["moves"]}
                apps = collections.Counter(app_of(obj) for obj in objects if key_of(obj) in moved)
                self.assertFalse(apps - collections.Counter(puzzle.allowed))
        print(f"\n{self.id()}: proved to be the fewest: {dict(seen)}")
        self.assertGreater(min(seen[True], seen["none"]), 0)
