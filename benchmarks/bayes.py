"""Effective samples a second for the worst parameter, warm-up counted, beside MCMCglmm."""

import statistics
import time

import numpy as np
import pandas as pd
from timing import collected, in_r

import fitscape as fs

FORMULA = (
    "lay_date ~ temp_within + temp_mean + age + (1 | year) + (1 | nest_box)"
    " + (1 + temp_within | female)"
)
TARGET = 30


def great_tits():
    """Theirs is coda's effective size. Ours is the least of three: the mean's, bulk and tail."""
    table = pd.read_csv(collected("great_tits_simulated"))
    theirs = in_r("bayes.R", {"data": table})
    their_errors = np.divide(theirs["sd"], np.sqrt(theirs["ess"]))
    options = {"residual": "C(similar_5)", "method": "bayes", "prior": "ramakers", "n_jobs": 1}
    fs.mixed(table, FORMULA, chains=2, draws=100, **options)

    rates, apart = [], 0
    for seed in range(3):
        start = time.perf_counter()
        ours = fs.mixed(table, FORMULA, seed=seed, **options).summary
        seconds = time.perf_counter() - start
        sizes = [(ours["sd"] / ours["mcse"]) ** 2, ours["ess_bulk"], ours["ess_tail"]]
        rates.append(np.min(sizes) / seconds)
        ours = ours.query("quantity != 'correlation'")
        gaps = abs(ours["mean"] - theirs["mean"]) / np.hypot(ours["mcse"], their_errors)
        apart = max(apart, gaps.max())
    rate, peer = statistics.median(rates), min(theirs["ess"]) / theirs["seconds"]
    yield (
        f"{rate:.0f} effective samples a second against {peer:.1f} ({theirs['peer']}), means "
        f"within {apart:.1f} Monte Carlo errors: {rate / peer:.1f} times as fast; target {TARGET}",
        rate / peer >= TARGET and apart < 4,
    )


WORKLOADS = {"great_tits_mcmc": great_tits}
