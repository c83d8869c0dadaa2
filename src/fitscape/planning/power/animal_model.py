"""The precision of an animal model, and of the forecast from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.study import Figures, Study, named
from fitscape.selection.gradients.analysis import gradients
from fitscape.variation.animal.analysis import animal_model
from fitscape.variation.forecast.analysis import forecast


def by_name() -> Study:
    return from_simulator(
        simulate.animal_model,
        _analyse,
        "G was estimated by an animal model, and multiplied by the gradients of the last "
        "generation.",
        ranks={"G": (0, 1, 2), "residual": (0, 1, 2), "beta": (0, 1), "traits": (0, 1)},
        square=["G", "residual"],
    )


def _analyse(table: pd.DataFrame, _: Mapping[str, Any]) -> dict[str, Figures]:
    traits, truth = list(table.columns[4:-1]), table.attrs["truth"]
    fit = animal_model(table, traits, "id", table)
    last = table[table["generation"] == table["generation"].max()]
    ahead = forecast(fit, gradients(last, "fitness", traits, n_jobs=1))._found[None]["response"]
    own = fit._genetics.blocks["heritability"].estimates
    found = named("heritability", traits, own, np.array(truth["heritability"]))
    return found | named("response", traits, ahead, np.array(truth["response"]))
