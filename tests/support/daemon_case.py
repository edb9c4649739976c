"""What the tests of `stowplan run` share. It always runs with the account of deploy/."""

from support import Case
from support.kube import condition_of
from support.peers import control_plane
from control_plane import wait_for
from stowplan_daemon import Replica, install

QUICK_LEASE = [
    "--leader-elect-lease-duration=3s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=250ms",
]


class LiveCase(Case):
    audited = None
    knows_the_roles = True

    @classmethod
    def setUpClass(cls):
        cls.plane = control_plane(cls.audited).__enter__()
        cls.addClassCleanup(cls.plane.__exit__)
        cls.token = install(cls.plane).strip()

    def tearDown(self):
        self.doCleanups()
        self.clear()

    def clear(self):
        for path in (
            "/api/v1/namespaces/default/pods",
            "/api/v1/nodes",
            "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases",
        ):
            self.plane.fetch("DELETE", path, {"gracePeriodSeconds": 0})

    def start(self, *flags, through=None):
        port = through.server_port if through else 0
        path = self.plane.write_kubeconfig(self.folder / f"to-{port}", {"token": self.token}, port)
        replica = self.using(Replica("--kubeconfig", path, "--verbose", *flags))
        self.addCleanup(self.finish, replica)
        return replica

    def finish(self, replica):
        """Under the sanitizers, a clean exit also shows that nothing leaked."""
        if replica.process.returncode is None:
            replica.stop()
        lines = replica.text().splitlines()
        self.assertEqual([line for line in lines if self.token in line], [])
        if self.knows_the_roles:
            self.assertEqual([line for line in lines if " is forbidden: User" in line], [])

    def lead(self, *flags, through=None):
        replica = self.start(*flags, through=through)
        replica.wait_for("leading")
        return replica

    def node_of(self, obj):
        return wait_for(
            f"a node for {obj['metadata']['name']}",
            lambda: self.plane.get(obj)["spec"].get("nodeName"),
            30,
        )

    def refusal_of(self, obj, holding=""):
        def refusal():
            condition = condition_of(self.plane.get(obj))
            return (
                condition.get("status") == "False" and holding in condition["message"] and condition
            )

        return wait_for(f"a refusal with '{holding}'", refusal, 30)

    def events_of(self, stored, count=1):
        def found():
            events = self.plane.items(
                "Event", f"fieldSelector=regarding.uid={stored['metadata']['uid']}"
            )
            return len(events) >= count and sorted(events, key=lambda event: event["eventTime"])

        return [(event["reason"], event["note"]) for event in wait_for("Events", found, 30)]
