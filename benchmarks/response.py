"""The models of a selection experiment, beside sra."""

from functools import partial

import numpy as np
import pandas as pd
from timing import collected, in_r, median_time, verdict

import fitscape as fs

_HELD = {"scale": "log", "fixed": {"Ne": 9.36}}
_G, _E = "genetic_canalization", "environmental_canalization"
TABLES = [
    *(
        {"scale": scale, "trend": trend}
        for scale in ("original", "log", "evolvability", "heritability")
        for trend in ("constant", "exponential", "linear", "lag1")
    ),
    {"scale": "log"},
    {"scale": "log", "mechanisms": ["drift"]},
    {"mechanisms": ["loci"], **_HELD},
    {"mechanisms": ["mutation"], **_HELD},
    {"scale": "log", "mechanisms": ["drift", "epistasis"]},
    {"scale": "log", "mechanisms": ["natural_selection"]},
    *(
        {"mechanisms": [*kinds, *free], **_HELD}
        for free in ([], ["free_optimum"])
        for kinds in ([_G], [_E], [_G, _E])
    ),
]
# sra's epistasis has another residual variance, and its tied optimum is the observed first mean.
_OTHER_MODELS = {"tables": [20, 21, 22, 23, 24], "lag3": []}


def fitted(table, models, intervals):
    fits = [fs.response_model(table, ddof=0, intervals=intervals, **model) for model in models]
    return [(fit.loglik, fit.std_errors) for fit in fits]


def race(table, workload, models, target):
    """The default does more than sra: it also fits every model with drift, for its errors."""
    theirs = in_r("response.R", {"data": table}, workload)
    paper, default = (partial(fitted, table, models, kind) for kind in ("deterministic", "drift"))
    short = np.subtract(theirs["answer"], [loglik for loglik, _ in default()])
    lesser = int((np.delete(short, _OTHER_MODELS[workload]) > 1e-3).sum())
    line, met = verdict(median_time(default, 7), theirs, target)
    answer = f"a lower peak in {lesser} models" if lesser else "as high a peak or higher"
    like_sra = f"; {median_time(paper, 5) * 1000:.0f} ms with errors like sra's"
    yield line.replace("same answer", answer) + like_sra, met and not lesser


def wings(workload, models, target):
    return race(pd.read_csv(collected("wing_standin")), workload, models, target)


WORKLOADS = {
    "tables_1_3_4": partial(wings, "tables", TABLES, 30),
    "lag3_30_starts": partial(wings, "lag3", [{"trend": "lag3"}], 50),
}
