"""Tests proposals that scale or roll out workloads which already exist."""

from support import Case, doubts, placed, unplaced
from support.kube import REQUIRED, anti_affinity, make, node, pod, pod_spec, workload

NAMES = ["a", "b", "c"]
NODES = [node(name) for name in NAMES]


def running(kind, template, **spec):
    """Returns a workload named w, followed by its pods, one on each node."""
    owner = ("ReplicaSet", "w-abc") if kind == "Deployment" else (kind, "w")
    pods = [pod(f"w-{i}", labels={"app": "w"}, owner=owner) for i in range(3)]
    for each, name in zip(pods, NAMES):
        each["spec"] = {**template, "nodeName": name}
    return [workload(kind, "w", None if kind == "DaemonSet" else 3, template, **spec), *pods]


def rolling(**limits):
    return {"rollingUpdate": limits}


class RolloutTest(Case):
    def outcome(self, cluster, proposal):
        """Returns the verdict, and the numbers of pods that are placed and are stopped."""
        result = self.place([*NODES, *cluster], [proposal])
        return result["verdict"], len(result["placed"]), len(result["stopped"])

    def test_an_unchanged_template_only_has_its_count_reconciled(self):
        for kind in ("Deployment", "ReplicaSet", "StatefulSet"):
            cluster = running(kind, pod_spec("2"))
            for replicas, expected in [
                (3, ("yes", 0, 0)),
                (None, ("yes", 0, 0)),
                (1, ("yes", 0, 2)),
                (6, ("yes", 3, 0)),
                (7, ("no", 3, 0)),
            ]:
                with self.subTest(kind, replicas=replicas):
                    self.assertEqual(
                        self.outcome(cluster, workload(kind, "w", replicas, pod_spec("2"))),
                        expected,
                    )

    def test_anti_affinity_stalls_a_surge_unless_there_is_a_spare_node(self):
        cluster = running("Deployment", pod_spec(affinity=anti_affinity("w")))
        newer = pod_spec(image="app:2", affinity=anti_affinity("w"))
        result = self.place([*NODES, *cluster], [workload("Deployment", "w", 3, newer)])
        self.assertEqual((result["verdict"], len(result["unplaced"])), ("no", 3))
        self.assertIn("maxSurge 1 and maxUnavailable 0", result["stalled"][0])
        self.assertEqual(
            self.outcome([*cluster, node("spare")], workload("Deployment", "w", 3, newer)),
            ("yes", 3, 3),
        )
        for strategy in (
            rolling(maxUnavailable=1),
            rolling(maxUnavailable="34%", maxSurge=0),
            {"type": "Recreate"},
        ):
            with self.subTest(strategy):
                self.assertEqual(
                    self.outcome(cluster, workload("Deployment", "w", 3, newer, strategy=strategy)),
                    ("yes", 3, 3),
                )

    def test_a_change_that_scheduling_does_not_read_still_rolls_out(self):
        newer = pod_spec("3")
        newer["containers"][0]["env"] = [{"name": "MODE", "value": "fast"}]
        self.assertEqual(
            self.outcome(
                running("Deployment", pod_spec("3")), workload("Deployment", "w", 3, newer)
            ),
            ("no", 0, 0),
        )

    def test_a_controller_that_is_missing_from_the_dump_is_a_doubt(self):
        pods = running("Deployment", pod_spec("3"))[1:]
        result = self.place([*NODES, *pods], [workload("Deployment", "w", 3, pod_spec("3"))])
        self.assertEqual(
            (doubts(result), result["placed"]), ({"Deployment default/w": "unlisted"}, [])
        )
        self.assertEqual(
            self.outcome(pods, workload("Deployment", "w", 3, pod_spec("3", "app:2"))), ("no", 0, 0)
        )

    def test_a_quota_can_stall_a_surge(self):
        cluster = [
            *running("Deployment", pod_spec()),
            make("ResourceQuota", "q", "default", spec={"hard": {"pods": "3"}}),
        ]
        newer = pod_spec(image="app:2")
        self.assertEqual(self.outcome(cluster, workload("Deployment", "w", 3, newer)), ("no", 0, 0))
        self.assertEqual(
            self.outcome(
                cluster, workload("Deployment", "w", 3, newer, strategy=rolling(maxUnavailable=1))
            ),
            ("yes", 3, 3),
        )

    def test_a_stateful_set_updates_from_the_top_and_stops_at_the_first_failure(self):
        cluster = running("StatefulSet", pod_spec("3"))
        self.assertEqual(
            self.outcome(cluster, workload("StatefulSet", "w", 3, pod_spec("4"))), ("yes", 3, 3)
        )
        partitioned = workload(
            "StatefulSet", "w", 3, pod_spec("4"), updateStrategy=rolling(partition=2)
        )
        self.assertEqual(
            list(placed(self.place([*NODES, *cluster], [partitioned]))), ["default/w-2"]
        )
        result = self.place([*NODES, *cluster], [workload("StatefulSet", "w", 3, pod_spec("5"))])
        self.assertEqual(result["stopped"], [{"task": "default/w-2", "node": "c"}])
        self.assertIn("waits for default/w-2", unplaced(result)["default/w-1"])

    def test_a_daemon_set_needs_room_for_two_only_with_a_surge(self):
        cluster = running("DaemonSet", pod_spec("3"))
        self.assertEqual(self.outcome([*cluster, node("new")], cluster[0]), ("yes", 1, 0))
        self.assertEqual(
            self.outcome(cluster, workload("DaemonSet", "w", None, pod_spec("4"))), ("yes", 3, 3)
        )
        surge = rolling(maxSurge=1, maxUnavailable=0)
        self.assertEqual(
            self.outcome(
                cluster, workload("DaemonSet", "w", None, pod_spec("2"), updateStrategy=surge)
            ),
            ("no", 0, 0),
        )
        self.assertEqual(
            self.outcome(
                cluster, workload("DaemonSet", "w", None, pod_spec("1"), updateStrategy=surge)
            ),
            ("yes", 3, 3),
        )

    def test_a_job_that_has_finished_is_not_run_again(self):
        job = workload("Job", "j")
        done = {**job, "status": {"conditions": [{"type": "Complete", "status": "True"}]}}
        self.assertEqual(self.outcome([done], job), ("yes", 0, 0))

    def test_a_recreated_pod_replaces_the_old_one(self):
        cluster = [pod(name, "3", nodeName=name) for name in NAMES]
        self.assertEqual(self.outcome(cluster, pod("a", "3")), ("yes", 0, 0))
        self.assertEqual(self.outcome(cluster, pod("a", "3", image="app:2")), ("yes", 0, 0))
        self.assertEqual(self.outcome(cluster, pod("a", "4")), ("no", 0, 0))
        result = self.place([*NODES, *cluster], [pod("a", "4")], flags=["--assume=recreated"])
        self.assertEqual(
            (result["verdict"], len(result["placed"]), len(result["stopped"])), ("yes", 1, 1)
        )

    def test_meaningful_empty_values_count_as_template_changes(self):
        cluster = running("Deployment", pod_spec("3", affinity=anti_affinity("x")))
        changes = [
            {"nodeSelector": {"role": ""}, "affinity": anti_affinity("x")},
            {"affinity": anti_affinity("x", namespaceSelector={})},
            {
                "affinity": {
                    **anti_affinity("x"),
                    "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{}]}},
                }
            },
        ]
        for change in changes:
            with self.subTest(change):
                self.assertEqual(
                    self.outcome(cluster, workload("Deployment", "w", 3, pod_spec("3", **change))),
                    ("no", 0, 0),
                )

    def test_a_new_restart_annotation_rolls_out_but_an_old_one_does_not(self):
        cluster, restarted = running("Deployment", pod_spec("3")), workload(
            "Deployment", "w", 3, pod_spec("3")
        )
        restarted["spec"]["template"]["metadata"]["annotations"] = {
            "kubectl.kubernetes.io/restartedAt": "now"
        }
        self.assertEqual(self.outcome(cluster, restarted), ("no", 0, 0))
        self.assertEqual(self.outcome([restarted, *cluster[1:]], cluster[0]), ("yes", 0, 0))

    def test_the_proposed_workloads_own_stuck_pods_count(self):
        stuck = pod("w-3", "3", {"app": "w"}, owner=("ReplicaSet", "w-abc"))
        cluster = [*running("Deployment", pod_spec("3")), stuck]
        self.assertEqual(
            self.outcome(cluster, workload("Deployment", "w", 4, pod_spec("3"))), ("no", 0, 0)
        )
        self.assertEqual(
            self.outcome(cluster, workload("Deployment", "w", 3, pod_spec("3"))), ("yes", 0, 0)
        )

    def test_an_ordered_stateful_set_waits_for_a_stuck_pod_of_the_old_template(self):
        stuck = pod("w-0", "9", {"app": "w"}, owner=("StatefulSet", "w"))
        cluster = [workload("StatefulSet", "w", 1, pod_spec("9")), stuck]
        self.assertEqual(self.outcome(cluster, workload("StatefulSet", "w", 1)), ("no", 0, 0))
        cluster[0]["spec"]["podManagementPolicy"] = "Parallel"
        self.assertEqual(
            self.outcome(cluster, workload("StatefulSet", "w", 1, podManagementPolicy="Parallel")),
            ("yes", 1, 0),
        )

    def test_a_gated_template_stops_no_old_pods(self):
        gated = workload("Deployment", "w", 3, pod_spec(schedulingGates=[{"name": "g"}]))
        self.assertEqual(self.outcome(running("Deployment", pod_spec()), gated), ("unknown", 0, 0))

    def test_new_pods_below_a_partition_give_cannot_tell(self):
        cluster = running("StatefulSet", pod_spec())
        below = workload(
            "StatefulSet", "w", 5, pod_spec("500m"), updateStrategy=rolling(partition=5)
        )
        self.assertEqual(self.outcome(cluster, below)[0], "unknown")

    def test_why_agrees_with_place_on_which_pods_stop_first(self):
        recreated = workload("Deployment", "w", 3, pod_spec("4"), strategy={"type": "Recreate"})
        self.assertEqual(
            self.why("w", [*NODES, *running("Deployment", pod_spec("3"))], [recreated])["verdict"],
            "yes",
        )
        result = self.why(
            "d", [*NODES, pod("big", "4", nodeName="b")], [workload("DaemonSet", "d")]
        )
        self.assertEqual((result["task"], result["verdict"]), ("default/d-b", "no"))
