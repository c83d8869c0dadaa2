"""Simulated repeated records, for mixed models."""

import numpy as np
import pandas as pd

from fitscape.engine.replicates import MOST_VALUES
from fitscape.models.mixed.response import FAMILIES, Distribution
from fitscape.simulate.drawing import generator, labelled, numbers
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, positive, whole


def mixed(
    groups: int = 50,
    records: int = 6,
    *,
    family: str = "gaussian",
    intercept: float = 0.0,
    slope: float = 0.5,
    group_variance: float = 1.0,
    slope_variance: float = 0.0,
    correlation: float = 0.0,
    residual_variance: float = 1.0,
    size: float = 2.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """Columns `group`, `x` and `y`, from the model "y ~ x + (1 + x | group)".

    Parameters
    ----------
    groups, records
        The number of groups, and of records in each. `x` is standard normal.
    family
        "gaussian", "binomial" (0 or 1), "poisson" or "negative_binomial".
    intercept, slope
        The fixed effects, on the scale of the link.
    group_variance, slope_variance, correlation
        Of the groups' own intercepts and slopes.
    residual_variance
        For the Gaussian family.
    size
        For the negative binomial.
    seed
        Fixes the random numbers.
    """
    one_of("family", family, FAMILIES)
    n = whole("groups", groups, 1, MOST_VALUES) * whole(
        "records", records, 1, MOST_VALUES // groups
    )
    truth = {
        "intercept": intercept,
        "slope": slope,
        "group_variance": group_variance,
        "slope_variance": slope_variance,
        "correlation": correlation,
    }
    a, b, *variances, r = (numbers(keyword, value)[0] for keyword, value in truth.items())
    if min(variances) < 0 or abs(r) > 1:
        raise OptionError("Variances cannot be negative, nor a correlation beyond -1 and 1.")
    spread = 0.0
    if family == "gaussian":
        spread = truth["residual_variance"] = positive("residual_variance", residual_variance)
    elif family == "negative_binomial":
        truth["size"] = positive("size", size)
        spread = 1 / size

    rng = generator(seed)
    first, second = rng.standard_normal((2, groups))
    effects = np.sqrt(variances)[:, None] * [first, r * first + np.sqrt(1 - r**2) * second]
    group, x = np.arange(n) // records, rng.standard_normal(n)
    eta = a + effects[0, group] + (b + effects[1, group]) * x
    y = Distribution(family, eta, spread=spread).draw(rng)
    columns = {"group": group + 1, "x": x, "y": y if family == "gaussian" else y.astype(np.int64)}
    return labelled(pd.DataFrame(columns), truth)
