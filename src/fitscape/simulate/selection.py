"""Simulated studies of selection on normal traits, for which the gradients are known exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from fitscape._arrays import Floats
from fitscape.engine.replicates import MOST_VALUES
from fitscape.simulate.drawing import generator, labelled, numbers
from fitscape.tables.errors import OptionError
from fitscape.tables.options import as_names, one_of, positive, whole

_MEAN_FITNESS = {"survival": 0.5, "count": 3.0, "continuous": 10.0}


def gradients(
    individuals: int = 200,
    *,
    beta: ArrayLike = (0.3, -0.15, 0.0),
    gamma: ArrayLike | None = None,
    correlation: ArrayLike = 0.3,
    fitness: str = "count",
    mean_fitness: float | None = None,
    overdispersion: float = 0.0,
    traits: Sequence[str] | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """A population under selection, with a column for each trait and one called `fitness`.

    Parameters
    ----------
    individuals
        The number of rows.
    beta
        The true directional gradient on each trait, per SD. Traits have mean 10 and SD 1.
    gamma
        The true quadratic gradients: a matrix, or its diagonal. By default the surface is flat on
        the log scale (the probit scale, for survival), and `attrs` gives the gamma this implies.
    correlation
        Between every two traits, or a whole matrix.
    fitness
        "count" (Poisson or negative binomial), "continuous" (gamma) or "survival".
    mean_fitness
        By default 3 for counts, 10 for continuous fitness and 0.5 for survival.
    overdispersion
        Adds this times the squared mean to the variance of fitness; not for survival.
    traits
        The traits' names.
    seed
        Fixes the random numbers.
    """
    b = numbers("beta", beta).ravel()
    one_of("fitness", fitness, list(_MEAN_FITNESS))
    mean = (
        _MEAN_FITNESS[fitness] if mean_fitness is None else positive("mean_fitness", mean_fitness)
    )
    extra = 0.0 if overdispersion == 0 else positive("overdispersion", overdispersion)
    P, z, rng = _draw_traits(individuals, len(b), correlation, seed)

    if fitness == "survival":
        if gamma is not None or extra:
            raise OptionError("For survival, beta and mean_fitness fix gamma and the variance.")
        a, slopes = _probit(b, P, mean)
        W = (rng.random(len(z)) < ndtr(a + z @ slopes)).astype(np.int64)
        true_gamma = -ndtri(mean) / _hazard(ndtri(mean)) * np.outer(b, b)
    else:
        true_gamma = np.outer(b, b) if gamma is None else _symmetric("gamma", gamma, len(b))
        expected = mean * _relative_fitness(z, P, b, true_gamma)
        W = _draw_fitness(rng, expected, fitness, extra)
    truth = {"beta": b, "gamma": true_gamma, "differential": P @ b}
    return _table(z, traits, {"fitness": W}, truth)


def episodes(
    individuals: int = 300,
    *,
    beta: ArrayLike = ((0.2, 0.0), (0.25, -0.2), (-0.1, 0.15)),
    correlation: ArrayLike = 0.3,
    survival: float = 0.7,
    mates: float = 2.0,
    eggs_per_mate: float = 20.0,
    traits: Sequence[str] | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Three episodes of selection, in the columns `survived`, `mates` and `eggs_per_mate`.

    `beta` has a row for each episode: the gradients that it would give if it acted alone.
    `attrs` gives each episode's true share of the total, which differs a little. `survival`,
    `mates` and `eggs_per_mate` are the episodes' mean fitness. Cells after a zero are blank.
    The other keywords are those of `gradients`.
    """
    B = numbers("beta", beta)
    if B.ndim > 2 or len(B) != 3:
        raise OptionError("beta needs three rows: for survival, mates and eggs per mate.")
    B = B.reshape(3, -1)
    P, z, rng = _draw_traits(individuals, B.shape[1], correlation, seed)
    a, slopes = _probit(B[0], P, positive("survival", survival))
    flat = [_relative_fitness(z, P, b, np.outer(b, b)) for b in B[1:]]
    alive = rng.random(len(z)) < ndtr(a + z @ slopes)
    found = np.where(alive, rng.poisson(positive("mates", mates) * flat[0]), np.nan)
    eggs = rng.poisson(np.nan_to_num(found) * positive("eggs_per_mate", eggs_per_mate) * flat[1])
    columns = {
        "survived": alive.astype(np.int64),
        "mates": found,
        "eggs_per_mate": eggs / np.where(found > 0, found, np.nan),
    }
    # A log-linear episode moves the mean of a normal trait by P c, and so eases survival.
    spread = np.sqrt(1 + slopes @ P @ slopes)
    tilts = np.vstack([np.zeros(B.shape[1]), np.cumsum(B[1:], axis=0)])
    running = tilts + np.outer(_hazard((a + tilts @ P @ slopes) / spread), slopes / spread)
    shares = np.diff(running, axis=0, prepend=0)
    return _table(z, traits, columns, {"beta": shares, "differential": shares @ P})


def _symmetric(keyword: str, value: ArrayLike, p: int) -> Floats:
    M = numbers(keyword, value)
    M = np.diag(M) if M.ndim == 1 else M
    if M.shape != (p, p) or not np.allclose(M, M.T):
        raise OptionError(
            f"{keyword} must be a symmetric matrix with a row for each of {p} traits."
        )
    return M


def _draw_traits(
    individuals: int, p: int, correlation: ArrayLike, seed: int | None
) -> tuple[Floats, Floats, np.random.Generator]:
    n = whole("individuals", individuals, 1, MOST_VALUES // p)
    whole("the number of traits", p, 1, 5_000)
    r = numbers("correlation", correlation)
    P = _symmetric("correlation", np.where(np.eye(p), 1, r) if r.size == 1 else r, p)
    if np.linalg.eigvalsh(P)[0] <= 0 or not np.allclose(P.diagonal(), 1):
        raise OptionError(f"No {p} traits can have these correlations. Choose weaker ones.")
    rng = generator(seed)
    return P, rng.standard_normal((n, p)) @ np.linalg.cholesky(P).T, rng


def _hazard(t: Any) -> Any:
    return np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi) / ndtr(t)


def _probit(beta: Floats, P: Floats, survival: float) -> tuple[float, Floats]:
    """The intercept and slopes that give this mean survival and these gradients."""
    if survival >= 1:
        raise OptionError("Mean survival must be below 1.")
    threshold = ndtri(survival)
    unit = beta / _hazard(threshold)
    if unit @ P @ unit >= 1:
        raise OptionError(
            f"With survival of {survival:g}, not even truncation gives so large a beta. Choose "
            "weaker selection or lower survival."
        )
    spread = 1 / np.sqrt(1 - unit @ P @ unit)
    return threshold * spread, unit * spread


def _relative_fitness(z: Floats, P: Floats, beta: Floats, gamma: Floats) -> Floats:
    """The ratio of the normal density after selection to that before."""
    after = P + P @ (gamma - np.outer(beta, beta)) @ P
    if np.linalg.eigvalsh(after)[0] <= 0:
        raise OptionError("Such selection would leave a negative variance. Choose a milder gamma.")
    distances = [
        np.einsum("ij,ij->i", x @ np.linalg.inv(V), x) + np.linalg.slogdet(V)[1]
        for x, V in ((z, P), (z - P @ beta, after))
    ]
    return np.asarray(np.exp((distances[0] - distances[1]) / 2))


def _draw_fitness(rng: np.random.Generator, mean: Floats, kind: str, extra: float) -> Any:
    if kind == "continuous":
        return rng.gamma(1 / (0.25 + extra), mean * (0.25 + extra))
    return rng.poisson(rng.gamma(1 / extra, mean * extra) if extra else mean)


def _table(
    z: Floats, traits: Sequence[str] | None, fitness: dict[str, Any], truth: dict[str, Floats]
) -> pd.DataFrame:
    names = (
        [f"trait{j + 1}" for j in range(z.shape[1])]
        if traits is None
        else list(as_names("traits", traits))
    )
    if len(set(names) - set(fitness)) != z.shape[1] or len(names) != z.shape[1]:
        raise OptionError(f"traits needs {z.shape[1]} different names, one for each value of beta.")
    table = pd.concat([pd.DataFrame(fitness), pd.DataFrame(10 + z, columns=names)], axis=1)
    return labelled(table, truth)
