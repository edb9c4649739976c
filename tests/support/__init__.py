"""Runs the stowplan program for the Python tests, and reads its answers.

Importing this package also puts tools/ on the module path. Its modules are:

  kube, batch, nomad  build the objects of Kubernetes, of Volcano and YuniKorn, and of Nomad
  devices             builds the objects of dynamic resource allocation
  cards               builds nodes and pods that share GPUs
  operators           builds custom objects, and is the base of the tests of their rows
  cluster_generator   generates random Kubernetes clusters that use every scheduling rule
  plan_checker        checks a plan without using any of stowplan's code
  reports             reads Markdown and JUnit reports with real parsers
  peers               starts the real Kubernetes and Nomad servers
  daemon_case         is the base of the tests of `stowplan run` on a real API server
  mock_case           is the base of the tests against a mock API server
  proxies             injects faults between stowplan and a real API server
"""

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


def first_seeds(usual_count):
    """Returns the seeds from 0, for a test that reads STOWPLAN_SEEDS as their number."""
    return range(int(os.environ.get("STOWPLAN_SEEDS", usual_count)))


def listed_seeds(usual):
    """Returns the seeds for a test that reads STOWPLAN_SEEDS as a list, such as 1-20,58."""
    spans = (span.split("-") for span in os.environ.get("STOWPLAN_SEEDS", usual).split(","))
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def doubts(result):
    """Maps each object that the answer is unsure about to the --assume name that accepts it."""
    return {entry["object"]: entry["assume"] for entry in result["unknown"]}


def run(*arguments, stdin=b"", env=None, cwd=None):
    """Runs stowplan and returns the finished process, with its output decoded."""
    command = [PROGRAM, *map(str, arguments)]
    environment = {**os.environ, "COLUMNS": "100", **(env or {})}
    done = subprocess.run(
        command, input=stdin, capture_output=True, env=environment, cwd=cwd, timeout=300
    )
    done.stdout = done.stdout.decode(errors="replace")
    done.stderr = done.stderr.decode(errors="replace")
    return done


def answer(*arguments, **options):
    """Runs stowplan with `-o json` and returns the parsed answer.

    Fails if the program reports an error, or if its exit status does not match its verdict.
    """
    done = run(*arguments, "-o", "json", **options)
    assert done.returncode in (0, 1, 3) and not done.stderr, (done.returncode, done.stderr)
    result = json.loads(done.stdout)
    if "verdict" in result:
        assert done.returncode == {"yes": 0, "no": 1, "unknown": 3}[result["verdict"]]
    return result


def placed(result):
    """Maps each placed task to its node."""
    return {entry["task"]: entry["node"] for entry in result["placed"]}


def unplaced(result):
    """Maps each task that found no node to the message that explains why."""
    return {entry["task"]: entry["message"] for entry in result["unplaced"]}


def first_sentence(message):
    return message.split(". ")[0].rstrip(".")


def scheduler_message(result):
    """Returns the message that kube-scheduler would give for the pod of a `why` answer.

    The message is empty for a pod that would be bound but could not start.
    """
    return (
        ""
        if result["message"].startswith("would be bound, but would not start")
        else result["message"]
    )


class Case(unittest.TestCase):
    """Base class that gives each test a temporary folder, and asks questions about its files."""

    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def using(self, resource):
        """Enters a context manager, and exits it when the test ends."""
        self.addCleanup(resource.__exit__, None, None, None)
        return resource.__enter__()

    def save(self, name, content):
        """Writes a file in the test's folder and returns its path.

        A dict is written as JSON, and a list of objects as a kubectl List.
        """
        if isinstance(content, list):
            content = {"apiVersion": "v1", "items": content, "kind": "List"}
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def inputs(self, cluster, proposal=None, config=None):
        """Saves the objects as files, and returns the flags that name those files."""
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


def warning_kinds(outcome):
    """Maps each task in an outcome's `called_out` list to the kind of its warning."""
    return {entry["task"]: entry["kind"] for entry in outcome["called_out"]}


class DrainCase(Case):
    """Base class for tests that ask `drain` and `lose` about a Kubernetes cluster."""

    def drain(self, cluster, *words, proposal=None):
        return answer("drain", *words, *self.inputs(cluster, proposal))

    def lose(self, cluster, *words, proposal=None):
        return answer("lose", *words, *self.inputs(cluster, proposal))


def kinds_to_dump():
    """Returns the kinds that `stowplan --help` tells users to give to `kubectl get`."""
    return re.search(r"nodes,pods,\S+", run("--help").stdout)[0]
