"""Tests reading dumps and manifests in the forms that users have, and refusing bad input."""

import gzip
import json
import random

from base.parse import manifests
from support import DATA, Case, answer, placed, run
from support.kube import node, pod, pod_spec, workload

CLUSTER = [node("a", "1"), node("b", "2"), pod("old", nodeName="b"), pod("new", "500m")]
POD_YAML = """\
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: app
    image: app
    resources:
      requests:
        cpu: 1
"""


def typed_list(kind, objects, **more):
    items = [
        {k: v for k, v in o.items() if k not in ("kind", "apiVersion")}
        for o in objects
        if o["kind"] == kind
    ]
    return {"kind": f"{kind}List", "apiVersion": "v1", "items": items, **more}


class FormsTest(Case):
    def test_files_as_windows_and_editors_save_them(self):
        nodes = DATA / "dump" / "raw-nodes-list.json"
        for name in ("cluster.json", "cluster.yaml", "raw-pods-list.json", "raw-pods-watch.jsonl"):
            text = (DATA / "dump" / name).read_text()
            windows = text.replace("\n", "\r\n")
            expected = answer("place", "-c", nodes, "-c", DATA / "dump" / name)
            variants = {
                "crlf": windows.encode(),
                "bom": text.encode("utf-8-sig"),
                "powershell": b"\xff\xfe" + windows.encode("utf-16-le"),
                "big-endian": b"\xfe\xff" + text.encode("utf-16-be"),
                "gzip": gzip.compress(text.encode()),
                "blank lines": f"\n\n{text}\n\n".encode(),
                "no last newline": text.rstrip().encode(),
            }
            for variant, content in variants.items():
                with self.subTest(name=name, variant=variant):
                    self.assertEqual(
                        answer("place", "-c", nodes, "-c", self.save("saved", content)), expected
                    )
                    self.assertEqual(
                        answer("place", "-c", nodes, "-c", "-", stdin=content), expected
                    )

    def test_every_layout_of_the_objects_gives_the_same_answer(self):
        expected = self.place(CLUSTER)
        lists = [typed_list("Node", CLUSTER), typed_list("Pod", CLUSTER)]
        log = "==== START logs for container c of pod a/b ====\n{not: json\nEND==== END logs for container c of pod a/b ====\n"
        layouts = {
            "array": json.dumps(CLUSTER),
            "one after another": "".join(map(json.dumps, CLUSTER)),
            "documents": "".join(f"---\n# Source: x\n{json.dumps(o)}\n" for o in CLUSTER) + "---\n",
            "separated JSON": "\n---\n".join(map(json.dumps, CLUSTER)),
            "kind after the items": "".join(json.dumps(each, sort_keys=True) for each in lists),
            "lists in a list": json.dumps({"kind": "List", "items": lists}),
            "cluster-info dump": json.dumps(lists[0])
            + "\n"
            + log
            + json.dumps(lists[1])
            + "\n"
            + log,
            "everything twice": json.dumps(CLUSTER * 2),
        }
        for name, text in layouts.items():
            with self.subTest(name):
                self.assertEqual(answer("place", "-c", self.save("input", text)), expected)

    def test_a_folder_is_read_without_its_logs_and_hidden_files(self):
        self.save("dump/nodes.json", typed_list("Node", CLUSTER))
        self.save(
            "dump/default/pods.JSON.gz",
            gzip.compress(json.dumps(typed_list("Pod", CLUSTER)).encode()),
        )
        self.save("dump/default/old/logs.txt", "{")
        self.save("dump/.git/x.json", "{")
        self.assertEqual(answer("place", "-c", self.folder / "dump"), self.place(CLUSTER))

    def test_the_order_of_objects_does_not_matter(self):
        items = json.loads((DATA / "dump" / "cluster.json").read_text())["items"]
        proposal = [workload("Deployment", "extra", 9, pod_spec("100m"))]
        expected = self.place(items, proposal)
        random.Random(1).shuffle(items)
        self.assertEqual(self.place(items, proposal), expected)

    def test_the_newer_of_two_copies_of_an_object_is_used(self):
        old, new = node("a", "1"), node("a", "8")
        old["metadata"]["resourceVersion"], new["metadata"]["resourceVersion"] = "9", "10"
        self.assertEqual(placed(self.place([new, old, pod("p", "4")])), {"default/p": "a"})

    def test_a_leading_zero_is_octal_as_for_kubectl(self):
        text = "{kind: Node, metadata: {name: a}, status: {capacity: {cpu: 010, pods: '010'}}}"
        nodes = answer("top", "-c", self.save("nodes.yaml", "- " + text))["nodes"]
        self.assertEqual(nodes[0]["allocatable"], {"cpu": 8000, "pods": 10})

    def test_anchors_and_merge_keys(self):
        text = (
            "- &n {kind: Node, metadata: {name: a}, status: {capacity: &room {cpu: 2, pods: 9}}}\n"
            "- {<<: *n, metadata: {name: b}, status: {capacity: {<<: [{cpu: 3}, *room]}}}\n"
        )
        nodes = answer("top", "-c", self.save("nodes.yaml", text))["nodes"]
        self.assertEqual(
            [n["allocatable"] for n in nodes], [{"cpu": 2000, "pods": 9}, {"cpu": 3000, "pods": 9}]
        )

    def test_one_page_of_a_paginated_list_gives_cannot_tell(self):
        page = typed_list("Pod", CLUSTER, metadata={"continue": "abc"})
        flags = ["-c", self.save("nodes.json", CLUSTER[:2]), "-c", self.save("page.json", page)]
        self.assertEqual(answer("place", *flags)["verdict"], "unknown")
        self.assertEqual(
            answer("place", *flags, "-c", self.save("last.json", typed_list("Pod", [])))["verdict"],
            "yes",
        )


class AsKubectlTest(Case):
    """Manifests are read as kubectl reads them. peer/test_manifests.py checks kubectl itself."""

    def place_text(self, text):
        return run(
            "place", *self.inputs(manifests.CLUSTER), "-f", "-", "-o", "json", stdin=text.encode()
        )

    def test_manifests_that_kubectl_accepts_are_read_the_same_way(self):
        for name, (text, count) in manifests.READ.items():
            with self.subTest(name):
                done = self.place_text(text)
                self.assertEqual(done.stderr, "")
                result = json.loads(done.stdout)
                self.assertEqual(len(result["placed"]), count)
                self.assertEqual(result["verdict"], "no" if result["unplaced"] else "yes")

    def test_manifests_that_kubectl_refuses_are_refused(self):
        for name, (text, message) in manifests.REFUSED.items():
            with self.subTest(name):
                done = self.place_text(text)
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, done.stderr)

    def test_the_last_of_two_equal_keys_wins_in_a_dump_too(self):
        for count in 0, 40:  # a large map uses another lookup method
            labels = {**{f"k{i}": "x" for i in range(count)}, "tier": "old", "TIER": "new"}
            cluster = [node("a", labels=labels), pod("p", nodeSelector={"tier": "new"})]
            text = json.dumps({"kind": "List", "items": cluster}).replace("TIER", "tier")
            text = text.replace('"status"', '"status": {"allocatable": {"cpu": "0"}}, "status"')
            for start in "", "# YAML\n":
                result = answer("place", "-c", self.save("dump", start + text))
                self.assertEqual(placed(result), {"default/p": "a"})

    def test_unquoted_label_values_in_a_dump_stay_text(self):
        text = "- {kind: Node, metadata: {name: n, labels: {y: 12e34, b: 1_0}}, status: {capacity: {cpu: 1, pods: 1}}}"
        selective_pod = self.save("pod.json", pod("p", nodeSelector={"y": "12e34", "b": "1_0"}))
        result = answer("place", "-c", self.save("nodes.yaml", text), "-f", selective_pod)
        self.assertEqual(placed(result), {"default/p": "n"})

    def test_yaml_may_follow_json_at_any_offset_in_the_read_buffer(self):
        first, expected = json.dumps(CLUSTER[:2]), self.place(CLUSTER)
        rest = f"\n---\n  - {json.dumps(CLUSTER[2])}\n  - {json.dumps(CLUSTER[3])}\n"
        for before_the_end in range(-1, 12):
            text = first[:-1].ljust(65535 - before_the_end) + "]" + rest
            self.assertEqual(answer("place", "-c", self.save("dump", text)), expected)

    def test_a_configuration_may_not_repeat_a_key(self):
        config = self.save("config", "kind: KubeSchedulerConfiguration\nprofiles:\nprofiles:\n")
        done = run("place", *self.inputs(CLUSTER), "--config", config)
        self.assertIn('config:3: the key "profiles" appears twice', done.stderr)


class BadInputTest(Case):
    def assert_refused(self, content, *parts, flag="-f"):
        done = run(
            "place", "-c", self.save("cluster.json", CLUSTER), flag, self.save("bad.yaml", content)
        )
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        for part in parts:
            self.assertIn(part, done.stderr)

    def test_errors_name_the_file_line_value_and_cause(self):
        cases = [
            ("cpu: 1", "cpu: 2 cores", 'bad.yaml:11: cpu "2 cores" is not a quantity'),
            ("cpu: 1", "memory: 1e+30", 'bad.yaml:11: memory "1e+30" is too large'),
            ("cpu: 1", "cpu: 9223372036854775807", "bad.yaml:11: cpu"),
            ("cpu: 1", "cpu: -1", 'bad.yaml:11: cpu "-1" is negative'),
            ("cpu: 1", "cpu: [1]", "bad.yaml:11: cpu is a list"),
            (
                "name: p",
                "name: p\n  labels: {v: 1}",
                "bad.yaml:5: v is 1, where text belongs; put it in quotes",
            ),
            ("name: p", "name: {{ .Values.name }}", "bad.yaml:4: a key is a list or map"),
            ("name: p", 'name: "p\\0q"', "bad.yaml:4: name", "NUL"),
            ("name: p", "name: *who", "bad.yaml:4: the alias *who"),
            ("  name: p", "\tname: p", "bad.yaml:4: not valid YAML"),
            ("  name: p", "  labels: {}", "bad.yaml:3: this Pod has no metadata.name"),
            (
                "kind: Pod",
                "knd: Pod",
                'bad.yaml:1: this is not a Kubernetes object: it has no "kind"',
            ),
            (
                "spec:",
                "spec:\n  priority: high",
                'bad.yaml:6: priority is "high", where a number belongs',
            ),
            (
                "spec:",
                "spec:\n  tolerations: {key: a}",
                "bad.yaml:6: tolerations is a map, where a list belongs",
            ),
        ]
        for flag in ("-c", "-f"):
            for old, new, *parts in cases:
                with self.subTest(new, flag=flag):
                    self.assert_refused(POD_YAML.replace(old, new), *parts, flag=flag)

    def test_an_unknown_word_in_a_proposal_is_an_error(self):
        text = POD_YAML.replace("spec:", "spec:\n  tolerations: [{operator: exists}]")
        self.assert_refused(text, '"exists" is not one of: Equal Exists', flag="-f")

    def test_json_line_numbers_include_skipped_objects(self):
        noisy = {"kind": "Secret", "data": {str(i): "x" * 50 for i in range(40000)}}
        text = json.dumps([noisy, pod("p", "lots")], indent=2)
        line = text[: text.index('"lots"')].count("\n") + 1
        self.assert_refused(text, f'bad.yaml:{line}: cpu "lots"', flag="-c")
        self.assert_refused(
            text.replace('"lots"', "lots"),
            f"bad.yaml:{line}: not valid JSON near '\"cpu\": lots'",
            flag="-c",
        )

    def test_a_truncated_file_is_refused(self):
        for name in ("cluster.json", "cluster.yaml"):
            whole = (DATA / "dump" / name).read_bytes()
            for content in (whole, gzip.compress(whole)):
                for part in range(1, 24):
                    with self.subTest(name, part=part):
                        self.assert_refused(
                            content[: len(content) * part // 24], "bad.yaml:", flag="-c"
                        )

    def test_concatenated_yaml_files_with_no_separator_are_refused(self):
        listed = (DATA / "dump" / "cluster.yaml").read_text()
        for flag, text in ("-c", listed), ("-c", POD_YAML), ("-f", listed):
            self.assert_refused(
                text * 2, "appears twice in one map; if two files were joined", flag=flag
            )
        self.assert_refused("kind: List\nitems: []\n<<: {items: []}", '"items" appears twice')

    def test_files_that_are_not_dumps_are_refused(self):
        table = "NAME   STATUS   ROLES    AGE   VERSION\nn1     Ready    <none>   5d    v1.34.0\n"
        self.assert_refused(
            table, "bad.yaml:1:", "kubectl's table; run it again with -o json", flag="-c"
        )
        self.assert_refused("", "there are no objects in it")
        self.assert_refused("# only a comment\n---\n", "there are no objects in it")
        self.assert_refused(b"\x89PNG\r\n\x1a\n", "not text in UTF-8 or UTF-16")
        self.assert_refused(
            {"kind": "Status", "message": "pods is forbidden"}, "pods is forbidden", flag="-c"
        )
        self.assert_refused(
            json.dumps(CLUSTER) + "\nerror: connection lost\n",
            "bad.yaml:2: this is not a Kubernetes object",
            flag="-c",
        )
        self.assert_refused(POD_YAML, "no scheduler configuration", flag="--config")
        self.assertIn(
            "absent.json: No such file", run("top", "-c", self.folder / "absent.json").stderr
        )

    def test_sums_that_overflow_are_refused(self):
        huge = pod("p", requests={"memory": "7Ei"})
        huge["spec"]["containers"] *= 2
        self.assert_refused([huge], "bad.yaml:", "Pod default/p", "overflows")
        pair = [pod(name, requests={"memory": "7Ei"}, nodeName="a") for name in "xy"]
        self.assert_refused(pair, "Pod default/y", "overflows", flag="-c")

    def test_control_characters_never_reach_the_terminal(self):
        control_text = "x\x1b[2J\x07\x7f\x9b\u202e\r\ny"
        cluster = [
            node(control_text, taints=[{"key": control_text, "effect": "NoSchedule"}]),
            pod(control_text),
            pod("p", requests={f"a/{control_text}": "1"}),
        ]
        flags = self.inputs(cluster, [{"kind": control_text, "metadata": {"name": control_text}}])
        runs = [
            run(*command, *flags, "-o", output)
            for command in (["place"], ["top"], ["why", "p"])
            for output in ("table", "wide", "json")
        ]
        runs += [
            run("why", control_text + "z", *flags),
            run("top", "-c", control_text),
            run("top", "-c", self.save("b.json", [pod("p", control_text)])),
        ]
        for done in runs:
            self.assertIn("\\u001", (done.stdout + done.stderr).lower())
            self.assertNotRegex(done.stdout + done.stderr, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
        self.assertEqual(answer("top", *flags)["nodes"][0]["node"], control_text)
