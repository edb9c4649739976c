"""Tests that input beyond each limit of docs/limits.md is refused, in bounded memory and CPU time.
"""

import gzip
import subprocess

from support import IS_SANITIZED, PROGRAM, ROOT, Case, batch, nomad
from support.kube import node, pod, workload

JOBS = "submit,run,gpu,count\n"


class LimitsTest(Case):
    def assert_refused(self, cause, content, *words, megabytes=100):
        """Asserts that the command refuses `content`, whose path becomes its last argument."""
        caps = f"ulimit -t 10 -v {megabytes * 1000};"
        if IS_SANITIZED:
            caps = ""
        command = [
            "bash",
            "-c",
            caps + 'exec "$@"',
            "bash",
            PROGRAM,
            *words,
            self.save("input", content),
        ]
        done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT / "examples")
        with self.subTest(cause):
            self.assertEqual((done.returncode, done.stdout[:200]), (2, ""), done.stderr)
            self.assertIn(cause, done.stderr)

    def test_limits_on_documents(self):
        levels = "".join(f"l{i + 1}: &l{i + 1} [{', '.join([f'*l{i}'] * 9)}]\n" for i in range(30))
        for cause, text in (
            ("aliases expand", "l0: &l0 x\n" + levels),
            (
                "aliases expand to",
                f"a: &a {'x' * 100000}\nitems:\n" + "- {kind: Secret, x: *a}\n" * 5000,
            ),
            ("nested more than 200 deep", "a: " + "[" * 1000000),
            ("nested more than 200 deep", '{"data": ' + "[" * 1000000),
            ("larger than 16 MiB", '{"data": "' + "x" * (40 << 20) + '"}'),
            ("larger than 16 MiB", "data: " + "x" * (40 << 20)),
            ("more than 1000000 values", '{"value": [' + "0," * 3000000 + "0]}"),
        ):
            self.assert_refused(cause, text, "place", "-c")

    def test_limits_on_kubernetes_objects(self):
        many = {f"a.b/r{i}": "1" for i in range(2000)}
        self.assert_refused("more than 1024 kinds of resource", node("n", extra=many), "top", "-c")
        self.assert_refused("overflows 64 bits", pod("p", "1e16"), "top", "-c")
        place = "place", "-c", "cluster.yaml"
        self.assert_refused(
            "more than 1000000 pods", workload("Deployment", "big", 2000000000), *place, "-f"
        )
        scored = {
            "type": "LeastAllocated",
            "resources": [{"name": name} for name in list(many)[:17]],
        }
        fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": scored}}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"pluginConfig": [fit]}],
        }
        self.assert_refused("more than 16 resources", config, *place, "--config")
        types = {"types": [{"name": f"t{i}", "like": "n1"} for i in range(33)]}
        self.assert_refused(
            "more than 32 types", types, "size", "-c", "cluster.yaml", "--node-types"
        )

    def test_limits_on_queues(self):
        deep = {"name": "q"}
        for _ in range(31):
            deep = {"name": "q", "queues": [deep]}
        self.assert_refused(
            "more than 31 deep", batch.yunikorn(deep), "top", "-c", "cluster.yaml", "--config"
        )
        self.assert_refused("65535", batch.queue("q", weight=65536), "top", "-c")

    def test_limits_on_nomad_objects(self):
        place = "place", "-c", "nomad", "-f"
        self.assert_refused("more than 50000", nomad.job("j", nomad.group(count=50001)), *place)
        tasks = [nomad.task(f"t{i}") for i in range(1001)]
        self.assert_refused(
            "more than 1000 tasks", nomad.job("j", nomad.group(Tasks=tasks)), *place
        )
        crowded = nomad.node("n", resources={"Devices": [nomad.devices("t4", 4097)]})
        self.assert_refused("more than 4096 devices", crowded, "top", "-c")

    def test_limits_on_traces(self):
        trace = "replay", "--nodes", "trace/nodes.csv", "--trace"
        nodes = "replay", "--trace", "trace/jobs.csv", "--nodes"
        self.assert_refused("100000", JOBS + "0,1,1,100001", *trace)
        self.assert_refused("up to 10000000 tasks", JOBS + "0,1,1,100000\n" * 101, *trace)
        self.assert_refused("1000000", "gpu,count\n1,1000001", *nodes)
        self.assert_refused("over 64 GPUs", "gpu\n65", *nodes)
        self.assert_refused(
            "1000", JOBS + "0,1,1,1", "replay", "--fill=100", "--seed=1-1001", *trace[1:]
        )
        large = self.save("nodes.csv", "gpu,count\n64,200")
        self.assert_refused(
            "10000000", JOBS + "0,1,0.001,1", "replay", "--fill=100", "--nodes", large, "--trace"
        )
        rows = gzip.compress(b"0,1,1,1\n" * (1 << 20))
        self.assert_refused(
            "1024 MiB", gzip.compress(JOBS.encode()) + rows * 129, *trace, megabytes=2500
        )

    def test_limits_on_benchmark_scenarios(self):
        def scenario(suite, **case):
            return {"format": 1, "suite": suite, "cases": [{"name": "x", **case}]}

        sweep = [{axis: list(range(1, 100))} for axis in ("a", "b", "c")]
        self.assert_refused(
            "more than 1,000 cases", scenario("kubernetes", nodes=1, pods=1, sweep=sweep), "bench"
        )
        self.assert_refused("200000", scenario("kubernetes", nodes=200001, pods=1), "bench")
        self.assert_refused("4000000", scenario("scale", nodes=4000001), "bench")
