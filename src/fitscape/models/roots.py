"""Roots of covariance matrices that may be singular."""

import numpy as np

from fitscape._arrays import Floats


def covariance_root(V: Floats) -> Floats:
    """R such that R R' is the positive part of V."""
    values, axes = np.linalg.eigh(V)
    return np.asarray(axes * np.sqrt(np.maximum(values, 0)))
