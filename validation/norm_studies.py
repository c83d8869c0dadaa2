"""Reaction norms with period effects. "Classical" has one residual variance and a chi-square."""

from functools import partial

import numpy as np
from cells import Interval, Null, Rows, Study

import fitscape as fs

COLUMNS = "trait", "environment", "individual"


def equal_slopes(seed, individuals=300, records=2, classical=False, noise="rising", **options):
    """The residual variance is "rising" with the environment, "curved" or "equal"."""
    design = {"slope_variance": 0, "period_variance": 3, "residual_correlation": 0.8}
    if noise != "rising":
        design |= {"residual_variance": 1e-6 if noise == "curved" else 10, "residual_spread": 0}
    table = fs.simulate.reaction_norms(individuals, records, seed=seed, **design)
    if noise == "curved":
        sd = np.sqrt(10 * np.exp(0.1 * (table["environment"] ** 2 - 2)))
        table["trait"] += np.random.default_rng([seed, 1]).normal(0, sd)
    options = {"period": "period", "residuals": "homogeneous" if classical else "each"} | options
    result = fs.reaction_norms(table, *COLUMNS, **options)
    if classical:
        return {"plasticity varies": Null(result.sensitivity["p_chi_square"].iloc[0])}
    tests = {"plasticity varies": "slope"}
    tests |= {"residual variances differ": "residual"} if noise == "equal" else {}
    tests |= {"slopes within and among differ": "within_and_among"} if "within" in options else {}
    return {name: Null(result.tests[key].p_value) for name, key in tests.items()}


def varying_slopes(seed, individuals):
    table = fs.simulate.reaction_norms(individuals, 4, period_variance=3, seed=seed)
    result = fs.reaction_norms(table, *COLUMNS, period="period", residuals="each")
    rows, x = Rows(result), table.groupby("period")["environment"].first()[10]
    own = 3 + 0.3 * x**2
    truth = own / (own + 3 + table.attrs["truth"]["residual_variances"][9])
    repeatability = result.repeatability.loc[x, ["estimate", "lower", "upper"]]
    return {
        "mean slope": rows.interval("coefficient", "environment", 0),
        "variance among individuals": rows.interval("variance", "individual", 3),
        "variance of slopes": rows.interval("variance", "individual:environment", 0.3),
        "repeatability": Interval(*repeatability, truth),
    }


def study(name, run=equal_slopes, quick=False, **design):
    return Study(f"Reaction norms: {name}", partial(run, **design), classical=quick, quick=quick)


STUDIES = [
    study("100 individuals, 4 records each", varying_slopes, individuals=100),
    study("300 individuals, 4 records each", varying_slopes, individuals=300),
    study("one slope, 300 individuals, 2 records each", quick=True),
    study("one slope, 100 individuals", individuals=100),
    study("one slope, 5 records each, one residual variance", records=5, noise="equal"),
    study("one slope, a curved residual variance", noise="curved"),
    study("one slope, no period given", period=None),
    study("one slope, centred within individuals", within=True),
]
