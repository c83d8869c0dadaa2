"""What the engine asks of a model for the data, given the linear predictor eta.

The engine touches the weights only through `weigh`, and hands over covariances only as two factors.
So a model whose weights form a block for each individual (several stages, several traits) fits in
too: it gives each of an individual's rows all of that individual's effects, zeros included.
"""

from typing import Protocol

import numpy as np

from fitscape._arrays import Floats

Spread = list[tuple[Floats, Floats]]
"""Pairs (left, right), each (k, n), such that cov(eta_r, eta_s) sums left[:, r] . right[:, s]."""


class Curvature(Protocol):
    """The log-likelihood and its derivatives at one eta."""

    @property
    def loglik(self) -> float: ...

    @property
    def score(self) -> Floats: ...

    def weigh(self, M: Floats) -> Floats:
        """M W, for M (k, n) or (n,), W being minus the second derivative."""

    def tilt(self, spread: Spread) -> Floats:
        """The derivative in eta of -tr(W cov) / 2."""

    def own_gradient(self, spread: Spread, shift: Floats | None) -> Floats:
        """In the model's own parameters: of loglik - tr(W cov) / 2 + shift . score."""

    def own_directions(self, score: Floats) -> Floats:
        """(own, n): the change in W^-1 with each own parameter, times a score."""

    def own_information(self, squares: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """For each own parameter, Fisher's over average information; and a floor under both."""


class NoOwnParameters:
    """The part of a Curvature that is empty for a model with nothing but its linear predictor."""

    def own_gradient(self, spread: Spread, shift: Floats | None) -> Floats:
        return np.empty(0)

    def own_directions(self, score: Floats) -> Floats:
        return np.empty((0, len(score)))

    def own_information(self, squares: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        return np.empty(0), np.empty(0)


class IndependentRows:
    """The part of a Curvature whose weights are one number for each row."""

    w: Floats

    def weigh(self, M: Floats) -> Floats:
        return M * self.w


def weighed(curvature: Curvature, M: Floats) -> tuple[Floats, Floats]:
    """M W, as a matrix and a factor still to put on its columns. Independent rows copy nothing."""
    if isinstance(curvature, IndependentRows):
        return M, curvature.w
    return curvature.weigh(M), np.ones(M.shape[1])


class Observations(Protocol):
    @property
    def is_quadratic(self) -> bool:
        """Whether the weights are free of eta, so that one Newton step is exact."""

    @property
    def start(self) -> Floats:
        """For its own parameters."""

    @property
    def lower(self) -> Floats:
        """Their bounds."""

    def first_eta(self) -> Floats: ...

    def at(self, eta: Floats, own: Floats) -> Curvature: ...
