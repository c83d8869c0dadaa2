"""What the simulators share: checking their keywords, and labelling their tables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitscape._arrays import Floats, Ints
from fitscape.models.mixed.response import Distribution
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, as_names, positive, whole


def numbers(keyword: str, value: ArrayLike) -> Floats:
    try:
        array = np.atleast_1d(np.asarray(value, dtype=np.float64))
    except (TypeError, ValueError):
        array = np.array([np.nan])
    if not array.size or not np.isfinite(array).all():
        raise OptionError(f"{keyword} must be a number, or a list or matrix of numbers.")
    return array


def trait_names(traits: Names | None, count: int) -> tuple[str, ...]:
    return as_names("traits", traits) or tuple(f"trait{j + 1}" for j in range(count))


def generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else whole("seed", seed, 0))


def fitness_from(
    eta: Floats, family: str, size: float, sd: float, rng: np.random.Generator
) -> "Floats | Ints":
    spread = positive("sd", sd) ** 2 if family == "gaussian" else 1 / positive("size", size)
    W = Distribution(family, eta, spread=spread * (family != "poisson")).draw(rng)
    return np.maximum(W, 0) if family == "gaussian" else W.astype(np.intp)


def labelled(table: pd.DataFrame, truth: dict[str, Any]) -> pd.DataFrame:
    plain = {name: np.asarray(value).tolist() for name, value in truth.items()}
    table.attrs = {"simulated": True, "truth": plain}
    return table
