"""Tests custom kinds in a live query and in a snapshot, against a mock API server."""

import json

from support import answer, run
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
        self.serve(400)
        self.assertIn(PATH, run("place", *flags).stderr)

    def test_a_snapshot_of_either_version_shows_the_owners_and_none_of_their_fields(self):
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
