"""Predictions from a mixed fit, for its own rows or new ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fitscape._arrays import Floats, Ints, Mask
from fitscape.display.tidy import FIGURES
from fitscape.engine.least_squares import chunks
from fitscape.models.expressions import names_in
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.response import Distribution
from fitscape.models.syntax import Node
from fitscape.models.terms import new_numbers
from fitscape.tables.errors import DataError
from fitscape.tables.reading import load
from fitscape.tables.table import Table

_DRAWS = 4000


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to predict. A level of -1 is one that the fit never saw."""

    X: Floats
    offset: Floats
    terms: dict[int, tuple[Floats, Ints]]
    table: Table | None
    index: "pd.Index[Any]"

    @staticmethod
    def of(fit: Fit, new: object, used: list[int]) -> "Rows":
        model = fit.model
        if new is None:
            terms = {t: fit.random.placed[t] for t in used}
            return Rows(model.fixed.columns, model.offset, terms, None, model.index)
        table = load(new, names_in([model.formula]), individuals=False)
        terms = {t: model.groupings[t].for_new(table) for t in used}
        offsets = (new_numbers(table, node, model.extras.scales) for node in model.extras.offsets)
        index = table.index(np.arange(len(table)))
        offset = sum(offsets, start=np.zeros(len(table)))
        return Rows(model.fixed.coding.for_new(table), offset, terms, table, index)


def predict(
    fit: Fit, rows: Rows, df: float, *, link: bool, of_a_record: bool, seed: int
) -> pd.DataFrame:
    eta, variance = _linear_predictor(fit, rows)
    family, margin = fit.model.family, float(stdtrit(df, 0.975))
    centre = Distribution(family, eta)
    if of_a_record:
        figures = _record(fit, rows, eta, variance, margin, seed)
    else:
        se = np.sqrt(variance)
        figures = [eta, se, eta - margin * se, eta + margin * se]
        if not link:
            ends = [Distribution(family, end).rate for end in figures[2:]]
            figures = [centre.rate, se * centre.slope, *ends]
    return pd.DataFrame(dict(zip(FIGURES[:4], figures, strict=True)), rows.index)


def _linear_predictor(fit: Fit, rows: Rows) -> tuple[Floats, Floats]:
    """Its estimate, and the variance of its error given the variance components."""
    eta = rows.offset + fit.fixed_part(rows.X) + sum(fit.random.on_rows(rows.terms).values())
    variance = fit.random.error_variance(fit.unit * fit.scaled.fixed.weights.T @ rows.X, rows.terms)
    return eta, np.where(np.isfinite(eta), variance, np.nan)


def _record(
    fit: Fit, rows: Rows, eta: Floats, variance: Floats, margin: float, seed: int
) -> list[Floats]:
    """Where one more record would fall."""
    model, table = fit.model, rows.table
    columns = None
    if model.residual:
        columns = model.residual.coding.for_new(table) if table else model.residual.columns
    spread, trials = fit.spread(columns), model.trials
    if table is not None:
        node = model.extras.trials
        trials = _new_trials(table, node) if node else np.ones(len(eta))
    if model.family == "gaussian":
        se = np.sqrt(variance + spread)
        return [eta, se, eta - margin * se, eta + margin * se]
    figures, rng = np.full((3, len(eta)), np.nan), np.random.default_rng(seed)
    known: Mask = ~np.isnan(eta + trials)
    for run in chunks(int(known.sum()), 50):
        at = np.flatnonzero(known)[run]
        noise = np.sqrt(np.nan_to_num(variance[at])) * rng.standard_normal((_DRAWS, len(at)))
        draws = Distribution(model.family, eta[at] + noise, trials[at], spread).draw(rng)
        figures[0, at] = draws.std(axis=0)
        figures[1:, at] = np.quantile(draws, [0.025, 0.975], axis=0, method="inverted_cdf")
    return [Distribution(model.family, eta, trials).mean, *figures]


def _new_trials(table: Table, node: Node) -> Floats:
    for name in node.columns():
        if table.find(name) is None:
            table.no_such_column(name, f" A prediction interval needs the trials, {node.source}.")
    trials = new_numbers(table, node, {})
    if (bad := (trials < 0) | (trials % 1 > 0)).any():
        row = int(bad.argmax())
        raise DataError(f"The trials are {trials[row]:g} in {table.row(row)}. Give a whole number.")
    return trials
