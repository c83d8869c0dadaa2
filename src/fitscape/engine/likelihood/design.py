"""A model's arrays, with all the symbolic work that its fits and refits share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.least_squares import chunks, cross
from fitscape.engine.likelihood import kernels
from fitscape.engine.likelihood.cholesky import Factor, Index, Pattern
from fitscape.engine.likelihood.covariance import Covariance
from fitscape.engine.likelihood.ordering import level_order
from fitscape.tables.memory import check_memory


@dataclass(frozen=True, eq=False)
class Effects:
    """One random term: d effects for each level of a grouping."""

    level: Ints
    """Of each row."""
    count: int
    Z: Floats
    """(d, n)"""
    correlated: bool
    precision: Any = None
    """A sparse inverse relationship matrix among the levels; None if they are unrelated."""
    log_determinant: float = 0.0
    """Of `precision`."""
    tied_to: int | None = None
    """An earlier term whose variance this one shares. Both must have one effect."""
    penalties: Floats | None = None
    """(d, k), for a spline: each effect's precision is this times the inverse of k variances."""


class Design:
    def __init__(self, X: Floats, offset: Floats, terms: Sequence[Effects]) -> None:
        self.X, self.offset, self.terms = np.ascontiguousarray(X), offset, tuple(terms)
        self.Z = np.concatenate([np.empty((0, len(offset))), *(term.Z for term in terms)])
        widths, counts = [len(term.Z) for term in terms], [term.count for term in terms]
        self.covariance = Covariance(terms)
        self.ones = np.ones(len(offset))
        self.runs = list(chunks(len(offset), len(self.Z) + len(X)))
        """Of rows. An array as large as Z costs more to get from the system than to fill."""
        self.is_dense = bool(terms) and max(counts) == 1
        """Every row has every effect, as with splines alone, so matrix products do all the work."""
        m, n = self.Z.shape
        check_memory(
            n * (4 * (m + len(X)) + len(self.covariance) + m * m / 4 * (not self.is_dense)),
            f"A fit of {len(X):,} coefficients and {m:,} random effects to each of {n:,} values",
            "Use fewer terms, or choose some of the rows with where.",
        )

        order = level_order([t.level for t in terms], counts, [t.precision for t in terms])
        width = np.repeat(np.array(widths, int), counts)[order]
        first = np.empty(len(order), np.uint32)
        first[order] = np.cumsum(width) - width
        ends = np.cumsum(counts, dtype=int)
        self.places = [
            first[end - count : end] + np.arange(d, dtype=np.uint32)[:, None]
            for d, count, end in zip(widths, counts, ends, strict=True)
        ]
        """For each term, (d, levels): where its effects lie in u."""
        self.size = int(width.sum())
        self.index = self.indexed([term.level[: 1 if self.is_dense else None] for term in terms])

        links = [self._links(t) for t, term in enumerate(terms) if term.precision is not None]
        # A row's first effect fills in the rest of its pairs when it is eliminated.
        low = [np.tile(self.index.min(axis=0, initial=self.size), len(self.index))]
        self.pattern = Pattern.of(
            self.size,
            np.concatenate(low + [pairs[1] for pairs, _ in links]),
            np.concatenate([self.index.ravel()] + [pairs[0] for pairs, _ in links]),
        )
        self.slots = self.pattern.slots(self.index)
        self._diagonal = self.pattern.slots(np.arange(self.size, dtype=np.uint32)[None])[:, 0]
        self._prior = [(self.pattern.slots(pairs)[:, 1], values) for pairs, values in links]
        self.prior_log_determinant = sum(len(term.Z) * term.log_determinant for term in terms)

    def indexed(self, levels: Sequence[Ints]) -> Index:
        """(m, n): where each row's effects lie in u."""
        parts = [
            place.take(level, axis=1) for place, level in zip(self.places, levels, strict=True)
        ]
        return np.concatenate(parts) if parts else np.empty((0, len(self.offset)), np.uint32)

    def _links(self, t: int) -> tuple[Index, Floats]:
        Q, place = self.terms[t].precision.tocoo(), self.places[t]
        lower = place[0, Q.row] >= place[0, Q.col]
        pairs = np.stack([place[:, Q.row[lower]].ravel(), place[:, Q.col[lower]].ravel()])
        return pairs, np.tile(Q.data[lower], len(place))

    @cached_property
    def _square(self) -> Index:
        """(m, m): the slot of each pair of effects, in a dense design."""
        square, (i, j) = np.empty((self.size,) * 2, np.uint32), np.tril_indices(self.size)
        square[i, j] = square[j, i] = self.slots[0]
        return square

    def factorise(self, A: Floats, R: Floats, w: Floats) -> Factor:
        """H = Q + A W A', where A = Lambda' Z, and A W = R diag(w)."""
        H = self.pattern.zeros()
        H[self._diagonal] = 1
        for slots, values in self._prior:
            H[slots] = values
        if self.is_dense:
            H[self._square] += cross(A, R, w)
        else:
            kernels.assemble(self.slots, A, R, w, H)
        return Factor(self.pattern, H)

    def penalty(self, u: Floats) -> float:
        """u'Qu"""
        total = float(u @ u)
        for term, place in zip(self.terms, self.places, strict=True):
            if term.precision is not None:
                own = u[place].T
                total += float((own * (term.precision @ own - own)).sum())
        return total

    def to_effects(self, A: Floats, Y: Floats, w: Floats) -> Floats:
        """A diag(w) Y': from (k, n) on the rows to (size, k) on the effects."""
        U = np.zeros((self.size, len(Y)))
        if self.is_dense:
            U[self.index[:, 0]] = cross(A, Y, w)
        else:
            kernels.scatter(self.index, A, Y, w, U)
        return U

    def to_rows(self, A: Floats, U: Floats, index: Index | None = None) -> Floats:
        """U' A: from (size, k) on the effects to (k, n) on the rows."""
        if self.is_dense and index is None:
            return np.asarray(U[self.index[:, 0]].T @ A)
        Y = np.zeros((U.shape[1], A.shape[1]))
        kernels.gather(self.index if index is None else index, A, np.ascontiguousarray(U), Y)
        return Y

    def moments(self, U: Floats, Y: Floats) -> Floats:
        """(m, m): the sum over rows of Z times the row's own effects in U (size, k) Y (k, n)."""
        U, Y = (U[:, None], Y[None]) if U.ndim == 1 else (U, Y)
        if self.is_dense:
            return np.asarray(self.Z @ Y.T @ U[self.index[:, 0]].T)
        total = np.zeros((len(self.Z),) * 2)
        for run in self.runs:
            total += self.Z[:, run] @ self.own(U, Y, run).T
        return total

    def own(self, U: Floats, Y: Floats, run: slice) -> Floats:
        """(m, rows): each of these rows' own effects in U Y."""
        own = np.zeros((len(self.Z), run.stop - run.start))
        kernels.pick(self.index, np.ascontiguousarray(U), np.ascontiguousarray(Y), run.start, own)
        return own

    def inverse_diagonal(self, factor: Factor) -> Floats:
        return factor.selected_inverse[self._diagonal]

    def inverse_times(self, factor: Factor, A: Floats) -> Floats:
        """(m, n): H^-1 times each row's column of A, on that row's own effects."""
        if self.is_dense:
            return factor.selected_inverse[self._square] @ A
        V = np.empty_like(A)
        kernels.apply_inverse(self.slots, factor.selected_inverse, A, V)
        return V
