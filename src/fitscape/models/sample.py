"""The complete rows of a study of selection, as arrays, with an account of the rest."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints, Mask
from fitscape.models.expressions import (
    Scales,
    Variable,
    as_labels,
    as_numbers,
    names_in,
    read,
    spelt,
    unwrapped,
)
from fitscape.models.outliers import outlier_notes
from fitscape.models.overlooked import Analysed
from fitscape.models.rows import complete_rows, open_table, unseen_selection
from fitscape.models.syntax import ticked
from fitscape.models.terms import Coding, Terms
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.options import Names, as_names, one_of
from fitscape.tables.origin import Origin
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, quoted, shown

if TYPE_CHECKING:
    from fitscape.models.life.history import LifeHistory
    from fitscape.models.life.records import Lives

MOST_GROUPS = 10_000


@dataclass(frozen=True)
class Request:
    """Which columns and rows the user asked for."""

    fitness: tuple[str, ...]
    traits: tuple[str, ...]
    by: tuple[str, ...]
    covariates: tuple[str, ...]
    cluster: tuple[str, ...]
    means: tuple[str, ...]
    random: tuple[str, ...]
    where: str | None
    missing_fitness: str | None
    life: "LifeHistory | None" = None
    """If `fitness` names sums of its stages, and not columns."""

    @staticmethod
    def of(
        where: str | None, missing_fitness: str | None, fitness: Any, **given: Names | None
    ) -> "Request":
        life = _as_life(fitness)
        given["fitness"] = life.fitness if life else fitness
        keywords = ("fitness", "traits", "by", "covariates", "cluster", "means", "random")
        names = {keyword: as_names(keyword, given.get(keyword)) for keyword in keywords}
        for keyword in ("fitness", "traits"):
            if not names[keyword]:
                raise OptionError(f"{keyword} is empty. Give at least one column.")
        if missing_fitness is not None:
            one_of("missing_fitness", missing_fitness, ("drop", "zero"))
        return Request(**names, where=where, missing_fitness=missing_fitness, life=life)

    def texts(self) -> list[str]:
        others = (*self.by, *self.covariates, *self.cluster, *self.means, *self.random)
        return [*(self.life.columns if self.life else self.fitness), *others, *self.traits]


def _as_life(fitness: object) -> "LifeHistory | None":
    given = fitness[0] if isinstance(fitness, list) and len(fitness) == 1 else fitness
    if isinstance(given, Iterable | None) and not str(given).lower().endswith(".toml"):
        return None
    from fitscape.models.life.history import LifeHistory

    if isinstance(given, str | os.PathLike):
        return LifeHistory(given)
    return given if isinstance(given, LifeHistory) else None


@dataclass(frozen=True)
class Sample:
    """Rows are sorted by group."""

    request: Request
    """With any range of columns written out."""
    origin: Origin
    fitness: Floats
    """(n, episodes)"""
    traits: Floats
    """(n, p)"""
    covariates: Floats
    """(n, c), without an intercept."""
    covariate_names: tuple[str, ...]
    group: Labels | None
    cluster: Labels | None
    family: Labels | None
    rows: Ints
    """As the user's spreadsheet numbers them."""
    dropped: int
    notes: tuple[str, ...]
    lives: "Lives | None"
    random: tuple[Labels, ...]
    reader: "Reader"

    def explained(self, error: Exception) -> str:
        """Missing rows are often why no estimate exists, as when only survivors were measured."""
        return " ".join([str(error), *(note for note in self.notes if note.startswith("Dropped"))])


@dataclass(frozen=True)
class Reader:
    """What it takes to read new rows as these were, and to label these as the user does."""

    scales: Scales
    covariates: Coding
    index: "pd.Index[Any]"
    order: Ints
    """Of the sample's rows among those of `index`."""


def gather(data: object, request: Request, *, by: str = "by", modelled: bool = False) -> Sample:
    """Read, filter and check. With several fitness columns, each is an episode after the last.

    `by` is the analysis's own keyword for groups. Clusters that are `modelled` become one more
    random intercept.
    """
    table, notes = open_table(data, request.texts(), request.where)
    request = replace(request, traits=write_out(table, request.traits))
    if modelled and (names := request.cluster):
        crossed = ":".join(spelt(table, text) for text in names) if names[1:] else names[0]
        request = replace(request, cluster=(), random=(*dict.fromkeys([*request.random, crossed]),))

    scales: Scales = {}
    traits = [as_numbers(table, read(table, text), scales) for text in request.traits]
    random = [as_labels(table, read(table, text)) for text in request.random]
    terms = Terms.of_texts(table, request.covariates)
    classes = [
        [as_labels(table, read(table, text)) for text in texts]
        for texts in (request.by, request.cluster, request.means)
    ]
    group, cluster, family = (
        reduce(Labels.crossed, (part.labels for part in parts)) if parts else None
        for parts in classes
    )
    if group and len(group.levels) > MOST_GROUPS:
        raise DataError(
            f"{quoted(request.by)} makes {len(group.levels):,} groups, and the limit is "
            f"{MOST_GROUPS:,}. If they are individuals or families, give them as cluster."
        )
    variables = [*traits, *random, *terms.variables.values(), *(v for c in classes for v in c)]
    records = None
    if request.life:
        from fitscape.models.life.records import Records

        records = Records.of(table, request.life, request.missing_fitness)
        fitness, filled = records.totals(request.fitness), records.notes
        variables = [*records.variables, *variables]
    else:
        fitness, filled = _read_fitness(table, request)
        variables = [*fitness, *variables]
    complete, note = complete_rows(table, variables)
    dropped = [note + _who_was_dropped(complete, fitness[-1], group)] if note else []
    kept = np.flatnonzero(complete)
    if group:
        kept = kept[np.argsort(group.codes[kept], kind="stable")]
    lives = records.checked(kept) if records else None
    notes += lives.scaling_notes() if lives else []
    for variable in fitness:
        _check_fitness(table, variable, complete, dropped)
    columns = np.stack([variable.numbers for variable in (*fitness, *traits)]).take(kept, axis=1)
    notes += outlier_notes(columns, request.fitness + request.traits, table, kept)
    terms.refuse_codes(kept)
    design = terms.design(kept)
    notes += design.covariate_notes
    W, x = columns[: len(fitness)].T.copy(), columns[len(fitness) :].T.copy()
    group, covariates = group and group.take(kept), design.columns[1:].T
    overlooked = Analysed(
        *(table, kept, request.fitness[-1], request.traits, W[:, -1], x, covariates),
        group.codes if group else np.zeros(len(kept), np.intp),
        set(names_in(request.texts())),
        by,
    ).notes(independent=not (cluster or family or random))
    return Sample(
        request,
        table.origin.joined([request.life.origin] if request.life else []),
        W,
        x,
        covariates,
        design.names[1:],
        group,
        cluster and cluster.take(kept),
        family and family.take(kept),
        table.row_numbers[table.chosen[kept]],
        len(table) - len(kept),
        (*dropped, *filled, *overlooked, *notes),
        lives,
        tuple(variable.labels.take(kept) for variable in random),
        Reader(
            scales,
            design.coding,
            table.index(np.flatnonzero(complete)),
            (np.cumsum(complete) - 1)[kept],
        ),
    )


def write_out(table: Table, traits: Sequence[str]) -> tuple[str, ...]:
    """Replace each `first..last` by the columns that it spans, inside any function around it."""
    written: list[str] = []
    for text in traits:
        if ".." not in text or table.find(text) is not None:
            written.append(text)
            continue
        before, span, after = unwrapped(text)
        start, end = sorted(table.position(name.strip(" `")) for name in span.split("..", 1))
        names = filter(None, table.names[start : end + 1])
        written += [f"{before}{ticked(name)}{after}" if before else name for name in names]
    if twice := [name for name, count in Counter(written).items() if count > 1]:
        raise OptionError(f"traits lists {quoted(twice)} more than once. Give each trait once.")
    return tuple(written)


def _read_fitness(table: Table, request: Request) -> tuple[list[Variable], list[str]]:
    variables, notes = [], []
    ended = np.zeros(len(table), bool)
    for text in request.fitness:
        variable = as_numbers(table, read(table, text))
        W = variable.numbers
        blank = variable.blank
        # Eggs per mate is undefined, not unknown, for a male with no mate.
        zero = ended & ~np.isfinite(W)
        blank &= ~ended
        if blank.any() and request.missing_fitness == "zero":
            zero |= blank
            notes.append(f"Blank {text} was read as zero in {counted(blank.sum(), 'row')}.")
        elif blank.any() and request.missing_fitness is None and not (W == 0).any():
            raise DataError(
                f"{shown(text)} is blank in {counted(blank.sum(), 'row')} (first in "
                f"{table.row(int(blank.argmax()))}) and is never zero. If a blank means that the "
                "individual died or left no offspring, set missing_fitness to 'zero' "
                "(--missing-fitness zero). If it means that fitness is unknown, set it to 'drop'."
            )
        W = np.where(zero, 0.0, W)
        blanks = {name: rows & ~zero for name, rows in variable.blanks.items()}
        variables.append(Variable(variable.node, W, {k: v for k, v in blanks.items() if v.any()}))
        ended |= W == 0
    return variables, notes


def _who_was_dropped(complete: Mask, fitness: Variable, group: Labels | None) -> str:
    note = ""
    W = fitness.numbers
    if group is not None:
        measured = group.take(np.isfinite(W)).levels
        if empty := sorted(set(group.levels) - set(measured), key=group.levels.index):
            note += f" Fitness is blank throughout {quoted(empty, most=30)}."
        if lost := sorted(set(measured) - set(group.take(complete).levels), key=measured.index):
            note += f" No complete row is left in {quoted(lost, most=30)}."
    return note + unseen_selection(complete, W)


def _check_fitness(table: Table, fitness: Variable, rows: Mask, dropped: list[str]) -> None:
    W, text = fitness.numbers, fitness.node.source
    if (negative := rows & (W < 0)).any():
        at = int(negative.argmax())
        raise DataError(
            f"Fitness cannot be negative, but {shown(text)} is {W[at]:g} in {table.row(at)}. Give "
            "it as counted or measured: never logged, centred or standardised."
        )
    kept = W[rows]
    if not kept.any():
        raise DataError(
            f"{shown(text)} is zero in all {counted(len(kept), 'row')} used, so relative fitness "
            "is undefined. Check the column, or leave out this episode of selection. "
            + " ".join(dropped)
        )
    if fitness.node.kind == "name" and (kept.min(), kept.max()) == (1, 2) and not (kept % 1).any():
        name = ticked(fitness.node.value)
        raise DataError(
            f"{shown(text)} holds only 1 and 2, which look like codes for dead and alive. Say "
            f"which means alive, as in '{name} == 2'; if they are counts, write 'I({name})'."
        )
