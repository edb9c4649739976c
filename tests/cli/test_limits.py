"""Tests that input beyond each limit of docs/limits.md is refused, and that long lists within the
limits are answered, both in bounded memory and CPU time.
"""

import gzip
import json
import subprocess

from support import IS_SANITIZED, PROGRAM, ROOT, Case, batch, nomad
from support.kube import (
    HOST,
    REQUIRED,
    anti_affinity,
    claim_spec,
    make,
    node,
    pod,
    pod_spec,
    workload,
)

JOBS = "submit,run,gpu,count\n"


def run_capped(words, megabytes):
    caps = "" if IS_SANITIZED else f"ulimit -t 10 -v {megabytes * 1000};"
    command = ["bash", "-c", caps + 'exec "$@"', "bash", PROGRAM, *words]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT / "examples")


class LimitsTest(Case):
    def assert_refused(self, cause, content, *words, megabytes=100):
        """Asserts that the command refuses `content`, whose path becomes its last argument."""
        done = run_capped([*words, self.save("input", content)], megabytes)
        with self.subTest(cause):
            self.assertEqual((done.returncode, done.stdout[:200]), (2, ""), done.stderr)
            self.assertIn(cause, done.stderr)

    def test_limits_on_documents(self):
        levels = "".join(f"l{i + 1}: &l{i + 1} [{', '.join([f'*l{i}'] * 9)}]\n" for i in range(30))
        for cause, text in (
            ("aliases expand", "l0: &l0 x\n" + levels),
            (
                "aliases expand to",
                f"a: &a {'x' * 100000}\nitems:\n" + "- {kind: Secret, x: *a}\n" * 5000,
            ),
            ("nested more than 200 deep", "a: " + "[" * 1000000),
            ("nested more than 200 deep", '{"data": ' + "[" * 1000000),
            ("larger than 16 MiB", '{"data": "' + "x" * (40 << 20) + '"}'),
            ("larger than 16 MiB", "data: " + "x" * (40 << 20)),
            ("more than 1000000 values", '{"value": [' + "0," * 3000000 + "0]}"),
        ):
            self.assert_refused(cause, text, "place", "-c")

    def test_limits_on_kubernetes_objects(self):
        many = {f"a.b/r{i}": "1" for i in range(2000)}
        self.assert_refused("more than 1024 kinds of resource", node("n", extra=many), "top", "-c")
        self.assert_refused("overflows 64 bits", pod("p", "1e16"), "top", "-c")
        crowd = [node("a"), *(pod(f"p{i}", "1m", nodeName="a") for i in range(10001))]
        cause = "more than 10000 pods run on the node a"
        self.assert_refused(cause, {"kind": "List", "items": crowd}, "top", "-c")
        place = "place", "-c", "cluster.yaml"
        self.assert_refused(
            "more than 1000000 pods", workload("Deployment", "big", 2000000000), *place, "-f"
        )
        templates = [{"metadata": {"name": "data"}, "spec": claim_spec()}]
        ephemeral = [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}]
        for numbered in (
            workload("StatefulSet", "big", 500001),
            workload("StatefulSet", "big", 250001, volumeClaimTemplates=templates),
            workload("Deployment", "big", 250001, pod_spec(volumes=ephemeral)),
            workload("Job", "big", parallelism=500001, completionMode="Indexed"),
        ):
            self.assert_refused("more than 500000 numbered pods and claims", numbered, *place, "-f")
        scored = {
            "type": "LeastAllocated",
            "resources": [{"name": name} for name in list(many)[:17]],
        }
        fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": scored}}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"pluginConfig": [fit]}],
        }
        self.assert_refused("more than 16 resources", config, *place, "--config")
        types = {"types": [{"name": f"t{i}", "like": "n1"} for i in range(20001)]}
        self.assert_refused(
            "more than 20000 types", types, "size", "-c", "cluster.yaml", "--node-types"
        )

    def test_limits_on_scheduling_rules(self):
        def term(selector, **more):
            return {"topologyKey": "t", "labelSelector": selector, **more}

        def repels(*terms):
            return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}

        def spreads(*terms):
            hard = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            return {"topologySpreadConstraints": [{**each, **hard} for each in terms]}

        def node_affinity(kind, value):
            return {"affinity": {"nodeAffinity": {kind: value}}}

        exists = {"key": "k", "operator": "Exists"}
        names, half = list(keys(10001)), term({"matchLabels": keys(5001)})
        listed = {"matchExpressions": [{"key": "k", "operator": "In", "values": names}]}
        preferred = REQUIRED.replace("required", "preferred")
        preference = {"weight": 1, "preference": {"matchExpressions": [exists]}}
        long_preference = {"weight": 1, "preference": {"matchExpressions": [exists] * 73}}
        node_terms = {"nodeSelectorTerms": [{"matchExpressions": [exists] * 73}] * 137}
        too_many_values = "select by more than 10000 values"
        for cause, spec in (
            ("more than 1000 pod affinity terms", repels(*[term({})] * 1001)),
            ("more than 1000 spread constraints", spreads(*[term({})] * 1001)),
            ("more than 1000 node preferences", node_affinity(preferred, [preference] * 1001)),
            ("more than 1000 expressions", repels(term({"matchExpressions": [exists] * 1001}))),
            ("more than 10000 expressions", node_affinity(REQUIRED, node_terms)),
            (too_many_values, repels(half, half)),
            (too_many_values, spreads(half, half)),
            (too_many_values, repels(term(listed))),
            (too_many_values, repels(term({}, matchLabelKeys=names))),
            (too_many_values, repels(term({}, namespaces=names))),
            (too_many_values, repels(term({}, namespaceSelector=listed))),
            (too_many_values, node_affinity(preferred, [long_preference] * 137)),
        ):
            self.assert_refused(cause, pod("p", **spec), "top", "-c")

    def test_limits_on_queues(self):
        deep = {"name": "q"}
        for _ in range(31):
            deep = {"name": "q", "queues": [deep]}
        self.assert_refused(
            "more than 31 deep", batch.yunikorn(deep), "top", "-c", "cluster.yaml", "--config"
        )
        self.assert_refused("65535", batch.queue("q", weight=65536), "top", "-c")

    def test_limits_on_nomad_objects(self):
        place = "place", "-c", "nomad", "-f"
        self.assert_refused("more than 50000", nomad.job("j", nomad.group(count=50001)), *place)
        tasks = [nomad.task(f"t{i}") for i in range(1001)]
        self.assert_refused(
            "more than 1000 tasks", nomad.job("j", nomad.group(Tasks=tasks)), *place
        )
        crowded = nomad.node("n", resources={"Devices": [nomad.devices("t4", 4097)]})
        self.assert_refused("more than 4096 devices", crowded, "top", "-c")

    def test_limits_on_traces(self):
        trace = "replay", "--nodes", "trace/nodes.csv", "--trace"
        nodes = "replay", "--trace", "trace/jobs.csv", "--nodes"
        self.assert_refused("100000", JOBS + "0,1,1,100001", *trace)
        self.assert_refused("up to 10000000 tasks", JOBS + "0,1,1,100000\n" * 101, *trace)
        self.assert_refused("1000000", "gpu,count\n1,1000001", *nodes)
        self.assert_refused("over 64 GPUs", "gpu\n65", *nodes)
        self.assert_refused(
            "1000", JOBS + "0,1,1,1", "replay", "--fill=100", "--seed=1-1001", *trace[1:]
        )
        large = self.save("nodes.csv", "gpu,count\n64,200")
        self.assert_refused(
            "10000000", JOBS + "0,1,0.001,1", "replay", "--fill=100", "--nodes", large, "--trace"
        )
        rows = gzip.compress(b"0,1,1,1\n" * (1 << 20))
        self.assert_refused(
            "1024 MiB", gzip.compress(JOBS.encode()) + rows * 129, *trace, megabytes=2500
        )

    def test_limits_on_benchmark_scenarios(self):
        def scenario(suite, **case):
            return {"format": 1, "suite": suite, "cases": [{"name": "x", **case}]}

        sweep = [{axis: list(range(1, 100))} for axis in ("a", "b", "c")]
        self.assert_refused(
            "more than 1,000 cases", scenario("kubernetes", nodes=1, pods=1, sweep=sweep), "bench"
        )
        self.assert_refused("200000", scenario("kubernetes", nodes=200001, pods=1), "bench")
        self.assert_refused("4000000", scenario("scale", nodes=4000001), "bench")


def keys(count):
    return {f"k{i}": "v" for i in range(count)}


class LongListsTest(Case):
    """Each list is so long that quadratic work would exceed the caps of `run_capped`."""

    def answer(self, cluster, *words):
        dump = json.dumps({"kind": "List", "items": cluster}) if type(cluster) is list else cluster
        done = run_capped([*words, "-c", self.save("dump.json", dump), "-o", "json"], 1000)
        self.assertIn(done.returncode, (0, 1, 3), done.stderr)
        return json.loads(done.stdout)

    def nodes_chosen(self, cluster, *words):
        return [entry["node"] for entry in self.answer(cluster, "place", *words)["placed"]]

    def assert_kept_apart(self, old, new):
        """Asserts that the new pod may go only to the node that the old pod is not on."""
        old["spec"]["nodeName"] = "a"
        result = self.answer([node("a", "64"), node("b", "1"), old, new], "why", "new")
        self.assertEqual([row["node"] for row in result["nodes"] if row["feasible"]], ["b"])

    def test_a_selector_with_many_keys(self):
        labels = keys(200000)
        service = make("Service", "s", "default", spec={"selector": labels})
        cluster = [node("a"), service, pod("p", labels=labels, nodeName="a")]
        self.assertEqual(self.answer(cluster, "top")["total"]["requested"]["pods"], 1)

    def test_a_long_node_selector_among_many_nodes(self):
        wanted = keys(60000)
        nodes = [
            *(node(f"plain{i}", "64") for i in range(5000)),
            node("lacks-one", "64", keys(59999)),
            node("differs", "64", {**wanted, "k30000": "w"}),
            node("selected", "1", wanted),
        ]
        self.assertEqual(self.nodes_chosen([*nodes, pod("new", nodeSelector=wanted)]), ["selected"])

    def test_many_host_ports(self):
        pods = [pod("old"), pod("new")]
        for each, ports in zip(pods, (range(1, 20001), range(20000, 40000))):
            each["spec"]["containers"][0]["ports"] = [{"hostPort": port} for port in ports]
        self.assert_kept_apart(*pods)

    def test_many_label_keys(self):
        labels = {"app": "x", **keys(9998)}
        term = anti_affinity("x", matchLabelKeys=list(labels))
        self.assert_kept_apart(pod("old", labels=labels), pod("new", labels=labels, affinity=term))

    def test_many_topology_keys_that_no_node_has(self):
        def repelling(name):
            selector = {"matchLabels": {"app": "x"}}
            terms = [{"topologyKey": f"{name}-{i}", "labelSelector": selector} for i in range(1000)]
            return pod(name, "1m", nodeName="a", affinity={"podAntiAffinity": {REQUIRED: terms}})

        nodes = [node("a", "64", {"p7-7": ""}), node("b", "32", {"p7-7": ""}), node("c", "16")]
        small = [node(f"small{i}", "1m") for i in range(12000)]
        pods = [*(repelling(f"p{i}") for i in range(22)), pod("new", "8", {"app": "x"})]
        self.assertEqual(self.nodes_chosen([*nodes, *small, *pods]), ["c"])

    def test_a_node_affinity_that_excludes_many_names(self):
        names = [f"n{i}" for i in range(1, 400000)]
        term = {"matchExpressions": [{"key": HOST, "operator": "NotIn", "values": names[::-1]}]}
        new = pod("new", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})
        self.assertEqual(self.nodes_chosen([*(node(f"n{i}") for i in range(20000)), new]), ["n0"])

    def test_a_preference_for_many_names(self):
        names = [f"n{i}" for i in range(15000, 400000)]
        term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": names}]}
        preferred = {REQUIRED.replace("required", "preferred"): [{"weight": 1, "preference": term}]}
        new = pod("new", affinity={"nodeAffinity": preferred})
        nodes = [node(f"n{i}") for i in range(20000)]
        self.assertEqual(self.nodes_chosen([*nodes, new]), ["n15000"])

    def test_many_attachments_of_one_volume(self):
        spec = {"attacher": "d", "nodeName": "a", "source": {"persistentVolumeName": "v"}}
        attachments = [make("VolumeAttachment", f"a{i}", spec=spec) for i in range(20000)]
        self.assertEqual(self.nodes_chosen([node("a"), pod("new"), *attachments]), ["a"])

    def test_a_long_node_selector_with_many_terms(self):
        wanted = keys(12000)
        terms = [
            {"matchExpressions": [{"key": f"t{i}", "operator": "Exists"}]} for i in range(10000)
        ]
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
        nodes = [
            node("only-selected", "64", wanted),
            node("only-in-a-term", "64", {"t7": ""}),
            node("both", "1", {**wanted, "t7": ""}),
        ]
        new = pod("new", nodeSelector=wanted, affinity=affinity)
        self.assertEqual(self.nodes_chosen([*nodes, new]), ["both"])

    def test_searching_for_a_fix_to_a_long_node_selector(self):
        cluster = [node("a"), pod("new", nodeSelector=keys(20000))]
        self.assertEqual(self.answer(cluster, "why", "new")["verdict"], "no")

    def test_many_containers_that_name_their_own_resources(self):
        containers = [
            {"name": f"c{i}", "resources": {"limits": {"cpu": "1m", f"a.b/r{i}": "1"}}}
            for i in range(20000)
        ]
        crowded = make("Pod", "p", "default", spec={"nodeName": "a", "containers": containers})
        self.assertEqual(
            self.answer([node("a"), crowded], "top")["total"]["requested"]["cpu"], 20000
        )

    def test_scaling_down_a_stateful_set_that_asks_for_billions(self):
        proposal = self.save("set.json", workload("StatefulSet", "db", 1))
        cluster = [node("a"), workload("StatefulSet", "db", 2000000000)]
        self.assertEqual(self.nodes_chosen(cluster, "-f", proposal), ["a"])

    def test_many_distinct_properties_of_a_nomad_group(self):
        rules = [nomad.rule(f"${{meta.k{i}}}", "distinct_property", "1") for i in range(12000)]
        job = self.save("job.json", {"Job": nomad.job("j", nomad.group(Constraints=rules))})
        state = {"Nodes": [nomad.node("a"), nomad.node("b", meta=keys(12000))], "Allocs": []}
        self.assertEqual(self.nodes_chosen(json.dumps(state), "-f", job), ["b"])
