"""Fitting a design to observations, from cold or from an earlier fit."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.laplace import Laplace, Problem
from fitscape.engine.likelihood.observations import Observations
from fitscape.engine.likelihood.optimiser import Matrix, Region, maximise
from fitscape.engine.likelihood.propagation import Propagated
from fitscape.engine.likelihood.quadrature import Quadrature
from fitscape.tables.errors import ConvergenceError

NODES = (7, 11, 17, 25, 41, 65, 101)
STABLE = 0.01
PROPAGATION = 0
"""In place of a number of nodes: expectation propagation."""
_CLIFF = 1e5  # the variance of a spline that spans hundreds, on the scale of the link


@dataclass(frozen=True, eq=False)
class Optimum:
    point: Laplace
    region: Region
    nodes: int

    def near(self, parameters: Floats) -> Laplace:
        return _evaluate(self.point.problem, parameters, self.point.eta, self.nodes, self.point)


class Start(NamedTuple):
    theta: Floats
    own: Floats
    eta: Floats
    held: bool = False
    """Keep theta and own as they are. Beta must then be found with the mode, as under REML."""


def _evaluate(
    problem: Problem, parameters: Floats, eta: Floats, nodes: int, like: Laplace | None = None
) -> Laplace:
    if nodes == PROPAGATION:
        return Propagated(problem, parameters, eta, like)
    if nodes == 1:
        return Laplace(problem, parameters, eta)
    return Quadrature(problem, parameters, eta, nodes)


def _step(parameters: Floats, last: Laplace, nodes: int) -> Laplace:
    """Refuse a leap: the likelihood of a huge variance is too flat to lead back from it."""
    p = last.problem.parts[0].stop
    new, old = (np.abs(x[p:]).max(initial=0) for x in (parameters, last.parameters))
    if new > 30 * (old + 0.1):
        raise np.linalg.LinAlgError
    smoothing = last.theta[~last.design.covariance.is_entry]
    if not last.problem.observations.is_quadratic and smoothing.max(initial=0) > _CLIFF:
        raise ConvergenceError("The fit did not converge: its curve grows steeper without limit.")
    return _evaluate(last.problem, parameters, last.eta, nodes, last)


def _first_guess(problem: Problem, variances: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """The parameters, and eta."""
    if not problem.outer_beta:
        return variances, eta
    # Beta found with the mode ignores log|H|, but is a good start and shows separation.
    joint = Laplace(replace(problem, outer_beta=False), variances, eta)
    return np.concatenate([joint.beta, variances]), joint.eta


def fit(
    design: Design,
    observations: Observations,
    *,
    restricted: bool,
    nodes: int = 1,
    start: Laplace | Start | None = None,
) -> Optimum:
    """The columns of X and Z, and Gaussian data, should have a mean square near 1.

    Raises NoMode if some combination of the fixed effects runs off to infinity.
    """
    outer = bool(design.terms) and not (observations.is_quadratic or restricted)
    problem, covariance = Problem(design, observations, restricted, outer), design.covariance
    lower = covariance.lower.copy()
    matrices, p = [], problem.parts[0].stop
    for span, own in covariance.blocks:
        lower[own] = -np.inf
        matrices.append(Matrix(slice(p + own.start, p + own.stop), span.stop - span.start))
    region = Region(np.concatenate([np.full(p, -np.inf), lower, observations.lower]), matrices)

    def climb(theta: Floats, own: Floats, eta: Floats) -> Laplace:
        # No name holds the first point, so that its arrays are freed as the search moves on.
        with np.errstate(all="ignore"):
            return maximise(
                _evaluate(problem, *_first_guess(problem, np.append(theta, own), eta), nodes),
                partial(_step, nodes=nodes),
                region,
                memory=1 if observations.is_quadratic else 8,
            )

    if isinstance(start, Start) and start.held:
        with np.errstate(all="ignore"):
            return Optimum(
                Laplace(problem, np.append(start.theta, start.own), start.eta), region, 1
            )
    # A spline starts rough: from too smooth a start, a straight line can be a lesser peak.
    even = np.where(covariance.is_entry, covariance.is_variance / max(covariance.m, 1), 2.0)

    def afresh(total: float) -> Laplace:
        return climb(total * even, observations.start, observations.first_eta())

    try:
        best = climb(start.theta, start.own, start.eta) if start else afresh(0.5)
    except ConvergenceError:
        best = afresh(0.05)
    # Three or more correlated effects can have a lesser peak where their matrix is singular.
    if any(m.d > 2 and not m.spectrum(best.parameters)[0][0] for m in matrices):
        inside, eta = best.theta @ covariance.is_variance * even, best.eta
        for theta in (best.theta + 0.1 * inside, best.theta + inside, 4 * even):
            with suppress(ConvergenceError, np.linalg.LinAlgError):
                other = climb(theta, observations.start, eta)
                best = other if other.loglik > best.loglik + 1e-6 else best
    return Optimum(best, region, nodes)


def fit_by_quadrature(design: Design, observations: Observations) -> tuple[Optimum, float]:
    """Add nodes until the likelihood is stable. Also returns the last change."""
    start = None
    for nodes, more in zip(NODES, (*NODES[1:], 2 * NODES[-1]), strict=True):
        optimum = fit(design, observations, restricted=False, nodes=nodes, start=start)
        start = optimum.point
        with np.errstate(all="ignore"):
            finer = Quadrature(start.problem, start.parameters, start.eta, more)
            change = abs(finer.loglik - start.loglik)
        if change < STABLE:
            break
    return optimum, change
