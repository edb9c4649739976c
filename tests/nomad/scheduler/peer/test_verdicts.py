"""Compares the verdicts of `place`, `drain` and `lose` with what a real Nomad server then does.

STOWPLAN_ROUNDS sets the number of scenarios, and STOWPLAN_SEED the first seed. STOWPLAN_KEEP names
a folder in which to keep the scenarios whose verdict is wrong or "cannot tell".
"""

import collections
import concurrent.futures
import json
import os
import random
import shutil
from pathlib import Path

import support
from nomad.scheduler.peer import random_scenarios
from nomad.scheduler.peer.cluster import Cluster, runs
from support import nomad, peers
from nomad_server import NomadError

ROUNDS = int(os.environ.get("STOWPLAN_ROUNDS", 8))
FIRST = int(os.environ.get("STOWPLAN_SEED", 0))
SERVERS = 4  # each server is idle most of the time
QUESTIONS = ["new", "change", "drain", "lose", "new", "change", "lose"]
VERDICTS = {0: "yes", 1: "no", 2: "refused", 3: "unknown"}
LONG_QUIET_SECONDS = 2
RETRIES = 3


def count_running(cluster, gone):
    """Counts the running allocations of each group. A system job is counted for each node."""
    return collections.Counter(
        (a["JobID"], a["TaskGroup"], a["NodeName"] if a["JobType"] == "system" else None)
        for a in cluster.allocations()
        if runs(a)
        and a["NodeID"] not in cluster.dead
        and not (a["JobType"] == "system" and a["NodeName"] in gone)
    )


def missing_allocations(cluster, job):
    """Returns how many allocations of the current version each group of a job is missing."""
    version = cluster.get(f"job/{job['ID']}")["Version"]
    present = collections.Counter(
        a["TaskGroup"]
        for a in cluster.allocations(job["ID"])
        if a["JobVersion"] == version
        and (runs(a) or (a["DesiredStatus"], a["ClientStatus"]) == ("run", "complete"))
    )
    nodes = len(cluster.nodes) - len(cluster.dead)
    wanted = {
        g["Name"]: nodes if job["Type"] == "system" else g["Count"] for g in job["TaskGroups"]
    }
    return collections.Counter(wanted) - present


class Scenario:
    """Holds a cluster and one question about it, and really does what the question asks about."""

    def __init__(self, server, seed, folder):
        self.rng = rng = random.Random(seed)
        self.folder = folder
        name = f"scenario-{seed}"
        self.settings = nomad.config(rng.choice(["binpack", "spread"]), rng.random() < 0.6)
        server.configure(self.settings)
        nodes = [random_scenarios.make_node(rng, f"n{i}", name) for i in range(rng.randint(3, 7))]
        self.cluster = Cluster(server, name, nodes)
        needs = random_scenarios.make_needs(rng)
        self.jobs, self.troubled = random_scenarios.populate(rng, self.cluster, needs)
        self.job, self.gone, self.flags = None, [], []
        self.question = QUESTIONS[seed % len(QUESTIONS)]
        if self.question == "new":
            self.job = random_scenarios.make_job(rng, "new", self.cluster, needs, (50, 90, 90))
        elif self.question == "change":
            self.job = random_scenarios.change(rng, rng.choice(self.jobs + 3 * self.troubled))
        else:
            self.gone = rng.sample(sorted(self.cluster.nodes)[1:], rng.choice([1, 1, 2]))
            self.flags = ["--deleted"] if self.question == "lose" and rng.random() < 0.15 else []

    def save(self, name, content):
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(content))
        return path

    def ask(self):
        words = ["place", "-f", self.save("job", self.job)] if self.job else [self.question]
        words += [*self.gone, *self.flags, "-o", "json"]
        words += ["-c", self.save("state", self.cluster.state())]
        done = support.run(*words, "-c", self.save("config", self.settings))
        return VERDICTS[done.returncode], done.stdout + done.stderr

    def shortfall(self, before):
        lacking = before - count_running(self.cluster, self.gone)
        if not self.job:
            return lacking
        others = {key: count for key, count in lacking.items() if key[0] != self.job["ID"]}
        return {**others, **missing_allocations(self.cluster, self.job)}

    def carry_out(self):
        """Returns the true verdict, and the allocations that are missing at the end."""
        cluster = self.cluster
        before = count_running(cluster, self.gone)
        if self.job:
            cluster.unpromoted.discard(self.job["ID"])
            try:
                cluster.submit(self.job)
            except NomadError as error:
                return "refused", {str(error): 1}
            cluster.settle()
        elif self.question == "drain":
            cluster.drain(self.gone)
        else:
            cluster.lose(self.gone, purge=bool(self.flags))
        for retry in range(RETRIES):
            if self.shortfall(before) and (cluster.retry_rejected_plans() or not retry):
                cluster.settle(LONG_QUIET_SECONDS)
        lacking = self.shortfall(before)
        return "no" if lacking else "yes", lacking


class VerdictTest(nomad.Case):
    def run_scenario(self, server, seed):
        folder = self.folder / str(seed)
        folder.mkdir()
        scenario = Scenario(server, seed, folder)
        ours, answer = scenario.ask()
        theirs, lacking = scenario.carry_out()
        summary = (
            f"seed {seed}: {scenario.question} {scenario.gone} {scenario.flags}: we said {ours}"
        )
        summary += f", and it was {theirs}, lacking {dict(lacking)}\n{answer}"
        if ours != theirs and (keep := os.environ.get("STOWPLAN_KEEP")):
            scenario.save("after", scenario.cluster.state())
            scenario.save("evaluations", scenario.cluster.get("evaluations"))
            (folder / "story").write_text(summary)
            shutil.copytree(folder, Path(keep, str(seed)), dirs_exist_ok=True)
        scenario.cluster.remove_jobs()
        return scenario.question, ours, theirs, summary

    def run_scenarios(self, seeds):
        with peers.nomad_server() as server:
            return [self.run_scenario(server, seed) for seed in seeds]

    def test_every_yes_succeeds_and_every_no_fails_on_the_real_server(self):
        shares = [range(FIRST + i, FIRST + ROUNDS, SERVERS) for i in range(min(SERVERS, ROUNDS))]
        with concurrent.futures.ThreadPoolExecutor(SERVERS) as pool:
            results = [each for share in pool.map(self.run_scenarios, shares) for each in share]
        print(sorted(collections.Counter(each[:2] for each in results).items()))
        for _, ours, theirs, summary in results:
            with self.subTest(summary.split(":")[0]):
                self.assertIn(
                    ours, [theirs] if theirs == "refused" else [theirs, "unknown"], summary
                )
        unknown_count = sum(ours == "unknown" for _, ours, _, _ in results)
        # Up to a tenth may be "cannot tell". A small sample is allowed three, as it varies more.
        self.assertLessEqual(unknown_count, max(3, ROUNDS // 10))
