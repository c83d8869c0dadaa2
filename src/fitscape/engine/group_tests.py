"""Score tests that groups differ, which need only the fit in which they do not.

With nuisance columns N, and columns Z for each group's own departure, the score is g = Z'(y - mu)
once Z is made orthogonal to N in the working weights. For a kernel K, g'Kg is referred to the
scaled chi-square with its mean and variance (Satterthwaite 1946).

The first columns of N may be those of random effects, scaled so that each has a variance of 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import chdtrc, fdtrc

from fitscape._arrays import Floats, Ints
from fitscape.engine.joint_tests import UNTESTABLE, JointTest
from fitscape.engine.least_squares import chunks

# A group counts by its precision as if it had this many more rows, or a tiny one's skew would rule.
_STEADYING_ROWS = 20


def by_group(columns: Floats, group: Ints, count: int) -> Any:
    """(n, count * q), sparse: the columns (q, n) for each group in turn."""
    q, n = columns.shape
    places = (group[:, None] * q + np.arange(q)).ravel()
    spread = sparse.csr_array((columns.T.flatten(), places, np.arange(n + 1) * q), (n, count * q))
    spread.eliminate_zeros()
    return spread


def _solver(N: Any, weights: Floats, random: int, dispersion: float) -> Any:
    """A trace of damping lets it pass over columns that repeat each other."""
    H = N.T @ (N * weights[:, None])
    added = 1e-10 * np.maximum(H.diagonal(), 1e-6 * H.diagonal().max())
    added[:random] += dispersion
    H = sparse.csc_array(H + sparse.diags_array(added))
    return splu(H, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def proportional(N: Any, y: Floats, random: int, dispersion: float) -> tuple[Floats, Floats]:
    """The means that solve Poisson's equations for log mu = N beta; and the random part."""
    eta = np.log((y + y.mean()) / 2)
    for _ in range(50):
        mu = np.exp(eta)
        beta = _solver(N, mu, random, dispersion)(N.T @ (mu * eta + y - mu))
        step = N @ beta - eta
        eta = eta + step * min(1, 3 / max(step.max(), 1e-9))
        if mu @ step**2 < 1e-8 * y.mean():
            break
    return np.exp(eta), N[:, :random] @ beta[:random]


@dataclass(frozen=True, eq=False)
class Null:
    N: Any
    random: int
    """How many of its columns are."""
    added: Floats
    """What they add to each row, on the scale of the link."""
    residuals: Floats
    weights: Floats
    variance: Floats | None
    """Of each row. With None, its own residual stands for that."""

    @cached_property
    def _spread(self) -> tuple[Floats, float]:
        """Each row's SD, and the ratio of variance to weight."""
        if self.variance is not None:
            return np.sqrt(self.variance), self.variance.sum() / self.weights.sum()
        U, n = self.N[:, : self.random], len(self.weights)
        sizes, ratio = (
            (U * U).T @ self.weights,
            self.residuals @ self.residuals / self.weights.sum(),
        )
        # Both kinds of effect take up a part of each residual.
        spare, left = 1.0, n - self.N.shape[1] + self.random
        for _ in range(3):
            spare = n / max(left - (sizes / (sizes + spare * ratio + 1e-300)).sum(), 0.1 * n)
        return self.residuals * np.sqrt(spare), float(spare * ratio)

    @cached_property
    def _solve(self) -> Any:
        return _solver(self.N, self.weights, self.random, self._spread[1])

    def test(
        self, Z: Any, roots: Sequence[Floats] | None = None, replicates: int | None = None
    ) -> JointTest:
        """Each kernel is root root' within every group. By default Z's columns count alike.

        `replicates` are the degrees of freedom behind the variance of the random effects, if few.
        """
        (sd, dispersion), r = self._spread, self.residuals + self.weights * self.added
        C = self._solve((self.N.T @ (Z * self.weights[:, None])).toarray())
        g, shared = Z.T @ r - (self.N.T @ r) @ C, dispersion * C[: self.random]
        A, B = (sparse.csr_array(M * sd[:, None]) for M in (Z, self.N))
        own, cross = (A.T @ A).toarray(), (A.T @ B) @ C
        Sigma = own - cross - cross.T + C.T @ ((B.T @ B) @ C) + shared.T @ shared
        if not np.trace(Sigma) > 1e-8 * np.trace(own):
            return UNTESTABLE
        if roots is None:
            # The information, and not Sigma, so that no group's weight depends on its residuals.
            sizes = (Z * Z).T @ self.weights
            K: Any = sparse.diags_array(1 / (sizes + _STEADYING_ROWS * self.weights.mean()))
        else:
            alike = sparse.eye_array(Z.shape[1] // len(roots[0]))
            kernels = [sparse.kron(alike, root @ root.T, format="csr") for root in roots]
            K = sum(kernel / np.sqrt(_trace_of_square(kernel @ Sigma)) for kernel in kernels)
        mean, half_variance = float(np.trace(K @ Sigma)), _trace_of_square(K @ Sigma)
        if self.variance is None:
            # Under random signs a row's own square is a constant, and adds no variance.
            for rows in chunks(A.shape[0], min(A.shape[1], 200)):
                S = A[rows].toarray() - B[rows] @ C
                half_variance -= float((np.einsum("ij,ji->i", S, K @ S.T) ** 2).sum())
        if not half_variance > 1e-9 * mean**2:
            return UNTESTABLE
        df, statistic = mean**2 / half_variance, float(g @ (K @ g)) * mean / half_variance
        if replicates and (share := np.vdot(shared.T, K @ shared.T) / mean) > 0.01:
            residual_df = replicates / share**2
            return JointTest(statistic, df, None, float(fdtrc(df, residual_df, statistic / df)))
        return JointTest(statistic, df, None, float(chdtrc(df, statistic)))


def _trace_of_square(M: Floats) -> float:
    return float(np.einsum("ij,ji->", M, M))


def holm(p: Floats) -> Floats:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)
