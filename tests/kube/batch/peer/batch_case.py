"""Holds the base class for the tests of queues and gangs on a real control plane."""

import copy
import json
import threading
import time

from support.batch import GROUP
from support.daemon_case import DaemonCase
from support.kube import name_of
from control_plane import ApiError, wait_for
from stowplan_daemon import install_crds

COLLECTIONS = [
    "/apis/scheduling.volcano.sh/v1beta1/namespaces/default/podgroups",
    "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/podgroups",
    "/apis/scheduling.volcano.sh/v1beta1/queues",
    "/apis/topology.volcano.sh/v1alpha1/hypernodes",
]


class FakeController(threading.Thread):
    """Simulates kubelets and workload controllers. Use it in a `with`.

    Shortly after a pod is evicted, this removes the pod and, if `replaces` is set, creates a
    pending copy of it.
    """

    def __init__(self, case, replaces=True):
        super().__init__()
        self.case, self.replaces = case, replaces
        self.evicted, self.stopping = [], threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.join()

    def run(self):
        while not self.stopping.wait(0.3):
            for stored in self.case.plane.items("Pod"):
                if "deletionTimestamp" not in stored["metadata"]:
                    continue
                self.evicted.append(name_of(stored))
                fresh = copy.deepcopy(self.case.created[name_of(stored)])
                fresh["metadata"]["name"] += "x"
                fresh["spec"].pop("nodeName", None)
                if self.replaces:
                    self.case.create(fresh)
                self.case.plane.delete(stored)


class BatchCase(DaemonCase):
    """Base class whose control plane has the PodGroup and Queue CRDs."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        install_crds(cls.plane)

    def setUp(self):
        super().setUp()
        self.created = {}

    def clear(self):
        super().clear()
        for path in COLLECTIONS:
            self.plane.fetch("DELETE", path)

    def create(self, *objects):
        """Creates the objects in order.

        Pods name stowplan as their scheduler by default. A pod with a priority gets a
        PriorityClass, because the API server requires one.
        """
        for obj in copy.deepcopy(objects):
            if obj["kind"] == "Pod":
                spec = obj["spec"]
                spec.setdefault("schedulerName", "stowplan")
                for container in spec["containers"]:
                    requests = container["resources"].get("requests", {})
                    container["resources"]["limits"] = {
                        k: v for k, v in requests.items() if "/" in k
                    }
                if spec.get("priority") and "priorityClassName" not in spec:
                    spec["priorityClassName"] = self.priority_class(spec["priority"])
                self.created[name_of(obj)] = obj
            if obj["kind"] == "PriorityClass":
                self.priority_class(obj["value"], name_of(obj))
            else:
                self.plane.create(obj)

    def priority_class(self, value, name=None):
        head = {"name": name or f"priority-{value}"}
        try:
            self.plane.create({"kind": "PriorityClass", "metadata": head, "value": value})
        except ApiError as error:
            self.assertIn("already exists", str(error))
        return head["name"]

    def start_leader_with(self, config, *flags):
        self.config = self.save("scheduler.conf", json.dumps(config))
        return self.start_leader("--config", self.config, *flags)

    def bound(self):
        """Maps each pod that is bound and not terminating to its node."""
        return {
            name_of(stored): stored["spec"]["nodeName"]
            for stored in self.plane.items("Pod")
            if stored["spec"].get("nodeName") and "deletionTimestamp" not in stored["metadata"]
        }

    def running_by_group(self):
        counts = {}
        for name in self.bound():
            metadata = self.created[name]["metadata"]
            key = metadata.get("annotations", {}).get(GROUP) or name.rsplit("-", 1)[0]
            counts[key] = counts.get(key, 0) + 1
        return counts

    def assert_settles_on(self, want, seconds=2):
        """Waits until each group has the wanted number of bound pods, and checks that they stay
        bound.
        """
        try:
            wait_for("the pods to settle", lambda: self.running_by_group() == want, 30)
        except TimeoutError:
            self.assertEqual(self.running_by_group(), want)
        before = self.bound()
        time.sleep(seconds)
        self.assertEqual(self.bound(), before)

    def status_of(self, obj, condition=None, **wanted):
        """Waits until the object's status has the wanted fields and condition, and returns the
        status.
        """

        def found():
            status = self.plane.get(obj).get("status", {})
            if condition and [c["type"] for c in status.get("conditions", [])] != [condition]:
                return None
            return all(status.get(key) == value for key, value in wanted.items()) and status

        return wait_for(f"the status {wanted}", found, 30)
