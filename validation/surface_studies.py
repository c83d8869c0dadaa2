"""Fitness surfaces. "Classical" takes the traits and the smoothing as fixed."""

from functools import partial

import numpy as np

import fitscape as fs

TRAITS = ["trait1", "trait2"]
ONE_PEAK = {"peaks": [[0.5, 0.0]], "heights": [0.7], "width": 1.2}
COUNTS = ONE_PEAK | {"heights": [6], "floor": 0.5, "family": "negative_binomial", "size": 1}
AMOUNTS = ONE_PEAK | {"heights": [3], "floor": 1, "family": "gaussian", "sd": 0.4}


def gradient(seed, errors, individuals, quantity, **study):
    table = fs.simulate.surface(individuals, seed=seed, **study)
    found = (
        fs.surface(table, "fitness", TRAITS)
        .gradients(errors="delta" if errors == "classical" else "full")
        .tidy()
        .query(f"quantity == '{quantity}'")
    )
    truth = np.ravel(table.attrs["truth"][quantity])[0]
    return found["lower"].iloc[0] <= truth <= found["upper"].iloc[0]


def peak(seed, errors):
    table = fs.simulate.surface(600, seed=seed, **ONE_PEAK)
    found = fs.surface(table, "fitness", TRAITS, "quadratic").optimum().tidy().iloc[1]
    return found["lower"] <= 0 <= found["upper"]


def noise(seed, individuals, traits):
    return fs.simulate.surface(
        individuals, peaks=[[0.0] * traits], heights=[0], floor=0.4, seed=seed
    )


def false_peak(seed, errors):
    return fs.surface(noise(seed, 300, 1), "fitness", "trait1").optimum().clear


def false_ridge(seed, errors):
    fit = fs.surface(noise(seed, 200, 4), "fitness", "trait1..trait4", "pursuit")
    return not any("the ridge is straight" in note for note in fit.notes)


COVERAGE = {
    "surface beta, survival, n = 300": partial(
        gradient, individuals=300, quantity="beta", **ONE_PEAK
    ),
    "surface beta, counts, n = 300": partial(gradient, individuals=300, quantity="beta", **COUNTS),
    "surface gamma, counts, n = 300": partial(
        gradient, individuals=300, quantity="gamma", **COUNTS
    ),
    "surface beta, amounts, n = 300": partial(
        gradient, individuals=300, quantity="beta", **AMOUNTS
    ),
    "surface optimum, quadratic, n = 600": peak,
}
# The penalty flattens the peak, so gamma lies too near zero: see docs/limits.md.
KNOWN_SHORT = {
    "surface gamma, survival, n = 300": partial(
        gradient, individuals=300, quantity="gamma", **ONE_PEAK
    ),
}
# Its interval is longer than it need be, as docs/validation.md says.
KNOWN_LONG = {
    "surface gamma, amounts, n = 300": partial(
        gradient, individuals=300, quantity="gamma", **AMOUNTS
    ),
}
FALSE_POSITIVES = {"surface: a clear peak or pit in noise, 1 trait": false_peak}
SLOW_FALSE_POSITIVES = {"surface: a bent ridge in noise, 4 traits": false_ridge}
NO_CLASSICAL = [peak, false_peak, false_ridge]
