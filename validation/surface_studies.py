"""Fitness surfaces. "Classical" takes the traits and the smoothing as fixed."""

from functools import partial

from cells import Null, Rows, Study

import fitscape as fs

TRAITS = ["trait1", "trait2"]
ONE_PEAK = {"peaks": [[0.5, 0.0]], "heights": [0.7], "width": 1.2}
COUNTS = ONE_PEAK | {"heights": [6], "floor": 0.5, "family": "negative_binomial", "size": 1}
AMOUNTS = ONE_PEAK | {"heights": [3], "floor": 1, "family": "gaussian", "sd": 0.4}


def gradients(seed, individuals=300, classical=False, **design):
    table = fs.simulate.surface(individuals, seed=seed, **design)
    found = fs.surface(table, "fitness", TRAITS).gradients(errors="delta" if classical else "full")
    rows, truth = Rows(found), table.attrs["truth"]
    return {
        "beta": rows.interval("beta", "trait1", truth["beta"][0]),
        "gamma": rows.interval("gamma", "trait1:trait1", truth["gamma"][0][0]),
        "correlational gamma": rows.interval("gamma", "trait1:trait2", truth["gamma"][0][1]),
    }


def peak(seed):
    table = fs.simulate.surface(600, seed=seed, **ONE_PEAK)
    rows = Rows(fs.surface(table, "fitness", TRAITS, "quadratic").optimum())
    return {"the peak": rows.interval("peak", "trait2", 0)}


def noise(seed, individuals, traits):
    return fs.simulate.surface(
        individuals, peaks=[[0.0] * traits], heights=[0], floor=0.4, seed=seed
    )


def false_peak(seed):
    found = fs.surface(noise(seed, 300, 1), "fitness", "trait1").optimum()
    return {"a clear peak or pit": Null.claimed(found.clear)}


def false_ridge(seed):
    fit = fs.surface(noise(seed, 200, 4), "fitness", "trait1..trait4", "pursuit")
    return {"a bent ridge": Null.claimed(all("ridge is straight" not in n for n in fit.notes))}


CAUTIOUS = dict.fromkeys(["gamma", "correlational gamma"], 0.99)
BOTH = {"classical": True, "quick": True}
STUDIES = [
    Study("Surface: survival, n = 100", partial(gradients, individuals=100, **ONE_PEAK)),
    Study("Surface: survival, n = 300", partial(gradients, **ONE_PEAK), **BOTH),
    Study(
        "Surface: zero-heavy counts, n = 300", partial(gradients, **COUNTS), limits=CAUTIOUS, **BOTH
    ),
    Study("Surface: amounts, n = 300", partial(gradients, **AMOUNTS), limits=CAUTIOUS, **BOTH),
    Study("Surface: a quadratic, n = 600", peak, quick=True),
    Study("Surface: noise, 1 trait", false_peak, quick=True),
    Study("Surface: noise, pursuit of 4 traits", false_ridge),
]
