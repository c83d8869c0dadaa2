"""Fitting those formulas, as mixed or as aster models, and refitting them in part."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.estimates import Z95
from fitscape.engine.likelihood import fitting
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.fitting import Optimum, Start
from fitscape.engine.surfaces.links import Link
from fitscape.models.fitted import Fitted, Refittable
from fitscape.models.random.effects import RandomEffects
from fitscape.models.random.groupings import Grouping
from fitscape.tables.errors import EstimationError


@dataclass(frozen=True, eq=False)
class Layout:
    """A model's columns for all the rows. The groups' term, if it has one, is the first."""

    X: Floats
    loadings: Floats
    """(columns, stages)"""
    of_traits: Mask
    of_covariates: Mask
    groupings: tuple[Grouping, ...]
    by_group: bool


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    layout: Layout

    @property
    @abstractmethod
    def result(self) -> Fitted: ...

    @property
    @abstractmethod
    def refittable(self) -> Refittable: ...

    @property
    @abstractmethod
    def effects(self) -> RandomEffects | None: ...

    @property
    @abstractmethod
    def link(self) -> Link: ...

    @property
    @abstractmethod
    def coefficients(self) -> Floats:
        """Large, and not infinite, where they run off."""

    @property
    @abstractmethod
    def from_engine(self) -> Floats:
        """The map to the coefficients from the engine's beta."""

    @abstractmethod
    def at(self, optimum: Optimum) -> Self:
        """With another maximum of the same problem."""

    @abstractmethod
    def trained_on(self, rows: Mask) -> Self: ...

    def added(self, rows: Ints | slice, terms: slice) -> Floats:
        """What these random terms add on the traits' scale."""
        total, effects = np.zeros(self.layout.X.shape[1])[rows], self.effects
        for grouping, modes in list(
            zip(self.layout.groupings, effects.modes if effects else (), strict=True)
        )[terms]:
            own = modes[:, grouping.labels.codes[rows]]
            total += np.einsum("kn,kn->n", grouping.effects.columns[:, rows], own)
        return total

    def jets(self, X: Floats, added: Floats | float) -> Floats:
        """Expected fitness and its derivatives on the traits' scale."""
        fixed = (self.layout.loadings.T * self.coefficients) @ X
        with np.errstate(all="ignore"):
            return self.link.jets(fixed + np.outer(self.link.loading, added))

    def fitted(self, rows: Ints | slice = slice(None)) -> Floats:
        return self.jets(self.layout.X[:, rows], self.added(rows, slice(None)))

    def curve(self, columns: Floats, group: int | None = None, *, band: bool = True) -> Floats:
        """Fitness at these columns of the trait; for a group and one stage, then its 95% band.

        Covariates are at their means. Without a group it is that of the median one.
        """
        layout, effects, count = self.layout, self.effects, columns.shape[1]
        X = np.repeat(np.where(layout.of_covariates, self._means, 1)[:, None], count, axis=1)
        X[layout.of_traits] = columns
        if group is None or effects is None:
            return self.jets(X, np.zeros(count))[:1]
        modes = effects.modes[0][:, group]
        Z = columns if len(modes) == len(columns) > 1 else np.vstack([np.ones(count), columns])
        Z, margins = Z[: len(modes)], [np.zeros(count)]
        if band and len(self.link.loading) == 1:
            variance = effects.error_variance(
                self.from_engine.T @ X, {0: (Z, np.full(count, group))}
            )
            margins += [sign * Z95 * np.sqrt(variance) for sign in (-1, 1)]
        return np.array([self.jets(X, modes @ Z + margin)[0] for margin in margins])

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(self.layout.X.mean(axis=1))

    def looser(self) -> Self:
        """With each of the groups' variances one standard error larger."""
        assert self.effects
        optimum, point = self.effects.optimum, self.effects.point
        own = point.problem.parts[1].start + np.arange(len(point.design.terms[0].Z))
        parameters = point.parameters.copy()
        parameters[own] += np.minimum(point.information[own, own] ** -0.5, 10 + parameters[own])
        try:
            with np.errstate(all="ignore"):
                return self.at(replace(optimum, point=optimum.near(parameters)))
        except np.linalg.LinAlgError:
            return self

    def restricted(self) -> RandomEffects:
        """By REML, whose variances allow for the coefficients that were estimated."""
        assert self.effects
        point = self.effects.point
        start = Start(point.theta, point.own, point.eta)
        with suppress(EstimationError, np.linalg.LinAlgError):
            found = fitting.fit(
                point.design, point.problem.observations, restricted=True, start=start
            )
            return replace(self.effects, optimum=found)
        return self.effects

    def restarted(self, theta: Floats) -> Self:
        """The better of this fit and one from these variances."""
        assert self.effects
        point = self.effects.point
        with suppress(EstimationError, np.linalg.LinAlgError):
            start = Start(theta, point.own, point.eta)
            other = fitting.fit(
                point.design, point.problem.observations, restricted=False, start=start
            )
            if other.point.loglik > point.loglik + 1e-6:
                return self.at(other)
        return self

    def checked(self) -> Self:
        """Overlapping columns trade variance, so there can be a higher peak nearer to zero."""
        if not (self.layout.by_group and self.effects):
            return self
        Z, theta = self.effects.design.terms[0].Z, self.effects.point.theta
        if np.count_nonzero(Z, axis=0).max() < 2:
            return self
        return self.restarted(np.full(len(theta), 0.01))

    def with_tests(self) -> tuple[Self, Floats]:
        """Twice the fall in log-likelihood without each of the groups' variances.

        The likelihood can have several peaks, so any reduced fit that is higher is a new start.
        """
        assert self.effects
        best = self
        reduced = [self._without(k) for k in range(len(self.effects.design.terms[0].Z))]
        for k, (loglik, theta) in enumerate(reduced):
            assert best.effects
            if loglik > best.effects.point.loglik + 1e-6:
                best = best.restarted(np.insert(theta, k, 0))
        assert best.effects
        falls = 2 * (best.effects.point.loglik - np.array([loglik for loglik, _ in reduced]))
        return best, np.where(falls < 1e-6, 0, falls)

    def _without(self, k: int) -> tuple[float, Floats]:
        assert self.effects
        point = self.effects.point
        theta, (own, *others) = np.delete(point.theta, k), point.design.terms
        if not point.theta[k]:
            return point.loglik, theta
        terms = [replace(own, Z=np.delete(own.Z, k, axis=0))] * (len(own.Z) > 1) + others
        design = Design(point.design.X, point.design.offset, terms)
        # The other columns must take over what this one held, even those now at zero.
        start = Start(theta + point.theta[k] / len(own.Z), point.own, point.eta)
        try:
            found = fitting.fit(design, point.problem.observations, restricted=False, start=start)
        except (EstimationError, np.linalg.LinAlgError):
            return np.nan, theta
        return found.point.loglik, found.point.theta


def taken(groupings: tuple[Grouping, ...], rows: Ints) -> tuple[Grouping, ...]:
    """With all their levels, so that one with no row left has effects of zero."""
    return tuple(
        replace(
            g,
            labels=replace(g.labels, codes=g.labels.codes[rows]),
            effects=replace(g.effects, columns=g.effects.columns[:, rows]),
        )
        for g in groupings
    )
