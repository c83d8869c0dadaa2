"""What each estimate of a fit means, in words, and what the reader must know of the fit."""

import numpy as np

from fitscape.display.account import beside, figure, interval, p_is
from fitscape.engine.estimates import Z95
from fitscape.engine.response import recursion as r
from fitscape.engine.response.series import N
from fitscape.experiments.fit import Fit
from fitscape.tables.wording import listed


def stated(fit: Fit, j: int) -> str:
    """An estimate, with drift if the fit allows for it, and its interval."""
    e, k = fit.estimates, fit.free.index(j)
    said = f"{fit.model.names[j]} = {beside(fit.basis.values[j], e.std_error[k])}"
    if not np.isnan(e.lower[k]):
        said += f", 95% interval {interval(e.lower[k], e.upper[k], e.std_error[k])}"
    return said + (f", {p_is(e.p_value[k])}" if np.isfinite(e.p_value[k]) else "")


def meanings(fit: Fit) -> list[str]:
    basis = fit.basis
    known = [
        j for j in fit.free if "ridge" not in (f.curvature.status.get(j) for f in (fit, basis))
    ]
    said = [
        f"{words} ({stated(fit, j)}){', but there may be no such effect' * _doubtful(fit, j)}."
        for j in known
        if (words := _meaning(basis, j))
    ]
    if fit.model.form[r.TREND]:
        VP, VA, _ = basis.expected[:, (i := fit.experiment.lengths.argmax())]
        last = fit.experiment.lengths[i] - 1
        if min(VA[0], VP[0] - VA[0]) > 0:
            said.append(
                f"By the last generation of {fit.experiment.lines[i]}, the additive variance "
                f"is {VA[last] / VA[0]:.0%} of the founders', and the residual variance "
                f"{(VP - VA)[last] / (VP - VA)[0]:.0%}."
            )
    return said


def _doubtful(fit: Fit, j: int) -> bool:
    e, k = fit.estimates, fit.free.index(j)
    if fit.basis.p[j] == r.neutral()[j]:
        return False
    if j in (r.KG, r.KC, r.S) and e.lower[k] <= 0 <= e.upper[k]:
        return True
    return bool(e.p_value[k] > 0.05)


def _percent(share: float) -> str:
    return f"{figure(100 * share, 2)}%"


def _by(log_ratio: float) -> str:
    if log_ratio > 5:
        return "rises over a hundredfold"
    return f"{'rises' if log_ratio > 0 else 'falls'} by {_percent(abs(np.expm1(log_ratio)))}"


def _meaning(fit: Fit, j: int) -> str:
    p, model, scaled = fit.p, fit.model, fit.scaled
    VA, VP, _ = r.variances(p, model.form, r.founders(p))
    sd, value = np.sqrt(VP), p[j]
    if j == r.A1:
        said = f"In the founders, heritability is {VA / VP:.2f}"
        mean = scaled.origin / scaled.unit + p[r.MU1]
        if model.scale == "log" or (model.scale == "evolvability" and mean > 0):
            share = VA * scaled.unit**2 if model.scale == "log" else VA / mean**2
            said += f" and evolvability is {_percent(share)}"
        return said
    if j in (r.KG, r.KC):
        part = (
            "additive"
            if j == r.KG
            else "phenotypic"
            if model.scale == "heritability"
            else "residual"
        )
        origin = "the founders' mean" if model.tied else "the optimum"
        change = _by(value * sd ** (1 + model.form[r.SQUARED]))
        return f"One phenotypic SD from {origin}, the {part} variance {change}"
    if j in (r.DRIFT, r.LOCI, r.VM, r.VME, r.VGE) and value == 0:
        absent = {r.DRIFT: "loss of variance to drift", r.LOCI: "limit to the number of loci"}
        return (
            f"The fit needs no {(absent | {r.VM: 'new mutation'}).get(j, 'environmental shifts')}"
        )
    way, pull = "up" if value > 0 else "down", "back to" if value < 0 else "away from"
    fresh = value * {r.BY_VP: VP, r.BY_VE: VP - VA}.get(model.mutation, 1)
    return {
        r.DRIFT: f"Drift takes {_percent(value / 2)} of the additive variance each generation",
        r.LOCI: f"Selection uses up for good {_percent(value)} of the variance that it hides",
        r.VM: f"Mutation adds {_percent(fresh / VP)} of the phenotypic variance each generation",
        r.EPSILON: f"Each phenotypic SD {way} makes genes' effects {_percent(abs(value) * sd)} "
        f"larger, so selection {way} is the easier",
        r.S: f"One phenotypic SD from the optimum, natural selection moves the mean "
        f"{figure(abs(value) * VA, 2)} SD a generation {pull} it",
        r.KA: f"{_percent(value)} of the additive variance is free to respond; the rest is tied "
        "to constrained traits",
        r.THETA: f"The optimum is {figure(abs(value - p[r.MU1]) / sd, 2)} phenotypic SD "
        f"{'above' if value > p[r.MU1] else 'below'} the founders' mean",
        r.D1: f"Disequilibrium in the founders {'adds' if value > 0 else 'hides'} "
        f"{_percent(abs(value) / max(p[r.A1], 1e-12))} of their additive variance",
        model.shifts: f"The environment shifts a generation's mean by about "
        f"{figure(np.sqrt(abs(value)) / sd, 2)} phenotypic SD",
    }.get(j, "")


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
            "As in the paper, errors and ranking ignore the drift of each line's mean, so "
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
            f"The table's estimates are the paper's, which ignore drift. With it, "
            f"{listed(values)}: prefer these. Their intervals are stretched to hold both."
        )
    if not (fit.model.has_bulmer or fit.model.trend) and r.A1 in fit.free:
        notes.append(
            "Without the mechanism bulmer, the additive variance is that left under selection, "
            "which is less than the founders had."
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
