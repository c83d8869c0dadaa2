"""Histograms of replicates."""

import numpy as np
from matplotlib.figure import Figure

from fitscape._arrays import Floats
from fitscape.display.style import COLOURS, INK, panels, shortened
from fitscape.display.tidy import Block

_MOST_PANELS = 12


def histograms(block: Block, draws: Floats) -> Figure:
    figure, axes = panels(min(len(block.terms), _MOST_PANELS), height=1.9)
    for panel, term, values, row in zip(axes, block.terms, draws.T, block.figures(), strict=False):
        finite = values[np.isfinite(values)]
        # What differs only by rounding is one value, which NumPy cannot cut into bins.
        if np.allclose(finite, finite[:1], rtol=1e-12, atol=0):
            finite = np.repeat(finite[:1], len(finite))
        panel.hist(finite, bins=30, color=COLOURS[5])
        for place, dashes in zip(row[[0, 2, 3]], ("-", "--", "--"), strict=True):
            if np.isfinite(place):
                panel.axvline(place, color=INK, linestyle=dashes, linewidth=0.9)
        panel.set_xlabel(shortened(term, 32))
        panel.locator_params(axis="x", nbins=4)
    figure.supylabel("Replicates")
    return figure
