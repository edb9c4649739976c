"""Tests what differs between versions of Kubernetes, and how the cluster's version is found."""

from support import Case, DrainCase, answer, doubts, placed, run, unplaced
from support.kube import (
    HOST,
    claim_spec,
    make,
    node,
    ours,
    pod,
    pod_spec,
    priority_class,
    uses_claims,
    workload,
)
from support.mock_case import MockCase
from control_plane import wait_for

RESTARTS_ALL = "RestartAllContainersOnContainerExits"


def with_status(obj, **status):
    return {**obj, "status": {**obj.get("status", {}), **status}}


def of_version(obj, minor):
    return with_status(obj, nodeInfo={"kubeletVersion": f"v1.{minor}.2-eks-1"})


def as_version(minor):
    return ["--kubernetes-version", f"1.{minor}"]


def lopsided_cluster():
    """Returns a cluster whose pod goes to `even` until 1.35, and from 1.36 to `uneven`.

    Both nodes have the same share free afterwards. `even` is then the better balanced, but it is
    `uneven` whose balance the pod improves.
    """
    return [
        node("even", "16"),
        node("uneven", "16"),
        pod("a", "5", nodeName="even", requests={"memory": "5Gi"}),
        pod("b", "1", nodeName="uneven", requests={"memory": "9Gi"}),
        ours("p", "2", requests={"memory": "1Mi"}),
    ]


def native_group(name, version="v1beta1", **spec):
    return {
        **make("PodGroup", name, "default", spec=spec),
        "apiVersion": f"scheduling.k8s.io/{version}",
    }


def gang(count, **more):
    return native_group("g", schedulingPolicy={"gang": {"minCount": count}}, **more)


def members(count, **spec):
    return [ours(f"m{i}", schedulingGroup={"podGroupName": "g"}, **spec) for i in range(count)]


class FindingTheVersion(Case):
    def test_each_source_outranks_the_next(self):
        def chosen(kubelets=(), server=None, flags=()):
            items = lopsided_cluster()
            items[: len(kubelets)] = map(of_version, items, kubelets)
            header = {"stowplan": {"snapshot": 2, "kubernetes": server}} if server else {}
            path = self.save(
                "c.json", {"apiVersion": "v1", "kind": "List", **header, "items": items}
            )
            return placed(answer("place", "-c", path, *flags))["default/p"]

        self.assertEqual(chosen(), "uneven")
        self.assertEqual(chosen([35, 34]), "even")
        self.assertEqual(chosen([35, 36]), "uneven")
        self.assertEqual(chosen([35, 35], "1.36"), "uneven")
        self.assertEqual(chosen([36, 36], "1.36", as_version(35)), "even")

    def test_an_answer_says_when_the_cluster_is_newer(self):
        for minor, says in (37, False), (38, True):
            done = run("place", *self.inputs([of_version(node("n"), minor), pod("p")]))
            self.assertEqual((done.returncode, "newer than stowplan" in done.stdout), (0, says))

    def test_bad_flags_are_errors(self):
        for flag, value, words in [
            ("--kubernetes-version", "latest", "is not a version"),
            ("--feature-gates", "GenericWorkload", "is not NAME=true"),
            ("--feature-gates", "GenericWorkloads=true", 'did you mean "GenericWorkload"'),
        ]:
            done = run("place", *self.inputs([node("n")]), flag, value)
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr)


class Filters(Case):
    def test_tolerations_compare_numbers(self):
        for operator, bound, value, verdict in [
            ("Gt", "900", "950", "yes"),
            ("Gt", "950", "950", "no"),
            ("Lt", "0", "-1", "yes"),
            ("Lt", "900", "950", "no"),
            ("Gt", "900", "0950", "no"),
            ("Gt", "900", "9" * 20, "no"),
        ]:
            tainted = node("n", taints=[{"key": "sla", "value": value, "effect": "NoSchedule"}])
            cluster = [
                tainted,
                pod("p", tolerations=[{"key": "sla", "operator": operator, "value": bound}]),
            ]
            with self.subTest(operator=operator, bound=bound, value=value):
                self.assertEqual(self.place(cluster)["verdict"], verdict)
                self.assertEqual(self.place(cluster, flags=as_version(34))["verdict"], "no")

    def test_a_proposal_needs_the_gate_of_its_fields(self):
        tolerations = [{"key": "sla", "operator": "Gt", "value": "1"}]
        proposal = [pod("p", tolerations=tolerations)]
        gate = ["--feature-gates", "TaintTolerationComparisonOperators=true"]
        evidence = pod("old", nodeName="n", tolerations=tolerations)
        self.assertEqual(self.place([node("n")], proposal)["verdict"], "unknown")
        self.assertEqual(self.place([node("n")], proposal, flags=gate)["verdict"], "yes")
        self.assertEqual(self.place([node("n"), evidence], proposal)["verdict"], "yes")
        refused = self.place([node("n")], proposal, flags=as_version(34))
        self.assertIn(
            "TaintTolerationComparisonOperators, which is off", unplaced(refused)["default/p"]
        )

    def test_a_node_must_declare_the_features_of_its_pod(self):
        for feature, container, spec in [
            (RESTARTS_ALL, {"restartPolicyRules": [{"action": "RestartAllContainers"}]}, {}),
            ("UserNamespacesHostNetworkSupport", {}, {"hostNetwork": True, "hostUsers": False}),
            ("VolumeBindMountOptions", {"volumeMounts": [{"bindMountOptions": ["noexec"]}]}, {}),
        ]:
            needy = pod("p", **spec)
            needy["spec"]["containers"][0].update(container)
            cluster = [node("a", "64"), with_status(node("b", "64"), declaredFeatures=["X"]), needy]
            with self.subTest(feature):
                self.assertIn(
                    "2 node(s) didn't match Pod's required features",
                    unplaced(self.place(cluster))["default/p"],
                )
                cluster.append(with_status(node("c"), declaredFeatures=[feature, "X"]))
                self.assertEqual(placed(self.place(cluster)), {"default/p": "c"})

    def test_a_driver_may_have_to_be_installed(self):
        def ask(prevents, *csi_nodes):
            return self.place(
                [
                    node("a", "64"),
                    node("b"),
                    make("CSIDriver", "d", spec={"preventPodSchedulingIfMissing": prevents}),
                    *storage(),
                    pod("p", volumes=uses_claims("data")),
                    *(
                        make("CSINode", "b", spec={"drivers": [{"name": name}]})
                        for name in csi_nodes
                    ),
                ]
            )

        self.assertEqual(placed(ask(False, "d")), {"default/p": "a"})
        self.assertEqual(placed(ask(True, "d")), {"default/p": "b"})
        self.assertIn(
            "2 d CSI driver is not installed on the node", unplaced(ask(True, "e"))["default/p"]
        )
        self.assertEqual(ask(True)["verdict"], "unknown")


def storage():
    return [
        make("StorageClass", "fast", provisioner="d", volumeBindingMode="WaitForFirstConsumer"),
        make(
            "PersistentVolumeClaim",
            "data",
            "default",
            spec=claim_spec("10Gi", storageClassName="fast"),
        ),
    ]


def sized(cpu):
    return {"allocatedResources": {"cpu": cpu}, "resources": {"requests": {"cpu": cpu}}}


class Resources(Case):
    def room_beside(self, bound, minor):
        """Returns how many CPUs are left on a node of 10."""
        cluster = [node("n", "10"), bound, *(pod(f"p{i}") for i in range(10))]
        return len(placed(self.place(cluster, flags=as_version(minor))))

    def test_a_pod_holds_the_greater_size_during_its_own_resize(self):
        infeasible = [{"type": "PodResizePending", "reason": "Infeasible"}]
        for stated, held, conditions, left in (
            ("1", "3", [], 7),
            ("5", "3", [], 5),
            ("50", "3", infeasible, 7),
        ):
            bound = pod("r", None, nodeName="n", resources={"requests": {"cpu": stated}})
            for minor in 36, 37:
                self.assertEqual(
                    self.room_beside(
                        with_status(bound, **sized(held), conditions=conditions), minor
                    ),
                    left,
                )

    def test_containers_that_trade_sizes_hold_less_from_1_37(self):
        bound = pod("r", "1", nodeName="n")
        bound["spec"]["containers"].append({**pod_spec("4")["containers"][0], "name": "other"})
        bound = with_status(
            bound,
            containerStatuses=[{"name": "app", **sized("4")}, {"name": "other", **sized("1")}],
        )
        self.assertEqual([self.room_beside(bound, minor) for minor in (36, 37)], [2, 5])

    def test_an_init_containers_resize_counts_from_1_37(self):
        bound = pod(
            "r", nodeName="n", initContainers=[{**pod_spec("2")["containers"][0], "name": "init"}]
        )
        bound = with_status(bound, initContainerStatuses=[{"name": "init", **sized("6")}])
        self.assertEqual([self.room_beside(bound, minor) for minor in (36, 37)], [8, 4])

    def test_claims_may_take_a_nodes_cpu(self):
        overhead = [{"name": "cpu", "perPod": "1", "perContainer": "1"}]
        for claim in (
            {"resources": {"cpu": "4"}},
            {
                "mapping": [{"name": "cpu", "quantity": "2"}],
                "overhead": overhead,
                "containers": ["app"],
            },
        ):
            bound = with_status(
                pod("r", nodeName="n"), nodeAllocatableResourceClaimStatuses=[claim]
            )
            self.assertEqual(self.room_beside(bound, 37), 5)

    def test_1_33_drops_a_proposed_pods_own_resources(self):
        proposal = [pod("p", resources={"requests": {"cpu": "8"}})]
        verdicts = [
            self.place([node("n")], proposal, flags=as_version(m))["verdict"] for m in (33, 34)
        ]
        self.assertEqual(verdicts, ["yes", "no"])


class Scores(Case):
    def chosen(self, cluster, minor, config=None):
        return placed(self.place(cluster, config=config, flags=as_version(minor)))["default/p"]

    def test_image_volumes_count_from_1_36(self):
        images = [{"names": ["model:latest"], "sizeBytes": 2 << 30}]
        volumes = [{"name": "v", "image": {"reference": "model"}}]
        cluster = [node("a"), with_status(node("b"), images=images), pod("p", volumes=volumes)]
        self.assertEqual([self.chosen(cluster, minor) for minor in (35, 36)], ["a", "b"])

    def test_free_storage_counts_from_1_37(self):
        sizes = {"a": "40Gi", "b": "100Gi", "c": "20Gi"}
        cluster = [*map(node, sizes), *storage(), pod("p", volumes=uses_claims("data"))]
        tracked, existing = [make("CSIDriver", "d", spec={"storageCapacity": True})], []
        for name, size in sizes.items():
            here = {"matchLabels": {HOST: name}}
            tracked.append(
                make(
                    "CSIStorageCapacity",
                    name,
                    "default",
                    storageClassName="fast",
                    capacity=size,
                    nodeTopology=here,
                )
            )
            terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [name]}]}]
            spec = claim_spec(
                storageClassName="fast",
                capacity={"storage": size},
                nodeAffinity={"required": {"nodeSelectorTerms": terms}},
            )
            existing.append(make("PersistentVolume", name, spec=spec))
        shape = [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]
        packing = {
            "profiles": [{"pluginConfig": [{"name": "VolumeBinding", "args": {"shape": shape}}]}]
        }
        for more in tracked, existing:
            self.assertEqual([self.chosen(cluster + more, minor) for minor in (36, 37)], ["a", "b"])
            self.assertEqual(self.chosen(cluster + more, 37, packing), "c")

    def test_a_newer_configuration_is_read(self):
        plugins = {
            "multiPoint": {
                "enabled": [{"name": "NodeDeclaredFeatures"}, {"name": "GangScheduling"}]
            },
            **{
                point: {} for point in ("placementGenerate", "placementScore", "podGroupPostFilter")
            },
        }
        arguments = [{"name": "DynamicResources", "args": {"bindingTimeout": "10m"}}]
        config = {"profiles": [{"plugins": plugins, "pluginConfig": arguments}]}
        self.assertEqual(self.chosen([node("n"), pod("p")], 37, config), "n")


class StatefulSets(Case):
    def test_several_pods_may_be_replaced_together(self):
        """The new pods repel the old ones, so the update works only if both stop at once."""
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"old": "yes"}}}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        labels, owner = {"app": "db", "old": "yes"}, ("StatefulSet", "db")
        pods = [pod(f"db-{i}", labels=labels, owner=owner, nodeName="n") for i in range(2)]
        recreates = ["--feature-gates", "StatefulSetRecreateStrategy=true"]
        for strategy, flags, verdict in [
            ({}, [], "no"),
            ({"rollingUpdate": {"maxUnavailable": 2}}, [], "yes"),
            ({"rollingUpdate": {"maxUnavailable": "100%"}}, [], "yes"),
            ({"rollingUpdate": {"maxUnavailable": 2}}, as_version(36), "no"),
            ({"type": "Recreate"}, recreates, "yes"),
            ({"type": "Recreate"}, as_version(36), "no"),
        ]:
            for policy in "OrderedReady", "Parallel":
                old = workload("StatefulSet", "db", 2, podManagementPolicy=policy)
                new = workload(
                    "StatefulSet",
                    "db",
                    2,
                    pod_spec(affinity=affinity),
                    podManagementPolicy=policy,
                    updateStrategy=strategy,
                )
                with self.subTest(strategy=strategy, flags=flags, policy=policy):
                    self.assertEqual(
                        self.place([node("n"), old, *pods], [new], flags=flags)["verdict"], verdict
                    )


class PodGroups(DrainCase):
    def test_a_gang_is_placed_whole_or_not_at_all(self):
        for version in "v1alpha2", "v1beta1":
            for cpu, count in ("2", 0), ("3", 3):
                result = self.place([node("n", cpu), gang(3, version=version), *members(4)])
                self.assertEqual((result["verdict"], len(placed(result))), ("no", count))

    def test_the_basic_policy_is_no_gang(self):
        basic = native_group("g", schedulingPolicy={"basic": {}})
        self.assertEqual(len(placed(self.place([node("n", "2"), basic, *members(3)]))), 2)

    def test_a_proposed_gang(self):
        job = workload(
            "Job", "j", template=pod_spec(schedulingGroup={"podGroupName": "g"}), parallelism=3
        )
        gate = ["--feature-gates", "GenericWorkload=true"]
        for cpu, count in ("2", 0), ("3", 3):
            self.assertEqual(
                len(placed(self.place([node("n", cpu)], [gang(3), job], flags=gate))), count
            )

    def test_what_is_missing_or_not_modelled_clouds_only_the_members(self):
        topology = gang(1, schedulingConstraints={"topology": [{"key": "rack"}]})
        for groups in [], [topology], [native_group("g", schedulingPolicy={"elastic": {}})]:
            result = self.place([node("n"), *groups, *members(1), pod("other")])
            self.assertEqual(list(doubts(result)), ["Pod default/m0"])
            self.assertIn("default/other", placed(result))

    def test_the_disruption_mode_decides_how_many_are_evicted(self):
        for mode, count in ({"single": {}}, 1), ({"all": {}}, 3), ("PodGroup", 3):
            cluster = [node("n", "3"), gang(2, disruptionMode=mode), *members(3, nodeName="n")]
            result = self.place([*cluster, priority_class(9), pod("p", priority=9)])
            self.assertEqual(len(result["evicted"]), count)


class Live(MockCase):
    def serve_version(self, minor):
        self.api.intercept = lambda request: request.route == "/version" and (
            request.reply(200, {"gitVersion": f"v1.{minor}.1"}) or True
        )

    def node_of(self, name):
        return self.api.objects["Pod"][f"default/{name}"]["spec"].get("nodeName")

    def put(self, objects):
        for obj in objects:
            self.api.put(obj)

    def test_every_command_follows_the_servers_version(self):
        self.put(lopsided_cluster())
        self.serve_version(35)
        snapshot = self.save("s.json", run("snapshot", "--kubeconfig", self.kubeconfig).stdout)
        for source in ("-c", snapshot), ("--kubeconfig", self.kubeconfig):
            self.assertEqual(placed(answer("place", *source)), {"default/p": "even"})
        self.start()
        self.assertEqual(wait_for("the binding", lambda: self.node_of("p")), "even")

    def check_gang(self, version):
        self.api.pod_group_api = f"scheduling.k8s.io/{version}"
        self.put([node("a", "2"), gang(3, version=version), *members(3), ours("alone", "0")])
        self.assertEqual(len(unplaced(answer("place", "--kubeconfig", self.kubeconfig))), 3)
        self.start()
        stored = self.api.objects["Pod"]
        wait_for("the refusal", lambda: stored["default/m0"].get("status", {}).get("conditions"))
        self.assertEqual([self.node_of(f"m{i}") for i in range(3)], [None] * 3)
        self.put([node("b", "1")])
        wait_for("the gang", lambda: all(self.node_of(f"m{i}") for i in range(3)))

    def test_a_gang_of_1_36(self):
        self.check_gang("v1alpha2")

    def test_a_gang_of_1_37(self):
        self.check_gang("v1beta1")

    def test_a_role_that_lacks_pod_groups_still_serves(self):
        self.api.intercept = lambda request: (
            "/scheduling.k8s.io/" in request.route
            and request.route.endswith("podgroups")
            and (request.reply(403, {"message": "no"}) or True)
        )
        self.put([node("n"), *members(1), ours("p")])
        self.start()
        wait_for("the binding", lambda: self.node_of("p"))
        self.assertIsNone(self.node_of("m0"))

    def test_unknown_values_do_not_close_a_node(self):
        odd = pod("odd", nodeName="b", tolerations=[{"key": "k", "operator": "Matches"}])
        self.put(
            [node("a", "64", taints=[{"key": "k", "effect": "Later"}]), node("b"), odd, ours("p")]
        )
        self.start()
        self.assertEqual(wait_for("the binding", lambda: self.node_of("p")), "b")
