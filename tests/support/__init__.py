"""What the black-box tests share: running the program, and writing Kubernetes objects."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PROGRAM = os.environ.get("STOWPLAN", str(ROOT / "build" / "stowplan"))
IS_SANITIZED = os.environ.get("STOWPLAN_SANITIZED") == "ON"

sys.path.insert(0, str(ROOT / "tools"))


def doubts(result):
    """The name that would accept each doubt, by its object."""
    return {entry["object"]: entry["assume"] for entry in result["unknown"]}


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


def reasons(future):
    return {entry["task"]: entry["kind"] for entry in future["called_out"]}


class VacatingCase(Case):
    def drain(self, cluster, *words, proposal=None):
        return answer("drain", *words, *self.inputs(cluster, proposal))

    def lose(self, cluster, *words, proposal=None):
        return answer("lose", *words, *self.inputs(cluster, proposal))


def kinds_to_dump():
    """Returns the kinds that `stowplan --help` tells users to give to `kubectl get`."""
    return re.search(r"nodes,pods,\S+", run("--help").stdout)[0]
