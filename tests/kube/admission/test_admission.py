"""Tests admission: what the API server would refuse of a proposal, or of a replacement pod."""

import copy

from support import DrainCase, answer, doubts, run, unplaced
from support.kube import (
    RESTRICTED,
    claim_spec,
    core,
    deployment,
    make,
    namespace_enforcing,
    node,
    pod,
    pod_spec,
    priority_class,
    quota,
    restricted_spec,
    running,
    workload,
    zoned_nodes,
)

TWO_NODES = zoned_nodes("a", "b")


def refused(result):
    return {entry["object"]: entry["reason"] for entry in result["refused"]}


class PodSecurityTest(DrainCase):
    def levels_met(self, spec, version=None):
        """Returns the Pod Security levels under which a Deployment with this pod spec is placed."""
        return [
            level
            for level in ("privileged", "baseline", "restricted")
            if self.place([*TWO_NODES, namespace_enforcing(level, version)], [deployment(spec)])[
                "verdict"
            ]
            == "yes"
        ]

    def test_each_control_is_enforced_at_its_level(self):
        sysctl = {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}
        probe = {"livenessProbe": {"httpGet": {"host": "db", "port": 80}}}
        inherited = restricted_spec(
            {"runAsNonRoot": None, "seccompProfile": None},
            securityContext={"runAsNonRoot": True, "seccompProfile": {"type": "Localhost"}},
        )
        for name, spec, count in [
            ("confined", restricted_spec(), 3),
            ("confined by the pod", inherited, 3),
            (
                "binds a low port",
                restricted_spec({"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}}),
                3,
            ),
            (
                "scratch space",
                restricted_spec(volumes=[{"name": "v", "emptyDir": {}, "hostPath": None}]),
                3,
            ),
            ("plain", pod_spec(), 2),
            ("escalates", restricted_spec({"allowPrivilegeEscalation": None}), 2),
            ("keeps capabilities", restricted_spec({"capabilities": {}}), 2),
            ("adds one", restricted_spec({"capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}}), 2),
            ("may be root", restricted_spec(securityContext={"runAsNonRoot": False}), 2),
            ("is root", restricted_spec({"runAsUser": 0}), 2),
            ("no seccomp", restricted_spec({"seccompProfile": None}), 2),
            (
                "NFS",
                restricted_spec(volumes=[{"name": "v", "nfs": {"server": "s", "path": "/"}}]),
                2,
            ),
            (
                "a plain init container",
                restricted_spec(initContainers=[{"name": "i", "image": "i"}]),
                2,
            ),
            ("privileged", restricted_spec({"privileged": True}), 1),
            ("NET_ADMIN", restricted_spec({"capabilities": {"add": ["NET_ADMIN"]}}), 1),
            ("hostPID", restricted_spec(hostPID=True), 1),
            ("hostPath", restricted_spec(volumes=[{"name": "v", "hostPath": {"path": "/"}}]), 1),
            (
                "hostPort",
                restricted_spec(container={"ports": [{"containerPort": 1, "hostPort": 1}]}),
                1,
            ),
            ("probes a host", restricted_spec(container=probe), 1),
            ("procMount", restricted_spec({"procMount": "Unmasked"}), 1),
            ("AppArmor", restricted_spec({"appArmorProfile": {"type": "Unconfined"}}), 1),
            ("seccomp", restricted_spec({"seccompProfile": {"type": "Unconfined"}}), 1),
            ("SELinux", restricted_spec({"seLinuxOptions": {"type": "spc_t"}}), 1),
            ("sysctl", restricted_spec(securityContext=sysctl), 1),
        ]:
            with self.subTest(name):
                self.assertEqual(len(self.levels_met(spec)), count)

    def test_a_pinned_version_has_its_own_controls(self):
        keepalive = {"sysctls": [{"name": "net.ipv4.tcp_keepalive_time", "value": "1"}]}
        for spec, version, count in [
            (restricted_spec({"runAsUser": 0}), "v1.22", 3),
            (restricted_spec({"runAsUser": 0}), "v1.23", 2),
            (restricted_spec(securityContext=keepalive), "v1.28", 1),
            (restricted_spec(securityContext=keepalive), "v1.29", 3),
        ]:
            self.assertEqual(len(self.levels_met(spec, version)), count)

    def test_the_refusal_names_the_container(self):
        result = self.place([*TWO_NODES, namespace_enforcing("restricted")], [deployment()])
        self.assertIn(
            'allowPrivilegeEscalation != false (container "app")', unplaced(result)["default/web-0"]
        )

    def test_a_pod_that_violates_a_newer_label_is_not_replaced(self):
        cluster = [*TWO_NODES, namespace_enforcing("restricted"), *running("web", "a")]
        for result in self.drain(cluster, "a"), self.lose(cluster, "a")["cases"][0]:
            self.assertIn("violates PodSecurity", unplaced(result)["default/web-1-0"])
        cluster[-1]["spec"]["containers"][0]["securityContext"] = RESTRICTED
        self.assertEqual(self.drain(cluster, "a")["verdict"], "yes")

    def test_a_snapshot_in_format_1_gives_cannot_tell(self):
        items = [*TWO_NODES, namespace_enforcing("restricted"), *running("web", "a")]
        old = self.save("old.json", {"kind": "List", "stowplan": {"snapshot": 1}, "items": items})
        self.assertEqual(
            doubts(answer("drain", "a", "-c", old)), {"Pod default/web-1-0": "unlisted"}
        )


class QuotaTest(DrainCase):
    def test_quotas_count_each_kind_of_object(self):
        ports = [{"port": 80}, {"port": 443}]
        balancer = make("Service", "s", spec={"type": "LoadBalancer", "ports": ports})
        ingress = {**core("Ingress", "i"), "apiVersion": "networking.k8s.io/v1"}
        policy = {**core("NetworkPolicy", "n"), "apiVersion": "networking.k8s.io/v1"}
        for name, proposed, needs in [
            ("services", balancer, 1),
            ("count/services", balancer, 1),
            ("services.loadbalancers", balancer, 1),
            ("services.nodeports", balancer, 2),
            ("configmaps", core("ConfigMap", "m"), 1),
            ("count/secrets", core("Secret", "m"), 1),
            ("count/ingresses.networking.k8s.io", ingress, 1),
            ("count/networkpolicies.networking.k8s.io", policy, 1),
            ("count/deployments.apps", deployment(), 1),
            ("count/replicasets.apps", deployment(), 1),
            ("count/jobs.batch", workload("CronJob", "c"), 1),
            ("count/controllerrevisions.apps", workload("StatefulSet", "s"), 1),
        ]:
            with self.subTest(name):
                self.assertEqual(
                    self.place([*TWO_NODES, quota({name: str(needs)})], [proposed])["verdict"],
                    "yes",
                )
                result = self.place([*TWO_NODES, quota({name: str(needs - 1)})], [proposed])
                self.assertEqual(result["verdict"], "no")
                self.assertIn(name, str([refused(result), unplaced(result)]))

    def test_an_object_that_exists_is_not_counted_again(self):
        balancer = make("Service", "s", "default", spec={"type": "LoadBalancer"})
        full = quota({"services": "1", "services.loadbalancers": "1", "secrets": "1"})
        both = [balancer, core("Secret", "m")]
        self.assertEqual(self.place([*TWO_NODES, full, *both], both)["verdict"], "yes")

    def test_an_object_that_the_dump_may_lack_gives_cannot_tell(self):
        cluster = [*TWO_NODES, quota({"secrets": "1"}, {"secrets": "1"})]
        self.assertEqual(
            doubts(self.place(cluster, [core("Secret", "a")])), {"Secret default/a": None}
        )
        result = self.place(cluster, [core("Secret", "a"), core("Secret", "b")])
        self.assertEqual(list(refused(result)), ["Secret default/b"])

    def test_a_rollout_needs_one_more_replica_set_and_a_rollback_none(self):
        old = workload("ReplicaSet", "web-1", 0, pod_spec(image="app:0"))
        old["spec"]["template"]["metadata"]["labels"] = {"app": "web"}
        old["metadata"]["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True}
        ]
        cluster = [*TWO_NODES, deployment(), old, quota({"count/replicasets.apps": "1"})]
        for image, verdict in ("app:2", "no"), ("app:0", "yes"):
            self.assertEqual(
                self.place(cluster, [deployment(pod_spec(image=image))])["verdict"], verdict
            )

    def test_quotas_count_claims_by_scope_and_when_they_are_expanded(self):
        gold = {
            "matchExpressions": [
                {"scopeName": "VolumeAttributesClass", "operator": "In", "values": ["gold"]}
            ]
        }
        cluster = [*TWO_NODES, quota({"requests.storage": "1Gi"}, scopeSelector=gold)]
        for tier, verdict in ("gold", "no"), ("tin", "yes"):
            claim = make(
                "PersistentVolumeClaim", "c", spec=claim_spec("2Gi", volumeAttributesClassName=tier)
            )
            self.assertEqual(self.place(cluster, [claim])["verdict"], verdict)
        bound = make(
            "PersistentVolumeClaim",
            "c",
            "default",
            None,
            {"pv.kubernetes.io/bind-completed": "yes"},
            spec=claim_spec(volumeName="v"),
        )
        for size, verdict in ("2Gi", "yes"), ("3Gi", "no"), ("1Mi", "no"):
            grown = make("PersistentVolumeClaim", "c", spec=claim_spec(size))
            self.assertEqual(
                self.place([*TWO_NODES, bound, quota({"requests.storage": "2Gi"})], [grown])[
                    "verdict"
                ],
                verdict,
            )


class PluginTest(DrainCase):
    def test_service_accounts_are_checked_if_the_dump_lists_them(self):
        proposal = [deployment(pod_spec(serviceAccountName="robot"))]
        listed, robot = [*TWO_NODES, core("ServiceAccount", "default")], core(
            "ServiceAccount", "robot"
        )
        self.assertIn(
            'serviceaccount "robot" not found',
            unplaced(self.place(listed, proposal))["default/web-0"],
        )
        for cluster, more in (TWO_NODES, []), ([*listed, robot], []), (listed, [robot]):
            self.assertEqual(self.place(cluster, proposal + more)["verdict"], "yes")
        self.assertEqual(
            self.drain(listed + running("web", "a", serviceAccountName="robot"), "a")["verdict"],
            "no",
        )

    def test_priority_overhead_and_extended_resources_are_validated(self):
        overhead = {"cpu": "100m"}
        cluster = [
            node("a", extra={"a.b/gpu": "4", "hugepages-2Mi": "1Gi"}),
            priority_class(5),
            priority_class(7, preemptionPolicy="Never"),
            make("RuntimeClass", "vm", overhead={"podFixed": overhead}),
        ]

        def asks(requests, limits):
            return {
                "containers": [
                    {
                        "name": "app",
                        "image": "a",
                        "resources": {"requests": requests, "limits": limits},
                    }
                ]
            }

        for spec, verdict in [
            (pod_spec(priority=5), "no"),
            (pod_spec(priority=5, priorityClassName="p5"), "yes"),
            (pod_spec(priority=6, priorityClassName="p5"), "no"),
            (pod_spec(preemptionPolicy="Never"), "no"),
            (pod_spec(preemptionPolicy="Never", priorityClassName="p5"), "no"),
            (pod_spec(preemptionPolicy="Never", priorityClassName="p7"), "yes"),
            (pod_spec(overhead=overhead), "no"),
            (pod_spec(overhead=overhead, runtimeClassName="vm"), "yes"),
            (pod_spec(overhead={"cpu": "1"}, runtimeClassName="vm"), "no"),
            (asks({"a.b/gpu": "1"}, {}), "no"),
            (asks({"a.b/gpu": "1"}, {"a.b/gpu": "2"}), "no"),
            (asks({}, {"a.b/gpu": "500m"}), "no"),
            (asks({}, {"a.b/gpu": "1"}), "yes"),
            (asks({}, {"hugepages-2Mi": "2Mi"}), "no"),
            (asks({"cpu": "1"}, {"hugepages-2Mi": "2Mi"}), "yes"),
        ]:
            with self.subTest(spec):
                self.assertEqual(self.place(cluster, [deployment(spec)])["verdict"], verdict)

    def test_a_replacement_is_admitted_under_the_current_classes_and_limits(self):
        low = make(
            "LimitRange",
            "l",
            "default",
            spec={"limits": [{"type": "Container", "default": {"cpu": "500m"}}]},
        )
        for more, spec in (low, {}), (make("RuntimeClass", "other"), {"runtimeClassName": "gone"}):
            self.assertEqual(
                self.drain([*TWO_NODES, more, *running("web", "a", **spec)], "a")["verdict"], "no"
            )


class UpdateTest(DrainCase):
    def test_changes_to_immutable_fields_are_refused(self):
        def changed(obj, **fields):
            fresh = copy.deepcopy(obj)
            fresh.get("spec", fresh).update(fields)
            return obj, fresh

        database = workload("StatefulSet", "db", 1, serviceName="db")
        labels = {"app": "web", "tier": "x"}
        for old, fresh in [
            (workload("Job", "j"), workload("Job", "j", template=pod_spec(image="app:2"))),
            changed(workload("Job", "j", completions=1), completions=2),
            changed(
                deployment(),
                selector={"matchLabels": labels},
                template={"metadata": {"labels": labels}, "spec": pod_spec()},
            ),
            changed(database, serviceName="other"),
            changed(database, podManagementPolicy="Parallel"),
            changed(database, volumeClaimTemplates=[{"metadata": {"name": "d"}}], replicas=0),
            changed(make("Service", "s", spec={"clusterIP": "10.0.0.9"}), clusterIP="None"),
            changed(priority_class(5), value=6),
            changed(
                make("StorageClass", "s", parameters={"type": "gp2"}), parameters={"type": "gp3"}
            ),
            changed(make("RuntimeClass", "r", handler="runc"), handler="kata"),
            changed(
                workload(
                    "StatefulSet", "db", 0, volumeClaimTemplates=[{"metadata": {"name": "d"}}]
                ),
                volumeClaimTemplates=[{"metadata": {"name": "d", "labels": {"chart": "db-2"}}}],
            ),
            changed(make("StorageClass", "s", provisioner="a"), provisioner="b"),
        ]:
            with self.subTest(fresh):
                result = self.place([*TWO_NODES, old], [fresh])
                self.assertEqual((result["verdict"], len(result["refused"])), ("no", 1))
                self.assertEqual(
                    self.place([*TWO_NODES, old], [fresh], flags=["--assume=recreated"])["verdict"],
                    "yes",
                )

    def test_a_suspended_job_may_change_its_node_selector_until_it_starts(self):
        moved = [
            workload("Job", "j", template=pod_spec(nodeSelector={"kubernetes.io/hostname": "b"}))
        ]
        for status, verdict in ({}, "yes"), ({"startTime": "2026-01-01T00:00:00Z"}, "no"):
            old = {**workload("Job", "j", suspend=True), "status": status}
            self.assertEqual(self.place([*TWO_NODES, old], moved)["verdict"], verdict)

    def test_a_service_needs_a_free_node_port_and_an_existing_namespace(self):
        first, second = (
            make(
                "Service",
                name,
                "default",
                spec={"type": "NodePort", "ports": [{"nodePort": 30080}]},
            )
            for name in "ab"
        )
        self.assertEqual(self.place([*TWO_NODES, first], [first])["verdict"], "yes")
        for cluster, proposal in ([first], [second]), ([], [first, second]):
            self.assertEqual(
                list(refused(self.place(TWO_NODES + cluster, proposal))), ["Service default/b"]
            )
        lost = [make("Service", "s", "shpo"), core("Secret", "s", "shpo")]
        self.assertEqual(
            doubts(self.place([*TWO_NODES, make("Namespace", "shop")], lost)),
            {"Service shpo/s": "namespace", "Secret shpo/s": "namespace"},
        )

    def test_a_helm_hook_is_recreated_rather_than_updated(self):
        hook = workload("Job", "j", template=pod_spec(image="app:2"))
        hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
        release = make("ServiceAccount", "robot", "default")
        accounts = [release, make("ServiceAccount", "default", "default")]
        result = self.place([*TWO_NODES, *accounts, workload("Job", "j")], [release, hook])
        self.assertEqual((result["verdict"], len(result["placed"])), ("yes", 1))

    def test_an_api_version_that_is_no_longer_served_is_refused(self):
        budget = {**make("PodDisruptionBudget", "b"), "apiVersion": "policy/v1beta1"}
        ingress = {**core("Ingress", "i"), "apiVersion": "networking.k8s.io/v1beta1"}
        for proposed in budget, ingress:
            done = run("place", *self.inputs(TWO_NODES, [proposed]))
            self.assertEqual(done.returncode, 1)
            self.assertIn("is no longer served", done.stdout)
        old = node("a")
        old["status"]["nodeInfo"] = {"kubeletVersion": "v1.24.1"}
        self.assertEqual(self.place([old, pod("p", nodeName="a")], [budget])["verdict"], "unknown")
