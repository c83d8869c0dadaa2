"""Contour maps of a surface of two traits, and of its adaptive landscape."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fitscape._arrays import Floats
from fitscape.display.style import INK, MOST_PANELS, say_if_cut
from fitscape.selection.maps import HALO, Map, draw_individuals, draw_maps, key_to
from fitscape.selection.surface.optimum import Parts
from fitscape.selection.surface.part import Part


def contours(parts: Parts) -> Figure:
    def mapped(part: Part) -> Map:
        def fitness(x: Floats) -> Floats:
            means, sds = part.scale
            return part.solved.estimate.values(part.typical((x - means[:, None]) / sds[:, None]))

        return Map.around(part.population.x.T, fitness)

    first = next(iter(parts.values()))
    maps = {name: mapped(part) for name, part in list(parts.items())[:MOST_PANELS]}
    figure, axes = draw_maps(maps, first.population.traits, first.label)
    say_if_cut(figure, len(parts))
    marks: dict[str, Line2D] = {}
    for panel, part in zip(axes, parts.values(), strict=False):
        marks |= draw_individuals(panel, part.population.x, part.population.W, part.observed.family)
        for peak in part.likely_peaks:
            marks["peak"] = panel.plot(
                *peak.place.value, "+", color="#b2182b", ms=10, mew=1.7, path_effects=HALO, zorder=5
            )[0]
    key_to(figure, marks)
    return figure


def landscape_contours(parts: Parts) -> Figure:
    def mapped(part: Part) -> Map:
        grid, (means, sds) = np.array(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2)), part.scale
        u = part.mean_fitness(grid.reshape(2, -1), part.some_rows)
        return Map(means[:, None, None] + sds[:, None, None] * grid, u.reshape(17, 17), None)

    maps = {name: mapped(part) for name, part in list(parts.items())[:MOST_PANELS]}
    traits = [f"Mean {trait}" for trait in next(iter(parts.values())).population.traits]
    figure, axes = draw_maps(maps, traits, "Mean fitness")
    say_if_cut(figure, len(parts))
    for panel, part in zip(axes, parts.values(), strict=False):
        panel.plot(*part.scale[0], "o", color=INK, path_effects=HALO)
    return figure
