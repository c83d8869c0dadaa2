"""Figures that follow from a model's variances, with intervals that respect their bounds.

Standard errors are by the delta method. Intervals are percentiles over draws from the estimate's
normal approximation (Houle and Meyer 2015), with no variance below zero. Moving each draw to the
nearest covariance matrix would add to every variance, and lift lower limits off zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.models.random.variances import Variances
from fitscape.models.roots import covariance_root

DRAWS = 4000
_NUDGE = 1e-4  # standard errors
METHOD = (
    f"Figures that follow from the variances have errors by the delta method, and intervals from "
    f"{DRAWS:,} draws of those variances (Houle and Meyer 2015)."
)


def root_of(covariance: Floats) -> Floats:
    """Of its positive part, whatever the units."""
    sizes = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    return sizes[:, None] * covariance_root(covariance / sizes / sizes[:, None])


def normal_draws(count: int, seed: int) -> Floats:
    """(count, DRAWS), in opposite pairs."""
    half = np.random.default_rng([seed, count]).standard_normal((count, DRAWS // 2))
    return np.hstack([half, -half])


def summarised(value: Floats, std_error: Floats, draws: Floats) -> Estimates:
    """A draw in which a figure has no value could have had any, and widens both ends."""
    ends = []
    for level, extreme in ((0.025, np.fmin), (0.975, np.fmax)):
        filled = np.where(np.isnan(draws), extreme.reduce(draws, axis=1)[:, None], draws)
        ends.append(
            np.where(np.isnan(value), np.nan, extreme(np.quantile(filled, level, 1), value))
        )
    return Estimates(value, std_error, ends[0], ends[1], np.full(len(value), np.nan))


@dataclass(frozen=True, eq=False)
class Derived:
    variances: Variances
    floor: Floats | float = 0.0
    """What each of the engine's parameters leaves out of its variance."""

    @cached_property
    def _estimate(self) -> Floats:
        point = self.variances.random.point
        return np.append(point.theta, point.own)

    @cached_property
    def _root(self) -> Floats:
        return root_of(self.variances.random.uncertainty.variances)

    @cached_property
    def _draws(self) -> Floats:
        covariance = self.variances.random.design.covariance
        draws = self._estimate[:, None] + self._root @ normal_draws(len(self._root), DEFAULT_SEED)
        is_variance = np.ones(len(draws), bool)
        is_variance[: len(covariance)] = covariance.is_variance
        return np.where(is_variance[:, None], np.maximum(draws, 0), draws)

    def sums(self, weights: Floats, parameters: Floats) -> Floats:
        """(..., columns): weighted sums of the variances. NaN where the design cannot tell."""
        # On the engine's scale, where an origin far from the data costs no digits.
        weights, hidden = (
            weights @ self.variances.jacobian,
            self.variances.random.uncertainty.hidden,
        )
        unknown = np.linalg.norm(weights @ hidden.T, axis=-1) > 1e-4 * np.linalg.norm(
            weights, axis=-1
        )
        return np.where(unknown[..., None], np.nan, weights @ (parameters.T + self.floor).T)

    def value(self, weights: Floats) -> Floats:
        return self.sums(weights, self._estimate[:, None])[..., 0]

    def draws(self, weights: Floats) -> Floats:
        return self.sums(weights, self._draws)

    def of(self, figures: Callable[[Floats], Floats], weights: Floats) -> Estimates:
        """`figures` gives (k, columns) from such sums."""
        steps = _NUDGE * self._root
        beside = self._estimate[:, None] + np.hstack([0 * steps[:, :1], steps, -steps])
        with np.errstate(all="ignore"):
            near = figures(self.sums(weights, beside))
            above, below = np.split(near[:, 1:], 2, axis=1)
            error = np.linalg.norm(above - below, axis=1) / (2 * _NUDGE)
            return summarised(near[:, 0], error, figures(self.draws(weights)))

    def share(self, part: Floats, whole: Floats) -> Estimates:
        return self.of(lambda sums: np.clip(sums[0] / sums[1], 0, 1), np.array([part, whole]))
