"""Builds nodes and pods that share GPUs, as HAMi, Volcano and KAI describe them."""

import json

from support.kube import READY, make, node, pod

GPU = "nvidia.com/gpu"
HAMI = {
    "count": GPU,
    "memory": "nvidia.com/gpumem",
    "percent": "nvidia.com/gpumem-percentage",
    "cores": "nvidia.com/gpucores",
}
VGPU = {
    "count": "volcano.sh/vgpu-number",
    "memory": "volcano.sh/vgpu-memory",
    "percent": "volcano.sh/vgpu-memory-percentage",
    "cores": "volcano.sh/vgpu-cores",
}
GPU_SHARE = {"count": "volcano.sh/gpu-number", "memory": "volcano.sh/gpu-memory"}
HAMI_REGISTER = "hami.io/node-nvidia-register"
VGPU_REGISTER = "volcano.sh/node-vgpu-register"


def annotated(obj, annotations):
    obj["metadata"].setdefault("annotations", {}).update(annotations)
    return obj


def card(name, **fields):
    """Returns an entry of HAMi's register."""
    usual = {"count": 10, "devmem": 16000, "devcore": 100, "type": "NVIDIA-T4", "health": True}
    return {"id": name, "mode": "hami-core", **usual, **fields}


def hami_node(name, *cards, cpu="64"):
    slots = sum(each["count"] for each in cards)
    return annotated(node(name, cpu, extra={GPU: str(slots)}), {HAMI_REGISTER: json.dumps(cards)})


def vgpu_node(name, *cards):
    totals = {
        VGPU[what]: str(sum(each[field] for each in cards))
        for what, field in [("count", "count"), ("memory", "devmem"), ("cores", "devcore")]
    }
    register = "".join(
        f"{c['id']},{c['count']},{c['devmem']},{c['type']},{str(c['health']).lower()},{c['mode']}:"
        for c in cards
    )
    return annotated(node(name, "64", extra=totals), {VGPU_REGISTER: register})


def gpu_share_node(name, count, mebibytes=16000):
    totals = {GPU_SHARE["count"]: str(count), GPU_SHARE["memory"]: str(count * mebibytes)}
    return node(name, "64", extra=totals)


def kai_queue(name, bound):
    """Returns a queue with this quota and limit for every resource. KAI takes -1 to mean none."""
    resources = {each: {"quota": bound, "limit": bound} for each in ["cpu", "memory", "gpu"]}
    head = {"apiVersion": "scheduling.run.ai/v2", "kind": "Queue", "metadata": {"name": name}}
    return {**head, "spec": {"resources": resources}}


def memory_quota(mebibytes):
    quota = make("ResourceQuota", "q", "default")
    quota["spec"] = {"hard": {"limits.nvidia.com/gpumem": str(mebibytes)}}
    return quota


def sharing_pod(name, resources, *containers, init=(), annotations=None, **spec):
    """Returns a pod. Each container is a dict of amounts, under the keys of `resources`."""

    def listed(prefix, all_amounts):
        limits = [{resources[k]: str(v) for k, v in each.items()} for each in all_amounts]
        return [
            {"name": f"{prefix}{i}", "image": "app:1", "resources": {"limits": each}}
            for i, each in enumerate(limits)
        ]

    made = pod(name, None, **spec)
    made["spec"]["containers"] = listed("app", containers)
    if init:
        made["spec"]["initContainers"] = listed("init", init)
    return annotated(made, annotations or {})


def running_on(node_name, obj, annotations=None):
    obj["spec"]["nodeName"] = node_name
    obj["status"] = READY
    return annotated(obj, annotations or {})
