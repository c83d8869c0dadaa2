"""Highest-density intervals under the default priors. They have no classical counterpart."""

from functools import partial

from mixed_studies import FEW, INTERCEPTS, MANY, SLOPES

import fitscape as fs

TRUTH_OF_MANY = {
    ("coefficient", "(Intercept)"): 0,
    ("coefficient", "x"): 0.5,
    ("variance", "group"): 1,
    ("variance", "group:x"): 0.5,
    ("variance", "residual"): 1,
    ("correlation", "group:(Intercept):x"): 0.5,
}


def all_covered(seed, formula=SLOPES, truth=TRUTH_OF_MANY, study=MANY, draws=500):
    table = fs.simulate.mixed(seed=seed, **study)
    options = {"chains": 2, "draws": draws, "seed": seed, "n_jobs": 1}
    found = fs.mixed(table, formula, family="gaussian", method="bayes", **options).summary
    return [found.loc[row, "lower"] <= v <= found.loc[row, "upper"] for row, v in truth.items()]


def covered(seed, errors, **case):
    return all_covered(seed, **case)[0]


def interval(formula, quantity, term, truth, study):
    return partial(covered, formula=formula, truth={(quantity, term): truth}, study=study)


SMALL = {"groups": 20, "records": 3, "group_variance": 0.1}
SLOW_COVERAGE = {
    "Bayes: mean slope, 6 groups": interval(SLOPES, "coefficient", "x", 0.5, FEW),
    "Bayes: variance of slopes, 6 groups": interval(SLOPES, "variance", "group:x", 0.5, FEW),
    "Bayes: variance of slopes, 40 groups": interval(SLOPES, "variance", "group:x", 0.5, MANY),
    "Bayes: correlation, 40 groups": interval(
        SLOPES, "correlation", "group:(Intercept):x", 0.5, MANY
    ),
    "Bayes: a small variance, 20 groups of 3": interval(
        INTERCEPTS, "variance", "group", 0.1, SMALL
    ),
}
NO_CLASSICAL = tuple(SLOW_COVERAGE.values())
