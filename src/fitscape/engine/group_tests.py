"""Score tests that groups differ, which need only the fit in which they do not.

With nuisance columns N, and columns Z for each group's own departure, the score is g = Z'(y - mu)
once Z is made orthogonal to N in the working weights. For a kernel K, g'Kg is referred to the
scaled chi-square with its mean and variance (Satterthwaite 1946).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from fitscape._arrays import Floats, Ints
from fitscape.engine.joint_tests import JointTest
from fitscape.engine.least_squares import chunks

UNTESTABLE = JointTest(np.nan, np.nan, None, np.nan)


def by_group(columns: Floats, group: Ints, count: int) -> Any:
    """(n, count * q), sparse: the columns (q, n) for each group in turn."""
    q, n = columns.shape
    places = (group[:, None] * q + np.arange(q)).ravel()
    spread = sparse.csr_array((columns.T.flatten(), places, np.arange(n + 1) * q), (n, count * q))
    spread.eliminate_zeros()
    return spread


def proportional(N: Any, y: Floats) -> Floats:
    """The means that solve Poisson's estimating equations for log mu = N beta."""
    eta = np.log((y + y.mean()) / 2)
    for _ in range(50):
        mu = np.exp(eta)
        step = N @ (_inverse(N.T @ (N * mu[:, None])) @ (N.T @ (mu * eta + y - mu))) - eta
        eta = eta + step * min(1, 3 / max(step.max(), 1e-9))
        if mu @ step**2 < 1e-8 * y.mean():
            break
    return np.asarray(np.exp(eta))


def _inverse(H: Any) -> Floats:
    H = H.toarray()
    sizes = np.sqrt(np.maximum(H.diagonal(), 1e-12 * H.diagonal().max()))
    return np.asarray(
        np.linalg.pinv(H / sizes / sizes[:, None], 1e-11, hermitian=True) / sizes / sizes[:, None]
    )


@dataclass(frozen=True, eq=False)
class Null:
    N: Any
    residuals: Floats
    weights: Floats
    variance: Floats | None
    """Of each row. With None, each cluster's own score stands for its variance."""
    cluster: Ints

    @cached_property
    def _projector(self) -> tuple[Floats, Any, Any]:
        weighted = self.N * self.weights[:, None]
        n = len(self.residuals)
        if self.variance is None:
            spread = sparse.csr_array((self.residuals, (self.cluster, np.arange(n))))
        else:
            spread = sparse.diags_array(np.sqrt(self.variance), format="csr")
        return _inverse(self.N.T @ weighted), weighted.T.tocsr(), spread

    def test(self, Z: Any, roots: Sequence[Floats] | None = None) -> JointTest:
        """Each kernel is root root' within every group. By default Z's columns count alike."""
        inverse, weighted, spread = self._projector
        C = inverse @ (weighted @ Z).toarray()
        g = Z.T @ self.residuals - (self.N.T @ self.residuals) @ C
        A, B = spread @ Z, spread @ self.N
        own, cross = (A.T @ A).toarray(), (A.T @ B).toarray() @ C
        Sigma = own - cross - cross.T + C.T @ (B.T @ B).toarray() @ C
        if not np.trace(Sigma) > 1e-9 * np.trace(own):
            return UNTESTABLE
        if roots is None:
            # The information, and not Sigma, so that no group's weight depends on its residuals.
            sizes = (Z * Z).T @ self.weights
            K: Any = sparse.diags_array(1 / (sizes + 1e-3 * sizes.mean()))
        else:
            alike = sparse.eye_array(Z.shape[1] // len(roots[0]))
            kernels = [sparse.kron(alike, root @ root.T, format="csr") for root in roots]
            K = sum(kernel / np.sqrt(_trace_of_square(kernel @ Sigma)) for kernel in kernels)
        mean, half_variance = float(np.trace(K @ Sigma)), _trace_of_square(K @ Sigma)
        if self.variance is None:
            # Under random signs a cluster's own square is a constant, and adds no variance.
            for rows in chunks(A.shape[0], min(A.shape[1], 200)):
                S = A[rows].toarray() - B[rows] @ C
                half_variance -= float((np.einsum("ij,ji->i", S, K @ S.T) ** 2).sum())
        if not half_variance > 1e-9 * mean**2:
            return UNTESTABLE
        df, statistic = mean**2 / half_variance, float(g @ (K @ g)) * mean / half_variance
        return JointTest(statistic, df, None, float(chdtrc(df, statistic)))


def _trace_of_square(M: Floats) -> float:
    return float(np.einsum("ij,ji->", M, M))


def holm(p: Floats) -> Floats:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)
