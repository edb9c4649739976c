"""Times what-if questions about the large dump, against the time that it takes to load."""

import json
import statistics
import subprocess

from bench.dump import large_dump
from bench.report import BUILD, Sheet, ratios, spread

CONTAINER = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "60"}}}
TOO_LARGE = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "too-large", "namespace": "team-0"},
    "spec": {"containers": [CONTAINER], "priority": 0},
}
# Each with the most that it may take, as a share of the load.
QUESTIONS = {
    "lose --each node": 1.0,
    "why too-large": 0.1,
    "lose --each zone": None,
    "drain --consolidate": None,
    "drain --waves": None,
    "headroom": None,
}


def measure(sheet: Sheet) -> None:
    """The compact dump loads fastest, so it is the harder one to beat."""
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
        sheet.add_row("futures", row)
        if goal:
            sheet.at_most(f"`{question}`: time relative to loading", goal, ratios(answers, loads))
