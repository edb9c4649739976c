"""Tests custom kinds in a live query and in a snapshot, against a mock API server."""

import json
import re

from kube.operators import test_jobset as jobset
from kube.operators import test_kubeflow as kubeflow
from support import ROOT, answer, run
from support.kube import node, pod, workload
from support.mock_case import MockCase
from support.operators import custom, owned_by_custom

PATH = "/apis/apps.kruise.io/v1alpha1/clonesets"


def clone_set(*arguments):
    spec = workload("Deployment", "web", 1)["spec"]
    spec["template"]["spec"]["containers"][0]["args"] = list(arguments)
    return custom("apps.kruise.io/v1alpha1", "CloneSet", "web", **spec)


class LiveTest(MockCase):
    def setUp(self):
        super().setUp()
        own = pod("web-x", labels={"app": "web"}, nodeName="a")
        self.api.put(node("a"), node("b"), owned_by_custom(own, clone_set()))

    def serve(self, status):
        page = {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSetList"}
        page["items"] = [clone_set("--password")]
        self.api.intercept = lambda request: request.route == PATH and (
            request.reply(status, page if status == 200 else {"message": "no"}) or True
        )

    def test_a_live_query_lists_the_objects_that_it_compares_with(self):
        flags = ["--kubeconfig", self.kubeconfig, "-f", self.save("new.json", clone_set("--new"))]
        for status, replaced in [(200, 1), (403, 0), (404, 0)]:
            self.serve(status)
            result = answer("place", *flags)
            self.assertEqual((result["verdict"], len(result["stopped"])), ("yes", replaced))
            self.assertEqual("refused to list CloneSet" in str(result["assumed"]), status == 403)
        self.serve(400)
        self.assertIn(PATH, run("place", *flags).stderr)

    def test_a_snapshot_of_either_version_is_not_taken_for_the_whole_object(self):
        self.serve(200)
        text = run("snapshot", "--kubeconfig", self.kubeconfig).stdout
        self.assertNotIn("--password", text)
        for version in (1, 2):
            snapshot = json.loads(text)
            snapshot["stowplan"]["snapshot"] = version
            flags = ["-c", self.save("snapshot.json", snapshot)]
            self.assertEqual(answer("drain", "a", *flags)["verdict"], "yes")
            same = answer("place", *flags, "-f", self.save("same.json", clone_set()))
            self.assertEqual((same["verdict"], same["placed"]), ("yes", []))


class SavedOwnersTest(MockCase):
    def snapshot(self, owners, *flags, status=200):
        """Serves the custom objects, and returns the result and the custom paths that were listed."""
        pages, asked = {}, []
        for owner in owners:
            path = f"/apis/{owner['apiVersion']}/{owner['kind'].lower()}s"
            head = {"apiVersion": owner["apiVersion"], "kind": owner["kind"] + "List"}
            pages[path] = {**head, "items": [owner]}

        def intercept(request):
            if request.route in pages:
                asked.append(request.route)
                request.reply(status, pages[request.route] if status == 200 else {"message": "no"})
            return request.route in pages

        self.api.intercept = intercept
        self.api.put(node("n"), node("m"))
        return run("snapshot", "--kubeconfig", self.kubeconfig, *flags), asked

    def verdict(self, result):
        return answer("drain", "n", "-c", self.save("saved.json", json.loads(result.stdout)))[
            "verdict"
        ]

    def test_a_kind_that_owns_nothing_is_not_listed(self):
        self.assertEqual(self.snapshot([jobset.job_set()])[1], [])

    def test_a_job_set_keeps_its_failure_policy_and_no_secret(self):
        self.api.put(*jobset.running_job(0))
        part = jobset.job("a")
        part["template"]["spec"]["template"]["spec"]["containers"][0]["args"] = ["hunter2"]
        for restarts, verdict in [(0, "no"), (1, "yes")]:
            policy = {"maxRestarts": restarts}
            owner = jobset.job_set(part, failurePolicy=policy, annotations={"a": "hunter2"})
            result = self.snapshot([owner])[0]
            self.assertNotIn("hunter2", result.stdout)
            self.assertEqual(self.verdict(result), verdict)
        result = self.snapshot([owner], status=403)[0]
        self.assertIn("left out JobSet objects", result.stderr)
        self.assertEqual(self.verdict(result), "unknown")

    def test_a_training_job_keeps_its_restart_policies(self):
        for policy, verdict in [("Never", "no"), ("OnFailure", "yes")]:
            owner = kubeflow.job("TFJob", Worker=kubeflow.role(1, restartPolicy=policy))
            self.api.put(kubeflow.worker_of(owner, "n"))
            self.assertEqual(self.verdict(self.snapshot([owner])[0]), verdict)

    def test_a_users_row_saves_plain_values_only(self):
        owner = custom(
            "example.com/v1", "Cache", "c", size=3, auth={"key": "hunter2"}, key="hunter2"
        )
        self.api.put(owned_by_custom(pod("c-0", nodeName="n"), owner))
        row = {"kind": "Cache", "group": "example.com"}
        row["saved"] = {"spec": {"size": True, "auth": True}}
        flags = ["--kinds", self.save("kinds.json", {"format": 1, "kinds": [row]})]
        items = json.loads(self.snapshot([owner], *flags)[0].stdout)["items"]
        self.assertEqual(items[-1]["spec"], {"size": 3, "auth": {}})

    def test_the_pipelines_role_may_list_every_shipped_kind(self):
        role = (ROOT / "deploy" / "pipeline.yaml").read_text()
        allowed = dict(re.findall(r"apiGroups: \[(.*)\]\n +resources: \[(.*)\]", role))
        for path in (ROOT / "kinds").glob("*.yaml"):
            for kind, group in re.findall(r"^- kind: (.*)\n  group: (.*)", path.read_text(), re.M):
                names = allowed[group].split(", ")
                kind = kind.lower()
                self.assertTrue({kind + "s", kind + "es", kind[:-1] + "ies"} & set(names), kind)
