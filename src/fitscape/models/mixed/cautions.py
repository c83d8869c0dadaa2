"""What a reader must know of a mixed fit: boundaries, aliasing, separation, approximations."""

from itertools import compress

import numpy as np

from fitscape.engine.likelihood.families import LEAST_RESIDUAL
from fitscape.engine.likelihood.fitting import STABLE
from fitscape.engine.likelihood.separation import separated_rows
from fitscape.models.cautions import aliasing_notes, is_overdispersed
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.model import Model
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.random.cautions import variance_cautions
from fitscape.models.random.groupings import Grouping
from fitscape.tables.wording import counted, quoted

FEW_TRIALS = 30
_IMPLAUSIBLE = 25  # an SD of 5 on the scale of the link


def trials_per_level(model: Model, grouping: Grouping) -> float:
    return float(model.trials.sum() / len(grouping.labels.levels))


def cautions(parameters: Parameters) -> list[str]:
    fit = parameters.fit
    notes = [*_of_fixed_effects(parameters), *_of_variances(parameters), *_of_approximation(fit)]
    on_link = np.abs(fit.point.theta).max(initial=0) * (fit.model.family != "gaussian")
    if on_link > _IMPLAUSIBLE:
        notes.append(
            "A variance this large means that most levels are all or nothing. It is poorly "
            "determined, and so are the coefficients."
        )
    return notes + _of_dispersion(fit)


def _of_fixed_effects(parameters: Parameters) -> list[str]:
    fit = parameters.fit
    basis, names = fit.scaled.fixed, np.array(fit.model.fixed.names)
    if fit.scaled.recession is not None:
        rows = separated_rows(fit.scaled.recession, fit.model.fixed.columns)
        return [
            f"No finite estimate exists for {quoted(names[~np.isfinite(parameters.beta[0])])}: the "
            f"fixed effects predict {counted(rows.sum(), 'row')} perfectly (separation; first in "
            f"row {fit.model.rows[rows.argmax()]}). The other estimates are those of the limit, "
            "and rest on the remaining rows. To test such a term, use compare."
        ]
    return aliasing_notes(basis, fit.model.fixed.names)


def _of_variances(parameters: Parameters) -> list[str]:
    fit, variances = parameters.fit, parameters.variances
    notes = variance_cautions(variances)
    if fit.model.family == "negative_binomial" and fit.point.own[0] == 0:
        notes.append(
            "The counts are no more variable than Poisson counts, so the size is infinite."
        )
    elif fit.model.family == "gaussian" and not fit.scaled.on_log_scale:
        small = (fit.point.own <= LEAST_RESIDUAL) & ~variances.unidentified[len(fit.point.theta) :]
        if least := list(compress(variances.own.names, small)):
            notes.append(
                f"The variance of {quoted(least)} is in effect zero: the other terms fit those "
                "rows exactly. It is held at a ten-millionth of the total."
            )
    return notes


def _of_approximation(fit: Fit) -> list[str]:
    model, nodes = fit.model, fit.optimum.nodes
    if nodes > 1:
        note = f"The likelihood is by adaptive quadrature with {nodes} nodes."
        if fit.unsettled >= STABLE:
            note += f" It has not settled: more nodes would change it by {fit.unsettled:.2g}."
        return [note]
    sparse = [g.name for g in model.groupings if trials_per_level(model, g) < 10]
    if model.family == "binomial" and sparse and nodes == 1:
        return [
            f"With so few trials for each level of {quoted(dict.fromkeys(sparse))}, Laplace's "
            "approximation is rough, and tends to understate the variance."
        ]
    return []


def _of_dispersion(fit: Fit) -> list[str]:
    model = fit.model
    counts = model.family == "poisson" or model.trials.max() > 1
    if not counts or (df := len(fit.y) - len(fit.scaled.design.X)) < 1:
        return []
    expected = fit.distribution()
    ratio = ((fit.y - expected.mean) ** 2 / np.maximum(expected.variance, 1e-12)).sum() / df
    if not is_overdispersed(ratio, df):
        return []
    remedy = "a random effect for each row"
    remedy = "the negative binomial family" if model.family == "poisson" else remedy
    return [
        f"The response varies {ratio:.1f} times as much as this family allows (overdispersion), so "
        f"errors and p-values are too small. Use {remedy}."
    ]
