"""An optimum that moves among groups: a parabola with a random slope (Chevin et al. 2015)."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.account import figure
from fitscape.engine.estimates import Z95, Estimates
from fitscape.models.random.effects import RandomEffects
from fitscape.models.random.variances import Own, Variances
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.models import Fitter
from fitscape.selection.heterogeneity.plan import Plan, Terms
from fitscape.tables.errors import EstimationError

_CLEARLY_WORSE = 10  # in AIC


def moving_optimum(
    fitter: Fitter, plan: Plan, fits: dict[str, Candidate], notes: list[str]
) -> "MovingOptimum | None":
    """None unless there is a peak among the data that a parabola can describe."""
    if len(plan.x) > 1 or plan.df < 2 or "quadratic" not in fits:
        return None
    each = replace(fitter, covariates=(*fitter.covariates, f"C({fitter.group})"))
    slope, optimum = (f"I(({plan.traits[0]}) - ({plan.x.mean():.17g}))",), None
    with suppress(EstimationError):
        fit = each.fit(Terms(plan.parabola.fixed, slope, random_intercept=False))
        optimum = MovingOptimum.of(fit, fitter.family in ("poisson", "negative_binomial"))
    if optimum is None:
        return None
    low, high = np.quantile(plan.x, [0.025, 0.975])
    x, mean = np.linspace(low, high, 200), optimum.estimates.value[0]
    peak = x[fits[plan.level].curve(plan.columns(plan.level, x))[0].argmax()]
    misfit = fits["quadratic"].result.aic > fits[plan.pooled].result.aic + _CLEARLY_WORSE
    if not x[0] < mean < x[-1]:
        notes.append("No moving optimum is given: any peak lies beyond the bulk of the data.")
    elif misfit and (abs(peak - mean) > plan.x.std() / 2 or peak in (x[0], x[-1])):
        notes.append(
            "No moving optimum is given: it needs a parabola, which misses the spline's highest "
            f"point at {figure(peak)}."
        )
    else:
        return optimum
    return None


@dataclass(frozen=True)
class MovingOptimum:
    """By REML. With an intercept for each group, maximum likelihood understates the SD."""

    names: list[str]
    estimates: Estimates
    each: Estimates
    by_ml: Floats

    @staticmethod
    def of(fit: Candidate, on_log_scale: bool) -> "MovingOptimum | None":
        """None unless fitness clearly curves downwards."""
        if fit.effects is None:
            return None
        at, effects = np.flatnonzero(fit.layout.of_traits)[:2], fit.restricted()
        T, of_beta = fit.from_engine[at], effects.point.system.K_inverse
        b, c = fit.coefficients[at] + T @ (effects.point.beta - fit.effects.point.beta)
        V = T @ of_beta @ T.T
        if not (c + Z95 * np.sqrt(V[1, 1]) < 0 and fit.coefficients[at[1]] < 0):
            return None
        squared, count = -1 / (2 * c), len(effects.groupings[0].labels.levels)
        J = np.array([[squared, 2 * b * squared**2], [0, squared**1.5]])
        fixed = Estimates.from_variance(
            np.array([b * squared, squared**0.5]), J @ V @ J.T, np.array([count - 1, np.inf])
        )
        sd = _spread(effects, squared, np.sqrt(V[1, 1]) / -c)
        kept = [0, 2, 1][: 2 + on_log_scale]
        figures = np.column_stack([[fixed.value, fixed.std_error, fixed.lower, fixed.upper], sd])
        value, error, lower, upper = figures[:, kept]

        optima, slopes = (b + effects.modes[0][0]) * squared, np.full((1, count), squared)
        contrasts = T.T @ np.vstack([slopes, 2 * optima * squared])
        variance = effects.error_variance(contrasts, {0: (slopes, np.arange(count))}, of_beta)
        slope, square = fit.coefficients[at]
        by_ml = np.array([slope, np.sqrt(-2 * square), fit.effects.covariance(0).item() ** 0.5])
        return MovingOptimum(
            ["mean", "sd", "width"][: len(kept)],
            replace(Estimates.bare(value), std_error=error, lower=lower, upper=upper),
            Estimates.from_variance(optima, variance, count - 1).tested(np.full(count, np.nan)),
            by_ml[kept] / (-2 * square),
        )


def _spread(effects: RandomEffects, squared: float, of_curvature: float) -> list[float]:
    """The optimum's SD, error and limits. `of_curvature` is that one's relative error."""
    own = Own(["own"] * len(effects.point.own), df=len(effects.point.eta))
    slopes = Variances(effects, own).estimates.part([0])
    sd, *ends = squared * np.sqrt([slopes.value[0], slopes.lower[0], slopes.upper[0]])
    if not sd:
        return [0, np.nan, *ends]
    with np.errstate(all="ignore"):
        reach = np.hypot(np.log(np.divide(ends, sd)), Z95 * of_curvature)
    error = sd * np.hypot(slopes.std_error[0] / slopes.value[0] / 2, of_curvature)
    return [sd, error, sd / np.exp(reach[0]), sd * np.exp(reach[1])]
