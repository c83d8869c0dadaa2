"""Simulated individuals on a fitness surface with peaks."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logit

from fitscape._arrays import Floats
from fitscape.engine.replicates import MOST_VALUES
from fitscape.models.mixed.response import FAMILIES
from fitscape.simulate.drawing import (
    fitness_from,
    generator,
    labelled,
    numbers,
    trait_names,
)
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, one_of, positive, whole


def surface(
    individuals: int = 1000,
    *,
    peaks: ArrayLike = ((-1.0, -0.5), (1.0, 0.5)),
    heights: ArrayLike = (0.8, 0.6),
    width: float = 0.6,
    floor: float = 0.1,
    family: str = "binomial",
    size: float = 2.0,
    sd: float = 0.1,
    traits: Names | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Independent standard normal traits, and `fitness`, whose mean is a floor plus bell curves.

    The truth holds the population's beta and gamma, and its mean fitness.

    Parameters
    ----------
    peaks
        A row for each peak and a column for each trait.
    heights, width, floor
        Each peak's height above the floor, and the SD of all the bells.
    family
        "binomial", "poisson", "negative_binomial" with this `size`, or "gaussian" with this `sd`
        and cut off at zero.
    traits
        Their names; by default trait1, trait2 and so on.
    seed
        Fixes the random numbers.
    """
    centres, tops = numbers("peaks", peaks), numbers("heights", heights)
    centres = centres[:, None] if centres.ndim == 1 else centres
    k, n = centres.shape[1], whole("individuals", individuals, 1, MOST_VALUES // centres.size)
    names = trait_names(traits, k)
    if tops.shape != centres.shape[:1] or tops.min() < 0 or len({*names, "fitness"}) != k + 1:
        raise OptionError(
            "Give a height, not below 0, for each row of peaks, and a name for each column."
        )
    variance, floor = positive("width", width) ** 2, positive("floor", floor)

    def bells(z: Floats, variance: float) -> Floats:
        return np.asarray(
            np.exp(-((z[:, None] - centres) ** 2).sum(axis=2) / (2 * variance)) * tops
        )

    rng = generator(seed)
    z = rng.standard_normal((n, k))
    mean = floor + bells(z, variance).sum(axis=1)
    if one_of("family", family, FAMILIES) == "binomial" and mean.max() >= 1:
        raise OptionError("A chance of survival would pass 1. Lower the heights or the floor.")
    eta = logit(mean) if family == "binomial" else mean if family == "gaussian" else np.log(mean)
    fitness = fitness_from(eta, family, size, sd, rng)

    # Over normal traits a bell averages to a wider one, whose derivatives are the gradients.
    wider = variance + 1
    shares = bells(np.zeros((1, k)), wider)[0] * (variance / wider) ** (k / 2)
    total, pull = floor + shares.sum(), centres / wider
    gamma = (pull.T * shares) @ pull - np.eye(k) * shares.sum() / wider
    truth = {
        "beta": shares @ pull / total,
        "gamma": gamma / total,
        "mean_fitness": total,
        "peaks": centres,
    }
    return labelled(pd.DataFrame(z, columns=list(names)).assign(fitness=fitness), truth)
