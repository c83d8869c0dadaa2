"""An aster model's data: the histories and the columns of its complete rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.models.aster.effects import (
    Entry,
    Key,
    intercepts,
    is_parent,
    offsets_of,
    with_parents,
)
from fitscape.models.expressions import LABEL_FUNCTIONS, Scales, Variable, as_numbers
from fitscape.models.life.history import LifeHistory
from fitscape.models.life.records import Lives, Records
from fitscape.models.random.groupings import Grouping, RandomTerms
from fitscape.models.rows import complete_rows, open_table, unseen_selection
from fitscape.models.syntax import Node
from fitscape.models.terms import MOST_COLUMNS, Coding, Terms, new_numbers
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.origin import Origin
from fitscape.tables.table import Table
from fitscape.tables.wording import shown


@dataclass(frozen=True, eq=False)
class Part:
    """Columns that act on the stages with one loading."""

    loading: Floats
    columns: Floats
    names: tuple[str, ...]
    coding: Coding | None = None

    def for_new(self, table: Table) -> Floats:
        assert self.coding
        return self.coding.for_new(table)[-len(self.names) :]


@dataclass(frozen=True, eq=False)
class Structure:
    """All that a fit needs."""

    lives: Lives
    conditional: bool
    intercepts: dict[str, Floats]
    parts: list[Part]
    offset: Floats | None = None
    """(stages, n)"""
    groupings: tuple[Grouping, ...] = ()

    @property
    def life(self) -> LifeHistory:
        return self.lives.life

    @property
    def names(self) -> list[str]:
        first = [f"{label}: (Intercept)" for label in self.intercepts]
        return first + [name for part in self.parts for name in part.names]

    def change(self, coefficients: Floats, columns: Sequence[Floats]) -> Floats:
        """(stages, n): the parts' columns, for any rows, times coefficients in the user's units."""
        at = len(self.intercepts)
        loadings = np.reshape(list(self.intercepts.values()), (at, len(self.life.stages)))
        total = (coefficients[:at] @ loadings)[:, None]
        for part, own in zip(self.parts, columns, strict=True):
            total = total + np.outer(part.loading, coefficients[at : (at := at + len(own))] @ own)
        return np.asarray(total)


@dataclass(frozen=True)
class Parents:
    """The random terms of a half-sib design, or of a pedigree."""

    sire: str | None = None
    dam: str | None = None
    shared_variance: bool = False
    related: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Model:
    structure: Structure
    entries: list[Entry]
    shared_intercepts: tuple[Key, ...]
    scales: Scales
    sire: int | None
    """Among the groupings: the one that gives the additive variance."""
    covariates: dict[str, Floats | Labels] = field(repr=False)
    """The columns behind the fixed effects, as the user gave them."""
    rows: Ints
    """As the user's spreadsheet numbers them."""
    index: "pd.Index[Any]"
    origin: Origin
    notes: tuple[str, ...]

    @property
    def life(self) -> LifeHistory:
        return self.structure.life

    def offset_for(self, table: Table) -> Floats | None:
        offsets = offsets_of(self.entries)
        return _summed([(a, new_numbers(table, node, self.scales)) for a, node in offsets])


def build(
    data: object,
    life: LifeHistory,
    entries: list[Entry],
    *,
    conditional: bool,
    shared_intercepts: tuple[Key, ...],
    parents: Parents,
    where: str | None,
    missing_fitness: str | None,
) -> Model:
    entries = with_parents(life, entries, filter(None, (parents.sire, parents.dam)))
    first = intercepts(life, entries, shared_intercepts, conditional)
    table, notes = open_table(data, [*life.columns, *(entry.text for entry in entries)], where)
    records = Records.of(table, life, missing_fitness)
    fixed = [
        (entry, of_age, Terms(table, list(filter(None, rest)), constant))
        for entry in entries
        for of_age, rest in entry.by_age().items()
        for constant in [() in rest if of_age else entry.side.intercept]
        if rest
    ]
    scales: Scales = {}
    offsets = [(a, as_numbers(table, node, scales)) for a, node in offsets_of(entries)]
    random = RandomTerms(table, [term for entry in entries for term in entry.side.random])
    covariates = [v for *_, terms in fixed for v in terms.variables.values()]
    covariates += [variable for _, variable in offsets]
    _check_not_stages(life, table, [*covariates, *random.variables])

    complete, dropped = complete_rows(table, [*records.variables, *covariates, *random.variables])
    rows = np.flatnonzero(complete)
    lives = records.checked(rows)
    if dropped:
        notes.insert(
            0, dropped + unseen_selection(complete, records.totals([life.fitness])[0].numbers)
        )
    notes += records.notes
    notes += dict.fromkeys(note for *_, terms in fixed for note in terms.notes_on_codes(rows))

    parts = [_part(life, *one, rows) for one in fixed]
    parts = [part for part in parts if part.names]
    if (width := sum(len(part.names) for part in parts)) > MOST_COLUMNS:
        raise DataError(
            f"The effects have {width:,} coefficients, and the limit is {MOST_COLUMNS:,}. Give a "
            "column with many labels as a random effect."
        )
    if not first and not parts:
        raise OptionError("The model has no coefficient. Leave the 0 out of its effects.")
    owners = [entry for entry in entries for _ in entry.side.random]
    groupings = [
        replace(g, name=f"{entry.label}: {g.name}", loading=tuple(entry.ones))
        for g, entry in zip(random.groupings(rows, parents.related), owners, strict=True)
    ]
    sire = _half_sibs(groupings, parents)
    if sire is None and not conditional:
        sire = _breeding_values(groupings, life)
    offset = _summed([(a, variable.numbers[rows]) for a, variable in offsets])
    return Model(
        Structure(lives, conditional, first, parts, offset, tuple(groupings)),
        entries,
        shared_intercepts,
        scales,
        sire,
        _as_given(table, covariates, rows),
        table.row_numbers[table.chosen[rows]],
        table.index(rows),
        table.origin.joined([life.origin, *(g.related.origin for g in groupings if g.related)]),
        tuple(notes),
    )


def _part(
    life: LifeHistory, entry: Entry, of_age: tuple[Node, ...], terms: Terms, rows: Ints
) -> Part:
    design, age = terms.design(rows), [factor.source for factor in of_age]
    skip = int(terms.intercept and not of_age)
    names = [":".join(age + [name] * (name != "(Intercept)")) for name in design.names[skip:]]
    labelled = tuple(f"{entry.label}: {name}" for name in names)
    return Part(entry.loading(life, of_age), design.columns[skip:], labelled, design.coding)


def _summed(offsets: list[tuple[Floats, Floats]]) -> Floats | None:
    if not offsets:
        return None
    loadings, values = map(np.array, zip(*offsets, strict=True))
    return np.asarray(loadings.T @ values)


def _check_not_stages(life: LifeHistory, table: Table, variables: list[Variable]) -> None:
    own = {table.find(stage.column or stage.name) for stage in life.stages}
    for name in (name for variable in variables for name in variable.node.columns()):
        if table.position(name) in own:
            raise OptionError(
                f"{shown(name)} is a stage, and so cannot be among the effects. The life history "
                "already makes each stage depend on the one before."
            )


def _half_sibs(groupings: list[Grouping], parents: Parents) -> int | None:
    """Find the sires' term, and tie the dams' to it if asked."""
    places = []
    for parent in filter(None, (parents.sire, parents.dam)):
        found = [t for t, grouping in enumerate(groupings) if is_parent(grouping.term, parent)]
        if len(found) != 1:
            raise OptionError(
                f"The additive variance needs one term (1 | {parent}), and there are {len(found)}. "
                "Keep only that on fitness."
            )
        places += found
    if parents.shared_variance:
        earlier, later = sorted(places)
        if groupings[earlier].loading != groupings[later].loading:
            raise OptionError("To share a variance, sires and dams must act on the same stages.")
        groupings[later] = replace(groupings[later], tied_to=earlier)
    return places[0] if parents.sire else None


def _breeding_values(groupings: list[Grouping], life: LifeHistory) -> int | None:
    """The intercept of relatives on fitness, if there is just one."""
    found = [
        t
        for t, g in enumerate(groupings)
        if g.related
        and g.effects.names == ("(Intercept)",)
        and np.array_equal(g.loading, life.is_fitness)
    ]
    return found[0] if len(found) == 1 else None


def _as_given(table: Table, variables: list[Variable], rows: Ints) -> dict[str, Floats | Labels]:
    found: dict[str, Floats | Labels] = {}
    for variable in variables:
        node = variable.node
        for name in node.columns():
            is_class = node.value in LABEL_FUNCTIONS and node.arguments[0].kind == "name"
            if node.kind == "name" or is_class:
                values = variable.values
                found[name] = values.take(rows) if isinstance(values, Labels) else values[rows]
            elif name not in found and table.holds_labels(name):
                found[name] = table.labels(name, verbatim=True).take(rows)
            elif name not in found:
                found[name] = table.numbers(name)[rows]
    return found
