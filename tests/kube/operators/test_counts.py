"""Tests the counts of Services, Secrets and other objects that the rows in kinds/ state."""

from kube.operators import test_kubeflow as kubeflow
from kube.operators.test_strimzi import client
from support import doubts
from support.kube import node, pod, pod_spec, quota
from support.operators import OperatorCase, custom, default_class, owned_by_custom, unbound_claims

TEMPLATE = {"spec": pod_spec()}


class CountsTest(OperatorCase):
    def assert_counts(self, wanted, counts, *others):
        """Checks that each count fits a quota of its size, and that a smaller quota gives doubt."""
        for name, count in counts.items():
            for room in (count, count - 1):
                with self.subTest(kind=wanted["kind"], name=name, room=room):
                    limit = quota({name: str(room)}, {name: "0"})
                    cluster = [node("a", "99"), default_class(), limit, *others]
                    result = self.place(cluster, [wanted])
                    self.assertEqual(result["verdict"] == "yes", room == count, result)
                    self.assertEqual(bool(doubts(result)), room < count)

    def test_spark_has_a_service_for_each_ingress(self):
        spec = {
            "image": "app:1",
            "driverIngressOptions": [{"servicePort": 80, "ingressURLFormat": "a"}],
        }
        wanted = custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi", **spec)
        self.assert_counts(wanted, {"services": 3, "count/ingresses.networking.k8s.io": 1})

    def test_a_scaled_job_keeps_its_ended_jobs(self):
        spec = {"jobTargetRef": {"template": TEMPLATE}, "failedJobsHistoryLimit": 5}
        wanted = custom("keda.sh/v1alpha1", "ScaledJob", "work", **spec)
        self.assert_counts(wanted, {"count/jobs.batch": 106})

    def test_a_ray_job_copies_the_type_of_the_heads_service(self):
        cluster = {"headGroupSpec": {"serviceType": "LoadBalancer", "template": TEMPLATE}}
        wanted = custom("ray.io/v1", "RayJob", "job", rayClusterSpec=cluster)
        self.assert_counts(wanted, {"services": 4, "services.loadbalancers": 2})

    def test_elastic_counts_references_and_empty_node_sets(self):
        spec = {"version": "8.15.0", "count": 1, "elasticsearchRef": {"name": "es"}}
        wanted = custom("kibana.k8s.elastic.co/v1", "Kibana", "kb", **spec)
        self.assert_counts(wanted, {"secrets": 14})
        spec = {"version": "8.15.0", "nodeSets": [{"name": "a", "count": 1}, {"name": "b"}]}
        wanted = custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "es", **spec)
        self.assert_counts(wanted, {"services": 6, "secrets": 24})

    def test_a_kafka_bridge_has_a_role_and_a_budget(self):
        wanted = client("KafkaBridge", "b", replicas=1)
        names = ["count/roles.rbac.authorization.k8s.io", "count/poddisruptionbudgets.policy"]
        self.assert_counts(wanted, dict.fromkeys(names, 1))

    def test_a_node_port_service_may_have_all_of_rabbitmqs_ports(self):
        wanted = custom(
            "rabbitmq.com/v1beta1", "RabbitmqCluster", "q", service={"type": "NodePort"}
        )
        self.assert_counts(wanted, {"services.nodeports": 20})

    def test_each_service_has_endpoints(self):
        wanted = custom("rabbitmq.com/v1beta1", "RabbitmqCluster", "q")
        slices = "count/endpointslices.discovery.k8s.io"
        self.assert_counts(wanted, {"count/endpoints": 2, slices: 4})
        wanted = kubeflow.job("TFJob", Worker=kubeflow.role(3))
        self.assert_counts(wanted, {"count/endpoints": 3})

    def test_operators_own_objects(self):
        cluster = {"headGroupSpec": {"template": TEMPLATE}}
        job = {"rayClusterSpec": cluster}
        wanted = custom("ray.io/v1", "RayCronJob", "job", jobTemplate=job)
        self.assert_counts(wanted, {"count/rayjobs.ray.io": 1, "count/rayclusters.ray.io": 1})
        wanted = client("KafkaConnect")
        self.assert_counts(wanted, {"count/strimzipodsets.core.strimzi.io": 1})
        wanted = custom("serving.knative.dev/v1", "Service", "s", template=TEMPLATE)
        self.assert_counts(wanted, {"count/revisions.serving.knative.dev": 1})

    def test_a_stack_config_policy_in_any_namespace_adds_secrets(self):
        mounts = {"secretMounts": [{"secretName": "a"}, {"secretName": "b"}]}
        version = "stackconfigpolicy.k8s.elastic.co/v1alpha1"
        policy = custom(version, "StackConfigPolicy", "p", elasticsearch=mounts)
        policy["metadata"]["namespace"] = "elastic-system"
        spec = {"version": "8.15.0", "nodeSets": [{"name": "a", "count": 1}]}
        wanted = custom("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "es", **spec)
        self.assert_counts(wanted, {"secrets": 25}, policy)
        self.assertEqual(self.outcome([node("a")], [policy])[0], "unknown")

    def test_an_update_may_turn_on_optional_objects(self):
        def database(**spec):
            return custom("postgresql.cnpg.io/v1", "Cluster", "db", storage={"size": "1Gi"}, **spec)

        labels = {"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"}
        running = owned_by_custom(pod("db-1", labels=labels, nodeName="a"), database())
        superuser = database(enableSuperuserAccess=True)
        for old, new, room, flags, verdict in [
            ([], database(), 0, [], "unknown"),
            ([], database(), 7, [], "yes"),
            ([], database(), 0, ["--assume", "unlisted"], "yes"),
            ([database()], database(imageName="pg:18", instances=1), 0, [], "yes"),
            ([database()], superuser, 0, [], "unknown"),
            ([superuser], superuser, 0, [], "yes"),
        ]:
            limit = quota({"secrets": str(4 + room)}, {"secrets": "4"})
            cluster = [
                node("a", "99"),
                default_class(),
                limit,
                running,
                *unbound_claims("db-1"),
                *old,
            ]
            self.assertEqual(self.outcome(cluster, [new], *flags)[0], verdict, (old, new, room))
