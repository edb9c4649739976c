"""Tests against the real kube-apiserver, kube-scheduler and kube-controller-manager."""

import os
import shutil
import subprocess
import unittest

import support  # noqa: F401 (puts the tools on the path)
from control_plane import HOW_TO_GET, ControlPlane, find_peers


def skip(reason):
    raise (AssertionError if os.environ.get("CI") else unittest.SkipTest)(reason)


def control_plane(audited=None):
    return ControlPlane(find_peers() or skip(HOW_TO_GET), audited)


def promtool():
    """From PATH, or else unpacked from Debian's package, since installing that starts a server."""
    folder = find_peers().parent.parent / "promtool"
    folder.mkdir(exist_ok=True)
    search = f"{os.environ['PATH']}:{folder}/usr/bin"
    for package in "promtool", "prometheus":
        if not shutil.which("promtool", path=search):
            unpack = f"apt-get download {package} && dpkg -x *.deb . && rm *.deb"
            subprocess.run(unpack, shell=True, cwd=folder, capture_output=True)
    return shutil.which("promtool", path=search) or skip("this test needs promtool on PATH")
