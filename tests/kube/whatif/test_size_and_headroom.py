"""Tests `size` and `headroom` on small Kubernetes clusters."""

import collections

from support import Case, answer, batch, run
from support.kube import (
    ZONE,
    anti_affinity,
    claim_spec,
    daemon_pod_on,
    make,
    node,
    pending,
    pod,
    pod_spec,
    running,
    volume_in,
    workload,
    zone_spread,
    zoned_nodes,
)

TYPES = """\
format: 1
types:
- {name: small, price: 0.2, resources: {cpu: 4, memory: 16Gi}}
- {name: large, price: 0.7, resources: {cpu: 16, memory: 64Gi}}
- name: gpu
  price: 3
  resources: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
  labels: {accelerator: l4}
  taints: ["nvidia.com/gpu:NoSchedule"]
  zones: [zone-b]
"""


def added(result, key="zone"):
    return dict(collections.Counter(entry[key] for entry in result["added"]))


class SizeTest(Case):
    full = zoned_nodes(*"abc") + running("old", *"abc", cpu="4")

    def size(self, cluster, *words, proposal=None):
        return answer("size", *words, *self.inputs(cluster, proposal))

    def test_new_nodes_are_spread_over_the_zones(self):
        result = self.size(self.full, "--like", "a", proposal=[workload("Deployment", "web", 22)])
        self.assertEqual(
            (result["verdict"], result["added_count"], result["lower_bound"]), ("yes", 6, 6)
        )
        self.assertEqual(added(result), {"zone-a": 2, "zone-b": 2, "zone-c": 2})
        self.assertEqual(self.size(self.full)["added_count"], 0)

    def test_only_the_zone_that_helps_gets_nodes(self):
        result = self.size(self.full + pending("db", 2, "3", nodeSelector={ZONE: "zone-c"}))
        self.assertEqual((added(result), result["lower_bound"]), ({"zone-c": 2}, 2))

    def test_daemon_sets_use_part_of_each_new_node(self):
        cluster = self.full + pending("web", 8)
        self.assertEqual(self.size(cluster)["added_count"], 2)
        agent = workload("DaemonSet", "agent", None, pod_spec("250m"))
        for more in [daemon_pod_on("a")], [agent]:
            self.assertEqual(self.size(cluster + more, "--like", "a")["added_count"], 3)
        elsewhere = workload("DaemonSet", "agent", None, pod_spec("1", nodeSelector={"gpu": "yes"}))
        self.assertEqual(self.size(cluster + [elsewhere])["added_count"], 2)
        result = self.size(zoned_nodes("a") + pending("web", 9), proposal=[agent])
        self.assertEqual((result["added_count"], result["lower_bound"]), (2, 2))

    def test_pods_that_no_number_of_nodes_would_help_are_named(self):
        result = self.size(self.full + pending("web", 2) + [pod("huge", "9")])
        self.assertEqual((result["verdict"], result["added_count"]), ("no", 1))
        self.assertEqual([entry["task"] for entry in result["unplaced"]], ["default/huge"])
        limited = [batch.queue("q", capability={"cpu": "1"}), *batch.job_in("q", "job", 2)]
        result = self.size(self.full + limited)
        self.assertEqual(
            (result["verdict"], result["added_count"], len(result["unplaced"])), ("no", 1, 1)
        )

    def test_a_gang_gets_all_its_nodes(self):
        self.assertEqual(self.size(self.full + batch.gang("mpi", 7, "3"))["added_count"], 7)

    def test_node_types_are_mixed_for_the_lowest_price(self):
        needs = {"requests": {batch.GPU: "1"}, "nodeSelector": {"accelerator": "l4"}}
        train = pod("train", tolerations=[{"key": batch.GPU, "operator": "Exists"}], **needs)
        types = self.save("types.yaml", TYPES)
        result = self.size(self.full + pending("web", 20) + [train], "--node-types", types)
        self.assertEqual(added(result, "type"), {"small": 1, "large": 1, "gpu": 1})
        self.assertAlmostEqual(result["price"], 3.9)
        self.assertLessEqual(result["price_lower_bound"], result["price"])
        self.assertEqual([e["zone"] for e in result["added"] if e["type"] == "gpu"], ["zone-b"])

    def test_size_can_plan_for_a_loss_and_enforce_a_maximum_count(self):
        result = self.size(self.full, "--survive", "zone")
        self.assertEqual(
            (result["verdict"], result["added_count"], result["lower_bound"]), ("yes", 2, 1)
        )
        self.assertEqual(self.size(self.full, "--survive", "node")["added_count"], 1)
        for most, verdict in ("0", "no"), ("1", "yes"):
            result = self.size(self.full, "--survive", "node", "--max-nodes", most)
            self.assertEqual(result["verdict"], verdict)
        spread = running("web", *"aabbcc", topologySpreadConstraints=zone_spread("web"))
        result = self.size(zoned_nodes(*"abc") + spread, "--survive", "zone")
        self.assertEqual(
            (result["verdict"], result["added_count"], result["cases"][0]["verdict"]),
            ("no", 0, "no"),
        )

    def test_a_bad_node_types_file_reports_the_line(self):
        for old, new, message in (
            ("cpu: 4,", "cpu: four,", 'types.yaml:3: "cpu: four" is not a resource and an amount'),
            ("cpu: 4,", "", "types.yaml:3: the type small needs either"),
            ("price: 0.7,", "", "types.yaml:4: give every type a price, or none"),
            ("name: large", "name: small", "two types named small"),
            ("zones:", "zone:", "types.yaml:10:"),
            (":NoSchedule", "", "write it like key=value:NoSchedule"),
            ("price: 3", "like: x", "types.yaml:6: there is no node x"),
            ("format: 1", "format: 2", "reads node types of format 1"),
        ):
            types = self.save("types.yaml", TYPES.replace(old, new))
            done = run("size", "--node-types", types, *self.inputs(self.full))
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(message, done.stderr)


class HeadroomTest(Case):
    def headroom(self, cluster, *words, proposal=None):
        result = answer("headroom", *words, *self.inputs(cluster, proposal))
        return [(row["more"], row["cause"]) for row in result["workloads"]]

    def test_headroom_names_what_runs_out_first(self):
        quota = make("ResourceQuota", "small", "default", spec={"hard": {"pods": "3"}})
        apart = "node(s) didn't match pod anti-affinity rules"
        for more, spec, expected in (
            ([], {}, (7, "Insufficient cpu")),
            ([], {"requests": {"memory": "8Gi"}}, (3, "Insufficient memory")),
            ([], {"affinity": anti_affinity("web")}, (1, apart)),
            ([quota], {}, (2, "would not be created: exceeded quota: small")),
        ):
            cluster = zoned_nodes("a", "b") + running("web", "a", **spec) + more
            for name in "web", "default/web", "deploy/web", "deployment/web":
                self.assertEqual(self.headroom(cluster, name), [expected])

    def test_a_queue_limit_bounds_the_headroom(self):
        job = batch.job_in("q", "train", 1, nodeName="a", owner=("Job", "train"))
        cluster = zoned_nodes("a", "b") + [batch.queue("q", capability={"cpu": "3"}), *job]
        self.assertEqual(self.headroom(cluster, "train"), [(2, "no more cpu in queue q")])

    def test_headroom_evicts_nothing(self):
        cluster = zoned_nodes("a") + running("web", "a", priority=9) + running("low", "a", cpu="2")
        self.assertEqual(self.headroom(cluster, "web")[0][0], 1)

    def test_each_new_pod_of_a_stateful_set_gets_its_own_claim(self):
        volume, claim = volume_in("zone-a")
        claim["metadata"]["name"] = "data-pg-0"
        claim["spec"]["storageClassName"] = "fast"
        mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-pg-0"}}]
        task = pod("pg-0", owner=("StatefulSet", "pg"), nodeName="a", volumes=mounts)
        kind = make(
            "StorageClass", "fast", provisioner="d", volumeBindingMode="WaitForFirstConsumer"
        )
        cluster = zoned_nodes("a", "b") + [volume, claim, task, kind]
        self.assertEqual(self.headroom(cluster, "sts/pg")[0][0], 7)
        templates = [{"metadata": {"name": "data"}, "spec": claim_spec(storageClassName="fast")}]
        fresh = workload("StatefulSet", "kv", 0, volumeClaimTemplates=templates)
        self.assertEqual(self.headroom(cluster, "kv", proposal=[fresh])[0][0], 7)

    def test_a_workload_with_no_pods_uses_its_template(self):
        idle = workload("Deployment", "idle", 0, pod_spec("3"))
        self.assertEqual(self.headroom([node("a"), node("b"), idle], "idle")[0][0], 2)

    def test_the_verdict_compares_headroom_with_each_hpa_maximum(self):
        def scaler(most):
            target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
            spec = {"scaleTargetRef": target, "maxReplicas": most}
            metadata = {"name": "web", "namespace": "default"}
            return {"kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec}

        cluster = zoned_nodes("a", "b") + running("web", "a") + running("big", "b", cpu="3")
        for most, verdict in (5, "yes"), (6, "no"):
            result = answer("headroom", *self.inputs(cluster + [scaler(most)]))
            rows = [(r["workload"], r["more"], r["max_replicas"]) for r in result["workloads"]]
            self.assertEqual(rows, [("default/big", 1, None), ("default/web", 4, most)])
            self.assertEqual(result["verdict"], verdict)
        statuses = [
            run("headroom", "web", f"--at-least={n}", *self.inputs(cluster)) for n in (4, 5)
        ]
        self.assertEqual([done.returncode for done in statuses], [0, 1])
        done = run("headroom", "wbe", *self.inputs(cluster))
        self.assertIn("did you mean default/web?", done.stderr)
