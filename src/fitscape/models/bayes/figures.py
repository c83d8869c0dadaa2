"""The figures of a posterior."""

import textwrap
from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, INK, MOST_PANELS, panels, say_if_cut, shortened
from fitscape.models.bayes.posterior import Key, Posterior, label
from fitscape.models.figures import parameter_plots, thinned

_MOST_POINTS = 500
_BINS = 40


def plots(posterior: Posterior) -> Mapping[str, Plot]:
    response = shortened(posterior.fit.model.response, 30)
    densities = Plot(
        partial(_densities, posterior),
        "Posterior densities. The point is the mean, and the bar the 95% highest-density interval.",
    )
    traces = Plot(
        partial(_traces, posterior),
        "Each chain's draws in order, a colour for each. Chains that have mixed overlap, with no "
        "drift and no long flat stretch.",
    )
    if posterior.shortfall > 1:
        return {"traces": traces, "densities": densities}
    shared = parameter_plots(posterior.blocks(), posterior.effects, response)
    if posterior.fit.model.groupings:
        shared["effects"] = shared["modes"]
    shared.pop("modes", None)
    return {"densities": densities, "traces": traces} | {
        kind: Plot(plot.draw, _of_posterior(plot.caption)) for kind, plot in shared.items()
    }


def _of_posterior(caption: str) -> str:
    caption = caption.replace("predicted effect ± 2 SE", "posterior mean ± 2 SD")
    return caption.replace("with 95% intervals", "as posterior means with 95% HPD intervals")


def _panels(posterior: Posterior) -> tuple[Figure, dict[Key, Axes]]:
    """Variances come first, and before them whatever has not mixed."""
    summaries = posterior.summaries
    keys = [key for key, s in summaries.items() if not np.isnan(s.mean)]
    keys.sort(key=lambda key: (summaries[key].shortfall <= 1, key[0] == "coefficient"))
    figure, axes = panels(min(len(keys), MOST_PANELS), height=1.45)
    say_if_cut(figure, len(keys))
    if posterior.shortfall > 1:
        figure.suptitle("The chains have not mixed", x=0.01, ha="left", color=COLOURS[1])
    for key, panel in zip(keys, axes, strict=False):
        panel.set_title(textwrap.fill(shortened(label(key), 60), 34), size=8)
        panel.locator_params(nbins=4)
    return figure, dict(zip(keys, axes, strict=False))


def _traces(posterior: Posterior) -> Figure:
    figure, axes = _panels(posterior)
    shown = thinned(posterior.chains.length, _MOST_POINTS)
    for key, panel in axes.items():
        for c, chain in enumerate(posterior.draws[key]):
            panel.plot(shown + 1, chain[shown], color=COLOURS[c % len(COLOURS)], lw=0.4, alpha=0.7)
    figure.supxlabel("Draw")
    return figure


def _densities(posterior: Posterior) -> Figure:
    figure, axes = _panels(posterior)
    for key, panel in axes.items():
        draws, s = posterior.draws[key].ravel(), posterior.summaries[key]
        # Bins, since a kernel would smear a variance's pile at zero; and not the farthest tails.
        reach = (s.upper - s.lower) / 2
        ends = max(draws.min(), s.lower - reach), min(draws.max(), s.upper + reach)
        counts, edges = np.histogram(draws, _BINS, ends)
        panel.stairs(counts / len(draws) / np.diff(edges), edges, fill=True, color=COLOURS[5])
        panel.plot([s.lower, s.upper], [0, 0], color=INK, lw=2.2, clip_on=False, zorder=3)
        panel.plot(s.mean, 0, "o", color=INK, mfc="white", clip_on=False, zorder=4)
        panel.set_yticks([])
        panel.spines["left"].set_visible(False)
    figure.supylabel("Posterior density")
    return figure
