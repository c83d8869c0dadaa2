"""The figures of a gradient analysis."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from fitscape._arrays import Floats
from fitscape.display.forest import MOST_GROUPS, MOST_TERMS, forest
from fitscape.display.result import Plot
from fitscape.display.style import (
    COLOURS,
    FAINT,
    INK,
    MARKERS,
    TWO_COLUMNS,
    legend,
    panels,
    shortened,
)
from fitscape.display.tidy import Block
from fitscape.selection.gradients.selection import Components, Findings
from fitscape.selection.population import is_survival

_MOST_PANELS = 12
_MOST_GAMMA_TRAITS = 5
_MOST_POINTS = 1500


def plots(findings: Findings) -> Mapping[str, Plot]:
    study, p = findings.study, len(findings.study.request.traits)
    many = len(findings.groups) > len(COLOURS)
    cut = " Only the largest are drawn."
    beta = {f"Gradient β\n(relative fitness per {study.unit})": findings.blocks("beta")}
    if not many:
        beta = {f"Differential S\n({study.unit}s)": findings.blocks("differential"), **beta}
    caption = "Directional gradients (β)" if many else "Total (S) and direct (β) selection"
    caption += ", with 95% intervals."
    if p > (_MOST_PANELS if many else MOST_TERMS):
        caption += cut
    if len(findings.groups) >= MOST_GROUPS:
        caption += f" Only the first {MOST_GROUPS - 1} groups are drawn."
    found = {"gradients": Plot(partial(forest, beta, title=study.by), caption)}

    if components := findings.overall.components:
        what = "ridge" if components.shrinkage.kind == "ridge" else "number of components"
        caption = (
            f"How the {what} changes the gradients and the error in predicting fitness. The "
            "dashed line is the value used, and the open circle the smallest error."
        )
        found["path"] = Plot(partial(_path, findings, components), caption)

    blocks = [_times(b) for b in findings.blocks("gamma") if not many or b.group is None]
    caption = "Quadratic and correlational gradients (γ)"
    if p > _MOST_GAMMA_TRAITS and "gamma" in findings.overall.estimates:
        caption += " common to all groups" * bool(findings.groups) + ". Dots mark p < 0.05."
        found["gamma"] = Plot(partial(_gamma_map, findings), caption)
    elif blocks:
        gamma = {f"Gradient γ\n(relative fitness per {study.unit}²)": blocks}
        caption += " common to all groups" * many + ", with 95% intervals."
        caption += cut * (len(blocks[-1].terms) > MOST_TERMS)
        found["gamma"] = Plot(partial(forest, gamma, title=study.by), caption)

    caption = (
        "Fitness against each trait alone. Large points are means of equal-sized classes, ± SE; "
        "lines are simple regressions, so they show total selection."
    )
    caption += " Small points are jittered vertically." * is_survival(findings.overall.target.W)
    if findings.overall.target.n > _MOST_POINTS:
        caption += " They are a sample of the rows."
    caption += " Only the most selected traits are drawn." * (p > _MOST_PANELS)
    found["fitness"] = Plot(partial(_fitness, findings), caption)
    return found


def _times(block: Block) -> Block:
    """Write a:a as a², and a:b as a × b."""
    terms = []
    for term in block.terms:
        half = len(term) // 2
        square = term[:half] == term[half + 1 :]
        terms.append(f"{term[:half]}²" if square else term.replace(":", " × "))
    return Block(block.quantity, terms, block.group, block.estimates)


def _gamma_map(findings: Findings) -> Figure:
    selection, traits = findings.overall, findings.study.request.traits
    gamma, pairs, p = selection.estimates["gamma"], selection.pairs, len(traits)
    figure, (panel,) = panels(1)
    side = min(2.8 + 0.2 * p, TWO_COLUMNS)
    figure.set_size_inches(side, 0.82 * side)
    lower = np.where(np.tri(p, dtype=bool), pairs.matrix(gamma.value, p), np.nan)
    edges, reach = np.arange(p + 1) - 0.5, np.abs(gamma.value).max()
    cells = panel.pcolormesh(
        edges, edges, lower, cmap="RdBu_r", vmin=-1.3 * reach, vmax=1.3 * reach
    )
    clear = gamma.p_value < 0.05
    panel.plot(pairs.i[clear], pairs.j[clear], ".", color=INK, ms=4)
    names, size = [shortened(trait, 24) for trait in traits], min(8, 280 / p)
    panel.set_xticks(range(p), names, rotation=90, fontsize=size)
    panel.set_yticks(range(p), names, fontsize=size)
    panel.set(aspect="equal", ylim=(p - 0.5, -0.5))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    figure.colorbar(cells, shrink=0.7, label=f"γ (relative fitness per {findings.study.unit}²)")
    return figure


def _fitness(findings: Findings) -> Figure:
    study, target = findings.study, findings.overall.target
    traits = study.request.traits
    strength = np.abs(findings.overall.estimates["differential"].value) / target.z.std(axis=0)
    chosen = sorted(np.argsort(-strength)[:_MOST_PANELS])
    figure, axes = panels(len(chosen), height=2.1, share_y=True)

    # Too many groups for colours are drawn as one cloud, on the scale that they share.
    pooled = len(findings.groups) > len(COLOURS)
    series = [(name, part.target.x, part.target.W) for name, part in findings.groups.items()]
    if pooled or not series:
        series = [("", *((target.z, target.w) if pooled else (target.x, target.W)))]
    marks: dict[str, Artist] = {}
    for panel, j in zip(axes, chosen, strict=True):
        for g, (name, x, y) in enumerate(series):
            marks[name] = _scatter(panel, x[:, j], y, g, _MOST_POINTS // len(series))
        panel.set_xlabel(shortened(traits[j], 30) + f"\n({study.unit}s from the mean)" * pooled)
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if not pooled and is_survival(target.W):
        axes[0].set_ylim(-0.08, 1.08)
    fitness = shortened(study.request.fitness[0], 30)
    figure.supylabel(f"Relative fitness ({fitness})" if pooled else f"Fitness ({fitness})")
    if len(series) > 1:
        legend(figure, list(marks.items()), study.by)
    return figure


def _scatter(panel: Axes, x: Floats, y: Floats, series: int, most: int) -> Artist:
    colour, rng = COLOURS[series], np.random.default_rng(series)
    shown = rng.choice(len(x), min(len(x), most), replace=False)
    jitter = rng.uniform(-0.035, 0.035, len(shown)) * is_survival(y)
    alpha = float(np.clip(6 / np.sqrt(len(shown)), 0.18, 0.45))
    panel.plot(x[shown], y[shown] + jitter, ".", color=colour, alpha=alpha, ms=4, mew=0)
    ends = np.array([x.min(), x.max()])
    slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
    panel.plot(ends, y.mean() + slope * (ends - x.mean()), color=colour, scaley=False)

    classes = int(np.clip(len(x) // 15, 2, 8))
    # Tied values stay in one class, or the order of the rows would decide the picture.
    member = np.searchsorted(np.quantile(x, np.arange(1, classes) / classes), x)
    rows = [member == c for c in range(classes) if (member == c).sum() > 1]
    centres, means = np.array([[x[r].mean(), y[r].mean()] for r in rows]).reshape(-1, 2).T
    errors = np.array([y[r].std(ddof=1) / np.sqrt(r.sum()) for r in rows])
    panel.vlines(centres, means - errors, means + errors, color=colour, linewidth=0.9, zorder=3)
    return panel.plot(
        centres, means, MARKERS[series], color=colour, ms=5.5, mec="white", mew=0.6, zorder=4
    )[0]


def _path(findings: Findings, components: Components) -> Figure:
    path, ridge = components.path, components.shrinkage.kind == "ridge"
    leading = bool(components.axes.shape[1])
    figure, axes = panels(2 + leading, height=2.6)
    traits = findings.study.request.traits
    order = np.argsort(-np.abs(findings.overall.estimates["beta"].value))[:100]
    if len(order) > len(COLOURS):
        axes[0].plot(path.amounts, path.beta[:, order[len(COLOURS) :]], color="#d0d3d6", lw=0.6)
    dashes = ("-", "-", "-", "--", "--", "--")
    lines: list[tuple[str, Artist]] = [
        (traits[j], axes[0].plot(path.amounts, path.beta[:, j], color=colour, ls=dash)[0])
        for j, colour, dash in zip(order, COLOURS, dashes, strict=False)
    ]
    axes[0].axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axes[0].set_ylabel(f"Gradient β (per {findings.study.unit})")
    axes[1].plot(path.amounts, path.error, ".-", color=INK)
    axes[1].plot(path.amounts[path.best], path.error[path.best], "o", ms=8, mfc="none", mec=INK)
    axes[1].set_ylabel("Cross-validated squared error")
    if path.error.max() > 3 * path.error[0] > 0:
        axes[1].set_ylim(0.9 * path.error.min(), 3 * path.error[0])
    if leading:
        axes[2].plot(path.amounts, path.variance_kept, ".-", color=INK)
        axes[2].set(ylabel="Variance of traits kept", ylim=(0, 1.02))
        axes[2].yaxis.set_major_formatter(PercentFormatter(1))
    for panel in axes:
        panel.axvline(components.shrinkage.amount, color=FAINT, ls="--", linewidth=0.9, zorder=0)
        panel.set_xlabel("Ridge" if ridge else "Components")
        if ridge:
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            panel.xaxis.set_minor_formatter(NullFormatter())
        else:
            panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    legend(figure, lines)
    return figure
