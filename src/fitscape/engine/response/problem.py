"""A model of some lines: which parameters are free, and its likelihood at any of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.response import recursion as r
from fitscape.engine.response.series import Series

FAR = 1e4
"""No parameter goes further. One that gets near has run off along a ridge."""
LAG_WEIGHTS = (*r.LAGS[r.RA], *r.LAGS[r.RE])


class Peak(NamedTuple):
    loglik: float
    p: Floats


class Point(NamedTuple):
    loglik: float
    gradient: Floats
    information: Floats
    rows: Floats
    """(5, lines, generations): the error of prediction, its variance, VP, VA and mu."""
    last: Floats
    """(lines, 13): the last state, its variances, the filter's change to mu, and its variance."""


@dataclass(frozen=True, eq=False)
class Problem:
    """It searches over x, the free parameters, but with the first step of a trend in place of r.

    That stays small along a ridge on which r and the lags' weights grow without end.
    """

    series: Series
    form: Ints
    given: Floats
    """p, of which only those that are not free matter."""
    free: tuple[int, ...]
    tied: bool
    """Whether theta is mu1."""
    signed: bool

    @property
    def filtered(self) -> "Problem":
        """The same model with drift, if any, in the means alone."""
        return self

    @cached_property
    def bounds(self) -> Floats:
        """(2, p)"""
        bounds = np.repeat([[-FAR], [FAR]], len(self.given), axis=1)
        bounds[0, [r.A1, r.E1, r.DRIFT, r.LOCI, r.VM, r.KA, r.VME, r.VGE]] = 0
        bounds[0, list(LAG_WEIGHTS)] *= self.signed
        bounds[1, [r.DRIFT, r.LOCI, r.KA, *[r.A1] * int(self.form[r.SCALE] == r.BY_VP)]] = 1
        bounds[:, list(r.LAGS)] *= 4
        return bounds

    @cached_property
    def limits(self) -> Floats:
        """(2, x)"""
        return np.ascontiguousarray(self.bounds[:, self._places])

    @cached_property
    def _places(self) -> Ints:
        return np.array(self.free, np.intp)

    @cached_property
    def linear(self) -> tuple[Floats, Floats]:
        """p = base + x M"""
        base, M = self.given.copy(), np.eye(len(self.given))[self._places]
        base[self._places] = 0
        for constant, weights in r.LAGS.items():
            if constant in self.free:
                base[constant] = 1 - base[list(weights)].sum()
                M[:, constant] -= M[:, list(weights)].sum(axis=1)
        if self.tied:
            base[r.THETA], M[:, r.THETA] = base[r.MU1], M[:, r.MU1]
        return base, M

    def x_of(self, p: Floats) -> Floats:
        x = p.copy()
        for constant, (first, second, third) in r.LAGS.items():
            x[constant] += p[first] + p[second] + p[third] - 1
        return x[self._places]

    def p_of(self, x: Floats) -> Floats:
        return np.asarray(self.linear[0] + x @ self.linear[1])

    def holding(self, places: tuple[int, ...], p: Floats) -> "Problem":
        given = self.given.copy()
        given[list(places)] = p[list(places)]
        return replace(self, given=given, free=tuple(j for j in self.free if j not in places))

    def _run(self, x: Floats, steps: int, tolerance: float) -> Point:
        from fitscape.engine.response.kernels import climb

        K, (_, L, T) = len(x), self.series.data.shape
        found = np.zeros(K), np.zeros((K, K)), np.empty((5, L, T)), np.empty((L, 13))
        model = *self.linear, self.limits, self.form, self.series.data, self.series.lengths
        return Point(climb(x, *model, steps, tolerance, *found), *found)

    def at(self, x: Floats) -> Point:
        return self._run(x.copy(), 0, 0.0)

    def climb(self, p: Floats, steps: int = 400, tolerance: float = 1e-9) -> Peak:
        x = self.x_of(p)
        return Peak(self._run(x, steps, tolerance).loglik, self.p_of(x))

    def unclimbed(self, x: Floats, point: Point) -> float:
        """The most that any one parameter promises to gain: zero at a smooth peak."""
        g, scale = point.gradient, point.information.diagonal()
        open_ = np.where(g > 0, x < self.limits[1] - 1e-9, x > self.limits[0] + 1e-9)
        return float((g * g / np.maximum(scale, 1e-12))[open_].max(initial=0) / 2)

    def polish(self, p: Floats, steps: int = 150) -> Peak:
        """By a quasi-Newton method, which can slide along a kink where scoring stalls."""
        from scipy.optimize import minimize

        start = np.clip(self.x_of(p), *self.limits)
        first = self.at(start)
        best = Peak(first.loglik, self.p_of(start))
        if not (self.free and np.isfinite(first.loglik)):
            return best
        unit = 1 / np.sqrt(np.maximum(first.information.diagonal(), 1))

        def loss(z: Floats) -> tuple[float, Floats]:
            nonlocal best
            point = self.at(x := np.clip(start + unit * z, *self.limits))
            if not np.isfinite(point.loglik + point.gradient.sum()):
                return 1e10, np.zeros(len(z))
            if point.loglik > best.loglik:
                best = Peak(point.loglik, self.p_of(x))
            return first.loglik - point.loglik, -unit * point.gradient

        bounds = [(low, high) for low, high in ((self.limits - start) / unit).T]
        options = {"maxiter": steps, "ftol": 1e-8}
        minimize(loss, 0 * start, jac=True, method="SLSQP", bounds=bounds, options=options)  # type: ignore[call-overload]
        return best
