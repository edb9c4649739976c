"""Runs one small cluster on a real Nomad server, and simulates its clients and its operator.

Each cluster has its own namespace and node pool, so many can use one server in turn.
"""

import collections
import datetime
import time

from support.nomad import HOUR
from control_plane import wait_for

QUIET_SECONDS = 0.6  # the server unblocks evaluations without leaving a trace in its state
DRAINER_SECONDS = 2.5  # the drainer batches its changes for a second
SOON = datetime.timedelta(seconds=30)


def runs(allocation):
    return (allocation["DesiredStatus"], allocation["ClientStatus"]) == ("run", "running")


def is_due(evaluation):
    """Returns whether an evaluation is pending and will run soon."""
    if evaluation["Status"] != "pending" or evaluation["TriggeredBy"] == "failed-follow-up":
        return False
    due = datetime.datetime.fromisoformat(
        (evaluation.get("WaitUntil") or "0001-01-01T00:00:00")[:19]
    )
    return due < datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None) + SOON


class Cluster:
    def __init__(self, server, name, nodes):
        self.server, self.name = server, name
        self.nodes = {node["Name"]: node["ID"] for node in nodes}
        self.dead = set()  # the IDs of the nodes whose clients are silent
        self.unpromoted = set()  # the jobs whose canaries nobody promotes
        server.send("POST", f"/v1/namespace/{name}", {"Name": name})
        server.register(nodes)

    def get(self, path):
        return self.server.get(f"/v1/{path}?namespace={self.name}")

    def post(self, path, **body):
        return self.server.send("POST", f"/v1/{path}?namespace={self.name}", body)

    def allocations(self, job_id=None):
        return [a for a in self.get("allocations") if job_id in (None, a["JobID"])]

    def report(self, allocations, status, healthy=None):
        health = {} if healthy is None else {"DeploymentStatus": {"Healthy": healthy}}
        self.server.report(allocations, status, **health)

    def act_as_clients(self, allocations):
        """Reports new allocations as healthy and stopped ones as complete. Returns whether any
        were.
        """
        reports = collections.defaultdict(list)
        for each in allocations:
            if each["NodeID"] in self.dead or each["ClientStatus"] not in ("pending", "running"):
                continue
            if each["DesiredStatus"] != "run":
                reports["complete", None].append(each)
            elif (each["DeploymentStatus"] or {}).get("Healthy") is None:
                reports["running", True].append(each)
        for (status, healthy), some in reports.items():
            self.report(some, status, healthy)
        return bool(reports)

    def promote_canaries(self, deployments):
        for deployment in deployments:
            waiting = [
                group
                for group in deployment["TaskGroups"].values()
                if group["DesiredCanaries"] and not group["Promoted"]
            ]
            if (
                waiting
                and deployment["Status"] == "running"
                and deployment["JobID"] not in self.unpromoted
                and all(group["HealthyAllocs"] >= group["DesiredCanaries"] for group in waiting)
            ):
                self.post(
                    f"deployment/promote/{deployment['ID']}",
                    DeploymentID=deployment["ID"],
                    All=True,
                )

    def settle(self, quiet=QUIET_SECONDS):
        """Acts as the clients until no evaluation is due and nothing has changed for `quiet`
        seconds.
        """
        last = {}

        def is_settled():
            allocations, evaluations = self.allocations(), self.get("evaluations")
            deployments = self.get("deployments")
            self.promote_canaries(deployments)
            index = max(
                (o["ModifyIndex"] for o in allocations + evaluations + deployments), default=0
            )
            is_busy = self.act_as_clients(allocations) or any(map(is_due, evaluations))
            if is_busy or index != last.get("index"):
                last.update(index=index, time=time.monotonic())
            return time.monotonic() - last["time"] >= quiet

        wait_for("the cluster to settle", is_settled, seconds=120, longest_pause=0.1)

    def retry_rejected_plans(self):
        """Retries the jobs whose plans were rejected too often, and returns whether there were any.

        Nomad's leader does this by itself, but only once a minute.
        """
        jobs = {
            each["JobID"]
            for each in self.get("evaluations")
            if (each["Status"], each["TriggeredBy"]) == ("blocked", "max-plan-attempts")
        }
        for job_id in jobs:
            self.post(f"job/{job_id}/evaluate", JobID=job_id)
        return bool(jobs)

    def submit(self, job):
        if evaluation := self.post("jobs", Job=job)["EvalID"]:
            self.server.settle(evaluation)

    def deployment(self, job_id):
        """Returns the job's running deployment, or None."""
        newest = self.get(f"job/{job_id}/deployment")
        return newest if newest and newest["Status"] == "running" else None

    def lose(self, names, purge=False):
        """Marks the nodes as down or disconnected, as the leader does when heartbeats stop."""
        statuses = {}
        for node in (self.nodes[name] for name in names):
            may_return = any(
                allocation["DesiredStatus"] == "run"
                and group["Name"] == allocation["TaskGroup"]
                and (group["Disconnect"] or {}).get("LostAfter")
                for allocation in self.server.get(f"/v1/node/{node}/allocations")
                for group in allocation["Job"]["TaskGroups"]
            )
            statuses[node] = "disconnected" if may_return else "down"
        self.mark_ineligible(statuses)
        self.dead.update(statuses)
        for node, status in statuses.items():
            if purge:
                self.post(f"node/{node}/purge")
            else:
                body = {"NodeID": node, "AuthToken": node, "Status": status}
                self.server.call("rpc", "Node.UpdateStatus", [body])
        self.settle()

    def mark_ineligible(self, nodes):
        """Marks nodes ineligible, so that nodes which leave together get none of each other's
        work.
        """
        for node in nodes:
            self.post(f"node/{node}/eligibility", NodeID=node, Eligibility="ineligible")

    def drain(self, names):
        """Drains the nodes, and forces the deadline once no more allocations move."""
        nodes = [self.nodes[name] for name in names]
        self.mark_ineligible(nodes)
        for deadline in HOUR, -1:
            for node in nodes:
                if deadline == HOUR or self.get(f"node/{node}")["DrainStrategy"]:
                    self.post(f"node/{node}/drain", NodeID=node, DrainSpec={"Deadline": deadline})
            self.settle(DRAINER_SECONDS)

    def state(self):
        """Returns the cluster in the format of `nomad operator snapshot state`."""
        listed = {node["ID"] for node in self.get("nodes")}
        return {
            "Allocs": [self.get(f"allocation/{a['ID']}") for a in self.allocations()],
            "Deployments": self.get("deployments"),
            "Jobs": [self.get(f"job/{job['ID']}") for job in self.get("jobs")],
            "Nodes": [self.get(f"node/{node}") for node in self.nodes.values() if node in listed],
        }

    def remove_jobs(self):
        for job in self.get("jobs"):
            self.server.send("DELETE", f"/v1/job/{job['ID']}?purge=true&namespace={self.name}")
