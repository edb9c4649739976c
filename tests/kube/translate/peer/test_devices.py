"""Predicts proposals that claim devices, and then applies them to a real control plane."""

from collections import Counter

from support import Case, answer, kinds_to_dump, placed, run
from support.devices import (
    DRIVER,
    allocated,
    claim,
    device_class,
    exactly,
    first_available,
    from_template,
    gpus,
    resource_slice,
    sharing,
    template,
    wanted,
)
from support.kube import condition_of, deployment, make, node, pod_spec
from support.peers import control_plane
from control_plane import ApiError, wait_for

GATE = "--feature-gates=DRAExtendedResource=true"
GPU = "example.com/gpu"
DEVICES = "gpu.deviceclass.resource.k8s.io/devices"
DEVICE_KINDS = "deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates"
CONFIG = [{"opaque": {"driver": DRIVER, "parameters": {"kind": "Config", "token": "s3cret"}}}]


class RealDevicesTest(Case):
    def setUp(self):
        super().setUp()
        self.plane = control_plane()
        self.plane.server_flags.append(GATE)
        self.using(self.plane)
        self.plane.start_scheduler({}, GATE)
        self.plane.start_controllers(
            "deployment", "replicaset", "resource-claim-controller", "resourcequota", flags=[GATE]
        )
        self.live = "--kubeconfig", self.plane.kubeconfig
        self.plane.create(device_class(extendedResourceName=GPU))

    def add_node(self, name, count, group, cpu="64", **more):
        self.plane.create(node(name, cpu, {"group": group}, **more))
        self.plane.create(resource_slice(name, gpus(count)))

    def predict(self, proposal):
        """Returns the answer, which must be the same for the cluster, its dump and its snapshot."""
        dump = self.plane.kubectl("get", f"{kinds_to_dump()},{DEVICE_KINDS}", "-A", "-o", "json")
        snapshot = run("snapshot", *self.live).stdout
        self.assertNotIn("s3cret", snapshot)
        sources = [
            self.live,
            ("-c", self.save("dump.json", dump)),
            ("-c", self.save("snapshot.json", snapshot)),
        ]
        file = self.save("proposal.json", proposal)
        results = [answer("place", *source, "-f", file, "--only=proposal") for source in sources]
        for result in results:
            self.assertEqual(result["unknown"], [])
            self.assertEqual(
                (result["verdict"], placed(result)), (results[0]["verdict"], placed(results[0]))
            )
        return results[0]

    def check(self, group, objects, replicas, expected, requests=None, **spec):
        """Checks how many replicas each node gets, in the prediction and in the cluster."""
        spec = pod_spec(requests=requests, nodeSelector={"group": group}, **spec)
        proposal = [*objects, deployment(spec, group, replicas)]
        result = self.predict(proposal)
        nodes = [name for task, name in placed(result).items() if f"/{group}-" in task]
        self.assertEqual(Counter(nodes), expected)
        for obj in proposal:
            self.plane.create(obj)

        def has_settled():
            pods = self.plane.items("Pod", f"labelSelector=app={group}")
            bound = Counter(p["spec"]["nodeName"] for p in pods if "nodeName" in p["spec"])
            return len(pods) == replicas and all(map(condition_of, pods)) and bound == expected

        wait_for(f"the pods of {group}", has_settled)

    def test_the_cluster_does_what_was_predicted(self):
        self.add_node("a1", 5, "own")
        self.add_node("a2", 1, "own")
        either = template(first_available(wanted(2), wanted(1)), config=CONFIG)
        self.check("own", [either], 5, {"a1": 3, "a2": 1}, **from_template())
        self.assertEqual(self.predict([either])["verdict"], "yes")

        self.add_node("b1", 2, "extended")
        self.add_node("b2", 4, "extended", extra={GPU: "1"})
        self.check("extended", [], 4, {"b1": 2, "b2": 1}, requests={GPU: "1"})

        self.add_node("c1", 1, "moved", cpu="500m")
        self.add_node("c2", 1, "moved")
        self.plane.create(allocated(claim("idle"), "c1"))
        self.check("moved", [], 2, {"c2": 2}, **sharing("idle"))

        limited = self.plane.create(
            make("ResourceQuota", "q", "default", spec={"hard": {DEVICES: "15"}})
        )
        wait_for("the quota's usage", lambda: self.plane.get(limited)["status"].get("used"))
        for obj, is_refused in [
            (claim("large", exactly(5)), True),
            (claim("all", exactly("All")), True),
            (claim("admin", exactly(adminAccess=True)), True),
            (template(exactly(1, "device.driver =="), name="broken"), True),
            (claim("small", first_available(wanted(1), wanted(2))), False),
        ]:
            with self.subTest(obj["metadata"]["name"]):
                refused = self.predict([obj])["refused"]
                self.assertEqual(bool(refused), is_refused)
                try:
                    self.plane.create(obj)
                    self.assertFalse(is_refused)
                except ApiError as error:
                    self.assertTrue(is_refused)
                    if "compile" not in refused[0]["reason"]:
                        self.assertIn(refused[0]["reason"], str(error))
