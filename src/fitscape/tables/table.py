"""A user's table, whose columns are read as numbers or as labels when an analysis asks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints, Mask
from fitscape.tables.cells import (
    BadCell,
    DecimalMark,
    are_measurements,
    false_label,
    is_number,
    spelling_keys,
    thousands_in_doubt,
    to_labels,
    to_numbers,
)
from fitscape.tables.errors import DataError
from fitscape.tables.header import name_key
from fitscape.tables.labels import Labels
from fitscape.tables.origin import Origin
from fitscape.tables.wording import counted, did_you_mean, listed, quoted, shown

_MISSING_CODES = {-9999, -999.9, -999, -99.9, -99, -9, 99, 99.9, 999, 999.9, 9999}
_FEW_LEVELS = 12


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    cells: pd.DataFrame
    """Columns are found by position, since names can repeat or be blank."""
    row_numbers: Ints
    """For each row of `cells`, its number in the user's spreadsheet."""
    chosen: Ints
    """The rows of `cells` in use, in order."""
    file: Path | None = None
    """None for a table that came from memory."""
    decimal: DecimalMark = field(default_factory=DecimalMark)
    as_typed: Callable[[list[int]], pd.DataFrame] | None = None
    """Reads columns of a text file again as text: as labels, 1.10 is not 1.1."""
    wary: bool = True
    """Whether to refuse codes for missing. A condition may be there to remove them."""
    simulated: bool = False
    whole: bool = True
    """False for rows to predict, which need not hold every label that a formula names."""
    read_from: tuple[Path, ...] = ()
    """The file from which `read_table` made the user's data frame."""

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def origin(self) -> Origin:
        return Origin.of(self.file) if self.file else Origin(files=self.read_from)

    @property
    def source(self) -> str:
        return self.file.name if self.file else "the table"

    def take(self, rows: Mask | Ints) -> "Table":
        return replace(self, chosen=self.chosen[rows])

    def with_column(self, name: str, values: "Floats | pd.Categorical[Any]") -> "Table":
        """With one more, computed for the rows in use."""
        column = pd.Series(values, self.chosen).reindex(range(len(self.cells)))
        cells = pd.concat([self.cells, column.set_axis(self.cells.index)], axis=1)
        table = replace(self, names=(*self.names, name), cells=cells)
        table._distinct.update(self._distinct)
        return table

    def row(self, position: int) -> str:
        """The row as the user would find it."""
        at = self.chosen[position]
        index = f" (index {self.cells.index[at]})" if self.file is None else ""
        return f"row {self.row_numbers[at]}{index}"

    def index(self, rows: Ints) -> "pd.Index[Any]":
        """These rows as the user's data frame labels them; those of a file count from 0."""
        index = pd.RangeIndex(len(self.cells)) if self.file else self.cells.index
        return index if len(rows) == len(index) else index[self.chosen[rows]]

    def find(self, name: str) -> int | None:
        """The column's position. Letter case and spacing matter only between rival columns."""
        found = self._exact.get(name) or self._loose.get(name_key(name), [])
        if len(found) > 1:
            raise DataError(
                f"{shown(name)} could be any of {counted(len(found), 'column')}: "
                f"{listed(f'{shown(self.names[j])} (column {j + 1})' for j in found)}. "
                "Give each a name of its own."
            )
        return found[0] if found else None

    def position(self, name: str) -> int:
        found = self.find(name)
        if found is None:
            self.no_such_column(name)
        return found

    def no_such_column(self, name: str, advice: str = "") -> NoReturn:
        named = [column for column in self.names if column]
        raise DataError(
            f"There is no column {shown(name)} in {self.source}."
            + (did_you_mean(name, named) or f" Its columns are {quoted(named, most=25)}.")
            + advice
        )

    def column(self, position: int) -> "pd.Series[Any]":
        if position not in self._columns:
            cells, heads = self.cells, self.cells.columns
            # By name takes a third of the time, which small analyses feel.
            plain = heads.is_unique and isinstance(head := heads[position], str)
            self._columns[position] = cells[head] if plain else cells.iloc[:, position]
        return self._columns[position]

    def floats(self, position: int) -> Floats:
        """A column whose type is numeric."""
        column = self.column(position)
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy()[self.chosen].astype(np.float64, copy=False)
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))[self.chosen]

    def distinct(self, position: int, *, typed: bool = False) -> tuple[Ints, list[object]]:
        """A code for each row, -1 if blank, and the cell that each code stands for."""
        if (position, typed) not in self._distinct:
            column = self.column(position)
            if typed and self.as_typed and not self._is_categorical(position):
                column = self.as_typed([position]).iloc[:, 0]
            values = column if len(self) == len(column) else column.iloc[self.chosen]
            try:
                codes, cells = pd.factorize(values, sort=self._is_categorical(position))
            except TypeError:  # cells that are lists or the like
                codes, cells = pd.factorize(pd.Series([str(cell) for cell in values], dtype=object))
            self._distinct[position, typed] = codes.astype(np.intp, copy=False), cells.tolist()
        return self._distinct[position, typed]

    def numbers(self, name: str) -> Floats:
        """The column as numbers, with NaN where a value is missing."""
        values = self.numbers_at(self.position(name))
        if isinstance(values, BadCell):
            self.refuse_cell(self.position(name), values)
        if self.wary:
            self._check_extremes(name, values)
        return values

    def numbers_at(self, position: int) -> Floats | BadCell:
        """A column's numbers, or the first cell that is none."""
        column = self.column(position)
        if column.dtype.kind in "fiub":
            values = self.floats(position)
        else:
            codes, cells = self.distinct(position)
            try:
                values = np.append(to_numbers(cells, self.decimal), np.nan)[codes]
            except BadCell as bad:
                return BadCell(int(np.argmax(codes == bad.position)), bad.trouble)
        doubt = thousands_in_doubt(values) if self.decimal.doubtful else None
        return values if doubt is None else doubt

    def labels(self, name: str, *, verbatim: bool = False) -> Labels:
        labels = self.labels_at(position := self.position(name))
        if not verbatim:
            self._check_filled_down(name, labels)
            self.check_labels(position, labels)
            self._check_spellings(name, labels)
        return labels

    def check_labels(self, position: int, labels: Labels) -> None:
        if self.wary and (bad := false_label(labels.levels)):
            row = self.row(int(np.argmax(labels.codes == bad.position)))
            name, label = self.names[position], labels.levels[bad.position]
            raise DataError(f"Column {shown(name)}, {row}: {shown(label)} {bad.trouble}.")

    def labels_at(self, position: int) -> Labels:
        codes, cells = self.distinct(position, typed=self.as_typed is not None)
        return Labels.of(codes, to_labels(cells), keep_order=self._is_categorical(position))

    def holds_labels(self, name: str) -> bool:
        """Whether the column holds classes. Numbers with a stray word are still numbers."""
        position = self.position(name)
        if self.column(position).dtype.kind in "fiub" or self._is_categorical(position):
            return self._is_categorical(position)
        labels = self.labels_at(position)
        few = len(labels.levels) <= _FEW_LEVELS
        if not isinstance(self.numbers_at(position), BadCell):
            return few and "none" in map(str.lower, labels.levels)
        if not are_measurements(labels.levels, many=not few):
            return True
        # Classes such as 0, 1, 2, 3+ or 10 C, 20 C.
        words = [i for i, level in enumerate(labels.levels) if not is_number(level)]
        return few and np.isin(labels.codes, words).sum() > max(2, 0.05 * len(self))

    def is_single_precision(self, name: str) -> bool:
        dtype = self.column(self.position(name)).dtype
        return bool(dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4)

    def _is_categorical(self, position: int) -> bool:
        return isinstance(self.column(position).dtype, pd.CategoricalDtype)

    @cached_property
    def _columns(self) -> "dict[int, pd.Series[Any]]":
        return {}

    @cached_property
    def _distinct(self) -> dict[tuple[int, bool], tuple[Ints, list[object]]]:
        return {}

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.names)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return _positions([name_key(name) for name in self.names])

    def refuse_cell(self, position: int, bad: BadCell, advice: str = "") -> NoReturn:
        name, cell = self.names[position], self.cells.iloc[self.chosen[bad.position], position]
        trouble = bad.trouble
        if name_key(str(cell)) == name_key(name):
            trouble = "repeats the header. Delete that row"
        elif not (bad.position or any(map(is_number, self.cells.iloc[self.chosen[0]]))):
            trouble = "is not a number. If that row holds units or remarks, delete it"
        row = self.row(bad.position)
        raise DataError(f"Column {shown(name)}, {row}: {shown(cell)} {trouble}.{advice}")

    def _check_filled_down(self, name: str, labels: Labels) -> None:
        if not (self.wary and self.whole and 1 < len(labels.levels) <= len(self) / 2):
            return
        known = ~labels.missing
        if known[0] and known.sum() == len(labels.levels) and not (known[1:] & known[:-1]).any():
            raise DataError(
                f"Column {shown(name)} gives each label once, with blanks below it (first in "
                f"{self.row(1)}). If a label holds for the rows below, fill it down; if the blanks "
                f"are real, write verbatim({name})."
            )

    def _check_extremes(self, name: str, values: Floats) -> None:
        if not len(values):
            return
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
            if np.isinf(extreme):
                trouble = "is not a finite number. Correct it, or empty the cell"
            elif extreme in _MISSING_CODES and _stands_apart(extreme, values):
                trouble = (
                    "lies far from every other value and looks like a code for missing. Empty such "
                    "cells; if the value is real, change its last digit so that it is no code"
                )
            else:
                continue
            row = self.row(int(np.argmax(values == extreme)))
            raise DataError(f"Column {shown(name)}, {row}: {extreme:g} {trouble}.")

    def _check_spellings(self, name: str, labels: Labels) -> None:
        keys = spelling_keys(labels.levels)
        if len(set(keys)) == len(keys):
            return
        for rivals in _positions(keys).values():
            if len(rivals) > 1:
                places = [
                    f"{shown(labels.levels[i])} in {self.row(int(np.argmax(labels.codes == i)))}"
                    for i in rivals
                ]
                raise DataError(
                    f"Column {shown(name)} has labels that differ only in letter case or "
                    f"punctuation: {listed(places)}. If they are the same, spell them alike. If "
                    f"they differ, as genotypes do, write verbatim({name})."
                )


def _positions(keys: Sequence[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return dict(found)


def _stands_apart(code: float, values: Floats) -> bool:
    rest = values[(values != code) & ~np.isnan(values)]
    if len(rest) < 5:
        return False
    gap = np.abs(rest - code).min()
    return bool((code < -9 and rest.min() >= 0) or gap > 5 * np.ptp(rest) > 0)
