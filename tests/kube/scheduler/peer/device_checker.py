"""Replays the history of a cluster's claims and pods, and checks the use of devices after every
change, without using any of stowplan's code. The slices must not change meanwhile.
"""

import collections
import json
import threading
from contextlib import suppress
from http.client import HTTPException

import support  # noqa: F401 (puts the tools on the path)
from control_plane import KINDS, wait_for


def amount(text):
    for suffix, factor in ("Gi", 1 << 30), ("Mi", 1 << 20), ("k", 1000), ("", 1):
        if text.endswith(suffix):
            return int(text.removesuffix(suffix)) * factor


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


def results_of(claim):
    return claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])


def users_of(claim):
    return {user["uid"] for user in claim.get("status", {}).get("reservedFor", [])}


def claim_names(pod):
    """Returns the names of a pod's claims, with None for one that has not been made."""
    status = pod["status"]
    made = {s["name"]: s["resourceClaimName"] for s in status.get("resourceClaimStatuses", [])}
    entries = pod["spec"].get("resourceClaims", [])
    names = [entry.get("resourceClaimName") or made.get(entry["name"]) for entry in entries]
    if any("/" in key for key in pod["spec"]["containers"][0]["resources"].get("requests", {})):
        names.append(status.get("extendedResourceClaimStatus", {}).get("resourceClaimName"))
    return names


class DeviceChecker:
    """Make it while the cluster has its slices, and no claims or pods."""

    def __init__(self, plane):
        self.plane = plane
        self.since = version_of(json.loads(plane.raw_list("Pod")))
        self.events, self.is_done = {"Pod": [], "ResourceClaim": []}, False
        for kind in self.events:
            threading.Thread(target=self.record, args=(kind,), daemon=True).start()
        self.devices, self.limits = {}, {}
        for spec in (item["spec"] for item in plane.items("ResourceSlice")):
            pool = spec["pool"]["name"]
            for group in spec.get("sharedCounters", []):
                for name, counter in group["counters"].items():
                    self.limits[pool, "set", group["name"], name] = amount(counter["value"])
            for device in spec["devices"]:
                self.devices[pool, device["name"]] = device, spec.get("nodeName")
                self.limits[pool, device["name"]] = 1
                for name, capacity in device.get("capacity", {}).items():
                    self.limits[pool, device["name"], name] = amount(capacity["value"])

    def record(self, kind):
        """Resumes short watches, since the server ends one whose reader is slow."""
        path = "/{}/{}?watch=1&timeoutSeconds=1&resourceVersion=".format(*KINDS[kind])
        events = self.events[kind]
        with suppress(OSError, HTTPException):  # the server stops
            while not self.is_done:
                since = version_of(events[-1]["object"]) if events else self.since
                events.extend(
                    map(json.loads, self.plane.fetch("GET", f"{path}{since}").splitlines())
                )

    def history(self):
        """Waits until the watches have caught up, and returns every event so far, in order."""
        for kind, events in self.events.items():
            newest = max(map(version_of, self.plane.items(kind)))
            wait_for(kind, lambda: any(version_of(e["object"]) >= newest for e in events))
        return sorted(sum(self.events.values(), []), key=lambda e: version_of(e["object"]))

    def usage(self, claims):
        used, active = collections.Counter(), set()
        for result in (r for claim in claims for r in results_of(claim)):
            key = result["pool"], result["device"]
            device = self.devices[key][0]
            if result.get("adminAccess"):
                continue
            if device.get("allowMultipleAllocations"):
                for name in device["capacity"]:
                    used[(*key, name)] += amount(result["consumedCapacity"][name])
            else:
                used[key] += 1
            for group in device.get("consumesCounters", []) if key not in active else []:
                for name, counter in group["counters"].items():
                    used[key[0], "set", group["counterSet"], name] += amount(counter["value"])
            active.add(key)
        return used

    def faults_of_pod(self, pod, claims):
        node = pod["spec"].get("nodeName")
        for name in claim_names(pod) if node else []:
            claim = claims.get(name, {})
            if not results_of(claim) or pod["metadata"]["uid"] not in users_of(claim):
                yield f"{pod['metadata']['name']} is bound without the claim {name}"
            for result in results_of(claim):
                if self.devices[result["pool"], result["device"]][1] not in (None, node):
                    yield f"{pod['metadata']['name']} is not on the node of {name}"

    def faults_in_history(self):
        """Returns what was wrong at any time, and counts the allocations in `allocations`."""
        events, self.is_done = self.history(), True
        pods, claims, faults, self.allocations = {}, {}, set(), 0
        for event in events:
            obj = event["object"]
            name, is_pod = obj["metadata"]["name"], obj["kind"] == "Pod"
            table = pods if is_pod else claims
            old = table.pop(name, {})
            if event["type"] != "DELETED":
                table[name] = obj
            if not is_pod and results_of(obj) and not results_of(old):
                self.allocations += 1
                for key, used in self.usage(claims.values()).items():
                    if used > self.limits[key]:
                        faults.add(f"{name} takes {key} to {used}, of {self.limits[key]}")
                if not obj["metadata"].get("finalizers"):
                    faults.add(f"{name} is allocated without a finalizer")
            for pod in pods.values():
                if pod is obj or pod["metadata"]["uid"] in users_of(old):
                    faults.update(self.faults_of_pod(pod, claims))
        return sorted(faults)

    def claims_for_nobody(self):
        """Returns the claims that are now allocated or reserved, other than for bound pods."""
        claims = self.plane.items("ResourceClaim")
        bound = {p["metadata"]["uid"] for p in self.plane.items("Pod") if "nodeName" in p["spec"]}
        return [
            claim["metadata"]["name"]
            for claim in claims
            if users_of(claim) - bound or (results_of(claim) and not users_of(claim))
        ]
