"""Runs stowplan in turns with the real kube-scheduler and the real Nomad, and checks its targets.

Each part leaves its figures in build/bench. A missed target is shown, and is no failure.
"""

import argparse
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Callable

from bench import kubernetes, live, load, memory_growth, mesos_aurora, nomad, replay, suites, whatif
from bench.markdown_tables import Tables, markdown, with_tables
from bench.report import BUILD, ROOT, Sheet, bench
from control_plane import Json

PARTS: dict[str, Callable[[Sheet], None]] = {
    "kubernetes": kubernetes.measure,
    "sizes": suites.measure_sizes,
    "vectors": suites.measure_vectors,
    "load": load.measure,
    "futures": whatif.measure,
    "live": live.measure,
    "growth": memory_growth.measure,
    "nomad": nomad.measure,
    "mesos": mesos_aurora.measure_mesos,
    "aurora": mesos_aurora.measure_aurora,
    "replay": replay.measure,
    "scale": suites.measure_scale,
}
SAMPLED = ["kubernetes", "sizes", "live", "nomad", "aurora"]


def gather(sheets: list[Sheet]) -> Tables:
    tables: Tables = {}
    for sheet in sheets:
        for name, (headings, *rows) in sheet.tables.items():
            tables.setdefault(name, [headings]).extend(rows)
    return tables


def draw(sheets: list[Sheet], sample: Json, folder: Path) -> None:
    """Has `stowplan bench` write its chart and report of the races."""
    cases = [case for sheet in sheets for case in sheet.cases]
    if cases:
        races = folder / "races.json"
        races.write_text(json.dumps({**sample, "suite": "races", "cases": cases}))
        bench(str(races), "--out", str(folder))
        print(f"The races are drawn in {folder / 'report.html'}")


def machine_of(results: Json) -> list[str]:
    machine, build = results["machine"], results["build"]
    return [machine["processor"], str(machine["cores"]), build["vector_path"], build["compiler"]]


def publish(tables: Tables, folder: Path) -> None:
    for name in ("performance.md", "pack.md"):
        page = ROOT / "docs" / name
        own = {
            key: table
            for key, table in tables.items()
            if key.startswith("pack-") == (name == "pack.md")
        }
        page.write_text(with_tables(page.read_text(encoding="utf-8"), own), encoding="utf-8")
        print(f"Wrote {page}")
    shutil.copyfile(folder / "cases.svg", ROOT / "docs" / "placement-times.svg")


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench", description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="every case; once all parts have run, write the docs"
    )
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"run just these, and keep the others' figures: {', '.join(PARTS)}",
    )
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"there is no part {name!r}; there are {', '.join(PARTS)}")
    folder = BUILD / "bench" / ("full" if options.full else "sample")
    folder.mkdir(parents=True, exist_ok=True)
    sample = bench("nomad", "--case", "BenchmarkSchedulerExample", "--repeat", "1")
    machine = machine_of(sample)
    files = {name: folder / f"{name}.json" for name in PARTS}
    for name in options.parts or (PARTS if options.full else SAMPLED):
        print(name, flush=True)
        sheet = Sheet(options.full, machine)
        PARTS[name](sheet)
        files[name].write_text(json.dumps(asdict(sheet)))
    sheets = [Sheet(**json.loads(file.read_text())) for file in files.values() if file.exists()]
    sheets = [sheet for sheet in sheets if sheet.machine == machine]
    tables = gather(sheets)
    for table in sorted(tables, key=lambda name: name == "targets"):
        print(f"\n{markdown(tables[table])}")
    draw(sheets, sample, folder)
    tables["machine"] = [["Processor", "Cores", "Vector path", "Compiler"], machine]
    if options.full and len(sheets) == len(PARTS):
        publish(tables, folder)


if __name__ == "__main__":
    main()
