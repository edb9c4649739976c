"""What the black-box tests share: running the program, and writing Kubernetes objects."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PROGRAM = os.environ.get("STOWPLAN", str(ROOT / "build" / "stowplan"))
IS_SANITIZED = os.environ.get("STOWPLAN_SANITIZED") == "ON"
HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

sys.path.insert(0, str(ROOT / "tools"))
from control_plane import KINDS  # noqa: E402


def make(kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {
        "apiVersion": KINDS[kind][0].split("/", 1)[1],
        "kind": kind,
        "metadata": {key: value for key, value in metadata.items() if value},
        **fields,
    }


def node(name, cpu="4", labels=None, extra=None, **spec):
    room = {"cpu": cpu, "memory": "16Gi", "pods": "110", **(extra or {})}
    status = {"capacity": room, "allocatable": room}
    return make("Node", name, labels={HOST: name, **(labels or {})}, spec=spec, status=status)


def pod_spec(cpu="1", image="app:1", requests=None, **spec):
    resources = {"requests": {"cpu": cpu, **(requests or {})}} if cpu else {}
    devices = {name: n for name, n in (requests or {}).items() if "/" in name or "huge" in name}
    if cpu and devices:
        resources["limits"] = devices
    return {"containers": [{"name": "app", "image": image, "resources": resources}], **spec}


def owned_by(obj, kind, name):
    version = KINDS[kind][0].split("/", 1)[1]
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": True}
    obj["metadata"]["ownerReferences"] = [owner]
    return obj


def pod(name, cpu="1", labels=None, namespace="default", owner=None, **spec):
    made = make("Pod", name, namespace, labels, spec=pod_spec(cpu, **spec))
    return owned_by(made, *owner) if owner else made


def workload(kind, name, replicas=None, template=None, **spec):
    labels = {"app": name}
    spec["template"] = {"metadata": {"labels": labels}, "spec": template or pod_spec()}
    if replicas is not None:
        spec["replicas"] = replicas
    if kind in ("Job", "CronJob"):
        spec["template"]["spec"] = {**spec["template"]["spec"], "restartPolicy": "Never"}
    else:
        spec["selector"] = labels if kind == "ReplicationController" else {"matchLabels": labels}
    if kind == "CronJob":
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    return make(kind, name, "default", spec=spec)


def priority_class(value, **fields):
    return make("PriorityClass", f"p{value}", value=value, **fields)


def doubts(result):
    """The name that would accept each doubt, by its object."""
    return {entry["object"]: entry["assume"] for entry in result["unknown"]}


def avoid(app, key=HOST, **term):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **term}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def claim_spec(size="1Gi", modes=("ReadWriteOnce",), **spec):
    return {"accessModes": list(modes), "resources": {"requests": {"storage": size}}, **spec}


def uses_claims(*names):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]


def run(*arguments, stdin=b"", env=None, cwd=None):
    command = [PROGRAM, *map(str, arguments)]
    environment = {**os.environ, "COLUMNS": "100", **(env or {})}
    done = subprocess.run(
        command, input=stdin, capture_output=True, env=environment, cwd=cwd, timeout=300
    )
    done.stdout = done.stdout.decode(errors="replace")
    done.stderr = done.stderr.decode(errors="replace")
    return done


def answer(*arguments, **options):
    """The JSON of a run that must succeed, with an exit status that matches its verdict."""
    done = run(*arguments, "-o", "json", **options)
    assert done.returncode in (0, 1, 3) and not done.stderr, (done.returncode, done.stderr)
    result = json.loads(done.stdout)
    if "verdict" in result:
        assert done.returncode == {"yes": 0, "no": 1, "unknown": 3}[result["verdict"]]
    return result


def placed(result):
    return {entry["task"]: entry["node"] for entry in result["placed"]}


def unplaced(result):
    return {entry["task"]: entry["message"] for entry in result["unplaced"]}


def first_sentence(message):
    return message.split(". ")[0].rstrip(".")


def scheduler_message(result):
    """Of `why`. A pod that is bound and cannot start has no complaint from the scheduler."""
    return (
        "" if result["message"].startswith("would be bound, and not start") else result["message"]
    )


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def using(self, resource):
        self.addCleanup(resource.__exit__, None, None, None)
        return resource.__enter__()

    def save(self, name, content):
        """Writes bytes, text, or a list of objects as a kubectl List."""
        if isinstance(content, list):
            content = {"apiVersion": "v1", "items": content, "kind": "List"}
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def inputs(self, cluster, proposal=None, config=None):
        flags = ["-c", self.save("cluster.json", cluster)]
        if proposal:
            flags += ["-f", self.save("proposal.json", proposal)]
        if config:
            kind = {"kind": "KubeSchedulerConfiguration"}
            flags += ["--config", self.save("config.json", {**kind, **config})]
        return flags

    def place(self, cluster, proposal=None, config=None, flags=()):
        return answer("place", *self.inputs(cluster, proposal, config), *flags)

    def why(self, task, cluster, proposal=None, config=None):
        return answer("why", task, *self.inputs(cluster, proposal, config))
