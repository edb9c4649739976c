"""Simulates a CSI provisioner and attacher, for zonal disks and for shared file systems."""

from support.kube import SELECTED_NODE, ZONE, make, name_of
from .informer import is_deleted

DISK, FILES = "disk.example.com", "files.example.com"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"


def drivers():
    return [
        make("CSIDriver", name, spec={"attachRequired": name == DISK}) for name in (DISK, FILES)
    ]


def csi_node(name, disk_limit):
    disk = {"name": DISK, "nodeID": name, "topologyKeys": [ZONE]}
    disk["allocatable"] = {"count": disk_limit}
    return make("CSINode", name, spec={"drivers": [disk, {"name": FILES, "nodeID": name}]})


def volume(name, driver, zone, size, modes, storage_class, **spec):
    spec["csi"] = {"driver": driver, "volumeHandle": name}
    spec.update(capacity={"storage": size}, accessModes=modes, storageClassName=storage_class)
    if zone:
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return make("PersistentVolume", name, spec=spec)


def disks_of(pod, informer):
    """Returns the names of the volumes that must be attached before the pod starts."""
    names = []
    for source in pod["spec"].get("volumes", []):
        if "persistentVolumeClaim" in source:
            key = f"{pod['metadata']['namespace']}/{source['persistentVolumeClaim']['claimName']}"
            claim = informer.get("PersistentVolumeClaim", key) or {"spec": {}}
            bound = informer.get("PersistentVolume", claim["spec"].get("volumeName"))
            if not bound or bound["spec"]["csi"]["driver"] == DISK:
                names.append(name_of(bound) if bound else "not seen yet")
    return names


class Storage:
    def __init__(self, plane, informer, rng):
        self.plane, self.informer, self.rng = plane, informer, rng
        self.provisioned = set()

    def act(self):
        for claim in self.informer.all("PersistentVolumeClaim"):
            is_asked_for = PROVISIONER in claim["metadata"].get("annotations", {})
            if is_asked_for and claim["metadata"]["uid"] not in self.provisioned:
                self._provision(claim)
        for attachment in self.informer.all("VolumeAttachment"):
            if not attachment["status"]["attached"] and not is_deleted(attachment):
                self.plane.set_status(attachment, {"attached": True})

    def _zone_for(self, claim):
        """Returns the zone of the selected node, or else any allowed zone where the driver runs."""
        nodes = {name_of(n): n["metadata"]["labels"][ZONE] for n in self.plane.items("Node")}
        if selected := claim["metadata"]["annotations"].get(SELECTED_NODE):
            return nodes[selected]
        of_class = self.plane.get(make("StorageClass", claim["spec"]["storageClassName"]))
        for term in of_class.get("allowedTopologies", []):
            return self.rng.choice(term["matchLabelExpressions"][0]["values"])
        return self.rng.choice(sorted(set(nodes.values())))

    def _provision(self, claim):
        metadata, spec = claim["metadata"], claim["spec"]
        driver = metadata["annotations"][PROVISIONER]
        made = volume(
            f"pvc-{metadata['uid']}",
            driver,
            self._zone_for(claim) if driver == DISK else None,
            spec["resources"]["requests"]["storage"],
            spec["accessModes"],
            spec["storageClassName"],
            claimRef={key: metadata[key] for key in ("namespace", "name", "uid")},
        )
        made["metadata"]["annotations"] = {"pv.kubernetes.io/provisioned-by": driver}
        self.plane.create(made)
        self.provisioned.add(metadata["uid"])
