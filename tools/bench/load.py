"""Compares the time to load a large dump with the time for yajl alone to parse the same file."""

import statistics

from bench.dump import large_dump
from bench.process import peak_mb, seconds_of
from bench.report import BUILD, Report, ratios, spread

FORMS = {4: "Indented, as kubectl writes", 0: "Compact, as the API server writes"}


def measure(report: Report) -> None:
    for indent, form in FORMS.items():
        dump = large_dump(indent)
        place = [BUILD / "stowplan", "place", "-c", dump]
        bare, ours = [], []
        for _ in range(5):
            bare.append(seconds_of([BUILD / "bare_yajl", dump]))
            ours.append(seconds_of(place))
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
        report.at_most(f"{name} peak MB", 300, [peak_mb(place)])
