"""Fitted random effects, in the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.engine.likelihood.design import Design, Effects
from fitscape.engine.likelihood.families import variances
from fitscape.engine.likelihood.fitting import Optimum
from fitscape.engine.likelihood.laplace import Laplace
from fitscape.engine.likelihood.uncertainty import Uncertainty, satterthwaite_df, sensitivities
from fitscape.models.random.groupings import MODE_COLUMNS, Grouping
from fitscape.tables.errors import ConvergenceError
from fitscape.tables.wording import shown

Placed = Mapping[int, tuple[Floats, Ints]]
"""For some of the terms, rows' columns and levels. A level of -1 is one that the fit never saw."""


def for_engine(grouping: Grouping, level: Ints, Z: Floats) -> Effects:
    related, count = grouping.related, len(grouping.labels.levels)
    precision, log_determinant = (
        (related.precision, related.log_determinant) if related else (None, 0.0)
    )
    shape = (
        grouping.term.correlated,
        precision,
        log_determinant,
        grouping.tied_to,
        grouping.penalties,
    )
    return Effects(level, count, Z, *shape)


@dataclass(frozen=True, eq=False)
class RandomEffects:
    groupings: tuple[Grouping, ...]
    weights: list[Floats]
    """For each term, the matrix that takes the engine's effects to the user's."""
    optimum: Optimum

    @property
    def point(self) -> Laplace:
        return self.optimum.point

    @property
    def design(self) -> Design:
        return self.point.design

    @cached_property
    def uncertainty(self) -> Uncertainty:
        with np.errstate(all="ignore"):
            return Uncertainty.at(self.optimum)

    @cached_property
    def roots(self) -> list[Floats]:
        """From each term's u to its effects, with exact zeros where a variance is zero."""
        root = self.point.root * ((self.point.root**2).sum(axis=0) > 1e-14)
        spans = self.design.covariance.spans
        return [T @ root[span, span] for T, span in zip(self.weights, spans, strict=True)]

    def covariance(self, t: int) -> Floats:
        return self.roots[t] @ self.roots[t].T

    @cached_property
    def modes(self) -> list[Floats]:
        """(d, levels) for each term."""
        u = self.point.u
        return [root @ u[place] for root, place in zip(self.roots, self.design.places, strict=True)]

    def draw(self, rng: np.random.Generator) -> list[Floats]:
        effects = []
        for grouping, root, place in zip(
            self.groupings, self.roots, self.design.places, strict=True
        ):
            u = rng.standard_normal(place.shape)
            effects.append(root @ ((grouping.related.root @ u.T).T if grouping.related else u))
        return effects

    @property
    def placed(self) -> Placed:
        """The rows that were fitted."""
        return {t: (g.effects.columns, g.labels.codes) for t, g in enumerate(self.groupings)}

    def on_rows(self, placed: Placed, effects: list[Floats] | None = None) -> dict[int, Floats]:
        """What each term adds to each row, given its effects: by default their modes."""
        effects = self.modes if effects is None else effects
        return {
            t: np.einsum("kn,kn->n", Z, effects[t].take(level, axis=1) * (level >= 0))
            for t, (Z, level) in placed.items()
        }

    def error_variance(self, X: Floats, placed: Placed, of_beta: Floats | None = None) -> Floats:
        """Of X' beta + Z' effects, given the variance components. X is on the engine's scale."""
        of_beta = self.uncertainty.beta if of_beta is None else of_beta
        design, system, n = self.design, self.point.system, X.shape[1]
        A, levels = np.zeros((design.covariance.m, n)), [np.zeros(n, np.intp) for _ in design.terms]
        variance = np.zeros(n)
        for t, (Z, level) in placed.items():
            own, seen = self.roots[t].T @ Z, level >= 0
            A[design.covariance.spans[t]], levels[t] = own * seen, np.where(seen, level, 0)
            variance += (own**2).sum(axis=0) * ~seen * self.groupings[t].own_relatedness
        index = design.indexed(levels) if levels else np.empty((0, n), np.uint32)
        left = X - design.to_rows(A, system.B, index)
        variance += variances([(left, of_beta @ left)], n)
        if placed:
            variance += system.factor.quadratic_forms(index, np.nan_to_num(A))
        return variance

    def joint_root(self, terms: int) -> tuple[Floats, Floats]:
        """A root of the covariance of the engine's beta, and of the first terms' effects with it.

        Those terms must have one level each.
        """
        system, outer = self.point.system, self.point.problem.outer_beta
        of_beta = np.linalg.cholesky(self.uncertainty.beta if outer else system.K_inverse)
        at = np.concatenate([np.empty(0, int), *(p[:, 0] for p in self.design.places[:terms])])
        units = np.zeros((self.design.size, len(at)))
        units[at, np.arange(len(at))] = 1
        of_u = np.hstack(
            [-system.B[at] @ of_beta, np.linalg.cholesky(system.factor.solve(units)[at])]
        )
        sds = np.concatenate([[], *(root.diagonal() for root in self.roots[:terms])])
        return np.hstack([of_beta, np.zeros((len(of_beta), len(at)))]), sds[:, None] * of_u

    @cached_property
    def effective_df(self) -> list[Floats]:
        """(d, levels) for each unrelated term: from 0 for an effect shrunk away, to 1 if free."""
        system = self.point.system
        through_beta = np.einsum("qp,qp->q", system.B @ system.K_inverse, system.B)
        free = 1 - self.design.inverse_diagonal(system.factor) - through_beta
        return [np.maximum(free[place], 0) for place in self.design.places]

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Satterthwaite's, for contrasts of the engine's beta."""
        return satterthwaite_df(sensitivities(self.point, contrasts), self.uncertainty.variances)

    def table(self, terms: int | None = None) -> pd.DataFrame:
        """Each level's conditional modes, and their errors with and without that of beta."""
        design, system, tables = self.design, self.point.system, []
        for t, grouping in enumerate(self.groupings[:terms]):
            place = design.places[t]
            for name, weights, modes in zip(
                grouping.effects.names, self.roots[t], self.modes[t], strict=True
            ):
                A = np.repeat(weights[:, None], place.shape[1], axis=1)
                given_beta = system.factor.quadratic_forms(place, A)
                B = design.to_rows(A, system.B, place)
                through_beta = variances([(B, system.K_inverse @ B)], len(modes))
                figures = modes, np.sqrt(given_beta + through_beta), np.sqrt(given_beta)
                columns = grouping.name, grouping.labels.levels, name, *figures
                tables.append(pd.DataFrame(dict(zip(MODE_COLUMNS, columns, strict=True))))
        return (
            pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=MODE_COLUMNS)
        )

    def check_bounded(self, most: float) -> None:
        """`most` is a variance on the engine's scale."""
        for grouping, own in zip(self.groupings, self.design.covariance.owns, strict=True):
            if grouping.penalties is None and self.point.theta[own].max() > most:
                raise ConvergenceError(
                    f"The fit did not converge: the variance of {shown(grouping.name)} grows "
                    "without limit, since its levels are all or nothing. Simplify that term, or "
                    "leave it out."
                )
