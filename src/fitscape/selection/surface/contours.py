"""Contour maps of a surface of two traits."""

from collections.abc import Callable
from copy import copy
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.signal import fftconvolve

from fitscape._arrays import Floats
from fitscape.display.style import INK, MOST_PANELS, legend, panels, say_if_cut, shortened
from fitscape.models.figures import MOST_POINTS, thinned
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part

_SIDE = 120
# Light enough throughout for dark points, and in order in grey print too.
_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.02, 0.68, 256)))
_HALO = [withStroke(linewidth=3.2, foreground="white")]


class _Map(NamedTuple):
    grid: Floats
    """(2, side, side), in the traits' own units."""
    u: Floats
    nearness: Floats | None

    @property
    def seen(self) -> Floats:
        return self.u[np.isfinite(self.u) & (True if self.nearness is None else self.nearness > 1)]


def contours(parts: Parts) -> Figure:
    def mapped(part: Part) -> _Map:
        z = part.observed.points.z
        sides = [np.linspace(own.min() - 0.5, own.max() + 0.5, _SIDE) for own in z]
        grid = np.array(np.meshgrid(*sides))
        with np.errstate(all="ignore"):
            u = part.solved.estimate.values(part.typical(grid.reshape(2, -1)))
        return _Map(_in_units(part, grid), u.reshape(_SIDE, _SIDE), _nearness(z, sides))

    figure, axes = _maps(parts, mapped, next(iter(parts.values())).label, "")
    marks: dict[str, Any] = {}
    for panel, part in zip(axes, parts.values(), strict=False):
        marks |= _individuals(panel, part)
        for peak in part.likely_peaks:
            marks["peak"] = panel.plot(
                *peak.place.value,
                "+",
                color="#b2182b",
                ms=10,
                mew=1.7,
                path_effects=_HALO,
                zorder=5,
            )[0]
    if len(marks) > 1:
        key = [(label, copy(mark)) for label, mark in marks.items()]
        for _, mark in key:
            mark.set(markersize=max(mark.get_markersize(), 3.5), alpha=1)
        legend(figure, key)
    return figure


def landscape_contours(parts: Parts) -> Figure:
    def mapped(part: Part) -> _Map:
        grid = np.array(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2))
        u = part.mean_fitness(grid.reshape(2, -1), part.some_rows)
        return _Map(_in_units(part, grid), u.reshape(grid.shape[1:]), None)

    figure, axes = _maps(parts, mapped, "Mean fitness", "Mean ")
    for panel, part in zip(axes, parts.values(), strict=False):
        panel.plot(*part.scale[0], "o", color=INK, path_effects=_HALO)
    return figure


def _in_units(part: Part, grid: Floats) -> Floats:
    means, sds = part.scale
    return np.asarray(means[:, None, None] + sds[:, None, None] * grid)


def _maps(
    parts: Parts, mapped: Callable[[Part], _Map], label: str, start: str
) -> tuple[Figure, list[Axes]]:
    """A panel for each group, all with one scale of colour."""
    shown = list(parts.items())[:MOST_PANELS]
    maps = [mapped(part) for _, part in shown]
    figure, axes = panels(
        len(maps), across=2 if len(maps) < 5 else 3, height=3.1 if len(maps) < 3 else 2.3
    )
    say_if_cut(figure, len(parts))
    seen = np.concatenate([own.seen for own in maps])
    low, high, usual = np.quantile(seen, [0, 1, 0.98]) if len(seen) else (0, 1, 1)
    # Beside a pole a few cells would take all the colours.
    top = max(min(high, 2 * usual - low), low + 1e-6)
    levels = np.asarray(MaxNLocator(12, steps=[1, 2, 2.5, 5, 10]).tick_values(low, top))
    beyond = bool(high > levels[-1])
    for panel, (name, part), own in zip(axes, shown, maps, strict=True):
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
        x, y = (start + shortened(trait, 32) for trait in part.population.traits)
        panel.set(xlabel=x, ylabel=y, title=shortened(name or "", 36))
    for panel in axes if maps[0].nearness is not None else ():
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


def _individuals(panel: Axes, part: Part) -> dict[str, Any]:
    x, W = part.population.x, part.population.W
    rows = thinned(len(W), MOST_POINTS)
    size = float(np.clip(70 / np.sqrt(len(rows)), 1.5, 3.5))
    style: dict[str, Any] = {"marker": "o", "linestyle": "none", "ms": size}
    if part.observed.family != "binomial":
        alpha = float(np.clip(20 / np.sqrt(len(rows)), 0.4, 0.8))
        return {"individual": panel.plot(*x[rows].T, color=INK, alpha=alpha, mew=0, **style)[0]}
    dead, alive = (np.flatnonzero(outcome == W) for outcome in (0, 1))
    dead, alive = (own[thinned(len(own), MOST_POINTS)] for own in (dead, alive))
    style["ms"] += 0.5
    return {
        "died": panel.plot(*x[dead].T, mfc="none", mec="#3c3c3c", mew=0.35, alpha=0.75, **style)[0],
        "survived": panel.plot(*x[alive].T, color=INK, mew=0, alpha=0.8, **style)[0],
    }
