"""How `make bench` judges figures, and writes them into a page."""

import unittest

import support  # noqa: F401 (it puts the tools on the path)
from bench.markdown_tables import with_tables
from bench.report import Sheet, figure

PAGE = "Before\n\n<!-- times -->\nold\n<!-- end -->\n\nAfter\n"


class Figures(unittest.TestCase):
    def test_a_figure_has_three_digits_or_its_whole_part(self):
        values = 0.000712, 1, 21.64, 99.97, 1502.4
        self.assertEqual(list(map(figure, values)), ["0.000712", "1.00", "21.6", "100", "1,502"])

    def test_the_median_decides_and_a_miss_is_shown(self):
        sheet = Sheet(full=False)
        sheet.at_least("Speed", 100, [90, 99, 400])
        sheet.at_most("Cost", 2, [1, 2, 9])
        self.assertEqual(
            sheet.tables["targets"][1:],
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

    def test_a_table_with_no_place_is_an_error(self):
        with self.assertRaisesRegex(LookupError, "'sizes'"):
            with_tables(PAGE, {"sizes": [["Pods"]]})
