"""Chains by surrogate transitions (Liu 2001), which cost one factorisation a draw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.likelihood.laplace import Laplace, Problem
from fitscape.engine.replicates import Runner, one_thread, stream
from fitscape.engine.sampling.space import Space
from fitscape.engine.sampling.surrogate import Surrogate, prepare
from fitscape.tables.errors import ConvergenceError

WARM_UP = 50
BATCH = 25
"""Draws behind each of the small DICs whose scatter gives the error of the whole one."""
_LOCAL, _FLATTER = 0.03, 0.25
_PART = 4
_STICKY = 45  # moves in 100 draws
_DISPERSED = 0.25


@dataclass(frozen=True, eq=False)
class Chains:
    """On the engine's scale. Each array begins with an axis of chains."""

    parameters: Floats
    """(chains, draws, k)"""
    beta: Floats
    deviance: Floats
    """Given the effects."""
    batch_dic: Floats
    row_sums: Floats
    """(chains, 2, n): of each row's fitted value and residual variance."""
    effect_sums: Floats
    """(chains, 2, size): of the effects, which are in the user's units, and of their squares."""
    last: Floats
    """The coordinates at which each stopped."""

    @property
    def length(self) -> int:
        return int(self.deviance.shape[1])

    def then(self, more: "Chains") -> "Chains":
        return Chains(
            np.hstack([self.parameters, more.parameters]),
            np.hstack([self.beta, more.beta]),
            np.hstack([self.deviance, more.deviance]),
            np.hstack([self.batch_dic, more.batch_dic]),
            self.row_sums + more.row_sums,
            self.effect_sums + more.effect_sums,
            more.last,
        )

    def dic(self, y: Floats) -> tuple[float, float, float]:
        """DIC, its effective number of parameters, and its Monte Carlo error."""
        mean = float(self.deviance.mean())
        effective = mean - _deviance(y, *self.row_sums.sum(axis=0) / self.deviance.size)
        error = self.batch_dic.std(ddof=1) / np.sqrt(self.batch_dic.size)
        return mean + effective, effective, float(error)


def _deviance(y: Floats, fitted: Floats, variance: Floats) -> float:
    return float((np.log(2 * np.pi * variance) + (y - fitted) ** 2 / variance).sum())


@dataclass(frozen=True, eq=False)
class Sampler:
    problem: Problem
    surrogate: Surrogate
    middle: Floats
    weights: Sequence[Floats]
    """For each term, from the engine's effects to the user's."""
    runner: Runner
    parts: int = 0
    """Where the surrogate is poor, each draw also moves this many sets of coordinates in turn."""

    @staticmethod
    def about(peak: Laplace, space: Space, weights: Sequence[Floats], runner: Runner) -> "Sampler":
        with one_thread(), np.errstate(all="ignore"):
            try:
                rng = stream(runner.seed)
                sampler = Sampler(peak.problem, *prepare(peak, space, rng), weights, runner)
                return sampler._refitted(rng)._split_if_sticky(rng)
            except np.linalg.LinAlgError:
                raise _failure() from None

    def _pilot(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Laplace]]:
        x, point = self.middle, self.point(self.middle)
        for _ in range(count):
            x, point = self.step(x, point, rng)
            yield x, point

    def _refitted(self, rng: np.random.Generator) -> "Sampler":
        seen = [(x, p.loglik, p.gradient) for x, p in self._pilot(60 + 5 * len(self.middle), rng)]
        columns = map(np.array, zip(*seen, strict=True))
        return replace(self, surrogate=self.surrogate.refitted(*columns))

    def _split_if_sticky(self, rng: np.random.Generator) -> "Sampler":
        if len(self.middle) <= _PART:
            return self
        moves = len({point.loglik for _, point in self._pilot(100, rng)})
        return self if moves > _STICKY else self.in_parts()._refitted(rng)

    def in_parts(self) -> "Sampler":
        return replace(self, parts=-(-len(self.middle) // _PART))

    def run(self, chains: int, draws: int, earlier: Chains | None) -> Chains:
        """`draws` more in each chain."""
        design, k = self.problem.design, len(self.middle)
        shapes = {
            "parameters": (draws, k),
            "beta": (draws, len(design.X)),
            "deviance": (draws,),
            "batch_dic": (draws // BATCH,),
            "row_sums": (2, len(design.offset)),
            "effect_sums": (2, design.size),
            "last": (k,),
        }
        leg = _Leg(self, shapes, *((earlier.last, earlier.length) if earlier else (None, 0)))
        widths = {name: int(np.prod(shape)) for name, shape in shapes.items()}
        found = self.runner.run(leg, chains, widths, label="Sampling")
        if np.isnan(found["deviance"]).any():
            raise _failure()
        more = Chains(**{name: found[name].reshape(chains, *s) for name, s in shapes.items()})
        return more if earlier is None else earlier.then(more)

    @cached_property
    def y(self) -> Floats:
        return self.surrogate.space.observations.y

    def point(self, x: Floats) -> Laplace:
        return Laplace(self.problem, self.surrogate.space.evaluate(x)[0], self.y)

    def step(self, x: Floats, point: Laplace, rng: np.random.Generator) -> tuple[Floats, Laplace]:
        surrogate, k, choice = self.surrogate, len(x), rng.random()
        # Flatter surrogates, and short walks that ignore it, free a chain where it is too low.
        if choice < _LOCAL:
            offer = surrogate.walk(x, rng, 2, 0.0)
        else:
            power = _flatter(k) if choice < _LOCAL + _FLATTER else 1.0
            offer = surrogate.walk(x, rng, surrogate.sweeps * k, power)
        x, point = self._judge(x, point, *offer, rng)
        for few in np.array_split(rng.permutation(k), self.parts) if self.parts else ():
            offer = surrogate.walk(x, rng, 12 * len(few), _flatter(len(few)), among=few)
            x, point = self._judge(x, point, *offer, rng)
        return x, point

    def _judge(
        self, x: Floats, point: Laplace, offer: Floats, rise: float, rng: np.random.Generator
    ) -> tuple[Floats, Laplace]:
        """Accept the end of a walk by how much the surrogate errs there."""
        try:
            there = self.point(offer)
            if there.loglik - point.loglik - rise > -rng.standard_exponential():
                return offer, there
        except np.linalg.LinAlgError:
            pass
        return x, point

    def effects(self, point: Laplace, u: Floats) -> Floats:
        design = self.problem.design
        terms = zip(self.weights, design.covariance.spans, design.places, strict=True)
        return np.concatenate([[], *((T @ point.root[s, s] @ u[at]).ravel() for T, s, at in terms)])


def _flatter(k: int) -> float:
    """The lowest power of the surrogate at which most offers in k coordinates are still taken."""
    return float(1 / (1 + k**-0.5))


def _failure() -> ConvergenceError:
    return ConvergenceError(
        "A chain reached variances at which the likelihood cannot be computed. Check that the "
        "prior is on the scale of the data, or simplify the random terms."
    )


@dataclass(frozen=True, eq=False)
class _Leg:
    """A stretch of each chain, as a task for the runner."""

    sampler: Sampler
    shapes: Mapping[str, tuple[int, ...]]
    starts: Floats | None
    done: int

    def __call__(self, chain: range, rng: np.random.Generator) -> Mapping[str, Floats]:
        sampler = self.sampler
        # The runner gives a chain the same stream each time, and each stretch needs its own.
        rng = stream(int(rng.integers(2**63)), self.done)
        with np.errstate(all="ignore"):
            if self.starts is None:
                # Chains that start far apart let R-hat see whether they have come together.
                surrogate, x = sampler.surrogate, sampler.middle
                x = surrogate.walk(x, rng, 4 * surrogate.sweeps * len(x), _DISPERSED)[0]
            else:
                x = self.starts[chain.start]
            point = sampler.point(x)
            for _ in range(WARM_UP * (self.starts is None)):
                x, point = sampler.step(x, point, rng)
            return {name: a.reshape(1, -1) for name, a in self._record(x, point, rng).items()}

    def _record(self, x: Floats, point: Laplace, rng: np.random.Generator) -> dict[str, Floats]:
        sampler, kept = self.sampler, {name: np.zeros(s) for name, s in self.shapes.items()}
        deviance, sums, before = kept["deviance"], kept["row_sums"], kept["row_sums"].copy()
        for t in range(len(deviance)):
            x, point = sampler.step(x, point, rng)
            u, beta, on_rows = point.system.deviations(rng)
            kept["parameters"][t], kept["beta"][t] = point.parameters, point.beta + beta
            effects, w = sampler.effects(point, point.u + u), point.curvature.weigh(np.ones(1))
            kept["effect_sums"] += effects, effects**2
            # The mean over this draw and its mirror image about the mode, which is less noisy.
            deviance[t] = on_rows @ (w * on_rows) - 2 * point.given_effects
            sums[0] += point.eta
            sums[1] += 1 / w
            if (t + 1) % BATCH == 0:
                at_means = _deviance(sampler.y, *(sums - before) / BATCH)
                kept["batch_dic"][t // BATCH] = (
                    2 * deviance[t + 1 - BATCH : t + 1].mean() - at_means
                )
                before = sums.copy()
        return kept | {"last": x}
