"""What each estimate of a fit means, in words."""

import numpy as np

from fitscape.display.account import beside, figure, interval, p_is
from fitscape.engine.response import recursion as r
from fitscape.experiments.fit import Fit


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
