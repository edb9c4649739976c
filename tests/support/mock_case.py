"""Holds the base class for tests against the mock API server of tools/mock_api.py."""


from support import Case
from control_plane import kubeconfig_of, make_certificate
from mock_api import MockApi
from stowplan_daemon import Daemon

SECRET = "s3cr3t-value"


class MockCase(Case):
    """Starts a mock API server for each test, with a kubeconfig whose token is SECRET."""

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
        daemon = Daemon("--kubeconfig", self.kubeconfig, "--leader-elect=false")
        self.addCleanup(daemon.__exit__)
        self.addCleanup(daemon.stop)
        return daemon

    def refuse(self, plural, status):
        """Makes the server answer `status` to each request whose path ends in `plural`."""
        self.api.intercept = lambda request: request.route.endswith(plural) and (
            request.reply(status, {"message": "no"}) or True
        )
