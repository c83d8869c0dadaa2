"""The figures of a selection experiment."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fitscape._arrays import Floats, Ints
from fitscape.display.result import Plot
from fitscape.display.style import COLOURS, FAINT, MARKERS, legend, panels, shortened
from fitscape.experiments.experiment import Experiment
from fitscape.experiments.fit import Fit

_MOST_NAMED = 12


def plots(fits: Mapping[str, Fit], projected: pd.DataFrame | None) -> dict[str, Plot]:
    """The last of the fits is the main one."""
    main = list(fits.values())[-1]
    drawn = {
        "fit": Plot(
            partial(_fitted, fits),
            "Each line's mean and phenotypic variance (points), with the model's expectations "
            "(solid) and its additive variance (dashed)."
            + " The curves are of the fit without drift, as in Le Rouzic et al. (2011)."
            * main.allows_drift,
        ),
        "residuals": Plot(
            partial(_residuals, main),
            "How far each mean is from its prediction, in standard errors"
            + ", given the line's earlier means" * (main.allows_drift or main.model.is_random)
            + ". About 19 in 20 should lie between the grey lines.",
        ),
    }
    if projected is not None:
        caption = "The means to come, with 95% bands, if selection goes on as it has lately."
        drawn["projection"] = Plot(partial(_projected, main, projected), caption)
    return drawn


def points(panel: Axes, i: int, x: Floats | Ints, y: Floats) -> Artist:
    style = {"color": COLOURS[i % 6], "marker": MARKERS[(i + i // 6) % 6], "ls": "none"}
    size = 4 if len(x) <= 15 else 2.8
    return panel.plot(x, y, ms=size, mew=0, alpha=0.8, **style)[0]  # type: ignore[arg-type]


def name_lines(figure: Figure, experiment: Experiment, marks: Sequence[Artist]) -> None:
    if 1 < len(marks) <= _MOST_NAMED:
        legend(figure, list(zip(experiment.lines, marks, strict=True)))


def _by_generation(panel: Axes, label: str) -> None:
    panel.set(xlabel="Generation", ylabel=label)
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _on_scale(fit: Fit) -> str:
    return f" ({fit.model.scale} scale)" * (fit.model.scale in ("log", "power", "logit"))


def _means(panel: Axes, fit: Fit) -> list[Artist]:
    experiment, scaled = fit.experiment, fit.scaled
    t, means = experiment.first + np.arange(experiment.seen.shape[1]), scaled.means
    trait = "" if experiment.trait == "the trait" else f" {shortened(experiment.trait, 24)}"
    _by_generation(panel, f"Mean{trait}{_on_scale(fit)}")
    return [points(panel, i, t[seen], means[i, seen]) for i, seen in enumerate(experiment.seen)]


def _fitted(fits: Mapping[str, Fit]) -> Figure:
    figure, axes = panels(2 * len(fits), across=2, height=2.5)
    for (title, fit), left, right in zip(fits.items(), axes[::2], axes[1::2], strict=True):
        experiment, scaled, marks = fit.experiment, fit.scaled, _means(left, fit)
        VP, VA, mu = fit.expected
        t = experiment.first + np.arange(mu.shape[1])
        for i, length in enumerate(experiment.lengths):
            style, own = {"color": COLOURS[i % 6], "lw": 1}, np.s_[i, :length]
            points(right, i, t, scaled.variances[i] * scaled.unit**2)
            for panel, values, dashes in ((left, mu, "-"), (right, VP, "-"), (right, VA, "--")):
                panel.plot(t[:length], values[own], dashes, **style)  # type: ignore[arg-type]
        _by_generation(right, f"Variance{_on_scale(fit)}")
        seen = np.nanmax(scaled.variances) * scaled.unit**2
        right.set_ylim(0, np.clip(1.05 * VP[experiment.seen].max(), 1.25 * seen, 3 * seen))
        left.set_title(title)
    name_lines(figure, experiment, marks)
    return figure


def _residuals(fit: Fit) -> Figure:
    figure, (panel,) = panels(1, height=2.6)
    experiment, z = fit.experiment, fit.basis.standardised
    t = experiment.first + np.arange(z.shape[1])
    for level in (-2, 2):
        panel.axhline(level, color=FAINT, linewidth=0.7)
    name_lines(figure, experiment, [points(panel, i, t, own) for i, own in enumerate(z)])
    _by_generation(panel, "Standardised residual")
    return figure


def _projected(fit: Fit, projected: pd.DataFrame) -> Figure:
    figure, (panel,) = panels(1, height=2.9)
    name_lines(figure, fit.experiment, _means(panel, fit))
    for i, (_, own) in enumerate(projected.groupby("line", sort=False)):
        t, colour = own["generation"], COLOURS[i % 6]
        panel.fill_between(t, own["lower"], own["upper"], color=colour, alpha=0.18, linewidth=0)
        panel.plot(t, own["mean"], color=colour, linewidth=1)
    # A band that runs away must not flatten the data.
    means, (low, high) = fit.scaled.means, panel.get_ylim()
    room = (np.nanmax(means) - np.nanmin(means) + fit.scaled.unit) * (
        3 + projected["generation"].nunique() / means.shape[1]
    )
    panel.set_ylim(max(low, np.nanmin(means) - room), min(high, np.nanmax(means) + room))
    return figure


def against_differentials(experiment: Experiment) -> Figure:
    figure, (panel,) = panels(1, height=2.7)
    summed, means = experiment.summed_differentials, experiment.on(None).means
    marks = [points(panel, i, summed[i], means[i]) for i in range(len(means))]
    for i, seen in enumerate(experiment.seen):
        if not experiment.controls[i] and np.ptp(x := summed[i, seen]):
            ends, line = (
                np.array([x.min(), x.max()]),
                np.polynomial.Polynomial.fit(x, means[i, seen], 1),
            )
            panel.plot(ends, line(ends), color=COLOURS[i % 6], linewidth=1)
    name_lines(figure, experiment, marks)
    panel.set(xlabel="Summed selection differentials", ylabel="Mean")
    return figure
