"""Least squares: one fit by QR, with what leaving out each row does, and many fits at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Ints, Mask

# A column is aliased if the columns before it leave less than this share of its sum of squares.
ALIASED = 1e-10
_JITTER = 1e-13
CACHE_CELLS = 200_000


def chunks(n: int, width: int) -> Iterator[slice]:
    """Runs of rows that fit in the cache, so that no temporary is as large as the design."""
    step = max(CACHE_CELLS // max(width, 1), 4 * width)
    return (slice(start, min(start + step, n)) for start in range(0, n, step))


def cross(L: Floats, R: Floats, w: Floats) -> Floats:
    """L diag(w) R'"""
    L, R, turned = (L, R, False) if len(L) >= len(R) else (R, L, True)
    if R.size <= CACHE_CELLS:
        product = L @ (R * w).T
    else:
        product = np.zeros((len(L), len(R)))
        for run in chunks(len(w), len(L)):
            product += L[:, run] @ (R[:, run] * w[run]).T
    return np.asarray(product.T if turned else product)


def triangle(A: Floats) -> Floats:
    """The square R of A = QR. Forming A'A would square the condition of collinear traits."""
    K = A.shape[1]
    R = np.empty((0, K))
    for rows in chunks(*A.shape):
        R = np.asarray(np.linalg.qr(np.vstack([R, A[rows]]), mode="r"))
    return R if len(R) == K else np.vstack([R, np.zeros((K - len(R), K))])


def independent(R: Floats, size: Floats) -> Mask:
    """Which columns add to those before them. `size` is each one's own sum of squares."""
    keep = R.diagonal() ** 2 > ALIASED * size
    if keep.all():
        return keep
    # Past the first aliased column the diagonal of R says nothing, so orthogonalise afresh.
    basis, rank = np.empty(R.shape[::-1]), 0
    for j, column in enumerate(R.T):
        for _ in range(2):
            column = column - (basis[:rank] @ column) @ basis[:rank]
        keep[j] = column @ column > ALIASED * size[j]
        if keep[j]:
            basis[rank], rank = column / np.linalg.norm(column), rank + 1
    return keep


def inflated(residuals: Floats, leverage: Floats) -> Floats:
    """With the variance restored that fitting took from them."""
    return residuals / np.sqrt(np.maximum(1 - leverage, 1e-8))


@dataclass(frozen=True)
class Fit:
    """y on the columns of X, both already centred within groups that each have an intercept."""

    X: Floats
    y: Floats
    R: Floats
    effects: Floats
    """Q'y"""
    group_sizes: Ints

    def leading(self, k: int) -> "Fit":
        """The fit on the first k columns, from the same factorisation."""
        return Fit(self.X[:, :k], self.y, self.R[:k, :k], self.effects[:k], self.group_sizes)

    @property
    def df(self) -> int:
        return len(self.y) - len(self.R) - len(self.group_sizes)

    @cached_property
    def inverse_R(self) -> Floats:
        return np.asarray(np.linalg.inv(self.R), dtype=np.float64)

    @cached_property
    def unscaled_covariance(self) -> Floats:
        return self.inverse_R @ self.inverse_R.T

    @cached_property
    def coefficients(self) -> Floats:
        return self.inverse_R @ self.effects

    @cached_property
    def residuals(self) -> Floats:
        return self.y - self.X @ self.coefficients

    @property
    def variance(self) -> float:
        return float(self.residuals @ self.residuals) / self.df

    def orthonormal(self, rows: slice | Ints, columns: slice = slice(None)) -> Floats:
        """Part of Q."""
        return self.X[rows] @ self.inverse_R[:, columns]

    @cached_property
    def leverage(self) -> Floats:
        h = np.repeat(1 / self.group_sizes, self.group_sizes)
        for rows in chunks(*self.X.shape):
            Q = self.orthonormal(rows)
            h[rows] += np.einsum("ij,ij->i", Q, Q)
        return h

    @property
    def inflated_residuals(self) -> Floats:
        return inflated(self.residuals, self.leverage)

    def deletions(self, rows: slice, columns: slice) -> Floats:
        """How far each coefficient falls when each row is left out; NaN if it rests on that row."""
        pull = self.X[rows] @ self.unscaled_covariance[:, columns]
        slack = 1 - self.leverage[rows]
        alone = slack < 1e-8
        change = pull * (self.residuals[rows] / np.where(alone, np.inf, slack))[:, None]
        if alone.any():
            lost = pull**2 > 1e-8 * self.unscaled_covariance.diagonal()[columns]
            change[alone[:, None] & lost] = np.nan
        return change


class Batched:
    """Regressions from cross-products M (B, K, K) whose last column is the response.

    One Cholesky factor serves every model made of leading columns. M is overwritten.
    """

    def __init__(self, M: Floats, size: Floats) -> None:
        """`size` is the usual sum of squares of each column, against which zero is judged."""
        diagonal = np.einsum("bii->bi", M)
        self.undefined = ~np.isfinite(diagonal).all(axis=1)
        M[self.undefined] = np.diag(size)
        size = np.maximum(size, diagonal)
        # With this much added a singular replicate still factorises, and shows in its pivots.
        diagonal += _JITTER * size
        diagonal[:, -1] += size[:, -1] + 1
        self.L = np.asarray(np.linalg.cholesky(M), dtype=np.float64)
        self.aliased = np.einsum("bii->bi", self.L) ** 2 < 10 * ALIASED * size
        self.size = size

    def coefficients(self, k: int) -> Floats:
        """On the first k columns, (B, k), with NaN for those that a replicate cannot tell apart."""
        b = _back_substitute(self.L[:, :k, :k], self.L[:, -1, :k])
        singular = np.flatnonzero(self.aliased[:, :k].any(axis=1))
        if len(singular):
            # A direction in which the fit does not change; what moves along it is not estimable.
            L, root = self.L[singular, :k, :k], np.sqrt(self.size[singular, :k])
            free = self.aliased[singular, :k] * np.einsum("bii->bi", L) / root
            moves = np.abs(_back_substitute(L, free * np.sqrt(2 + np.arange(k)))) * root > 1e-4
            b[singular] = np.where(moves, np.nan, b[singular])
        b[self.undefined] = np.nan
        return b


def _back_substitute(L: Floats, right: Floats) -> Floats:
    """Solve L'b = right for each replicate."""
    b = np.empty_like(right)
    for j in reversed(range(b.shape[1])):
        b[:, j] = (right[:, j] - np.vecdot(L[:, j + 1 :, j], b[:, j + 1 :])) / L[:, j, j]
    return b
