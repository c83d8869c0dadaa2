"""Selection group by group: gradients."""

from contextlib import suppress

import numpy as np

from fitscape._arrays import Ints
from fitscape.engine.estimates import Estimates
from fitscape.engine.surfaces.averages import Estimate, Points
from fitscape.selection.gradients.lande_arnold import with_errors
from fitscape.selection.heterogeneity.differences import Rows
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.population import FEWEST_CLUSTERS, Population, Scaling, Target
from fitscape.selection.regression import Pairs, Regression
from fitscape.selection.settings import Uncertainty
from fitscape.tables.errors import EstimationError


def _members(rows: Rows) -> list[Ints]:
    order = np.argsort(rows.group.codes, kind="stable")
    return np.split(order, np.cumsum(np.bincount(rows.group.codes))[:-1])


def model_gradients(rows: Rows, fit: Candidate) -> list[Estimates]:
    """For each group [mean fitness, beta, gamma]: the average derivatives of its shrunken curve.

    The variances that shrink it are themselves uncertain. So its error is that of a looser fit,
    and the distance to it.
    """
    plan, layout, link, looser = rows.plan, fit.layout, fit.link, fit.looser()
    assert looser.effects
    first, R = ~(layout.of_traits | layout.of_covariates), len(link.loading)
    order = np.concatenate(
        [np.flatnonzero(own) for own in (first, layout.of_covariates, layout.of_traits)]
    )

    def estimate(fit: Candidate, g: int, at: Ints) -> Estimate:
        assert fit.effects
        (level, *own), parameters = fit.effects.modes[0][:, g], fit.coefficients[order]
        parameters[-len(own) :] += own
        return Estimate(plan.shape, link, parameters, level + fit.added(at, slice(1, None)))

    sds, pairs = plan.z.std(axis=1, ddof=1), Pairs.of(len(plan.z))
    unit, found = np.concatenate([[1], sds, sds[pairs.i] * sds[pairs.j]]), []
    for g, at in enumerate(_members(rows)):
        points = Points(plan.z[:, at], layout.X[layout.of_covariates][:, at])
        runs = list(points.derivatives(plan.shape))
        with np.errstate(all="ignore"):
            value, J = estimate(fit, g, at).gradients(points, runs)
            other = estimate(looser, g, at).gradients(points, runs, jacobian=False)[0]
        Z = np.vstack([J[:, :R] @ link.loading, J[:, -len(plan.shape) :].T])
        variance = (other - value) ** 2 + looser.effects.error_variance(
            (J @ fit.from_engine[order]).T,
            {0: (Z, np.full(len(J), g))},
            looser.effects.point.system.K_inverse,
        )
        found.append(Estimates.from_variance(value * unit, variance * unit**2, np.inf))
    return found


def own_gradients(
    rows: Rows, traits: tuple[str, ...], uncertainty: Uncertainty
) -> dict[int, Estimates]:
    """Least-squares beta on one scale, for the groups that have one. These are not shrunk."""
    x, found = rows.plan.x.T / rows.plan.x.std(axis=1, ddof=1), dict[int, Estimates]()
    names = tuple(map(str, range(len(rows.covariates))))
    for g, at in enumerate(_members(rows)):
        units = rows.units[at]
        cluster = units if rows.cluster and len(np.unique(units)) >= FEWEST_CLUSTERS else None
        columns = x[at], rows.W[at], rows.covariates[:, at].T
        target = Target(
            Population(traits, *columns, names, 0 * at, ("",), cluster, at, Scaling("none"))
        )
        with suppress(EstimationError):
            target.check_traits()
            target.check_fitness()
            beta = with_errors(Regression.of(target, quadratic=False), uncertainty)[0]["beta"]
            found |= {g: beta} if (beta.std_error > 0).all() else {}
    return found
