"""Fitting an aster model: equal rows pooled, then coefficients, random effects and sizes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.basis import equal_rows
from fitscape.engine.lives import fitting
from fitscape.engine.lives.design import Design, Rows
from fitscape.engine.lives.families import Count, spread_of, with_spread
from fitscape.engine.lives.fitting import EXACT, ROUGH, Peak, Problem
from fitscape.engine.lives.profile import Profile
from fitscape.engine.lives.recession import Limit
from fitscape.engine.lives.tree import Means, Tree
from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.models.aster.model import Structure

if TYPE_CHECKING:
    from fitscape.models.aster.random import Laplaced

LEAST_SIZE = 1e-3
# Times the mean. The variance is then within 0.1% of Poisson's.
_MOST_SIZE = 1e3
_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Pooled:
    """What refits to other histories share. Equal rows are added up, with their number as root."""

    structure: Structure
    design: Design
    rows: Rows
    pool: Ints | None
    first: Ints | slice

    @staticmethod
    def of(structure: Structure) -> "Pooled":
        parts, root, offset = structure.parts, structure.lives.root, structure.offset
        alike: list[Floats | Ints] = [np.zeros((1, len(root))), *(part.columns for part in parts)]
        alike += [] if offset is None else [offset]
        for grouping in structure.groupings:
            alike += [grouping.effects.columns, grouping.labels.codes[None]]
        pool, first = equal_rows(alike)
        kept = slice(None) if pool is None else first
        blocks = [(part.loading, part.columns[:, kept]) for part in parts]
        intercepts = np.reshape(list(structure.intercepts.values()), (-1, len(structure.lives.y)))
        design = Design.of(intercepts, blocks)
        rows = design.rows(
            (columns for _, columns in blocks),
            None if offset is None else offset[:, kept],
            root if pool is None else np.bincount(pool, root).astype(np.float64),
        )
        return Pooled(structure, design, rows, pool, kept)

    def added_up(self, y: Floats) -> Floats:
        return y if self.pool is None else np.array([np.bincount(self.pool, row) for row in y])

    def spread_out(self, values: Floats) -> Floats:
        return values if self.pool is None else values.take(self.pool, axis=-1)

    @cached_property
    def estimated(self) -> list[int]:
        """The stages whose size or SD is."""
        return [j for j, stage in enumerate(self.structure.life.stages) if stage.is_estimated]


@dataclass(frozen=True, eq=False)
class Solution:
    """The maximum for given sizes and SDs."""

    pooled: Pooled
    y: Floats
    tree: Tree
    peak: Peak
    """Without the random effects, and perhaps at other sizes if there are any."""
    random: "Laplaced | None"

    @property
    def beta(self) -> Floats:
        return self.random.beta if self.random else self.peak.beta

    @property
    def limit(self) -> Limit | None:
        return self.peak.limit

    @cached_property
    def loglik(self) -> float:
        kernel = self.random.effects.point.loglik if self.random else self.peak.loglik
        with np.errstate(all="ignore"):
            return kernel + self.tree.log_base(self.y, self.pooled.structure.lives.root)

    @cached_property
    def coefficients(self) -> Floats:
        """In the user's units and from the origin of R's aster; zero for an aliased column."""
        tree, design, beta = self.tree, self.pooled.design, self.beta
        if self.pooled.estimated:
            usual = Tree.of(tree.parents, tree.families, tree.conditional)
            beta = beta + design.nearest((tree.origin - usual.origin)[:, 0])
        return design.basis.weights @ beta

    def eta(self, effects: list[Floats] | None = None) -> Floats:
        """Of the pooled rows, given the random effects: by default their modes."""
        eta = self.pooled.rows.eta(self.pooled.design.wide @ self.beta)
        return eta + self.random.on_pooled(effects) if self.random else eta

    @cached_property
    def means(self) -> Means:
        with np.errstate(all="ignore"):
            return self.tree.at(self.eta(), self.pooled.rows.root)

    def held(self, y: Floats, theta: Floats) -> "Solution":
        """A model with splines, refitted with these variances and with its sizes held."""
        assert self.random
        pooled = self.pooled.added_up(y)
        random = self.random.bridge.fit(self.tree, pooled, self.eta(), theta, held=True)
        return replace(self, y=y, random=random)

    def with_spreads(self, values: Floats) -> "Solution":
        families = list(self.tree.families)
        for j, value in zip(self.pooled.estimated, values, strict=True):
            families[j] = with_spread(families[j], float(value))
        tree = replace(self.tree, families=tuple(families))
        if self.random:
            return replace(self, tree=tree, random=self.random.for_tree(tree, self.means))
        problem = replace(self.peak.problem, tree=tree)
        return replace(
            self, tree=tree, peak=fitting.fit(problem, self.peak.for_tree(tree), self.limit)
        )


@dataclass(frozen=True, eq=False)
class Fit:
    best: Solution
    profile: Profile[Solution] | None

    @staticmethod
    def of(pooled: Pooled, y: Floats, earlier: "Fit | None" = None) -> "Fit":
        structure = pooled.structure
        near = None if earlier is None else earlier.profile.fit if earlier.profile else earlier.best
        tree = near.tree if near else _first_tree(structure, y)
        fixed = _solve(pooled, y, tree, near)
        profile = _profiled(fixed)
        best = profile.fit if profile else fixed
        if structure.groupings:
            best = _with_random(best, near)
            profile = _profiled(best)
            best = profile.fit if profile else best
        if profile and (poisson := _poisson_limit(profile)):
            best = _solve(pooled, y, poisson, None)
            best = _with_random(best, None) if structure.groupings else best
        return Fit(best, profile)

    def refit(self, y: Floats) -> "Fit":
        """The same model for other histories of the same rows."""
        return Fit.of(self.pooled, y, self)

    @property
    def pooled(self) -> Pooled:
        return self.best.pooled

    @property
    def structure(self) -> Structure:
        return self.pooled.structure

    @property
    def y(self) -> Floats:
        return self.best.y

    @property
    def loglik(self) -> float:
        return self.best.loglik

    @property
    def rank(self) -> int:
        return len(self.pooled.design.basis.kept)

    @cached_property
    def df(self) -> int:
        """Every variance and size counts, at its bound or not; so does an infinite coefficient."""
        random = self.best.random
        variances = random and len(random.effects.point.theta) - len(
            random.effects.uncertainty.hidden
        )
        return self.rank + len(self.pooled.estimated) + (variances or 0)

    def fitness_moments(self, seed: int = DEFAULT_SEED) -> tuple[Floats, Floats]:
        """The mean and variance of each row's lifetime fitness, in an unconditional model."""
        lives, means, root = self.structure.lives, self.best.means, self.pooled.rows.root
        loading, sampled = lives.life.is_fitness.astype(np.float64), lives.life.is_subsample
        mean = self.pooled.spread_out(loading @ means.scaled_up(sampled).mu)
        if not sampled.any():
            W = means.weigh(loading[:, None, None] * np.ones(len(root)), means.m * means.v)
            return mean, self.pooled.spread_out(loading @ W[:, 0] / root) / lives.root
        # A count scaled up by a random fraction has no formula for its variance.
        rng = np.random.default_rng(seed)
        draws = (replace(lives, y=self.draw(rng, new_effects=False)).total() for _ in range(_DRAWS))
        return mean, sum(((draw - mean) ** 2 for draw in draws), start=0 * mean) / _DRAWS

    def draw(self, rng: np.random.Generator, *, new_effects: bool = True) -> Floats:
        best = self.best
        means = best.random.draw(best, rng) if best.random and new_effects else best.means
        theta = self.pooled.spread_out(means.theta)
        with np.errstate(all="ignore"):
            return best.tree.draw(theta, self.structure.lives.root, rng)


def _solve(pooled: Pooled, y: Floats, tree: Tree, near: Solution | None) -> Solution:
    problem = Problem(tree, pooled.design, pooled.rows, pooled.added_up(y))
    with np.errstate(all="ignore"):
        start = near.peak.for_data(problem.y) if near and near.peak.problem.tree is tree else None
    within = ROUGH if start and not pooled.estimated else EXACT
    return Solution(pooled, y, tree, fitting.fit(problem, start, within=within), None)


def _with_random(fixed: Solution, near: Solution | None) -> Solution:
    from fitscape.models.aster.random import Laplaced

    reusable = near.random if near and not (near.limit or fixed.limit) else None
    return replace(fixed, random=Laplaced.of(fixed.pooled, fixed.peak, reusable))


def _per_draw(structure: Structure, y: Floats, j: int) -> tuple[float, float]:
    """The mean and variance of one draw, ignoring all effects."""
    n = replace(structure.lives, y=y).before(j)
    reached = n > 0
    mean = float(y[j].sum() / n.sum()) if reached.any() else 0.0
    squares = (y[j] - mean * n)[reached] ** 2 / n[reached]
    return mean, float(squares.sum() / max(len(squares), 1))


def _first_tree(structure: Structure, y: Floats) -> Tree:
    families = []
    for j, stage in enumerate(structure.life.stages):
        guess = 1.0
        if stage.is_estimated:
            mean, variance = _per_draw(structure, y, j)
            size = np.clip(mean**2 / max(variance - mean, 1e-9), 0.3, 20)
            guess = float(size if stage.spread == "size" else np.sqrt(variance) or 1)
        families.append(stage.distribution(guess))
    return Tree.of(structure.life.parents, tuple(families), structure.conditional)


def _profiled(start: Solution) -> Profile[Solution] | None:
    if not (stages := start.pooled.estimated):
        return None
    bounds = []
    for j in stages:
        mean, variance = _per_draw(start.pooled.structure, start.y, j)
        sd = np.sqrt(variance) or 1
        is_count = isinstance(start.tree.families[j], Count)
        bounds.append((LEAST_SIZE, _MOST_SIZE * max(mean, 1)) if is_count else (sd / 1e6, sd * 1e3))
    x = np.log([spread_of(start.tree.families[j]) for j in stages])
    # A fit with random effects is the less precise, and needs the wider step.
    h, tolerance = (0.03, 1e-5) if start.random else (1e-3, 1e-11)
    return Profile(_refit, x, start, np.log(bounds).T, h).maximised(tolerance)


def _refit(x: Floats, start: Solution) -> Solution:
    return start.with_spreads(np.exp(x))


def _poisson_limit(profile: Profile[Solution]) -> Tree | None:
    """The tree in which the sizes that ran to their upper bound are infinite, if any did."""
    tree, families = profile.fit.tree, list(profile.fit.tree.families)
    for j, at_top in zip(profile.fit.pooled.estimated, profile.x >= profile.bounds[1], strict=True):
        if at_top and isinstance(families[j], Count):
            families[j] = with_spread(families[j], np.inf)
    changed = tuple(families) != tree.families
    return Tree.of(tree.parents, tuple(families), tree.conditional) if changed else None
