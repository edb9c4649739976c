"""Runs a temporary Nomad server with synthetic nodes, for tests and benchmarks.

No client runs, so allocations stay pending until `report` changes their status. When run as a
program, this module only downloads Nomad.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

from control_plane import HOW_TO_GET, Json, fetch_programs, wait_for

PACKAGES = ["nomad=1.11.3", "msgpack-python"]


class NomadError(Exception):
    """The server refused a call; the argument is its message."""


def find_nomad() -> Optional[Path]:
    return fetch_programs("nomad", PACKAGES, ["nomad", "python3"])


class NomadServer:
    """A running Nomad server. Use it in a `with`, which stops it."""

    def __init__(self, programs: Path) -> None:
        self.programs = programs

    def __enter__(self) -> "NomadServer":
        self.folder = tempfile.TemporaryDirectory(prefix="nomad-")
        isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        bridge = [self.programs / "python3", Path(__file__).with_name("nomad_bridge.py")]
        self.bridge = subprocess.Popen(
            [*isolate, *map(str, bridge), str(self.programs / "nomad"), self.folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"},
        )
        wait_for("Nomad's signing key", self.has_key)
        return self

    def __exit__(self, *_: object) -> None:
        self.bridge.communicate()
        self.folder.cleanup()

    def call(self, *words: Any) -> Any:
        assert self.bridge.stdin and self.bridge.stdout
        print(json.dumps(words), file=self.bridge.stdin, flush=True)
        reply = json.loads(self.bridge.stdout.readline())
        if "error" in reply:
            raise NomadError(reply["error"])
        return reply["result"]

    def get(self, path: str) -> Any:
        return self.send("GET", path)

    def send(self, method: str, path: str, body: Optional[Json] = None) -> Any:
        return json.loads(self.call("http", method, path, body) or "null")

    def has_key(self) -> bool:
        try:
            return bool(self.get("/.well-known/jwks.json")["keys"])
        except NomadError:
            return False

    def register(self, nodes: list[Json]) -> None:
        """Registers nodes, given in the form that the API prints. Each node's secret is its ID."""
        self.call("register", nodes)

    def configure(self, config: Json) -> None:
        self.send("PUT", "/v1/operator/scheduler/configuration", config)

    def settle(self, evaluation: str) -> Json:
        """Waits until an evaluation has finished, and returns it."""

        def finished() -> Optional[Json]:
            found = self.get(f"/v1/evaluation/{evaluation}")
            return None if found["Status"] == "pending" else dict(found)

        return wait_for("an evaluation", finished, seconds=600)

    def run(self, job: Json) -> Json:
        """Registers a job, and returns its finished evaluation."""
        return self.settle(self.send("POST", "/v1/jobs", {"Job": job})["EvalID"])

    def plan(self, job: Json) -> Any:
        return self.send("POST", f"/v1/job/{job['ID']}/plan", {"Job": job, "Diff": True})

    def allocations(self, job_id: str) -> Any:
        return self.get(f"/v1/job/{job_id}/allocations")

    def report(self, allocations: list[Json], status: str, **fields: Any) -> None:
        """Reports a new status for the allocations, as their clients would."""
        updates = [
            {"ID": a["ID"], "NodeID": a["NodeID"], "ClientStatus": status, **fields}
            for a in allocations
        ]
        if updates:
            body = {"AuthToken": updates[0]["NodeID"], "Alloc": updates}
            self.call("rpc", "Node.UpdateAlloc", [body])

    def purge(self, job_id: str) -> None:
        allocations = self.allocations(job_id)
        self.settle(self.send("DELETE", f"/v1/job/{job_id}?purge=true")["EvalID"])
        self.report(allocations, "complete")

    def scheduler_seconds(self) -> float:
        """Returns the time spent scheduling service jobs, less applying plans and saving
        evaluations.
        """
        lines = self.call("http", "GET", "/v1/metrics?format=prometheus", None).splitlines()
        sums = dict(line.split() for line in lines if line.startswith("nomad_nomad_worker_"))
        invoke, submit, update = (
            float(sums.get(f"nomad_nomad_worker_{name}_sum", 0))
            for name in ("invoke_scheduler_service", "submit_plan", "update_eval")
        )
        return (invoke - submit - update) / 1000


if __name__ == "__main__":
    if not find_nomad():
        print(f"Skipping some tests: {HOW_TO_GET}.")
