"""Tests Volcano's usage plugin on a live cluster.

One test uses the real Prometheus and node exporter. The others use fakes, which can report any
load.
"""

import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

from kube.batch.peer.batch_case import BatchCase, FakeController
from support import answer
from support.batch import (
    CPU_LOAD,
    USAGE_FILTERS,
    USAGE_SCORES,
    prometheus_reply,
    usage,
    usage_node,
    volcano,
)
from support.kube import HOST, node, pod
from support.peers import debian_program
from support.proxies import Proxy
from control_plane import wait_for
from mock_api import Server

# The bcrypt hash of PASSWORD, at the lowest cost.
PASSWORD, HASH = "tiger", "$2b$04$oNPYORaw.bWzWqNcQCmn3uaVeG34g9hScsdgzx0Ts2EmkKfSvl3tm"
MEASURED = "stowplan_measured_nodes"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


class FakePrometheus(Server):
    def __init__(self, samples):
        self.samples, self.requests = samples, []
        super().__init__()

    def answer(self, request):
        self.requests.append(request.headers.get("Authorization"))
        column = "node_cpu" not in request.query["query"]
        values = {name: (row[column], row[2]) for name, row in self.samples.items()}
        request.reply(200, prometheus_reply(values, int(time.time())))


class UsageTest(BatchCase):
    def config_for(self, address, plugin=None, actions="allocate", **metrics):
        metrics = {"type": "prometheus", "address": address, "interval": "1s", **metrics}
        return volcano(actions, plugin or usage(), metrics=metrics)

    def scores(self, config, kubeconfig=None):
        flags = [
            "--kubeconfig",
            kubeconfig or self.plane.kubeconfig,
            "--config",
            self.save("why.conf", config),
        ]
        return {
            entry["node"]: entry.get("scores", {}).get("usage")
            for entry in answer("why", "probe", *flags)["nodes"]
        }

    def test_overloaded_nodes_are_filtered_out(self):
        fake = self.using(FakePrometheus(USAGE_FILTERS))
        pods = {name: pod(f"to-{name}", nodeSelector={HOST: name}) for name in USAGE_FILTERS}
        self.create(*map(usage_node, USAGE_FILTERS), *pods.values())
        token = self.save("token", "s3cr3t\n")
        self.start_leader_with(
            self.config_for(fake.url, **{"prometheus.bearerTokenFile": str(token)})
        )
        for name, (*_, reasons) in USAGE_FILTERS.items():
            if reasons:
                self.unscheduled_condition(pods[name], f"1 {reasons[0]}")
            else:
                self.assertEqual(self.node_of(pods[name]), name)
        self.assertEqual(set(fake.requests), {"Bearer s3cr3t"})
        fake.samples = {**USAGE_FILTERS, "n1": (10, 10, 0, [])}
        self.assertEqual(self.node_of(pods["n1"]), "n1")

    def test_nodes_are_scored_by_their_load(self):
        fake = self.using(FakePrometheus(USAGE_SCORES))
        self.create(*map(usage_node, USAGE_SCORES), pod("probe", schedulerName="nobody"))
        for column, plugin in enumerate([usage(), usage(2, 8)]):
            scores = self.scores(self.config_for(fake.url, plugin))
            for name, row in USAGE_SCORES.items():
                self.assertAlmostEqual(scores[name], row[3][column], delta=1e-8)
        self.assertEqual(len(fake.requests), 4)
        # Each pod fills a whole node, so the order of the binds shows the order of the scores.
        self.start_leader_with(self.config_for(fake.url))
        for name in "n1", "n2", "n3":
            self.create(taker := pod(f"to-{name}", "4"))
            self.assertEqual(self.node_of(taker), name)

    def test_load_is_read_from_the_resource_and_custom_metrics_apis(self):
        proxy = self.using(Proxy(self.plane))

        def intercept(request):
            stamp = {"timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
            loads = {"busy": 0.9, "calm": 0.25}.items()
            if request.route == "/apis/metrics.k8s.io/v1beta1/nodes":
                items = [
                    {
                        "metadata": {"name": name},
                        "usage": {"cpu": 4 * load, "memory": "2Gi"},
                        **stamp,
                    }
                    for name, load in loads
                ]
            elif request.route.startswith("/apis/custom.metrics.k8s.io/v1beta2/nodes/*/node_"):
                metric = {"name": request.route.rsplit("/", 1)[1]}
                items = [
                    {
                        "describedObject": {"kind": "Node", "name": name},
                        "metric": metric,
                        "value": str(load),
                        **stamp,
                    }
                    for name, load in loads
                ]
            else:
                return False
            # The server has no such API, but it does check that our account may ask.
            allowed = proxy.apply_silently(request) == 404
            request.reply(200 if allowed else 403, {"kind": "List", "items": items})
            return True

        proxy.intercept = intercept
        self.create(usage_node("busy"), usage_node("calm"), pod("probe", schedulerName="nobody"))
        through = self.plane.write_kubeconfig(
            self.folder / "through", {"token": self.plane.token}, proxy.server_port
        )
        for source in "metrics_api", "prometheus_adaptor":
            config = volcano("allocate", usage(), metrics={"type": source})
            self.assertEqual(self.scores(config, through), {"calm": 375, "busy": None})
            daemon = self.start_leader("--config", self.save("run.conf", config), through=proxy)
            self.create(stuck := pod(source.replace("_", "-"), nodeSelector={HOST: "busy"}))
            self.unscheduled_condition(stuck, CPU_LOAD)
            daemon.stop()

    def test_preemption_skips_an_overloaded_node(self):
        samples = {name: USAGE_FILTERS[name] for name in ("n1", "n3")}
        fake = self.using(FakePrometheus(samples))
        self.create(
            *map(usage_node, samples),
            pod("low", "4", nodeName="n1"),
            pod("mid", "4", nodeName="n3", priority=1),
        )
        controller = self.using(FakeController(self, replaces=False))
        self.start_leader_with(self.config_for(fake.url, actions="allocate, preempt"))
        self.create(urgent := pod("urgent", priority=5))
        self.assertEqual((self.node_of(urgent), controller.evicted), ("n3", ["mid"]))

    def test_a_burst_between_two_samples_does_not_pile_onto_the_idle_node(self):
        """https://github.com/volcano-sh/volcano/issues/5313"""
        samples = {f"n{i}": (30 if i else 0, 30 if i else 0, 0) for i in range(5)}
        fake = self.using(FakePrometheus(samples))
        self.create(*(node(name, "100", extra={"memory": "25Gi"}) for name in samples))
        self.start_leader_with(
            self.config_for(fake.url, actions="allocate, reclaim", interval="1h")
        )
        self.create(*(pod(f"p-{i}", requests={"memory": "256Mi"}) for i in range(100)))
        self.assert_settles_on({"p": 100}, 0)
        self.assertEqual(sorted(Counter(self.bound().values()).values()), [11, 11, 12, 12, 54])

    def test_a_sample_expires_even_if_nothing_else_changes(self):
        fake = self.using(FakePrometheus({"n": (90, 90, 296)}))
        self.create(usage_node("n"), waiting := pod("p"))
        self.start_leader_with(self.config_for(fake.url, interval="1h"))
        self.unscheduled_condition(waiting, CPU_LOAD)
        self.assertEqual(self.node_of(waiting), "n")

    def serve(self, program, *flags):
        process = subprocess.Popen([debian_program(program), *flags], stderr=subprocess.DEVNULL)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def test_the_real_prometheus_is_queried_and_its_failure_is_survived(self):
        """https://github.com/volcano-sh/volcano/issues/5578"""
        exporter, address = free_address(), free_address()
        collectors = ["--collector.disable-defaults", "--collector.cpu", "--collector.meminfo"]
        self.serve("prometheus-node-exporter", f"--web.listen-address={exporter}", *collectors)
        scrape = {
            "job_name": "nodes",
            "static_configs": [{"targets": [exporter], "labels": {"node": "measured"}}],
        }
        settings = self.save(
            "prometheus.json", {"global": {"scrape_interval": "200ms"}, "scrape_configs": [scrape]}
        )
        prometheus = self.serve(
            "prometheus",
            f"--web.listen-address={address}",
            f"--config.file={settings}",
            f"--web.config.file={self.save('web.json', {'basic_auth_users': {'ann': HASH}})}",
            f"--storage.tsdb.path={self.folder / 'tsdb'}",
        )
        never_full = {
            "name": "usage",
            "arguments": {"thresholds": {"cpu": 100, "mem": 100}, "cpu.weight": 0},
        }
        login = {
            "prometheus.nodeLabel": "node",
            "prometheus.username": "ann",
            "prometheus.password": PASSWORD,
        }
        config = self.config_for(f"http://{address}", never_full, **login)
        self.create(
            usage_node("a-silent-one"), usage_node("measured"), pod("probe", schedulerName="nobody")
        )
        daemon = self.start_leader_with(config)
        wait_for("a sample", lambda: daemon.metrics()[MEASURED] == 1, 60)

        memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
        free = int(memory["MemAvailable:"]) / int(memory["MemTotal:"])
        scores = self.scores(config)
        self.assertAlmostEqual(scores["measured"], 500 * free, delta=50)
        self.assertEqual(scores["a-silent-one"], 0)
        wrong = self.config_for(
            f"http://{address}", never_full, **{**login, "prometheus.password": "lion"}
        )
        self.assertEqual(set(self.scores(wrong).values()), {0})

        prometheus.kill()
        failures = daemon.metrics()["stowplan_load_query_failures_total"]
        wait_for(
            "a failure", lambda: daemon.metrics()["stowplan_load_query_failures_total"] > failures
        )
        self.assertEqual(set(self.scores(config).values()), {0})
        self.create(pod("p"))
        self.assertEqual(self.node_of(pod("p")), "measured")
        self.assertNotIn(PASSWORD, daemon.text())
