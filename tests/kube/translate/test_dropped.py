"""Tests what a Helm upgrade deletes: the release's objects that its new version lacks."""

import json

from kube.translate.test_hooks import ACCOUNTS, ROBOT, SERVICE, hook, job, web
from support import Case, answer, doubts, unplaced
from support.kube import (
    HOST,
    REQUIRED,
    budget,
    deployment,
    make,
    node,
    pod,
    pod_spec,
    running,
    uses_claims,
    volume_in,
    with_metadata,
    zoned_nodes,
)

NODES = [node("a"), node("b")]
USER = web(serviceAccountName="robot")
KEEP = {"helm.sh/resource-policy": "keep"}


def installed(*objects, release="shop", namespace="default", more=None):
    marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    return [
        with_metadata(
            o, annotations={**o["metadata"].get("annotations", {}), **marks, **(more or {})}
        )
        for o in objects
    ]


def reader(field, *names, checksum=None):
    """Returns a Deployment that takes its environment from Secrets or ConfigMaps."""
    wanted = deployment()
    template = wanted["spec"]["template"]
    template["spec"]["containers"][0]["envFrom"] = [{field: {"name": name}} for name in names]
    if checksum:
        template["metadata"]["annotations"] = {checksum: "0a1b"}
    return wanted


class DroppedTest(Case):
    def ask(self, cluster, rendered, *words):
        """Asks about the objects as `helm template` prints them, each from a template of its own."""
        documents = (
            f"---\n# Source: c/{i}.yaml\n{json.dumps(o)}\n" for i, o in enumerate(rendered)
        )
        inputs = self.inputs([*ACCOUNTS, *installed(SERVICE), *cluster])
        release = self.save("release.yaml", "".join(documents))
        return answer(*(words or ["place"]), *inputs, "-f", release)

    def verdict(self, *arguments):
        return self.ask(*arguments)["verdict"]

    def test_an_account_is_deleted_unless_it_is_kept_or_not_the_releases(self):
        result = self.ask(NODES + installed(ROBOT), [SERVICE, USER])
        self.assertIn("default/robot, which Helm deletes", unplaced(result)["default/web-0"])
        for stays in (
            installed(ROBOT, more=KEEP),
            installed(ROBOT, release="other"),
            installed(ROBOT, namespace="other"),
            [ROBOT],
        ):
            self.assertEqual(self.verdict(NODES + stays, [SERVICE, USER]), "yes")
        self.assertEqual(self.verdict(NODES + installed(ROBOT), [SERVICE, USER, ROBOT]), "yes")

    def test_a_part_of_a_release_deletes_nothing(self):
        cluster = NODES + installed(ROBOT, web())
        self.assertEqual(self.place(cluster, [SERVICE, USER])["verdict"], "yes")
        self.assertEqual(self.verdict(cluster, [web()]), "yes")
        result = self.ask(cluster, [USER])
        self.assertEqual(doubts(result), {"ServiceAccount default/robot": "partial"})
        self.assertEqual(self.verdict(cluster, [USER], "place", "--assume", "helm"), "no")
        for name in "partial", "argo-cd":
            self.assertEqual(
                self.verdict(cluster, [SERVICE, USER], "place", "--assume", name), "yes"
            )

    def test_only_the_hooks_before_the_release_have_what_is_deleted(self):
        cluster = NODES + installed(ROBOT)
        for event, verdict in ("pre-upgrade", "yes"), ("post-upgrade", "no"):
            migrate = hook(job(serviceAccountName="robot"), event)
            self.assertEqual(self.verdict(cluster, [SERVICE, migrate]), verdict)
        self.assertEqual(self.verdict(cluster, [SERVICE, USER, hook(ROBOT, "pre-upgrade")]), "no")

    def test_pods_that_stay_cannot_be_replaced_without_their_account_or_claim(self):
        volume, claim = volume_in("zone-a")
        for needed, spec in (ROBOT, {"serviceAccountName": "robot"}), (
            claim,
            {"volumes": uses_claims("data")},
        ):
            cluster = [*zoned_nodes("a1", "a2"), volume, *installed(needed, web(**spec))]
            cluster += running("web", "a1", **spec)
            for kept, verdict in ([needed], "yes"), ([], "no"):
                rendered = [SERVICE, web(**spec), *kept]
                self.assertEqual(self.verdict(cluster, rendered, "drain", "a1"), verdict, needed)

    def test_a_deleted_budget_does_not_slow_a_drain(self):
        both, rule = deployment(replicas=2), budget("web", minAvailable=1)
        cluster = NODES + installed(both, rule) + running("web", "a", "a")
        drain = "drain", "a", "--require", "available"
        self.assertEqual(self.verdict(cluster, [SERVICE, both, rule], *drain), "yes")
        result = self.ask(cluster, [SERVICE, both], *drain)
        self.assertEqual(result["verdict"], "no")
        self.assertTrue(result["workloads"][0]["worse_with_proposal"])
        self.assertEqual(self.verdict(cluster, [both], *drain), "unknown")

    def test_a_deleted_autoscaler_does_not_limit_the_replicas(self):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        spec = {"scaleTargetRef": target, "maxReplicas": 2}
        scaler = make("HorizontalPodAutoscaler", "web", "default", spec=spec)
        cluster, many = NODES + installed(scaler, web()), deployment(replicas=9)
        self.assertEqual(self.verdict(cluster, [many, SERVICE, scaler]), "yes")
        self.assertEqual(self.verdict(cluster, [many, SERVICE]), "no")
        self.assertEqual(self.verdict(cluster, [many]), "unknown")

    def test_the_pods_of_a_deleted_workload_are_not_relied_on(self):
        cluster = NODES + installed(deployment(name="cache")) + running("cache", "a")
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "cache"}}}
        beside = deployment(pod_spec(affinity={"podAffinity": {REQUIRED: [term]}}))
        self.assertEqual(self.verdict(cluster, [SERVICE, web()]), "yes")
        result = self.ask(cluster, [SERVICE, beside])
        self.assertEqual(doubts(result), {"Deployment default/cache": "partial"})

    def test_a_secret_in_the_dump_shows_whose_it_is(self):
        for kind, field in ("Secret", "secretRef"), ("ConfigMap", "configMapRef"):
            needed, user = {**make("ConfigMap", "db", "default"), "kind": kind}, reader(field, "db")
            for dumped, verdict in [
                (installed(needed), "no"),
                (installed(needed, more=KEEP), "yes"),
                (installed(needed, release="other"), "yes"),
                ([needed], "yes"),
                ([], "yes"),
            ]:
                self.assertEqual(self.verdict(NODES + dumped, [SERVICE, user]), verdict, dumped)
            self.assertEqual(self.verdict(NODES + installed(needed), [user, needed]), "yes")

    def test_a_lost_checksum_shows_that_an_unseen_secret_may_be_deleted(self):
        for kind, field, key in [
            ("Secret", "secretRef", "checksum/secret"),
            ("ConfigMap", "configMapRef", "checksum/config"),
        ]:
            old, new = reader(field, "db", "tls", checksum=key), reader(field, "db", "tls")
            cluster = NODES + installed(old)
            result = self.ask(cluster, [SERVICE, new])
            self.assertEqual(doubts(result), {"Deployment default/web": "existing"})
            self.assertIn(f"{kind} default/db", str(result["unknown"]))
            for fine in old, reader(field, "own", "tls"):
                self.assertEqual(self.verdict(cluster, [SERVICE, fine]), "yes")
            self.assertEqual(self.verdict(NODES + installed(new), [SERVICE, new]), "yes")
            others = [{**make("ConfigMap", n, "default"), "kind": kind} for n in ("db", "tls")]
            self.assertEqual(self.verdict(cluster + others, [SERVICE, new]), "yes")

    def test_a_deleted_workload_gives_up_its_room_after_the_earlier_hooks(self):
        old = [node("a", "1"), *running("old", "a")]
        cluster = old + installed(deployment(name="old"))
        result = self.ask(cluster, [SERVICE, web()])
        self.assertEqual((result["verdict"], len(result["stopped"])), ("yes", 1))
        for words in ("why", "deploy/web"), ("headroom",):
            self.assertEqual(self.verdict(cluster, [SERVICE, web()], *words), "yes", words)
        for event, verdict in ("pre-upgrade", "no"), ("post-upgrade", "yes"):
            migrate = hook(job(), event)
            for words in ("place",), ("why", "job/" + migrate["metadata"]["name"]):
                self.assertEqual(self.verdict(cluster, [SERVICE, migrate], *words), verdict)
        kept = old + installed(deployment(name="old"), more=KEEP)
        self.assertEqual(self.verdict(kept, [SERVICE, web()]), "no")

    def test_a_deleted_workload_does_not_go_down_with_its_node(self):
        cluster = NODES + installed(deployment(name="old")) + running("old", "a")
        other = {**SERVICE, "metadata": {"name": "other", "namespace": "default"}}
        lose = "lose", "a", "--require", "available"
        self.assertEqual(self.verdict(cluster, [SERVICE, other], *lose), "yes")

    def test_a_deleted_quota_refuses_only_what_helm_creates_before_then(self):
        def under(**hard):
            return NODES + installed(make("ResourceQuota", "q", "default", spec={"hard": hard}))

        cluster = under(**{"pods": "0", "count/replicasets.apps": "0"})
        for wanted, name, verdict in [
            (web(), "deploy/web", "yes"),
            (pod("bare"), "bare", "no"),
            (hook(job(name="j"), "pre-upgrade"), "job/j", "no"),
            (hook(job(name="j"), "post-upgrade"), "job/j", "yes"),
        ]:
            for words in ("place",), ("why", name):
                self.assertEqual(self.verdict(cluster, [SERVICE, wanted], *words), verdict, name)
        cluster = under(**{"count/jobs.batch": "0"})
        self.assertEqual(self.verdict(cluster, [SERVICE, job()]), "no")
        self.assertEqual(self.verdict(cluster, [SERVICE, hook(job(), "post-upgrade")]), "yes")
