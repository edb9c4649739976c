"""Makes the weighted random choices of a scenario.

Any feature may appear in any scenario. But a single obstacle makes the answer no and hides all the
others, so each obstacle is rare. To cover them all, each scenario has a focus, which makes one
feature likely and picks a question that the feature affects.
"""

import random

DRAIN_OR_LOSE = {"drain": 1, "lose": 1}
TIGHT = {"tight": 3, "snug": 2}

# Each focus has a weight, and the probabilities or weights that it overrides. The keys are the
# names that callers pass to `chance` and `weighted`.
FOCUSES = {
    "room": (6, {"room": TIGHT, "constraint": 0.2}),
    "pod security": (
        12,
        {"level": {"baseline": 1, "restricted": 1}, "late level": 0.9, "setting": 0.6},
    ),
    "quotas": (14, {"quota": 1, "companion": 0.8, "claim": 0.4, "priorities": 0.4}),
    "service accounts": (
        4,
        {"account": 0.8, "no account": 0.5, "deleted": 0.6, "dependency": {"ServiceAccount": 1}},
    ),
    "priority": (
        7,
        {"priorities": 1, "class mistake": 0.12, "room": TIGHT, "deleted": 0.15},
    ),
    "runtime class": (3, {"runtime class": 1, "room": TIGHT, "deleted": 0.25}),
    "limit ranges": (5, {"limits": 0.25, "late limits": 1}),
    "webhooks": (10, {"injector": 1, "room": TIGHT, "quota": 0.3}),
    "immutable fields": (6, {"command": {"place": 1}, "change": {"fixed": 9, "retired": 1}}),
    "rollouts": (
        7,
        {"command": {"place": 1}, "change": {"both": 3, "roll": 1}, "room": TIGHT},
    ),
    "ordered pods": (
        7,
        {
            "kind": {"StatefulSet": 1},
            "crash": 0.7,
            "bad revision": 0.3,
            "change": {"scale": 1, "roll": 1},
        },
    ),
    "jobs": (5, {"command": DRAIN_OR_LOSE, "kind": {"Job": 1}, "budget": 0.25}),
    "tolerations": (3, {"command": DRAIN_OR_LOSE, "outage": 0.7, "every taint": 0.15}),
    "disks": (
        8,
        {
            "kind": {"Deployment": 2, "StatefulSet": 1},
            "claim": 1,
            "change": {"roll": 2, "scale": 1, "new": 1},
        },
    ),
    "immediate binding": (
        3,
        {
            "command": {"place": 1},
            "change": {"new": 1},
            "claim": 1,
            "class": {"immediate": 2, "static": 1},
            "constraint": 0.3,
        },
    ),
    "budgets": (7, {"command": {"drain": 1}, "budget": 0.6, "crash": 0.3}),
    "dead kubelets": (3, {"dead kubelet": 1}),
    "finalizers": (2, {"command": {"drain": 1}, "old finalizer": 0.8}),
    "bare pods": (3, {"command": {"drain": 3, "lose": 1}, "kind": {"Pod": 1}}),
}

# The seeds from this one on all have the focus of `--require available`.
FIRST_AVAILABILITY_SEED = 10001
AVAILABILITY = {
    "command": {"lose": 3, "drain": 1},
    "kind": {"Deployment": 6, "StatefulSet": 3, "DaemonSet": 1},
    "room": {"tight": 2, "snug": 2, "ample": 1},
    "budget": 0.5,
    "priorities": 0.4,
    "constraint": 0.15,
    "crash": 0.25,
    "whole zone": 0.4,
}


class Choices(random.Random):
    """A random generator that picks a focus, which then overrides some named probabilities."""

    def __init__(self, seed):
        super().__init__(seed)
        self.overrides = {}
        self.focus = self.weighted({name: weight for name, (weight, _) in FOCUSES.items()})
        self.overrides = FOCUSES[self.focus][1]
        if seed >= FIRST_AVAILABILITY_SEED:
            self.focus, self.overrides = "availability", AVAILABILITY

    def chance(self, probability, name=None):
        return self.random() < self.overrides.get(name, probability)

    def weighted(self, weights, name=None):
        weights = self.overrides.get(name, weights)
        return self.choices(list(weights), list(weights.values()))[0]
