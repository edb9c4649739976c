"""Tests each way in which a kubeconfig can reach a real API server. kubectl must agree each time.
"""

import base64
import json
import subprocess
import sys

from support import PROGRAM, answer, run
from support.daemon_case import DaemonCase
from support.kube import node, ours
from support.proxies import TcpProxy
from control_plane import kubeconfig_of, make_certificate
from stowplan_daemon import Daemon

PLUGIN = """
import json, os, sys
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert request["spec"]["cluster"]["server"] and os.environ["REGION"] == "north"
assert request["spec"]["cluster"]["certificate-authority-data"].startswith("LS0tLS1CRUdJTiBD")
print(json.dumps({**request, "status": json.load(open(sys.argv[1]))}))
"""


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


class Tunnel(TcpProxy):
    """An HTTP CONNECT proxy that always connects to the API server, and records what was asked
    for.
    """

    def finish_request(self, client, address):
        self.asked = client.recv(4096).split()[:2]
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        super().finish_request(client, address)


class Socks(TcpProxy):
    """A SOCKS 5 proxy that always connects to the API server, and records what was asked for."""

    def finish_request(self, client, address):
        client.recv(4096)
        client.sendall(b"\5\0")
        self.asked = client.recv(4096)[3:-2]
        client.sendall(b"\5\0\0\1" + bytes(6))
        super().finish_request(client, address)


class ConnectTest(DaemonCase):
    def setUp(self):
        super().setUp()
        self.plane.create(node("a"))
        self.server = f"https://127.0.0.1:{self.plane.port}"
        self.cluster = {"server": self.server, "certificate-authority": str(self.plane.certificate)}

    def kubeconfig(self, user=None, **cluster):
        cluster = {key.replace("_", "-"): value for key, value in cluster.items()}
        return self.save(
            "kubeconfig", kubeconfig_of({**self.cluster, **cluster}, user or {"token": self.token})
        )

    def kubectl_connects(self, path):
        command = [
            self.plane.peers / "kubectl",
            f"--kubeconfig={path}",
            "get",
            "--raw=/api/v1/nodes",
        ]
        return (
            subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0
        )

    def assert_connects(self, path):
        self.assertEqual(answer("top", "--kubeconfig", path)["nodes"][0]["node"], "a")
        self.assertTrue(self.kubectl_connects(path))

    def test_as_a_kubectl_plugin_stowplan_reads_the_current_context(self):
        (self.folder / "kubectl-stowplan").symlink_to(PROGRAM)
        environment = {"PATH": str(self.folder), "KUBECONFIG": str(self.kubeconfig())}
        command = [self.plane.peers / "kubectl", "stowplan", "top", "-o", "json"]
        printed = subprocess.check_output(command, env=environment)
        self.assertEqual([row["node"] for row in json.loads(printed)["nodes"]], ["a"])
        self.assertEqual(run("top", env=environment).returncode, 2)

    def assert_refused(self, path, cause):
        done = run("top", "--kubeconfig", path)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, cause)
        self.assertNotIn(self.token, done.stderr)
        self.assertFalse(self.kubectl_connects(path))

    def plugin(self, status, version="v1"):
        return {
            "exec": {
                "apiVersion": f"client.authentication.k8s.io/{version}",
                "command": sys.executable,
                "args": ["-c", PLUGIN, str(self.save("status.json", status))],
                "env": [{"name": "REGION", "value": "north"}],
                "provideClusterInfo": True,
                "interactiveMode": "Never",
            }
        }

    def test_each_kind_of_credential_is_accepted(self):
        certificate = self.plane.client_certificate
        key = certificate.with_suffix(".key")
        self.save("secrets/token", self.token + "\n")
        pair = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
        users = {
            "a token file, by a relative path": lambda: {"tokenFile": "secrets/token"},
            "certificate files": lambda: {
                "client-certificate": str(certificate),
                "client-key": str(key),
            },
            "certificate data": lambda: {
                "client-certificate-data": encoded(certificate),
                "client-key-data": encoded(key),
            },
            "a plugin's token": lambda: self.plugin({"token": self.token}, "v1beta1"),
            "a plugin's certificate": lambda: self.plugin(pair),
            "a certificate before a plugin": lambda: {
                **self.plugin({"token": "wrong"}),
                "client-certificate": str(certificate),
                "client-key": str(key),
            },
            "impersonation": lambda: {
                "token": self.plane.token,
                "as": "me",
                "as-groups": ["system:masters"],
            },
        }
        for name, user in users.items():
            with self.subTest(name):
                self.assert_connects(self.kubeconfig(user()))
        self.assert_refused(self.kubeconfig({"token": "wrong"}), "401 Unauthorized")
        self.assert_refused(
            self.kubeconfig({"token": self.plane.token, "as": "nobody"}), "403 pods is forbidden"
        )

    def test_the_server_is_verified(self):
        stranger = make_certificate(self.folder / "stranger.crt", "/CN=stranger")
        self.assert_connects(
            self.kubeconfig(
                certificate_authority="", certificate_authority_data=encoded(self.plane.certificate)
            )
        )
        self.assert_connects(self.kubeconfig(tls_server_name="kubernetes.default.svc"))
        self.assert_connects(
            self.kubeconfig(certificate_authority="", insecure_skip_tls_verify=True)
        )
        self.assert_refused(self.kubeconfig(certificate_authority=""), "certificate")
        self.assert_refused(self.kubeconfig(certificate_authority=str(stranger)), "certificate")
        self.assert_refused(
            self.kubeconfig(tls_server_name="elsewhere.invalid"), "elsewhere.invalid"
        )

    def test_an_http_proxy_is_used(self):
        tunnel = self.using(Tunnel(self.plane))
        self.assert_connects(self.kubeconfig(proxy_url=f"http://127.0.0.1:{tunnel.server_port}"))
        self.assertEqual(tunnel.asked, [b"CONNECT", f"127.0.0.1:{self.plane.port}".encode()])

    def test_a_socks_proxy_resolves_the_name(self):
        socks = self.using(Socks(self.plane))
        path = self.kubeconfig(
            server=f"https://localhost:{self.plane.port}",
            proxy_url=f"socks5://127.0.0.1:{socks.server_port}",
            certificate_authority="",
            insecure_skip_tls_verify=True,
        )
        self.assertTrue(self.kubectl_connects(path))
        self.assertEqual(socks.asked, b"\3\x09localhost")
        socks.asked = None
        answer("top", "--kubeconfig", path)
        self.assertEqual(socks.asked, b"\3\x09localhost")

    def test_in_a_pod_a_rotated_token_is_read_again(self):
        self.save("account/ca.crt", self.plane.certificate.read_bytes())
        token = self.save("account/token", "not valid any more")
        env = {
            "HOME": str(self.folder),
            "KUBECONFIG": "",
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.plane.port),
            "STOWPLAN_SERVICE_ACCOUNT": str(token.parent),
        }
        with Daemon("--verbose", env=env) as daemon:
            self.assertIn("401", daemon.wait_for("cannot list or watch a kind")["error"])
            self.assertEqual(daemon.get("/readyz")[0], 503)
            token.write_text(self.token)
            self.assertEqual(self.node_of(self.plane.create(ours("p"))), "a")
            self.finish(daemon)
            self.assertNotIn("not valid any more", daemon.text())

    def test_a_plugin_is_run_again_when_its_token_is_refused(self):
        with Daemon("--kubeconfig", self.kubeconfig(self.plugin({"token": "stale"}))) as daemon:
            daemon.wait_for("cannot list or watch a kind")
            self.save("status.json", {"token": self.token})
            self.assertEqual(self.node_of(self.plane.create(ours("p"))), "a")
            self.finish(daemon)
