"""Which rows an analysis uses, and an account of those that it does not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.models.expressions import Variable, any_of, as_numbers, names_in, read
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.reading import load
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, listed, quoted, shown


def open_table(data: object, texts: Iterable[str], where: str | None) -> tuple[Table, list[str]]:
    """The rows that meet the condition. `texts` are the expressions that will be read from them."""
    if not isinstance(where, str | None):
        raise OptionError('where takes a condition as text, such as "year < 2018".')
    table, notes = load(data, names_in([where, *texts] if where else texts)), []
    if table.simulated or table.source.startswith("simulated_"):
        notes.append("These data are simulated: they describe no real population.")
    if where is None:
        return table, notes

    condition = as_numbers(replace(table, wary=False), read(table, where))
    values, unknown = condition.numbers, condition.blank
    condition.check_finite(table, ~unknown)
    if not np.isin(values[~unknown], (0, 1)).all():
        raise OptionError(f"where must be true or false in each row, as in '{where} > 0'.")
    if not (kept := values == 1).any():
        raise DataError(f"None of the {len(table):,} rows has {where}. Check the condition.")
    note = f"The condition {where} kept {kept.sum():,} of {counted(len(table), 'row')}."
    if unknown.any():
        note += f" Of the rest, {unknown.sum():,} had no value for {quoted(condition.blanks)}."
    return table.take(kept), [*notes, note]


def complete_rows(table: Table, variables: Sequence[Variable]) -> tuple[Mask, str]:
    """The rows with every value, and a sentence that counts the others by column, if any."""
    blanks: dict[str, Mask] = {}
    for variable in variables:
        for name, blank in variable.blanks.items():
            blanks[name] = blanks.get(name, False) | blank
    complete = ~any_of(blanks.values(), len(table))
    for variable in variables:
        variable.check_finite(table, complete)
    if not blanks:
        return complete, ""
    worst = sorted(blanks, key=lambda name: -blanks[name].sum())
    columns = listed((f"{blanks[name].sum():,} in {shown(name)}" for name in worst), most=30)
    rows = counted(len(table), "row")
    if not complete.any():
        raise DataError(
            f"No row is complete: of {rows}, values are missing for {columns}. Leave out the "
            "emptiest columns."
        )
    return complete, f"Dropped {(~complete).sum():,} of {rows} for missing values: {columns}."


def unseen_selection(complete: Mask, W: Floats) -> str:
    """A sentence, with its leading space, if the dropped rows differ in fitness."""
    known, kept = W[~complete & np.isfinite(W)], W[complete]
    if len(known) < 3 or abs(known.mean() - kept.mean()) <= 2 * kept.std() / np.sqrt(len(known)):
        return ""
    return (
        f" Mean fitness is {known.mean():.3g} in the dropped rows that have one and "
        f"{kept.mean():.3g} in the rest: selection that acted before a trait could be measured "
        "is not seen."
    )
