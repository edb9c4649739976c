"""Runs a temporary Kubernetes control plane on loopback, for tests and benchmarks.

It runs the real etcd and kube-apiserver, and on request kube-scheduler and kube-controller-manager.
No kubelet runs, so the admission plugins that wait for one are off, and a bound pod goes away only
when it is deleted with no grace period. etcd has no authentication, so never use this for anything
else. When run as a program, this module only downloads those programs.
"""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

IDLE_SECONDS = 20
PACKAGES = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"]
HOW_TO_GET = (
    "the tests against the real peers need micromamba, mamba or conda on PATH"
    " (https://conda-forge.org/download/), to fetch them from conda-forge"
)

# kind -> (API prefix, plural)
KINDS = {
    "Namespace": ("api/v1", "namespaces"),
    "Node": ("api/v1", "nodes"),
    "Pod": ("api/v1", "pods"),
    "Service": ("api/v1", "services"),
    "ServiceAccount": ("api/v1", "serviceaccounts"),
    "ConfigMap": ("api/v1", "configmaps"),
    "ReplicationController": ("api/v1", "replicationcontrollers"),
    "LimitRange": ("api/v1", "limitranges"),
    "ResourceQuota": ("api/v1", "resourcequotas"),
    "PersistentVolume": ("api/v1", "persistentvolumes"),
    "PersistentVolumeClaim": ("api/v1", "persistentvolumeclaims"),
    "Deployment": ("apis/apps/v1", "deployments"),
    "ReplicaSet": ("apis/apps/v1", "replicasets"),
    "StatefulSet": ("apis/apps/v1", "statefulsets"),
    "DaemonSet": ("apis/apps/v1", "daemonsets"),
    "Job": ("apis/batch/v1", "jobs"),
    "CronJob": ("apis/batch/v1", "cronjobs"),
    "HorizontalPodAutoscaler": ("apis/autoscaling/v2", "horizontalpodautoscalers"),
    "PriorityClass": ("apis/scheduling.k8s.io/v1", "priorityclasses"),
    "RuntimeClass": ("apis/node.k8s.io/v1", "runtimeclasses"),
    "PodDisruptionBudget": ("apis/policy/v1", "poddisruptionbudgets"),
    "StorageClass": ("apis/storage.k8s.io/v1", "storageclasses"),
    "CSINode": ("apis/storage.k8s.io/v1", "csinodes"),
    "CSIDriver": ("apis/storage.k8s.io/v1", "csidrivers"),
    "CSIStorageCapacity": ("apis/storage.k8s.io/v1", "csistoragecapacities"),
    "VolumeAttachment": ("apis/storage.k8s.io/v1", "volumeattachments"),
    "MutatingWebhookConfiguration": (
        "apis/admissionregistration.k8s.io/v1",
        "mutatingwebhookconfigurations",
    ),
    "DeviceClass": ("apis/resource.k8s.io/v1", "deviceclasses"),
    "ResourceSlice": ("apis/resource.k8s.io/v1", "resourceslices"),
    "ResourceClaim": ("apis/resource.k8s.io/v1", "resourceclaims"),
    "ResourceClaimTemplate": ("apis/resource.k8s.io/v1", "resourceclaimtemplates"),
    "PodGroup": ("apis/scheduling.volcano.sh/v1beta1", "podgroups"),
    "Queue": ("apis/scheduling.volcano.sh/v1beta1", "queues"),
    "HyperNode": ("apis/topology.volcano.sh/v1alpha1", "hypernodes"),
    "Event": ("apis/events.k8s.io/v1", "events"),
    "Lease": ("apis/coordination.k8s.io/v1", "leases"),
}


class ApiError(Exception):
    """The API server refused a request; the argument is its message."""


def fetch_programs(folder: str, packages: list[str], programs: list[str]) -> Optional[Path]:
    """Returns the folder of some conda-forge programs, which are downloaded on first use.

    Returns None if they are missing and there is no conda to download them with.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "stowplan" / folder
    if not all((prefix / "bin" / name).exists() for name in programs):
        conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
        if not conda:
            return None
        print(f"Fetching {' '.join(packages)} from conda-forge into {prefix}", flush=True)
        command = [conda, "create", "-y", "-q", "-p", str(prefix), "--override-channels"]
        subprocess.run([*command, "-c", "conda-forge", *packages], check=True)
    return prefix / "bin"


def find_peers() -> Optional[Path]:
    """Returns the folder of etcd and the Kubernetes programs, or None if they cannot be fetched."""
    return fetch_programs("peers", PACKAGES, ["kube-scheduler", "kubectl", "etcd"])


def free_port() -> int:
    """Returns a free port below the ephemeral range, so that no outgoing connection takes it
    first.
    """
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 12000 + secrets.randbelow(20000)))
            return int(probe.getsockname()[1])


def wait_for(
    what: str, check: Callable[[], Optional[T]], seconds: float = 60, longest_pause: float = 0.25
) -> T:
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return result


def path_of(obj: Json, with_name: bool = True) -> str:
    prefix, plural = KINDS[obj["kind"]]
    if "/" in obj.get("apiVersion", ""):  # two kinds are named PodGroup
        prefix = f"apis/{obj['apiVersion']}"
    namespace = obj["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{prefix}{scope}/{plural}" + (f"/{obj['metadata']['name']}" if with_name else "")


def make_certificate(path: Path, subject: str, *extensions: str) -> Path:
    """Writes a self-signed certificate, and its key beside it with the suffix .key."""
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", subject]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-out", str(path), "-keyout", str(path.with_suffix(".key"))]
    subprocess.run(
        [*command, *(f"-addext={e}" for e in extensions)], check=True, capture_output=True
    )
    return path


def kubeconfig_of(cluster: Json, user: Json) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "local", "user": user}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "current-context": "local",
    }


class ControlPlane:
    """A running control plane. Use it in a `with`, which stops every process that it started.

    `audited` holds the rules of an audit policy, and matching requests are recorded in the file
    `audit_log`. Before it starts, a caller may add kube-apiserver flags to `server_flags`, and may
    change `disabled_admission`, which lists the default admission plugins that are off.
    """

    def __init__(self, peers: Path, audited: Optional[list[Json]] = None) -> None:
        self.peers = peers
        self.audited = audited
        self.server_flags: list[str] = []
        self.disabled_admission = ["ServiceAccount", "TaintNodesByCondition"]
        self.folder = Path(tempfile.mkdtemp(prefix="stowplan-peer-"))
        self.kubeconfig = self.folder / "kubeconfig"
        self.audit_log = self.folder / "audit.log"
        self.certificate = self.folder / "apiserver.crt"
        self.client_certificate = self.folder / "client.crt"
        self.token = secrets.token_hex(16)
        self.port = free_port()
        self.etcd_port = free_port()
        self.environment = dict(os.environ)
        self.scheduler_port = 0
        self.controllers_port = 0
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.local = threading.local()
        self.connections: list[http.client.HTTPSConnection] = []

    def __enter__(self) -> "ControlPlane":
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for connection in self.connections:
            connection.close()
        for name in reversed(list(self.processes)):
            self.stop(name)
        shutil.rmtree(self.folder)

    def log_of(self, program: str) -> Path:
        return self.folder / f"{program}.log"

    def start(self, program: str, *flags: str) -> None:
        with self.log_of(program).open("wb") as log:
            self.processes[program] = subprocess.Popen(
                [str(self.peers / program), *flags],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def stop(self, program: str) -> None:
        process = self.processes.pop(program)
        process.kill()
        process.wait()

    def _wait_until_ready(self, program: str, port: int, path: str) -> None:
        def ready() -> bool:
            if self.processes[program].poll() is not None:
                raise RuntimeError(f"{program} exited:\n{self.log_of(program).read_text()[-2000:]}")
            try:
                return bool(self.fetch("GET", path, port=port))
            except (OSError, ApiError):
                return False

        wait_for(program, ready, 120)

    def _start(self) -> None:
        client, peer = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, free_port()))
        key, tokens = self.folder / "sa.key", self.folder / "tokens.csv"
        subprocess.run(["openssl", "genrsa", "-out", str(key)], check=True, capture_output=True)
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        self.start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        make_certificate(self.client_certificate, "/CN=admin/O=system:masters")
        self.server_flags += [
            f"--client-ca-file={self.client_certificate}",
            f"--etcd-servers={client}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/16",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--disable-admission-plugins={','.join(self.disabled_admission)}",
        ]
        if self.audited:
            rules = [{"level": "Metadata", **rule} for rule in self.audited]
            policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
            path = self.folder / "audit-policy.json"
            path.write_text(json.dumps({**policy, "omitStages": ["RequestReceived"]}))
            self.server_flags += [
                f"--audit-policy-file={path}",
                f"--audit-log-path={self.audit_log}",
            ]
            # in MB; keeps the log in one file
            self.server_flags.append("--audit-log-maxsize=100000")
            self.audit_log.touch()
        self.write_kubeconfig(self.kubeconfig, {"token": self.token})
        self.start_api_server()

    def start_api_server(self) -> None:
        """Starts kube-apiserver. Call this again to restart it after stop("kube-apiserver")."""
        self.local = threading.local()
        self.start("kube-apiserver", *self.server_flags)
        self._wait_until_ready("kube-apiserver", self.port, "/readyz")
        self._wait_until_ready("kube-apiserver", self.port, "/api/v1/namespaces/default")

    def write_kubeconfig(self, path: Path, user: Json, port: int = 0) -> Path:
        """Writes a kubeconfig for this server, or for a proxy to it on `port`."""
        cluster = {
            "server": f"https://127.0.0.1:{port or self.port}",
            "certificate-authority": str(self.certificate),
        }
        path.write_text(json.dumps(kubeconfig_of(cluster, user)))
        return path

    def start_scheduler(self, settings: Json, *flags: str) -> Path:
        """Starts kube-scheduler with these KubeSchedulerConfiguration fields, and returns their
        file.
        """
        config: Json = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            **settings,
        }
        config.setdefault("clientConnection", {})["kubeconfig"] = str(self.kubeconfig)
        path = self.folder / "scheduler.json"
        path.write_text(json.dumps(config))
        self.scheduler_port = free_port()
        self.start(
            "kube-scheduler",
            f"--config={path}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.scheduler_port}",
            "--authorization-always-allow-paths=/readyz,/metrics",
            *flags,
        )
        self._wait_until_ready("kube-scheduler", self.scheduler_port, "/readyz")
        return path

    def start_controllers(self, *controllers: str, flags: Sequence[str] = ()) -> None:
        self.controllers_port = free_port()
        self.start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--leader-elect=false",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.controllers_port}",
            "--authorization-always-allow-paths=/healthz,/metrics",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            *flags,
        )
        self._wait_until_ready("kube-controller-manager", self.controllers_port, "/healthz")

    def _connect(self, port: int) -> http.client.HTTPSConnection:
        # These servers have self-signed certificates. This process started them, on loopback.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=120, context=context)
        self.connections.append(connection)
        return connection

    def fetch(self, method: str, path: str, body: Optional[Json] = None, port: int = 0) -> bytes:
        port = port or self.port
        connections = self.local.__dict__.setdefault("by_port", {})
        connection, last_used = connections.pop(port, None) or (self._connect(port), 0)
        if time.monotonic() - last_used > IDLE_SECONDS:
            # The server may have closed an idle connection. The next request opens it again.
            connection.close()
        patch = "application/merge-patch+json"
        headers = {"Content-Type": patch if method == "PATCH" else "application/json"}
        if port == self.port:
            headers["Authorization"] = f"Bearer {self.token}"
        connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        data: bytes = response.read()
        connections[port] = (connection, time.monotonic())
        if response.status >= 400:
            raise ApiError(json.loads(data)["message"] if data[:1] == b"{" else data.decode())
        return data

    def call(self, method: str, path: str, body: Optional[Json] = None) -> Json:
        result: Json = json.loads(self.fetch(method, path, body))
        return result

    def _post(self, obj: Json) -> Json:
        """Creates an object. Retries briefly, since admission learns of a new PriorityClass
        late.
        """
        deadline = time.monotonic() + 2
        while True:
            try:
                return self.call("POST", path_of(obj, with_name=False), obj)
            except ApiError as error:
                if "no PriorityClass with name" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def create(self, obj: Json) -> Json:
        """Creates an object, and then its status, which the API server ignores on most kinds."""
        created = self._post(obj)
        if "status" in obj and obj["kind"] != "Node":
            return self.set_status(obj, obj["status"])
        return created

    def create_all(self, objects: list[Json]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.create, objects))

    def delete_all(self, objects: list[Json]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.delete, objects))

    def patch(self, obj: Json, **change: object) -> Json:
        return self.call("PATCH", path_of(obj), change)

    def set_status(self, obj: Json, status: Json) -> Json:
        return self.call("PATCH", path_of(obj) + "/status", {"status": status})

    def get(self, obj: Json) -> Json:
        return self.call("GET", path_of(obj))

    def delete(self, obj: Json, grace_seconds: int = 0) -> None:
        """Deletes an object, unless a controller or a scheduler has already deleted it."""
        try:
            self.fetch("DELETE", path_of(obj), {"gracePeriodSeconds": grace_seconds})
        except ApiError as error:
            if not str(error).endswith("not found"):
                raise

    def raw_list(self, kind: str, query: str = "") -> bytes:
        return self.fetch("GET", "/{}/{}?{}".format(*KINDS[kind], query))

    def items(self, kind: str, query: str = "") -> list[Json]:
        return [{"kind": kind, **item} for item in json.loads(self.raw_list(kind, query))["items"]]

    def watch(self, kind: str) -> Iterator[Json]:
        """Yields an ADDED event for each object of a kind, and then changes until the watch
        ends.
        """
        path = "/{}/{}?watch=1&resourceVersion=0&timeoutSeconds=86400".format(*KINDS[kind])
        connection = self._connect(self.port)
        self.connections.remove(connection)  # closing it from another thread would block
        connection.timeout = None
        with contextlib.closing(connection):
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            yield from map(json.loads, connection.getresponse())

    def kubectl_command(self, *arguments: str) -> list[str]:
        return [
            str(self.peers / "kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder / 'kubectl'}",
            *arguments,
        ]

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        command = self.kubectl_command(*arguments)
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise ApiError(done.stderr)
        return done.stdout


if __name__ == "__main__":
    if not find_peers():
        print(f"Skipping some tests: {HOW_TO_GET}.")
