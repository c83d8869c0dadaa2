"""Newton's method over bounded variances and positive semidefinite matrices.

Every step and every test is measured by the information, so none depends on units. A boundary is
reached exactly, and kept only while the gradient pushes against it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg import lapack

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.likelihood.covariance import congruence, eigen
from fitscape.tables.errors import ConvergenceError

MOST_ITERATIONS = 200
# Twice the log-likelihood still to gain: estimates are within 3e-4 standard errors of the optimum.
_TOLERANCE = 1e-7
# Where rounding stops any further rise, this much is still accepted.
_GOOD_ENOUGH = 1e-4
_ZERO = 1e-12


class Point(Protocol):
    parameters: Floats

    @property
    def loglik(self) -> float: ...
    @property
    def gradient(self) -> Floats: ...
    @property
    def information(self) -> Floats: ...


P = TypeVar("P", bound=Point)


@dataclass(frozen=True)
class Matrix:
    """Parameters that are the lower triangle, by rows, of a covariance matrix."""

    own: slice
    d: int

    def unpack(self, entries: Floats) -> Floats:
        (i, j), M = _triangle(self.d), np.empty((self.d, self.d))
        M[i, j] = M[j, i] = entries
        return M

    def pack(self, M: Floats) -> Floats:
        return M[_triangle(self.d)]

    def spectrum(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Rising eigenvalues, with what rounding leaves of a zero set to zero; and the axes."""
        values, axes = eigen(self.unpack(parameters[self.own]))
        return values * (values > _ZERO * max(values[-1], 1e-3)), axes


@cache
def _triangle(d: int) -> tuple[Ints, Ints]:
    i, j = np.tril_indices(d)
    return i, j


@dataclass(frozen=True)
class Region:
    lower: Floats
    matrices: list[Matrix]

    def nearest(self, parameters: Floats) -> Floats:
        inside = np.maximum(parameters, self.lower)
        for matrix in self.matrices:
            values, axes = matrix.spectrum(parameters)
            if not values[0]:
                inside[matrix.own] = matrix.pack(axes * values @ axes.T)
        return inside

    def on_edge(self, parameters: Floats) -> Mask:
        """Parameters at their bound, and all those of a singular matrix."""
        edge = parameters <= self.lower
        for matrix in self.matrices:
            edge[matrix.own] = not matrix.spectrum(parameters)[0][0]
        return edge

    def step(self, x: Floats, g: Floats, B: Floats) -> tuple[Floats, float, bool]:
        """The next point, twice the gain that it promises, and whether it meets a new bound."""
        free = _solve(B, g)
        if not self.on_edge(x + free).any():
            return x + free, float(g @ free), False
        # Along a matrix's own axes, its bounds are those of its eigenvalues.
        T, room = np.eye(len(x)), self.lower - x
        bend, frozen = np.zeros(len(x)), np.zeros(len(x), bool)
        for matrix in self.matrices:
            own = matrix.own
            T[own, own], room[own], bend[own], frozen[own] = _along_axes(matrix, x, g)
        move = _bounded_step(T.T @ B @ T + np.diag(bend), g @ T, room, frozen)
        met = move <= room
        target = np.where(met & np.isfinite(self.lower), self.lower, x + T @ move)
        return self.nearest(target), float(g @ T @ move), bool((met & (room < 0)).any())


def _along_axes(matrix: Matrix, x: Floats, g: Floats) -> tuple[Floats, Floats, Floats, Mask]:
    """The change of basis, the room below, the curvature of the boundary, and what cannot move."""
    values, axes = matrix.spectrum(x)
    doubled = matrix.unpack(g[matrix.own])
    S, null = (doubled + np.diag(doubled.diagonal())) / 2, values == 0
    if null.sum() > 1:
        axes[:, null] = axes[:, null] @ np.linalg.eigh(axes[:, null].T @ S @ axes[:, null])[1]
    i, j = _triangle(matrix.d)
    T = congruence(axes, i, j)
    # To turn a singular matrix by t costs t^2 / eigenvalue of variance along its null axis.
    push = np.maximum(-np.einsum("ik,ij,jk->k", axes, S, axes), 0)
    turning = null[j] & ~null[i]
    bend = np.where(turning, 2 * push[j] / np.where(turning, values[i], 1), 0)
    return T, np.where(i == j, -values[i], -np.inf), bend, null[i] & (i != j)


def _solve(B: Floats, g: Floats) -> Floats:
    """A trace of damping lets it pass over parameters that the data cannot tell apart."""
    if not len(g):
        return g
    size, B = np.maximum(B.diagonal(), 1e-20 * max(B.max(), 1e-100)), B.copy()
    for damping in (1e-10, 1e-6, 1e-2, 1e2):
        B.flat[:: len(g) + 1] = (1 + damping) * size
        _, step, failed = lapack.dposv(B, g)
        if not failed:
            return np.asarray(step)
    return g / size


def _bounded_step(B: Floats, g: Floats, room: Floats, frozen: Mask) -> Floats:
    """Maximise g's - s'Bs / 2 over s >= room, by active sets."""
    s, held = np.zeros(len(g)), frozen | (room >= 0)
    for _ in range(5 * len(g)):
        move = np.zeros(len(g))
        move[~held] = _solve(B[np.ix_(~held, ~held)], (g - B @ s)[~held])
        if (over := np.flatnonzero(s + move < room)).size:
            shares = (room[over] - s[over]) / move[over]
            first = over[shares.argmin()]
            s += shares.min() * move
            s[first], held[first] = room[first], True
            continue
        s += move
        pull = np.where(held & ~frozen, (g - B @ s) / np.sqrt(B.diagonal() + 1e-300), 0)
        if pull.max() < 1e-7:
            break
        held[pull.argmax()] = False
    return s


def _with_secants(B: Floats, secants: list[tuple[Floats, Floats]]) -> Floats:
    """BFGS updates, which teach the approximate information what the last steps showed."""
    for s, y in secants:
        Bs = B @ s
        sBs, sy = s @ Bs, s @ y
        if sy < 0.1 * sBs:  # Powell's damping keeps B positive definite
            y, sy = Bs + (y - Bs) * 0.9 * sBs / (sBs - sy), 0.1 * sBs
        if sBs > 0:
            B = B + y[:, None] * (y / sy) - Bs[:, None] * (Bs / sBs)
    return B


def maximise(point: P, evaluate: Callable[[Floats, P], P], region: Region, memory: int) -> P:
    """`evaluate` gives the point at new parameters, starting from an old point.

    `memory` is how many secants to keep at first; a slow search keeps more.
    """
    secants: list[tuple[Floats, Floats]] = []
    information = point.information
    for iteration in range(MOST_ITERATIONS):
        x, g, B = point.parameters, point.gradient, _with_secants(information, secants)
        target, gain, meets_bound = region.step(x, g, B)
        if gain < _TOLERANCE and not meets_bound:
            return point
        trial = _climb(point, target, gain, B, evaluate, region)
        if trial is None:
            if gain < _GOOD_ENOUGH:
                return point
            if not secants:
                break
            secants = []
            continue
        s, before = trial.parameters - x, information
        point, information = trial, trial.information
        # A secant is worth keeping only if the curvature was steady along its step.
        steady = 0.6 < (s @ information @ s) / (s @ before @ s) < 1.6
        # A short memory goes with good information, which a long step's secant would only spoil.
        steady &= memory > 1 or gain < 0.5 or iteration > 5
        y = g - point.gradient + (information - before) @ s / 2
        secants = [*secants, (s, y)][-max(memory, iteration - 5) :] if steady else []
    raise ConvergenceError(
        "The fit did not converge, so no estimates are given. The model may ask more than the data "
        "can say: try fewer random terms, uncorrelated effects (||), or a simpler residual."
    )


def _climb(
    point: P,
    target: Floats,
    gain: float,
    B: Floats,
    evaluate: Callable[[Floats, P], P],
    region: Region,
) -> P | None:
    """The first of ever shorter steps that goes uphill."""
    rounding = 1e-13 * abs(point.loglik) + 1e-11
    for damping in 3.0 ** np.arange(20):
        try:
            trial = evaluate(target, point)
            if trial.loglik - point.loglik > 1e-3 * min(gain, 1e3) - rounding:
                _ = trial.information  # it too can fail, and then a shorter step is tried
                return trial
        except np.linalg.LinAlgError:
            pass
        # First only shorter, then also turned towards the gradient.
        damped = (1 + damping) * B + np.diag(1e-5 * damping**2 * B.diagonal())
        target, gain, _ = region.step(point.parameters, point.gradient, damped)
        if gain < _TOLERANCE / 100:
            break
    return None
