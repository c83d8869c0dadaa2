"""Power for the coefficients and variances of an aster model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape._arrays import Floats
from fitscape.models.aster.analysis import aster
from fitscape.models.aster.fit import Fit, Pooled, Solution
from fitscape.models.aster.parameters import Parameters
from fitscape.models.aster.result import Aster
from fitscape.models.syntax import ticked
from fitscape.planning.power import overriding, variance_tests
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.study import Figures, Replicate, Study, by_truth, fingerprint
from fitscape.planning.power.variance_tests import Without, reductions
from fitscape.simulate.lives import ANNUAL
from fitscape.tables.errors import OptionError
from fitscape.tables.options import as_names

Reduced = list[tuple[Without, Pooled]]

_TESTS = f"Coefficients had Wald tests. {variance_tests.IN_WORDS}"


def by_name() -> Study:
    return from_simulator(
        simulate.aster,
        _analyse,
        "An unconditional aster model (Geyer et al. 2007) was fitted with the blocks, the traits "
        "and their squares on fitness, and any sires and dams as random effects (Geyer et al. "
        f"2013). Coefficients and variances are on its canonical scale. {_TESTS}",
        ranks={"slope": (0, 1), "curvature": (0, 1), "traits": (0, 1)},
        main=["coefficient", "variance", "additive_variance"],
    )


def _analyse(table: pd.DataFrame, design: Mapping[str, Any]) -> dict[str, Figures]:
    known, life = table.attrs["truth"], design["life"] or ANNUAL
    traits = as_names("traits", design["traits"])
    terms = [*map(ticked, traits), *(f"I({ticked(name)}^2)" for name in traits)]
    sire = "sire" if design["sires"] else None
    # With one dam to a sire, the sire's term holds both variances.
    dam = "dam" if sire and design["dams"] > 1 else None
    effects = " + ".join([*terms, *["C(block)"] * (design["blocks"] > 1)])
    found = aster(table, life, effects or None, sire=sire, dam=dam)._parameters
    names = found.fit.structure.names[len(life.stages) :][: len(terms)]
    values = known["coefficients"].values()
    truth = {f"coefficient[{name}]": b for name, b in zip(names, values, strict=True)}
    truth[f"mean_fitness[{life.fitness}]"] = known["mean_fitness"]
    if sire:
        truth["variance[fitness: sire]"] = known["sire_variance"] + known["dam_variance"] * (
            not dam
        )
        truth["variance[fitness: dam]"] = known["dam_variance"]
        truth[f"additive_variance[{life.fitness}]"] = known["additive_variance"]
    return _figures(found, _reduced(found), truth)


def _reduced(parameters: Parameters) -> Reduced:
    return [
        (without, Pooled.of(replace(parameters.fit.structure, groupings=without.groupings)))
        for without in (reductions(parameters.variances) if parameters.variances else ())
    ]


def _figures(found: Parameters, reduced: Reduced, truth: Mapping[str, float]) -> dict[str, Figures]:
    figures = by_truth(found.blocks.values(), truth)
    for without, pooled in reduced:
        term, small = f"variance[{without.name}]", Fit.of(pooled, found.fit.y)
        figures[term] = figures[term]._replace(p_value=without.p_value(small, found.fit))
    return figures


def from_result(result: Aster) -> Study:
    fitted = result._parameters
    fit, structure, beta = fitted.fit, fitted.fit.structure, fitted.beta
    names, parts, reduced = structure.names, structure.parts, _reduced(fitted)
    defaults = {"coefficients": overriding.finite(names, beta)}
    defaults |= overriding.fitted_variances(fitted.variances)
    loadings = [np.outer(part.columns.mean(axis=1), part.loading) for part in parts]
    means = np.vstack([*structure.intercepts.values(), *loadings])
    model, expected = fitted.model, fitted.predictor.expected_information

    def prepare(**wanted: Any) -> Replicate:
        change = overriding.change_of(names, beta, wanted["coefficients"], means)
        step = np.linalg.lstsq(fit.pooled.design.basis.weights, change)[0].astype(np.float64)
        true = Fit(_moved(fitted, step, wanted), None)
        if not (np.isfinite(true.best.means.xi) | ~np.isfinite(fit.best.means.xi)).all():
            raise OptionError(
                "With these coefficients some individual has no finite mean, as happens past a "
                "negative binomial's pole. Choose values nearer to the fitted ones."
            )
        truth = overriding.truths(names, beta + change, fitted.variances, wanted)

        def replicate(rng: np.random.Generator) -> dict[str, Figures]:
            again = Fit.of(fit.pooled, true.draw(rng))
            return _figures(Parameters(model, again, expected), reduced, truth)

        return replicate

    return Study(
        "aster",
        defaults,
        prepare,
        f"Each had the {result.n:,} individuals of the fitted aster model (Geyer et al. 2007), "
        "with new random effects and life histories, and was fitted in the same way. "
        f"{overriding.TURNING} {_TESTS}",
        main=overriding.main_terms(names, fitted.variances),
        notes=overriding.cautions(defaults),
        data=fingerprint(
            *(fit.y, structure.lives.root, structure.offset, *(part.columns for part in parts)),
            *(structure.conditional, expected, overriding.of_groupings(fitted.variances)),
            [(stage.name, stage.family, stage.after) for stage in structure.life.stages],
        ),
        effects=[keyword for keyword in ("coefficients", "variances") if keyword in defaults],
    )


def _moved(fitted: Parameters, step: Floats, wanted: Mapping[str, Any]) -> Solution:
    best = fitted.fit.best
    if not (best.random and fitted.variances):
        return replace(best, peak=replace(best.peak, beta=best.beta + step))
    bridge = replace(best.random.bridge, base=best.random.bridge.base + step)
    effects = overriding.Chosen.of(fitted.variances, wanted)
    return replace(best, random=replace(best.random, bridge=bridge, effects=effects))
