"""Tests the list of custom kinds that make no pods, and a user's additions to it."""

import re

from support import ROOT, Case, doubts, run
from support.kube import node
from support.operators import custom

SHIPPED = (ROOT / "kinds" / "without-pods.yaml").read_text()
LISTED = [
    (group, kind)
    for group, kinds in re.findall(r"- group: (\S+)\n  kinds: \[(.*?)\]", SHIPPED, re.S)
    for kind in re.findall(r"\w+", kinds)
]


class WithoutPodsTest(Case):
    def ask(self, *types, flags=(), **spec):
        proposal = [custom(f"{group}/v1", kind, "x", **spec) for group, kind in types]
        return self.place([node("a")], proposal, flags=flags)

    def test_every_listed_kind_is_skipped(self):
        self.assertIn(("monitoring.coreos.com", "ServiceMonitor"), LISTED)
        result = self.ask(*LISTED)
        self.assertEqual((result["verdict"], result["placed"]), ("yes", []))

    def test_no_listed_kind_has_a_row_too(self):
        rows = "".join(path.read_text() for path in (ROOT / "kinds").glob("*.yaml"))
        described = [(g, k) for k, g in re.findall(r"kind: (\w+)\n  group: (\S+)", rows)]
        self.assertIn(("argoproj.io", "Rollout"), described)
        self.assertEqual(set(described) & set(LISTED), set())

    def test_a_namesake_that_can_cause_pods_stays_unknown(self):
        for each in (
            ("gateway.networking.k8s.io", "Gateway"),
            ("velero.io", "Backup"),
            ("operators.coreos.com", "Subscription"),
            ("kyverno.io", "Policy"),
            ("pkg.crossplane.io", "Provider"),
            ("argoproj.io", "Application"),
        ):
            self.assertEqual(list(doubts(self.ask(each))), [f"{each[1]} default/x"])

    def test_some_kinds_cause_pods_only_if_configured_to(self):
        certificate = self.ask(("cert-manager.io", "Certificate"))
        self.assertEqual(certificate["verdict"], "yes")
        self.assertIn("HTTP-01", str(certificate["assumed"]))
        for kind in "VaultStaticSecret", "VaultDynamicSecret", "VaultPKISecret":
            secret = "secrets.hashicorp.com", kind
            self.assertEqual(self.ask(secret)["verdict"], "yes")
            restarts = self.ask(secret, rolloutRestartTargets=[{"kind": "Deployment"}])
            self.assertEqual(restarts["verdict"], "unknown")

    def own_list(self, group, kinds):
        listed = {"format": 1, "withoutPods": [{"group": group, "kinds": kinds}]}
        return "--kinds", self.save("kinds.json", listed)

    def test_a_user_adds_kinds(self):
        flags = self.own_list("example.com", ["Alert"])
        result = self.ask(("example.com", "Alert"), ("example.com", "Cache"), flags=flags)
        self.assertEqual(list(doubts(result)), ["Cache default/x"])

    def test_a_row_may_create_a_listed_kind(self):
        made = custom("monitoring.coreos.com/v1", "ServiceMonitor", "m")
        row = {"kind": "Cache", "group": "example.com", "creates": [{"object": made}]}
        flags = "--kinds", self.save("kinds.json", {"format": 1, "kinds": [row]})
        self.assertEqual(self.ask(("example.com", "Cache"), flags=flags)["verdict"], "yes")

    def test_a_bad_list_is_an_error(self):
        for group, kinds, message in (
            ("example.com/v1", ["Alert"], "is not a domain"),
            ("example.com", ["Alert Cache"], "is not a single word"),
            ("example.com", "Alert", "list"),
            ("batch.volcano.sh", ["Job"], "is built in"),
        ):
            done = run("place", *self.inputs([node("a")]), *self.own_list(group, kinds))
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, rf"kinds.json:\d+.*{message}")
