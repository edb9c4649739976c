"""Tests how the input's format chooses between the Kubernetes and the Nomad frontend."""

import gzip
import json

from support import Case, answer, kube, nomad, run


def names(result):
    return [row["node"] for row in result["nodes"]]


class DetectionTest(Case):
    def test_a_pipe_is_detected_and_then_read_whole(self):
        count = 400  # well past the chunk that is previewed
        expected = [f"n{i:03}" for i in range(count)]
        for nodes in (
            {"items": [kube.node(name) for name in expected]},
            [nomad.node(name) for name in expected],
        ):
            text = json.dumps(nodes).encode()
            for content in text, gzip.compress(text):
                self.assertEqual(sorted(names(answer("top", "-c", "-", stdin=content))), expected)

    def test_a_long_preamble_does_not_hide_the_format(self):
        for node in kube.node("a"), nomad.node("a"):
            for line in "# a comment\n", "\n":
                for length in 65530, 300000:
                    text = line * (length // len(line)) + json.dumps(node)
                    self.assertEqual(names(answer("top", "-c", "-", stdin=text.encode())), ["a"])

    def test_files_without_objects_choose_no_frontend(self):
        self.save("state/a.json", "[]")
        self.save("state/b.yaml", "# nothing\n")
        self.save("state/c.hcl", 'data_dir = "/var/nomad"\n')
        for node in kube.node("a"), nomad.node("a"):
            self.save("state/d.json", node)
            self.assertEqual(names(answer("top", "-c", self.folder / "state")), ["a"])

    def test_a_folder_may_not_mix_orchestrators(self):
        self.save("state/a.json", kube.node("a"))
        for name, content in ("b.json", nomad.node("b")), ("b.nomad", 'job "web" {\n}\n'):
            other = self.save(f"state/{name}", content)
            done = run("top", "-c", self.folder / "state")
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertRegex(done.stderr, rf"a.json is for Kubernetes and .*{name} is for Nomad")
            other.unlink()

    def test_a_configuration_can_come_from_a_pipe(self):
        for node, config in (
            (kube.node("a"), {"kind": "KubeSchedulerConfiguration"}),
            (nomad.node("a"), nomad.config()),
        ):
            flags = "-c", self.save("node.json", node), "--config", "-"
            self.assertEqual(names(answer("top", *flags, stdin=json.dumps(config).encode())), ["a"])
