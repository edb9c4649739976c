"""One round of faults against gangs with hard topologies, and a check of where they were bound.

The leader is killed in the middle of the gangs' binds. Before the standby takes over, a rack moves
to another block, and bound members are deleted and replaced. The new leader then loses more
members. Small racks are a tighter fit for what is left of a gang, which tempts the scheduler to
forget the members that are bound.
"""

import random
import threading
from collections import Counter

from support.batch import group, hyper_node, member, network, rack_of, within
from support.daemon_case import QUICK_LEASE
from support.kube import make, name_of
from support.proxies import Proxy
from control_plane import wait_for

RACKS = {"a1": 4, "a2": 4, "a3": 2, "b1": 4, "b2": 4, "b3": 3, "c1": 4, "c2": 4, "d1": 1, "d2": 2}
OWNER = {"apiVersion": "example.com/v1", "kind": "Trainer", "uid": "1", "controller": True}


class Gang:
    """A gang that needs one rack, one block, or one block with each of its parts in one rack."""

    def __init__(self, name, size, tier, part_size=None):
        self.name, self.size, self.tier, self.part_size = name, size, tier, part_size

    def group(self):
        spec = within(self.tier)
        if self.part_size:
            parts = {"subGroupSize": self.part_size, "minSubGroups": self.size // self.part_size}
            keys = {"matchLabelKeys": ["part"], "labelSelector": {"matchLabels": {"has": "part"}}}
            spec["subGroupPolicy"] = [{"name": "part", **parts, **keys, **within(1)}]
        return group(self.name, self.size, **spec)

    def member(self, number):
        """A replacement's number is that of the lost member plus the gang's size."""
        labels = {"has": "part", "part": str(self.part_of(number))}
        made = member(self.name, number, "4", labels=labels)
        made["metadata"]["ownerReferences"] = [{**OWNER, "name": self.name}]
        return made

    def part_of(self, number):
        return number % self.size // (self.part_size or self.size)


class FaultRound:
    def __init__(self, case, seed):
        self.case, self.random = case, random.Random(seed)
        gangs = [
            Gang("rack", self.random.randint(2, 4), 1),
            Gang("block", self.random.randint(5, 6), 2),
            Gang("parts", self.random.choice([4, 6]), 2, 2),
            Gang("pair", 2, 1),
        ]
        self.random.shuffle(gangs)
        self.gangs = {gang.name: gang for gang in gangs}
        self.block_of = {rack: rack[0] for rack in RACKS}
        self.counts = Counter(rounds=1, gangs=len(gangs))

    def check(self):
        """Checks the members that are bound, and returns their nodes."""
        bound = self.case.bound()
        self.case.assertEqual(len(set(bound.values())), len(bound), bound)
        for gang in self.gangs.values():
            racks = {}
            for name, node in bound.items():
                if name.startswith(gang.name):
                    part = gang.part_of(int(name.split("-")[1]))
                    racks.setdefault(part, set()).add(rack_of(node))
            blocks = {self.block_of[rack] for part in racks.values() for rack in part}
            self.case.assertLessEqual(len(blocks), 1, (gang.name, bound, self.block_of))
            if gang.tier == 1 or gang.part_size:
                self.case.assertLessEqual({len(part) for part in racks.values()}, {1}, bound)
        return bound

    def wait_until_all_are_bound(self):
        size = sum(gang.size for gang in self.gangs.values())
        try:
            wait_for("every member", lambda: len(self.check()) == size, 30)
        except TimeoutError:
            self.case.fail(f"some members wait: {self.check()}")

    def replace_members(self):
        bound = sorted(self.check())
        for name in self.random.sample(bound, min(len(bound), self.random.randint(1, 3))):
            gang, number = self.gangs[name.split("-")[0]], int(name.split("-")[1])
            self.case.plane.delete(gang.member(number))
            self.case.create(gang.member(number + gang.size))
            self.counts["members replaced"] += 1

    def move_an_empty_rack(self):
        """Moves a rack with no bound member into another block, and puts a new one in
        its place. The dead leader may have chosen it.
        """
        used = {rack_of(node) for node in self.check().values()}
        rack = self.random.choice([rack for rack in RACKS if rack not in used])
        old, new = rack[0], self.random.choice([b for b in "abcd" if b != rack[0]])
        self.block_of[rack] = new
        self.block_of["spare"] = old
        self.case.create(*network(spare=RACKS[rack])[:-1])
        for block in old, new:
            racks = [{"exactMatch": {"name": r}} for r, b in self.block_of.items() if b == block]
            changed = hyper_node(block, 2, "HyperNode", racks)
            self.case.plane.patch(changed, spec=changed["spec"])
        self.counts["racks moved"] += 1

    def kill_between_binds(self, leader, allowed, is_dead):
        wait_for("some binds", lambda: len(self.check()) >= allowed, 30)
        leader.kill()
        is_dead.set()
        sizes = Counter(name.split("-")[0] for name in self.check())
        self.counts["gangs partly bound at the kill"] += sum(
            count < self.gangs[name].size for name, count in sizes.items()
        )

    def run(self):
        """Returns counts of what has happened."""
        case, is_dead = self.case, threading.Event()
        members = [gang.member(i) for gang in self.gangs.values() for i in range(gang.size)]
        allowed = self.random.sample(members, self.random.randint(1, len(members) - 1))
        names = {name_of(made) for made in allowed}

        def stall(request):
            is_stalled = request.route.endswith("/binding")
            return is_stalled and request.route.split("/")[-2] not in names and is_dead.wait(30)

        proxy = case.using(Proxy(case.plane))
        proxy.intercept = stall
        case.create(*network(**RACKS), *(gang.group() for gang in self.gangs.values()), *members)
        leader = case.start_leader(*QUICK_LEASE, through=proxy)
        standby = case.start(*QUICK_LEASE)
        try:
            self.kill_between_binds(leader, len(allowed), is_dead)
            self.move_an_empty_rack()
            self.replace_members()
            # The standby need not wait for the dead leader's Lease to expire.
            case.plane.patch(make("Lease", "stowplan", "kube-system"), spec={"holderIdentity": ""})
            self.wait_until_all_are_bound()
            self.replace_members()
            self.wait_until_all_are_bound()
        finally:
            standby.stop()
        return self.counts
