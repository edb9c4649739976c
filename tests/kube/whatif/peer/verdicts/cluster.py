"""Runs a control plane with controllers and simulated nodes, which scenarios use one after another.
"""

import contextlib
import random

from support.kube import name_of
from support.peers import control_plane
from control_plane import KINDS, ApiError, path_of, wait_for
from .informer import Informer
from .kubelets import Kubelets
from .storage import Storage, drivers
from .webhook import Webhook

CONTROLLERS = """deployment replicaset statefulset daemonset job disruption resourcequota
    serviceaccount persistentvolume-binder persistentvolume-attach-detach taint-eviction
    garbage-collector pod-garbage-collector""".split()
CONTROLLER_FLAGS = [
    "--pvclaimbinder-sync-period=2s",
    "--disabled-metrics=workqueue_queue_duration_seconds,kubernetes_feature_enabled,"
    "rest_client_request_duration_seconds,rest_client_rate_limiter_duration_seconds,"
    # These metrics are unused, and slow to read.
    "rest_client_request_size_bytes,rest_client_response_size_bytes",
]
DUMPED_KINDS = (
    "nodes,pods,ns,svc,rc,rs,deploy,sts,ds,jobs,cj,hpa,pc,runtimeclasses,pdb,limits,quota,pvc,pv,sc,"
    "csinodes,csidrivers,csistoragecapacities,volumeattachments,serviceaccounts,"
    "mutatingwebhookconfigurations"
)
# These kinds are listed in the order in which they are deleted.
IN_NAMESPACES = """ResourceQuota PodDisruptionBudget Deployment ReplicaSet StatefulSet DaemonSet Job
    Pod PersistentVolumeClaim Service ConfigMap ServiceAccount LimitRange""".split()
CLUSTER_WIDE = """MutatingWebhookConfiguration PersistentVolume VolumeAttachment CSINode Node
    StorageClass RuntimeClass PriorityClass""".split()
BUILT_IN_NAMESPACES = "default", "kube-system", "kube-public", "kube-node-lease"
CONFLICT_MESSAGES = "not found", "has been modified", "Precondition failed"


@contextlib.contextmanager
def ignoring_conflicts():
    """Ignores the failure of a write to an object that a controller has just changed or deleted."""
    try:
        yield
    except ApiError as error:
        if not any(words in str(error) for words in CONFLICT_MESSAGES):
            raise


class Cluster(contextlib.ExitStack):
    def start(self):
        plane = control_plane()
        plane.disabled_admission = ["TaintNodesByCondition"]  # no node controller runs to remove it
        plane.server_flags += [
            "--allow-privileged",
            "--default-unreachable-toleration-seconds=1",
            "--enable-priority-and-fairness=false",
        ]
        self.plane = self.enter_context(plane)
        self.webhook = self.enter_context(Webhook(plane.folder))
        plane.create_all(drivers())
        names = [f"{name}-controller" for name in CONTROLLERS]
        plane.start_controllers(*names, flags=CONTROLLER_FLAGS)
        self.start_scheduler()
        self.informer = Informer(plane)
        wait_for("the controllers", lambda: plane.items("ServiceAccount"), 120)

    def start_scheduler(self):
        """Starts or restarts kube-scheduler.

        A new scheduler retries every pending pod at once, which the old one would do within five
        minutes.
        """
        if "kube-scheduler" in self.plane.processes:
            self.plane.stop("kube-scheduler")
        self.plane.start_scheduler({"podMaxBackoffSeconds": 1})

    def begin(self, seed):
        self.kubelets = Kubelets(self.plane, self.informer)
        self.storage = Storage(self.plane, self.informer, random.Random(seed))

    def act(self):
        """Lets the kubelets and the storage driver respond to what has changed."""
        for actor in self.storage, self.kubelets:
            with ignoring_conflicts():
                actor.act()

    def namespaces(self):
        spaces = self.plane.items("Namespace")
        return [namespace for namespace in spaces if name_of(namespace) not in BUILT_IN_NAMESPACES]

    def dump(self):
        return self.plane.kubectl("get", "-A", "-o", "json", DUMPED_KINDS)

    def _delete_every(self, kind, scope=""):
        prefix, plural = KINDS[kind]
        path = f"/{prefix}{scope}/{plural}"
        if kind == "PriorityClass":
            path += "?labelSelector=drawn"
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        for obj in self.plane.call("DELETE", path, options).get("items") or []:
            if obj["metadata"].get("finalizers"):
                with ignoring_conflicts():
                    self.plane.patch({"kind": kind, **obj}, metadata={"finalizers": None})

    def _delete_leftovers(self):
        """Deletes objects that controllers created during the cleanup. Returns whether none
        remain.
        """
        left = [obj for kind in self.informer.objects for obj in self.informer.all(kind)]
        for obj in left:
            with ignoring_conflicts():
                self.plane.patch(obj, metadata={"finalizers": None})
                self.plane.delete(obj)
        return not left and self.informer.is_current()

    def clear(self):
        """Deletes everything, as the namespace controller would but without its delays."""
        plane, spaces = self.plane, self.namespaces()
        for namespace in spaces:
            plane.delete(namespace)  # from now on nothing can be created in it
            for kind in IN_NAMESPACES:
                self._delete_every(kind, f"/namespaces/{name_of(namespace)}")
        for node in self.informer.all("Node"):
            if node["status"].get("volumesInUse"):
                plane.set_status(node, {"volumesInUse": None})
        for kind in CLUSTER_WIDE:
            self._delete_every(kind)
        wait_for("an empty cluster", self._delete_leftovers)
        for namespace in spaces:
            plane.call(
                "PUT", path_of(namespace) + "/finalize", {**plane.get(namespace), "spec": {}}
            )
        self.informer.deletions.clear()
