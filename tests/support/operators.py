"""Builds custom objects, and holds the base class for the tests of the rows in kinds/."""

from support import Case, answer, placed
from support.kube import ENFORCE_LABEL, claim_spec, make, node


def custom(api_version, kind, name, labels=None, annotations=None, **spec):
    metadata = {"name": name, "namespace": "default", "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def owned_by_custom(obj, owner):
    """Makes the custom object `owner` the controller of the object, and returns the object."""
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    name = owner["metadata"]["name"]
    obj["metadata"]["ownerReferences"] = [{**reference, "name": name, "controller": True}]
    return obj


def default_class():
    """Returns a default StorageClass whose volumes are made in the zone of their first pod."""
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"}
    fields = {"provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer"}
    return make("StorageClass", "standard", annotations=annotations, **fields)


def unbound_claims(*names):
    spec = claim_spec(storageClassName="standard")
    return [make("PersistentVolumeClaim", name, "default", spec=spec) for name in names]


class OperatorCase(Case):
    """Asks which pods some custom objects make, and what those pods need."""

    def pods(self, proposal, cluster=None):
        """Maps the name of each new pod to its node, after checking that all of them fit."""
        roomy = [node("roomy", "1000", extra={"memory": "4Ti"}), default_class()]
        result = self.place(cluster or roomy, proposal)
        self.assertEqual(result["verdict"], "yes", result)
        return {task.split("/")[1]: where for task, where in placed(result).items()}

    def outcome(self, cluster, proposal, *flags):
        """Returns the verdict, and the numbers of pods that are placed and are stopped."""
        result = self.place(cluster, proposal, flags=flags)
        return result["verdict"], len(result["placed"]), len(result["stopped"])

    def assert_needs(self, proposal, millicores=0, mebibytes=0, cluster=()):
        """Checks that the pods fit on one node of exactly this size, and on none that is smaller."""

        def verdict(cpu, memory):
            only = node("only", f"{cpu}m", extra={"memory": f"{memory}Mi"})
            return self.place([only, default_class(), *cluster], proposal)["verdict"]

        self.assertEqual(verdict(millicores, mebibytes), "yes")
        if millicores:
            self.assertEqual(verdict(millicores - 1, mebibytes), "no")
        if mebibytes:
            self.assertEqual(verdict(millicores, mebibytes - 1), "no")

    def ask(self, command, cluster, *words, proposal=None):
        return answer(command, *words, *self.inputs(cluster, proposal))

    def assert_claims(self, proposal, gibibytes, last_claim):
        """Checks that the claims fill a quota of this size, and that a smaller one refuses the last."""

        def under(size):
            quota = make("ResourceQuota", "q", "default", spec={"hard": {"requests.storage": size}})
            return self.place([node("a", "99"), default_class(), quota], proposal)

        self.assertEqual(under(f"{gibibytes}Gi")["verdict"], "yes")
        self.assertIn(last_claim, str(under(f"{gibibytes * 1024 - 1}Mi")["unplaced"]))

    def is_restricted(self, proposal):
        """Returns whether the pods meet the Pod Security level "restricted"."""
        strict = make("Namespace", "default", labels={ENFORCE_LABEL: "restricted"})
        return self.outcome([node("a", "99"), default_class(), strict], proposal)[0] == "yes"
