"""A simulated population with a pedigree, heritable traits and selection."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitscape._arrays import Floats
from fitscape.engine.replicates import MOST_VALUES
from fitscape.models.roots import covariance_root
from fitscape.simulate.drawing import generator, labelled, numbers, trait_names
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, positive, whole


def _root(keyword: str, given: ArrayLike, k: int) -> Floats:
    """A number or a list is the diagonal."""
    M = numbers(keyword, given)
    M = np.diag(M * np.ones(k)) if M.shape in ((1,), (k,)) else M
    if M.shape != (k, k) or not np.allclose(M, M.T) or np.linalg.eigvalsh(M)[0] < -1e-12:
        raise OptionError(f"{keyword} must be a covariance matrix of {k} traits, or its diagonal.")
    return covariance_root(M)


def animal_model(
    individuals: int = 300,
    generations: int = 3,
    *,
    G: ArrayLike = ((0.4, 0.2), (0.2, 0.5)),
    residual: ArrayLike = 0.6,
    beta: ArrayLike = 0.2,
    mean_fitness: float = 2.0,
    brood: int = 4,
    dams_per_sire: int = 2,
    traits: Names | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Columns `id`, `dam`, `sire`, `generation`, the traits and `fitness`: it is its own pedigree.

    Each generation has `individuals`, whose parents are drawn at random from the one before, so G
    stays as it is. The truth holds G, the heritabilities, and the response G beta.

    Parameters
    ----------
    G, residual
        Covariance matrices, or their diagonals. The traits have a mean of 10.
    beta, mean_fitness
        Fitness is a Poisson count, whose log rises by beta for each unit of a trait.
    brood, dams_per_sire
        The offspring of each dam, and the mates of each sire.
    traits
        Their names; by default trait1, trait2 and so on.
    seed
        Fixes the random numbers.
    """
    k, rng = len(numbers("G", G)), generator(seed)
    n = whole(
        "individuals",
        individuals,
        4,
        MOST_VALUES // k // whole("generations", generations, 2, 1000),
    )
    genetic, noise, slopes = _root("G", G, k), _root("residual", residual, k), numbers("beta", beta)
    names = trait_names(traits, k)
    if slopes.shape not in ((1,), (k,)) or len({*names, "id", "dam", "sire", "fitness"}) != k + 4:
        raise OptionError(f"Give one beta, and one name, for each of the {k} traits in G.")
    family = np.arange(n) // whole("brood", brood, 2)
    mates, parents = whole("dams_per_sire", dams_per_sire, 1), [np.full((n, 2), -1)]
    for before in range(0, n * (generations - 1), n):
        # The first half of a shuffled generation are its females.
        order = before + rng.permutation(n)
        parents.append(np.column_stack([order[family], order[-1 - family // mates]]))
    pedigree = np.vstack(parents)

    from fitscape.engine.descent import Descent

    a = Descent.of(pedigree) @ rng.standard_normal((len(pedigree), k)) @ genetic.T
    z, slopes = a + rng.standard_normal(a.shape) @ noise.T, slopes * np.ones(k)
    G, P = genetic @ genetic.T, genetic @ genetic.T + noise @ noise.T
    log_mean = np.log(positive("mean_fitness", mean_fitness)) + z @ slopes - slopes @ P @ slopes / 2
    if log_mean.max() > 30:
        raise OptionError("This beta makes fitness too large to simulate. Lower it.")
    table = pd.DataFrame(pedigree + 1, columns=["dam", "sire"], dtype="Int64").replace(0, pd.NA)
    table.insert(0, "id", np.arange(1, len(z) + 1))
    table = table.assign(
        generation=np.arange(len(z)) // n + 1, **dict(zip(names, 10 + z.T, strict=True))
    )
    truth = {"G": G, "heritability": G.diagonal() / P.diagonal(), "response": G @ slopes}
    return labelled(table.assign(fitness=rng.poisson(np.exp(log_mean))), truth | {"beta": slopes})
