"""Tests proposals that have or use ResourceClaims: admission, quota, rollouts and gangs."""

from support import Case, doubts, placed, run
from support.batch import ASSUME_STOWPLAN, gang
from support.devices import (
    NO_DEVICES,
    allocated,
    claim,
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
)
from support.kube import (
    READY,
    deployment,
    make,
    node,
    owned_by,
    pod,
    pod_spec,
    quota,
    running,
    workload,
)

CLAIMS = "count/resourceclaims.resource.k8s.io"
DEVICES = "gpu.deviceclass.resource.k8s.io/devices"
GPU = "example.com/gpu"


def training(replicas, **more):
    return deployment(pod_spec(**from_template()), "a", replicas, **more)


class ProposalCase(Case):
    def count(self, cluster, proposal, flags=()):
        result = self.place(cluster, proposal, flags=flags)
        self.assertEqual(result["unknown"], [])
        return len(result["placed"])

    def refusal(self, cluster, proposal, flags=()):
        result = self.place(cluster, proposal, flags=flags)
        self.assertEqual(result["verdict"], "no")
        return str([result["unplaced"], result["refused"]])


class ProposalTest(ProposalCase):
    def test_classes_slices_and_templates_take_effect_before_the_workloads(self):
        proposal = [training(3), template(), resource_slice("n1", gpus(2)), device_class()]
        result = self.place([node("n1")], proposal, flags=["--assume=unlisted"])
        self.assertEqual((result["verdict"], len(result["placed"])), ("no", 2))

    def test_a_proposed_slice_replaces_the_one_of_its_name(self):
        smaller = resource_slice("n1", gpus(1))
        self.assertEqual(self.count(gpu_nodes(n1=4), [smaller, template(), training(2)]), 1)

    def test_a_claim_that_is_applied_again_keeps_its_allocation(self):
        cluster = [*gpu_nodes(n1=1, n2=1), allocated(claim("c"), "n2", users=["other"])]
        result = self.place(cluster, [claim("c"), pod("p", **sharing("c"))])
        self.assertEqual(placed(result), {"default/p": "n2"})

    def test_the_api_server_refuses(self):
        namespace = make("Namespace", "default")
        cluster = [*gpu_nodes(n1=1), namespace, template(name="old"), claim("old")]
        for obj, expected in [
            (template(exactly(2), name="old"), "spec cannot be changed"),
            (claim("old", exactly(2)), "spec cannot be changed"),
            (resource_slice("n1", gpus(1), driver="other"), "spec.driver cannot be changed"),
            (
                template(exactly(1, "device.driver ==")),
                "request main: selector #0 does not compile",
            ),
            (device_class("new", "device.name == 'a'"), "selector #0 does not compile"),
            (claim("c", exactly(adminAccess=True)), "admin access to devices requires"),
        ]:
            with self.subTest(expected):
                self.assertIn(expected, self.refusal(cluster, [obj]))

    def test_admin_access_needs_its_label_and_takes_no_device(self):
        allowed = make(
            "Namespace", "default", labels={"resource.kubernetes.io/admin-access": "true"}
        )
        cluster = [*gpu_nodes(n1=1), allocated(claim("c"), "n1")]
        monitor = template(exactly("All", adminAccess=True))
        self.assertEqual(self.count(cluster, [allowed, monitor, training(2)]), 2)
        self.assertEqual(self.place(cluster, [monitor, training(2)])["verdict"], "unknown")
        unlabelled = [*cluster, make("Namespace", "default"), monitor]
        self.assertIn("its ResourceClaim is forbidden", self.refusal(unlabelled, [training(1)]))

    def test_an_api_version_must_be_served(self):
        beta = {**template(), "apiVersion": "resource.k8s.io/v1beta2"}
        self.assertIn(
            "ResourceClaimTemplate default/t", doubts(self.place(gpu_nodes(n1=1), [beta]))
        )
        old = ["--kubernetes-version=1.33", "--feature-gates=DynamicResourceAllocation=true"]
        self.assertEqual(self.count(gpu_nodes(n1=1), [beta, training(1)], old), 1)
        self.assertIn(
            "only since Kubernetes 1.34", self.refusal(gpu_nodes(n1=1), [template()], old)
        )

    def test_a_rule_that_evicts_running_pods_is_a_doubt(self):
        cluster = [*gpu_nodes(n1=2), *holding(gpu_pod(nodeName="n1"), "gpu-0")]
        for name, expected in [("gpu-0", "unknown"), ("gpu-1", "yes")]:
            result = self.place(cluster, [taint_rule("NoExecute", device=name)])
            self.assertEqual(result["verdict"], expected)

    def test_a_pod_that_names_its_node_never_gets_a_claim_allocated(self):
        proposal = [template(), gpu_pod(nodeName="n1")]
        self.assertIn("no scheduler allocates", self.refusal(gpu_nodes(n1=1), proposal))

    def test_a_pod_that_names_its_node_joins_only_a_claim_that_is_there(self):
        cluster = [*gpu_nodes(n1=1, n2=1), allocated(claim("c"), "n1")]
        self.assertEqual(self.count(cluster, [pod("p", nodeName="n1", **sharing("c"))]), 1)
        self.assertIn(
            "n2 cannot reach the devices",
            self.refusal(cluster, [pod("p", nodeName="n2", **sharing("c"))]),
        )

    def test_a_pod_must_declare_its_claims_as_the_api_server_demands(self):
        entry = {"name": "gpu", "resourceClaimTemplateName": "t"}
        for entries, expected in [
            ([entry], ""),
            ([], 'resourceClaims have no entry "gpu"'),
            ([entry, entry], 'two resource claims have the name "gpu"'),
            ([{**entry, "resourceClaimName": "c"}], "has both"),
        ]:
            with self.subTest(entries):
                spec = pod_spec(resourceClaims=entries)
                spec["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
                flags = self.inputs([*gpu_nodes(n1=1), template()], [deployment(spec, "a", 1)])
                done = run("place", *flags)
                self.assertEqual(done.returncode, 2 if expected else 0)
                self.assertIn(expected, done.stderr)

    def test_a_custom_kind_passes_its_claims_on(self):
        job = workload("Job", "w", template=pod_spec(**from_template()))
        jobs = [{"name": "w", "replicas": 3, "template": {"spec": job["spec"]}}]
        job_set = {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": {"name": "train", "namespace": "default"},
            "spec": {"replicatedJobs": jobs},
        }
        self.assertEqual(self.count(gpu_nodes(n1=2), [template(), job_set]), 2)


def running_deployment():
    """Returns the Deployment "a", whose one pod has the only device."""
    user = {**running("a", "n1", **from_template())[0], "status": READY}
    replica_set = owned_by(workload("ReplicaSet", "a-1", 1), "Deployment", "a")
    return [*gpu_nodes(n1=1), template(), training(1), replica_set, *holding(user, "gpu-0")]


def new_version(**more):
    return [deployment(pod_spec(image="app:2", **from_template()), "a", 1, **more)]


class RolloutTest(ProposalCase):
    def test_a_surge_needs_a_spare_device(self):
        self.assertIn(NO_DEVICES, self.refusal(running_deployment(), new_version()))

    def test_an_old_pod_gives_back_its_device_and_its_quota(self):
        cluster = [*running_deployment(), quota({CLAIMS: "1", DEVICES: "1"})]
        self.assertEqual(self.count(cluster, new_version(strategy={"type": "Recreate"})), 1)


class QuotaTest(ProposalCase):
    def test_each_generated_claim_is_charged_for_the_most_that_it_may_get(self):
        either = first_available(wanted(1), wanted(3))
        for hard, request, expected in [
            ({CLAIMS: "3"}, exactly(), 2),
            ({DEVICES: "6"}, exactly(2), 2),
            ({DEVICES: "7"}, either, 2),
            ({DEVICES: "32"}, exactly("All"), 0),
            ({DEVICES: "33"}, exactly("All"), 1),
            ({"other.deviceclass.resource.k8s.io/devices": "0"}, exactly(), 4),
        ]:
            with self.subTest(hard):
                cluster = [*gpu_nodes(n1=8), claim("unused"), quota(hard)]
                self.assertEqual(self.count(cluster, [template(request), training(4)]), expected)

    def test_a_proposed_claim_is_charged_once(self):
        cluster = [*gpu_nodes(n1=4), quota({DEVICES: "2"})]
        users = deployment(pod_spec(**sharing("c")), replicas=3)
        self.assertEqual(self.count(cluster, [claim("c", exactly(2)), users]), 3)
        self.assertIn(f"requested: {DEVICES}=3", self.refusal(cluster, [claim("c", exactly(3))]))

    def test_a_pending_pod_waits_for_the_quota_of_its_claim(self):
        cluster = [*gpu_nodes(n1=4), template(), quota({CLAIMS: "1"}), gpu_pod("p"), gpu_pod("q")]
        self.assertIn("its ResourceClaim is forbidden: exceeded quota", self.refusal(cluster, None))
        self.assertEqual(self.count(cluster, None), 1)
        self.assertEqual(self.count(cluster, [quota({CLAIMS: "2"})]), 2)

    def test_claims_and_extended_resources_count_as_each_other(self):
        cluster = [*gpu_nodes(n1=8)[1:], device_class(extendedResourceName=GPU), template()]
        plain = deployment(pod_spec(requests={GPU: "1"}), replicas=4)
        for name in (DEVICES, f"requests.{GPU}", "requests.deviceclass.resource.kubernetes.io/gpu"):
            for proposed in (plain, training(4)):
                with self.subTest(name):
                    self.assertEqual(self.count([*cluster, quota({name: "3"})], [proposed]), 3)


class GangTest(ProposalCase):
    def cluster(self, size, scheduler):
        members = gang("g", size, schedulerName=scheduler, **from_template())
        return [*gpu_nodes(n1=2, n2=1), template(), *members]

    def test_a_gang_gets_its_devices_all_or_none(self):
        for size, expected in [(3, 3), (4, 0)]:
            self.assertEqual(
                self.count(self.cluster(size, "volcano"), None, ["--profile=volcano"]), expected
            )

    def test_a_gang_that_fails_leaves_its_devices_to_others(self):
        cluster = [
            *self.cluster(4, "volcano"),
            *gang("h", 3, schedulerName="volcano", **from_template()),
        ]
        result = self.place(cluster, flags=["--profile=volcano"])
        self.assertEqual(sorted(placed(result)), [f"default/h-{i}" for i in range(3)])

    def test_volcano_may_have_claims_turned_off(self):
        for is_on, expected in [(True, "yes"), (False, "unknown")]:
            arguments = {"predicate.DynamicResourceAllocationEnable": is_on}
            plugins = [{"name": "gang"}, {"name": "predicates", "arguments": arguments}]
            config = self.save(
                "volcano.json", {"actions": "allocate", "tiers": [{"plugins": plugins}]}
            )
            result = self.place(self.cluster(3, "volcano"), flags=["--config", config])
            self.assertEqual(result["verdict"], expected)

    def test_yunikorn_allocates_no_claims(self):
        cluster = [*gpu_nodes(n1=1), template(), gpu_pod(schedulerName="yunikorn")]
        for flags in ([], ["--profile=yunikorn"]):
            self.assertEqual(
                doubts(self.place(cluster, flags=flags)), {"Pod default/p": "stowplan"}
            )
            self.assertEqual(self.count(cluster, None, [*flags, ASSUME_STOWPLAN]), 1)
