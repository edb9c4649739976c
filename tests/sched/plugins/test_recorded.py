"""Compares stowplan with recorded answers of kube-scheduler, and with cases from public bug
reports.
"""

import gzip
import json

from support import DATA, Case, answer, first_sentence, placed, scheduler_message, unplaced


def recorded_messages(pods):
    return {
        "{namespace}/{name}".format(**pod["metadata"]): pod["status"]["conditions"][0]["message"]
        for pod in pods
        if pod["kind"] == "Pod" and "nodeName" not in pod["spec"]
    }


class RecordedTest(Case):
    def test_every_recorded_pod_agrees(self):
        count = 0
        for recording in json.loads(gzip.decompress((DATA / "recordings.json.gz").read_bytes())):
            cluster = self.save("cluster.json", recording["cluster"])
            for probe in recording["probes"]:
                with self.subTest(probe["task"]):
                    result = answer(
                        "why", "-c", cluster, probe["task"], "--kubernetes-version=1.34"
                    )
                    feasible = {node["node"]: node for node in result["nodes"] if node["feasible"]}
                    self.assertEqual(sorted(feasible), probe["feasible"])
                    if len(feasible) > 1:
                        self.assertEqual(
                            {n: v["scores"] for n, v in feasible.items()}, probe["plugins"]
                        )
                        self.assertEqual(
                            {n: v["score"] for n, v in feasible.items()}, probe["scores"]
                        )
                    self.assertEqual(
                        first_sentence(scheduler_message(result)),
                        first_sentence(probe["message"] or ""),
                    )
                    count += 1
        self.assertEqual(count, 100)

    def test_cases_from_bug_reports_get_the_expected_placements(self):
        for name, expected in json.loads((DATA / "cases" / "expected.json").read_text()).items():
            with self.subTest(name):
                result = answer("place", "-c", DATA / "cases" / name)
                self.assertEqual(set(placed(result)), set(expected["placed"]))
                for task, node in placed(result).items():
                    self.assertIn(node, expected["placed"][task])
                self.assertEqual(set(unplaced(result)), set(expected["unplaced"]))
                self.assertEqual(result["verdict"], "no")

    def test_the_namespace_selector_defect_is_flagged(self):
        result = answer("place", "-c", DATA / "cases" / "namespace-selector-notin.yaml")
        self.assertIn("Pod blue/joins-own", [entry["object"] for entry in result["unknown"]])

    def test_every_form_of_one_dump_gives_the_schedulers_messages(self):
        dump = DATA / "dump"
        expected = recorded_messages(json.loads((dump / "cluster.json").read_text())["items"])
        nodes = ["-c", dump / "raw-nodes-list.json"]
        forms = [
            ["-c", dump / "cluster.json"],
            ["-c", dump / "cluster.yaml"],
            [*nodes, "-c", dump / "raw-pods-list.json"],
            [*nodes, "-c", dump / "raw-pods-watch.jsonl"],
            ["-c", dump],
        ]
        self.assertEqual(len(expected), 5)
        for form in forms:
            with self.subTest(form[-1].name):
                self.assertEqual(unplaced(answer("place", *form)), expected)
                self.assertEqual(answer("top", *form), answer("top", *forms[0]))
