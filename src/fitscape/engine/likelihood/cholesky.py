"""Sparse Cholesky with a dense tail, and the inverse on the factor's pattern (Takahashi 1973).

Crossed factors leave a nearly dense last block, where LAPACK is many times faster than any loop.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fitscape._arrays import Floats, Ints
from fitscape.engine.likelihood import kernels
from fitscape.tables.errors import EstimationError
from fitscape.tables.memory import check_memory

Index = NDArray[np.uint32]
MOST_ENTRIES = 400_000_000


@dataclass(frozen=True, eq=False)
class Pattern:
    """The symbolic work, done once for all the factorisations of a model."""

    size: int
    ptr: Ints
    rows: Index

    @staticmethod
    def of(size: int, low: Index, high: Index) -> "Pattern":
        """For a matrix with entries at (high, low), low <= high."""

        def counts(ptr: Ints, rows: Index) -> Ints:
            work = np.full((4, size), -1)
            work[0] = 1
            kernels.trace_fill(low, high, work, np.empty(len(low), int), ptr, rows, len(ptr) - 1)
            return np.asarray(work[0])

        count = counts(np.zeros(1, int), np.empty(0, np.uint32))
        # Nanoseconds to factorise and invert, for each place where the tail could start.
        dense = np.arange(size, 0, -1.0)
        cost = np.cumsum(count**2.0) - count**2.0 + (0.025 * dense + 1) * dense**2
        tail = int(cost.argmin()) if size else 0
        ptr = np.concatenate([[0], np.cumsum(count[:tail])])
        remedy = "Leave out a grouping with many levels."
        if (entries := ptr[-1] + (size - tail) ** 2) > MOST_ENTRIES:
            raise EstimationError(
                f"The random effects are so crossed that the fit would hold {entries:,} numbers, "
                f"and the limit is {MOST_ENTRIES:,}. {remedy}"
            )
        # A factor and its inverse, at the last point and at the next.
        check_memory(4 * entries, "With its random effects so crossed, the fit", remedy)
        rows = np.empty(ptr[-1], np.uint32)
        counts(ptr, rows)
        return Pattern(size, ptr, rows)

    @property
    def tail(self) -> int:
        return len(self.ptr) - 1

    def zeros(self) -> Floats:
        return np.zeros(len(self.rows) + (self.size - self.tail) ** 2)

    def slots(self, index: Index) -> Index:
        """(n, pairs): where the pairs (0,0), (1,0), (1,1), ... of each column of `index` lie."""
        m, n = index.shape
        slots = np.empty((n, m * (m + 1) // 2), np.uint32)
        kernels.locate(index, self.ptr, self.rows, self.size, slots)
        return slots

    def dense(self, values: Floats) -> Floats:
        """The tail, as LAPACK wants it."""
        side = self.size - self.tail
        return values[len(self.rows) :].reshape(side, side).T


class Factor:
    def __init__(self, pattern: Pattern, values: Floats) -> None:
        """`values` hold H in the pattern's slots, and are overwritten."""
        self.pattern, self.values = pattern, values
        self.log_determinant = 0.0
        if not pattern.size:
            return
        kernels.eliminate(pattern.ptr, pattern.rows, pattern.size, values)
        dense, failed = lapack.dpotrf(pattern.dense(values), lower=1, clean=0, overwrite_a=1)
        pivots = values[pattern.ptr[:-1]]
        if failed or not (pivots > 0).all():
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        self.log_determinant = float(np.log(pivots).sum() + 2 * np.log(dense.diagonal()).sum())

    def solve(self, right: Floats) -> Floats:
        """H^-1 right, for (size, k)."""
        pattern, U = self.pattern, np.array(right, order="C")
        if U.size:
            kernels.substitute(pattern.ptr, pattern.rows, self.values, U, 0)
            U[pattern.tail :] = lapack.dpotrs(
                pattern.dense(self.values), U[pattern.tail :], lower=1
            )[0]
            kernels.substitute(pattern.ptr, pattern.rows, self.values, U, 1)
        return U

    def draw(self, rng: np.random.Generator) -> Floats:
        """Normal, with mean zero and covariance H^-1."""
        pattern, U = self.pattern, rng.standard_normal((self.pattern.size, 1))
        if U.size:
            U[: pattern.tail, 0] *= np.sqrt(self.values[pattern.ptr[:-1]])
            U[pattern.tail :] = lapack.dtrtrs(
                pattern.dense(self.values), U[pattern.tail :], lower=1, trans=1
            )[0]
            kernels.substitute(pattern.ptr, pattern.rows, self.values, U, 1)
        return U[:, 0]

    @cached_property
    def selected_inverse(self) -> Floats:
        """H^-1 in the pattern's slots."""
        pattern, S = self.pattern, self.values.copy()
        if pattern.size:
            S[: len(pattern.rows)] = 0
            lapack.dpotri(pattern.dense(S), lower=1, overwrite_c=1)
            kernels.takahashi(pattern.ptr, pattern.rows, pattern.size, self.values, S)
        return S

    def quadratic_forms(self, index: Index, A: Floats) -> Floats:
        """a'H^-1 a for each column of A, whose entries lie at `index`."""
        pattern, V = self.pattern, np.empty_like(A)
        slots = pattern.slots(index)
        kernels.apply_inverse(slots, self.selected_inverse, A, V)
        forms = np.einsum("kn,kn->n", A, V)
        # Pairs of effects that no row joins are outside the selected inverse, and need a solve.
        outside = np.zeros(len(forms), bool)
        for slot, a, b in zip(slots.T, *np.tril_indices(len(index)), strict=True):
            sparse = np.flatnonzero((slot < len(pattern.rows)) & (A[a] * A[b] != 0))
            outside[sparse] |= pattern.rows[slot[sparse]] != np.maximum(index[a], index[b])[sparse]
        todo = np.flatnonzero(outside)
        for run in np.array_split(todo, 1 + len(todo) * pattern.size // 2_000_000):
            U = np.zeros((pattern.size, len(run)))
            U[index[:, run], np.arange(len(run))] = A[:, run]
            forms[run] = np.einsum("qk,qk->k", U, self.solve(U))
        return np.asarray(forms)
