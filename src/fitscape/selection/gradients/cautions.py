"""What a reader must know before trusting a set of gradients."""

from collections.abc import Callable

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.account import figure, p_is
from fitscape.selection.describing import Study
from fitscape.selection.gradients.selection import Components, Selection
from fitscape.selection.population import is_survival, rarer
from fitscape.selection.regression import MOST_QUADRATIC_TRAITS, useful_covariates
from fitscape.selection.settings import Notes, Uncertainty
from fitscape.tables.wording import counted, listed, quoted

HIGH_VIF = 10
ROWS_PER_COEFFICIENT = 10


def cautions(selection: Selection, uncertainty: Uncertainty) -> Notes:
    notes = dict(selection.notes)
    if selection.components:
        notes |= _of_components(selection, selection.components)
    if selection.vif is not None and (high := np.flatnonzero(selection.vif > HIGH_VIF)).size:
        traits = selection.target.population.traits
        notes["collinear"] = (
            f"The variance inflation factor is above {HIGH_VIF} for "
            f"{listed(f'{traits[j]} ({selection.vif[j]:,.0f})' for j in high)}. Selection on such "
            "closely correlated traits is hard to tell apart; consider setting components."
        )
    notes |= _too_few(selection) | _skewed(selection)
    if uncertainty.errors != "bootstrap":
        notes |= _without_errors(selection)
    return notes


def skewness(z: Floats) -> Floats:
    """Of columns that are already centred."""
    squares = z * z
    return np.asarray(np.einsum("ij,ij->j", squares, z) / len(z) / squares.mean(axis=0) ** 1.5)


def _too_few(selection: Selection) -> Notes:
    W = selection.target.W
    count, what = len(W), counted(len(W), "row")
    if is_survival(W):
        count = rarer(W)
        what = counted(count, "survivor" if count == W.sum() else "death")
    for name, model in (("beta", selection.linear), ("gamma", selection.quadratic)):
        if model and count < ROWS_PER_COEFFICIENT * (K := len(W) - model.residual_df):
            verb = "and gamma are" if name == "beta" and selection.quadratic else "is"
            return {
                f"few for {name}": f"{name.capitalize()} {verb} imprecise: {what} for {K:,} "
                f"coefficients, where {ROWS_PER_COEFFICIENT} for each is a usual minimum."
            }
    return {}


def _skewed(selection: Selection) -> Notes:
    """The one case in which simulation finds every kind of interval too short."""
    target = selection.target
    S = selection.estimates["differential"].value
    lopsided = skewness(target.centred(target.w[:, None])).item() > 2
    strong = np.abs(S) > (0.2 if lopsided else 0.4) * target.z.std(axis=0)
    if is_survival(target.W) or not strong.any():
        return {}
    skewed = np.abs(skewness(target.centred(target.z[:, strong]))) > 1
    if not skewed.any():
        return {}
    names = quoted(np.array(target.population.traits)[strong][skewed], most=4)
    return {
        "skew": f"Selection is strong on a skewed trait ({names}), so much rests on a few "
        "individuals. Then intervals can be too short, and p-values too small. Taking log() or "
        "sqrt() may help."
    }


def _without_errors(selection: Selection) -> Notes:
    terms = [
        selection.terms(name)[i]
        for name in ("beta", "gamma")
        if name in selection.estimates
        for i in np.flatnonzero(np.isnan(selection.estimates[name].std_error))
    ]
    if not terms:
        return {}
    unit = "row" if selection.target.cluster is None else "cluster"
    return {
        "no error": f"There is no standard error for {quoted(terms, most=4)}: without one "
        f"particular {unit} there would be no estimate at all."
    }


def _of_components(selection: Selection, components: Components) -> Notes:
    notes = {}
    path, amount, values = components.path, components.shrinkage.amount, components.eigenvalues
    k, chosen = components.axes.shape[1], int(np.argmin(np.abs(path.amounts - amount)))
    if path.error[chosen] > 1.1 * path.error[path.best]:
        best = path.amounts[path.best]
        better = f"ridge {best:.3g}" if components.shrinkage.kind == "ridge" else ""
        notes["cross-validation"] = (
            f"Fitness is predicted better with {better or counted(int(best), 'component')}: the "
            f"cross-validated error is {figure(float(path.error[path.best]))}, against "
            f"{figure(float(path.error[chosen]))} here."
        )
    if components.shrinkage.kind != "drop":
        return notes
    if (test := selection.tests.get("dropped_components")) and test.p_value < 0.05:
        notes["dropped"] = (
            f"The dropped components are under selection too ({p_is(test.p_value)}), so these "
            "gradients miss some of it."
        )
    # Two eigenvalues closer than their sampling error swap places from sample to sample.
    if k < len(values) and np.log(values[k - 1] / values[k]) < 4 / np.sqrt(selection.target.n):
        notes["unstable"] = (
            f"Components {k} and {k + 1} have similar variances ({values[k - 1]:.3g} and "
            f"{values[k]:.3g}), so which of them is kept is partly chance. Check that the "
            "conclusions hold along the path."
        )
    return notes


def general_notes(study: Study, overall: Selection, gamma: bool) -> list[str]:
    notes, scaling, request = [], study.scaling, study.request
    place: Callable[[bool], str] = {True: "within each group", False: "across groups"}.__getitem__
    if request.by:
        notes.append(
            f"Fitness is relative to its mean {place(scaling.fitness_within)}, and traits are "
            f"standardised {place(scaling.traits_within)}."
        )
    if request.fitness[0] in request.traits:
        notes.append(f"{quoted(request.fitness)} is both fitness and a trait. Was that meant?")
    names = overall.target.population.covariate_names
    if spare := sorted(set(range(len(names))) - set(useful_covariates(overall.target)[0].tolist())):
        notes.append(
            f"Left out as constant, or as repeating the groups or other covariates: "
            f"{quoted((names[c] for c in spare), most=4)}."
        )
    if study.uncertainty.errors == "classical":
        notes.append(
            "Classical errors and F tests assume that residual fitness has one variance. They are "
            "for comparing with published tables; the jackknife is safer."
        )
    if overall.components:
        notes += _component_notes(study, overall, gamma)
    return notes


def _component_notes(study: Study, overall: Selection, gamma: bool) -> list[str]:
    assert overall.components
    kind, p = overall.components.shrinkage.kind, len(study.request.traits)
    notes = []
    if kind != "drop":
        notes.append(
            "These gradients are shrunk towards zero, and their errors do not include that bias."
            + " Gamma is given only by least squares or with components dropped." * gamma
        )
    elif overall.components.axes.shape[1] < p:
        notes.append(
            "These gradients describe selection within the kept components only. They are not "
            "the least-squares gradients with smaller errors: what was dropped is a bias."
        )
    if kind == "drop" and study.uncertainty.errors in ("classical", "hc3"):
        notes.append("These errors take the components as known, and so can be too small.")
    if overall.components.Gamma is not None and p > MOST_QUADRATIC_TRAITS:
        notes.append(
            f"With over {MOST_QUADRATIC_TRAITS} traits, gamma is not in the tables. It is kept as "
            "the two matrices of gamma_factors."
        )
    if study.scaling.scale == "none":
        notes.append("Without scaling, the components depend on the units of the traits.")
    return notes
