"""Generates the settings that Pod Security checks. The real API server decides which are allowed.
"""

import copy

from support.kube import RESTRICTED

LABEL = "pod-security.kubernetes.io/"

# Each entry replaces keys of one container's securityContext. None removes a key.
CONTAINER_CONTEXTS = [
    {"privileged": True, "allowPrivilegeEscalation": None},
    {"privileged": False},
    {"allowPrivilegeEscalation": True},
    {"allowPrivilegeEscalation": None},
    {"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}},
    {"capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}},
    {"capabilities": {"drop": ["ALL"], "add": ["SYS_ADMIN"]}},
    {"capabilities": {"add": ["NET_RAW"]}},
    {"capabilities": {"drop": ["NET_RAW"]}},
    {"runAsNonRoot": False},
    {"runAsNonRoot": None},
    {"runAsUser": 0},
    {"runAsUser": 1000},
    {"seccompProfile": {"type": "Unconfined"}},
    {"seccompProfile": {"type": "Localhost", "localhostProfile": "app.json"}},
    {"seccompProfile": None},
    {"appArmorProfile": {"type": "Unconfined"}},
    {"appArmorProfile": {"type": "RuntimeDefault"}},
    {"seLinuxOptions": {"type": "spc_t"}},
    {"seLinuxOptions": {"type": "container_t", "level": "s0:c1"}},
    {"seLinuxOptions": {"user": "system_u"}},
]
POD_CONTEXTS = [
    {"sysctls": [{"name": "net.core.somaxconn", "value": "1024"}]},
    {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]},
    {"sysctls": [{"name": "net.ipv4.tcp_keepalive_time", "value": "60"}]},
    {"runAsUser": 0},
    {"runAsNonRoot": False},
    {"seccompProfile": {"type": "Unconfined"}},
    {"seLinuxOptions": {"role": "sysadm_r"}},
    {"fsGroup": 2000},
]
VOLUMES = [
    {"hostPath": {"path": "/var/log"}},
    {"nfs": {"server": "files.example", "path": "/"}},
    {"emptyDir": {}},
    {"downwardAPI": {}},
]
CONTAINER_FIELDS = [
    {"ports": [{"containerPort": 8080, "hostPort": 8080}]},
    {"ports": [{"containerPort": 8080}]},
    {"livenessProbe": {"httpGet": {"host": "health.example", "port": 80}}},
]


def containers_of(spec):
    return spec["containers"] + spec.get("initContainers", [])


def harden(rng, spec):
    """Makes a pod spec meet the restricted level. Inheritable fields go on the pod or its
    containers.
    """
    inherited = rng.choice([[], ["runAsNonRoot", "seccompProfile"]])
    if inherited:
        spec["securityContext"] = {key: copy.deepcopy(RESTRICTED[key]) for key in inherited}
    for container in containers_of(spec):
        own = {key: value for key, value in RESTRICTED.items() if key not in inherited}
        container["securityContext"] = copy.deepcopy(own)


def add_setting(rng, spec):
    container = rng.choice(containers_of(spec))
    place = rng.choices(["container", "pod", "host", "volume", "field"], [10, 4, 2, 2, 2])[0]
    if place == "container":
        context = {**container.get("securityContext", {}), **rng.choice(CONTAINER_CONTEXTS)}
        container["securityContext"] = {k: v for k, v in context.items() if v is not None}
    elif place == "pod":
        spec.setdefault("securityContext", {}).update(rng.choice(POD_CONTEXTS))
    elif place == "host":
        spec[rng.choice(["hostNetwork", "hostPID", "hostIPC"])] = True
    elif place == "volume":
        volumes = spec.setdefault("volumes", [])
        volumes.append({"name": f"extra-{len(volumes)}", **rng.choice(VOLUMES)})
    else:
        spec["containers"][0].update(rng.choice(CONTAINER_FIELDS))


def namespace_labels(rng, level):
    labels = {LABEL + "enforce": level} if level else {}
    if level and rng.random() < 0.3:
        labels[LABEL + "enforce-version"] = rng.choice(["latest", "v1.34", "v1.28", "v1.22"])
    if rng.random() < 0.15:
        labels[LABEL + rng.choice(["warn", "audit"])] = "restricted"
    return labels
