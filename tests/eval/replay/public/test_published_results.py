"""Tests that `stowplan replay` reproduces published results on Alibaba's and KTH's traces.

STOWPLAN_TRACES names the folder that holds the traces.
"""

import os
from pathlib import Path

from support import Case, answer

TRACES = Path(os.environ["STOWPLAN_TRACES"])
ALIBABA = [
    *("--trace", TRACES / "openb_pod_list_default.csv"),
    *("--nodes", TRACES / "openb_node_list_gpu_node.csv"),
    "--fill=130",
]


def allocated(*flags):
    return [
        run["gpu_allocated_percent"]["100"] for run in answer("replay", *ALIBABA, *flags)["runs"]
    ]


class PublishedTest(Case):
    def test_fgd_and_best_fit_match_the_paper_when_pods_arrive_in_its_orders(self):
        orders = [f"--order={file}" for file in sorted(TRACES.glob("orders/default_*.txt"))]
        fgd, best_fit = allocated(*orders, "--policy=fgd", "--policy=best-fit")
        self.assertAlmostEqual(fgd, 95.23, delta=0.05)
        self.assertAlmostEqual(best_fit, 92.86, delta=0.05)

    def test_pack_allocates_over_96_percent_of_the_gpus(self):
        self.assertGreater(
            min(allocated("--seed=42-51", "--policy=pack", "--policy=pack-learning")), 96
        )

    def test_waits_and_slowdowns_on_the_kth_log(self):
        policies = "--policy=fcfs", "--policy=easy", "--policy=pack"
        fcfs, easy, pack = answer("replay", "--trace", TRACES / "KTH-SP2-filtered.swf", *policies)[
            "runs"
        ]
        self.assertEqual(
            (round(fcfs["mean_wait_seconds"]), easy["max_wait_seconds"]), (353776, 262194)
        )
        self.assertAlmostEqual(easy["mean_bounded_slowdown"], 92.58, delta=0.2)
        self.assertLess(pack["mean_bounded_slowdown"], 45.8)
        self.assertLess(pack["max_wait_seconds"], 400000)
