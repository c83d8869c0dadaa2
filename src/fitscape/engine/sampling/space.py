"""The coordinates in which chains move, and the prior over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.families import LEAST_RESIDUAL, Gaussian
from fitscape.engine.sampling import kernels

TREND_SD = 2.0
"""Of the prior for the change in the log residual variance with one SD of a covariate."""
_LEAST_LOG_SD = -40.0


@dataclass(frozen=True, eq=False)
class MatrixPrior:
    """For a covariance matrix G on the engine's scale, or for one variance.

    With q the diagonal of N' G^-1 N, the density is |G|^-(nu + d + 1)/2 times the product of
    exp(-q / 2), which is the inverse Wishart of scale N N'; or, if `expanded`, of
    (1 + q)^-(nu + 1)/2, which is what integrating out normal working parameters leaves.
    """

    N: Floats
    nu: float
    expanded: bool


class Space:
    """`priors` follow the engine's parameters: each term's, then each residual variance's.

    A residual variance on the log scale has one, for its geometric mean over the rows.
    """

    def __init__(self, priors: Sequence[MatrixPrior], observations: Gaussian) -> None:
        self.observations, own = observations, len(observations.design)
        trends = (own - 1) * observations.on_log_scale
        kinds = [kernels.EXPANDED if p.expanded else kernels.WISHART for p in priors]
        widths = np.array([len(p.N) for p in priors] + [1] * trends)
        sizes = widths * (widths + 1) // 2
        self.size, firsts = int(sizes.sum()), np.cumsum(sizes) - sizes
        self.first_own = self.size - own
        self.block_of = np.repeat(np.arange(len(sizes)), sizes)
        self.layout = np.column_stack([firsts, widths, kinds + [kernels.TREND] * trends])
        least = np.where(firsts < self.first_own, _LEAST_LOG_SD, np.log(LEAST_RESIDUAL) / 2)
        self.numbers = np.column_stack([[p.nu for p in priors] + [0.0] * trends, least])
        self.matrices = np.zeros((len(sizes), 3, widths.max(), widths.max()))
        for b, N in enumerate([p.N for p in priors] + [np.array([[TREND_SD]])] * trends):
            self.matrices[b, 0, : len(N), : len(N)] = N

    @cached_property
    def rotation(self) -> Floats:
        """To the engine's parameters, from those with a mean log variance and then its trends."""
        R, observations = np.eye(self.size), self.observations
        if observations.on_log_scale:
            mean = observations.design.mean(axis=1)
            axes = np.linalg.qr(mean[:, None], mode="complete")[0]
            R[self.first_own :, self.first_own :] = np.column_stack([mean, axes[:, 1:]])
        return R

    def scratch(self) -> Floats:
        return np.empty((3, *[max(self.matrices.shape[-1], 2)] * 2))

    def evaluate(self, x: Floats) -> tuple[Floats, float]:
        """The engine's parameters at these coordinates, and the log prior density of x."""
        values, features, work = np.empty(self.size), np.empty(self.size), self.scratch()
        prior = sum(
            kernels.describe(b, x, self.layout, self.numbers, self.matrices, work, values, features)
            for b in range(len(self.layout))
        )
        if self.observations.on_log_scale:
            values[self.first_own] = 2 * x[self.first_own]
            values = self.rotation @ values
        return values, prior

    def near(self, parameters: Floats) -> Floats:
        """Coordinates with about these variances, and no correlation."""
        values, x = parameters @ self.rotation, np.zeros(self.size)
        if self.observations.on_log_scale:
            values[self.first_own] = np.exp(values[self.first_own])
        for first, d, kind in self.layout:
            at = first + np.cumsum(np.arange(1, d + 1)) - 1
            x[at] = values[at] if kind == kernels.TREND else np.log(values[at] + 1e-6) / 2
        return x
