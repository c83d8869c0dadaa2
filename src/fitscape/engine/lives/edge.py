"""How far back from a limiting model the data allow, for one-sided intervals (Geyer 2009)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.least_squares import triangle
from fitscape.engine.lives.design import Rows
from fitscape.engine.lives.fitting import FAR, Problem
from fitscape.engine.lives.recession import Limit
from fitscape.engine.lives.tree import Means


@dataclass(frozen=True, eq=False)
class Edge:
    problem: Problem
    beta: Floats
    limit: Limit

    @cached_property
    def _held(self) -> Problem:
        """The rows in which some stage is at a bound."""
        at = np.flatnonzero((self.limit.low | self.limit.high).any(axis=0))
        return replace(self.problem, rows=self.problem.rows.take(at), y=self.problem.y[:, at])

    @cached_property
    def _bound(self) -> Mask:
        low, high = self.limit.low, self.limit.high
        return (low ^ high)[:, (low | high).any(axis=0)]

    def partly_back(self, rows: Rows, witness: Floats) -> Means:
        """The means at a witness for the stages that the limit leaves open; the rest as fitted."""
        tree, wide = self.problem.tree, self.problem.design.wide
        fitted, back = (tree.at(rows.eta(wide @ beta), rows.root) for beta in (self.beta, witness))
        moves = fitted.up(rows.change(wide @ (self.beta - witness) / FAR)[:, None])[:, 0]
        theta = np.where(np.abs(moves) > 1e-7, back.theta, fitted.theta)
        return replace(tree, conditional=True, origin=0 * tree.origin).at(theta, rows.root)

    @cached_property
    def _moves(self) -> Floats:
        """(cells, null): how each stage that is held at a bound moves with each direction."""
        held, bound = self._held, self._bound
        wide = held.design.wide @ self.limit.null
        found = [np.empty((0, wide.shape[1]))]
        for (run, _), (rows, at) in zip(held.rows.chunks, held.likelihoods(self.beta), strict=True):
            change = np.stack([rows.change(column) for column in wide.T], axis=1)
            found.append(at.means.up(change).swapaxes(1, 2)[bound[:, run]])
        return np.concatenate(found)

    @cached_property
    def idle(self) -> Floats:
        """(rank, k): directions that move only stages which nobody reached."""
        _, values, axes = np.linalg.svd(triangle(self._moves))
        return np.asarray(self.limit.null @ axes[values < 1e-7].T)

    @cached_property
    def witnesses(self) -> list[Floats]:
        """Values of beta at which the observed extremes have a chance of 0.05.

        One comes back along the direction of recession. The others free one group at a time, which
        gives the exact bound where groups have coefficients of their own.
        """
        from scipy.linalg import qr

        null, direction = self.limit.null, self.limit.direction
        if not (count := null.shape[1] - self.idle.shape[1]):
            return []
        chosen = self._moves[qr(self._moves.T, mode="r", pivoting=True)[1][:count]]
        each = null @ np.linalg.pinv(chosen) * (chosen @ null.T @ direction)
        return [self._come_back(way) for way in ([direction, *each.T] if count > 1 else each.T)]

    def _come_back(self, way: Floats) -> Floats:
        from scipy.optimize import brentq

        held, bound = self._held, self._bound

        def extremes(beta: Floats) -> float:
            """The log of their chance, given the numbers that reached them."""
            parts = zip(held.rows.chunks, held.likelihoods(beta), strict=True)
            return float(
                sum(at.terms[bound[:, run] & (at.n > 0)].sum() for (run, _), (_, at) in parts)
            )

        # A stage that nobody reached is known only by its effect on those before it.
        seen = not extremes(self.beta - 4 * FAR * way) > extremes(self.beta) - 1
        height = extremes if seen else held.loglik
        floor = height(self.beta) + np.log(0.05)

        def room(t: float) -> float:
            return max(-100, height(self.beta - t * way) - floor)

        far = next(t for t in FAR * 2.0 ** np.arange(1, 60) if room(t) < 0)
        return np.asarray(self.beta - brentq(room, 0, far, xtol=1e-10) * way)
