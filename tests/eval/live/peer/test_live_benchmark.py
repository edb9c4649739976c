"""Tests live benchmarks: `stowplan bench` with a perf-tools configuration, on a real control plane.
"""

import json
import os
import re
import signal
import subprocess
import threading
import unittest

from support import PROGRAM, ROOT, run
from support.daemon_case import DaemonCase
from support.kube import node, pod
from control_plane import wait_for

EXAMPLE = ROOT / "examples" / "live-benchmark.yaml"
LABEL = "stowplan.io/bench"
REQUEST = {"numPods": 6, "repeat": 1, "requestResources": {"cpu": "100m"}}


def ready_node(name):
    made = node(name, "8")
    made["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    return made


class LiveBenchmarkTest(DaemonCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.plane.start_controllers("deployment", "replicaset", "garbagecollector")
        cls.plane.start_scheduler({})

    def setUp(self):
        super().setUp()
        self.plane.create_all(
            [ready_node(f"n{i}") for i in range(4)] + [pod("theirs", nodeName="n0")]
        )
        self.out = self.folder / "out"

    def flags(self, *more):
        return ["--kubeconfig", self.plane.kubeconfig, "--out", self.out, *more]

    def conf(self, scheduler="default-scheduler", kind="throughput", request=REQUEST, **common):
        case = {"schedulerName": scheduler, "requestConfigs": [request]}
        if kind == "node_fairness":
            case = {"numPodsPerNode": 2, "allocatePercentage": 80, **request}
        scenario = {"schedulerNames": [scheduler], "cases": [case]}
        return self.save("conf.json", {"common": common, "scenarios": {kind: scenario}})

    def all_names(self):
        kinds = "Deployment", "ReplicaSet", "Pod", "Node"
        return sorted(o["metadata"]["name"] for kind in kinds for o in self.plane.items(kind))

    def assert_nothing_left(self):
        self.assertEqual(self.all_names(), ["n0", "n1", "n2", "n3", "theirs"])

    def start_stuck_benchmark(self):
        """Starts a benchmark whose pods never get scheduled, and returns its process."""
        command = [PROGRAM, "bench", self.conf("absent"), *self.flags("--synthetic-nodes", "3")]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        wait_for("its pods", lambda: len(self.plane.items("Pod")) == 7, 60)
        return process

    def test_all_three_scenarios_for_two_schedulers(self):
        self.start_leader()
        done = run("bench", EXAMPLE, *self.flags("--synthetic-nodes", "5", "--preload"))
        self.assertEqual(done.returncode, 0, done)
        self.assertIn(
            f"Benchmarking https://127.0.0.1:{self.plane.port}, in the namespace default",
            done.stderr,
        )
        self.assertEqual(
            sorted(path.name for path in self.out.iterdir()),
            [
                "cases.svg",
                "e2e_perf-case0-qps-stat.txt",
                "e2e_perf-case0-timecost-stat.txt",
                "node_fairness-case0-default-scheduler-4-60.svg",
                "node_fairness-case0-node-distribution.txt",
                "node_fairness-case0-stowplan-4-60.svg",
                "report.html",
                "results.json",
                "throughput-case0-120.svg",
            ],
        )
        chart = (self.out / "throughput-case0-120.svg").read_text()
        self.assertEqual((chart.count("<polyline"), ">default-scheduler<" in chart), (2, True))
        slots = re.findall(r"throughputDistribution: \[(0 .*)\]", done.stdout)
        self.assertEqual([sum(map(int, found.split())) for found in slots], [120, 120])
        self.assertIn(
            "    Case-0 [SUCCEEDED] ({NumPodsPerNode:4 AllocatePercentage:60", done.stdout
        )
        self.assertIn("(PodStarted, Initialized, Ready, ContainersReady)", done.stdout)
        table = (self.out / "node_fairness-case0-node-distribution.txt").read_text()
        self.assertEqual(re.findall(r"bucket-0 \| (\d+)", table), ["5", "5"])
        self.assertEqual(re.search(r"bucket-6 .* (\d+) \|\n", table)[1], "5")
        cases = json.loads((self.out / "results.json").read_text())["cases"]
        self.assertEqual([c["steps"][0]["operations"] for c in cases], [120, 120, 10, 20, 20])
        again = run("bench", self.out / "results.json", "--out", self.out)
        self.assertEqual((again.returncode, "has a report already" in again.stderr), (2, True))
        self.assert_nothing_left()

    def test_stages_that_a_kubelet_reports_are_timed(self):
        stop = threading.Event()

        def kubelet():
            kinds = "Initialized", "Ready", "ContainersReady"
            conditions = [{"type": kind, "status": "True"} for kind in kinds]
            status = {"startTime": "2026-01-01T00:00:00Z", "conditions": conditions}
            while not stop.wait(0.1):
                for found in self.plane.items("Pod", f"labelSelector={LABEL}"):
                    if found["metadata"].get("deletionTimestamp"):
                        self.plane.delete(found)
                    elif found["spec"].get("nodeName") and "startTime" not in found["status"]:
                        self.plane.set_status(found, status)

        thread = threading.Thread(target=kubelet)
        thread.start()
        done = run("bench", self.conf(kind="e2e_perf"), *self.flags())
        stop.set()
        thread.join()
        self.assertEqual((done.returncode, "not seen" in done.stdout), (0, False), done)
        self.assertRegex(done.stdout, r"\| PodScheduled +\| PodStarted +\| 6 ")
        self.assert_nothing_left()

    def test_a_timeout_fails_with_the_schedulers_reason(self):
        huge = {**REQUEST, "requestResources": {"cpu": 5}}
        done = run("bench", self.conf(request=huge, maxwaitseconds=4), *self.flags())
        self.assertEqual(done.returncode, 1, done)
        self.assertIn("Scenario: throughput [FAILED]\n    Case-0 [FAILED]", done.stdout)
        self.assertRegex(done.stdout, r"test app \[FAILED\] \(after 4 s, 4 of 6 .*Insufficient cpu")
        self.assert_nothing_left()

    def test_rounds_before_a_failure_are_kept(self):
        names = "--scheduler-name=default-scheduler", "--scheduler-name=absent"
        flags = self.flags(*names, "--repeat=3", "-o", "json")
        cases = json.loads(run("bench", self.conf(maxwaitseconds=4), *flags).stdout)["cases"]
        self.assertEqual([(c["ok"], c["repeats"]) for c in cases], [(True, 1), (False, 0)])

    def test_fairness_counts_only_nodes_that_its_pods_can_use(self):
        self.plane.kubectl("taint", "node", "n0", "theirs:NoSchedule")
        self.plane.kubectl("taint", "node", "n1", "ours=yes:NoSchedule")
        self.plane.kubectl("label", "node", "n0", "n1", "n2", "pool=a")
        spec = {"tolerations": [{"key": "ours", "value": "yes"}]}
        for settings, words in [
            ({"podspec": {**spec, "nodeselector": {"pool": "a"}}}, r"latency.*\(4 pods in"),
            (
                {"podspec": spec, "nodeselector": "pool=a"},
                "[12] of 4 pods are on nodes that do not",
            ),
        ]:
            conf = self.conf(kind="node_fairness", request={"resourceName": "cpu"}, **settings)
            done = run("bench", conf, *self.flags())
            self.assertEqual(done.returncode, 0, done)
            self.assertRegex(done.stdout, words)

    def test_ctrl_c_leaves_no_objects_behind(self):
        process = self.start_stuck_benchmark()
        process.send_signal(signal.SIGINT)
        self.assertIn("test app [FAILED] (interrupted)", process.communicate(timeout=60)[0])
        self.assertEqual(process.returncode, 1)
        self.assert_nothing_left()

    def test_cleanup_deletes_the_objects_of_a_killed_benchmark(self):
        self.start_stuck_benchmark().kill()
        self.assertEqual(len(self.all_names()), 16)
        done = run("bench", self.conf(), "--kubeconfig", self.plane.kubeconfig, "--cleanup")
        self.assertEqual(done.returncode, 0, done)
        self.assert_nothing_left()

    def test_a_bad_configuration_creates_nothing(self):
        container = {"name": "c", "image": "i", "volumemounts": []}
        misspelt = {"kind": "node_fairness", "request": {"resourceName": "cpuu"}}
        for settings, flags, cause in [
            ({"request": {"numPods": 5}}, [], r"conf\.json:\d+: the case has 0 pods"),
            ({"request": {**REQUEST, "limitResources": {"cpu": "1x"}}}, [], "not a quantity"),
            ({"request": {**REQUEST, "limitResources": {"cpu": "1m"}}}, [], "less than or equal"),
            ({"request": {**REQUEST, "priorityClass": "none"}}, [], "no PriorityClass"),
            ({"podspec": {"containers": [container]}}, [], "volumemounts is not supported"),
            ({"podspec": {"containers": [container] * 2}}, [], "has 2 containers"),
            ({"podspec": {"affinity": {}}}, [], "affinity is not supported"),
            ({"podspec": {"NodeSelector": {"a": "b"}}}, [], "has no node that is ready"),
            (misspelt, [], "no node has any cpuu"),
            (misspelt, ["--synthetic-nodes=2"], "no synthetic node has any cpuu"),
            ({"namespace": "absent"}, [], '"absent" not found'),
            ({"nodeselector": "pool=none"}, [], "has no node that is ready"),
            ({"kind": "speed"}, [], 'no field "speed"'),
            ({}, ["--scenarios", "e2e_perf"], 'has no scenario "e2e_perf"'),
            ({}, ["--scheduler-name", "../x"], "must be up to 63"),
        ]:
            with self.subTest(cause):
                done = run("bench", self.conf(**settings), *self.flags(*flags))
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, cause)
        self.assertFalse(self.out.exists())
        self.assert_nothing_left()

    @unittest.skipUnless(
        os.environ.get("STOWPLAN_PERF_TOOLS"), "it needs perf-tools' own conf.yaml"
    )
    def test_the_original_perf_tools_configuration_runs_unchanged(self):
        self.start_leader()
        for flags in [], ["--scheduler-name=stowplan", "--scheduler-name=default-scheduler"]:
            done = run("bench", os.environ["STOWPLAN_PERF_TOOLS"], *self.flags(*flags))
            self.assertEqual((done.returncode, done.stdout.count("Scenario: ")), (0, 3), done)
            chart = (self.out / "throughput-case0-50.svg").read_text()
            self.assertEqual(chart.count("<polyline"), len(flags) or 1)
            self.assert_nothing_left()
