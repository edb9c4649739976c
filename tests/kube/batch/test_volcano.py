"""Tests Volcano's configuration and plugins in offline questions."""

from collections import Counter

from support import placed, run, unplaced
from support.batch import (
    ASSUME_STOWPLAN,
    CPU_LOAD,
    EVICTING_ACTIONS,
    GPU,
    USAGE_FILTERS,
    USAGE_SCORES,
    BatchConfigCase,
    annotated,
    at,
    gang,
    group,
    job_in,
    member,
    prometheus_reply,
    queue,
    timestamp_at,
    usage,
    usage_node,
    volcano,
)
from support.kube import make, node, pod

NOW = 1767225600  # timestamp_at(0), as Unix time


class SharingTest(BatchConfigCase):
    def test_proportion_divides_by_weight_and_demand(self):
        cluster = [node("n", "12"), queue("a"), queue("b", weight=3), *job_in("a", "x", 12)]
        config = volcano("enqueue, allocate", "proportion")
        self.assertEqual(self.outcome(cluster + job_in("b", "y", 12), config)[0], {"x": 3, "y": 9})
        self.assertEqual(self.outcome(cluster + job_in("b", "y", 2), config)[0], {"x": 10, "y": 2})
        explanation = self.ask(
            "why x-0", cluster + job_in("a", "z", 3, nodeName="n") + job_in("b", "y", 12), config
        )
        self.assertEqual(
            explanation["message"],
            "queue a has a fair share of 3 cpu, with 3 in use, and this pod needs 1.",
        )

    def test_a_job_that_can_never_run_takes_no_share(self):
        cluster = [node("m"), node("n"), queue("a"), queue("b"), *job_in("a", "x", 8)]
        for hopeless in (
            job_in("b", "y", 1, "5"),
            job_in("b", "y", 9, min_member=9),
            job_in("b", "y", 4, min_member=5),
        ):
            self.assertEqual(
                self.outcome(
                    cluster + hopeless, volcano("allocate", "proportion"), ASSUME_STOWPLAN
                )[0],
                {"x": 8},
            )

    def test_capacity_lends_up_to_the_limit_minus_other_queues_guarantees(self):
        lender = queue("b", guarantee={"resource": {"cpu": "3"}})
        cluster = [
            node("n", "12"),
            queue("a", deserved={"cpu": "2"}),
            lender,
            *job_in("a", "x", 12),
        ]
        self.assertEqual(self.outcome(cluster, volcano("allocate", "capacity"))[0], {"x": 9})

    def test_jobs_are_ordered_by_priority_and_then_by_share(self):
        cluster = [node("n", "6"), *job_in("default", "x", 6), *job_in("default", "y", 6)]
        self.assertEqual(self.outcome(cluster, volcano("allocate", "drf"))[0], {"x": 3, "y": 3})
        cluster += job_in("default", "z", 4, priority=1)
        self.assertEqual(
            self.outcome(cluster, volcano("allocate", "drf"))[0], {"x": 1, "y": 1, "z": 4}
        )

    def test_hierarchical_drf_divides_by_the_weights_of_each_level(self):
        paths = {
            "a": ("root/sci", "1/1"),
            "b": ("root/eng/dev", "1/2/1"),
            "c": ("root/eng/prod", "1/2/3"),
        }
        cluster = [node("n", "12")]
        for name, (path, weights) in paths.items():
            notes = {"volcano.sh/hierarchy": path, "volcano.sh/hierarchy-weights": weights}
            cluster += [annotated(queue(name), **notes), *job_in(name, name, 12)]
        config = volcano("allocate", {"name": "drf", "enableHierarchy": True})
        self.assertEqual(self.outcome(cluster, config)[0], {"a": 4, "b": 2, "c": 6})

    def test_overcommit_and_sla_decide_admission(self):
        waiting = [at(0, group("g", minResources={"cpu": "4"})), member("g", 0)]
        cluster = [node("n", "10"), *job_in("default", "old", 9, nodeName="n"), *waiting]
        factor = {"name": "overcommit", "arguments": {"overcommit-factor": 1.3}}
        sla = {"name": "sla", "arguments": {"sla-waiting-time": "1m"}}
        for config, seconds, count in [
            (volcano("enqueue, allocate", "overcommit"), 0, 0),
            (volcano("enqueue, allocate", factor), 0, 1),
            (volcano("allocate", "overcommit"), 0, 1),
            (volcano("enqueue, allocate", "overcommit", sla), 59, 0),
            (volcano("enqueue, allocate", "overcommit", sla), 60, 1),
        ]:
            self.assertEqual(
                len(self.outcome(cluster, config, "--now", timestamp_at(seconds))[0]), count
            )


class EvictionTest(BatchConfigCase):
    flags = (ASSUME_STOWPLAN,)

    def borrowed(self, **lender):
        """Returns a cluster where the queue a uses all 8 CPUs, and b deserves 4 and asks for 6."""
        queues = [queue("a", deserved={"cpu": "4"}, **lender), queue("b", deserved={"cpu": "4"})]
        return [node("n", "8"), *queues, *job_in("a", "x", 8, nodeName="n"), *job_in("b", "y", 6)]

    def test_reclaim_takes_back_the_deserved_share_and_no_more(self):
        config = volcano(EVICTING_ACTIONS, "capacity")
        self.assertEqual(self.outcome(self.borrowed(), config), ({"y": 4}, {"x": 4}))
        self.assertEqual(
            self.outcome(self.borrowed(), volcano("allocate, preempt", "capacity")), ({}, {})
        )
        self.assertEqual(self.outcome(self.borrowed(reclaimable=False), config), ({}, {}))
        guaranteed = self.borrowed(guarantee={"resource": {"pods": "6"}})
        self.assertEqual(self.outcome(guaranteed, config), ({"y": 2}, {"x": 2}))

    def test_a_pdb_is_a_hard_limit_with_the_pdb_plugin(self):
        cluster = self.borrowed()
        for obj in cluster:
            obj["metadata"]["labels"] = {**obj["metadata"].get("labels", {}), "app": "x"}
        selector = {"selector": {"matchLabels": {"app": "x"}}}
        cluster.append(
            make(
                "PodDisruptionBudget",
                "b",
                "default",
                spec=selector,
                status={"disruptionsAllowed": 1},
            )
        )
        self.assertEqual(
            self.outcome(cluster, volcano(EVICTING_ACTIONS, "capacity", "pdb"))[1], {"x": 1}
        )
        self.assertEqual(self.outcome(cluster, volcano(EVICTING_ACTIONS, "capacity"))[1], {"x": 4})

    def test_priority_preempts_only_inside_a_queue(self):
        cluster = [node("n"), queue("a"), queue("b"), *job_in("a", "x", 4, nodeName="n")]
        config = volcano("allocate, preempt", "capacity")
        self.assertEqual(
            self.outcome(cluster + job_in("a", "y", 1, priority=5), config), ({"y": 1}, {"x": 1})
        )
        self.assertEqual(self.outcome(cluster + job_in("b", "y", 1, priority=5), config), ({}, {}))
        never = job_in("a", "y", 1, priority=5, preemptionPolicy="Never")
        self.assertEqual(self.outcome(cluster + never, config), ({}, {}))
        result = self.place(cluster + job_in("a", "y", 1, priority=5), flags=["--profile=volcano"])
        self.assertEqual(result["evicted"], [])

    def test_critical_pods_and_other_schedulers_pods_stay(self):
        for running in (
            pod("dns", "4", namespace="kube-system", nodeName="n"),
            pod("web", "4", nodeName="n", schedulerName="default-scheduler"),
        ):
            self.assertEqual(
                self.outcome(
                    [node("n"), running, pod("y-0", priority=5)], volcano(EVICTING_ACTIONS)
                ),
                ({}, {}),
            )

    def test_drf_evens_out_equal_jobs(self):
        cluster = [
            node("n", "8"),
            *job_in("default", "x", 8, nodeName="n"),
            *job_in("default", "y", 8),
        ]
        self.assertEqual(
            self.outcome(cluster, volcano(EVICTING_ACTIONS, "drf")), ({"y": 4}, {"x": 4})
        )
        off = {"name": "drf", "enablePreemptable": False}
        self.assertEqual(self.outcome(cluster, volcano(EVICTING_ACTIONS, off)), ({}, {}))

    def test_reclaim_prefers_victims_in_sibling_queues(self):
        def leaf(name, parent):
            return queue(name, parent=parent, deserved={"cpu": "2"})

        tree = [queue("p"), queue("q"), leaf("a", "p"), leaf("b", "p"), leaf("c", "q")]
        running = job_in("c", "far", 4, nodeName="n") + job_in("b", "near", 4, nodeName="n")
        config = volcano(EVICTING_ACTIONS, {"name": "capacity", "enableHierarchy": True})
        outcome = self.outcome([node("n", "8"), *tree, *running, *job_in("a", "y", 2)], config)
        self.assertEqual(outcome, ({"y": 2}, {"near": 2}))


class ScoreTest(BatchConfigCase):
    def test_binpack_scores_by_its_weights(self):
        weights = {
            "binpack.weight": 10,
            "binpack.cpu": 2,
            "binpack.resources": f"{GPU}, e.example/x",
            f"binpack.resources.{GPU}": 5,
        }
        asks = {"requests": {GPU: "1"}}
        cluster = [
            node("n", extra={GPU: "8"}),
            pod("there", nodeName="n", **asks),
            pod("p", "2", **asks),
        ]
        explanation = self.ask(
            "why p", cluster, volcano("allocate", {"name": "binpack", "arguments": weights})
        )
        self.assertEqual(list(explanation["nodes"][0]["scores"]), ["binpack"])
        self.assertAlmostEqual(
            explanation["nodes"][0]["score"], 1000 * (2 * 3 / 4 + 5 * 2 / 8) / 7, delta=1e-8
        )

    def test_nodeorder_takes_its_weights(self):
        cluster = [node("a"), node("b"), pod("there", "2", nodeName="b"), pod("p")]
        self.assertEqual(
            placed(self.ask("place", cluster, volcano("allocate", "nodeorder"))), {"default/p": "a"}
        )
        packs = {
            "name": "nodeorder",
            "arguments": {"leastrequested.weight": 0, "mostrequested.weight": 5},
        }
        self.assertEqual(
            placed(self.ask("place", cluster, volcano("allocate", packs))), {"default/p": "b"}
        )


class UsageTest(BatchConfigCase):
    def forms(self, samples):
        """Yields flags that supply the same samples in the format of each metrics source."""
        known = {name: row for name, row in samples.items() if row[2] is not None}
        metrics = [
            {
                "metadata": {"name": name},
                "timestamp": timestamp_at(-age),
                "usage": {"cpu": f"{cpu * 40_000_000}n", "memory": f"{memory * 8 / 100}Gi"},
            }
            for name, (cpu, memory, age, _) in known.items()
        ]
        custom = [
            {
                "describedObject": {"kind": "Node", "name": name},
                "timestamp": timestamp_at(-row[2]),
                "metric": {"name": f"node_{kind}_usage_avg"},
                "value": f"{row[column] * 10}m",
            }
            for name, row in known.items()
            for column, kind in enumerate(["cpu", "memory"])
        ]
        yield ["-c", self.save("m.json", {"kind": "NodeMetricsList", "items": metrics})]
        yield ["-c", self.save("c.json", {"kind": "MetricValueList", "items": custom})]
        flags = []
        for column, kind in enumerate(["cpu", "memory"]):
            values = {f"{name}:9100": (row[column], row[2]) for name, row in samples.items()}
            flags += ["-c", self.save(f"{kind}.json", prometheus_reply(values, NOW))]
        yield flags

    def explained_nodes(self, samples, plugin):
        cluster = [*map(usage_node, samples), pod("p", requests={"memory": "1Gi"})]
        for flags in self.forms(samples):
            explanation = self.ask("why p", cluster, volcano("allocate", plugin), *flags)
            yield {entry["node"]: entry for entry in explanation["nodes"]}

    def test_overloaded_nodes_are_filtered_out(self):
        for nodes in self.explained_nodes(USAGE_FILTERS, usage()):
            found = {name: entry.get("reasons", []) for name, entry in nodes.items()}
            self.assertEqual(found, {name: row[3] for name, row in USAGE_FILTERS.items()})
        for nodes in self.explained_nodes(USAGE_FILTERS, usage(enablePredicate=False)):
            self.assertTrue(all(entry["feasible"] for entry in nodes.values()))

    def test_nodes_are_scored_by_their_load(self):
        for column, plugin in enumerate([usage(), usage(2, 8)]):
            for form, nodes in enumerate(self.explained_nodes(USAGE_SCORES, plugin)):
                for name, row in USAGE_SCORES.items():
                    # The metrics API reports whole bytes, and 80% of 8Gi is not a whole number of
                    # bytes.
                    delta = 1e-8 if form else 1e-7
                    self.assertAlmostEqual(
                        nodes[name]["scores"]["usage"], row[3][column], delta=delta
                    )

    def test_preemption_skips_an_overloaded_node(self):
        samples = {name: USAGE_FILTERS[name] for name in ("n1", "n3")}
        low = [pod("low-0", "4", nodeName="n1"), pod("mid-0", "4", nodeName="n3", priority=1)]
        cluster = [*map(usage_node, samples), *low, pod("p-0", priority=5)]
        config, flags = volcano(EVICTING_ACTIONS, usage()), next(self.forms(samples))
        self.assertEqual(self.outcome(cluster, config, ASSUME_STOWPLAN)[1], {"low": 1})
        self.assertEqual(self.outcome(cluster, config, ASSUME_STOWPLAN, *flags)[1], {"mid": 1})
        self.assertIn(
            f"1 {CPU_LOAD}",
            unplaced(self.ask("place", cluster, volcano("allocate", usage()), *flags))[
                "default/p-0"
            ],
        )

    def test_a_burst_does_not_pile_onto_the_idle_node(self):
        samples = {f"n{i}": (30 if i else 0, 30 if i else 0, 0, None) for i in range(5)}
        pods = [pod(f"p{i}", requests={"memory": "256Mi"}) for i in range(100)]
        cluster = [*(node(name, "100", extra={"memory": "25Gi"}) for name in samples), *pods]
        *_, flags = self.forms(samples)
        on = Counter(
            placed(self.ask("place", cluster, volcano("allocate", usage()), *flags)).values()
        )
        # Each pod counts as 0.7% of a node, so the loads are level when n0 has 43 more than the rest.
        self.assertEqual(sorted(on.values()), [11, 11, 12, 12, 54])

    def test_a_failed_or_empty_query_is_not_an_idle_node(self):
        cluster, config = [usage_node("a"), usage_node("b"), pod("p")], volcano("allocate", usage())
        cpu = self.save("cpu.json", prometheus_reply({"a": ("NaN", 0), "b": (70, 0)}, NOW))
        for memory, scores in [
            (prometheus_reply({"a": (0, 0), "b": (70, 0)}, NOW), [150, 0]),
            (prometheus_reply({}, NOW), [0, 0]),
            ({"status": "error", "errorType": "timeout", "error": "too slow"}, [0, 0]),
        ]:
            explanation = self.ask(
                "why p", cluster, config, "-c", cpu, "-c", self.save("memory.json", memory)
            )
            self.assertEqual([round(entry["score"], 6) for entry in explanation["nodes"]], scores)

    def test_a_reply_must_say_what_it_measures(self):
        reply = self.save("reply.json", prometheus_reply({"a": (1, 0)}, NOW))
        self.assertRegex(run("top", "-c", reply).stderr, r"reply.json:\d+: .*CPU or memory")

    def test_samples_that_are_stale_or_name_no_node_are_pointed_out(self):
        reply = prometheus_reply({"10.0.0.1:9100": (95, 0), "n2": (95, 301)}, NOW)
        cluster, flags = [usage_node("n1"), usage_node("n2")], ["-c", self.save("cpu.json", reply)]
        assumed = self.ask("place", cluster, volcano("allocate", usage()), *flags)["assumed"]
        self.assertRegex(assumed[1], "matches 1 of the nodes.*prometheus.nodeLabel")
        self.assertIn("load of 1 of the nodes is missing or over five minutes old", assumed[2])


class ConfigTest(BatchConfigCase):
    def test_a_config_map_saved_on_windows_is_read(self):
        text = (
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: volcano-scheduler-configmap}\ndata:\n"
            '  volcano-scheduler.conf: |\n    actions: "enqueue, allocate"\n    tiers:\n'
            "    - plugins:\n      - name: priority\n"
        )
        for encoding in "utf-8", "utf-8-sig", "utf-16":
            config = text.replace("\n", "\r\n").encode(encoding)
            self.assertEqual(self.outcome([node("n"), *gang("g", 5)], config)[0], {"g": 4})

    def test_a_plugin_that_is_not_modelled_gives_cannot_tell(self):
        for config in volcano("allocate", "numa-aware"), volcano(
            "allocate", usage(), metrics={"type": "elasticsearch"}
        ):
            result = self.ask("place", [node("n"), pod("p")], config)
            self.assertEqual(result["verdict"], "unknown")
        self.assertIn(
            'did you mean "binpack"',
            self.ask("place", [node("n"), pod("p")], volcano("allocate", "binpak"))["unknown"][0][
                "reason"
            ],
        )

    def test_errors_report_the_line_and_the_cause(self):
        for config, cause in [
            (volcano("allocate, reclam"), 'no action "reclam"; did you mean "reclaim"'),
            (volcano("enqueue"), 'lack "allocate"'),
            (volcano("allocate", "proportion", "capacity"), "keep one of them"),
            (
                volcano("allocate", {"name": "usage", "arguments": {"thresholds": {"cpu": 120}}}),
                "from 0 to 100",
            ),
            (
                volcano("allocate", {"name": "sla", "arguments": {"sla-waiting-time": 5}}),
                "not a duration",
            ),
            (volcano("allocate", usage(), metrics={"type": "prometheus"}), "needs an address"),
            ({"actions": "allocate", "tiers": {"plugins": []}}, "where a list belongs"),
        ]:
            done = run("top", *self.inputs([node("n")]), "--config", self.save("v.conf", config))
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, rf"v.conf:\d+: .*{cause}")
        done = run(
            "top",
            *self.inputs([node("n")]),
            "--config",
            self.save("v.conf", volcano()),
            "--profile=yunikorn",
        )
        self.assertIn("for the profile volcano, not yunikorn", done.stderr)
