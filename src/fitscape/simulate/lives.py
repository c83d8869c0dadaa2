"""Simulated life histories, for aster models."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitscape._arrays import Floats, Ints
from fitscape.engine.lives.scales import Scale
from fitscape.engine.lives.tree import Means, Tree
from fitscape.engine.replicates import MOST_VALUES
from fitscape.models.life.history import LifeHistory
from fitscape.models.life.stage import Stage
from fitscape.simulate.drawing import generator, labelled, numbers
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, as_names, one_of, whole
from fitscape.tables.wording import shown

ANNUAL = LifeHistory(
    [Stage("fecund", "bernoulli"), Stage("fruit", "truncated_negative_binomial", "fecund")]
)
_SIZE = 2.5


def aster(
    individuals: int = 1000,
    life: LifeHistory | None = None,
    *,
    means: Mapping[str, float] | None = None,
    traits: Names = ("z1", "z2"),
    slope: ArrayLike = (0.2, 0.0),
    curvature: ArrayLike = -0.1,
    blocks: int = 3,
    block_effect: float = 0.05,
    sires: int = 0,
    dams: int = 3,
    sire_variance: float = 0.0,
    dam_variance: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """A column for each trait and stage, and `block`, from an unconditional aster model.

    All effects act on fitness, and are given as shares of the mean fitness of a central individual:
    a slope of 0.2 raises it by about 20% for each SD. The truth holds the coefficients too.

    Parameters
    ----------
    life
        By default `fecund` (Bernoulli), then `fruit` (zero-truncated negative binomial). A size
        that is not given is 2.5, and an SD 1.
    means
        For any stages, the central individual's mean for each unit of the stage before. By
        default 0.8 for a Bernoulli stage, and 10 more than the least for the others.
    traits, slope, curvature
        Independent standard normal traits, each with the effect slope z + curvature z^2 / 2. One
        number serves for all, and missing ones are 0.
    blocks, block_effect
        Each block lowers fitness by this much from the one before.
    sires, dams, sire_variance, dam_variance
        A half-sib design, with so many dams to each sire. It adds the columns `sire` and `dam`.
    seed
        Fixes the random numbers.
    """
    life = life or ANNUAL
    if not isinstance(means, Mapping | None):
        raise OptionError('means takes a dictionary by stage, such as {"fecund": 0.5}.')
    if not isinstance(life, LifeHistory) or isinstance(life.root, str):
        raise OptionError("life takes a LifeHistory whose root is a number.")
    names = as_names("traits", traits)
    n = whole("individuals", individuals, 1, MOST_VALUES // (len(life.stages) + len(names)))
    families = tuple(s.distribution(_SIZE if s.spread == "size" else 1) for s in life.stages)
    tree = Tree.of(life.parents, families, conditional=False)
    centre, mean, unit = _centre(life, tree, means or {})

    rng = generator(seed)
    z, block = rng.standard_normal((len(names), n)), np.arange(n) % whole("blocks", blocks, 1)
    a, b = (_by_trait(k, v, len(names)) for k, v in (("slope", slope), ("curvature", curvature)))
    effect = a @ z + b @ z**2 / 2 - numbers("block_effect", block_effect)[0] * block
    columns: dict[str, object] = {"block": block + 1, **dict(zip(names, z, strict=True))}
    truth = {
        "coefficients": dict(zip(names, (unit * a).tolist(), strict=True))
        | {f"I({name}^2)": float(unit * c / 2) for name, c in zip(names, b, strict=True)},
        "central_fitness": mean,
    }
    variances = numbers("sire_variance and dam_variance", [sire_variance, dam_variance])
    if variances.min() < 0 or (variances.any() and not sires):
        raise OptionError("A variance among parents needs sires, and cannot be negative.")
    parents = []
    if whole("sires", sires, 0, n):
        dam = np.arange(n) * (sires * whole("dams", dams, 1, n // sires)) // n
        columns |= {"sire": dam // dams + 1, "dam": dam + 1}
        parents = list(zip((dam // dams, dam), np.sqrt(variances), strict=True))
        truth |= dict(zip(("sire_variance", "dam_variance"), unit**2 * variances, strict=True))

    def means_at(effect: Floats) -> Means:
        return tree.at(centre + unit * np.outer(life.is_fitness, effect), np.full(n, life.root))

    with np.errstate(all="ignore"):
        y = tree.draw(_inherited(means_at, effect, parents, rng).theta, np.full(n, life.root), rng)
        below, middle, above = (
            float((life.is_fitness @ means_at(effect + h).scaled_up(life.is_subsample).mu).mean())
            for h in (-1e-5, 0, 1e-5)
        )
    truth["mean_fitness"] = middle
    if parents:
        truth["additive_variance"] = 4 * variances[0] * ((above - below) / 2e-5) ** 2
    for stage, values in zip(life.stages, y, strict=True):
        columns[stage.name] = values if stage.spread == "sd" else values.astype(np.int64)
    return labelled(pd.DataFrame(columns), truth)


def _inherited(
    means_at: Callable[[Floats], Means],
    fixed: Floats,
    parents: list[tuple[Ints, float]],
    rng: np.random.Generator,
) -> Means:
    """With the parents' effects added. Those that would pass a pole are drawn again."""
    effects, past = [np.zeros(level.max() + 1) for level, _ in parents], np.ones(len(fixed), bool)
    for _ in range(100 if parents else 1):
        total = fixed.copy()
        for own, (level, sd) in zip(effects, parents, strict=True):
            own[level[past]] = rng.normal(0, sd, len(own))[level[past]]
            total += own[level]
        means = means_at(total)
        if not (past := ~np.asarray((np.abs(means.mu) < 1e9).all(axis=0))).any():
            return means
    raise OptionError(
        "With these effects some individual has no finite mean, as happens past a negative "
        "binomial's pole. Use a smaller slope, or a negative curvature."
    )


def _centre(
    life: LifeHistory, tree: Tree, means: Mapping[str, float]
) -> tuple[Floats, float, float]:
    """The central individual's eta and fitness, and the effect that would double it linearly."""
    for name in means:
        one_of("Each key of means", name, life.names)
    theta = []
    for stage, family in zip(life.stages, tree.families, strict=True):
        usual = 0.8 if stage.is_yes_or_no else stage.least + 10
        mean = numbers("means", means.get(stage.name, usual))[:1]
        if not family.least < mean[0] < family.most:
            raise OptionError(
                f"The family of {shown(stage.name)} cannot have the mean {mean[0]:g}."
            )
        theta.append(family.theta(mean))
    eta = tree.predictor(np.array(theta)) - tree.origin
    scale = Scale("fitness", life.is_fitness, life.is_subsample, np.empty(0))
    value, slope = scale.at(tree.at(eta, np.ones(1)), life.is_fitness.astype(float)[:, None, None])
    return eta, value.item(), value.item() / slope.item()


def _by_trait(keyword: str, value: ArrayLike, count: int) -> Floats:
    given = numbers(keyword, value).ravel()
    return np.resize(given, count) if np.ndim(value) == 0 else np.append(given, [0] * count)[:count]
