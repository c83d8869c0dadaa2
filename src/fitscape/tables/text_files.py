"""Tables saved as text: CSV, TSV and columns set apart by spaces."""

import csv
import io
import itertools
import logging
import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from fitscape._arrays import Ints, Mask
from fitscape.tables.cells import MISSING_LABELS, DecimalMark, decimal_votes, to_labels
from fitscape.tables.errors import DataError
from fitscape.tables.header import (
    SEARCHED_COLUMNS,
    SEARCHED_ROWS,
    Header,
    Wanted,
    check_header,
    column_name,
    find_header,
)
from fitscape.tables.table import Table
from fitscape.tables.wording import counted

# A comma comes last because it may be the decimal mark of a file that uses one of the others.
_SEPARATORS = ("\t", ";", "|", ",")

# Or its remark on an empty or binary file would be printed above our message.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_text(path: Path, wanted: Wanted, decimal: str | None) -> Table:
    try:
        return _parse(decoded(path), path, wanted, decimal)
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(
            f"{path.name} cannot be read as a table ({str(error).strip()}). Look for a "
            'quotation mark (") that is opened and never closed.'
        ) from None


def decoded(path: Path) -> bytes:
    """The text as UTF-8, with plain line ends."""
    # In a fixed order: detectors that guess from letter frequencies go wrong on pages of numbers.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise DataError(
            f"{path.name} is not text in a known encoding (UTF-8, UTF-16 or Windows-1252). "
            "Save it as 'CSV UTF-8'; if it is a workbook, give it the ending .xlsx or .xls; if it "
            "is compressed, unpack it."
        )
    return text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _records(text: bytes, separator: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _layout(text: bytes, wanted: Wanted) -> tuple[str, list[list[str]], Header]:
    """The separator under which the first rows make the best table."""
    top = b"".join(itertools.islice(io.BytesIO(text), SEARCHED_ROWS))
    best: tuple[str, list[list[str]], Header] | None = None
    best_score = (-1, -1)
    for separator in (*_SEPARATORS, " "):
        if separator != "," and separator.encode() not in top:
            continue
        if separator == " " and best_score[0] and best_score[1] > 1:
            break
        try:
            rows = list(_records(_single_spaced(top) if separator == " " else top, separator))
        except csv.Error:
            continue  # under the wrong separator, a wide row is one oversized cell
        header = find_header(rows, wanted)
        width = len(rows[header.row]) if rows else 0
        regular = sum(1 < len(row) <= width + 1 for row in rows) if width > 1 else 0
        even = len({len(row) for row in rows if row}) == 1
        if separator == " " and best_score[1] > 1 and not (header.matches or even):
            break
        if (header.matches, regular) > best_score:
            best, best_score = (separator, rows, header), (header.matches, regular)
    if best is None:
        raise csv.Error("a cell is far too long")
    return best


def _single_spaced(text: bytes) -> bytes:
    return re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", text))


def _parse(text: bytes, path: Path, wanted: Wanted, decimal: str | None) -> Table:
    separator, top, header = _layout(text, wanted)
    check_header(top, header, wanted, path.name)
    if separator == " ":
        text = _single_spaced(text)
    lines = sum(1 + "".join(row).count("\n") for row in top[: header.row + 1])
    body = b"".join(text.split(b"\n", lines)[lines:])
    names = [column_name(cell) for cell in top[header.row]]
    first = header.row + 2

    widths = np.fromiter(map(len, _records(body, separator)), dtype=np.intp)
    if len(widths) < body.count(b"\n"):
        _check_quotes(body, separator, len(names), first, path.name)
    if not widths.any():
        return Table(tuple(names), pd.DataFrame(), widths[:0], widths[:0], path)
    width = max(len(names), int(widths.max()))

    sample = (cell for row in top[header.row + 1 :] for cell in row[:SEARCHED_COLUMNS])
    votes = decimal_votes(sample).most_common(1) or [("," if separator == ";" else ".", 0)]
    doubtful = not votes[0][1] and separator != "," and decimal is None
    mark = DecimalMark(decimal or votes[0][0], decimal is not None, doubtful)
    read = partial(_read, body, separator, width)
    cells = read(
        decimal="." if separator == "," else mark.mark,
        na_values=MISSING_LABELS,
        dtype=str if separator == mark.mark else None,
    )
    # R's write.table gives its row names, which it quotes, no heading.
    filled = np.flatnonzero(cells.notna().any(axis=1).to_numpy())
    if (widths[widths > 0] == len(names) + 1).all() and (
        _quotes_only_text(body, separator)
        or (wanted.matrix and to_labels(cells.iloc[filled, 0].tolist()) == names)
    ):
        names.insert(0, "")
    names = _line_up(names, cells.iloc[filled], widths[filled], filled + first, separator, path)
    return Table(
        tuple(names),
        cells,
        np.arange(len(cells)) + first,
        filled,
        path,
        mark,
        lambda columns: read(usecols=columns, dtype=str, na_filter=False),
    )


def _read(body: bytes, separator: str, width: int, **how: Any) -> pd.DataFrame:
    # A made-up header of full width, so that ragged rows are padded and never become an index.
    header = separator.join(map(str, range(width))).encode() + b"\n"
    with warnings.catch_warnings():
        # A column that mixes numbers and words is read cell by cell, if it is used.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        cells: pd.DataFrame = pd.read_csv(
            io.BytesIO(header + body),
            sep=separator,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            **how,
        )
    return cells


def _check_quotes(body: bytes, separator: str, width: int, first: int, source: str) -> None:
    """A stray quotation mark swallows the rows up to the next one."""
    for number, row in enumerate(_records(body, separator), first):
        if separator != " " and any(
            "\n" in cell and cell.count(separator) >= max(width - 1, 1) for cell in row
        ):
            raise DataError(
                f'In {source}, row {number} opens a quotation mark (") that swallows the rows '
                "below it. Remove the mark, or close it in the same cell."
            )


def _quotes_only_text(body: bytes, separator: str) -> bool:
    cells = body.split(b"\n", 1)[0].split(separator.encode())
    bare = any(cell[:1].isdigit() or cell == b"NA" for cell in cells)
    return separator != "," and cells[0][:1] == b'"' and bare


def _line_up(
    names: list[str], cells: pd.DataFrame, widths: Ints, rows: Ints, separator: str, path: Path
) -> list[str]:
    """A name for each column, after refusing rows whose values may have slipped sideways."""
    width = len(names)

    def refuse(bad: Mask, advice: str) -> NoReturn:
        at = int(np.argmax(bad))
        raise DataError(
            f"Row {rows[at]} has {counted(widths[at], 'cell')} but the header of {path.name} has "
            f"{width}, so its values may be in the wrong columns. {advice}"
        )

    if (beyond := cells.iloc[:, width:].notna().any(axis=1).to_numpy()).any():
        refuse(
            beyond,
            f"Look for a stray {separator!r} (a decimal comma, or a label that needs quotation "
            "marks), or name the extra column, first or last.",
        )
    while width and not names[width - 1]:
        width -= 1
    short = widths < width
    # Some programs leave off the blank cells that end a row, but then many rows are short.
    if short.any() and (separator == " " or short.sum() <= max(1, len(short) // 10)):
        refuse(short, "Write NA for each missing value; if the row is a remark, delete it.")
    return names + [""] * (cells.shape[1] - len(names))
