"""Contour maps of fitness over two traits."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.signal import fftconvolve

from fitscape._arrays import Floats
from fitscape.display.style import INK, legend, panels, shortened
from fitscape.models.figures import MOST_POINTS, thinned

_SIDE = 120
_FEW = 6
# Light enough throughout for dark points, and in order in grey print too.
_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.02, 0.68, 256)))
HALO = [withStroke(linewidth=3.2, foreground="white")]


class Map(NamedTuple):
    grid: Floats
    """(2, side, side), in the traits' own units."""
    u: Floats
    nearness: Floats | None

    @staticmethod
    def around(x: Floats, fitness: Callable[[Floats], Floats]) -> "Map":
        """Where these individuals are. `x` is (2, n), and so is what `fitness` takes."""
        means, sds = x.mean(axis=1, keepdims=True), x.std(axis=1, ddof=1, keepdims=True)
        z = (x - means) / sds
        sides = [np.linspace(own.min() - 0.5, own.max() + 0.5, _SIDE) for own in z]
        grid = means + sds * np.reshape(np.meshgrid(*sides), (2, -1))
        with np.errstate(all="ignore"):
            u = fitness(grid)
        return Map(grid.reshape(2, _SIDE, _SIDE), u.reshape(_SIDE, _SIDE), _nearness(z, sides))

    @property
    def seen(self) -> Floats:
        return self.u[np.isfinite(self.u) & (True if self.nearness is None else self.nearness > 1)]


def draw_maps(
    named: Mapping[str | None, Map], traits: Sequence[str], label: str
) -> tuple[Figure, list[Axes]]:
    """A panel for each group, all with one scale of colour."""
    maps = list(named.values())
    figure, axes = panels(
        len(maps),
        across=2 if len(maps) < 5 else 3 if len(maps) < 10 else 4,
        height=3.1 if len(maps) < 3 else 2.3 if len(maps) <= _FEW else 1.6,
    )
    seen = np.concatenate([own.seen for own in maps])
    low, high, usual = np.quantile(seen, [0, 1, 0.98]) if len(seen) else (0, 1, 1)
    # Beside a pole a few cells would take all the colours.
    top = max(min(high, 2 * usual - low), low + 1e-6)
    levels = np.asarray(MaxNLocator(12, steps=[1, 2, 2.5, 5, 10]).tick_values(low, top))
    beyond = bool(high > levels[-1])
    for panel, (name, own) in zip(axes, named.items(), strict=True):
        u = np.clip(
            np.nan_to_num(own.u, nan=np.inf), levels[0], levels[-1] + beyond * np.ptp(levels)
        )
        fills = panel.contourf(
            *own.grid, u, levels, cmap=_COLOURS, extend="max" if beyond else "neither"
        )
        lines = panel.contour(*own.grid, u, levels[1:-1], colors="white", linewidths=0.5)
        if own.nearness is not None:
            region = panel.contourf(*own.grid, own.nearness, [1, own.nearness.max() + 2])
            outline = PathPatch(
                Path.make_compound_path(*region.get_paths()), fc="none", ec="#8a8f94", lw=0.5
            )
            region.remove()
            panel.add_patch(outline)
            fills.set_clip_path(outline)
            lines.set_clip_path(outline)
        panel.set_title(shortened(name or "", 36 if len(maps) < 5 else 22))
    x, y = (shortened(trait, 37) for trait in traits)
    if len(maps) > 1:
        figure.supxlabel(x)
        figure.supylabel(y)
    else:
        axes[0].set(xlabel=x, ylabel=y)
    # Small panels have no room for each other's ranges.
    for panel in axes if maps[0].nearness is not None and len(maps) <= _FEW else ():
        corners = np.concatenate([own.grid[:, [0, -1], [0, -1]] for own in maps], axis=1)
        (left, bottom), (right, top) = corners.min(axis=1), corners.max(axis=1)
        panel.set(xlim=(left, right), ylim=(bottom, top))
    bar = figure.colorbar(fills, ax=axes, label=fill(label, 40), aspect=28, pad=0.02)
    bar.ax.spines["outline"].set_linewidth(0.5)
    return figure, axes


def _nearness(z: Floats, sides: list[Floats]) -> Floats:
    """Above 1 within reach of a few individuals; two alone are not enough.

    The reach follows the traits' correlation, so that a narrow cloud gets a narrow map.
    """
    steps = np.array([side[1] - side[0] for side in sides])
    edges = [
        np.append(side - step / 2, side[-1] + step / 2)
        for side, step in zip(sides, steps, strict=True)
    ]
    width = np.clip(1.05 * z.shape[1] ** (-1 / 6), 0.28, 0.6)
    r = np.clip(np.mean(z[0] * z[1]), -0.98, 0.98)
    a, b = np.ix_(*(np.arange(1 - _SIDE, _SIDE) * step / width for step in steps))
    bell = np.exp(-(a**2 - 2 * r * a * b + b**2) / (2 * (1 - r**2)))
    counts = np.histogram2d(z[0], z[1], edges)[0]
    near = np.reshape(fftconvolve(counts, bell, "same"), counts.shape).T / 2.05
    return np.pad(near[1:-1, 1:-1], 1)


def draw_individuals(panel: Axes, x: Floats, W: Floats, family: str) -> dict[str, Line2D]:
    rows = thinned(len(W), MOST_POINTS)
    size = float(
        np.clip(70 / np.sqrt(len(rows)), 1.5, 3.5 if len(panel.figure.axes) <= _FEW + 1 else 2)
    )
    style: dict[str, Any] = {"marker": "o", "linestyle": "none", "ms": size}
    if family != "binomial":
        alpha = float(np.clip(20 / np.sqrt(len(rows)), 0.4, 0.8))
        return {"individual": panel.plot(*x[rows].T, color=INK, alpha=alpha, mew=0, **style)[0]}
    dead, alive = (np.flatnonzero(outcome == W) for outcome in (0, 1))
    dead, alive = (own[thinned(len(own), MOST_POINTS)] for own in (dead, alive))
    style["ms"] += 0.5
    return {
        "died": panel.plot(*x[dead].T, mfc="none", mec="#3c3c3c", mew=0.35, alpha=0.75, **style)[0],
        "survived": panel.plot(*x[alive].T, color=INK, mew=0, alpha=0.8, **style)[0],
    }


def key_to(figure: Figure, marks: Mapping[str, Line2D]) -> None:
    if len(marks) > 1:
        key = {label: copy(mark) for label, mark in marks.items()}
        for mark in key.values():
            mark.set(markersize=max(mark.get_markersize(), 3.5), alpha=1)
        legend(figure, [*key.items()])
