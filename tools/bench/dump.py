"""Writes a dump of 5,000 nodes and 150,000 pods, for the load and what-if benchmarks.

The pods have the fields that real pods have: environment, probes, mounts, a projected token,
conditions and container statuses.
"""

import json
import random
from pathlib import Path
from typing import Iterator

from bench.report import BUILD
from control_plane import Json

NODES, WORKLOADS, REPLICAS = 5000, 3000, 50
WHEN = "2026-01-13T18:38:44Z"


def token(rng: random.Random, length: int) -> str:
    return f"{rng.getrandbits(4 * length):0{length}x}"


def metadata(rng: random.Random, name: str, labels: Json, **more: object) -> Json:
    identity = {"resourceVersion": str(rng.randrange(10**8)), "uid": token(rng, 36)}
    return {"creationTimestamp": WHEN, "labels": labels, "name": name, **identity, **more}


def node(rng: random.Random, number: int) -> Json:
    name = f"ip-10-{number // 256}-{number % 256}-7.region.internal"
    labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": f"zone-{number % 3}"}
    labels.update({f"pool.example.com/trait-{i}": f"value-{number % (i + 2)}" for i in range(12)})
    allocatable = {
        "cpu": "63770m",
        "ephemeral-storage": "95551679124",
        "memory": "258900Mi",
        "pods": "110",
    }
    images = [
        {
            "names": [f"registry.example/app-{i}@sha256:{i:064}", f"registry.example/app-{i}:1"],
            "sizeBytes": i << 18,
        }
        for i in rng.sample(range(WORKLOADS), 25)
    ]
    status = {"allocatable": allocatable, "capacity": allocatable, "images": images}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata(rng, name, labels),
        "spec": {},
        "status": status,
    }


def container(name: str, workload: int) -> Json:
    amounts = {"cpu": f"{100 + workload % 9 * 100}m", "memory": f"{128 + workload % 31 * 64}Mi"}
    probe = {"failureThreshold": 3, "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}}
    probe.update({"periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1})
    return {
        "env": [{"name": f"SETTING_{i}", "value": f"service-{i}.team.svc:8080"} for i in range(4)],
        "image": f"registry.example/{name}-{workload}:1",
        "imagePullPolicy": "IfNotPresent",
        "name": name,
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "readinessProbe": probe,
        "resources": {"limits": {"memory": amounts["memory"]}, "requests": amounts},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }


def pod(rng: random.Random, workload: int, node_name: str) -> Json:
    owner = f"app-{workload}-{workload * 7919:010x}"
    volume = f"kube-api-access-{token(rng, 5)}"
    mounts = [
        {
            "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
            "name": volume,
            "readOnly": True,
        }
    ]
    app: Json = {**container("app", workload), "volumeMounts": mounts}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        {
            "downwardAPI": {
                "items": [
                    {
                        "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"},
                        "path": "namespace",
                    }
                ]
            }
        },
    ]
    tolerations = [
        {
            "effect": "NoExecute",
            "key": f"node.kubernetes.io/{key}",
            "operator": "Exists",
            "tolerationSeconds": 300,
        }
        for key in ("not-ready", "unreachable")
    ]
    spec = {
        "containers": [app],
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": True,
        "nodeName": node_name,
        "preemptionPolicy": "PreemptLowerPriority",
        "priority": 0,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "serviceAccount": "default",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
        "tolerations": tolerations,
        "volumes": [{"name": volume, "projected": {"defaultMode": 420, "sources": sources}}],
    }
    if workload % 4 == 0:
        term = {
            "labelSelector": {"matchLabels": {"app": f"app-{workload}"}},
            "topologyKey": "kubernetes.io/hostname",
        }
        preferred = [{"podAffinityTerm": term, "weight": 100}]
        spec["affinity"] = {
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
        }
    running = {
        "allocatedResources": app["resources"]["requests"],
        "containerID": f"containerd://{token(rng, 64)}",
        "image": app["image"],
        "imageID": f"registry.example/app-{workload}@sha256:{workload:064}",
        "lastState": {},
        "name": "app",
        "ready": True,
        "resources": app["resources"],
        "restartCount": 0,
        "started": True,
        "state": {"running": {"startedAt": WHEN}},
        "volumeMounts": mounts,
    }
    stages = [
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    ]
    status = {
        "conditions": [
            {"lastProbeTime": None, "lastTransitionTime": WHEN, "status": "True", "type": s}
            for s in stages
        ],
        "containerStatuses": [running],
        "hostIP": "10.0.0.7",
        "phase": "Running",
        "podIP": f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)}",
        "qosClass": "Burstable",
        "startTime": WHEN,
    }
    labels = {
        "app": f"app-{workload}",
        "pod-template-hash": owner[-10:],
        "team": f"team-{workload % 60}",
    }
    owners = [
        {
            "apiVersion": "apps/v1",
            "blockOwnerDeletion": True,
            "controller": True,
            "kind": "ReplicaSet",
            "name": owner,
            "uid": f"{workload:036}",
        }
    ]
    meta = metadata(
        rng,
        f"{owner}-{token(rng, 8)}",
        labels,
        generateName=f"{owner}-",
        namespace=labels["team"],
        ownerReferences=owners,
    )
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec, "status": status}


def objects() -> Iterator[Json]:
    rng = random.Random(1)
    nodes = [node(rng, number) for number in range(NODES)]
    yield from nodes
    for workload in sorted(range(WORKLOADS), key=lambda w: (f"team-{w % 60}", f"app-{w}-")):
        for _ in range(REPLICAS):
            yield pod(rng, workload, rng.choice(nodes)["metadata"]["name"])


def write_dump(path: Path, indent: int) -> None:
    partial = path.with_suffix(".partial")
    margin = "\n" + " " * 2 * indent
    with partial.open("w") as out:
        out.write('{"apiVersion": "v1", "items": [')
        for number, obj in enumerate(objects()):
            text = json.dumps(
                obj,
                indent=indent or None,
                sort_keys=True,
                separators=(",", ": " if indent else ":"),
            )
            out.write(("," if number else "") + margin + text.replace("\n", margin))
        out.write('], "kind": "List", "metadata": {"resourceVersion": ""}}\n')
    partial.rename(path)


def large_dump(indent: int) -> Path:
    """Returns the path of the dump. Writing it takes minutes, so it is kept in the build folder."""
    path = BUILD / f"large-dump-{indent}.json"
    if not path.exists():
        write_dump(path, indent)
    return path
