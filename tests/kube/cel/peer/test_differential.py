"""Compares random device selectors with the real API server, which accepts or refuses each, and
with kube-scheduler, which evaluates it. Each of STOWPLAN_SEEDS stands for 100 selectors."""

import collections
import subprocess
import unittest
from pathlib import Path

from kube.cel.generator import ATTRIBUTES, CAPACITY, DRIVER, Generator
from support import PROGRAM, listed_seeds
from support.kube import node, pod
from support.peers import control_plane
from control_plane import ApiError, wait_for

API = "/apis/resource.k8s.io/v1"
# This selector comes second and always fails. A match then shows as its error, and takes no device.
AFTER_A_MATCH = "device.attributes['x'].matched"
# The messages that must agree word for word. Some others lack details that upstream adds.
EXACT_MESSAGES = ("no such key", "integer overflow", "division by zero")


def our_results(expressions):
    """Returns the outcome, the certainty of acceptance and the message for each expression."""
    command = [str(Path(PROGRAM).parent / "tests" / "selector_results"), DRIVER]
    for name, entry in {**ATTRIBUTES, **CAPACITY}.items():
        command += [word for type_, value in entry.items() for word in (type_, name, str(value))]
    text = "".join(expression + "\0" for expression in expressions)
    words = subprocess.check_output(command, input=text, encoding="utf-8").split("\0")
    return list(zip(words[0::3], words[1::3], words[2::3]))


def offer_the_device(plane):
    plane.create(node("n"))
    plane.call("POST", f"{API}/deviceclasses", {"metadata": {"name": "any"}, "spec": {}})
    spec = {
        "driver": DRIVER,
        "nodeName": "n",
        "pool": {"name": "n", "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": "d", "attributes": ATTRIBUTES, "capacity": CAPACITY}],
    }
    plane.call("POST", f"{API}/resourceslices", {"metadata": {"name": "n"}, "spec": spec})


def submit(plane, name, expression):
    """Creates a claim and its pod. Returns why the claim is refused, or None."""
    selectors = [{"cel": {"expression": text}} for text in (expression, AFTER_A_MATCH)]
    request = {"name": "r", "exactly": {"deviceClassName": "any", "selectors": selectors}}
    claim = {"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}}
    try:
        plane.call("POST", f"{API}/namespaces/default/resourceclaims", claim)
    except ApiError as error:
        return str(error)
    plane.create(pod(name, resourceClaims=[{"name": "c", "resourceClaimName": name}]))
    return None


def outcome_of(message):
    if "cannot allocate all claims" in message:
        return "false", ""
    if "selector #1: CEL runtime error: no such key: matched" in message:
        return "true", ""
    return "error", message.split("selector #0: CEL runtime error: ")[1]


def real_results(plane, seed, expressions):
    names = [f"s{seed}-{i}" for i in range(len(expressions))]
    results = {name: ("refused", submit(plane, name, e)) for name, e in zip(names, expressions)}

    def judged_pods():
        pods = plane.items("Pod")
        return all(item["status"].get("conditions") for item in pods) and pods

    for item in wait_for("the scheduler to try every pod", judged_pods):
        results[item["metadata"]["name"]] = outcome_of(item["status"]["conditions"][0]["message"])
    plane.call("DELETE", "/api/v1/namespaces/default/pods")
    return [results[name] for name in names]


def agree(ours, real):
    (outcome, accepted, message), (real_outcome, real_message) = ours, real
    if real_outcome == "refused":
        return accepted != "yes"
    if outcome == real_outcome == "error" and real_message.startswith(EXACT_MESSAGES):
        return message == real_message
    return outcome in (real_outcome, "unsupported")


class DifferentialTest(unittest.TestCase):
    def test_selectors_are_refused_and_evaluated_as_kubernetes_does(self):
        counts = collections.Counter()
        with control_plane() as plane:
            offer_the_device(plane)
            plane.start_scheduler(
                {
                    "podInitialBackoffSeconds": 3600,
                    "podMaxBackoffSeconds": 3600,
                    "clientConnection": {"qps": 5000, "burst": 5000},
                }
            )
            for seed in listed_seeds("1-2"):
                generator = Generator(seed)
                expressions = [generator.selector() for _ in range(100)]
                results = our_results(expressions), real_results(plane, seed, expressions)
                for expression, ours, real in zip(expressions, *results):
                    counts["refused" if real[0] == "refused" else ours[0]] += 1
                    with self.subTest(seed=seed, expression=expression):
                        self.assertTrue(agree(ours, real), f"we say {ours}, Kubernetes {real}")
        print("outcomes:", dict(counts))
        self.assertGreater(min(counts[key] for key in ("true", "false", "error", "refused")), 0)
        self.assertLess(counts["unsupported"], sum(counts.values()) / 8)
