"""The figures of an aster fit."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from fitscape._arrays import Floats
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, FAINT, INK, legend, panels, shortened
from fitscape.engine.estimates import Estimates
from fitscape.engine.lives.profile import DROP
from fitscape.models.aster.parameters import Parameters
from fitscape.models.figures import class_means, parameter_plots, residual_cloud
from fitscape.models.life.graph import graph
from fitscape.tables.errors import FitscapeError

_MOST_PANELS = 12
_OBSERVED: dict[str, Any] = {"marker": "x", "color": "#777777", "ms": 3.5, "mew": 0.8, "ls": "none"}


def plots(parameters: Parameters) -> dict[str, Plot]:
    found, random = {}, parameters.fit.best.random
    if parameters.by_level or parameters.profiles.numbers:
        caption = (
            "Expected lifetime fitness with 95% intervals, with other numbers at their means and "
            f"other factors as they occur{', and random effects at zero' * bool(random)}. Grey "
            "marks are observed means, which are not adjusted."
        )
        found["fitness"] = Plot(partial(_fitness, parameters), caption)
    caption = "The life history. Each stage is a sum of draws, one for each unit of the one before."
    found["graph"] = Plot(partial(graph, parameters.life), caption)
    modes = random.effects.table if random else None
    found |= parameter_plots(parameters.blocks, modes, "the canonical scale")
    if parameters.fit.profile:
        caption = "The profile likelihood. It is above the dashed line within the 95% interval."
        found["profile"] = Plot(partial(_profiles, parameters), caption)
    if np.isfinite(parameters.pearson).any():
        caption = (
            "Pearson residuals of the rows that reached each stage. Large points are the mean ± SD "
            "of equal-sized classes, and should be 0 ± 1."
        )
        found["residuals"] = Plot(partial(_residuals, parameters), caption)
    return found


def _fitness(parameters: Parameters) -> Figure:
    profiles, lives = parameters.profiles, parameters.fit.structure.lives
    names = [*profiles.numbers, *parameters.by_level][:_MOST_PANELS]
    figure, axes = panels(len(names), height=2.4)
    W = lives.total()
    for panel, name in zip(axes, names, strict=True):
        if name in profiles.numbers:
            with suppress(FitscapeError):
                _curve(panel, *profiles.along(name), profiles.numbers[name], W)
        else:
            labels, e = profiles.factors[name], parameters.by_level[name]
            at = np.arange(len(labels.levels))
            observed = np.bincount(labels.codes % len(at), W) / np.bincount(labels.codes % len(at))
            panel.plot(at + 0.2, observed, **_OBSERVED)
            panel.vlines(at, e.lower, e.upper, color=COLOURS[0], linewidth=1.1)
            panel.plot(at, e.value, "o", color=COLOURS[0], clip_on=False)
            long = sum(map(len, labels.levels)) + len(at) > 24
            panel.set_xticks(
                at, [shortened(level, 14) for level in labels.levels], rotation=90 * long
            )
            panel.tick_params(axis="x", labelsize=8 if len(at) < 15 else 5)
            panel.set_xlim(-0.6, len(at) - 0.4)
        panel.set_xlabel(shortened(name, 32))
        if W.min() >= 0:
            panel.set_ylim(bottom=0)
    key = [Line2D([], [], color=COLOURS[0]), Line2D([], [], **_OBSERVED)]
    legend(figure, list(zip(("expected, other things equal", "observed mean"), key, strict=True)))
    what = parameters.life.fitness
    figure.supylabel("Lifetime fitness" + f" ({what})" * (len(what) < 16))
    return figure


def _curve(panel: Axes, grid: Floats, e: Estimates, x: Floats, W: Floats) -> None:
    observed = class_means(x, W)[:2].T
    panel.plot(*observed.T, **_OBSERVED, zorder=3)
    panel.fill_between(grid, e.lower, e.upper, color=COLOURS[0], alpha=0.2, linewidth=0)
    panel.plot(grid, e.value, color=COLOURS[0])
    # Near a pole the band has no end, and would flatten the rest.
    top = 1.6 * max(observed[:, 1].max(), min(np.nan_to_num(e.value).max(), W.max()))
    if 0 < top < panel.get_ylim()[1]:
        panel.set_ylim(top=top)


def _profiles(parameters: Parameters) -> Figure:
    profile, life = parameters.fit.profile, parameters.life
    assert profile
    stages = parameters.fit.pooled.estimated[:_MOST_PANELS]
    figure, axes = panels(len(stages), share_y=True)
    for k, (panel, j) in enumerate(zip(axes, stages, strict=False)):
        best, points = profile.x[k], [(profile.x[k], 0.0)]
        with np.errstate(divide="ignore"):
            ends = np.log([parameters.spreads.lower[k], parameters.spreads.upper[k]])
        for end, sign in zip(ends, (-1, 1), strict=True):
            far = best + 1.6 * (end - best) if np.isfinite(end) else best + 4 * sign
            if profile.on_edge[k] and np.isfinite(end):
                far = end + sign
            reached = profile
            with suppress(FitscapeError):
                for x in np.linspace(best, np.clip(far, *profile.bounds[:, k]), 13)[1:]:
                    reached = reached.along(k, x)
                    points.append((x, reached.fit.loglik - profile.fit.loglik))
        x, fall = np.array(sorted(points)).T
        panel.plot(np.exp(x), fall, color=COLOURS[0])
        panel.plot(np.exp(best), 0, "o", color=INK)
        panel.axhline(-DROP, color=FAINT, linewidth=0.8, linestyle="--")
        if np.ptp(x) > 2:
            panel.set_xscale("log")
            panel.xaxis.set_major_locator(LogLocator(subs=(1,) if np.ptp(x) > 5 else (1, 3)))
            panel.xaxis.set_major_formatter("{x:g}")
            panel.xaxis.set_minor_formatter(NullFormatter())
        panel.set_ylim(-6, 0.5)
        what = "Size" if life.stages[j].spread == "size" else "SD"
        panel.set_xlabel(f"{what} of {shortened(life.names[j], 24)}")
    figure.supylabel("Log-likelihood, from its maximum")
    return figure


def _residuals(parameters: Parameters) -> Figure:
    fit, life, pearson = parameters.fit, parameters.life, parameters.pearson
    stages = [j for j in range(len(pearson)) if np.isfinite(pearson[j]).any()]
    stages = sorted(sorted(stages, key=lambda j: life.stages[j].is_yes_or_no)[:_MOST_PANELS])
    figure, axes = panels(len(stages), height=2.1 if len(stages) > 3 else 2.5)
    for panel, j in zip(axes, stages, strict=True):
        fitted = fit.structure.lives.before(j) * fit.pooled.spread_out(fit.best.means.xi[j])
        residual_cloud(panel, fitted, pearson[j])
        panel.set_title(shortened(life.names[j], 30))
        panel.locator_params(axis="x", nbins=4)
    figure.supxlabel("Fitted mean, given the stage before")
    figure.supylabel("Pearson residual")
    return figure
