"""Starts `stowplan run`, and observes it from outside: its log, its metrics, its CPU and its
memory.
"""

import http.client
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Optional

from control_plane import ControlPlane, Json, wait_for

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("STOWPLAN", str(ROOT / "build" / "stowplan"))
MANIFEST = ROOT / "deploy" / "stowplan.yaml"
ACCOUNT = "system:serviceaccount:kube-system:stowplan"


def install(plane: ControlPlane) -> str:
    """Applies deploy/stowplan.yaml, and returns a token for its service account.

    The Deployment is deleted again, because its pods would need a kubelet.
    """
    plane.kubectl("apply", "--warnings-as-errors", "-f", str(MANIFEST))
    plane.kubectl("delete", "deployment/stowplan", "-n", "kube-system")
    return plane.kubectl("create", "token", "stowplan", "-n", "kube-system", "--duration=24h")


def install_crds(plane: ControlPlane) -> None:
    plane.kubectl("apply", "-f", str(MANIFEST.with_name("crds.yaml")))
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    """Returns the resident memory of a process, or its peak if `field` is "VmHWM"."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


class Daemon:
    """One running `stowplan run`. Use it in a `with`, which kills the process if it still runs."""

    def __init__(self, *flags: object, env: Optional[dict[str, str]] = None) -> None:
        self.file = tempfile.NamedTemporaryFile(prefix="stowplan-log-")
        self.lines: list[Json] = []
        with open(self.file.name, "ab") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "run", "--listen=127.0.0.1:0", *map(str, flags)],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env={**os.environ, **(env or {})},
            )

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.file.close()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        if self.process.wait(30):
            raise RuntimeError(f"stowplan exited with {self.process.returncode}:\n{self.text()}")

    def text(self) -> str:
        return Path(self.file.name).read_text(errors="replace")

    def logged(self, message: str) -> list[Json]:
        """Returns the log entries so far that have this message."""
        while (line := self.file.readline()).endswith(b"\n"):
            if not line.startswith(b"{"):
                raise RuntimeError(f"this is not a line of the log:\n{self.text()[-4000:]}")
            self.lines.append(json.loads(line))
        self.file.seek(-len(line), os.SEEK_CUR)
        return [entry for entry in self.lines if entry["msg"] == message]

    def wait_for(self, message: str, count: int = 1, seconds: float = 60) -> Json:
        """Waits until the message has been logged `count` times, and returns that entry."""
        try:
            return wait_for(message, lambda: self.logged(message)[count - 1 :], seconds, 0.01)[0]
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the log ends:\n{self.text()[-3000:]}") from None

    def get(self, path: str) -> tuple[int, str]:
        connection = http.client.HTTPConnection(self.wait_for("starting")["listen"], timeout=30)
        connection.request("GET", path)
        response = connection.getresponse()
        answer = response.status, response.read().decode()
        connection.close()
        return answer

    def metrics(self) -> dict[str, float]:
        """Returns the value of each metric, keyed by its name and labels as they are printed."""
        lines = [line for line in self.get("/metrics")[1].splitlines() if line[0] != "#"]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}
