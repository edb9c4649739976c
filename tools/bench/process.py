"""Measures the time and the memory that one command takes."""

import contextlib
import re
import subprocess
import time
from pathlib import Path
from typing import Sequence

# stowplan's exit statuses for yes, no and "cannot tell"
VERDICTS = 0, 1, 3


def check(status: int, command: Sequence[object]) -> None:
    if status not in VERDICTS:
        raise subprocess.CalledProcessError(status, list(map(str, command)))


def seconds_of(command: Sequence[object]) -> float:
    start = time.perf_counter()
    check(subprocess.call(list(map(str, command)), stdout=subprocess.DEVNULL), command)
    return time.perf_counter() - start


def kilobytes(pid: int, file: str, field: str) -> int:
    found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)
    return int(found[1]) if found else 0


def peak_mb(command: Sequence[object]) -> float:
    """Returns the peak resident memory of a command together with its child processes. A page that
    they share counts once. Watching them slows them down, so do not time the same run.
    """
    peak = 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # one has just ended
                peak = max(peak, kilobytes(process.pid, "status", "VmHWM"))
                if pids := children.read_text().split():
                    shares = (
                        kilobytes(int(p), "smaps_rollup", "Pss") for p in [str(process.pid), *pids]
                    )
                    peak = max(peak, sum(shares))
            time.sleep(0.01)
    check(process.returncode, command)
    return peak * 1024 / 1e6
