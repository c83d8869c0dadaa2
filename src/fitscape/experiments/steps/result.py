"""The result of fs.response."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import MappingProxyType

import numpy as np
import pandas as pd

from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.response import recursion as r
from fitscape.experiments.result import ResponseModel, drift_blocks, projection_blocks
from fitscape.experiments.steps.account import account
from fitscape.experiments.steps.findings import TITLES, Findings


@dataclass(frozen=True, repr=False, eq=False)
class Response(Result):
    """A selection experiment's scale, trends and mechanisms.

    In its tables `delta_aic` decides, and `paper_delta_aic` has no correction for drift or scale.
    """

    _found: Findings
    _projected: pd.DataFrame | None

    @cached_property
    def _fits(self) -> dict[str, ResponseModel]:
        return {name: ResponseModel.of(fit) for name, fit in self._found.fits.items()}

    @property
    def fits(self) -> Mapping[str, ResponseModel]:
        """Named like "log_lag1", "log_lag1 of line up", "epistasis" and "baseline"."""
        return MappingProxyType(self._fits)

    @property
    def best(self) -> str:
        """The name of the mechanistic model that ranks first."""
        return self._found.best

    @property
    def fit(self) -> ResponseModel:
        """That model."""
        return ResponseModel.of(self._found.by_mechanism[self.best])

    @property
    def scale(self) -> str:
        return self._found.scale

    @property
    def scales(self) -> pd.DataFrame:
        """The paper's Table 1: simple trends on each scale."""
        return self._found.scales.copy()

    @property
    def trends(self) -> pd.DataFrame:
        """Its Table 2: longer and longer lags, for each line, each direction and all lines."""
        return self._found.trends.copy()

    @property
    def mechanisms(self) -> pd.DataFrame:
        """The ranking of its Tables 3 and 4, with the estimates."""
        found = self._found
        values = {
            name: dict(zip(fit.names, fit.determined, strict=True)) | dict(fit.model.fixed)
            for name, fit in found.by_mechanism.items()
        }
        return found.mechanisms.join(pd.DataFrame.from_dict(values, orient="index"))

    @property
    def realised_heritability(self) -> pd.DataFrame:
        """For each selected line, and for all."""
        return self._found.realised.copy()

    def _blocks(self) -> Iterator[Block]:
        found, table = self._found, self._found.realised
        value, error, lower, upper = table.to_numpy().T[:4]
        e = Estimates(value, error, lower, upper, np.nan * value)
        yield Block("heritability", list(table.index), None, e)
        baseline = found.baseline.estimates.part([found.baseline.free.index(r.A1)])
        value = found.baseline.basis.values[[r.A1]]
        yield Block("variance", ["VA1"], None, replace(baseline, value=value))
        for name, fit in found.by_mechanism.items():
            yield Block("coefficient", fit.names, name, fit.estimates)
            yield from drift_blocks(fit, name)
        for step in ("mechanisms", "scales", "trends"):
            table = getattr(found, step)
            terms = [key if isinstance(key, str) else ": ".join(key) for key in table.index]
            for quantity, values in table.items():
                yield Block(quantity, terms, step, Estimates.bare(values.to_numpy(float)))
        yield from projection_blocks(self._projected)

    def _account(self) -> Account:
        return account(self._found, self._projected)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.experiments.figures import against_differentials, plots

        fits = self._found.by_mechanism
        titled = {
            TITLES.get(name, name.replace("_", " ").capitalize()): fits[name]
            for name in ("constant", self.best)
        }
        drawn = plots(titled, self._projected)
        caption = "Each line's mean against its summed selection differentials, and its slope."
        return drawn | {
            "realised": Plot(partial(against_differentials, self._found.experiment), caption)
        }
