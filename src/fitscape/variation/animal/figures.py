"""The figures of an animal model."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from fitscape.display.forest import forest
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, INK, legend, panels, shortened
from fitscape.display.tidy import Block
from fitscape.variation.animal.genetics import Genetics


def plots(genetics: Genetics) -> dict[str, Plot]:
    caption = "Each part's share of the variance. Lines are 95% intervals of the heritability."
    caption += " For a trait with two values, it is the liability's." * bool(genetics.liabilities)
    drawn = {"components": Plot(partial(_components, genetics), caption)}
    if "genetic_correlation" in genetics.blocks:
        caption = "Genetic and phenotypic correlations, with 95% intervals."
        drawn["correlations"] = Plot(partial(_correlations, genetics), caption)
    return drawn


def _components(genetics: Genetics) -> Figure:
    traits, names = genetics.traits, genetics.fit.names
    figure, (panel,) = panels(1, height=1.0 + 0.36 * len(traits))
    variances = genetics.blocks["variance"].estimates.value.reshape(len(names), -1)
    shares, rows = variances / variances.sum(axis=0), np.arange(len(traits))
    for k, liability in genetics.liabilities.items():
        shares[:, k] = liability.shares + 0 * shares[:, k]  # what is unknown stays so
    colours = [COLOURS[(k + 5) % len(COLOURS)] for k in range(len(names) - 1)] + ["#d9dcdf"]
    key = [
        (name, panel.barh(rows, own, 0.62, end - own, color=colour)[0])
        for name, own, end, colour in zip(names, shares, shares.cumsum(0), colours, strict=True)
    ]
    h2 = genetics.blocks["heritability"].estimates
    panel.hlines(rows, h2.lower, h2.upper, color=INK, linewidth=1)
    panel.plot(h2.value, rows, "o", color=INK)
    panel.set_yticks(rows, [shortened(trait, 24) for trait in traits])
    panel.set(xlabel="Share of variance", xlim=(0, 1), ylim=(len(traits) - 0.5, -0.5))
    legend(figure, [*key])
    return figure


def _correlations(genetics: Genetics) -> Figure:
    blocks = [genetics.blocks[f"{kind}_correlation"] for kind in ("genetic", "phenotypic")]
    named = [Block(b.quantity, b.terms, b.quantity.split("_")[0], b.estimates) for b in blocks]
    figure = forest({"Correlation": named})
    figure.axes[0].set_xlim(-1.03, 1.03)
    return figure
