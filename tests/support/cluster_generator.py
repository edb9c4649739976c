"""Generates seeded random clusters, scheduler profiles and pods that use every scheduling rule."""

import random

from support.kube import HOST, PREFERRED, REQUIRED, ZONE, claim_spec, make, owned_by, pod_spec

NAMESPACES = {"shop": "a", "ml": "b", "ops": "a"}
APPS = ["web", "db", "cache", "batch"]
ZONES = ["z1", "z2", "z3"]
PRIORITIES = {"low": -5, "mid": 100, "high": 1000, "top": 5000}
IMAGES = {"app:1": 300, "app:2": 900, "tools:latest": 60, "example.com:5000/model:latest": 4000}
TAINTS = [
    {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "db", "effect": "NoExecute"},
    {"key": "spot", "effect": "PreferNoSchedule"},
    {"key": "old", "value": "yes", "effect": "PreferNoSchedule"},
]
DRIVERS = ["disk.example.com", "ebs.csi.aws.com"]
GPU = "example.com/gpu"


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def node_terms(*expressions):
    return {"nodeSelectorTerms": [{"matchExpressions": list(expressions)}]}


class Generator:
    """Generates the objects of one cluster. The same seed gives the same objects."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes = [f"node-{i:02}" for i in range(self.random.randint(8, 30))]
        self.claims = {namespace: [] for namespace in NAMESPACES}
        self.started = 0
        self.exclusive_claims = set()
        self.taken = set()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, choices, most=2, least=1):
        """Returns a random sample of between `least` and `most` choices."""
        return self.random.sample(list(choices), self.random.randint(least, most))

    def maybe(self, probability, **fields):
        """Returns the fields with this probability, and otherwise no fields."""
        return fields if self.chance(probability) else {}

    def node(self, name):
        labels = {HOST: name, "disk": self.pick("ssd", "hdd"), "gen": self.pick("3", "10", "x")}
        labels.update({ZONE: self.pick(*ZONES), "rack": f"r{self.random.randrange(9)}"})
        labels = {key: value for key, value in labels.items() if self.chance(0.93)}
        if self.chance(0.05):
            labels[HOST] = "shared-name"
        allocatable = {
            "cpu": self.pick("2", "3920m", "8", "16"),
            "memory": self.pick("4Gi", "7.5Gi", "16G", "64Gi", "200Ti"),
            "pods": self.pick("4", "8", "110", "110", "110"),
            "ephemeral-storage": self.pick("5Gi", "100Gi"),
            **({GPU: self.pick("1", "4")} if self.chance(0.4) else {}),
            **({"hugepages-2Mi": "64Mi"} if self.chance(0.5) else {}),
        }
        images = [{"names": [n], "sizeBytes": IMAGES[n] << 20} for n in self.some(IMAGES, 3, 0)]
        taints = [taint for taint in TAINTS if self.chance(0.12)]
        spec = {"taints": taints, "unschedulable": self.chance(0.07)}
        status = {"capacity": allocatable, "allocatable": allocatable, "images": images}
        return make("Node", name, labels=labels, spec=spec, status=status)

    def volume(self, name, class_name, **fields):
        spec = {
            "capacity": {"storage": self.pick("1Gi", "5Gi", "20Gi")},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": class_name,
            "csi": {"driver": DRIVERS[0], "volumeHandle": name},
            **fields,
        }
        labels = {"tier": self.pick("gold", "tin")}
        where = self.pick("host", "zone", "zone", "label", "anywhere")
        if where in ("host", "zone"):
            key, values = (HOST, self.nodes) if where == "host" else (ZONE, ZONES)
            spec["nodeAffinity"] = {
                "required": node_terms(expression(key, "In", self.pick(*values)))
            }
        elif where == "label":
            key = self.pick(ZONE, "failure-domain.beta.kubernetes.io/zone")
            labels[key] = "__".join(self.some(ZONES))
        return make("PersistentVolume", name, labels=labels, spec=spec)

    def claim(self, namespace, name):
        """Returns a claim, followed by the volume that it is bound to, if there is one."""
        state = self.pick(*["bound"] * 7, "sole", "sole", *["waiting"] * 6, "odd")
        if state == "sole":
            # kube-scheduler's preemption confuses ReadWriteOncePod claims that have the same name
            # in different namespaces. stowplan does not, so the names are kept distinct.
            name = f"{name}-{namespace}"
        modes = ["ReadWriteOncePod" if state == "sole" else "ReadWriteOnce"]
        spec = claim_spec(self.pick("1Gi", "4Gi", "10Gi"), modes, storageClassName="plain")
        claim = make("PersistentVolumeClaim", name, namespace, spec=spec)
        self.claims[namespace].append(name)
        if state == "sole":
            self.exclusive_claims.add((namespace, name))
        if state == "waiting":
            spec["storageClassName"] = self.pick("local", "local", "zonal", "measured", "in-tree")
            spec.update(self.maybe(0.15, selector={"matchLabels": {"tier": "gold"}}))
            if self.chance(0.1):
                chosen = {"volume.kubernetes.io/selected-node": self.pick(*self.nodes)}
                claim["metadata"]["annotations"] = chosen
            return [claim]
        if state == "odd" and self.chance(0.4):
            return [claim]
        spec["volumeName"] = f"pv-{namespace}-{name}"
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        if state == "odd":
            return [{**claim, **self.maybe(0.5, status={"phase": "Lost"})}]
        owner = {"namespace": namespace, "name": name}
        return [claim, self.volume(spec["volumeName"], "plain", claimRef=owner, accessModes=modes)]

    def storage(self):
        waits = {"volumeBindingMode": "WaitForFirstConsumer"}
        zones = [{"matchLabelExpressions": [{"key": ZONE, "values": self.some(ZONES)}]}]
        yield make("StorageClass", "plain", provisioner=DRIVERS[0])
        yield make("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", **waits)
        yield make(
            "StorageClass", "zonal", provisioner=DRIVERS[0], allowedTopologies=zones, **waits
        )
        yield make("StorageClass", "measured", provisioner="lvm.example.com", **waits)
        yield make("StorageClass", "in-tree", provisioner="kubernetes.io/aws-ebs", **waits)
        yield make("CSIDriver", "lvm.example.com", spec={"storageCapacity": True})
        for zone in ZONES:
            capacity = {
                "capacity": self.pick("2Gi", "50Gi"),
                **self.maybe(0.3, maximumVolumeSize="5Gi"),
            }
            reach = {"storageClassName": "measured", "nodeTopology": {"matchLabels": {ZONE: zone}}}
            yield make("CSIStorageCapacity", zone, "ops", **capacity, **reach)
        for i in range(10):
            phase = self.pick(*["Available"] * 5, "Released")
            yield {**self.volume(f"free-{i}", "local"), "status": {"phase": phase}}
        for namespace in NAMESPACES:
            for i in range(10):
                yield from self.claim(namespace, f"data-{i}")
        for name in self.nodes:
            drivers = [
                {"name": driver, "nodeID": name, "allocatable": {"count": self.pick(1, 1, 2, 9)}}
                for driver in self.some(DRIVERS, 2, 0)
            ]
            migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
            yield make("CSINode", name, annotations=migrated, spec={"drivers": drivers})
            if self.chance(0.3):
                source = {"persistentVolumeName": f"pv-shop-data-{self.random.randrange(10)}"}
                spec = {"attacher": DRIVERS[0], "nodeName": name, "source": source}
                yield make("VolumeAttachment", name, spec=spec)

    def policies(self):
        for name, team in NAMESPACES.items():
            yield make("Namespace", name, labels={"team": team})
        for name, value in PRIORITIES.items():
            policy = self.maybe(0.1, preemptionPolicy="Never")
            yield make("PriorityClass", name, value=value, **policy)
        fixed = {"podFixed": {"cpu": "250m", "memory": "120Mi"}}
        scheduling = {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}
        yield make("RuntimeClass", "vm", handler="vm", overhead=fixed, scheduling=scheduling)
        limit = {"type": "Container", "defaultRequest": {"cpu": "20m", "memory": "30Mi"}}
        yield make("LimitRange", "defaults", "ops", spec={"limits": [limit]})
        for namespace in NAMESPACES:
            for app in APPS:
                labels = {"app": app}
                template = {"metadata": {"labels": labels}, "spec": pod_spec()}
                spec = {"selector": {"matchLabels": labels}, "template": template}
                yield make("ReplicaSet", app, namespace, spec=spec)
                if self.chance(0.3):
                    chosen = self.pick(labels, {"tier": "front"})
                    yield make(
                        "Service", app, namespace, spec={"selector": chosen, "ports": [{"port": 1}]}
                    )
                if self.chance(0.5):
                    spec = {"selector": self.selector(), "minAvailable": 1}
                    status = {"disruptionsAllowed": self.pick(0, 0, 1, 2)}
                    yield make("PodDisruptionBudget", app, namespace, spec=spec, status=status)

    def selector(self):
        return self.pick(
            *[{"matchLabels": {"app": self.pick(*APPS)}}] * 6,
            {"matchExpressions": [expression("app", "In", *self.some(APPS))]},
            {"matchExpressions": [expression("app", "NotIn", *self.some(APPS, 3))]},
            {"matchExpressions": [expression("tier", self.pick("Exists", "DoesNotExist"))]},
            {"matchLabels": {"app": self.pick(*APPS), "tier": "front"}},
            {},
        )

    def node_term(self):
        if self.chance(0.15):
            fields = [
                expression("metadata.name", self.pick("In", "In", "NotIn"), self.pick(*self.nodes))
                for _ in range(self.pick(1, 1, 1, 2))
            ]
            return {"matchFields": fields}
        choices = [
            expression(ZONE, self.pick("In", "NotIn"), *self.some(ZONES)),
            expression("disk", self.pick("Exists", "Exists", "DoesNotExist")),
            expression("disk", "In", "ssd"),
            expression("gen", self.pick("Gt", "Lt"), "5"),
        ]
        return {"matchExpressions": self.some(choices, self.pick(1, 1, 2))}

    def pod_term(self):
        return {
            "topologyKey": self.pick(HOST, HOST, ZONE, "rack"),
            **self.maybe(0.97, labelSelector=self.selector()),
            **self.maybe(0.2, namespaces=self.some(NAMESPACES)),
            **self.maybe(0.25, namespaceSelector=self.pick({}, {"matchLabels": {"team": "a"}})),
        }

    def weighted(self, key, make_term):
        count = self.pick(1, 2)
        return [{"weight": self.random.randint(1, 100), key: make_term()} for _ in range(count)]

    def affinity(self, rate):
        nodes, near, apart = {}, {}, {}
        if self.chance(0.25):
            nodes[REQUIRED] = {
                "nodeSelectorTerms": [self.node_term() for _ in range(self.pick(1, 2))]
            }
        if self.chance(0.3):
            nodes[PREFERRED] = self.weighted("preference", self.node_term)
        for side in (near, apart):
            if self.chance(0.15 * rate):
                side[REQUIRED] = [self.pod_term() for _ in range(self.pick(1, 1, 2))]
            if self.chance(0.25 * rate):
                side[PREFERRED] = self.weighted("podAffinityTerm", self.pod_term)
            for term in side.get(REQUIRED, []):
                if "labelSelector" in term and self.chance(0.2):
                    term[self.pick("matchLabelKeys", "mismatchLabelKeys")] = ["version"]
        return {"nodeAffinity": nodes, "podAffinity": near, "podAntiAffinity": apart}

    def spreads(self, with_selector=True):
        for key in self.some([HOST, ZONE, "rack"]):
            hard = self.chance(0.5)
            spread = {
                "topologyKey": key,
                "maxSkew": self.pick(1, 1, 2, 4),
                "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
                **self.maybe(0.2 * hard, minDomains=self.pick(2, 5)),
                **self.maybe(0.3, nodeAffinityPolicy="Ignore"),
                **self.maybe(0.3, nodeTaintsPolicy="Honor"),
            }
            if with_selector and self.chance(0.97):
                spread.update(
                    labelSelector=self.selector(), **self.maybe(0.2, matchLabelKeys=["version"])
                )
            yield spread

    def container(self, name, scale):
        amounts = {
            "cpu": self.pick("0", "100m", "333m", "0.5", "1", f"{scale}", f"{scale}"),
            "memory": self.pick("0", "100m", "128Mi", "300M", "1.1Gi", f"{scale}Gi"),
        }
        amounts = {key: value for key, value in amounts.items() if self.chance(0.8)}
        amounts.update({"ephemeral-storage": "3Gi"} if self.chance(0.1) else {})
        side = "limits" if self.chance(0.15) and len(amounts) > 1 else "requests"
        resources = {"limits": {}, side: amounts}
        if self.chance(0.07):
            resources["limits"][GPU] = self.pick("1", "2")
        if self.chance(0.04) and "cpu" in amounts:
            resources["limits"]["hugepages-2Mi"] = "40Mi"
        image = self.pick(*IMAGES, "tools", "example.com:5000/model", "other:1")
        container = {"name": name, "image": image, "resources": resources}
        if self.chance(0.13):
            port = self.pick(80, 443)
            address = self.maybe(0.5, hostIP=self.pick("10.0.0.1", "10.0.0.2", "0.0.0.0"))
            protocol = self.pick("TCP", "TCP", "UDP")
            container["ports"] = [
                {"containerPort": port, "hostPort": port, "protocol": protocol, **address}
            ]
        return container

    def volumes(self, namespace):
        for i, name in enumerate(
            self.some(self.claims[namespace] + ["absent"], self.pick(1, 1, 2))
        ):
            yield {"name": f"claim-{i}", "persistentVolumeClaim": {"claimName": name}}

    def inline_disk(self):
        shared = {"readOnly": self.chance(0.5)}
        return self.pick(
            {"awsElasticBlockStore": {"volumeID": self.pick("vol-1", "vol-2"), **shared}},
            {
                "iscsi": {
                    "targetPortal": "10.0.0.1:3260",
                    "iqn": "iqn.2001-04.com.example:a",
                    "lun": 0,
                    **shared,
                }
            },
            {"rbd": {"monitors": self.some(["m1", "m2", "m3"]), "image": "a", **shared}},
        )

    def pod(self, name, bound=False):
        namespace, app = self.pick(*NAMESPACES), self.pick(*APPS)
        labels = {
            "app": app,
            **self.maybe(0.5, tier="front"),
            **self.maybe(0.7, version=self.pick("1", "2")),
        }
        scale = 1 if bound else self.pick(1, 1, 2, 3, 7, 14)
        tolerations = [
            {"operator": "Exists"},
            {"key": "dedicated", "operator": "Exists"},
            {"key": "dedicated", "value": "gpu"},
            {"key": "dedicated", "operator": "Exists", "effect": "NoExecute"},
            {"key": "spot", "effect": "PreferNoSchedule"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        ]
        spec = {
            "containers": [self.container(f"main-{i}", scale) for i in range(self.pick(1, 1, 2))],
            "initContainers": [
                {**self.container(f"init-{i}", 1), **self.maybe(0.5, restartPolicy="Always")}
                for i in range(self.pick(0, 0, 0, 1, 3))
            ],
            "tolerations": self.some(tolerations, 2, 0),
            "affinity": self.affinity(0.3 if bound else 1),
            "volumes": list(self.volumes(namespace)) if self.chance(0.3) else [],
            **self.maybe(0.15, nodeSelector={"disk": self.pick("ssd", "hdd")}),
            **self.maybe(0.35, topologySpreadConstraints=list(self.spreads())),
            **self.maybe(0.7, priorityClassName=self.pick(*list(PRIORITIES)[: 3 if bound else 4])),
            **self.maybe(0.08, runtimeClassName="vm"),
        }
        if self.chance(0.12):
            spec["volumes"].append({"name": "inline", **self.inline_disk()})
        if self.chance(0.06):
            side = self.pick("requests", "limits")
            spec["resources"] = {side: self.pick({"cpu": "3"}, {"cpu": "4", "memory": "6Gi"})}
        pod = make("Pod", name, namespace, labels if self.chance(0.95) else None, spec=spec)
        if self.chance(0.6):
            owned_by(pod, "ReplicaSet", app)
        if bound:
            spec["nodeName"] = self.pick(*self.nodes)
            pod["status"] = self.running_status(spec)
        return pod

    def running_status(self, spec):
        """Returns the status of a bound pod.

        No two pods get the same start time, so kube-scheduler never picks a victim at random.
        """
        self.started = (self.started + 997) % 3600
        status = {
            "phase": self.pick(*["Running"] * 18, "Pending", "Succeeded", "Failed"),
            "startTime": f"2020-01-01T00:{self.started // 60:02}:{self.started % 60:02}Z",
        }
        if self.chance(0.1):
            actual = {"requests": {"cpu": self.pick("10m", "1500m")}}
            container = {"name": spec["containers"][0]["name"], "image": "x", "resources": actual}
            status["containerStatuses"] = [
                {**container, **self.maybe(0.5, allocatedResources={"cpu": "700m"})}
            ]
            resize = {
                "type": "PodResizePending",
                "status": "True",
                "reason": self.pick("Infeasible", "Deferred"),
            }
            status.update(self.maybe(0.6, conditions=[resize]))
        return status

    def could_run(self, pod):
        """Returns whether the pod's host ports and ReadWriteOncePod claims are free, and takes them
        if so.

        No kubelet runs two pods that share such a port or claim. kube-scheduler keeps them in sets,
        so it would count a shared one as free as soon as either pod left.
        """
        spec = pod["spec"]
        containers = spec["containers"] + spec["initContainers"]
        wanted = {
            (spec["nodeName"], p["hostPort"], p["protocol"])
            for c in containers
            for p in c.get("ports", [])
        }
        names = [
            v["persistentVolumeClaim"]["claimName"]
            for v in spec["volumes"]
            if "persistentVolumeClaim" in v
        ]
        wanted |= {(pod["metadata"]["namespace"], name) for name in names} & self.exclusive_claims
        if wanted & self.taken:
            return False
        self.taken |= wanted
        return True

    def cluster(self):
        yield from self.policies()
        yield from map(self.node, self.nodes)
        yield from self.storage()
        count = len(self.nodes) * self.pick(2, 4, 6)
        yield from filter(
            self.could_run, (self.pod(f"old-{i:03}", bound=True) for i in range(count))
        )

    def profile(self):
        """Returns a kube-scheduler profile. Half of the profiles are the default one."""
        arguments = {"VolumeBinding": {"bindTimeoutSeconds": 1}}
        plugins = {}
        if self.chance(0.5):
            names = self.some(["cpu", "memory", "ephemeral-storage", GPU], 4, 2)
            resources = [{"name": name, "weight": self.pick(1, 2, 5)} for name in names]
            strategy = {
                "type": self.pick("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")
            }
            if strategy["type"] == "RequestedToCapacityRatio":
                shape = [
                    {"utilization": u, "score": self.random.randint(0, 10)} for u in (10, 45, 90)
                ]
                strategy["requestedToCapacityRatio"] = {"shape": shape}
            arguments["NodeResourcesFit"] = {
                "scoringStrategy": {**strategy, "resources": resources},
                **self.maybe(0.2, ignoredResourceGroups=["example.com"]),
            }
            arguments["NodeResourcesBalancedAllocation"] = {
                "resources": [{"name": n} for n in names]
            }
            arguments["InterPodAffinity"] = {
                "hardPodAffinityWeight": self.pick(0, 1, 40),
                "ignorePreferredTermsOfExistingPods": self.chance(0.3),
            }
            added = {
                REQUIRED: node_terms(expression("rack", "NotIn", "r1", "r2")),
                PREFERRED: self.weighted("preference", self.node_term),
            }
            arguments.update(self.maybe(0.5, NodeAffinity={"addedAffinity": added}))
            defaults = {"defaultingType": "List", "defaultConstraints": list(self.spreads(False))}
            arguments.update(self.maybe(0.6, PodTopologySpread=defaults))
            off = self.some(
                [
                    "TaintToleration",
                    "NodeUnschedulable",
                    "ImageLocality",
                    "VolumeZone",
                    "NodeAffinity",
                ],
                2,
                0,
            )
            plugins = {
                "multiPoint": {
                    "disabled": [{"name": name} for name in off],
                    "enabled": [{"name": "PodTopologySpread", **self.maybe(0.5, weight=7)}],
                },
                "score": {
                    "enabled": [{"name": "NodeResourcesFit", "weight": self.pick(1, 4)}],
                    **self.maybe(0.3, disabled=[{"name": self.pick("InterPodAffinity", "*")}]),
                },
            }
        return {
            "plugins": plugins,
            "pluginConfig": [{"name": n, "args": a} for n, a in arguments.items()],
        }
