"""Compares the time to load a large dump with the time for yajl alone to parse the same file."""

import os
import statistics
import subprocess
import time

from bench.dump import large_dump
from bench.report import BUILD, Report, ratios, spread

FORMS = {4: "Indented, as kubectl writes", 0: "Compact, as the API server writes"}


def timed(*command: object) -> tuple[float, float]:
    """Runs a command, and returns its elapsed seconds and its peak resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def measure(report: Report) -> None:
    for indent, form in FORMS.items():
        dump = large_dump(indent)
        bare, ours, peaks = [], [], []
        for _ in range(5):
            bare.append(timed(BUILD / "bare_yajl", dump)[0])
            seconds, peak = timed(BUILD / "stowplan", "place", "-c", dump)
            ours.append(seconds)
            peaks.append(peak)
        row = {
            "Form": form,
            "Size, GB": dump.stat().st_size / 1e9,
            "yajl, s": statistics.median(bare),
            "stowplan, s": statistics.median(ours),
            "stowplan / yajl": spread(ratios(ours, bare)),
        }
        report.add_row("load", row)
        name = f"Loading {form.partition(',')[0].lower()} JSON:"
        report.at_most(f"{name} time relative to yajl", 1.5, ratios(ours, bare))
        report.at_most(f"{name} peak MB", 300, [max(peaks)])
