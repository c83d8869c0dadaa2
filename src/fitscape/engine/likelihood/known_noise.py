"""Gaussian observations whose variance is known."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.observations import NoOwnParameters, Spread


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
        return _At(float(-(len(e) * np.log(2 * np.pi * v) + e @ e / v) / 2), e / v, v)


@dataclass(frozen=True, eq=False)
class _At(NoOwnParameters):
    loglik: float
    score: Floats
    variance: float

    def weigh(self, M: Floats) -> Floats:
        return M / self.variance

    def tilt(self, spread: Spread) -> Floats:
        return np.zeros(len(self.score))
