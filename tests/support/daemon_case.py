"""Holds the base class for tests of `stowplan run` against a real API server.

The daemon always runs with the service account of deploy/stowplan.yaml, so these tests also check
the RBAC rules in that file.
"""

import os
import unittest

from support import Case
from support.kube import condition_of
from support.peers import control_plane
from control_plane import wait_for
from stowplan_daemon import Daemon, install

QUICK_LEASE = [
    "--leader-elect-lease-duration=3s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=250ms",
]


def with_rounds(tests, case, names):
    """Adds STOWPLAN_ROUNDS runs of the named tests in turn, with the seeds 1, 2 and so on."""
    rounds = unittest.TestSuite()
    for seed in range(1, int(os.environ.get("STOWPLAN_ROUNDS", "0")) + 1):
        test = case(names[seed % len(names)])
        test.seed = seed
        test._testMethodDoc = f"seed {seed}"
        rounds.addTest(test)
    return unittest.TestSuite([tests, rounds])


class DaemonCase(Case):
    """Starts one control plane for the class, and deletes its pods, nodes and leases after each
    test.
    """

    audited = None
    checks_rbac = True
    server_flags = ()

    @classmethod
    def setUpClass(cls):
        cls.plane = control_plane(cls.audited)
        cls.plane.server_flags += cls.server_flags
        cls.plane.__enter__()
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
        """Starts a daemon. With `through`, it reaches the API server through that proxy."""
        port = through.server_port if through else 0
        path = self.plane.write_kubeconfig(self.folder / f"to-{port}", {"token": self.token}, port)
        daemon = self.using(Daemon("--kubeconfig", path, "--verbose", *flags))
        self.addCleanup(self.finish, daemon)
        return daemon

    def finish(self, daemon):
        """Stops a daemon, and checks its log for the token and for RBAC refusals.

        Under the sanitizers, a clean exit also shows that nothing leaked.
        """
        if daemon.process.returncode is None:
            daemon.stop()
        lines = daemon.text().splitlines()
        self.assertEqual([line for line in lines if self.token in line], [])
        if self.checks_rbac:
            self.assertEqual([line for line in lines if " is forbidden: User" in line], [])

    def start_leader(self, *flags, through=None):
        """Starts a daemon, and waits until it is the leader."""
        daemon = self.start(*flags, through=through)
        daemon.wait_for("leading")
        return daemon

    def node_of(self, obj):
        """Waits until the pod is bound, and returns its node."""
        return wait_for(
            f"a node for {obj['metadata']['name']}",
            lambda: self.plane.get(obj)["spec"].get("nodeName"),
            30,
        )

    def unscheduled_condition(self, obj, containing=""):
        """Waits for a false PodScheduled condition whose message has `containing`, and returns
        it.
        """

        def refusal():
            condition = condition_of(self.plane.get(obj))
            return (
                condition.get("status") == "False"
                and containing in condition["message"]
                and condition
            )

        return wait_for(f"a refusal with '{containing}'", refusal, 30)

    def events_of(self, stored, count=1):
        """Waits until the object has `count` Events, and returns the reason and note of each."""

        def found():
            events = self.plane.items(
                "Event", f"fieldSelector=regarding.uid={stored['metadata']['uid']}"
            )
            return len(events) >= count and sorted(events, key=lambda event: event["eventTime"])

        return [(event["reason"], event["note"]) for event in wait_for("Events", found, 30)]
