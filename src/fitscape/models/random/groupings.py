"""Random terms, read from a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.basis import Basis
from fitscape.models.expressions import Variable, as_labels
from fitscape.models.formula import RandomTerm, Side
from fitscape.models.random.relatedness import Relatedness
from fitscape.models.syntax import column
from fitscape.models.terms import Design, Terms
from fitscape.tables.errors import DataError, EstimationError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.table import Table
from fitscape.tables.wording import did_you_mean, quoted, shown

MOST_EFFECTS = 100
MODE_COLUMNS = ["grouping", "level", "term", "estimate", "std_error", "conditional_sd"]


@dataclass(frozen=True, eq=False)
class Grouping:
    """One random term."""

    term: RandomTerm
    labels: Labels
    parts: list[Labels]
    """The a and b of a:b."""
    effects: Design
    related: Relatedness | None
    name: str
    loading: tuple[float, ...] = (1.0,)
    """On each stage, if the model has several."""
    tied_to: int | None = None
    """The earlier term whose variance it shares."""
    penalties: Floats | None = None
    """If it is a spline."""

    @staticmethod
    def plain(name: str, labels: Labels, Z: Floats, penalties: Floats | None = None) -> "Grouping":
        """One that came from no formula."""
        term = RandomTerm(Side([], True, [], []), (column(name),), False)
        names = ("(Intercept)",) if penalties is None else tuple(map(str, range(len(Z))))
        return Grouping(
            term, labels, [labels], Design.of(Z, names), None, name, penalties=penalties
        )

    @cached_property
    def own_relatedness(self) -> float:
        """A typical level's with itself."""
        return float(self.related.diagonal.mean()) if self.related else 1.0

    @property
    def unit_columns(self) -> Floats:
        """Those of the effects of unit size. A spline's are so already."""
        Z = self.effects.columns
        return Z if self.penalties is not None else self.weights.T @ Z

    @cached_property
    def weights(self) -> Floats:
        """From effects of unit size to the user's. Only correlated ones can be mixed."""
        Z, names = self.effects.columns, self.effects.names
        if self.penalties is not None:
            return np.eye(len(Z))
        sizes = np.sqrt(np.einsum("kn,kn->k", Z, Z) / Z.shape[1])
        basis = Basis.of(Z) if self.term.correlated and len(Z) > 1 else None
        kept = basis.kept if basis else np.flatnonzero(sizes)
        if len(kept) < len(Z):
            raise EstimationError(
                f"In the term for {shown(self.name)}, {quoted(np.delete(names, kept))} is constant "
                "or repeats the other effects. Leave it out of that term."
            )
        return (basis.weights if basis else np.diag(1 / sizes)) / math.sqrt(self.own_relatedness)

    def for_new(self, table: Table) -> tuple[Floats, Ints]:
        """The effects' columns and each row's level, which is -1 if the fit never saw it."""
        labels = crossed([as_labels(table, node).labels for node in self.term.grouping])
        return self.effects.coding.for_new(table), labels.among(self.labels.levels)


def crossed(parts: Sequence[Labels]) -> Labels:
    return reduce(lambda a, b: a.crossed(b, ":"), parts)


class RandomTerms:
    """Terms whose variables have been read, waiting to learn which rows are complete."""

    def __init__(self, table: Table, terms: Sequence[RandomTerm]) -> None:
        self.table, self.terms = table, terms
        self.effects = [Terms(table, t.effects.terms, t.effects.intercept) for t in terms]
        self.classes = {node: as_labels(table, node) for term in terms for node in term.grouping}

    @property
    def variables(self) -> list[Variable]:
        return [*self.classes.values(), *(v for e in self.effects for v in e.variables.values())]

    def groupings(self, rows: Ints, related: Mapping[str, object]) -> tuple[Grouping, ...]:
        check_related(related, [term.name for term in self.terms])
        relations = {name: Relatedness.of(name, matrix) for name, matrix in related.items()}
        groupings = tuple(
            self._grouping(term, own.design(rows), relations.get(term.name), rows)
            for term, own in zip(self.terms, self.effects, strict=True)
        )
        if (width := sum(len(grouping.effects.names) for grouping in groupings)) > MOST_EFFECTS:
            raise DataError(
                f"The random terms have {width:,} effects; the limit is {MOST_EFFECTS}."
            )
        return groupings

    def _grouping(
        self, term: RandomTerm, effects: Design, related: Relatedness | None, rows: Ints
    ) -> Grouping:
        parts = [self.classes[node].labels.take(rows) for node in term.grouping]
        labels = crossed(parts)
        if len(labels.levels) < 2:
            raise DataError(
                f"{shown(term.name)} has only one level in the rows used, so it has no variance to "
                "estimate. Leave its term out."
            )
        if not effects.names:
            raise DataError(
                f"The term for {shown(term.name)} has no effect that varies. Leave it out."
            )
        if related:
            labels = related.placed(term.name, labels, self.table, rows)
        return Grouping(term, labels, parts, effects, related, term.name)


def check_related(related: Iterable[str], names: list[str]) -> None:
    """Each matrix must belong to one of the named groupings."""
    for name in related:
        if name not in names:
            raise OptionError(
                f"related names {shown(name)}, but the formula has no term (1 | {name})."
                + did_you_mean(str(name), names)
            )
