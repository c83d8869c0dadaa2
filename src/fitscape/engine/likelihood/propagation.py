"""The marginal likelihood by expectation propagation (Minka 2001), for rows that each say little.

Laplace's approximation puts a parabola, or site, in place of each row's log-likelihood: the one
that touches it at the mode. With a binary record for each effect that loses much of the variance.
Here each site gives eta the mean and variance that the row itself would, after all the other sites.
Once they agree, the gradient is that of a Gaussian model with the sites held.
"""

from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.families import Rows, variances
from fitscape.engine.likelihood.laplace import Laplace, NoMode, Problem, System
from fitscape.engine.likelihood.quadrature import rule

_MOST_SWEEPS = 500
_NODES = 31


class Propagated(Laplace):
    tolerance = 1e-8
    """Of the sites. Errors come from differences of the gradient, which need this many digits."""

    def __init__(
        self, problem: Problem, parameters: Floats, eta: Floats, like: Laplace | None = None
    ) -> None:
        """A point `like` it, on the same rows, lends its sites as a start."""
        self._first = like.curvature if like else problem.observations.at(eta, np.empty(0))
        super().__init__(problem, parameters, eta)

    def tilted(self, mean: Floats, variance: Floats, own: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's log-likelihood, averaged over a normal eta; its slope in the mean; and minus
        its curvature. The nodes follow the present eta, whose variance is `own`.
        """
        (z, log_weights), score = rule(_NODES), self.score
        shrinkage = np.sqrt((own + 1e-300) / (variance + 1e-300))
        rows = self.problem.observations.at(self.eta + z[:, None] * np.sqrt(own), self.own)
        assert isinstance(rows, Rows)
        distance = z[:, None] * shrinkage + np.sqrt(variance) * score
        heights = rows.terms + log_weights[:, None] - distance**2 / 2
        shares = np.exp(heights - (top := heights.max(axis=0)))
        shares /= (total := shares.sum(axis=0))
        slope = np.einsum("kn,kn->n", shares, rows.score)
        bend = np.einsum("kn,kn->n", shares, rows.w - rows.score**2) + slope**2
        return top + np.log(total * shrinkage), slope, bend

    def _find_mode(self, eta: Floats) -> None:
        problem, design, sites = self.problem, self.design, self._first
        assert isinstance(sites, Rows)
        known = design.offset + self.beta @ design.X if problem.outer_beta else design.offset
        w, pull, constant = sites.w, sites.score + sites.w * eta, sites.constant
        share, last = 1.0, np.inf
        for _ in range(_MOST_SWEEPS):
            self.system = System(design, self.A, Rows(w, 0.0, pull, w, 0.0))
            self.u, beta, fitted = self.system.solve(pull - w * known, not problem.outer_beta)
            self.beta, self.eta = self.beta if beta is None else beta, known + fitted
            self.score = pull - w * self.eta
            vars(self).pop("spread", None)
            own = np.maximum(variances(self.spread, len(w)), 0)
            # What the other rows say of this one's eta.
            variance = own / (left := 1 - w * own)
            mean = self.eta - variance * self.score
            terms, slope, bend = self.tilted(mean, variance, own)
            new_w = np.maximum(bend, 0) / (1 - variance * bend)
            new_pull = slope + new_w * (mean + variance * slope)
            change = float((np.abs(new_w - w) + np.abs(slope - self.score)).max())
            if not np.isfinite(change):
                break
            if change < self.tolerance:
                terms = terms + (variance * self.score**2 - np.log(left)) / 2
                self.curvature = Rows(terms, constant, self.score, w, 0.0)
                self.given_effects, self._last_step = self.curvature.loglik, 0 * w
                self.slopes = slope, bend
                return
            # Rows that share an effect all move at once, and can overshoot together.
            share, last = (max(share * 0.7, 0.2) if change > 0.9 * last else share), change
            w, pull = w + share * (new_w - w), pull + share * (new_pull - pull)
        raise NoMode

    @cached_property
    def _gradients(self) -> tuple[Floats, Floats, Floats | None]:
        return self.score, self.design.moments(self.u, self.score) - self._trace_in_root, None
