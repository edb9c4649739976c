"""Tests how `make bench` (tools/bench) compares figures with targets and writes them into the docs.
"""

import unittest

import support  # noqa: F401 (it puts the tools on the path)
from bench.markdown_tables import with_tables
from bench.report import Report, figure

PAGE = "Before\n\n<!-- times -->\nold\n<!-- end -->\n\nAfter\n"


class FiguresTest(unittest.TestCase):
    def test_a_figure_has_three_significant_digits_or_all_its_integer_digits(self):
        values = 0.000712, 1, 21.64, 99.97, 1502.4
        self.assertEqual(list(map(figure, values)), ["0.000712", "1.00", "21.6", "100", "1,502"])

    def test_the_median_is_compared_with_the_target_and_a_miss_is_shown(self):
        report = Report(full=False)
        report.at_least("Speed", 100, [90, 99, 400])
        report.at_most("Cost", 2, [1, 2, 9])
        self.assertEqual(
            report.tables["targets"][1:],
            [
                ["Speed", "≥ 100", "99.0 (90.0 to 400)", "**No**"],
                ["Cost", "≤ 2", "2.00 (1.00 to 9.00)", "Yes"],
            ],
        )

    def test_a_table_replaces_the_old_one_and_nothing_else(self):
        tables = {"times": [["Pods", "µs"], ["Plain", "1.30"]]}
        page = with_tables(PAGE, tables)
        table = "\n| Pods | µs |\n|---|--:|\n| Plain | 1.30 |\n"
        self.assertEqual(page, PAGE.replace("old", table))
        self.assertEqual(with_tables(page, tables), page)

    def test_a_table_with_no_marker_in_the_page_is_an_error(self):
        with self.assertRaisesRegex(LookupError, "'sizes'"):
            with_tables(PAGE, {"sizes": [["Pods"]]})
