"""Tests the rows of KubeRay. The upstream paths are in ray-operator/controllers/ray of
ray-project/kuberay."""

from support import doubts
from support.kube import HOST, REQUIRED, node, pod, pod_spec
from support.operators import OperatorCase, custom, owned_by_custom


def workers(replicas=2, spec=None, name="small", **more):
    template = {"spec": spec or pod_spec()}
    return {"groupName": name, "replicas": replicas, "template": template, **more}


def layout(*groups, head=None, **more):
    head_group = {"template": {"spec": head or pod_spec()}}
    return {"headGroupSpec": head_group, "workerGroupSpecs": list(groups), **more}


def ray(kind, name="ray", **spec):
    return custom("ray.io/v1", kind, name, **spec)


def cluster(*groups, **more):
    return ray("RayCluster", **layout(*groups, **more))


def running(owner, head_node, *worker_nodes, **worker_labels):
    """Returns the pods of the RayCluster with the name `owner`."""
    pods = []
    for index, where in enumerate([head_node, *worker_nodes]):
        labels = {"ray.io/cluster": owner, "ray.io/node-type": "head", "ray.io/group": "headgroup"}
        if index:
            labels.update({"ray.io/node-type": "worker", "ray.io/group": "small", **worker_labels})
        own = pod(f"{owner}-x{index}", labels=labels, nodeName=where)
        if index:
            size = {"cpu": "200m", "memory": "256Mi"}
            resources = {"requests": size, "limits": size}
            own["spec"]["initContainers"] = [{"name": "wait-gcs-ready", "resources": resources}]
        pods.append(owned_by_custom(own, ray("RayCluster", owner)))
    return pods


class RayClusterTest(OperatorCase):
    def test_its_roles_are_reported_under_its_own_kind_and_name(self):
        nodes = [node("a", "9"), node("b", "0")]
        result = self.ask("lose", nodes, "a", proposal=[cluster(workers())])
        self.assertEqual(
            {(row["kind"], row["workload"]) for row in result["cases"][0]["workloads"]},
            {("RayCluster", "default/ray")},
        )

    def test_a_group_has_its_clamped_replicas_times_its_hosts(self):
        # GetWorkerGroupDesiredReplicas in utils/util.go.
        for count, group in [
            (2, workers(2)),
            (0, workers(None)),
            (3, workers(1, minReplicas=3)),
            (8, workers(9, maxReplicas=4, numOfHosts=2)),
            (0, workers(2, suspend=True)),
        ]:
            names = ["ray-head-0", *(f"ray-small-worker-{i}" for i in range(count))]
            self.assertEqual(sorted(self.pods([cluster(group)])), names)
        invalid = cluster(workers(minReplicas=3, maxReplicas=2))
        self.assertEqual(self.place([node("a", "9")], [invalid])["verdict"], "no")

    def test_the_operators_containers_count(self):
        # DefaultWorkerPodTemplate and BuildAutoscalerContainer in common/pod.go.
        small = workers(2, pod_spec("100m"))
        self.assert_needs([cluster(small)], 1400, 512)
        self.assert_needs([cluster(small, enableInTreeAutoscaling=True)], 1900, 1024)
        options = {"resources": {"requests": {"cpu": "50m"}}}
        self.assert_needs([cluster(enableInTreeAutoscaling=True, autoscalerOptions=options)], 1050)

    def test_constraints_see_the_operators_labels_and_port(self):
        # labelPod and DefaultWorkerPodTemplate in common/pod.go.
        labels = {"ray.io/cluster": "ray", "ray.io/group": "small"}
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
        apart = pod_spec(affinity={"podAntiAffinity": {REQUIRED: [term]}})
        for spec in (apart, pod_spec(hostNetwork=True)):
            wanted = [cluster(workers(3, spec))]
            self.assertEqual(self.outcome([node("a"), node("b")], wanted), ("no", 3, 0))

    def test_its_labels_make_it_a_gang(self):
        # calculatePodGroupParams in batchscheduler/volcano, and batchscheduler/scheduler-plugins.
        self.assertEqual(self.outcome([node("a")], [cluster(workers(4))]), ("no", 4, 0))
        for labels in ({"ray.io/gang-scheduling-enabled": "true"}, {"volcano.sh/queue-name": "q"}):
            for count, placed in [(3, 4), (4, 0)]:
                wanted = [cluster(workers(count), labels=labels)]
                self.assertEqual(self.outcome([node("a")], wanted)[1], placed)
        other = cluster(labels={"yunikorn.apache.org/app-id": "q"})
        self.assertIn("RayCluster default/ray", doubts(self.place([node("a")], [other])))

    def test_a_new_template_reaches_old_pods_only_with_recreate(self):
        # shouldRecreatePodsForUpgrade in raycluster_controller.go.
        dump, newer = [node("a"), *running("ray", "a", "a")], pod_spec(image="app:2")
        self.assertEqual(self.outcome(dump, [cluster(workers(2, newer))]), ("yes", 1, 0))
        wanted = cluster(workers(1, newer), head=newer, upgradeStrategy={"type": "Recreate"})
        self.assertEqual(self.outcome(dump, [wanted]), ("yes", 2, 2))

    def test_a_pod_is_replaced_once_it_is_gone(self):
        # reconcilePods in raycluster_controller.go.
        nodes = [node("a"), node("b")]
        dump = [*nodes, *running("ray", "a", "b")]
        self.assertEqual(self.ask("drain", dump, "b")["verdict"], "yes")
        self.assertIn("stays Terminating", str(self.ask("lose", dump, "b")))
        self.assertEqual(self.ask("drain", dump, "a")["verdict"], "unknown")
        self.assertEqual(self.ask("drain", [*dump, cluster(workers(1))], "a")["verdict"], "yes")
        hosts = running("ray", "a", "b", **{"ray.io/worker-group-replica-name": "small-abcde"})
        self.assertEqual(self.ask("drain", [*nodes, *hosts], "b")["verdict"], "unknown")


class RayJobTest(OperatorCase):
    def test_the_submitter_runs_beside_the_cluster(self):
        # GetDefaultSubmitterContainer in common/job.go, and rayjob_controller.go.
        own = {"spec": pod_spec("3", restartPolicy="Never")}
        for count, millicores, mebibytes, more in [
            (3, 2500, 456, {}),
            (2, 2500, 456, {"submissionMode": "SidecarMode"}),
            (2, 2000, 256, {"submissionMode": "HTTPMode"}),
            (3, 5000, 256, {"submitterPodTemplate": own}),
        ]:
            wanted = [ray("RayJob", rayClusterSpec=layout(workers(1)), **more)]
            self.assertEqual(len(self.pods(wanted)), count)
            self.assert_needs(wanted, millicores, mebibytes)

    def test_the_cluster_that_it_selects_must_exist(self):
        wanted = [ray("RayJob", clusterSelector={"ray.io/cluster": "ray"})]
        self.assert_needs(wanted, 500, 200, cluster=[cluster(workers())])
        self.assertEqual(list(doubts(self.place([node("a")], wanted))), ["RayJob default/ray"])

    def test_headroom_checks_the_maximum_of_an_autoscaled_group(self):
        for most, verdict in [(3, "yes"), (4, "no"), (2**31 - 1, "yes")]:
            wanted = [cluster(workers(1, maxReplicas=most), enableInTreeAutoscaling=True)]
            result = self.ask("headroom", [node("a", "4500m")], proposal=wanted)
            self.assertEqual(result["verdict"], verdict)

    def test_it_fails_with_its_head(self):
        # checkSubmitterAndUpdateStatusIfNeeded in rayjob_controller.go.
        origin = {"ray.io/originated-from-crd": "RayJob", "ray.io/originated-from-cr-name": "ray"}
        dump = [node("a"), node("b"), *running("ray-abcde", "a", "b")]
        dump.append(ray("RayCluster", "ray-abcde", labels=origin, **layout(workers(1))))
        dump.append(ray("RayJob", rayClusterSpec=layout(workers(1))))
        self.assertEqual(self.ask("drain", dump, "b")["verdict"], "yes")
        self.assertEqual(self.ask("drain", dump, "a")["verdict"], "no")


class RayServiceTest(OperatorCase):
    def service(self, *groups, **more):
        return ray("RayService", rayClusterConfig=layout(*groups), **more)

    def test_an_update_runs_a_second_whole_cluster(self):
        # shouldPrepareNewCluster in rayservice_controller.go.
        old, newer = self.service(workers(1)), workers(1, pod_spec(image="app:2"))
        dump = [old, *running("ray-abcde", "only", "only")]
        self.assertEqual(self.outcome([node("only"), *dump], [old]), ("yes", 0, 0))
        self.assert_needs([self.service(newer)], 4000, 512, dump)
        for wanted, outcome in [
            (self.service(newer, upgradeStrategy={"type": "None"}), ("yes", 0, 0)),
            (self.service(workers(0)), ("yes", 0, 0)),
            (self.service(workers(1), workers(1, name="more")), ("yes", 1, 0)),
        ]:
            self.assertEqual(self.outcome([node("only"), *dump], [wanted]), outcome)

    def test_the_pods_of_another_cluster_are_not_its_own(self):
        dump = [node("a"), *running("ray-2-abcde", "a", "a")]
        self.assertEqual(self.outcome(dump, [self.service(workers(1))]), ("yes", 2, 0))
