"""A G matrix with its uncertainty, estimated or published."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.models.random.relatedness import square_table
from fitscape.tables.errors import DataError
from fitscape.tables.header import name_key
from fitscape.tables.wording import did_you_mean, quoted, shown
from fitscape.variation.derived import DRAWS, normal_draws

MOST_TRAITS = 50


class Phenotypes(NamedTuple):
    means: Floats
    sds: Floats
    least: Floats
    adjusted_sds: Floats
    """Without what the covariates explain."""


@dataclass(frozen=True, eq=False)
class GMatrix:
    """In the traits' own units."""

    traits: tuple[str, ...]
    value: Floats
    draws: Floats | None
    """(k, k, draws)"""
    phenotypes: Phenotypes | None = None
    methods: str = ""

    @staticmethod
    def published(given: object, std_errors: object) -> "GMatrix":
        table = _symmetric(given, "G")
        traits, G = tuple(map(str, table.columns)), table.to_numpy()
        if (G.diagonal() < 0).any():
            raise DataError(
                f"G has a negative variance for {shown(traits[G.diagonal().argmin()])}."
            )
        sds = np.sqrt(np.where(G.diagonal() > 0, G.diagonal(), G.max() * 1e-12 + 1e-300))
        if (lowest := np.linalg.eigvalsh(G / sds / sds[:, None])[0]) < -1e-8:
            raise DataError(
                f"G is not a covariance matrix: its correlations have an eigenvalue of "
                f"{lowest:.2g}, so some combination of traits would have a negative variance. "
                "Check for a slip, and for correlations printed in one of its triangles. If it is "
                "only rounding, shrink the covariances slightly."
            )
        if std_errors is None:
            return GMatrix(traits, G, None)
        errors = _symmetric(std_errors, "G_errors")
        if isinstance(std_errors, np.ndarray | list) and errors.shape == G.shape:
            errors = pd.DataFrame(errors.to_numpy(), traits, traits)
        if set(errors.columns) != set(traits) or errors.to_numpy().min() < 0:
            raise DataError(
                "G_errors needs a standard error for each entry of G, by the same names."
            )
        (i, j), draws = np.triu_indices(len(G)), np.empty((DRAWS, *G.shape))
        spread = errors.loc[list(traits), list(traits)].to_numpy()[i, j]
        draws[:, i, j] = draws[:, j, i] = G[i, j] + spread * normal_draws(len(i), DEFAULT_SEED).T
        return GMatrix(traits, G, draws.transpose(1, 2, 0))

    def find(self, name: str) -> int | None:
        """Letter case and spacing matter only between rivals."""
        if name in self.traits:
            return self.traits.index(name)
        near = [k for k, trait in enumerate(self.traits) if name_key(trait) == name_key(name)]
        return near[0] if len(near) == 1 else None

    def places(self, traits: tuple[str, ...]) -> Ints:
        found = [self.find(trait) for trait in traits]
        if absent := [trait for trait, at in zip(traits, found, strict=True) if at is None]:
            raise DataError(
                f"G lacks {quoted(absent)}, whose selection may move the other traits too."
                f"{did_you_mean(absent[0], self.traits)} It has {quoted(self.traits)}. Add what is "
                "missing to G, or estimate the gradients without it."
            )
        return np.array(found, np.intp)

    def checked(self) -> "GMatrix":
        if np.isnan(self.value).any():
            raise DataError("The design could not estimate all of G, as the model's notes say.")
        return self


def _symmetric(given: object, keyword: str) -> pd.DataFrame:
    """A table with one triangle blank is filled from the other."""
    if isinstance(given, np.ndarray | list | tuple | float | int):
        unnamed = pd.DataFrame(given if np.iterable(given) else [[given]])
        given = unnamed.rename(columns=lambda k: f"trait{k + 1}")
    if isinstance(given, pd.DataFrame) and given.index.equals(pd.RangeIndex(given.shape[1])):
        given = given.set_axis(given.columns)
    table = square_table(given, keyword)
    if len(table) > MOST_TRAITS:
        raise DataError(f"{keyword} has {len(table):,} traits, and the limit is {MOST_TRAITS}.")
    M = table.fillna(table.T).to_numpy()
    sizes = np.sqrt(np.abs(np.outer(M.diagonal(), M.diagonal())))
    if not (alike := np.abs(M - M.T) <= 1e-6 * sizes).all():
        a, b = (shown(table.columns[k]) for k in np.argwhere(~alike)[0])
        raise DataError(
            f"{keyword} is not a covariance matrix: its entries for {a} with {b} are not one "
            "number. If a triangle holds correlations, leave that triangle blank."
        )
    return pd.DataFrame((M + M.T) / 2, table.columns, table.columns)
