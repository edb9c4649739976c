"""Tests what decides a Nomad verdict besides capacity.

That includes deployments, reschedules, disconnected nodes, the limits of Nomad's preemption, jobs
that its server refuses, and doubts about the input.
"""

import json

import support
from nomad.scheduler.invalid_jobs import ACCEPTED, REFUSED, REFUSED_CHANGES
from support import nomad
from support.nomad import HOUR, allocation, deployment, group, job, node, release

NOW = 500000 * HOUR
NEVER = {"Unlimited": False, "Attempts": 0}
ONCE = {"Unlimited": False, "Attempts": 1, "Interval": HOUR}
FAILED = {"ClientStatus": "failed", "ModifyTime": NOW}
UNHEALTHY = {"DeploymentStatus": {"Healthy": False}}


def stored(of_job, index=10):
    return {**of_job, "JobModifyIndex": index, "Version": index}


def rescheduled(*times):
    return {"RescheduleTracker": {"Events": [{"RescheduleTime": time} for time in times]}}


class Case(nomad.Case):
    def setUp(self):
        super().setUp()
        self.nodes = [node("a"), node("b"), node("c")]
        self.a, self.b, self.c = self.nodes

    def ask(self, words, *proposals, **state):
        return support.answer(*words.split(), *self.inputs(self.nodes, *proposals, **state))

    def assert_no(self, result, words):
        self.assertEqual(result["verdict"], "no")
        self.assertIn(words, json.dumps(result))

    def assert_doubt(self, name, *words):
        """Asserts that the doubt `name` is all that keeps the answer from being yes."""
        result = support.answer(*words)
        self.assertEqual({entry["assume"] for entry in result["unknown"]}, {name})
        self.assertEqual(result["verdict"], "unknown")
        if name:
            accepted = support.answer(*words, "--assume", name)
            self.assertEqual(accepted["verdict"], "yes")
            self.assertIn(f"--assume {name}", " ".join(accepted["assumed"]))


class DeploymentTest(Case):
    def half_way(self, status, **first):
        """Returns a state in which the first of two allocations has the new version."""
        old = job("shop", group(count=2))
        self.job = release(old, "2")
        current = stored(self.job, 20)
        rollout = deployment(current, status)
        allocations = [
            allocation(current, 0, self.a, DeploymentID=rollout["ID"], **first),
            allocation(stored(old), 1, self.b),
        ]
        return {"jobs": [current], "allocations": allocations, "deployments": [rollout]}

    def test_after_a_failed_deployment_only_a_new_version_is_placed(self):
        state = self.half_way("failed", **FAILED, **UNHEALTHY)
        for words, proposals in ("place", [self.job]), ("place", []), ("why shop", []):
            result = self.ask(words, *proposals, **state)
            self.assert_no(result, "deployment of this version has failed")
            self.assertFalse(result.get("placed") or result.get("fixes"))
        for changed in release(self.job, "3"), {**self.job, "Priority": 60}:
            result = self.ask("place", changed, **state)
            self.assertEqual((result["verdict"], len(result["placed"])), ("yes", 2))

    def test_a_failed_deployment_leaves_old_allocations_unchanged(self):
        state = self.half_way("failed", **UNHEALTHY)
        result = self.ask("place", self.job, **state)
        self.assertEqual(list(support.unplaced(result)), ["default/shop.web[1]"])
        self.assertEqual((result["verdict"], result["stopped"]), ("no", []))

    def test_a_lost_or_drained_allocation_is_replaced_despite_a_failed_deployment(self):
        state = self.half_way("failed", **FAILED, **UNHEALTHY)
        for words in "lose b", "drain b":
            result = self.ask(words, **state)
            self.assertEqual(result["verdict"], "yes")
            moves = support.placed(result.get("cases", [result])[0])
            self.assertEqual(list(moves), ["default/shop.web[1]"])

    def test_a_victim_is_not_replaced_during_a_failed_deployment(self):
        on_b = [nomad.rule("${node.unique.name}", "=", "b")]
        urgent = job("urgent", group(cpu=13500), Priority=90, Constraints=on_b)
        for status, verdict in ("failed", "no"), ("successful", "yes"):
            result = self.ask("place", urgent, **self.half_way(status), settings=nomad.config())
            self.assertEqual((result["verdict"], len(result["evicted"])), (verdict, 1))

    def test_a_running_deployment_continues(self):
        result = self.ask("place", **self.half_way("running"))
        self.assertEqual([row["task"] for row in result["stopped"]], ["default/shop.web[1]"])

    def test_a_paused_deployment_is_a_doubt(self):
        state = self.half_way("paused")
        self.assert_doubt("resumed", "place", *self.inputs(self.nodes, self.job, **state))

    def test_without_the_deployments_an_unhealthy_allocation_is_a_doubt(self):
        state = self.half_way("failed", **FAILED, **UNHEALTHY)
        parts = json.dumps(self.nodes + state["allocations"] + state["jobs"])
        flags = ["-c", self.save("parts.json", parts), "-f", self.save("job.json", self.job)]
        self.assert_doubt("unlisted", "place", *flags)
        flags += ["-c", self.save("deployments.json", json.dumps(state["deployments"]))]
        self.assert_no(support.answer("place", *flags), "has failed")

    def test_until_canaries_are_promoted_replacements_use_the_old_version(self):
        old = stored(job("shop"))
        huge = stored(job("shop", group(cpu=99999, Update={"Canary": 1})), 20)
        state = {"jobs": [huge], "allocations": [allocation(old, 0, self.a)]}
        for promoted, verdict in (False, "yes"), (True, "no"):
            rollout = deployment(huge, "failed", DesiredCanaries=1, Promoted=promoted)
            self.assertEqual(self.ask("lose a", **state, deployments=[rollout])["verdict"], verdict)

    def test_a_rollout_continues_while_new_allocations_do_not_fit_yet(self):
        old = job("j", group(count=2, cpu=6900))
        state = [allocation(old, index, self.a) for index in range(2)]
        for parallel, verdict in (2, "yes"), (1, "no"):
            smaller = job("j", group(count=3, cpu=4600, Update={"MaxParallel": parallel}))
            self.assertEqual(self.place([self.a], smaller, allocations=state)["verdict"], verdict)


class RescheduleTest(Case):
    def after_failure(self, of_job, proposal=None, **fields):
        failed = allocation(stored(of_job), 0, self.a, **FAILED, **fields)
        return self.ask("place", proposal or of_job, jobs=[stored(of_job)], allocations=[failed])

    def test_attempts_count_within_their_interval(self):
        never, once = (job("j", group(ReschedulePolicy=each)) for each in (NEVER, ONCE))
        self.assert_no(self.after_failure(never), "no reschedule attempt left")
        for fields, verdict in (
            ({}, "yes"),
            (rescheduled(NOW - HOUR // 2), "no"),
            (rescheduled(NOW - 2 * HOUR), "yes"),
            ({"RescheduleTracker": {"LastReschedule": "no placement"}}, "no"),
        ):
            self.assertEqual(self.after_failure(once, **fields)["verdict"], verdict, fields)
        self.assertEqual(self.after_failure(job("j"), **rescheduled(NOW, NOW))["verdict"], "yes")

    def test_only_some_changes_restart_an_allocation_with_no_attempts_left(self):
        for kind, after_priority in ("service", "no"), ("batch", "yes"):
            spent = job("j", group(ReschedulePolicy=NEVER), Type=kind)
            changes = spent, {**spent, "Priority": 60}, release(spent, "2")
            self.assertEqual(
                [self.after_failure(spent, each)["verdict"] for each in changes],
                ["no", after_priority, "yes"],
            )

    def test_a_failed_sysbatch_allocation_stays_failed(self):
        self.assert_no(self.after_failure(job("j", Type="sysbatch")), "runs once")
        self.assertEqual(self.after_failure(job("j", Type="system"))["verdict"], "yes")


class DisconnectTest(Case):
    def lose(self, words="lose a", of_allocation=None, deployments=(), **fields):
        own = stored(job("j", group(**fields)))
        running = allocation(own, 0, self.a, **{"ModifyTime": NOW, **(of_allocation or {})})
        return self.ask(words, jobs=[own], allocations=[running], deployments=deployments)

    def test_disconnect_and_reschedule_policies_decide_what_is_replaced(self):
        waits, stays = {"LostAfter": HOUR}, {"LostAfter": HOUR, "Replace": False}
        failed = deployment(stored(job("j")), "failed")
        of_failed = {"deployments": [failed], "of_allocation": {"DeploymentID": failed["ID"]}}
        for verdict, fields in (
            ("yes", {"Disconnect": {"Replace": False}}),
            ("yes", {"Disconnect": waits}),
            ("no", {"Disconnect": stays}),
            ("yes", {"Disconnect": stays, "words": "lose a --deleted"}),
            ("yes", {"Disconnect": stays, "words": "drain a"}),
            ("yes", {"Disconnect": stays, "of_allocation": {"ClientStatus": "pending"}}),
            ("yes", {"ReschedulePolicy": NEVER}),
            ("no", {"Disconnect": waits, "ReschedulePolicy": NEVER}),
            ("yes", {"Disconnect": waits, "ReschedulePolicy": ONCE}),
            (
                "no",
                {"Disconnect": waits, "ReschedulePolicy": ONCE, "of_allocation": rescheduled(NOW)},
            ),
            ("no", {"Disconnect": waits, **of_failed}),
            ("yes", {"Disconnect": {"StopOnClientAfter": HOUR}}),
            ("no", {"Disconnect": {"StopOnClientAfter": HOUR}, **of_failed}),
        ):
            with self.subTest(fields):
                result = self.lose(**fields)
                self.assertEqual(result["verdict"], verdict)
                self.assertIn("default/j.web[0]", json.dumps(result))

    def test_the_older_fields_matter_only_to_an_older_server(self):
        fields = {"MaxClientDisconnect": HOUR, "PreventRescheduleOnLost": True}
        self.assertEqual(self.lose(**fields)["verdict"], "yes")
        for each in self.nodes:
            each["Attributes"]["nomad.version"] = "1.7.7"
        self.assertIn("older than 1.10", self.lose(**fields)["unknown"][0]["reason"])

    def test_a_blocked_reschedule_may_delay_stop_on_client_after(self):
        own = job("j", group(Disconnect={"StopOnClientAfter": HOUR}), group("db", cpu=99999))
        allocations = [allocation(own, 0, self.a), allocation(own, 0, self.a, "db", **FAILED)]
        flags = self.inputs(self.nodes, jobs=[own], allocations=allocations)
        self.assert_doubt(None, "lose", "a", *flags)

    def test_an_already_disconnected_node_follows_the_replace_setting(self):
        self.a["Status"] = "disconnected"
        unknown = {"ClientStatus": "unknown"}
        stays = {"LostAfter": HOUR, "Replace": False}
        self.assert_no(self.lose("place", unknown, Disconnect=stays), "until lost_after")
        self.assertEqual(
            len(self.lose("place", unknown, Disconnect={"LostAfter": HOUR})["placed"]), 1
        )

    def test_a_disconnected_allocation_still_counts_once_it_is_replaced(self):
        self.a["Status"] = "disconnected"
        own = job("j", group(Disconnect={"LostAfter": HOUR}))
        second = allocation(own, 0, self.b)
        first = allocation(own, 0, self.a, ClientStatus="unknown", NextAllocation=second["ID"])
        state = {"jobs": [own], "allocations": [first, second]}
        self.assert_no(self.ask("lose b --deleted", **state), "both count")
        self.assertEqual(self.ask("drain b", **state)["verdict"], "yes")


class PreemptionTest(Case):
    def preempt(self, nodes, wanted, victims, *flags):
        urgent = job("urgent", wanted, Priority=90, Datacenters=["dc-1"])
        spare = node("spare", Datacenter="dc-2", resources={"Devices": [nomad.devices("t4", 2)]})
        return self.place(
            [*nodes, spare], urgent, allocations=victims, settings=nomad.config(), flags=flags
        )

    def assert_only_stowplan_succeeds(self, *inputs):
        """Asserts that the answer is no for Nomad, and yes under `--assume stowplan`."""
        self.assert_no(self.preempt(*inputs), "stowplan could preempt on")
        result = self.preempt(*inputs, "--assume", "stowplan")
        self.assertEqual(result["verdict"], "yes")
        self.assertIn("--assume stowplan", " ".join(result["assumed"]))

    def test_nothing_is_preempted_for_cores(self):
        three = group(cpu=0, resources={"Cores": 3})
        cores = {"CpuShares": 10500, "ReservedCores": [0, 1, 2]}
        nodes = [node(f"n{i}") for i in range(12)]
        victims = [allocation(job("low", three), i, on, cores=cores) for i, on in enumerate(nodes)]
        self.assert_only_stowplan_succeeds(nodes, three, victims)
        victims[-1] = allocation(job("plain", group(cpu=10500)), 0, nodes[-1])
        result = self.preempt(nodes, three, victims)
        self.assertEqual((result["verdict"], result["placed"][0]["node"]), ("yes", "n11"))

    def test_two_device_requests_need_a_victim_each(self):
        def gpus(*counts):
            return group(resources={"Devices": [{"Name": "gpu", "Count": n} for n in counts]})

        host = node("n", resources={"Devices": [nomad.devices("t4", 2)]})
        result = self.preempt(
            [host], gpus(1, 1), [allocation(job("low", gpus(1)), i, host) for i in range(2)]
        )
        self.assertEqual((result["verdict"], len(result["evicted"])), ("yes", 2))
        self.assert_only_stowplan_succeeds(
            [host], gpus(1, 1), [allocation(job("low", gpus(2)), 0, host)]
        )

    def test_nothing_is_preempted_for_a_dynamic_port(self):
        host = node("n", resources={"MinDynamicPort": 20000, "MaxDynamicPort": 20000})
        listens = group(Networks=nomad.ports(dynamic=1))
        self.assert_only_stowplan_succeeds(
            [host], listens, [allocation(job("low", listens), 0, host)]
        )

    def test_a_victim_is_offset_by_placing_a_blocked_allocation_of_its_group(self):
        low, big = job("low", group(count=2, cpu=8000)), job("big", group(cpu=8000), Priority=90)
        state = {
            "jobs": [low, big],
            "allocations": [allocation(low, 0, self.a), allocation(big, 0, self.b)],
            "settings": nomad.config(),
        }
        on_a = [nomad.rule("${node.unique.name}", "=", "a")]
        urgent = job("urgent", group(cpu=8000), Priority=90, Constraints=on_a)
        result = self.place([self.a, self.b], {**big, "Stop": True}, urgent, **state)
        self.assertEqual((result["verdict"], result["evicted"][0]["counts"]), ("yes", False))
        self.assertEqual(self.place([self.a, self.b], urgent, **state)["verdict"], "no")

    def test_nomads_preemption_overlooks_the_jobs_own_allocations(self):
        def low(cpu, count):
            return [allocation(job("low", group(cpu=cpu)), i, self.a) for i in range(count)]

        self.assert_only_stowplan_succeeds([self.a], group(count=2, cpu=6000), low(3400, 4))
        result = self.preempt([self.a], group(count=2, cpu=6000), low(6900, 2))
        self.assertEqual((result["verdict"], len(result["evicted"])), ("yes", 2))


class RefusalTest(Case):
    def assert_refused(self, flags, message):
        done = support.run("place", *flags)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn(message, done.stderr)

    def test_invalid_jobs_are_refused(self):
        for message, wrong in REFUSED.items():
            with self.subTest(message):
                self.assert_refused(self.inputs(self.nodes, wrong), message)
        for right in ACCEPTED:
            self.assertEqual(self.ask("place", right)["verdict"], "yes")

    def test_invalid_changes_to_a_job_are_refused(self):
        for message, old, new in REFUSED_CHANGES:
            self.assert_refused(self.inputs(self.nodes, new, jobs=[old]), message)
            self.assert_refused(self.inputs(self.nodes, old, new), message)

    def test_drivers_and_network_modes_that_a_namespace_forbids_are_refused(self):
        flags = self.inputs(self.nodes, job("j", group(Networks=nomad.ports(80))))
        for capabilities in (
            {"DisabledTaskDrivers": ["exec"]},
            {"EnabledTaskDrivers": ["docker"]},
            {"DisabledNetworkModes": ["host"]},
        ):
            namespace = {"Name": "default", "Quota": "", "Capabilities": capabilities}
            self.assert_refused([*flags, "-c", self.save("ns.json", namespace)], "does not allow")


class DoubtTest(Case):
    def test_a_namespace_that_is_missing_from_the_input_is_a_doubt(self):
        proposal = job("j", Namespace="shop")
        self.assertEqual(
            self.ask("place", proposal, jobs=[job("k", Namespace="shop")])["verdict"], "yes"
        )
        flags = self.inputs(self.nodes, proposal)
        self.assert_doubt("namespace", "place", *flags)
        for quota, verdict in ("", "yes"), ("small", "unknown"):
            listed = self.save("ns.json", json.dumps([{"Name": "shop", "Quota": quota}]))
            self.assertEqual(support.answer("place", *flags, "-c", listed)["verdict"], verdict)

    def test_the_region_is_inferred_from_the_clusters_jobs(self):
        european = [job("k", Region="eu")]
        for region in "eu", "global":
            result = self.ask("place", job("j", Region=region), jobs=european)
            self.assertEqual((result["verdict"], result["assumed"]), ("yes", []))
        flags = self.inputs(self.nodes, job("j", Region="us"), jobs=european)
        self.assert_doubt(None, "place", *flags)
        result = self.ask("place", job("j", Region="us"))
        self.assertEqual(result["assumed"], ["this cluster is the region us"])

    def parts(self, *objects):
        return "-c", self.save("parts.json", json.dumps(objects))

    def test_nodes_with_no_list_of_allocations_are_a_doubt(self):
        flags = self.parts(*self.nodes)
        for words in ["place", "-f", self.save("j.json", job("j"))], ["drain", "a"], ["lose", "a"]:
            self.assert_doubt("unlisted", *words, *flags)
        huge = self.save("huge.json", job("j", group(cpu=99999)))
        self.assertEqual(support.answer("place", *flags, "-f", huge)["verdict"], "no")

    def test_a_running_job_with_no_listed_allocations_is_a_doubt(self):
        entry = {"ID": "k", "JobSummary": {"Summary": {"web": {"Running": 2}}}}
        flags = self.parts(*self.nodes, allocation(job("j"), 0, self.a), entry)
        self.assert_doubt("unlisted", "drain", "b", *flags)

    def test_allocations_on_unlisted_nodes_are_a_doubt(self):
        own = job("k")
        stray = allocation(own, 0, node("elsewhere"))
        huge = self.save("huge.json", job("j", group(cpu=99999)))
        words = "place", *self.parts(self.a, stray), "-f", huge
        self.assertEqual(support.answer(*words)["verdict"], "unknown")
        self.assertEqual(support.answer(*words, "--assume", "unlisted")["verdict"], "no")
        self.assertEqual(len(self.ask("place", jobs=[own], allocations=[stray])["placed"]), 1)

    def test_queued_allocations_matter_only_if_capacity_is_freed(self):
        own = job("j")
        entry = {"ID": "k", "JobSummary": {"Summary": {"web": {"Queued": 1}}}}
        flags = self.parts(*self.nodes, allocation(own, 0, self.a), entry)
        other = self.save("other.json", job("other"))
        self.assertEqual(support.answer("place", *flags, "-f", other)["verdict"], "yes")
        self.assert_doubt("unlisted", "place", *flags, "-f", self.save("j.json", release(own, "2")))

    def test_a_past_preemption_casts_doubt_on_the_default_configuration(self):
        low = job("low", group(cpu=13000), Priority=20)
        urgent = self.save("urgent.json", job("urgent", group(cpu=9000)))
        for victims, verdict in (None, "no"), ([nomad.new_id()], "unknown"):
            flags = self.parts(self.a, allocation(low, 0, self.a, PreemptedAllocations=victims))
            self.assertEqual(support.answer("place", *flags, "-f", urgent)["verdict"], verdict)

    def test_a_csi_volume_is_a_doubt(self):
        mounts = job("j", group(Volumes={"v": {"Type": "csi", "Source": "v"}}))
        self.assert_doubt("volumes", "place", *self.inputs(self.nodes, mounts))

    def test_a_plan_that_needs_the_best_of_all_nodes_depends_on_order(self):
        nodes = [node("small", memory=9000), *(node(f"n{i}", memory=17000) for i in range(7))]
        jobs = job("j", group("first", 1, memory=8000), group("rest", 7, memory=16000))
        self.assert_doubt("order", "place", *self.inputs(nodes, jobs))
