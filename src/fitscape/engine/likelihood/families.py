"""The one-stage observation models, with canonical or log links and every constant kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from fitscape._arrays import Floats
from fitscape.engine.likelihood.observations import IndependentRows, NoOwnParameters, Spread

# Of the variance that the fixed effects leave. The equations lose their digits below it.
LEAST_RESIDUAL = 1e-7
_NONE = np.empty(0)


def variances(spread: Spread, n: int) -> Floats:
    total = np.zeros(n)
    for left, right in spread:
        total += np.einsum("kn,kn->n", left, right)
    return total


@dataclass(frozen=True, eq=False)
class Rows(IndependentRows, NoOwnParameters):
    """Independent rows, with no parameter of their own."""

    terms: Floats
    """Each row's log-likelihood, less what `constant` holds."""
    constant: float
    score: Floats
    w: Floats
    log_w_slope: Floats | float

    @cached_property
    def loglik(self) -> float:
        return float(self.terms.sum()) + self.constant

    def tilt(self, spread: Spread) -> Floats:
        return variances(spread, len(self.w)) * self.w * (-0.5 * self.log_w_slope)


@dataclass(frozen=True, eq=False)
class Binomial:
    y: Floats
    trials: Floats
    constant: float
    is_quadratic: ClassVar[bool] = False
    start: ClassVar[Floats] = _NONE
    lower: ClassVar[Floats] = _NONE

    @staticmethod
    def log_choices(y: Floats, trials: Floats) -> float:
        y, trials = y[trials > 1], trials[trials > 1]
        return float((gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)).sum())

    def first_eta(self) -> Floats:
        return np.log((self.y + 0.5) / (self.trials - self.y + 0.5))

    def at(self, eta: Floats, own: Floats) -> Rows:
        # From the smaller of p and 1 - p, so that neither tail loses its digits.
        size = np.abs(eta)
        odds = np.exp(-size)
        larger = 1 / (1 + odds)
        smaller = self.trials * odds * larger
        surplus = self.y - self.trials * (eta >= 0)
        return Rows(
            surplus * eta + self.trials * np.log(larger),
            self.constant,
            surplus + np.copysign(smaller, eta + 0.0),
            smaller * larger,
            np.copysign(2 * larger - 1, -eta),
        )


@dataclass(frozen=True, eq=False)
class Poisson:
    y: Floats
    copies: Floats
    """How many rows were added up to make each."""
    constant: float
    is_quadratic: ClassVar[bool] = False
    start: ClassVar[Floats] = _NONE
    lower: ClassVar[Floats] = _NONE

    @staticmethod
    def log_factorials(y: Floats) -> float:
        return float(gammaln(y + 1).sum())

    def first_eta(self) -> Floats:
        return np.log((self.y + 0.3) / self.copies)

    def at(self, eta: Floats, own: Floats) -> Rows:
        mu = self.copies * np.exp(eta)
        return Rows(self.y * eta - mu, self.constant, self.y - mu, mu, 1.0)


def _bend(t: Floats) -> Floats:
    """(log(1 + t) - t / (1 + t)) / t^2, which tends to 1/2."""
    safe = np.maximum(t, 1e-4)
    exact = (np.log1p(safe) - safe / (1 + safe)) / safe**2
    return np.where(t < 1e-4, 1 / 2 - t * (2 / 3 - t * 3 / 4), exact)


@dataclass(frozen=True, eq=False)
class NegativeBinomial:
    """Variance mu + kappa mu^2. With kappa = 1 / size, the Poisson can be reached exactly."""

    y: Floats
    is_quadratic: ClassVar[bool] = False
    start: ClassVar[Floats] = np.array([0.3])
    lower: ClassVar[Floats] = np.zeros(1)
    SUMMED: ClassVar[int] = 1000

    @cached_property
    def _exceeding(self) -> Floats:
        """How many counts exceed 0, 1, 2, ..."""
        frequencies = np.bincount(np.minimum(self.y, self.SUMMED).astype(np.intp))
        return (len(self.y) - np.cumsum(frequencies)[:-1]).astype(np.float64)

    @cached_property
    def _constant(self) -> float:
        return -Poisson.log_factorials(self.y)

    def rising(self, kappa: float) -> tuple[float, float]:
        """The sum over rows and over i < y of log(1 + i kappa), and its derivative."""
        i = np.arange(len(self._exceeding))
        value, slope = (
            self._exceeding @ np.log1p(i * kappa),
            self._exceeding @ (i / (1 + i * kappa)),
        )
        if len(large := self.y[self.y > self.SUMMED]):
            # The rest of a long sum, by Euler and Maclaurin's midpoint formula.
            for x, sign in ((large - 0.5, 1), (np.full(len(large), self.SUMMED - 0.5), -1)):
                t = x * kappa
                value += sign * (x * t * (1 + t) * _bend(t) - kappa / (1 + t) / 24).sum()
                slope += sign * (x**2 * (1 / (1 + t) - _bend(t)) - 1 / (1 + t) ** 2 / 24).sum()
        return float(value), float(slope)

    def first_eta(self) -> Floats:
        return np.log((self.y + float(self.y.mean())) / 2)

    def at(self, eta: Floats, own: Floats) -> Rows:
        y, kappa, mu = self.y, float(own[0]), np.exp(eta)
        damping = 1 / (1 + kappa * mu)
        terms = y * eta - (np.log1p(kappa * mu) * (y + 1 / kappa) if kappa else mu)
        rising, slope = self.rising(kappa)
        w = mu * (1 + kappa * y) * damping**2
        return _Overdispersed(
            terms,
            self._constant + rising,
            (y - mu) * damping,
            w,
            2 * damping - 1,
            y,
            mu,
            kappa,
            slope,
        )


@dataclass(frozen=True, eq=False)
class _Overdispersed(Rows):
    y: Floats
    mu: Floats
    kappa: float
    rising_slope: float

    def own_gradient(self, spread: Spread, shift: Floats | None) -> Floats:
        t = self.kappa * self.mu
        damped = self.mu / (1 + t)
        rows = self.mu**2 * _bend(t) - self.y * damped
        rows -= variances(spread, len(t)) * damped * (self.y / (1 + t) / 2 - self.w)
        if shift is not None:
            rows -= shift * self.score * damped
        return np.array([self.rising_slope + rows.sum()])

    def own_directions(self, score: Floats) -> Floats:
        return score[None]

    def own_information(self, squares: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        # Matched to the expected information, since the squares of skewed counts are unreliable.
        expected = ((self.mu / (1 + self.kappa * self.mu)) ** 2).sum() / (2 + 2 * self.kappa)
        return np.array([2 * expected / max(self.score**2 @ self.w, 1e-300)]), np.array(
            [0.01 * expected]
        )


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Residual variance own @ design or, if `on_log_scale`, its exponential."""

    y: Floats
    design: Floats
    """(own, n)"""
    on_log_scale: bool
    start: Floats
    is_quadratic: ClassVar[bool] = True

    @property
    def lower(self) -> Floats:
        return np.full(len(self.design), -np.inf if self.on_log_scale else LEAST_RESIDUAL)

    @cached_property
    def counts(self) -> Floats:
        return np.asarray(self.design.sum(axis=1))

    def first_eta(self) -> Floats:
        return self.y

    def at(self, eta: Floats, own: Floats) -> "_Normal":
        variance = own @ self.design if len(own) > 1 else own * self.design[0]
        w = np.exp(-variance) if self.on_log_scale else 1 / variance
        return _Normal(self, self.y - eta, w)


@dataclass(frozen=True, eq=False)
class _Normal(IndependentRows):
    model: Gaussian
    e: Floats
    w: Floats

    @cached_property
    def score(self) -> Floats:
        return self.e * self.w

    @cached_property
    def loglik(self) -> float:
        return (
            float(np.log(self.w).sum() - len(self.w) * np.log(2 * np.pi) - self.e @ self.score) / 2
        )

    @cached_property
    def _slopes(self) -> Floats:
        """Of the variance, in each own parameter."""
        return self.model.design / self.w if self.model.on_log_scale else self.model.design

    def tilt(self, spread: Spread) -> Floats:
        return np.zeros(len(self.w))

    def own_gradient(self, spread: Spread, shift: Floats | None) -> Floats:
        return (
            self._slopes
            @ (self.score**2 + self.w * (self.w * variances(spread, len(self.w)) - 1))
            / 2
        )

    def own_directions(self, score: Floats) -> Floats:
        return self._slopes * score

    def own_information(self, squares: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        if self.model.on_log_scale:
            return np.ones(len(gradient)), np.zeros(len(gradient))
        return fisher_scaling(squares, squares - 2 * gradient, self.model.counts)


def fisher_scaling(squares: Floats, trace: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """A variance's gradient is (squares - trace) / 2, and the two are equal at the optimum.

    Away from it, average information is about squares / trace times Fisher's, and overshoots.
    Fisher's is at least trace^2 / 2 over the number of levels or rows.
    """
    trace = np.maximum(trace, 1e-100)
    return trace / np.maximum(squares, 1e-12 * trace), trace**2 / (2 * counts)
