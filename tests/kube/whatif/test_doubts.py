"""What the input leaves open is "cannot tell", and --assume accepts it by name."""

from support import VacatingCase, answer, doubts, run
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
    zoned,
)

TWO = zoned("a", "b")


def owned_by_a_stranger(version, kind):
    owner = {"apiVersion": version, "kind": kind, "name": "x", "controller": True}
    return with_metadata(pod("step", nodeName="a"), ownerReferences=[owner])


class DoubtTest(VacatingCase):
    def test_each_is_named_and_can_be_accepted(self):
        real = node("a")
        real["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.3"}
        queued = with_metadata(
            workload("Job", "j", suspend=True), labels={"kueue.x-k8s.io/queue-name": "q"}
        )
        meshed = make("Namespace", "default", labels={"istio-injection": "enabled"})
        held = [with_metadata(running("web", "a")[0], finalizers=["example.com/flush"])]
        for name, words, cluster, proposal, says in [
            ("scheduler", ["place"], TWO, [pod("p", schedulerName="defualt")], "defualt"),
            ("scheduler", ["why", "p"], TWO, [pod("p", schedulerName="kai-scheduler")], "kai"),
            (
                "scheduler",
                ["drain", "a"],
                TWO + running("web", "a", schedulerName="own"),
                None,
                "own",
            ),
            (
                "gates",
                ["place"],
                TWO,
                [pod("p", schedulingGates=[{"name": "a.b/wait"}])],
                "a.b/wait",
            ),
            (
                "gates",
                ["why", "p"],
                TWO + [pod("p", schedulingGates=[{"name": "a.b/wait"}])],
                None,
                "a.b/wait",
            ),
            (
                "namespace",
                ["place"],
                TWO + [make("Namespace", "shop")],
                [pod("p", namespace="shpo")],
                "shpo",
            ),
            ("unlisted", ["place"], [real], [pod("p")], "kubectl get pods"),
            ("webhooks", ["place"], TWO + [meshed], [pod("p")], "istio-injection"),
            (
                "owners",
                ["lose", "a"],
                TWO + [owned_by_a_stranger("argoproj.io/v1alpha1", "Workflow")],
                None,
                "default/x",
            ),
            (
                "owners",
                ["drain", "a"],
                TWO + [owned_by_a_stranger("v1", "ConfigMap")],
                None,
                "default/x",
            ),
            ("resumed", ["place"], TWO, [deployment(paused=True)], "paused"),
            ("finalizers", ["drain", "a"], TWO + held, None, "example.com/flush"),
            ("add-ons", ["place"], TWO, [queued], "Kueue"),
            ("add-ons", ["place"], TWO, [pod("p", labels={"kai.scheduler/queue": "q"})], "KAI"),
            (
                "add-ons",
                ["place"],
                TWO,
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

    def test_an_accepted_doubt_hides_no_other_and_no_no(self):
        gates = [{"name": "g"}]
        both = self.place(
            TWO, [pod("p", schedulerName="own", schedulingGates=gates)], flags=["--assume=gates"]
        )
        self.assertEqual(doubts(both), {"Pod default/p": "scheduler"})
        self.assertEqual(
            self.place(TWO, [pod("p", "9", schedulingGates=gates)], flags=["--assume=gates"])[
                "verdict"
            ],
            "no",
        )

    def test_a_name_that_is_not_known_is_bad_input(self):
        done = run("place", *self.inputs(TWO), "--assume", "luck")
        self.assertEqual(done.returncode, 2)
        self.assertIn("is not one of: order, scheduler", done.stderr)

    def test_a_refused_list_clouds_only_the_answers_that_it_bears_on(self):
        items = TWO + running("web", "a")
        proposal = "-f", self.save("p.json", [deployment(name="api")])
        with_account = "-f", self.save(
            "q.json", [deployment(pod_spec(serviceAccountName="r"), "api")]
        )
        for kind, clouded, clear in [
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
                self.assertEqual(doubts(answer(*clouded, *saved)), {f"{kind}List": "unlisted"})
                self.assertEqual(answer(*clear, *saved)["unknown"], [])

    def test_a_mistyped_kind_in_a_dump_is_bad_input(self):
        for fault in {"kind": "pod"}, {"kind": "Pods"}, {"kind": "Pdo"}, {"apiVersion": "apps/v1"}:
            done = run("place", *self.inputs(TWO + [{**pod("p", nodeName="a"), **fault}]))
            self.assertEqual(done.returncode, 2)
            self.assertIn("did you mean Pod, in v1?", done.stderr)
        others = [
            core("Secret", "s"),
            core("Event", "e"),
            {**core("Node", "a"), "apiVersion": "longhorn.io/v1beta2"},
        ]
        self.assertEqual(self.place(TWO + others)["verdict"], "yes")

    def test_a_dump_with_no_nodes_is_no_yes(self):
        manifest = [deployment(pod_spec(volumes=uses_claims("c")))]
        for command in "place", "why", "top":
            self.assertEqual(doubts(answer(command, *self.inputs(manifest))), {"NodeList": None})
