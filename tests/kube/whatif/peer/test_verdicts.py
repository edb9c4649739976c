"""Compares the verdicts of `place -f`, `drain` and `lose` with what a real control plane then does.

Each drain and loss is also judged with `--require available`.

STOWPLAN_SEEDS, such as 1-300 or 7,58, chooses the scenarios. STOWPLAN_PLANES sets how many control
planes run them in parallel. STOWPLAN_RECORDS names a folder in which to keep the results, so that
verdicts/records.py can check them again.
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
from support import Case, listed_seeds
from control_plane import ApiError

SEEDS = listed_seeds("1-16,10005,10007-10009,10021,10023")


def run_on_one_plane(waiting, folder):
    """Runs seeds from `waiting` until none is left. Returns the errors of the harness, by seed."""
    errors = {}
    with Cluster() as cluster:
        cluster.start()
        for seed in waiting:
            began = time.monotonic()
            try:
                dump, proposal, outcome = Scenario(cluster, seed).run()
                outcome["seconds"] = round(time.monotonic() - began, 1)
                records.save(folder / f"{seed:04}", dump, proposal, outcome)
            except (ApiError, TimeoutError):
                errors[seed] = traceback.format_exc()
                print(f"seed {seed}: {errors[seed]}", file=sys.stderr)
            cluster.clear()
    return errors


class VerdictsTest(Case):
    def test_every_yes_succeeds_and_every_no_fails_on_the_real_cluster(self):
        folder = Path(os.environ.get("STOWPLAN_RECORDS", self.folder))
        planes = min(len(SEEDS), int(os.environ.get("STOWPLAN_PLANES", 4)))
        waiting = iter(SEEDS)
        with ThreadPoolExecutor(planes) as pool:
            runs = [pool.submit(run_on_one_plane, waiting, folder) for _ in range(planes)]
            try:
                wait(runs, return_when=FIRST_EXCEPTION)
            finally:
                list(waiting)  # after a failure or Ctrl-C, start no more scenarios
        self.assertEqual(
            [seed for run in runs for seed in run.result()], [], "the harness failed on these seeds"
        )
        judgements = [each for seed in SEEDS for each in records.judge(folder / f"{seed:04}")]
        print(f"\n{records.summary(judgements)}")
        for judgement in judgements:
            with self.subTest(seed=judgement.folder.name):
                self.assertFalse(records.is_wrong(judgement), records.explain(judgement))
        self.assertFalse(records.has_too_many_doubts(judgements), 'too many "cannot tell"')
