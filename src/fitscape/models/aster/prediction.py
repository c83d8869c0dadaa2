"""Predictions from an aster fit with their errors: row by row, or averaged over groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.estimates import Estimates, bounded
from fitscape.engine.lives.design import Rows
from fitscape.engine.lives.edge import Edge
from fitscape.engine.lives.scales import Scale
from fitscape.engine.lives.tree import Means
from fitscape.models.aster.fit import Fit, Solution
from fitscape.models.aster.model import Model
from fitscape.models.expressions import read
from fitscape.models.life.history import LifeHistory
from fitscape.models.roots import covariance_root
from fitscape.models.terms import new_numbers
from fitscape.tables.errors import DataError
from fitscape.tables.table import Table


def scale_of(life: LifeHistory, name: str) -> Scale:
    ages = np.array([stage.age for stage in life.stages if stage.fitness], float)
    return Scale(name, life.is_fitness, life.is_subsample, ages)


@dataclass(frozen=True, eq=False)
class Individuals:
    """The rows to predict."""

    rows: Rows
    placed: dict[int, tuple[Floats, Ints]]
    """For the random terms in use, columns and levels."""
    known: Mask
    """False where a value is missing, or the fit cannot tell its effect from another's."""

    @staticmethod
    def fitted(fit: Fit, used: list[int]) -> "Individuals":
        structure = fit.structure
        columns, groupings = (part.columns for part in structure.parts), structure.groupings
        rows = fit.pooled.design.rows(columns, structure.offset, structure.lives.root)
        placed = {t: (groupings[t].effects.columns, groupings[t].labels.codes) for t in used}
        return Individuals(rows, placed, np.ones(len(rows.root), bool))

    @staticmethod
    def pooled(fit: Fit) -> "Individuals":
        return Individuals(fit.pooled.rows, {}, np.ones(len(fit.pooled.rows.root), bool))

    @staticmethod
    def new(fit: Fit, model: Model, table: Table, used: list[int]) -> "Individuals":
        structure, basis = fit.structure, fit.pooled.design.basis
        columns = [part.for_new(table) for part in structure.parts]
        rows = fit.pooled.design.rows(iter(columns), model.offset_for(table), _root(model, table))
        placed = {t: structure.groupings[t].for_new(table) for t in used}
        values = [rows.X, *([] if rows.offset is None else [rows.offset])]
        values += [Z for Z, _ in placed.values()]
        known = np.asarray(np.isfinite(np.concatenate(values)).all(axis=0))
        for null in basis.null.T:
            known &= np.abs(structure.change(null / basis.sizes, columns)).max(axis=0) < 1e-6
        return Individuals(rows, placed, known)


def _root(model: Model, table: Table) -> Floats:
    """One individual, unless the table says how many started."""
    root = model.life.root
    if not isinstance(root, str):
        return np.full(len(table), root)
    try:
        node = read(table, root)
        given = all(table.find(name) is not None for name in node.columns())
    except DataError:
        given = False
    return new_numbers(table, node, {}) if given else np.ones(len(table))


class Predictor:
    def __init__(self, fit: Fit, expected_information: bool) -> None:
        self.fit, self.best, self.expected_information = fit, fit.best, expected_information
        self.T = fit.pooled.design.wide

    @cached_property
    def root(self) -> Floats:
        """(rank, k): of the covariance of beta, with the sizes and SDs held still."""
        if not (random := self.best.random):
            return self.best.peak.covariance_root(expected=self.expected_information)
        return random.bridge.to_beta @ covariance_root(random.effects.uncertainty.beta)

    @cached_property
    def edge(self) -> Edge | None:
        best = self.best
        if best.limit is None:
            return None
        rows = self._with_effects(best, replace(Individuals.pooled(self.fit), placed=self._all))
        return Edge(replace(best.peak.problem, tree=best.tree, rows=rows), best.beta, best.limit)

    @property
    def _all(self) -> dict[int, tuple[Floats, Ints]]:
        return dict(self.best.random.placed) if self.best.random else {}

    def through_spreads(self, figures: Callable[[Solution], Floats]) -> Floats:
        """(..., k): how each figure moves with the errors of the sizes and SDs."""
        return self.fit.profile.errors_of(figures) if self.fit.profile else np.zeros((1, 0))

    @staticmethod
    def _with_effects(solution: Solution, who: Individuals) -> Rows:
        if not (who.placed and solution.random):
            return who.rows
        added, offset = solution.random.on_rows(who.placed), who.rows.offset
        return replace(who.rows, offset=added if offset is None else offset + added)

    def _passes(
        self, solution: Solution, who: Individuals, witness: Floats | None = None
    ) -> Iterator[tuple[slice, Rows, Means]]:
        wide = self.T @ solution.beta
        for run, rows in self._with_effects(solution, who).chunks:
            if witness is None or self.edge is None:
                yield run, rows, solution.tree.at(rows.eta(wide), rows.root)
            else:
                yield run, rows, self.edge.partly_back(rows, witness)

    def values(
        self, solution: Solution, who: Individuals, scale: Scale, witness: Floats | None = None
    ) -> Floats:
        passes = self._passes(solution, who, witness)
        return np.hstack([scale.at(means, means.v[:, None][:, :0])[0] for *_, means in passes])

    def _gradients(
        self, who: Individuals, scale: Scale
    ) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """Values (S, n), gradients in beta (S, rank, n), and slopes in each random term."""
        random = self.best.random
        others = [random.loadings] if random and who.placed else []
        for run, rows, means in self._passes(self.best, who):
            value, along = scale.at(means, rows.units(*others))
            gradient = np.array([self.T.T @ rows.gradient(one) for one in along])
            yield run, value, gradient, along[:, sum(rows.loadings.shape) :]

    def each(self, who: Individuals, scale: Scale) -> Estimates:
        """Arrays of (S, n)."""
        random, parts = self.best.random, []
        with np.errstate(all="ignore"):
            for run, value, gradient, slopes in self._gradients(who, scale):
                if not random:
                    variance = ((self.root.T @ gradient) ** 2).sum(axis=1)
                else:
                    variance = np.array(
                        [
                            random.effects.error_variance(
                                random.bridge.to_beta.T @ own,
                                {
                                    t: (Z[:, run] * s[t], at[run])
                                    for t, (Z, at) in who.placed.items()
                                },
                            )
                            for own, s in zip(gradient, slopes, strict=True)
                        ]
                    )
                parts.append((self._in_limit(value, gradient, scale), variance))
            value, variance = np.concatenate(parts, axis=2)
            value[:, ~who.known] = np.nan
            variance += (self.through_spreads(lambda s: self.values(s, who, scale)) ** 2).sum(
                axis=-1
            )
            bounds = scale.bounds(self.best.tree, who.rows.root)
            estimates = bounded(value, variance, *bounds)
            return self._one_sided(estimates, who, scale, bounds[1], lambda values: values)

    def averages(self, who: Individuals, scale: Scale, group: Ints) -> tuple[Floats, Floats]:
        """By group, weighted by the roots: values (S, G), and gradients (S, rank, G)."""
        weights = who.rows.root / np.bincount(group, who.rows.root)[group]
        totals = []
        with np.errstate(all="ignore"):
            for run, value, gradient, _ in self._gradients(who, scale):
                both = np.concatenate(
                    [np.where(who.known[run], value, np.nan)[:, None], gradient], 1
                )
                totals.append(_add_up(both * weights[run], group[run], group.max() + 1))
        total = np.sum(totals, axis=0)
        return total[:, 0], total[:, 1:]

    def mean_fitness(self, who: Individuals, group: Ints) -> Estimates:
        scale = scale_of(self.fit.structure.life, "fitness")
        value, gradient = self.averages(who, scale, group)
        weights = who.rows.root / np.bincount(group, who.rows.root)[group]

        def average(values: Floats) -> Floats:
            return _add_up(values * weights, group, value.shape[1])

        with np.errstate(all="ignore"):
            variance = ((self.root.T @ gradient) ** 2).sum(axis=1)
            moves = self.through_spreads(lambda s: average(self.values(s, who, scale)))
            bounds = scale.bounds(self.best.tree, who.rows.root)
            value = self._in_limit(value, gradient, scale)
            estimates = bounded(value, variance + (moves**2).sum(axis=-1), *bounds)
            estimates = self._one_sided(estimates, who, scale, bounds[1], average)
        e = estimates
        return Estimates(e.value[0], e.std_error[0], e.lower[0], e.upper[0], e.p_value[0])

    def _in_limit(self, value: Floats, gradient: Floats, scale: Scale) -> Floats:
        """What the limiting model leaves open is NaN, or infinite on a canonical scale."""
        if self.edge is None:
            return value
        gradient = gradient / np.maximum(np.abs(gradient).max(axis=1, keepdims=True), 1)
        limit, size = self.edge.limit, 1e-7 * np.linalg.norm(gradient, axis=1) + 1e-12
        runs_off, push = np.full(value.shape, np.nan), limit.direction @ gradient
        if scale.name.endswith("canonical"):
            fixed = np.linalg.norm(self.edge.idle.T @ gradient, axis=1) <= size
            runs_off = np.where(fixed & (np.abs(push) > size), np.copysign(np.inf, push), np.nan)
        return np.where(np.linalg.norm(limit.null.T @ gradient, axis=1) <= size, value, runs_off)

    def _one_sided(
        self,
        found: Estimates,
        who: Individuals,
        scale: Scale,
        most: Floats,
        summary: Callable[[Floats], Floats],
    ) -> Estimates:
        """Widen the intervals of a limiting model to what the data still allow."""
        if self.edge is None:
            return found
        lower, upper, value = found.lower, found.upper, found.value
        for beta in self.edge.witnesses:
            other = summary(self.values(self.best, who, scale, beta))
            moved = np.isinf(value) | ~np.isclose(other, value, rtol=1e-7, atol=0)
            lower = np.where(moved, np.minimum(lower, other), lower)
            upper = np.where(moved, np.maximum(upper, other), upper)
        if self.edge.idle.size and not scale.name.endswith("canonical"):
            theta = replace(scale, name="conditional_canonical")
            moves = [self.edge.idle.T @ g for _, _, g, _ in self._gradients(who, theta)]
            unreached = np.abs(np.concatenate(moves, axis=2)).max(axis=1) > 1e-7
            unknown = summary(scale.depends_on(self.best.tree, unreached).astype(float)) > 0
            if scale.name == "conditional_mean":
                value, lower = np.where(unknown, np.nan, [value, lower])
            upper = np.where(unknown, most, upper)
        error, lower, upper = np.where(np.isnan(value), np.nan, [found.std_error, lower, upper])
        return Estimates(value, error, lower, upper, found.p_value)


def _add_up(values: Floats, group: Ints, count: int) -> Floats:
    sums = [np.bincount(group, row, count) for row in values.reshape(-1, len(group))]
    return np.reshape(sums, (*values.shape[:-1], count)).astype(np.float64)
