"""Tests what `stowplan bench` does with results: its JSON, comparisons, charts and HTML report."""

import json
import os
import resource
import signal
import subprocess
import xml.etree.ElementTree as ElementTree

import support
from support import answer, run

MARKUP = "<script>alert('&')</script>\x1b[2J"
MACHINES = [{"cpus": 8, "memory_gib": 32}, {"cpus": 64, "memory_gib": 128}]


def labels_in(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


class ResultsTest(support.Case):
    def scenario(self, suite, *cases):
        return self.save("scenario.json", {"format": 1, "suite": suite, "cases": cases})

    def stored(self, name, **cases):
        """Saves a results file. Each case is its fastest, median and slowest seconds, and its
        repeats.
        """
        keys = "fastest_seconds", "seconds", "slowest_seconds", "repeats"
        listed = [{"name": k, "ok": True, **dict(zip(keys, v))} for k, v in cases.items()]
        return self.save(name, {"results_format": 1, "suite": "kubernetes", "cases": listed})

    def test_results_record_the_machine_and_open_again_unchanged(self):
        out = self.folder / "new" / "folder"
        result = answer("bench", "mesos", "--case", "Multi*/1", "--repeat", "3", "--out", out)
        self.assertGreater(result["machine"]["cores"], 0)
        self.assertIn(result["build"]["vector_path"], run("--version").stdout)
        (case,) = result["cases"]
        self.assertTrue(0 < case["fastest_seconds"] <= case["seconds"] <= case["slowest_seconds"])
        self.assertEqual((case["repeats"], case["peak_bytes"] > 10**6), (3, True))
        self.assertEqual(json.loads((out / "results.json").read_text()), result)
        self.assertEqual(answer("bench", out / "results.json"), result)
        self.assertIn("Milliseconds", labels_in(out / "cycles-case0.svg"))

    def test_only_a_change_larger_than_the_noise_is_reported(self):
        usual = 0.9, 1, 1.1, 5
        old = self.stored("old.json", a=usual, b=usual, c=usual, d=(1, 1, 1, 5), e=usual)
        new = self.stored(
            "new.json",
            a=(1.2, 1.3, 1.4, 5),
            b=(0.4, 0.5, 0.6, 5),
            c=(1, 2, 3, 5),
            d=(1.05, 1.05, 1.05, 5),
            e=(2, 2, 2, 1),
            f=usual,
        )
        self.assertEqual(
            [case.get("change") for case in answer("bench", new, "--compare", old)["cases"]],
            ["slower", "faster", "same", "same", "unsure", None],
        )
        self.assertRegex(run("bench", new, "--compare", old).stdout, r"a .* slower \(\+30%\)")

    def test_different_or_failed_cases_are_not_compared(self):
        def results(name, *changes):
            case = {"ok": True, "seconds": 1, "node_count": 5, "steps": [{"operations": 6}]}
            cases = [{**case, "name": str(i), **change} for i, change in enumerate(changes)]
            return self.save(name, {"results_format": 1, "suite": "live", "cases": cases})

        others = {"node_count": 6}, {"steps": [{"operations": 60}]}, {"parameters": "preloaded"}
        new = results("new.json", {}, *others, {"ok": False})
        done = run("bench", new, "--compare", results("old.json", *[{}] * 5), "-o", "json")
        self.assertEqual(
            [case.get("change") for case in json.loads(done.stdout)["cases"]],
            ["same", "unlike", "unlike", "unlike", None],
        )

    def test_neither_a_closed_pipe_nor_a_bad_folder_loses_results(self):
        many = self.stored("many.json", **{f"case {i}": (1, 1, 1, 5) for i in range(500)})
        reader, writer = os.pipe()
        os.close(reader)
        subprocess.run([support.PROGRAM, "bench", many, "--out", self.folder], stdout=writer)
        os.close(writer)
        self.assertEqual(len(answer("bench", self.folder / "results.json")["cases"]), 500)
        (self.folder / "bad" / "results.json").mkdir(parents=True)
        done = run("bench", many, "--out", self.folder / "bad", "-o", "wide")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"case 499 .*\nfiles .*Is a directory")

    def test_a_results_file_is_replaced_atomically(self):
        many = self.stored("many.json", **{f"case {i}": (1, 1, 1, 5) for i in range(500)})
        old = self.save("out/results.json", "old")
        old.chmod(0o640)

        def save_with_size_limit(on_excess):
            def limit():
                signal.signal(signal.SIGXFSZ, on_excess)
                resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

            command = [support.PROGRAM, "bench", many, "--out", old.parent]
            return subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)

        self.assertIn("File too large", save_with_size_limit(signal.SIG_IGN).stdout)
        self.assertEqual((old.read_text(), list(old.parent.iterdir())), ("old", [old]))
        self.assertEqual(save_with_size_limit(signal.SIG_DFL).returncode, -signal.SIGXFSZ)
        self.assertEqual(old.read_text(), "old")

        link, page = old.parent / "report.html", self.save("elsewhere.html", "old")
        link.symlink_to(page)
        result = answer("bench", many, "--out", old.parent)
        self.assertEqual((json.loads(old.read_text()), old.stat().st_mode & 0o777), (result, 0o640))
        self.assertEqual((link.is_symlink(), "<svg" in page.read_text()), (True, True))
        self.assertEqual((old.parent / "cases.svg").stat().st_mode, many.stat().st_mode)

    def test_markup_in_names_is_escaped(self):
        path = self.scenario("kubernetes", {"name": MARKUP, "nodes": 20, "pods": 5})
        done = run("bench", path, "--out", self.folder, "-o", "wide")
        self.assertEqual((done.returncode, "\x1b" in done.stdout), (0, False))
        self.assertIn(MARKUP.replace("\x1b", "\\u001b"), labels_in(self.folder / "cases.svg"))
        page = (self.folder / "report.html").read_text()
        self.assertNotRegex(page, r"<script|src=|href=")
        self.assertIn("<svg", page)

    def test_a_failed_check_gives_status_1(self):
        done = run("bench", self.scenario("nomad", {"name": "x", "nodes": 2, "allocs": 50}))
        self.assertEqual(done.returncode, 1)
        self.assertIn("not every allocation", done.stdout)

    def test_the_scale_suite_fills_and_churns_the_expected_number_of_tasks(self):
        rules = {"spread": 0.2, "anti_affinity": 0.2, "dedicated": 0.05, "largest_job": 200}
        case = {"name": "x", "nodes": 4200, "machines": MACHINES, "repeat": 1, **rules}
        (found,) = answer("bench", self.scenario("scale", case))["cases"]
        fill, churn = found["steps"]
        self.assertEqual(
            (found["ok"], fill["operations"], churn["operations"]), (True, 42000, 8400)
        )
        self.assertAlmostEqual(churn["counts"]["percent_full"], 90, delta=2)
        self.assertTrue(0 < churn["p50_seconds"] < churn["p99_seconds"])

    def test_the_scale_suite_fills_pools_under_default_spreading(self):
        pools = [
            {"share": 0.9, "machines": MACHINES},
            {"share": 0.1, "machines": MACHINES, "gpus": 8},
        ]
        case = {"name": "x", "nodes": 300, "pools": pools, "repeat": 1, "largest_job": 50}
        path = self.scenario("scale", {**case, "default_spreading": True})
        (found,) = answer("bench", path)["cases"]
        self.assertEqual((found["ok"], found["steps"][0]["operations"]), (True, 3000))

    def test_a_fill_that_stops_short_fails(self):
        machines = [{"cpus": 4096, "memory_gib": 1}, {"cpus": 64, "memory_gib": 256}]
        case = {"name": "x", "nodes": 50, "machines": machines, "repeat": 1, "churn_per_node": 0}
        done = run("bench", self.scenario("scale", case), "-o", "wide")
        self.assertEqual((done.returncode, "no more jobs fit" in done.stdout), (1, True), done)

    def test_bad_flags_are_refused_before_anything_runs(self):
        newer = self.save("newer.json", {"results_format": 2})
        for flags, cause in [
            (
                ["--compare", self.scenario("nomad", {"name": "x", "nodes": 1, "allocs": 1})],
                "no results",
            ),
            (["--compare", newer], "reads format 1"),
            (["--compare", self.folder / "absent.json"], "No such file"),
            (["--out", newer / "below"], "cannot write in the folder"),
            (["--preload"], "the suite scale takes no --preload"),
        ]:
            with self.subTest(cause):
                done = run("bench", "scale", *flags)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(cause, done.stderr)
