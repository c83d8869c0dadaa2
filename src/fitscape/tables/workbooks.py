"""Tables in Excel and OpenDocument workbooks."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from fitscape.tables.cells import DecimalMark, is_number
from fitscape.tables.errors import DataError
from fitscape.tables.header import (
    SEARCHED_ROWS,
    Rows,
    Wanted,
    check_header,
    column_name,
    find_header,
)
from fitscape.tables.table import Table
from fitscape.tables.wording import did_you_mean, quoted, shown

MOST_UNPACKED_BYTES = 1_000_000_000
MOST_SPANNED = 25_000_000
_STRAY = "If a stray cell lies far from the table (Ctrl+End finds it), delete its row or column."


def read_workbook(path: Path, wanted: Wanted, decimal: str | None, sheet: str | None) -> Table:
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise DataError(
                    f"{path.name} has no sheet {shown(sheet)}."
                    + did_you_mean(sheet, book.sheet_names)
                    + f" Its sheets are {quoted(book.sheet_names)}."
                )
            sheets = {
                name: _cells(book, name, merged=path.suffix.lower() != ".ods")
                for name in (book.sheet_names if sheet is None else [sheet])
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path.name} cannot be opened as a workbook ({error}). Open it in a spreadsheet "
            "program and save it again as .xlsx, without a password. If it is really text, give "
            f"it the ending .csv. {_STRAY}"
        ) from None

    rows = sheets[_choose(sheets, wanted, path.name)]
    header = find_header(rows[:SEARCHED_ROWS], wanted)
    check_header(rows[:SEARCHED_ROWS], header, wanted, path.name)
    cells = pd.DataFrame(rows[header.row + 1 :], dtype=object)
    blank = cells.eq("")
    return Table(
        tuple(column_name(cell) for cell in rows[header.row]),
        cells.mask(blank).infer_objects(),
        np.arange(len(cells)) + header.row + 2,
        np.flatnonzero(~blank.all(axis=1).to_numpy()),
        path,
        DecimalMark(decimal or ".", stated=decimal is not None),
    )


def _cells(book: CalamineWorkbook, name: str, *, merged: bool) -> Rows:
    """A cell merged down several rows, such as a site's name, belongs to each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
    height, width = np.add(sheet.end or (0, 0), 1).tolist()
    if height * width > MOST_SPANNED:
        raise DataError(
            f"The sheet {shown(name)} reaches row {height:,} and column {width:,}, past the limit "
            f"of {MOST_SPANNED:,} cells. {_STRAY} Otherwise save the sheet as CSV."
        )
    rows = [
        [cell.value if type(cell) is CellError else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, left), (bottom, _) in (sheet.merged_cell_ranges or []) if merged else []:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _check_size(path: Path) -> None:
    if path.suffix.lower() != ".xls" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_UNPACKED_BYTES:
            raise DataError(
                f"{path.name} unpacks to {size / 1e9:.1f} GB, and the limit for a workbook is "
                f"{MOST_UNPACKED_BYTES / 1e9:g} GB. Save the sheet as CSV."
            )


def _choose(sheets: dict[str, Rows], wanted: Wanted, source: str) -> str:
    """The one sheet that holds the wanted columns, or else the one that holds a table."""

    def score(rows: Rows) -> tuple[int, bool, bool]:
        top = rows[:SEARCHED_ROWS]
        records = sum(sum(map(is_number, row[:20])) > 1 for row in top)
        return find_header(top, wanted).matches, records > 2, len(rows) > 1

    scores = {name: score(rows) for name, rows in sheets.items()}
    best = [name for name in scores if scores[name] == max(scores.values())]
    if len(best) > 1 and any(scores[best[0]]):
        raise DataError(
            f"{source} has several sheets that could hold the data: {quoted(best)}. "
            "Choose one with read_table(..., sheet=), --sheet or, for a pedigree, --pedigree-sheet."
        )
    return best[0]
