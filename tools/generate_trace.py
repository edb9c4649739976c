#!/usr/bin/env python3
"""Writes a synthetic trace for `stowplan replay`. The same arguments give the same bytes.

  gpu    Writes nodes.csv and pods.csv, for --fill. The seed chooses the cluster's CPU-to-GPU
         ratios, the GPU fractions, and the mix of small, large, CPU-only and model-specific pods.
  batch  Writes log.swf, where users submit in daytime bursts and overestimate their run times.
  racks  Writes nodes.csv and jobs.csv, for training jobs on racks of 8-GPU nodes. Most jobs are
         small and short, but gangs of several nodes use most of the GPU time.
"""

import argparse
import math
import random
from pathlib import Path
from typing import NamedTuple

FRACTIONS = [
    [250, 500, 750],
    [100, 200, 300, 400, 500, 600, 700, 800, 900],
    [125, 250, 375, 500, 625],
    [140, 280, 430, 570],
    [330, 500, 660],
]
LIMITS = [60, 300, 600, 900, 1800, 3600, 7200, 14400, 28800, 43200, 86400, 172800]
DAY = 86400
GPU_COUNT_WEIGHTS = [45, 10, 10, 15, 8, 6, 3.5, 1.8, 0.7]  # for 1, 2, 4 and so on, up to 256
RACK_NODES = 128


class Machine(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpus: int
    model: str


class Size(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpus: int
    gpu_milli: int
    models: str


class TrainingJob(NamedTuple):
    run: int
    limit: int
    nodes: int
    gpu: int
    require: str
    prefer: str


def draw_machines(rng: random.Random, gpus: int) -> list[Machine]:
    cores, gib = rng.choice([4, 6, 8, 12, 16, 24, 32]), rng.choice([3, 4, 6, 8])
    kinds = []
    for model, count in zip("ABCD", [8] + rng.choices([1, 2, 4, 8], k=rng.randint(1, 3))):
        own = round(count * cores * rng.uniform(0.7, 1.5))
        kinds.append(Machine(own * 1000, own * gib * 1024, count, model))
    weights = [rng.uniform(1, 3) / kind.gpus for kind in kinds]
    machines: list[Machine] = []
    while gpus > 0:
        machines += rng.choices(kinds, weights)
        gpus -= machines[-1].gpus
    return machines


def draw_sizes(rng: random.Random, machines: list[Machine]) -> tuple[list[Size], list[float]]:
    """Returns pod sizes, each of which fits some machine, and their weights.

    Together they request 50 to 90% of the cluster's CPU for each GPU.
    """
    cpu_per_gpu = sum(m.cpu_milli for m in machines) / sum(m.gpus for m in machines)
    large = next(m for m in machines if m.gpus == 8)
    models = sorted({m.model for m in machines})
    fractions = rng.choice(FRACTIONS + [[rng.randrange(50, 950, 10) for _ in range(12)]] * 2)
    cpu_demand, bound = rng.uniform(0.5, 0.8), rng.choice([0, 0, 0.2])
    classes = [
        ([(1, milli) for milli in fractions], 24, rng.uniform(0.15, 0.8)),
        ([(1, 1000)], 12, rng.uniform(0.15, 0.6)),
        ([(2, 1000), (4, 1000), (8, 1000)], 6, rng.choice([0.01, 0.03, 0.1])),
        ([(0, 0)], 5, rng.choice([0, 0.05, 0.12])),
    ]
    sizes, weights = [], []
    for asks, count, share in classes:
        own = [rng.expovariate(1) for _ in range(count)]
        for weight in own:
            gpus, milli = rng.choice(asks)
            devices = gpus * milli / 1000 or 0.6
            cpu = min(devices * cpu_per_gpu * cpu_demand * rng.uniform(0.3, 1.7), large.cpu_milli)
            memory = min(cpu / large.cpu_milli * rng.uniform(0.4, 1.3), 1) * large.memory_mib
            model = rng.choice(models) if gpus == 1 and rng.random() < bound else ""
            sizes.append(Size(int(cpu // 100 * 100), int(memory // 64 * 64), gpus, milli, model))
            weights.append(share * weight / sum(own))
    return sizes, weights


def write_gpu(folder: Path, seed: int, gpus: int) -> None:
    rng = random.Random(seed)
    machines = draw_machines(rng, gpus)
    sizes, weights = draw_sizes(rng, machines)
    lines = ["name,cpu_milli,memory_mib,gpu,model"]
    lines += [f"n{i}," + ",".join(map(str, machine)) for i, machine in enumerate(machines)]
    (folder / "nodes.csv").write_text("\n".join(lines) + "\n")
    lines, left = ["name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec"], gpus * 1000
    while left > 0:
        size = rng.choices(sizes, weights)[0]
        lines.append(f"p{len(lines)}," + ",".join(map(str, size)))
        left -= size.gpus * size.gpu_milli
    (folder / "pods.csv").write_text("\n".join(lines) + "\n")


def draw_burst(rng: random.Random, processors: int) -> list[tuple[int, int, int]]:
    """Returns the run time, processors and time limit of each job in one user's burst."""
    width = min(2 ** int(rng.triangular(0, math.log2(processors) + 1, 0)), processors)
    limit, use = LIMITS[int(rng.triangular(0, len(LIMITS), 6))], rng.betavariate(0.8, 1)
    fails = rng.choice([0.03, 0.03, 0.5])
    jobs = []
    for _ in range(min(1 + int(rng.expovariate(0.4)), 1 + processors * DAY // 4 // width // limit)):
        run = rng.expovariate(1 / 40) if rng.random() < fails else limit * rng.gauss(use, use / 4)
        jobs.append((min(max(int(run), 1), limit), width, limit))
    return jobs


def write_batch(folder: Path, seed: int, count: int) -> None:
    rng = random.Random(seed)
    processors, load = rng.choice([64, 128, 256]), rng.uniform(0.6, 0.75)
    bursts: list[list[tuple[int, int, int]]] = []
    while count > 0:
        bursts.append(draw_burst(rng, processors)[:count])
        count -= len(bursts[-1])
    work = sum(run * width for burst in bursts for run, width, _ in burst)
    days = math.ceil(work / processors / load / DAY)
    jobs = []
    for burst in bursts:
        user, at = int(rng.paretovariate(0.5)) % 100, rng.randrange(days) * DAY
        at += int(rng.gauss(14, 4.5) * 3600) % DAY
        for job in burst:
            jobs.append((at, *job, user))
            at += int(rng.expovariate(1 / 900))
    lines = [f"; MaxProcs: {processors}"]
    for number, (at, run, width, limit, user) in enumerate(sorted(jobs), 1):
        lines.append(
            f"{number} {at} -1 {run} {width} -1 -1 {width} {limit} -1 1 {user}" + " -1" * 6
        )
    (folder / "log.swf").write_text("\n".join(lines) + "\n")


def draw_training_job(rng: random.Random, rack: int, block: int, strict: float) -> TrainingJob:
    gpus = rng.choices([2**i for i in range(len(GPU_COUNT_WEIGHTS))], GPU_COUNT_WEIGHTS)[0]
    nodes = max(gpus // 8, 1)
    run = min(max(rng.lognormvariate(math.log(900 * gpus**0.4), 1.6), 10), LIMITS[-1])
    wanted = min(run * rng.uniform(1, 5), LIMITS[-1])
    limit = next(limit for limit in LIMITS if limit >= wanted)
    level = "rack" if nodes <= rack else "block" if nodes <= block else ""
    require, prefer = (level, "") if level and rng.random() < strict else ("", "rack")
    topology = (require, prefer) if nodes > 1 else ("", "")
    return TrainingJob(int(run), limit, nodes, min(gpus, 8), *topology)


def write_racks(folder: Path, seed: int, count: int) -> None:
    """The seed chooses the racks' size, the load, and the share of gangs that require a level."""
    rng = random.Random(seed)
    rack, load, strict = rng.choice([8, 16]), rng.uniform(0.75, 0.95), rng.uniform(0.25, 0.75)
    lines = ["name,cpu,memory,gpu,count,rack,block"]
    lines += [f"r{i:02},112,1Ti,8,{rack},r{i:02},b{i // 4}" for i in range(RACK_NODES // rack)]
    (folder / "nodes.csv").write_text("\n".join(lines) + "\n")
    jobs = [draw_training_job(rng, rack, 4 * rack, strict) for _ in range(count)]
    work = sum(job.run * job.nodes * job.gpu for job in jobs)
    gap, at = work / (8 * RACK_NODES * load) / count, 0.0
    lines = ["submit,cpu,memory,run,limit,count,gpu,require,prefer"]
    for job in jobs:
        at += rng.expovariate((1 + 0.4 * math.sin(2 * math.pi * at / DAY)) / gap)
        lines.append(f"{int(at)},{12 * job.gpu},{112 * job.gpu}Gi," + ",".join(map(str, job)))
    (folder / "jobs.csv").write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["gpu", "batch", "racks"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, help="GPUs (default: 2000), or jobs (default: 10000)")
    arguments = parser.parse_args()
    if arguments.size is not None and arguments.size < 100:
        parser.error("--size must be at least 100")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.kind == "gpu":
        write_gpu(arguments.folder, arguments.seed, arguments.size or 2000)
    elif arguments.kind == "racks":
        write_racks(arguments.folder, arguments.seed, arguments.size or 10000)
    else:
        write_batch(arguments.folder, arguments.seed, arguments.size or 10000)


if __name__ == "__main__":
    main()
