"""Compares stowplan with the recorded answers of kube-scheduler 1.34 about pods that claim devices.

STOWPLAN_DEVICE_RECORDINGS names another file of recordings.
"""

import gzip
import json
import os
from pathlib import Path

from support import DATA, Case, answer

RECORDINGS = Path(os.environ.get("STOWPLAN_DEVICE_RECORDINGS", DATA / "device_recordings.json.gz"))


class RecordedDevicesTest(Case):
    def test_every_scenario_has_the_same_feasible_nodes_and_message(self):
        recordings = json.loads(gzip.decompress(RECORDINGS.read_bytes()))
        self.assertGreater(len(recordings), 100)
        for recording in recordings:
            with self.subTest(recording["name"]):
                gates = [f"{name}=true" for name in recording["features"] if name[:3] == "DRA"]
                flags = ["--kubernetes-version=1.34", *(f"--feature-gates={g}" for g in gates)]
                cluster = self.save(
                    "cluster.json", json.dumps({"kind": "List", "items": recording["objects"]})
                )
                result = answer("why", "-c", cluster, recording["pod"], *flags)
                feasible = sorted(node["node"] for node in result["nodes"] if node["feasible"])
                self.assertEqual(feasible, recording["feasible"])
                self.assertEqual(result["verdict"], "yes" if feasible else "no")
                self.assertEqual(result["message"], recording.get("message", ""))
