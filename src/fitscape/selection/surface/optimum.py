"""Where a fitted surface peaks, dips or forms a saddle."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fitscape.display.account import Account, Grid, Row, beside
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import HEADERS, Block
from fitscape.engine.estimates import Estimates
from fitscape.selection.describing import sentence
from fitscape.selection.surface.part import LIKELY, Part, Turning
from fitscape.tables.errors import OptionError
from fitscape.tables.wording import counted, listed

METHODS = (
    "Stationary points were found from the surface's exact derivatives. Their standard errors are "
    "by the delta method. Their intervals and support are from 2,000 surfaces drawn from the "
    "estimate's normal approximation; an interval is open where too many of those lose the point."
)

Parts = Mapping[str | None, Part]


def verdict(part: Part) -> str:
    """A clause that says where fitness is highest."""
    best, traits, ridged = part.optimum, part.population.traits, part.solved.shape.ridges
    if best is None:
        return "fitness has no peak or pit among the data: it is highest at their edge"
    if best.inside and not best.is_clear and (best.kind != "peak" or best.support < LIKELY):
        return "fitness has no clear peak, pit or saddle among the data"
    e = best.place

    def placed(j: int) -> str:
        value, lower, upper = (beside(x[j], e.std_error[j]) for x in (e.value, e.lower, e.upper))
        within = f" (95% interval {lower} to {upper})" * (best.is_clear and len(traits) < 3)
        return f"{traits[j]} {value}{within}"

    place = listed(map(placed, range(len(traits))), most=4)
    noun = {"peak": "crest", "pit": "trough"}.get(best.kind, best.kind) if ridged else best.kind
    if not best.inside:
        return f"the surface's {noun} lies outside the data ({place}), so the data show none"
    clause = f"fitness {'has' if best.is_clear else 'may have'} a {noun} at {place}"
    if not best.is_clear:
        clause += f" (in {best.support:.0%} of plausible surfaces)"
    others = sum(t.kind == "peak" and t.is_clear and t is not best for t in part.turnings)
    return clause + f", and {counted(others, 'other clear peak')}" * bool(others)


def grid(parts: Parts) -> list[Grid]:
    rows, grouped = [], None not in parts
    for name, part in parts.items():
        for turning in part.turnings:
            block = Block("", part.population.traits, None, turning.place)
            figures = Block("", ["(fitness)"], None, turning.fitness).cells(0)
            first = [f"{turning.kind}{', outside the data' * (not turning.inside)}"]
            for j, cells in enumerate([*map(block.cells, range(len(block.terms))), figures]):
                labels = [*[str(name)] * grouped, *first]
                support = f"{turning.support:.0%}" * (not j)
                rows.append(Row([*(label * (not j) for label in labels), *cells, support]))
    headers = [*["Group"] * grouped, "Kind", "Trait", *HEADERS, "Support"]
    caption = (
        "In the traits' own units. Support is the share of plausible surfaces with that point."
    )
    return [Grid("Stationary points", headers, rows, caption, 2 + grouped)] * bool(rows)


def blocks(parts: Parts) -> Iterator[Block]:
    for name, part in parts.items():
        if best := part.optimum:
            yield Block(best.kind, part.population.traits, name, best.place)
            yield Block(f"{best.kind}_fitness", [part.observed.name], name, best.fitness)
            yield Block(
                f"{best.kind}_support", ["surfaces"], name, Estimates.bare(np.array([best.support]))
            )


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(Result):
    """The highest peak or, if there is none, a pit or a saddle. With `by`, see `groups`."""

    _parts: dict[str | None, Part]
    _subtitle: str
    _methods: str

    @property
    def groups(self) -> "dict[str, Optimum]":
        return {k: replace(self, _parts={k: v}) for k, v in self._parts.items() if k is not None}

    @property
    def _traits(self) -> tuple[str, ...]:
        return next(iter(self._parts.values())).population.traits

    @property
    def _best(self) -> Turning | None:
        if len(self._parts) > 1:
            raise OptionError("Each group has its own optimum. Use points, or one of groups.")
        return next(iter(self._parts.values())).optimum

    @property
    def kind(self) -> str:
        """It is "peak", "pit", "saddle" or "none"."""
        return self._best.kind if self._best else "none"

    @property
    def point(self) -> "pd.Series[float]":
        """In the traits' own units. On a ridge, the point nearest the mean."""
        value = self._best.place.value if self._best else np.nan
        return pd.Series(value, self._traits, name="point", copy=True)

    @property
    def std_errors(self) -> "pd.Series[float]":
        error = self._best.place.std_error if self._best else np.nan
        return pd.Series(error, self._traits, name="std_error", copy=True)

    @property
    def fitness(self) -> float:
        """There, with covariates at their means."""
        return float(self._best.fitness.value[0]) if self._best else np.nan

    @property
    def inside(self) -> bool:
        """Whether it lies among the data: within their convex hull, and clear of their edge."""
        return bool(self._best and self._best.inside)

    @property
    def support(self) -> float:
        """The share of plausible surfaces that have such a point."""
        return self._best.support if self._best else np.nan

    @property
    def clear(self) -> bool:
        """Whether it is among the data and stands out from noise, at the 5% level."""
        return bool(self._best and self._best.is_clear)

    @property
    def points(self) -> pd.DataFrame:
        """Every stationary point, the highest first."""
        rows = [
            [name, t.kind, t.inside, t.support, t.fitness.value[0], *t.place.value]
            for name, part in self._parts.items()
            for t in part.turnings
        ]
        table = pd.DataFrame(
            rows, columns=["group", "kind", "inside", "support", "fitness", *self._traits]
        )
        return table.iloc[:, int(None in self._parts) :]

    def _blocks(self) -> Iterator[Block]:
        return blocks(self._parts)

    def _account(self) -> Account:
        findings = [sentence(f"in {k}, " * bool(k) + verdict(v)) for k, v in self._parts.items()]
        return Account(
            "Optimum", self._subtitle, findings, grid(self._parts), f"{self._methods} {METHODS}"
        )

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.selection.surface.figures import main_plot

        return {"surface": main_plot(self._parts)}
