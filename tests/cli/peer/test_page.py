"""Tests the page of `-o html` in a real browser.

STOWPLAN_SHOTS names a folder in which to save screenshots.
"""

import os
from pathlib import Path

from cli.peer.browser import Browser
from support import ROOT, Case, batch, run
from support.kube import ZONE, deployment, node, pod, pod_spec, running, zoned_nodes

POOL = "karpenter.sh/nodepool"
MARKUP = "</script><!--<img src=x onerror='window.ran=1'>&amp;\""


class PageTest(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser().__enter__()
        cls.addClassCleanup(cls.browser.__exit__)

    def show(self, *words, **looks):
        done, page = run(*words, "-o", "html"), self.folder / f"{len(self.browser.events)}.html"
        self.assertEqual((done.returncode, done.stderr), (run(*words).returncode, ""))
        page.write_text(done.stdout)
        self.browser.open(page, **looks)
        self.addCleanup(self.check_nothing_went_wrong)
        if "STOWPLAN_SHOTS" in os.environ:
            name = f"{self._testMethodName}-{words[0]}-{looks.get('scheme', 'light')}.png"
            self.browser.screenshot(Path(os.environ["STOWPLAN_SHOTS"]) / name)

    def check_nothing_went_wrong(self):
        browser = self.browser
        self.assertEqual(
            browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded"), []
        )
        self.assertEqual(len(browser.seen("Network.requestWillBeSent")), 1)
        self.assertIsNone(browser.value("window.ran"))
        self.assertEqual(browser.value("document.querySelectorAll('img').length"), 0)

    def test_every_offline_command_has_a_page_with_its_verdict_first(self):
        kubernetes = "-c", ROOT / "examples" / "cluster.yaml"
        nomad = "-c", ROOT / "examples" / "nomad", "-f", ROOT / "examples" / "web.nomad.json"
        common = (
            ["place"],
            ["why"],
            ["size"],
            ["headroom"],
            ["lose", "--each", "node"],
            ["drain", "--waves"],
        )
        for inputs, task in (kubernetes, "report"), (nomad, "web"):
            for words in *common, ["why", task]:
                self.show(*words, *inputs)
                verdict = run(*words, *inputs, env={"COLUMNS": "999"}).stdout.splitlines()[0]
                self.assertEqual(self.browser.text("body").splitlines()[0], verdict)
                self.assertIn("Stranded capacity", self.browser.text("#stranded"))
                self.check_nothing_went_wrong()
            self.show("top", *inputs)
            self.assertRegex(self.browser.text("h1"), r"^\d+ nodes")

    def test_markup_in_names_is_escaped(self):
        labels = {MARKUP: MARKUP}
        cluster = [
            node(MARKUP, labels={ZONE: MARKUP, POOL: MARKUP, **labels}),
            pod("big" + MARKUP, "9"),
        ]
        cluster += [pod("bare" + MARKUP, labels=labels, nodeName=MARKUP), batch.queue(MARKUP)]
        self.show("lose", "--each", "zone", *self.inputs(cluster))
        for section in "#answer", "#pending", "#queues", "#map":
            self.assertIn(MARKUP, self.browser.text(section))
        self.browser.press("/")
        self.browser.type("onerror")
        self.assertIn(f"default/bare{MARKUP}\t{MARKUP}={MARKUP}", self.browser.text("#details"))
        self.check_nothing_went_wrong()
        self.show("drain", MARKUP, *self.inputs(cluster))
        self.assertIn(MARKUP, self.browser.value("document.title"))

    def test_the_page_leads_with_workloads_and_shows_pools_before_and_after(self):
        places = {"web-a": "a", "web-b": "b", "db-a": "a"}
        cluster = [node(n, labels={POOL: n[:-2], ZONE: zone}) for n, zone in places.items()]
        cluster += running("old", "web-a", nodeSelector={POOL: "web"})
        small = deployment(pod_spec("2", nodeSelector={POOL: "db"}), "small")
        self.show("place", *self.inputs(cluster, [small, deployment(pod_spec("9"), "large")]))
        browser = self.browser
        self.assertEqual(browser.value("document.querySelector('section').id"), "workloads")
        self.assertRegex(
            browser.text("#workloads"),
            r"Deployment default/large\tno: 1 pod cannot be placed\s+"
            r"Deployment default/small\tyes: 1 pod placed",
        )
        self.assertRegex(browser.text("#answer"), r"Manifest: \S+proposal.json:\d+")
        self.assertIn("db\t1\t0 (0%) → 2 (50%)", browser.text("#changes"))
        self.assertEqual(
            browser.text("#map").split("\n")[:4],
            [
                "db 1 node, cpu 0% → 50%, memory 0%",
                "a 1 node, cpu 0% → 50%, memory 0%",
                "db-a",
                "0% → 50%",
            ],
        )
        self.show("lose", "web-a", "--deleted", *self.inputs(cluster))
        self.assertEqual(
            browser.value("[...document.querySelectorAll('#map .cell')].map(c => c.title)"),
            ["db-a: 0%", "web-a: 25% → out, drained or lost", "web-b: 0% → 25%, gains pods"],
        )
        self.assertIn("web 2 → 1 node, cpu 13% → 25%", browser.text("#map"))

    def test_the_page_of_a_loss_leads_with_the_workloads_that_suffer(self):
        cluster = zoned_nodes("a1", "b1") + running("db", "a1", "a1", nodeSelector={ZONE: "zone-a"})
        self.show("lose", "--each", "zone", *self.inputs(cluster))
        self.assertIn("default/db\tgoes down\tzone-a", self.browser.text("main table"))

    def test_the_page_works_by_keyboard(self):
        cluster = zoned_nodes("a1", "a2", "b1", "b2") + running("web", "a1", "b2", cpu="3500m")
        self.show("top", *self.inputs(cluster + running("db", "b1")))
        browser, visited = self.browser, []
        for key in "/", "Tab", "Tab", "ArrowRight", "ArrowDown", "ArrowLeft", "ArrowUp", "End":
            browser.press(key)
            visited.append(browser.value("document.activeElement.title.split(':')[0]"))
        self.assertEqual(visited, ["", "", "a1", "a2", "b2", "b1", "a1", "b2"])
        self.assertIn("default/web-1-1", browser.text("#details"))
        shades = browser.value(
            "[...document.querySelectorAll('#map .cell')].map(c => c.classList[1])"
        )
        self.assertEqual(shades, ["f4", "f0", "f1", "f4"])
        self.assertIn("cpu\t8 (50%)\t8\t1 (13% of the free)", browser.text("#stranded"))
        browser.press("/")
        browser.type("app=DB")
        self.assertEqual(browser.text("#status"), "Found 1 node and 1 pod.")
        browser.press("Enter")
        self.assertEqual(browser.value("document.activeElement.title"), "b1: 25%")

    def test_the_page_follows_the_colour_scheme_and_fits_a_phone(self):
        backgrounds = []
        for scheme in "light", "dark":
            teams = "-c", ROOT / "examples" / "teams.yaml"
            self.show("place", *teams, scheme=scheme, width=400 if scheme == "dark" else 1280)
            backgrounds.append(
                self.browser.value("getComputedStyle(document.body).backgroundColor")
            )
            self.assertTrue(
                self.browser.value("document.documentElement.scrollWidth <= innerWidth")
            )
        self.assertEqual(backgrounds, ["rgb(255, 255, 255)", "rgb(16, 20, 24)"])

    def test_the_page_shows_and_searches_five_thousand_nodes(self):
        names = [f"{'abc'[i % 3]}{i}" for i in range(5000)]
        self.show(
            "lose", "--each", "zone", *self.inputs(zoned_nodes(*names) + running("web", *names))
        )
        self.assertEqual(self.browser.value("document.querySelectorAll('#map .cell').length"), 5000)
        self.browser.press("/")
        self.browser.type("web-1-4999")
        self.assertEqual(self.browser.text("#details h3"), "b4999")
