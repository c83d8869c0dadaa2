"""The directional gradients that act on a G matrix, from a result or from a paper."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.result import Result
from fitscape.models.slopes import HasSlopes, Slopes
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.wording import quoted
from fitscape.variation.g_matrix import GMatrix


def by_trait(keyword: str, given: object, traits: tuple[str, ...]) -> "pd.Series[float]":
    """Numbers without names are in the order of `traits`."""
    named = isinstance(given, Mapping | pd.Series)
    values = pd.to_numeric(pd.Series(given if named else np.ravel(given)), errors="coerce")  # type: ignore[call-overload]
    values = values.astype(float).rename(index=str)
    if not len(values) or not np.isfinite(values).all() or not values.index.is_unique:
        raise DataError(f"{keyword} needs one number for each trait.")
    if not named and len(values) != len(traits):
        raise DataError(f"{keyword} needs names, or a number for each of {quoted(traits)}.")
    return values if named else values.set_axis(traits)  # type: ignore[no-any-return]


def in_order(keyword: str, given: object, traits: tuple[str, ...]) -> Floats:
    values = by_trait(keyword, given, traits)
    if absent := [trait for trait in traits if trait not in values]:
        raise DataError(f"{keyword} lacks {quoted(absent)}. Give a number for each gradient.")
    if values.min() < 0:
        raise DataError(f"{keyword} cannot be negative.")
    return np.asarray(values[list(traits)], np.float64)


def slopes_of(selection: object, G: GMatrix, std_errors: object = None) -> dict[str | None, Slopes]:
    if isinstance(selection, HasSlopes):
        if std_errors is not None:
            raise OptionError("These gradients have their own errors. Leave out beta_errors.")
        return selection._slopes()
    if isinstance(selection, Result):
        raise OptionError(
            f"A result of this kind ({type(selection).__name__}) has no gradients. Give one of "
            "gradients, surface, episodes or heterogeneity, or numbers by trait."
        )
    beta = by_trait("beta", selection, G.traits)
    slopes = Slopes(tuple(beta.index), np.asarray(beta, np.float64), None, None)
    if std_errors is not None:
        variances = in_order("beta_errors", std_errors, slopes.traits) ** 2
        slopes = replace(slopes, covariance=np.diag(variances))
    return {None: slopes}
