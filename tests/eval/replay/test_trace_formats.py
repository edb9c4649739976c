"""Tests reading traces in each format: CSV, the Standard Workload Format and Kubernetes dumps."""

import gzip
import json

from support import DATA, ROOT, Case, answer, run
from support.batch import GPU, at, group, member, timestamp_at
from support.kube import anti_affinity, node, pod

JOBS = (ROOT / "examples/trace/jobs.csv").read_text()
NODES = ROOT / "examples/trace/nodes.csv"
LOG = "; MaxProcs: 4\n1 0 -1 90 4 -1 -1 -1 60 -1 1 7 -1 -1 2 -1 -1 -1\n2 10 -1 5 9 -1 -1 2 -1 -1 1 7 -1 -1 3 -1 -1 -1\n"


class TraceCase(Case):
    def flags(self, content, *more, nodes=NODES):
        return (
            "replay",
            "--policy=easy",
            "--trace",
            self.save("t", content),
            *(["--nodes", nodes] if nodes else []),
            *more,
        )

    def result(self, content, *more, **options):
        return answer(*self.flags(content, *more, **options))

    def assert_refused(self, content, expected, **options):
        done = run(*self.flags(content, **options))
        self.assertEqual((done.returncode, done.stdout), (2, ""), expected)
        self.assertIn(expected, done.stderr)


class TableTest(TraceCase):
    def test_a_spreadsheets_file_gives_the_clean_result(self):
        rows = [line.split(",") for line in JOBS.splitlines()]

        def saved(separator, change=lambda cell: cell, end="\n", rows=rows):
            return "".join(separator.join(map(change, row)) + end for row in rows)

        forms = {
            "mark and CRLF": saved(",", end="\r\n").encode("utf-8-sig"),
            "CR": saved(",", end="\r"),
            "semicolons and decimal commas": "sep=;\n"
            + saved(";", lambda cell: cell.replace(".", ",")),
            "tabs": saved("\t"),
            "quotes and spaces": saved(",", lambda cell: f'" {cell} "'),
            "a title, and empty rows and columns": "[March], all queues\n,,\n"
            + saved(",", end=",,\n,,,\n"),
            "other order and case": saved(
                ",", rows=[[c.title() for c in rows[0]][::-1]] + [r[::-1] for r in rows[1:]]
            ),
            "gzip": gzip.compress(JOBS.encode()),
        }
        clean = self.result(JOBS)
        for name, content in forms.items():
            with self.subTest(name):
                self.assertEqual(self.result(content), clean)
        self.assertEqual(
            answer("replay", "--policy=easy", "--trace=-", "--nodes", NODES, stdin=JOBS.encode()),
            clean,
        )

    def test_every_spelling_of_a_value_means_the_same(self):
        clean = self.result("submit,run,cpu,memory,gpu\n3600,5400,1.5,1Gi,0.5\n3660,90000,96,0,8")
        for text in (
            "submit,run,cpu,memory,gpu\n1970-01-01 01:00,1h30m,1500m,1073741824,500m\n1970-01-01T02:01:00+01:00,1-01:00:00,96.0,,8",
            "submit,start,end,cpu,memory_mib,gpu\n3600,4000,9400,1.5,1024,.5\n3660,3660,93660,96,0,8",
            "cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,qos\n1500,1024,1,500,3600,9000,LS\n96000,0,8,1000,3660,93660,BE",
        ):
            self.assertEqual(self.result(text), clean)

    def test_a_bad_row_names_its_line_or_is_counted(self):
        good = 'submit,run,cpu,gpu,name\n0,5,1,0,"two\nlines"\n\n'
        for row, expected in (
            ("0,5,two,0,x", 'cpu "two" is not an amount'),
            ("0,5,-1,0,x", "is negative"),
            ('0,"1,200",1,0,x', "could be thousands or a fraction"),
            ("01/02/2026,5,1,0,x", "is not seconds, or a time like"),
            ("1767225600000,5,1,0,x", "too large to be in seconds"),
            ("0,1:30,1,0,x", "or a duration like"),
            ("0,5,1,1.5,x", "neither a fraction of one GPU nor a whole number"),
            (",5,1,0,x", 'submit "" is empty'),
            ("0,5,0,0,x", "it has no CPU, memory or GPU"),
            ("0,5,1", "it has 3 cells, and the heading has 5"),
            ("0,5,1,0,x,y", "it has 6 cells"),
        ):
            with self.subTest(row):
                self.assert_refused(good + row, "t:5: ")
                self.assert_refused(good + row, expected)
                result = self.result(good + row, "--skip-bad-rows")
                self.assertEqual((result["job_count"], result["skipped_rows"]), (1, 1))
                self.assertIn(expected, result["assumed"][0])

    def test_a_bad_file_names_its_cause(self):
        for content, expected in (
            (JOBS.encode("utf-16"), "it is UTF-16"),
            (gzip.compress(JOBS.encode())[:-20], "cannot read further"),
            ("submit,run,cpu\n46083.375,1,1\n46084,1,1", "days since 1900"),
            ("", "nor CSV with a heading"),
            ("submit,run,cpu\n", "there are no jobs in it"),
            (
                "submit,runtime,cpu\n0,1,1",
                "t:1: submit needs a column run or end; these columns are not known: runtime",
            ),
            ("submit,run,cpu,cpus\n0,1,1,1", "the columns cpu and cpus are the same"),
            (
                'submit,run,cpu\n0,1,1\n0,"1,1\n0,1,1',
                "t:3: a quote is out of place or never closed",
            ),
        ):
            self.assert_refused(content, expected)
        self.assert_refused(
            JOBS, 'n:3: there is a node "a" already', nodes=self.save("n", "name,cpu\na,1\na,2")
        )
        self.assert_refused(
            JOBS, "looks like a sum", nodes=self.save("n", "name,cpu\na,1\nTotal,1")
        )

    def test_a_bad_heading_lists_unknown_columns_only_if_it_has_some(self):
        self.assert_refused("name,submit,cpu\na,1,1", "t:1: submit needs a column run or end\n")

    def test_a_slurm_accounting_log_is_read(self):
        log = """JobID|Submit|Start|End|Timelimit|NCPUS|Partition
                 1|2026-01-01T00:00:00|2026-01-01T00:10:00|Unknown|00:01:00|96|gpu
                 2|2026-01-01T00:00:00|None|2026-01-02T00:00:00|UNLIMITED|1|gpu"""
        result = self.result(log)
        self.assertEqual((result["job_count"], result["runs"][0]["span_seconds"]), (1, 60))
        self.assertIn("before they ran are left out: 1", result["assumed"][0])

    def test_a_column_that_is_not_read_is_named(self):
        self.assertIn("not read: limt", self.result("submit,run,cpu,limt\n0,1,1,1")["assumed"][0])


class WorkloadFormatTest(TraceCase):
    def test_times_queues_and_cancelled_jobs_are_read(self):
        cancelled = "3 20 -1 -1 -1 -1 -1 2 60 -1 5 7 -1 -1 3 -1 -1 -1\n"
        result = self.result(
            (LOG + cancelled).replace("\n", "\r\n\r\n").encode("utf-8-sig"), nodes=None
        )
        waits = {each["queue"]: each["max_wait_seconds"] for each in result["runs"][0]["queues"]}
        self.assertEqual((waits, result["runs"][0]["span_seconds"]), ({"2": 0, "3": 50}, 65))
        self.assertIn("are left out: 1", result["assumed"][0])

    def test_a_malformed_log_is_refused(self):
        self.assert_refused(
            LOG.replace(" 90 ", " 9o "), 't:2: field 4, "9o", is not a number', nodes=None
        )
        self.assert_refused(LOG[:-4], "t:3: it has fewer than 18 fields", nodes=None)
        self.assert_refused(LOG.replace("MaxProcs", "Note"), "MaxProcs", nodes=None)


def ran(obj, start, end=None):
    """Gives a pod the status of having run from `start` to `end`, or of still running."""
    obj["spec"]["nodeName"] = "old"
    obj["status"] = {"phase": "Succeeded" if end else "Running", "startTime": timestamp_at(start)}
    if end:
        obj["status"]["containerStatuses"] = [
            {"state": {"terminated": {"finishedAt": timestamp_at(end)}}}
        ]
    return obj


class KubernetesTest(TraceCase):
    def waits(self, content, flags=("--history",)):
        trace = self.save("t.json", content)
        (result,) = answer("replay", "--trace", trace, "--policy=kubernetes", *flags)["runs"]
        return {each["queue"]: each.get("max_wait_seconds") for each in result["queues"]}

    def test_the_pods_of_a_dump_are_rescheduled_with_all_their_constraints(self):
        labels = {"app": "db"}
        apart = [
            pod(
                "db",
                labels=labels,
                namespace=name,
                affinity=anti_affinity("db", namespaceSelector={}),
            )
            for name in "abc"
        ]
        dump = [
            node("n", extra={GPU: "1"}),
            at(0, ran(apart[0], 500, 600)),
            at(10, ran(apart[1], 700)),
            at(20, apart[2]),
            at(30, pod("small", namespace="d")),
        ]
        self.assertEqual(self.waits(dump), {"a": 0, "b": 90, "c": None, "d": 0})

    def test_cancelled_and_gated_pods_do_not_run_and_deadlines_end_pods(self):
        cancelled = at(0, pod("p", "4", namespace="cancelled"))
        cancelled["metadata"]["deletionTimestamp"] = timestamp_at(7200)
        gated = at(0, pod("p", "4", namespace="gated", schedulingGates=[{"name": "g"}]))
        limited = at(1, ran(pod("p", "4", namespace="a", activeDeadlineSeconds=100), 1))
        dump = [node("n"), cancelled, gated, limited, at(2, pod("p", "4", namespace="b"))]
        self.assertEqual(self.waits(dump), {"a": 0, "b": 99})

    def test_a_dump_starts_from_its_placement_with_the_time_that_is_left(self):
        def on(name, made):
            return {**made, "spec": {**made["spec"], "nodeName": name}}

        limit = {"activeDeadlineSeconds": 500}
        apart = [on(n, at(0, ran(pod(n, namespace="a", **limit), 100))) for n in "nm"]
        cordoned = on("c", at(0, ran(pod("stays", "4", namespace="c"), 0)))
        finished = at(0, ran(pod("p", "4", namespace="finished"), 0, 50))
        nodes = [node("n"), node("m"), node("c", unschedulable=True)]
        dump = [*nodes, *apart, cordoned, finished, at(300, pod("p", "4", namespace="b"))]
        self.assertEqual(self.waits(dump, ()), {"a": 100, "b": 330, "c": 0})

    def test_a_gang_waits_for_its_last_member(self):
        members = [at(20 * number, ran(member("g", number), 50, 60)) for number in range(3)]
        self.assertEqual(self.waits([node("n"), group("g", 3, queue="ml"), *members]), {"ml": 40})

    def test_each_recreation_of_a_pod_in_a_watch_is_a_separate_job(self):
        def event(kind, created, deleted=None, namespace="a"):
            obj = at(created, ran(pod("p", "4", namespace=namespace), created))
            obj["metadata"].update({"deletionTimestamp": timestamp_at(deleted)} if deleted else {})
            return json.dumps({"type": kind, "object": obj})

        lines = [
            json.dumps({"type": "ADDED", "object": node("n")}),
            *(event("ADDED", 0), event("MODIFIED", 0, 130), event("DELETED", 0, 100)),
            *(event("ADDED", 100), event("DELETED", 100, 150), event("ADDED", 120, namespace="b")),
            json.dumps({"type": "DELETED", "object": node("n")}),
        ]
        self.assertEqual(self.waits("\n".join(lines), ()), {"a": 0, "b": 30})

    def test_a_recorded_watch_gives_one_job_for_each_pod(self):
        dump = DATA / "dump"
        files = "--nodes", dump / "raw-nodes-list.json", "--trace", dump / "raw-pods-watch.jsonl"
        events = map(json.loads, (dump / "raw-pods-watch.jsonl").read_text().splitlines())
        uids = {event["object"]["metadata"].get("uid") for event in events} - {None}
        self.assertEqual(answer("replay", *files, "--fill=10")["job_count"], len(uids))
