"""Tests what changes a pod as it is created: mutating webhooks and autoscalers.

stowplan cannot call a webhook offline. It infers the webhook's effect by comparing running pods
with their templates.
"""

import copy

from support import DrainCase, answer, doubts, placed, unplaced
from support.kube import (
    RESTRICTED,
    deployment,
    make,
    namespace_enforcing,
    node,
    owned_by,
    pod_spec,
    restricted_spec,
    workload,
)

MESHED = make("Namespace", "default", labels={"mesh": "on"})


def webhook(created=None, **scope):
    rule = {
        "operations": ["CREATE"],
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["pods"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "hook", "creationTimestamp": created},
        "webhooks": [{"name": "hook.example.com", "rules": [rule], **scope}],
    }


def sidecar(cpu, **more):
    """Returns a function that adds a sidecar to a pod spec."""

    def add(spec):
        spec["containers"].append(
            {"name": "proxy", "image": "p", "resources": {"requests": {"cpu": cpu}}, **more}
        )

    return add


def with_pod_annotations(obj, annotations):
    obj["spec"]["template"]["metadata"]["annotations"] = annotations
    return obj


def mutated_workload(name, mutate=None, spec=None, annotations=None, on="side"):
    """Returns a ReplicaSet, and its running pod after a webhook has applied `mutate` to the
    spec.
    """
    owner = with_pod_annotations(
        workload("ReplicaSet", name, 1, spec or pod_spec("100m")), annotations
    )
    spec = {**copy.deepcopy(owner["spec"]["template"]["spec"]), "nodeName": on}
    if mutate:
        mutate(spec)
    made = make("Pod", f"{name}-0", "default", {"app": name}, spec=spec)
    made["metadata"]["creationTimestamp"] = "2026-06-01T00:00:00Z"
    return [owner, owned_by(made, "ReplicaSet", name)]


# The running pods are on the tainted node "side", so new pods have all four CPUs of "a".
NODES = [node("a"), node("side", taints=[{"key": "side", "effect": "NoSchedule"}])]


class WebhookTest(DrainCase):
    def verdict(self, cluster, cpu, annotations=None):
        return self.place(
            NODES + cluster, [with_pod_annotations(deployment(pod_spec(cpu)), annotations)]
        )["verdict"]

    def test_a_sidecar_that_running_pods_show_is_counted(self):
        cluster = [webhook(), *mutated_workload("cart", sidecar("500m"))]
        self.assertEqual([self.verdict(cluster, cpu) for cpu in ("3500m", "3501m")], ["yes", "no"])

    def test_a_webhook_that_changes_nothing_is_harmless(self):
        self.assertEqual(self.verdict([webhook(), *mutated_workload("cart")], "4"), "yes")

    def test_a_webhook_with_no_matching_running_pods_gives_cannot_tell(self):
        for name, cluster in [
            ("no pods", [webhook()]),
            ("no template", [webhook(), mutated_workload("cart")[1]]),
            ("older pods", [webhook("2026-07-01T00:00:00Z"), *mutated_workload("cart")]),
            (
                "other pods",
                [
                    webhook(objectSelector={"matchLabels": {"app": "web"}}),
                    *mutated_workload("cart"),
                ],
            ),
        ]:
            with self.subTest(name):
                result = self.place(NODES + cluster, [deployment()])
                self.assertEqual(doubts(result), {"Deployment default/web": "webhooks"})
                self.assertIn("hook.example.com", result["unknown"][0]["reason"])
                self.assertEqual(self.verdict(cluster, "5"), "no")

    def test_a_webhook_that_does_not_match_is_ignored(self):
        for scope in {"namespaceSelector": {"matchLabels": {"mesh": "on"}}}, {
            "rules": [{"operations": ["*"], "apiGroups": ["apps"], "resources": ["*"]}]
        }:
            self.assertEqual(self.verdict([webhook(**scope)], "4"), "yes")

    def test_the_verdict_is_definite_only_if_all_observed_effects_agree(self):
        cluster = [
            webhook(),
            *mutated_workload("cart", sidecar("100m")),
            *mutated_workload("mail", sidecar("1")),
        ]
        self.assertEqual(
            [self.verdict(cluster, cpu) for cpu in ("3", "3500m", "4")], ["yes", "unknown", "no"]
        )
        more = (
            "headroom",
            "web",
            "--at-least",
            "1",
            *self.inputs(NODES + cluster, [deployment(pod_spec("1500m"))]),
        )
        self.assertEqual(answer(*more)["verdict"], "unknown")

    def test_a_search_result_must_hold_under_every_observed_effect(self):
        cluster = [
            *NODES,
            webhook(),
            *mutated_workload("cart", sidecar("100m")),
            *mutated_workload("mail", sidecar("2")),
        ]
        inputs = self.inputs(cluster, [deployment(replicas=3)])
        result = answer("size", "--like", "a", *inputs)
        self.assertEqual((doubts(result), result["added_count"]), ({"New pods": "webhooks"}, 2))
        result = answer("headroom", "web", *self.inputs(cluster, [deployment(replicas=0)]))
        self.assertEqual((result["verdict"], result["workloads"][0]["more"]), ("yes", 1))

    def test_an_unreachable_webhook_refuses_every_pod(self):
        calls = {"clientConfig": {"service": {"namespace": "default", "name": "hook"}}}
        api, service = make("Service", "kubernetes", "default"), make(
            "Service", "hook", "default", spec={"selector": {"app": "hook"}}
        )
        for more, scope, verdict in [
            ([api], calls, "no"),
            ([], calls, "yes"),
            ([service], calls, "no"),
            ([service], {**calls, "failurePolicy": "Ignore"}, "yes"),
            ([service, *mutated_workload("hook")], calls, "yes"),
        ]:
            self.assertEqual(
                self.verdict([webhook(**scope), *mutated_workload("cart"), *more], "1"), verdict
            )
        alone = [*NODES, node("b"), webhook(**calls), service, *mutated_workload("hook", on="b")]
        self.assertIn("failed calling webhook", unplaced(self.drain(alone, "b"))["default/hook-0"])

    def test_annotations_match_conditions_and_host_network_affect_injection(self):
        self.assertEqual(
            self.verdict(
                [webhook(), *mutated_workload("cart")],
                "1",
                {"sidecar.opentelemetry.io/inject": "mine"},
            ),
            "unknown",
        )
        for words, verdict in ("object.spec.hostPID", "unknown"), (
            "request.userInfo.username",
            "yes",
        ):
            conditional = webhook(matchConditions=[{"name": "c", "expression": words}])
            self.assertEqual(self.verdict([conditional, *mutated_workload("cart")], "1"), verdict)
        mesh = [
            make("Namespace", "default", labels={"istio-injection": "enabled"}),
            webhook(),
            *mutated_workload("cart", sidecar("1")),
        ]
        self.assertEqual(self.verdict(mesh, "3", {"sidecar.istio.io/inject": "true"}), "yes")
        self.assertEqual(
            self.place(NODES + mesh, [deployment(pod_spec("4", hostNetwork=True))])["verdict"],
            "yes",
        )

    def test_only_pods_with_the_same_opt_ins_are_compared(self):
        asks, declines = {"example.com/proxied": "true"}, {"example.com/proxied": "false"}
        cluster = [
            webhook(),
            *mutated_workload("cart", sidecar("1"), annotations=asks),
            *mutated_workload("mail"),
        ]
        for annotations, verdict in (
            (asks, "no"),
            (None, "yes"),
            (declines, "yes"),
            ({"checksum/config": "1f"}, "yes"),
            ({"a.b/inject": "true"}, "unknown"),
        ):
            with self.subTest(annotations):
                self.assertEqual(self.verdict(cluster, "4", annotations), verdict)

    def test_injected_constraints_and_requests_apply_to_new_pods(self):
        def confine(spec):
            spec.update(
                nodeSelector={"kubernetes.io/hostname": "side"},
                tolerations=[{"key": "side", "operator": "Exists"}],
            )

        result = self.place([*NODES, webhook(), *mutated_workload("cart", confine)], [deployment()])
        self.assertEqual(placed(result), {"default/web-0": "side"})

        def request(**amounts):
            return lambda spec: spec["containers"][0]["resources"]["requests"].update(amounts)

        self.assertEqual(
            self.verdict([webhook(), *mutated_workload("cart", request(memory="17Gi"))], "1"), "no"
        )
        raised = [webhook(), *mutated_workload("cart", request(cpu="4100m"))]
        self.assertEqual(
            [self.verdict(raised, cpu) for cpu in ("100m", "200m", "5")],
            ["no", "unknown", "unknown"],
        )

    def test_a_device_toleration_is_added_if_running_pods_show_it(self):
        gpus = [
            node(
                "side", extra={"a.b/gpu": "2"}, taints=[{"key": "a.b/gpu", "effect": "NoSchedule"}]
            )
        ]
        spec, added = pod_spec(requests={"a.b/gpu": "1"}), {
            "key": "a.b/gpu",
            "operator": "Exists",
            "effect": "NoSchedule",
        }
        for mutate, verdict in (None, "no"), (lambda own: own.update(tolerations=[added]), "yes"):
            self.assertEqual(
                self.place(gpus + mutated_workload("train", mutate, spec), [deployment(spec)])[
                    "verdict"
                ],
                verdict,
            )

    def test_pod_security_checks_the_mutated_pod(self):
        admin = sidecar("1m", securityContext={"capabilities": {"add": ["NET_ADMIN"]}})
        result = self.place(
            [*NODES, namespace_enforcing("baseline"), webhook(), *mutated_workload("cart", admin)],
            [deployment()],
        )
        self.assertIn('container "proxy"', unplaced(result)["default/web-0"])
        hardened = mutated_workload(
            "cart", lambda spec: spec["containers"][0].update(securityContext=RESTRICTED)
        )
        for spec in pod_spec(), restricted_spec():
            self.assertEqual(
                self.place(
                    [*NODES, namespace_enforcing("restricted"), webhook(), *hardened],
                    [deployment(spec)],
                )["verdict"],
                "yes",
            )

    def test_a_pod_that_is_older_than_its_webhook_comes_back_with_the_sidecar(self):
        old = mutated_workload("old", spec=pod_spec("3500m"), on="b")
        old[1]["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
        cluster = [*NODES, node("b"), webhook("2026-03-01T00:00:00Z"), *old]
        self.assertEqual(self.drain(cluster, "b")["verdict"], "unknown")
        for cpu, verdict in ("500m", "yes"), ("1", "no"):
            self.assertEqual(
                self.drain(cluster + mutated_workload("cart", sidecar(cpu)), "b")["verdict"],
                verdict,
            )

    def test_a_pod_that_is_older_than_its_namespace_label_may_gain_the_sidecar(self):
        hook = webhook(namespaceSelector={"matchLabels": {"mesh": "on"}})
        cluster = [
            *NODES,
            node("b"),
            MESHED,
            hook,
            *mutated_workload("old", spec=pod_spec("3500m"), on="b"),
            *mutated_workload("cart", sidecar("1")),
        ]
        self.assertEqual(doubts(self.drain(cluster, "b")), {"New pods": "webhooks"})


def vpa(mode="Recreate", target=None, kind="Deployment", **policy):
    spec = {
        "targetRef": {"apiVersion": "apps/v1", "kind": kind, "name": "web"},
        "updatePolicy": {"updateMode": mode},
        "resourcePolicy": {"containerPolicies": [{"containerName": "*", **policy}]},
    }
    advice = [{"containerName": "app", "target": {"cpu": target}}] if target else []
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "web", "namespace": "default"},
        "spec": spec,
        "status": {"recommendation": {"containerRecommendations": advice}},
    }


class AutoscalerTest(DrainCase):
    def test_a_vpa_rewrites_requests(self):
        for autoscaler, verdict in [
            (vpa(target="5"), "no"),
            (vpa(target="4"), "yes"),
            (vpa("Off", "5"), "yes"),
            (vpa(target="5", maxAllowed={"cpu": "4"}), "yes"),
            (vpa(target="5", controlledResources=["memory"]), "yes"),
            (vpa(minAllowed={"cpu": "8"}), "no"),
        ]:
            with self.subTest(autoscaler):
                self.assertEqual(
                    self.place([*NODES, autoscaler], [deployment()])["verdict"], verdict
                )
        self.assertEqual(
            self.place(NODES, [deployment(), vpa(minAllowed={"cpu": "8"})])["verdict"], "no"
        )
        self.assertEqual(
            self.drain(
                [*NODES, *mutated_workload("web"), vpa(target="5", kind="ReplicaSet")], "side"
            )["verdict"],
            "no",
        )

    def test_a_vpa_stays_within_a_limit_range(self):
        bounds = make(
            "LimitRange",
            "l",
            "default",
            spec={"limits": [{"type": "Container", "max": {"cpu": "2"}}]},
        )
        self.assertEqual(
            self.place([*NODES, bounds, vpa(target="1500m")], [deployment()])["verdict"], "yes"
        )

    def test_an_hpa_overrides_the_proposed_replica_count(self):
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 9,
        }
        proposed = make("HorizontalPodAutoscaler", "web", "default", spec=spec)
        for wanted, replicas, verdict in (4, 1, "yes"), (5, 1, "no"), (5, 0, "yes"):
            cluster = [*NODES, {**proposed, "status": {"desiredReplicas": wanted}}]
            for more in [], [proposed]:
                self.assertEqual(
                    self.place(cluster, [deployment(replicas=replicas), *more])["verdict"], verdict
                )
