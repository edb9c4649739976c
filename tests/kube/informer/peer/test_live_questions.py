"""Tests offline questions about a live cluster: against its dump and its snapshot, and with dry
runs.
"""

import json

from kube.whatif.peer.verdicts.webhook import INJECT, Webhook
from support import Case, answer, doubts, kinds_to_dump, run, unplaced
from support.kube import (
    READY,
    ZONE,
    deployment,
    make,
    namespace_enforcing,
    node,
    pod_spec,
    restricted_spec,
    workload,
)
from support.peers import control_plane
from control_plane import wait_for

NODES = [node(name, "4", {ZONE: f"zone-{name}"}) for name in "abc"]


class QuestionCase(Case):
    def setUp(self):
        super().setUp()
        self.plane = control_plane()
        self.plane.disabled_admission.remove("ServiceAccount")
        self.using(self.plane)
        self.webhook = self.using(Webhook(self.folder))
        self.live = "--kubeconfig", self.plane.kubeconfig
        self.plane.create_all([*NODES, make("ServiceAccount", "default", "default")])

    def inject(self):
        """Installs a webhook that injects a sidecar, and waits until the API server calls it."""
        self.plane.create(self.webhook.configuration("mesh", "label", "sidecar"))
        probe = json.dumps(
            make("Pod", "probe", "default", {INJECT: "true"}, spec=restricted_spec())
        )
        dry_run = "create", "--dry-run=server", "-o", "json", "-f", "-"
        wait_for("the webhook", lambda: "proxy" in self.plane.kubectl(*dry_run, stdin=probe))


def with_injection(obj):
    """Labels a workload's pods so that the webhook injects its sidecar."""
    obj["spec"]["template"]["metadata"]["labels"] = {
        **obj["spec"]["selector"]["matchLabels"],
        INJECT: "true",
    }
    return obj


class SourcesTest(QuestionCase):
    def bring_up(self):
        """Builds a cluster in which each answer depends on a field that a snapshot could easily
        omit.
        """
        self.inject()
        self.plane.start_scheduler({})
        self.plane.start_controllers(
            "deployment", "replicaset", "statefulset", "job", "disruption", "resourcequota"
        )
        self.plane.create_all(
            [
                make("ServiceAccount", "robot", "default"),
                make("ResourceQuota", "q", "default", spec={"hard": {"services.nodeports": "1"}}),
            ]
        )
        on = {name: {"nodeSelector": {ZONE: f"zone-{name}"}} for name in "abc"}
        self.plane.create_all(
            [
                with_injection(
                    deployment(restricted_spec(cpu="500m", serviceAccountName="robot"), replicas=3)
                ),
                deployment(pod_spec("100m"), "plain"),
                workload("StatefulSet", "db", 2, restricted_spec(cpu="100m"), serviceName="db"),
                workload(
                    "Job",
                    "render",
                    template=restricted_spec(cpu="100m", **on["c"]),
                    podReplacementPolicy="Failed",
                ),
                make(
                    "PodDisruptionBudget",
                    "render",
                    "default",
                    spec={"maxUnavailable": 1, "selector": {"matchLabels": {"app": "render"}}},
                ),
            ]
        )

        def all_run():
            pods = [p for p in self.plane.items("Pod") if p["spec"].get("nodeName")]
            for waiting in (p for p in pods if p["status"]["phase"] != "Running"):
                self.plane.set_status(waiting, READY)
            return len(pods) == 7

        wait_for("the pods", all_run)
        wait_for("the quota", lambda: self.plane.items("ResourceQuota")[0]["status"].get("used"))
        self.plane.stop("kube-controller-manager")
        self.plane.create(
            make("Service", "door", "default", spec={"type": "NodePort", "ports": [{"port": 80}]})
        )
        self.plane.patch(
            namespace_enforcing("restricted"),
            metadata=namespace_enforcing("restricted")["metadata"],
        )

    def test_a_dump_the_live_cluster_and_its_snapshot_give_the_same_answers(self):
        self.bring_up()
        kinds = kinds_to_dump()
        sources = [
            ("-c", self.save(f"dump.{form}", self.plane.kubectl("get", kinds, "-A", "-o", form)))
            for form in ("json", "yaml")
        ]
        snapshot = "-c", self.save("snapshot.json", run("snapshot", *self.live).stdout)

        def proposing(name, *objects):
            return "-f", self.save(f"{name}.json", list(objects))

        large = with_injection(deployment(restricted_spec(cpu="3500m"), "large"))
        node_port_service = make(
            "Service", "second", spec={"type": "NodePort", "ports": [{"port": 80}]}
        )
        verdicts = set()
        for words in [
            ("place",),
            ("top",),
            ("why",),
            ("why", "db"),
            ("place", *proposing("large", large)),
            ("why", "large", *proposing("large", large)),
            ("size", *proposing("large", large)),
            ("place", *proposing("door", node_port_service)),
            (
                "place",
                *proposing(
                    "account", deployment(restricted_spec(serviceAccountName="nobody"), "new")
                ),
            ),
            (
                "place",
                *proposing(
                    "renamed",
                    workload("StatefulSet", "db", 2, restricted_spec(cpu="100m"), serviceName="x"),
                ),
            ),
            (
                "place",
                *proposing(
                    "same",
                    workload("StatefulSet", "db", 3, restricted_spec(cpu="100m"), serviceName="db"),
                ),
            ),
            *(("drain", name) for name in "abc"),
            ("drain", "--waves"),
            ("drain", "--consolidate"),
            ("lose", "--each", "node"),
            ("lose", "--each", "zone", "--deleted"),
            ("headroom",),
            ("headroom", "web"),
        ]:
            with self.subTest(words):
                words += ("--now", "2040-01-01T00:00:00Z")
                live = answer(*words, *self.live)
                verdicts.add(live.get("verdict"))
                self.assertEqual(answer(*words, *snapshot), live)
                # A dump cannot show that a kind with no objects was listed, and says so.
                for dump in sources:
                    # These nodes have no kubelets, so the dump does not show the version.
                    dumped = answer(*words, *dump, "--kubernetes-version=1.34")
                    self.assertEqual({**dumped, "assumed": live["assumed"]}, live)
        self.assertLessEqual({"yes", "no"}, verdicts)

    def test_the_advised_kubectl_command_shows_that_a_kind_has_no_objects(self):
        inputs = self.inputs(NODES, [deployment(pod_spec(runtimeClassName="vm"))])
        advice = answer("place", *inputs)["unknown"][0]["reason"].split("kubectl ")[1].split()
        more = self.save("more.json", self.plane.kubectl(*advice))
        self.assertEqual(answer("place", *inputs, "-c", more)["verdict"], "no")

    def test_a_list_that_is_refused_is_a_doubt_live_and_in_the_snapshot(self):
        rule = "create", "clusterrole", "look", "--verb=list", "--resource=pods,nodes"
        self.plane.kubectl(*rule)
        self.plane.kubectl(
            "create", "clusterrolebinding", "look", "--clusterrole=look", "--user=me"
        )
        limited_access = "--kubeconfig", self.plane.write_kubeconfig(
            self.folder / "narrow", {"token": self.plane.token, "as": "me"}
        )
        wait_for("the role", lambda: run("top", *limited_access).returncode == 0)
        saved = "-c", self.save("snapshot.json", run("snapshot", *limited_access).stdout)
        proposal = "-f", self.save("p.json", [deployment()])
        for source in limited_access, saved:
            self.assertEqual(
                doubts(answer("drain", "a", *source)), {"PodDisruptionBudgetList": "unlisted"}
            )
            open_lists = doubts(answer("place", *proposal, *source))
            self.assertIn("ResourceQuotaList", open_lists)
            self.assertNotIn("VerticalPodAutoscalerList", open_lists, "that kind is not installed")
        done = run("place", *proposal, *limited_access, "--server-dry-run")
        self.assertEqual(done.returncode, 2)
        self.assertIn('cannot create resource "pods"', done.stderr)


class DryRunTest(QuestionCase):
    def place_live(self, *proposal, flags=("--server-dry-run",)):
        return answer("place", *self.live, "-f", self.save("p.json", list(proposal)), *flags)

    def test_a_dry_run_calls_the_webhook_and_creates_nothing(self):
        self.inject()
        self.assertEqual(
            self.place_live(with_injection(deployment()), flags=())["verdict"], "unknown"
        )
        account = make("ServiceAccount", "robot")
        for cpu, verdict in ("3750m", "yes"), ("3751m", "no"):
            spec = pod_spec(cpu, serviceAccountName="robot")
            self.assertEqual(
                self.place_live(account, with_injection(deployment(spec)))["verdict"], verdict
            )
        self.assertEqual(self.plane.items("Pod"), [])

    def test_a_dry_run_finds_refusals_that_no_dump_shows(self):
        invalid = pod_spec()
        invalid["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        self.assertIn("Not found", unplaced(self.place_live(deployment(invalid)))["default/web-0"])
        claims = [{"metadata": {"name": "data"}, "spec": {"storageClassName": "any"}}]
        waits = make(
            "StorageClass", "any", provisioner="disk", volumeBindingMode="WaitForFirstConsumer"
        )
        database = workload("StatefulSet", "db", 1, invalid, volumeClaimTemplates=claims)
        self.assertEqual(self.place_live(waits, database)["verdict"], "yes")

    def test_a_namespace_that_the_proposal_creates_causes_no_refusal(self):
        home = make("Namespace", "new")
        inside = {**deployment(), "metadata": {"name": "web", "namespace": "new"}}
        self.assertEqual(self.place_live(home, inside)["verdict"], "yes")

    def test_no_dry_run_is_made_if_the_proposal_changes_admission(self):
        self.plane.create(self.webhook.configuration("mesh", "namespace", "sidecar"))
        labelled = make("Namespace", "default", labels={INJECT: "true"})
        self.assertEqual(self.place_live(labelled, deployment())["verdict"], "unknown")

    def test_a_dry_run_needs_a_live_cluster(self):
        self.assertIn(
            "needs a live cluster", run("place", *self.inputs(NODES), "--server-dry-run").stderr
        )
