"""Checks that a plain `drain` agrees with the plans of `drain` on realistic clusters."""

import subprocess
import sys

from support import ROOT, Case, answer


class DrainPlanTest(Case):
    def test_a_plain_drain_agrees_where_pending_pods_compete_for_the_room(self):
        generator = [sys.executable, "-B", "-m", "bench.realistic_dump", "--shape", "preempt"]
        dump = subprocess.check_output(
            [*generator, "--nodes", "300", "--seed", "223"], cwd=ROOT / "tools"
        )
        cluster = "-c", self.save("cluster.json", dump)
        plan = answer("drain", "--consolidate", *cluster)
        self.assertEqual(plan["verdict"], "yes")
        self.assertGreater(len(plan["nodes"]), 20)
        self.assertEqual(answer("drain", *plan["nodes"], *cluster)["verdict"], "yes")
