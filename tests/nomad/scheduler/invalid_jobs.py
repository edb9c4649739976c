"""Lists jobs that Nomad's server refuses, and similar jobs that it accepts.

Each refused job comes with a part of stowplan's message about it.
"""

from support.nomad import SECOND, group, job, task

PERIODIC = {"Periodic": {"Spec": "0 0 1 1 *", "SpecType": "cron"}}
PER_ALLOC = {"v": {"Name": "v", "Type": "host", "Source": "v", "PerAlloc": True}}
# This is how `nomad job inspect` prints a job that has no update block.
NO_UPDATE = {
    **dict.fromkeys(["Stagger", "MaxParallel", "Canary"], 0),
    **dict.fromkeys(["MinHealthyTime", "HealthyDeadline", "ProgressDeadline"], 0),
    "HealthCheck": "",
}
LIMITED = {"Unlimited": False, "Attempts": 2, "DelayFunction": "constant", "Delay": 10 * SECOND}


def service(**fields):
    return job("j", group(**fields))


def batch(**fields):
    return job("j", Type="batch", **fields)


def system(**fields):
    return job("j", group(**fields), Type="system")


REFUSED = {
    "has a space": job("a b"),
    "more than one leader": service(Tasks=[task("a", Leader=True), task("b", Leader=True)]),
    "has an update block": batch(Update={"MaxParallel": 2}),
    "but no canary": service(Update={"AutoPromote": True}),
    "both canaries and a per_alloc": service(Update={"Canary": 1}, Volumes=PER_ALLOC),
    "cannot have a per_alloc": system(Volumes=PER_ALLOC),
    "min_healthy_time below": service(Update={"HealthyDeadline": 10 * SECOND}),
    "below its progress_deadline": service(Update={"HealthyDeadline": 600 * SECOND}),
    "has a migrate block": batch(Migrate={"MaxParallel": 1}),
    "min_healthy_time above": service(Migrate={"HealthyDeadline": 9 * SECOND}),
    "has a reschedule block": system(ReschedulePolicy={"Attempts": 0}),
    "needs unlimited = false": service(ReschedulePolicy={"Attempts": 1, "Interval": 99 * SECOND}),
    "delay below 5s": service(ReschedulePolicy={"Delay": 4 * SECOND}),
    "max_delay below": service(ReschedulePolicy={"MaxDelay": 20 * SECOND}),
    "interval below 15s": service(ReschedulePolicy=LIMITED),
    "too short for its attempts": service(ReschedulePolicy={**LIMITED, "Interval": 19 * SECOND}),
    "both lost_after and": service(Disconnect={"LostAfter": SECOND, "StopOnClientAfter": SECOND}),
    "has stop_on_client_after": system(Disconnect={"StopOnClientAfter": SECOND}),
}

ACCEPTED = [
    batch(Dispatched=True),
    batch(Update=NO_UPDATE),
    service(Update={"AutoPromote": True, "Canary": 1}),
    service(Update={"HealthyDeadline": 600 * SECOND, "ProgressDeadline": 0}),
    service(Migrate={"HealthyDeadline": 10 * SECOND}),
    service(ReschedulePolicy={"Unlimited": False, "Attempts": 0, "Delay": 0}),
    service(ReschedulePolicy={**LIMITED, "Interval": 20 * SECOND}),
    service(MaxClientDisconnect=SECOND, StopAfterClientDisconnect=SECOND),
    system(Disconnect={"LostAfter": SECOND}, Update={"MaxParallel": 2}),
]

REFUSED_CHANGES = [
    ("its type", service(), batch()),
    ("whether it is periodic", batch(), batch(**PERIODIC)),
    ("whether it is periodic", batch(**PERIODIC), batch()),
    ("whether it is parameterized", batch(), batch(ParameterizedJob={})),
    ("whether it is parameterized", batch(ParameterizedJob={}), batch()),
]
