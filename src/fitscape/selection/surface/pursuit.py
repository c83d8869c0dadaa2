"""Projection pursuit: the directions along which fitness bends (Schluter and Nychka 1994)."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.surfaces.shapes import Shape
from fitscape.selection.surface.solving import Observed, Settings, Solved
from fitscape.tables.errors import EstimationError

_RIDGE_KNOTS = 8
_RANDOM_STARTS = 20
_SEARCHED_CELLS = 200_000  # of a larger study, some rows are enough to choose a start


def pursue(observed: Observed, settings: Settings, rng: np.random.Generator, tries: int) -> Solved:
    """Add ridges one by one, each from the most promising of many starts."""
    z, W = observed.points.z, observed.population.W
    knots, ridges = settings.knots or _RIDGE_KNOTS, settings.ridges
    axes, left, best = np.empty((0, len(z))), W - W.mean(), None
    for _ in range(ridges):
        starts = _promising(z, left, rng)[:tries]
        best = min(
            (_turned(observed, np.vstack([axes, u]), knots) for u in starts), key=lambda s: s.aic
        )
        axes = best.shape.lines
        left = W - best.fitted
    assert best
    # A search finds a bend even in noise. In simulation, 5% of those pass this line.
    if ridges == 1 and bend_statistic(best) < 4 * len(z) - 3:
        slopes = observed.solve(Shape.polynomial(len(z), 1)).estimate.c
        best = observed.solve(Shape.additive(_oriented(slopes[None]), z, 2))
    return _with_turning(best)


def bend_statistic(solved: Solved) -> float:
    """Twice the restricted log-likelihood that is lost when its splines are made straight."""
    if not (solved.effects and solved.shape.smooths):
        return 0.0
    point, count = solved.effects.point, sum(len(s.directions) for s in solved.shape.smooths)
    straight = np.append(np.zeros(count), point.parameters[count:])
    with np.errstate(all="ignore"):
        try:
            return 2 * (point.loglik - solved.effects.optimum.near(straight).loglik)
        except np.linalg.LinAlgError:
            return np.inf


def _promising(z: Floats, left: Floats, rng: np.random.Generator) -> list[Floats]:
    """Directions, best first, along which a quartic fits by least squares."""
    root = np.linalg.cholesky(np.atleast_2d(np.cov(z)) + 1e-9 * np.eye(len(z)))
    x = np.linalg.solve(root, z)
    # Pure stabilising selection has no slope, so the axes of curvature start too.
    starts = [x @ left, *np.linalg.eigh(x * left @ x.T)[1].T[[0, -1]]]
    U = np.vstack([*starts, rng.standard_normal((_RANDOM_STARTS, len(z)))])[:, :, None]
    every = 1 + x.size // _SEARCHED_CELLS
    x, left = x[:, ::every], left[::every]
    for _ in range(4):
        tried = U = U / (np.linalg.norm(U, axis=1, keepdims=True) + 1e-300)
        # Bounded, so that a few extreme individuals cannot steer it.
        t = np.tanh((along := U.mT @ x) / 2)
        powers = np.hstack([np.ones_like(t), t, (square := t * t), square * t, square * square])
        a = np.linalg.solve(powers @ powers.mT + 1e-9 * np.eye(5), powers @ left[:, None]).mT
        turn = (x - U * along) * ((a[..., 1:] * np.arange(1, 5)) @ powers[:, :4] * (1 - square) / 2)
        squares = (rest := left - a @ powers) @ rest.mT
        damping = 1e-6 * (squares + 1e-300) * np.eye(len(z))
        U = U + np.linalg.solve(turn @ turn.mT + damping, turn @ rest.mT)
    distinct: list[Floats] = []
    for u in tried[np.argsort(squares.ravel(), stable=True), :, 0]:
        distinct += [u] * all(abs(u @ other) < 0.9 for other in distinct)
    return [_oriented(np.linalg.solve(root.T, u)) for u in distinct]


def _oriented(axes: Floats) -> Floats:
    """Unit length, with the largest element positive."""
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=-1, keepdims=True), -1)
    return np.asarray(axes / np.linalg.norm(axes, axis=-1, keepdims=True) * np.sign(largest))


def _turned(observed: Observed, axes: Floats, knots: int) -> Solved:
    """Turn the directions with the smoothing held, then choose that again, until neither moves."""
    best = observed.solve(Shape.additive(axes, observed.points.z, knots))
    for _ in range(3):
        turned = best
        with suppress(EstimationError):
            for _ in range(6):
                before, turned = turned.aic, _turn(turned, knots)
                if before - turned.aic < 0.02:
                    break
            if turned is best:
                break
            before, best = best.aic, observed.solve(turned.shape)
            if before - best.aic > 1:
                continue
        break
    return best


def _turn(solved: Solved, knots: int) -> Solved:
    """One Gauss-Newton step in the directions, if it pays."""
    observed, shape, (M, k) = solved.observed, solved.shape, solved.shape.lines.shape
    free = observed.solve(shape.turnable(solved.estimate.c), solved)
    angles = free.estimate.c[len(shape) :].reshape(M, 1, k - 1)
    step = (angles @ free.shape.lines[M:].reshape(M, k - 1, k))[:, 0]
    for share in np.array([1, 0.3]) / max(1, np.abs(step).max()):
        axes = _oriented(shape.lines + share * step)
        trial = observed.solve(Shape.additive(axes, observed.points.z, knots), solved)
        if trial.aic < solved.aic:
            return trial
    return solved


def _with_turning(best: Solved) -> Solved:
    """The same estimate, with the errors and the degrees of freedom of free directions."""
    free = best.observed.solve(best.shape.turnable(best.estimate.c), best)
    parameters = np.append(best.estimate.parameters, np.zeros(len(free.shape) - len(best.shape)))
    estimate = replace(best.estimate, shape=free.shape, parameters=parameters)
    free.__dict__.update(estimate=estimate, loglik=best.loglik)
    return free
