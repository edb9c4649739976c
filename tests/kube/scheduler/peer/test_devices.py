"""Runs the daemon on pods that claim devices, beside the real claim controller.

STOWPLAN_ROUNDS adds that many bursts with faults, with the seeds 1, 2 and so on.
"""

import json
import os
import random
import signal
import threading
import unittest

from kube.scheduler.peer.device_checker import DeviceChecker, claim_names, results_of, users_of
from support.daemon_case import QUICK_LEASE, DaemonCase
from support.devices import (
    DRIVER,
    NO_DEVICES,
    allocated,
    claim,
    device,
    device_class,
    exactly,
    first_available,
    from_template,
    gpus,
    resource_slice,
    sharing,
    taint_rule,
    template,
    wanted,
)
from support.kube import condition_of, make, node, ours, workload
from support.proxies import Proxy
from control_plane import path_of, wait_for

FEATURES = "PartitionableDevices ConsumableCapacity DeviceTaints ExtendedResource"
FEATURES += " DeviceBindingConditions"
GATES = "--feature-gates=" + ",".join(f"DRA{name}=true" for name in FEATURES.split())
API = "/apis/resource.k8s.io/v1"
RULES = "/apis/resource.k8s.io/v1alpha3/devicetaintrules"
GPU = "example.com/gpu"
CLASS_CONFIG = {"opaque": {"driver": DRIVER, "parameters": {"of": "the class"}}}
ATTACHED = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Broken"]}
SHAREABLE = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "8Gi"}}}


def of_type(name):
    return f"device.attributes['{DRIVER}'].type == '{name}'"


def config(text, *requests):
    """Returns a configuration whose keys are not sorted, so that no patch can keep it as it is."""
    opaque = {"driver": DRIVER, "parameters": {"text": text, "list": [1, 2.5, {"on": True}]}}
    return {"opaque": opaque, **({"requests": list(requests)} if requests else {})}


def memory(amount):
    return {"requests": {"memory": amount}}


def partitions(name):
    """Returns a slice with one card, which serves either two halves or one whole."""

    def part(name, slots, kind):
        counters = [{"counterSet": "card", "counters": {"slots": {"value": str(slots)}}}]
        return device(name, {"consumesCounters": counters}, type=kind)

    devices = [part("a", 1, "half"), part("b", 1, "half"), part("ab", 2, "both")]
    counters = [{"name": "card", "counters": {"slots": {"value": "2"}}}]
    return resource_slice(f"{name}-parts", devices, nodeName=name, sharedCounters=counters)


def asking(obj, *counts):
    """Gives a pod a container for each count, which asks for that many of the extended resource."""
    first = obj["spec"]["containers"][0]
    obj["spec"]["containers"] = [
        {
            **first,
            "name": f"c{i}",
            "resources": {"requests": {GPU: str(n)}, "limits": {GPU: str(n)}},
        }
        for i, n in enumerate(counts)
    ]
    return obj


def in_gang(job, name, size, **spec):
    made = ours(name, "0", owner=("Job", "gang"), **spec)
    made["metadata"]["ownerReferences"][0]["uid"] = job["metadata"]["uid"]
    made["metadata"]["annotations"] = {"scheduling.volcano.sh/group-min-member": str(size)}
    return made


def writes_claim(request):
    return request.command != "GET" and "/resourceclaims" in request.route


class DevicesTest(DaemonCase):
    server_flags = (
        GATES,
        "--runtime-config=resource.k8s.io/v1alpha3=true,resource.k8s.io/v1beta1=true",
    )
    seed = 0

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # Only the garbage collector notices that a pod has gone before its status named its claim.
        cls.plane.start_controllers("resource-claim-controller", "garbagecollector", flags=[GATES])
        cls.plane.patch(
            cls.plane.create(device_class(extendedResourceName=GPU)),
            spec={"config": [CLASS_CONFIG]},
        )
        cls.job = cls.plane.create(workload("Job", "gang"))
        cls.plane.create(make("PriorityClass", "high", value=1000))

    def clear(self):
        super().clear()
        for kind in "resourceclaimtemplates", "resourceclaims":
            self.plane.fetch("DELETE", f"{API}/namespaces/default/{kind}")
        self.plane.fetch("DELETE", f"{API}/resourceslices")
        self.plane.fetch("DELETE", RULES)
        wait_for("the claims to go", lambda: not self.plane.items("ResourceClaim"))

    def add_node(self, name, devices, cpu="64", labels=None):
        self.plane.create_all([node(name, cpu, labels), resource_slice(name, devices)])

    def claims_of(self, obj):
        return [self.plane.get(claim(name)) for name in claim_names(self.plane.get(obj))]

    def devices_of(self, obj):
        self.node_of(obj)
        return [result["device"] for c in self.claims_of(obj) for result in results_of(c)]

    def wait_until_allocated(self, obj, is_allocated=True):
        wait_for("the claim", lambda: bool(results_of(self.plane.get(obj))) == is_allocated, 30)
        return self.plane.get(obj)

    def report(self, obj, condition):
        """Acts as the driver, and sets a condition on the claim's device."""
        result = results_of(self.wait_until_allocated(obj))[0]
        status = {key: result[key] for key in ("driver", "pool", "device")}
        fields = {"status": "True", "reason": "Done", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        status["conditions"] = [{"type": condition, "message": "", **fields}]
        self.plane.set_status(obj, {"devices": [status]})

    def written_by(self, scheduler):
        """Schedules one pod for each kind of claim, and returns what the scheduler wrote."""
        tainted = {"taints": [{"key": "worn", "effect": "NoExecute"}]}
        tolerant = [{"key": "worn", "operator": "Exists", "effect": "NoExecute"}]
        tolerant[0]["tolerationSeconds"] = 30
        rack = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["r1"]}]}
        local = [*gpus(6, type="plain"), device("worn", tainted, type="worn")]
        local += [device("slow", ATTACHED, type="slow")]
        self.add_node("n", local, labels={"rack": "r1"})
        reach = {"nodeSelectorTerms": [rack]}
        self.plane.create_all(
            [
                resource_slice("rack", gpus(2, type="rack"), nodeSelector=reach),
                resource_slice("all", gpus(1, type="all"), allNodes=True),
                resource_slice("big", [device("big", SHAREABLE, type="shared")], nodeName="n"),
                partitions("n"),
            ]
        )
        self.plane.patch(
            make("Namespace", "default"),
            metadata={"labels": {"resource.kubernetes.io/admin-access": "true"}},
        )
        configs = [config("all"), config("no", "main/option-0"), config("yes", "main/option-1")]
        choice = first_available(wanted(9, of_type("plain")), wanted(2, of_type("plain")))
        claims = [
            claim("choice", choice, exactly(1, of_type("plain"), name="more"), config=configs),
            claim("worn", exactly(1, of_type("worn"), tolerations=tolerant)),
            claim("admin", exactly(1, of_type("half"), adminAccess=True)),
            claim("share", exactly(1, of_type("shared"), capacity=memory("1536Mi"))),
            claim("rack", exactly("All", of_type("rack"))),
            claim("all", exactly(1, of_type("all"))),
            claim("both", exactly(1, of_type("both"))),
            claim("slow", exactly(1, of_type("slow"))),
        ]
        names = [c["metadata"]["name"] for c in claims]
        pods = [ours(name, "0", **sharing(name)) for name in names]
        pods += [ours("second", "0", **sharing("share")), asking(ours("extended"), 1, 2)]
        self.plane.create_all(claims)
        written = {}
        for obj in pods:
            name, obj["spec"]["schedulerName"] = obj["metadata"]["name"], scheduler
            self.plane.create(obj)
            if name == "slow":
                self.report(claim("slow"), "Attached")
            self.node_of(obj)
            (stored,) = self.claims_of(obj)
            status, metadata = stored["status"], stored["metadata"]
            for holder in [*results_of(stored), status["allocation"]]:
                for key in holder.keys() & {"shareID", "allocationTimestamp"}:
                    holder[key] = len(holder[key])
            status["reservedFor"].sort(key=lambda user: user["name"])
            for reference in status["reservedFor"] + metadata.get("ownerReferences", []):
                user = self.plane.get(ours(reference["name"]))
                self.assertEqual(reference.pop("uid"), user["metadata"]["uid"])
            mappings = self.plane.get(obj)["status"].get("extendedResourceClaimStatus", {})
            kept = [metadata.get(key) for key in ("finalizers", "annotations", "ownerReferences")]
            written[name] = [stored["spec"], status, kept, mappings.get("requestMappings")]
        return written

    def test_it_writes_what_kube_scheduler_writes(self):
        self.maxDiff = None
        self.plane.start_scheduler({}, GATES)
        self.addCleanup(self.plane.stop, "kube-scheduler")
        shadow = self.start("--shadow")
        shadow.wait_for("in step with the cluster")
        self.start_leader("--leader-elect=false")
        theirs = self.written_by("default-scheduler")
        feasible = 'stowplan_shadow_binds_total{verdict="feasible"}'
        wait_for("the shadow's verdicts", lambda: shadow.metrics()[feasible] == len(theirs), 10)
        # The API says that a result has its request's tolerations, but 1.34.3 leaves them out.
        spec, status = theirs["worn"][:2]
        tolerations = spec["devices"]["requests"][0]["exactly"]["tolerations"]
        status["allocation"]["devices"]["results"][0]["tolerations"] = tolerations
        self.clear()
        for name, objects in self.written_by("stowplan").items():
            with self.subTest(name):
                self.assertEqual(objects, theirs[name])

    def test_changes_to_claims_classes_slices_and_rules_wake_a_pod(self):
        self.plane.create(node("n"))
        daemon = self.start_leader()
        waiting = self.plane.create(ours("p", **sharing("c")))
        wait_for("the pod", lambda: daemon.metrics()['scheduler_pending_pods{queue="gated"}'])
        self.plane.create(claim("c", exactly(of_class="late")))
        self.unscheduled_condition(waiting, "device class late does not exist")
        self.addCleanup(self.plane.delete, self.plane.create(device_class("late")))
        self.unscheduled_condition(waiting, NO_DEVICES)
        rule = taint_rule("NoSchedule", device="gpu-0")
        self.plane.call("POST", RULES, {**rule, "apiVersion": "resource.k8s.io/v1alpha3"})
        other = self.plane.create(claim("other"))
        self.plane.set_status(other, allocated(other, "n", ["gpu-1"])["status"])
        rules = 'stowplan_objects{kind="DeviceTaintRule"}'
        wait_for("the rule", lambda: daemon.metrics()[rules])
        self.node_of(self.plane.create(ours("marker")))
        self.plane.create(resource_slice("n", gpus(2)))
        self.plane.create(template())
        later = self.plane.create(ours("later", **from_template()))
        self.unscheduled_condition(later, NO_DEVICES)
        self.plane.delete(later)
        self.plane.delete(other)
        self.assertEqual(self.devices_of(waiting), ["gpu-1"])
        last = self.plane.create(ours("last", **from_template()))
        self.unscheduled_condition(last, NO_DEVICES)
        self.plane.fetch("DELETE", RULES)
        self.assertEqual(self.devices_of(last), ["gpu-0"])

    def test_a_pod_waits_until_its_status_names_all_its_claims(self):
        self.add_node("n", gpus(2))
        # The template is missing, so that the claim controller leaves the status alone.
        entries = [{"name": name, "resourceClaimTemplateName": "t"} for name in "ab"]
        stored = self.plane.create(ours("p", resourceClaims=entries))
        owner = {"apiVersion": "v1", "kind": "Pod", "name": "p", "controller": True}
        for made in map(claim, "ab"):
            made["metadata"]["ownerReferences"] = [{**owner, "uid": stored["metadata"]["uid"]}]
            self.plane.create(made)
        statuses = [{"name": name, "resourceClaimName": name} for name in "ab"]
        self.plane.set_status(stored, {"resourceClaimStatuses": statuses[:1]})
        daemon = self.start_leader()
        self.node_of(self.plane.create(ours("first-marker")))
        self.plane.set_status(stored, {"resourceClaimStatuses": statuses[1:]})
        self.node_of(self.plane.create(ours("second-marker")))
        self.assertNotIn('"default/p"', daemon.text(), self.describe_pod("p", daemon))
        self.plane.set_status(stored, {"resourceClaimStatuses": statuses})
        self.assertCountEqual(self.devices_of(stored), ["gpu-0", "gpu-1"])

    def test_a_pod_that_loses_its_device_is_told_why_although_an_earlier_status_was_lost(self):
        self.plane.create_all([node("n"), claim("c")])
        proxy, writes, ends = self.using(Proxy(self.plane)), [], threading.Event()
        self.addCleanup(ends.set)

        def intercept(request):
            if "/pods/" in request.route and request.route.endswith("/status"):
                writes.append(request.route.split("/")[-2])
                if len(writes) == 1:
                    request.close_connection = ends.wait(60)
                    return True
            if writes_claim(request):
                request.reply(429, b"later", {"Retry-After": "1"})
                return True

        proxy.intercept = intercept
        daemon = self.start_leader(through=proxy)
        stored = self.plane.create(ours("p", **sharing("c")))
        wait_for("the first status", lambda: writes)
        self.plane.create(resource_slice("n", gpus(1)))
        daemon.wait_for("cannot write a claim")
        self.plane.delete(self.plane.get(node("n")))
        daemon.wait_for("gave up a node")
        self.unscheduled_condition(self.plane.create(ours("marker")))
        self.assertGreater(writes.count("p"), 1)  # statuses are written in order
        self.unscheduled_condition(stored)

    def test_a_search_that_gives_up_is_no_reason_to_add_nodes(self):
        self.add_node("n", gpus(1))
        requests = [exactly(name=f"r{i}") for i in range(32)]
        names = [f"c{i}" for i in range(33)]  # with more requests than a search takes
        self.plane.create_all([claim(name, *requests) for name in names])
        entries = [{"name": name, "resourceClaimName": name} for name in names]
        self.start()
        for obj in (
            ours("alone", resourceClaims=entries),
            in_gang(self.job, "member", 1, resourceClaims=entries),
        ):
            condition = self.unscheduled_condition(self.plane.create(obj), "cannot judge")
            self.assertEqual(condition["reason"], "SchedulerError")

    def test_an_unused_claim_that_blocks_its_pod_is_deallocated(self):
        self.add_node("small", gpus(1), cpu="1")
        self.add_node("large", gpus(1))
        self.plane.create(allocated(claim("c"), "small"))
        self.start()
        self.assertEqual(self.node_of(self.plane.create(ours("p", "2", **sharing("c")))), "large")

    def test_a_claim_that_no_patch_can_change_is_reserved(self):
        self.add_node("n", gpus(1))
        stored = allocated(self.plane.create(claim("c")), "n")
        stored["status"]["allocation"]["devices"]["config"] = [
            {"source": "FromClaim", **config("")}
        ]
        self.plane.call("PUT", f"{path_of(stored)}/status", stored)
        self.start()
        user = self.plane.create(ours("p", **sharing("c")))
        self.node_of(user)
        self.assertEqual(users_of(self.plane.get(stored)), {user["metadata"]["uid"]})

    def test_binding_conditions_are_awaited_and_a_failure_or_a_timeout_deallocates(self):
        self.add_node("n", gpus(1, ATTACHED))
        wanted_claim = allocated(claim("c"), "n", **ATTACHED)
        wanted_claim["status"]["allocation"]["allocationTimestamp"] = "2020-01-01T00:00:00Z"
        self.plane.create(wanted_claim)
        daemon = self.start()
        stored = self.plane.create(ours("p", **sharing("c")))
        daemon.wait_for("chose a node")
        self.report(wanted_claim, "Broken")
        daemon.wait_for("chose a node", 2)
        self.report(wanted_claim, "Attached")
        self.node_of(stored)
        errors = [line["error"] for line in daemon.logged("cannot schedule a pod")]
        self.assertEqual([error.split(" has ")[-1] for error in errors], ["timed out", "failed"])
        self.assertIn("BindingConditionsPending", dict(self.events_of(stored, 4)))

    def test_a_refused_bind_releases_the_claims(self):
        self.add_node("n", gpus(2))
        self.plane.create_all([claim("shared"), claim("own")])
        proxy, refused = self.using(Proxy(self.plane)), threading.Event()

        def intercept(request):
            if request.route.endswith("/refused/binding"):
                refused.set()
                request.reply(422, b"no")
                return True

        proxy.intercept = intercept
        self.start(through=proxy)
        first = self.plane.create(ours("first", **sharing("shared")))
        self.node_of(first)
        entries = [{"name": name, "resourceClaimName": name} for name in ("shared", "own")]
        self.plane.create(ours("refused", resourceClaims=entries))
        self.assertTrue(refused.wait(30))
        self.wait_until_allocated(claim("own"), False)
        self.assertEqual(users_of(self.plane.get(claim("shared"))), {first["metadata"]["uid"]})

    def test_an_allocation_with_no_reply_keeps_its_device_after_its_pod_has_gone(self):
        self.add_node("n", gpus(1))
        self.plane.create_all([claim("first", config=[config("odd")]), claim("second")])
        proxy, held, is_cut = self.using(Proxy(self.plane)), [], threading.Event()

        def intercept(request):
            if request.route.endswith("/first/status"):
                held.append(request)
                is_cut.set()
            if is_cut.is_set() and "/resourceclaims/first" in request.route:
                request.reply(504, b"the gateway gave up")
                return True

        proxy.intercept = intercept
        self.start(through=proxy)
        first = self.plane.create(ours("first", **sharing("first")))
        self.assertTrue(is_cut.wait(30))
        self.plane.delete(first)
        second = self.plane.create(ours("second", **sharing("second")))
        self.unscheduled_condition(second, NO_DEVICES)
        is_cut.clear()
        self.assertEqual(self.devices_of(second), ["gpu-0"])
        self.assertEqual(proxy.apply_silently(held[0]), 409)

    def test_a_gang_is_bound_only_when_all_its_devices_are_ready(self):
        self.add_node("n", gpus(2))
        self.plane.create_all([claim(name) for name in "abc"])
        daemon = self.start()
        members = [self.plane.create(in_gang(self.job, name, 3, **sharing(name))) for name in "abc"]
        for member in members:
            self.unscheduled_condition(member)
        self.assertEqual([c for c in self.plane.items("ResourceClaim") if results_of(c)], [])
        self.plane.create(resource_slice("slow", [device("slow", ATTACHED)], nodeName="n"))
        claims = [self.wait_until_allocated(claim(name)) for name in "abc"]
        self.node_of(self.plane.create(ours("marker")))
        self.assertEqual([line["pod"] for line in daemon.logged("bound")][1:], [])
        self.report(next(c for c in claims if results_of(c)[0]["pool"] == "slow"), "Attached")
        self.assertEqual([self.node_of(member) for member in members], ["n"] * 3)

    def test_pack_waits_for_the_deallocation_of_its_victim_and_evicts_no_other(self):
        self.add_node("a", gpus(1))
        self.add_node("b", gpus(1))
        self.plane.create(template())
        proxy, flows = self.using(Proxy(self.plane)), threading.Event()
        flows.set()

        def intercept(request):
            if request.route.endswith("/resourceclaims") and "watch" in request.query:
                proxy.forward(request, lambda _: flows.wait(30))
                return True

        proxy.intercept = intercept
        daemon = self.start("--profile=pack", through=proxy)
        low = [self.plane.create(ours(name, **from_template())) for name in ("x", "y")]
        nodes = {self.node_of(obj): obj for obj in low}
        high = self.plane.create(ours("high", priorityClassName="high", **from_template()))
        freed = daemon.wait_for("preempted")["node"]
        flows.clear()
        self.plane.delete(nodes[freed])
        self.node_of(self.plane.create(ours("marker")))
        self.assertFalse(flows.wait(0.3) or "nodeName" in self.plane.get(high)["spec"])
        flows.set()
        self.assertEqual(self.node_of(high), freed)
        self.assertEqual(len(daemon.logged("preempted")), 1)

    def test_an_older_api_version_is_used_and_none_stops_only_pods_with_claims(self):
        self.add_node("n", gpus(2))
        self.plane.create(template())
        proxy = self.using(Proxy(self.plane))
        self.checks_rbac = False
        for status, hidden, why in (
            (404, "/apis/resource.k8s.io/", "does not serve resourceclaims"),
            (403, "/resourceclaims", "may not list resourceclaims"),
            (404, f"{API}/", None),
        ):
            proxy.intercept = lambda r: hidden in r.route and (r.reply(status, b"no") or True)
            daemon = self.start("--leader-elect=false", through=proxy)
            name = f"p{len(hidden)}"
            self.node_of(self.plane.create(ours(f"{name}-plain")))
            stored = self.plane.create(ours(name, **from_template()))
            if why:
                condition = self.unscheduled_condition(stored, why)
                self.assertEqual(condition["reason"], "SchedulerError")
                self.plane.delete(stored)
            else:
                self.assertEqual(self.devices_of(stored), ["gpu-0"])
                self.assertEqual(
                    self.devices_of(self.plane.create(asking(ours("e"), 1))), ["gpu-1"]
                )
            daemon.stop()

    def prepare_burst(self, node_count):
        """Creates more pods of each kind than there are devices for. Returns their checker."""
        objects = [resource_slice("all", gpus(node_count, type="remote"), allNodes=True)]
        for name in (f"n{i}" for i in range(node_count)):
            local = [*gpus(6, type="plain"), device("big", SHAREABLE, type="shared")]
            objects += [node(name, "64"), resource_slice(name, local), partitions(name)]
        requests = {kind: exactly(1, of_type(kind)) for kind in ("plain", "half", "both", "remote")}
        requests["pair"] = exactly(2, of_type("plain"))
        requests["shared"] = exactly(1, of_type("shared"), capacity=memory("3Gi"))
        self.plane.create_all(objects + [template(r, name=name) for name, r in requests.items()])
        checker = DeviceChecker(self.plane)
        self.plane.create_all([claim(f"common{i}", requests["plain"]) for i in range(3)])

        own_claims = []

        def random_pod(name):
            kinds = self.random.sample([*requests, "common"], self.random.choice([1, 1, 2]))
            entries = [
                {"name": kind, "resourceClaimName": f"common{self.random.randrange(3)}"}
                if kind == "common"
                else {"name": kind, "resourceClaimTemplateName": kind}
                for kind in kinds
            ]
            # With two templates, the controller may never list both claims in the pod's status.
            # See https://github.com/kubernetes/kubernetes/issues/138407.
            if len(kinds) == 2 and "common" not in kinds:
                own_claims.append(claim(f"{name}-own", requests[kinds[1]]))
                entries[1] = {"name": kinds[1], "resourceClaimName": f"{name}-own"}
            is_extended = self.random.random() < 0.1
            return asking(ours(name), 1) if is_extended else ours(name, "0", resourceClaims=entries)

        self.pods = [random_pod(f"p{i}") for i in range(node_count * 16)]
        self.plane.create_all(own_claims)
        self.plane.create_all(self.pods)
        return checker

    def describe_pod(self, name, daemon):
        """Returns a pod, its claims and the log's lines about them, for a failure's message."""
        pod = self.plane.get(ours(name))
        claims = [
            c
            for c in self.plane.items("ResourceClaim")
            if c["metadata"]["name"] in claim_names(pod)
            or c["metadata"]["name"].startswith(f"{name}-")
        ]
        for obj in pod, *claims:
            obj["metadata"].pop("managedFields", None)
        keys = [f'"default/{obj["metadata"]["name"]}"' for obj in (pod, *claims)]
        lines = [line for line in daemon.text().splitlines() if any(key in line for key in keys)]
        heading = f"{name}, whose status and spec name the claims {claim_names(pod)}:"
        return "\n".join([heading, *map(json.dumps, [pod, *claims]), *lines[-40:]])

    def unreliable_proxy(self):
        """Returns a proxy that loses, drops and delays writes, and deletes pods under them."""
        proxy, self.late = self.using(Proxy(self.plane)), []
        kinds = ["lost", "unsent", "late", "deleted", *["fine"] * 8]
        outcomes = self.random.choices(kinds, k=2 * len(self.pods))
        victims = self.random.sample(self.pods, len(self.pods) // 4)

        def intercept(request):
            is_write = writes_claim(request) or request.route.endswith("/binding")
            outcome = outcomes.pop() if is_write and outcomes else "fine"
            if outcome == "deleted" and victims:
                own = [p for p in victims if f'"{p["metadata"]["name"]}"'.encode() in request.body]
                self.plane.delete(own[0] if own else victims.pop())
            if outcome == "lost":
                proxy.apply_silently(request)
            if outcome == "late":  # by less than a lease, as the server's own timeout ensures
                delay = self.random.uniform(0.1, 0.6)
                self.late.append(threading.Timer(delay, proxy.apply_silently, [request]))
                self.late[-1].start()
                request.reply(504, b"the gateway gave up")
            request.close_connection = outcome not in ("fine", "deleted")
            return request.close_connection

        proxy.intercept = intercept
        return proxy

    def test_kills_lost_replies_and_new_leaders_during_a_burst(self):
        self.random = random.Random(self.seed)
        checker = self.prepare_burst(10 if self.seed else 5)
        proxy = self.unreliable_proxy()
        leader = self.start_leader(*QUICK_LEASE, through=proxy)
        faults = self.random.sample([signal.SIGKILL, signal.SIGSTOP], 2 if self.seed else 1)
        for fault in faults:
            # The last leader has a long lease, which it keeps however slow the proxy is.
            lease = ["--leader-elect-retry-period=250ms"] if fault == faults[-1] else QUICK_LEASE
            standby = self.start(*lease, through=proxy)
            leader.wait_for("bound", self.random.randrange(1, 4))
            leader.process.send_signal(fault)
            standby.wait_for("leading")
            if fault == signal.SIGSTOP:
                leader.process.send_signal(signal.SIGCONT)
                leader.wait_for("no longer leading")
            leader.kill()
            leader = standby

        def unsettled():
            pending = [p for p in self.plane.items("Pod") if "nodeName" not in p["spec"]]
            used = checker.usage(self.plane.items("ResourceClaim"))
            has_free = any(not used[key] for key in checker.devices if "gpu-" in key[1])
            found = {
                "not told why": [
                    (p["metadata"]["name"], condition_of(p).get("message"))
                    for p in pending
                    if condition_of(p).get("reason") != "Unschedulable"
                ],
                "would fit": has_free and any("resourceClaims" not in p["spec"] for p in pending),
                "assumed": leader.metrics()["stowplan_assumed_pods"],
                "late writes": any(timer.is_alive() for timer in self.late),
                "claims for nobody": checker.claims_for_nobody(),
            }
            return {key: value for key, value in found.items() if value}

        try:
            wait_for("the burst to settle", lambda: not unsettled(), 60, 1)
        except TimeoutError:
            found = unsettled()
            stuck = [self.describe_pod(name, leader) for name, _ in found.get("not told why", [])]
            self.fail("\n\n".join([str(found), *stuck[:5], "The log ends:", leader.text()[-3000:]]))
        self.assertEqual(checker.faults_in_history(), [])
        self.assertGreater(checker.allocations, len(self.pods) // 3)


def load_tests(loader, tests, _):
    rounds = unittest.TestSuite()
    for seed in range(1, int(os.environ.get("STOWPLAN_ROUNDS", "0")) + 1):
        test = DevicesTest("test_kills_lost_replies_and_new_leaders_during_a_burst")
        test.seed = seed
        test._testMethodDoc = f"seed {seed}"
        rounds.addTest(test)
    return unittest.TestSuite([tests, rounds])
