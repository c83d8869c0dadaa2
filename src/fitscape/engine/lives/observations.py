"""Life histories as observations for the likelihood engine, which adds random effects.

The engine's rows are the stages, one after another, of all individuals. Its linear predictor is
each stage's times that stage's SD, so that a step of 1 means the same for survival as for seeds.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import ClassVar

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.least_squares import CACHE_CELLS
from fitscape.engine.likelihood.observations import NoOwnParameters, Spread
from fitscape.engine.lives.tree import Likelihood, Tree


@dataclass(frozen=True, eq=False)
class Lives:
    tree: Tree
    y: Floats
    root: Floats
    sds: Floats
    """(J, 1)"""
    eta: Floats
    """Where to start."""
    is_quadratic: ClassVar[bool] = False
    start: ClassVar[Floats] = np.empty(0)
    lower: ClassVar[Floats] = np.empty(0)

    def first_eta(self) -> Floats:
        return self.eta

    def at(self, eta: Floats, own: Floats) -> "_Blocks":
        predictor = eta.reshape(self.y.shape) / self.sds
        return _Blocks(Likelihood.at(self.tree, predictor, self.root, self.y), self.sds)


@dataclass(frozen=True, eq=False)
class _Blocks(NoOwnParameters):
    likelihood: Likelihood
    sds: Floats

    @property
    def loglik(self) -> float:
        return self.likelihood.loglik

    @cached_property
    def score(self) -> Floats:
        return (self.likelihood.score / self.sds).ravel()

    def _by_stage(self, M: Floats) -> Floats:
        return (M.reshape(-1, *self.likelihood.y.shape) / self.sds).swapaxes(0, 1)

    def _runs(self, k: int) -> list[slice]:
        """Of the k rows of a matrix, so that the passes over the stages stay in the cache."""
        step = max(CACHE_CELLS // self.likelihood.y.size, 1)
        return [slice(first, first + step) for first in range(0, k, step)]

    def weigh(self, M: Floats) -> Floats:
        rows = np.atleast_2d(M)
        weighed = np.empty((len(rows), *self.likelihood.y.shape))
        for run in self._runs(len(rows)):
            own = self.likelihood.means.weigh(self._by_stage(rows[run]), self.likelihood.w)
            np.divide(own.swapaxes(0, 1), self.sds, out=weighed[run])
        return weighed.reshape(M.shape)

    def tilt(self, spread: Spread) -> Floats:
        left, right = (list(chain(*side)) for side in zip(*spread, strict=True))
        thirds = (
            self.likelihood.third(*(self._by_stage(np.array(side[run])) for side in (left, right)))
            for run in self._runs(len(left))
        )
        return np.ravel(sum(thirds) / (-2 * self.sds))
