"""Tests fields of custom objects that would be dropped, and so leave a default in their place."""

from support import doubts
from support.kube import node
from support.operators import OperatorCase, custom

NUMBER, OPEN = {"type": "integer"}, {"x-kubernetes-preserve-unknown-fields": True}


def prometheus(**spec):
    return custom("monitoring.coreos.com/v1", "Prometheus", "main", **spec)


def definition(version="v1", **properties):
    schema = {"properties": {"spec": {"type": "object", "properties": properties}}}
    spec = {"group": "monitoring.coreos.com", "names": {"kind": "Prometheus"}}
    spec["versions"] = [{"name": version, "schema": {"openAPIV3Schema": schema}}]
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**head, "metadata": {"name": "prometheuses.monitoring.coreos.com"}, "spec": spec}


class MisspeltFieldTest(OperatorCase):
    def reason(self, *proposal, cluster=()):
        result = self.place([node("a", "99"), *cluster], list(proposal))
        self.assertEqual(result["verdict"], "unknown" if doubts(result) else "yes")
        return "".join(entry["reason"] for entry in result["unknown"])

    def test_one_slip_from_a_field_that_the_row_reads(self):
        for spec, meant in [
            ({"replica": 9}, "replicas"),
            ({"Replicas": 9}, "replicas"),
            ({"repilcas": 9}, "replicas"),
            ({"replicass": 9}, "replicas"),
            ({"resource": {}}, "resources"),
            ({"nodeselector": {}}, "nodeSelector"),
            ({"tolerasions": []}, "tolerations"),
            ({"thanos": {"resource": {}}}, "resources"),
        ]:
            self.assertIn(f'did you mean "{meant}"?', self.reason(prometheus(**spec)))

    def test_other_fields_and_the_dumps_objects_give_no_doubt(self):
        self.assertEqual(self.reason(prometheus(scrapeInterval="1m", secrets=["a"])), "")
        self.assertEqual(self.reason(prometheus(), cluster=[prometheus(replica=9)]), "")

    def test_a_row_may_read_two_fields_that_are_alike(self):
        row = {"kind": "Cache", "group": "example.com", "assumed": "$(spec.shards ?? spec.shard)"}
        flags = ["--kinds", self.save("kinds.json", {"format": 1, "kinds": [row]})]
        wanted = custom("example.com/v1", "Cache", "c", shard=2)
        self.assertEqual(self.outcome([node("a")], [wanted], *flags)[0], "yes")

    def test_a_definition_decides_at_any_depth(self):
        rules = {"items": {"properties": {"weight": NUMBER}}}
        known = definition(
            replicas=NUMBER,
            replica=NUMBER,
            free=OPEN,
            rules=rules,
            byName={"additionalProperties": rules},
        )
        for spec, stray in [
            ({"replica": 1, "free": {"a": {"b": 1}}, "byName": {"a": [{"weight": 1}]}}, None),
            ({"count": 9}, "count"),
            ({"rules": [{"weight": 1}, {"height": 2}]}, "height"),
            ({"byName": {"a": [{"size": 1}]}}, "size"),
        ]:
            reason = self.reason(prometheus(**spec), known)
            self.assertEqual(bool(reason), bool(stray), reason)
            self.assertIn(f'the field "{stray}"' if stray else "", reason)

    def test_only_the_latest_definition_of_the_version_counts(self):
        wanted = prometheus(count=9)
        self.assertEqual(self.reason(wanted, definition("v2")), "")
        self.assertEqual(self.reason(wanted, definition(), definition(count=NUMBER)), "")
