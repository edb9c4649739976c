"""Runs the script of docs/pipeline.md word for word, with the real Helm and a real API server."""

import json
import os
import re
import subprocess
from pathlib import Path

from kube.translate.test_hooks import ROBOT, hook, job
from support import PROGRAM, ROOT, Case, run
from support.kube import READY, ZONE, core, deployment, make, node, pod_spec, with_metadata
from support.kube import zone_spread
from support.peers import control_plane, helm_folder
from control_plane import ApiError, wait_for

SCRIPT = re.search(
    r"^set -eu$.*?^exit .*?$", (ROOT / "docs" / "pipeline.md").read_text(), re.M | re.S
)
SPREAD = {"topologySpreadConstraints": zone_spread("web", nodeTaintsPolicy="Honor")}


def mounts(secret):
    return {"volumes": [{"name": "v", "secret": {"secretName": secret}}]}


def web(cpu="1", checksum="checksum/secret", **spec):
    made = deployment(
        pod_spec(cpu, serviceAccountName="robot", **mounts("old"), **spec), replicas=3
    )
    made["spec"]["template"]["metadata"]["annotations"] = {checksum: "0a1b"} if checksum else {}
    return made


class PipelineTest(Case):
    def setUp(self):
        super().setUp()
        self.plane = plane = control_plane()
        plane.disabled_admission.remove("ServiceAccount")
        self.using(plane)
        plane.start_scheduler({})
        plane.start_controllers("deployment", "replicaset")
        plane.create_all([node(name, "4", {ZONE: f"zone-{name}"}) for name in "abc"])
        plane.create(make("Namespace", "shop"))
        plane.create(make("ServiceAccount", "default", "shop"))
        plane.kubectl("apply", "-f", str(ROOT / "deploy" / "pipeline.yaml"))
        token = plane.kubectl("create", "token", "stowplan-pipeline", "-n", "kube-system")
        self.role = plane.write_kubeconfig(self.folder / "ci", {"token": token.strip()})
        wait_for("the role", lambda: run("top", "--kubeconfig", self.role).returncode == 0)
        self.save("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        self.save("production.yaml", "{}")

    def shell(self, script, kubeconfig):
        path = f"{Path(PROGRAM).parent}:{helm_folder()}:{self.plane.peers}:{os.environ['PATH']}"
        env = {"PATH": path, "HOME": str(self.folder), "KUBECONFIG": str(kubeconfig)}
        return subprocess.run(["sh", "-c", script], env=env, cwd=self.folder, capture_output=True)

    def gate(self, *objects, condition="true"):
        """Writes the chart, whose last object has the condition. Returns the script's status."""
        texts = [json.dumps(with_metadata(each, namespace="shop"), indent=1) for each in objects]
        texts[-1] = "{{ if %s }}\n%s\n{{ end }}" % (condition, texts[-1])
        self.save("chart/templates/all.yaml", "\n---\n".join(texts))
        (self.folder / "zones.xml").unlink(missing_ok=True)
        done = self.shell(SCRIPT[0], self.role)
        self.assertEqual(done.stderr, b"")
        self.assertIn("<testcase", self.report("zones.xml"))
        return done.returncode

    def report(self, name="place.md"):
        return (self.folder / name).read_text()

    def deploy(self):
        done = self.shell("helm upgrade --install shop ./chart -n shop", self.plane.kubeconfig)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_an_install_and_its_upgrades(self):
        base = ROBOT, core("Secret", "old")
        too_large = deployment(pod_spec("5"), "large")
        self.assertEqual(self.gate(*base, web(nodeSelector={ZONE: "zone-a"})), 1)
        self.assertIn("<failure", self.report("zones.xml"))
        self.assertEqual(
            self.gate(*base, web(**SPREAD), too_large, condition=".Release.IsUpgrade"), 0
        )
        self.deploy()
        wait_for("pods", lambda: sum("nodeName" in p["spec"] for p in self.plane.items("Pod")) == 3)
        for each in self.plane.items("Pod"):
            self.plane.set_status(each, READY)

        chart = *base, web(image="app:2", **SPREAD)
        real = 'and .Release.IsUpgrade (eq .Capabilities.KubeVersion.Minor "34")'
        real += ' (.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget")'
        self.assertEqual(self.gate(*chart, too_large, condition=real), 1)
        self.assertIn("release.yaml:", self.report())
        self.assertEqual(self.gate(*chart, hook(job(**mounts("old")), "pre-upgrade")), 0)
        needs_new = core("Secret", "new"), hook(job(**mounts("new")), "pre-upgrade")
        self.assertEqual(self.gate(*chart, *needs_new), 3)
        self.assertEqual(self.gate(ROBOT, web(checksum=None, **SPREAD)), 3)
        self.assertIn("loses a checksum", self.report())

        self.assertEqual(self.gate(*chart[1:]), 1)
        self.assertIn("Helm deletes", self.report())
        self.deploy()
        with self.assertRaisesRegex(ApiError, "not found"):
            self.plane.kubectl("get", "serviceaccount", "robot", "-n", "shop")
