"""Tests the command line, the examples in the docs, and the output that people and scripts read."""

import os
import pty
import re
import shlex
import subprocess

from support import IS_SANITIZED, PROGRAM, ROOT, Case, answer, kinds_to_dump, run
from support.kube import node, pod, pod_spec, priority_class, workload

EXAMPLE = ROOT / "examples" / "cluster.yaml"


class UsageTest(Case):
    def test_mistakes_get_the_nearest_match(self):
        cases = [
            (["plase"], "did you mean place?"),
            (["place", "--clutser", "x"], "did you mean --cluster?"),
            (["place", "--clus=x"], "did you mean --cluster?"),
            (["why", "-c", EXAMPLE, "ml/reprot"], "did you mean ml/report?"),
            (["why", "-c", EXAMPLE, "shop/report"], "did you mean ml/report?"),
            (["why", "-c", EXAMPLE, "trian"], "did you mean ml/train?"),
            (["bench"], "needs a SUITE"),
            (["place"], "give the cluster with -c"),
            (["place", "-c"], "needs a PATH"),
            (["place", "-c", "-", "-f", "-"], "only once"),
            (["place", "-c", EXAMPLE, "-o", "yaml"], "table, wide, json"),
            (["place", "-c", EXAMPLE, "--now", "today"], "not a time"),
            (["bench", "kubernetes", "--case", "nothing"], "no case matches"),
        ]
        for arguments, expected in cases:
            with self.subTest(arguments):
                done = run(*arguments)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(expected, done.stderr)

    def test_help_and_the_walkthrough_give_the_same_kubectl_command(self):
        kinds = kinds_to_dump()
        self.assertIn(kinds, (ROOT / "docs" / "walkthrough.md").read_text())
        for command in ("place", "why", "top"):
            self.assertRegex(
                run(command, "--help").stdout, rf"(?s)Examples:\n  stowplan {command} .*{kinds}"
            )

    def test_a_flag_that_takes_one_value_is_refused_if_given_twice(self):
        done = run("place", "-c", EXAMPLE, "-n", "a", "--namespace=b")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn("--namespace is given twice", done.stderr)

    def test_the_vector_path_can_be_forced(self):
        portable = {"STOWPLAN_VECTOR": "portable"}
        self.assertIn("(portable)", run("--version", env=portable).stdout)
        self.assertEqual(
            answer("place", "-c", EXAMPLE, env=portable), answer("place", "-c", EXAMPLE)
        )
        self.assertIn(
            "can run: ", run("place", "-c", EXAMPLE, env={"STOWPLAN_VECTOR": "abacus"}).stderr
        )

    def test_the_docs_show_real_output(self):
        shown = 0
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
            for command, output in re.findall(
                r"^\$ build/stowplan (.*)\n((?:(?!\$ |```).*\n)*)", page.read_text(), re.M
            ):
                with self.subTest(command):
                    self.assertEqual(
                        run(*shlex.split(command), cwd=ROOT).stdout.strip(), output.strip()
                    )
                    shown += 1
        self.assertGreater(shown, 2)

    def test_every_other_command_in_the_docs_and_the_help_has_real_flags(self):
        texts = [page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
        texts = re.findall(r"^```sh\n(.*?)^```", "".join(texts), re.M | re.S)
        for name in re.findall(r"^  ([a-z]+)  ", run("--help").stdout, re.M):
            texts.append(run(name, "--help").stdout.split("Examples:")[1])
        lines = "\n".join(texts).replace("\\\n", " ")
        commands = re.findall(r"^ *(?:build/)?stowplan ([^#|>&\n]*)", lines, re.M)
        for command in commands:
            with self.subTest(command):
                self.assertEqual(run(*shlex.split(command), "--help").returncode, 0)
        self.assertGreater(len(commands), 40)

    def test_the_scenario_in_the_docs_runs(self):
        page = (ROOT / "docs" / "benchmarks.md").read_text()
        scenario = re.search(r"^```yaml\n(.*?)^```", page, re.M | re.S)[1]
        cases = answer("bench", "--repeat=1", self.save("mine.yaml", scenario))["cases"]
        self.assertEqual([case["ok"] for case in cases], [True, True])

    def test_a_command_offers_only_the_choices_that_it_takes(self):
        self.assertNotIn("nomad", run("run", "--help").stdout)
        self.assertIn("one of: table, wide, json\n", run("bench", "mesos", "-o", "html").stderr)
        self.assertNotIn("1 no", run("top", "--help").stdout)


class OutputTest(Case):
    def test_the_json_of_place_has_the_documented_keys(self):
        result = answer("place", "-c", EXAMPLE, "--stats")
        self.assertEqual(
            list(result),
            [
                "verdict",
                "order_dependent",
                "placed",
                "unplaced",
                "evicted",
                "added",
                "stopped",
                "stalled",
                "refused",
                "unknown",
                "assumed",
                "stats",
            ],
        )
        self.assertEqual(list(result["stats"]), ["load_seconds", "place_seconds", "rerun_seconds"])
        self.assertEqual(result["unplaced"][0]["hints"], ["needs 4 CPU; the most free is 2, on n1"])

    def test_why_lists_every_rule_that_fails(self):
        cluster = [
            node("a", "1", taints=[{"key": "gpu", "value": "true", "effect": "NoSchedule"}]),
            node("b"),
            pod("p", "2"),
        ]
        result = self.why("p", cluster)
        self.assertEqual((result["verdict"], result["message"]), ("yes", ""))
        self.assertEqual(result["nodes"][0]["score"], sum(result["nodes"][0]["scores"].values()))
        self.assertEqual(
            result["nodes"][1]["reasons"],
            ["node(s) had untolerated taint {gpu: true}", "Insufficient cpu"],
        )

    def test_why_reads_a_prefix_as_a_kind_unless_a_namespace_has_that_name(self):
        cluster = [
            node("a"),
            pod("w"),
            pod("w-0", owner=("StatefulSet", "w")),
            pod("w", namespace="job"),
        ]
        for typed, task in ("pod/w", "default/w"), ("sts/w", "default/w-0"), ("job/w", "job/w"):
            self.assertEqual(self.why(typed, cluster)["task"], task)
        self.assertIn(
            "no pod of a Deployment w", run("why", "deploy/w", *self.inputs(cluster)).stderr
        )

    def test_why_finds_proposed_pods_by_their_workload_and_names_victims(self):
        cluster = [node("a"), pod("low", "4", nodeName="a"), priority_class(5)]
        result = self.why(
            "default/w", cluster, [workload("Deployment", "w", 2, pod_spec(priorityClassName="p5"))]
        )
        self.assertEqual((result["task"], result["verdict"]), ("default/w-0", "no"))
        self.assertEqual(result["preemption"], {"node": "a", "victims": ["default/low"]})

    def test_top_counts_as_the_scheduler_does(self):
        done = {**pod("done", nodeName="a"), "status": {"phase": "Succeeded"}}
        cluster = [node("a"), done, pod("p", "250m", nodeName="a"), pod("waiting", "9")]
        result = answer("top", *self.inputs(cluster))
        self.assertEqual(
            (result["nodes"][0]["requested"], result["pending_count"]),
            ({"cpu": 250, "memory": 0, "pods": 1}, 1),
        )
        self.assertEqual(
            answer("top", *self.inputs(cluster, [pod("new")]))["total"]["requested"]["cpu"], 1250
        )

    def test_tables_stay_short_and_narrow_on_a_large_cluster(self):
        nodes = [
            node(f"ip-10-0-{i}.some-rather-long-region-name.compute.internal", str(2 + i % 3))
            for i in range(2000)
        ]
        flags = self.inputs(nodes, [workload("Deployment", "w", 3000, pod_spec("3"))])
        for command in (["place"], ["top"], ["why", "w-0"]):
            with self.subTest(command):
                lines = run(*command, *flags, env={"COLUMNS": "80"}).stdout.splitlines()
                self.assertTrue(3 < len(lines) < 25 and max(map(len, lines)) <= 80, lines)
                self.assertGreater(
                    len(run(*command, *flags, "-o", "wide").stdout.splitlines()), 2000
                )

    def test_colour_is_for_terminals_only(self):
        def on_a_terminal(**environment):
            ours, theirs = pty.openpty()
            subprocess.run(
                [PROGRAM, "place", "-c", EXAMPLE],
                stdout=theirs,
                env={"TERM": "xterm", **environment},
            )
            os.close(theirs)
            with open(ours, "rb", buffering=0) as screen:
                return screen.read(4096)

        self.assertIn(b"\x1b[31mNo", on_a_terminal())
        self.assertNotIn(b"\x1b", on_a_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b", run("place", "-c", EXAMPLE).stdout)

    def test_every_kubernetes_benchmark_passes_its_own_check(self):
        names, count = ("5000 nodes 3000 *", 5) if IS_SANITIZED else ("5000 nodes *", 10)
        cases = answer("bench", "kubernetes", "--case", names, "--repeat", "1")["cases"]
        self.assertEqual([case["ok"] for case in cases], [True] * count)
