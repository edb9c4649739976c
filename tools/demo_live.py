#!/usr/bin/env python3
"""Starts a control plane on loopback, lets stowplan schedule the example cluster, and cleans up."""

import signal
import sys

from control_plane import HOW_TO_GET, ControlPlane, find_peers, wait_for
from stowplan_daemon import ROOT, Daemon, install

COLUMNS = (
    "POD:.metadata.name,NODE:.spec.nodeName,"
    "WHY:.status.conditions[?(@.type=='PodScheduled')].message"
)


def is_settled(plane: ControlPlane, count: int) -> bool:
    pods = plane.items("Pod")
    return len(pods) == count and all(pod["status"].get("conditions") for pod in pods)


def demonstrate(plane: ControlPlane) -> None:
    print("Applying deploy/stowplan.yaml, and running stowplan with its service account.")
    kubeconfig = plane.write_kubeconfig(plane.folder / "ours", {"token": install(plane)})
    plane.start_controllers("deployment", "replicaset")
    with Daemon("--kubeconfig", kubeconfig, "--verbose") as daemon:
        daemon.wait_for("leading")
        print("\n$ kubectl apply -f examples/live.yaml")
        print(plane.kubectl("apply", "-f", str(ROOT / "examples" / "live.yaml")))
        wait_for("the pods to be scheduled", lambda: is_settled(plane, 7))
        print("$ kubectl get pods")
        print(plane.kubectl("get", "pods", "-o", f"custom-columns={COLUMNS}"))
        daemon.stop()
        print(f"stowplan's log:\n{daemon.text()}")


def main() -> int:
    peers = find_peers()
    if not peers:
        print(f"This demo and {HOW_TO_GET}.", file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd and kube-apiserver on loopback.", flush=True)
    try:
        with ControlPlane(peers) as plane:
            demonstrate(plane)
    except KeyboardInterrupt:
        return 130
    finally:
        print("Everything is stopped and removed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
