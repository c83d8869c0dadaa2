"""Realised heritability: the regression of the mean on the summed selection differentials."""

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Mask
from fitscape.engine.estimates import Z95
from fitscape.engine.response.recursion import wander
from fitscape.engine.response.series import BETA
from fitscape.experiments.experiment import Experiment

POOLED, WITHIN = "all lines", "all lines, within generations"


def realised(experiment: Experiment, Vme: float, allows_drift: bool) -> pd.DataFrame:
    """A row for each selected line, and for them all. Vme is in the trait's units."""
    scaled, seen, n = experiment.on(None), experiment.seen, experiment.sizes
    m, C = scaled.means / scaled.unit, experiment.summed_differentials / scaled.unit
    v = np.where(n > 1, scaled.variances, 1)
    m = np.where(seen, m - m[seen].mean(), 0)

    weights: dict[str, tuple[Floats, Mask, int]] = {}

    def regress(name: str, rows: Mask, axis: int | None) -> None:
        x = _centred(C, rows, axis)
        if (squares := (x * x).sum()) > 1e-12:
            weights[name] = x / squares, rows, 1 if axis is None else int(rows.any(axis=0).sum())

    for i, line in enumerate(experiment.lines[:200]):
        if not experiment.controls[i]:
            regress(line, seen & (np.arange(len(C)) == i)[:, None], None)
    singles = set(weights)
    pooled = POOLED + " (pooled)" * (POOLED in singles)
    regress(pooled, seen, None)
    if np.ptp(experiment.ways):  # among like lines, the contrast is only noise
        regress(WITHIN, seen, 0)

    h2 = np.clip((weights[pooled][0] * m).sum(), 0.02, 1) if weights else 0
    drift = wander(True, h2 * v, v, scaled.series.data[BETA], 1 / experiment.breeders)
    noise = v / np.maximum(n, 1) + Vme / scaled.unit**2
    rows = {}
    for name, (w, used, intercepts) in weights.items():
        slope, axis = (w * m).sum(), 0 if name == WITHIN else None
        left, df = _centred(m - slope * C, used, axis), used.sum() - intercepts - 1
        plain = np.sqrt((left * left).sum() / df * (w * w).sum()) if df > 0 else np.nan
        # A generation's drift is in every later mean. Shared founders share their error.
        later = np.cumsum(w[:, ::-1], axis=1)[:, ::-1] - w
        w = w.copy()
        if experiment.shares_founders:
            w[:, 0] = w[:, 0].sum() / np.sqrt(len(w))
        error = np.sqrt((later**2 * drift + w * w * noise).sum()) if allows_drift else plain
        ratio = (m[used][-1] - m[used][0]) / (C[used][-1] or np.nan) if name in singles else np.nan
        rows[name] = slope, error, slope - Z95 * error, slope + Z95 * error, plain, ratio
    columns = ["estimate", "std_error", "lower", "upper", "least_squares_error", "ratio"]
    return pd.DataFrame(list(rows.values()), list(rows), columns, dtype=float)


def _centred(values: Floats, rows: Mask, axis: int | None) -> Floats:
    mean = (values * rows).sum(axis=axis) / np.maximum(rows.sum(axis=axis), 1)
    return np.asarray((values - mean) * rows)


def headline(table: pd.DataFrame) -> str:
    """The row to quote. Where lines diverge, it is the one that shared shifts cannot move."""
    return str(table.index[-1])
