"""Compares stowplan with the real kube-scheduler and the real Nomad, and checks its speed targets.

Each part saves its figures in build/bench. A missed target is shown, but is not an error.
"""

import argparse
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Callable

from bench import devices, kubernetes, live, load, memory_growth, mesos_aurora, nomad, realistic
from bench import packing, racks, replay, suites, whatif
from bench.markdown_tables import Tables, markdown, with_tables
from bench.report import BUILD, ROOT, Report, bench
from control_plane import Json

PARTS: dict[str, Callable[[Report], None]] = {
    "decisions": realistic.measure_decisions,
    "questions": realistic.measure_questions,
    "kubernetes": kubernetes.measure,
    "devices": devices.measure,
    "sizes": suites.measure_sizes,
    "topology": suites.measure_topology,
    "vectors": suites.measure_vectors,
    "load": load.measure,
    "whatif": whatif.measure,
    "live": live.measure,
    "latency": live.measure_latency,
    "memory": memory_growth.measure,
    "nomad": nomad.measure,
    "mesos": mesos_aurora.measure_mesos,
    "aurora": mesos_aurora.measure_aurora,
    "replay": replay.measure,
    "racks": racks.measure,
    "packing": packing.measure,
    "scale": suites.measure_scale,
}
QUICK_PARTS = ["decisions", "questions", "sizes", "live", "nomad", "aurora"]
# The page of each table that is not in performance.md, by the first word of the table's name.
PAGES = {"pack": "pack.md", "batches": "batches.md"}


def gather(reports: list[Report]) -> Tables:
    tables: Tables = {}
    for report in reports:
        for name, (headings, *rows) in report.tables.items():
            tables.setdefault(name, [headings]).extend(rows)
    return tables


def draw(reports: list[Report], sample: Json, folder: Path) -> None:
    """Runs `stowplan bench` to chart the comparisons with kube-scheduler and Nomad."""
    cases = [case for report in reports for case in report.cases]
    if cases:
        results_file = folder / "comparisons.json"
        results_file.write_text(json.dumps({**sample, "suite": "comparisons", "cases": cases}))
        bench(str(results_file), "--out", str(folder))
        print(f"The comparisons are charted in {folder / 'report.html'}")


def machine_of(results: Json) -> list[str]:
    machine, build = results["machine"], results["build"]
    return [machine["processor"], str(machine["cores"]), build["vector_path"], build["compiler"]]


def publish(tables: Tables, folder: Path) -> None:
    """Writes the tables and the chart into docs/."""
    for name in ("performance.md", *PAGES.values()):
        page = ROOT / "docs" / name
        own = {
            key: table
            for key, table in tables.items()
            if PAGES.get(key.partition("-")[0], "performance.md") == name
        }
        page.write_text(with_tables(page.read_text(encoding="utf-8"), own), encoding="utf-8")
        print(f"Wrote {page}")
    shutil.copyfile(folder / "cases.svg", ROOT / "docs" / "placement-times.svg")


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench", description=__doc__)
    parser.add_argument(
        "--full",
        action="store_true",
        help="run every case, and update the docs once all parts have run",
    )
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"run only these parts, and keep the figures of the others: {', '.join(PARTS)}",
    )
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"there is no part {name!r}; there are {', '.join(PARTS)}")
    folder = BUILD / "bench" / ("full" if options.full else "sample")
    folder.mkdir(parents=True, exist_ok=True)
    sample = bench("nomad", "--case", "BenchmarkSchedulerExample", "--repeat", "1")
    machine = machine_of(sample)
    files = {name: folder / f"{name}.json" for name in PARTS}
    for name in options.parts or (PARTS if options.full else QUICK_PARTS):
        print(name, flush=True)
        report = Report(options.full, machine)
        PARTS[name](report)
        files[name].write_text(json.dumps(asdict(report)))
    reports = [Report(**json.loads(file.read_text())) for file in files.values() if file.exists()]
    reports = [report for report in reports if report.machine == machine]
    tables = gather(reports)
    for table in sorted(tables, key=lambda name: name == "targets"):
        print(f"\n{markdown(tables[table])}")
    draw(reports, sample, folder)
    tables["machine"] = [["Processor", "Cores", "Vector path", "Compiler"], machine]
    if options.full and len(reports) == len(PARTS):
        publish(tables, folder)


if __name__ == "__main__":
    main()
