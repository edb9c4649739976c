"""Tests --kinds: the format of rows, their formulas, their errors and their limits."""

import re

from support import ROOT, answer, doubts, placed, run, unplaced
from support.kube import budget, claim_spec, make, node, pod, pod_spec, workload
from support.operators import OperatorCase, custom, default_class, owned_by_custom


def widget(name="w", **spec):
    return custom("example.com/v1", "Widget", name, **spec)


def rows(*more, **fields):
    """Returns a file of kinds, whose first row is for Widget and has these fields."""
    return {"format": 1, "kinds": [{"kind": "Widget", "group": "example.com", **fields}, *more]}


def entry(kind="Deployment", options=None, **spec):
    """Returns an entry that stands in for the pods of a widget, which have the label app=w."""
    template = {"metadata": {"labels": {"app": "w"}}, "spec": pod_spec("$(spec.cpu ?? 1)")}
    spec = {"replicas": "$(spec.size)", "selector": {"matchLabels": {"app": "w"}}, **spec}
    made = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "$(name)"}}
    made["spec"] = {**spec, "template": template}
    return {"standIn": True, "object": made, **(options or {})}


def own_pod(name, where="a", **labels):
    return owned_by_custom(pod(name, labels={"app": "w", **labels}, nodeName=where), widget())


class RowCase(OperatorCase):
    def with_rows(self, kinds, command, cluster, *words, proposal=None):
        flags = ["--kinds", self.save("kinds.yaml", kinds)]
        return self.ask(command, cluster, *words, *flags, proposal=proposal)

    def error(self, kinds, proposal=None):
        flags = self.inputs([node("a")], proposal or [widget(size=1)])
        done = run("place", *flags, "--kinds", self.save("kinds.yaml", kinds))
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        return done.stderr.replace(f"{self.folder}/", "")


class FormulaTest(RowCase):
    def values(self, formulas, **spec):
        """Returns the texts that a row's notes come to."""
        result = self.with_rows(
            rows(assumed=formulas), "place", [node("a")], proposal=[widget(**spec)]
        )
        return [text.split(": ", 1)[1] for text in result["assumed"] if text.startswith("Widget")]

    def test_expressions(self):
        cases = {
            "1 + 2 * 3 - 8 / 3": 5,
            "(0 - 7) / 2 * 10 + -7 % 3": -38,
            "divideUp(7, 2) + divideUp(6, 2)": 7,
            "spec.no.such[0] ?? spec.zero ?? 9": 0,
            "spec.none ?? 2 * 3": 6,
            "spec.list[-1].name + spec['list'][0].name": "ba",
            "min(max(spec.none, 2), [5, 1], spec.none) + sum([item.n for item in spec.list])": 8,
            "join([key + text(n) for n, key in spec.map if n > 1], ',')": "y2,z3",
            "join([[i * j for j in range(i)] for i in range(4)], '')": "002036",
            "1 if spec.empty else 2": 1,
            "'a' if spec.zero or [] or '' else 'b' if not spec.none else 'c'": "b",
            "2 <= 2 and 2 < 3 and 3 >= 3 and not 2 > 2 and 1 != '1'": "true",
            "'x' in spec.map and 'b' in 'abc' and 3 not in [1, 2] and not 1 in null": "true",
            "only(spec.map, 'x y') == without(spec.map, 'z') and spec.map != spec.empty": "true",
            "named(spec.list, 'b').n + number('38') + size(spec.map)": 45,
            "lower(split('A--B', '--')[1]) + kind + name + namespace": "bWidgetwdefault",
            "startsWith('abc', 'ab') and not endsWith('abc', 'ab')": "true",
        }
        listed = [{"name": "a", "n": 3}, {"name": "b", "n": 4}]
        spec = {"zero": 0, "empty": {}, "list": listed, "map": {"x": 1, "y": 2, "z": 3}}
        self.assertEqual(
            self.values([f"$({text}) = {i}" for i, text in enumerate(cases)], **spec),
            [f"{value} = {i}" for i, value in enumerate(cases.values())],
        )

    def test_directives(self):
        base = {"containers": [{"name": "a", "x": 1, "y": 2}], "tolerations": [1, 2]}
        over = {"containers": [{"name": "b"}, {"name": "a", "y": 3}], "tolerations": [3]}
        merged = {"$merge": [base, None], **over, "key$(1)": "v", "gone": "$(null)"}
        shown = (
            "$(join([c.name + text(c.x) + text(c.y) for c in m.containers] + m.tolerations, ' '))"
        )
        formulas = [
            {"$let": {"m": merged}, "$then": shown + " $(m.key1) $(size(m))"},
            {"$each": "n, i in [5, 6]", "$if": "i", "$then": "then $(n)", "$else": ["else $(n)"]},
        ]
        self.assertEqual(self.values(formulas), ["a13 b 3 v 3", "else 5", "then 6"])

    def test_errors_name_the_line_and_the_cause(self):
        start = "format: 1\nkinds:\n- kind: Widget\n  group: example.com\n  "
        for line, cause in [
            ("create: []", 'there is no field "create" here; did you mean "creates"?'),
            ("creates:", "creates is empty; leave it out if the kind makes no pods"),
            ("creates: [{standin: true}]", 'did you mean "standIn"?'),
            ("unknown: $(sepc.a)", 'there is no variable sepc; did you mean "spec"?'),
            ("unknown: $(labels.a)", "there is no variable labels"),
            ("unknown: $(mix(1))", "there is no function mix; did you mean"),
            ("unknown: $(size(1, 2))", "size takes 1 argument, not 2"),
            ("unknown: $(1 +)", 'expected a value at ")"'),
            ("unknown: $(1 2)", 'expected ")" at "2)"'),
            ("unknown: $(1", 'expected ")" at the end'),
            ("unknown: $('a)", "has no closing quote"),
            ("unknown: {$iff: a}", 'there is no directive $iff; did you mean "$if"?'),
            ("unknown: {$if: $(spec)}", "without $(...) around it"),
            ("unknown: {$else: a}", "$else needs an $if"),
            ("unknown: {$then: a, b: c}", "$then is the whole value"),
            (
                "unknown: $(1 / 0)",
                "a divisor must be more than 0, for Widget default/w (proposal.json:",
            ),
            ("unknown: $(9223372036854775807 + 1)", "overflows 64 bits"),
            ("unknown: $(range(9999999))", "more than 5000000 steps"),
            ("unknown: $(objects('Other.example.com'))", "objects() needs a row for Other"),
            (f"unknown: $({'(' * 60}1{')' * 60})", "nested more than 50 deep"),
            (f"unknown: $({'1+' * 2000}1)", "more than 1000 operators"),
        ]:
            with self.subTest(line[:40]):
                self.assertRegex(self.error(start + line), r"kinds.yaml:5: .*" + re.escape(cause))

    def test_a_bad_file_is_refused(self):
        itself = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
        doubled = {
            "v0": {"a": 1},
            **{f"v{i + 1}": dict.fromkeys("ab", f"$(v{i})") for i in range(60)},
        }
        for kinds, cause in [
            ("", "there are no kinds in it"),
            ("kinds: []", 'begins with "format: 1"'),
            ({"format": 2, "new": 1}, "format 2, which needs a newer stowplan"),
            (rows(group="example.com/v1"), "with no version"),
            (rows(kind="Job", group="batch.volcano.sh"), "Job is built in"),
            (rows(group="Example.com"), "is not a domain"),
            (rows(kind="Ｗidget"), "is not a single word in ASCII"),
            (rows(creates=[entry(), entry()]), "the name default/w is used twice"),
            (rows(creates=[entry(options={"steps": [{}] * 1001})]), "more than 1000 steps"),
            (rows(creates=[{}]), "needs an object with an apiVersion"),
            (rows(creates=[{"object": itself}]), "create each other more than 5 deep"),
            (rows(creates=[entry()], onLoss="back"), 'onLoss is "back"'),
            (rows(**{"$let": doubled}, creates=[entry(extra="$(v60)")]), "more than 5000000 steps"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.error(kinds))

    def test_a_wrong_value_is_reported_in_the_users_object(self):
        text = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec:\n  size: two\n"
        self.assertIn(
            'proposal.json:5: size is "two", where a whole number belongs',
            self.error(rows(assumed="$(spec.size * 2)"), text),
        )
        self.assertRegex(
            self.error(rows(creates=[entry()]), text),
            r"proposal.json:5: replicas .* the Deployment that the row at kinds.yaml:\d+ makes",
        )


class RowTest(RowCase):
    def test_the_example_in_the_manual_works(self):
        example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/kinds.md").read_text(), re.S)[1]
        cache = custom("example.com/v1", "Cache", "c", shards=2, resources={"limits": {"cpu": 1}})
        result = self.with_rows(example, "place", [node("a", "5")], proposal=[cache])
        self.assertEqual((len(placed(result)), len(unplaced(result))), (5, 1))

    def test_a_users_row_replaces_a_shipped_one_for_its_versions(self):
        wanted = [custom("monitoring.coreos.com/v1", "Alertmanager", "a")]
        for versions, count in [(["v1"], 0), (["v2"], 1)]:
            kinds = rows(kind="Alertmanager", group="monitoring.coreos.com", versions=versions)
            result = self.with_rows(kinds, "place", [node("a")], proposal=wanted)
            self.assertEqual((result["verdict"], len(placed(result))), ("yes", count))
        ignored = self.place([node("a")], wanted, flags=["--ignore-kind", "Alertmanager"])
        self.assertEqual((ignored["verdict"], ignored["placed"]), ("yes", []))

    def test_every_offline_command_takes_rows(self):
        kinds, cluster = rows(creates=[entry()]), [node("a"), node("b")]
        for words in ("place", "why w", "headroom w", "drain a", "lose a", "size --like a"):
            command, *rest = words.split()
            result = self.with_rows(kinds, command, cluster, *rest, proposal=[widget(size=2)])
            self.assertEqual(result["verdict"], "yes", words)
        self.assertIn("nodes", self.with_rows(kinds, "top", cluster, proposal=[widget(size=2)]))

    def test_a_fault_points_to_the_users_manifest(self):
        wanted = "\napiVersion: monitoring.coreos.com/v1\nkind: Alertmanager\nmetadata: {name: a}\n"
        done = run("place", *self.inputs([node("a", "1m")], wanted), "-n", "ops")
        self.assertRegex(
            done.stdout, r"(?s)^No.*ops/alertmanager-a-0.*Manifest:\s+\S*proposal.json:2"
        )

    def test_hooks_run_before_and_after_an_operators_pods(self):
        for event, verdict in [("pre-install", "yes"), ("post-install", "no")]:
            hook = workload("Job", "hook", template=pod_spec("3"))
            hook["metadata"]["annotations"] = {"helm.sh/hook": event}
            wanted = [widget(size=2), hook]
            result = self.with_rows(rows(creates=[entry()]), "place", [node("a")], proposal=wanted)
            self.assertEqual(result["verdict"], verdict)
        test = {
            **widget(size=9),
            "metadata": {"name": "w", "annotations": {"helm.sh/hook": "test"}},
        }
        result = self.with_rows(rows(creates=[entry()]), "place", [node("a")], proposal=[test])
        self.assertEqual((result["verdict"], result["placed"]), ("yes", []))

    def test_notes_decide_the_verdict(self):
        for field, verdict in [("unknown", "unknown"), ("refused", "no"), ("assumed", "yes")]:
            result = self.with_rows(
                rows(**{field: "is odd"}), "place", [node("a")], proposal=[widget()]
            )
            self.assertEqual(result["verdict"], verdict)
            self.assertRegex(str(result[field]), "Widget default/w.*is odd")

    def test_a_row_reads_and_creates_other_custom_objects(self):
        inner = {"apiVersion": "example.com/v1", "kind": "Part", "metadata": {"name": "$(name)-p"}}
        inner["spec"] = {"size": "$(named(objects('Plan.example.com'), 'plan').spec.size)"}
        kinds = rows(
            {"kind": "Part", "group": "example.com", "creates": [entry()]},
            {"kind": "Plan", "group": "example.com", "clusterScoped": True},
            creates=[{"object": inner}],
        )
        old, new = (custom("example.com/v1", "Plan", "plan", size=size) for size in (2, 3))
        for proposal, count in [([widget()], 2), ([widget(), new], 3)]:
            result = self.with_rows(kinds, "place", [node("a"), old], proposal=proposal)
            self.assertEqual(list(placed(result)), [f"default/w-p-{i}" for i in range(count)])

    def test_a_dumped_object_is_read_whole_in_every_form(self):
        kinds = rows(assumed="it had $(existing.spec.odd.deep)")
        text = (
            "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {odd: {deep: 7}}"
        )
        for dumped in (text, widget(odd={"deep": 7}), [widget(odd={"deep": 7})]):
            more = ["-c", self.save("more.yaml", dumped)]
            result = self.with_rows(kinds, "place", [node("a")], *more, proposal=[widget()])
            self.assertIn("Widget default/w: it had 7", result["assumed"])

    def test_numbered_pods_keep_their_numbers_and_name_their_claims(self):
        claims = [{"metadata": {"name": "*-wal"}, "spec": claim_spec()}]
        kinds = rows(creates=[entry("StatefulSet", ordinals={"start": 1})])
        cluster = [node("a"), own_pod("w-1"), own_pod("w-4")]
        result = self.with_rows(kinds, "place", cluster, proposal=[widget(size=3)])
        self.assertEqual((list(placed(result)), result["stopped"]), (["default/w-2"], []))
        result = self.with_rows(kinds, "place", cluster, proposal=[widget(size=1)])
        self.assertEqual([row["task"] for row in result["stopped"]], ["default/w-4"])
        kinds = rows(creates=[entry("StatefulSet", volumeClaimTemplates=claims)])
        quota = make("ResourceQuota", "q", "default", spec={"hard": {"requests.storage": "0"}})
        cluster = [node("a"), default_class(), quota]
        result = self.with_rows(kinds, "place", cluster, proposal=[widget()])
        self.assertIn("w-0-wal", str(result["unplaced"]))

    def test_sets_with_steps_are_updated_together(self):
        other = entry(options={"steps": [{"new": "100%"}]}, selector={"matchLabels": {"app": "x"}})
        other["object"]["metadata"] = {"name": "x"}
        other["object"]["spec"]["template"] = {
            "metadata": {"labels": {"app": "x"}},
            "spec": pod_spec(),
        }
        kinds = rows(creates=[entry(options={"steps": [{"new": "100%"}]}), other])
        pods = [own_pod("w-a"), own_pod("x-a", app="x")]
        for cpu, verdict in [("5", "yes"), ("4900m", "no")]:
            result = self.with_rows(
                kinds, "place", [node("a", cpu), *pods], proposal=[widget(cpu=2)]
            )
            self.assertEqual(result["verdict"], verdict)

    def test_stand_ins_of_one_name_are_the_same_only_within_one_operator(self):
        for group, count in [("example.com", 2), ("example.org", 4)]:
            kinds = rows({"kind": "Part", "group": group, "creates": [entry()]}, creates=[entry()])
            wanted = [widget(size=2), custom(f"{group}/v1", "Part", "w", size=2)]
            result = self.with_rows(kinds, "place", [node("a")], proposal=wanted)
            self.assertEqual(len(placed(result)), count)

    def test_a_stand_in_is_not_counted_by_a_quota(self):
        quota = make(
            "ResourceQuota", "q", "default", spec={"hard": {"count/statefulsets.apps": "0"}}
        )
        for is_stand_in, verdict in [(True, "yes"), (False, "no")]:
            kinds = rows(creates=[entry("StatefulSet", {"standIn": is_stand_in})])
            result = self.with_rows(kinds, "place", [node("a"), quota], proposal=[widget()])
            self.assertEqual(result["verdict"], verdict)

    def test_on_loss_decides_drains_and_losses(self):
        kinds = rows(creates=[entry()], onLoss="$(labels.fate ?? spec.fate)")
        nodes = [node("a", "9"), node("b")]
        for fate, verdicts in [
            ("replaced", ["yes", "yes"]),
            ("replacedWhenGone", ["yes", "no"]),
            ("failsJob", ["no", "no"]),
            ("unknown", ["unknown", "unknown"]),
        ]:
            for cluster, proposal in [([own_pod("p", fate=fate)], None), ([], [widget(fate=fate)])]:
                results = [
                    self.with_rows(kinds, command, nodes + cluster, "a", proposal=proposal)
                    for command in ("drain", "lose")
                ]
                self.assertEqual([result["verdict"] for result in results], verdicts, fate)
        silent = self.with_rows(rows(), "drain", [*nodes, own_pod("p")], "a")
        self.assertEqual(doubts(silent), {"Pod default/p": "owners"})

    def test_a_budget_may_need_a_scale_subresource(self):
        cluster = [node("a"), node("b"), own_pod("p"), budget("w", maxUnavailable=1)]
        for scale, verdict in [(None, "yes"), (False, "no")]:
            result = self.with_rows(rows(onLoss="replaced", scale=scale), "drain", cluster, "a")
            self.assertEqual(result["verdict"], verdict)


class UnknownKindTest(RowCase):
    def test_the_guessed_row_works(self):
        group = {"count": 2, "pod-template": {"spec": pod_spec()}}
        for wanted, count in [
            (widget(replicas=3, template={"spec": pod_spec()}), 3),
            (widget(groups=[group, {"pod": pod_spec()}]), 3),
            (widget(instances=5, resources={"requests": {"cpu": "1"}}), 4),
        ]:
            (guess,) = self.place([node("a")], [wanted])["unknown_kinds"]
            result = self.with_rows(guess["row"], "place", [node("a")], proposal=[wanted])
            self.assertEqual((guess["kind"], len(placed(result))), ("Widget", count))

    def test_every_command_names_the_kind(self):
        flags = self.inputs([node("a"), node("b")], [widget()])
        for words in ("place", "why w", "headroom w", "headroom", "drain a", "size --like a"):
            done = run(*words.split(), *flags)
            self.assertEqual(done.returncode, 3, words)
            self.assertRegex(done.stdout, "^Cannot tell: the kind Widget is not known")
            self.assertIn("\n  - kind: Widget\n", done.stdout)
            self.assertIn("Widget default/w", doubts(answer(*words.split(), *flags)))
        for command in ("why", "headroom"):
            self.assertEqual(run(command, "w", *flags, "--ignore-kind", "Widget").returncode, 2)


class SwitchoverTest(RowCase):
    def test_a_row_says_how_a_primary_is_moved(self):
        rule = {"instanceLabel": "app", "instance": "w", "clusterLabel": "app", "roleLabel": "role"}
        rule |= {"primary": "leader", "replica": "follower", "budgetSuffix": "-leader"}
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"role": "leader"}}}
        cluster = [
            node("a"),
            node("b"),
            make("PodDisruptionBudget", "w-leader", "default", spec=spec),
        ]
        cluster += [own_pod("w-0", role="leader"), own_pod("w-1", "b", role="follower")]
        for fields, verdict in ({}, "no"), ({"switchover": rule}, "yes"):
            result = self.with_rows(rows(onLoss="replaced", **fields), "drain", cluster, "a")
            self.assertEqual(result["verdict"], verdict)
        self.assertIn("instance", self.error(rows(switchover={"instanceLabel": "app"})))
