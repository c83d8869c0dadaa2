"""The records of an animal model, in which some traits may be missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.basis import Basis
from fitscape.models.expressions import Variable, as_labels, as_numbers, read
from fitscape.models.outliers import outlier_notes
from fitscape.models.random.relatedness import Relatedness
from fitscape.models.rows import complete_rows, open_table
from fitscape.models.sample import write_out
from fitscape.models.terms import Design, Terms
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.origin import Origin
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, quoted, shown

MOST_TRAITS = 10
FIXED_NAMES = ("additive", "permanent", "residual")


@dataclass(frozen=True)
class Columns:
    """As the user gave them."""

    traits: tuple[str, ...]
    individual: str
    covariates: tuple[str, ...]
    random: tuple[str, ...]
    where: str | None


@dataclass(frozen=True, eq=False)
class Records:
    columns: Columns
    traits: tuple[str, ...]
    y: Floats
    """(traits, n), with NaN where one is missing."""
    fixed: Design
    related: Relatedness
    classes: dict[str, Labels]
    """Those with random effects: additive, permanent if records repeat, and the user's."""
    origin: Origin
    dropped: int
    notes: tuple[str, ...]

    @property
    def seen(self) -> Mask:
        return np.isfinite(self.y)

    @staticmethod
    def of(data: object, columns: Columns, pedigree: object) -> "Records":
        texts = [*columns.traits, columns.individual, *columns.covariates, *columns.random]
        table, notes = open_table(data, texts, columns.where)
        if len(traits := write_out(table, columns.traits)) > MOST_TRAITS:
            raise OptionError(f"Give at most {MOST_TRAITS} traits, and not {len(traits):,}.")
        if taken := [name for name in columns.random if name in FIXED_NAMES]:
            raise OptionError(f"{quoted(taken)} names a part of the model. Rename that column.")
        measured = [as_numbers(table, read(table, text)) for text in traits]
        blanks = [variable.blank for variable in measured]
        for variable, blank in zip(measured, blanks, strict=True):
            variable.check_finite(table, ~blank)
        y, none = np.array([variable.numbers for variable in measured]), np.all(blanks, axis=0)
        name = traits[0] if len(traits) == 1 else "every trait"
        some = Variable(measured[0].node, np.zeros(len(table)), {name: none} if none.any() else {})

        who = [
            as_labels(table, read(table, text)) for text in (columns.individual, *columns.random)
        ]
        terms = Terms.of_texts(table, columns.covariates)
        complete, dropped = complete_rows(table, [some, *who, *terms.variables.values()])
        rows = np.flatnonzero(complete)
        terms.refuse_codes(rows)
        fixed, y = terms.design(rows), y[:, rows]
        notes += fixed.covariate_notes
        for trait, values in zip(traits, y, strict=True):
            if len(np.unique(values[known := np.isfinite(values)])) < 2:
                raise DataError(f"{shown(trait)} does not vary in the rows used. Leave it out.")
            notes += outlier_notes(values[None, known], (trait,), table, rows[known])
        _check_distinct(traits, y)
        if partial := int((~np.isfinite(y)).any(axis=0).sum()):
            notes.append(
                f"Some trait is missing in {counted(partial, 'row')}; the others were used."
            )

        related = Relatedness.of(columns.individual, pedigree).standardised()
        own, *others = (variable.labels.take(rows) for variable in who)
        classes = {"additive": related.placed(columns.individual, own, table, rows)}
        if any(np.bincount(own.codes[known]).max() > 1 for known in np.isfinite(y)):
            _check_repeats(own, y, table, rows)
            classes["permanent"] = own
        for name, labels in zip(columns.random, others, strict=True):
            if len(labels.levels) < 2:
                raise DataError(f"{shown(name)} has only one level. Leave it out of random.")
            # The individual's own effect is the permanent one, or else the residual.
            if not np.array_equal(labels.codes, own.codes):
                classes[name] = labels
        notes = [*[dropped] * bool(dropped), *notes, *related.notes]
        count, origin = len(table) - len(rows), table.origin.joined([related.origin])
        return Records(columns, traits, y, fixed, related, classes, origin, count, tuple(notes))


def _check_repeats(individual: Labels, y: Floats, table: Table, rows: Ints) -> None:
    """If every repeat is a copy, the residual variance would be zero."""
    again = pd.Series(individual.codes).duplicated().to_numpy()
    if (pd.DataFrame(y.T).assign(who=individual.codes).duplicated() == again).all():
        raise DataError(
            f"{shown(individual.levels[individual.codes[again.argmax()]])} is entered again, with "
            f"the same values, in {table.row(rows[again.argmax()])}, as is every individual that "
            "repeats. Delete the copies."
        )


def _check_distinct(traits: tuple[str, ...], y: Floats) -> None:
    whole = y[:, np.isfinite(y).all(axis=0)]
    if len(y) > 1 and whole.shape[1] > 2 * len(y) and np.ptp(whole, axis=1).all():
        kept = Basis.of(np.vstack([np.ones(whole.shape[1]), whole])).kept[1:] - 1
        if len(spare := np.delete(traits, kept)):
            raise DataError(f"{quoted(spare)} can be computed from the other traits. Leave it out.")
