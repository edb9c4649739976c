"""Tests proposals that hold the hooks of Helm and Argo CD."""

from support import Case, answer, doubts, placed, run, unplaced
from support.kube import (
    claim_spec,
    core,
    deployment,
    make,
    node,
    pod,
    pod_spec,
    priority_class,
    quota,
    running,
    uses_claims,
    with_metadata,
    workload,
    zoned_nodes,
)

NODE = [node("a")]
ACCOUNTS = [make("ServiceAccount", "default", "default")]
SERVICE = make("Service", "web", "default", spec={"ports": [{"port": 80}]})
ROBOT = make("ServiceAccount", "robot", "default")
INSTANCE = "app.kubernetes.io/instance"
ARGO = "argoproj.io/v1alpha1"


def hook(obj, events, weight=None, policy=None):
    more = {"helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy}
    annotations = {"helm.sh/hook": events, **{k: str(v) for k, v in more.items() if v is not None}}
    return with_metadata(obj, annotations=annotations)


def argo_hook(obj, phase, wave=0):
    annotations = {"argocd.argoproj.io/hook": phase, "argocd.argoproj.io/sync-wave": str(wave)}
    return with_metadata(obj, annotations=annotations)


def job(name="migrate", cpu="1", **spec):
    return workload("Job", name, template=pod_spec(cpu, **spec))


def web(cpu="1", **spec):
    return deployment(pod_spec(cpu, **spec))


def rollout(cpu="1", **spec):
    like = web(cpu, **spec)
    spec = {**like["spec"], "strategy": {"canary": {}}}
    return {**like, "apiVersion": ARGO, "kind": "Rollout", "spec": spec}


class HookCase(Case):
    def verdict(self, cluster, proposal, *flags):
        return self.place(cluster, proposal, flags=flags)["verdict"]

    def names(self, cluster, proposal):
        result = self.place(cluster, proposal)
        self.assertEqual(result["verdict"], "yes", result)
        return [each["task"].removeprefix("default/") for each in result["placed"]]

    def failure(self, cluster, proposal, task="default/migrate-0"):
        result = self.place(cluster, proposal)
        self.assertEqual(result["verdict"], "no")
        return unplaced(result)[task]


class WhichHooksRunTest(HookCase):
    def test_unlabelled_pods_are_no_sign_of_a_release_that_labels_its_own(self):
        cluster = [*NODE, pod("other", "1m", nodeName="a")]
        too_large = hook(job(cpu="9"), "pre-upgrade")
        labelled = web()
        labelled["spec"]["template"]["metadata"]["labels"] = {
            **labelled["spec"]["template"]["metadata"]["labels"],
            INSTANCE: "shop",
        }
        self.assertEqual(self.verdict(cluster, [labelled, too_large]), "yes")
        self.assertEqual(self.verdict(cluster, [web(), too_large]), "unknown")

    def test_hooks_that_deploying_never_runs_are_left_out(self):
        events = "test", "test-success", "pre-delete", "post-delete", "pre-rollback"
        events += "post-rollback", "crd-install", "pre-install,typo", ""
        idle = [hook(job(f"j{i}", "9"), each) for i, each in enumerate(events)]
        idle.append(hook({**core("Widget", "w"), "apiVersion": "example.com/v1"}, "test"))
        self.assertEqual(self.names(NODE, [web(), *idle]), ["web-0"])

    def test_the_dump_shows_whether_it_is_an_install_or_an_upgrade(self):
        proposal = [SERVICE, hook(job("fresh"), "test, Pre-Install"), hook(job(), "post-upgrade")]
        proposal.append(web())
        self.assertEqual(self.names(NODE, proposal), ["fresh-0", "web-0"])
        self.assertIn("its install hooks run", str(self.place(NODE, proposal)["assumed"]))
        self.assertEqual(self.names(NODE + [SERVICE], proposal), ["web-0", "migrate-0"])

    def test_what_exists_without_a_release_is_no_upgrade(self):
        kept = with_metadata(SERVICE, annotations={"helm.sh/resource-policy": "keep"})
        for shared in ACCOUNTS[0], make("ConfigMap", "kube-root-ca.crt", "default"), kept:
            proposal = [shared, web(), hook(job(cpu="9"), "pre-install")]
            self.assertIn("Insufficient cpu", self.failure([*NODE, shared], proposal))

    def test_what_a_custom_object_owns_shows_an_upgrade(self):
        owner = {"apiVersion": ARGO, "kind": "Rollout", "name": "web", "controller": True}
        old = with_metadata(workload("ReplicaSet", "web-abc"), ownerReferences=[owner])
        proposal = [rollout(), hook(job(cpu="9"), "pre-upgrade")]
        self.assertIn("Insufficient cpu", self.failure([*NODE, old], proposal))
        self.assertEqual(self.verdict(NODE, proposal), "yes")

    def test_an_upgrade_hook_is_in_doubt_if_the_release_may_exist(self):
        migrate = hook(job(cpu="9"), "pre-upgrade")
        proposal = [with_metadata(each, labels={INSTANCE: "shop"}) for each in (web(), migrate)]
        doubt = {"Job default/migrate": "unlisted"}
        for labels, expected in ({}, doubt), ({INSTANCE: "shop"}, doubt), ({INSTANCE: "x"}, {}):
            cluster = NODE + [with_metadata(each, labels=labels) for each in running("old", "a")]
            self.assertEqual(doubts(self.place(cluster, proposal)), expected)
            self.assertEqual(self.verdict(cluster, proposal, "--assume", "unlisted"), "yes")
        self.assertEqual(doubts(self.place(NODE, [SERVICE, migrate])), doubt)

    def test_what_only_argo_leaves_out_is_in_doubt(self):
        for event in "Skip", "SyncFail", "PostDelete":
            proposal = [argo_hook(web("9"), event)]
            self.assertEqual(doubts(self.place(NODE, proposal)), {"Deployment web": "argo-cd"})
            self.assertEqual(self.verdict(NODE, proposal, "--assume", "argo-cd"), "yes")

    def test_argo_runs_the_hooks_of_both_an_install_and_an_upgrade(self):
        proposal = [web(), hook(job(cpu="9"), "pre-upgrade")]
        self.assertEqual(self.verdict(NODE, proposal, "--assume", "argo-cd"), "no")
        mixed = [*proposal, argo_hook(job("x"), "PreSync")]
        self.assertEqual(doubts(self.place(NODE, mixed)), {"Job default/x": "helm"})
        self.assertEqual(self.verdict(NODE, mixed, "--assume", "helm"), "yes")
        self.assertEqual(self.verdict(NODE, mixed, "--assume", "argo-cd"), "no")
        annotations = {"helm.sh/hook": "test", "argocd.argoproj.io/hook": "PostSync"}
        both = [web(), with_metadata(job(cpu="9"), annotations=annotations)]
        self.assertEqual(self.verdict(NODE, both), "yes")
        self.assertEqual(self.verdict(NODE, both, "--assume", "argo-cd"), "no")

    def test_a_leftover_claim_or_hook_is_no_release(self):
        claim = make("PersistentVolumeClaim", "data", "default", spec=claim_spec())
        proposal = [claim, hook(ROBOT, "pre-install"), hook(job(), "pre-install")]
        self.assertEqual(self.names(NODE + [claim, ROBOT], proposal), ["migrate-0"])

    def test_labels_tell_two_releases_apart(self):
        old = [SERVICE, hook(job("old"), "pre-install")]
        new = [ROBOT, hook(job("new"), "pre-install")]
        proposal = [with_metadata(each, labels={INSTANCE: "old"}) for each in old]
        proposal += [with_metadata(each, labels={INSTANCE: "new"}) for each in new]
        self.assertEqual(self.names(NODE + [SERVICE], proposal), ["new-0"])

    def test_there_is_a_limit(self):
        hooks = [hook(core("Secret", f"s{i}"), "pre-install") for i in range(1001)]
        done = run("place", *self.inputs(NODE, hooks))
        self.assertEqual(done.returncode, 2)
        self.assertIn("more than 1000 hooks", done.stderr)


class RoomTest(HookCase):
    def test_hooks_run_one_at_a_time_by_weight_and_then_by_name(self):
        proposal = [
            hook(job("last", "1"), "post-install,pre-install", 10),
            hook(job("b", "4"), "pre-install", "heavy"),
            hook(pod("a", "4"), "pre-install"),
            hook(job("first", "4"), "pre-install", -5),
            web("3"),
        ]
        self.assertEqual(
            self.names(NODE, proposal), ["first-0", "a", "b-0", "last-0", "web-0", "last-0"]
        )

    def test_a_post_hook_runs_beside_the_release(self):
        proposal = [web("3"), hook(job(cpu="2"), "post-install")]
        self.assertIn("Insufficient cpu", self.failure(NODE, proposal))

    def test_a_pre_hook_cannot_use_the_room_that_the_release_frees(self):
        cluster = [*NODE, web("3"), *running("web", "a", cpu="3")]
        self.assertEqual(self.verdict(cluster, [web(), hook(job(cpu="2"), "post-upgrade")]), "yes")
        result = self.place(cluster, [web(), hook(job(cpu="2"), "pre-upgrade")])
        self.assertEqual((result["stopped"], result["stalled"]), ([], []))
        self.assertEqual(
            unplaced(result)["default/web-0"],
            "would not be created: the pre-upgrade hook Job default/migrate comes first, and "
            "cannot run",
        )

    def test_a_doubt_about_a_hook_is_no_failure_of_the_release(self):
        gated = hook(job(schedulingGates=[{"name": "later"}]), "pre-install")
        self.assertEqual(doubts(self.place(NODE, [web(), gated])), {"Job default/migrate": "gates"})
        self.assertEqual(self.verdict(NODE, [web(), gated]), "unknown")

    def test_a_hook_that_is_no_job_runs_until_it_is_deleted(self):
        for policy, verdict in (None, "no"), ("hook-succeeded", "yes"):
            helper = hook(deployment(pod_spec("3"), "helper"), "pre-install", -1, policy)
            self.assertEqual(self.verdict(NODE, [web("2"), helper]), verdict)
            self.assertEqual(self.verdict(NODE, [helper, hook(job(cpu="2"), "pre-install")]), "no")

    def test_argo_hooks_of_one_wave_run_together(self):
        for wave, verdict in (0, "no"), (1, "yes"):
            hooks = [argo_hook(job("x", "3"), "PreSync"), argo_hook(job("y", "3"), "PreSync", wave)]
            self.assertEqual(self.verdict(NODE, [web("3"), *hooks]), verdict)
        self.assertEqual(self.verdict(NODE, [web("3"), argo_hook(job(cpu="2"), "PostSync")]), "no")

    def test_other_questions_start_after_the_hooks_have_finished(self):
        proposal = [web(), hook(job(cpu="3"), "pre-install,post-install")]
        inputs = self.inputs([node("a"), node("b")], proposal)
        self.assertEqual(answer("top", *inputs)["total"]["requested"]["cpu"], 1000)
        self.assertEqual(answer("lose", "--each", "node", *inputs)["verdict"], "yes")

    def test_size_adds_nodes_for_the_hook_and_for_what_waits_for_it(self):
        cluster = [*NODE, *running("old", "a", cpu="4")]
        proposal = [deployment(pod_spec("4"), replicas=2), hook(job(cpu="4"), "pre-install")]
        result = answer("size", *self.inputs(cluster, proposal))
        self.assertEqual((result["verdict"], result["added_count"]), ("yes", 2))


class ExistingHookTest(HookCase):
    DONE = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
    CLUSTER = [*NODE, SERVICE, {**job(), "status": DONE}]

    def test_a_job_that_is_deleted_first_runs_again_and_may_change(self):
        for new in job(), job(cpu="2"):
            proposal = [SERVICE, hook(new, "pre-upgrade")]
            self.assertEqual(self.names(self.CLUSTER, proposal), ["migrate-0"])

    def test_a_job_that_is_not_deleted_first_is_in_the_way(self):
        same, changed = (
            [SERVICE, hook(job(cpu=cpu), "pre-upgrade", policy="hook-succeeded")] for cpu in "12"
        )
        self.assertEqual(
            doubts(self.place(self.CLUSTER, same)), {"Job default/migrate": "recreated"}
        )
        self.assertIn("cannot be changed", self.failure(self.CLUSTER, changed))
        self.assertEqual(self.verdict(self.CLUSTER, changed, "--assume", "recreated"), "yes")


class OperatorTest(HookCase):
    def test_an_operators_pods_need_what_any_others_do(self):
        secret = hook(core("Secret", "x"), "pre-install", policy="hook-succeeded")
        for needed, spec in (
            (secret, {"volumes": [{"name": "v", "secret": {"secretName": "x"}}]}),
            (hook(ROBOT, "post-install"), {"serviceAccountName": "robot"}),
        ):
            result = self.place(NODE, [rollout(**spec), needed])
            self.assertEqual(result["verdict"], "no")
            self.assertIn(f"needs the {needed['kind']}", str(unplaced(result)))
            self.assertEqual(self.verdict(NODE, [rollout(), needed]), "yes")

    def test_an_operators_account_comes_with_its_custom_object(self):
        pooler = {**core("Pooler", "pg"), "spec": {"cluster": {"name": "db"}}}
        pooler["apiVersion"] = "postgresql.cnpg.io/v1"
        before, after = (
            [pooler, hook(job(serviceAccountName="pg"), f"{s}-install")] for s in ("pre", "post")
        )
        self.assertIn("needs the ServiceAccount default/pg", self.failure(NODE, before))
        self.assertEqual(self.verdict(NODE, after), "yes")

    def test_a_custom_hook_is_in_doubt_only_if_it_runs(self):
        other = deployment(pod_spec("1"), "other")
        result = self.place(NODE, [other, hook(rollout(), "pre-install")])
        self.assertEqual(list(doubts(result)), ["Rollout default/web"])
        self.assertEqual(self.names(NODE, [other, hook(rollout("9"), "pre-upgrade")]), ["other-0"])


class OtherObjectsTest(HookCase):
    def test_an_account_exists_only_once_it_is_created(self):
        migrate = hook(job(serviceAccountName="robot"), "pre-install")
        for cluster in NODE, NODE + ACCOUNTS:
            for account in ROBOT, hook(ROBOT, "pre-install"), hook(ROBOT, "pre-upgrade", -1):
                self.assertEqual(
                    self.failure(cluster, [account, migrate]),
                    "would not be created: it needs the ServiceAccount default/robot, which is not "
                    "created before this pre-install hook",
                )
            self.assertEqual(
                self.verdict(cluster, [migrate, hook(ROBOT, "pre-install", -1)]), "yes"
            )
        namesake = hook(job("robot", serviceAccountName="robot"), "pre-install")
        self.assertEqual(self.verdict(NODE, [namesake, hook(ROBOT, "pre-install")]), "yes")

    def test_an_account_that_is_deleted_serves_only_the_hooks(self):
        cluster = NODE + ACCOUNTS
        hooks = [
            hook(ROBOT, "pre-install", -1, "hook-succeeded"),
            hook(job(serviceAccountName="robot"), "pre-install"),
        ]
        self.assertEqual(self.verdict(cluster, [web(), *hooks]), "yes")
        user = web(serviceAccountName="robot")
        self.assertIn("is deleted before", self.failure(cluster, [user, *hooks], "default/web-0"))
        self.assertEqual(self.verdict(cluster, [ROBOT, user, *hooks]), "yes")

    def test_a_pre_hook_lacks_what_the_release_brings(self):
        claim = make("PersistentVolumeClaim", "x", "default", spec=claim_spec())
        storage = make(
            "StorageClass",
            "nfs",
            annotations={"storageclass.kubernetes.io/is-default-class": "true"},
            provisioner="nfs",
        )
        for needed, spec in (
            (core("Secret", "x"), {"volumes": [{"name": "v", "secret": {"secretName": "x"}}]}),
            (core("ConfigMap", "x"), {"volumes": [{"name": "v", "configMap": {"name": "x"}}]}),
            (claim, {"volumes": uses_claims("x")}),
            (priority_class(5), {"priorityClassName": "p5"}),
        ):
            before, after = ([needed, hook(job(**spec), f"{s}-install")] for s in ("pre", "post"))
            self.assertIn(f"needs the {needed['kind']}", self.failure(NODE + [storage], before))
            self.assertEqual(self.verdict(NODE + [storage], after), "yes")

    def test_a_secret_may_be_optional_or_left_by_the_last_release(self):
        def proposal(**reference):
            migrate = job()
            container = migrate["spec"]["template"]["spec"]["containers"][0]
            container["envFrom"] = [{"secretRef": {"name": "x", **reference}}]
            return [SERVICE, core("Secret", "x"), hook(migrate, "pre-install,pre-upgrade")]

        self.assertIn("would not start: it needs the Secret", self.failure(NODE, proposal()))
        self.assertEqual(self.verdict(NODE, proposal(optional=True)), "yes")
        self.assertEqual(self.verdict(NODE + [SERVICE], proposal(), "--assume", "existing"), "yes")

    def test_what_an_upgrade_hook_needs_may_be_new_in_this_version(self):
        cluster = [*NODE, SERVICE, make("StorageClass", "nfs", provisioner="nfs")]
        claim = make(
            "PersistentVolumeClaim", "x", "default", spec=claim_spec(storageClassName="nfs")
        )
        secret = {"volumes": [{"name": "v", "secret": {"secretName": "x"}}]}
        config = {"volumes": [{"name": "v", "configMap": {"name": "x"}}]}
        for needed, spec, neighbour in (
            (core("Secret", "x"), secret, core("Secret", "y")),
            (core("ConfigMap", "x"), config, core("ConfigMap", "kube-root-ca.crt")),
            (claim, {"volumes": uses_claims("x")}, with_metadata(claim, name="y")),
            (ROBOT, {"serviceAccountName": "robot"}, ACCOUNTS[0]),
            (ROBOT, {"serviceAccount": "robot"}, ACCOUNTS[0]),
        ):
            proposal = [SERVICE, needed, hook(job(**spec), "pre-upgrade")]
            result = self.place(cluster, proposal)
            self.assertEqual(
                (result["verdict"], result["unknown"][0]["assume"]), ("unknown", "existing")
            )
            failure = self.failure([*cluster, neighbour], proposal)
            self.assertIn(f"needs the {needed['kind']}", failure)

    def test_a_running_workload_shows_that_its_secret_exists(self):
        def uses(name, **more):
            return {"volumes": [{"name": "v", "secret": {"secretName": name, **more}}]}

        proposal = [SERVICE, core("Secret", "x"), hook(job(**uses("x")), "pre-upgrade")]
        pods = running("web", "a")
        for old, pods, verdict in (
            (uses("x"), pods, "yes"),
            (uses("y"), pods, "unknown"),
            (uses("x", optional=True), pods, "unknown"),
            (uses("x"), [{**pods[0], "status": {"phase": "Pending"}}], "unknown"),
            (uses("x"), [], "unknown"),
        ):
            self.assertEqual(self.verdict([*NODE, SERVICE, web(**old), *pods], proposal), verdict)

    def test_a_pre_hook_meets_the_old_policies(self):
        def limits(cpu):
            limit = {"type": "Container", "max": {"cpu": cpu}, "default": {"cpu": cpu}}
            return make("LimitRange", "l", "default", spec={"limits": [limit]})

        for policy in limits, lambda cpu: quota({"requests.cpu": cpu}):
            for old, new, side, verdict in (
                ("1", "3", "pre", "no"),
                ("1", "3", "post", "yes"),
                ("3", "1", "pre", "yes"),
                ("3", "1", "post", "no"),
            ):
                proposal = [policy(new), hook(job(cpu="2"), f"{side}-upgrade")]
                self.assertEqual(self.verdict([*NODE, policy(old)], proposal), verdict)

    def test_a_hook_that_provisions_a_shared_volume_chooses_its_zone(self):
        storage = make(
            "StorageClass", "disk", provisioner="ebs", volumeBindingMode="WaitForFirstConsumer"
        )
        claim = make(
            "PersistentVolumeClaim", "x", "default", spec=claim_spec(storageClassName="disk")
        )
        proposal = [
            hook(claim, "pre-install", -1),
            hook(job(volumes=uses_claims("x")), "pre-install"),
            web(volumes=uses_claims("x")),
        ]
        result = self.place([*zoned_nodes("a1", "b1"), storage], proposal)
        self.assertEqual(doubts(result), {"Job default/migrate": "volumes"})
        result = self.place([*zoned_nodes("a1", "a2"), storage], proposal)
        self.assertEqual((result["verdict"], len(placed(result))), ("yes", 2))
