"""Shared GPUs, card by card. The expected answers follow the source of HAMi, Volcano and KAI."""

import itertools
import random

from support import DrainCase, answer, doubts, first_seeds, kai, placed, unplaced
from support.batch import volcano
from support.cards import (
    GPU,
    GPU_SHARE,
    HAMI,
    HAMI_REGISTER,
    VGPU,
    annotated,
    card,
    gpu_share_node,
    hami_node,
    kai_queue,
    memory_quota,
    running_on,
    sharing_pod,
    vgpu_node,
)
from support.kube import node, pod, workload

ALLOCATED = "hami.io/vgpu-devices-allocated"


def hami(name, *containers, **more):
    return sharing_pod(name, HAMI, *containers, **more)


def hami_user(name, on, uuid, memory, cores=0, **more):
    asked = {"count": 1, "memory": memory, "cores": cores}
    made = hami(name, asked, schedulerName="hami-scheduler", **more)
    return running_on(on, made, {ALLOCATED: f"{uuid},NVIDIA,{memory},{cores}:;"})


def replicas(count, template):
    made = workload("Deployment", "w", count, template["spec"])
    annotated(made["spec"]["template"], template["metadata"].get("annotations", {}))
    return made


class CardCase(DrainCase):
    def verdict(self, cluster, *proposal, flags=()):
        return self.place(cluster, list(proposal), flags=flags)["verdict"]

    def fitting(self, cluster, template, flags=()):
        """Returns how many copies of a pod are placed."""
        return len(placed(self.place(cluster, [replicas(45, template)], flags=flags)))


class HamiTest(CardCase):
    def test_how_many_fit_on_two_cards(self):
        cluster = [hami_node("n", card("a"), card("b"))]
        for asked, expected in [
            ({"count": 1}, 2),
            ({"count": 3, "memory": 1}, 0),
            ({"count": 1, "memory": 6000}, 4),
            ({"count": 2, "memory": 6000}, 2),
            ({"memory": 6000}, 4),
            ({"count": 1, "percent": 30}, 6),
            ({"count": 1, "memory": 8000, "percent": 10}, 4),
            ({"count": 1, "memory": 1}, 20),
            ({"count": 1, "memory": 1, "cores": 40}, 4),
            ({"count": 1, "memory": 1, "cores": 150}, 2),
            ({"count": 1, "cores": 10}, 2),
        ]:
            with self.subTest(asked):
                self.assertEqual(self.fitting(cluster, hami("p", asked)), expected)

    def test_all_cores_and_no_cores_exclude_each_other(self):
        for held, asked, devcore, expected in [
            (0, 100, 100, "no"),
            (100, 0, 100, "no"),
            (99, 0, 100, "yes"),
            (50, 100, 200, "yes"),
        ]:
            cluster = [
                hami_node("n", card("a", devcore=devcore)),
                hami_user("u", "n", "a", 1, held),
            ]
            with self.subTest(held=held, asked=asked):
                wanted = hami("p", {"count": 1, "memory": 1, "cores": asked})
                self.assertEqual(self.verdict(cluster, wanted), expected)

    def test_a_rejection_says_what_is_short_on_which_cards(self):
        cards = [card("a"), card("b"), card("c", health=False), card("d", count=1)]
        cluster = [hami_node("n", *cards), hami_user("u", "n", "a", 12000)]
        cluster += [hami_user("v", "n", "b", 1, 80), hami_user("w", "n", "d", 1)]
        wanted = [hami("p", {"count": 1, "memory": 5000, "cores": 30})]
        result = self.place(cluster, wanted)
        self.assertEqual(result["verdict"], "no")
        self.assertIn(
            "1 node(s) didn't have 1 GPU with 5000 MiB and 30% of the cores free", str(result)
        )
        detail = (
            "card a has 4000 MiB free, card b has 20% of the cores free, "
            "card c is unhealthy or cordoned, card d has no free slot"
        )
        self.assertIn(detail, str(result))
        self.assertIn(detail, str(self.why("p", cluster, wanted)))

    def test_filters(self):
        cards = [card("a", type="NVIDIA-A100"), card("b", numa=1), card("c", numa=1, mode="mps")]
        for annotations, count, expected in [
            ({"nvidia.com/use-gputype": "v100, a100"}, 1, 1),
            ({"nvidia.com/nouse-gputype": "A100"}, 1, 2),
            ({"nvidia.com/use-gpuuuid": "a,b", "nvidia.com/nouse-gpuuuid": "b"}, 1, 1),
            ({"nvidia.com/vgpu-mode": "mps"}, 1, 1),
            ({"nvidia.com/vgpu-mode": ""}, 1, 0),
            ({"nvidia.com/numa-bind": "true"}, 3, 0),
            ({"nvidia.com/numa-bind": "true"}, 2, 1),
            ({}, 3, 1),
        ]:
            with self.subTest(annotations):
                template = hami("p", {"count": count}, annotations=annotations)
                self.assertEqual(self.fitting([hami_node("n", *cards)], template), expected)
        cordoned = annotated(hami_node("n", *cards), {"hami.io/device-cordon": "a, c"})
        self.assertEqual(self.fitting([cordoned], hami("p", {"count": 1})), 1)

    def test_registers_of_other_forms(self):
        for register, offered, expected in [
            ("a,10,16000,100,NVIDIA-T4,0,true:b,10,16000,100,NVIDIA-T4,0,false:", 20, "no"),
            ("a,10,9,100,NVIDIA-T4,0,true,0,mps:b,10,9,100,NVIDIA-T4,0,true,1,mps:", 20, "yes"),
            ("a,10,16000,100,NVIDIA-T4,0,true,0,mig:", 20, "unknown"),
            ('[{"id": "a", "count": "many"}]', 20, "unknown"),
            ("[{", 20, "unknown"),
            ("a,10", 20, "unknown"),
        ]:
            cluster = [annotated(node("n", extra={GPU: str(offered)}), {HAMI_REGISTER: register})]
            with self.subTest(register):
                self.assertEqual(self.verdict(cluster, hami("p", {"count": 2})), expected)
                self.assertEqual(self.verdict(cluster, pod("plain")), "yes")

    def test_init_containers_borrow_the_cards_of_the_others(self):
        cluster = [hami_node("n", card("a"))]
        small, large = {"count": 1, "memory": 4000}, {"count": 1, "memory": 8000}
        self.assertEqual(self.fitting(cluster, hami("p", large, init=[small, large])), 2)
        self.assertEqual(self.fitting(cluster, hami("p", small, init=[large])), 2)
        self.assertEqual(self.fitting(cluster, hami("p", {}, init=[small, small])), 4)
        starting = hami("u", small, init=[{"count": 1, "memory": 12000}])
        running_on("n", starting, {ALLOCATED: "a,NVIDIA,12000,0:;a,NVIDIA,4000,0:;"})
        self.assertEqual(self.fitting([*cluster, starting], hami("p", small)), 3)
        starting["status"] = {"phase": "Pending"}
        self.assertEqual(self.fitting([*cluster, starting], hami("p", small)), 1)

    def test_containers_that_fit_only_together_are_no_yes_for_hami(self):
        cluster = [hami_node("n", card("a"), card("b")), hami_user("u", "n", "a", 8000)]
        small, large = {"count": 1, "memory": 8000}, {"count": 1, "memory": 16000}
        self.assertEqual(self.verdict(cluster, hami("p", large, small)), "yes")
        self.assertEqual(self.verdict(cluster, hami("p", small, large)), "unknown")
        flags = ["--assume", "stowplan"]
        self.assertEqual(self.verdict(cluster, hami("p", small, large), flags=flags), "yes")

    def test_a_pod_that_hides_its_cards_clouds_only_its_node(self):
        hidden = running_on("n", hami("u", {"count": 1, "memory": 1}))
        cluster = [hami_node("n", card("a"), card("b")), hidden]
        wanted = hami("p", {"count": 1, "memory": 1})
        result = self.place(cluster, [wanted])
        self.assertEqual(result["verdict"], "unknown")
        self.assertIn("default/u does not show which cards", str(result["unknown"]))
        self.assertEqual(self.verdict(cluster, pod("plain")), "yes")
        self.assertEqual(self.verdict([*cluster, hami_node("m", card("c"))], wanted), "yes")
        wanted["spec"]["nodeSelector"] = {"no": "such"}
        self.assertEqual(self.verdict(cluster, wanted), "no")

    def test_policies_and_pack(self):
        cluster = [hami_node("m", card("c")), hami_node("n", card("a"), card("b"))]
        cluster.append(hami_user("u", "n", "a", 4000))
        small = {"count": 1, "memory": 4000}
        self.assertEqual(placed(self.place(cluster, [hami("p", small)])), {"default/p": "n"})
        spread = hami("p", small, annotations={"hami.io/node-scheduler-policy": "spread"})
        self.assertEqual(placed(self.place(cluster, [spread])), {"default/p": "m"})
        binpack = {"hami.io/gpu-scheduler-policy": "binpack"}
        for annotations, flags, expected in [
            ({}, [], 1),
            (binpack, [], 2),
            ({}, ["--profile", "pack"], 2),
        ]:
            name = {"schedulerName": "hami-scheduler"}
            first = hami("p", small, annotations=annotations, priority=1, **name)
            result = self.place([*cluster[1:], first, hami("q", {"count": 1}, **name)], flags=flags)
            self.assertEqual(len(placed(result)), expected, (annotations, flags))

    def test_the_webhook_keeps_pods_off_other_gpus(self):
        cluster = [hami_node("n", card("a")), node("plain", extra={GPU: "2"})]
        self.assertEqual(self.fitting(cluster, hami("p", {"count": 1})), 1)
        self.assertEqual(
            self.fitting(cluster, hami("p", {"count": 1}, schedulerName="stowplan")), 3
        )
        other = hami("p", {"count": 1}, schedulerName="volcano")
        self.assertEqual(set(doubts(self.place(cluster, [other])).values()), {"stowplan"})
        other["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "plain"}
        self.assertEqual(self.verdict(cluster, other), "yes")

    def test_the_webhook_denies(self):
        privileged = hami("p", {"count": 1})
        privileged["spec"]["containers"][0]["securityContext"] = {"privileged": True}
        for wanted, says in [
            (privileged, "container app0 is privileged"),
            (hami("p", {"count": 1}, nodeName="n"), "pod has node assigned"),
            (hami("p", {"percent": 101}), "above 100"),
        ]:
            result = self.place([hami_node("n", card("a"))], [wanted])
            self.assertEqual(result["verdict"], "no")
            self.assertIn(says, str(unplaced(result)))

    def test_quota_counts_memory_on_each_card(self):
        quota = memory_quota(9000)
        cluster = [hami_node("n", card("a"), card("b")), quota, hami_user("u", "n", "a", 2000)]
        self.assertEqual(self.fitting(cluster, hami("p", {"count": 2, "memory": 1000})), 3)

    def test_quota_holds_for_pods_that_admission_does_not_count(self):
        asked = {"count": 1, "memory": 2000}
        cluster = [hami_node("n", card("a")), hami_user("u", "n", "a", 7000)]
        for limit, expected in [(9000, "yes"), (8999, "unknown")]:
            quota = memory_quota(limit)
            pending = hami("p", asked, schedulerName="hami-scheduler")
            self.assertEqual(self.place([*cluster, quota, pending])["verdict"], expected)
            ours = hami("p", asked, schedulerName="stowplan")
            self.assertEqual(self.verdict([*cluster, quota], ours), expected)
            quota["spec"]["scopes"] = ["Terminating"]
            self.assertEqual(self.verdict([*cluster, quota], hami("p", asked)), expected)

    def test_quota_counts_a_percentage_of_the_card_that_is_chosen(self):
        nodes = [hami_node("small", card("a")), hami_node("large", card("b", devmem=80000))]
        for on, limit, expected in [
            ("small", 16000, "yes"),
            ("small", 15999, "no"),
            ("large", 79999, "unknown"),
            ("large", 80000, "yes"),
        ]:
            wanted = hami("p", {"count": 1}, nodeSelector={"kubernetes.io/hostname": on})
            self.assertEqual(self.verdict([*nodes, memory_quota(limit)], wanted), expected, limit)

    def test_a_full_quota_and_a_pod_that_moves(self):
        user = hami_user("u", "n", "a", 9000, owner=("ReplicaSet", "r"))
        cluster = [hami_node("n", card("a")), hami_node("m", card("b")), user, memory_quota(9000)]
        self.assertEqual(self.drain(cluster, "n")["verdict"], "yes")
        # HAMi counts the pod of a lost node until someone removes it.
        self.assertEqual(self.lose(cluster, "n")["verdict"], "unknown")

    def test_memory_with_a_unit_is_explained(self):
        result = self.place([hami_node("n", card("a"))], [hami("p", {"memory": "4Gi"})])
        self.assertIn("the request counts MiB, so it takes no unit", str(unplaced(result)))

    def test_a_moved_pod_needs_new_cards(self):
        user = hami_user("u", "n", "a", 9000, owner=("ReplicaSet", "r"))
        for taken, expected in [(7000, "yes"), (7001, "no")]:
            cluster = [hami_node("n", card("a")), hami_node("m", card("b")), user]
            cluster.append(hami_user("v", "m", "b", taken))
            self.assertEqual(self.drain(cluster, "n")["verdict"], expected)
            self.assertEqual(self.lose(cluster, "n")["verdict"], expected)

    def test_size_adds_nodes_with_cards(self):
        cluster = [hami_node("n", card("a"), card("b"))]
        inputs = self.inputs(cluster, [replicas(9, hami("p", {"count": 1, "memory": 6000}))])
        self.assertEqual(len(answer("size", *inputs)["added"]), 2)

    def test_random_pods_fit_exactly_when_some_choice_of_cards_does(self):
        for seed in first_seeds(25):
            rng = random.Random(seed)
            cards = [card(f"c{i}", count=rng.randint(2, 3)) for i in range(rng.randint(1, 3))]
            used = [(c["id"], rng.randrange(0, 16001, 4000), rng.choice([0, 50])) for c in cards]
            used = [use for use in used if use[1]]
            asked = [
                {"count": rng.randint(1, 2), "memory": rng.choice([4000, 8000]), "cores": 25 * i}
                for i in rng.sample([1, 1, 2], rng.randint(1, 3))
            ]

            def holds(choice):
                uses = used + [
                    (c["id"], a["memory"], a["cores"]) for a, cs in zip(asked, choice) for c in cs
                ]
                by_card = [(c, [use for use in uses if use[0] == c["id"]]) for c in cards]
                return all(
                    len(on) <= c["count"]
                    and sum(use[1] for use in on) <= 16000
                    and sum(use[2] for use in on) <= 100
                    for c, on in by_card
                )

            choices = itertools.product(*(itertools.combinations(cards, a["count"]) for a in asked))
            cluster = [hami_node("n", *cards), *(hami_user(u[0], "n", *u) for u in used)]
            self.assertEqual(
                self.verdict(cluster, hami("p", *asked, schedulerName="stowplan")),
                "yes" if any(map(holds, choices)) else "no",
                f"seed {seed}",
            )


class VolcanoTest(CardCase):
    def config(self, **arguments):
        named = {f"deviceshare.{name}": value for name, value in arguments.items()}
        config = volcano("enqueue, allocate, backfill", {"name": "deviceshare", "arguments": named})
        return ["--config", self.save("volcano.json", config)]

    def test_vgpu(self):
        cluster = [vgpu_node("n", card("a"), card("b"), card("c", health=False))]
        user = sharing_pod("u", VGPU, {"count": 1, "memory": 10000})
        cluster.append(running_on("n", user, {"volcano.sh/vgpu-ids-new": "a,NVIDIA,10000,0:"}))
        for asked, annotations, expected in [
            ({"count": 1}, {}, 1),
            ({"memory": 5000}, {}, 4),
            ({"count": 2, "memory": 3000}, {}, 2),
            ({"count": 1, "memory": 1, "cores": 100}, {}, 1),
            ({"count": 1, "memory": 5000}, {"volcano.sh/vgpu-nouse-gpuuuid": "b"}, 1),
            ({"count": 1, "memory": 5000}, {"volcano.sh/vgpu-mode": "mig"}, 0),
        ]:
            wanted = sharing_pod("p", VGPU, asked, annotations=annotations, schedulerName="volcano")
            with self.subTest(asked=asked, annotations=annotations):
                self.assertEqual(self.fitting(cluster, wanted), expected)

    def test_a_node_that_offers_no_memory_or_no_cores_has_no_cards(self):
        wanted = sharing_pod("p", VGPU, {"count": 1}, schedulerName="volcano")
        for missing in ["memory", "cores"]:
            lacking = vgpu_node("n", card("a"))
            lacking["status"]["allocatable"][VGPU[missing]] = "0"
            self.assertEqual(self.verdict([lacking], wanted), "no")

    def test_gpu_share(self):
        unhealthy = {"volcano.sh/gpu-unhealthy-ids": "2"}
        user = sharing_pod("u", GPU_SHARE, {"memory": 6000}, {"memory": 4000})
        cluster = [annotated(gpu_share_node("n", 4), unhealthy)]
        cluster.append(running_on("n", user, {"volcano.sh/gpu-index": "1"}))
        for containers, expected in [
            ([{"memory": 9000}], 2),
            ([{"memory": 3000}, {"memory": 3000}], 5),
            ([{"count": 1}], 2),
            ([{"count": 3}], 0),
        ]:
            wanted = sharing_pod("p", GPU_SHARE, *containers, schedulerName="volcano")
            self.assertEqual(self.fitting(cluster, wanted), expected, containers)

    def test_deviceshare_decides_only_for_the_pods_that_share(self):
        cluster = [vgpu_node("n", card("a"))]
        wanted = sharing_pod("p", VGPU, {"count": 1}, schedulerName="volcano")
        plain = pod("p", schedulerName="volcano")
        self.assertEqual(self.verdict(cluster, wanted, flags=self.config(VGPUEnable=True)), "yes")
        self.assertEqual(self.verdict(cluster, plain, flags=self.config(VGPUEnable=True)), "yes")
        result = self.place(cluster, [wanted], flags=self.config(GPUSharingEnable=True))
        self.assertEqual(set(doubts(result).values()), {"stowplan"})


class KaiTest(CardCase):
    NODE = node("n", "64", {"nvidia.com/gpu.memory": "16099"}, {GPU: "3"})

    def kai(self, name, annotations, labels=None):
        labels = {"kai.scheduler/queue": "q", **(labels or {})}
        return annotated(pod(name, labels=labels, schedulerName="kai-scheduler"), annotations)

    def in_use(self):
        """Returns a node with one whole GPU in use, half of another, and one free."""
        group = {"runai-gpu-group": "g"}
        reservation = pod("r", "0", group, "kai-resource-reservation", requests={GPU: "1"})
        users = [self.kai(name, {"gpu-fraction": "0.25"}, group) for name in "uv"]
        pods = [pod("whole", requests={GPU: "1"}), reservation, *users]
        return [self.NODE, *(running_on("n", each) for each in pods)]

    def test_fractions_share_cards_with_groups_and_not_with_whole_gpus(self):
        for annotations, expected in [
            ({"gpu-fraction": "0.5"}, 3),
            ({"gpu-fraction": "0.6"}, 1),
            ({"gpu-memory": "4000"}, 6),
            ({"gpu-memory": "16001"}, 0),
            ({"gpu-fraction": "0.25", "gpu-fraction-num-devices": "2"}, 2),
        ]:
            self.assertEqual(self.fitting(self.in_use(), self.kai("p", annotations)), expected)
        both = [self.kai("p", {"gpu-fraction": "0.6"}), pod("q", requests={GPU: "1"})]
        self.assertEqual(len(placed(self.place(self.in_use(), both))), 1)

    def test_queues_in_a_snapshot(self):
        half = self.kai("p", {"gpu-fraction": "0.5"})
        kind = "Queue.scheduling.run.ai"
        for queues, header, expected in [
            ([kai_queue("q", -1)], {"kinds": [kind]}, "yes"),
            ([kai_queue("q", 0)], {"kinds": [kind]}, "no"),
            ([kai_queue("other", -1)], {"kinds": [kind]}, "no"),
            ([], {"refused": [kind]}, "unknown"),
        ]:
            saved = {"kind": "List", "stowplan": header, "items": [self.NODE, *queues]}
            for wanted, verdict in [(half, expected), (pod("plain"), "yes")]:
                files = ["-c", self.save("saved.json", saved), "-f", self.save("p.json", wanted)]
                self.assertEqual(answer("place", *files)["verdict"], verdict, (queues, header))

    def test_verdicts(self):
        half = self.kai("p", {"gpu-fraction": "0.5"})
        self.assertEqual(self.verdict([self.NODE], half), "yes")
        self.assertEqual(self.verdict([self.NODE], replicas(7, half)), "no")
        for fraction in "1.5", "":
            invalid = self.kai("p", {"gpu-fraction": fraction})
            self.assertEqual(self.verdict([self.NODE], invalid), "no")
        for count, verdict in (2, "yes"), (3, "unknown"):
            cluster = [self.NODE, kai.queue("default-queue", 1, 1)]
            self.assertEqual(self.verdict(cluster, replicas(count, half)), verdict)
        self.assertEqual(self.verdict(self.in_use(), replicas(4, half)), "unknown")
        self.assertEqual(self.verdict([node("n", extra={GPU: "1", "pods": "1"})], half), "unknown")
        self.assertEqual(self.verdict([node("n", extra={GPU: "1", "pods": "2"})], half), "yes")
