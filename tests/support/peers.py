"""Starts the real programs that the tests in peer/ folders compare stowplan with."""

import fcntl
import os
import shutil
import subprocess
import unittest

import support  # noqa: F401 (puts the tools on the path)
from control_plane import HOW_TO_GET, ControlPlane, fetch_programs, find_peers
from nomad_server import NomadServer, find_nomad


def skip(reason):
    """Skips a test for lack of a program, or fails the test if CI is set."""
    raise (AssertionError if os.environ.get("CI") else unittest.SkipTest)(reason)


def nomad_server():
    return NomadServer(find_nomad() or skip(HOW_TO_GET))


def control_plane(audited=None):
    """Returns a control plane that needs a third less processor time than the benchmarks' does."""
    plane = ControlPlane(find_peers() or skip(HOW_TO_GET), audited)
    plane.environment.update(GOMAXPROCS="1", GOGC="400", ETCD_UNSAFE_NO_FSYNC="true")
    return plane


def helm_folder():
    return fetch_programs("helm", ["kubernetes-helm=4.2.0"], ["helm"]) or skip(HOW_TO_GET)


def debian_program(name, *packages):
    """Returns the path of a program, from PATH or else unpacked from its Debian package.

    The package is not installed, because that would start a server.
    """
    folder = find_peers().parent.parent / "debian"
    folder.mkdir(exist_ok=True)
    search = f"{os.environ['PATH']}:{folder}/usr/bin"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for package in name, *packages:
            if not shutil.which(name, path=search):
                unpack = f"apt-get download {package} && dpkg -x *.deb . && rm *.deb"
                subprocess.run(unpack, shell=True, cwd=folder, capture_output=True)
    return shutil.which(name, path=search) or skip(f"this test needs {name} on PATH")
