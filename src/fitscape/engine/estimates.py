"""Estimates with their errors, 95% intervals and p-values."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from fitscape._arrays import Floats

# A larger covariance matrix is not kept: for 20,000 traits it would take 3 GB.
MOST_COVARIED = 2_000
Z95 = 1.959963984540054


@dataclass(frozen=True)
class Estimates:
    value: Floats
    std_error: Floats
    lower: Floats
    upper: Floats
    p_value: Floats
    covariance: Floats | None = field(default=None, repr=False)

    @staticmethod
    def bare(value: Floats) -> "Estimates":
        unknown = np.full(np.shape(value), np.nan)
        return Estimates(value, unknown, unknown, unknown, unknown)

    @staticmethod
    def from_variance(value: Floats, variance: Floats, df: float | Floats) -> "Estimates":
        """Student's t, or the normal if df is infinite. `variance` is a vector or a matrix."""
        std_error = np.sqrt(np.maximum(variance.diagonal() if variance.ndim == 2 else variance, 0))
        margin = stdtrit(df, 0.975) * std_error
        with np.errstate(divide="ignore", invalid="ignore"):
            p_value = np.asarray(2 * stdtr(df, -np.abs(value / std_error)), dtype=np.float64)
        covariance = variance if variance.ndim == 2 else None
        return Estimates(value, std_error, value - margin, value + margin, p_value, covariance)

    @staticmethod
    def from_draws(value: Floats, draws: Floats, df: float = np.inf) -> "Estimates":
        """The percentile bootstrap. Its p-value is the level at which the interval meets zero."""
        count = len(draws)
        variance = squares(draws - draws.mean(axis=0)) / (count - 1)
        spread = Estimates.from_variance(value, variance, np.inf)
        # Sorting first is faster than the selection that np.quantile would do.
        ordered = np.sort(draws.T, axis=1)
        if np.isfinite(df):
            widening = stdtrit(df, 0.975) / stdtrit(np.inf, 0.975)
            ordered = value[:, None] + widening * (ordered - value[:, None])
        places = (count - 1) * np.array([0.025, 0.975])
        below = places.astype(int)
        ends = ordered[:, below] + (places - below) * (ordered[:, below + 1] - ordered[:, below])
        tail = np.minimum((ordered <= 0).sum(axis=1), (ordered >= 0).sum(axis=1))
        p_value = np.minimum(2 * (1 + tail) / (1 + count), 1.0)
        return Estimates(
            value, spread.std_error, ends[:, 0], ends[:, 1], p_value, spread.covariance
        )

    def part(self, terms: slice | list[int]) -> "Estimates":
        figures = (self.value, self.std_error, self.lower, self.upper, self.p_value)
        return Estimates(*(column[terms] for column in figures))

    def tested(self, p_value: Floats) -> "Estimates":
        return replace(self, p_value=p_value)

    def as_positive(self) -> "Estimates":
        """For a variance: an interval on the log scale, which stays above zero, and no test."""
        lower, upper = self.lower, self.upper
        if np.allclose(self.value - lower, upper - self.value, rtol=1e-9, atol=0):
            with np.errstate(all="ignore"):
                factor = np.where(self.value > 1e-12, np.exp((upper - self.value) / self.value), 1)
            lower, upper = self.value / factor, self.value * factor
        return Estimates(self.value, self.std_error, lower, upper, np.full(len(lower), np.nan))


def squares(deviations: Floats) -> Floats:
    """The sums of squares and products of the columns; only the squares, if there are many."""
    if deviations.shape[1] > MOST_COVARIED:
        return np.asarray(np.einsum("ij,ij->j", deviations, deviations))
    return deviations.T @ deviations


def bounded(
    value: Floats, variance: Floats, least: Floats | float, most: Floats | float
) -> Estimates:
    """With intervals on the log or logit scale, where the values have one bound or two."""
    error = np.where(np.isfinite(value), np.sqrt(variance), np.nan)
    with np.errstate(all="ignore"):
        above, below, ends = value - least, most - value, []
        for margin in (-Z95 * error, Z95 * error):
            odds = np.log(above / below) + margin * (1 / above + 1 / below)
            end = np.where(
                np.isfinite(most),
                least + (most - least) * expit(odds),
                np.where(
                    np.isfinite(least), least + above * np.exp(margin / above), value + margin
                ),
            )
            ends.append(np.where((above > 0) & (below > 0), end, value))
    return Estimates(value, error, ends[0], ends[1], np.full(value.shape, np.nan))
