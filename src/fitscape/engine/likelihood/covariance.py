"""The covariance D of a row's random effects: a block for each term, diagonal or unstructured.

The parameters are the entries of D themselves. On that scale zero is an ordinary point, where the
gradient says whether the likelihood would rise; on the scale of SDs it is always stationary, and on
the log scale it is out of reach.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from fitscape._arrays import Floats, Ints

if TYPE_CHECKING:
    from fitscape.engine.likelihood.design import Effects

# A variance of zero is computed as this one. It adds nothing, yet leaves Lambda invertible, and no
# digits are lost: each column of the gradient in Lambda is in proportion to its own SD.
_AS_ZERO = 1e-18
# Where two penalties on one effect are both infinite, the likelihood has no gradient.
_LEAST_SHARED = 1e-7


def eigen(M: Floats) -> tuple[Floats, Floats]:
    """For these tiny matrices, NumPy's checks would take longer than the work."""
    values, axes, failed = lapack.dsyev(M)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not finite.")
    return values, axes


def congruence(M: Floats, i: Ints, j: Ints) -> Floats:
    """The linear map from the entries (i, j) of a symmetric D to those of M D M'."""
    left, right = M.take(i, 0), M.take(j, 0)
    both = left.take(i, 1) * right.take(j, 1) + left.take(j, 1) * right.take(i, 1)
    return np.asarray(both / (1 + (i == j)))


class Covariance:
    """Most parameters are entries of D. Others act through penalties: an effect's precision is
    the sum of penalty / theta over them. That gives splines, and variances that terms share.
    """

    def __init__(self, terms: Sequence["Effects"]) -> None:
        self.m = sum(len(term.Z) for term in terms)
        self.spans: list[slice] = []
        """Each term's effects."""
        self.owns: list[slice] = []
        """Each term's parameters."""
        self.blocks: list[tuple[slice, slice]] = []
        """The effects and parameters of each unstructured term."""
        entries: list[tuple[int, int]] = []
        for term in terms:
            d, first, start = len(term.Z), self.spans[-1].stop if self.spans else 0, len(entries)
            self.spans.append(slice(first, first + d))
            # A penalty has no entry, and borrows the place of one of its effects.
            span = range(first, first + (d if term.penalties is None else term.penalties.shape[1]))
            if term.tied_to is None:
                entries += [
                    (i, j) for i in span for j in span if j == i or (term.correlated and j < i)
                ]
            tied = None if term.tied_to is None else self.owns[term.tied_to]
            self.owns.append(tied or slice(start, len(entries)))
            if term.correlated and d > 1:
                self.blocks.append((self.spans[-1], self.owns[-1]))
        self.i, self.j = np.array(entries, dtype=np.intp).reshape(-1, 2).T
        self.is_variance = self.i == self.j
        self.variances = np.zeros(self.m, np.intp)
        """For each effect that is the place of a variance, that parameter."""
        self.variances[self.i[self.is_variance]] = np.flatnonzero(self.is_variance)

        self.is_entry, penalties = np.ones(len(self), bool), np.zeros((self.m, len(self)))
        self.counts = np.zeros(self.m)
        """For each such effect, the number of values behind its variance."""
        for term, effects, own in zip(terms, self.spans, self.owns, strict=True):
            self.counts[effects] = term.count
            if term.penalties is not None:
                penalties[effects, own], self.is_entry[own] = term.penalties, False
                self.counts[effects] *= len(term.Z)
            elif term.tied_to is not None:
                penalties[effects, own] = 1
                self.counts[self.i[own]] += term.count
        self.penalised = np.flatnonzero(penalties.any(axis=1))
        self._penalties = penalties[self.penalised]
        shared = self._penalties[np.count_nonzero(self._penalties, axis=1) > 1].any(axis=0)
        self.lower = np.where(self.is_variance, _LEAST_SHARED * shared, -np.inf)

    def __len__(self) -> int:
        return len(self.i)

    def through_penalties(self, theta: Floats) -> tuple[Floats, Floats]:
        """The variances of the `penalised` effects, and their derivatives in theta."""
        theta = np.maximum(theta, _AS_ZERO)
        v = 1 / (self._penalties @ (1 / theta))
        return v, self._penalties * (v[:, None] / theta) ** 2

    def bend(self, theta: Floats, G: Floats, inverse_root: Floats) -> Floats:
        """The information that comes from variances not being linear in theta, where positive.

        `G` is the gradient in Lambda. Without this a search zigzags where both penalties are large.
        """
        (v, slopes), theta = self.through_penalties(theta), np.maximum(theta, _AS_ZERO)
        pull = np.einsum("ij,ji->i", G, inverse_root)[self.penalised]
        others = (self._penalties * v[:, None] / theta) @ (1 - np.eye(len(self)))
        B = -(slopes.T * (pull / v)) @ slopes
        np.fill_diagonal(B, pull @ (slopes * others) / theta)
        up = B.diagonal() > 0
        return np.asarray(B * np.outer(up, up))

    def matrix(self, theta: Floats) -> Floats:
        D = np.zeros((self.m, self.m))
        D[self.i, self.j] = D[self.j, self.i] = theta
        if len(self.penalised):
            D[self.penalised, self.penalised] = self.through_penalties(theta)[0]
        return D

    def axes(self, theta: Floats) -> tuple[Floats, Floats]:
        """D's eigenvectors and the SD along each, whose product is Lambda."""
        D, axes = self.matrix(theta), np.eye(self.m)
        variances = D.diagonal().copy()
        for span, _ in self.blocks:
            variances[span], axes[span, span] = eigen(D[span, span])
        least = np.full(self.m, _AS_ZERO)
        least[self.penalised] = 0
        return axes, np.sqrt(np.maximum(variances, least))

    def by_parameter(self, G: Floats, inverse_root: Floats, theta: Floats) -> Floats:
        """From a gradient in Lambda, which is 2 (dL/dD) Lambda, to the gradient in theta."""
        S = G @ inverse_root
        gradient = (S[self.i, self.j] + S[self.j, self.i]) / (2 + 2 * self.is_variance)
        if len(self.penalised):
            gradient *= self.is_entry
            gradient += S.diagonal()[self.penalised] @ self.through_penalties(theta)[1] / 2
        return np.asarray(gradient)
