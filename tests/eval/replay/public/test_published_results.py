"""The published results, on other people's traces. STOWPLAN_TRACES names the folder that holds them."""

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
    def test_the_baselines_reproduce_in_the_authors_orders(self):
        orders = [f"--order={file}" for file in sorted(TRACES.glob("orders/default_*.txt"))]
        fgd, best_fit = allocated(*orders, "--policy=fgd", "--policy=best-fit")
        self.assertAlmostEqual(fgd, 95.23, delta=0.05)
        self.assertAlmostEqual(best_fit, 92.86, delta=0.05)

    def test_pack_holds_its_record(self):
        self.assertGreater(
            min(allocated("--seed=42-51", "--policy=pack", "--policy=pack-learning")), 96
        )

    def test_kth(self):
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
