"""Least-squares gradients with each kind of error (Lande and Arnold 1983)."""

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates
from fitscape.engine.joint_tests import added_terms
from fitscape.engine.least_squares import chunks
from fitscape.engine.resampling import fourth_powers, jackknifed
from fitscape.selection.gradients.moments import Refits, rescaled, with_fitness
from fitscape.selection.gradients.selection import Model, Selection
from fitscape.selection.population import Target, runs
from fitscape.selection.regression import Regression
from fitscape.selection.settings import Notes, Uncertainty

# About a second of arithmetic, after which a jackknife with no closed form leaves out blocks.
_JACKKNIFE_WORK = 4e9


def lande_arnold(regression: Regression, uncertainty: Uncertainty) -> Selection:
    estimates, notes = with_errors(regression, uncertainty)
    tests = {}
    if regression.pairs:
        cluster = regression.target.cluster
        tests["nonlinear"] = added_terms(
            regression.fit, regression.k, cluster, robust=uncertainty.robust
        )
    return Selection(
        regression.target,
        estimates,
        regression.pairs,
        tests,
        Model.of(regression, regression.linear),
        Model.of(regression, regression.fit) if regression.pairs else None,
        regression.notes | notes,
        vif=regression.variance_inflation(),
    )


def with_errors(
    regression: Regression, uncertainty: Uncertainty
) -> tuple[dict[str, Estimates], Notes]:
    target, errors = regression.target, uncertainty.errors
    values = _differentials(regression)
    df = dict.fromkeys(values, target.n - len(target.sizes) - 1)
    for name, (fit, columns) in regression.coefficients().items():
        values[name], df[name] = fit.coefficients[columns], fit.df

    alone = len(target.population.sizes) == 1
    if target.cluster is None and errors in ("classical", "hc3"):
        estimates = {name: Estimates.bare(value) for name, value in values.items()}
        estimates["differential"] = fixed_scale_differentials(target, errors)
        return estimates | _fixed_scale(regression, errors), {}
    if target.cluster is None and errors == "jackknife" and alone:
        sums = _leave_one_out(regression, values)
        return {k: jackknifed(v, *sums[k], target.n, df[k]) for k, v in values.items()}, {}

    K = regression.columns.shape[1]
    groups = 1 if target.cluster is None else len(target.population.sizes)
    most = int(np.clip(_JACKKNIFE_WORK / (K**3 / 3 + 200 * groups * K**2), 2_000, 20_000))
    plan = uncertainty.plan(target, most, least=20)
    # With clusters, HC3 is the jackknife on a fixed scale.
    refits = Refits(regression, restandardise=errors != "hc3")
    return uncertainty.resample(target, plan, refits, values, df, plan.batch_size(K))


def _trait_columns(regression: Regression) -> tuple[Floats, Floats]:
    """The columns [z, quadratic terms, w], and each group's mean of z."""
    first = 1 + len(regression.covariates)
    return regression.columns[:, first:], regression.centres[:, first : first + regression.p]


def _differentials(regression: Regression) -> dict[str, Floats]:
    target = regression.target
    values = target.differentials()
    if regression.pairs:
        A, z_centres = _trait_columns(regression)
        none = np.zeros((1, A.shape[1]))
        groups = [
            with_fitness(1, none, A[None, rows, -1] @ A[rows], z_centre, regression.pairs)
            for rows, z_centre in zip(runs(target.sizes), z_centres, strict=True)
        ]
        total = np.sum([group["quadratic_differential"][0] for group in groups], axis=0)
        values["quadratic_differential"] = total / (target.n - len(target.sizes))
    return values


def _leave_one_out(
    regression: Regression, values: dict[str, Floats]
) -> dict[str, tuple[Floats, Floats]]:
    """The jackknife's covariances and fourth powers for one group of rows, without any refit."""
    population, pairs = regression.target.population, regression.pairs
    A, z_centres = _trait_columns(regression)
    n, products = len(A), A[:, -1] @ A
    rulers = np.sum([population.rulers(rows).sum(axis=0) for rows in chunks(*A.shape)], axis=0)
    first = {name: np.zeros(len(value)) for name, value in values.items()}
    fourth = {name: np.zeros(len(value)) for name, value in values.items()}
    second = {name: np.zeros((len(value), len(value))) for name, value in values.items()}
    for rows in chunks(*A.shape):
        sums = with_fitness(n - 1, -A[rows], products - A[rows] * A[rows, -1:], z_centres[0], pairs)
        raw = {name: total / (n - 2) for name, total in sums.items()}
        for name, (fit, columns) in regression.coefficients().items():
            raw[name] = values[name] - fit.deletions(rows, columns)
        s, m = population.scaling.factors(rulers - population.rulers(rows))
        for name, replicates in rescaled(raw, s, m, pairs).items():
            replicates -= values[name]
            first[name] += replicates.sum(axis=0)
            second[name] += replicates.T @ replicates
            fourth[name] += fourth_powers(replicates)
    share = (n - 1) / n
    return {
        k: ((second[k] - np.outer(first[k], first[k]) / n) * share, fourth[k] * share**2)
        for k in values
    }


def _fixed_scale(regression: Regression, errors: str) -> dict[str, Estimates]:
    """Errors that take mean fitness and the scale of the traits as known."""
    estimates = {}
    for name, (fit, columns) in regression.coefficients().items():
        if errors == "classical":
            V = fit.variance * fit.unscaled_covariance[columns, columns]
        else:
            changes = (fit.deletions(rows, columns) for rows in chunks(*fit.X.shape))
            V = sum((change.T @ change for change in changes), start=np.zeros((1, 1)))
        estimates[name] = Estimates.from_variance(fit.coefficients[columns], V, fit.df)
    return estimates


def fixed_scale_differentials(target: Target, errors: str) -> Estimates:
    """Each differential is a simple regression's slope, times the variance of its trait."""
    z, w = target.centred(target.z), target.centred(target.w)
    within_df, squares = target.n - len(target.sizes), np.einsum("ij,ij->j", z, z)
    slopes = w @ z / squares
    if errors == "classical":
        variance = (w @ w - slopes**2 * squares) / (within_df - 1) / squares
    else:
        leverage = np.repeat(1 / target.sizes, target.sizes)[:, None] + z**2 / squares
        slack = np.where(leverage < 1 - 1e-8, 1 - leverage, np.nan)
        variance = ((z * (w[:, None] - z * slopes) / slack) ** 2).sum(axis=0) / squares**2
    trait_variance = squares / within_df
    return Estimates.from_variance(
        slopes * trait_variance, variance * trait_variance**2, within_df - 1
    )
