"""Write the tables of docs/benchmarks.md from the result files: python benchmarks/page.py"""

import re
from collections.abc import Callable, Mapping

from cells import Table, markdown
from page_tables import TABLES
from records import ROOT

from duplex_sdk.system.files import write_atomically

PAGE = ROOT / "docs/benchmarks.md"
MARKED = re.compile(r"<!-- table: (\w+) -->.*?<!-- end -->", re.DOTALL)


def with_tables(page: str, tables: Mapping[str, Callable[[], Table]]) -> str:
    def fill(marked: re.Match[str]) -> str:
        name = marked[1]
        if marked[0].count("<!-- table:") > 1:
            raise ValueError(f"The table {name} lacks its <!-- end -->, so the text after it would be lost.")
        return f"<!-- table: {name} -->\n{markdown(tables[name]())} <!-- end -->"

    return MARKED.sub(fill, page)


if __name__ == "__main__":
    write_atomically({PAGE: with_tables(PAGE.read_text("utf-8"), TABLES).encode()})
