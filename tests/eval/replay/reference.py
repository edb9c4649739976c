"""Holds slow and simple reference implementations of the policies of `stowplan replay`.

They are written from the published rules alone. `waits_on_a_pool` simulates batch jobs over time,
and `fill` packs pods onto GPU nodes.
"""

import math
from collections import Counter, namedtuple

Job = namedtuple("Job", "submit run width limit user")
Pod = namedtuple("Pod", "cpu memory gpus milli models")


def order_of(policy, waiting, now, longest, log_usage):
    """Returns the waiting jobs in scheduling order, each with the time until which others may pass
    it.

    `longest` is the longest time limit seen so far. `log_usage` has, for each user, the average
    logarithm of run time over time limit.
    """
    if policy != "pack":
        return [(job, now) for job in waiting]
    aged = [job for job in waiting if now - job[1].submit > 0.8 * longest]
    others = [job for job in waiting if job not in aged]
    others.sort(key=lambda job: int(1000 * job[1].limit * math.exp(log_usage[job[1].user])))
    return [(job, job[1].submit + int(1.4 * longest)) for job in aged] + [(j, now) for j in others]


def schedule_round(policy, ordered, running, processors, now):
    """Returns the jobs that start in one scheduling round. `running` maps jobs to start times."""
    started, reservation = [], None
    for entry, due in ordered:
        job = entry[1]
        busy = {**running, **{other: now for other in started}}

        def free_at(time):
            return processors - sum(j.width for (_, j), at in busy.items() if at + j.limit > time)

        fits = job.width <= processors - sum(j.width for _, j in busy)
        if fits and reservation and now + job.limit > reservation[0]:
            fits = job.width + reservation[1] <= free_at(reservation[0])
        if fits:
            started.append(entry)
        elif policy == "fcfs":
            break
        elif not reservation:
            ends = sorted(at + j.limit for (_, j), at in busy.items())
            reservation = (
                max(due, next(end for end in ends if free_at(end) >= job.width)),
                job.width,
            )
    return started


def waits_on_a_pool(policy, jobs, processors):
    """Returns how long each job waits on a single pool of processors."""
    future_jobs, waiting, running, waits = list(enumerate(jobs)), [], {}, {}
    longest, log_usage = 0, Counter()
    while future_jobs or running:
        ends = {entry: at + entry[1].run for entry, at in running.items()}
        now = min([*ends.values(), *(job.submit for _, job in future_jobs[:1])])
        for entry in sorted(entry for entry, end in ends.items() if end == now):
            job = entry[1]
            used = math.log(min(max(job.run, 10) / job.limit, 1))
            log_usage[job.user] += (used - log_usage[job.user]) / 2
            del running[entry]
        while future_jobs and future_jobs[0][1].submit == now:
            waiting.append(future_jobs.pop(0))
            longest = max(longest, waiting[-1][1].limit)
        while started := schedule_round(
            policy, order_of(policy, waiting, now, longest, log_usage), running, processors, now
        ):
            for entry in started:
                waiting.remove(entry)
                running[entry], waits[entry[0]] = now, now - entry[1].submit
    return [waits[index] for index in range(len(jobs))]


def typical_sizes(pods):
    """Returns the most common pod sizes, which together cover 95% of the pods, with their
    counts.
    """
    counts = Counter((pod.cpu, pod.gpus, pod.milli, pod.models) for pod in pods)
    kept = {}
    for kind, count in sorted(counts.items(), key=lambda item: (-item[1], -item[0][0])):
        if sum(kept.values()) < 0.95 * len(pods):
            kept[kind] = count
    return kept


def fragments(kinds, node):
    """Returns FGD's fragmentation: the free GPU capacity of a node that a typical pod cannot
    use.
    """
    unusable = 0
    for (cpu, gpus, milli, models), count in kinds.items():
        large_enough = [left for left in node["left"] if left >= milli]
        runs = gpus and cpu <= node["cpu"] and len(large_enough) >= gpus
        runs = runs and (not models or node["model"] in models)
        unusable += count * (sum(node["left"]) - (sum(large_enough) if runs else 0))
    return unusable / sum(kinds.values())


def placements_on(node, pod):
    """Yields each way to place the pod on the node's GPUs.

    A way is the node as it would be afterwards, and what was free on the chosen GPUs.
    """
    large_enough = [index for index, left in enumerate(node["left"]) if left >= pod.milli]
    fits = pod.cpu <= node["cpu"] and pod.memory <= node["memory"] and len(large_enough) >= pod.gpus
    if not fits or (pod.models and node["model"] not in pod.models):
        return
    for chosen in (
        [[index] for index in large_enough] if 0 < pod.milli < 1000 else [large_enough[: pod.gpus]]
    ):
        left = [left - pod.milli * (index in chosen) for index, left in enumerate(node["left"])]
        rest = {"cpu": node["cpu"] - pod.cpu, "memory": node["memory"] - pod.memory, "left": left}
        yield {**node, **rest}, sum(node["left"][index] for index in chosen)


def fill(policy, nodes, pods, arrivals):
    """Returns the percentages of GPU capacity that have arrived and are allocated, after each
    pod.
    """
    kinds, nodes, samples = typical_sizes(pods), list(nodes), []
    capacity = sum(sum(node["left"]) for node in nodes)
    most_cpu, most_milli = max(n["cpu"] for n in nodes), max(sum(n["left"]) for n in nodes)
    arrived = allocated = 0

    def score_of(before, after, device):
        if policy == "fgd":
            saved = fragments(kinds, before) - fragments(kinds, after)
            return math.floor(100 / (1 + math.exp(-saved / 1000))), 0
        left = 1 - after["cpu"] / (2 * most_cpu) - sum(after["left"]) / (2 * most_milli)
        return math.floor(100 * left), -device

    for pod in (pods[index] for index in arrivals):
        options = [
            (score, -rank, tightness, after)
            for rank, node in enumerate(nodes)
            for after, device in placements_on(node, pod)
            for score, tightness in [score_of(node, after, device)]
        ]
        arrived += pod.gpus * pod.milli
        if options:
            _, rank, _, after = max(options, key=lambda option: option[:3])
            nodes[-rank] = after
            allocated += pod.gpus * pod.milli
        samples.append((100 * arrived / capacity, 100 * allocated / capacity))
    return samples
