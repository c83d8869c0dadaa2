"""What a reader must know of a model of a selection experiment."""

import numpy as np

from fitscape.display.account import figure
from fitscape.engine.estimates import Z95
from fitscape.engine.response import recursion as r
from fitscape.engine.response.series import N
from fitscape.experiments.fit import Fit
from fitscape.tables.wording import listed


def troubles(fit: Fit) -> list[str]:
    """Of the peak: its bounds, kinks, ridges and rivals."""
    curvature, notes = fit.curvature, []
    for status, words in (
        ("bound", "On a bound, and so with no standard error: {}."),
        (
            "kink",
            "On a kink, at one of the predicted means, and so with no standard error: {}.",
        ),
        (
            "ridge",
            "On a ridge, where very different values fit as well, and so not estimated: {}. "
            "Fix one of them, or use a simpler model.",
        ),
    ):
        # The findings quote the fit with drift, in which the parameter may be well inside.
        names = [
            fit.model.names[j] + " (without drift)" * (fit.basis.curvature.status.get(j) != status)
            for j in fit.free
            if curvature.status.get(j) == status
        ]
        if names:
            notes.append(words.format(listed(names, most=20)))
    if curvature.rough and not {"kink", "ridge"} & set(curvature.status.values()):
        notes.append(
            "The peak is on a kink, as where a predicted variance reaches its limit, so standard "
            "errors are rough."
        )
    VA = fit.point.rows[3][fit.problem.series.seen]
    if r.KG in fit.free and VA.max() > 10 * VA[0] > 0:
        notes.append(
            "The best fit has the additive variance rise over tenfold, which is more likely an "
            "accident of these few means than biology."
        )
    if any(0.05 < fit.peaks[0].loglik - peak.loglik < Z95**2 / 2 for peak in fit.peaks):
        notes.append("The likelihood has another peak that is nearly as high.")
    return notes


def on_drift(fit: Fit) -> list[str]:
    """What the errors assume."""
    experiment = fit.experiment
    if not (fit.allows_drift or fit.model.is_random):
        return [
            "As asked, errors and ranking ignore the drift of each line's mean, so "
            "intervals are much too narrow and extra parameters win too easily."
        ]
    asked, guessed = experiment.reading.breeders, not experiment.counts_breeders
    source = (
        "as given"
        if asked
        else "judged from the strength of selection"
        if guessed
        else "as counted"
    )
    said = (
        f"Errors allow for drift among about {figure(experiment.typical_breeders, 2)} breeders a "
        f"generation, {'the number measured' if asked == 'measured' else source}."
    )
    return [
        said
        + " If they contributed very unequally, give their effective number as breeders."
        * (not asked)
    ]


def cautions(fit: Fit) -> list[str]:
    if not fit.free:
        return ["Every parameter is fixed, so nothing was estimated."]
    notes, basis = troubles(fit) + on_drift(fit), fit.basis
    if basis is not fit and fit.needs_shifts:
        notes.append(
            "The means scatter more than sampling and drift explain, so errors also allow for "
            "environmental shifts. To estimate those, add macro_environment."
        )
    if r.A1 in fit.free and basis.p[r.A1] == 0:
        notes.append(
            "The means did not follow selection, so they say nothing of how the additive variance "
            "changes. Check that the breeders and the lines are labelled rightly."
        )
    with np.errstate(all="ignore"):
        far = np.abs(fit.p - basis.p) > Z95 * basis.curvature.errors()
    moved = [j for j in fit.free if far[j] and j not in fit.curvature.status]
    if moved:
        values = (f"{fit.model.names[j]} = {figure(basis.values[j])}" for j in moved)
        notes.append(
            f"The column Estimate ignores drift. With it, "
            f"{listed(values)}: prefer these. Their intervals are stretched to hold both."
        )
    if not (fit.model.has_bulmer or fit.model.trend) and r.A1 in fit.free:
        notes.append(
            "Without the mechanism bulmer, the additive variance is that left under selection, "
            "which is less than the founders had."
        )
    if (
        r.DRIFT in fit.free
        and basis is not fit
        and 2 * fit.expected[1, 0, 0] > fit.expected[0, 0, 0]
    ):
        notes.append(
            "With so high a heritability, chance can pass for a loss of variance to drift: its "
            "test may reject twice as often as it should."
        )
    if fit.model.needs_laplace:
        notes.append(
            "These intervals are Wald's. For profiles, which are slow here, use intervals()."
        )
    if fit.model.has_bulmer and fit.experiment.source.guessed:
        notes.append("Where the breeders' variance is not given, truncation selection was assumed.")
    if abs(fit.bonus) > 0.5:
        notes.append(
            f"Converting summaries to the {fit.model.scale} scale adds {fit.bonus:,.1f} to the "
            "log-likelihood whatever the trait's distribution. Take that off before comparing "
            "scales, as compare and response do."
        )
    if (fit.problem.series.data[N] > 0).sum() <= fit.df:
        notes.append(
            "There are no more measured generations than parameters, so trust none of them."
        )
    return notes
