"""Tests `snapshot` and `run` on a real API server that serves Kueue's kinds. Kueue itself does not
run: the test does what it would do."""

import json

from support import ROOT, answer, placed, run
from support.daemon_case import DaemonCase
from support.kube import condition_of, node, pod
from support.kueue import PREFIX, admitted, flavor, job, queue, waiting
from control_plane import wait_for

KINDS = {"ClusterQueue": False, "LocalQueue": True, "ResourceFlavor": False, "Workload": True}


def definition(kind, is_namespaced):
    """Returns a CustomResourceDefinition that serves only v1beta1, and keeps any field."""
    plural = kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{PREFIX[:-1]}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, only for a test"},
        },
        "spec": {
            "group": PREFIX[:-1],
            "scope": "Namespaced" if is_namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
        },
    }


class RealServerTest(DaemonCase):
    def apply(self, objects):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.plane.kubectl("create", "-f", "-", stdin=text.replace("/v1beta2", "/v1beta1"))

    def test_the_read_only_role_takes_a_snapshot_that_answers_as_the_cluster_does(self):
        self.apply([definition(*each) for each in KINDS.items()])
        self.plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        self.plane.kubectl("apply", "-f", str(ROOT / "deploy" / "pipeline.yaml"))
        self.plane.create_all([node("a", "8"), node("b", "8", {"pool": "b"})])
        workloads = [admitted("x", "q", 2)[1], waiting("w", "q", 2)[1]]
        workloads[1]["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["args"] = ["secret"]
        self.apply([flavor(nodeLabels={"pool": "b"}), *queue("q", 5), *workloads])
        token = self.plane.kubectl("create", "token", "stowplan-pipeline", "-n", "kube-system")
        role = self.plane.write_kubeconfig(self.folder / "ci", {"token": token.strip()})
        wait_for("the role", lambda: run("top", "--kubeconfig", role).returncode == 0)
        saved = run("snapshot", "--kubeconfig", role)
        self.assertEqual((saved.stderr, "secret" in saved.stdout), ("", False))
        for source in (["--kubeconfig", role], ["-c", self.save("saved.json", saved.stdout)]):
            self.assertEqual(
                placed(answer("place", *source)),
                {f"default/{pod}": "b" for pod in ("x-0", "w-0", "w-1")},
            )
            for pods, verdict in ((1, "yes"), (2, "no")):
                wanted = self.save("job.json", job("j", "q", pods))
                self.assertEqual(answer("place", *source, "-f", wanted)["verdict"], verdict)

    def test_run_binds_a_pod_only_once_both_of_kueues_gates_are_gone(self):
        self.start_leader()
        taint = {"key": "gpu", "effect": "NoSchedule"}
        self.plane.create_all([node("a", "8"), node("b", "2", {"pool": "b"}, taints=[taint])])
        gates = [{"name": PREFIX + "admission"}, {"name": PREFIX + "topology"}]
        self.plane.create(
            gated := pod(
                "p",
                labels={PREFIX + "queue-name": "q"},
                schedulingGates=gates,
                schedulerName="stowplan",
            )
        )
        tolerations = [*self.plane.get(gated)["spec"].get("tolerations", []), taint]
        admission = {"nodeSelector": {"pool": "b"}, "tolerations": tolerations}
        self.plane.patch(gated, spec={**admission, "schedulingGates": gates[1:]})
        self.plane.create(later := pod("later", schedulerName="stowplan"))
        self.assertEqual(self.node_of(later), "a")
        self.assertEqual(condition_of(self.plane.get(gated))["reason"], "SchedulingGated")
        self.plane.patch(gated, spec={"schedulingGates": None})
        self.assertEqual(self.node_of(gated), "b")
