"""Variance components by name, with errors, and intervals that respect their bounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fitscape._arrays import Floats, Mask
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.likelihood.covariance import congruence
from fitscape.engine.likelihood.uncertainty import variance_intervals
from fitscape.models.random.effects import RandomEffects
from fitscape.tables.wording import listed


@dataclass(frozen=True, eq=False)
class Entry:
    """An entry of a term's covariance matrix, or a parameter of the family."""

    name: str
    term: int | None
    i: int = 0
    j: int = 0


@dataclass(frozen=True)
class Own:
    """The family's parameters, which the engine fits beside the variances."""

    names: Sequence[str] = ()
    unit: float = 1.0
    df: int = 0
    are_variances: bool = False


class Variances:
    def __init__(self, random: RandomEffects, own: Own) -> None:
        self.random, self.own = random, own

    def _sharing(self, t: int) -> list[int]:
        return [k for k, g in enumerate(self.random.groupings) if t in (k, g.tied_to)]

    def _levels(self, t: int) -> int:
        return sum(self._counts[k] for k in self._sharing(t))

    @cached_property
    def _counts(self) -> list[int]:
        return [len(np.unique(grouping.labels.codes)) for grouping in self.random.groupings]

    @cached_property
    def entries(self) -> list[Entry]:
        """In the engine's order."""
        covariance, groupings, found = self.random.design.covariance, self.random.groupings, []
        for t, grouping in enumerate(groupings):
            if grouping.tied_to is not None:
                continue
            names, own, first = (
                grouping.effects.names,
                covariance.owns[t],
                covariance.spans[t].start,
            )
            name = listed([grouping.name, *(groupings[k].term.name for k in self._sharing(t)[1:])])
            for i, j in zip(covariance.i[own] - first, covariance.j[own] - first, strict=True):
                parts = [names[j], names[i]] if i != j else [names[i]] * (names[i] != "(Intercept)")
                found.append(Entry(":".join([name, *parts]), t, int(i), int(j)))
        return found + [Entry(name, None) for name in self.own.names]

    @cached_property
    def jacobian(self) -> Floats:
        """From the engine's variance parameters to the user's."""
        J = np.eye(len(self.entries)) * self.own.unit
        for T, own in zip(self.random.weights, self.random.design.covariance.owns, strict=True):
            i, j = np.array([(entry.i, entry.j) for entry in self.entries[own]]).T
            J[own, own] = congruence(T, i, j)
        return J

    @cached_property
    def unidentified(self) -> Mask:
        J, hidden = self.jacobian, self.random.uncertainty.hidden
        if not len(hidden):
            return np.zeros(len(J), bool)
        return np.asarray(np.linalg.norm(J @ hidden.T, axis=1) > 1e-4 * np.linalg.norm(J, axis=1))

    @property
    def unidentified_names(self) -> list[str]:
        return [entry.name for entry in compress(self.entries, self.unidentified)]

    @cached_property
    def values(self) -> Floats:
        """Of the entries; NaN where the design cannot tell."""
        D = [self.random.covariance(t) for t in range(len(self.random.groupings))]
        values = [D[e.term][e.i, e.j] for e in self.entries if e.term is not None]
        own = self.random.point.own * self.own.unit
        return np.where(self.unidentified, np.nan, [*values, *own])

    @cached_property
    def _covariance(self) -> Floats:
        V = self.jacobian @ self.random.uncertainty.variances @ self.jacobian.T
        return np.where(self.unidentified | self.unidentified[:, None], np.nan, V)

    @cached_property
    def estimates(self) -> Estimates:
        point, entries = self.random.point, self.entries
        wald = Estimates.from_variance(self.values, self._covariance.diagonal(), np.inf)
        own = point.observed[1][len(point.theta) :] - 2 * point.gradient[point.problem.parts[2]]
        trace = np.concatenate([point.trace, own])
        most_df = [self.own.df if e.term is None else self._levels(e.term) - 1 for e in entries]
        trace = np.linalg.solve(self.jacobian.T, trace).astype(np.float64)
        lower, upper = variance_intervals(self.values, wald.std_error, trace, np.array(most_df))
        is_variance = np.array([entry.i == entry.j for entry in entries], bool)
        return replace(
            wald,
            lower=np.where(is_variance, lower, wald.lower),
            upper=np.where(is_variance, upper, wald.upper),
            p_value=np.full(len(entries), np.nan),
        )

    @cached_property
    def _rows(self) -> list[int]:
        own = self.own.are_variances
        return [k for k, e in enumerate(self.entries) if e.i == e.j and (own or e.term is not None)]

    def series(self) -> "pd.Series[float]":
        names = [self.entries[k].name for k in self._rows]
        return pd.Series(self.values[self._rows], names, name="variance")

    def matrices(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the covariance matrix of its effects."""
        groupings = self.random.groupings
        names: dict[str, list[str]] = {}
        for grouping in groupings:
            names.setdefault(grouping.name, []).extend(grouping.effects.names)
        distinct = {name: list(dict.fromkeys(own)) for name, own in names.items()}
        matrices = {name: pd.DataFrame(0.0, own, own) for name, own in distinct.items()}
        for entry, value in zip(self.entries, self.values, strict=True):
            for t in () if entry.term is None else self._sharing(entry.term):
                own, matrix = groupings[t].effects.names, matrices[groupings[t].name]
                matrix.loc[own[entry.i], own[entry.j]] = value
                matrix.loc[own[entry.j], own[entry.i]] = value
        return matrices

    def blocks(self) -> list[Block]:
        pairs = [k for k, entry in enumerate(self.entries) if entry.i != entry.j]
        return [
            Block(quantity, [self.entries[k].name for k in chosen], None, estimates)
            for quantity, chosen, estimates in (
                ("variance", self._rows, self.estimates.part(self._rows)),
                ("covariance", pairs, self.estimates.part(pairs)),
                ("correlation", pairs, self._correlations(pairs)),
            )
        ]

    def _correlations(self, pairs: list[int]) -> Estimates:
        """Intervals are on Fisher's z, except at 1 or -1: there they are plain, and cut off."""
        place = {(e.term, e.i): k for k, e in enumerate(self.entries) if e.i == e.j}
        r, se = np.full(len(pairs), np.nan), np.full(len(pairs), np.nan)
        for row, k in enumerate(pairs):
            entry = self.entries[k]
            three = [k, place[entry.term, entry.i], place[entry.term, entry.j]]
            c, a, b = self.values[three]
            if a > 0 and b > 0:
                r[row] = np.clip(np.round(c / np.sqrt(a * b), 12), -1, 1)
                slopes = np.array([1 / np.sqrt(a * b), -r[row] / (2 * a), -r[row] / (2 * b)])
                se[row] = np.sqrt(max(slopes @ self._covariance[np.ix_(three, three)] @ slopes, 0))
        # As for a correlation among that many pairs.
        levels = np.array([self._levels(self.entries[k].term or 0) for k in pairs], float)
        t = stdtrit(np.maximum(levels - 2, 1), 0.975)
        with np.errstate(all="ignore"):
            ends = [
                np.where(
                    np.abs(r) < 1,
                    np.tanh(np.arctanh(r) + z * se / (1 - r**2)),
                    np.clip(r + z * se, -1, 1),
                )
                for z in (-t, t)
            ]
        return Estimates(r, se, ends[0], ends[1], np.full(len(r), np.nan))
