"""A surface of lifetime fitness, as an aster model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.lives.tree import Likelihood
from fitscape.engine.surfaces.averages import Estimate
from fitscape.engine.surfaces.links import Lifetime
from fitscape.engine.surfaces.shapes import Shape
from fitscape.models.aster import fit as aster
from fitscape.models.aster.effects import intercepts
from fitscape.models.aster.model import Part, Structure
from fitscape.models.life.records import Lives
from fitscape.models.random.effects import RandomEffects
from fitscape.models.random.groupings import Grouping
from fitscape.selection.surface.solving import Observed, Solved


@dataclass(frozen=True, eq=False)
class ByAster(Solved):
    fit: aster.Fit

    @staticmethod
    def of(
        observed: Observed, shape: Shape, lives: Lives, X: Floats, terms: list[Grouping]
    ) -> "ByAster":
        life, on_fitness = lives.life, lives.life.is_fitness.astype(np.float64)
        given = [(np.ones(len(on_fitness)), observed.points.covariates), (on_fitness, X)]
        parts = [Part(loading, own, ("",) * len(own)) for loading, own in given if len(own)]
        groupings = tuple(replace(term, loading=tuple(on_fitness)) for term in terms)
        structure = Structure(lives, False, intercepts(life, [], ()), parts, None, groupings)
        return ByAster(
            observed, shape, aster.Fit.of(aster.Pooled.of(structure), lives.y)
        )._checked()

    def _checked(self) -> "ByAster":
        if limit := self.fit.best.limit:
            self._check_finite(np.abs(self._weights @ limit.null).max(axis=1))
        return self

    @property
    def _weights(self) -> Floats:
        return self.fit.pooled.design.basis.weights

    @property
    def effects(self) -> RandomEffects | None:
        return self.fit.best.random.effects if self.fit.best.random else None

    def _at(self, solution: aster.Solution) -> Estimate:
        life = self.fit.structure.life
        link = Lifetime(solution.tree, life.is_fitness, life.is_subsample)
        effects = solution.random.effects if solution.random else None
        return self._estimate(link, self._weights @ solution.beta, effects)

    @cached_property
    def estimate(self) -> Estimate:
        return self._at(self.fit.best)

    @cached_property
    def root(self) -> Floats:
        if not (random := self.fit.best.random):
            return self._weights @ self.fit.best.peak.covariance_root(expected=False)
        of_beta, of_splines = random.effects.joint_root(len(self.shape.smooths))
        return self._arranged(self._weights @ random.bridge.to_beta @ of_beta, [of_splines])

    def through_sizes(self, figures: Callable[[Estimate], Floats]) -> Floats | None:
        profile = self.fit.profile
        return profile.errors_of(lambda solution: figures(self._at(solution))) if profile else None

    @cached_property
    def loglik(self) -> float:
        best, pooled = self.fit.best, self.fit.pooled
        with np.errstate(all="ignore"):
            at = Likelihood.at(best.tree, best.eta(), pooled.rows.root, pooled.added_up(best.y))
            return at.loglik + best.tree.log_base(best.y, pooled.structure.lives.root)

    @property
    def unpenalised(self) -> int:
        return self.fit.rank + len(self.fit.pooled.estimated)

    @cached_property
    def uncertain(self) -> Floats:
        limit = self.fit.best.limit
        if limit is None:
            return np.ones(self.fit.y.shape[1])
        # A stage that is certain in every row marks none of them.
        held = limit.low | limit.high
        free = ~held[~held.all(axis=1)].any(axis=0)
        return self.fit.pooled.spread_out(np.where(free | ~free.any(), 1.0, 0.0))

    @cached_property
    def residuals(self) -> Floats:
        mean, variance = self.fit.fitness_moments()
        return (self.observed.population.W - mean) / np.sqrt(np.maximum(variance, 1e-300))

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.fit.draw(rng, new_effects=False)

    def refit(self, y: Floats) -> "ByAster":
        if self.shape.smooths and self.effects:
            return replace(
                self, fit=aster.Fit(self.fit.best.held(y, self.effects.point.theta), None)
            )
        return replace(self, fit=self.fit.refit(y))._checked()

    def smoothed(self, theta: Floats) -> "ByAster":
        return replace(self, fit=aster.Fit(self.fit.best.held(self.fit.y, theta), None))
