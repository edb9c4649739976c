"""A test case with a real scheduler and real controllers, which plays the kubelets itself."""

import copy
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support import Case, answer
from support.kube import READY, UNREACHABLE, condition_of, node, owner_kind, workload
from support.peers import control_plane
from support.plan_checker import app_of
from control_plane import ApiError

TIMEOUT_SECONDS = 15
QUIET_SECONDS = 1.3  # longer than the scheduler's backoff


class ClusterCase(Case):
    controllers = "deployment", "replicaset", "disruption"

    @classmethod
    def setUpClass(cls):
        cls.plane = control_plane().__enter__()
        cls.addClassCleanup(cls.plane.__exit__)
        cls.plane.start_controllers(*cls.controllers)
        cls.plane.start_scheduler({"podMaxBackoffSeconds": 1})

    def build(self, objects):
        """Creates the objects. The pods are created first, and their ReplicaSets then adopt
        them.
        """
        self.addCleanup(self.clear)
        self.dead, self.sets, pods = set(), {}, []
        for task in copy.deepcopy([obj for obj in objects if obj["kind"] == "Pod"]):
            if owner_kind(task) == "ReplicaSet":
                del task["metadata"]["ownerReferences"]
                template = {**task["spec"], "nodeName": ""}
                replica_set = self.sets.setdefault(
                    app_of(task), workload("ReplicaSet", app_of(task), 0, template)
                )
                replica_set["spec"]["replicas"] += 1
            pods.append({**task, "status": READY})
        for kind in (
            [obj for obj in objects if obj["kind"] != "Pod"],
            pods,
            list(self.sets.values()),
        ):
            self.plane.create_all(kind)
        self.assertEqual(self.settle(), 0)

    def clear(self):
        for kind in "Deployment", "ReplicaSet", "PodDisruptionBudget", "Node", "Pod":
            self.plane.delete_all(self.plane.items(kind))

    def act_as_kubelets(self):
        """Starts bound pods and removes deleted pods. Returns the ReplicaSets' remaining pods."""
        pods = self.plane.items("Pod")
        for task in (task for task in pods if task["spec"].get("nodeName") not in self.dead):
            try:
                if "deletionTimestamp" in task["metadata"]:
                    self.plane.delete(task)
                elif task["spec"].get("nodeName") and task["status"]["phase"] == "Pending":
                    self.plane.set_status(task, READY)
            except ApiError:
                continue  # a controller got there first
        return [
            t
            for t in pods
            if owner_kind(t) == "ReplicaSet" and "deletionTimestamp" not in t["metadata"]
        ]

    def settle(self):
        """Waits until every pod runs or is unschedulable, and returns how many are
        unschedulable.
        """
        wanted = sum(replica_set["spec"]["replicas"] for replica_set in self.sets.values())
        last, since, deadline = None, 0, time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            pods = self.act_as_kubelets()
            up = [
                t
                for t in pods
                if t["status"]["phase"] == "Running" and t["spec"]["nodeName"] not in self.dead
            ]
            stuck = [t for t in pods if condition_of(t).get("reason") == "Unschedulable"]
            if (len(up), len(stuck)) != last:
                last, since = (len(up), len(stuck)), time.monotonic()
            is_quiet = not stuck or time.monotonic() - since > QUIET_SECONDS
            if len(up) + len(stuck) == len(pods) == wanted and is_quiet:
                return len(stuck)
            time.sleep(0.05)
        raise AssertionError(f"it does not settle: {last} of {wanted}")

    def ask(self, *words):
        return answer(*words, "--kubeconfig", self.plane.kubeconfig)

    def kill(self, names, deleted):
        """Does what the node controller does to dead nodes after its timeouts, and then calls
        `settle`.
        """
        self.dead |= set(names)
        taints = [{"key": UNREACHABLE, "effect": effect} for effect in ("NoSchedule", "NoExecute")]
        for name in names:
            self.plane.patch(node(name), spec={"taints": taints})
        self.plane.delete_all([node(name) for name in names if deleted])
        time.sleep(0.2)  # for the scheduler to see it
        for task in self.plane.items("Pod"):
            if task["spec"].get("nodeName") in names and owner_kind(task) != "DaemonSet":
                self.plane.delete(task, 0 if deleted else 30)
        return self.settle()

    def drain(self, names, timeout=60):
        """Runs `kubectl drain`. Returns how many pods are unschedulable, or 1 if kubectl fails."""
        flags = "--ignore-daemonsets", "--force", f"--timeout={timeout}s"
        with ThreadPoolExecutor(1) as pool:
            kubectl = pool.submit(self.plane.kubectl, "drain", *names, *flags)
            while not kubectl.done():
                self.act_as_kubelets()
                time.sleep(0.05)
        return 1 if kubectl.exception() else self.settle()

    def run_command(self, command):
        """Runs the shell command of a fix against this control plane."""
        path = f"{self.plane.peers}:{os.environ['PATH']}"
        environment = {
            "PATH": path,
            "KUBECONFIG": self.plane.kubeconfig,
            "HOME": self.plane.folder,
        }
        subprocess.run(command, shell=True, env=environment, check=True, capture_output=True)
