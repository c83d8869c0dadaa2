"""Contour maps of a surface of two traits."""

from copy import copy
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from fitscape._arrays import Floats
from fitscape.display.style import INK, legend, panels, shortened
from fitscape.models.figures import MOST_POINTS, thinned
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part

_MOST_PANELS = 12
_SIDE = 120
# Light enough throughout for dark points, and in order in grey print too.
_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.02, 0.68, 256)))
_HALO = [withStroke(linewidth=3.2, foreground="white")]


def contours(parts: Parts) -> Figure:
    shown = dict(list(parts.items())[:_MOST_PANELS])
    (figure, axes), marks = _panels(len(shown)), dict[str, Any]()
    for panel, (name, part) in zip(axes, shown.items(), strict=True):
        z, (means, sds) = part.observed.points.z, part.scale
        sides = [np.linspace(own.min() - 0.5, own.max() + 0.5, _SIDE) for own in z]
        grid, nearness = np.array(np.meshgrid(*sides)), _nearness(z, sides)
        with np.errstate(all="ignore"):
            u = part.solved.estimate.values(part.typical(grid.reshape(2, -1))).reshape(_SIDE, _SIDE)
        x, y = means[:, None, None] + sds[:, None, None] * grid
        layers = _filled(figure, panel, x, y, u, u[nearness > 1], part.label)
        region = panel.contourf(x, y, nearness, [1, nearness.max() + 2])
        outline = PathPatch(
            Path.make_compound_path(*region.get_paths()), fc="none", ec="#8a8f94", lw=0.5
        )
        region.remove()
        panel.add_patch(outline)
        # As far as the individuals or the region reach, and no further.
        reach = np.vstack([part.population.x, outline.get_path().vertices.reshape(-1, 2)])
        low, high = reach.min(axis=0) - 0.1 * sds, reach.max(axis=0) + 0.1 * sds
        panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        for layer in layers:
            layer.set_clip_path(outline)

        marks |= _individuals(panel, part)
        for turning in part.turnings:
            if turning.kind == "peak" and turning.inside and turning.support >= 0.8:
                (mark,) = panel.plot(
                    *turning.place.value,
                    "+",
                    color="#b2182b",
                    ms=10,
                    mew=1.7,
                    path_effects=_HALO,
                    zorder=5,
                )
                marks["peak"] = mark
        _name(panel, part, name, "")
    if len(marks) > 1:
        key = [(label, copy(mark)) for label, mark in marks.items()]
        for _, mark in key:
            mark.set(markersize=max(mark.get_markersize(), 3.5), alpha=1)
        legend(figure, key)
    return figure


def landscape_contours(parts: Parts) -> Figure:
    shown = dict(list(parts.items())[:_MOST_PANELS])
    figure, axes = _panels(len(shown))
    grid = np.array(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2))
    for panel, (name, part) in zip(axes, shown.items(), strict=True):
        means, sds = part.scale
        u = part.mean_fitness(grid.reshape(2, -1), part.some_rows).reshape(grid.shape[1:])
        x, y = means[:, None, None] + sds[:, None, None] * grid
        _filled(figure, panel, x, y, u, u, "Mean fitness")
        panel.plot(*means, "o", color=INK, path_effects=_HALO)
        _name(panel, part, name, "Mean ")
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    return panels(count, across=2, height=3.1 if count == 1 else 2.6)


def _name(panel: Axes, part: Part, name: str | None, start: str) -> None:
    x, y = (start + shortened(trait, 32) for trait in part.population.traits)
    panel.set(xlabel=x, ylabel=y, title=shortened(name or "", 36))


def _nearness(z: Floats, sides: list[Floats]) -> Floats:
    """Above 1 within reach of a few individuals; two alone are not enough."""
    steps = np.array([side[1] - side[0] for side in sides])
    edges = [
        np.append(side - step / 2, side[-1] + step / 2)
        for side, step in zip(sides, steps, strict=True)
    ]
    width = np.clip(1.05 * z.shape[1] ** (-1 / 6), 0.28, 0.6) / steps
    counts = gaussian_filter(np.histogram2d(z[0], z[1], edges)[0], width, mode="constant")
    near = (counts * 2 * np.pi * width.prod() / 2.05).T
    near[[0, -1]], near[:, [0, -1]] = 0, 0
    return np.asarray(near)


def _filled(
    figure: Figure, panel: Axes, x: Floats, y: Floats, u: Floats, seen: Floats, label: str
) -> list[Any]:
    seen = seen[np.isfinite(seen)]
    low, high = (seen.min(), seen.max()) if len(seen) else (0, 1)
    # Beside a pole a few cells would take all the colours.
    top = min(high, 2 * np.quantile(seen, 0.98) - low) if len(seen) else high
    levels = np.asarray(
        MaxNLocator(10, steps=[1, 2, 2.5, 5, 10]).tick_values(low, max(top, low + 1e-6))
    )
    u = np.clip(np.nan_to_num(u, nan=np.inf), levels[0], levels[-1] + (top < high) * np.ptp(levels))
    fills = panel.contourf(
        x, y, u, levels, cmap=_COLOURS, extend="max" if top < high else "neither"
    )
    lines = panel.contour(x, y, u, levels[1:-1], colors="white", linewidths=0.5)
    bar = figure.colorbar(fills, ax=panel, label=label, aspect=28, pad=0.02)
    bar.ax.spines["outline"].set_linewidth(0.5)
    return [fills, lines]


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
        "died": panel.plot(*x[dead].T, mfc="none", mec="#666666", mew=0.35, alpha=0.7, **style)[0],
        "survived": panel.plot(*x[alive].T, color=INK, mew=0, alpha=0.8, **style)[0],
    }
