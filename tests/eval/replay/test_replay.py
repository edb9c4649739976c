"""Tests `stowplan replay`: against reference implementations, over simulated time, and its reports.
"""

import json
import math
import os
import pty
import random
import statistics
import subprocess
import sys
from xml.etree import ElementTree

from eval.replay.reference import Job, Pod, fill, waits_on_a_pool
from support import PROGRAM, ROOT, Case, answer, run
from support.batch import GPU, queue, volcano, yunikorn
from support.kube import node

EXAMPLE = [
    "--trace",
    ROOT / "examples/trace/jobs.csv",
    "--nodes",
    ROOT / "examples/trace/nodes.csv",
]
EVERY_POLICY = "pack pack-learning fgd best-fit fcfs easy kubernetes volcano yunikorn nomad".split()


def policies(*names):
    return [word for name in names for word in ("--policy", name)]


def generate(kind, folder, seed, size):
    tool = ROOT / "tools" / "generate_trace.py"
    subprocess.run(
        [sys.executable, tool, kind, folder, f"--seed={seed}", f"--size={size}"], check=True
    )


class ReplayCase(Case):
    def table(self, name, heading, rows):
        return self.save(name, "\n".join([heading, *(",".join(map(str, row)) for row in rows)]))

    def replay(self, nodes, jobs, *flags):
        """Returns the runs of a replay. `jobs` is CSV, and `nodes` is CSV or a list of objects."""
        files = "--nodes", self.save("nodes", nodes), "--trace", self.save("jobs.csv", jobs)
        return answer("replay", *files, *flags)["runs"]

    def waits(self, nodes, jobs, policy, *flags):
        """Returns the longest wait in each queue."""
        (result,) = self.replay(nodes, jobs, "--policy", policy, *flags)
        return {each["queue"]: each.get("max_wait_seconds") for each in result["queues"]}


class ReferenceTest(ReplayCase):
    def test_waits_on_a_pool_equal_those_of_the_reference(self):
        for seed in range(12):
            rng, processors, at, jobs = random.Random(seed), 16, 0, []
            for _ in range(80):
                at += rng.choice([0, 5, 40, 300])
                limit = rng.choice([20, 100, 400, 1000])
                width = rng.choice([1, 1, 2, 4, 7, 16])
                jobs.append(Job(at, rng.randint(1, limit), width, limit, rng.choice("abc")))
            lines = ["submit,run,cpu,limit,user,queue"]
            lines += [",".join(map(str, (*job, f"q{i:02}"))) for i, job in enumerate(jobs)]
            for policy in ("fcfs", "easy", "pack"):
                with self.subTest(seed=seed, policy=policy):
                    ours = self.waits(f"name,cpu\npool,{processors}", "\n".join(lines), policy)
                    self.assertEqual(list(ours.values()), waits_on_a_pool(policy, jobs, processors))

    def test_a_gang_on_many_nodes_waits_as_on_one_pool(self):
        generate("batch", self.folder, 1, 400)
        log = self.folder / "log.swf"
        processors = int(log.read_text().split()[2])
        nodes = self.save("nodes.csv", f"cpu,count\n8,{processors // 8}")
        pool, spread = (
            answer("replay", "--trace", log, *policies("fcfs", "easy", "pack"), *more)["runs"]
            for more in ([], ["--nodes", nodes])
        )
        self.assertEqual(spread[:2], pool[:2])
        # Under `pack`, a reservation that starts later than necessary holds specific nodes, while
        # on a pool it holds only a count of processors. So the waits are close but not equal.
        self.assertLess(spread[2]["max_wait_seconds"], 1.25 * pool[2]["max_wait_seconds"])

    def test_fills_allocate_the_same_as_the_reference(self):
        for seed in range(8):
            rng = random.Random(seed)
            nodes = [
                {
                    "cpu": gpus * rng.choice([4, 9]) * 1000,
                    "memory": 64,
                    "left": [1000] * gpus,
                    "model": rng.choice("AB"),
                }
                for gpus in rng.choices([1, 2, 4, 8], k=20)
            ]
            asks = [(0, 0), (1, 1000), (2, 1000), (4, 1000)] + [
                (1, rng.randint(1, 999)) for _ in range(6)
            ]
            sizes = [
                Pod(1000 + 311 * i, rng.randint(1, 9), *rng.choice(asks), rng.choice(["", "", "A"]))
                for i in range(14)
            ]
            pods, ranks = rng.choices(sizes, k=150), rng.sample(range(20), 20)
            arrivals = rng.choices(range(150), k=400)
            rows = [(n["cpu"], n["memory"], len(n["left"]), n["model"]) for n in nodes]
            result = answer(
                "replay",
                *("--nodes", self.table("n.csv", "cpu_milli,memory_mib,gpu,model", rows)),
                *(
                    "--trace",
                    self.table("p.csv", "cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec", pods),
                ),
                *(
                    "--order",
                    self.save(
                        "order", "\n".join(" ".join(map(str, line)) for line in (ranks, arrivals))
                    ),
                ),
                *("--fill", 130, *policies("fgd", "best-fit")),
            )
            ranked = [nodes[ranks.index(rank)] for rank in range(20)]
            for ours in result["runs"]:
                notes = fill(ours["policy"], ranked, pods, arrivals)
                for mark, allocated in ours["gpu_allocated_percent"].items():
                    near = [n for at, n in notes if math.floor(at + 0.5) == int(mark)]
                    (x0, y0), (x1, y1) = next(
                        pair for pair in zip(notes, notes[1:]) if pair[1][0] > int(mark)
                    )
                    expected = statistics.mean(
                        near or [y0 + (y1 - y0) * (int(mark) - x0) / (x1 - x0)]
                    )
                    self.assertAlmostEqual(allocated, expected, 3, (seed, ours["policy"], mark))

    def test_pack_beats_the_baselines_on_generated_workloads(self):
        generate("gpu", self.folder, 5, 600)
        generate("batch", self.folder, 5, 3000)
        files = "--trace", self.folder / "pods.csv", "--nodes", self.folder / "nodes.csv"
        runs = answer(
            "replay", *files, "--fill=100", "--seed=1-3", *policies("pack", "pack-learning", "fgd")
        )["runs"]
        known, learnt, fgd = (each["gpu_allocated_percent"]["100"] for each in runs)
        self.assertGreater(min(known, learnt), fgd)
        pack, easy = answer(
            "replay", "--trace", self.folder / "log.swf", *policies("pack", "easy")
        )["runs"]
        self.assertLess(pack["mean_bounded_slowdown"], easy["mean_bounded_slowdown"])


class TimelineTest(ReplayCase):
    def test_the_statistics_of_a_run_are_exact(self):
        jobs = "submit,run,cpu,gpu,queue\n0,100,4,2,a\n10,5,1,0.5,b\n20,50,1,0.5,b\n30,9,9,0,c"
        (result,) = self.replay("cpu,gpu\n4,2", jobs, "--policy=fcfs")
        a, b, c = result.pop("queues")
        self.assertEqual(
            result,
            {
                **{"policy": "fcfs", "started": 3, "finished": 3, "too_large": 1, "evictions": 0},
                **{"mean_wait_seconds": 56.6667, "p99_wait_seconds": 90, "max_wait_seconds": 90},
                "mean_bounded_slowdown": round((1 + 9.5 + 2.6) / 3, 4),
                "span_seconds": 150,
                "mean_cpu_allocated_percent": round(100 * (400 + 55) / 600, 4),
                "mean_gpu_allocated_percent": round(100 * (200 + 27.5) / 300, 4),
                "mean_gpu_allocated_percent_during_arrivals": 100,
                "mean_gpu_fragmented_percent": round(100 * (1 * 5 + 1.5 * 45) / 2 / 300, 4),
            },
        )
        self.assertEqual((a["share_percent"], b["share_percent"]), (66.6667, 9.1667))
        self.assertEqual(
            c, {"queue": "c", "jobs": 1, "started": 0, "evictions": 0, "share_percent": 0}
        )

    def test_remainders_of_two_gpus_do_not_add_up(self):
        jobs = "submit,run,gpu,queue\n0,100,0.6,a\n0,200,0.6,b\n0,10,0.4,c\n0,10,0.5,d\n0,10,1,e"
        for policy in set(EVERY_POLICY) - {"fcfs", "volcano", "yunikorn"}:
            with self.subTest(policy):
                waits = self.waits("cpu,gpu\n4,2", jobs, policy)
                self.assertEqual(waits, {"a": 0, "b": 0, "c": 0, "d": 100, "e": 110})

    def test_a_job_that_names_a_gpu_model_runs_only_on_that_model(self):
        jobs = "submit,run,gpu,model,queue\n0,50,1,A,a\n0,50,1,A | C,b\n0,50,1,,c\n0,5,1,D,d"
        waits = self.waits("gpu,model\n1,A\n1,B", jobs, "kubernetes")
        self.assertEqual(waits, {"a": 0, "b": 50, "c": 0, "d": None})

    def test_backfilling_starts_only_jobs_that_cannot_delay_the_gang(self):
        jobs = """submit,run,limit,cpu,count,queue
                  0,100,100,3,2,running
                  1,10,10,3,2,gang
                  2,500,500,1,1,spare
                  3,90,90,1,1,short
                  4,500,500,1,2,long"""
        waits = self.waits("cpu,count\n4,2", jobs, "easy")
        self.assertEqual(waits, {"running": 0, "gang": 99, "spare": 0, "short": 0, "long": 106})
        waits = self.waits("cpu,count\n4,2", jobs.replace("1,10,10,3", "1,10,10,4"), "easy")
        self.assertEqual(waits, {"running": 0, "gang": 99, "spare": 108, "short": 0, "long": 106})

    def test_a_preempted_job_restarts_with_its_whole_gang(self):
        jobs = "submit,run,cpu,count,priority,queue\n0,100,2,2,0,low\n30,20,2,1,9,high"
        kubernetes, easy = self.replay("name,cpu\nn,4", jobs, *policies("kubernetes", "easy"))
        self.assertEqual(
            [kubernetes[key] for key in ("evictions", "span_seconds", "max_wait_seconds")],
            [1, 150, 20],
        )
        self.assertEqual(
            [easy[key] for key in ("evictions", "span_seconds", "max_wait_seconds")], [0, 120, 70]
        )

    def test_queues_limit_and_reclaim_as_they_are_configured(self):
        jobs = "submit,run,gpu,queue\n" + "0,1000,0.5,a\n" * 8 + "10,100,1,b\n" * 2
        nodes = [node("n", extra={GPU: "4"})]
        capped = nodes + [queue("a", capability={GPU: "1"}), queue("b")]
        self.assertEqual(self.waits(capped, jobs, "kubernetes"), {"a": 3000, "b": 0})
        fair = nodes + [queue(name, deserved={GPU: "2"}) for name in "ab"]
        config = self.save("v.json", volcano("enqueue, allocate, reclaim", "capacity"))
        guarantees = [{"name": name, "resources": {"guaranteed": {GPU: 2}}} for name in "ab"]
        delayed = self.save("y.json", yunikorn(*guarantees))
        for policy, wait in ((config, 0), (f"pack:{config}", 0), (delayed, 30)):
            with self.subTest(policy):
                (result,) = self.replay(fair, jobs, "--policy", policy)
                self.assertEqual((result["evictions"], result["finished"]), (4, 10))
                self.assertEqual(result["queues"][1]["max_wait_seconds"], wait)

    def test_jobs_that_never_end_do_not_keep_the_replay_running(self):
        jobs = "submit,run,cpu\n0,,4\n5,10,4"
        for result in self.replay("name,cpu\nn,4", jobs, *policies(*EVERY_POLICY)):
            self.assertEqual(
                (result["started"], result["finished"], result["span_seconds"]), (1, 0, 5)
            )

    def test_a_reservation_holds_a_specific_gpu(self):
        jobs = """submit,run,limit,gpu,queue
                  0,100,100,0.6,a
                  0,5000,5000,0.5,b
                  1,10,10,0.9,head
                  2,5000,5000,0.4,long"""
        for policy in ("fcfs", "easy", "pack"):
            self.assertEqual(self.waits("gpu\n2", jobs, policy)["head"], 99, policy)

    def test_a_job_that_never_starts_is_explained(self):
        files = (
            "--nodes",
            self.save("n", [node("n"), queue("a")]),
            "--trace",
            self.save("j", "name,submit,run,cpu,queue\nj,0,1,1,b"),
        )
        self.assertIn(
            "the first is j: ", note := answer("replay", *files, "--policy=volcano")["assumed"][0]
        )
        self.assertIn("queue b does not exist", note)

    def test_a_percentage_that_one_large_job_skips_is_still_reported(self):
        (result,) = self.replay("gpu,count\n8,2", "gpu\n8\n8\n8", "--policy=pack", "--fill=130")
        self.assertEqual(result["gpu_allocated_percent"], {"90": 90, "100": 100, "130": 100})

    def test_every_job_ends_and_no_run_depends_on_those_before_it(self):
        for seed in range(10):
            rng, lines = random.Random(seed), ["submit,run,limit,cpu,gpu,count,priority,queue"]
            for at in sorted(rng.choices(range(600), k=40)):
                size = (
                    rng.randint(1, 4),
                    rng.choice([0, 0.25, 0.5, 0.5, 0.7, 1, 2]),
                    rng.choice([1, 1, 2, 3]),
                )
                row = (
                    at,
                    rng.randint(1, 300),
                    rng.choice([100, 300]),
                    *size,
                    rng.choice([0, 0, 5]),
                    rng.choice("ab"),
                )
                lines.append(",".join(map(str, row)))
            inputs = "cpu,gpu\n8,2\n12,4\n4,1", "\n".join(lines)
            for flags in ([], ["--reserve-after=30s"], ["--fill=130", "--seed=1-2"]):
                twice = self.replay(*inputs, *flags, *policies(*EVERY_POLICY, *EVERY_POLICY[::-1]))
                self.assertEqual(twice, twice[::-1], (seed, flags))
                for result in twice if "--fill=130" not in flags else []:
                    self.assertEqual(
                        result["finished"] + result["too_large"],
                        40,
                        (seed, flags, result["policy"]),
                    )


class ReportTest(ReplayCase):
    def test_mistakes_name_their_cause(self):
        cases = [
            ([], "give the workload with --trace"),
            (EXAMPLE[:2], "give them with --nodes"),
            ([*EXAMPLE, "--policy=esay"], "did you mean easy?"),
            ([*EXAMPLE, "--policy=pack:"], "must be in a file"),
            ([*EXAMPLE, "--policy=easy:x"], "takes no configuration"),
            ([*EXAMPLE, "--policy=pack:nowhere.yaml"], "nowhere.yaml: No such file"),
            ([*EXAMPLE, "--seed=3"], "--seed needs --fill"),
            ([*EXAMPLE, "--fill=100", "--seed=5-3"], "a range like 42-51"),
            (
                [*EXAMPLE, "--fill=100", "--order", self.save("o", "0 1 2 3 4 5 5\n0")],
                "o:1: it must give each node its own rank",
            ),
            (
                [*EXAMPLE, "--fill=100", "--order", self.save("p", "0 1 2 3 4 5 6\n80")],
                "p:2: it must list",
            ),
            (["--trace", self.save("t.csv", "cpu,gpu\n1,1"), *EXAMPLE[2:]], "try --fill 130"),
            (
                ["--trace", self.save("c.csv", "name,cpu\na,1"), *EXAMPLE[2:], "--fill=9"],
                "no job asks for a GPU",
            ),
            (["--trace=-", "--nodes=-"], "only one file"),
        ]
        for arguments, expected in cases:
            with self.subTest(expected):
                done = run("replay", *arguments)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(expected, done.stderr)

    def test_the_folder_has_the_json_the_charts_and_the_page(self):
        for flags, charts in (
            ([], {"waits", "allocated"}),
            (["--fill=130"], {"refused", "allocated", "fragmented"}),
        ):
            out = self.folder / f"out{len(flags)}"
            result = answer("replay", *EXAMPLE, *flags, "--out", out)
            self.assertEqual(json.loads((out / "results.json").read_text()), result)
            self.assertEqual({file.stem for file in out.glob("*.svg")}, charts)
            for file in out.glob("*.svg"):
                self.assertEqual(len(ElementTree.parse(file).findall("{*}polyline")), 3)
            self.assertEqual(
                run("replay", *EXAMPLE, *flags, "-o", "html").stdout,
                (out / "report.html").read_text(),
            )

    def test_markup_in_names_is_escaped(self):
        files = (
            "--trace",
            self.save("<i>.csv", "submit,run,cpu,queue\n0,1,1,<b>\x1b[2J\n0,1,1,b"),
            *EXAMPLE[2:],
        )
        self.assertNotIn("\x1b", run("replay", *files).stdout)
        page = run("replay", *files, "-o", "html").stdout
        self.assertEqual(
            ("<b>" in page, "<i>" in page, "&#60;b&#62;" in page), (False, False, True)
        )

    def test_a_long_run_shows_progress_on_a_terminal(self):
        ours, theirs = pty.openpty()
        command = [
            PROGRAM,
            "replay",
            *EXAMPLE,
            "--fill=1000",
            "--seed=1-1000",
            *policies(*["pack-learning"] * 50),
        ]
        with subprocess.Popen(command, stderr=theirs, env={"TERM": "xterm"}) as process:
            os.close(theirs)
            with open(ours, "rb", buffering=0) as screen:
                shown = b""
                while b"%" not in shown:
                    shown += screen.read(4096)
            process.kill()
        self.assertRegex(shown.decode(), r"Replaying pack-learning \(\d+ of 50\): \d+%")
