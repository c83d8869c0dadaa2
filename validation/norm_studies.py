"""Reaction norms with no variation in slopes, period effects, and unequal residual variances.

"Classical" has one residual variance and a chi-square on 1 df.
"""

from functools import partial

import numpy as np

import fitscape as fs


def false_slopes(
    seed, errors, individuals=300, records=2, curved=False, period="period", **options
):
    design = {"slope_variance": 0, "period_variance": 3, "residual_correlation": 0.8}
    if curved:
        design |= {"residual_variance": 1e-6, "residual_spread": 0}
    table = fs.simulate.reaction_norms(individuals, records, seed=seed, **design)
    if curved:
        sd = np.sqrt(10 * np.exp(0.1 * (table["environment"] ** 2 - 2)))
        table["trait"] += np.random.default_rng([seed, 1]).normal(0, sd)
    classical = errors == "classical"
    result = fs.reaction_norms(
        *(table, "trait", "environment", "individual"),
        period=period,
        residuals="homogeneous" if classical else "each",
        **options,
    )
    p = result.sensitivity["p_chi_square"].iloc[0] if classical else result.tests["slope"].p_value
    return p < 0.05


def holds(seed, errors, quantity):
    table = fs.simulate.reaction_norms(300, 4, period_variance=3, seed=seed)
    result = fs.reaction_norms(
        table, "trait", "environment", "individual", period="period", residuals="each"
    )
    if quantity == "slopes":
        return result.sensitivity["lower"].item() <= 0.3 <= result.sensitivity["upper"].item()
    x, row = table.groupby("period")["environment"].first()[10], result.repeatability
    own = 3 + 0.3 * x**2
    truth = own / (own + 3 + table.attrs["truth"]["residual_variances"][9])
    return row["lower"][x] <= truth <= row["upper"][x]


FALSE_POSITIVES = {"reaction norms: slopes differ, 2 records each": false_slopes}
SLOW_FALSE_POSITIVES = {
    "reaction norms: 5 records each": partial(false_slopes, records=5),
    "reaction norms: 100 individuals": partial(false_slopes, individuals=100),
    "reaction norms: a curved residual variance": partial(false_slopes, curved=True),
    "reaction norms: no period given": partial(false_slopes, period=None),
    "reaction norms: centred within individuals": partial(false_slopes, within=True),
}
SLOW_COVERAGE = {
    "reaction norms: variance of slopes": partial(holds, quantity="slopes"),
    "reaction norms: repeatability": partial(holds, quantity="repeatability"),
}
NO_CLASSICAL = list(SLOW_COVERAGE.values())
