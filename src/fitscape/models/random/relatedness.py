"""Relationships among the levels of a grouping, from a pedigree or a labelled matrix."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.tables.cells import to_labels
from fitscape.tables.errors import DataError
from fitscape.tables.labels import Labels
from fitscape.tables.origin import Origin
from fitscape.tables.reading import File, load, origin_of
from fitscape.tables.summary_rows import refuse_summary_rows
from fitscape.tables.table import Table
from fitscape.tables.wording import listed, quoted, shown

MOST_RELATIVES = 5_000
_LEAST_LIFT, _MOST_LIFT = 1e-4, 0.02


@dataclass(frozen=True, eq=False)
class Relatedness:
    levels: tuple[str, ...]
    root: Any
    """Times standard normal draws (levels, k), it gives effects that covary as the relatives do."""
    precision: Any
    """The inverse of their matrix, as a sparse array."""
    log_determinant: float
    """Of the precision."""
    diagonal: Floats
    source: str = "matrix"
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)

    @staticmethod
    def of(name: str, given: object) -> "Relatedness":
        from fitscape.models.random.pedigree import USUAL_NAMES, Pedigree, is_pedigree

        if isinstance(given, Relatedness):
            return given
        if not isinstance(given, Pedigree):
            if isinstance(given, np.ndarray) or _is_square(given):
                return Relatedness._of_matrix(name, given, origin_of(given))
            table = load(given, USUAL_NAMES, individuals=False, matrix=True)
            if is_pedigree(table) or not _is_wide(table):
                refuse_summary_rows(table, USUAL_NAMES)
                return Relatedness.of(name, Pedigree(table))
            matrix = _as_matrix(table) if table.file or len(table.names) > len(table) else given
            return Relatedness._of_matrix(name, matrix, table.origin)
        descent, determinant = given._descent, -given.log_determinant
        parts = descent, given.inverse, determinant, 1 + descent.inbreeding
        return Relatedness(tuple(given._ids), *parts, "pedigree", given.notes, given._origin)

    def standardised(self) -> "Relatedness":
        """A matrix whose diagonal cannot be one of relationships is scaled to a mean of 1."""
        if self.source == "pedigree" or 0.9 < (size := float(self.diagonal.mean())) < 2.1:
            return self
        note = f"The matrix was divided by its mean diagonal, {size:.3g}, which should be near 1."
        return replace(
            self,
            root=self.root / np.sqrt(size),
            precision=self.precision * size,
            log_determinant=self.log_determinant + len(self.levels) * np.log(size),
            diagonal=self.diagonal / size,
            notes=(*self.notes, note),
        )

    def placed(self, name: str, labels: Labels, table: Table, rows: Ints) -> Labels:
        """The `labels` of these rows, among all the relatives."""
        from fitscape.models.random.pedigree import places_of

        codes = places_of(labels.levels, self.levels)[labels.codes]
        if (absent := np.flatnonzero(codes < 0)).size:
            names = dict.fromkeys(shown(labels.levels[code]) for code in labels.codes[absent])
            raise DataError(
                f"The {self.source} for {shown(name)} lacks {listed(names)} (first in "
                f"{table.row(rows[absent[0]])}). Add them, or leave their rows out with where."
            )
        return Labels(codes, self.levels)

    @staticmethod
    def _of_matrix(name: str, matrix: object, origin: Origin) -> "Relatedness":
        from scipy import linalg, sparse

        what = f"The matrix for {shown(name)}"
        table = square_table(matrix, what)
        rows, K = list(table.index), table.to_numpy()
        if not np.allclose(K, K.T, rtol=1e-6, atol=1e-9):
            i, j = np.argwhere(~np.isclose(K, K.T, rtol=1e-6, atol=1e-9))[0]
            raise DataError(
                f"{what} must be symmetric and hold only numbers. Check the entries for "
                f"{shown(rows[i])} with {shown(rows[j])}."
            )
        (root, failed), notes, size = linalg.lapack.dpotrf(K, lower=1), [], K.diagonal().mean()
        if failed or root.diagonal().min() ** 2 < 1e-8 * K.diagonal().max():
            # A genomic matrix is singular by its centring, and rounding takes it a little further.
            lowest = linalg.eigvalsh(K, subset_by_index=[0, 0])[0]
            if not lowest > -_MOST_LIFT * size:
                raise DataError(
                    f"{what} is not positive definite: it has an eigenvalue of {lowest:.2g}, which "
                    "no relationships can give. Check it, or give it with more decimals."
                )
            K = K + (lift := _LEAST_LIFT * size - lowest) * np.eye(len(K))
            root = linalg.cholesky(K, lower=True)
            notes.append(f"{what} is singular, so {lift:.2g} was added to its diagonal.")
        inverse = linalg.cho_solve((root, True), np.eye(len(K)))
        # The inverse of a pedigree's matrix is sparse but for rounding.
        inverse[np.abs(inverse) < 1e-13 * inverse.diagonal().min()] = 0
        precision = sparse.csr_array((inverse + inverse.T) / 2)
        determinant = float(-2 * np.log(root.diagonal()).sum())
        return Relatedness(
            tuple(rows), root, precision, determinant, K.diagonal(), "matrix", tuple(notes), origin
        )


def _is_square(given: object) -> bool:
    """Or nearly, with a slip in its labels."""
    if not isinstance(given, pd.DataFrame):
        return False
    rows, columns = (set(map(str, labels)) for labels in given.axes)
    return 2 * len(rows & columns) >= max(given.shape)


def _is_wide(table: Table) -> bool:
    """A matrix with a slip in it is still no pedigree."""
    width = sum(map(bool, table.names))
    return width in (len(table), len(table) + 1) or width > max(5, len(table) / 2)


def square_table(matrix: object, what: str) -> pd.DataFrame:
    """With its columns in the order of its rows. A blank is filled from the other triangle."""
    if isinstance(matrix, str | os.PathLike | File):
        matrix = _as_matrix(load(matrix, individuals=False, matrix=True))
    if not isinstance(matrix, pd.DataFrame):
        raise DataError(f"{what} must be a file, or a pandas table with ids as index and columns.")
    if len(matrix) > MOST_RELATIVES:
        raise DataError(f"{what} has {len(matrix):,} rows, and the limit is {MOST_RELATIVES:,}.")
    rows, columns = ([label or "" for label in to_labels(ids.tolist())] for ids in matrix.axes)
    if len(set(rows)) < len(rows) or sorted(rows) != sorted(columns):
        odd = sorted(set(rows) ^ set(columns)) or sorted({r for r in rows if rows.count(r) > 1})
        raise DataError(
            f"{what} needs each id once as a row and once as a column: see {quoted(odd)}."
        )
    values = matrix.set_axis(columns, axis=1)[rows].apply(pd.to_numeric, errors="coerce")
    M = values.to_numpy(float)
    return pd.DataFrame(np.where(np.isnan(M), M.T, M), rows, rows)


def _as_matrix(table: Table) -> pd.DataFrame:
    """Ids, which may be numbers, head the columns and fill one of the first, or none."""
    named = [name for name in table.names if name]
    filled = [j for j, name in enumerate(table.names) if name or table.column(j).count()]
    if len(named) == len(table) == len(filled):
        return pd.DataFrame({name: table.numbers(name) for name in named}, named)
    # Before the ids may stand a column that only counts the rows.
    counts = len(filled) > len(table) + 1 and not table.names[filled[0]]
    first = filled[counts and {*table.labels_at(filled[1]).levels} <= {*named}]
    ids, heads = table.labels_at(first), table.names[first + 1 :]
    if not all(heads[: len(table)]):
        raise DataError(
            f"{table.source} needs ids in its first column, and over each of the others."
        )
    index = [ids.levels[code] if code >= 0 else "" for code in ids.codes]
    return pd.DataFrame({name: table.numbers(name) for name in heads if name}, index)
