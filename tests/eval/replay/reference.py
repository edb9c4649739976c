"""The slow, obvious twins of `stowplan replay`, written from the published rules alone."""

import math
from collections import Counter, namedtuple

Job = namedtuple("Job", "submit run width limit user")
Pod = namedtuple("Pod", "cpu memory gpus milli models")


def order_of(policy, waiting, now, longest, habits):
    """Each job with the time until which others may pass it."""
    if policy != "pack":
        return [(job, now) for job in waiting]
    aged = [job for job in waiting if now - job[1].submit > 0.8 * longest]
    others = [job for job in waiting if job not in aged]
    others.sort(key=lambda job: int(1000 * job[1].limit * math.exp(habits[job[1].user])))
    return [(job, job[1].submit + int(1.4 * longest)) for job in aged] + [(j, now) for j in others]


def take_turns(policy, ordered, running, processors, now):
    """The jobs that start in one round. `running` has each one's start."""
    started, booking = [], None
    for entry, due in ordered:
        job = entry[1]
        busy = {**running, **{other: now for other in started}}

        def free_at(time):
            return processors - sum(j.width for (_, j), at in busy.items() if at + j.limit > time)

        fits = job.width <= processors - sum(j.width for _, j in busy)
        if fits and booking and now + job.limit > booking[0]:
            fits = job.width + booking[1] <= free_at(booking[0])
        if fits:
            started.append(entry)
        elif policy == "fcfs":
            break
        elif not booking:
            ends = sorted(at + j.limit for (_, j), at in busy.items())
            booking = max(due, next(end for end in ends if free_at(end) >= job.width)), job.width
    return started


def waits_on_a_pool(policy, jobs, processors):
    coming, waiting, running, waits = list(enumerate(jobs)), [], {}, {}
    longest, habits = 0, Counter()
    while coming or running:
        ends = {entry: at + entry[1].run for entry, at in running.items()}
        now = min([*ends.values(), *(job.submit for _, job in coming[:1])])
        for entry in sorted(entry for entry, end in ends.items() if end == now):
            job = entry[1]
            used = math.log(min(max(job.run, 10) / job.limit, 1))
            habits[job.user] += (used - habits[job.user]) / 2
            del running[entry]
        while coming and coming[0][1].submit == now:
            waiting.append(coming.pop(0))
            longest = max(longest, waiting[-1][1].limit)
        while started := take_turns(
            policy, order_of(policy, waiting, now, longest, habits), running, processors, now
        ):
            for entry in started:
                waiting.remove(entry)
                running[entry], waits[entry[0]] = now, now - entry[1].submit
    return [waits[index] for index in range(len(jobs))]


def typical(pods):
    counts = Counter((pod.cpu, pod.gpus, pod.milli, pod.models) for pod in pods)
    kept = {}
    for kind, count in sorted(counts.items(), key=lambda item: (-item[1], -item[0][0])):
        if sum(kept.values()) < 0.95 * len(pods):
            kept[kind] = count
    return kept


def fragments(kinds, node):
    unusable = 0
    for (cpu, gpus, milli, models), count in kinds.items():
        roomy = [left for left in node["left"] if left >= milli]
        runs = gpus and cpu <= node["cpu"] and len(roomy) >= gpus
        runs = runs and (not models or node["model"] in models)
        unusable += count * (sum(node["left"]) - (sum(roomy) if runs else 0))
    return unusable / sum(kinds.values())


def ways_onto(node, pod):
    """The node as it would be, for each device or set of whole devices that could serve."""
    roomy = [index for index, left in enumerate(node["left"]) if left >= pod.milli]
    fits = pod.cpu <= node["cpu"] and pod.memory <= node["memory"] and len(roomy) >= pod.gpus
    if not fits or (pod.models and node["model"] not in pod.models):
        return
    for chosen in [[index] for index in roomy] if 0 < pod.milli < 1000 else [roomy[: pod.gpus]]:
        left = [left - pod.milli * (index in chosen) for index, left in enumerate(node["left"])]
        rest = {"cpu": node["cpu"] - pod.cpu, "memory": node["memory"] - pod.memory, "left": left}
        yield {**node, **rest}, sum(node["left"][index] for index in chosen)


def fill(policy, nodes, pods, arrivals):
    """The percentage allocated after each arrival, with the percentage that has arrived."""
    kinds, nodes, notes = typical(pods), list(nodes), []
    capacity = sum(sum(node["left"]) for node in nodes)
    most_cpu, most_milli = max(n["cpu"] for n in nodes), max(sum(n["left"]) for n in nodes)
    arrived = allocated = 0

    def merit(before, after, device):
        if policy == "fgd":
            saved = fragments(kinds, before) - fragments(kinds, after)
            return math.floor(100 / (1 + math.exp(-saved / 1000))), 0
        left = 1 - after["cpu"] / (2 * most_cpu) - sum(after["left"]) / (2 * most_milli)
        return math.floor(100 * left), -device

    for pod in (pods[index] for index in arrivals):
        options = [
            (score, -rank, tightness, after)
            for rank, node in enumerate(nodes)
            for after, device in ways_onto(node, pod)
            for score, tightness in [merit(node, after, device)]
        ]
        arrived += pod.gpus * pod.milli
        if options:
            _, rank, _, after = max(options, key=lambda option: option[:3])
            nodes[-rank] = after
            allocated += pod.gpus * pod.milli
        notes.append((100 * arrived / capacity, 100 * allocated / capacity))
    return notes
