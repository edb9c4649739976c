"""Tests against the real kube-apiserver, kube-scheduler and kube-controller-manager."""

import os
import unittest

import support  # noqa: F401 (puts the tools on the path)
from control_plane import HOW_TO_GET, ControlPlane, find_peers


def control_plane():
    peers = find_peers()
    if peers:
        return ControlPlane(peers)
    if os.environ.get("CI"):
        raise AssertionError(HOW_TO_GET)
    raise unittest.SkipTest(HOW_TO_GET)
