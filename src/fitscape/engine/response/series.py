"""The lines of an experiment as arrays, and the arithmetic of truncation selection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erfcx, ndtr, ndtri

from fitscape._arrays import Floats, Ints, Mask

# SQUARES is the sum of squares about the MEAN, and Q is one over the effective number of breeders.
N, MEAN, SQUARES, BETA, DELTA, Q = range(6)


@dataclass(frozen=True, eq=False)
class Series:
    data: Floats
    """(6, lines, generations), with N at zero where nothing was measured."""
    lengths: Ints

    @cached_property
    def seen(self) -> Mask:
        return np.asarray(self.data[N] > 0)

    @cached_property
    def means(self) -> Floats:
        return np.asarray(self.data[MEAN][self.seen])

    def but(self, places: int | list[int], values: Floats | float) -> "Series":
        data = self.data.copy()
        data[places] = values
        return Series(data, self.lengths)

    def among(self, kept: Mask) -> "Series":
        """With the other rows' selection, but not their measurements."""
        return self.but([N, MEAN, SQUARES], self.data[:BETA] * kept)

    @property
    def varied(self) -> Mask:
        return np.asarray(self.data[SQUARES] > 0)

    @cached_property
    def saturated(self) -> float:
        """The log-likelihood with a free mean and variance in every row that has a variance."""
        n, squares = self.data[[N, SQUARES]][:, self.varied]
        return float(-(n * (np.log(2 * np.pi * squares / n) + 1)).sum() / 2)


def _intensity_above(a: Floats) -> Floats:
    return np.asarray(np.sqrt(2 / np.pi) / erfcx(a / np.sqrt(2)))


def truncation_keeping(fraction: Floats | float) -> tuple[Floats, Floats]:
    """The intensity i, and delta, when this fraction of a normal distribution is kept."""
    a = np.asarray(-ndtri(np.minimum(fraction, 1 - 1e-16)))
    i = _intensity_above(a)
    return i, -i * (i - a)


def truncation_giving(i: Floats) -> tuple[Floats, Floats]:
    """The fraction kept, and delta, of the truncation that has this intensity."""
    target = np.clip(i, 1e-12, 1e3)
    a = target.copy()
    for _ in range(60):  # Newton's steps on log i, which is concave in a
        reached = _intensity_above(a)
        a -= (change := np.log(reached / target) / (reached - a))
        if not (np.abs(change) > 1e-9).any():
            break
    return ndtr(-a), np.where(i > 1e-12, -target * (target - a), 0.0)
