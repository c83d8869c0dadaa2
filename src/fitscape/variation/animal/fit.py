"""An animal model on the likelihood engine, with a row for each value of each trait.

Several traits have their residuals as one more random term. The engine needs some variance of its
own in each row, so a known sliver of each residual variance is set aside for that.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from fitscape._arrays import Floats
from fitscape.engine.basis import Basis
from fitscape.engine.likelihood import fitting
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.families import Gaussian
from fitscape.engine.likelihood.known_noise import KnownNoise
from fitscape.engine.likelihood.observations import Observations
from fitscape.models import terms
from fitscape.models.random.effects import RandomEffects, for_engine
from fitscape.models.random.groupings import Grouping
from fitscape.models.random.variances import Own, Variances
from fitscape.tables.errors import ConvergenceError, EstimationError
from fitscape.tables.labels import Labels
from fitscape.tables.wording import shown
from fitscape.variation.animal.records import Records
from fitscape.variation.derived import Derived

_SLIVER = 1e-4


@dataclass(frozen=True, eq=False)
class Fit:
    records: Records
    bases: list[Basis]
    shifts: list[Floats]
    units: Floats
    """For each trait: its least-squares coefficients, and the SD that they leave."""
    random: RandomEffects

    @staticmethod
    def of(records: Records) -> "Fit":
        bases, shifts, units, Xs, ys = [], [], [], [], []
        for trait, y, seen in zip(records.traits, records.y, records.seen, strict=True):
            bases.append(Basis.of(records.fixed.columns[:, seen]))
            Xs.append(X := bases[-1].weights.T @ records.fixed.columns[:, seen])
            shifts.append(X @ y[seen] / seen.sum())
            units.append((left := y[seen] - shifts[-1] @ X).std())
            if len(X) + 2 > seen.sum() or units[-1] <= 1e-13 * np.abs(y[seen]).max():
                raise EstimationError(
                    f"The covariates leave no variance in {shown(trait)}. Use fewer, or more rows."
                )
            ys.append(left / units[-1])
        y, (which, row), k = np.concatenate(ys), np.nonzero(records.seen), len(units)

        classes, Z = dict(records.classes), np.eye(k)[:, which]
        observations: Observations = Gaussian(y, np.ones((1, len(y))), False, np.array([0.5]))
        if k > 1:
            n, observations = records.y.shape[1], KnownNoise(y, _SLIVER)
            classes["residual"] = Labels(np.arange(n), ("",) * n)
        groupings, weights, effects = [], [], []
        for name, labels in classes.items():
            grouping = Grouping.plain(name, replace(labels, codes=labels.codes[row]), Z)
            grouping = replace(
                grouping,
                term=replace(grouping.term, correlated=True),
                effects=terms.Design.of(Z, records.traits),
                related=records.related if name == "additive" else None,
            )
            size = np.sqrt(k / grouping.own_relatedness)
            groupings.append(grouping)
            weights.append(size * np.diag(units))
            effects.append(for_engine(grouping, grouping.labels.codes, size * Z))
        design = Design(np.asarray(block_diag(*Xs), np.float64), np.zeros(len(y)), effects)
        try:
            optimum = fitting.fit(design, observations, restricted=True)
        except (ConvergenceError, np.linalg.LinAlgError):
            raise ConvergenceError(
                "The animal model did not converge, so no estimates are given. Try fewer traits or "
                "random effects, and leave out any trait that the others determine."
            ) from None
        random = RandomEffects(tuple(groupings), weights, optimum)
        return Fit(records, bases, shifts, np.array(units), random)

    @property
    def names(self) -> list[str]:
        """Of the components of variance."""
        return [*self.records.classes, "residual"]

    @cached_property
    def loglik(self) -> float:
        ranks = [len(basis.kept) for basis in self.bases]
        scaling = (self.records.seen.sum(axis=1) - ranks) @ np.log(self.units)
        return float(
            self.random.point.loglik - scaling - sum(b.log_determinant for b in self.bases)
        )

    @property
    def df(self) -> int:
        point = self.random.point
        count = len(point.beta) + len(point.theta) + len(point.own)
        return count - len(self.random.uncertainty.hidden)

    @cached_property
    def variances(self) -> Variances:
        own = Own(["residual"], self.units[0] ** 2, self.records.y.shape[1] - 1, True)
        return Variances(self.random, own if len(self.units) == 1 else Own())

    @cached_property
    def derived(self) -> Derived:
        k = len(self.units)
        on_diagonal = self.selectors["residual"][np.arange(k), np.arange(k)].sum(axis=0)
        return Derived(self.variances, on_diagonal * _SLIVER / k * (k > 1))

    @cached_property
    def selectors(self) -> dict[str, Floats]:
        """(k, k, entries) for each component: the weights that pick out its matrix."""
        k, entries = len(self.units), self.variances.entries
        found = np.zeros((len(self.names), k, k, len(entries)))
        for place, e in enumerate(entries):
            found[-1 if e.term is None else e.term, [e.i, e.j], [e.j, e.i], place] = 1
        return dict(zip(self.names, found, strict=True))

    @cached_property
    def to_coefficients(self) -> Floats:
        """From the engine's beta to each trait's coefficients in turn."""
        pairs = zip(self.bases, self.units, strict=True)
        return np.asarray(block_diag(*(unit * basis.weights for basis, unit in pairs)), np.float64)

    @cached_property
    def beta(self) -> tuple[Floats, Floats]:
        """And its covariance. NaN for an aliased column."""
        T, pairs = self.to_coefficients, zip(self.bases, self.shifts, strict=True)
        value = (
            np.concatenate([b.weights @ shift for b, shift in pairs]) + T @ self.random.point.beta
        )
        kept = np.where(T.any(axis=1), 1, np.nan)
        return kept * value, np.outer(kept, kept) * (T @ self.random.uncertainty.beta @ T.T)
