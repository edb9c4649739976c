"""Tests the profile `pack` in offline questions: its node scores and its order of pods."""

from support import Case, answer, placed
from support.batch import GPU, at, job_in, queue, timestamp_at, volcano
from support.kube import node, pod, pod_spec, workload

PACK = ["--profile", "pack"]


def gpus(name, count, cpu="1", **spec):
    return pod(name, cpu, requests={GPU: str(count)}, **spec)


def started(seconds, obj):
    return at(seconds, {**obj, "status": {"phase": "Running", "startTime": timestamp_at(seconds)}})


class ScoreTest(Case):
    def test_pack_keeps_whole_nodes_for_large_pods(self):
        cluster = [node(name, "32", extra={GPU: "8"}) for name in "ab"]
        cluster += [at(i, gpus(f"small-{i}", 1)) for i in range(6)] + [at(9, gpus("large", 8))]
        spread = self.place(cluster)
        self.assertEqual((spread["verdict"], spread["order_dependent"]), ("unknown", True))
        self.assertEqual(self.place(cluster, flags=PACK)["verdict"], "yes")

    def test_pack_leaves_the_cpu_that_gpu_pods_need(self):
        cluster = [node("a", "8", extra={GPU: "2"}), node("b", "32"), at(0, pod("etl", "6"))]
        cluster += [at(1, gpus(f"train-{i}", 1, "4")) for i in range(2)]
        self.assertEqual(placed(self.place(cluster, flags=PACK))["default/etl"], "b")

    def test_a_pod_with_no_gpu_avoids_the_only_node_for_a_large_pod(self):
        cluster = [node("a", "96", extra={GPU: "8"})]
        cluster += [node(f"b{i}", "16", extra={GPU: "1"}) for i in range(8)]
        cluster += [at(0, pod("etl", "10")), at(1, gpus("large", 8, "90"))]
        cluster += [at(2, gpus(f"small-{i}", 1)) for i in range(8)]
        self.assertEqual(self.place(cluster, flags=PACK)["verdict"], "yes")

    def test_pack_avoids_a_gpu_model_that_other_pods_require(self):
        cluster = [node(name, labels={"model": name}, extra={"amd.com/gpu": "1"}) for name in "ab"]
        asks = {"requests": {"amd.com/gpu": "1"}}
        bound = workload("Job", "bound", template=pod_spec(nodeSelector={"model": "a"}, **asks))
        result = self.place([*cluster, pod("any", **asks)], [bound], flags=PACK)
        self.assertEqual(placed(result), {"default/any": "b", "default/bound-0": "a"})

    def test_with_no_gpus_pack_fills_one_node_first(self):
        result = self.place([node("a"), node("b")], [workload("Deployment", "w", 4)], flags=PACK)
        self.assertEqual(set(placed(result).values()), {"a"})

    def test_why_shows_the_pack_score(self):
        flags = self.inputs([node("a"), node("b"), pod("there", nodeName="b"), pod("p")])
        best, other = answer("why", "p", *flags, *PACK)["nodes"]
        self.assertEqual(best["node"], "b")
        self.assertGreater(best["scores"]["Pack"], other["scores"]["Pack"])

    def test_pack_obeys_the_queues_of_a_configuration(self):
        config = self.save("volcano.json", volcano("enqueue, allocate", "capacity", "nodeorder"))
        cluster = [node("a"), node("b"), queue("q", capability={"cpu": "3"}), *job_in("q", "j", 5)]
        result = self.place(cluster, flags=[*PACK, "--config", config])
        self.assertEqual(list(placed(result).values()), ["a"] * 3)


class OrderTest(Case):
    def test_the_shortest_job_goes_first_until_another_has_waited_too_long(self):
        cluster = [node("n"), at(0, pod("long", "4", activeDeadlineSeconds=1000))]
        cluster += [at(10, pod("short", "4", activeDeadlineSeconds=60))]
        for now, first in ((800, "short"), (801, "long")):
            result = self.place(cluster, flags=[*PACK, "--now", timestamp_at(now)])
            self.assertEqual(list(placed(result)), [f"default/{first}"])

    def test_only_pods_that_end_in_time_are_backfilled_ahead_of_a_waiting_pod(self):
        cluster = [
            node("n"),
            started(0, pod("running", "2", nodeName="n", activeDeadlineSeconds=100)),
            at(10, pod("wide", "4", activeDeadlineSeconds=20)),
            at(10, pod("brief", "1", activeDeadlineSeconds=90)),
            at(10, pod("slow", "1", activeDeadlineSeconds=91)),
        ]
        result = self.place(cluster, flags=PACK)
        self.assertEqual(list(placed(result)), ["default/brief"])
        self.assertIn(
            f"reserved for default/wide from {timestamp_at(100)}", result["unplaced"][0]["hints"][0]
        )
