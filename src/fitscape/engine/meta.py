"""Groups' estimates as replicates: their true variance, and their trend with a covariate."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates


def _weighted(y: Floats, v: Floats, X: Floats) -> tuple[Floats, Floats, float]:
    """Coefficients, their unscaled covariance, and the weighted sum of squares."""
    V = np.linalg.inv(X / v @ X.T)
    b = V @ (X @ (y / v))
    return b, V.astype(np.float64), float(((y - b @ X) ** 2 / v).sum())


def _variance_at(y: Floats, v: Floats, X: Floats, squares: float) -> float:
    """The variance among groups at which the sum of squares falls to this."""
    from scipy.optimize import brentq

    def excess(variance: float) -> float:
        return _weighted(y, v + variance, X)[2] - squares

    return 0.0 if excess(0) <= 0 else float(brentq(excess, 0, 2 * len(y) * y.var() / squares))


def true_variance(y: Floats, v: Floats) -> Estimates:
    """Beyond the sampling variances `v` (Paule and Mandel 1982), with the Q-profile interval."""
    df, ones = len(y) - 1, np.ones((1, len(y)))
    value, lower = (np.array([_variance_at(y, v, ones, float(q))]) for q in (df, chdtri(df, 0.025)))
    # Groups that agree better than chance allows do not rule out all variance.
    agreement = np.clip(_weighted(y, v, ones)[2] / df, 1e-12, 1)
    upper = np.array([_variance_at(y, v, ones, float(agreement * chdtri(df, 0.975)))])
    return replace(Estimates.bare(value), lower=lower, upper=upper)


def trend(y: Floats, v: Floats, x: Floats) -> Estimates:
    """The slope on x, with its error scaled by the groups' own scatter (Knapp and Hartung 2003)."""
    X, df = np.array([np.ones(len(x)), (x - x.mean()) / x.std()]), len(y) - 2
    b, V, squares = _weighted(y, v + _variance_at(y, v, X, df), X)
    return Estimates.from_variance(b[1:] / x.std(), V[1:, 1] * squares / df / x.var(), df)
