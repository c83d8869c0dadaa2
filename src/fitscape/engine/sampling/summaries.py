"""What draws say of a posterior, and how far to trust them (Vehtari et al. 2021).

Draws are (chains, draws) for one quantity.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fitscape._arrays import Floats

LEAST_EFFECTIVE = 400
MOST_R_HAT = 1.01


class Summary(NamedTuple):
    mean: float
    sd: float
    median: float
    lower: float
    upper: float
    mcse: float
    """The Monte Carlo error of the mean."""
    ess_bulk: float
    ess_tail: float
    r_hat: float

    @staticmethod
    def of(draws: Floats) -> "Summary":
        if not np.isfinite(draws).all():
            return Summary(*[math.nan] * len(Summary._fields))
        half, sd = draws.shape[1] // 2, float(draws.std(ddof=1))
        split = np.vstack([draws[:, :half], draws[:, -half:]])
        scores, folded = _normal_scores(split), _normal_scores(np.abs(split - np.median(split)))
        return Summary(
            float(draws.mean()),
            sd,
            float(np.median(draws)),
            *highest_density(draws),
            sd / math.sqrt(effective_size(split)),
            effective_size(scores),
            min(effective_size(1.0 * (split <= end)) for end in np.quantile(draws, [0.05, 0.95])),
            max(_r_hat(scores), _r_hat(folded)),
        )

    @property
    def shortfall(self) -> float:
        """Above 1 if the chains have not mixed; about how many times as long they need to be."""
        if math.isnan(self.mean):
            return 0.0
        effective = min(self.ess_bulk, self.ess_tail)
        return max(LEAST_EFFECTIVE / effective, (self.r_hat - 1) / (MOST_R_HAT - 1))


def highest_density(draws: Floats) -> tuple[float, float]:
    """The shortest interval that holds 95% of them."""
    ordered = np.sort(draws, axis=None)
    gap = min(round(0.95 * len(ordered)), len(ordered) - 1)
    first = int((ordered[gap:] - ordered[:-gap]).argmin())
    return float(ordered[first]), float(ordered[first + gap])


def _normal_scores(draws: Floats) -> Floats:
    _, place, counts = np.unique(draws.ravel(), return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[place]).reshape(draws.shape)


def _variances(draws: Floats) -> tuple[float, float]:
    """Within chains, and in all."""
    within = float(draws.var(axis=1, ddof=1).mean())
    return within, within * (1 - 1 / draws.shape[1]) + float(draws.mean(axis=1).var(ddof=1))


def _r_hat(draws: Floats) -> float:
    within, total = _variances(draws)
    return math.sqrt(total / within) if within > 0 else math.inf


def effective_size(draws: Floats) -> float:
    """By Geyer's initial monotone sequence. Draws that never change count as one."""
    n, (within, total) = draws.shape[1], _variances(draws)
    if not total > 0:
        return 1.0
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * n)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0))[:n] / n
    rho = 1 - (within - covariances) / total
    rho[0] = 1
    pairs = np.minimum.accumulate(rho[: n - n % 2].reshape(-1, 2).sum(axis=1))
    count = min(int((pairs > 0).sum()), len(pairs) - 1)
    time = 2 * pairs[:count].sum() - 1 + max(rho[2 * count], 0)
    return float(draws.size / max(time, 1 / math.log10(draws.size)))
