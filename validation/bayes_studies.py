"""Highest-density intervals under the default priors, from two short chains."""

from functools import partial

from cells import Study
from mixed_studies import FEW, MANY, SMALL, fitted


def intervals(seed, design=MANY, draws=250):
    return fitted(seed, design, method="bayes", chains=2, draws=draws, seed=seed, n_jobs=1)[1]


STUDIES = [
    Study("Bayes: 6 groups of 8", partial(intervals, design=FEW)),
    Study("Bayes: 40 groups of 6", intervals),
    Study("Bayes: a small variance, 20 groups of 3", partial(intervals, design=SMALL)),
]
