"""Compares `pack` with the published policies, and measures the speed of `stowplan replay`.

STOWPLAN_TRACES names a folder with Alibaba's and KTH's traces. Without it, only generated workloads
are replayed. `pack` was not tuned on the seeds that are used here.
"""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench.report import BUILD, Report, ratios, spread
from control_plane import Json
from generate_trace import write_batch, write_gpu

WORK = BUILD / "bench" / "traces"
NODES, KTH = "openb_node_list_gpu_node.csv", "KTH-SP2-filtered.swf"
FILL = ["--fill=130", "--seed=42-51"]


def replay(policies: str, *flags: object) -> list[Json]:
    chosen = [f"--policy={name}" for name in policies.split()]
    command = [str(BUILD / "stowplan"), "replay", *chosen, *map(str, flags), "-o", "json"]
    runs: list[Json] = json.loads(subprocess.check_output(command))["runs"]
    return runs


def allocated(run: Json, mark: str = "100") -> float:
    return float(run["gpu_allocated_percent"][mark])


def add_target(
    report: Report, name: str, target: str, measured: str, is_met: bool, table: str = "pack-targets"
) -> None:
    row = {"Figure": name, "Target": target, "Measured": measured}
    report.add_row(table, {**row, "Met": "Yes" if is_met else "**No**"})


def reproduces(report: Report, name: str, published: float, measured: float) -> None:
    add_target(
        report, name, f"{published} ± 0.2", f"{measured:.2f}", abs(measured - published) <= 0.2
    )


def fill_row(runs: list[Json]) -> dict[str, object]:
    fgd, pack, learning = runs
    large = [f"{run['multi_gpu_placed_percent']['100']:.1f}" for run in (fgd, pack)]
    return {
        "FGD": f"{allocated(fgd):.2f}",
        "`pack`": f"{allocated(pack):.2f}",
        "Learning": f"{allocated(learning):.2f}",
        "At 90%: FGD, `pack`": f"{allocated(fgd, '90'):.2f}, {allocated(pack, '90'):.2f}",
        "Multi-GPU placed: FGD, `pack`": ", ".join(large),
    }


def measure_alibaba(report: Report, traces: Path) -> None:
    wins, files = 0, sorted(
        traces.glob("openb_pod_list_*.csv"), key=lambda f: "default" not in f.name
    )
    for file in [files[0], *sorted(files[1:])]:
        name = file.stem.rsplit("_", 1)[1]
        inputs = ["--trace", file, "--nodes", traces / NODES]
        runs = replay("fgd pack pack-learning", *inputs, *FILL)
        report.add_row("pack-alibaba", {"Workload": f"`{name}`", **fill_row(runs)})
        wins += allocated(runs[1]) > allocated(runs[0])
        if name != "default":
            continue
        reproduces(report, "FGD on `default`", 95.23, allocated(runs[0]))
        reproduces(
            report, "BestFit on `default`", 92.86, allocated(replay("best-fit", *inputs, *FILL)[0])
        )
        add_target(
            report,
            "`pack` on `default`",
            "> 95.81",
            f"{allocated(runs[1]):.2f}",
            allocated(runs[1]) > 95.81,
        )
    add_target(report, "Alibaba's workloads where `pack` beats FGD", "17", str(wins), wins == 17)


def measure_generated_fills(report: Report) -> None:
    results = []
    for seed in range(301, 351):
        write_gpu(WORK, seed, 2000)
        inputs = ["--trace", WORK / "pods.csv", "--nodes", WORK / "nodes.csv"]
        results.append(replay("fgd pack pack-learning", *inputs, *FILL))
    for index, name in ((1, "`pack`"), (2, "`pack-learning`")):
        gains = sorted(allocated(runs[index]) - allocated(runs[0]) for runs in results)
        early = [allocated(runs[index], "90") - allocated(runs[0], "90") for runs in results]
        large = [
            [runs[i]["multi_gpu_placed_percent"]["100"] for runs in results] for i in (0, index)
        ]
        row: dict[str, object] = {
            "Against FGD": name,
            "Ahead on": f"{sum(gain > 0 for gain in gains)} of {len(gains)}",
            "Mean gain": f"{statistics.mean(gains):+.2f}",
            "Worst, best": f"{gains[0]:+.2f}, {gains[-1]:+.2f}",
            "Mean gain at 90%": f"{statistics.mean(early):+.2f}",
            "Multi-GPU placed: FGD, this policy": ", ".join(
                f"{statistics.mean(each):.1f}" for each in large
            ),
        }
        report.add_row("pack-generated", row)


def add_waits(report: Report, name: str, logs: list[list[Json]]) -> None:
    """Adds a row of waiting times. Each log has the run of EASY and then the run of `pack`."""
    row: dict[str, object] = {"Log": name}
    for heading, key, form in (
        ("Slowdown", "mean_bounded_slowdown", ".2f"),
        ("Mean wait, s", "mean_wait_seconds", ",.0f"),
        ("Longest wait, s", "max_wait_seconds", ",.0f"),
    ):
        means = (statistics.mean(runs[index][key] for runs in logs) for index in (0, 1))
        row[f"{heading}: EASY, `pack`"] = "; ".join(format(mean, form) for mean in means)
    ahead = sum(
        ours["mean_bounded_slowdown"] < easy["mean_bounded_slowdown"] for easy, ours in logs
    )
    report.add_row(
        "pack-waits", {**row, "Logs where `pack` has less slowdown": f"{ahead} of {len(logs)}"}
    )


def save_log(name: str, comments: list[str], jobs: list[str]) -> Path:
    (WORK / name).write_text("\n".join(comments + jobs) + "\n")
    return WORK / name


def split_log(path: Path) -> tuple[list[str], list[str]]:
    lines = path.read_text().splitlines()
    return [x for x in lines if x.startswith(";")], [x for x in lines if not x.startswith(";")]


def measure_kth(report: Report, traces: Path) -> None:
    easy, pack = whole = replay("easy pack", "--trace", traces / KTH)
    reproduces(report, "EASY's slowdown on KTH", 92.58, easy["mean_bounded_slowdown"])
    slowdown, longest = pack["mean_bounded_slowdown"], pack["max_wait_seconds"]
    add_target(report, "`pack`'s slowdown on KTH", "< 45.8", f"{slowdown:.2f}", slowdown < 45.8)
    add_target(report, "`pack`'s longest wait, s", "< 400,000", f"{longest:,}", longest < 400_000)
    add_waits(report, "KTH", [whole])
    comments, jobs = split_log(traces / KTH)
    third = len(jobs) // 3
    for name, part in (("first third", jobs[:third]), ("last two thirds", jobs[third:])):
        add_waits(
            report,
            f"Its {name}",
            [replay("easy pack", "--trace", save_log("part.swf", comments, part))],
        )


def measure_generated_logs(report: Report) -> None:
    logs = []
    for seed in range(201, 221):
        write_batch(WORK, seed, 10_000)
        logs.append(replay("easy pack", "--trace", WORK / "log.swf"))
    add_waits(report, "Generated, as means", logs)


def ten_times(traces: Path) -> dict[str, tuple[list[object], list[object]]]:
    """Returns the flags to replay each trace, and to replay ten copies of it.

    Alibaba's copies run side by side on ten times the nodes, and KTH's run one after another.
    """
    pods = traces / "openb_pod_list_default.csv"
    for file in (pods, traces / NODES):
        heading, *rows = file.read_text().splitlines()
        save_log(file.name, [heading], [f"{copy}-{row}" for copy in range(10) for row in rows])
    comments, jobs = split_log(traces / KTH)
    fields = [job.split() for job in jobs]
    span = int(fields[-1][1]) + 1
    later = [[f[0], str(int(f[1]) + copy * span), *f[2:]] for copy in range(10) for f in fields]
    save_log(KTH, comments, [" ".join(job) for job in later])
    one, ten = (
        ["--trace", at / pods.name, "--nodes", at / NODES, "--fill=130"] for at in (traces, WORK)
    )
    return {
        "Alibaba's `default`": (one, ten),
        "KTH": (["--trace", traces / KTH], ["--trace", WORK / KTH]),
    }


def seconds_of(policy: str, flags: list[object]) -> float:
    began = time.perf_counter()
    replay(policy, *flags)
    return time.perf_counter() - began


def measure_speed(report: Report, traces: Path) -> None:
    for name, sizes in ten_times(traces).items():
        for policy in ("easy" if name == "KTH" else "fgd", "pack"):
            one, ten = zip(*([seconds_of(policy, flags) for flags in sizes] for _ in range(9)))
            row = {
                "Trace": name,
                "Policy": f"`{policy}`",
                "Seconds": spread(one),
                "Relative cost of a tenfold trace": spread(ratios(ten, one)),
            }
            report.add_row("replay", {**row})
            if policy == "pack":
                report.at_most(f"Replay of {name}: seconds", 1, one)
                report.at_most(
                    f"Replay of {name}: relative cost of a tenfold trace", 12, ratios(ten, one)
                )


def measure(report: Report) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    if traces := os.environ.get("STOWPLAN_TRACES"):
        measure_alibaba(report, Path(traces))
        measure_kth(report, Path(traces))
        measure_speed(report, Path(traces))
    measure_generated_fills(report)
    measure_generated_logs(report)
