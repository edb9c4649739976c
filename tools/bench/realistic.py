"""Measures stowplan on the dumps of realistic_dump.py.

`measure_questions` times whole commands beside `jq empty` on the same file, with another seed in
each round. `measure_decisions` compares the time to decide one pod with the real kube-scheduler's.
"""

import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple

from bench.etcd_restore import restore
from bench.kubernetes import algorithm_seconds, is_pending
from bench.process import peak_mb, seconds_of
from bench.report import BUILD, Report, ratios, spread
from control_plane import HOW_TO_GET, ControlPlane, Json, find_peers

NODES, FEW_NODES = 5000, 500
SEEDS = [101, 102, 103]
MOST_MB, MOST_GROWTH = 600, 15
# Maps a shape to its target speed-up over kube-scheduler.
SPEED_UPS = {"mixed": 2000, "preempt": 500}
# kube-scheduler would need many minutes for all the pods, so only its first attempts are timed.
PEER_ATTEMPTS = {"mixed": 500, "preempt": 90}


class Question(NamedTuple):
    shape: str
    command: str  # POD stands for a pod that asks for too much memory
    goal: float  # the longest that it may take, relative to `jq empty`


QUESTIONS = [
    Question("mixed", "top", 0.15),
    Question("mixed", "place", 0.25),
    Question("preempt", "place", 0.5),
    Question("stuck", "why POD", 0.5),
    Question("mixed", "lose --each zone", 1),
    Question("mixed", "lose --each node", 1),
    Question("mixed", "size", 1),
    Question("mixed", "headroom", 1),
    Question("mixed", "drain --consolidate", 2),
    Question("mixed", "drain --waves", 2),
]


def dump_of(shape: str, nodes: int, seed: int) -> Path:
    """Returns the path of a dump, which is kept in the build folder."""
    path = BUILD / f"realistic-{shape}-{nodes}-{seed}.json"
    if not path.exists():
        flags = [f"--shape={shape}", f"--nodes={nodes}", f"--seed={seed}"]
        partial = path.with_suffix(".partial")
        with partial.open("w") as out:
            command = [sys.executable, "-B", "-m", "bench.realistic_dump", *flags]
            subprocess.run(command, stdout=out, check=True)
        partial.rename(path)
    return path


def objects_in(dump: Path, word: str = '"metadata"') -> Iterator[Json]:
    """Yields the dump's objects whose text has `word` in it."""
    with dump.open() as lines:
        yield from (json.loads(line.rstrip(",\n")) for line in lines if word in line)


def pending_pods(dump: Path) -> list[Json]:
    return list(filter(is_pending, objects_in(dump, '"Pending"')))


def pod_with_most_memory(dump: Path) -> str:
    def mebibytes(pod: Json) -> int:
        return int(pod["spec"]["containers"][0]["resources"]["requests"]["memory"][:-2])

    return "{namespace}/{name}".format(**max(pending_pods(dump), key=mebibytes)["metadata"])


def command_for(question: Question, nodes: int, seed: int) -> list[str]:
    dump = dump_of(question.shape, nodes, seed)
    words = [pod_with_most_memory(dump) if w == "POD" else w for w in question.command.split()]
    return [str(BUILD / "stowplan"), *words, "-c", str(dump)]


def measure_questions(report: Report) -> None:
    figures: dict[Question, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in SEEDS if report.full else SEEDS[:1]:
        yardsticks: dict[str, float] = {}
        for question in QUESTIONS:
            large, small = (command_for(question, nodes, seed) for nodes in (NODES, FEW_NODES))
            if question.shape not in yardsticks:
                yardsticks[question.shape] = seconds_of(["jq", "empty", large[-1]])
            figures[question]["jq"].append(yardsticks[question.shape])
            figures[question]["large"].append(seconds_of(large))
            figures[question]["small"].append(seconds_of(small))
            figures[question]["peak"].append(peak_mb(large))
    growths = []
    for question, found in figures.items():
        relative = ratios(found["large"], found["jq"])
        growths.append(statistics.median(ratios(found["large"], found["small"])))
        row = {
            "Shape": question.shape,
            "Command": f"`{question.command}`",
            "Seconds": statistics.median(found["large"]),
            "`jq empty`, s": statistics.median(found["jq"]),
            "Relative to 500 nodes": growths[-1],
            "Peak MB": max(found["peak"]),
        }
        report.add_row("questions", row)
        name = f"`{question.command}` on {question.shape}: time relative to `jq empty`"
        report.at_most(name, question.goal, relative)
    peaks = [max(found["peak"]) for found in figures.values()]
    report.at_most("The highest peak of those commands, MB", MOST_MB, [max(peaks)])
    report.at_most(
        "Their highest relative cost on ten times the nodes", MOST_GROWTH, [max(growths)]
    )


def our_seconds(dump: Path) -> float:
    """Returns how long `place` takes for its first run, which starts with cold caches."""
    command = [str(BUILD / "stowplan"), "place", "-c", str(dump), "-o", "json", "--stats"]
    answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    return float(answer["stats"]["place_seconds"])


def peer_seconds_per_pod(dump: Path, attempts: int) -> float:
    with ControlPlane(find_peers() or sys.exit(HOW_TO_GET)) as plane:
        restore(plane, objects_in(dump))
        plane.start_scheduler({})
        return algorithm_seconds(plane, attempts)


def measure_decisions(report: Report) -> None:
    for shape, goal in SPEED_UPS.items():
        dump = dump_of(shape, NODES, SEEDS[0])
        count = len(pending_pods(dump))
        ours = [our_seconds(dump) / count for _ in range(3)]
        theirs = peer_seconds_per_pod(dump, PEER_ATTEMPTS[shape])
        ours += [our_seconds(dump) / count for _ in range(3)]
        speed_ups = [theirs / seconds for seconds in ours]
        row = {
            "Shape": shape,
            "Pending pods": f"{count:,}",
            "kube-scheduler, µs": theirs * 1e6,
            "stowplan, µs": statistics.median(ours) * 1e6,
            "Speed-up": spread(speed_ups),
        }
        report.add_row("decisions", row)
        name = f"Realistic, {shape}: speed-up over kube-scheduler"
        report.at_least(name, goal, speed_ups)
