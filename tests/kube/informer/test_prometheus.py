"""Tests that queries to Prometheus never send credentials where they could be exposed."""

import json
import time

from support import answer
from support.batch import prometheus_reply, usage, volcano
from support.kube import node, pod
from support.mock_case import SECRET, MockCase
from mock_api import Server
from stowplan_daemon import Daemon


class Recorder(Server):
    """Acts as Prometheus or as a proxy, and records the credentials of each request."""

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
    """stowplan treats names under .localhost as remote, while libcurl maps them to loopback.

    So every request, with or without the proxy, reaches a server that the test started.
    """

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
        with Daemon(*self.flags(f"http://{far}", login), "--shadow", env=self.env) as daemon:
            self.assertIn("in the clear", daemon.wait_for("cannot measure load")["error"])
            daemon.stop()
        self.assertEqual(self.proxy.credentials, [])
        self.assertEqual(self.ask(f"http://ann:{SECRET}@{far}", {})["verdict"], "yes")
        self.assertEqual(self.proxy.credentials, [None, None])

    def test_credentials_go_to_loopback_without_the_proxy(self):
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
