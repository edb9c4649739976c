"""Caches the pods, nodes, claims, volumes and attachments of a cluster, and updates them by
watches.
"""

import contextlib
import http.client
import threading
import time

from support.kube import key_of

WATCHED = "Pod", "Node", "PersistentVolumeClaim", "PersistentVolume", "VolumeAttachment"


def node_of(pod):
    return pod["spec"].get("nodeName")


def workload_of(pod):
    """Returns the key of the pod's workload, whose name is in the pod's label `app`."""
    return f"{pod['metadata']['namespace']}/{pod['metadata']['labels']['app']}"


def is_deleted(obj):
    return "deletionTimestamp" in obj["metadata"]


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_active(pod):
    return not is_deleted(pod) and not has_ended(pod)


def versions_of(objects):
    return {key_of(obj): obj["metadata"]["resourceVersion"] for obj in objects}


class Informer:
    def __init__(self, plane):
        self.plane = plane
        self.objects = {kind: {} for kind in WATCHED}
        self.deletions = {}  # a pod's uid -> (when its deletion was first seen, the pod)
        self.changed = threading.Event()
        self.on_pod_change = None  # if set, it is called after each change to a pod
        for kind in WATCHED:
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()

    def _follow(self, kind):
        """Watches one kind. When the server ends the watch, a new watch sends every object
        again.
        """
        with contextlib.suppress(OSError, http.client.HTTPException):  # the server has stopped
            while "kube-apiserver" in self.plane.processes:
                self.objects[kind] = {}
                for event in self.plane.watch(kind):
                    if event["type"] != "ERROR":
                        self._record(kind, event["object"], event["type"] == "DELETED")

    def _record(self, kind, obj, is_gone):
        if kind == "Pod" and (is_gone or is_deleted(obj)):
            self.deletions.setdefault(obj["metadata"]["uid"], (time.monotonic(), obj))
        if is_gone:
            self.objects[kind].pop(key_of(obj), None)
        else:
            self.objects[kind][key_of(obj)] = obj
        if kind == "Pod" and (observer := self.on_pod_change):
            observer()
        self.changed.set()

    def all(self, kind):
        return list(self.objects[kind].values())

    def get(self, kind, key):
        return self.objects[kind].get(key)

    def is_current(self):
        """Returns whether the cache has caught up with the API server."""
        return all(
            versions_of(self.plane.items(kind)) == versions_of(self.all(kind)) for kind in WATCHED
        )
