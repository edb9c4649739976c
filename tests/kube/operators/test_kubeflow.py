"""Tests the rows of Kubeflow's jobs. The upstream paths are in kubeflow/trainer at v1.9.3, and
for MPIJob v2beta1 in kubeflow/mpi-operator."""

import copy

from support import doubts
from support.kube import HOST, REQUIRED, node, pod, pod_spec, quota
from support.operators import OperatorCase, custom, owned_by_custom

PREFIX = "training.kubeflow.org/"
FIELDS = {
    "PyTorchJob": "pytorch",
    "TFJob": "tf",
    "XGBoostJob": "xgb",
    "JAXJob": "jax",
    "PaddleJob": "paddle",
    "MPIJob": "mpi",
}
FRAMEWORKS = [kind for kind in FIELDS if kind != "MPIJob"]


def role(replicas=None, spec=None, **more):
    return {"replicas": replicas, "template": {"spec": spec or pod_spec()}, **more}


def job(kind, version="v1", run=None, **roles):
    """Returns a job whose first containers have the name that its operator requires."""
    roles = copy.deepcopy(roles)
    for each in roles.values():
        main = {"tf": "tensorflow", "xgb": "xgboost"}.get(FIELDS[kind], FIELDS[kind])
        each["template"]["spec"]["containers"][0]["name"] = main
    spec = {FIELDS[kind] + "ReplicaSpecs": roles, "runPolicy": run}
    return custom("kubeflow.org/" + version, kind, "train", **spec)


def mpi(worker, run=None):
    return job("MPIJob", "v2beta1", run, Launcher=role(), Worker=worker)


def worker_of(owner, where):
    labels = {"job-name": "train", "replica-type": "worker", "job-role": "worker"}
    labels["operator-name"] = owner["kind"].lower() + "-controller"
    if owner["apiVersion"].endswith("v2beta1"):
        labels["operator-name"] = "mpi-operator"
    labels = {PREFIX + key: value for key, value in labels.items()}
    return owned_by_custom(pod("train-worker-0", labels=labels, nodeName=where), owner)


def apart(label):
    selector = {"matchLabels": {PREFIX + "job-name": "train", PREFIX + label: "worker"}}
    term = {"topologyKey": HOST, "labelSelector": selector}
    return pod_spec(affinity={"podAntiAffinity": {REQUIRED: [term]}})


class KubeflowTest(OperatorCase):
    def test_headroom_checks_the_most_elastic_workers(self):
        for most, verdict in [(4, "yes"), (5, "no")]:
            wanted = job("PyTorchJob", Worker=role(1))
            policy = {"minReplicas": 1, "maxReplicas": most, "metrics": [{"type": "Resource"}]}
            wanted["spec"]["elasticPolicy"] = policy
            result = self.ask("headroom", [node("a", "4")], proposal=[wanted])
            self.assertEqual(result["verdict"], verdict)

    def test_each_role_has_numbered_pods(self):
        # ReconcilePods in pkg/controller.v1/common/pod.go.
        for kind in FRAMEWORKS:
            master = {"Master": role(1, pod_spec(None))} if kind == "XGBoostJob" else {}
            wanted = [job(kind, Worker=role(2, pod_spec("2")), **master)]
            self.assertEqual(sorted(self.pods(wanted))[-2:], ["train-worker-0", "train-worker-1"])
            self.assert_needs(wanted, 4000)
        wanted = [job("TFJob", Chief=role(), PS=role(1), Worker=role(0))]
        self.assertEqual(sorted(self.pods(wanted)), ["train-chief-0", "train-ps-0"])

    def test_pytorch_workers_wait_for_a_master_in_an_init_container(self):
        # setInitContainer in pkg/controller.v1/pytorch/initcontainer.go.
        small = role(2, pod_spec("10m"))
        self.assert_needs([job("PyTorchJob", Master=role(1), Worker=small)], 1100, 20)
        self.assert_needs([job("PyTorchJob", Worker=small)], 20)

    def test_constraints_see_the_operators_labels(self):
        # createNewPod in pkg/controller.v1/common/pod.go.
        for kind in FRAMEWORKS:
            wanted = [job(kind, Worker=role(3, apart("replica-type")))]
            self.assertEqual(self.outcome([node("a"), node("b")], wanted), ("no", 2, 0))
        wanted = [mpi(role(3, apart("job-role")))]
        self.assertEqual(self.outcome([node("a"), node("b")], wanted), ("no", 3, 0))

    def test_each_pod_has_a_service(self):
        # ReconcileServices in pkg/controller.v1/common/service.go.
        dump = [node("a"), quota({"services": "2"}, {"services": "0"})]
        for count, verdict in [(2, "yes"), (3, "no")]:
            self.assertEqual(self.outcome(dump, [job("TFJob", Worker=role(count))])[0], verdict)

    def test_a_scheduling_policy_makes_a_gang(self):
        # ReconcileJobs in pkg/controller.v1/common/job.go, and pkg/controller/podgroup.go.
        for policy, placed in [(None, 4), ({}, 0), ({"minAvailable": 3}, 4), ({"queue": "q"}, 0)]:
            run = {"schedulingPolicy": policy}
            wanted = [job(kind, run=run, Worker=role(5)) for kind in FRAMEWORKS]
            for each in (*wanted, mpi(role(4), run)):
                self.assertEqual(self.outcome([node("a")], [each])[1], placed, each)

    def test_running_pods_keep_their_template(self):
        newer = role(2, pod_spec(image="app:2"))
        for wanted, placed in [(job("JAXJob", Worker=newer), 1), (mpi(newer), 2)]:
            dump = [node("a"), worker_of(wanted, "a")]
            self.assertEqual(self.outcome(dump, [wanted]), ("yes", placed, 0))

    def test_the_restart_policy_decides_whether_the_job_survives_a_drain(self):
        # ReconcilePods, and each framework's defaults in pkg/apis/kubeflow.org/v1.
        for verdict, owner in [
            ("yes", job("PyTorchJob", Worker=role())),
            ("yes", job("PaddleJob", Worker=role())),
            ("no", job("PyTorchJob", Worker=role(restartPolicy="Never"))),
            ("no", job("TFJob", Worker=role())),
            ("no", job("JAXJob", Worker=role())),
            ("no", job("XGBoostJob", Worker=role())),
            ("yes", job("TFJob", Worker=role(restartPolicy="ExitCode"))),
            ("no", job("MPIJob", Launcher=role(), Worker=role(1))),
            ("yes", mpi(role(1))),
            ("no", mpi(role(1), {"backoffLimit": 0})),
        ]:
            with self.subTest(owner):
                dump = [node("a"), node("b"), worker_of(owner, "a"), owner]
                self.assertEqual(self.ask("drain", dump, "a")["verdict"], verdict)
                self.assertEqual(self.ask("lose", dump, "a")["verdict"], "no")
        absent = [node("a"), node("b"), worker_of(job("TFJob"), "a")]
        self.assertEqual(self.ask("drain", absent, "a")["verdict"], "unknown")

    def test_an_mpi_job_has_a_launcher_and_workers(self):
        # newLauncherJob and newWorker in pkg/controller/mpi_job_controller.go.
        names = ["train-launcher-0", "train-worker-0", "train-worker-1"]
        self.assertEqual(sorted(self.pods([mpi(role(2))])), names)
        self.assert_needs([mpi(role(2, pod_spec("3")))], 7000)
        self.assertEqual(self.outcome([node("a")], [mpi(role(0))])[0], "no")

    def test_the_older_launcher_has_an_init_container_that_needs_disk(self):
        # newLauncher in pkg/controller.v1/mpi/mpijob_controller.go.
        wanted = [job("MPIJob", Launcher=role(), Worker=role(2))]
        for disk, outcome in [("5Gi", ("yes", 3, 0)), ("4Gi", ("no", 2, 0))]:
            only = node("a", extra={"ephemeral-storage": disk})
            self.assertEqual(self.outcome([only], wanted), outcome)

    def test_a_job_that_does_not_run_here_gives_cannot_tell(self):
        for run in ({"suspend": True}, {"managedBy": "kueue.x-k8s.io/multikueue"}):
            result = self.place([node("a")], [job("TFJob", run=run, Worker=role())])
            self.assertEqual(list(doubts(result)), ["TFJob default/train"])
