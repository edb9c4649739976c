"""Generates seeded random Nomad nodes and jobs that use every feature that stowplan models."""

from support import nomad
from support.nomad import rule

SIZES = (2, 2000), (4, 2500), (4, 3500), (8, 3000)
RULES = [
    rule("${meta.rack}", "!=", "r0"),
    rule("${meta.rack}", "regexp", "^r[12]$"),
    rule("${meta.rack}", "<", "${meta.zone}"),
    rule("${meta.disks}", ">=", "10"),
    rule("${meta.tags}", "set_contains", "a, b"),
    rule("${meta.tags}", "set_contains_any", "c,d"),
    rule("${attr.kernel.version}", "version", ">= 5.4, < 7"),
    rule("${attr.kernel.version}", "semver", "> 5.15.0-rc.2"),
    rule("${node.class}", "=", "big"),
    rule("${node.datacenter}", "not", "dc-2"),
    rule("${node.unique.name}", ">", "n2"),
]
DEVICE_RULES = [
    rule("${device.attr.memory}", ">=", "20000 MiB"),
    rule("${device.attr.memory}", "<", "0.03 TB"),
    rule("${device.model}", "regexp", "^[ta]"),
    rule("${device.attr.ecc}", "=", "true"),
    rule("${device.attr.power}", "!=", "0.07 kW"),
    rule("${device.ids}", "set_contains", "t4-1"),
]


def some(rng, items, most):
    return rng.sample(items, rng.randint(0, most))


def weighted(rng, rules, most):
    return [
        {**each, "Weight": rng.choice([-100, -30, 25, 60, 100])} for each in some(rng, rules, most)
    ]


def make_node(rng, name, pool):
    meta = {
        "rack": f"r{rng.randrange(4)}",
        "zone": rng.choice(["r1", "z"]),
        "disks": rng.choice(["9", "10", "12.5"]),
        "tags": rng.choice(["a,b", "b, c,a", "d"]),
    }
    cores, speed = rng.choice(SIZES)
    resources = {}
    if rng.random() < 0.5:
        model, gibibytes, watts = rng.choice([("t4", 16, 70), ("a100", 40, 250), ("h100", 80, 700)])
        attributes = {
            "memory": {"Int": gibibytes, "Unit": "GiB"},
            "power": {"Int": watts, "Unit": "W"},
        }
        resources["Devices"] = [
            nomad.devices(model, rng.randint(1, 4), **attributes, ecc={"Bool": watts > 99})
        ]
    if rng.random() < 0.2:
        resources.update(MinDynamicPort=20000, MaxDynamicPort=20003)
    node = nomad.node(
        name,
        speeds=[speed + 100 * (core % 2) for core in range(cores)],
        memory=rng.choice([8000, 16000, 32000]),
        meta={key: value for key, value in meta.items() if rng.random() < 0.9},
        resources=resources,
        NodePool=pool,
        Datacenter=rng.choice(["dc-1", "dc-2", "edge"]),
        NodeClass=rng.choice(["", "big", "small"]),
        NodeMaxAllocs=rng.choice([0, 0, 0, 0, 3]),
        SchedulingEligibility=rng.choice(["eligible"] * 9 + ["ineligible"]),
    )
    node["Attributes"]["kernel.version"] = rng.choice(["4.19.0", "5.15.0-91-generic", "6.1"])
    if rng.random() < 0.7:
        node["Drivers"]["raw_exec"] = {"Detected": True, "Healthy": rng.random() < 0.8}
    if rng.random() < 0.6:
        node["HostVolumes"] = {
            "data": {"Name": "data", "Path": "/d", "ReadOnly": rng.random() < 0.3}
        }
    return node


def make_task(rng, name, may_prefer):
    made = nomad.task(name, rng.choice([200, 900, 2400]), rng.choice([128, 1500, 5000]))
    if rng.random() < 0.1:
        made["Resources"].update(CPU=0, Cores=rng.randint(1, 2))
    if rng.random() < 0.15:
        request = {
            "Name": rng.choice(["gpu", "nvidia/gpu", "nvidia/gpu/t4"]),
            "Count": rng.randint(1, 2),
        }
        request.update(
            Constraints=some(rng, DEVICE_RULES, 1), Affinities=weighted(rng, DEVICE_RULES[:-1], 2)
        )
        made["Resources"]["Devices"] = [request]
    if rng.random() < 0.1:
        made.update(Driver="raw_exec", Constraints=some(rng, RULES, 1))
    if may_prefer and rng.random() < 0.1:
        made["Affinities"] = weighted(rng, RULES, 1)
    if name != "main":
        hook = rng.choice(["prestart", "prestart", "poststart", "poststop"])
        made["Lifecycle"] = {"Hook": hook, "Sidecar": hook != "poststop" and rng.random() < 0.5}
    return made


def make_spread(rng, attribute, values):
    shares = rng.choice([[], [], [50], [70, 30], [20, 20], [100, 0]])
    targets = [{"Value": v, "Percent": p} for v, p in zip(rng.sample(values, 2), shares)]
    return {"Attribute": attribute, "Weight": rng.choice([20, 50, 100]), "SpreadTarget": targets}


def make_job(rng, name, pool):
    kind = rng.choice(["service"] * 4 + ["batch"] * 2 + ["system", "sysbatch"])
    counted = kind in ("service", "batch")
    tasks = [make_task(rng, task, counted) for task in ["main", *some(rng, ["a", "b"], 2)]]
    group = nomad.group(count=rng.randint(1, 7) if counted else 1, Tasks=tasks)
    group["EphemeralDisk"] = {"SizeMB": rng.choice([300, 300, 40000])}
    job = nomad.job(
        name, group, Type=kind, NodePool=pool, Priority=rng.choice([10, 20, 45, 55, 90])
    )
    job["Datacenters"] = rng.choice([["*"], ["*"], ["dc-*"], ["dc-1", "e*e"]])
    for holder in job, group:
        holder["Constraints"] = some(rng, RULES, 1) if rng.random() < 0.5 else []
        if counted and rng.random() < 0.15:
            distinct = rule("", "distinct_hosts"), rule("${meta.rack}", "distinct_property", "2")
            holder["Constraints"].append(rng.choice(distinct))
        if counted and rng.random() < 0.4:
            holder["Affinities"] = weighted(rng, RULES, 2)
    if counted and rng.random() < 0.3:
        job["Spreads"] = [make_spread(rng, "${node.datacenter}", ["dc-1", "dc-2", "edge"])]
    if counted and rng.random() < 0.4:
        group["Spreads"] = [make_spread(rng, "${meta.rack}", ["r0", "r1", "r2"])]
    if rng.random() < 0.3:
        group["Networks"] = nomad.ports(*some(rng, [80, 443, 22], 1), dynamic=rng.randint(0, 2))
    if rng.random() < 0.1:
        group["Volumes"] = {
            "v": {"Name": "v", "Type": "host", "Source": "data", "ReadOnly": rng.random() < 0.5}
        }
    return job
