"""Tests drains, updates and constraints for the kinds that serve beside a database or a broker."""

from kube.operators.test_strimzi import client
from support.kube import HOST, ZONE, node, pod, zoned_nodes
from support.operators import OperatorCase, custom, owned_by_custom

STRIMZI_SUFFIXES = {
    "KafkaConnect": "connect",
    "KafkaMirrorMaker2": "mirrormaker2",
    "KafkaBridge": "bridge",
}
KINDS = ["Pooler", "Kibana", *STRIMZI_SUFFIXES]


def service(kind, count=1, cpu="1", **spec):
    resources = {"requests": {"cpu": cpu}}
    if kind in STRIMZI_SUFFIXES:
        return client(kind, "s", replicas=count, resources=resources, **spec)
    main = "pgbouncer" if kind == "Pooler" else "kibana"
    template = {"spec": {"containers": [{"name": main, "resources": resources}]}}
    if kind == "Pooler":
        spec |= {"instances": count, "template": template, "cluster": {"name": "db"}}
        return custom("postgresql.cnpg.io/v1", kind, "s", **spec)
    spec |= {"count": count, "podTemplate": template, "version": "8.15.0"}
    return custom("kibana.k8s.elastic.co/v1", kind, "s", **spec)


def running(kind):
    """Returns the object, and its one pod on the node "a"."""
    if kind in STRIMZI_SUFFIXES:
        name = f"s-{STRIMZI_SUFFIXES[kind]}"
        labels = {"strimzi.io/cluster": "s", "strimzi.io/kind": kind, "strimzi.io/name": name}
    elif kind == "Pooler":
        name, labels = "s", {"cnpg.io/poolerName": "s"}
    else:
        name = "s-kb"
        labels = {"common.k8s.elastic.co/type": "kibana", "kibana.k8s.elastic.co/name": "s"}
    if kind in ("KafkaConnect", "KafkaMirrorMaker2"):
        owner = custom("core.strimzi.io/v1", "StrimziPodSet", name)
        return [
            service(kind),
            owned_by_custom(pod(f"{name}-0", labels=labels, nodeName="a"), owner),
        ]
    labels["pod-template-hash"] = "h"
    owner = ("ReplicaSet", f"{name}-h")
    memory = {"memory": "1Gi"} if kind == "Kibana" else None
    own = pod(f"{name}-h-x", labels=labels, owner=owner, nodeName="a", requests=memory)
    return [service(kind), own]


class StatelessServiceTest(OperatorCase):
    def test_a_drain_needs_room_for_a_running_or_a_proposed_pod(self):
        for kind in KINDS:
            for room, verdict in [("1", "yes"), ("999m", "no")]:
                with self.subTest(kind, room=room):
                    nodes = [node("a", "99"), node("b", room)]
                    old = self.ask("drain", [*nodes, *running(kind)], "a")
                    new = self.ask("drain", nodes, "a", proposal=[service(kind)])
                    self.assertEqual([old["verdict"], new["verdict"]], [verdict, verdict])

    def test_the_budget_of_workers_can_block_a_drain(self):
        template = {"podDisruptionBudget": {"maxUnavailable": 0}}
        for kind in ("KafkaConnect", "KafkaMirrorMaker2"):
            wanted = [service(kind, template=template)]
            result = self.ask("drain", [node("a", "99"), node("b", "1")], "a", proposal=wanted)
            self.assertIn("allows no more evictions", str(result))

    def test_only_a_change_replaces_the_pods(self):
        for kind in KINDS:
            with self.subTest(kind):
                cluster = [node("a"), *running(kind)]
                self.assertEqual(self.outcome(cluster, [service(kind)]), ("yes", 0, 0))
                self.assertEqual(self.outcome(cluster, [service(kind, 2)]), ("yes", 1, 0))
                larger = [service(kind, cpu="2")]
                self.assertEqual(self.outcome(cluster, larger), ("yes", 1, 1))
                surges = kind not in ("KafkaConnect", "KafkaMirrorMaker2")
                tight = [node("a", "2"), *running(kind)]
                self.assertEqual(self.outcome(tight, larger)[0], "no" if surges else "yes")

    def test_a_pooler_that_is_not_reconciled_keeps_an_older_template(self):
        held = {"cnpg.io/reconcilePodSpec": "disabled"}
        cluster = [node("a"), *running("Pooler")]
        for cpu, verdict in [("1", "yes"), ("100m", "unknown")]:
            wanted = service("Pooler", 2, cpu, annotations=held)
            self.assertEqual(self.outcome(cluster, [wanted])[0], verdict)

    def test_strimzi_passes_constraints_on(self):
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"strimzi.io/cluster": "s"}}}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        tainted = [node("a", taints=[{"key": "team", "effect": "NoSchedule"}])]
        tolerant = {"pod": {"tolerations": [{"key": "team", "operator": "Exists"}]}}
        for kind in STRIMZI_SUFFIXES:
            for cluster, spec, count in [
                ([node("a")], {"template": {"pod": {"affinity": apart}}}, 1),
                (tainted, {}, 0),
                (tainted, {"template": tolerant}, 2),
                ([node("a")], {"rack": {"topologyKey": ZONE}}, 0),
                (zoned_nodes("a1"), {"rack": {"topologyKey": ZONE}}, 2),
            ]:
                with self.subTest(kind, **spec):
                    self.assertEqual(self.outcome(cluster, [service(kind, 2, **spec)])[1], count)
