"""A labelled matrix of relationships among the levels of a grouping."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.tables.cells import to_labels
from fitscape.tables.errors import DataError
from fitscape.tables.header import FIRST_FULL_ROW
from fitscape.tables.reading import load
from fitscape.tables.wording import quoted, shown

MOST_RELATIVES = 5_000


@dataclass(frozen=True, eq=False)
class Relatedness:
    levels: tuple[str, ...]
    root: Floats
    """The lower Cholesky factor of the matrix."""
    precision: Any
    """Its inverse, as a sparse array."""

    @staticmethod
    def of(name: str, matrix: object) -> "Relatedness":
        from scipy import linalg, sparse

        what = f"The matrix for {shown(name)}"
        if isinstance(matrix, str | os.PathLike):
            matrix = _read_matrix(matrix)
        if not isinstance(matrix, pd.DataFrame):
            raise DataError(
                f"{what} must be a file, or a pandas table with ids as index and columns."
            )
        if len(matrix) > MOST_RELATIVES:
            raise DataError(
                f"{what} has {len(matrix):,} rows, and the limit is {MOST_RELATIVES:,}."
            )
        rows, columns = ([label or "" for label in to_labels(ids.tolist())] for ids in matrix.axes)
        if len(set(rows)) < len(rows) or sorted(rows) != sorted(columns):
            odd = sorted(set(rows) ^ set(columns)) or sorted({r for r in rows if rows.count(r) > 1})
            raise DataError(
                f"{what} needs each id once as a row and once as a column: see {quoted(odd)}."
            )
        K = (
            matrix.set_axis(columns, axis=1)[rows]
            .apply(pd.to_numeric, errors="coerce")
            .to_numpy(float)
        )
        if not np.allclose(K, K.T, rtol=1e-6, atol=1e-9):
            i, j = np.argwhere(~np.isclose(K, K.T, rtol=1e-6, atol=1e-9))[0]
            raise DataError(
                f"{what} must be symmetric and hold only numbers. Check the entries for "
                f"{shown(rows[i])} with {shown(rows[j])}."
            )
        root, failed = linalg.lapack.dpotrf(K, lower=1)
        if failed or root.diagonal().min() ** 2 < 1e-8 * K.diagonal().max():
            raise DataError(
                f"{what} is not positive definite, as happens with clones or with fewer markers "
                "than individuals. Adding 0.01 to its diagonal is the usual remedy."
            )
        inverse = linalg.cho_solve((root, True), np.eye(len(K)))
        # The inverse of a pedigree's matrix is sparse but for rounding.
        inverse[np.abs(inverse) < 1e-13 * inverse.diagonal().min()] = 0
        return Relatedness(tuple(rows), root, sparse.csr_array((inverse + inverse.T) / 2))

    @property
    def log_determinant(self) -> float:
        """Of the precision."""
        return float(-2 * np.log(self.root.diagonal()).sum())


def _read_matrix(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Ids, which may be numbers, head the columns and fill the first."""
    table = load(path, [FIRST_FULL_ROW], individuals=False)
    if not all(table.names[1 : len(table) + 1]):
        raise DataError(
            f"{table.source} needs ids in its first column, and over each of the others."
        )
    ids = table.labels_at(0)
    index = [ids.levels[code] if code >= 0 else "" for code in ids.codes]
    return pd.DataFrame({name: table.numbers(name) for name in table.names[1:] if name}, index)
