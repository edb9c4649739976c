"""Tests `-o markdown` and `-o junit` with real parsers, and the manifests that faults point to."""

import html
import json
import random
import re

from support import ROOT, Case, answer, first_seeds, nomad, run
from support.kube import (
    ZONE,
    core,
    deployment,
    node,
    pending,
    pod,
    pod_spec,
    priority_class,
    quota,
    running,
    workload,
    zoned_nodes,
)
from support.reports import Comment, Results

POOL = "karpenter.sh/nodepool"
VERDICTS = {0: "yes", 1: "no", 3: "unknown"}
OWN_TAGS = set("h3 h4 p ul li strong em code pre details summary".split())
OWN_TAGS |= set("table thead tbody tr th td".split())
# GitHub and GitLab turn these into mentions, references, links, emoji and formulas, outside code.
REFERENCES = r"[@#$~&!<>*_\[\]\\|]|://|www\.\w|:\w+:|GH-\d|[0-9a-f]{7}"
PIECES = [
    *"""@octocat #123 GH-7 a/b#4 deadbeef https://example.com/a www.example.com me@example.com
    <b> </details> <!-- --> <img/src=x> ]]> &amp; &#0; **bold** _it_ ~~gone~~ [a](b) ![a](b) [^1]
    ` `` ``` ~~~ | \\| \\ :smile: $x$ 1. 2) - + > # === --- [x] ( ) " ' . : é 日本 /close""".split(),
    *("`" * 90, " ", " ", " ", "\n", "\n\n", "\r", "\t", "\x1b[31m", "\x7f", "\u202e", "\uffff"),
]
UNKNOWN_KIND = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}


def as_shown(text):
    """Returns the text with control characters as escapes, and without its spaces."""
    return re.sub("[\0-\x1f\x7f\u202e\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text).replace(
        " ", ""
    )


def helm_output(**templates):
    """Returns what `helm template` would print. Each object takes one line, after its comment."""
    return "".join(
        f"---\n# Source: shop/templates/{name}.yaml\n{json.dumps(obj)}\n"
        for name, obj in templates.items()
    )


class EveryCommandTest(Case):
    def test_each_report_has_the_verdict_and_its_exit_status(self):
        examples = ROOT / "examples"
        kubernetes = "-c", examples / "cluster.yaml"
        jobs = "-c", examples / "nomad", "-f", examples / "web.nomad.json"
        doubted = *kubernetes, "-f", self.save("widget.json", UNKNOWN_KIND)
        commands = "place", "why", "top", "size --survive zone", "headroom", "lose --each node"
        commands += "drain --waves", "drain --consolidate"
        seen = set()
        for inputs, task in (kubernetes, "report"), (jobs, "web"), (doubted, "shop/web"):
            for words in *map(str.split, commands), ["why", task]:
                with self.subTest(words=words, inputs=inputs):
                    plain = run(*words, *inputs, env={"COLUMNS": "160"})
                    comment, results = Comment(*words, *inputs), Results(*words, *inputs)
                    self.assertEqual({comment.status, results.status}, {plain.returncode})
                    self.check_results(results)
                    headline = results.cases["verdict", "verdict"][0].text.splitlines()[0]
                    self.assertEqual(comment.text.splitlines()[0], headline)
                    if words != ["top"]:
                        self.assertTrue(" ".join(plain.stdout.split()).startswith(headline))
                    self.assertRegex(comment.visible, "Requests by pool|requests stay the same")
                    seen.add(plain.returncode)
        self.assertEqual(seen, {0, 1, 3})

    def check_results(self, results):
        """Checks the counts, and that the worst test case is the verdict."""
        root = results.root
        found = {tag: len(root.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")}
        for element in root, root[0]:
            counts = [int(element.get(name)) for name in ("tests", "failures", "errors")]
            self.assertEqual(counts, list(found.values()))
        worst = "no" if found["failure"] else "unknown" if found["error"] else "yes"
        self.assertEqual(worst, VERDICTS[results.status])
        self.assertEqual(results.group("verdict"), {"verdict": worst})

    def test_top_keeps_its_queues(self):
        words = "top", "-c", ROOT / "examples" / "teams.yaml"
        queues = {entry["queue"] for entry in answer(*words)["queues"]}
        self.assertEqual({row[0].strip() for row in Comment(*words).table("QUEUE")} - {""}, queues)

    def test_the_row_for_an_unknown_kind_can_be_copied_whole(self):
        words = "place", *self.inputs([node("n")], [UNKNOWN_KIND])
        row = answer(*words)["unknown_kinds"][0]["row"].rstrip()
        self.assertIn(f"```\n{row}\n```", Comment(*words).source)
        self.assertIn(f">{row}</pre>", html.unescape(run(*words, "-o", "html").stdout))

    def test_bad_input_gives_no_report(self):
        for form in "markdown", "junit":
            done = run("drain", "absent", *self.inputs([node("n")]), "-o", form)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn("one of: table, wide, json, html\n", run("replay", "-o", form).stderr)


class JUnitTest(Case):
    def test_each_proposed_workload_is_a_test_case(self):
        cluster = [node("n"), *pending("stuck", 1, "9")]
        proposal = [deployment(name="fits"), deployment(pod_spec("9"), "large", 2), UNKNOWN_KIND]
        proposal += [deployment(name="idle", replicas=0), workload("Job", "large")]
        results = Results("place", *self.inputs(cluster, proposal))
        self.assertEqual(
            results.group("workloads"),
            {
                "Deployment default/fits": "yes",
                "Deployment default/large": "no",
                "Deployment default/idle": "yes",
                "Job default/large": "yes",
                "default/stuck": "not counted",
            },
        )
        self.assertEqual(results.group("objects"), {"Widget w": "unknown"})
        failure = results.cases["workloads", "Deployment default/large"].find("failure")
        self.assertEqual(failure.get("message"), "2 pods cannot be placed")
        self.assertIn("1 Insufficient cpu", failure.text)

    def test_a_workload_fails_if_its_victim_has_nowhere_to_go(self):
        cluster = [node("n"), priority_class(5), *running("old", "n", cpu="4")]
        words = "place", *self.inputs(cluster, [deployment(pod_spec(priorityClassName="p5"))])
        self.assertEqual(Results(*words).group("workloads"), {"Deployment default/web": "no"})
        self.assertRegex(
            Comment(*words).visible,
            r"default/web causes an eviction\. Manifest: \S+proposal.json:4",
        )

    def test_no_workload_passes_under_a_doubt_about_the_whole_cluster(self):
        real = node("n")
        real["status"] = {**real["status"], "nodeInfo": {"kubeletVersion": "v1.34.0"}}
        results = Results("place", *self.inputs([real], [deployment()]))
        self.assertEqual(results.group("workloads"), {"Deployment default/web": "unknown"})
        self.assertIn("--assume unlisted", results.cases["objects", "PodList"][0].text)

    def test_each_loss_and_each_drain_is_a_test_case(self):
        cluster = zoned_nodes("a1", "b1") + running("web", "a1", nodeSelector={ZONE: "zone-a"})
        inputs = self.inputs(cluster)
        for words in ["lose", "--each", "zone"], ["size", "--survive", "zone"]:
            results = Results(*words, *inputs)
            self.assertEqual(results.group("cases"), {"zone-a": "no", "zone-b": "yes"})
            self.assertIn("node affinity/selector", results.cases["cases", "zone-a"][0].text)
        self.assertEqual(Results("drain", "a1", *inputs).group("cases"), {"a1": "no"})
        waves = Results("drain", "--waves", *inputs)
        self.assertEqual(waves.group("cases"), {"wave 1": "yes", "a1": "no"})

    def test_each_displaced_workload_has_its_worst_result_among_the_cases(self):
        cluster = zoned_nodes("a1", "b1") + running("spread", "a1", "b1", cpu="100m")
        zonal = deployment(pod_spec(nodeSelector={ZONE: "zone-a"}), "zonal", 2)
        cluster += running("other", "b1", nodeSelector={ZONE: "zone-b"})
        words = "lose", "--each", "zone", "--require", "available", "--only", "proposal"
        words += tuple(self.inputs(cluster, [zonal]))
        results = Results(*words)
        self.assertEqual(
            results.group("availability"),
            {"default/zonal": "no", "default/other": "not counted", "default/spread": "yes"},
        )
        self.assertEqual(results.group("cases"), {"zone-a": "no", "zone-b": "yes"})
        self.assertEqual(results.group("proposal"), {"Deployment default/zonal": "yes"})
        self.assertEqual(results.cases["availability", "default/zonal"].get("line"), "4")
        comment = Comment(*words)
        self.assertEqual(comment.tables[0][1][0], "default/zonal")
        self.assertRegex(comment.visible, r"default/zonal goes down\. Manifest: \S+proposal.json:4")

    def test_each_row_of_headroom_is_a_test_case(self):
        cluster = [node("n"), *running("small", "n", cpu="100m"), *running("large", "n", cpu="2")]
        self.assertEqual(
            Results("headroom", "--at-least", "1", *self.inputs(cluster)).group("headroom"),
            {"Deployment default/small": "yes", "Deployment default/large": "no"},
        )


class ManifestTest(Case):
    def setUp(self):
        super().setUp()
        self.cluster = "-c", self.save("cluster.json", [node("n"), quota({"configmaps": "0"})])
        self.chart = helm_output(
            service=core("Service", "web", spec={}),
            job=workload("Job", "web"),
            web=deployment(pod_spec("9")),
            settings=core("ConfigMap", "settings"),
            widget=UNKNOWN_KIND,
        )

    def test_every_format_points_to_the_file_line_and_template_of_each_fault(self):
        path = self.save("chart.yaml", self.chart)
        words = "place", *self.cluster, "-f", path
        faults = (9, "web"), (12, "settings"), (15, "widget")
        expected = [f"{path}:{line}, from shop/templates/{name}.yaml" for line, name in faults]
        results = Results(*words)
        texts = [run(*words, env={"COLUMNS": "300"}).stdout, Comment(*words).visible]
        texts.append("".join(case[0].text for case in results.cases.values() if case.get("file")))
        self.assertEqual(re.findall("Manifest: (.*)", texts[0]), expected)
        self.assertEqual(re.findall("Manifest: (.*)", texts[1]), expected)
        self.assertLessEqual(set(expected), set(re.findall("Manifest: (.*)", texts[2])))
        case = results.cases["workloads", "Deployment default/web"]
        self.assertEqual((case.get("file"), case.get("line")), (str(path), "9"))

    def test_the_other_commands_point_to_the_manifest(self):
        chart = helm_output(web=deployment(pod_spec("9"))).encode()
        for words in "why", "why web", "size", "headroom", "lose n", "drain n":
            self.assertIn(
                "Manifest: standard input:3, from shop/templates/web.yaml",
                Comment(*words.split(), *self.cluster, "-f", "-", stdin=chart).visible,
                words,
            )

    def test_a_comment_names_only_the_document_that_it_opens(self):
        def widget(name):
            return f"apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: {name}}}\n"

        text = "# Source: first\n" + widget("a") + "# Source: trailing\n---\n" + widget("b")
        text += f"data: '{'x' * 70000}'\n---\n# Source: empty\n---\n" + widget("c")
        text += "---\n# Source: last\n# a licence\n\n" + widget("d")
        for ending in "\n", "\r\n":
            chart = text.replace("\n", ending).encode()
            other = self.save("other.json", UNKNOWN_KIND)
            comment = Comment("place", *self.cluster, "-f", "-", "-f", other, stdin=chart)
            self.assertEqual(
                re.findall("Manifest: (.*)", comment.text.replace("standard input:", "")),
                ["2, from first", "7", "14", "21, from last", f"{other}:1"],
            )

    def test_a_running_workload_is_not_blamed_on_another_kind_of_the_same_name(self):
        cluster = [node("n"), *pending("web", 1, "9")]
        comment = Comment("why", *self.inputs(cluster, [workload("Job", "web")]))
        self.assertIn("default/web-1-0", comment.visible)
        self.assertNotIn("Manifest", comment.text)

    def test_the_pods_of_an_operator_point_to_its_custom_object(self):
        rollout = {**deployment(pod_spec("9")), "kind": "Rollout", "metadata": {"name": "web"}}
        chart = helm_output(web={**rollout, "apiVersion": "argoproj.io/v1alpha1"}).encode()
        results = Results("place", *self.cluster, "-f", "-", stdin=chart)
        self.assertEqual(results.group("workloads"), {"Rollout default/web": "no"})
        self.assertIn(
            "input:3, from shop/", results.cases["workloads", "Rollout default/web"][0].text
        )

    def test_a_nomad_job_has_its_file(self):
        state = self.save("state.json", {"Nodes": [nomad.node("n")], "Allocs": []})
        job = self.save("job.json", {"Job": nomad.job("big", nomad.group(cpu=99000))})
        for words in ["place"], ["why", "big"]:
            comment = Comment(*words, "-c", state, "-f", job)
            self.assertIn(f"Manifest: {job}:2", comment.visible)
        results = Results("place", "-c", state, "-f", job)
        self.assertEqual(results.group("workloads"), {"default/big": "no"})


class ChangesTest(Case):
    def setUp(self):
        super().setUp()
        self.nodes = [node(name, labels={POOL: name[:-1]}) for name in ("web1", "web2", "db1")]

    def test_pools_and_quotas_are_shown_before_and_after(self):
        cluster = self.nodes + running("old", "web1", "db1")
        cluster.append(quota({"requests.cpu": "10", "pods": "8", "services": "5"}))
        proposal = [deployment(pod_spec("1500m", nodeSelector={POOL: "web"}), "new", 2)]
        comment = Comment("place", *self.inputs(cluster, proposal))
        self.assertEqual(
            comment.table("POOL"),
            [
                ["web", "2", "1 (13%) → 4 (50%)", "0 (0%)"],
                ["All pools", "3", "2 (17%) → 5 (42%)", "0 (0%)"],
            ],
        )
        self.assertEqual(
            comment.table("QUOTA"),
            [
                ["default/q", "pods", "2 (25%) → 4 (50%)", "8"],
                ["default/q", "requests.cpu", "2 (20%) → 5 (50%)", "10"],
            ],
        )

    def test_nodes_that_leave_or_join_are_counted(self):
        cluster = self.nodes + running("old", "web1", nodeSelector={POOL: "web"})
        for words in ["drain", "web1"], ["lose", "web1"], ["lose", "web1", "--deleted"]:
            rows = Comment(*words, *self.inputs(cluster)).table("POOL")
            self.assertEqual(rows[0][:3], ["web", "2 → 1", "1 (13%) → 1 (25%)"])
        proposal = [deployment(pod_spec("4", nodeSelector={POOL: "db"}), replicas=2)]
        added = [node("db2", labels={POOL: "db"})]
        for command, more in ("size", []), ("place", added):
            rows = Comment(command, *self.inputs(cluster, proposal + more)).table("POOL")
            self.assertEqual(rows[0][:3], ["db", "1 → 2", "0 (0%) → 8 (100%)"])


class LengthTest(Case):
    def test_a_long_list_is_folded(self):
        proposal = [deployment(pod_spec("9"), f"large{i}") for i in range(20)]
        proposal.append(deployment(name="small"))
        comment = Comment("place", *self.inputs([node("n")], proposal))
        self.assertEqual(len(set(re.findall(r"large\d+", comment.visible))), 10)
        self.assertEqual(len(set(re.findall(r"large\d+", comment.text))), 20)
        self.assertEqual(comment.table("PLACED"), [["default/small-0", "n"]])
        self.assertNotIn("small", comment.visible)

    def test_a_huge_answer_fits_in_a_comment_and_keeps_its_summary(self):
        names = [f"n{i}" for i in range(150)]
        cluster = [node(name) for name in names]
        for i in range(600):
            cluster += running(f"{'`|' * 100}{i}", names[i % 150], cpu="1")
        large = [deployment(pod_spec("9"), f"{'x' * 3000}{i}") for i in range(200)]
        for words, proposal in (["lose", "--each", "node"], None), (["place"], large):
            inputs = self.inputs(cluster, proposal)
            comment = Comment(*words, *inputs)
            self.assertLess(len(comment.source.encode()), 65536)
            self.assertRegex(comment.text, r"^No: (?s:.*)\d+ more are left out")
            self.assertIn("The requests stay the same", comment.visible)
            self.assertLessEqual(comment.tags, OWN_TAGS)
        self.assertEqual(len(Results("place", *inputs).group("workloads")), len(large))


class MarkupTest(Case):
    def check_stays_text(self, names, *words):
        comment, results = Comment(*words), Results(*words)
        self.assertLessEqual(comment.tags, OWN_TAGS)
        self.assertNotRegex(comment.prose, REFERENCES)
        self.assertNotRegex(comment.source + results.source, "[\0-\t\v-\x1f\x7f\u202e]")
        for name in names:
            self.assertIn(as_shown(name), re.sub("[ \xa0\n]", "", comment.text))
            self.assertIn(as_shown(name), re.sub("[ \n]", "", "".join(results.root.itertext())))
        return comment, results

    def test_names_labels_and_messages_stay_text(self):
        for seed in first_seeds(15):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                host, zone, pool, taint, app = (
                    "".join(draw.choices(PIECES, k=draw.randint(1, 12))) + f" {i}" for i in range(5)
                )
                taints = [{"key": taint, "effect": "NoSchedule"}]
                cluster = [node(host, labels={ZONE: zone, POOL: pool}), node("t", taints=taints)]
                cluster += [pod(app, "9"), pod("small"), pod("bare", nodeName=host)]
                inputs = self.inputs(cluster)
                comment, results = self.check_stays_text([host, pool, app], "place", *inputs)
                first_cell, nodes = comment.table("POOL")[0][:2]
                self.assertEqual((as_shown(first_cell.strip()), nodes), (as_shown(pool), "1"))
                self.assertIn(as_shown(f"default/{app}"), map(as_shown, results.group("workloads")))
                self.check_stays_text([taint], "why", f"default/{app}", *inputs)
                self.check_stays_text([zone], "lose", "--each", "zone", *inputs)

    def test_all_the_pieces_stay_text_in_a_headline_a_fix_and_a_file_name(self):
        name = " ".join(PIECES)
        selective = pod(name, nodeSelector={"```": "```"})
        self.assertTrue(
            answer("why", f"default/{name}", *self.inputs([node("n"), selective]))["fixes"]
        )
        self.check_stays_text(
            [name], "why", f"default/{name}", *self.inputs([node("n"), selective])
        )
        path = self.save("@team #1 `a|b` <i>\udcff.json", deployment(pod_spec("9")))
        words = "place", *self.inputs([node("n")]), "-f", path
        self.check_stays_text(["@team #1 `a|b` <i>\\xff.json:1"], *words)
