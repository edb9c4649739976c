"""`run`, `snapshot` and kubeconfigs against a stand-in server, for what a real one will not do."""

import base64
import json
import os
import signal
import socket
import time
import unittest

from support import Case, answer, claim_spec, make, node, pod, run, uses_claims
from support.batch import prometheus_reply, usage, volcano
from bench.growth import resident_sizes
from control_plane import kubeconfig_of, make_certificate, wait_for
from mock_api import MockApi, Server
from replica import Replica

SECRET = "s3cr3t-value"


def ours(name, cpu="1", **more):
    return pod(name, cpu, schedulerName="stowplan", **more)


def message_of(waiting):
    return wait_for("a condition", lambda: waiting.get("status"), 20)["conditions"][0]["message"]


def node_of(waiting):
    return wait_for("a bind", lambda: waiting["spec"].get("nodeName"), 30)


class MockCase(Case):
    def setUp(self):
        super().setUp()
        certificate = make_certificate(
            self.folder / "mock.crt", "/CN=mock", "subjectAltName=IP:127.0.0.1"
        )
        self.api = MockApi(certificate)
        self.addCleanup(self.api.__exit__)
        self.cluster = {"server": self.api.url, "certificate-authority": "mock.crt"}
        self.kubeconfig = self.save("kubeconfig", kubeconfig_of(self.cluster, {"token": SECRET}))

    def start(self):
        replica = Replica("--kubeconfig", self.kubeconfig, "--leader-elect=false")
        self.addCleanup(replica.__exit__)
        self.addCleanup(replica.stop)
        return replica

    def refuse(self, plural, status):
        self.api.intercept = lambda request: request.route.endswith(plural) and (
            request.reply(status, {"message": "no"}) or True
        )


class FollowTest(MockCase):
    def test_what_cannot_be_read_keeps_all_the_room_that_it_might(self):
        broken, waiting = pod("broken", "2 cores", nodeName="a"), ours("waiting")
        unreadable = ours("unreadable", "1e99")
        self.api.put(node("a"), node("b", "plenty"), broken, waiting, unreadable)
        replica = self.start()
        self.assertIn("2 Too many pods", message_of(waiting))
        self.assertIn("cannot be read", message_of(unreadable))
        reported = {entry["object"] for entry in replica.logged("cannot read an object")}
        self.assertEqual(reported, {"b", "default/broken", "default/unreadable"})
        self.api.delete(broken)
        self.assertEqual(node_of(waiting), "a")

    def test_garbage_on_a_watch_does_not_stop_it(self):
        self.api.put(node("a"))
        self.start().wait_for("in step with the cluster")
        for number, line in enumerate(
            [b"{]\n", b"[1]\n", b'{"type": "ADDED", "object": 7}\n', b"\xff\xfe\n"]
        ):
            watch = wait_for(
                "a watch", lambda: [w for w, k in list(self.api.watchers.items()) if k == "Pod"]
            )
            watch[-1].put(line)
            self.api.put(waiting := ours(f"p{number}"))
            self.assertEqual(node_of(waiting), "a")

    def test_nothing_is_bound_until_every_kind_has_synced(self):
        self.refuse("csinodes", 403)
        self.api.put(node("a"), waiting := ours("p"))
        replica = self.start()
        self.assertEqual(replica.wait_for("cannot follow a kind", 5)["kind"], "CSINode")
        self.assertEqual((replica.get("/readyz")[0], waiting["spec"].get("nodeName")), (503, None))
        self.refuse("nothing", 0)
        self.assertEqual(node_of(waiting), "a")

    def test_a_kind_that_is_not_served_is_empty_until_it_is(self):
        self.refuse("storageclasses", 404)
        claim = make(
            "PersistentVolumeClaim", "data", "default", spec=claim_spec(storageClassName="c")
        )
        waits = {
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        }
        plain, user = ours("plain"), ours("user", volumes=uses_claims("data"))
        self.api.put(node("a"), claim, make("StorageClass", "c", **waits), plain, user)
        replica = self.start()
        self.assertEqual(node_of(plain), "a")
        self.assertIn("unbound immediate", message_of(user))
        self.refuse("nothing", 0)
        replica.wait_for("a kind is now served")
        wait_for("a new message", lambda: "didn't find available" in message_of(user))

    def test_nothing_is_bound_until_a_slow_watch_has_caught_up(self):
        self.api.put(node("a"), waiting := ours("p", "3"))
        pages = []

        def intercept(request):
            if not request.route.endswith("/pods"):
                return False
            if "watch" in request.query:
                time.sleep(0.7)
            elif request.query["limit"] != "1" and not pages:
                head = {"resourceVersion": str(self.api.version)}
                pages.append({"kind": "PodList", "metadata": head, "items": [waiting]})
                self.api.put(pod("other", "3", nodeName="a"))
                time.sleep(0.7)
                request.reply(200, pages[0])
                return True

        self.api.intercept = intercept
        self.start()
        self.assertIn("Insufficient cpu", message_of(waiting))

    def break_watches(self):
        for watch in list(self.api.watchers):
            watch.put(b"{]\n")

    def test_a_server_that_has_gone_back_in_time_is_listed_again(self):
        self.api.put(
            node("a"), *(pod(f"p{i}", "0") for i in range(50)), pod("gone", "4", nodeName="a")
        )
        self.start().wait_for("in step with the cluster")
        wait_for("the watch", lambda: "Pod" in list(self.api.watchers.values()), 30)
        with self.api.lock:
            self.api.objects["Pod"].clear()
            self.api.history.clear()
            self.api.version = 2
            self.break_watches()
        self.api.put(waiting := ours("p"))
        self.assertEqual(node_of(waiting), "a")

    def test_a_gateway_that_says_404_empties_no_kind(self):
        self.api.put(node("a"), make("CSINode", "a", spec={"drivers": []}))
        replica = self.start()
        replica.wait_for("in step with the cluster")
        self.refuse("", 404)
        self.break_watches()
        replica.wait_for("cannot follow a kind", 20)
        replica.wait_for("out of step with the cluster")
        self.refuse("csinodes", 404)
        replica.wait_for("in step with the cluster", 2)
        self.assertEqual(replica.metrics()['stowplan_objects{kind="CSINode"}'], 1)

    def test_a_pod_cannot_use_up_the_names_of_resources(self):
        greedy = ours("greedy", requests={f"e.example/r{i}": "1" for i in range(1100)})
        self.api.put(node("a"), greedy, waiting := ours("p", requests={"e.example/gpu": "1"}))
        self.start()
        self.assertIn("Insufficient resources that no node has", message_of(waiting))
        self.api.put(node("b", extra={"e.example/gpu": "1"}))
        self.assertEqual(node_of(waiting), "b")

    def test_a_bind_that_keeps_failing_says_why(self):
        self.refuse("binding", 500)
        self.api.put(node("a"), waiting := ours("p"))
        self.start()
        self.assertIn("(500 no)", message_of(waiting))
        self.refuse("nothing", 0)
        self.assertEqual(node_of(waiting), "a")

    def test_a_replica_that_may_not_use_the_lease_is_not_ready(self):
        self.refuse("leases/stowplan", 403)
        with Replica("--kubeconfig", self.kubeconfig) as replica:
            replica.wait_for("cannot use the lease")
            self.assertEqual(replica.get("/readyz"), (503, "not allowed to use the lease\n"))

    def test_probes_are_answered_after_too_many_connections(self):
        replica = self.start()
        host, port = replica.wait_for("starting")["listen"].split(":")
        crowd = [socket.create_connection((host, int(port))) for _ in range(128)]
        time.sleep(0.5)
        replica.process.send_signal(signal.SIGSTOP)  # so that it sees them all end at once
        for connection in crowd:
            connection.close()
        replica.process.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        self.assertEqual(replica.get("/healthz")[0], 200)

    def test_events_yield_and_are_dropped_only_when_refused(self):
        self.refuse("events", 429)
        self.api.put(node("a"), *(ours(f"p{i}", "0") for i in range(100)))
        replica = self.start()
        wait_for(
            "the binds",
            lambda: replica.metrics()["scheduler_pod_scheduling_sli_duration_seconds_count"] == 100,
        )
        self.refuse("nothing", 0)
        wait_for(
            "the Events", lambda: replica.metrics()['stowplan_events_total{result="sent"}'] == 100
        )
        self.refuse("events", 403)
        self.api.put(ours("last"))
        wait_for(
            "a drop", lambda: replica.metrics()['stowplan_events_total{result="dropped"}'] == 1
        )

    @unittest.skipIf(os.environ.get("STOWPLAN_SANITIZED") == "ON", "freed memory is kept aside")
    def test_memory_does_not_grow(self):
        sizes = [size for _, size in resident_sizes(40000, 4)]
        self.assertLess(sizes[-1], max(sizes[:2]) * 1.1, sizes)


class Recorder(Server):
    """Plays Prometheus, or a proxy that answers in its place."""

    def __init__(self, certificate=None, redirects_to=None):
        self.credentials, self.redirects_to = [], redirects_to
        super().__init__(certificate)

    def answer(self, request):
        self.credentials.append(request.headers.get("Authorization"))
        if self.redirects_to:
            request.reply(307, b"", {"Location": self.redirects_to + request.path})
        else:
            request.reply(200, prometheus_reply({"a": (10, 0)}, int(time.time())))


class PrometheusTest(MockCase):
    """The guard takes a name below .localhost for another machine's, but libcurl does not look it up.
    So whatever is sent, with the proxy or without, reaches a server of the test's own."""

    TOKEN = {"prometheus.bearerToken": SECRET}

    def setUp(self):
        super().setUp()
        self.api.put(node("a"), pod("p"))
        self.proxy = self.serve()
        self.env = {"no_proxy": "", "NO_PROXY": ""}
        self.env.update(dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], self.proxy.url))

    def serve(self, *arguments):
        server = Recorder(*arguments)
        self.addCleanup(server.__exit__)
        return server

    def flags(self, address, metrics):
        config = volcano(
            "allocate", usage(), metrics={"type": "prometheus", "address": address, **metrics}
        )
        return "--kubeconfig", self.kubeconfig, "--config", self.save("usage.conf", config)

    def ask(self, address, metrics, *more):
        result = answer("place", *self.flags(address, metrics), *more, env=self.env)
        self.assertNotIn(SECRET, json.dumps(result))
        return result

    def test_credentials_never_go_off_loopback_in_the_clear(self):
        in_a_file = {"prometheus.bearerTokenFile": str(self.save("token", SECRET))}
        login = {"prometheus.username": "ann", "prometheus.password": SECRET}
        far = f"far.localhost:{self.proxy.server_port}"
        for address in f"http://{far}", f"http://127.0.0.1.{far}", f"http://localhost@{far}":
            for metrics in self.TOKEN, in_a_file, login:
                with self.subTest(address=address, metrics=list(metrics)):
                    doubt = self.ask(address, metrics)["unknown"][0]
                    self.assertIn("in the clear; use https", doubt["reason"])
        with Replica(*self.flags(f"http://{far}", login), "--shadow", env=self.env) as replica:
            self.assertIn("in the clear", replica.wait_for("cannot measure load")["error"])
            replica.stop()
        self.assertEqual(self.proxy.credentials, [])
        self.assertEqual(self.ask(f"http://ann:{SECRET}@{far}", {})["verdict"], "yes")
        self.assertEqual(self.proxy.credentials, [None, None])

    def test_loopback_gets_them_without_the_proxy(self):
        prometheus = self.serve()
        for host in "127.0.0.1", "LocalHost":
            result = self.ask(f"http://{host}:{prometheus.server_port}", self.TOKEN)
            self.assertEqual(result["verdict"], "yes")
        self.assertEqual(prometheus.credentials, [f"Bearer {SECRET}"] * 4)
        self.assertEqual(self.proxy.credentials, [])

    def test_a_redirect_is_not_followed_and_a_failed_query_is_a_doubt(self):
        certificate, plain = self.folder / "mock.crt", self.serve()
        prometheus = self.serve(certificate, plain.url)
        metrics = {**self.TOKEN, "tls.caFile": str(certificate)}
        result = self.ask(prometheus.url, metrics)
        self.assertEqual(
            (prometheus.credentials, plain.credentials), ([f"Bearer {SECRET}"] * 2, [])
        )
        doubt = result["unknown"][0]
        self.assertEqual((result["verdict"], doubt["assume"]), ("unknown", "unlisted"))
        self.assertIn("307", doubt["reason"])
        self.assertEqual(self.ask(prometheus.url, metrics, "--assume=unlisted")["verdict"], "yes")


class KubeconfigTest(MockCase):
    def fails(self, *arguments, env=None):
        done = run(
            *arguments,
            env={
                "KUBECONFIG": "",
                "HOME": str(self.folder),
                "KUBERNETES_SERVICE_HOST": "",
                **(env or {}),
            },
        )
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertNotIn(SECRET, done.stderr)
        return done.stderr

    def test_files_are_merged_and_a_context_gives_the_namespace(self):
        self.api.put(node("a"), make("Namespace", "shop"), ours("web", namespace="shop"))
        first = self.save(
            "first",
            "current-context: none\ncontexts:\n- name: prod\n  context: {cluster: local, user: local, namespace: shop}\n",
        )
        env = {"KUBECONFIG": f"{first}:{self.folder}/absent:{self.kubeconfig}"}
        proposal = self.save("pod.json", pod("new", namespace=None))
        result = answer("place", "--context", "prod", "-f", proposal, env=env)
        self.assertEqual([entry["task"] for entry in result["placed"]], ["shop/web", "shop/new"])
        self.assertIn(
            'no context "prd"; did you mean "prod"?', self.fails("top", "--context=prd", env=env)
        )

    def test_a_kubeconfig_as_windows_saves_it(self):
        self.api.put(node("a"))
        text = self.kubeconfig.read_text().replace("\n", "\r\n")
        for encoding in "utf-8-sig", "utf-16":
            path = self.save("saved", text.encode(encoding))
            self.assertEqual(len(answer("top", "--kubeconfig", path)["nodes"]), 1)

    def test_a_large_bundle_of_authorities_is_read_to_its_end(self):
        self.api.put(node("a"))
        other = make_certificate(self.folder / "other.crt", "/CN=other").read_bytes()
        bundle = other * (200_000 // len(other)) + (self.folder / "mock.crt").read_bytes()
        for authority in (
            {"certificate-authority": str(self.save("bundle.crt", bundle))},
            {"certificate-authority-data": base64.encodebytes(bundle).decode()},
        ):
            cluster = {"server": self.api.url, **authority}
            for start in "", "# YAML\n":
                path = self.save("large", start + json.dumps(kubeconfig_of(cluster, {})))
                self.assertEqual(len(answer("top", "--kubeconfig", path)["nodes"]), 1)

    def test_bad_kubeconfigs_name_the_cause_and_no_secret(self):
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}
        cases = [
            ({"server": "ftp://x"}, {}, r"bad:\d+: server is not a URL"),
            ({"certificate-authority": "absent.crt"}, {}, "absent.crt: No such file"),
            ({"insecure-skip-tls-verify": True}, {}, "contradicts"),
            ({}, {"client-key-data": f"{SECRET}!"}, "client-key-data is not base64"),
            ({}, {"client-certificate": "mock.crt"}, "client-key is missing"),
            ({}, {"tokenFile": "absent"}, "absent: No such file"),
            ({}, {"auth-provider": {"name": "oidc"}}, "use an exec plugin"),
            (
                {},
                {"exec": {**plugin, "command": "no-such-plugin", "installHint": "get it"}},
                "get it",
            ),
            (
                {},
                {"exec": {**plugin, "args": ["-c", f"echo {SECRET}"]}},
                "did not print an ExecCredential",
            ),
            ({}, {"exec": {**plugin, "args": ["-c", "exit 1"]}}, "sh failed with status 1"),
        ]
        for cluster, user, cause in cases:
            path = self.save("bad", kubeconfig_of({**self.cluster, **cluster}, user))
            for command in "run", "snapshot", "top":
                with self.subTest(cause=cause, command=command):
                    self.assertRegex(self.fails(command, "--kubeconfig", path), cause)
        cut = self.save("cut", f'users:\n- user: {{token: "{SECRET}')
        self.assertIn("cut:2: this kubeconfig is not valid", self.fails("run", "--kubeconfig", cut))
        self.assertIn("there is no kubeconfig", self.fails("run"))

    def test_faults_in_connecting_name_the_cause_and_no_secret(self):
        self.save("junk.crt", "junk")
        for cluster, cause in [
            ({"proxy-url": f"http://bob:{SECRET}@x@127.0.0.1:1"}, "the proxy's URL is not like"),
            ({"proxy-url": f"htp://bob:{SECRET}@127.0.0.1:1"}, "the proxy's URL is not like"),
            ({"certificate-authority": "junk.crt"}, "certificate-authority is not a certificate"),
        ]:
            path = self.save("bad", kubeconfig_of({**self.cluster, **cluster}, {}))
            self.assertIn(cause, self.fails("snapshot", "--kubeconfig", path))

    def test_bad_flags(self):
        taken = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(taken.close)
        extender = self.save(
            "config.json",
            {"kind": "KubeSchedulerConfiguration", "extenders": [{"filterVerb": "f"}]},
        )
        cases = [
            (["--listen", "10269"], "not an address like"),
            (["--listen", f"127.0.0.1:{taken.getsockname()[1]}"], "already in use"),
            (["--scheduler-name", 'My"Name'], "not a Kubernetes name"),
            (["--leader-elect", "false"], "join it to its flag with ="),
            (["--leader-elect=no"], "is not true or false"),
            (["--leader-elect-lease-duration=15"], "not a duration"),
            (["--leader-elect-lease-duration=5s"], "must be longer than"),
            (["--config", extender], "no pod could be scheduled"),
        ]
        for flags, cause in cases:
            self.assertIn(cause, self.fails("run", "--kubeconfig", self.kubeconfig, *flags))
        self.assertIn(
            "give one cluster", self.fails("top", "--kubeconfig", self.kubeconfig, "-c", "x")
        )

    def test_a_snapshot_is_whole_or_absent(self):
        self.api.put(node("a"))
        saved = json.loads(run("snapshot", "--kubeconfig", self.kubeconfig).stdout)
        self.assertEqual((saved["kind"], saved["stowplan"]["snapshot"]), ("List", 2))
        saved["stowplan"]["snapshot"] = 3
        self.assertIn(
            "needs a newer stowplan", self.fails("top", "-c", self.save("new.json", saved))
        )
        self.refuse("nodes", 403)
        self.assertIn(
            "/api/v1/nodes: 403 no", self.fails("snapshot", "--kubeconfig", self.kubeconfig)
        )
