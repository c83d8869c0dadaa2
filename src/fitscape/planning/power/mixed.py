"""Power for the coefficients and variances of a mixed model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape._arrays import Floats
from fitscape.models.mixed.analysis import mixed
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.result import Mixed
from fitscape.models.mixed.scaling import Scaled
from fitscape.planning.power import overriding, variance_tests
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.study import Figures, Replicate, Study, by_truth, fingerprint
from fitscape.planning.power.variance_tests import Without, reductions
from fitscape.tables.errors import OptionError
from fitscape.tables.options import positive

Reduced = list[tuple[Without, Scaled]]

_STUDENT = (
    "Coefficients were tested by Student's t with Satterthwaite's degrees of freedom "
    "(Satterthwaite 1946)."
)
_TESTS = f"{_STUDENT} {variance_tests.IN_WORDS}"
_POISSON = 1e10  # a size that stands for infinity
# The simulator's keywords, by the fit's names for them.
_KEYWORDS = {
    "coefficient[x]": "slope",
    "variance[group:x]": "slope_variance",
    "variance[group]": "group_variance",
    "correlation[group:(Intercept):x]": "correlation",
    "coefficient[(Intercept)]": "intercept",
    "variance[residual]": "residual_variance",
    "size[y]": "size",
}


def by_name() -> Study:
    return from_simulator(
        simulate.mixed,
        _analyse,
        "The model y ~ x + (1 + x | group) was fitted with the true family, or y ~ x + (1 | group) "
        f"without random_slopes; by REML if it was Gaussian. {_TESTS}",
        main=["slope", "slope_variance", "group_variance"],
        choices={"random_slopes": (True, False)},
        untested="To test group_variance, set random_slopes to false.",
    )


def _analyse(table: pd.DataFrame, design: Mapping[str, Any]) -> dict[str, Figures]:
    formula = f"y ~ x + (1{' + x' * bool(design['random_slopes'])} | group)"
    parameters = mixed(table, formula, family=design["family"])._parameters
    truth = {term: design[keyword] for term, keyword in _KEYWORDS.items()}
    if not (design["group_variance"] and design["slope_variance"]):
        del truth["correlation[group:(Intercept):x]"]
    found = _figures(parameters, _reduced(parameters), truth)
    return {keyword: found[term] for term, keyword in _KEYWORDS.items() if term in found}


def _reduced(parameters: Parameters) -> Reduced:
    return [
        (without, Scaled.of(replace(parameters.model, groupings=without.groupings)))
        for without in reductions(parameters.variances)
    ]


def _figures(found: Parameters, reduced: Reduced, truth: Mapping[str, float]) -> dict[str, Figures]:
    fit, figures = found.fit, by_truth(found.blocks().values(), truth)
    for without, scaled in reduced:
        # Quadrature is for one random effect, and without it the likelihood is exact.
        small = Fit.of(scaled, fit.y, restricted=fit.restricted, nodes=1)
        term = f"variance[{without.name}]"
        figures[term] = figures[term]._replace(p_value=without.p_value(small, fit))
    return figures


def from_result(result: Mixed) -> Study:
    fitted = result._parameters
    fit, model, beta = fitted.fit, fitted.model, fitted.beta[0]
    names, columns = model.fixed.names, model.fixed.columns
    defaults: dict[str, Any] = {"coefficients": overriding.finite(names, beta)}
    defaults |= overriding.fitted_variances(fitted.variances)
    if model.family == "negative_binomial":
        defaults["size"] = 1 / max(float(fit.spread(None)), 0.1 / _POISSON)
    scaled = fit.scaled if fit.scaled.recession is None else Scaled.of(model)
    reduced = _reduced(fitted)

    def prepare(**wanted: Any) -> Replicate:
        means = columns.mean(axis=1, keepdims=True)
        change = overriding.change_of(names, beta, wanted["coefficients"], means)
        random = overriding.Chosen.of(fitted.variances, wanted)
        eta = model.offset + fit.fixed_part(columns) + change @ columns
        usual = replace(fit.distribution(), spread=_spread(fit, wanted))
        truth = overriding.truths(names, beta + change, fitted.variances, wanted)
        if wanted.get("size", _POISSON) < _POISSON:
            truth[f"size[{model.response}]"] = wanted["size"]

        def replicate(rng: np.random.Generator) -> dict[str, Figures]:
            added = random.on_rows(random.placed, random.draw(rng)).values()
            y = replace(usual, eta=sum(added, start=eta)).draw(rng)
            again = Fit.of(scaled, y, restricted=fit.restricted, nodes=fit.optimum.nodes)
            return _figures(Parameters(again), reduced, truth)

        return replicate

    residual = model.residual.columns if model.residual else None
    return Study(
        "mixed",
        defaults,
        prepare,
        f"Each had the {result.n:,} rows of the model {model.formula}, with new "
        f"{'random effects and ' * bool(model.groupings)}responses, and was fitted in the same "
        f"way. {overriding.TURNING} {_tests_of(fit)}",
        main=overriding.main_terms(names, fitted.variances),
        notes=overriding.cautions(defaults),
        data=fingerprint(
            *(model.y, columns, model.trials, model.offset, residual, model.family),
            *(result.method, result.quadrature, overriding.of_groupings(fitted.variances)),
        ),
        effects=[keyword for keyword in ("coefficients", "variances") if keyword in defaults],
        untested="An intercept's variance is tested only in a fit with no slope correlated to it.",
    )


def _tests_of(fit: Fit) -> str:
    if fit.model.groupings:
        return _TESTS
    return _STUDENT if len(fit.point.own) else "Coefficients had Wald's tests."


def _spread(fit: Fit, wanted: Mapping[str, Any]) -> Floats | float:
    """Each row's residual variance, or 1 / size."""
    model = fit.model
    if "size" in wanted:
        return 1 / positive("size", wanted["size"])
    if model.family != "gaussian" or fit.scaled.on_log_scale:
        return fit.spread(model.residual.columns if model.residual else None)
    groups = model.residual_groups
    names = [f"residual[{level}]" for level in groups.levels] if groups else ["residual"]
    variances = np.array([wanted["variances"][name] for name in names])
    if not variances.any():
        raise OptionError("The residual variance must be above 0.")
    return variances[groups.codes] if groups else float(variances[0])
