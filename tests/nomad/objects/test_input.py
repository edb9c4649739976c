"""Tests reading Nomad's objects in each form that Nomad prints, complete or partial, and bad input.
"""

import gzip
import io
import json
import tarfile

import support
from support import nomad
from support.kube import pod
from support.nomad import DATA, group, job, node, rule

SNAPSHOT = DATA / "snapshot-state.json.gz"
ASSUME_UNLISTED = "--assume", "unlisted"
NO_NOMAD = {"PATH": "/nonexistent"}


def flags_for(*names):
    return [
        word
        for name in names
        for word in ("-c", DATA / name if name == "nodes" else DATA / f"{name}.json.gz")
    ]


def proposal(name):
    return ["-f", DATA / "jobs" / f"{name}.json"]


class FormsTest(nomad.Case):
    def test_lists_and_a_snapshot_show_the_same_usage(self):
        whole = support.answer("top", "-c", SNAPSHOT)["nodes"]
        for parts in (
            ["nodes", "allocations-list"],
            ["allocations-list", "nodes-list"],
            ["node-status-list", "nodes", "node-status-n4", "allocations-list"],
        ):
            self.assertEqual(support.answer("top", *flags_for(*parts))["nodes"], whole)

    def test_one_node_from_the_cli_is_enough_for_its_job(self):
        result = support.answer(
            "place", *flags_for("node-status-n4"), *proposal("train"), *ASSUME_UNLISTED
        )
        self.assertEqual(
            (result["verdict"], support.placed(result)), ("yes", {"default/train.trainer[0]": "n4"})
        )

    def test_a_list_without_attributes_gives_cannot_tell_if_a_constraint_needs_them(self):
        result = support.answer(
            "place", *flags_for("nodes-list"), *proposal("web"), *ASSUME_UNLISTED
        )
        self.assertEqual(result["verdict"], "unknown")
        self.assertIn("${attr.kernel.name}", result["unknown"][0]["reason"])
        self.assertEqual(
            support.answer("place", *flags_for("nodes-list"), *proposal("train"), *ASSUME_UNLISTED)[
                "verdict"
            ],
            "yes",
        )

    def test_lists_without_resources_give_cannot_tell(self):
        allocations = json.loads(gzip.decompress((DATA / "allocations-list.json.gz").read_bytes()))
        bare = self.save(
            "bare.json", json.dumps([{**a, "AllocatedResources": None} for a in allocations])
        )
        for state in (
            flags_for("node-status-list"),
            [*flags_for("nodes"), "-c", bare],
            flags_for("jobs-list"),
        ):
            self.assertEqual(
                support.answer("place", *state, *proposal("train"))["verdict"], "unknown"
            )
            self.assertEqual(support.run("top", *state).returncode, 3)

    def test_what_lists_leave_out_is_reported(self):
        flags = flags_for("nodes", "allocations-list", "jobs-list")
        self.assertEqual(
            [row["object"] for row in support.answer("place", *flags)["unknown"]],
            ["default/toobig"],
        )
        one = json.loads(gzip.decompress((DATA / "allocations-list.json.gz").read_bytes()))[:1]
        result = support.answer(
            "place",
            *flags_for("nodes"),
            "-c",
            self.save("one.json", json.dumps(one)),
            *proposal("train"),
        )
        self.assertIn("4 ready nodes with no allocation", result["assumed"][0])

    def test_preemption_needs_the_priorities(self):
        flags = [
            *flags_for("nodes", "allocations-list"),
            "-c",
            DATA / "scheduler-config.json",
            *proposal("urgent"),
        ]
        self.assertIn("/v1/jobs", support.answer("place", *flags)["unknown"][0]["reason"])
        self.assertEqual(
            len(support.answer("place", *flags, *flags_for("jobs-list"))["evicted"]), 3
        )

    def test_a_submitted_job_equals_its_stored_form(self):
        for state in ["-c", SNAPSHOT], flags_for("nodes", "allocations-list", "job-inspect-web"):
            result = support.answer("place", *state, *proposal("web"))
            self.assertEqual(
                [result[key] for key in ("verdict", "placed", "stopped")], ["yes", [], []]
            )

    def test_files_saved_on_windows_are_read(self):
        text = json.dumps(json.loads(gzip.decompress(SNAPSHOT.read_bytes())), indent=2)
        expected = support.answer("place", "-c", SNAPSHOT, *proposal("urgent"))
        for content in (
            text.replace("\n", "\r\n").encode(),
            text.encode("utf-8-sig"),
            text.encode("utf-16"),
        ):
            self.assertEqual(
                support.answer("place", "-c", "-", *proposal("urgent"), stdin=content), expected
            )

    def test_a_job_may_be_unwrapped_in_lower_case_or_get_its_namespace_from_a_flag(self):
        lower = {
            "job": {
                "id": "j",
                "taskgroups": [{"name": "web", "tasks": [{"name": "t", "driver": "exec"}]}],
            }
        }
        for content in job("j"), lower:
            result = support.answer(
                "place", *flags_for("nodes"), "-f", self.save("j.json", content), "-n", "shop"
            )
            self.assertEqual(list(support.placed(result)), ["shop/j.web[0]"])

    def test_an_empty_list_of_allocations_is_not_an_assumption(self):
        result = support.answer(
            "place", *flags_for("nodes"), "-c", self.save("a.json", "[]"), *proposal("train")
        )
        self.assertEqual(result["verdict"], "yes")
        self.assertFalse([line for line in result["assumed"] if "empty" in line])

    def test_the_config_flag_overrides_the_clusters_configuration(self):
        flags = self.inputs([node("a"), node("big", memory=64000)], job("j"))
        spreading = self.save("spread.json", nomad.config("spread"))
        for more, best in ([], "a"), (["--config", spreading], "big"):
            self.assertEqual(support.answer("place", *flags, *more)["placed"][0]["node"], best)

    def test_secrets_are_never_printed(self):
        web = job("web", group(Tasks=[nomad.task(Env={"KEY": "hunter2"})]))
        host = node("n", SecretID="hunter2")
        state = json.dumps(
            {"ACLTokens": [{"SecretID": "hunter2"}], "Allocs": [], "Jobs": [web], "Nodes": [host]}
        )
        texts = (
            [state]
            + [state.replace('"hunter2"', '"hunter2" x', n) for n in (1, 3)]
            + [state.replace('"hunter2"', "hunter2")]
        )
        for text in texts:
            for command in ["place"], ["top"], ["why", "web"]:
                done = support.run(*command, "-c", "-", "-o", "wide", stdin=text.encode())
                self.assertEqual(done.returncode, 0 if text == state else 2)
                self.assertNotIn("hunter", done.stdout + done.stderr)


class ConversionTest(nomad.Case):
    def binary_snapshot(self):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("meta.json"))
        return self.save("my state.snap", packed.getvalue())

    def test_without_nomad_the_command_is_printed(self):
        hcl = DATA / "jobs" / "web.nomad.hcl"
        done = support.run("place", *flags_for("nodes"), "-f", hcl, env=NO_NOMAD)
        self.assertEqual(done.returncode, 2)
        self.assertIn(f"nomad job run -output {hcl} > job.json", done.stderr)
        done = support.run("top", "-c", self.binary_snapshot(), env=NO_NOMAD)
        self.assertRegex(
            done.stderr, "nomad operator snapshot state '.*my state.snap' > state.json"
        )

    def test_a_file_name_is_never_passed_to_a_shell_or_to_nomad(self):
        fake = self.save(
            "bin/nomad",
            f'#!/bin/sh\necho "$@" > {self.folder}/words\nexec /bin/cat {DATA}/jobs/train.json\n',
        )
        fake.chmod(0o755)
        hcl = self.save("jobs/$(id); http:x.hcl", '# a comment\njob "train" {}\n')
        self.save("jobs/terragrunt.hcl", "locals {\n}\n")
        result = support.answer(
            "place", *flags_for("nodes"), "-f", hcl.parent, env={"PATH": str(fake.parent)}
        )
        self.assertEqual(
            (len(result["placed"]), (self.folder / "words").read_text()), (1, "job run -output -\n")
        )

    def test_a_data_directory_is_refused(self):
        self.save("data/server/raft/raft.db", b"\0" * 64)
        for command in ["top"], ["bench", "nomad"]:
            self.assertIn(
                "nomad operator snapshot save",
                support.run(*command, "-c", self.folder / "data").stderr,
            )


class BadInputTest(nomad.Case):
    def assert_refused(self, flags, message):
        done = support.run("place", *flags)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, message)

    def test_jobs_that_the_server_would_refuse_are_refused(self):
        targets = [{"Value": value, "Percent": 60} for value in "ab"]
        faults = {
            r"job-0.json:\d+: Count is -1": job("j", group(count=-1)),
            "add up to more than 50000": job("j", group(count=50001)),
            "less than 10 MB": job("j", group(memory=9)),
            "outside its scaling bounds": job("j", group(count=3, Scaling={"Min": 1, "Max": 2})),
            "MemoryMaxMB below": job("j", group(resources={"MemoryMaxMB": 500})),
            "ephemeral disk must exceed": job("j", group(EphemeralDisk={"SizeMB": 100})),
            "volume that its group lacks": job(
                "j", group(Tasks=[nomad.task(VolumeMounts=[{"Volume": "v"}])])
            ),
            "two tasks named": job("j", group(Tasks=[nomad.task(), nomad.task()])),
            "two groups named": job("j", group(), group()),
            "has no Tasks": job("j", group(Tasks=[])),
            'lacks "Driver"': job("j", group(Tasks=[{"Name": "t"}])),
            'Type "cron" is not one of': job("j", Type="cron"),
            "are both 80": job("j", group(Networks=nomad.ports(80, 80))),
            "more than 100%": job(
                "j", Spreads=[{"Attribute": "${meta.a}", "SpreadTarget": targets}]
            ),
            "invalid perl operator": job("j", Constraints=[rule("a", "regexp", "(?=a)")]),
            r'did you mean "\${node.class}"': job(
                "j", Constraints=[rule("${node.clas}", "=", "a")]
            ),
            'node pool "defualt".*did you mean "default"': job("j", NodePool="defualt"),
        }
        for message, wrong in faults.items():
            with self.subTest(message):
                self.assert_refused(self.inputs([node("n")], wrong), message)

    def test_an_invalid_state_is_refused(self):
        self.assert_refused(
            self.inputs([node("n", memory="lots")]), r'state.json:\d+: MemoryMB is "lots"'
        )
        self.assert_refused(
            ["-c", self.save("cut.json", gzip.decompress(SNAPSHOT.read_bytes())[:9000])],
            "cut short",
        )
        self.assert_refused(
            ["-c", self.save("other.json", {"Colour": "red"})], "other.json:1: this is not"
        )
        self.assert_refused([*flags_for("nodes"), "-f", SNAPSHOT], "goes after -c")

    def test_kubernetes_and_nomad_inputs_cannot_be_mixed(self):
        pods = self.save("pods.json", [pod("p")])
        for flags in (
            ["-c", SNAPSHOT, "-f", pods],
            ["-c", pods, *proposal("web")],
            ["-c", pods, "--profile", "nomad"],
            ["-c", SNAPSHOT, "--profile", "volcano"],
        ):
            self.assert_refused(flags, "cannot be mixed")
