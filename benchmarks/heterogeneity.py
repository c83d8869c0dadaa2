"""The whole analysis of heterogeneity, beside glmmTMB."""

import numpy as np
import pandas as pd
from aster import jittered
from timing import collected, in_r, median_time, verdict

import fitscape as fs


def race(table, target):
    """Ours also fits four more models, and makes the tests of level and shape."""
    theirs = in_r("heterogeneity.R", {"data": table})

    def ours():
        options = {"folds": "fold", "replicates": 0, "n_jobs": 1}
        return fs.heterogeneity(table, "fitness", "trait", "group", **options)

    # The likelihood has several peaks, so each fold's must be as high as the peer's.
    fit, fold = ours()._found.fits["spline_random"], table["fold"].to_numpy()
    reached = [fit.trained_on(fold != k).fit.loglik for k in np.unique(fold)]
    short = np.subtract(theirs["answer"], reached)
    line, met = verdict(median_time(lambda: ours().models, 5), theirs, target)
    if lesser := int((short > 1e-3).sum()):
        but = f"same answer but for a peak up to {short.max():.3f} lower in {lesser} of the folds"
        line = line.replace("same answer", but)
    yield line, met and not lesser


def galls(*shaken):
    names = {"population": "group", "size": "trait", "emerged": "fitness"}
    table = pd.read_csv(collected("gall_2002_simulated")).rename(columns=names)
    return race(jittered(table, *shaken), 20)


def simulated():
    """With no ties, and used for no tuning."""
    table = fs.simulate.heterogeneity(6, 100, seed=11)
    return race(table.assign(fold=table.index % 10), 2)


WORKLOADS = {
    "analysis_2002": galls,
    "analysis_2002_jittered": lambda: galls("trait"),
    "analysis_small": simulated,
}
