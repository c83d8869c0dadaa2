"""A long run of simulated reaction norms, beside nlme."""

import numpy as np
import pandas as pd
from timing import collected, in_r, median_time, verdict

import fitscape as fs
from fitscape.engine.cohorts import Cohorts

GROUPS = ["similar_5", "similar_10", "consecutive_5", "consecutive_10"]


def replicate():
    """Ours also draws the data, and makes the two fits of the verdict."""
    table = pd.read_csv(collected("reaction_norms_simulated"))
    theirs = in_r("norms.R", {"data": table[["id", "x", "z", *GROUPS]]})
    each, (at, y) = (
        table.groupby("env").first(),
        (table[k].to_numpy().reshape(-1, 5) for k in ("env", "z")),
    )
    cohorts = Cohorts.of(each["x"].to_numpy(), at[:, 0] - 1, y)
    groups = [np.zeros(len(each), int), *(each[name].to_numpy() - 1 for name in GROUPS)]
    logliks = [fit.loglik for own in groups for fit in cohorts.fit(own, periods=False)]
    assert np.allclose(logliks, theirs["answer"], 0, 1e-4)
    seconds = median_time(lambda: fs.power("reaction_norms", replicates=1000, n_jobs=1).table, 3)
    yield verdict(seconds / 1000, theirs, 100)


WORKLOADS = {"simulation_replicate": replicate}
