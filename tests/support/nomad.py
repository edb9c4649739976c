"""Builds Nomad's objects for the tests, in the forms that Nomad's API prints."""

import copy
import itertools

import support

DATA = support.DATA / "nomad"
SERIAL = itertools.count(1)
SECOND = 10**9
HOUR = 3600 * SECOND


def new_id():
    return f"{next(SERIAL):08x}-0000-4000-8000-000000000000"


def node(name, speeds=(3500,) * 4, memory=32000, meta=None, resources=None, **fields):
    """Returns a ready node. `speeds` has the speed of each core in MHz."""
    address = {"Alias": "default", "Address": "192.0.2.1", "Family": "ipv4"}
    cores = [{"ID": i, "Grade": True, "BaseSpeed": speed} for i, speed in enumerate(speeds)]
    return {
        "ID": new_id(),
        "Name": name,
        "Datacenter": "dc-1",
        "NodePool": "default",
        "Status": "ready",
        "Attributes": {"kernel.name": "linux", "nomad.version": "1.11.3"},
        "Meta": meta or {},
        "Drivers": {"exec": {"Detected": True, "Healthy": True}},
        "NodeResources": {
            "Processors": {"Topology": {"Cores": cores}},
            "Memory": {"MemoryMB": memory},
            "Disk": {"DiskMB": 102400},
            "Networks": [{"Mode": "host", "Device": "eth0", "IP": "192.0.2.1", "MBits": 1000}],
            "NodeNetworks": [{"Mode": "host", "Device": "eth0", "Addresses": [address]}],
            **(resources or {}),
        },
        "ReservedResources": {
            "Cpu": {"CpuShares": 100},
            "Memory": {"MemoryMB": 256},
            "Disk": {"DiskMB": 4096},
            "Networks": {"ReservedHostPorts": "22"},
        },
        **fields,
    }


def devices(model, count, vendor="nvidia", **attributes):
    instances = [{"ID": f"{model}-{i}", "Healthy": True} for i in range(count)]
    group = {"Vendor": vendor, "Type": "gpu", "Name": model, "Instances": instances}
    return {**group, "Attributes": attributes}


def task(name="main", cpu=1000, memory=1000, resources=None, **fields):
    size = {"CPU": cpu, "MemoryMB": memory, **(resources or {})}
    config = {"command": "/bin/date"}
    return {"Name": name, "Driver": "exec", "Config": config, "Resources": size, **fields}


def group(name="web", count=1, cpu=1000, memory=1000, resources=None, **fields):
    return {"Name": name, "Count": count, "Tasks": [task("main", cpu, memory, resources)], **fields}


def job(name, *groups, **fields):
    return {"ID": name, "Name": name, "TaskGroups": list(groups) or [group()], **fields}


def rule(left, operator="=", right="", **fields):
    """Returns a constraint, or an affinity if it is given a Weight."""
    return {"LTarget": left, "Operand": operator, "RTarget": right, **fields}


def ports(*static, dynamic=0, **fields):
    """Returns the `Networks` of a group, with these static ports and some dynamic ports."""
    fixed = [{"Label": f"s{value}", "Value": value, **fields} for value in static]
    free = [{"Label": f"d{i}", **fields} for i in range(dynamic)]
    return [{"ReservedPorts": fixed, "DynamicPorts": free}]


def config(algorithm="binpack", preempts=True):
    """Returns a scheduler configuration. System jobs may preempt even if `preempts` is false."""
    kinds = "System", "SysBatch", "Service", "Batch"
    preemption = {f"{kind}SchedulerEnabled": preempts or kind == "System" for kind in kinds}
    return {"SchedulerAlgorithm": algorithm, "PreemptionConfig": preemption}


def allocation(of_job, index, on_node, group_name=None, cores=None, **fields):
    """Returns an allocation as Nomad's scheduler would write it.

    `cores` is the `Cpu` field for the tasks that reserve whole cores.
    """
    spec = next(g for g in of_job["TaskGroups"] if group_name in (None, g["Name"]))
    address = on_node["NodeResources"]["NodeNetworks"][0]["Addresses"][0]["Address"]
    network = (spec.get("Networks") or [{}])[0]
    values = [port["Value"] for port in network.get("ReservedPorts", [])]
    values += [20000 + index for _ in network.get("DynamicPorts", [])]
    tasks = {}
    for each in spec["Tasks"]:
        size = each["Resources"]
        cpu = cores if size.get("Cores") else {"CpuShares": size["CPU"]}
        tasks[each["Name"]] = {"Cpu": cpu, "Memory": {"MemoryMB": size["MemoryMB"]}}
        for request in size.get("Devices", []):
            held = on_node["NodeResources"]["Devices"][0]
            ids = [unit["ID"] for unit in held["Instances"][index:][: request["Count"]]]
            tasks[each["Name"]]["Devices"] = [{**held, "DeviceIDs": ids}]
    shared = {
        "DiskMB": spec.get("EphemeralDisk", {}).get("SizeMB", 300),
        "Ports": [{"Value": value, "HostIP": address} for value in values],
    }
    lifecycles = {each["Name"]: each.get("Lifecycle") for each in spec["Tasks"]}
    return {
        "ID": new_id(),
        "Name": f"{of_job['ID']}.{spec['Name']}[{index}]",
        "JobID": of_job["ID"],
        "Job": of_job,
        "TaskGroup": spec["Name"],
        "NodeID": on_node["ID"],
        "DesiredStatus": "run",
        "ClientStatus": "running",
        "AllocatedResources": {"Tasks": tasks, "TaskLifecycles": lifecycles, "Shared": shared},
        **fields,
    }


def deployment(of_job, status, **group_fields):
    return {
        "ID": new_id(),
        "JobID": of_job["ID"],
        "JobSpecModifyIndex": of_job["JobModifyIndex"],
        "Status": status,
        "TaskGroups": {each["Name"]: group_fields for each in of_job["TaskGroups"]},
    }


def pruned(value):
    """Returns the value without the map entries that Go would print as zero values."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, item in value.items() if (kept := pruned(item))}


def failures(result):
    """Returns the placement metrics of each group that failed, by the group's short name."""
    return comparable(
        {entry["group"].rsplit(".", 1)[1]: entry["metrics"] for entry in result["failed"]}
    )


def comparable(failed):
    """Returns Nomad's FailedTGAllocs with only the counts, which stowplan must reproduce."""
    omitted = "AllocationTime", "NodePool", "ScoreMetaData", "Scores"
    return {
        name: pruned({k: v for k, v in metrics.items() if k not in omitted})
        for name, metrics in (failed or {}).items()
    }


class Case(support.Case):
    """Base class for questions about a Nomad cluster."""

    def inputs(self, nodes, *proposals, allocations=(), jobs=(), settings=None, deployments=()):
        state = {"Allocs": list(allocations), "Jobs": list(jobs), "Nodes": nodes}
        state["Deployments"] = list(deployments)
        flags = ["-c", self.save("state.json", state)]
        flags += ["-c", self.save("config.json", settings or config(preempts=False))]
        for i, proposal in enumerate(proposals):
            flags += ["-f", self.save(f"job-{i}.json", {"Job": proposal})]
        return flags

    def place(self, nodes, *proposals, flags=(), **state):
        return support.answer("place", *self.inputs(nodes, *proposals, **state), *flags)

    def why(self, name, nodes, *proposals, **state):
        return support.answer("why", name, *self.inputs(nodes, *proposals, **state))

    def assert_scores(self, explanation, scores, preempts=False):
        """Asserts that a `why` answer has the expected scores.

        `scores` maps each node to its final score and its terms, as Nomad's metrics print them.
        """
        rows = {row["node"]: row for row in explanation["nodes"]}
        for name, expected in scores.items():
            row = rows[name]["preemption"] if preempts else rows[name]
            self.assertIn("score", row, (name, row))
            ours = {"final": row["score"], **row["scores"]}
            for term in {*expected, *ours} - {"node"}:
                value = expected.get(term, 0)
                delta = 1e-11 * max(1, abs(value))
                self.assertAlmostEqual(ours.get(term, 0), value, delta=delta, msg=(row, expected))


def release(of_job, name="2", **fields):
    """Returns a copy of the job with a new environment, so that its allocations are replaced."""
    changed = copy.deepcopy(of_job)
    changed["TaskGroups"][0]["Tasks"][0]["Env"] = {"RELEASE": name}
    changed["TaskGroups"][0].update(fields)
    return changed
