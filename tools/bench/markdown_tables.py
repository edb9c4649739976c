"""Writes tables into a Markdown page, each between `<!-- NAME -->` and `<!-- end -->`."""

import re

Tables = dict[str, list[list[str]]]


def markdown(table: list[list[str]]) -> str:
    """Formats a table. A column after the first is right-aligned if all its cells are numbers."""
    rule = [
        "--:" if index and all(re.match(r"[\d≥≤]|$", cell) for cell in column[1:]) else "---"
        for index, column in enumerate(zip(*table))
    ]
    headings, *rows = (f"| {' | '.join(row)} |\n" for row in table)
    return f"{headings}|{'|'.join(rule)}|\n{''.join(rows)}"


def with_tables(page: str, tables: Tables) -> str:
    for name, table in tables.items():
        mark = f"<!-- {name} -->\n"
        before, found, rest = page.partition(mark)
        _, end, after = rest.partition("<!-- end -->")
        if not (found and end):
            raise LookupError(f"the page has no place for the table {name!r}")
        page = f"{before}{mark}\n{markdown(table)}\n{end}{after}"
    return page
