"""Power to measure selection gradients by least squares."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape._arrays import Floats
from fitscape.engine.replicates import MOST_VALUES
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.stand_in import StandIn
from fitscape.planning.power.study import Figures, Replicate, Study, fingerprint, named
from fitscape.selection.gradients.analysis import gradients
from fitscape.selection.gradients.lande_arnold import lande_arnold
from fitscape.selection.gradients.result import Gradients
from fitscape.selection.gradients.selection import Selection
from fitscape.selection.population import Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import ERRORS
from fitscape.tables.errors import OptionError
from fitscape.tables.options import whole

_ANALYSIS = "Gradients were estimated by least squares (Lande and Arnold 1983)"


def by_name() -> Study:
    return from_simulator(
        simulate.gradients,
        _analyse,
        f"{_ANALYSIS}, with the kind of errors that the design names.",
        ranks={"beta": (0, 1), "gamma": (0, 1, 2), "correlation": (0, 2), "traits": (0, 1)},
        main=["beta"],
        choices={"errors": ERRORS},
        square=["gamma"],
    )


def _analyse(table: pd.DataFrame, design: Mapping[str, Any]) -> dict[str, Figures]:
    traits, truth = list(table.columns[1:]), table.attrs["truth"]
    table.attrs = {}  # pandas would copy them deeply for each column that is read
    found = gradients(table, "fitness", traits, errors=design["errors"], n_jobs=1)._selection
    return _figures(found, truth["beta"], np.array(truth["gamma"]))


def _figures(found: Selection, beta: Floats, gamma: Floats) -> dict[str, Figures]:
    """`gamma` is a matrix."""
    figures = named("beta", found.terms("beta"), found.estimates["beta"], beta)
    if "gamma" in found.estimates:
        truth = gamma[found.pairs.i, found.pairs.j]
        figures |= named("gamma", found.terms("gamma"), found.estimates["gamma"], truth)
        null = np.nan if truth.any() else 0
        figures["nonlinear"] = Figures(truth=null, p_value=found.tests["nonlinear"].p_value)
    return figures


def from_result(result: Gradients) -> Study:
    _check(result)
    selection, uncertainty = result._selection, result._study.uncertainty
    uncertainty = replace(uncertainty, runner=replace(uncertainty.runner, n_jobs=1))
    population, pairs = selection.target.population, selection.pairs
    (n, p), curved = population.x.shape, "gamma" in selection.estimates
    stand_in = StandIn.of(Regression.of(selection.target, quadratic=curved))
    # As a population the rows have the SD whose divisor is n.
    unit = np.sqrt(1 - 1 / n) if population.scaling.scale == "sd" else 1

    def prepare(individuals: int, **gradients: Mapping[str, float]) -> Replicate:
        count = whole("individuals", individuals, 4, MOST_VALUES // len(stand_in.X))
        beta, gamma = (np.array([*gradients.get(k, {}).values()]) for k in ("beta", "gamma"))
        mean = stand_in.mean_for(np.concatenate([beta / unit, gamma / unit**2]))
        matrix = pairs.matrix(gamma, p)

        def replicate(rng: np.random.Generator) -> dict[str, Figures]:
            rows = rng.integers(n, size=count)
            target = Target(replace(population.take(rows), W=stand_in.draw(mean[rows], rng)))
            target.check_traits()
            regression = Regression.of(target, quadratic=curved)
            target.check_fitness()
            return _figures(lande_arnold(regression, uncertainty), beta, matrix)

        return replicate

    effects = {
        k: dict(zip(selection.terms(k), selection.estimates[k].value.tolist(), strict=True))
        for k in ("beta", "gamma")[: 1 + curved]
    }
    return Study(
        "gradients",
        {"individuals": n, **effects},
        prepare,
        f"Each drew its individuals' traits and covariates, with replacement, from the {n:,} that "
        f"were measured. {stand_in.in_words} {_ANALYSIS}, with {uncertainty.errors} errors.",
        main=["beta"],
        data=fingerprint(
            population.x, population.W, population.covariates, result.scale, uncertainty.errors
        ),
        effects=list(effects),
    )


def _check(result: Gradients) -> None:
    request, selection = result._study.request, result._selection
    if len(selection.target.population.sizes) > 1:
        raise OptionError(
            "power takes the gradients of one group, scaled within it. Give it "
            "result.groups[name], or fit that group alone with where."
        )
    if request.life:
        raise OptionError(
            "Gradients do not say how a life history's stages arise. Give power a result of aster "
            "or surface for the same data."
        )
    if request.cluster or request.means:
        raise OptionError(
            "Gradients do not say how much relatives or clusters resemble each other, so power "
            "cannot simulate them. Give it a result of mixed, with a random term for them."
        )
    if selection.components:
        raise OptionError(
            "Gradients from components or ridge are shrunk, and cannot stand for the truth. Give "
            "power a least-squares fit to fewer traits, or to the components' scores."
        )
