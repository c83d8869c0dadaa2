"""The covariance D of a row's random effects: a block for each term, diagonal or unstructured.

The parameters are the entries of D themselves. On that scale zero is an ordinary point, where the
gradient says whether the likelihood would rise; on the scale of SDs it is always stationary, and on
the log scale it is out of reach.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import lapack

from fitscape._arrays import Floats, Ints

# A variance of zero is computed as this one. It adds nothing, yet leaves Lambda invertible, and no
# digits are lost: each column of the gradient in Lambda is in proportion to its own SD.
_AS_ZERO = 1e-18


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
    def __init__(
        self, widths: Sequence[int], correlated: Sequence[bool], ties: Mapping[int, int]
    ) -> None:
        """`ties` give terms of one effect the variance of an earlier such term."""
        self.m = sum(widths)
        self.spans: list[slice] = []
        """Each term's effects."""
        self.owns: list[slice] = []
        """Each term's parameters."""
        self.blocks: list[tuple[slice, slice]] = []
        """The effects and parameters of each unstructured term."""
        self.copies: list[tuple[int, int]] = []
        """Each tied effect, and the parameter that is its variance."""
        entries: list[tuple[int, int]] = []
        for t, (d, full) in enumerate(zip(widths, correlated, strict=True)):
            first, start = self.spans[-1].stop if self.spans else 0, len(entries)
            span = range(first, first + d)
            self.spans.append(slice(first, first + d))
            if t in ties:
                self.owns.append(self.owns[ties[t]])
                self.copies.append((first, self.owns[-1].start))
                continue
            entries += [(i, j) for i in span for j in span if j == i or (full and j < i)]
            self.owns.append(slice(start, len(entries)))
            if full and d > 1:
                self.blocks.append((self.spans[-1], self.owns[-1]))
        self.i, self.j = np.array(entries, dtype=np.intp).reshape(-1, 2).T
        self.is_variance = self.i == self.j
        self.variances = np.flatnonzero(self.is_variance)
        """Each effect's."""
        for effect, parameter in self.copies:
            self.variances = np.insert(self.variances, effect, parameter)

    def __len__(self) -> int:
        return len(self.i)

    def matrix(self, theta: Floats) -> Floats:
        D = np.zeros((self.m, self.m))
        D[self.i, self.j] = D[self.j, self.i] = theta
        for effect, parameter in self.copies:
            D[effect, effect] = theta[parameter]
        return D

    def axes(self, theta: Floats) -> tuple[Floats, Floats]:
        """D's eigenvectors and the SD along each, whose product is Lambda."""
        D, axes = self.matrix(theta), np.eye(self.m)
        variances = D.diagonal().copy()
        for span, _ in self.blocks:
            variances[span], axes[span, span] = eigen(D[span, span])
        return axes, np.sqrt(np.maximum(variances, _AS_ZERO))

    def by_parameter(self, G: Floats, inverse_root: Floats) -> Floats:
        """From a gradient in Lambda, which is 2 (dL/dD) Lambda, to the gradient in theta."""
        S = G @ inverse_root
        gradient = (S[self.i, self.j] + S[self.j, self.i]) / (2 + 2 * self.is_variance)
        for effect, parameter in self.copies:
            gradient[parameter] += S[effect, effect] / 2
        return np.asarray(gradient)
