"""The figures of an analysis of heterogeneity."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fitscape._arrays import Floats, Ints
from fitscape.display.forest import forest
from fitscape.display.result import Plot
from fitscape.display.style import (
    COLOURS,
    FAINT,
    INK,
    MOST_PANELS,
    legend,
    panels,
    say_if_cut,
    shortened,
)
from fitscape.display.tidy import Block
from fitscape.models.figures import class_means, thinned
from fitscape.selection.families import fitness_label
from fitscape.selection.heterogeneity.findings import Findings

_OBSERVED = "Points are the mean ± SE of equal-sized classes."
_STYLES = {
    "quadratic": (COLOURS[2], ":"),
    "spline_fixed": (INK, "-"),
    "spline_level": (COLOURS[2], "-"),
    "spline_random": (COLOURS[0], "-"),
    "step_fixed": (FAINT, "--"),
    "step_random": (COLOURS[1], "--"),
}


def plots(found: Findings) -> dict[str, Plot]:
    drawn, one = {}, len(found.traits) == 1
    if one and found.varying:
        caption = "Each group's fitness function, over its own range, and the pooled one (black)."
        caption += " Shading marks where they differ beyond their level." * bool(found.ranges)
        drawn["curves"] = Plot(partial(_over_pooled, found, "spline"), caption)
        caption = f"Each group's curve (blue), and the pooled one at its level (grey). {_OBSERVED}"
        drawn["groups"] = Plot(partial(_groups, found), caption)
    if one:
        drawn["pooled"] = Plot(
            partial(_pooled, found), f"Curves for all groups together. {_OBSERVED}"
        )
    if "step_random" in found.fits and "step_fixed" in found.fits:
        caption = "Each group's step function, and the pooled one (black)."
        drawn["steps"] = Plot(partial(_over_pooled, found, "step"), caption)
    if found.shrunken:
        levels, k = found.rows.group.levels, len(found.traits)
        blocks = [
            Block("beta", found.traits, name, e.part(slice(1, 1 + k)))
            for name, e in zip(levels, found.shrunken, strict=True)
        ]
        caption = (
            "Each group's directional gradient, shrunk towards the others, with 95% intervals."
        )
        drawn["gradients"] = Plot(
            partial(forest, {"Gradient β": blocks}, title=found.study.by), caption
        )
    caption = "Cross-validated error in predicting fitness, against that of one pooled curve."
    drawn["error"] = Plot(partial(_error, found), caption + " On the right, along the trait." * one)
    if found.trends:
        caption = "Each group's own least-squares gradient ± SE, against its environment."
        drawn["environment"] = Plot(partial(_environment, found), caption)
    return drawn


def _along(found: Findings, among: Floats | None = None) -> Ints:
    """Rows spread over the trait's values, or over the range of some of them."""
    values, first = np.unique(found.rows.plan.x[0], return_index=True)
    if among is not None:
        first = first[(values >= among.min()) & (values <= among.max())]
    ends = np.concatenate([first[:30], first[thinned(len(first), 400)], first[-30:]])
    return np.asarray(first[np.isin(first, ends)])


def _name(panel: Axes, found: Findings) -> None:
    panel.set(xlabel=shortened(found.traits[0], 36), ylabel=_label(found))


def _label(found: Findings) -> str:
    return fitness_label(found.study.request.fitness[0], found.rows.family)


def _observed(panel: Axes, x: Floats, W: Floats) -> None:
    middle, mean, error = class_means(x, W)
    panel.errorbar(middle, mean, error, fmt="o", color=INK, ms=2.6, lw=0.7, zorder=4)


def _over_pooled(found: Findings, kind: str) -> Figure:
    figure, (panel,) = panels(1, height=2.9)
    x, group = found.rows.plan.x[0], found.rows.group
    few, key = len(group.levels) <= len(COLOURS), []
    for g, name in enumerate(group.levels):
        rows = _along(found, x[group.codes == g])
        colour, alpha = (COLOURS[g], 1) if few else (COLOURS[0], 0.55)
        curve = found.fits[f"{kind}_random"].curve(rows, g)
        key.append((name, panel.plot(x[rows], curve, color=colour, alpha=alpha, lw=0.9)[0]))
    rows = _along(found)
    (pooled,) = panel.plot(x[rows], found.fits[f"{kind}_fixed"].curve(rows), color=INK, lw=2)
    for low, high in found.ranges * (kind == "spline"):
        panel.axvspan(low, high, color="#eceef0", linewidth=0, zorder=0)
    key = key if few else [(f"each {found.study.by}", key[0][1])]
    legend(figure, [*key, ("pooled", pooled)])
    _name(panel, found)
    return figure


def _groups(found: Findings) -> Figure:
    x, group, W = found.rows.plan.x[0], found.rows.group, found.rows.W
    count = min(len(group.levels), MOST_PANELS)
    figure, axes = panels(
        count,
        across=3 if count < 7 else 4 if count < 17 else 5,
        height=1.5 if count > 3 else 2.2,
        share_y=True,
    )
    say_if_cut(figure, len(group.levels))
    for g, panel in enumerate(axes):
        own = group.codes == g
        rows = _along(found, x[own])
        panel.plot(x[rows], found.fits["spline_level"].curve(rows, g), color=FAINT, lw=1)
        panel.plot(x[rows], found.fits["spline_random"].curve(rows, g), color=COLOURS[0])
        _observed(panel, x[own], W[own])
        panel.set_title(f"{shortened(group.levels[g], 14)} (n = {own.sum():,})", size=8)
        panel.set_xlim(x.min() - 0.03 * np.ptp(x), x.max() + 0.03 * np.ptp(x))
        panel.locator_params(nbins=4)
    figure.supxlabel(shortened(found.traits[0]))
    figure.supylabel(_label(found))
    return figure


def _pooled(found: Findings) -> Figure:
    figure, (panel,) = panels(1, height=2.9)
    x, rows = found.rows.plan.x[0], _along(found)
    names = [name for name in ("quadratic", "spline_fixed", "step_fixed") if name in found.fits]
    key = [(name, _line(panel, name, x[rows], found.fits[name].curve(rows))) for name in names]
    _observed(panel, x, found.rows.W)
    legend(figure, [*key])
    _name(panel, found)
    return figure


def _line(panel: Axes, name: str, x: Floats, y: Floats) -> Line2D:
    return panel.plot(x, y, color=_STYLES[name][0], linestyle=_STYLES[name][1], lw=1.2)[0]


def _error(found: Findings) -> Figure:
    total, pooled = found.validation.total(), found.rows.plan.pooled
    figure, (overall, *along) = panels(1 + (len(found.traits) == 1), height=2.5)
    colours = [_STYLES.get(name, (COLOURS[0],))[0] for name in total.index]
    overall.barh(list(total.index), 100 * (total / total[pooled] - 1), 0.6, color=colours)
    overall.axvline(0, color=INK, linewidth=0.8)
    overall.invert_yaxis()
    overall.set_xlabel("Change in error (%)")
    for panel in along:
        local = found.validation.local(found.rows.plan.x[0])
        for name in local:
            change = 100 * (local[name] - local[pooled]) / local[pooled].mean()
            _line(panel, str(name), local.index.to_numpy(), change.to_numpy())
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
