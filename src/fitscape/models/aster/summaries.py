"""Figures for a whole population: mean fitness, its additive variance, and the growth rate."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.engine.estimates import Z95, Estimates, bounded
from fitscape.engine.lives.scales import growth_rate
from fitscape.models.aster.fit import Solution
from fitscape.models.aster.model import Model
from fitscape.models.aster.prediction import Individuals, Predictor, scale_of
from fitscape.tables.labels import Labels
from fitscape.tables.reading import load

MOST_CELLS = 2_000
CURVE_POINTS = 41


def mean_fitness(predictor: Predictor) -> Estimates:
    """Over the fitted rows, with any random effects at zero."""
    who = Individuals.pooled(predictor.fit)
    return predictor.mean_fitness(who, np.zeros(len(who.known), np.intp))


def mean_births(predictor: Predictor, solution: Solution) -> Floats:
    """(stages of fitness, 1), without errors."""
    who, life = Individuals.pooled(predictor.fit), predictor.fit.structure.life
    with np.errstate(all="ignore"):
        each = predictor.values(solution, who, scale_of(life, "births"))
    return np.asarray(np.average(each, 1, who.rows.root, keepdims=True))


def plain_growth(predictor: Predictor, births: Floats) -> Floats:
    ages = scale_of(predictor.fit.structure.life, "births").ages
    with np.errstate(all="ignore"):
        return growth_rate(births, births[:, None], ages)[0].ravel()


def population_growth(predictor: Predictor) -> Estimates:
    """From the mean births at each age."""
    who = Individuals.pooled(predictor.fit)
    births = scale_of(predictor.fit.structure.life, "births")

    def rate(solution: Solution) -> Floats:
        return plain_growth(predictor, mean_births(predictor, solution))

    with np.errstate(all="ignore"):
        means = predictor.averages(who, births, np.zeros(len(who.known), np.intp))
        value, gradient = growth_rate(*means, births.ages)
        moves = np.append(gradient[0].T @ predictor.root, predictor.through_spreads(rate))
    return bounded(value[0], np.array([moves @ moves]), 0, np.inf)


def additive_variance(
    predictor: Predictor, sire: int, entry: int, variances: Estimates, jacobian: Floats
) -> tuple[Estimates, Estimates]:
    """4 nu (du/db)^2, and that over u, for mean fitness u and a sire's effect b, at b = 0.

    `entry` is the place of nu among the `variances`, whose `jacobian` is from the engine's.
    """
    random, who = predictor.best.random, Individuals.pooled(predictor.fit)
    assert random
    scale, group = scale_of(predictor.fit.structure.life, "fitness"), np.zeros(len(who.known), int)
    # A relative's effect is its whole breeding value, and a sire's is half of his.
    times = 1 if random.effects.groupings[sire].related else 4
    h = 1e-4 * float(random.bridge.weights[sire][0, 0])
    step = h * random.loadings[sire][:, None] * np.ones(len(group))
    offset = 0 if who.rows.offset is None else who.rows.offset
    beside = [replace(who, rows=replace(who.rows, offset=offset + k * step)) for k in (-1, 1)]

    def factors(below: Floats, above: Floats) -> Floats:
        slope, mean = (above - below) / (2 * h), (above + below) / 2
        return times * np.append(slope**2, slope**2 / mean)

    def at_other_sizes(solution: Solution) -> Floats:
        assert solution.random
        u = (np.average(predictor.values(solution, w, scale), 1, who.rows.root) for w in beside)
        return factors(*u) * float(solution.random.effects.covariance(sire)[0, 0])

    with np.errstate(all="ignore"):
        (u0, g0), (u1, g1) = (predictor.averages(w, scale, group) for w in beside)
        factor, nu = factors(u0[0], u1[0]), variances.part([entry])
        of_slope, of_mean = ((g1 - g0) / (u1 - u0)).ravel(), ((g1 + g0) / (u1 + u0)).ravel()
        # The gradients of the log of each factor, on the engine's scale.
        logs = np.array([2 * of_slope, 2 * of_slope - of_mean]) @ random.bridge.to_beta
        errors = random.effects.uncertainty
        of_factor = np.einsum("ij,jk,ik->i", logs, errors.beta, logs)
        between = logs @ errors.between @ jacobian[entry]
        variance = factor**2 * (nu.std_error**2 + nu.value * (2 * between + nu.value * of_factor))
        variance += (predictor.through_spreads(at_other_sizes) ** 2).sum(axis=-1)
        # The variance's own interval, combined on the log scale with that of the factor.
        value, margin = factor * nu.value, Z95 * np.sqrt(of_factor)
        correlation = np.clip(np.nan_to_num(between / np.sqrt(of_factor) / nu.std_error), -1, 1)
        ends = []
        for sign, end in ((-1, nu.lower), (1, nu.upper)):
            own = np.abs(np.log(end / nu.value))
            whole = np.sqrt(own**2 + margin**2 + 2 * correlation * own * margin)
            ends.append(np.where(np.isfinite(own), value * np.exp(sign * whole), factor * end))
    both = Estimates(value, np.sqrt(variance), ends[0], ends[1], np.full(2, np.nan))
    return both.part([0]), both.part([1])


class Profiles:
    """Mean fitness along each covariate: other numbers at their means, factors as they occur."""

    def __init__(self, predictor: Predictor, model: Model) -> None:
        self.predictor, self.model = predictor, model
        given, root = model.covariates, model.structure.lives.root
        self.factors = {k: v for k, v in given.items() if isinstance(v, Labels)}
        self.numbers = {k: v for k, v in given.items() if not isinstance(v, Labels)}
        codes = pd.DataFrame({k: v.codes for k, v in enumerate(self.factors.values())})
        cell = codes.groupby(list(codes)).ngroup().to_numpy() if self.factors else 0 * root
        _, self.first, cell = np.unique(cell, return_index=True, return_inverse=True)
        self.weights = np.bincount(cell, root).astype(np.float64)
        if len(self.first) > MOST_CELLS:
            self.factors, self.numbers = {}, {}

    def _individuals(self, copies: int, given: Mapping[str, Floats]) -> Individuals:
        rows = np.tile(self.first, copies)
        columns: dict[str, object] = {
            name: pd.Categorical.from_codes(labels.codes[rows], pd.Index(labels.levels))
            for name, labels in self.factors.items()
        }
        columns |= {name: np.full(len(rows), np.nanmean(x)) for name, x in self.numbers.items()}
        table = replace(load(pd.DataFrame(columns | dict(given)), individuals=False), wary=False)
        who = Individuals.new(self.predictor.fit, self.model, table, [])
        return replace(who, rows=replace(who.rows, root=np.tile(self.weights, copies)))

    def by_level(self, name: str) -> Estimates:
        level = self.factors[name].codes[self.first]
        return self.predictor.mean_fitness(self._individuals(1, {}), level % (level.max() + 1))

    def along(self, name: str) -> tuple[Floats, Estimates]:
        x = np.unique(self.numbers[name][np.isfinite(self.numbers[name])])
        x = np.linspace(x[0], x[-1], CURVE_POINTS) if len(x) > 5 else x
        point = np.repeat(np.arange(len(x)), len(self.first))
        return x, self.predictor.mean_fitness(self._individuals(len(x), {name: x[point]}), point)
