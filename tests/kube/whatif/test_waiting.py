"""Tests what controllers and drains wait for: unready pods, pods that never terminate, and disks.
"""

from support import DrainCase, answer, doubts, placed, unplaced, warning_kinds
from support.kube import (
    ZONE,
    budget,
    claim_spec,
    deployment,
    make,
    node,
    owned_by,
    pod,
    pod_spec,
    priority_class,
    quota,
    running,
    uses_claims,
    volume_in,
    with_metadata,
    workload,
    zoned_nodes,
)

TWO_NODES = zoned_nodes("a", "b")
DATA = uses_claims("data")


def unready(obj, phase="Running", reason=None):
    statuses = [{"name": "app", "state": {"waiting": {"reason": reason}}}]
    return {
        **obj,
        "status": {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": statuses,
        },
    }


def dead_node(name):
    """Returns a node that is unreachable."""
    made = zoned_nodes(name)[0]
    made["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    made["spec"]["taints"] = [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]
    return made


def database(replicas=3, image="app:1", **spec):
    return workload("StatefulSet", "db", replicas, pod_spec(image=image), **spec)


def database_pods(*nodes):
    """Returns the pods of the StatefulSet db, one on each node."""
    return [
        pod(f"db-{i}", labels={"app": "db"}, owner=("StatefulSet", "db"), nodeName=n)
        for i, n in enumerate(nodes)
    ]


def deployed(spec, *nodes, **more):
    """Returns a running Deployment, its ReplicaSet, and a pod on each node."""
    top = deployment(spec, replicas=len(nodes), **more)
    middle = {**top, "kind": "ReplicaSet", "metadata": {"name": "web-1", "namespace": "default"}}
    middle["spec"] = {key: top["spec"][key] for key in ("replicas", "selector", "template")}
    pods = [
        make("Pod", f"web-1-{i}", "default", {"app": "web"}, spec={**spec, "nodeName": n})
        for i, n in enumerate(nodes)
    ]
    return [
        top,
        owned_by(middle, "Deployment", "web"),
        *(owned_by(p, "ReplicaSet", "web-1") for p in pods),
    ]


def disk(modes=("ReadWriteOnce",)):
    """Returns a CSI volume in zone-a, and its claim."""
    volume, claim = volume_in("zone-a")
    volume["spec"].update(csi={"driver": "disk", "volumeHandle": "1"}, accessModes=list(modes))
    return [volume, claim]


class RolloutTest(DrainCase):
    def test_a_change_of_replicas_scales_the_old_replica_set_first(self):
        cluster = [node("a"), *deployed(pod_spec("2"), "a")]
        strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        result = self.place(cluster, [deployment(pod_spec("500m"), replicas=2, strategy=strategy)])
        self.assertEqual((result["verdict"], len(result["stalled"])), ("no", 1))
        self.assertEqual(
            self.place(cluster, [deployment(pod_spec("500m"), strategy=strategy)])["verdict"], "yes"
        )

    def test_a_new_pod_may_preempt_while_the_old_one_is_terminating(self):
        spec = pod_spec("2", priorityClassName="p9", priority=9)
        strategy = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        cluster = [
            node("a"),
            priority_class(9),
            *deployed(spec, "a"),
            pod("low", "2", nodeName="a"),
        ]
        result = self.place(
            cluster, [deployment({**spec, **pod_spec("2", "app:2")}, strategy=strategy)]
        )
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))

    def test_an_ordered_stateful_set_waits_behind_an_unready_pod(self):
        pods = database_pods("a", "b", "a")
        crashing = [
            *TWO_NODES,
            database(),
            pods[0],
            pods[1],
            unready(pods[2], reason="CrashLoopBackOff"),
        ]
        for proposal in database(image="app:2"), database(4):
            result = self.place(crashing, [proposal])
            self.assertEqual(result["verdict"], "no")
            self.assertIn("waits for default/db-2, which is not ready", str(unplaced(result)))
            self.assertEqual(
                self.place(crashing, [proposal], flags=["--assume=ready"])["verdict"], "yes"
            )
        self.assertEqual(self.place(crashing, [database()])["verdict"], "yes")
        self.assertEqual(
            self.place([*TWO_NODES, database(), unready(pods[0]), *pods[1:]], [database(2)])[
                "verdict"
            ],
            "no",
        )
        starting = [*crashing[:-1], unready(pods[2], "Pending", "ContainerCreating")]
        self.assertEqual(doubts(self.place(starting, [database(4)])), {"Pod default/db-2": "ready"})

    def test_a_parallel_stateful_set_replaces_an_unready_pod(self):
        pods, parallel = database_pods("a", "b"), {"podManagementPolicy": "Parallel"}
        cluster = [*TWO_NODES, database(2, **parallel), pods[0], unready(pods[1])]
        self.assertEqual(self.place(cluster, [database(2, "app:2", **parallel)])["verdict"], "yes")

    def test_only_higher_ordinals_wait_in_a_drain(self):
        pods = database_pods("a", "b", "c")
        cluster = [*zoned_nodes("a", "b", "c"), database(), pods[0], unready(pods[1]), pods[2]]
        self.assertEqual(self.drain(cluster, "a")["verdict"], "yes")
        self.assertIn("waits for default/db-1", unplaced(self.drain(cluster, "c"))["default/db-2"])
        self.assertEqual(answer("headroom", "db", *self.inputs(cluster))["verdict"], "no")

    def test_a_pod_on_a_dead_node_blocks_a_rollout_that_must_wait_for_it(self):
        nodes, recreate = [dead_node("a"), *zoned_nodes("b")], {"strategy": {"type": "Recreate"}}
        for cluster, proposal, verdict in [
            ([database(1), *database_pods("a")], database(1, "app:2"), "no"),
            ([database(2), *database_pods("b", "a")], database(1), "no"),
            (deployed(pod_spec(), "a"), deployment(pod_spec("2"), **recreate), "no"),
            (deployed(pod_spec(), "a"), deployment(pod_spec("2")), "yes"),
        ]:
            self.assertEqual(self.place(nodes + cluster, [proposal])["verdict"], verdict)

    def test_a_daemon_that_tolerates_a_dead_node_does_not_start_there(self):
        for tolerations, verdict in ([], "yes"), ([{"operator": "Exists"}], "no"):
            daemon = workload("DaemonSet", "d", template=pod_spec(tolerations=tolerations))
            self.assertEqual(
                self.place([dead_node("a"), *zoned_nodes("b")], [daemon])["verdict"], verdict
            )


class LossTest(DrainCase):
    def test_a_terminating_pod_stops_counting_against_its_quota(self):
        ending = with_metadata(running("old", "c")[0], deletionTimestamp="2026-01-01T00:00:00Z")
        cluster = [*TWO_NODES, dead_node("c"), ending, *running("web", "a")]
        for name, used, verdict in (
            ("pods", "1", "yes"),
            ("pods", "2", "yes"),
            ("count/pods", "2", "no"),
        ):
            result = self.lose([*cluster, quota({name: "1"}, {name: used})], "a", "--deleted")
            self.assertEqual(result["verdict"], verdict)

    def test_some_pods_on_a_dead_node_are_replaced_only_if_it_is_deleted(self):
        task = pod("j-0", owner=("Job", "j"), nodeName="a")
        for cluster, warning in [
            (database_pods("a"), "needs_force"),
            ([task, workload("Job", "j", podReplacementPolicy="Failed")], "needs_force"),
            ([task, workload("Job", "j", podFailurePolicy={"rules": []})], "needs_force"),
            (
                running("web", "a", tolerations=[{"operator": "Exists", "effect": "NoExecute"}]),
                "not_replaced",
            ),
        ]:
            with self.subTest(warning):
                case = self.lose(TWO_NODES + cluster, "a")["cases"][0]
                self.assertEqual(
                    (case["verdict"], list(warning_kinds(case).values())), ("no", [warning])
                )
                self.assertEqual(self.lose(TWO_NODES + cluster, "a", "--deleted")["verdict"], "yes")
        self.assertEqual(self.lose([*TWO_NODES, task, workload("Job", "j")], "a")["verdict"], "yes")

    def test_a_job_counts_every_pod_that_it_loses(self):
        tasks = [pod(f"j-{i}", owner=("Job", "j"), nodeName="a") for i in range(2)]
        ignores = {
            "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
        }
        for spec, failed, verdict in (
            ({}, 0, "yes"),
            ({}, 1, "no"),
            ({"podFailurePolicy": ignores}, 1, "yes"),
        ):
            job = {**workload("Job", "j", backoffLimit=2, **spec), "status": {"failed": failed}}
            self.assertEqual(self.drain([*TWO_NODES, job, *tasks], "a")["verdict"], verdict)

    def test_a_replica_of_a_leader_worker_set_is_a_group(self):
        group = {"size": 3, "workerTemplate": {"spec": pod_spec("4")}}
        lws = {
            "apiVersion": "leaderworkerset.x-k8s.io/v1",
            "kind": "LeaderWorkerSet",
            "metadata": {"name": "l"},
            "spec": {"leaderWorkerTemplate": group},
        }
        for count, more in (5, 0), (6, 1), (10, 2):
            nodes = [node(f"n{i}") for i in range(count)]
            row = answer("headroom", "l", *self.inputs(nodes, [lws]))["workloads"][0]
            self.assertEqual((row["replicas"], row["more"]), (1, more))


class UntaintedDeadNodeTest(DrainCase):
    """A node's kubelet has just stopped answering, so the scheduler may still choose the node."""

    def setUp(self):
        super().setUp()
        self.nodes = [*zoned_nodes(*(f"a{i}" for i in range(40))), dead_node("a99")]
        del self.nodes[-1]["spec"]["taints"]

    def test_headroom_stops_at_the_replica_that_goes_there(self):
        scaler = make("HorizontalPodAutoscaler", "web", "default", spec={"maxReplicas": 100})
        scaler["spec"]["scaleTargetRef"] = {"kind": "Deployment", "name": "web"}
        cluster = [*self.nodes, deployment(pod_spec("100m"), replicas=0), scaler]
        for words in [], ["web", "--at-least=100"]:
            self.assertEqual(answer("headroom", *words, *self.inputs(cluster))["verdict"], "no")

    def test_a_placement_that_avoids_it_by_luck_depends_on_order(self):
        result = self.place(self.nodes, [deployment(replicas=10)])
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))
        inputs = self.inputs([*self.nodes, deployment(replicas=0)])
        result = answer("headroom", "web", "--at-least=10", *inputs)
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))


class DrainTest(DrainCase):
    def test_a_dead_kubelet_or_a_stuck_finalizer_hangs_a_drain(self):
        web = running("web", "a")[0]
        held = with_metadata(
            web, deletionTimestamp="2026-01-01T00:00:00Z", finalizers=["a.b/flush"]
        )
        for cluster, now, words in [
            (
                [dead_node("a"), *zoned_nodes("b"), web],
                "2026-01-01T00:00:00Z",
                "kubelet of a does not answer",
            ),
            ([*TWO_NODES, held], "2026-01-02T00:00:00Z", "finalizer a.b/flush"),
            (
                [*TWO_NODES, {**held, "status": {"phase": "Failed"}}],
                "2026-01-02T00:00:00Z",
                "finalizer a.b/flush",
            ),
        ]:
            result = self.drain(cluster, "a", "--now", now)
            self.assertEqual(result["verdict"], "no")
            self.assertIn(words, result["vetoed"][0]["message"])
        self.assertEqual(
            self.drain([*TWO_NODES, held], "a", "--now=2026-01-01T00:00:05Z")["verdict"], "unknown"
        )

    def test_a_pod_with_no_controller_needs_force(self):
        cluster = [*TWO_NODES, pod("db", nodeName="a")]
        self.assertIn("--force", self.drain(cluster, "a")["vetoed"][0]["message"])
        self.assertEqual(self.drain(cluster, "a", "--force")["verdict"], "yes")

    def test_replacing_an_unready_pod_may_let_a_pdb_allow_the_drain(self):
        crashing, healthy = running("web", "a", "a")
        cluster = [*TWO_NODES, unready(crashing), healthy, budget("web", minAvailable=1)]
        self.assertEqual(
            doubts(self.drain(cluster, "a")), {"PodDisruptionBudget default/web": "ready"}
        )
        self.assertEqual(self.drain(cluster, "a", "--assume=ready")["verdict"], "yes")

    def test_stale_pdbs_and_some_pdbs_over_jobs_allow_no_eviction(self):
        never_seen = with_metadata(budget("web", 1, minAvailable=0), generation=1)
        result = self.drain([*TWO_NODES, *running("web", "a", "b"), never_seen], "a")
        self.assertIn("has not brought its status up to date", result["vetoed"][0]["message"])
        cluster = [
            *TWO_NODES,
            *(pod(f"j-{n}", labels={"app": "j"}, owner=("Job", "j"), nodeName=n) for n in "ab"),
        ]
        for spec, verdict in (
            ({"maxUnavailable": 1}, "no"),
            ({"minAvailable": "10%"}, "no"),
            ({"minAvailable": 1}, "yes"),
        ):
            self.assertEqual(
                self.drain(cluster, "a", proposal=[budget("j", **spec)])["verdict"], verdict
            )


class DiskTest(DrainCase):
    def test_a_rollout_cannot_move_a_disk_that_the_old_pod_has_attached(self):
        cluster = [*zoned_nodes("a", "a2"), *deployed(pod_spec("3", volumes=DATA), "a")]
        fresh = pod_spec("3", "app:2", volumes=DATA)
        result = self.place(cluster + disk(), [deployment(fresh)])
        self.assertIn(
            "default/data is attached to a, for default/web-1-0", unplaced(result)["default/web-0"]
        )
        self.assertEqual(self.why("web", cluster + disk(), [deployment(fresh)])["verdict"], "no")
        unattached = make("CSIDriver", "disk", spec={"attachRequired": False})
        for more, strategy in (
            (disk(), {"type": "Recreate"}),
            (disk(["ReadWriteOnce", "ReadWriteMany"]), {}),
            ([*disk(), unattached], {}),
        ):
            self.assertEqual(
                self.place(cluster + more, [deployment(fresh, strategy=strategy)])["verdict"], "yes"
            )

    def test_a_dead_node_keeps_its_disk_attached(self):
        cluster = [*zoned_nodes("a", "a2"), *disk(), *running("web", "a", volumes=DATA)]
        self.assertIn(
            "stays Terminating", unplaced(self.lose(cluster, "a")["cases"][0])["default/web-1-0"]
        )
        self.assertEqual(self.lose(cluster, "a", "--deleted")["verdict"], "yes")
        self.assertEqual(self.drain(cluster, "a")["verdict"], "yes")
        cluster[3]["spec"]["accessModes"] = cluster[2]["spec"]["accessModes"] = ["ReadWriteOncePod"]
        self.assertEqual(self.lose(cluster, "a")["verdict"], "no")

    def test_a_node_needs_the_csi_driver_of_the_disk(self):
        cluster = [*zoned_nodes("a", "a2"), *disk(), *running("web", "a", volumes=DATA)]
        cluster.append(make("CSINode", "a", spec={"drivers": [{"name": "disk"}]}))
        for drivers, verdict in ([], "no"), ([{"name": "disk"}], "yes"):
            other = make("CSINode", "a2", spec={"drivers": drivers})
            self.assertEqual(self.drain([*cluster, other], "a")["verdict"], verdict)

    def test_why_lists_a_bound_pod_that_cannot_attach_its_disk(self):
        holder, waiter = running("web", "a", "a2", volumes=DATA)
        cluster = [*zoned_nodes("a", "a2"), *disk(), holder, unready(waiter, "Pending")]
        self.assertEqual(
            answer("why", *self.inputs(cluster))["causes"][0]["tasks"], ["default/web-1-1"]
        )
        self.assertEqual(
            doubts(self.drain(cluster, "a")), {"PersistentVolumeClaim default/data": "volumes"}
        )

    def test_pods_that_share_a_disk_must_stay_on_one_node(self):
        sharers = [*disk(), *running("web", "a", "a", cpu="2", volumes=DATA)]
        self.assertEqual(self.drain(zoned_nodes("a", "a2") + sharers, "a")["verdict"], "yes")
        self.assertEqual(
            self.drain(zoned_nodes("a") + zoned_nodes("a2", "a3", cpu="3") + sharers, "a")[
                "verdict"
            ],
            "no",
        )

    def test_a_tie_that_may_separate_such_pods_is_a_doubt_on_a_large_cluster(self):
        nodes = zoned_nodes(*(f"a{i:02}" for i in range(40)))
        others = running("other", *(f"a{i:02}" for i in range(1, 40)))
        cluster = [*nodes, *disk(), *others, *running("web", "a00", volumes=DATA)]
        result = self.place(cluster, [pod("backup", volumes=DATA)])
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))

    def test_immediate_binding_may_pick_any_zone(self):
        def proposal(**spec):
            claims = [{"metadata": {"name": "data"}, "spec": claim_spec(storageClassName="eager")}]
            return [workload("StatefulSet", "db", 1, pod_spec(**spec), volumeClaimTemplates=claims)]

        def eager(*zones):
            terms = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}] if zones else []
            return [
                *TWO_NODES,
                make("StorageClass", "eager", provisioner="disk", allowedTopologies=terms),
            ]

        pinned = proposal(nodeSelector={ZONE: "zone-b"})
        self.assertEqual(self.place(eager(), proposal())["verdict"], "yes")
        self.assertEqual(doubts(self.place(eager(), pinned)), {"StorageClass eager": "volumes"})
        self.assertEqual(
            placed(self.place(eager(), pinned, flags=["--assume=volumes"])), {"default/db-0": "b"}
        )
        self.assertEqual(self.place(eager("zone-a"), pinned)["verdict"], "no")
        anywhere = make(
            "PersistentVolume", "v", spec={"storageClassName": "eager"}, status={"phase": "Bound"}
        )
        self.assertEqual(self.place([*eager(), anywhere], pinned)["verdict"], "yes")

    def test_the_reported_cause_is_the_volume_that_limits_the_nodes(self):
        cluster = [
            *zoned_nodes("a"),
            *zoned_nodes("b", "b2", cpu="500m"),
            *disk(),
            *running("web", "a", volumes=DATA),
        ]
        row = self.lose(cluster, "a", "--deleted")["cases"][0]["unplaced"][0]
        self.assertIn("Insufficient cpu", row["message"])
        self.assertEqual([row["cause"]], row["hints"])
        self.assertIn("the volume of default/data", row["cause"])


class MissingReplicaTest(DrainCase):
    def test_why_explains_a_workload_that_is_short_of_pods(self):
        cluster = deployed(pod_spec(), "a", "a", "b")[:-1]
        for hard, words in ("2", "exceeded quota: q"), ("2500m", "exceeded quota: q"), ("3", None):
            with self.subTest(hard):
                held = [*TWO_NODES, *cluster, quota({"requests.cpu": hard})]
                result = self.why("web", held)
                self.assertEqual(result["verdict"], "no" if words else "yes")
                self.assertIn(words or "", result["message"])
                causes = answer("why", *self.inputs(held))["causes"]
                self.assertEqual([words in c["cause"] for c in causes], [True] if words else [])
                self.assertEqual(self.place(held)["verdict"], "yes")

    def test_a_quota_with_room_for_some_is_still_the_cause(self):
        cluster = [*TWO_NODES, *deployed(pod_spec(), "a", "a", "b")[:-2], quota({"pods": "2"})]
        self.assertIn("exceeded quota", self.why("deploy/web", cluster)["message"])

    def test_the_failure_condition_of_a_controller_is_reported(self):
        cluster = deployed(pod_spec(), "a", "b")[:-1]
        failure = {
            "type": "ReplicaFailure",
            "reason": "FailedCreate",
            "message": "denied by policy",
        }
        cluster[1]["status"] = {"conditions": [failure]}
        self.assertIn("denied by policy", self.why("web", TWO_NODES + cluster)["message"])
        self.assertIn("denied by policy", str(self.drain(TWO_NODES + cluster, "a")["unknown"]))

    def test_a_missing_replica_may_take_the_quota_that_a_drain_frees(self):
        cluster = [*TWO_NODES, *deployed(pod_spec(), "b", "b")[:-1], *running("api", "a")]
        for hard, verdict in ("2", "unknown"), ("3", "yes"):
            self.assertEqual(self.drain([*cluster, quota({"pods": hard})], "a")["verdict"], verdict)

    def test_a_proposed_namesake_of_another_kind_does_not_hide_missing_replicas(self):
        cluster = [*TWO_NODES, *deployed(pod_spec(), "b", "b")[:-1], quota({"pods": "2"})]
        for name in "web", "other":
            self.assertEqual(self.place(cluster, [pod(name)])["verdict"], "unknown")

    def test_a_stateful_set_names_the_pod_that_it_waits_for(self):
        cluster = [*TWO_NODES, database(), unready(database_pods("a")[0])]
        self.assertIn("waits for default/db-0", self.why("db", cluster)["message"])
