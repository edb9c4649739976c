"""Builds the objects and configurations of Volcano and YuniKorn for the tests."""

import json
from collections import Counter
from datetime import datetime, timedelta

from support import DATA, Case, answer, placed
from support.kube import make, node, pod

GPU = "nvidia.com/gpu"
GROUP = "scheduling.k8s.io/group-name"
YUNIKORN = "yunikorn.apache.org/"
CPU_LOAD = "the CPU load of the node exceeds the upper limit."
MEMORY_LOAD = "the memory load of the node exceeds the upper limit."

# Each row has a node's CPU and memory load in percent, the age of the sample in seconds (None if
# there is no sample), and the expected reasons to reject the node.
USAGE_FILTERS = {
    "n1": (81, 60, 0, [CPU_LOAD]),
    "n2": (60, 81, 0, [MEMORY_LOAD]),
    "n3": (80, 79, 0, []),
    "n4": (90, 81, 360, []),
    "n5": (90, 81, None, []),
}
# These rows end with the expected scores for the CPU and memory weights 1:1 and 2:8.
USAGE_SCORES = {
    "n1": (30, 50, 0, (300, 270)),
    "n2": (60, 50, 0, (225, 240)),
    "n3": (60, 80, 0, (150, 120)),
    "n4": (10, 20, 360, (0, 0)),
    "n5": (0, 0, None, (0, 0)),
}
EVICTING_ACTIONS = "enqueue, allocate, preempt, reclaim"
ASSUME_STOWPLAN = "--assume=stowplan"


def timestamp_at(seconds):
    """Returns the timestamp that is this many seconds after the start of 2026."""
    return f"{datetime(2026, 1, 1) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def at(seconds, obj):
    """Sets the object's creation time to `timestamp_at(seconds)`, and returns the object."""
    obj["metadata"]["creationTimestamp"] = timestamp_at(seconds)
    return obj


def annotated(obj, **annotations):
    obj["metadata"].setdefault("annotations", {}).update(annotations)
    return obj


def queue(name, **spec):
    return make("Queue", name, spec=spec)


def group(name, min_member=1, **spec):
    """Returns a Volcano PodGroup whose minMember is `min_member`."""
    return make("PodGroup", name, "default", spec={"minMember": min_member, **spec})


def member(of, number, cpu="1", role=None, **spec):
    """Returns a pod of the PodGroup named `of`."""
    roles = {"volcano.sh/task-spec": role} if role else {}
    return annotated(pod(f"{of}-{number}", cpu, **spec), **{GROUP: of}, **roles)


def gang(name, size, cpu="1", min_member=None, group_spec=None, **spec):
    """Returns a PodGroup followed by its pods. By default, its minMember is all of them."""
    members = [member(name, number, cpu, **spec) for number in range(size)]
    return [group(name, min_member or size, **(group_spec or {})), *members]


def job_in(queue_name, name, size, cpu="1", min_member=1, **spec):
    """Returns a PodGroup in a queue, followed by its pods. By default, its minMember is 1."""
    return gang(name, size, cpu, min_member, {"queue": queue_name}, **spec)


def hyper_node(name, tier, kind, selectors, **spec):
    members = [{"type": kind, "selector": selector} for selector in selectors]
    return make("HyperNode", name, spec={"tier": tier, "members": members, **spec})


def network(**racks):
    """Returns nodes, and then their HyperNodes. a1=2 makes the nodes a1-0 and a1-1, in the rack a1
    of tier 1, in the block a of tier 2.
    """
    nodes = [node(f"{r}-{i}", labels={"rack": r}) for r, size in racks.items() for i in range(size)]
    low = [hyper_node(r, 1, "Node", [{"labelMatch": {"matchLabels": {"rack": r}}}]) for r in racks]
    high = [
        hyper_node(b, 2, "HyperNode", [{"exactMatch": {"name": r}} for r in racks if r[0] == b])
        for b in sorted({rack[0] for rack in racks})
    ]
    return nodes + low + high


def rack_of(node_name):
    return node_name.split("-")[0]


def within(tier):
    """Returns the field that gives a PodGroup, a Job or a subgroup a hard topology."""
    return {"networkTopology": {"mode": "hard", "highestTierAllowed": tier}}


def volcano(actions="enqueue, allocate", *plugins, **more):
    """Returns a Volcano configuration with one tier. Each plugin is a name or a whole entry."""
    listed = ["priority", "gang", "conformance", "predicates", *plugins]
    entries = [{"name": plugin} if isinstance(plugin, str) else plugin for plugin in listed]
    return {"actions": actions, "tiers": [{"plugins": entries}], **more}


def usage(cpu_weight=1, memory_weight=1, **more):
    """Returns the entry of Volcano's usage plugin, with both thresholds at 80%."""
    weights = {"usage.weight": 5, "cpu.weight": cpu_weight, "memory.weight": memory_weight}
    arguments = {**weights, "thresholds": {"cpu": 80, "mem": 80}}
    return {"name": "usage", "arguments": arguments, **more}


def usage_node(name):
    return node(name, "4", extra={"memory": "8Gi", "pods": "10"})


def prometheus_reply(values, now, label="instance"):
    """Returns Prometheus's reply to a query.

    `values` maps each node to a percentage and the age of the sample. A node whose age is None is
    left out.
    """
    series = [
        {"metric": {label: name}, "value": [now - age, str(percent)]}
        for name, (percent, age) in values.items()
        if age is not None
    ]
    return {"status": "success", "data": {"resultType": "vector", "result": series}}


def yunikorn(*queues, acl="*", **partition):
    """Returns a YuniKorn configuration with these queues under the root."""
    root = {"name": "root", "submitacl": acl, "queues": list(queues)}
    return {"partitions": [{"name": "default", "queues": [root], **partition}]}


def application(app, size, cpu="1", queue_name=None, user=None, groups=(), first=0, **spec):
    """Returns the pods of a YuniKorn application, numbered from `first`."""
    labels = {"applicationId": app, **({"queue": queue_name} if queue_name else {})}
    pods = [pod(f"{app}-{number}", cpu, labels, **spec) for number in range(first, first + size)]
    info = json.dumps({"user": user, "groups": list(groups)})
    return [annotated(made, **{YUNIKORN + "user.info": info}) if user else made for made in pods]


def with_task_groups(obj, group_name, parameters=None, **groups):
    """Adds YuniKorn's gang annotations to a pod that belongs to the task group `group_name`.

    Each keyword defines a task group, as its number of members and the CPUs of each member.
    """
    listed = [
        {"name": name, "minMember": count, "minResource": {"cpu": cpu}}
        for name, (count, cpu) in groups.items()
    ]
    notes = {"task-group-name": group_name, "task-groups": json.dumps(listed) if groups else None}
    notes["schedulingPolicyParameters"] = parameters
    return annotated(obj, **{YUNIKORN + key: text for key, text in notes.items() if text})


def recorded_cases():
    """Yields the path of each case in tests/data/batch, and the expected answer."""
    for name, expected in json.loads((DATA / "batch" / "expected.json").read_text()).items():
        yield DATA / "batch" / name, expected


def check_recorded(test, expected, placed, unplaced, evicted):
    """Asserts that an outcome matches the expected answer of a recorded case."""
    test.assertEqual(set(placed), set(expected["placed"]))
    for task, where in placed.items():
        test.assertIn(where, expected["placed"][task])
    test.assertEqual(set(unplaced), set(expected["unplaced"]))
    test.assertEqual(len(evicted), expected["evicted"]["count"])
    test.assertLessEqual(set(evicted), set(expected["evicted"]["among"]))


def count_by_job(tasks):
    """Counts tasks by job, where the task default/x-3 belongs to the job x."""
    return dict(Counter(task.split("/")[1].rsplit("-", 1)[0] for task in tasks))


class BatchConfigCase(Case):
    """Base class for offline questions under a Volcano or YuniKorn configuration."""

    flags = ()

    def ask(self, command, cluster, config, *flags):
        inputs = *self.inputs(cluster), "--config", self.save("v.conf", config)
        return answer(*command.split(), *inputs, *self.flags, *flags)

    def outcome(self, cluster, config, *flags):
        """Runs `place`, and returns how many pods of each job are placed and are evicted."""
        result = self.ask("place", cluster, config, *flags)
        return count_by_job(placed(result)), count_by_job(e["task"] for e in result["evicted"])


def leaf(name, guaranteed=None, most=None, **more):
    """Returns a YuniKorn queue with a guarantee and a maximum, both in CPUs."""
    bounds = {"guaranteed": guaranteed, "max": most}
    resources = {key: {"vcore": value} for key, value in bounds.items() if value is not None}
    return {"name": name, "resources": resources, **more}
