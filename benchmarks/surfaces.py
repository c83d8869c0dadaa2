"""Spline surfaces of two traits, beside mgcv and gsg."""

import numpy as np
import pandas as pd
from aster import jittered
from timing import collected, in_r, median_time, verdict

import fitscape as fs


def race(table, family, task, target, knots=None):
    """Our fit includes the gradients and their errors, which mgcv does not give."""
    theirs = in_r("surfaces.R", {"data": table}, family, task)
    fit = fs.surface(table, "w", ["a", "b"], knots=knots)

    def ours():
        if task == "fit":
            return fs.surface(table, "w", ["a", "b"], knots=knots).gradients()
        return fit.gradients(errors="bootstrap", n_jobs=1)

    seconds = median_time(ours, 21 if task == "fit" else 5)
    if task == "fit":
        assert np.allclose(fit.predict()["estimate"][:5], theirs["answer"], rtol=2e-3)
    else:
        assert np.allclose(np.diag(ours().beta_covariance) ** 0.5, theirs["answer"], rtol=0.25)
    yield verdict(seconds, theirs, target)


def infants(*shaken):
    table = pd.read_csv(collected("human_neonatal"))[["nns", "bw", "gest"]]
    return jittered(table.set_axis(["w", "a", "b"], axis=1), *shaken)


def simulated(n, family, spelt):
    """With no ties, and used for no tuning."""
    heights = [0.8, 0.6] if family == "binomial" else [8, 6]
    table = fs.simulate.surface(
        n, family=family, heights=heights, width=0.8, floor=0.05, traits=["a", "b"], seed=11
    )
    return race(table.rename(columns={"fitness": "w"}), spelt, "fit", 2, knots=5)


WORKLOADS = {
    "spline_tensor": lambda: race(infants(), "binomial", "fit", 3),
    "spline_tensor_jittered": lambda: race(infants("a", "b"), "binomial", "fit", 3),
    "spline_bootstrap": lambda: race(infants(), "binomial", "bootstrap", 100),
    "spline_bootstrap_jittered": lambda: race(infants("a", "b"), "binomial", "bootstrap", 100),
    "spline_small": lambda: simulated(300, "binomial", "binomial"),
    "spline_counts": lambda: simulated(30_000, "negative_binomial", "nb()"),
}
