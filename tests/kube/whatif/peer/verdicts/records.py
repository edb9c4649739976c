"""Saves scenarios as folders, and compares stowplan's answers with what really happened in them.

    python3 -m kube.whatif.peer.verdicts.records FOLDER [--program PATH] [--doubts] [SEED...]

Run that command in tests/. It prints each disagreement, and exits with 1 if there is one or if too
many answers are "cannot tell".
"""

import argparse
import collections
import json
import subprocess
import sys
from pathlib import Path

from support import PROGRAM

VERDICTS = {0: "yes", 1: "no", 3: "cannot tell"}
MAX_DOUBT_FRACTION = 0.1
FULL_RUN = 300  # a smaller sample says little about the share of doubts

Judgement = collections.namedtuple("Judgement", "folder outcome verdict output")


def save(folder, dump, proposal, outcome):
    """Writes a record. The outcome is written last, so it marks the record as complete."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cluster.json").write_text(dump)
    if proposal:
        (folder / "proposal.json").write_text(json.dumps(proposal, indent=1))
    (folder / "outcome.json").write_text(json.dumps(outcome, indent=1))


def judge(folder, program=PROGRAM):
    """Asks stowplan each question of a record. Returns its verdicts with the real outcomes."""
    outcome = json.loads((folder / "outcome.json").read_text())
    outcomes = [outcome]
    if (outages := outcome.get("outages")) is not None:
        arguments = [*outcome["arguments"], "--require", "available"]
        outcomes.append(dict(outcome, arguments=arguments, came_true=not outages, faults=outages))
    return [ask(folder, each, program) for each in outcomes]


def ask(folder, outcome, program):
    command = [Path(program).resolve(), *outcome["arguments"]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    verdict = VERDICTS.get(done.returncode, f"exit status {done.returncode}")
    return Judgement(folder, outcome, verdict, done.stdout + done.stderr)


def is_wrong(judgement):
    right = "yes" if judgement.outcome["came_true"] else "no"
    return judgement.verdict not in (right, "cannot tell")


def has_too_many_doubts(judgements):
    doubts = sum(judgement.verdict == "cannot tell" for judgement in judgements)
    return len(judgements) >= FULL_RUN and doubts > MAX_DOUBT_FRACTION * len(judgements)


def explain(judgement):
    outcome = judgement.outcome
    ending = "it came true" if outcome["came_true"] else "it did not come true"
    lines = [
        f"{judgement.folder}: {' '.join(outcome['arguments'])}: {judgement.verdict}, and {ending}"
    ]
    for key in "history", "faults", "events":
        lines += [f"  {key}: {line[:400]}" for line in outcome[key]]
    lines += [
        f"  pods: {line}"
        for line in outcome["pods"]
        if line.count(", ") > 2 or "Running" not in line
    ]
    return "\n".join(lines + [f"  | {line}" for line in judgement.output.splitlines() if line])


def summary(judgements):
    counts = collections.Counter((j.verdict, j.outcome["came_true"]) for j in judgements)
    verdicts = sorted({verdict for verdict, _ in counts}, reverse=True)
    rows = [f"{v:<14}{counts[v, True]:>10}{counts[v, False]:>10}" for v in verdicts]
    wrong = [j.folder.name for j in judgements if is_wrong(j)]
    ending = f"{len(wrong)} of {len(judgements)} answers are wrong. {' '.join(wrong)}"
    return "\n".join([f"{'ANSWER':<14}{'CAME TRUE':>10}{'DID NOT':>10}", *rows, ending.strip()])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", nargs="*", type=int, help="explain these, right or wrong")
    parser.add_argument("--program", default=PROGRAM)
    parser.add_argument("--doubts", action="store_true", help='also explain each "cannot tell"')
    options = parser.parse_intermixed_args()
    folders = sorted(path.parent for path in options.folder.glob("*/outcome.json"))
    folders = [f for f in folders if not options.seeds or int(f.name) in options.seeds]
    if not folders:
        parser.error(f"{options.folder} holds no such records")
    judgements = [each for folder in folders for each in judge(folder, options.program)]
    for judgement in judgements:
        is_doubt = judgement.verdict == "cannot tell"
        if is_wrong(judgement) or options.seeds or options.doubts and is_doubt:
            print(explain(judgement), end="\n\n")
    print(summary(judgements))
    return int(any(map(is_wrong, judgements)) or has_too_many_doubts(judgements))


if __name__ == "__main__":
    sys.exit(main())
