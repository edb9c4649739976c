"""Generates proposals for `place -f`: new workloads, changes to running workloads, and mistakes."""

import copy

from support.kube import make, name_of
from . import pod_security
from .outcome import WORKLOAD_KINDS
from .workloads import SUBJECT, Workloads, template_of

ROLLED_KINDS = "Deployment", "StatefulSet", "DaemonSet"
SCALED_KINDS = "Deployment", "StatefulSet", "ReplicaSet"


class Proposals(Workloads):
    def __init__(self, rng, setup, applied):
        super().__init__(rng, setup, is_proposed=True)
        self.unchanged = copy.deepcopy(applied)

    def take(self, kinds, preferred=None):
        """Returns a manifest of the cluster that is not in the proposal yet, or None."""
        choices = [obj for obj in self.unchanged if obj["kind"] in kinds]
        choices = [obj for obj in choices if name_of(obj) == preferred] or choices
        if not choices:
            return None
        chosen = self.rng.choice(choices)
        self.unchanged.remove(chosen)
        return chosen

    def new_workload(self, name):
        if self.rng.chance(0.08):
            namespace = f"{name}-{self.setup.seed}"
            _, made = self.setup.namespace(namespace, may_be_late=False)
            return [made, *self.draw(name, namespace, "Deployment")]
        objects = self.draw(name, self.rng.choice(self.setup.namespaces))
        if objects[-1]["kind"] == "Job" and self.rng.chance(0.4):
            template_of(objects[-1])["spec"]["activeDeadlineSeconds"] = 3600
        return objects

    def scale(self, workload):
        if "replicas" in workload["spec"]:
            change = self.rng.choice([-1, 1, 1, 2, 2, 3])
            workload["spec"]["replicas"] = max(1, workload["spec"]["replicas"] + change)

    def change_template(self, workload):
        spec = template_of(workload)["spec"]
        main = spec["containers"][0]
        main["image"] = f"registry.example/{name_of(workload)}:2"
        if self.rng.chance(0.45):
            main["resources"] = self.resources()
        if self.rng.chance(0.05, "setting"):
            pod_security.add_setting(self.rng, spec)
        if self.rng.chance(0.15):
            spec.update(self.constraints(name_of(workload), workload["kind"]))
        if self.rng.chance(0.15):
            spec.update(self.classes())

    def change_immutable_field(self, obj):
        """Changes a field that is immutable, or in a few cases a field that only seems to be."""
        kind, spec = obj["kind"], obj.get("spec")
        if kind == "Job" and self.rng.chance(0.3):
            spec.update(self.rng.choice([{"completions": 6}, {"parallelism": 3}]))
        elif kind in ("Job", "Pod"):
            self.change_template(obj)
        elif kind == "PersistentVolumeClaim":
            smaller = {"resources": {"requests": {"storage": "500Mi"}}}
            spec.update(self.rng.choice([{"storageClassName": "files"}, smaller]))
        elif kind == "Service":
            spec.update(self.rng.choice([{"clusterIP": "None"}, {"type": "NodePort"}]))
        elif kind == "StatefulSet" and self.rng.chance(0.8):
            claims = [{"metadata": {"name": "data"}, "spec": self.claim(is_shared=False)}]
            changes = [
                {"serviceName": "others"},
                {"podManagementPolicy": "Parallel"},
                {"volumeClaimTemplates": claims},
            ]
            spec.update(self.rng.choice(changes))
        else:
            spec["selector"]["matchLabels"]["tier"] = "front"
            spec["template"]["metadata"]["labels"]["tier"] = "front"

    def retired_version(self, name):
        spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}}
        budget = make("PodDisruptionBudget", name, self.setup.namespaces[0], spec=spec)
        return [*self.new_workload(name), {**budget, "apiVersion": "policy/v1beta1"}]

    def one_change(self, name, needs_new_template):
        weights = {"new": 38, "scale": 15, "roll": 21, "both": 15, "fixed": 2, "same": 2}
        change = (
            self.rng.weighted(weights, "change")
            if not needs_new_template
            else self.rng.choice(["roll", "both"])
        )
        if change == "retired":
            return self.retired_version(name)
        kinds = {
            "new": (),
            "scale": SCALED_KINDS,
            "roll": ROLLED_KINDS,
            "both": ROLLED_KINDS[:2],
            "fixed": (*WORKLOAD_KINDS, "PersistentVolumeClaim", "Service"),
            "same": ROLLED_KINDS,
        }
        # Sample the kinds, so that the most common kind does not crowd out the others.
        if change == "fixed":
            kinds[change] = self.rng.sample(kinds[change], 4)
        obj = self.take(kinds[change], None if change == "fixed" else SUBJECT)
        if not obj:
            return self.new_workload(name)
        if change in ("scale", "both"):
            self.scale(obj)
        if change in ("roll", "both"):
            self.change_template(obj)
        if change == "fixed":
            self.change_immutable_field(obj)
        return [obj]

    def proposal(self, needs_new_template):
        objects = self.one_change("fresh", needs_new_template)
        return objects + self.one_change("extra", False) if self.rng.chance(0.15) else objects
