"""Times what-if questions about the large dump, relative to the time that loading the dump takes.
"""

import json
import statistics
import subprocess

from bench.dump import large_dump
from bench.report import BUILD, Report, ratios, spread

CONTAINER = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "60"}}}
TOO_LARGE = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "too-large", "namespace": "team-0"},
    "spec": {"containers": [CONTAINER], "priority": 0},
}
# Each question has its target, if any: the longest it may take, as a fraction of the load time.
QUESTIONS = {
    "lose --each node": 1.0,
    "why too-large": 0.1,
    "lose --each zone": None,
    "drain --consolidate": None,
    "drain --waves": None,
    "headroom": None,
}


def measure(report: Report) -> None:
    """Uses the compact dump, which loads fastest and so makes the targets hardest to meet."""
    pending = BUILD / "too-large.json"
    pending.write_text(json.dumps(TOO_LARGE))
    inputs = ["-c", str(large_dump(0)), "-c", str(pending), "-o", "json", "--stats"]
    for question, goal in QUESTIONS.items():
        loads, answers = [], []
        for _ in range(5 if goal else 1):
            command = [str(BUILD / "stowplan"), *question.split(), *inputs]
            stats = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["stats"]
            loads.append(stats["load_seconds"])
            answers.append(stats["place_seconds"] + stats["rerun_seconds"])
        row = {
            "Command": f"`{question}`",
            "Load, s": statistics.median(loads),
            "Answer, s": statistics.median(answers),
            "Answer / load": spread(ratios(answers, loads)),
        }
        report.add_row("whatif", row)
        if goal:
            report.at_most(f"`{question}`: time relative to loading", goal, ratios(answers, loads))
