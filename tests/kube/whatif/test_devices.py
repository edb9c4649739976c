"""Tests `top`, `why`, `drain`, `lose`, `size` and `headroom` on clusters with devices."""

import copy
import json

from support import Case, answer, placed, run
from support.devices import (
    ATTRIBUTES,
    DRIVER,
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
from support.kube import (
    apply_patch,
    budget,
    deployment,
    node,
    pending,
    pod,
    pod_spec,
    running,
    with_metadata,
    workload,
)

BROKEN = {"taints": [{"key": "broken", "effect": "NoSchedule"}]}
SAME_NUMA = [{"matchAttribute": f"{DRIVER}/numa"}]
SHAREABLE = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "16Gi"}}}
CARD = "GPU-{},10,16384,100,NVIDIA-T4,0,true:"


def users(app, *nodes):
    """Returns replicas on these nodes, each holding the next device of its node."""
    objects = []
    for i, obj in enumerate(running(app, *nodes, **from_template())):
        objects += holding(obj, f"gpu-{nodes[:i].count(nodes[i])}")
    return objects


def sharers(app, *nodes, pool=None):
    """Returns replicas, and the claim "shared" that they all use."""
    pods = running(app, *nodes, **sharing("shared"))
    names = [obj["metadata"]["name"] for obj in pods]
    held = allocated(claim("shared"), pool or nodes[0], users=names)
    if pool:
        del held["status"]["allocation"]["nodeSelector"]
    return [*pods, held]


def hami_node(name, cards):
    made = node(name, extra={"nvidia.com/gpu": str(10 * cards)})
    register = "".join(CARD.format(f"{name}-{i}") for i in range(cards))
    made["metadata"]["annotations"] = {"hami.io/node-nvidia-register": register}
    return made


def hami_spec(mebibytes):
    requests = {"nvidia.com/gpu": "1", "nvidia.com/gpumem": str(mebibytes)}
    spec = pod_spec(requests=requests, schedulerName="hami-scheduler")
    spec["containers"][0]["resources"]["limits"] = requests
    return spec


def counts(rows):
    keys = "total", "in_use", "free", "tainted", "blocked"
    return {row["model"]: tuple(row[key] for key in keys) for row in rows}


class DeviceCase(Case):
    def ask(self, *words, cluster, proposal=None):
        return answer(*words, *self.inputs(cluster, proposal))


class TopTest(DeviceCase):
    def test_devices_are_counted_by_model_and_place(self):
        cluster = [
            device_class(),
            template(),
            *(node(name, labels={"pool": name[0]}) for name in ("a1", "a2", "b1")),
            resource_slice("a1", [*gpus(2, model="H100"), device("x", BROKEN, model="H100")]),
            resource_slice("a2", gpus(1, model="L4")),
            resource_slice("net", gpus(2, model="far"), allNodes=True),
            *users("web", "a1"),
        ]
        result = self.ask("top", "--by", "pool", cluster=cluster)
        own = {"H100": (3, 1, 1, 1, 0), "L4": (1, 0, 1, 0, 0)}
        self.assertEqual([counts(g["devices"]) for g in result["groups"]], [own, {}])
        self.assertEqual(counts(result["nodes"][1]["devices"]), {"L4": own["L4"]})
        self.assertEqual(counts(result["total"]["devices"]), {**own, "far": (2, 0, 2, 0, 0)})
        flags = self.inputs(cluster)
        self.assertRegex(run("top", *flags).stdout, rf"a1 +{DRIVER} H100 +3 +1 +1 +1\n")
        for command, output in ("top", "markdown"), ("top", "html"), ("place", "html"):
            self.assertRegex(run(command, *flags, "-o", output).stdout, rf"{DRIVER}\S* far")

    def test_the_counts_are_in_doubt_without_the_claims_of_running_pods(self):
        cluster = [device_class(), node("a1"), resource_slice("a1", gpus(1)), *users("web", "a1")]
        self.assertEqual(run("top", *self.inputs(cluster)).returncode, 0)
        done = run("top", *self.inputs([o for o in cluster if o["kind"] != "ResourceClaim"]))
        self.assertEqual(done.returncode, 3)
        self.assertIn("has a ResourceClaim that is not in the dump", done.stdout)

    def test_partitions_and_shares(self):
        def part(name, amount, profile):
            draws = [{"counterSet": "card", "counters": {"memory": {"value": amount}}}]
            return device(name, {"consumesCounters": draws}, profile=profile)

        parts = [part("all", "2", "whole"), part("gpu-0", "1", "half"), part("gpu-1", "1", "half")]
        counters = [{"name": "card", "counters": {"memory": {"value": "2"}}}]
        share = {"shareID": "s", "consumedCapacity": {"memory": "4Gi"}}
        cluster = [
            *gpu_nodes(a=0, b=0),
            resource_slice("a", parts, sharedCounters=counters),
            resource_slice("b", gpus(2, SHAREABLE)),
            allocated(claim("half"), "a"),
            allocated(claim("share"), "b", **share),
        ]
        a, b = (row["devices"] for row in self.ask("top", cluster=cluster)["nodes"])
        self.assertEqual(counts(a), {"half": (2, 1, 1, 0, 0), "whole": (1, 0, 0, 0, 1)})
        self.assertEqual(b[0]["shares"], {"memory": {"used": 4 << 30, "total": 32 << 30}})
        self.assertIn("4Gi/32Gi memory", run("top", *self.inputs(cluster)).stdout)

    def test_shared_cards_show_too(self):
        proposal = [deployment(hami_spec(4096))]
        result = self.ask("top", cluster=[hami_node("a", 2)], proposal=proposal)
        (row,) = result["total"]["devices"]
        self.assertEqual((row["driver"], counts([row])), ("HAMi", {"NVIDIA-T4": (2, 1, 1, 0, 0)}))
        self.assertEqual(row["shares"]["memory"], {"used": 4 << 30, "total": 32 << 30})

    def test_a_cluster_without_devices_shows_none(self):
        for output in "json", "wide":
            shown = run("top", *self.inputs([node("a")]), "-o", output).stdout
            self.assertNotIn("devices", shown.lower())


class WhyTest(DeviceCase):
    def shortages(self, cluster, name="p"):
        return {row["node"]: row.get("devices") for row in self.why(name, cluster)["nodes"]}

    def test_the_counts_and_the_holders(self):
        cluster = [
            *gpu_nodes(a=0, b=0),
            resource_slice("a", [*gpus(3), device("x", BROKEN)]),
            template(),
            template(exactly(2), name="two"),
            *users("web", "a"),
            allocated(claim("idle"), "a", ["gpu-1"]),
            pod("p", **from_template("two")),
        ]
        found = self.shortages(cluster)
        text = (
            "claim gpu, request main: needs 2 devices of the class gpu; "
            "4 match, 1 is tainted, and 1 is free"
        )
        numbers = {"wanted": 2, "selected": 4, "tolerated": 3, "free": 1}
        names = {"claim": "gpu", "request": "main", "constraint": None, "message": text}
        holders = ["default/web-1-0", "ResourceClaim default/idle"]
        self.assertEqual(found["a"], {**numbers, **names, "held_by": holders})
        self.assertIn("none matches", found["b"]["message"])
        self.assertIn("held by default/web-1-0", run("why", "p", *self.inputs(cluster)).stdout)
        hints = self.place(cluster)["unplaced"][0]["hints"]
        self.assertEqual(hints, [f"{text} (on a, which comes nearest)"])

    def test_constraints_conflicts_and_claims_that_are_elsewhere(self):
        split = resource_slice("a", [device(f"gpu-{i}", numa=i) for i in range(2)])
        base = [*gpu_nodes(a=0), split, gpu_pod()]
        found = self.shortages([*base, template(exactly(2), constraints=SAME_NUMA)])["a"]
        self.assertEqual(found["constraint"], f"{DRIVER}/numa")
        found = self.shortages([*base, template(exactly(2), exactly(name="more"))])["a"]
        self.assertEqual((found["request"], "wanted" in found), ("more", False))
        found = self.shortages([*gpu_nodes(a=1, b=1), *sharers("web", "a", "a")], "web-1-0")
        self.assertEqual(found["b"]["message"], "claim default/shared is allocated on a")
        self.assertEqual((found["a"], found["b"]["held_by"]), (None, ["default/web-1-1"]))

    def check_fixes(self, cluster, asked, expected, **spec):
        """Checks the summaries, and that the patches of each fix make the proposal fit."""
        web = deployment(pod_spec(**(spec or from_template())))
        fixes = self.why("web", cluster, [asked, web])["fixes"]
        self.assertEqual([fix["summary"] for fix in fixes], expected)
        for fix in (fix for fix in fixes if "copy" in fix["changes"][0]):
            made, patched = copy.deepcopy(asked), copy.deepcopy(web)
            for change in fix["changes"]:
                apply_patch(made, change["copy"]["patch"])
                apply_patch(patched, change["patch"])
            self.assertNotEqual(made["metadata"]["name"], asked["metadata"]["name"])
            self.assertEqual(self.place(cluster, [asked, made, patched])["verdict"], "yes")

    def test_each_change_to_a_claim(self):
        where = " in the request main of its claim gpu"
        split = [device(f"gpu-{i}", numa=i % 2) for i in range(4)]
        small = f"{ATTRIBUTES}.index < 0"
        for devices, asked, expected in [
            (gpus(3), template(exactly(5)), ["Ask for 3 devices, not 5," + where]),
            (gpus(1, BROKEN), template(), ["Tolerate the device taint broken:NoSchedule" + where]),
            (
                gpus(1),
                template(exactly(1, "true", small)),
                [f"Drop the selector #1 ({small}){where}"],
            ),
            (gpus(1), template(exactly(of_class="gup")), ["Use the class gpu, not gup," + where]),
            (
                split,
                template(exactly(3), constraints=SAME_NUMA),
                [
                    f"Drop the constraint on {DRIVER}/numa from its claim gpu",
                    "Ask for 2 devices, not 3," + where,
                ],
            ),
            (
                gpus(1, SHAREABLE),
                template(exactly(capacity={"requests": {"memory": "20Gi"}})),
                ["Ask for 16Gi of memory, not 20Gi," + where],
            ),
            (
                gpus(2),
                template(first_available(wanted(4, small), wanted(3))),
                ["Ask for 2 devices, not 3, in the request main/option-1 of its claim gpu"],
            ),
            (
                gpus(2, BROKEN),
                template(exactly(3)),
                [
                    f"Tolerate the device taint broken:NoSchedule{where}. "
                    f"Also: Ask for 2 devices, not 3,{where}"
                ],
            ),
        ]:
            with self.subTest(expected[0]):
                self.check_fixes([*gpu_nodes(a=0), resource_slice("a", devices)], asked, expected)
        expected = ["Ask for 2 devices, not 3," + where]
        self.check_fixes(gpu_nodes(a=2), claim("c", exactly(3)), expected, **sharing("c"))

    def test_another_drivers_class_is_no_fix(self):
        cluster = [
            *gpu_nodes(a=1),
            device_class("nic", "device.driver == 'nic'"),
            resource_slice("a", gpus(4), name="nics", driver="nic"),
        ]
        expected = ["Ask for 1 device, not 2, in the request main of its claim gpu"]
        self.check_fixes(cluster, template(exactly(2)), expected)

    def test_an_idle_claim_is_deleted_only_if_nothing_names_it(self):
        cluster = [*gpu_nodes(a=1, b=0), template(), allocated(claim("idle"), "a")]
        cluster += with_generated_claim(gpu_pod())
        first, second = self.why("p", cluster)["fixes"]
        command = "kubectl delete resourceclaim idle -n default"
        self.assertEqual(first["changes"][0]["command"], command)
        self.assertEqual(second["summary"], "Add 1 node like a")
        stopped = deployment(pod_spec(**sharing("idle")), replicas=0)
        self.assertEqual(len(self.why("p", [*cluster, stopped])["fixes"]), 1)

    def test_less_of_an_extended_resource_or_of_a_card(self):
        served = [*gpu_nodes(a=2)[1:], device_class(extendedResourceName="example.com/gpu")]
        fixes = self.why("p", [*served, pod("p", requests={"example.com/gpu": "3"})])["fixes"]
        self.assertEqual([fix["summary"] for fix in fixes], ["Request 2 example.com/gpu, not 3"])
        fixes = self.why("web", [hami_node("a", 1)], [deployment(hami_spec(20000))])["fixes"]
        self.assertEqual(fixes[0]["summary"], "Request 16384 nvidia.com/gpumem, not 20000")


class RemovalTest(DeviceCase):
    def verdicts(self, cluster):
        """Returns the verdicts on draining the node a, on losing it, and on deleting it."""
        questions = ["drain"], ["lose"], ["lose", "--deleted"]
        return [self.ask(*words, "a", cluster=cluster)["verdict"] for words in questions]

    def test_a_replacement_needs_a_new_device(self):
        pods = [template(), *users("web", "a", "a", "b")]
        self.assertEqual(self.verdicts([*gpu_nodes(a=2, b=3), *pods]), ["yes"] * 3)
        self.assertEqual(self.verdicts([*gpu_nodes(a=2, b=2), *pods]), ["no"] * 3)

    def test_a_shared_claim_moves_only_when_its_last_user_has_gone(self):
        cluster = [*gpu_nodes(a=1, b=1), *sharers("web", "a", "a")]
        self.assertEqual(self.verdicts(cluster), ["yes", "no", "yes"])
        one_by_one = budget("web", 1, maxUnavailable=1)
        self.assertEqual(self.verdicts([*cluster, one_by_one])[0], "no")

    def test_a_device_on_the_network_stays(self):
        far = [*gpu_nodes(a=0, b=0), resource_slice("net", gpus(1), allNodes=True), template()]
        self.assertEqual(self.verdicts([*far, *sharers("web", "a", pool="net")]), ["yes"] * 3)
        user, held = holding(*running("web", "a", **from_template()), "gpu-0")
        del held["status"]["allocation"]["nodeSelector"]
        held["status"]["allocation"]["devices"]["results"][0]["pool"] = "net"
        self.assertEqual(self.verdicts([*far, user, held]), ["yes", "no", "yes"])

    def test_waves_and_consolidation_leave_a_device_for_each_pod(self):
        cluster = [*gpu_nodes(a=2, b=2, c=2, d=2), template(), *users("web", *"aabbc")]
        self.assertEqual(len(self.ask("drain", "--consolidate", cluster=cluster)["nodes"]), 1)
        waves = self.ask("drain", "--waves", cluster=cluster)
        self.assertEqual([len(wave["nodes"]) for wave in waves["waves"]], [1] * 4)

    def test_a_surge_needs_devices_for_both_pods(self):
        def rollout(count, **steps):
            spec = pod_spec(image="app:2", **from_template())
            web = deployment(spec, strategy={"rollingUpdate": steps})
            old = deployment(pod_spec(**from_template()))
            cluster = [*gpu_nodes(a=count), template(), old, *users("web", "a")]
            return self.place(cluster, [web])["verdict"]

        self.assertEqual(rollout(1, maxSurge=1, maxUnavailable=0), "no")
        self.assertEqual(rollout(2, maxSurge=1, maxUnavailable=0), "yes")
        self.assertEqual(rollout(1, maxSurge=0, maxUnavailable=1), "yes")

    def test_a_template_that_gains_a_claim_is_rolled_out(self):
        cluster = [*gpu_nodes(a=1), template(exactly(2)), deployment(), *running("web", "a")]
        gained = deployment(pod_spec(**from_template()))
        self.assertEqual(self.place(cluster, [gained])["verdict"], "no")


class GrowthTest(DeviceCase):
    def size(self, cluster, *flags):
        result = self.ask("size", *flags, cluster=cluster)
        return result["verdict"], [row["type"] for row in result["added"]], result["lower_bound"]

    def test_new_nodes_are_like_the_one_with_devices(self):
        cluster = [*gpu_nodes(a=0, b=0, c=2), template(), *pending("web", 7, **from_template())]
        self.assertEqual(self.size(cluster), ("yes", ["c"] * 3, 3))

    def test_the_bound_adds_up_workloads_and_losses(self):
        cluster = [*gpu_nodes(a=2), template(), template(exactly(2), name="two")]
        more = pending("x", 2, **from_template()) + pending("y", 1, **from_template("two"))
        self.assertEqual(self.size(cluster + more)[2], 1)
        full = [*gpu_nodes(a=2, b=2), template(), *users("web", *"aabb")]
        self.assertEqual(self.size(full, "--survive=node"), ("yes", ["a"], 1))

    def test_a_daemon_set_takes_its_device_on_a_new_node(self):
        agent = workload("DaemonSet", "agent", None, pod_spec(**from_template()))
        cluster = [*gpu_nodes(a=2), template(), agent, *pending("web", 4, **from_template())]
        self.assertEqual(self.size(cluster), ("yes", ["a"] * 2, 2))

    def test_a_copy_has_not_the_identity_of_its_model(self):
        def with_selector(expression, constraints=()):
            def devices(name):
                own = {"model": "H100", "cliqueID": "rack", "parentUUID": name}
                return [device(f"gpu-{i}", tag=f"{name}{i}", **own) for i in range(2)]

            return [
                *gpu_nodes(a=0, b=0),
                *(resource_slice(name, devices(name)) for name in "ab"),
                template(exactly(1 + len(constraints), expression), constraints=list(constraints)),
                *pending("web", 5, **from_template()),
            ]

        for name, value in ("cliqueID", "rack"), ("parentUUID", "a"), ("tag", "a0"):
            cluster = with_selector(f"{ATTRIBUTES}.{name} == '{value}'")
            self.assertEqual(self.size(cluster, "--like=a")[0], "no")
        one_parent = [{"matchAttribute": f"{DRIVER}/parentUUID"}]
        cluster = with_selector(f"{ATTRIBUTES}.model == 'H100'", one_parent)
        self.assertEqual(self.size(cluster, "--like=a"), ("yes", ["a"] * 3, 3))

    def test_only_the_taint_rules_that_name_no_pool_reach_a_copy(self):
        cluster = [*gpu_nodes(a=1), template(), gpu_pod()]
        self.assertEqual(
            self.size([*cluster, taint_rule("NoSchedule", pool="a")], "--like=a")[0], "yes"
        )
        self.assertEqual(self.size([*cluster, taint_rule("NoSchedule")], "--like=a")[0], "no")

    def test_a_type_can_state_its_devices(self):
        large = template(exactly(1, f"{ATTRIBUTES}.model == 'H100'"))
        cluster = [*gpu_nodes(a=0), resource_slice("a", gpus(1, model="L4")), large]
        cluster += pending("web", 5, **from_template())
        stated = {"driver": DRIVER, "count": 4, "attributes": {"model": {"string": "H100"}}}

        def types(*devices):
            text = json.dumps({"types": [{"name": "t", "like": "a", "devices": devices}]})
            return "--node-types", self.save("types.json", text)

        self.assertEqual(self.size(cluster, *types(stated))[:2], ("yes", ["t"] * 2))
        self.assertEqual(self.size(cluster, *types())[0], "no")
        for wrong in {"count": 129}, {"driver": None}, {"attributes": {"model": "H100"}}, {"x": 1}:
            done = run("size", *self.inputs(cluster), *types({**stated, **wrong}))
            self.assertEqual(done.returncode, 2, wrong)
            self.assertIn("types.json:1", done.stderr)

    def test_a_copy_has_the_cards_of_its_model(self):
        proposal = [deployment(hami_spec(10000), replicas=5)]
        result = self.ask("size", cluster=[node("a"), hami_node("b", 2)], proposal=proposal)
        self.assertEqual((result["added_count"], len(placed(result))), (2, 5))

    def test_each_replica_has_its_own_claim_unless_they_share_one(self):
        def more(cluster, name="web"):
            return self.ask("headroom", name, cluster=cluster)["workloads"][0]["more"]

        nodes = gpu_nodes("8", a=2, b=3)
        self.assertEqual(more([*nodes, template(), *users("web", "a")]), 4)
        self.assertEqual(more([*nodes, *sharers("web", "a")]), 7)
        owner = {
            "apiVersion": "example.com/v1",
            "kind": "Database",
            "name": "db",
            "controller": True,
        }
        own = with_metadata(
            pod("db-1", nodeName="a", **sharing("db-1-gpu")), ownerReferences=[owner]
        )
        self.assertEqual(
            more([*nodes, own, allocated(claim("db-1-gpu"), "a", users=["db-1"])], "db"), 4
        )
