"""Compares stowplan's answers about proposals with real admission and real controllers' rollouts.
"""

import json
import time

from support import Case, answer, kinds_to_dump, run
from support.kube import anti_affinity, make, node, pod, pod_spec, workload
from support.peers import control_plane
from control_plane import ApiError, wait_for

QUIET_SECONDS = 2.5  # a rollout that has not moved for this long has stalled


def sized(requests=None, limits=None, **spec):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"containers": [{"name": "app", "image": "app", "resources": resources}], **spec}


class ControllerTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.plane = control_plane().__enter__()
        cls.addClassCleanup(cls.plane.__exit__)
        for name in "abc":
            cls.plane.create(node(name))
        cls.plane.start_controllers(
            "deployment", "replicaset", "statefulset", "daemonset", "job", "resourcequota"
        )
        cls.plane.start_scheduler({"podMaxBackoffSeconds": 1})

    def dump(self):
        """Saves a dump of the cluster, made with the kubectl command that --help recommends."""
        kinds = kinds_to_dump()
        return self.save("cluster.json", self.plane.kubectl("get", kinds, "-A", "-o", "json"))

    def predict(self, proposal):
        return answer("place", "-c", self.dump(), "-f", self.save("proposal.json", proposal))

    def act_as_kubelets(self):
        """Makes bound pods ready and removes deleted pods until nothing changes. Returns the
        pods.
        """
        last_seen, last_change = None, time.monotonic()
        while time.monotonic() - last_change < QUIET_SECONDS:
            pods = self.plane.items("Pod")
            for each in pods:
                try:
                    if "deletionTimestamp" in each["metadata"]:
                        self.plane.delete(each)
                    elif each["spec"].get("nodeName") and each["status"]["phase"] == "Pending":
                        ready = {
                            "type": "Ready",
                            "status": "True",
                            "lastTransitionTime": "2020-01-01T00:00:00Z",
                        }
                        self.plane.set_status(each, {"phase": "Running", "conditions": [ready]})
                except ApiError:
                    continue  # a controller got there first
            seen = [(each["metadata"]["uid"], each["status"]["phase"]) for each in pods]
            if seen != last_seen:
                last_seen, last_change = seen, time.monotonic()
            time.sleep(0.05)
        return pods

    def apply(self, obj):
        self.plane.kubectl("apply", "-f", "-", stdin=json.dumps(obj))
        return self.act_as_kubelets()

    def remove(self, obj):
        """Deletes a workload with its ReplicaSets and pods, since no garbage collector runs."""
        self.plane.delete(obj)
        for kind in ("ReplicaSet", "Pod"):
            time.sleep(0.2)
            for each in self.plane.items(kind):
                self.plane.delete(each)

    def test_rollouts_finish_or_stall_as_predicted(self):
        apart = {"affinity": anti_affinity("w")}
        one_down = {"rollingUpdate": {"maxUnavailable": 1}}
        surge = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        cases = [
            ("Deployment", 3, pod_spec(**apart), pod_spec("1", "app:2", **apart), {}),
            (
                "Deployment",
                3,
                pod_spec(**apart),
                pod_spec("1", "app:2", **apart),
                {"strategy": one_down},
            ),
            ("Deployment", 6, pod_spec("2"), pod_spec("3", "app:2"), {}),
            ("StatefulSet", 3, pod_spec("3"), pod_spec("5", "app:2"), {}),
            ("DaemonSet", None, pod_spec("3"), pod_spec("1", "app:2"), {"updateStrategy": surge}),
            ("DaemonSet", None, pod_spec("3"), pod_spec("2", "app:2"), {"updateStrategy": surge}),
        ]
        verdicts = []
        for kind, replicas, old, new, strategy in cases:
            with self.subTest(kind, strategy=strategy):
                self.apply(workload(kind, "w", replicas, old, **strategy))
                proposal = workload(kind, "w", replicas, new, **strategy)
                predicted = self.predict(proposal)
                images = [
                    p["spec"]["containers"][0]["image"]
                    for p in self.apply(proposal)
                    if p["spec"].get("nodeName")
                ]
                self.remove(proposal)
                self.assertEqual(
                    predicted["verdict"], "yes" if images == ["app:2"] * (replicas or 3) else "no"
                )
                if predicted["verdict"] == "yes" or kind != "Deployment":
                    self.assertEqual(len(predicted["placed"]), images.count("app:2"))
                verdicts.append(predicted["verdict"])
        self.assertEqual(verdicts, ["no", "yes", "no", "no", "yes", "no"])

    def test_the_servers_defaults_do_not_make_a_template_look_changed(self):
        spec = pod_spec("0.1", "app", requests={"memory": "0.5Gi"}, serviceAccountName="robot")
        spec["containers"][0].update(
            ports=[{"containerPort": 80}],
            env=[
                {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "B", "value": ""},
            ],
            readinessProbe={"httpGet": {"port": 80}},
            livenessProbe={"grpc": {"port": 81}, "periodSeconds": 10},
            volumeMounts=[{"name": "config", "mountPath": "/etc/app", "readOnly": False}],
        )
        spec["volumes"] = [
            {"name": "config", "configMap": {"name": "c"}},
            {"name": "scratch"},
            {"name": "host", "hostPath": {"path": "/var"}},
            {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}},
        ]
        proposals = [
            workload(kind, kind.lower(), 2, spec) for kind in ("Deployment", "StatefulSet")
        ]
        proposals += [workload(kind, kind.lower(), None, spec) for kind in ("DaemonSet", "Job")]
        self.apply({"apiVersion": "v1", "kind": "List", "items": proposals})
        result = self.predict(proposals)
        for proposal in proposals:
            self.remove(proposal)
        self.assertEqual((result["verdict"], result["placed"], result["stopped"]), ("yes", [], []))

    def test_admission_refuses_what_the_server_refuses(self):
        limits = [
            {
                "type": "Container",
                "min": {"cpu": "100m"},
                "max": {"cpu": "2"},
                "maxLimitRequestRatio": {"cpu": "4"},
            },
            {"type": "Pod", "max": {"memory": "1Gi"}},
        ]
        urgent = {
            "matchExpressions": [
                {"scopeName": "PriorityClass", "operator": "In", "values": ["urgent"]}
            ]
        }
        quotas = [
            make(
                "ResourceQuota",
                "all",
                "quota",
                spec={"hard": {"requests.cpu": "2", "limits.memory": "1Gi"}},
            ),
            make(
                "ResourceQuota",
                "urgent",
                "quota",
                spec={"hard": {"pods": "0"}, "scopeSelector": urgent},
            ),
        ]
        setup = [
            make("Namespace", "ranged"),
            make("Namespace", "quota"),
            make("PriorityClass", "urgent", value=5),
        ]
        for obj in [*setup, make("LimitRange", "l", "ranged", spec={"limits": limits}), *quotas]:
            self.plane.create(obj)
        wait_for(
            "the quotas' status",
            lambda: all(self.plane.get(quota)["status"].get("used") for quota in quotas),
        )
        small = {"memory": "512Mi"}
        specs = [
            sized(),
            sized(limits=small),
            sized({"cpu": "50m"}, small),
            sized({"cpu": "200m"}, small),
            sized({"cpu": "1"}, small),
            sized({"cpu": "3"}, small),
            sized({"cpu": "1"}, {"memory": "2Gi"}),
            sized({"cpu": "1", "memory": "1Gi"}, small),
            sized({"cpu": "1", "gpu": "1"}, small),
            sized({"cpu": "1"}, small, priorityClassName="urgent"),
            sized({"cpu": "1"}, small, priorityClassName="absent"),
        ]
        cluster, outcomes = self.dump(), []
        for namespace in ("ranged", "quota"):
            for spec in specs:
                with self.subTest(namespace, spec=spec):
                    proposal = make("Pod", "p", namespace, spec=spec)
                    try:
                        self.plane.call(
                            "POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", proposal
                        )
                        outcomes.append("yes")
                    except ApiError:
                        outcomes.append("no")
                    result = answer("place", "-c", cluster, "-f", self.save("pod.json", proposal))
                    self.assertEqual(result["verdict"], outcomes[-1])
        self.assertGreater(min(outcomes.count("yes"), outcomes.count("no")), 4)

    def test_what_kubectl_prints_is_read_in_every_form(self):
        stuck = pod("stuck", "9")
        self.plane.create(stuck)
        self.addCleanup(self.plane.delete, stuck)
        message = wait_for("a refusal", lambda: self.plane.get(stuck)["status"].get("conditions"))[
            0
        ]["message"]
        self.plane.kubectl(
            "cluster-info", "dump", "-A", f"--output-directory={self.folder / 'info'}"
        )
        forms = [
            self.dump(),
            self.folder / "info",
            self.save("info.txt", self.plane.kubectl("cluster-info", "dump", "-A")),
            self.save(
                "cluster.yaml",
                self.plane.kubectl(
                    "get", "nodes,pods", "-A", "-o", "yaml", "--show-managed-fields"
                ),
            ),
        ]
        for form in forms:
            with self.subTest(form.name):
                self.assertEqual(answer("place", "-c", form)["unplaced"][0]["message"], message)
        table = run(
            "place",
            "-c",
            "-",
            stdin=self.plane.kubectl("get", "nodes,pods", "-A", "-o", "wide").encode(),
        )
        self.assertIn("-o json", table.stderr)
