"""Gaussian observations whose variance is known."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.observations import IndependentRows, NoOwnParameters, Spread


@dataclass(frozen=True, eq=False)
class KnownNoise:
    y: Floats
    variance: float
    is_quadratic: ClassVar[bool] = True
    start: ClassVar[Floats] = np.empty(0)
    lower: ClassVar[Floats] = np.empty(0)

    def first_eta(self) -> Floats:
        return self.y

    def at(self, eta: Floats, own: Floats) -> "_At":
        e, v = self.y - eta, self.variance
        loglik = float(-(len(e) * np.log(2 * np.pi * v) + e @ e / v) / 2)
        return _At(loglik, e / v, np.full(len(e), 1 / v))


@dataclass(frozen=True, eq=False)
class _At(IndependentRows, NoOwnParameters):
    loglik: float
    score: Floats
    w: Floats

    def tilt(self, spread: Spread) -> Floats:
        return np.zeros(len(self.score))
