"""Generates seeded random Nomad clusters with a history of failures, and changes to their jobs."""

import copy

from nomad.scheduler.peer.cluster import runs
from nomad.scheduler.peer.random_clusters import make_spread
from support import nomad
from support.nomad import HOUR, SECOND, rule

SOONEST = {"Delay": 5 * SECOND, "DelayFunction": "constant"}
RESCHEDULES = [
    {"Unlimited": True, "Attempts": 0, **SOONEST},
    {"Unlimited": True, "Attempts": 0, **SOONEST},
    {"Unlimited": False, "Attempts": 1, "Interval": HOUR, **SOONEST},
    {"Unlimited": False, "Attempts": 0},
]
DISCONNECTS = [
    {"Disconnect": {"LostAfter": HOUR}},
    {"Disconnect": {"LostAfter": HOUR}},
    {"Disconnect": {"LostAfter": HOUR, "Replace": False}},
    {"Disconnect": {"Replace": False}},
    {"Disconnect": {"StopOnClientAfter": SECOND}},
    {"MaxClientDisconnect": HOUR, "PreventRescheduleOnLost": True},
]
NEEDS = ["cores", "gpu", "gpus", "port", "apart", "rack"]
REFUSED = [
    {"Type": "sysbatch"},
    {"Periodic": {"Spec": "0 0 1 1 *", "SpecType": "cron"}},
    {"ParameterizedJob": {}},
]


def make_node(rng, name, pool):
    has_gpus = rng.random() < 0.5
    return nomad.node(
        name,
        speeds=[2500] * rng.choice([4, 4, 8]),
        memory=rng.choice([16000, 32000]),
        meta={"rack": f"r{rng.randrange(3)}"},
        resources={"Devices": [nomad.devices("t4", rng.choice([2, 4]))]} if has_gpus else {},
        NodePool=pool,
        NodeMaxAllocs=rng.choice([0] * 7 + [4]),
    )


def make_group(rng, name, kind, needs):
    if kind == "system":
        return nomad.group(name, 1, rng.choice([200, 1200]), 500, Update={"MaxParallel": 4})
    cpu, memory = rng.choice([400, 1100, 2300, 4200]), rng.choice([500, 2000, 6000])
    group = nomad.group(name, rng.randint(1, 4), cpu + rng.randrange(100), memory)
    resources = group["Tasks"][0]["Resources"]
    need = rng.choice(needs)
    if need == "cores":
        resources.update(CPU=0, Cores=rng.randint(1, 3))
    elif need in ("gpu", "gpus"):
        counts = [rng.randint(1, 2)] if need == "gpu" else [1, 1]
        resources["Devices"] = [{"Name": "gpu", "Count": count} for count in counts]
    elif need == "port":
        group["Networks"] = nomad.ports(80, dynamic=1)
    elif need == "apart":
        group["Constraints"] = [rule("", "distinct_hosts")]
    elif need == "rack":
        group["Constraints"] = [rule("${meta.rack}", "!=", "r0")]
    if rng.random() < 0.2:
        group["Spreads"] = [make_spread(rng, "${meta.rack}", ["r0", "r1", "r2"])]
    group["ReschedulePolicy"] = rng.choice(RESCHEDULES)
    if rng.random() < 0.35:
        group.update(rng.choice(DISCONNECTS))
    if kind == "service":
        group["Update"] = {"MaxParallel": rng.randint(0, 3)}
        if group["Update"]["MaxParallel"] and rng.random() < 0.3:
            group["Update"]["Canary"] = 1
        group["Migrate"] = {"MaxParallel": rng.randint(1, 3)}
    return group


def make_needs(rng):
    """Returns the special needs that groups draw from. One need is common, so jobs compete for
    it.
    """
    return [None] * 5 + NEEDS + rng.choice([[None], ["cores"], ["gpu", "gpus"], ["port"]]) * 5


def make_job(rng, name, cluster, needs, priorities=(20, 50, 50, 70)):
    kind = rng.choice(["service"] * 8 + ["batch", "system"])
    names = ["web", "db"] if kind != "system" and rng.random() < 0.15 else ["web"]
    return nomad.job(
        name,
        *(make_group(rng, each, kind, needs) for each in names),
        Type=kind,
        Priority=rng.choice(priorities),
        Namespace=cluster.name,
        NodePool=cluster.name,
    )


def new_release(job):
    job = copy.deepcopy(job)
    for group in job["TaskGroups"]:
        task = group["Tasks"][0]
        task["Env"] = {"RELEASE": task.get("Env", {}).get("RELEASE", "") + "i"}
    return job


def change(rng, job):
    how = rng.choice(["none", "none", "release", "size", "count", "priority", "refused"])
    job = new_release(job) if how == "release" else copy.deepcopy(job)
    group = rng.choice(job["TaskGroups"])
    if how == "size":
        group["Tasks"][0]["Resources"]["MemoryMB"] = rng.choice([300, 4000, 12000])
    elif how == "count" and job["Type"] != "system":
        group["Count"] = rng.randint(1, 6)
    elif how == "priority":
        job["Priority"] += 15
    elif how == "refused":
        job.update(rng.choice(REFUSED))
    return job


def crash(rng, cluster, job):
    """Fails one allocation, and sometimes its replacement too."""
    name = None
    for _ in range(rng.randint(1, 2)):
        live = [a for a in cluster.allocations(job["ID"]) if runs(a) and name in (None, a["Name"])]
        if live:
            victim = min(live, key=lambda a: a["Name"])
            name = victim["Name"]
            cluster.report([victim], "failed")
            cluster.settle()
    return job


def finish(rng, cluster, job):
    cluster.report([a for a in cluster.allocations(job["ID"]) if runs(a)], "complete")
    return job


def fail_release(rng, cluster, job):
    job = new_release(job)
    cluster.submit(job)
    if deployment := cluster.deployment(job["ID"]):
        new = [a for a in cluster.allocations(job["ID"]) if a["ClientStatus"] == "pending"]
        cluster.post(f"deployment/fail/{deployment['ID']}", DeploymentID=deployment["ID"])
        cluster.report(new, rng.choice(["failed", "running"]), healthy=False)
    return job


def interrupt_release(rng, cluster, job):
    """Starts a release and leaves its canaries unpromoted, or pauses it if it has no canaries."""
    job = new_release(job)
    cluster.unpromoted.add(job["ID"])
    cluster.submit(job)
    deployment = cluster.deployment(job["ID"])
    if deployment and not any(g["DesiredCanaries"] for g in deployment["TaskGroups"].values()):
        cluster.post(
            f"deployment/pause/{deployment['ID']}", DeploymentID=deployment["ID"], Pause=True
        )
    return job


HISTORIES = {
    "service": [None] * 6 + [crash, crash, fail_release, fail_release, interrupt_release],
    "batch": [None, crash, finish],
    "system": [None],
}


def populate(rng, cluster, needs):
    """Submits random jobs, and gives some of them a history, such as a crash.

    Returns all the jobs as they were last submitted, and the jobs that have a history.
    """
    count = rng.randint(2, len(cluster.nodes) + 1)
    jobs = [make_job(rng, f"job{i}", cluster, needs) for i in range(count)]
    for job in jobs:
        cluster.submit(job)
    cluster.settle()
    troubled = []
    for i, job in enumerate(jobs):
        if history := rng.choice(HISTORIES[job["Type"]]):
            jobs[i] = history(rng, cluster, job)
            troubled.append(jobs[i])
            cluster.settle()
    if rng.random() < 0.15:
        cluster.lose(["n0"])
    return jobs, troubled
