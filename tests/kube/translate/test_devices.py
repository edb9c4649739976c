"""Tests dynamic resource allocation in a dump: pools, claims, versions and doubts."""

from collections import Counter

from support import DrainCase, doubts, placed
from support.devices import (
    ATTRIBUTES,
    NO_DEVICES,
    allocated,
    claim,
    device,
    device_class,
    exactly,
    first_available,
    from_template,
    gpu_nodes,
    gpu_pod,
    gpus,
    holding,
    resource_slice,
    sharing,
    taint_rule,
    template,
    wanted,
    with_generated_claim,
)
from support.kube import READY, node, pending, pod, running, with_metadata

GPU = "example.com/gpu"
UNSUPPORTED = "url('https://example.com/').getHost() == 'example.com'"


def on_version(number):
    return [f"--kubernetes-version={number}"]


def amounts(**values):
    return {name: {"value": str(value)} for name, value in values.items()}


class DeviceCase(DrainCase):
    def spread(self, cluster, flags=()):
        """Returns how many pending pods each node gets. The answer must have no doubts."""
        result = self.place(cluster, flags=flags)
        self.assertEqual(result["unknown"], [])
        return dict(Counter(placed(result).values()))

    def message(self, cluster, flags=()):
        result = self.place(cluster, flags=flags)
        self.assertEqual((result["verdict"], result["unknown"]), ("no", []))
        return result["unplaced"][0]["message"]

    def doubt(self, cluster, flags=(), config=None):
        result = self.place(cluster, config=config, flags=flags)
        self.assertEqual(result["verdict"], "unknown")
        return result["unknown"][0]["reason"]


def replicas(count, **spec):
    return pending("a", count, **from_template(), **spec)


class PoolTest(DeviceCase):
    def cluster(self, *slices, request=None, count=9):
        asked = template(request or exactly())
        return [
            device_class(),
            node("n1", "64"),
            node("n2", "64"),
            *slices,
            asked,
            *replicas(count),
        ]

    def test_each_device_serves_one_pod(self):
        cluster = [*gpu_nodes(n1=2, n2=3, n3=0), template(), *replicas(6)]
        self.assertEqual(self.spread(cluster), {"n1": 2, "n2": 3})
        self.assertIn(f"3 {NO_DEVICES}. still not schedulable", self.message(cluster))

    def test_only_the_highest_generation_counts(self):
        slices = resource_slice("n1", gpus(4), "old"), resource_slice("n1", gpus(1), "new", 2)
        self.assertEqual(self.spread(self.cluster(*slices)), {"n1": 1})

    def test_an_incomplete_pool_is_skipped_since_1_35(self):
        cluster = self.cluster(resource_slice("n1", gpus(2), count=2))
        self.assertEqual(self.spread(cluster, on_version("1.34")), {"n1": 2})
        self.assertEqual(self.spread(cluster, on_version("1.35")), {})

    def test_an_invalid_pool_is_an_error_until_1_35(self):
        twice = [resource_slice("n1", gpus(1), name, count=2) for name in "ab"]
        cluster = self.cluster(*twice, resource_slice("n2", gpus(1)))
        self.assertIn("pool n1 is invalid", self.message(cluster, on_version("1.34")))
        self.assertEqual(self.spread(cluster, on_version("1.35")), {"n2": 1})

    def test_all_devices_cannot_be_had_beside_an_incomplete_pool(self):
        other = resource_slice("n1", gpus(1), "other", count=2, driver="nic.example.com")
        cluster = self.cluster(resource_slice("n1", gpus(2)), other, request=exactly("All"))
        self.assertEqual(
            self.message(cluster),
            'running "DynamicResources" filter plugin: claim default/a-1-0-gpu, request main: asks '
            "for all devices, but resource pool nic.example.com/n1 is currently being updated",
        )

    def test_a_pool_that_all_nodes_reach_is_counted_once(self):
        cluster = self.cluster(resource_slice("fabric", gpus(3), allNodes=True))
        self.assertEqual(sum(self.spread(cluster).values()), 3)

    def test_the_slices_of_one_pool_may_be_on_different_nodes(self):
        slices = [
            resource_slice("p", [device(f"{on}-{i}") for i in range(n)], on, count=2, nodeName=on)
            for on, n in (("n1", 1), ("n2", 2))
        ]
        self.assertEqual(self.spread(self.cluster(*slices)), {"n1": 1, "n2": 2})

    def test_counters_in_a_slice_of_their_own_serve_the_pool(self):
        def cluster(counter_set):
            uses = {
                "consumesCounters": [{"counterSet": counter_set, "counters": amounts(memory=2)}]
            }
            counters = [{"name": "card", "counters": amounts(memory=5)}]
            return self.cluster(
                resource_slice("n1", [], "counters", count=2, sharedCounters=counters),
                resource_slice("n1", gpus(4, uses), count=2),
            )

        self.assertEqual(self.spread(cluster("card")), {"n1": 2})
        self.assertEqual(self.spread(cluster("missing")), {})
        self.assertEqual(self.spread(cluster("card"), on_version("1.35")), {})

    def test_an_overdrawn_counter_blocks_every_partition_of_its_pool(self):
        def cluster(size):
            def uses(card):
                return {"consumesCounters": [{"counterSet": card, "counters": amounts(memory=2)}]}

            counters = [{"name": card, "counters": amounts(memory=size)} for card in "ab"]
            devices = [device("a", uses("a")), device("b", uses("b")), device("whole")]
            counters[1]["counters"] = amounts(memory=2)
            return self.cluster(
                resource_slice("n1", [], "counters", count=2, sharedCounters=counters),
                resource_slice("n1", devices, count=2),
                allocated(claim("c"), "n1", ["a"]),
            )

        self.assertEqual(self.spread(cluster(2)), {"n1": 2})
        self.assertEqual(self.spread(cluster(1)), {"n1": 1})

    def test_each_rack_has_its_own_devices_on_the_network(self):
        def rack(name, count):
            terms = [{"matchExpressions": [{"key": "rack", "operator": "In", "values": [name]}]}]
            return resource_slice(name, gpus(count), nodeSelector={"nodeSelectorTerms": terms})

        nodes = [node(name, labels={"rack": name[0]}) for name in ("a1", "b1", "a2", "b2", "c1")]
        slices = rack("a", 1), rack("b", 3), resource_slice("a2", gpus(2))
        spread = self.spread([device_class(), *nodes, *slices, template(), *replicas(9)])
        racks = Counter(name[0] for name in Counter(spread).elements())
        self.assertEqual(racks, {"a": 3, "b": 3})

    def test_shares_of_a_device_are_rounded_up_by_its_policy(self):
        policy = {"default": "1G", "validRange": {"min": "1G", "step": "2G"}}
        capacity = {"bandwidth": {"value": "10G", "requestPolicy": policy}}
        nic = resource_slice(
            "n1", gpus(1, {"allowMultipleAllocations": True, "capacity": capacity})
        )
        request = exactly(capacity={"requests": {"bandwidth": "2G"}})
        self.assertEqual(self.spread(self.cluster(nic, request=request)), {"n1": 3})
        self.assertEqual(self.spread(self.cluster(nic, count=11)), {"n1": 10})

    def test_a_rule_taints_the_devices_that_it_selects(self):
        slices = [resource_slice(name, gpus(2)) for name in ("n1", "n2")]
        tolerant = exactly(tolerations=[{"key": "broken", "operator": "Exists"}])
        for rule, request, expected in [
            (taint_rule("NoSchedule", pool="n1"), None, {"n2": 2}),
            (taint_rule("NoExecute", device="gpu-0"), None, {"n1": 1, "n2": 1}),
            (taint_rule("NoSchedule"), None, {}),
            (taint_rule("NoSchedule"), tolerant, {"n1": 2, "n2": 2}),
            (taint_rule("NoSchedule", driver="other"), None, {"n1": 2, "n2": 2}),
            (taint_rule("None"), None, {"n1": 2, "n2": 2}),
        ]:
            with self.subTest(rule["spec"]):
                self.assertEqual(
                    self.spread(self.cluster(*slices, rule, request=request)), expected
                )

    def test_binding_conditions_are_assumed_only_for_a_device_that_is_used(self):
        waits = {"bindingConditions": ["attached"], "bindingFailureConditions": ["failed"]}
        devices = resource_slice("n1", [device("slow", waits), device("ready")])
        for count in (1, 2):
            result = self.place(self.cluster(devices, count=count))
            self.assertEqual(result["verdict"], "yes")
            self.assertEqual("binding conditions" in str(result["assumed"]), count == 2)

    def test_the_first_alternative_raises_a_nodes_score_since_1_35(self):
        slices = resource_slice("n1", gpus(1, model="old")), resource_slice(
            "n2", gpus(1, model="new")
        )
        request = first_available(wanted(1, f"{ATTRIBUTES}.model == 'new'"), wanted())
        cluster = self.cluster(*slices, request=request, count=1)
        self.assertEqual(self.spread(cluster, on_version("1.34")), {"n1": 1})
        self.assertEqual(self.spread(cluster, on_version("1.35")), {"n2": 1})

    def test_the_beta_versions_are_read(self):
        nested = resource_slice(
            "n1", [{"name": "a", "basic": {"attributes": {"index": {"int": 1}}}}]
        )
        flat = template({"name": "main", **wanted(1, f"{ATTRIBUTES}.index == 1")})
        old = [
            {**o, "apiVersion": "resource.k8s.io/v1beta1"} for o in (device_class(), nested, flat)
        ]
        self.assertEqual(self.spread([node("n1"), *old, *replicas(2)]), {"n1": 1})


class ClaimTest(DeviceCase):
    def test_pods_that_share_a_claim_go_where_it_is_allocated(self):
        cluster = [*gpu_nodes("2", n1=1, n2=1), claim("c"), *pending("a", 3, **sharing("c"))]
        self.assertEqual(self.spread(cluster), {"n1": 2})
        self.assertIn("1 resourceclaim not available on the node", self.message(cluster))

    def test_a_claim_has_at_most_256_users(self):
        for others, expected in [(254, {"n1": 2}), (256, {})]:
            taken = allocated(claim("c"), "n1", users=[f"gone-{i}" for i in range(others)])
            cluster = [*gpu_nodes(n1=1), taken, *pending("a", 3, **sharing("c"))]
            self.assertEqual(self.spread(cluster), expected)

    def test_an_allocated_claim_keeps_its_devices_though_no_pod_uses_it(self):
        cluster = [*gpu_nodes(n1=2), allocated(claim("c"), "n1"), template(), *replicas(2)]
        self.assertEqual(self.spread(cluster), {"n1": 1})

    def test_a_pod_waits_for_a_claim_that_it_cannot_use(self):
        deleted = with_metadata(claim("c"), deletionTimestamp="2026-01-01T00:00:00Z")
        user, made = with_generated_claim(gpu_pod())
        for objects, expected in [
            (
                [claim("other"), pod("p", **sharing("c"))],
                'could not find ResourceClaim "default/c"',
            ),
            ([template(name="other"), gpu_pod()], "could not find ResourceClaimTemplate"),
            ([deleted, pod("p", **sharing("c"))], 'resourceclaim "c" is being deleted'),
            ([user, with_metadata(made, ownerReferences=[])], "was not created for pod default/p"),
            ([template(exactly(33)), gpu_pod()], "devices 33 exceeds the claim limit of 32"),
        ]:
            with self.subTest(expected):
                self.assertIn(expected, self.message(gpu_nodes(n1=40) + objects))

    def test_a_generated_claim_outranks_its_template(self):
        cluster = [*gpu_nodes(n1=1), template(exactly(2)), *with_generated_claim(gpu_pod())]
        self.assertEqual(self.spread(cluster), {"n1": 1})

    def test_a_claim_may_need_no_devices(self):
        unneeded = {**gpu_pod(), "status": {"resourceClaimStatuses": [{"name": "gpu"}]}}
        empty = {**claim("c"), "spec": {}}
        cluster = [node("n1"), unneeded, empty, pod("q", **sharing("c"))]
        self.assertEqual(self.spread(cluster), {"n1": 2})

    def test_an_error_in_a_classs_selector_names_the_class(self):
        cluster = [*gpu_nodes(n1=1), device_class("odd", f"{ATTRIBUTES}.nvlink"), gpu_pod()]
        self.assertIn(
            "class odd: selector #0: CEL runtime error: no such key: nvlink",
            self.message([*cluster, template(exactly(of_class="odd"))]),
        )

    def test_a_claim_that_is_reserved_for_nobody_moves_to_where_its_pod_fits(self):
        def cluster(spare):
            return [
                *gpu_nodes("2", n1=1, n2=spare),
                pod("full", "2", nodeName="n1"),
                allocated(claim("c"), "n1"),
                pod("p", **sharing("c")),
            ]

        self.assertEqual(self.spread(cluster(1)), {"n2": 1})
        self.assertEqual(self.spread(cluster(0)), {})

    def test_no_pod_is_preempted_for_devices(self):
        low = holding(gpu_pod("low", nodeName="n1", priority=0), "gpu-0")
        result = self.place([*gpu_nodes(n1=1), template(), *low, gpu_pod(priority=10)])
        self.assertEqual((result["verdict"], result["evicted"]), ("no", []))

    def test_a_pod_that_moves_frees_its_devices_and_needs_new_ones(self):
        def verdict(spare):
            user = {**running("a", "n1", **from_template())[0], "status": READY}
            cluster = [*gpu_nodes(n1=1, n2=spare), template(), *holding(user, "gpu-0")]
            return self.drain(cluster, "n1")["verdict"]

        self.assertEqual([verdict(1), verdict(0)], ["yes", "no"])

    def test_a_pod_that_never_terminates_keeps_its_devices(self):
        user, made = holding(running("a", "n1", **from_template())[0], "gpu-0")
        made["status"]["allocation"]["devices"]["results"][0]["pool"] = "fabric"
        del made["status"]["allocation"]["nodeSelector"]
        fabric = resource_slice("fabric", gpus(1), allNodes=True)
        cluster = [*gpu_nodes(n1=0, n2=0), fabric, template(), user, made]
        self.assertEqual(self.drain(cluster, "n1")["verdict"], "yes")
        self.assertEqual(self.lose(cluster, "n1")["verdict"], "no")


class ExtendedResourceTest(DeviceCase):
    def cluster(self, resource=GPU):
        serving = device_class(extendedResourceName=GPU)
        nodes = [node("dra", "64"), node("plugin", "64", extra={GPU: "1"}), node("none", "64")]
        slices = [resource_slice("dra", gpus(2)), resource_slice("plugin", gpus(4))]
        return [serving, *nodes, *slices, *pending("a", 9, requests={resource: "1"})]

    def test_devices_serve_only_the_nodes_that_do_not_list_the_resource(self):
        self.assertEqual(self.spread(self.cluster()), {"dra": 2, "plugin": 1})

    def test_every_class_serves_a_resource_named_after_it(self):
        cluster = self.cluster("deviceclass.resource.kubernetes.io/gpu")
        self.assertEqual(self.spread(cluster), {"dra": 2, "plugin": 4})

    def test_the_gate_decides(self):
        self.assertEqual(self.spread(self.cluster(), on_version("1.35")), {"plugin": 1})

    def test_a_running_pods_devices_are_taken(self):
        user = pod("user", requests={GPU: "1"}, nodeName="dra")
        user["status"] = {"extendedResourceClaimStatus": {"resourceClaimName": "c"}}
        cluster = [*self.cluster(), user, allocated(claim("c"), "dra", users=["user"])]
        self.assertEqual(self.spread(cluster), {"dra": 1, "plugin": 1})

    def test_a_dump_without_classes_does_not_prove_that_nothing_serves_a_resource(self):
        cluster = [node("n1"), pod("p", requests={GPU: "1"})]
        self.assertIn("a class may serve", self.doubt(cluster, on_version("1.36")))
        for flags in ([], on_version("1.35"), [*on_version("1.36"), "--assume=unlisted"]):
            self.assertIn(f"Insufficient {GPU}", self.message(cluster, flags))


class DoubtTest(DeviceCase):
    def test_each_kind_that_the_dump_lacks_is_named(self):
        user, made = holding(gpu_pod("user", nodeName="n1"), "gpu-0")
        whole = [*gpu_nodes(n1=2), template(), user, made, gpu_pod()]
        self.assertEqual(self.spread(whole), {"n1": 1})
        for kind in ("DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate"):
            with self.subTest(kind):
                self.assertIn(kind, self.doubt([obj for obj in whole if obj["kind"] != kind]))

    def test_a_pod_that_starts_or_terminates_may_hold_a_claim_that_is_not_dumped(self):
        user, _ = holding(gpu_pod("user", nodeName="n1"), "gpu-0")
        starting = {**user, "status": {**user["status"], "phase": "Pending"}}
        for holder in starting, with_metadata(user, deletionTimestamp="2026-01-01T00:00:00Z"):
            cluster = [*gpu_nodes(n1=1), template(), holder, gpu_pod()]
            self.assertIn("has a ResourceClaim that is not in the dump", self.doubt(cluster))
            self.assertNotIn("assumed to be free", str(self.place(cluster)["assumed"]))
            self.assertEqual(self.spread([*cluster, claim("other")]), {"n1": 1})

    def test_an_older_snapshot_does_not_say_what_a_pod_claims(self):
        cluster = [node("n1"), pod("p", resourceClaims=[{"name": "gpu"}]), pod("plain")]
        result = self.place(cluster)
        self.assertEqual(doubts(result), {"Pod default/p": None})
        self.assertEqual(placed(result), {"default/plain": "n1"})

    def test_unsupported_cel_is_a_doubt_only_where_it_is_evaluated(self):
        asked = template(exactly(1, UNSUPPORTED))
        self.assertIn("cannot evaluate", self.doubt([*gpu_nodes(n1=1), asked, gpu_pod()]))
        self.assertIn(
            "Insufficient cpu", self.message([*gpu_nodes(n1=1), asked, gpu_pod(cpu="99")])
        )
        decided = template(exactly(1, f"true || {UNSUPPORTED}"))
        self.assertEqual(self.spread([*gpu_nodes(n1=1), decided, gpu_pod()]), {"n1": 1})

    def test_a_device_with_an_unknown_field_is_a_doubt_only_if_it_is_needed(self):
        odd = resource_slice("n2", gpus(1, {"nodeAllocatableResourceMappings": {"cpu": {}}}))
        cluster = [*gpu_nodes(n1=1, n2=0), odd, template()]
        self.assertEqual(self.spread(cluster + replicas(1)), {"n1": 1})
        self.assertIn("nodeAllocatableResourceMappings", self.doubt(cluster + replicas(2)))

    def test_an_unreadable_slice_clouds_only_pods_with_claims(self):
        broken = resource_slice("n1", [{"name": "a", "capacity": amounts(memory="lots")}], "broken")
        cluster = [*gpu_nodes(n1=1), broken, template()]
        self.assertEqual(self.spread([*cluster, pod("plain")]), {"n1": 1})
        self.assertIn("ResourceSlice broken cannot be read", self.doubt([*cluster, gpu_pod()]))

    def test_a_pod_that_joins_a_claim_with_an_evicting_taint_is_in_doubt(self):
        cluster = [*gpu_nodes(n1=1), allocated(claim("c"), "n1"), pod("p", **sharing("c"))]
        self.assertEqual(self.spread([*cluster, taint_rule("NoSchedule")]), {"n1": 1})
        self.assertIn("would be evicted", self.doubt([*cluster, taint_rule("NoExecute")]))

    def test_a_scheduler_without_the_plugin_would_bind_a_pod_that_cannot_start(self):
        plugins = {"multiPoint": {"disabled": [{"name": "DynamicResources"}]}}
        cluster = [*gpu_nodes(n1=1), template(), gpu_pod()]
        self.assertIn(
            "turned off", self.doubt(cluster, config={"profiles": [{"plugins": plugins}]})
        )
        self.assertIn("turned off", self.doubt(cluster, on_version("1.33")))
