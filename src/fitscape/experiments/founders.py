"""Refusing lines that do not start from one population, as every model takes them to."""

import numpy as np
from scipy.special import chdtrc

from fitscape.experiments.experiment import Experiment
from fitscape.tables.errors import DataError
from fitscape.tables.wording import shown

# The range of a few shifts seldom passes this many of their SDs, even if that is underestimated.
_BEYOND_SHIFTS = 8.0
LEAST_GAP = 0.4


def gap_between_founders(experiment: Experiment, drift: float = 0.0) -> float:
    """The range of the lines' first means, in phenotypic SDs; 0 if chance explains it."""
    first, scaled = experiment.seen[:, 0], experiment.on(None)
    w, m = 1 / (1 / experiment.sizes[first, 0] + drift), scaled.means[first, 0] / scaled.unit
    squares = (w * (m - np.average(m, weights=w)) ** 2).sum()
    return float(np.ptp(m)) if chdtrc(len(m) - 1, squares) < 1e-3 else 0.0


def _drift(experiment: Experiment) -> float:
    """The variance that one generation adds to a line's mean, at a heritability of a half."""
    return 0.5 / experiment.typical_breeders


def refuse_several_bases(experiment: Experiment) -> None:
    """A gap that lasts is no accident of one generation's environment."""
    # Lines of one base differ from the start if each had only a few parents of its own.
    gap = gap_between_founders(experiment, _drift(experiment))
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
    # A step holds two shifts and two samples, and drift.
    by_chance = 2 * np.mean(1 / experiment.sizes[line, t]) + _drift(experiment)
    return float(np.sqrt(max(left @ left / df - by_chance, 0) / 2))
