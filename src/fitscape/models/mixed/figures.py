"""The figures of a mixed fit."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from fitscape._arrays import Floats
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, FAINT, panels, shortened
from fitscape.models.figures import MOST_POINTS, parameter_plots, residual_cloud, thinned
from fitscape.models.mixed.account import SCALES
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters


def plots(parameters: Parameters, residuals: Callable[[], Floats]) -> Mapping[str, Plot]:
    fit, blocks = parameters.fit, parameters.blocks()
    response = shortened(fit.model.response, 30)
    unit = f"{SCALES[fit.model.family]} of {response}" if SCALES[fit.model.family] else response
    found = parameter_plots(blocks, fit.random.table if fit.model.groupings else None, unit)
    caption = (
        "Quantile residuals, which are normal with no trend or funnel if the model holds. Large "
        "points are the mean ± SD of equal-sized classes."
    )
    found["residuals"] = Plot(lambda: _residuals(fit, residuals(), unit), caption)
    return found


def _residuals(fit: Fit, residuals: Floats, unit: str) -> Figure:
    figure, (against, quantiles) = panels(2, height=2.6)
    # Shrunken effects rise with their own residuals, so including them would make a trend.
    eta = fit.model.offset + fit.fixed_part(fit.model.fixed.columns)
    residual_cloud(against, eta, residuals)
    against.set(xlabel=f"Fixed effects' prediction of {unit}", ylabel="Quantile residual")

    n, ranks = len(residuals), thinned(len(residuals), MOST_POINTS)
    tails = np.arange(min(n, 50))
    ranks = np.unique(np.concatenate([ranks, tails, n - 1 - tails]))
    quantiles.plot(
        ndtri((ranks + 0.5) / n), np.sort(residuals)[ranks], ".", color=COLOURS[0], mew=0, ms=4.5
    )
    # Residuals about predicted effects are a little narrower than the errors, hence this slope.
    quantiles.axline(
        (0, residuals.mean()), slope=residuals.std(), color=FAINT, linewidth=0.8, zorder=0
    )
    quantiles.set(xlabel="Normal quantile", ylabel="Quantile residual")
    return figure
