"""Fitting one shape, as a mixed model or as an aster model. A spline is a random term."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.replicates import Runner
from fitscape.engine.surfaces.averages import Estimate, Points
from fitscape.engine.surfaces.links import Lifetime, OneStage
from fitscape.engine.surfaces.shapes import Shape
from fitscape.models.random.groupings import Grouping
from fitscape.selection.population import Population
from fitscape.selection.settings import FEW_CLUSTERS
from fitscape.tables.errors import EstimationError
from fitscape.tables.labels import Labels

if TYPE_CHECKING:
    from fitscape.models.random.effects import RandomEffects


class Score(NamedTuple):
    df: float
    loglik: float

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.loglik)


@dataclass(frozen=True, eq=False)
class Observed:
    """One population's rows, with traits in SDs from their means."""

    population: Population
    name: str
    """Of its fitness."""
    family: str
    """Or "aster"."""
    random: dict[str, Labels]

    @cached_property
    def points(self) -> Points:
        population = self.population
        return Points(*(np.ascontiguousarray(x.T) for x in (population.z, population.covariates)))

    @property
    def cluster(self) -> Labels | None:
        """The coarsest random effect with enough levels to resample, or else the finest."""
        ranked = sorted(self.random.items(), key=lambda item: (len(item[1].levels), item[0]))
        enough = [labels for _, labels in ranked if len(labels.levels) >= FEW_CLUSTERS]
        return enough[0] if enough else ranked[-1][1] if ranked else None

    @property
    def is_scored_marginally(self) -> bool:
        """These fit a spline by REML and other shapes by maximum likelihood."""
        return bool(self.random) and self.family not in ("gaussian", "aster")

    def with_response(self, y: Floats) -> "Observed":
        lives = self.population.lives and replace(self.population.lives, y=y)
        return replace(
            self, population=replace(self.population, W=lives.total() if lives else y, lives=lives)
        )

    def solve(self, shape: Shape, like: "Solved | None" = None) -> "Solved":
        """A fit `like` it, with the same splines, may lend its smoothing to save time."""
        B, n = shape.columns(self.points.z), len(self.population.W)
        one = Labels(np.zeros(n, np.intp), ("",))
        terms = [Grouping.plain("spline", one, B[s.columns], s.penalties) for s in shape.smooths]
        terms += [Grouping.plain(k, labels, np.ones((1, n))) for k, labels in self.random.items()]
        if lives := self.population.lives:
            from fitscape.selection.surface.by_aster import ByAster

            return ByAster.of(self, shape, lives, B[shape.fixed], terms)
        from fitscape.selection.surface.by_mixed import ByMixed

        return ByMixed.of(self, shape, B[shape.fixed], terms, like)


@dataclass(frozen=True, eq=False)
class Solved(ABC):
    observed: Observed
    shape: Shape
    is_cliff: bool = field(default=False, kw_only=True)
    """A curve can part the living from the dead, so its smoothing was fixed."""

    @property
    @abstractmethod
    def effects(self) -> "RandomEffects | None": ...

    @property
    @abstractmethod
    def estimate(self) -> Estimate: ...

    @property
    @abstractmethod
    def root(self) -> Floats:
        """(parameters, k): of their covariance, given the smoothing and the variances."""

    @property
    @abstractmethod
    def loglik(self) -> float:
        """At the fitted surface and random effects, without their penalty."""

    @property
    @abstractmethod
    def unpenalised(self) -> int:
        """The number of parameters that are."""

    @property
    @abstractmethod
    def uncertain(self) -> Floats:
        """1 in the rows whose fitness the covariates do not make certain, and 0 in the rest."""

    @property
    @abstractmethod
    def residuals(self) -> Floats:
        """Pearson's."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def refit(self, y: Floats) -> "Solved":
        """With any smoothing held."""

    def through_sizes(self, figures: Callable[[Estimate], Floats]) -> Floats | None:
        """(figures, k): how they move with the errors of an aster model's sizes."""
        return None

    @abstractmethod
    def smoothed(self, theta: Floats) -> "Solved":
        """With these variances held."""

    @cached_property
    def wide_root(self) -> Floats:
        """Like `root`, but allowing for the error in the smoothing.

        A spline that is shrunk straight would otherwise claim to know its curvature exactly. So
        this is the error of a fit that is one standard error rougher, and the distance to it.
        """
        if not (self.shape.smooths and self.effects):
            return self.root
        point = self.effects.point
        errors = point.information.diagonal()[: len(point.theta)] ** -0.5
        try:
            rough = self.smoothed(
                point.theta
                + np.minimum(errors, 10 + point.theta) * ~point.design.covariance.is_entry
            )
        except EstimationError:
            return self.root
        return np.column_stack([rough.root, rough.estimate.parameters - self.estimate.parameters])

    @property
    def is_robust(self) -> bool:
        """Whether its errors do without the family's variance."""
        return False

    @cached_property
    def fitted(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.estimate.values(self.observed.points, self.estimate.random)

    @cached_property
    def df(self) -> float:
        penalised = self.effects.effective_df if self.effects else []
        return self.unpenalised + sum(float(own.sum()) for own in penalised)

    @property
    def aic(self) -> float:
        """For choosing among fits of one kind. Different shapes are compared by `score`."""
        return Score(self.df, self.loglik).aic

    @cached_property
    def score(self) -> Score:
        return Score(self.df, self.loglik)

    def errors(
        self, jacobian: Floats, figures: Callable[[Estimate], Floats], *, wide: bool = False
    ) -> Floats:
        """(figures, k): a root of their covariance."""
        sizes, root = (
            self.through_sizes(figures),
            jacobian @ (self.wide_root if wide else self.root),
        )
        return root if sizes is None else np.hstack([root, sizes])

    def _arranged(self, fixed: Floats, splines: Sequence[Floats]) -> Floats:
        """From the model's coefficients, on the first axis, to the surface's parameters."""
        first = len(fixed) - len(self.shape.fixed)
        whole = np.empty((first + len(self.shape), *fixed.shape[1:]))
        whole[:first], whole[first + self.shape.fixed] = fixed[:first], fixed[first:]
        penalised = np.delete(np.arange(len(self.shape)), self.shape.fixed)
        whole[first + penalised] = np.concatenate([whole[:0], *splines])
        return whole

    def _estimate(
        self, link: Lifetime | OneStage, fixed: Floats, effects: "RandomEffects | None"
    ) -> Estimate:
        count, random = len(self.shape.smooths), np.zeros(len(self.observed.population.W))
        if effects is None:
            return Estimate(self.shape, link, self._arranged(fixed, []), random)
        random += sum(effects.on_rows(dict(list(effects.placed.items())[count:])).values())
        splines = [modes[:, 0] for modes in effects.modes[:count]]
        return Estimate(self.shape, link, self._arranged(fixed, splines), random)

    def _check_finite(self, moves: Floats) -> None:
        """`moves` are the changes in the model's coefficients along a direction of recession."""
        if np.abs(moves[len(moves) - len(self.shape.fixed) :]).max(initial=0) > 1e-6:
            raise EstimationError(
                f"No finite surface of this shape exists: the traits predict {self.observed.name} "
                "perfectly in some rows (separation). Use fewer traits or a simpler shape."
            )


@dataclass(frozen=True)
class Settings:
    shape: str
    knots: int | None
    ridges: int
    runner: Runner
    replicates: int
    """For the usual errors of its gradients; 0 for the delta method."""
