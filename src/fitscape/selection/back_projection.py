"""The result of fs.back_project."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block, estimates_grid
from fitscape.engine.estimates import Estimates
from fitscape.models.slopes import Slopes
from fitscape.selection.describing import direction, sentence
from fitscape.tables.wording import counted


@dataclass(frozen=True, repr=False, eq=False)
class BackProjection(Result):
    """Gradients on the traits. `n` is the published sample size, or 0 if it was not given."""

    _traits: tuple[str, ...]
    _beta: Estimates
    _components: int
    _formula: str

    @property
    def beta(self) -> "pd.Series[float]":
        return pd.Series(self._beta.value, list(self._traits), name="beta", copy=True)

    @property
    def beta_covariance(self) -> pd.DataFrame | None:
        V, traits = self._beta.covariance, list(self._traits)
        return None if V is None else pd.DataFrame(V, traits, traits, copy=True)

    def _slopes(self) -> dict[str | None, Slopes]:
        beta, methods = self._beta, self._account().methods
        return {None: Slopes(self._traits, beta.value, beta.covariance, None, "", methods, "sd")}

    def _blocks(self) -> Iterator[Block]:
        yield Block("beta", self._traits, None, self._beta)

    def _account(self) -> Account:
        k = counted(self._components, "component")
        errors = ""
        if np.isfinite(self._beta.std_error).any():
            errors = (
                " Standard errors follow from the published ones, with the scores taken as "
                "uncorrelated and the components as known."
            )
        return Account(
            "Selection on traits, from published components",
            f"{counted(len(self._traits), 'trait')}; {k}",
            [sentence(direction(self._beta, self._traits))] * bool(errors),
            [estimates_grid("Directional gradients (beta, per SD)", list(self._blocks()))],
            f"We projected the published selection gradients on {k} back to the traits (Chong et "
            f"al. 2018) as {self._formula}.{errors}",
        )

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.display.forest import forest

        columns = {"Gradient β\n(relative fitness per SD)": list(self._blocks())}
        caption = "Directional gradients within the published components, with 95% intervals."
        return {"gradients": Plot(partial(forest, columns), caption)}
