"""The gradients of a fitted surface."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import Runner
from fitscape.engine.surfaces.averages import Estimate, Runs
from fitscape.models.roots import covariance_root
from fitscape.models.slopes import units_on
from fitscape.selection.regression import Pairs, two_valued
from fitscape.selection.surface.part import Part

DEFINITIONS = ("average", "regression", "regression_without_covariates")
_KEPT_CELLS = 4_000_000


@dataclass(frozen=True)
class Asked:
    definition: str
    errors: str
    replicates: int
    """0 for the delta method."""
    scale: str
    runner: Runner


@dataclass(frozen=True)
class Found:
    """For one population."""

    estimates: dict[str, Estimates]
    means: Floats
    sds: Floats
    failures: int

    def blocks(self, traits: tuple[str, ...], group: str | None) -> dict[str, Block]:
        terms = {"beta": list(traits), "gamma": Pairs.of(len(traits)).names(traits)}
        return {k: Block(k, terms[k], group, e) for k, e in self.estimates.items()}


def find(part: Part, asked: Asked, *, with_errors: bool = True) -> Found:
    full = asked.errors == "full"
    unshrunk = part.unshrunk() if full and asked.definition == "average" else None
    part = unshrunk or part
    solved, points, (means, sds) = part.solved, part.observed.points, part.scale
    k, pairs, failures = len(points.z), Pairs.of(len(points.z)), 0
    statistic = (
        _Averages(part) if asked.definition == "average" else _Regression(part, asked.definition)
    )
    with np.errstate(all="ignore"):
        value, jacobian = statistic(solved.estimate, with_errors)
        root, wide = np.full((len(value), 1), np.nan), full and not unshrunk
        if with_errors:
            root = solved.errors(jacobian, lambda e: statistic(e, False)[0], wide=wide)
        if with_errors and asked.replicates:
            refits, failures = _bootstrap(part, statistic, asked, len(value))
            # A spline's refits hold its smoothing, and so miss a part of the error.
            missed = _root(root @ root.T - refits @ refits.T)
            root = np.hstack([refits, *[missed] * (full and part.settings.shape == "spline")])
        if with_errors and full:
            sampling = _sampling(part, statistic.influence(value), value, asked.scale)
            root = np.hstack([root, sampling])

    if len(value) > k:
        # A trait with two values has no curvature, whatever the link suggests.
        unknown = (pairs.i == pairs.j) & two_valued(points.z.T)[pairs.i]
        at = k + np.flatnonzero(unknown | part.guessed[pairs.i] | part.guessed[pairs.j])
        value[at], root[at] = np.nan, np.nan
    unit = units_on(asked.scale, means, sds) / sds
    parts = {"beta": (slice(k), unit), "gamma": (slice(k, None), unit[pairs.i] * unit[pairs.j])}
    df = max(len(part.population.W) - solved.df, 1)
    estimates = {
        name: Estimates.from_variance(
            value[own] * by, root[own] @ root[own].T * np.outer(by, by), df
        )
        for name, (own, by) in parts.items()
        if len(value[own])
    }
    return Found(estimates, means, sds, failures)


def _root(covariance: Floats) -> Floats:
    """Of its positive part."""
    return covariance_root(np.nan_to_num(covariance))


def _bootstrap(
    part: Part, statistic: "_Averages | _Regression", asked: Asked, width: int
) -> tuple[Floats, int]:
    """A root of the covariance, and the number of refits that failed."""

    def replicate(_: range, rng: np.random.Generator) -> dict[str, Floats]:
        return {
            "all": statistic(part.refitted(part.solved.draw(rng), rng).solved.estimate, False)[0]
        }

    draws = asked.runner.run(replicate, asked.replicates, {"all": width}, label="Refits")["all"]
    kept = draws[np.isfinite(draws).all(axis=1)]
    if 2 * len(kept) <= len(draws):
        return np.full((width, 1), np.nan), len(draws) - len(kept)
    return (kept - kept.mean(axis=0)).T / np.sqrt(len(kept) - 1), len(draws) - len(kept)


def _sampling(part: Part, influence: Floats, value: Floats, scale: str) -> Floats:
    """A root of the covariance that comes from which individuals were caught.

    Each has its `influence` on the averages, and also moves the unit of each trait.
    """
    z, (means, sds), pairs = part.observed.points.z, part.scale, Pairs.of(len(part.scale[0]))
    unit = {"sd": (z**2 - 1) / 2, "mean": z * (sds / means)[:, None], "none": 0 * z}[scale]
    shares = np.vstack([unit, unit[pairs.i] + unit[pairs.j]])[: len(value)]
    influence = influence + value[:, None] * shares / z.shape[1]
    if labels := part.observed.cluster:
        influence = np.array([np.bincount(labels.codes, row) for row in influence])
    return _root(influence @ influence.T)


class _Averages:
    """Where the slope along a trait is a guess, its beta is that of least squares instead."""

    def __init__(self, part: Part) -> None:
        self.guessed = np.flatnonzero(part.guessed)
        self.secants = _Regression(part, "regression") if len(self.guessed) else None
        self.points, self.fitted = part.observed.points, part.solved.estimate
        small = len(self.fitted.shape) * self.points.z.shape[1] < _KEPT_CELLS
        self.kept = list(self.points.derivatives(self.fitted.shape)) if small else None
        k, n = self.points.z.shape
        self.terms = np.empty((1 + k * (k + 3) // 2, n))
        """Each row's part in the averages, from the one call with a Jacobian."""

    def _runs(self, estimate: Estimate) -> Runs:
        same = estimate.shape is self.fitted.shape
        return self.kept if self.kept and same else self.points.derivatives(estimate.shape)

    def __call__(self, estimate: Estimate, jacobian: bool) -> tuple[Floats, Floats]:
        runs, each = self._runs(estimate), self.terms if jacobian else None
        value, slopes = estimate.gradients(self.points, runs, jacobian=jacobian, each=each)
        if self.secants:
            beta, of_beta = self.secants(estimate, jacobian)
            value[1 + self.guessed] = beta[self.guessed]
            if jacobian:
                slopes[1 + self.guessed] = of_beta[self.guessed]
        return value[1:], slopes[1:]

    def influence(self, value: Floats) -> Floats:
        influence = (self.terms[1:] - np.outer(value, self.terms[0])) / self.terms[0].sum()
        if self.secants:
            beta = self.secants(self.fitted, False)[0]
            influence[self.guessed] = self.secants.influence(beta)[self.guessed]
        return np.asarray(influence)


class _Regression:
    """Least squares of relative fitted fitness on the traits (Shaw et al. 2008)."""

    def __init__(self, part: Part, definition: str) -> None:
        self.points = points = part.observed.points
        ones = np.ones((1, points.z.shape[1]))
        X = np.concatenate([points.z, ones, *[points.covariates] * (definition == "regression")])
        self.pulls = np.vstack([ones / ones.size, np.linalg.pinv(X.T)[: len(points.z)]])
        self.X, self.fitted = X, part.solved.fitted

    def influence(self, value: Floats) -> Floats:
        w = self.fitted / self.fitted.mean()
        left = w - np.linalg.lstsq(self.X.T, w)[0] @ self.X
        return np.asarray(self.pulls[1:] * left - np.outer(value, w - 1) / len(w))

    def __call__(self, estimate: Estimate, jacobian: bool) -> tuple[Floats, Floats]:
        u, J = map(np.concatenate, zip(*estimate.each(self.points, estimate.random), strict=True))
        sums, slopes = self.pulls @ u, self.pulls @ J
        beta = sums[1:] / sums[0]
        return beta, (slopes[1:] - np.outer(beta, slopes[0])) / sums[0]
