"""Refusing lines that do not start from one population, as every model takes them to."""

import numpy as np
from scipy.special import chdtrc

from fitscape.experiments.experiment import Experiment
from fitscape.tables.errors import DataError
from fitscape.tables.wording import shown

# The range of a few shifts seldom passes this many of their SDs, even if that is underestimated.
_BEYOND_SHIFTS = 8.0
LEAST_GAP = 0.4


def gap_between_founders(experiment: Experiment) -> float:
    """The range of the lines' first means, in phenotypic SDs; 0 if sampling explains it."""
    first, scaled = experiment.seen[:, 0], experiment.on(None)
    n, m = experiment.sizes[first, 0], scaled.means[first, 0] / scaled.unit
    squares = (n * (m - np.average(m, weights=n)) ** 2).sum()
    return float(np.ptp(m)) if chdtrc(len(m) - 1, squares) < 1e-4 else 0.0


def refuse_several_bases(experiment: Experiment) -> None:
    """A gap that lasts is no accident of one generation's environment."""
    gap = gap_between_founders(experiment)
    if gap < LEAST_GAP or gap < _BEYOND_SHIFTS * _shift_sd(experiment):
        return
    means = np.where(experiment.seen[:, 0], experiment.on(None).means[:, 0], np.nan)
    low, high = (shown(experiment.lines[int(pick(means))]) for pick in (np.nanargmin, np.nanargmax))
    raise DataError(
        f"The lines {low} and {high} start {gap:.1f} phenotypic SD apart in generation "
        f"{experiment.first}, so they do not come from one base population, and any estimate that "
        "pooled them would be wrong. Analyse the lines of each base on their own, choosing them "
        "with where. If they had one base, add its generation; or, if only their environments "
        "differed, fit response_model with macro_environment."
    )


def _shift_sd(experiment: Experiment) -> float:
    """Of a line's own environment: the steps in its mean that nothing else explains."""
    scaled = experiment.on(None)
    steps = np.diff(np.where(experiment.seen, scaled.means, np.nan), axis=1) / scaled.unit
    line, t = np.nonzero(np.isfinite(steps))
    columns = np.stack([steps[line, t], experiment.differentials[line, t] / scaled.unit])
    counts = np.bincount(t)
    y, S = columns - [np.bincount(t, own)[t] / counts[t] for own in columns]
    if (df := len(y) - np.count_nonzero(counts) - 1) < 2:
        return 1 / _BEYOND_SHIFTS
    left = y - S * (S @ y) / (S @ S + 1e-300)
    # A step holds two shifts and two samples, and drift at a heritability of about a half.
    by_chance = 2 * np.mean(1 / experiment.sizes[line, t]) + 0.5 / experiment.typical_breeders
    return float(np.sqrt(max(left @ left / df - by_chance, 0) / 2))
