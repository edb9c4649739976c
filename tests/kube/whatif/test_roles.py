"""Tests availability and `--only` for the pods of operators, whose roles differ or change."""

from kube.operators.test_strimzi import LISTENER
from support import DrainCase, doubts, run
from support.kube import ZONE, budget, deployment, make, node, pod, pod_spec, running, zoned_nodes
from support.operators import custom, default_class, owned_by_custom

AVAILABLE = "--require", "available"
PROPOSAL = "--only", "proposal"
NODES = [*zoned_nodes("a1", "b1", "c1"), default_class()]
ELASTIC = "elasticsearch.k8s.elastic.co/"


def states(result):
    (case,) = result["cases"]
    moved = [(name, "moves") for name in case["moved_workloads"]]
    return result["verdict"], moved + [(row["workload"], row["state"]) for row in case["workloads"]]


def job(name, zone, after=None):
    spec = {**pod_spec("1"), "nodeSelector": {ZONE: f"zone-{zone}"}}
    return {
        "name": name,
        "dependsOn": [{"name": after, "status": "Complete"}] if after else [],
        "template": {"spec": {"template": {"spec": spec}}},
    }


def job_set(*jobs):
    return [custom("jobset.x-k8s.io/v1alpha2", "JobSet", "set", replicatedJobs=list(jobs))]


def search_node(name, role, where):
    labels = {ELASTIC + "cluster-name": "s", ELASTIC + "statefulset-name": name}
    labels[ELASTIC + "node-" + role] = "true"
    return pod(f"{name}-0", labels=labels, owner=("StatefulSet", name), nodeName=where)


def database(*nodes):
    """Returns the instances, of which the first is the primary, and the operator's budgets."""
    objects = []
    for i, where in enumerate(nodes):
        labels = {"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"}
        labels["cnpg.io/instanceRole"] = "replica" if i else "primary"
        made = pod(f"db-{i + 1}", labels=labels, nodeName=where)
        objects.append(owned_by_custom(made, custom("postgresql.cnpg.io/v1", "Cluster", "db")))
    for name, role in ("db-primary", "primary"), ("db", "replica"):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"cnpg.io/instanceRole": role}}}
        objects.append(make("PodDisruptionBudget", name, "default", spec=spec))
    return objects


class RoleTest(DrainCase):
    def lose_a1(self, cluster, *flags, proposal=None):
        return self.lose(NODES + cluster, "a1", *AVAILABLE, *flags, proposal=proposal)

    def test_each_job_of_a_custom_object_must_come_back(self):
        result = self.lose_a1([], proposal=job_set(job("leader", "a"), job("worker", "b")))
        self.assertEqual(states(result), ("no", [("default/set", "down")]))

    def test_earlier_stages_are_a_doubt(self):
        result = self.lose_a1([], proposal=job_set(job("one", "a"), job("two", "b", "one")))
        self.assertEqual(result["verdict"], "unknown")
        self.assertEqual(doubts(result), {"JobSet default/set": None})

    def test_the_stages_of_a_job_that_is_not_selected_are_no_doubt(self):
        staged = job_set(job("one", "a"), job("two", "b", "one"))
        for only, verdict in ("default/web", "yes"), ("default/set", "unknown"):
            result = self.lose_a1([], "--only", only, proposal=[*staged, deployment()])
            self.assertEqual(result["verdict"], verdict)

    def test_workers_do_not_serve_in_place_of_a_head(self):
        owner = custom("ray.io/v1", "RayCluster", "ray")
        pods = [
            pod(role, labels={"ray.io/node-type": role}, nodeName=where, nodeSelector={ZONE: zone})
            for role, where, zone in (("worker", "a1", "zone-a"), ("head", "b1", "zone-b"))
        ]
        result = self.lose_a1([owned_by_custom(each, owner) for each in pods])
        self.assertEqual(states(result), ("no", [("default/ray", "down")]))

    def test_a_training_job_needs_every_worker(self):
        template = {"spec": {**pod_spec("3"), "restartPolicy": "OnFailure"}}
        template["spec"]["containers"][0]["name"] = "pytorch"
        workers = {"Worker": {"replicas": 3, "restartPolicy": "OnFailure", "template": template}}
        wanted = custom("kubeflow.org/v1", "PyTorchJob", "t", pytorchReplicaSpecs=workers)
        verdict, found = states(self.lose_a1([], "--deleted", proposal=[wanted]))
        self.assertEqual((verdict, [state for _, state in found]), ("no", ["down"]))

    def test_node_sets_with_the_same_roles_are_one_workload(self):
        others = [search_node("b", "data", "b1"), search_node("c", "data", "c1")]
        result = self.lose_a1([search_node("a", "data", "a1"), *others])
        self.assertEqual(states(result), ("yes", [("default/s", "degraded")]))
        for flags in (), ("--only", "default/s"), ("--only", "default/a"):
            result = self.lose_a1([search_node("a", "master", "a1"), *others], *flags)
            self.assertEqual(states(result), ("no", [("default/s", "down")]))

    def test_kafka_pools_with_the_same_roles_are_one_workload(self):
        def pool(zone, role):
            term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {}}
            required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] = [term]
            template = {"pod": {"affinity": {"nodeAffinity": required}}}
            spec = {"replicas": 1, "roles": [role], "template": template}
            spec["storage"] = {"type": "ephemeral"}
            return custom(version, "KafkaNodePool", zone, {"strimzi.io/cluster": "k"}, **spec)

        version = "kafka.strimzi.io/v1beta2"
        rest = [
            custom(version, "Kafka", "k", kafka={"listeners": [LISTENER]}),
            pool("zone-b", "broker"),
        ]
        for role, verdict, state in ("broker", "yes", "degraded"), ("controller", "no", "down"):
            third = pool("zone-c", "controller" if role == "broker" else "broker")
            result = self.lose_a1([], *PROPOSAL, proposal=[*rest, third, pool("zone-a", role)])
            self.assertEqual(states(result), (verdict, [("default/k", state)]))

    def test_a_replica_takes_over_from_a_lost_primary(self):
        result = self.lose_a1(database("a1", "b1", "c1"))
        self.assertEqual(states(result), ("yes", [("default/db", "degraded")]))
        # The last replica becomes the primary, which leaves the replicas' budget with no pod.
        result = self.lose_a1(database("a1", "a1", "c1"))
        self.assertEqual(states(result), ("no", [("default/db", "over_budget")]))

    def test_a_proposed_budget_selects_the_workloads_that_it_covers(self):
        labels = {"app": "db"}
        pods = [
            pod(f"db-{i}", labels=labels, owner=("StatefulSet", "db"), nodeName=where)
            for i, where in enumerate(("a1", "b1"))
        ]
        result = self.lose_a1(pods, *PROPOSAL, proposal=[budget("db", minAvailable=2)])
        self.assertEqual(states(result), ("no", [("default/db", "over_budget")]))

    def test_only_takes_the_name_of_a_custom_object(self):
        wanted = [
            custom("monitoring.coreos.com/v1", "Prometheus", "p", nodeSelector={ZONE: "zone-a"})
        ]
        self.assertEqual(self.lose_a1([], "--only", "default/p", proposal=wanted)["verdict"], "no")

    def test_each_pool_is_lost_whichever_label_names_it(self):
        nodes = [
            node("a", labels={"karpenter.sh/nodepool": "spot"}),
            node("b", labels={"eks.amazonaws.com/nodegroup": "system"}),
        ]
        result = self.lose(nodes + running("web", "a"), "--each", "pool")
        self.assertEqual([case["lost"] for case in result["cases"]], ["spot", "system"])


class HeadlineTest(DrainCase):
    def headline(self, cluster, proposal, *words):
        text = run(*words, *self.inputs(cluster, proposal)).stdout
        return " ".join(text.split("\n\n")[0].split())

    def test_it_says_when_no_workload_is_selected(self):
        for words in ("lose", "--each", "zone"), ("drain", "a1"), ("place",):
            text = self.headline(NODES, [budget("none", minAvailable=1)], *words, *PROPOSAL)
            self.assertIn("--only selects no workload", text)

    def test_it_says_what_happens_outside_the_selection(self):
        cluster = zoned_nodes("a1", "b1", "c1", cpu="2") + running("web", "a1")
        filler = [deployment(pod_spec("2"), "filler", replicas=2)]
        text = self.headline(cluster, filler, "lose", "--each", "zone", *AVAILABLE, *PROPOSAL)
        self.assertIn("but the proposal harms 1 workload outside --only", text)
        text = self.headline(cluster, filler, "lose", "a1", *AVAILABLE, *PROPOSAL)
        self.assertEqual(text, "Yes: if a1 is lost, 1 workload goes down (not counted).")

    def test_the_workloads_of_a_proposed_custom_object_are_the_proposal_s_own(self):
        wanted = [custom("monitoring.coreos.com/v1", "Prometheus", "p")]
        text = run("lose", "--each", "zone", *self.inputs(NODES, wanted)).stdout
        self.assertIn("In the proposal, and new or worse off: default/prometheus-p", text)

    def test_it_has_one_exception_at_most(self):
        text = self.headline(NODES, [custom("x.io/v1", "Foo", "f")], "drain", "a1")
        self.assertIn("is not known. Apart from that, a1 can be drained", text)
