"""One draw from each family of stage: its cumulants, base measure and random numbers."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import special

from fitscape._arrays import Floats

Cumulants = list[Floats]
"""c(theta) and its first two derivatives, or three if they were asked for."""


@dataclass(frozen=True)
class Bernoulli:
    least: ClassVar[float] = 0
    most: ClassVar[float] = 1
    origin: ClassVar[float] = 0

    def cumulants(self, theta: Floats, third: bool = False) -> Cumulants:
        # From the smaller of the two odds, so that neither tail loses its digits.
        odds = np.exp(-np.abs(theta))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        c = np.maximum(theta, 0) + np.log1p(odds)
        found = [c, np.where(theta > 0, larger, smaller), smaller * larger]
        return [*found, -found[2] * np.tanh(theta / 2)] if third else found

    def theta(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def log_base(self, y: Floats, n: Floats) -> float:
        y, n = y[n > 1], n[n > 1]
        return -float((np.log1p(n) + special.betaln(y + 1, n - y + 1)).sum())

    def draw(self, theta: Floats, n: Floats, rng: np.random.Generator) -> Floats:
        if n.max(initial=0) <= 1:
            return n * (rng.logistic(size=len(n)) < theta)
        return rng.binomial(n.astype(np.int64), special.expit(theta)).astype(np.float64)


@dataclass(frozen=True)
class Normal:
    sd: float
    least: ClassVar[float] = -np.inf
    most: ClassVar[float] = np.inf
    origin: ClassVar[float] = 0

    def cumulants(self, theta: Floats, third: bool = False) -> Cumulants:
        mean = self.sd**2 * theta
        return [mean * theta / 2, mean, np.full_like(mean, self.sd**2), 0 * mean][: 3 + third]

    def theta(self, mean: Floats) -> Floats:
        return mean / self.sd**2

    def log_base(self, y: Floats, n: Floats) -> float:
        variance = n * self.sd**2
        return -float((y**2 / variance + np.log(2 * np.pi * variance)).sum()) / 2

    def draw(self, theta: Floats, n: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(n * self.sd**2 * theta, np.sqrt(n) * self.sd)


@dataclass(frozen=True)
class Count:
    """Negative binomial, or Poisson if `size` is infinite, given that it is `least` or more.

    The negative binomial's mean has a pole at theta = 0. Beyond it everything is NaN.
    """

    size: float = np.inf
    least: int = 0
    most: ClassVar[float] = np.inf

    @property
    def has_pole(self) -> bool:
        return self.size < np.inf

    @property
    def origin(self) -> float:
        return -1.0 if self.has_pole else 0.0

    def _untruncated(self, theta: Floats) -> tuple[Floats, Floats, Floats | float]:
        """c, the mean, and e = mean / size."""
        if not self.has_pole:
            mean = np.exp(theta)
            return mean, mean, 0.0
        e = np.where(theta < 0, 1 / np.expm1(-theta), np.nan)
        return self.size * np.log1p(e), self.size * e, e

    def _kept(self, c: Floats, e: Floats | float) -> Floats:
        """The chance that an untruncated draw is `least` or more."""
        if self.least == 1:
            return -np.expm1(-c)
        if not self.has_pole:
            return np.asarray(special.gammainc(self.least, c))
        q, kept = np.asarray(e / (1 + e)), np.empty_like(c)
        kept[q < 0.5] = special.betainc(self.least, self.size, q[q < 0.5])
        near = ~(q < 0.5)
        kept[near] = special.betaincc(self.size, self.least, 1 / (1 + np.asarray(e)[near]))
        return kept

    def cumulants(self, theta: Floats, third: bool = False) -> Cumulants:
        c, mean, e = self._untruncated(theta)
        v = mean * (1 + e)
        found = [c, mean, v, v * (1 + 2 * e)] if third else [c, mean, v]
        if not self.least:
            return found
        kept = self._kept(c, e)
        if self.least == 1:
            rise = mean * np.exp(-c) / kept
        else:
            at_least = np.exp(self._log_least + self.least * theta - c)
            rise = self.least * (1 + e) * at_least / kept
        slope = self.least + e - (mean + rise)
        found[:3] = c + np.log(kept), mean + rise, v + rise * slope
        if third:
            found[3] = found[3] + rise * slope * slope + rise * (e * (1 + e) - found[2])
        # Where nearly every draw is the least, those formulas cancel to nothing.
        limit = np.log((1e-3 if self.least == 1 else 0.1) / self._ratio(self.least))
        if (low := theta < limit).any():
            for whole, part in zip(found, self._by_series(theta[low]), strict=False):
                whole[low] = part
        return found

    def _ratio(self, y: float) -> float:
        """h(y + 1) / h(y)"""
        return (self.size + y if self.has_pole else 1) / (y + 1)

    @property
    def _log_least(self) -> float:
        return float(sum(np.log(self._ratio(y)) for y in range(self.least)))

    def _by_series(self, theta: Floats) -> Cumulants:
        excess = np.arange(1.0, 8 if self.least == 1 else 22)
        ratios = np.array([self._ratio(self.least + i - 1) for i in excess])
        terms = np.cumprod(ratios[:, None] * np.exp(theta), axis=0)
        rest = terms.sum(axis=0)
        first, second, third = excess ** np.arange(1, 4)[:, None] @ terms / (1 + rest)
        return [
            self._log_least + self.least * theta + np.log1p(rest),
            self.least + first,
            second - first**2,
            third - first * (3 * second - 2 * first**2),
        ]

    def theta(self, mean: Floats) -> Floats:
        """By Newton's method on the log of the excess over the least, which is nearly linear."""

        def of_untruncated(log_mean: Floats) -> Floats:
            return -np.log1p(self.size * np.exp(-log_mean)) if self.has_pole else log_mean

        x = target = np.log(mean - self.least)
        for _ in range(30 * bool(self.least)):
            _, xi, v = self.cumulants(of_untruncated(x))
            excess = xi - self.least
            step = (target - np.log(excess)) * excess / v * (1 + np.exp(x) / self.size)
            x = x + np.clip(step, -3, 3)
            if np.abs(step).max(initial=0) < 1e-6:
                break
        return of_untruncated(x)

    def log_untruncated(self, y: Floats, n: Floats | float) -> Floats:
        if not self.has_pole:
            return np.asarray(special.xlogy(y, n) - special.gammaln(y + 1))
        return np.asarray(-np.log(y + n * self.size) - special.betaln(n * self.size, y + 1))

    def log_base(self, y: Floats, n: Floats) -> float:
        several = (n > 1) & (self.least > 0)
        total = float(self.log_untruncated(y[~several], n[~several]).sum())
        if several.any():
            pairs, copies = np.unique(y[several] + 1j * n[several], return_counts=True)
            total += float(copies @ self._log_convolved(pairs.real, pairs.imag))
        return total

    def _log_convolved(self, y: Floats, n: Floats) -> Floats:
        """log h of a sum of truncated draws.

        At the theta whose mean is y / n, y is a likely value, so an FFT gives it to full precision.
        """
        excess = y - n * self.least
        theta = self.theta(self.least + np.maximum(excess, 0.1) / n)
        c, xi, v = self.cumulants(theta)
        tail = 40 * v / (xi - self.least) + 64
        reach = np.minimum(8 * excess + 64, 12 * np.sqrt(n * v) + tail)
        lengths, found = 2 ** np.ceil(np.log2(reach)).astype(int), n * c - y * theta
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            most = min(length, (xi + 12 * np.sqrt(v) + tail)[alike].max())
            values = np.arange(np.ceil(most))
            log_h = self.log_untruncated(self.least + values, 1.0)
            for at in np.array_split(alike, 1 + len(alike) * length // 1_000_000):
                one = np.exp(log_h + theta[at, None] * (self.least + values) - c[at, None])
                waves = np.fft.rfft(one * (values <= excess[at, None]), length)
                # The sum of many draws is smooth, and has only the longest waves.
                k = np.flatnonzero((np.abs(waves) > np.exp(-45 / n[at, None])).any(axis=0))
                turned = waves[:, k] ** n[at, None] * np.exp(
                    2j * np.pi / length * (k * excess[at, None] % length)
                )
                found[at] += np.log(turned.real @ (2 - (k % (length // 2) == 0)) / length)
        return found

    def draw(self, theta: Floats, n: Floats, rng: np.random.Generator) -> Floats:
        row = np.repeat(np.arange(len(n)), n.astype(np.intp)) if self.least else np.flatnonzero(n)
        c, mean, e = self._untruncated(theta[row])
        if not self.least:
            rate = rng.gamma(n[row] * self.size, e) if self.has_pole else n[row] * mean
            return np.bincount(row, rng.poisson(rate), len(n)).astype(np.float64)
        # A count is the events of a process up to a time. Draw when the last required event
        # falls, given that it does; those after it are untruncated. Nothing is ever rejected.
        chance = rng.random(len(row)) * self._kept(c, e)
        if self.least == 1:
            used = -np.log1p(-chance)
        elif self.has_pole:
            used = -self.size * np.log(special.betainccinv(self.size, self.least, chance))
        else:
            used = special.gammaincinv(self.least, chance)
        rate = np.maximum(c - used, 0)
        if self.has_pole:
            rate = rng.gamma(self.size + self.least, np.expm1(rate / self.size))
        return self.least * n + np.bincount(row, rng.poisson(rate), len(n))


Family = Bernoulli | Normal | Count


def spread_of(family: Family) -> float:
    """The parameter that is not canonical: a size or an SD."""
    assert not isinstance(family, Bernoulli)
    return family.sd if isinstance(family, Normal) else family.size


def with_spread(family: Family, value: float) -> Family:
    assert not isinstance(family, Bernoulli)
    return Normal(value) if isinstance(family, Normal) else replace(family, size=value)
