"""Runs stowplan for its Markdown and JUnit reports, and reads them with real parsers."""

import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

from support import PROGRAM
from support.peers import skip

RESULTS = {"failure": "no", "error": "unknown", "skipped": "not counted", "system-out": "yes"}


def output(form, *words, stdin=b""):
    """Returns the exit status and the text of a report, which must be valid UTF-8."""
    command = [PROGRAM, *map(str, words), "-o", form]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    assert done.returncode in (0, 1, 3) and not done.stderr, (done.returncode, done.stderr)
    return done.returncode, done.stdout.decode()


class Comment(HTMLParser):
    """A Markdown report, as GitHub's own parser renders it with raw HTML allowed.

    `prose` is the text outside code, and `visible` the text outside folds. `tables` has the rows
    of each table.
    """

    def __init__(self, *words, stdin=b""):
        super().__init__()
        self.status, self.source = output("markdown", *words, stdin=stdin)
        program = shutil.which("cmark-gfm") or skip("the tests of Markdown need cmark-gfm")
        extensions = "table", "autolink", "strikethrough", "tasklist", "footnotes"
        command = [program, "--unsafe"]
        command += [word for name in extensions for word in ("-e", name)]
        self.tags, self.open, self.tables = set(), [], []
        self.text = self.prose = self.visible = ""
        self.feed(subprocess.check_output(command, input=self.source.encode()).decode())
        assert not self.open, self.open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag + "".join(f" {name}" for name, _ in attributes))
        self.open.append(tag)
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag, tag

    def handle_comment(self, data):
        self.tags.add("!--")

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self.open else data
        self.visible += "" if "details" in self.open else data
        if {"td", "th"} & set(self.open):
            self.tables[-1][-1][-1] += data

    def table(self, first_heading):
        """Returns the rows of the tables that have this heading, without the headings."""
        return [row for rows in self.tables if rows[0][0] == first_heading for row in rows[1:]]


class Results:
    """A JUnit report. `cases` maps a group and a name to a testcase element."""

    def __init__(self, *words, stdin=b""):
        self.status, self.source = output("junit", *words, stdin=stdin)
        self.root = ElementTree.fromstring(self.source.encode())
        found = self.root.findall("testsuite/testcase")
        self.cases = {(c.get("classname").split(".")[2], c.get("name")): c for c in found}
        assert len(self.cases) == len(found), "two test cases have one name"

    def group(self, wanted):
        """Maps the name of each case in a group to its result."""
        cases = self.cases.items()
        return {name: RESULTS[case[0].tag] for (group, name), case in cases if group == wanted}
