"""The figures that every likelihood fit has: its parameters, and its residuals."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitscape._arrays import Floats, Ints
from fitscape.display.forest import MOST_TERMS, forest
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, FAINT, INK, panels, shortened
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates

MOST_POINTS = 3000
_MOST_LEVELS = 300
_MOST_PANELS = 9


def parameter_plots(
    blocks: Mapping[str, Block], modes: Callable[[], pd.DataFrame] | None, unit: str
) -> dict[str, Plot]:
    found = {}
    if block := blocks.get("coefficient"):
        # An intercept is on another scale than the effects, and would squeeze them.
        wanted = [not name.endswith("(Intercept)") for name in block.terms]
        drawn = np.flatnonzero(wanted & (block.estimates.std_error > 0))
        if len(drawn):
            names, figures = [block.terms[int(k)] for k in drawn], block.figures()[drawn].T
            columns = {
                f"Effect on {unit}": [Block("coefficient", names, None, Estimates(*figures))]
            }
            only = " Only the largest are drawn." * (len(drawn) > MOST_TERMS)
            caption = f"Coefficients, with 95% intervals.{only}"
            found["coefficients"] = Plot(partial(forest, columns), caption)
    if (block := blocks.get("variance")) and modes:
        if np.isfinite(block.estimates.value).any():
            columns = {f"Variance in {unit}": [block]}
            found["variances"] = Plot(partial(forest, columns), "Variances, with 95% intervals.")
        caption = (
            "Each level's predicted effect ± 2 SE, in order of size. They are shrunk towards zero."
        )
        found["modes"] = Plot(lambda: _modes(modes(), unit), caption)
    return found


def thinned(count: int, most: int) -> Ints:
    """Evenly spaced ranks, the two extremes among them."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.intp))


def class_means(x: Floats, y: Floats) -> Floats:
    """(3, classes): the means of x and y, and the SE of y's, in classes that split no tie."""
    order, count = np.argsort(x, kind="stable"), int(np.clip(len(x) // 25, 3, 12))
    ends = np.searchsorted(
        x[order], np.unique(np.quantile(x, np.arange(1, count) / count)), "right"
    )
    classes = [rows for rows in np.split(order, ends) if len(rows)]
    return np.array([(x[r].mean(), y[r].mean(), y[r].std() / np.sqrt(len(r))) for r in classes]).T


def residual_cloud(panel: Axes, x: Floats, residuals: Floats) -> None:
    """With the mean and SD of equal-sized classes."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(x + residuals)))
    order = order[np.argsort(x[order], kind="stable")]
    shown = order[thinned(len(order), MOST_POINTS)]
    alpha = float(np.clip(10 / np.sqrt(len(shown) + 1), 0.2, 0.7))
    panel.plot(x[shown], residuals[shown], ".", color=COLOURS[0], alpha=alpha, mew=0, ms=4.5)
    for rows in np.array_split(order, int(np.clip(len(order) // 20, 1, 8))):
        if len(rows):
            own = residuals[rows]
            panel.errorbar(x[rows].mean(), own.mean(), own.std(), fmt="o", color=INK, lw=0.9)
    panel.axhline(0, color=FAINT, linewidth=0.8, zorder=0)


def _modes(modes: pd.DataFrame, unit: str) -> Figure:
    effects = list(modes.groupby(["grouping", "term"], sort=False))[:_MOST_PANELS]
    figure, axes = panels(len(effects))
    for panel, (key, table) in zip(axes, effects, strict=True):
        ranks = thinned(len(table), _MOST_LEVELS)
        value, error = table.sort_values("estimate")[["estimate", "std_error"]].to_numpy()[ranks].T
        panel.vlines(
            ranks + 1, value - 2 * error, value + 2 * error, color=COLOURS[5], linewidth=0.7
        )
        panel.plot(
            ranks + 1, value, ".", color=COLOURS[0], ms=float(np.clip(40 / len(ranks) ** 0.5, 2, 7))
        )
        panel.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
        panel.locator_params(axis="x", integer=True, nbins=5)
        panel.set_title(shortened(f"{key[0]}: {key[1]}", 32))
    figure.supxlabel("Rank of level")
    figure.supylabel(f"Effect on {unit}")
    return figure
