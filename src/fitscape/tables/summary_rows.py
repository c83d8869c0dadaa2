"""Rows of totals or means, which every reader would take for one more individual."""

import re
from collections.abc import Collection, Iterator
from typing import NoReturn

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Mask
from fitscape.tables.errors import DataError
from fitscape.tables.header import SEARCHED_COLUMNS
from fitscape.tables.table import Table
from fitscape.tables.wording import quoted, shown

_SURE = "total|totals|subtotal|sum|mean|means|average|summe|gesamt|mittelwert|totaal|moyenne|summa"
_WORDS = re.compile(rf"\b(?:{_SURE}|avg|median|min|max|minimum|maximum|sd|stdev|std|variance)\b")
_ONLY_A_SURE_WORD = re.compile(rf"\s*(?:grand |overall )?(?:{_SURE})[.:]?\s*")
_LETTERS = re.compile("[a-z]+")
_MOST_SUSPECTS = 200


def refuse_summary_rows(table: Table, wanted: Collection[str]) -> None:
    """A word raises the suspicion and arithmetic confirms it: a treatment may be called "total"."""
    if len(table) < 4:
        return
    kinds = [dtype.kind for dtype in table.cells.dtypes.tolist()[:SEARCHED_COLUMNS]]
    numeric = [j for j, kind in enumerate(kinds) if kind in "fiu"]
    if table.file is None and wanted:
        numeric = [j for j in numeric if table.names[j] in wanted]
    text = [j for j, kind in enumerate(kinds) if kind not in "fiubMm"]
    x = np.array([table.floats(j) for j in numeric]).reshape(len(numeric), len(table))
    x[np.isinf(x)] = np.nan

    for j in text:
        suspects = _suspects(table, j)
        if not 0 < suspects.sum() <= min(_MOST_SUSPECTS, max(len(table) // 4, 1)):
            continue
        for row in np.flatnonzero(suspects).tolist():
            cell = str(table.column(j).iloc[table.chosen[row]])
            closing = (
                j == text[0] and suspects[row:].all() and _ONLY_A_SURE_WORD.fullmatch(cell.lower())
            )
            if closing or any(_summarises(x[:, row], x[:, rows]) for rows in _runs(suspects, row)):
                _refuse(table, row, f"column {shown(table.names[j])} says {shown(cell)}")
    _check_last_numbers(table, x, [table.names[j] for j in numeric])


def _suspects(table: Table, position: int) -> Mask:
    codes, distinct = table.distinct(position)
    # Ids are mostly digits, and share their few letters.
    if not _WORDS.search(" ".join(set(_LETTERS.findall(" ".join(map(str, distinct)).lower())))):
        return np.zeros(len(table), bool)
    return np.asarray(
        np.array([*(bool(_WORDS.search(str(c).lower())) for c in distinct), False])[codes]
    )


def _runs(suspects: Mask, row: int) -> Iterator[Mask]:
    """What the row may summarise: the run of ordinary rows above it, the one below, or all."""
    run = np.cumsum(suspects)
    ordinary = np.flatnonzero(~suspects)
    for neighbour in (*ordinary[ordinary < row][-1:], *ordinary[ordinary > row][:1]):
        yield ~suspects & (run == run[neighbour])
    yield ~suspects


def _summarises(values: Floats, x: Floats) -> bool:
    """Whether one statistic of the columns of `x` gives most of `values`, up to rounding."""
    columns = pd.DataFrame(x.T)
    statistics = columns.agg(["sum", "mean", "median", "min", "max", "std", "var"]).to_numpy()
    spread = columns.std().to_numpy()
    agree = (np.abs(statistics - values) <= 0.06 * spread) & (spread > 0)
    needed = max(np.isfinite(values).sum() / 2, 1)
    return bool(x.shape[1] > 2 and (agree.sum(axis=1) >= needed).any())


def _check_last_numbers(table: Table, x: Floats, names: list[str]) -> None:
    """With no word to go by, only the last row that holds numbers is tried."""
    filled = np.flatnonzero(np.isfinite(x[:, -20:]).any(axis=0))
    if not len(filled):
        return
    row = max(len(table) - 20, 0) + int(filled[-1])
    sums, means, others = [], [], 0
    for name, values in zip(names, x, strict=True):
        last, above = values[row], values[:row][np.isfinite(values[:row])]
        if np.isnan(last) or len(above) < 3:
            continue
        total = above.sum()
        if abs(last - total) <= 1e-3 * abs(last) and last > above.max():
            sums.append(name)
        elif len(above) > 9 and last % 1 and abs(last - total / len(above)) < 1e-3 * above.std():
            means.append(name)
        else:
            others += 1
    # One column can add up by chance, as when a single male sired as many young as all the rest.
    for word, found in (("sum", sums), ("mean", means)):
        if len(found) >= max(2, others):
            _refuse(table, row, f"it holds the {word} of {quoted(found, most=3)}")


def _refuse(table: Table, row: int, evidence: str) -> NoReturn:
    raise DataError(
        f"In {table.source}, {table.row(row)} looks like a row of totals or averages, not an "
        f"individual: {evidence}. Delete that row or, if it is an individual, change that word."
    )
