"""The figures of an analysis of heterogeneity."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fitscape._arrays import Floats
from fitscape.display.forest import forest
from fitscape.display.result import Plot
from fitscape.display.style import (
    COLOURS,
    FAINT,
    INK,
    MOST_PANELS,
    legend,
    panels,
    shortened,
)
from fitscape.display.tidy import Block
from fitscape.models.figures import class_means
from fitscape.selection.families import fitness_label
from fitscape.selection.heterogeneity.findings import Findings
from fitscape.selection.maps import Map, draw_individuals, draw_maps, key_to

_OBSERVED = "Points are the mean ± SE of equal-sized classes."
_STYLES = {
    "quadratic": ("parabola", COLOURS[2], ":"),
    "spline_fixed": ("one spline", INK, "-"),
    "spline_level": ("own levels", COLOURS[2], "-"),
    "spline_random": ("own splines", COLOURS[0], "-"),
    "step_fixed": ("one set of steps", FAINT, "--"),
    "step_random": ("own steps", COLOURS[1], "--"),
    "quadratic_level": ("own levels", COLOURS[2], "-"),
    "quadratic_random": ("own surfaces", COLOURS[0], "-"),
}
_FEWEST_MAPPED = 10
_DASHES = ("-", "--")


def plots(found: Findings) -> dict[str, Plot]:
    drawn, one = {}, len(found.traits) == 1
    if one and found.varying:
        caption = (
            "Each group's fitness function over its own range, and their common shape (black)."
        )
        caption += " Shading marks where they differ beyond their level." * bool(found.ranges)
        drawn["curves"] = Plot(
            partial(_over_common, found, "spline_random", "spline_level"), caption
        )
        band = " with its 95% band" * (found.rows.family != "aster")
        caption = f"Each group's curve{band} (blue), and the common one at its level (grey)."
        drawn["groups"] = Plot(partial(_groups, found), f"{caption} {_OBSERVED}")
    if one:
        caption = "Curves that ignore the groups, and so mix their levels with their shapes."
        drawn["pooled"] = Plot(partial(_pooled, found), f"{caption} {_OBSERVED}")
    if "step_random" in found.fits:
        caption = "Each group's step function, and the median one (black)."
        drawn["steps"] = Plot(partial(_over_common, found, "step_random", "step_random"), caption)
    if found.own:
        levels = found.rows.group.levels
        blocks = [Block("beta", found.traits, levels[g], e) for g, e in found.own.items()]
        caption = "Each group's own least-squares gradient, with 95% intervals."
        drawn["gradients"] = Plot(
            partial(forest, {"Gradient β": blocks}, title=found.study.by), caption
        )
    if not one and found.varying and _mappable(found):
        others = ", with the other traits at the group's means" * (len(found.traits) > 2)
        caption = f"Each group's fitness surface, shrunk towards the common one{others}."
        drawn["surfaces"] = Plot(
            partial(_surfaces, found), f"{caption} It is drawn only where there are individuals."
        )
    caption = "Cross-validated error in predicting fitness, against that of one pooled curve."
    drawn["error"] = Plot(partial(_error, found), caption + " On the right, along the trait." * one)
    if found.trends:
        caption = "Each group's own least-squares gradient ± SE, against its environment."
        drawn["environment"] = Plot(partial(_environment, found), caption)
    return drawn


def _curve(found: Findings, model: str, group: int | None = None) -> Floats:
    """The trait over a group's range, fitness there, and any band."""
    x = found.rows.plan.x[0]
    x = x if group is None else x[found.rows.group.codes == group]
    x = np.linspace(x.min(), x.max(), 300)
    return np.vstack([x, found.fits[model].curve(found.rows.plan.columns(model, x), group)])


def _name(panel: Axes, found: Findings) -> None:
    panel.set(xlabel=shortened(found.traits[0], 36), ylabel=_label(found))


def _label(found: Findings) -> str:
    return fitness_label(found.study.request.fitness[0], found.rows.family)


def _observed(panel: Axes, x: Floats, W: Floats) -> None:
    middle, mean, error = class_means(x, W)
    panel.errorbar(middle, mean, error, fmt="o", color=INK, ms=2.6, lw=0.7, zorder=4)


def _over_common(found: Findings, own: str, common: str) -> Figure:
    figure, (panel,) = panels(1, height=2.9)
    levels, key = found.rows.group.levels, []
    few = len(levels) <= len(_DASHES) * len(COLOURS)
    for g, name in enumerate(levels):
        colour, dashes = (COLOURS[g % 6], _DASHES[g // 6]) if few else (COLOURS[0], "-")
        x, curve = _curve(found, own, g)[:2]
        key.append(
            (name, panel.plot(x, curve, dashes, color=colour, alpha=0.55 + 0.45 * few, lw=0.9)[0])
        )
    (shared,) = panel.plot(*_curve(found, common), color=INK, lw=2)
    for low, high in found.ranges * (own != common):
        panel.axvspan(low, high, color="#eceef0", linewidth=0, zorder=0)
    legend(figure, [*(key if few else [(f"each {found.study.by}", key[0][1])]), ("common", shared)])
    _name(panel, found)
    return figure


def _largest(found: Findings, groups: Iterable[int]) -> list[int]:
    sizes = np.bincount(found.rows.group.codes)
    return sorted(sorted(groups, key=lambda g: -sizes[g])[:MOST_PANELS])


def _say_if_fewer(figure: Figure, shown: int, groups: int) -> None:
    if shown < groups:
        figure.suptitle(f"The {shown} largest of {groups:,} groups", x=0.01, ha="left", size=8)


def _mappable(found: Findings) -> list[int]:
    x, codes = found.rows.plan.x[:2], found.rows.group.codes
    enough = np.flatnonzero(np.bincount(codes) >= _FEWEST_MAPPED).tolist()
    return _largest(found, (g for g in enough if np.ptp(x[:, codes == g], axis=1).all()))


def _fitness_at(found: Findings, g: int, pair: Floats) -> Floats:
    """At these values of the first two traits, with the others at the group's means."""
    plan = found.rows.plan
    x = np.tile(plan.x[:, found.rows.group.codes == g].mean(axis=1), (pair.shape[1], 1))
    x[:, :2] = pair.T
    z = (x - plan.x.mean(axis=1)) / plan.x.std(axis=1, ddof=1)
    return np.asarray(found.fits[plan.varying].curve(plan.shape.columns(z.T), g, band=False)[0])


def _surfaces(found: Findings) -> Figure:
    rows, plan, shown = found.rows, found.rows.plan, _mappable(found)
    maps: dict[str | None, Map] = {
        rows.group.levels[g]: Map.around(
            plan.x[:2, rows.group.codes == g], partial(_fitness_at, found, g)
        )
        for g in shown
    }
    figure, axes = draw_maps(maps, found.traits[:2], _label(found))
    marks: dict[str, Line2D] = {}
    for g, panel in zip(shown, axes, strict=True):
        own = rows.group.codes == g
        marks |= draw_individuals(panel, plan.x[:2, own].T, rows.W[own], rows.family)
    if len(shown) == len(rows.group.levels):
        key_to(figure, marks)
    _say_if_fewer(figure, len(shown), len(rows.group.levels))
    return figure


def _groups(found: Findings) -> Figure:
    x, group, W = found.rows.plan.x[0], found.rows.group, found.rows.W
    shown = _largest(found, range(len(group.levels)))
    across = 3 if len(shown) < 7 else 4
    figure, axes = panels(
        len(shown), across=across, height=1.5 if len(shown) > 3 else 2.2, share_y=True
    )
    _say_if_fewer(figure, len(shown), len(group.levels))
    for g, panel in zip(shown, axes, strict=True):
        own, (along, curve, *band) = group.codes == g, _curve(found, "spline_random", g)
        panel.plot(*_curve(found, "spline_level", g)[:2], color=FAINT, lw=1)
        panel.plot(along, curve, color=COLOURS[0])
        _observed(panel, x[own], W[own])
        if band:
            # Where the data run out a band can have no end, and would flatten the rest.
            low, high = np.minimum(band, 1.5 * max(curve.max(), class_means(x, W)[1].max()))
            panel.fill_between(along, low, high, color=COLOURS[0], alpha=0.2, linewidth=0)
        panel.set_title(f"{shortened(group.levels[g], 20)} (n = {own.sum():,})", size=7.5)
        panel.set_xlim(x.min() - 0.03 * np.ptp(x), x.max() + 0.03 * np.ptp(x))
        panel.locator_params(nbins=4)
    figure.supxlabel(shortened(found.traits[0]))
    figure.supylabel(_label(found))
    return figure


def _pooled(found: Findings) -> Figure:
    figure, (panel,) = panels(1, height=2.9)
    names = [name for name in ("quadratic", "spline_fixed", "step_fixed") if name in found.fits]
    key = [(_STYLES[name][0], _line(panel, name, *_curve(found, name))) for name in names]
    _observed(panel, found.rows.plan.x[0], found.rows.W)
    legend(figure, [*key])
    _name(panel, found)
    return figure


def _line(panel: Axes, name: str, x: Floats, y: Floats) -> Line2D:
    return panel.plot(x, y, color=_STYLES[name][1], linestyle=_STYLES[name][2], lw=1.2)[0]


def _error(found: Findings) -> Figure:
    total, pooled = found.validation.total(), found.rows.plan.pooled
    figure, (overall, *along) = panels(
        1 + (len(found.traits) == 1), height=1.1 + 0.35 * (len(total) - 1)
    )
    change = 100 * (total.drop(pooled) / total[pooled] - 1)
    names, colours, _ = zip(*(_STYLES[name] for name in change.index), strict=True)
    overall.barh(names, change, 0.6, color=colours)
    overall.axvline(0, color=INK, linewidth=0.8)
    overall.invert_yaxis()
    overall.set_xlabel("Change in error (%)")
    for panel in along:
        local = found.validation.local(found.rows.plan.x[0]).groupby(level=0).mean()
        for name in local:
            own = 100 * (local[name] - local[pooled]) / local[pooled].mean()
            _line(panel, str(name), local.index.to_numpy(), own.to_numpy())
        panel.set(xlabel=shortened(found.traits[0], 36), ylabel="Local change (% of mean error)")
    return figure


def _environment(found: Findings) -> Figure:
    assert found.environment
    figure, axes = panels(len(found.traits), height=2.6)
    x = found.environment.values[list(found.own)]
    for j, panel in enumerate(axes):
        y, error = np.array([(e.value[j], e.std_error[j]) for e in found.own.values()]).T
        panel.errorbar(x, y, error, fmt="o", color=COLOURS[0], lw=0.8)
        weights = np.isfinite(x) / (error**2 + found.variance_of_beta[j].value)
        centre = (
            float(np.average(np.nan_to_num(x), weights=weights)),
            float(np.average(y, weights=weights)),
        )
        panel.axline(centre, slope=float(found.trends[j].value[0]), color=INK, linewidth=1)
        panel.set(
            xlabel=shortened(found.environment.name, 32),
            ylabel=f"β for {shortened(found.traits[j], 24)}",
        )
    return figure
