"""From terms to a fitted candidate, for each kind of fitness."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.likelihood.fitting import Optimum
from fitscape.engine.surfaces.links import Lifetime, OneStage
from fitscape.models.aster import fit as aster
from fitscape.models.aster import model as aster_model
from fitscape.models.aster.effects import entries_of
from fitscape.models.aster.parameters import Parameters
from fitscape.models.aster.result import Aster
from fitscape.models.life.history import LifeHistory
from fitscape.models.mixed import fit as mixed
from fitscape.models.mixed.model import build
from fitscape.models.mixed.result import Mixed
from fitscape.models.mixed.scaling import Scaled
from fitscape.models.random.effects import RandomEffects
from fitscape.selection.heterogeneity.fitting import Candidate, Layout, taken
from fitscape.selection.heterogeneity.plan import Terms
from fitscape.tables.errors import EstimationError
from fitscape.tables.table import Table


@dataclass(frozen=True, eq=False)
class Fitter:
    """All but `table` and `life` are as a formula spells them."""

    table: Table
    fitness: str
    family: str
    life: LifeHistory | None
    missing_fitness: str | None
    group: str
    covariates: tuple[str, ...]
    random: tuple[str, ...]

    def fit(self, terms: Terms) -> Candidate:
        start = "1" if terms.intercept else "0"
        varying = " + ".join([str(int(terms.random_intercept)), *(terms.random or ())])
        own = [] if terms.random is None else [f"({varying} || {self.group})"]
        right = [*terms.fixed, *own, *(f"(1 | {name})" for name in self.random)]
        return self._aster(terms, right) if self.life else self._mixed(terms, [start, *right])

    def _mixed(self, terms: Terms, right: list[str]) -> "ByMixed":
        formula = f"{self.fitness} ~ {' + '.join([*right, *self.covariates]).removeprefix('1 + ')}"
        model = build(
            self.table,
            formula,
            family=self.family,
            residual=None,
            related={},
            trials=None,
            where=None,
        )
        names = model.fixed.names
        of_traits = np.array([name.startswith(terms.fixed) for name in names])
        of_covariates = ~of_traits & (np.array(names) != "(Intercept)")
        layout = Layout(
            model.fixed.columns,
            np.ones((len(names), 1)),
            of_traits,
            of_covariates,
            model.groupings,
            terms.random is not None,
        )
        return ByMixed(layout, mixed.Fit.of(Scaled.of(model), model.y, restricted=False, nodes=1))

    def _aster(self, terms: Terms, right: list[str]) -> "ByAster":
        assert self.life
        given = {"all": " + ".join(self.covariates), "fitness": " + ".join(right)}
        model = aster_model.build(
            self.table,
            self.life,
            entries_of(self.life, {key: text for key, text in given.items() if text}),
            conditional=False,
            shared_intercepts=(),
            parents=aster_model.Parents(),
            where=None,
            missing_fitness=self.missing_fitness,
        )
        structure, (J, n) = model.structure, model.structure.lives.y.shape
        X = np.concatenate([np.ones((J, n)), *(part.columns for part in structure.parts)])
        loadings = np.vstack([np.eye(J), *(p.loading for p in structure.parts for _ in p.names)])
        later, of_covariates = np.arange(len(X)) >= J, np.char.startswith(structure.names, "all: ")
        layout = Layout(
            X,
            loadings,
            later & ~of_covariates,
            of_covariates,
            structure.groupings,
            terms.random is not None,
        )
        return ByAster(layout, model, aster.Fit.of(aster.Pooled.of(structure), structure.lives.y))

    def with_sizes_of(self, candidate: Candidate) -> "Fitter":
        """Holding a life history's sizes makes each of the many refits several times faster."""
        if not (self.life and isinstance(result := candidate.result, Aster)):
            return self
        stages, sizes, sds = [], result.sizes, result.sds
        for stage in self.life.stages:
            if np.isinf(size := sizes.get(stage.name, 0)):
                stage = replace(stage, family=stage.family.replace("negative_binomial", "poisson"))
            elif stage.spread:
                stage = replace(stage, size=size or None, sd=sds.get(stage.name))
            stages.append(stage)
        return replace(self, life=LifeHistory(stages, self.life.root))


@dataclass(frozen=True, eq=False)
class ByMixed(Candidate):
    fit: mixed.Fit

    @cached_property
    def result(self) -> Mixed:
        return Mixed.of(self.fit)

    @property
    def refittable(self) -> mixed.Fit:
        return self.fit

    @property
    def effects(self) -> RandomEffects:
        return self.fit.random

    @property
    def link(self) -> OneStage:
        return OneStage(self.fit.model.family)

    @property
    def coefficients(self) -> Floats:
        return self.fit.far_beta

    @property
    def from_engine(self) -> Floats:
        return self.fit.unit * self.fit.scaled.fixed.weights

    def at(self, optimum: Optimum) -> "ByMixed":
        return replace(self, fit=replace(self.fit, optimum=optimum))

    def trained_on(self, rows: Mask) -> "ByMixed":
        fit, model, at = self.fit, self.fit.model, np.flatnonzero(rows)
        if model.family in ("binomial", "poisson") and fit.scaled.recession is None:
            # A row with no trials says nothing, so the whole design can be used again.
            scaled = replace(fit.scaled, model=replace(model, trials=model.trials * rows))
            try:
                return replace(self, fit=replace(fit, scaled=scaled).refit(fit.y * rows)).checked()
            except EstimationError:
                pass
        fixed = replace(model.fixed, columns=model.fixed.columns[:, at])
        model = replace(
            model,
            y=model.y[at],
            trials=model.trials[at],
            offset=model.offset[at],
            fixed=fixed,
            groupings=taken(model.groupings, at),
        )
        return replace(self, fit=mixed.Fit.of(Scaled.of(model), model.y, restricted=False, nodes=1))


@dataclass(frozen=True, eq=False)
class ByAster(Candidate):
    model: aster_model.Model
    fit: aster.Fit

    @cached_property
    def result(self) -> Aster:
        return Aster.of(Parameters(self.model, self.fit, True))

    @property
    def refittable(self) -> aster.Fit:
        return self.fit

    @property
    def effects(self) -> RandomEffects | None:
        return self.fit.best.random.effects if self.fit.best.random else None

    @property
    def link(self) -> Lifetime:
        return Lifetime(
            self.fit.best.tree, self.model.life.is_fitness, self.model.life.is_subsample
        )

    @property
    def coefficients(self) -> Floats:
        return self.fit.pooled.design.basis.weights @ self.fit.best.beta

    @property
    def from_engine(self) -> Floats:
        assert self.fit.best.random
        return self.fit.pooled.design.basis.weights @ self.fit.best.random.bridge.to_beta

    def at(self, optimum: Optimum) -> "ByAster":
        best = self.fit.best
        assert best.random
        random = replace(best.random, effects=replace(best.random.effects, optimum=optimum))
        return replace(self, fit=replace(self.fit, best=replace(best, random=random)))

    def trained_on(self, rows: Mask) -> "ByAster":
        whole, at = self.fit.structure, np.flatnonzero(rows)
        parts = [replace(part, columns=part.columns[:, at]) for part in whole.parts]
        structure = replace(
            whole, lives=whole.lives.take(at), parts=parts, groupings=taken(whole.groupings, at)
        )
        return replace(self, fit=aster.Fit.of(aster.Pooled.of(structure), structure.lives.y))
