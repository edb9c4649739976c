"""Tests that a live query and a snapshot see the autoscalers, against a mock API server."""

import json

from support import answer, run
from support.autoscalers import (
    TYPE,
    added,
    machine_deployment,
    node_class,
    node_pool,
    pool_node,
    requirement,
)
from support.kube import deployment, pod_spec, running, with_metadata
from support.mock_case import MockCase


class LiveTest(MockCase):
    def serve(self, *objects, status=200):
        """Serves each custom object as the only one of its kind."""
        pages, self.asked = {}, []
        for obj in objects:
            plural = obj["kind"].lower() + ("es" if obj["kind"].endswith("s") else "s")
            head = {"apiVersion": obj["apiVersion"], "kind": obj["kind"] + "List"}
            pages[f"/apis/{obj['apiVersion']}/{plural}"] = status, {**head, "items": [obj]}
            pages[f"/apis/{obj['apiVersion']}"] = 200, {}

        def intercept(request):
            self.asked.append(request.route)
            if request.route in pages:
                request.reply(*pages[request.route])
            return request.route in pages

        self.api.intercept = intercept

    def ask(self, proposal):
        """Returns the snapshot's text, and the answers from it and from the live cluster."""
        flags = ["-f", self.save("new.json", proposal)]
        text = run("snapshot", "--kubeconfig", self.kubeconfig).stdout
        saved = answer("place", "-c", self.save("saved.json", json.loads(text)), *flags)
        return text, [saved, answer("place", "--kubeconfig", self.kubeconfig, *flags)]

    def test_karpenter(self):
        self.api.put(pool_node("a1"), *running("old", "a1", cpu="3"))
        taints = [{"key": "team", "effect": "NoSchedule"}]
        pool = node_pool(requirement(TYPE, "m4"), zones="bc", labels={"t": "1"}, taints=taints)
        self.serve(pool, node_class("ac", userData="hunter2"))
        spec = pod_spec("3", nodeSelector={"t": "1"}, tolerations=[{"operator": "Exists"}])
        text, results = self.ask([deployment(spec), deployment(pod_spec("3"), "other")])
        self.assertNotIn("hunter2", text)
        for result in results:
            self.assertEqual(added(result), [("general", "m4", "zone-c")])
            self.assertIn("the taint team", json.dumps(result["unplaced"]))
        self.serve(pool, status=403)
        for result in self.ask([deployment(spec)])[1]:
            self.assertIn("refused to list NodePools", json.dumps(result["unknown"]))

    def test_cluster_api_and_the_flags_of_cluster_autoscaler(self):
        owner = {"cluster.x-k8s.io/owner-name": "md-0-x7k2p"}
        machine = with_metadata(pool_node("a1"), labels={}, annotations=owner)
        spec = pod_spec(None)
        spec["containers"][0]["args"] = ["--max-nodes-total=2", "--token=hunter2"]
        self.api.put(machine, deployment(spec, "cluster-autoscaler"))
        self.serve(machine_deployment("md-0", 5))
        text, results = self.ask([deployment(pod_spec("3"), replicas=3)])
        self.assertNotIn("hunter2", text)
        self.assertFalse([route for route in self.asked if route.endswith("nodeclaims")])
        for result in results:
            self.assertEqual(len(result["added"]), 1)
            self.assertIn("--max-nodes-total of 2", json.dumps(result["unplaced"]))
