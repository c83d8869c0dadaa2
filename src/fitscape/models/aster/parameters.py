"""An aster fit's estimates by name, with their errors and intervals."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.lives.families import spread_of
from fitscape.models.aster import summaries
from fitscape.models.aster.fit import Fit
from fitscape.models.aster.model import Model
from fitscape.models.aster.prediction import Predictor
from fitscape.tables.errors import FitscapeError

if TYPE_CHECKING:
    from fitscape.models.random.variances import Variances

MOST_LEVELS = 60


class Parameters:
    def __init__(self, model: Model, fit: Fit, expected_information: bool) -> None:
        self.model, self.fit, self.life = model, fit, model.life
        self.predictor = Predictor(fit, expected_information)

    @cached_property
    def beta(self) -> Floats:
        """NaN for a column that is aliased or left open, and infinite for one that runs off."""
        basis = self.fit.pooled.design.basis
        value = np.full(len(basis.sizes), np.nan)
        value[basis.kept] = self.fit.best.coefficients[basis.kept]
        if edge := self.predictor.edge:
            size = np.linalg.norm(basis.weights, axis=1) * 1e-7
            with np.errstate(all="ignore"):
                fixed = np.linalg.norm(basis.weights @ edge.idle, axis=1) <= size
            push = basis.weights @ edge.limit.direction
            runs_off = np.where(fixed & (np.abs(push) > size), np.copysign(np.inf, push), np.nan)
            moves = np.linalg.norm(basis.weights @ edge.limit.null, axis=1) > size
            value = np.where(moves, runs_off, value)
        return value

    @cached_property
    def covariance(self) -> Floats:
        root = self.fit.pooled.design.basis.weights @ self.predictor.root
        spreads = self.predictor.through_spreads(lambda solution: solution.coefficients)
        missing = ~np.isfinite(self.beta)
        return np.where(missing | missing[:, None], np.nan, root @ root.T + spreads @ spreads.T)

    @cached_property
    def df(self) -> Floats | float:
        """A contrast among a few random levels has few degrees of freedom."""
        if not (random := self.fit.best.random):
            return np.inf
        contrasts = self.fit.pooled.design.basis.weights @ random.bridge.to_beta
        return random.effects.degrees_of_freedom(contrasts)

    @cached_property
    def variances(self) -> "Variances | None":
        if not (random := self.fit.best.random):
            return None
        from fitscape.models.random.variances import Own, Variances

        return Variances(random.effects, Own())

    @cached_property
    def spreads(self) -> Estimates:
        """The estimated sizes and SDs, with profile intervals."""
        fit, profile = self.fit, self.fit.profile
        assert profile
        value = np.array([spread_of(fit.best.tree.families[j]) for j in fit.pooled.estimated])
        error = np.linalg.norm(profile.covariance_root, axis=1)
        ends = np.full((len(value), 2), np.nan)
        for k in range(len(value)):
            with suppress(FitscapeError):
                ends[k] = np.exp(profile.interval(k))
        error = np.where(error > 0, error, np.nan) * value
        return replace(Estimates.bare(value), std_error=error, lower=ends[:, 0], upper=ends[:, 1])

    @cached_property
    def mean_fitness(self) -> Estimates:
        return summaries.mean_fitness(self.predictor)

    @property
    def has_ages(self) -> bool:
        stages = [stage for stage in self.life.stages if stage.fitness]
        return all((stage.age or 0) > 0 and stage.spread != "sd" for stage in stages)

    @cached_property
    def growth_rate(self) -> Estimates:
        return summaries.population_growth(self.predictor)

    @cached_property
    def additive(self) -> tuple[Estimates, Estimates] | None:
        """The additive variance for fitness, and the gain that it predicts."""
        sire, variances = self.model.sire, self.variances
        if sire is None or variances is None:
            return None
        entry = variances.random.design.covariance.owns[sire].start
        return summaries.additive_variance(
            self.predictor, sire, entry, variances.estimates, variances.jacobian
        )

    @cached_property
    def profiles(self) -> summaries.Profiles:
        return summaries.Profiles(self.predictor, self.model)

    @cached_property
    def by_level(self) -> dict[str, Estimates]:
        """Fitness at the levels of each factor."""
        found = {}
        for name, labels in self.profiles.factors.items():
            if len(labels.levels) <= MOST_LEVELS:
                # A covariate's mean can be a value for which some expression of it is undefined.
                with suppress(FitscapeError):
                    found[name] = self.profiles.by_level(name)
        return found

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """Those about all the data, by quantity."""
        life, structure = self.life, self.fit.structure
        coefficients = Estimates.from_variance(self.beta, self.covariance, self.df)
        blocks = [Block("coefficient", structure.names, None, coefficients)]
        for kind in ("size", "sd"):
            own = [
                k for k, j in enumerate(self.fit.pooled.estimated) if life.stages[j].spread == kind
            ]
            names = [life.names[self.fit.pooled.estimated[k]] for k in own]
            blocks += [Block(kind, names, None, self.spreads.part(own))] if own else []
        blocks += self.variances.blocks() if self.variances else []
        whole = {"mean_fitness": self.mean_fitness}
        whole |= zip(("additive_variance", "response"), self.additive or (), strict=False)
        whole |= {"growth_rate": self.growth_rate} if self.has_ages else {}
        blocks += [Block(name, [life.fitness], None, found) for name, found in whole.items()]
        return {block.quantity: block for block in blocks if len(block.terms)}

    @cached_property
    def pearson(self) -> Floats:
        """(stages, n): NaN where a stage was not reached, or is certain."""
        best, pooled = self.fit.best, self.fit.pooled
        n = best.tree.of_parents(best.y, pooled.structure.lives.root)
        xi, v = pooled.spread_out(best.means.xi), pooled.spread_out(best.means.v)
        with np.errstate(all="ignore"):
            return np.where(n * v > 0, (best.y - n * xi) / np.sqrt(n * v), np.nan)
