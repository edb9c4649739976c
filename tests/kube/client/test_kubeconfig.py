"""Tests reading kubeconfigs, and the errors of the commands that connect to a cluster."""

import base64
import json
import socket

from support import answer, run
from support.kube import make, node, ours, pod
from support.mock_case import SECRET, MockCase
from control_plane import kubeconfig_of, make_certificate


class KubeconfigTest(MockCase):
    def fails(self, *arguments, env=None):
        """Asserts that the command fails without printing the secret, and returns its message."""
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

    def test_a_kubeconfig_saved_on_windows_is_read(self):
        self.api.put(node("a"))
        text = self.kubeconfig.read_text().replace("\n", "\r\n")
        for encoding in "utf-8-sig", "utf-16":
            path = self.save("saved", text.encode(encoding))
            self.assertEqual(len(answer("top", "--kubeconfig", path)["nodes"]), 1)

    def test_a_large_ca_bundle_is_read_to_its_end(self):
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

    def test_connection_errors_name_the_cause_and_no_secret(self):
        self.save("junk.crt", "junk")
        for cluster, cause in [
            ({"proxy-url": f"http://bob:{SECRET}@x@127.0.0.1:1"}, "the proxy's URL is not like"),
            ({"proxy-url": f"htp://bob:{SECRET}@127.0.0.1:1"}, "the proxy's URL is not like"),
            ({"certificate-authority": "junk.crt"}, "certificate-authority is not a certificate"),
        ]:
            path = self.save("bad", kubeconfig_of({**self.cluster, **cluster}, {}))
            self.assertIn(cause, self.fails("snapshot", "--kubeconfig", path))

    def test_bad_flags_are_refused(self):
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

    def test_a_snapshot_is_versioned_and_is_never_partial(self):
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
