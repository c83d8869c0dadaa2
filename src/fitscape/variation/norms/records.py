"""The complete records of a study of plasticity, and the environments that they fall in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.models.expressions import as_labels, as_numbers, read
from fitscape.models.outliers import outlier_notes
from fitscape.models.rows import complete_rows, open_table
from fitscape.models.terms import Terms
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.origin import Origin
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, shown

MOST_PERIODS = 2_000
_MOST_SHARED = 200
_MOST_CLASSES = 30
_RECORDS_IN_A_CLASS = 40
_FEWEST_INDIVIDUALS = 5


@dataclass(frozen=True)
class Columns:
    """As the user gave them."""

    trait: str
    environment: str
    individual: str
    period: str | None
    covariates: tuple[str, ...]
    random: tuple[str, ...]
    where: str | None

    @property
    def classes(self) -> list[str]:
        return [self.individual, *filter(None, [self.period]), *self.random]


@dataclass(frozen=True, eq=False)
class Records:
    columns: Columns
    origin: Origin
    y: Floats
    x: Floats
    individual: Labels
    period: Labels | None
    dropped: int
    notes: tuple[str, ...]

    @staticmethod
    def of(data: object, columns: Columns, extra: tuple[str, ...]) -> "tuple[Records, Table]":
        """And their rows of the table. `extra` are further terms that must be complete too."""
        measured = (columns.trait, columns.environment)
        texts = [*measured, *columns.classes, *columns.covariates, *extra]
        table, notes = open_table(data, texts, columns.where)
        numbers = [as_numbers(table, read(table, text)) for text in measured]
        classes = [as_labels(table, read(table, text)) for text in columns.classes]
        terms, others = Terms.of_texts(table, columns.covariates), Terms.of_texts(table, extra)
        variables = [*numbers, *classes, *terms.variables.values(), *others.variables.values()]
        complete, dropped = complete_rows(table, variables)
        rows = np.flatnonzero(complete)
        terms.refuse_codes(rows)
        notes += terms.design(rows).covariate_notes
        y, x = values = np.array([variable.numbers[rows] for variable in numbers])
        notes += outlier_notes(values, measured, table, rows)
        individual, *rest = (variable.labels.take(rows) for variable in classes)
        notes = [*[dropped] * bool(dropped), *notes]
        period = rest[0] if columns.period else None
        count = len(table) - len(rows)
        records = Records(columns, table.origin, y, x, individual, period, count, tuple(notes))
        return records, table.take(rows)

    def checked(self) -> "Records":
        columns = self.columns
        if (count := len(np.unique(self.y))) < 3:
            raise DataError(
                f"{shown(columns.trait)} has only {counted(count, 'value')}, and reaction norms "
                "are for a measurement. For yes or no, use mixed with the binomial family."
            )
        if self.period and (count := len(self.period.levels)) > MOST_PERIODS:
            raise DataError(
                f"{shown(columns.period)} has {count:,} values, and the limit for periods is "
                f"{MOST_PERIODS:,}. Give a column such as the year, or leave period out."
            )
        if self.repeated < _FEWEST_INDIVIDUALS:
            raise DataError(
                f"Slopes need at least {_FEWEST_INDIVIDUALS} levels of {shown(columns.individual)} "
                f"with records at two or more values of {shown(columns.environment)}, and there "
                f"are {self.repeated}. Give a row for each record, with the same label in all of "
                "an individual's rows. For relatives with one record each, use mixed with related."
            )
        return self

    def on_mean_phenotype(self) -> "Records":
        """With each environment's mean trait in place of its measured value."""
        if self.period is None and not self.are_shared:
            raise OptionError(
                "mean_phenotype needs environments that many records share. Give period."
            )
        codes = self.period.codes if self.period else self.environment
        return replace(self, x=means_by(codes, self.y)[codes])

    @cached_property
    def within(self) -> Floats:
        """The environment, less its mean over the individual's records."""
        return self.x - means_by(self.individual.codes, self.x)[self.individual.codes]

    @cached_property
    def repeated(self) -> int:
        """The individuals that were seen in more than one environment."""
        moved = np.abs(self.within) > 1e-9 * (self.x.std() + 1e-3 * np.abs(self.x).max())
        return len(np.unique(self.individual.codes[moved]))

    @cached_property
    def are_periods(self) -> bool:
        """Whether each period is one environment."""
        if self.period is None:
            return False
        left = self.x - means_by(self.period.codes, self.x)[self.period.codes]
        return bool(left.var() < 0.01 * self.x.var())

    @cached_property
    def are_shared(self) -> bool:
        """Whether the records fall in a few environments, and do not each have their own."""
        return self.are_periods or len(np.unique(self.x)) <= min(_MOST_SHARED, len(self.x) / 3)

    @cached_property
    def environment(self) -> Ints:
        """Of each record: its period, its value, or a class of values."""
        if self.period and self.are_periods:
            return self.period.codes
        x = self.x
        if not self.are_shared:
            count = int(np.clip(len(x) // _RECORDS_IN_A_CLASS, 3, _MOST_CLASSES))
            x = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x).astype(np.float64)
        return np.unique(x, return_inverse=True)[1]

    @cached_property
    def values(self) -> Floats:
        """Of the environments, as at one of their records, so that equal ones stay equal."""
        if not self.are_shared:
            return means_by(self.environment, self.x)
        return self.x[np.unique(self.environment, return_index=True)[1]]

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.environment)


def means_by(codes: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(codes, values) / np.bincount(codes))
