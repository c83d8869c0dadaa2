"""The parametric bootstrap of any statistic of a likelihood fit."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block, untested_grid
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import MOST_REPLICATES, Runner
from fitscape.tables.errors import OptionError
from fitscape.tables.options import whole

R = TypeVar("R", bound=Result)


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Result):
    """A statistic with percentile intervals from refits to simulated data."""

    failures: int
    """Replicates that were left out, because the refit failed or the statistic was not finite."""
    _terms: tuple[str, ...]
    _estimates: Estimates
    _draws: Floats
    _methods: str

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each replicate; blank if it failed."""
        return pd.DataFrame(self._draws, columns=list(self._terms), copy=True)

    def _blocks(self) -> Iterator[Block]:
        yield Block("statistic", self._terms, None, self._estimates)

    def _account(self) -> Account:
        grid = untested_grid("Estimates", next(self._blocks()), "Statistic")
        subtitle = f"{len(self._draws):,} replicates of {self.n:,} rows"
        return Account("Parametric bootstrap", subtitle, [], [grid], self._methods)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.display.histograms import histograms

        caption = "The replicates, with the estimate (solid line) and its 95% interval (dashed)."
        return {"draws": Plot(partial(histograms, next(self._blocks()), self._draws), caption)}


def _as_series(value: Any) -> "pd.Series[float]":
    try:
        if isinstance(value, pd.Series | Mapping):
            return pd.Series(value, dtype=np.float64)
        numbers = np.asarray(value, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        raise OptionError(
            "statistic must return a number, or a Series or dictionary of them."
        ) from None
    return pd.Series(numbers, ["statistic"] if len(numbers) == 1 else range(1, len(numbers) + 1))


def bootstrap(
    fit: R,
    refit: Callable[[np.random.Generator], R],
    statistic: Callable[[R], object],
    replicates: int,
    runner: Runner,
    methods: str,
) -> Bootstrap:
    whole("replicates", replicates, 20, MOST_REPLICATES)
    if not callable(statistic):
        raise OptionError(
            "statistic takes a function of the fit, such as lambda fit: fit.variances."
        )
    seen = _as_series(statistic(fit))
    value, known = np.asarray(seen, np.float64), np.isfinite(seen.to_numpy())

    def replicate(_: range, rng: np.random.Generator) -> dict[str, Floats]:
        return {"draws": np.asarray(_as_series(statistic(refit(rng))), np.float64)}

    draws = runner.run(replicate, replicates, {"draws": len(value)}, label="Refits")["draws"]
    usable = ~np.isnan(draws[:, known]).any(axis=1)
    failures, notes = int((~usable).sum()), fit.notes
    estimates = Estimates.bare(value)
    if 2 * failures < replicates:
        estimates = Estimates.from_draws(value, np.where(known, draws[usable], np.nan)).tested(
            estimates.p_value
        )
    if failures:
        note = (
            f"{failures:,} of {replicates:,} replicates gave no finite estimate, and were left out."
        )
        notes = (
            *notes,
            note + " With so many, no interval is given." * (2 * failures >= replicates),
        )
    methods += (
        f" Standard errors and 95% percentile intervals are from {replicates:,} refits to data "
        f"simulated from the fitted model, any random effects included (random seed {runner.seed})."
    )
    terms = tuple(map(str, seen.index))
    return Bootstrap(fit.n, notes, fit._origin, failures, terms, estimates, draws, methods)
