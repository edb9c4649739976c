"""Generates what a cluster has before any workload: nodes, namespaces, classes and webhooks."""

from support.kube import ZONE, make, node
from . import pod_security, storage
from .webhook import INJECT
from .workloads import GPU

ATTACHED_BY_CONTROLLER = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
LEVEL_WEIGHTS = {None: 45, "privileged": 7, "baseline": 24, "restricted": 24}
EFFECT_WEIGHTS = {
    "sidecar": 35,
    "native-sidecar": 20,
    "privileged-sidecar": 8,
    "requests": 14,
    "selector": 15,
    "toleration": 8,
}
LIMITS = [
    {"defaultRequest": {"cpu": "500m", "memory": "256Mi"}},
    {"default": {"cpu": "1", "memory": "512Mi"}},
    {"default": {"cpu": "1500m", "memory": "1Gi"}, "defaultRequest": {"cpu": "250m"}},
    {"max": {"cpu": "2", "memory": "1Gi"}, "min": {"cpu": "100m"}},
]
STRICT_LIMITS = [
    {"default": {"cpu": "500m", "memory": "512Mi"}},
    {"max": {"cpu": "750m"}},
    {"min": {"cpu": "500m"}},
    {"default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "2"}},
    {"type": "Pod", "max": {"cpu": "1"}},
    {"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}},
]


def limit_range(namespace, limits):
    spec = {"limits": [{"type": "Container", **limits}]}
    return make("LimitRange", "limits", namespace, spec=spec)


class Setup:
    """Holds `objects`, which are created before the workloads, and `late_objects`, created after.

    The names of nodes, volumes and namespaces contain the seed, so that nothing which a controller
    cached in an earlier scenario applies to them.
    """

    def __init__(self, rng, seed):
        self.rng, self.seed = rng, seed
        self.objects, self.late_objects = [], []
        self.zones = ["a", "b", "c"][: rng.choice([1, 2, 2, 2, 3])]
        self.has_gpus = self.rng.chance(0.08)
        self.nodes = [self._add_node(index) for index in range(rng.randint(4, 5))]
        self._add_priorities()
        self._add_runtime_class()
        self._add_storage()
        self.has_harmless_webhook = self.rng.chance(0.3)
        self.injector = None
        if rng.chance(0.15, "injector"):
            trigger = rng.weighted({"namespace": 6, "annotation": 3, "label": 1})
            self.injector = trigger, rng.weighted(EFFECT_WEIGHTS)
        self.is_injector_late = self.rng.chance(0.04)
        self.levels = {}  # namespace -> (its Pod Security level, whether set after pods started)
        self.namespaces = [f"{name}-{seed}" for name in ["shop", "data"][: rng.choice([1, 1, 2])]]
        for name in self.namespaces:
            self._add_namespace(name)

    def _add_node(self, index):
        """Adds a large node. `Scenario.tighten_nodes` shrinks it once the workloads run."""
        name, zone = f"n{self.seed}-{index}", self.zones[index % len(self.zones)]
        pool = "general" if index < 2 or self.rng.chance(0.65) else "special"
        labels = {ZONE: zone, "pool": pool, "kubernetes.io/os": "linux"}
        extra = {GPU: "4"} if self.has_gpus and index % 2 == 0 else {}
        made = node(name, "12", labels, extra)
        if pool == "special" and self.rng.chance(0.5):
            made["spec"]["taints"] = [{"key": "dedicated", "value": "x", "effect": "NoSchedule"}]
        made["metadata"]["annotations"] = ATTACHED_BY_CONTROLLER
        made["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        made["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.3", "operatingSystem": "linux"}
        self.objects += [made, storage.csi_node(name, self.rng.choice([2, 25, 25, 25, 25]))]
        return name

    def _add_priorities(self):
        classes = {
            "low": {"value": -10},
            "usual": {"value": 100, "globalDefault": self.rng.chance(0.3)},
            "high": {"value": 1000},
            "patient": {"value": 2000, "preemptionPolicy": "Never"},
        }
        self.priorities = list(classes) if self.rng.chance(0.15, "priorities") else []
        for name in self.priorities:
            self.objects.append(
                make("PriorityClass", name, None, {"drawn": "yes"}, **classes[name])
            )

    def _add_runtime_class(self):
        self.has_runtime_class = self.rng.chance(0.08, "runtime class")
        if self.has_runtime_class:
            fields = {"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}}
            tolerant = {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}
            choices = [{}, {"nodeSelector": {"pool": "general"}}, tolerant]
            fields["scheduling"] = self.rng.choice(choices)
            self.objects.append(make("RuntimeClass", "sandbox", **fields))

    def _add_storage(self):
        def add_class(name, provisioner, mode, **fields):
            fields.update(provisioner=provisioner, volumeBindingMode=mode)
            self.objects.append(make("StorageClass", name, **fields))

        rng = self.rng
        self.has_default_class = self.rng.chance(0.85)
        default = {DEFAULT_CLASS: "true"} if self.has_default_class else {}
        add_class("zonal", storage.DISK, "WaitForFirstConsumer", annotations=default)
        one_zone = {"matchLabelExpressions": [{"key": ZONE, "values": [rng.choice(self.zones)]}]}
        allowed = [one_zone] if rng.chance(0.5) else []
        add_class("immediate", storage.DISK, "Immediate", allowedTopologies=allowed)
        add_class("files", storage.FILES, "Immediate")
        mode = rng.choice(["Immediate", "WaitForFirstConsumer"])
        add_class("static", "kubernetes.io/no-provisioner", mode)
        zone = rng.choice(self.zones)
        for index in range(rng.randint(1, 3)):
            name, modes = f"disk-{self.seed}-{index}", ["ReadWriteOnce"]
            self.objects.append(storage.volume(name, storage.DISK, zone, "10Gi", modes, "static"))

    def namespace(self, name, may_be_late):
        """Returns a random namespace as it is created, and as it is with its Pod Security
        labels.
        """
        level = self.rng.weighted(LEVEL_WEIGHTS, "level")
        is_late = may_be_late and self.rng.chance(0.3, "late level")
        self.levels[name] = level, is_late
        is_injected = self.injector and self.injector[0] == "namespace" and self.rng.chance(0.85)
        labels = {INJECT: "true"} if is_injected else {}
        security = pod_security.namespace_labels(self.rng, level)
        final = make("Namespace", name, None, {**labels, **security})
        return make("Namespace", name, None, labels) if is_late else final, final

    def _add_namespace(self, name):
        first, final = self.namespace(name, may_be_late=True)
        self.objects.append(first)
        if first != final:
            self.late_objects.append(final)
        if self.rng.chance(0.15, "limits"):
            self.objects.append(limit_range(name, self.rng.choice(LIMITS)))
        elif self.rng.chance(0.03, "late limits"):
            self.late_objects.append(limit_range(name, self.rng.choice(LIMITS + STRICT_LIMITS)))
