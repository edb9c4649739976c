"""When a waiting job will start: known answers, and the promise against separate play-outs."""

import copy
import os
import random
import sys
from datetime import datetime

from support import Case, answer, first_seeds, kai, kueue, run
from support.batch import at, gang, network, queue, timestamp_at, within
from support.kube import node, owned_by, pod, pod_spec, with_metadata, workload

NOW = 1000


def second(timestamp):
    return timestamp and (datetime.fromisoformat(timestamp[:-1]) - datetime(2026, 1, 1)).seconds


def limited(seconds):
    limit = {"activeDeadlineSeconds": seconds} if seconds else {}
    return {"terminationGracePeriodSeconds": 0, **limit}


def runs(obj, on, since=NOW):
    obj["spec"]["nodeName"] = on
    obj["status"] = {"phase": "Running", "startTime": timestamp_at(since)}
    return at(since, obj)


def running(name, cpu, left, on="n", **more):
    """Returns a pod that started 100 seconds ago, and has `left` seconds to its deadline."""
    return runs(pod(name, str(cpu), **limited(left and left + 100), **more), on, NOW - 100)


def waiting(name, cpu, seconds=None, created=NOW, **more):
    return at(created, pod(name, str(cpu), **limited(seconds), **more))


def times(start):
    """Returns the start at the deadlines and the latest start, in seconds from now."""
    return tuple(start[key] and second(start[key]) - NOW for key in ("at_deadlines", "latest"))


def awaited(start):
    return [entry["job"].split("/")[1] for entry in start["waits_for"]]


class StartCase(Case):
    def start(self, task, cluster, proposal=None, flags=()):
        files = self.inputs(cluster, proposal)
        return answer("why", task, *files, "--now", timestamp_at(NOW), *flags)["start"]


class KnownAnswerTest(StartCase):
    def test_a_pod_waits_for_the_deadlines_on_one_node(self):
        cluster = [node("n"), node("m"), waiting("p", 4)]
        cluster += [running("a", 2, 50), running("b", 2, 300), running("c", 4, 400, "m")]
        start = self.start("p", cluster)
        self.assertEqual((times(start), awaited(start)), ((300, 300), ["b", "a"]))
        for form in ("table", "markdown", "html"):
            shown = run("why", "p", *self.inputs(cluster), "-o", form).stdout
            self.assertRegex(shown, r"It starts by `?2026-01-01T00:21:40Z`? \(in 5m\)")

    def test_the_latest_start_allows_for_a_job_that_ends_early(self):
        """If a ends early, the small pod takes its room, and keeps the large one waiting."""
        cluster = [node("n"), running("a", 2, 100), running("b", 2, 100)]
        cluster += [waiting("large", 4, created=NOW - 1), waiting("small", 2, 500)]
        self.assertEqual(times(self.start("large", cluster)), (100, 600))
        del cluster[-1]["spec"]["activeDeadlineSeconds"]
        start = self.start("large", cluster)
        self.assertEqual(times(start), (100, None))
        self.assertEqual(start["reason"], "default/small may start before it, and has no deadline")

    def test_a_rival_that_preempts_holds_its_room_while_its_victims_leave(self):
        victim = running("victim", 2, None)
        victim["spec"]["terminationGracePeriodSeconds"] = 3600
        cluster = [node("n"), victim, running("r", 2, 100, priority=100), waiting("p", 2)]
        self.assertEqual(
            times(self.start("p", cluster + [waiting("h", 4, 50, priority=9)]))[1], 3750
        )
        patient = waiting("h", 4, 50, priority=9, preemptionPolicy="Never")
        self.assertEqual(times(self.start("p", cluster + [patient]))[1], 150)

    def test_a_large_gang_is_not_promised_the_sum_of_all_small_jobs(self):
        nodes = [node(f"n{i}") for i in range(8)]
        full = [running(f"r{i}", 4, 100 + i, f"n{i}") for i in range(8)]
        small = [waiting(f"s{i}", 4, 1000, NOW - 1) for i in range(16)]
        large = [at(NOW, each) for each in gang("g", 8, "4")]
        at_deadlines, latest = times(self.start("g-0", nodes + full + small + large))
        self.assertEqual(at_deadlines, 2107)
        self.assertLess(latest, 4000)

    def test_each_kind_of_deadline_frees_the_room(self):
        def job(**spec):
            made = workload("Job", "j", template=pod_spec("4"), **spec)
            return {**made, "status": {"startTime": timestamp_at(NOW - 200)}}

        def custom(version, kind, name, spec, labels=None):
            metadata = {"name": name, "namespace": "default", "labels": labels or {}}
            status = {"startTime": timestamp_at(NOW - 200)}
            head = {"apiVersion": version, "kind": kind, "metadata": metadata}
            return {**head, "spec": spec, "status": status}

        def ray(**spec):
            origin = {"ray.io/originated-from-crd": "RayJob", "ray.io/originated-from-cr-name": "r"}
            made = custom("ray.io/v1", "RayJob", "r", {"activeDeadlineSeconds": 500, **spec})
            return [custom("ray.io/v1", "RayCluster", "j", {}, origin), made]

        policy = {"runPolicy": {"activeDeadlineSeconds": 500}}
        cases = {
            "a Job's": ([job(activeDeadlineSeconds=500)], None, 330),
            "a pod's that is not retried": ([job(backoffLimit=0)], 150, 80),
            "a pod's that is retried once": ([job(backoffLimit=1)], 150, 80 + 600 + 180),
            "a replica's": ([workload("ReplicaSet", "j", 1, pod_spec("4"))], 150, None),
            "Kubeflow's": ([custom("kubeflow.org/v1", "PyTorchJob", "j", policy)], None, 330),
            "Ray's": (ray(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=7), None, 337),
            "Ray's, with a cluster that stays": (ray(), None, None),
        }
        for name, (owners, seconds, expected) in cases.items():
            with self.subTest(name):
                limit = {"activeDeadlineSeconds": seconds} if seconds else {}
                member = runs(pod("x", "4", owner=("Job", "j"), **limit), "n", NOW - 100)
                reference = member["metadata"]["ownerReferences"][0]
                reference.update(kind=owners[0]["kind"], apiVersion=owners[0]["apiVersion"])
                start = self.start("p", [node("n"), *owners, member, waiting("p", 4)])
                self.assertEqual(times(start), (expected, expected))

    def test_a_job_whose_own_deadline_passes_first_is_told(self):
        proposal = workload("Job", "j", template=pod_spec("4"), activeDeadlineSeconds=100)
        start = self.start("j", [node("n"), running("a", 4, 300)], [proposal])
        self.assertEqual((times(start), second(start["expires"]) - NOW), ((300, 300), 130))

    def test_without_deadlines_it_names_few_jobs_that_must_end(self):
        cluster = [node("n"), node("m"), running("timed", 1, 50, "m"), running("big", 2, None, "m")]
        cluster += [running("last", 1, None, "m"), *(running(f"s{i}", 1, None) for i in range(4))]
        start = self.start("p", [*cluster, waiting("p", 3)])
        self.assertEqual((start["kind"], awaited(start)), ("endings", ["big"]))
        self.assertEqual(self.start("p", [*cluster, waiting("p", 5)])["kind"], "never")
        daemon = owned_by(running("agent", 2, None), "DaemonSet", "agent")
        self.assertEqual(self.start("p", [node("n"), daemon, waiting("p", 3)])["kind"], "never")
        self.assertIsNone(self.start("p", [node("n"), waiting("p", 3)]))

    def test_kueue_admits_by_quota_and_order(self):
        def cluster(strategy, seconds=200):
            first = kueue_job("first", 3, seconds, left=seconds)
            jobs = first + kueue_job("head", 4, 300, 1) + kueue_job("small", 1, 50, 2)
            queues = kueue.queue("q", 4, queueingStrategy=strategy)
            return [*kueue.ROOMY, kueue.flavor(), *queues, *jobs]

        self.assertEqual(times(self.start("small", cluster("StrictFIFO"))), (500, 500))
        self.assertEqual(times(self.start("head", cluster("StrictFIFO"))), (200, 200))
        self.assertEqual(times(self.start("head", cluster("BestEffortFIFO")))[0], 200)
        start = self.start("small", cluster("StrictFIFO", None))
        self.assertEqual((start["behind"], awaited(start)), ("default/head", ["first"]))


class KaiTest(StartCase):
    def cluster(self):
        made = kai.hosts(a=1) + [kai.queue("q")] + kai.gang("r", "q", 4, ["a-0"])
        runs(made[-1], "a-0", NOW - 100)["spec"].update(limited(200))
        return made + kai.gang("g", "q", 4, [None])

    def test_a_doubt_about_the_future_placement_leaves_no_promise(self):
        cluster = self.cluster()
        self.assertEqual(times(self.start("g-0", cluster)), (100, 100))
        cluster[0]["spec"] = {"unschedulable": True}
        cluster[-1]["spec"]["tolerations"] = [{"operator": "Exists"}]
        start = self.start("g-0", cluster)
        self.assertEqual((start["kind"], start["latest"]), ("unknown", None))
        self.assertIn("cordoned", start["reason"])

    def test_a_rival_that_is_in_doubt_may_go_first(self):
        """The dump has no PodGroups, so the rival's minimum is not known."""
        first = runs(kai.lone("r", "q", 4), "a-0", NOW - 100)
        first["spec"].update(limited(200))
        cluster = kai.hosts(a=1) + [kai.queue("q"), first, kai.lone("g-0", "q", 4)]
        cluster.append(kai.member("z", 0, 4))
        self.assertEqual(times(self.start("g-0", cluster)), (100, None))
        cluster[-1]["spec"].update(limited(500))
        self.assertGreaterEqual(times(self.start("g-0", cluster))[1], 600)


def kueue_job(name, cpu, seconds, created=0, left=None, to="q", is_running=None):
    """Returns the objects of a job of Kueue. It runs if it is the first, or `is_running` says so."""
    if not (name == "first" if is_running is None else is_running):
        made = kueue.waiting(name, to, 1, str(cpu), second=created, **limited(None))
    else:
        made = kueue.admitted(name, to, cpu)
        made[2]["spec"].update(limited(None))
        since = timestamp_at(NOW - (seconds - left if seconds else 0))
        admitted = {"type": "Admitted", "status": "True", "lastTransitionTime": since}
        made[1]["status"]["conditions"] = [admitted]
    made[1]["spec"].update({"maximumExecutionTimeSeconds": seconds} if seconds else {})
    return made


def random_dump(rng):
    """Returns a full cluster, and the name of one pod of each job that waits."""
    dump = network(a1=rng.randint(1, 3), a2=rng.randint(1, 3), b1=rng.randint(1, 2))
    names = [each["metadata"]["name"] for each in dump if each["kind"] == "Node"]
    dump += [queue("default"), queue("capped", capability={"cpu": str(rng.randint(6, 12))})]
    for name in names:
        free = 4
        while free > rng.choice([0, 0, 0, 1]):
            cpu = rng.randint(1, free)
            left = rng.randint(1, 900) if rng.random() < 0.95 else None
            dump.append(running(f"r{len(dump)}", cpu, left, name))
            free -= cpu
    asked = []
    for number in range(rng.randint(2, 7)):
        name, cpu, created = f"w{number}", rng.randint(1, 4), NOW - 20 + number
        spec = limited(rng.randint(1, 900) if rng.random() < 0.95 else None)
        if rng.random() < 0.5:
            where = {"nodeSelector": {"rack": "a1"}} if rng.random() < 0.2 else {}
            spec.update(where, priority=rng.choice([0, 0, 5]), preemptionPolicy="Never")
            dump.append(at(created, pod(name, str(cpu), **spec)))
        else:
            asks = {"queue": rng.choice(["default", "capped"])}
            asks.update(rng.choice([{}, {}, within(1), within(2)]))
            members = gang(name, rng.randint(2, 4), str(cpu), group_spec=asks, **spec)
            dump += [at(created, each) for each in members]
            name += "-0"
        asked.append(name)
    return dump + [at(NOW, with_metadata(pod("clock", "9"), name="clock"))], asked


def ending_early(dump, rng):
    """Returns a copy in which some jobs end before their deadlines, or without having one."""
    dump, seconds = copy.deepcopy(dump), {}
    chance = rng.choice([0.2, 0.5, 1])
    for each in dump:
        if each["kind"] == "Pod":
            spec, job = each["spec"], each["metadata"]["name"].split("-")[0]
            most = spec.get("activeDeadlineSeconds")
            if job not in seconds:
                least = 101 if "nodeName" in spec else 1
                early = rng.choice([rng.randint(least, most or 2000), max(least, (most or 0) - 1)])
                seconds[job] = early if rng.random() < chance else most
            spec.update(limited(seconds[job]))
    return dump


def admission_times(jobs, quota, is_strict, ends):
    """Plays one ClusterQueue. `jobs` are (cpu, is_running) by age, and `ends` are run times."""
    now, starts = 0, {i: 0 for i, (_, is_running) in enumerate(jobs) if is_running}
    while True:
        live = [i for i in starts if starts[i] + ends[i] > now]
        for i in (i for i in range(len(jobs)) if i not in starts):
            if sum(jobs[j][0] for j in [i, *live]) <= quota:
                starts[i] = now
                live.append(i)
            elif is_strict:
                break
        if not live:
            return starts
        now = min(starts[i] + ends[i] for i in live)


class PromiseTest(StartCase):
    """STOWPLAN_SEEDS=1000 runs more clusters, and prints what was checked."""

    def setUp(self):
        super().setUp()
        self.counts = dict.fromkeys(["jobs", "promised", "exact", "starts", "delayed"], 0)

    def tearDown(self):
        self.assertGreater(self.counts["promised"], 0)
        if "STOWPLAN_SEEDS" in os.environ:
            print(self.id(), self.counts, file=sys.stderr)

    def check(self, start, at_deadlines, early_starts, plays_alike=True):
        predicted, latest = times(start)
        if plays_alike:
            self.assertEqual(predicted, at_deadlines)
        self.counts["jobs"] += 1
        if latest is None:
            return
        self.counts["promised"] += 1
        self.counts["exact"] += latest == predicted
        for actual in [at_deadlines, *early_starts]:
            self.assertIsNotNone(actual)
            self.assertLessEqual(actual, latest)
            self.counts["starts"] += 1
            self.counts["delayed"] += actual > predicted

    def replayed(self, dump, flags):
        (result,) = answer("replay", "--trace", self.save("trace.json", dump), *flags)["runs"]
        return {s["task"].split("/")[1]: second(s["start"]) - NOW for s in result["starts"]}

    def test_no_job_starts_later_in_a_replay(self):
        for seed in first_seeds(6):
            rng = random.Random(seed)
            dump, asked = random_dump(rng)
            flags = ["--profile", ["kubernetes", "pack", "volcano"][seed % 3]]
            full = self.replayed(dump, flags)
            early = [self.replayed(ending_early(dump, rng), flags) for _ in range(5)]
            for name in asked:
                with self.subTest(seed=seed, name=name):
                    start = self.start(name, dump, flags=[*flags, "--assume=stowplan"])
                    if start:
                        # In a replay, pack also learns from the jobs that end.
                        starts = [each.get(name) for each in early]
                        self.check(start, full.get(name), starts, "pack" not in flags)

    def test_no_job_of_kueue_is_admitted_later(self):
        for seed in first_seeds(4):
            rng = random.Random(seed)
            quota, is_strict = rng.randint(4, 12), seed % 2
            strategy = "StrictFIFO" if is_strict else "BestEffortFIFO"
            dump = [
                *kueue.ROOMY,
                kueue.flavor(),
                *kueue.queue("q", quota, queueingStrategy=strategy),
            ]
            jobs, limits = [], []
            for i in range(rng.randint(4, 10)):
                cpu = rng.randint(1, 4 if i % 3 else quota)
                is_running = sum(size for size, _ in jobs) + cpu <= quota
                jobs.append((cpu, is_running))
                limits.append(rng.randint(1, 900))
                dump += kueue_job(f"j{i}", cpu, limits[i], i, limits[i], is_running=is_running)
            cut = [[rng.choice([s, rng.randint(1, s)]) for s in limits] for _ in range(50)]
            full, *early = (admission_times(jobs, quota, is_strict, e) for e in [limits, *cut])
            for i in (i for i in full if full[i]):
                with self.subTest(seed=seed, job=i):
                    self.check(self.start(f"j{i}", dump), full[i], [each[i] for each in early])
