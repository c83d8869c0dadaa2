"""Finding the row that names the columns, and matching a name to it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

from fitscape.tables.cells import is_number, is_word, tidied, to_label, visible
from fitscape.tables.errors import DataError
from fitscape.tables.wording import quoted, shown

SEARCHED_ROWS = 100
# The first columns settle a layout, however wide the table is.
SEARCHED_COLUMNS = 60

Rows = Sequence[Sequence[object]]


def name_key(name: str) -> str:
    """What is left of a name without its letter case and the marks between its words."""
    return re.sub(r"^#+ ?(?=[^\W\d])|(?<!\d)[\s_.]+|[\s_.]+(?!\d)", "", tidied(name))


def column_name(cell: object) -> str:
    if isinstance(cell, str):
        return " ".join(visible(cell).split())
    return to_label(cell) or ""


@dataclass(frozen=True)
class Wanted:
    """What the analysis knows of the header."""

    names: Collection[str] = ()
    matrix: bool = False
    """Unless a row has two of the names, ids head the columns: numbers, as likely as words."""

    @cached_property
    def keys(self) -> set[str]:
        return {name_key(name) for name in list(self.names)[:SEARCHED_COLUMNS]}

    def found_in(self, cells: Iterable[object]) -> int:
        return len(self.keys.intersection(name_key(column_name(cell)) for cell in cells))


@dataclass(frozen=True)
class Header:
    row: int
    matches: int
    """How many of the wanted names it holds."""


def find_header(rows: Rows, wanted: Wanted) -> Header:
    """The first row with most of the wanted names or, failing that, the one that looks the part."""
    words = [len({cell for cell in row[:SEARCHED_COLUMNS] if is_word(cell)}) for row in rows]
    best = Header(_by_shape(rows, words), 0)
    numeric = any(map(is_number, wanted.names))
    for number, row in enumerate(rows if wanted.keys else ()):
        if words[number] or numeric:
            matches = wanted.found_in(row[: SEARCHED_COLUMNS if wanted.matrix else None])
            if (matches, words[number]) > (best.matches, words[best.row] if best.matches else 0):
                best = Header(number, matches)
        if best.matches == len(wanted.keys) and words[best.row] == max(words):
            break
    if wanted.matrix and best.matches < 2:
        filled = [sum(bool(str(cell).strip()) for cell in row) for row in rows] or [0]
        first = next(i for i, count in enumerate(filled) if count >= 0.9 * max(filled) - 1)
        return Header(first, int(filled[first] > 1))
    return best


def _by_shape(rows: Rows, words: list[int]) -> int:
    """Titles are narrow and records hold numbers, so the header lies between the two."""
    tops = [row[:SEARCHED_COLUMNS] for row in rows]
    filled = [sum(bool(str(cell).strip()) for cell in row) for row in tops]
    usual = median([count for count in filled if count] or [0])
    wide = [i for i, count in enumerate(filled) if count and count >= 0.6 * usual] or [0]
    records = (i for i in wide if filled[i] >= 0.75 * usual and any(map(is_number, tops[i])))
    record = next(records, None) if rows else None
    if record is None or record - wide[0] > 8:
        return wide[0]
    return max((i for i in wide if i < record), key=words.__getitem__, default=record)


def _counts_up(cells: Sequence[object]) -> bool:
    """Columns can be named 2018, 2019, 2020."""
    names = [column_name(cell) for cell in cells]
    return len(names) > 1 and all(
        a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(names)
    )


def _is_unsplit(rows: Rows) -> bool:
    """As when a spreadsheet opens a file of commas, but expects semicolons."""
    return len(rows) > 2 and all(
        re.search(r"[,;\t]", str(row[0])) and not any(str(cell).strip() for cell in row[1:])
        for row in rows
    )


def check_header(rows: Rows, header: Header, wanted: Wanted, source: str) -> None:
    """Refuse a table that is empty, or whose first individual would pass for the header."""
    filled = [i for i, row in enumerate(rows) if any(str(cell).strip() for cell in row)]
    if not filled:
        raise DataError(f"{source} is empty. Check that it is the right file, and was saved.")
    if wanted.found_in(rows[i][0] for i in filled) > max(header.matches, 1):
        raise DataError(
            f"In {source} the names run down the first column. Transpose the table, so that each "
            "name heads a column."
        )
    if not header.matches and _is_unsplit([rows[i] for i in filled]):
        raise DataError(
            f"In {source} each row is a single cell, such as {shown(rows[filled[-1]][0])}. Split "
            "it into columns (in Excel: Data, Text to Columns) and save it again."
        )
    names = rows[header.row][:SEARCHED_COLUMNS]
    below = [rows[i] for i in filled if i > header.row] or [rows[filled[-1]]]
    numeric = [
        j
        for j in range(len(names))
        if 2 * sum(j < len(row) and is_number(row[j]) for row in below) > len(below)
    ]
    numbers = [names[j] for j in numeric if is_number(names[j])]
    named = any(is_word(names[j]) for j in numeric) or _counts_up(numbers)
    if numbers and not named and not header.matches:
        first = [column_name(cell) for cell in rows[filled[0]] if cell != ""]
        raise DataError(
            f"{source} seems to have no header row: row {filled[0] + 1} already holds data "
            f"({quoted(first, most=5)}). Add a first row with a name for each column."
        )
