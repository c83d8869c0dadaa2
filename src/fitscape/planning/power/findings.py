"""Power, bias and coverage, with their Monte Carlo errors, from the figures of every replicate."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Mask
from fitscape.engine.estimates import Z95, Estimates
from fitscape.planning.power.grid import Grid, label
from fitscape.planning.power.parcels import Parcel
from fitscape.planning.power.study import Figures, Study


def share(hits: Floats, count: Floats) -> Estimates:
    """With Wilson's interval, which has some width even at 0 and 1."""
    p, pull = hits / count, Z95**2 / count
    error = np.sqrt(p * (1 - p) / count)
    centre, margin = (p + pull / 2) / (1 + pull), np.sqrt((Z95 * error) ** 2 + pull**2 / 4)
    lower, upper = (np.clip(centre + sign * margin / (1 + pull), 0, 1) for sign in (-1, 1))
    return Estimates(p, error, np.minimum(lower, p), np.maximum(upper, p), np.full(len(p), np.nan))


def _mean(values: Floats) -> Estimates:
    """Of each column's finite values."""
    known = np.isfinite(values)
    count = known.sum(axis=0)
    mean = np.where(known, values, 0).sum(axis=0) / count
    variance = (np.where(known, values - mean, 0) ** 2).sum(axis=0) / ((count - 1) * count)
    return Estimates.from_variance(mean, variance, count - 1.0).tested(np.full(len(mean), np.nan))


@dataclass(frozen=True, eq=False)
class Cell:
    """One design's results. Each array has an entry for each of its terms."""

    label: str
    parcel: Parcel
    measures: Mapping[str, Estimates]
    """Power, bias, coverage and mean."""
    truth: Floats
    null: Mask
    """Where the truth is zero, so that power is the rate of false positives."""
    sd: Floats
    rmse: Floats
    counts: Mapping[str, Floats]
    """The replicates that have a test, a finite estimate, an interval."""

    @staticmethod
    def of(name: str, parcel: Parcel, alpha: float) -> "Cell":
        estimate, truth, lower, upper, p_value = parcel.figures.transpose(2, 0, 1)
        bounded = ~np.isnan(lower) & ~np.isnan(upper)
        judged = bounded & ~np.isnan(truth)
        has = {
            "tests": ~np.isnan(p_value),
            "estimates": np.isfinite(estimate),
            "intervals": bounded,
        }
        counts = {kind: own.sum(axis=0) for kind, own in has.items()}
        with np.errstate(all="ignore"):
            # A study that gives no test detects nothing, so every replicate counts.
            tried = np.where(counts["tests"], len(p_value), np.nan)
            measures = {
                "power": share((p_value <= alpha).sum(axis=0), tried),
                "bias": _mean(estimate - truth),
                "coverage": share(((lower <= truth) & (truth <= upper)).sum(axis=0), judged.sum(0)),
                "mean": _mean(estimate),
            }
            sd = measures["mean"].std_error * np.sqrt(counts["estimates"])
            rmse = np.sqrt(_mean((estimate - truth) ** 2).value)
            low, high = np.fmin.reduce(truth, axis=0), np.fmax.reduce(truth, axis=0)
            usual = np.where(low == high, low, _mean(truth).value)
        return Cell(name, parcel, measures, usual, (low == 0) & (high == 0), sd, rmse, counts)


@dataclass(frozen=True, eq=False)
class Findings:
    name: str
    methods: str
    fitted: bool
    settings: Mapping[str, str]
    """The keywords that do not vary, as text."""
    designs: pd.DataFrame
    """A row for each cell, and a column for each keyword that was given."""
    cells: tuple[Cell, ...]
    main: tuple[str, ...]
    alpha: float
    seed: int

    @staticmethod
    def of(study: Study, grid: Grid, parcels: list[Parcel], alpha: float, seed: int) -> "Findings":
        pairs = zip(grid.cells, parcels, strict=True)
        cells = tuple(Cell.of(grid.label(cell), parcel, alpha) for cell, parcel in pairs)
        columns = {
            axis.name: _column(values)
            for axis, values in zip(grid.axes, zip(*grid.cells, strict=True), strict=True)
        }
        designs = pd.DataFrame(columns, range(len(cells)))
        terms = dict.fromkeys(term for parcel in parcels for term in parcel.terms)
        main = _main(study, grid, list(terms))
        varied, settings = {axis.name for axis in grid.axes if len(axis.values) > 1}, {}
        for keyword, value in grid.keywords(grid.cells[0]).items():
            entries = value.items() if isinstance(value, Mapping) else [(None, value)]
            for entry, own in entries:
                name = keyword if entry is None else f"{keyword}[{entry}]"
                if own is not None and not {name, keyword} & varied:
                    settings[name] = label(own)
        if any(axis.keyword == "coefficients" and axis.entry for axis in grid.axes):
            # An intercept that was not given moves with the coefficients that were.
            given = {axis.name for axis in grid.axes}
            settings = {k: v for k, v in settings.items() if k in given or not is_intercept(k)}
        fitted = bool(study.data)
        return Findings(
            study.name, study.methods, fitted, settings, designs, cells, main, alpha, seed
        )

    @property
    def count(self) -> int:
        """Of each design's replicates."""
        return len(self.cells[0].parcel.rows)

    @property
    def varied(self) -> list[str]:
        return [str(name) for name, column in self.designs.items() if column.nunique() > 1]

    @cached_property
    def table(self) -> pd.DataFrame:
        parts = []
        for c, cell in enumerate(self.cells):
            own: dict[str, Any] = {"term": list(cell.parcel.terms), "truth": cell.truth}
            for name, e in cell.measures.items():
                own |= {name: e.value, f"{name}_se": e.std_error}
            own |= {"sd": cell.sd, "rmse": cell.rmse, **cell.counts}
            own |= {"replicates": self.count, "failed": len(cell.parcel.failures)}
            part = pd.DataFrame(own, [c] * len(cell.truth))
            if part.empty:
                nothing = {"term": list(self.main), **dict.fromkeys(cell.counts, 0)}
                totals = {"replicates": self.count, "failed": len(cell.parcel.failures)}
                part = pd.DataFrame(nothing | totals, [c] * len(self.main)).reindex(
                    columns=list(own)
                )
            parts.append(part)
        return self._beside_designs(pd.concat(parts))

    def replicates(self) -> pd.DataFrame:
        terms = pd.Index(dict.fromkeys(t for cell in self.cells for t in cell.parcel.terms))
        parts = []
        for c, cell in enumerate(self.cells):
            parcel, shape = cell.parcel, (self.count, len(cell.parcel.terms) or len(self.main))
            figures = parcel.figures if parcel.terms else np.full((*shape, len(Figures())), np.nan)
            codes = np.tile(terms.get_indexer(pd.Index(parcel.terms or self.main)), self.count)
            rows = np.repeat(np.arange(self.count, dtype=np.int32), shape[1])
            own = {
                "replicate": rows,
                "term": pd.Categorical.from_codes(codes, terms),
                **dict(zip(Figures._fields, figures.reshape(len(rows), -1).T, strict=True)),
                "failed": np.isin(rows, list(parcel.failures)),
            }
            parts.append(pd.DataFrame(own, np.full(len(rows), c)))
        return self._beside_designs(pd.concat(parts))

    def failures(self) -> pd.DataFrame:
        rows = [
            (c, *own) for c, cell in enumerate(self.cells) for own in cell.parcel.failures.items()
        ]
        table = pd.DataFrame(rows, columns=["cell", "replicate", "reason"])
        return self._beside_designs(table.set_index("cell"))

    def _beside_designs(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` is indexed by cell."""
        names = {name: f"design_{name}" for name in self.designs if name in table}
        designs = self.designs.rename(columns=names).take(table.index.to_numpy(np.intp))
        return pd.concat([part.reset_index(drop=True) for part in (designs, table)], axis=1)


def is_intercept(name: str) -> bool:
    return name.startswith("coefficients[") and name.endswith("(Intercept)]")


def asked_for(study: Study, grid: Grid) -> list[str]:
    """The terms whose truth the user chose, if the study has them."""
    axes = (a for a in grid.axes if a.entry or not isinstance(study.defaults[a.keyword], Mapping))
    return [f"{a.keyword.removesuffix('s')}[{a.entry}]" if a.entry else a.keyword for a in axes]


def _main(study: Study, grid: Grid, terms: list[str]) -> tuple[str, ...]:
    """Those that were asked for come first, and then the study's own choice."""
    chosen = [
        term
        for name in (*asked_for(study, grid), *(study.main or terms))
        for term in terms
        if name in (term, term.partition("[")[0])
    ]
    return tuple(dict.fromkeys(chosen or terms))


def _column(values: tuple[Any, ...]) -> list[Any]:
    """Numbers if they can be, as for beta=[[0.1], [0.2]]; otherwise text."""
    bare = [own[0] if isinstance(own, list) and len(own) == 1 else own for own in values]
    return bare if all(isinstance(own, int | float) for own in bare) else list(map(label, values))
