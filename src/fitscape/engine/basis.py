"""A design without its redundancy: orthogonal columns, and rows that repeat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.least_squares import independent, triangle


@dataclass(frozen=True, eq=False)
class Basis:
    """Orthogonal columns of mean square 1 that span the given ones: weights' @ columns."""

    weights: Floats
    """(k, rank); so coefficients on the given columns are weights @ those on the basis."""
    kept: Ints
    null: Floats
    """(k, k - rank): combinations of the given columns that are zero, the columns at unit size."""
    sizes: Floats
    log_determinant: float
    """Of the map from the basis back to the kept columns."""

    @staticmethod
    def of(columns: Floats) -> "Basis":
        if not len(columns):
            return Basis(np.empty((0, 0)), np.empty(0, int), np.empty((0, 0)), np.empty(0), 0.0)
        R = triangle(columns.T) / np.sqrt(columns.shape[1])
        # A column far from zero, such as a year, is judged by its spread and not by its size.
        return Basis.of_triangle(R, (R[int(not np.ptp(columns[0])) :] ** 2).sum(axis=0))

    @staticmethod
    def of_triangle(R: Floats, spread: Floats) -> "Basis":
        """From the R of the columns' QR, and the mean square that each is judged against."""
        k, squares = len(R), (R**2).sum(axis=0)
        kept = np.flatnonzero(independent(R, np.maximum(spread, 1e-14 * squares)))
        sizes, weights = np.sqrt(np.where(squares > 0, squares, 1)), np.zeros((k, len(kept)))
        root = R if len(kept) == k else np.asarray(np.linalg.qr(R[:, kept], mode="r"))
        weights[kept] = np.linalg.inv(root)
        null = np.empty((k, 0))
        if len(kept) < k:
            null = (
                np.delete(np.eye(k) - weights @ (R @ weights).T @ R, kept, axis=1) * sizes[:, None]
            )
            null /= np.linalg.norm(null, axis=0)
        return Basis(weights, kept, null, sizes, float(np.log(np.abs(root.diagonal())).sum()))

    def spans(self, columns: Floats, others: Floats) -> bool:
        """Whether each of `others` is a combination of the `columns` that it was made from."""
        Q = self.weights.T @ columns
        left = others - (others @ Q.T / columns.shape[1]) @ Q
        return bool(((left**2).sum(axis=1) <= 1e-12 * (others**2).sum(axis=1)).all())

    def sees(self, columns: Floats) -> Mask:
        """Which of these rows are combinations of the rows that the basis was made from."""
        scaled = columns / self.sizes[:, None]
        return np.asarray(
            (np.abs(self.null.T @ scaled) <= 1e-7 * (1 + np.abs(scaled).sum(0))).all(axis=0)
        )


def equal_rows(
    blocks: Sequence[Floats | Ints | Mask], saving: float = 0.2
) -> tuple[Ints | None, Ints]:
    """Each row's class and each class's first row; no classes unless they save this share."""
    columns = [column for block in blocks for column in block]
    n = blocks[0].shape[1]
    # The roots of k + pi obey no relation in whole numbers, so codes and indicators never collide.
    mixed = np.zeros(n)
    for k, column in enumerate(columns):
        mixed += math.sqrt(k + math.pi) * column
    pool, keys = pd.factorize(mixed)
    first = np.empty(len(keys), np.intp)
    if len(keys) > (1 - saving) * n:
        return None, first
    first[pool[::-1]] = np.arange(n)[::-1]
    like = first[pool]
    exact = all((block.take(like, axis=1) == block).all() for block in blocks)
    return pool if exact else None, first
