"""Tests the row of TrainJob. The upstream paths are in pkg/runtime of kubeflow/trainer."""

from support import doubts
from support.kube import node, pod, workload
from support.operators import OperatorCase, custom, owned_by_custom

VERSION = "trainer.kubeflow.org/v1alpha1"


def part(name="node", step="trainer", cpu="1", **more):
    container = {"name": "node", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": step} if step else {}
    pods = {"template": {"spec": {"containers": [container]}}}
    return {"name": name, "template": {"metadata": {"labels": labels}, "spec": pods}, **more}


def runtime(*parts, kind="ClusterTrainingRuntime", gang=None, **policy):
    template = {"spec": {"replicatedJobs": list(parts or [part()])}}
    return custom(VERSION, kind, "torch", template=template, mlPolicy=policy, podGroupPolicy=gang)


def train(kind=None, more=None, **trainer):
    reference = {"name": "torch", "kind": kind}
    return custom(VERSION, "TrainJob", "t", runtimeRef=reference, trainer=trainer, **(more or {}))


class TrainJobTest(OperatorCase):
    def test_the_job_or_else_the_runtime_gives_the_count(self):
        # newRuntimeInfo in core/trainingruntime.go, and framework/plugins/plainml.
        self.assertEqual(len(self.pods([runtime(numNodes=2), train()])), 2)
        dump = [node("a"), runtime(kind="TrainingRuntime", numNodes=2)]
        pods = self.pods([train("TrainingRuntime", numNodes=3)], dump)
        self.assertEqual(sorted(pods), ["t-node-0-0", "t-node-0-1", "t-node-0-2"])
        self.assertEqual(list(doubts(self.place(dump, [train()]))), ["TrainJob default/t"])

    def test_resources_per_node_are_the_larger_of_merging_and_replacing(self):
        for millicores, resources in [
            (6000, {"requests": {"cpu": "3"}}),
            (8000, {"limits": {"cpu": "4"}}),
            (2000, {"requests": {"memory": "0"}}),
        ]:
            self.assert_needs(
                [runtime(), train(numNodes=2, resourcesPerNode=resources)], millicores
            )

    def test_resources_that_clash_with_the_runtimes_when_merged_give_doubt(self):
        large = runtime(part(cpu="3"), numNodes=1)
        for limit, verdict in [("2", "unknown"), ("3", "yes"), ("4", "yes")]:
            wanted = [large, train(resourcesPerNode={"limits": {"cpu": limit}})]
            self.assertEqual(self.outcome([node("a", "4")], wanted)[0], verdict)
        wanted = [large, train(resourcesPerNode={"limits": {"cpu": "2"}})]
        self.assertEqual(self.outcome([node("a", "2")], wanted)[1], 0)
        both = {"limits": {"cpu": "2"}, "requests": {"cpu": "2"}}
        self.assert_needs([large, train(resourcesPerNode=both)], 2000)

    def test_with_mpi_the_launcher_may_be_one_of_the_nodes(self):
        # EnforceMLPolicy in framework/plugins/mpi/mpi.go.
        parts = part("launcher"), part("node", None)
        wanted = train(numNodes=4, resourcesPerNode={"requests": {"cpu": "2"}})
        self.assert_needs([runtime(*parts, mpi={"runLauncherAsNode": True}), wanted], 8000)
        self.assertEqual(len(self.pods([runtime(*parts, mpi={}), wanted])), 5)

    def test_initializers_end_before_the_nodes_start(self):
        first = part("data", "dataset-initializer", "3")
        staged = runtime(first, part(dependsOn=[{"name": "data", "status": "Complete"}]))
        self.assert_needs([staged, train(numNodes=2)], 3000)
        self.assert_needs([staged, train(numNodes=5)], 5000)

    def test_each_versions_patches_constrain_the_pods(self):
        # mergeRuntimePatches in core/trainingruntime.go, and its forerunners.
        fields, targets = {"nodeSelector": {"pool": "gpu"}}, [{"name": "node"}]
        job = {"name": "node", "template": {"spec": {"template": {"spec": fields}}}}
        patch = {"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [job]}}}}
        dump = [node("a", "9"), node("b", "1", {"pool": "gpu"}), runtime()]
        for more in (
            {"runtimePatches": [patch]},
            {"podTemplateOverrides": [{"targetJobs": targets, "spec": fields}]},
            {"podSpecOverrides": [{"targetJobs": targets, **fields}]},
        ):
            self.assertEqual(self.pods([train(more=more)], dump), {"t-node-0-0": "b"})

    def test_a_pod_group_policy_makes_a_gang(self):
        # Build in framework/plugins/coscheduling and framework/plugins/volcano.
        for gang, placed in [(None, 4), ({"coscheduling": {}}, 0), ({"volcano": {}}, 0)]:
            wanted = [runtime(gang=gang), train(numNodes=5)]
            self.assertEqual(self.outcome([node("a")], wanted)[1], placed)

    def test_a_running_one_stays_and_its_job_replaces_a_pod(self):
        real = workload("Job", "t-node-0", completions=1, completionMode="Indexed")
        owned_by_custom(real, custom("jobset.x-k8s.io/v1alpha2", "JobSet", "t"))
        own = pod("t-node-0-0-x", owner=("Job", "t-node-0"), nodeName="a")
        dump = [node("a"), node("b"), real, own, runtime(), train()]
        self.assertEqual(self.outcome(dump, [runtime(part(cpu="2")), train()]), ("yes", 0, 0))
        self.assertEqual(self.outcome(dump, [train(numNodes=2)])[0], "unknown")
        self.assertEqual(self.ask("drain", dump, "a")["verdict"], "yes")

    def test_no_fix_patches_a_field_that_only_the_runtime_has(self):
        tainted = node("a", taints=[{"key": "gpu", "effect": "NoSchedule"}])
        result = self.why("trainjob/t", [tainted, runtime()], [train()])
        self.assertEqual(result["verdict"], "no")
        self.assertNotIn("/tolerations", str(result))
