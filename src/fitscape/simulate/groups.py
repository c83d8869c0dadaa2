"""Simulated populations, each with its own level of fitness and its own optimum."""

import numpy as np
import pandas as pd

from fitscape.engine.replicates import MOST_VALUES
from fitscape.models.mixed.response import FAMILIES
from fitscape.simulate.drawing import fitness_from, generator, labelled, numbers
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, positive, whole


def heterogeneity(
    groups: int = 10,
    individuals: int = 200,
    *,
    family: str = "binomial",
    level: float = 1.0,
    level_sd: float = 0.5,
    optimum: float = 0.5,
    optimum_sd: float = 0.5,
    width: float = 1.5,
    mean_sd: float = 0.3,
    size: float = 2.0,
    sd: float = 0.3,
    seed: int | None = None,
) -> pd.DataFrame:
    """Columns `group`, `environment`, `trait` and `fitness`, with `individuals` rows a group.

    On the scale of the link, fitness is level - (trait - optimum)^2 / (2 width^2).

    Parameters
    ----------
    level, level_sd
        The mean and SD of the groups' levels.
    optimum, optimum_sd
        Those of their optima, which follow `environment`. With an SD of 0 the shapes are equal.
    mean_sd
        The SD of the groups' mean traits. Within a group the trait's SD is 1.
    family
        "binomial", "poisson", "negative_binomial" with this `size`, or "gaussian" with this `sd`
        and cut off at zero.
    seed
        Fixes the random numbers.
    """
    count = whole("groups", groups, 2, MOST_VALUES)
    each = whole("individuals", individuals, 1, MOST_VALUES // count)
    spreads = numbers("level_sd, optimum_sd and mean_sd", [level_sd, optimum_sd, mean_sd])
    if spreads.min() < 0:
        raise OptionError("level_sd, optimum_sd and mean_sd cannot be below 0.")
    rng, centres = generator(seed), numbers("level and optimum", [level, optimum, 0])
    draws = rng.standard_normal((3, count))
    levels, optima, means = centres[:, None] + spreads[:, None] * draws

    g = np.repeat(np.arange(count), each)
    z = means[g] + rng.standard_normal(len(g))
    eta = levels[g] - (z - optima[g]) ** 2 / (2 * positive("width", width) ** 2)
    names = np.array([f"G{k + 1:0{len(str(count))}}" for k in range(count)])
    W = fitness_from(eta, one_of("family", family, FAMILIES), size, sd, rng)
    table = pd.DataFrame({"group": names[g], "environment": draws[1, g], "trait": z, "fitness": W})
    truth = {"optimum": optimum, "optimum_sd": optimum_sd, "width": width}
    return labelled(table, truth | {"optima": optima, "levels": levels})
