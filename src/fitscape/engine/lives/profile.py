"""Negative binomial sizes and normal SDs, by their profile likelihood on the log scale.

At fixed coefficients a size sets the mean too, and the two lie on a curved ridge beside the pole.
The profile has no such ridge, and is the same problem with random effects as without.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Generic, Protocol, TypeVar

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.tables.errors import ConvergenceError

DROP = 1.920729410347062  # half the 95% point of chi-square(1)
_LONGEST_STEP = 1.5


class Fitted(Protocol):
    @property
    def loglik(self) -> float: ...


F = TypeVar("F", bound=Fitted)


@dataclass(frozen=True, eq=False)
class Profile(Generic[F]):
    refit: Callable[[Floats, F], F]
    """At other log parameters, starting from a fit."""
    x: Floats
    fit: F
    bounds: Floats
    """(2, k)"""
    h: float
    """The step for differences: as small as the precision of the fits allows."""

    def moved(self, x: Floats) -> "Profile[F]":
        return Profile(self.refit, x, self.refit(x, self.fit), self.bounds, self.h)

    @cached_property
    def beside(self) -> list[tuple[F, F]]:
        """The fits a step above and below in each parameter."""
        steps = self.h * np.eye(len(self.x))
        return [(self.moved(self.x + s).fit, self.moved(self.x - s).fit) for s in steps]

    @cached_property
    def _differences(self) -> tuple[Floats, Floats]:
        above, below = np.array([[a.loglik, b.loglik] for a, b in self.beside]).T
        return (above - below) / (2 * self.h), (2 * self.fit.loglik - above - below) / self.h**2

    @property
    def on_edge(self) -> Mask:
        return np.asarray((self.x <= self.bounds[0]) | (self.x >= self.bounds[1]))

    def maximised(self, tolerance: float) -> "Profile[F]":
        """Each parameter has a stage of its own, so they are nearly free of each other."""
        best = self
        for _ in range(100):
            slope, bend = best._differences
            step = slope / np.maximum(bend, np.abs(slope) / _LONGEST_STEP + 1e-300)
            # Towards a limit the profile flattens as exp(-x), and Newton's steps stay near 1.
            step = np.where(np.abs(step) > 0.9, np.sign(step) * _LONGEST_STEP, step)
            step *= np.abs(slope) > tolerance / 10 + 1e-7 * (np.abs(step) > 0.1)
            step = np.clip(best.x + step, *self.bounds) - best.x
            if slope @ step < tolerance and np.abs(step).max() < 0.1:
                return best
            for share in 0.5 ** np.arange(8):
                try:
                    trial = best.moved(np.clip(best.x + share * step, *self.bounds))
                except (ConvergenceError, np.linalg.LinAlgError):
                    continue
                if trial.fit.loglik > best.fit.loglik - max(tolerance, 1e-9):
                    break
                if np.abs(step).max() < self.h / 3:
                    return best  # within the error of the differences
            else:
                return best
            best = trial
        raise ConvergenceError(
            "The fit did not converge in the sizes or SDs of the stages. Give them fixed values."
        )

    @cached_property
    def covariance_root(self) -> Floats:
        """Parameters on a bound are taken as known."""
        inside = np.flatnonzero(~self.on_edge & (self._differences[1] > 0))
        H = np.diag(self._differences[1])
        for a, b in combinations(inside, 2):
            both = self.moved(self.x + self.h * np.isin(np.arange(len(H)), (a, b))).fit.loglik
            apart = self.beside[a][0].loglik + self.beside[b][0].loglik - self.fit.loglik
            H[a, b] = H[b, a] = (apart - both) / self.h**2
        values, axes = np.linalg.eigh(H[np.ix_(inside, inside)])
        root = np.zeros((len(H), len(inside)))
        root[inside] = axes / np.sqrt(np.maximum(values, 1e-3))
        return root

    def errors_of(self, figures: Callable[[F], Floats]) -> Floats:
        """(..., k): how each figure of a fit moves with the errors of these parameters."""
        changes = [(figures(above) - figures(below)) / (2 * self.h) for above, below in self.beside]
        return np.asarray(np.stack(changes, axis=-1) @ self.covariance_root)

    def along(self, k: int, value: float) -> "Profile[F]":
        """With the other parameters where they are. Long moves are made in stages."""
        reached = self
        for x in np.linspace(self.x[k], value, 2 + int(abs(value - self.x[k]) / _LONGEST_STEP))[1:]:
            reached = reached.moved(np.where(np.arange(len(self.x)) == k, x, self.x))
        return reached

    def interval(self, k: int) -> tuple[float, float]:
        """Where the profile has fallen by DROP; infinite if it does not within the bounds."""
        ends = []
        for sign, bound in zip((-1, 1), self.bounds[:, k], strict=True):
            # The root of the fall is nearly linear in the distance, which suits secants.
            inside, outside, reached = (0.0, 0.0), None, self
            distance = min(np.sqrt(2 * DROP / max(self._differences[1][k], 1e-9)), 2.0)
            for _ in range(40):
                distance = min(distance, abs(bound - self.x[k]))
                reached = reached.along(k, self.x[k] + sign * distance)
                fall = np.sqrt(max(self.fit.loglik - reached.fit.loglik, 0) / DROP)
                if fall < 1 and distance >= abs(bound - self.x[k]):
                    distance = np.inf
                if abs(fall - 1) < self.h / 100 or distance == np.inf:
                    break
                inside, outside = (
                    ((distance, fall), outside) if fall < 1 else (inside, (distance, fall))
                )
                (a, fa), (b, fb) = ((0.0, 0.0), inside) if outside is None else (inside, outside)
                distance = min(a + (1 - fa) * (b - a) / max(fb - fa, 1e-9), distance + 2)
            ends.append(float(self.x[k] + sign * distance))
        return ends[0], ends[1]
