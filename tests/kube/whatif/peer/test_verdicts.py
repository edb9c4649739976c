"""The verdicts of `place -f`, `drain` and `lose`, beside what a real control plane then does.

STOWPLAN_SEEDS, such as 1-300 or 7,58, chooses the scenarios, and STOWPLAN_PLANES how many control
planes play them side by side. STOWPLAN_RECORDS names a folder that keeps them, so that
verdicts/records.py can judge them again.
"""

import os
import sys
import time
import traceback
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from kube.whatif.peer.verdicts import records
from kube.whatif.peer.verdicts.cluster import Cluster
from kube.whatif.peer.verdicts.scenario import Scenario
from support import Case
from control_plane import ApiError


def seeds():
    spans = (span.split("-") for span in os.environ.get("STOWPLAN_SEEDS", "1-16").split(","))
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def play_on_one_plane(waiting, folder):
    """Takes seeds from `waiting` until none is left. Returns the errors of the harness, by seed."""
    errors = {}
    with Cluster() as cluster:
        cluster.start()
        for seed in waiting:
            began = time.monotonic()
            try:
                dump, proposal, outcome = Scenario(cluster, seed).play()
                outcome["seconds"] = round(time.monotonic() - began, 1)
                records.save(folder / f"{seed:04}", dump, proposal, outcome)
            except (ApiError, TimeoutError):
                errors[seed] = traceback.format_exc()
                print(f"seed {seed}: {errors[seed]}", file=sys.stderr)
            cluster.clear()
    return errors


class VerdictsTest(Case):
    def test_each_yes_comes_true_and_no_no_does(self):
        folder = Path(os.environ.get("STOWPLAN_RECORDS", self.folder))
        planes = min(len(seeds()), int(os.environ.get("STOWPLAN_PLANES", 4)))
        waiting = iter(seeds())
        with ThreadPoolExecutor(planes) as pool:
            runs = [pool.submit(play_on_one_plane, waiting, folder) for _ in range(planes)]
            try:
                wait(runs, return_when=FIRST_EXCEPTION)
            finally:
                list(waiting)  # after a failure or Ctrl-C, no more are begun
        self.assertEqual([seed for run in runs for seed in run.result()], [], "not played")
        judgements = [records.judge(folder / f"{seed:04}") for seed in seeds()]
        print(f"\n{records.summary(judgements)}")
        for judgement in judgements:
            with self.subTest(seed=judgement.folder.name):
                self.assertFalse(records.is_wrong(judgement), records.explain(judgement))
        self.assertFalse(records.has_too_many_doubts(judgements), 'too many "cannot tell"')
