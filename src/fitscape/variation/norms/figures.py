"""The figures of an analysis of reaction norms."""

from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fitscape.display.forest import forest
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, FAINT, INK, legend, panels, shortened
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.models.figures import thinned
from fitscape.variation.norms.findings import Findings
from fitscape.variation.norms.records import means_by

_MOST_LINES = 300


def plots(found: Findings) -> dict[str, Plot]:
    some = f" of {_MOST_LINES} individuals" * (found.records.repeated > _MOST_LINES)
    table = found.sensitivity[["slope_variance", "std_error", "lower", "upper", "p_value"]]
    names = [str(k).replace("_", " ") + " (verdict)" * (k == found.verdict) for k in table.index]
    block = Block("", names, None, Estimates(*table.to_numpy(float).T))
    drawn = {
        "norms": Plot(
            partial(_norms, found),
            f"Predicted reaction norms{some}, each over its own environments, and their mean "
            "(black). Points are the environments' means. The norms are shrunk towards the mean.",
        ),
        "variance": Plot(
            partial(_raw, found),
            "The raw variance of the trait in each environment. Larger points have more records.",
        ),
        "sensitivity": Plot(
            partial(forest, {"Variance of slopes": [block]}),
            "The variance of slopes under each residual structure, with 95% intervals.",
        ),
    }
    if all(np.isfinite(e.value).all() for e in found.shares.values()):
        caption = f"The parts of the variance, and {' and '.join(found.shares)} with 95% intervals."
        drawn["components"] = Plot(partial(_components, found), caption)
    return drawn


def _norms(found: Findings) -> Figure:
    figure, (panel,) = panels(1, height=2.9)
    records, who = found.records, found.records.individual.codes
    fit = found.pairs[found.verdict].slopes
    X, along = fit.model.fixed.columns, records.within if found.within else records.x
    own = slice(1, 2 + found.within)
    level = (fit.beta @ X - fit.beta[own] @ X[own]).mean()
    a, b = fit.random.modes[0]
    expected = level + fit.beta[own] @ X[own] + a[who] + b[who] * along
    order = np.lexsort((records.x, who))
    last = np.cumsum(np.bincount(who)) - 1
    ends = order[np.column_stack([last + 1 - np.bincount(who), last])]
    ends = ends[np.diff(records.x[ends])[:, 0] > 0]
    ends = ends[thinned(len(ends), _MOST_LINES)]
    lines = np.stack([records.x[ends], expected[ends]], axis=2)
    alpha = float(np.clip(5 / np.sqrt(len(ends)), 0.25, 0.8))
    own_lines = panel.add_collection(
        LineCollection(list(lines), colors=COLOURS[0], alpha=alpha, lw=0.6)
    )
    x = np.array([records.x.min(), records.x.max()])
    middle = level + fit.beta[own] @ X[own].mean(axis=1)
    (mean,) = panel.plot(x, middle + fit.beta[1] * (x - records.x.mean()), color=INK, linewidth=2)
    means = means_by(records.environment, records.y)
    (dots,) = panel.plot(records.values, means, "o", ms=3.2, mfc="white", mec=INK, mew=0.7)
    legend(figure, [("individual", own_lines), ("mean", mean), ("observed", dots)])
    panel.set(xlabel=shortened(found.x_name), ylabel=shortened(records.columns.trait))
    return figure


def _raw(found: Findings) -> Figure:
    figure, (panel,) = panels(1, height=2.6)
    x, variances, sizes = found.raw
    areas = 6 + 34 * sizes / sizes.max(initial=1)
    panel.scatter(x, variances, areas, color=COLOURS[0], alpha=0.75, linewidths=0)
    if found.raw_trend:
        ends, slope = np.array([x.min(), x.max()]), found.raw_trend.value[0]
        level = np.average(variances - slope * x, weights=sizes)
        panel.plot(ends, level + slope * ends, color=INK, linewidth=1)
    trait = shortened(found.records.columns.trait, 28)
    panel.set(xlabel=shortened(found.x_name), ylabel=f"Variance of {trait}")
    panel.set_ylim(0, 1.08 * variances.max(initial=1e-12))
    return figure


def _components(found: Findings) -> Figure:
    figure, (left, *rest) = panels(1 + len(found.shares), height=2.5)
    x, parts = found.gradient.x, found.parts
    key = [
        (name, left.plot(x, parts[name], color=colour)[0])
        for name, colour in zip(list(parts)[:-2], COLOURS[::2], strict=False)
    ]
    key.append(("residual", left.plot(x, parts["residual"], "s", color=COLOURS[1], ms=3)[0]))
    if others := [g.name for g in found.best.model.groupings[1:] if not g.related]:
        key.append((" + ".join(others), left.plot(x, parts["other"], "--", color=FAINT)[0]))
    left.set(xlabel=shortened(found.x_name), ylabel="Variance", ylim=(0, None))
    for panel, (name, e) in zip(rest, found.shares.items(), strict=True):
        panel.vlines(x, e.lower, e.upper, color=INK, linewidth=0.7)
        panel.plot(x, e.value, "o", color=INK, ms=3)
        panel.set(xlabel=shortened(found.x_name), ylabel=name.capitalize(), ylim=(0, 1))
    legend(figure, [*key])
    return figure
