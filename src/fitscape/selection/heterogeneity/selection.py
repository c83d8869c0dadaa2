"""Selection group by group: gradients, their variance and trend, and a moving optimum."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.estimates import Z95, Estimates
from fitscape.engine.surfaces.averages import Estimate, Points
from fitscape.models.random.variances import Own, Variances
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


@dataclass(frozen=True)
class MovingOptimum:
    """From an intercept for each group, a random slope and one curvature (Chevin et al. 2015)."""

    names: list[str]
    estimates: Estimates
    each: Floats

    @staticmethod
    def of(fit: Candidate, on_log_scale: bool) -> "MovingOptimum | None":
        """None unless fitness clearly curves downwards.

        Estimates are by maximum likelihood. Errors are by REML, since groups are few.
        """
        if fit.effects is None:
            return None
        at, restricted = np.flatnonzero(fit.layout.of_traits)[:2], fit.restricted()
        (b, c), T = fit.coefficients[at], fit.from_engine[at]
        V = T @ restricted.point.system.K_inverse @ T.T
        if not c + Z95 * np.sqrt(V[1, 1]) < 0:
            return None
        own = Own(["own"] * len(restricted.point.own), df=fit.layout.X.shape[1])
        slopes, squared = Variances(restricted, own).estimates.part([0]), -1 / (2 * c)
        J = np.array([[squared, 2 * b * squared**2], [0, squared**1.5]])
        df = len(fit.layout.groupings[0].labels.levels) - 1
        fixed = Estimates.from_variance(
            np.array([b * squared, squared**0.5]), J @ V @ J.T, np.array([df, np.inf])
        )
        sd, of_c = squared * np.sqrt(fit.effects.covariance(0).item()), np.sqrt(V[1, 1]) / -c
        middle, *ends = squared * np.sqrt([slopes.value[0], slopes.lower[0], slopes.upper[0]])
        with np.errstate(all="ignore"):
            error = middle * np.hypot(slopes.std_error[0] / slopes.value[0] / 2, of_c)
            if middle:
                reach = np.hypot(np.log(np.divide(ends, middle)), Z95 * of_c)
                ends = [min(middle / np.exp(reach[0]), sd), middle * np.exp(reach[1])]
        kept = [0, 2, 1][: 2 + on_log_scale]
        columns = zip(
            (fixed.value, fixed.std_error, fixed.lower, fixed.upper),
            (sd, error, *ends),
            strict=True,
        )
        value, std_error, lower, upper = (np.append(*pair)[kept] for pair in columns)
        estimates = replace(Estimates.bare(value), std_error=std_error, lower=lower, upper=upper)
        return MovingOptimum(
            ["mean", "sd", "width"][: len(kept)], estimates, (b + fit.effects.modes[0][0]) * squared
        )
