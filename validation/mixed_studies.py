"""Mixed models. "Classical" is a normal interval, Laplace's approximation or a plain chi-square."""

from functools import partial

import numpy as np
from cells import Interval, Null, Rows, Study
from scipy import stats

import fitscape as fs

INTERCEPTS, SLOPES = "y ~ x + (1 | group)", "y ~ x + (1 + x | group)"
FEW = {"groups": 6, "records": 8, "slope_variance": 0.5}
MANY = {"groups": 40, "records": 6, "slope_variance": 0.5, "correlation": 0.5}
SMALL = {"groups": 20, "records": 3, "group_variance": 0.1}
BINARY = {"groups": 100, "records": 3, "family": "binomial", "group_variance": 2}
COUNTS = {"groups": 15, "records": 10, "family": "negative_binomial", "intercept": 1}
ZEROS = {"groups": 40, "records": 5, "family": "poisson", "intercept": -1}
# Each cell's row in the tidy table, and its name in the simulated truth.
CELLS = {
    "intercept": ("coefficient", "(Intercept)", "intercept"),
    "mean slope": ("coefficient", "x", "slope"),
    "variance among groups": ("variance", "group", "group_variance"),
    "variance of slopes": ("variance", "group:x", "slope_variance"),
    "correlation": ("correlation", "group:(Intercept):x", "correlation"),
    "residual variance": ("variance", "residual", "residual_variance"),
    "size": ("size", "y", "size"),
}


def fitted(seed, design, /, **options):
    table, family = fs.simulate.mixed(seed=seed, **design), design.get("family", "gaussian")
    formula = SLOPES if "slope_variance" in design else INTERCEPTS
    rows = Rows(fs.mixed(table, formula, family=family, **options))
    cells = {
        name: rows.interval(quantity, term, table.attrs["truth"][key])
        for name, (quantity, term, key) in CELLS.items()
        if (quantity, term) in rows.rows
    }
    return rows, cells


def intervals(seed, design, classical=False):
    rows, cells = fitted(seed, design, quadrature=1 if classical else None)
    if classical:
        for name, cell in cells.items():
            margin = 1.96 * rows.rows[CELLS[name][:2]].std_error
            cells[name] = cell._replace(lower=cell.estimate - margin, upper=cell.estimate + margin)
    elif (r := cells.get("correlation")) and np.isnan(r.estimate):
        # Beside a variance of zero there is no correlation, and none is ruled out.
        cells["correlation"] = Interval(np.nan, -1, 1, r.truth)
    return cells


def slopes_vary(seed, classical=False):
    table = fs.simulate.mixed(60, 5, seed=seed)
    test = fs.compare(fs.mixed(table, INTERCEPTS), fs.mixed(table, SLOPES)).tests["model 2"]
    return {"slopes vary": Null(stats.chi2.sf(test.statistic, 1) if classical else test.p_value)}


STUDIES = [
    Study(f"Mixed: {name}", run, classical=True, quick=quick)
    for name, run, quick in (
        ("6 groups of 8", partial(intervals, design=FEW), True),
        ("40 groups of 6", partial(intervals, design=MANY), True),
        ("a small variance, 20 groups of 3", partial(intervals, design=SMALL), True),
        ("100 groups of 3 binary records", partial(intervals, design=BINARY), True),
        ("15 groups of 10 counts", partial(intervals, design=COUNTS), True),
        ("40 groups of 5 zero-heavy counts", partial(intervals, design=ZEROS), False),
        ("60 groups with one slope", slopes_vary, True),
    )
]
