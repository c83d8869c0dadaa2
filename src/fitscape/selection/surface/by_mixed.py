"""A surface of survival, a count or an amount, as a mixed model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.engine.likelihood.fitting import Start
from fitscape.engine.surfaces.averages import Estimate
from fitscape.engine.surfaces.links import OneStage
from fitscape.engine.surfaces.shapes import Shape
from fitscape.models.mixed import fit as mixed
from fitscape.models.mixed.model import Extras, Model
from fitscape.models.mixed.response import Distribution
from fitscape.models.mixed.scaling import Scaled
from fitscape.models.random.effects import RandomEffects
from fitscape.models.random.groupings import Grouping
from fitscape.models.roots import covariance_root
from fitscape.models.terms import Design
from fitscape.selection.population import rarer
from fitscape.selection.surface.solving import Observed, Score, Solved
from fitscape.tables.errors import ConvergenceError, EstimationError
from fitscape.tables.origin import Origin

# Variances of a spline for which the data set no limit. At 100 it spans about 10 logits.
_FIXED = (100.0, 10.0, 1.0)


@dataclass(frozen=True, eq=False)
class ByMixed(Solved):
    fit: mixed.Fit

    @staticmethod
    def of(
        observed: Observed, shape: Shape, X: Floats, terms: list[Grouping], like: Solved | None
    ) -> "ByMixed":
        population, family = observed.population, observed.family
        W, n = population.W, len(population.W)
        names = ["(Intercept)", *population.covariate_names, *["the traits"] * len(X)]
        fixed = Design.of(np.concatenate([np.ones((1, n)), observed.points.covariates, X]), names)
        model = Model(
            *("", family, observed.name, W, np.ones(n), fixed, np.zeros(n), tuple(terms)),
            *(None, None, population.rows, pd.RangeIndex(n), Extras([], {}, None, None)),
            *(Origin(), ()),
        )
        restricted = family == "gaussian" or bool(shape.smooths)
        scaled, start = Scaled.of(model), None
        if isinstance(like, ByMixed) and shape.smooths and _pooled_alike(like.fit.scaled, scaled):
            point = like.fit.point
            start = Start(point.theta, point.own, point.eta, held=True)
        can_part = family == "binomial" and shape.smooths and not (observed.random or start)
        try:
            fit = mixed.Fit.of(scaled, W, restricted=restricted, nodes=1, start=start)
        except ConvergenceError:
            if can_part and (held := _with_fixed_smoothing(observed, shape, scaled)):
                return held
            raise ConvergenceError(
                f"The surface did not converge, so no estimates are given. The traits may predict "
                f"{observed.name} almost perfectly (separation). Use fewer traits or random "
                "effects, or a simpler shape such as 'linear'."
            ) from None
        except EstimationError as error:
            if "separation" not in str(error):
                raise
            raise EstimationError(
                f"No finite surface of this shape exists: {observed.name} is predicted perfectly "
                "in every row (separation). Use fewer traits or a simpler shape, or least squares "
                "with gradients."
            ) from None
        solved = ByMixed(observed, shape, fit)._checked()
        if can_part and fit.point.theta.max() > _FIXED[0] and _nearly_parts(solved):
            return _with_fixed_smoothing(observed, shape, scaled) or solved
        return solved

    def _checked(self) -> "ByMixed":
        if (direction := self.fit.scaled.recession) is not None:
            self._check_finite(direction)
        return self

    @property
    def effects(self) -> RandomEffects:
        return self.fit.random

    @cached_property
    def estimate(self) -> Estimate:
        return self._estimate(OneStage(self.observed.family), self.fit.far_beta, self.effects)

    @cached_property
    def _model_root(self) -> Floats:
        of_beta, of_splines = self.effects.joint_root(len(self.shape.smooths))
        return self._arranged(self.fit.unit * self.fit.scaled.fixed.weights @ of_beta, [of_splines])

    @cached_property
    def _influence(self) -> tuple[Floats, Floats]:
        """Each row's weighted columns, where the parameters' covariance is I; and its leverage."""
        points, expected = self.observed.points, self.fit.distribution()
        X = np.concatenate(
            [np.ones((1, len(self.fit.y))), points.covariates, self.shape.columns(points.z)]
        )
        weights = expected.slope**2 / np.maximum(expected.variance, 1e-300)
        Q = self._model_root.T @ X * np.sqrt(weights)
        return Q, np.minimum(np.einsum("kn,kn->n", Q, Q), 0.99)

    @property
    def is_robust(self) -> bool:
        """Fitness seldom has the variance of these families, so their errors do not assume it."""
        return self.observed.family in ("gaussian", "poisson") and not self.observed.random

    @cached_property
    def root(self) -> Floats:
        if not self.is_robust:
            return self._model_root
        # HC3 for the data's part. The penalty's part, which allows for smoothing bias, is kept.
        Q, leverage = self._influence
        middle = np.eye(len(Q)) + Q * ((self.residuals / (1 - leverage)) ** 2 - 1) @ Q.T
        return self._model_root @ covariance_root(middle)

    @cached_property
    def loglik(self) -> float:
        fit = self.fit
        if self.observed.family != "gaussian":
            return fit.point.given_effects
        variance = np.mean((fit.y - fit.distribution().mean) ** 2)
        return float(-len(fit.y) / 2 * (np.log(2 * np.pi * variance) + 1))

    @cached_property
    def score(self) -> Score:
        """With random effects integrated out by maximum likelihood, and any spline held.

        Given the effects, AIC would move more with their variances than with the shape.
        """
        fit, count = self.fit, len(self.shape.smooths)
        if not self.observed.is_scored_marginally:
            return Score(self.df, self.loglik)
        if fit.restricted:
            c = self.estimate.c.copy()
            c[self.shape.fixed] = 0
            offset = c @ self.shape.columns(self.observed.points.z)
            model = replace(fit.model, offset=offset, groupings=fit.model.groupings[count:])
            fit = mixed.Fit.of(Scaled.of(model), fit.y, restricted=False, nodes=1)
        of_splines = sum(float(own.sum()) for own in self.effects.effective_df[:count])
        return Score(self.unpenalised + of_splines + len(self.observed.random), fit.loglik)

    @property
    def unpenalised(self) -> int:
        return len(self.fit.scaled.design.X) + len(self.fit.point.own)

    @cached_property
    def uncertain(self) -> Floats:
        return np.isfinite(self.fit.fixed_part(self.fit.model.fixed.columns)).astype(np.float64)

    @cached_property
    def residuals(self) -> Floats:
        expected = self.fit.distribution()
        return (self.fit.y - expected.mean) / np.sqrt(np.maximum(expected.variance, 1e-300))

    @cached_property
    def _expected(self) -> Distribution:
        return self.fit.distribution()

    def draw(self, rng: np.random.Generator) -> Floats:
        if self.observed.family != "gaussian" or self.observed.random:
            return self._expected.draw(rng)
        # Random signs on each row's own residual keep its variance.
        spread = (self.fit.y - self._expected.mean) / np.sqrt(1 - self._influence[1])
        return np.asarray(self._expected.mean + spread * rng.choice([-1, 1], len(spread)))

    def refit(self, y: Floats) -> "ByMixed":
        return replace(self, fit=self.fit.refit(y, held=bool(self.shape.smooths)))._checked()

    def smoothed(self, theta: Floats) -> "ByMixed":
        fit, start = self.fit, Start(theta, self.fit.point.own, self.fit.point.eta, held=True)
        return replace(
            self, fit=mixed.Fit.of(fit.scaled, fit.y, restricted=True, nodes=1, start=start)
        )


def _pooled_alike(a: Scaled, b: Scaled) -> bool:
    return a.pool is b.pool if a.pool is None or b.pool is None else np.array_equal(a.pool, b.pool)


def _nearly_parts(solved: Solved) -> bool:
    W = solved.observed.population.W
    return bool((abs(W - solved.fitted) > 0.5).sum() <= 0.1 * rarer(W))


def _with_fixed_smoothing(observed: Observed, shape: Shape, scaled: Scaled) -> ByMixed | None:
    """The roughest curve that leaves three of the rarer outcome for each parameter.

    Where a curve can part the living from the dead, REML would make it a cliff.
    """
    W, design, solved = observed.population.W, scaled.design, None
    for variance in _FIXED:
        theta = np.full(len(design.covariance), variance)
        start = Start(theta, np.empty(0), np.zeros(len(design.offset)), held=True)
        with suppress(EstimationError):
            fit = mixed.Fit.of(scaled, W, restricted=True, nodes=1, start=start)
            if fit.scaled.recession is None:
                solved = ByMixed(observed, shape, fit, is_cliff=True)
                if 3 * solved.df < rarer(W):
                    break
    return solved
