"""The one way in for a user's data."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.tables.cells import YES_NO, BadCell, is_number, tidied, to_label
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.frames import from_frame, note_file, read_from, read_parquet, read_r
from fitscape.tables.header import Wanted
from fitscape.tables.options import Names, as_names, one_of
from fitscape.tables.origin import Origin
from fitscape.tables.summary_rows import refuse_summary_rows
from fitscape.tables.table import Table
from fitscape.tables.text_files import read_text
from fitscape.tables.wording import did_you_mean

MOST_BYTES = 2_000_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_R_FILES = (".rds", ".rda", ".rdata")


@dataclass(frozen=True)
class File:
    """A path, with the answers to what its content may leave open."""

    path: Path
    sheet: str | None = None
    decimal: str | None = None


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    labels: Names = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, text, Excel, Parquet or R file as people really save it.

    Every analysis also takes a path, and then uses the names of its columns to find the header.

    Parameters
    ----------
    path
        The file. Its ending says which kind it is; an unknown ending is read as text.
    sheet
        The sheet of a workbook, or the data frame of an R file, if there are several.
    decimal
        "." or ",", for a file in which numbers such as 1,234 could be read either way.
    labels
        Columns to keep as text although they look like numbers.

    Returns
    -------
    A pandas table. A column whose cells are all numbers, yes/no words or missing holds numbers,
    and any other holds text.
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"read_table takes the path of a file, not a {type(path).__name__}.")
    wanted = as_names("labels", labels)
    table = load(File(Path(path), sheet, decimal), wanted)
    numbers = {j: table.numbers_at(j) for j in range(len(table.names))}
    as_text = {table.position(name) for name in wanted}
    as_text |= {j for j, values in numbers.items() if isinstance(values, BadCell)}
    repeating = [
        j for j, v in numbers.items() if not isinstance(v, BadCell) and _could_be_labels(v)
    ]
    again = sorted({*as_text, *repeating})
    typed = table.as_typed(again) if table.as_typed and again else table.cells.iloc[:, again]

    columns: dict[int, object] = {}
    for j, values in numbers.items():
        if not isinstance(values, BadCell):
            is_whole = bool((np.abs(values) < 2**53).all()) and not (values % 1).any()
            columns[j] = values.astype(np.int64) if is_whole else values
    for place, j in enumerate(again):
        codes, distinct = pd.factorize(typed.iloc[table.chosen, place])
        text = [to_label(cell) for cell in distinct]
        if j in as_text or _numbers_would_lose(text):
            columns[j] = np.array([*text, None], dtype=object)[codes]

    kept = [j for j, name in enumerate(table.names) if name or table.cells.iloc[:, j].count()]
    frame = pd.DataFrame({j: columns[j] for j in kept})
    if table.file:
        note_file(frame, table.file)
    return frame.set_axis([table.names[j] or f"column_{j + 1}" for j in kept], axis=1)


def _could_be_labels(values: Floats) -> bool:
    finite = values[np.isfinite(values)]
    parts, count = np.round(finite % 1, 9), len(pd.unique(finite))
    # Codes run 1.9, 1.10, 1.11, and only a measurement is ever 1.05.
    numbered = count < len(finite) and not ((parts > 0) & (parts < 0.1)).any()
    return not parts.any() or numbered or 2 * count <= len(finite)


def _numbers_would_lose(labels: list[str | None]) -> bool:
    """Whether these are codes that numbers cannot hold: 007, 1.10 beside 1.1, a long tag."""
    known = {label for label in labels if label}
    if known and not any(map(is_number, known)):
        # Words are numbers only as yes and no: a lone "F" is a sex, and "None" is a site.
        return {YES_NO.get(tidied(label)) for label in known} - {None} != {0, 1}
    return any(
        re.fullmatch(r"0\d+|\d{16,}", label)
        or (re.fullmatch(r"\d+\.[1-9]0", label) and label[:-1] in known)
        for label in known
    )


def load(
    data: object, wanted: Collection[str] = (), *, individuals: bool = True, matrix: bool = False
) -> Table:
    """Open a path or adopt a data frame.

    The header is the row that holds the `wanted` names or, if the file may be a `matrix` and lacks
    them, the first full row.
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        data = File(Path(data))
    table = _open(data, Wanted(wanted, matrix)) if isinstance(data, File) else from_frame(data)
    if not len(table):
        raise DataError(f"There is a header but no row of data in {table.source}.")
    if not individuals:
        return replace(table, whole=False)
    refuse_summary_rows(table, wanted)
    return table


def at_home(path: str | os.PathLike[str]) -> Path:
    """With "~/" written out. Excel's "~$book.xlsx" is only a name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def origin_of(data: object) -> Origin:
    if isinstance(data, pd.DataFrame):
        return Origin(files=read_from(data))
    path = data.path if isinstance(data, File) else data
    return Origin.of(at_home(path).absolute() if isinstance(path, str | os.PathLike) else None)


def existing(given: Path) -> Path:
    path = at_home(given).absolute()
    if not path.is_file():
        near = [other.name for other in path.parent.glob("*") if other.is_file()]
        raise DataError(
            f"There is no file {str(given)!r}."
            + (did_you_mean(path.name, near) or " Check its name and its folder.")
        )
    return path


def _open(file: File, wanted: Wanted) -> Table:
    path, ending = file.path, file.path.suffix.lower()
    if file.decimal is not None:
        one_of("decimal", file.decimal, (".", ","))
    if not isinstance(file.sheet, str | None):
        raise OptionError(f"sheet takes the sheet's name, not {file.sheet!r}.")
    if file.sheet is not None and ending not in _WORKBOOKS + _R_FILES:
        raise OptionError(f"sheet is for workbooks and R files, and {path.name} is neither.")
    try:
        path = existing(path)
        if path.stat().st_size > MOST_BYTES:
            raise DataError(
                f"{path.name} is larger than the limit of {MOST_BYTES / 1e9:g} GB. Read the "
                "columns that you need with pandas or Polars, and pass that table."
            )
        if ending in _WORKBOOKS:
            from fitscape.tables.workbooks import read_workbook

            return read_workbook(path, wanted, file.decimal, file.sheet)
        if ending in _R_FILES:
            return read_r(path, file.sheet)
        if ending in (".parquet", ".pq"):
            return read_parquet(path)
        return read_text(path, wanted, file.decimal)
    except OSError as error:
        raise DataError(
            f"{path.name} cannot be opened ({error.strerror or error}). If another program has "
            "it open, close it there."
        ) from None
