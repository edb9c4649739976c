"""Generates workloads, with the objects that they need, for a cluster with a known `Setup`."""

import copy
import json

from support.kube import HOST, UNREACHABLE, ZONE, anti_affinity, claim_spec, make
from . import pod_security
from .kubelets import WORKING_FINALIZER
from .webhook import INJECT

CPUS = "250m", "500m", "500m", "500m", "750m", "1"
GPU = "example.com/gpu"
# Faults and questions target this workload where they can.
SUBJECT = "web"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
KIND_WEIGHTS = {
    "Deployment": 64,
    "StatefulSet": 14,
    "Job": 6,
    "DaemonSet": 9,
    "Pod": 4,
    "ReplicaSet": 3,
}
OUTAGE = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute"}
STRATEGIES = [
    {},
    {},
    {"type": "Recreate"},
    {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
    {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
    {"rollingUpdate": {"maxSurge": "50%", "maxUnavailable": "50%"}},
    {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
]
IGNORE_DISRUPTIONS = {
    "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
}


def template_of(workload):
    return workload if workload["kind"] == "Pod" else workload["spec"]["template"]


def as_applied(manifest):
    """Returns a copy with the annotation that tells a later `kubectl apply` which fields to
    remove.
    """
    applied = copy.deepcopy(manifest)
    applied["metadata"].setdefault("annotations", {})[LAST_APPLIED] = json.dumps(manifest)
    return applied


class Workloads:
    """Generates workloads. Only proposed ones have mistakes, which would stop a cluster's start."""

    def __init__(self, rng, setup, is_proposed):
        self.rng, self.setup, self.is_proposed = rng, setup, is_proposed

    def mistake(self, probability, name=None):
        return self.rng.chance(probability, name) and self.is_proposed

    def resources(self):
        cpu = self.rng.choice(CPUS)
        amounts = {"cpu": cpu, "memory": self.rng.choice(["128Mi", "256Mi", "512Mi"])}
        form = self.rng.weighted({"requests": 40, "both": 40, "limits": 8, "cpu": 5, "none": 7})
        return {
            "requests": {"requests": amounts},
            "both": {"requests": amounts, "limits": {"cpu": "1", "memory": "512Mi"}},
            "limits": {"limits": amounts},
            "cpu": {"requests": {"cpu": cpu}},
            "none": {},
        }[form]

    def containers(self, name):
        main = {"name": "app", "image": f"registry.example/{name}:1", "resources": self.resources()}
        spec = {"containers": [main]}
        if self.rng.chance(0.12):
            helper = {"name": "helper", "image": "registry.example/helper:1"}
            helper["resources"] = self.resources()
            if self.rng.chance(0.3):
                helper["restartPolicy"] = "Always"
            spec["initContainers"] = [helper]
        if self.setup.has_gpus and self.rng.chance(0.25):
            main["resources"].setdefault("requests" if self.mistake(0.3) else "limits", {})[
                GPU
            ] = "1"
        return spec

    def constraints(self, name, kind):
        rng, spec, tolerations = self.rng, {}, []
        if rng.chance(0.08, "constraint"):
            choices = {"pool": "general"}, {ZONE: rng.choice(self.setup.zones)}
            spec["nodeSelector"] = rng.choice(choices)
        if kind != "DaemonSet" and rng.chance(0.06, "constraint"):
            spec["affinity"] = anti_affinity(name)
        elif kind != "DaemonSet" and rng.chance(0.06, "constraint"):
            spread = {"maxSkew": 1, "topologyKey": rng.choice([ZONE, HOST])}
            spread["whenUnsatisfiable"] = rng.choice(["DoNotSchedule", "ScheduleAnyway"])
            spread["labelSelector"] = {"matchLabels": {"app": name}}
            spec["topologySpreadConstraints"] = [spread]
        if self.rng.chance(0.2):
            tolerations.append({"key": "dedicated", "operator": "Exists"})
        if rng.chance(0.5 if kind == "DaemonSet" else 0.01, "every taint"):
            tolerations.append({"operator": "Exists"})
        elif rng.chance(0.05, "outage"):
            tolerations.append(rng.choice([OUTAGE, {**OUTAGE, "tolerationSeconds": 2}]))
        return {**spec, "tolerations": tolerations} if tolerations else spec

    def classes(self):
        spec, setup = {}, self.setup
        if setup.priorities and self.rng.chance(0.7):
            spec["priorityClassName"] = self.rng.choice(setup.priorities)
        if self.mistake(0.01, "class mistake"):
            spec["priorityClassName"] = "absent"
        if self.mistake(0.02, "class mistake"):
            spec["preemptionPolicy"] = self.rng.choice(["Never", "PreemptLowerPriority"])
        if self.mistake(0.005, "class mistake"):
            spec["priority"] = self.rng.choice([0, 1000])
        if setup.has_runtime_class and self.rng.chance(0.6) or self.mistake(0.01):
            spec["runtimeClassName"] = "sandbox"
        return spec

    def secure(self, spec, namespace):
        level, is_late = self.setup.levels[namespace]
        is_unchecked = self.is_proposed or is_late or level in (None, "privileged")
        if self.rng.chance(0.2 if level != "restricted" else 0.93 if is_unchecked else 1):
            pod_security.harden(self.rng, spec)
        if is_unchecked and self.rng.chance(0.08, "setting"):
            pod_security.add_setting(self.rng, spec)

    def template(self, name, kind, namespace):
        spec = {**self.containers(name), **self.constraints(name, kind), **self.classes()}
        spec["terminationGracePeriodSeconds"] = 1
        self.secure(spec, namespace)
        metadata = {"labels": {"app": name}}
        trigger = self.setup.injector and self.setup.injector[0]
        if trigger in ("label", "annotation") and self.rng.chance(0.6):
            metadata.setdefault(trigger + "s", {})[INJECT] = "true"
        elif trigger == "namespace" and self.rng.chance(0.1):
            metadata["annotations"] = {INJECT: "false"}
        if kind != "Pod" and self.rng.chance(0.015):
            metadata["finalizers"] = [WORKING_FINALIZER]
        return {"metadata": metadata, "spec": spec}

    def claim(self, is_shared):
        classes = {None: 40, "zonal": 25, "immediate": 12, "static": 5, "files": 30 * is_shared}
        name = self.rng.weighted(classes, "class") if not self.mistake(0.03) else "absent"
        mode = "ReadWriteOncePod" if self.rng.chance(0.08) else "ReadWriteOnce"
        size = self.rng.choice(["1Gi", "5Gi", "10Gi"])
        spec = claim_spec(size, ["ReadWriteMany" if name == "files" else mode])
        if name or not (self.setup.has_default_class or self.is_proposed):
            spec["storageClassName"] = name or "zonal"
        return spec

    def controller_spec(self, kind):
        rng = self.rng
        if kind == "Deployment":
            return {"replicas": rng.randint(1, 4), "strategy": rng.choice(STRATEGIES)}
        if kind == "StatefulSet":
            spec = {"replicas": rng.randint(1, 3), "serviceName": "peers"}
            if self.rng.chance(0.25):
                spec["podManagementPolicy"] = "Parallel"
            if rng.chance(0.3, "claim"):
                claim = {"metadata": {"name": "data"}, "spec": self.claim(is_shared=False)}
                spec["volumeClaimTemplates"] = [claim]
            return spec
        if kind == "Job":
            policies = [
                {},
                {"podReplacementPolicy": "TerminatingOrFailed"},
                {"podReplacementPolicy": "Failed"},
                {"podReplacementPolicy": "Failed"},
                {"podFailurePolicy": IGNORE_DISRUPTIONS, "backoffLimit": 0},
                {"backoffLimit": 0},
            ]
            return {"parallelism": rng.randint(1, 2), "completions": 4, **rng.choice(policies)}
        if kind == "DaemonSet":
            return {"updateStrategy": rng.choice(STRATEGIES[:2] + STRATEGIES[3:5])}
        return {"replicas": rng.randint(1, 3)}

    def service(self, name, namespace):
        spec = {"selector": {"app": name}, "ports": [{"port": 80}]}
        spec["type"] = self.rng.weighted({"ClusterIP": 6, "NodePort": 2, "LoadBalancer": 2})
        return make("Service", name, namespace, spec=spec)

    def draw(self, name, namespace, kind=None):
        """Returns a random workload last, after the objects that must be applied before it."""
        kind = kind or self.rng.weighted(KIND_WEIGHTS)
        template, objects = self.template(name, kind, namespace), []
        pod, spec = template["spec"], self.controller_spec(kind)
        if self.rng.chance(0.3, "account"):
            pod["serviceAccountName"] = name
            if not self.mistake(0.05, "no account"):
                objects.append(make("ServiceAccount", name, namespace))
        if kind in ("Deployment", "Pod") and self.rng.chance(0.08, "claim"):
            claim = self.claim(is_shared=True)
            objects.append(make("PersistentVolumeClaim", name, namespace, spec=claim))
            source = {"name": "store", "persistentVolumeClaim": {"claimName": name}}
            pod.setdefault("volumes", []).append(source)
            if claim["accessModes"] != ["ReadWriteMany"] and self.rng.chance(0.9):
                spec["replicas"] = 1
        if kind in ("Deployment", "StatefulSet") and self.rng.chance(0.4, "companion"):
            objects.append(self.service(name, namespace))
        if self.rng.chance(0.2, "companion"):
            objects.append(make("ConfigMap", name, namespace, data={"mode": "fast"}))
        if kind == "Pod":
            return [*objects, make(kind, name, namespace, **template["metadata"], spec=pod)]
        if kind == "Job":
            pod["restartPolicy"] = "Never"
        else:
            spec["selector"] = {"matchLabels": {"app": name}}
        return [*objects, make(kind, name, namespace, spec={**spec, "template": template})]
