"""Tests doubts: what the input leaves open gives "cannot tell", and --assume accepts it by name."""

from support import DrainCase, answer, doubts, run
from support.kube import (
    core,
    deployment,
    make,
    node,
    pod,
    pod_spec,
    running,
    uses_claims,
    with_metadata,
    workload,
    zoned_nodes,
)

TWO_NODES = zoned_nodes("a", "b")


def pod_with_unknown_owner(version, kind):
    owner = {"apiVersion": version, "kind": kind, "name": "x", "controller": True}
    return with_metadata(pod("step", nodeName="a"), ownerReferences=[owner])


class DoubtTest(DrainCase):
    def test_each_doubt_is_named_and_can_be_accepted(self):
        real = node("a")
        real["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.3"}
        queued = with_metadata(
            workload("Job", "j", suspend=True), labels={"kueue.x-k8s.io/queue-name": "q"}
        )
        meshed = make("Namespace", "default", labels={"istio-injection": "enabled"})
        held = [with_metadata(running("web", "a")[0], finalizers=["example.com/flush"])]
        for name, words, cluster, proposal, says in [
            ("scheduler", ["place"], TWO_NODES, [pod("p", schedulerName="defualt")], "defualt"),
            (
                "scheduler",
                ["why", "p"],
                TWO_NODES,
                [pod("p", schedulerName="koord-scheduler")],
                "koord",
            ),
            (
                "scheduler",
                ["drain", "a"],
                TWO_NODES + running("web", "a", schedulerName="own"),
                None,
                "own",
            ),
            (
                "gates",
                ["place"],
                TWO_NODES,
                [pod("p", schedulingGates=[{"name": "a.b/wait"}])],
                "a.b/wait",
            ),
            (
                "gates",
                ["why", "p"],
                TWO_NODES + [pod("p", schedulingGates=[{"name": "a.b/wait"}])],
                None,
                "a.b/wait",
            ),
            (
                "namespace",
                ["place"],
                TWO_NODES + [make("Namespace", "shop")],
                [pod("p", namespace="shpo")],
                "shpo",
            ),
            ("unlisted", ["place"], [real], [pod("p")], "kubectl get pods"),
            ("webhooks", ["place"], TWO_NODES + [meshed], [pod("p")], "istio-injection"),
            (
                "owners",
                ["lose", "a"],
                TWO_NODES + [pod_with_unknown_owner("argoproj.io/v1alpha1", "Workflow")],
                None,
                "default/x",
            ),
            (
                "owners",
                ["drain", "a"],
                TWO_NODES + [pod_with_unknown_owner("v1", "ConfigMap")],
                None,
                "default/x",
            ),
            ("resumed", ["place"], TWO_NODES, [deployment(paused=True)], "paused"),
            ("finalizers", ["drain", "a"], TWO_NODES + held, None, "example.com/flush"),
            ("add-ons", ["place"], TWO_NODES, [queued], "Kueue"),
            (
                "add-ons",
                ["place"],
                TWO_NODES,
                [pod("p", labels={"kai.scheduler/queue": "q"})],
                "KAI",
            ),
            (
                "add-ons",
                ["place"],
                TWO_NODES,
                [with_metadata(pod("p"), annotations={"gpu-fraction": "0.5"})],
                "GPU",
            ),
        ]:
            with self.subTest(name=name, says=says):
                inputs = [*words, *self.inputs(cluster, proposal)]
                result = answer(*inputs)
                self.assertEqual(
                    (result["verdict"], set(doubts(result).values())), ("unknown", {name})
                )
                self.assertIn(says, str(result["unknown"]))
                self.assertIn(f"To accept this: --assume {name}", run(*inputs).stdout)
                result = answer(*inputs, "--assume", name)
                self.assertEqual((result["verdict"], result["unknown"]), ("yes", []))
                self.assertIn(f"--assume {name}", " ".join(result["assumed"]))

    def test_accepting_a_doubt_hides_neither_other_doubts_nor_a_no(self):
        gates = [{"name": "g"}]
        both = self.place(
            TWO_NODES,
            [pod("p", schedulerName="own", schedulingGates=gates)],
            flags=["--assume=gates"],
        )
        self.assertEqual(doubts(both), {"Pod default/p": "scheduler"})
        self.assertEqual(
            self.place(TWO_NODES, [pod("p", "9", schedulingGates=gates)], flags=["--assume=gates"])[
                "verdict"
            ],
            "no",
        )

    def test_a_name_that_is_not_known_is_bad_input(self):
        done = run("place", *self.inputs(TWO_NODES), "--assume", "luck")
        self.assertEqual(done.returncode, 2)
        self.assertIn("is not one of: order, scheduler", done.stderr)

    def test_a_forbidden_list_affects_only_the_answers_that_need_it(self):
        items = TWO_NODES + running("web", "a")
        proposal = "-f", self.save("p.json", [deployment(name="api")])
        with_account = "-f", self.save(
            "q.json", [deployment(pod_spec(serviceAccountName="r"), "api")]
        )
        for kind, affected, unaffected in [
            ("PodDisruptionBudget", ["drain", "a"], ["lose", "a"]),
            ("ResourceQuota", ["place", *proposal], ["place"]),
            ("LimitRange", ["lose", "a"], ["top"]),
            ("MutatingWebhookConfiguration", ["headroom", "web"], ["why", "web"]),
            ("ServiceAccount", ["place", *with_account], ["place", *proposal]),
            ("HorizontalPodAutoscaler", ["place", *proposal], ["drain", "a"]),
        ]:
            with self.subTest(kind):
                saved = "-c", self.save(
                    "s.json",
                    {
                        "kind": "List",
                        "stowplan": {"snapshot": 2, "refused": [kind]},
                        "items": items,
                    },
                )
                self.assertEqual(doubts(answer(*affected, *saved)), {f"{kind}List": "unlisted"})
                self.assertEqual(answer(*unaffected, *saved)["unknown"], [])

    def test_a_mistyped_kind_in_a_dump_is_bad_input(self):
        for fault in {"kind": "pod"}, {"kind": "Pods"}, {"kind": "Pdo"}, {"apiVersion": "apps/v1"}:
            done = run("place", *self.inputs(TWO_NODES + [{**pod("p", nodeName="a"), **fault}]))
            self.assertEqual(done.returncode, 2)
            self.assertIn("did you mean Pod, in v1?", done.stderr)
        others = [
            core("Secret", "s"),
            core("Event", "e"),
            {**core("Node", "a"), "apiVersion": "longhorn.io/v1beta2"},
        ]
        self.assertEqual(self.place(TWO_NODES + others)["verdict"], "yes")

    def test_a_dump_with_no_nodes_gives_cannot_tell(self):
        manifest = [deployment(pod_spec(volumes=uses_claims("c")))]
        for command in "place", "why", "top":
            self.assertEqual(doubts(answer(command, *self.inputs(manifest))), {"NodeList": None})
