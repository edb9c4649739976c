"""Tests `drain` and `lose` on small Kubernetes clusters."""

from support import DrainCase, batch, placed, run, unplaced, warning_kinds
from support.kube import (
    ZONE,
    anti_affinity,
    budget,
    claim_spec,
    daemon_pod_on,
    make,
    node,
    pod,
    pod_spec,
    running,
    uses_claims,
    volume_in,
    workload,
    zone_spread,
    zoned_nodes,
)


class LoseTest(DrainCase):
    def spread_over_three_zones(self, **policy):
        spread = zone_spread("web", **policy)
        return zoned_nodes(*"abc") + running("web", *"aabbcc", topologySpreadConstraints=spread)

    def test_a_dead_zone_still_counts_in_a_spread_until_it_is_deleted(self):
        result = self.lose(self.spread_over_three_zones(), "--each", ZONE)
        self.assertEqual(result["verdict"], "no")
        outcomes = [(c["lost"], c["displaced_count"], len(c["unplaced"])) for c in result["cases"]]
        self.assertEqual(outcomes, [(f"zone-{zone}", 2, 2) for zone in "abc"])
        self.assertIn(
            "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 node(s) didn't match "
            "pod topology spread constraints.",
            result["cases"][0]["unplaced"][0]["message"],
        )
        deleted = self.lose(self.spread_over_three_zones(), "--each", "zone", "--deleted")
        self.assertEqual(deleted["verdict"], "yes")
        self.assertEqual([len(case["placed"]) for case in deleted["cases"]], [2, 2, 2])

    def test_a_spread_that_honours_taints_ignores_a_dead_zone(self):
        cluster = self.spread_over_three_zones(nodeTaintsPolicy="Honor")
        for words in ("--each", "zone"), ("a",):
            self.assertEqual(self.lose(cluster, *words)["verdict"], "yes")

    def test_the_anti_affinity_of_an_unreachable_pod_blocks_its_replacement(self):
        cluster = zoned_nodes("a1", "a2", "b1") + running(
            "db", "a1", "b1", affinity=anti_affinity("db", ZONE)
        )
        self.assertEqual(self.lose(cluster, "a1")["verdict"], "no")
        for result in self.lose(cluster, "a1", "--deleted")["cases"][0], self.drain(cluster, "a1"):
            self.assertEqual(placed(result), {"default/db-1-0": "a2"})

    def test_a_zonal_volume_pins_its_pod_and_a_stateful_set_needs_force(self):
        task = pod("pg-0", owner=("StatefulSet", "pg"), nodeName="a1", volumes=uses_claims("data"))
        cluster = zoned_nodes("a1", "a2", "b1") + volume_in("zone-a") + [task]
        case = self.lose(cluster, "a1")["cases"][0]
        self.assertEqual(
            (case["verdict"], warning_kinds(case)), ("no", {"default/pg-0": "needs_force"})
        )
        case = self.lose(cluster, "a1", "--deleted")["cases"][0]
        self.assertEqual((placed(case), warning_kinds(case)), ({"default/pg-0": "a2"}, {}))
        case = self.lose(cluster, "-l", f"{ZONE}=zone-a", "--deleted")["cases"][0]
        self.assertIn("PersistentVolume's node affinity", unplaced(case)["default/pg-0"])

    def test_a_proposed_volume_is_tied_to_the_zone_where_it_is_provisioned(self):
        settings = {"provisioner": "disk", "volumeBindingMode": "WaitForFirstConsumer"}
        cluster = zoned_nodes("a1", "a2", "b1") + [make("StorageClass", "fast", **settings)]
        claims = [{"metadata": {"name": "data"}, "spec": claim_spec(storageClassName="fast")}]
        proposal = [workload("StatefulSet", "pg", 1, volumeClaimTemplates=claims)]
        each = "--deleted", "--assume=order", "--each"
        self.assertEqual(self.lose(cluster, *each, "node", proposal=proposal)["verdict"], "yes")
        cases = self.lose(cluster, *each, "zone", proposal=proposal)["cases"]
        self.assertEqual([case["verdict"] for case in cases], ["no", "yes"])

    def test_an_ephemeral_volume_is_provisioned_again(self):
        settings = {"provisioner": "disk", "volumeBindingMode": "WaitForFirstConsumer"}
        template = {"volumeClaimTemplate": {"spec": claim_spec(storageClassName="fast")}}
        volume, claim = volume_in("zone-a")
        claim["metadata"]["name"] = "web-1-0-scratch"
        cluster = zoned_nodes("a", "b") + [make("StorageClass", "fast", **settings), volume, claim]
        cluster += running("web", "a", volumes=[{"name": "scratch", "ephemeral": template}])
        self.assertEqual(placed(self.lose(cluster, "a")["cases"][0]), {"default/web-1-0": "b"})

    def test_a_bare_pod_counts_as_lost_but_a_daemon_pod_does_not(self):
        cluster = zoned_nodes("a", "b") + [
            pod("bare", nodeName="a"),
            daemon_pod_on("a"),
            daemon_pod_on("b"),
        ]
        cases = self.lose(cluster, "--each", "node")["cases"]
        self.assertEqual(unplaced(cases[0]), {"default/bare": "no controller would recreate it"})
        self.assertEqual(
            [(c["verdict"], c["displaced_count"]) for c in cases], [("no", 1), ("yes", 0)]
        )

    def test_a_pod_that_tolerates_the_outage_gets_a_warning(self):
        rule = {
            "key": "node.kubernetes.io/unreachable",
            "operator": "Exists",
            "effect": "NoExecute",
        }
        cluster = zoned_nodes("a", "b") + running("web", "a", tolerations=[rule])
        cluster += running("api", "a", tolerations=[{**rule, "tolerationSeconds": 300}])
        self.assertEqual(
            warning_kinds(self.lose(cluster, "a")["cases"][0]), {"default/web-1-0": "not_replaced"}
        )

    def test_preemption_is_shown_and_a_victim_with_no_new_node_is_a_no(self):
        cluster = (
            zoned_nodes("a", "b")
            + running("db", "a", cpu="3", priority=9)
            + running("web", "b", cpu="2")
        )
        case = self.lose(cluster, "a")["cases"][0]
        victim = {
            "task": "default/web-1-0",
            "node": "b",
            "for": "default/db-1-0",
            "moved_to": None,
            "counts": True,
        }
        self.assertEqual((case["verdict"], case["evicted"]), ("no", [victim]))
        case = self.lose(cluster + zoned_nodes("c", cpu="2"), "a")["cases"][0]
        self.assertEqual(
            (case["verdict"], case["evicted"]),
            ("yes", [{**victim, "moved_to": "c", "counts": False}]),
        )

    def test_a_preempted_daemon_pod_moves_to_no_other_node(self):
        cluster = zoned_nodes("a", "b") + zoned_nodes("c", cpu="1") + [daemon_pod_on("b", 0)]
        case = self.lose(cluster + running("db", "a", cpu="4", priority=9), "a")["cases"][0]
        self.assertEqual((case["verdict"], case["evicted"][0]["moved_to"]), ("no", None))

    def test_a_pod_that_waits_in_the_queue_may_take_the_freed_capacity(self):
        owner = {"owner": ("Job", "train")}
        cluster = zoned_nodes("a", "b") + [batch.queue("q", capability={"cpu": "2"})]
        cluster += [batch.at(5, obj) for obj in batch.job_in("q", "run", 2, nodeName="a", **owner)]
        self.assertEqual(self.lose(cluster, "--each", "node")["verdict"], "yes")
        cluster += [batch.at(0, obj) for obj in batch.job_in("q", "older", 2, min_member=2)]
        case = self.lose(cluster, "--each", "node")["cases"][0]
        self.assertEqual((case["verdict"], case["order_dependent"]), ("unknown", True))

    def test_a_gang_comes_back_whole_or_not_at_all(self):
        cluster = zoned_nodes("a", "b") + batch.gang("mpi", 3, nodeName="a", owner=("Job", "mpi"))
        self.assertEqual(len(self.lose(cluster, "a")["cases"][0]["placed"]), 3)
        case = self.lose(cluster + running("web", "b", cpu="2"), "a")["cases"][0]
        self.assertEqual((len(case["placed"]), len(case["unplaced"])), (0, 3))

    def test_an_answer_that_depends_on_order_says_so(self):
        cluster = zoned_nodes("a") + zoned_nodes("b", cpu="3") + zoned_nodes("c", cpu="1")
        cluster += running("big", "a", cpu="3") + running("small", "a", cpu="1")
        result = self.lose(cluster, "a")
        self.assertEqual((result["verdict"], result["order_dependent"]), ("unknown", True))
        self.assertIn("depends on order", run("lose", "a", *self.inputs(cluster)).stdout)
        self.assertFalse(self.lose(cluster + zoned_nodes("d"), "a")["order_dependent"])
        pending = [obj for obj in cluster[1:] if obj["spec"].pop("nodeName", True)]
        self.assertTrue(self.place(pending)["order_dependent"])
        self.assertFalse(self.place(pending + zoned_nodes("d"))["order_dependent"])

    def test_a_feature_that_is_not_modelled_gives_cannot_tell(self):
        cluster = zoned_nodes("a", "b") + running("gpu", "a", resourceClaims=[{"name": "gpu"}])
        result = self.lose(cluster, "--each", "node")
        self.assertEqual([case["verdict"] for case in result["cases"]], ["unknown", "yes"])
        self.assertEqual(result["verdict"], "unknown")

    def test_a_proposal_that_does_not_fit_is_a_no(self):
        result = self.lose(zoned_nodes("a", "b"), "a", proposal=[pod("huge", "9")])
        self.assertEqual((result["verdict"], result["cases"][0]["verdict"]), ("no", "yes"))
        self.assertEqual(list(unplaced(result["proposal"])), ["default/huge"])


class DrainTest(DrainCase):
    def test_drain_treats_each_kind_of_pod_as_kubectl_does(self):
        static = pod("etcd-a", nodeName="a", owner=("Node", "a"))
        scratch = [{"name": "tmp", "emptyDir": {}}]
        cluster = zoned_nodes("a", "b") + [daemon_pod_on("a"), static, pod("bare", nodeName="a")]
        result = self.drain(cluster + running("web", "a", volumes=scratch), "node/a", "--force")
        self.assertEqual(result["verdict"], "yes")
        self.assertEqual(result["placed"], [{"task": "default/web-1-0", "node": "b", "from": "a"}])
        self.assertEqual(
            [e["task"] for e in result["staying"]], ["default/agent-a", "default/etcd-a"]
        )
        called = {"default/bare": "no_controller", "default/web-1-0": "local_data"}
        self.assertEqual(warning_kinds(result), called)

    def test_a_pod_that_tolerates_the_cordon_may_come_straight_back(self):
        cluster = zoned_nodes("a", "b") + running("web", "a", tolerations=[{"operator": "Exists"}])
        result = self.drain(cluster, "a")
        self.assertEqual(warning_kinds(result), {"default/web-1-0": "may_return"})
        self.assertTrue(result["order_dependent"])

    def test_pdbs_block_or_slow_a_drain(self):
        cluster = zoned_nodes("a", "b") + running("web", "a", "a", "a")
        result = self.drain(cluster + [budget("web", 0)], "a")
        self.assertEqual((result["verdict"], len(result["vetoed"])), ("no", 3))
        self.assertIn("default/web", result["vetoed"][0]["message"])
        for allowed, rounds in (1, 3), (2, 2), (3, 1):
            result = self.drain(cluster + [budget("web", allowed)], "a")
            self.assertEqual((result["verdict"], result["round_count"]), ("yes", rounds))
        second = {**budget("web", 9), "metadata": {"name": "other"}}
        result = self.drain(cluster + [budget("web", 9), second], "a")
        self.assertIn("more than one", result["vetoed"][0]["message"])

    def test_a_pdb_selects_only_the_pods_of_its_namespace(self):
        def in_staging(obj):
            return {**obj, "metadata": {**obj["metadata"], "namespace": "staging"}}

        cluster = zoned_nodes("a", "b") + running("web", "a")
        cluster += [in_staging(obj) for obj in running("web", "b")]
        for selector in {"matchLabels": {"app": "web"}}, {}:
            own = budget("web", minAvailable=1, selector=selector)
            self.assertEqual(self.drain(cluster + [own], "a")["verdict"], "no")
            self.assertEqual(self.drain(cluster + [own], "b")["verdict"], "yes")
            both = [budget("web", 1, selector=selector)]
            both.append(in_staging(both[0]))
            self.assertEqual(self.drain(cluster + both, "a")["verdict"], "yes")

    def test_a_pdb_with_no_status_is_computed_including_the_proposal(self):
        cluster = zoned_nodes("a", "b") + running("web", "a", "b")
        cases = [({"minAvailable": 2}, "no"), ({"minAvailable": "50%"}, "yes")]
        for spec, verdict in cases + [
            ({"maxUnavailable": 0}, "no"),
            ({"maxUnavailable": "1%"}, "yes"),
        ]:
            self.assertEqual(self.drain(cluster + [budget("web", **spec)], "a")["verdict"], verdict)
            proposed = self.drain(
                cluster + [budget("web", 1)], "a", proposal=[budget("web", **spec)]
            )
            self.assertEqual(proposed["verdict"], verdict)
        more = [workload("Deployment", "web", 3, pod_spec())]
        cluster += [budget("web", 0, minAvailable=2), workload("Deployment", "web", 2, pod_spec())]
        self.assertEqual(self.drain(cluster, "a", proposal=more)["verdict"], "yes")

    def test_a_pending_or_unready_pod_follows_the_eviction_policy(self):
        unready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
        always = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
        for status, spec, verdict in (
            ({"phase": "Pending"}, {}, "yes"),
            (unready, {}, "no"),
            (unready, always, "yes"),
        ):
            cluster = zoned_nodes("a", "b") + [{**running("web", "a")[0], "status": status}]
            self.assertEqual(
                self.drain(cluster + [budget("web", 0, **spec)], "a")["verdict"], verdict
            )

    def test_waves_are_as_few_as_capacity_and_pdbs_allow(self):
        cluster = zoned_nodes(*"abcdef") + running("web", *"abcdef", cpu="2")
        self.assertEqual([len(w["nodes"]) for w in self.drain(cluster, "--waves")["waves"]], [3, 3])
        result = self.drain(cluster + [budget("web", 1)], "--waves", "a", "b")
        self.assertEqual([wave["nodes"] for wave in result["waves"]], [["a"], ["b"]])
        result = self.drain(
            cluster + running("big", "a", cpu="2", nodeSelector={ZONE: "zone-a"}), "--waves"
        )
        self.assertEqual((result["verdict"], [s["node"] for s in result["stuck"]]), ("no", ["a"]))

    def test_consolidation_skips_the_control_plane_and_nodes_with_bare_pods(self):
        control_plane_node = node("chief", labels={"node-role.kubernetes.io/control-plane": ""})
        cluster = [
            control_plane_node,
            *zoned_nodes(*"abc"),
            pod("bare", nodeName="a"),
            *running("web", *"abc"),
        ]
        result = self.drain(cluster, "--consolidate")
        self.assertEqual((result["nodes"], result["heuristic"]), (["b", "c"], True))
        done = run("drain", "--consolidate", *self.inputs(zoned_nodes("a") + running("web", "a")))
        self.assertEqual(done.returncode, 1)
        self.assertIn("no node was found", done.stdout)

    def test_label_selectors_choose_the_nodes(self):
        cluster = zoned_nodes("a1", "a2", "b1") + [node("c1", labels={"spot": ""})]
        for selector, names in {
            f"{ZONE}=zone-a": "a1 a2",
            f"{ZONE}==zone-a,kubernetes.io/hostname!=a1": "a2",
            f"{ZONE} in (zone-b, zone-x)": "b1",
            f"{ZONE} notin (zone-a)": "b1 c1",
            "spot": "c1",
            "spot=": "c1",
            "!spot": "a1 a2 b1",
        }.items():
            self.assertEqual(self.drain(cluster, "-l", selector)["nodes"], names.split())

    def test_bad_usage_says_what_is_wrong(self):
        flags = self.inputs(zoned_nodes("alpha", "beta"))
        for words, message in {
            ("drain",): "drain needs nodes",
            ("drain", "alpa"): "there is no node alpa; did you mean alpha?",
            ("drain", "-l", "a in (b"): "is malformed at character 8",
            ("drain", "-l", "a=b,"): "is malformed",
            ("drain", "-l", "a=b"): 'no node matches "a=b"',
            ("drain", "--waves", "--consolidate"): "not both",
            ("lose",): "lose needs either",
            ("lose", "alpha", "--each", "node"): "lose needs either",
            ("lose", "--each", ZONE + "s"): f"did you mean {ZONE}?",
        }.items():
            for form in "table", "html":
                done = run(*words, *flags, "-o", form)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(message, done.stderr)
        done = run("lose", "--each", "node", *self.inputs([pod("lonely")]))
        self.assertIn("holds no nodes", done.stderr)
