"""Tests that every command respects the capacity that is held or reserved for other jobs."""

from support import placed, unplaced
from support.batch import (
    ASSUME_STOWPLAN,
    EVICTING_ACTIONS,
    GPU,
    BatchConfigCase,
    application,
    at,
    job_in,
    queue,
    timestamp_at,
    volcano,
    with_task_groups,
    yunikorn,
)
from support.kube import node

PROPORTION = volcano("enqueue, allocate", "proportion", "nodeorder")
CAPACITY = volcano(EVICTING_ACTIONS, "capacity", "nodeorder")
LATER = ["--now", timestamp_at(3600)]


def old(objects):
    return [at(0, obj) for obj in objects]


def new(objects):
    return [at(3599, obj) for obj in objects]


class ReservationTest(BatchConfigCase):
    flags = (ASSUME_STOWPLAN,)

    def stuck_gang(self, behind="default"):
        """Returns a cluster whose pending gang needs both nodes, while a small pod runs on one."""
        running = job_in(behind, "short", 1, nodeName="a")
        return [node("a"), node("b"), *old(running + job_in("default", "big", 2, "4", 2))]

    def test_a_proposal_cannot_use_reserved_capacity(self):
        proposal = ["-f", self.save("new.json", job_in("first", "small", 1))]
        cluster = [
            *self.stuck_gang("other"),
            queue("first", priority=1),
            queue("other"),
            queue("default"),
        ]
        result = self.ask("place", cluster, PROPORTION, *proposal, *LATER)
        self.assertEqual((result["verdict"], placed(result)), ("no", {}))
        result = self.ask("place", cluster, PROPORTION, *proposal, *LATER, "--reserve-after=off")
        self.assertEqual(result["verdict"], "yes")

    def test_why_names_the_reservation_and_top_counts_it(self):
        cluster = self.stuck_gang() + new(job_in("default", "small", 1))
        explanation = self.ask("why small-0", cluster, PROPORTION, *LATER)
        self.assertEqual(explanation["verdict"], "no")
        self.assertIn("is reserved for default/big-", explanation["hints"][0])
        self.assertEqual(
            self.ask("top", cluster, PROPORTION, *LATER)["queues"][0]["held"]["cpu"], 8000
        )

    def test_nothing_is_reserved_behind_a_pod_that_never_ends(self):
        cluster = self.stuck_gang() + new(job_in("default", "small", 1))
        cluster[3]["metadata"]["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": True}
        ]
        self.assertEqual(self.outcome(cluster, PROPORTION, *LATER), ({"small": 1}, {}))

    def test_a_job_waiting_for_a_queue_limit_blocks_only_that_queue(self):
        cluster = [node("a"), node("b"), queue("capped", capability={"cpu": "5"}), queue("free")]
        cluster += old(
            job_in("capped", "first", 1, "4", nodeName="a") + job_in("capped", "next", 1, "4")
        )
        cluster += new(job_in("capped", "small", 1) + job_in("free", "other", 1, "2"))
        self.assertEqual(self.outcome(cluster, CAPACITY, *LATER), ({"other": 1}, {}))


class ShareTest(BatchConfigCase):
    flags = (ASSUME_STOWPLAN,)

    def test_a_fair_share_below_one_job_leaves_no_node_idle(self):
        cluster = [node("a"), node("b")]
        for number, name in enumerate("xyz"):
            cluster += [queue(name), *(at(number, obj) for obj in job_in(name, name, 2, "4"))]
        self.assertEqual(self.outcome(cluster, PROPORTION), ({"x": 1, "y": 1}, {}))

    def test_victims_come_from_the_queue_that_borrowed_the_needed_resource(self):
        def gpu_job(name, where=None):
            made = job_in(name, name, len(where or "-"))
            for obj, on in zip(made[1:], where or [None]):
                obj["spec"]["containers"][0]["resources"]["requests"][GPU] = "8"
                obj["spec"].update({"nodeName": on} if on else {})
            return made

        cluster = [node(name, "64", extra={GPU: "8"}) for name in "abc"]
        for name, cpu in ("within", "500m"), ("beyond", "8"), ("asking", "8"):
            cluster.append(queue(name, deserved={"cpu": cpu, GPU: "8"}))
        cluster += gpu_job("within", "a") + gpu_job("beyond", "bc") + gpu_job("asking")
        self.assertEqual(self.outcome(cluster, CAPACITY), ({"asking": 1}, {"beyond": 1}))


class TaskGroupTest(BatchConfigCase):
    def started(self, executors):
        driver = application("spark", 1, nodeName="a")[0]
        hard = "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard"
        return at(
            0, with_task_groups(driver, "driver", hard, driver=(1, "1"), executor=(executors, "1"))
        )

    def test_why_counts_the_holds_of_a_gang_that_has_started(self):
        cluster = [node("a"), self.started(3), *application("other", 1)]
        explanation = self.ask(
            "why other-0", cluster, yunikorn({"name": "default"}), "--now", timestamp_at(5)
        )
        self.assertEqual(
            explanation["hints"], ["the room on a is held for application default/spark"]
        )

    def test_a_started_gang_continues_although_it_no_longer_fits_whole(self):
        executor = with_task_groups(application("spark", 1, first=1)[0], "executor")
        cluster = [node("a"), self.started(8), at(1, executor)]
        result = self.ask("place", cluster, yunikorn({"name": "default"}), "--now", timestamp_at(5))
        self.assertEqual((placed(result), unplaced(result)), ({"default/spark-1": "a"}, {}))
