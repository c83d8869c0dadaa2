"""The threshold model (Wright 1934): a record is 1 where a normal liability is above zero.

The liability has a variance of 1 about the fixed effects, which are integrated out as under REML.
So each random term's variance is its share, and a heritability of 1 is an ordinary bound.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import log_ndtr

from fitscape._arrays import Floats
from fitscape.engine.estimates import Z95
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.families import Binomial
from fitscape.engine.likelihood.laplace import Problem
from fitscape.engine.likelihood.propagation import Propagated

# Added to the residual variance, since without any the repeats of one individual could not differ.
_SLIVER = 1e-3


class _Point(Propagated):
    tolerance = 1e-4

    def tilted(self, mean: Floats, variance: Floats, own: Floats) -> tuple[Floats, Floats, Floats]:
        records = self.problem.observations
        assert isinstance(records, Binomial)
        scale = (2 * records.y - 1) / np.sqrt(variance + 1 + _SLIVER - self.theta.sum())
        terms = log_ndtr(z := mean * scale)
        hazard = np.exp(-(z**2) / 2 - terms) / np.sqrt(2 * np.pi)
        return terms, hazard * scale, hazard * (z + hazard) * scale**2

    @property
    def by_share(self) -> Floats:
        """The gradient, when what a term gains is taken from the residual."""
        slope, bend = self.slopes
        return np.asarray(self.gradient - (slope @ slope - bend.sum()) / 2)


def _divided(cuts: Floats) -> Floats:
    """Parts that sum to 1: each cut takes its fraction of what the cuts before it left."""
    return np.asarray(np.append(cuts, 1) * np.cumprod(np.append(1, 1 - cuts)))


@dataclass(frozen=True)
class Share:
    value: float
    lower: float
    upper: float
    statistic: float
    """The likelihood ratio against a share of zero."""


class Profile:
    """The likelihood of the share of the liability's variance that the first terms have together.

    The parameters each run from 0 to 1: that share, its cuts among those terms, and the cuts of the
    rest among the other terms and the residual.
    """

    def __init__(self, design: Design, y: Floats, terms: int = 1) -> None:
        self.problem = Problem(design, Binomial(y, np.ones(len(y)), 0.0), True, False)
        self.terms = terms
        self._last: _Point | None = None

    def shares(self, x: Floats) -> Floats:
        """Of each term, and then of the residual."""
        own, others = _divided(x[1 : self.terms]), _divided(x[self.terms :])
        return np.append(x[0] * own, (1 - x[0]) * others)

    def _depth(self, x: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood, and its gradient."""
        last = self._last
        eta, theta = last.eta if last else 0 * self.problem.design.offset, self.shares(x)[:-1]
        with np.errstate(all="ignore"):
            self._last = point = _Point(self.problem, theta, eta, last)
        # The shares are linear in each parameter, so a whole step gives the exact slope.
        slopes = [self.shares(x + step)[:-1] - theta for step in np.eye(len(x))]
        return -point.loglik, -np.array(slopes) @ point.by_share

    def _lowest(self, start: Floats, held: float | None = None) -> tuple[Floats, float]:
        bounds = [(0.0, 1.0)] * len(start)
        if held is not None:
            start, bounds[0] = np.append(held, start[1:]), (held, held)
            if len(start) == 1:
                return start, self._depth(start)[0]
        # Scaled so that the first step, which knows no curvature, stays near the start.
        unit = len(self.problem.design.offset) / 4

        def scaled(x: Floats) -> tuple[float, Floats]:
            depth, gradient = self._depth(x)
            return depth / unit, gradient / unit

        found = minimize(
            scaled, start, jac=True, method="SLSQP", bounds=bounds, options={"ftol": 1e-5 / unit}
        )
        return np.asarray(found.x), float(found.fun * unit)

    @cached_property
    def peak(self) -> tuple[Floats, float]:
        return self._lowest(np.full(len(self.problem.design.terms), 0.3))

    @cached_property
    def share(self) -> Share:
        x, depth = self.peak
        known = {(value := float(np.round(x[0], 9))): 0.0}

        def distance(share: float) -> float:
            """The root of the likelihood ratio, which is nearly straight in the share."""
            if share not in known:
                known[share] = np.sqrt(max(2 * (self._lowest(x, share)[1] - depth), 0))
            return known[share]

        def end(*tries: float) -> float:
            for near, far in pairwise((value, *tries)):
                if distance(far) > Z95:
                    return float(brentq(lambda share: distance(share) - Z95, near, far, xtol=1e-3))
            return tries[-1]

        # The sites are slow to settle at a share of 1, so that is tried last.
        upper = end(*(1 - (1 - value) * np.array([0.4, 0.1, 0])))
        return Share(value, end(0.0), float(upper), distance(0.0) ** 2)
