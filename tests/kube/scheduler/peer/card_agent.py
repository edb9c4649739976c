"""Stands in for the kubelets and node agents of HAMi and Volcano, and checks cards.

It shares no code with stowplan, and reads only what the real agents read.
"""

import collections
import json
import threading

from support.cards import GPU_SHARE, HAMI, HAMI_REGISTER, VGPU, VGPU_REGISTER
from control_plane import ApiError

LOCK = "hami.io/mutex.lock"
KEYS = {
    "hami": ("hami.io/vgpu-devices-allocated", "hami.io/vgpu-devices-to-allocate"),
    "vgpu": ("volcano.sh/vgpu-ids-new", "volcano.sh/devices-to-allocate"),
}
PREFIXES = {"hami": "hami.io/", "vgpu": "volcano.sh/"}


def annotations_of(obj):
    return obj["metadata"].get("annotations", {})


def limits_of(pod):
    return [
        {name: int(value) for name, value in container["resources"].get("limits", {}).items()}
        for container in pod["spec"]["containers"]
    ]


def system_of(pod):
    names = {name for limits in limits_of(pod) for name in limits}
    return "hami" if HAMI["count"] in names else "vgpu" if VGPU["count"] in names else "share"


def cards_of(node):
    """Maps each of a node's cards to its slots, MiB and cores."""
    annotations, capacity = annotations_of(node), node["status"]["capacity"]
    if HAMI_REGISTER in annotations:
        cards = json.loads(annotations[HAMI_REGISTER])
        return {c["id"]: (c["count"], c["devmem"], c["devcore"]) for c in cards if c["health"]}
    if VGPU_REGISTER in annotations:
        cards = [entry.split(",") for entry in annotations[VGPU_REGISTER].split(":") if entry]
        return {c[0]: (int(c[1]), int(c[2]), 100) for c in cards if c[4] == "true"}
    count = int(capacity[GPU_SHARE["count"]])
    return {str(i): (1000, int(capacity[GPU_SHARE["memory"]]) // count, 100) for i in range(count)}


def uses_of(pod):
    """Returns the card, MiB and cores of each share, having checked them against the requests."""
    system, annotations = system_of(pod), annotations_of(pod)
    if system == "share":
        memory = sum(limits[GPU_SHARE["memory"]] for limits in limits_of(pod))
        return [(annotations["volcano.sh/gpu-index"], memory, 0)]
    names = HAMI if system == "hami" else VGPU
    asking = [limits for limits in limits_of(pod) if limits or system == "hami"]
    entries = annotations[KEYS[system][0]].split(";")
    assert len(entries) == len(asking) + (system == "hami"), entries
    assert annotations[PREFIXES[system] + "vgpu-node"] == pod["spec"]["nodeName"]
    uses = []
    for limits, entry in zip(asking, entries):
        shares = [share.split(",") for share in entry.split(":") if share]
        assert len({share[0] for share in shares}) == limits.get(names["count"], 0), entry
        for name, vendor, memory, cores in shares:
            asked = ("NVIDIA", limits[names["memory"]], limits.get(names["cores"], 0))
            assert (vendor, int(memory), int(cores)) == asked, entry
            uses.append((name, int(memory), int(cores)))
    return uses


def free_on_cards(nodes, pods):
    """Maps each node to the slots, MiB and cores that each of its cards has left."""
    free = {node["metadata"]["name"]: cards_of(node) for node in nodes}
    for pod in pods:
        cards = free.get(pod["spec"].get("nodeName"))
        for name, *amounts in uses_of(pod) if cards else []:
            cards[name] = tuple(left - used for left, used in zip(cards[name], [1, *amounts]))
    return free


class CardAgents:
    """Serves the pods that are bound.

    `faults` gets a line whenever an agent would have taken the pod to be another one.
    """

    def __init__(self, plane):
        self.plane, self.faults, self.served = plane, [], set()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()

    def run(self):
        while not self.stopping.wait(0.02):
            waiting = collections.defaultdict(list)
            for pod in self.plane.items(
                "Pod", "fieldSelector=spec.nodeName!%3D&labelSelector=!served"
            ):
                waiting[pod["spec"]["nodeName"]].append(pod)
            for node, pods in waiting.items():
                if len(pods) > 1:
                    self.faults.append(f"{len(pods)} pods wait for the agent of {node} at once")
                try:
                    self.allocate({"kind": "Node", "metadata": {"name": node}}, pods[-1])
                except (KeyError, ApiError) as error:
                    self.faults.append(repr(error))

    def allocate(self, node, pod):
        name, system = pod["metadata"]["name"], system_of(pod)
        done = {"volcano.sh/gpu-assigned": "true"}
        if system != "share":
            annotations, phase = annotations_of(pod), PREFIXES[system] + "bind-phase"
            assigned, to_allocate = KEYS[system]
            if (annotations[phase], annotations[to_allocate]) != (
                "allocating",
                annotations[assigned],
            ):
                self.faults.append(f"{name} has nothing to allocate")
            done = {phase: "success", to_allocate: ""}
        if system == "hami":
            lock = annotations_of(self.plane.get(node)).get(LOCK, "")
            if lock.split(",")[1:] != ["default", name]:
                self.faults.append(f"{name} is bound, and the lock is '{lock}'")
        self.plane.patch(pod, metadata={"annotations": done, "labels": {"served": "yes"}})
        if system == "hami":
            self.plane.patch(node, metadata={"annotations": {LOCK: None}})
        self.served.add(name)
