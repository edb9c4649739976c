"""Tests compatibility: the scripts and stored files of each release in tests/promises still work.
"""

import json

from support import ROOT, Case, answer
from promises import facts_of

RELEASES = sorted((ROOT / "tests" / "promises").iterdir())


# These scripts once got a wrong verdict. Each maps to the flags that the changelog says to add.
UPGRADES = {("0.1", "drain -c cluster.yaml --waves -o json"): " --force --assume order"}


class PromisesTest(Case):
    def test_flags_exit_statuses_and_keys_are_kept(self):
        for release in RELEASES:
            for script, facts in json.loads((release / "promised.json").read_text()).items():
                with self.subTest(release=release.name, script=script):
                    script += UPGRADES.get((release.name, script), "")
                    self.assertEqual(set(facts) - facts_of(release, script), set())

    def test_stored_results_load_with_nothing_lost(self):
        for path in (release / "results.json" for release in RELEASES):
            self.assert_within(json.loads(path.read_text()), answer("bench", path))

    def test_a_stored_snapshot_gives_the_same_answers(self):
        for release in RELEASES:
            for command in ("top", "place"):
                then = json.loads((release / f"snapshot.{command}.json").read_text())
                self.assert_within(then, answer(command, "-c", release / "snapshot.json"))

    def assert_within(self, then, now):
        """Asserts that `now` has everything that `then` has. It may also have new keys."""
        if isinstance(then, dict):
            for key in then:
                self.assert_within(then[key], now[key])
        elif isinstance(then, list):
            self.assertEqual(len(then), len(now))
            for pair in zip(then, now):
                self.assert_within(*pair)
        else:
            self.assertEqual(then, now)
