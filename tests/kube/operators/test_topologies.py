"""Tests the network topologies of operators' jobs, under Kueue and under Volcano."""

import collections

from kube.kueue.test_domains import NET, hosts
from kube.operators import test_kubeflow as kubeflow
from kube.operators import test_kubeflow_trainer as trainer
from kube.operators import test_kuberay as kuberay
from kube.operators.test_spark_operator import spark
from support import answer, placed
from support.batch import network, rack_of, volcano
from support.batch import queue as volcano_queue
from support.kube import pod_spec, with_metadata
from support.kueue import PREFIX, KueueCase, queue
from support.operators import OperatorCase

IN_ONE_RACK = {PREFIX + "podset-required-topology": "rack"}


def noted(holder, notes):
    """Gives annotations to the holder's pod template, and returns the holder."""
    holder["template"]["metadata"] = {"annotations": notes}
    return holder


def ray_layout(count, notes):
    return kuberay.layout(noted(kuberay.workers(count), notes))


def train_job(count, notes):
    part = trainer.part()
    noted(part["template"]["spec"], notes)
    return [trainer.runtime(part, numNodes=count), trainer.train()]


def patched_train_job(count, notes):
    part = {"name": "node", "template": {"spec": noted({"template": {}}, notes)}}
    patch = {"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [part]}}}}
    return [trainer.runtime(numNodes=count), trainer.train(more={"runtimePatches": [patch]})]


def kubeflow_job(kind, first):
    def make(count, notes):
        roles = {first: kubeflow.role(1), "Worker": noted(kubeflow.role(count), notes)}
        return [kubeflow.job(kind, "v2beta1" if kind == "MPIJob" else "v1", **roles)]

    return make


# Each makes a job with `count` pods of 1 CPU that have the annotations. Their names have the word.
JOBS = {
    "RayCluster": ("small", lambda *a: [kuberay.ray("RayCluster", **ray_layout(*a))]),
    "RayJob": (
        "small",
        lambda *a: [
            kuberay.ray(
                "RayJob",
                entrypoint="x",
                shutdownAfterJobFinishes=True,
                rayClusterSpec=ray_layout(*a),
            )
        ],
    ),
    "PyTorchJob": ("worker", kubeflow_job("PyTorchJob", "Master")),
    "TFJob": ("worker", kubeflow_job("TFJob", "Chief")),
    "MPIJob": ("worker", kubeflow_job("MPIJob", "Launcher")),
    "TrainJob": ("node", train_job),
    "patched TrainJob": ("node", patched_train_job),
    "SparkApplication": (
        "exec",
        lambda count, notes: [spark(executor={"instances": count, "annotations": notes})],
    ),
    "SparkApplication with a template": (
        "exec",
        lambda count, notes: [spark(executor=noted({"instances": count, "template": {}}, notes))],
    ),
}


class KueueTest(KueueCase):
    def submit(self, objects, nodes):
        queued = queue("q", {"net": 99})
        group = queued[0]["spec"]["resourceGroups"][0]
        group["coveredResources"].append("memory")
        group["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": "1Ti"})
        labelled = with_metadata(objects[-1], labels={PREFIX + "queue-name": "q"})
        return self.admit(NET + queued, [*objects[:-1], labelled], nodes)

    def test_the_annotated_pods_get_one_rack(self):
        nodes = hosts(ax1=3, ay1=2, ay2=2, ay3=2, bx1=3, by1=3)
        for name, (word, make) in JOBS.items():
            with self.subTest(name):
                result = self.submit(make(4, IN_ONE_RACK), nodes)
                found = [at[:2] for task, at in placed(result).items() if word in task]
                self.assertEqual((result["verdict"], found), ("yes", ["ay"] * 4), result)
                result = self.submit(make(7, IN_ONE_RACK), nodes)
                self.assertEqual((result["verdict"], result["placed"]), ("no", []), result)

    def test_slices_get_one_rack_each(self):
        notes = {"slice-required-topology": "rack", "slice-size": "2"}
        notes = {f"{PREFIX}podset-{key}": value for key, value in notes.items()}
        for name, (word, make) in JOBS.items():
            with self.subTest(name):
                result = self.submit(make(4, notes), hosts(ax1=3, ay1=3, az1=1, bx1=1, by1=1))
                found = collections.Counter(
                    at for task, at in placed(result).items() if word in task
                )
                self.assertEqual((result["verdict"], found), ("yes", {"ax1": 2, "ay1": 2}), result)

    def test_a_launcher_shares_the_domain_of_its_workers(self):
        notes = {**IN_ONE_RACK, PREFIX + "podset-group-name": "all"}
        roles = {"Launcher": kubeflow.role(1), "Worker": kubeflow.role(3)}
        wanted = kubeflow.job("MPIJob", "v2beta1", **{k: noted(v, notes) for k, v in roles.items()})
        result = self.submit([wanted], hosts(ax1=3, ay1=2, ay2=2, bx1=1))
        self.assertEqual([at[:2] for at in placed(result).values()], ["ay"] * 4)


class VolcanoTest(OperatorCase):
    def check(self, make):
        """`make` returns a job of three pods of 4 CPUs, given its highest tier."""
        config = self.save("v.conf", volcano("enqueue, allocate", "network-topology-aware"))
        for racks, tier, wanted in [
            ({"a1": 2, "b1": 3}, 1, {"b1"}),
            ({"a1": 2, "a2": 2, "b1": 2}, 1, set()),
            ({"a1": 2, "a2": 2, "b1": 2}, 2, {"a1", "a2"}),
        ]:
            inputs = self.inputs([volcano_queue("default"), *network(**racks)], make(tier))
            result = answer("place", *inputs, "--config", config)
            found = {rack_of(at) for at in placed(result).values()}
            self.assertEqual(
                (result["verdict"], found), ("yes" if wanted else "no", wanted), result
            )

    def test_ray_takes_its_topology_from_labels(self):
        # createPodGroup in ray-operator/controllers/ray/batchscheduler/volcano.
        def make(tier):
            labels = {
                "volcano.sh/queue-name": "default",
                "volcano.sh/network-topology-mode": "hard",
            }
            labels["volcano.sh/network-topology-highest-tier-allowed"] = str(tier)
            made = kuberay.cluster(kuberay.workers(2, pod_spec("4")), head=pod_spec("4"))
            return [with_metadata(made, labels=labels)]

        self.check(make)

    def test_a_train_job_takes_its_topology_from_its_runtime(self):
        # Build in pkg/runtime/framework/plugins/volcano/volcano.go.
        def make(tier):
            gang = {"volcano": {"networkTopology": {"mode": "hard", "highestTierAllowed": tier}}}
            return [trainer.runtime(trainer.part(cpu="4"), gang=gang, numNodes=3), trainer.train()]

        self.check(make)
