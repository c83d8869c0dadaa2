"""Running a model forwards, with or without drift, and drawing summaries from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.response import recursion as r
from fitscape.engine.response.series import BETA, DELTA, MEAN, SQUARES, N, Q, Series

Selection = Callable[[int, Floats], tuple[Any, Any, Any]]
"""From the generation and its VP: beta, delta, and one over the number of breeders."""


def run(
    p: Any,
    form: Ints,
    state: r.State,
    count: int,
    selection: Selection,
    rng: np.random.Generator,
    *,
    variance_drifts: bool = False,
) -> Floats:
    """mu, VA and VP in `count` generations, which are the last axis. The first is `state`."""
    shape = np.shape(state[0])
    path = np.empty((3, *shape, count))
    with np.errstate(all="ignore"):
        for t in range(count):
            now = r.variances(p, form, state)
            path[0, ..., t], path[1, ..., t], path[2, ..., t] = state[0], now[0], now[1]
            u, w = rng.normal(size=(2, *shape))
            chosen = selection(t, path[2, ..., t])
            state = r.drifted(p, form, state, now, *chosen, u, w * variance_drifts)
    return path


def from_founders(p: Floats, lines: int) -> r.State:
    return tuple(np.full(lines, part) for part in r.founders(p))


def sampled(p: Floats, path: Floats, n: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The means and the sums of squares of samples of n."""
    mu, _, VP = path
    shared = rng.normal(0, np.sqrt(p[r.VGE]), mu.shape[-1])
    noise = np.sqrt(VP / np.maximum(n, 1) + p[r.VME]) * rng.normal(size=mu.shape)
    squares = VP * rng.chisquare(np.maximum(n - 1, 1), mu.shape)
    return np.where(n > 0, mu + noise + shared, 0), np.where(n > 1, squares, 0)


def redrawn(
    series: Series, p: Floats, form: Ints, rng: np.random.Generator, variance_drifts: bool
) -> Series:
    """The same lines under the same gradients, with new drift and new samples."""
    _, L, T = series.data.shape

    def selection(t: int, _: Floats) -> tuple[Floats, Floats, Floats]:
        return series.data[BETA, :, t], series.data[DELTA, :, t], series.data[Q, :, t]

    path = run(p, form, from_founders(p, L), T, selection, rng, variance_drifts=variance_drifts)
    return series.but([MEAN, SQUARES], np.array(sampled(p, path, series.data[N], rng)))
