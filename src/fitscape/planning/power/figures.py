"""Curves of power, bias and coverage against the keyword that was varied."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from fitscape._arrays import Floats
from fitscape.display.result import Plot
from fitscape.display.style import (
    COLOURS,
    FAINT,
    MARKERS,
    MOST_PANELS,
    legend,
    panels,
    say_if_cut,
    shortened,
)
from fitscape.planning.power.account import ENOUGH
from fitscape.planning.power.findings import Findings
from fitscape.planning.power.grid import label

_DODGE = 2.0
_TITLES = {"power": "Power", "bias": "Bias", "coverage": "Coverage of 95% intervals"}
_CAPTIONS = {
    "power": "The share of simulated studies that detect each effect: false positives, where its "
    f"truth is 0. The dashed line is at {ENOUGH:.0%}, and the dotted one at the level of the "
    "tests.",
    "bias": "The mean of estimate minus truth.",
    "coverage": "The share of intervals that hold the truth. The dashed line is at 95%.",
}


def plots(found: Findings) -> dict[str, Plot]:
    kinds = [kind for kind in _TITLES if _values(found, kind)] or ["power"]
    bars = " Bars are 95% Monte Carlo intervals."
    return {kind: Plot(partial(_draw, found, kind), _CAPTIONS[kind] + bars) for kind in kinds}


def _values(found: Findings, kind: str) -> dict[str, Floats]:
    """For each term that has this measure, its value and interval in every design."""
    values = {term: np.full((len(found.cells), 3), np.nan) for term in found.main}
    for c, cell in enumerate(found.cells):
        e = cell.measures[kind]
        for j, term in enumerate(cell.parcel.terms):
            if term in values:
                values[term][c] = e.value[j], e.lower[j], e.upper[j]
    return {term: own for term, own in values.items() if np.isfinite(own[:, 0]).any()}


def _draw(found: Findings, kind: str) -> Figure:
    values, designs = _values(found, kind), found.designs
    if not found.varied or not values:
        return _one_design(found, kind, values)
    ranks = {k: (not _is_number(designs[k]), -designs[k].nunique()) for k in found.varied}
    along, *others = sorted(ranks, key=ranks.__getitem__)
    lines = next((k for k in others if designs[k].nunique() <= len(COLOURS)), None)
    facets = _split(designs, [k for k in others if k != lines])
    wanted = [(term, *facet) for term in values for facet in facets]
    shown = wanted[:MOST_PANELS]
    across = 2 if len(shown) == 4 or len(facets) == 2 else 3
    figure, axes = panels(len(shown), across=across, share_y=kind != "bias")
    entries: dict[str, Artist] = {}
    for ax, (term, title, part) in zip(axes, shown, strict=True):
        curves = _split(part, [lines] if lines else [])
        for k, (_, own) in enumerate(curves):
            line = _curve(ax, own[along], values[term][own.index], k, len(curves))
            entries[label(own[lines].iloc[0]) if lines else ""] = line
        ax.set_title("\n".join(shortened(text, 36) for text in [term, *title]), size=8)
        ax.set_xlabel(shortened(along))
        _guides(ax, found, kind, "y")
    figure.supylabel(_TITLES[kind])
    if lines:
        legend(figure, list(entries.items()), lines)
    say_if_cut(figure, len(wanted))
    return figure


def _is_number(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "iuf"


def _split(designs: pd.DataFrame, names: list[str]) -> list[tuple[list[str], pd.DataFrame]]:
    if not names:
        return [([], designs)]
    return [
        ([f"{name} = {label(value)}" for name, value in zip(names, key, strict=True)], part)
        for key, part in designs.groupby(names, sort=False)
    ]


def _curve(ax: Axes, along: "pd.Series[Any]", values: Floats, k: int, count: int) -> Artist:
    numeric = _is_number(along)
    x = along.to_numpy(float) if numeric else np.arange(len(along))
    order = np.argsort(x)
    x, (y, lower, upper) = x[order], values[order].T
    bars = ax.vlines(x, lower, upper, color=COLOURS[k], linewidth=0.8)
    (line,) = ax.plot(x, y, color=COLOURS[k], marker=MARKERS[k], linestyle="-" if numeric else "")
    # Curves often coincide, at a power of 1 or with no effect, and the last would hide the rest.
    aside = offset_copy(
        ax.transData, ax.figure.figure, _DODGE * (k - (count - 1) / 2), units="points"
    )
    bars.set_transform(aside)
    line.set_transform(aside)
    if not numeric:
        names = [shortened(label(own), 22) for own in along]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(names)) > 24 else {}
        ax.set_xticks(range(len(x)), names, **slant)
        ax.set_xlim(-0.5, len(x) - 0.5)
    elif along.dtype.kind != "f":
        ax.locator_params(axis="x", integer=True, nbins=5)
    return line


def _one_design(found: Findings, kind: str, values: dict[str, Floats]) -> Figure:
    terms = list(values)[: 2 * MOST_PANELS]
    figure, (ax,) = panels(1, height=0.6 + 0.24 * len(terms))
    for row, term in enumerate(terms):
        value, lower, upper = values[term][0]
        ax.hlines(row, lower, upper, color=COLOURS[0], linewidth=0.8)
        ax.plot(value, row, "o", color=COLOURS[0])
    ax.set_yticks(range(len(terms)), [shortened(term, 30) for term in terms])
    ax.set_ylim(len(terms) - 0.4, -0.6)
    cut = f" (the first {len(terms)} of {len(values):,} terms)" * (len(values) > len(terms))
    ax.set_xlabel(_TITLES[kind] + cut)
    _guides(ax, found, kind, "x")
    return figure


def _guides(ax: Axes, found: Findings, kind: str, axis: str) -> None:
    rule = partial(ax.axhline if axis == "y" else ax.axvline, color=FAINT, lw=0.8, zorder=0)
    rule({"power": ENOUGH, "bias": 0, "coverage": 0.95}[kind], linestyle="--")
    if kind == "power":
        rule(found.alpha, linestyle=":")
        ax.set(**{f"{axis}lim": (-0.03, 1.03)})
