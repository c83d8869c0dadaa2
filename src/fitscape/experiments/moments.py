"""The means and variances of each line's generations and breeders, on any scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import digamma, polygamma

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.response.series import truncation_giving
from fitscape.experiments.columns import Columns
from fitscape.models.outliers import outlier_notes
from fitscape.tables.errors import DataError
from fitscape.tables.wording import counted, shown

_BASES = ("population", "pop", "base", "origin", "source", "strain", "experiment")


class Group(NamedTuple):
    """Arrays with a place for each generation of each line. NaN is unknown."""

    n: Floats
    mean: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Moments:
    measured: Group
    breeders: Group
    counted: Group
    """Those in the likelihood, which has each shared founder once."""
    jacobian: Floats | float = 0.0
    """What an individual adds, in each place, to put the likelihood on the scale of measurement."""

    def completed(self) -> "Moments":
        """With truncation selection assumed where the breeders' variance is unknown."""
        _, m, v = self.measured
        unknown = np.isfinite(self.breeders.mean) & np.isnan(self.breeders.variance)
        if not unknown.any():
            return self
        variance = self.breeders.variance.copy()
        i = np.abs(self.breeders.mean - m)[unknown] / np.sqrt(v[unknown])
        variance[unknown] = v[unknown] * (1 + truncation_giving(i)[1])
        return replace(self, breeders=self.breeders._replace(variance=variance))


@dataclass(frozen=True)
class Transform:
    name: str
    power: float = 1.0

    def of_values(self, y: Floats) -> tuple[Floats, Floats]:
        """And the log of its slope."""
        if self.name == "log":
            return np.log(y), -np.log(y)
        if self.name == "logit":
            return np.log(y / (1 - y)), -np.log(y * (1 - y))
        slope = np.log(abs(self.power)) + (self.power - 1) * np.log(y)
        return np.sign(self.power) * y**self.power, slope

    def of_group(self, group: Group) -> tuple[Group, Floats]:
        """And its mean log slope: exact for a log-normal trait or, for the logit, a beta one."""
        n, m, v = group.n, group.mean, np.where(group.n == 1, 0, group.variance)
        if self.name == "logit":
            size = m * (1 - m) / np.maximum(v, 1e-14 * m) - 1
            a, b = m * size, (1 - m) * size
            new = Group(n, digamma(a) - digamma(b), polygamma(1, a) + polygamma(1, b))
            return new, 2 * digamma(size) - digamma(a) - digamma(b)
        v = np.log1p(v / m**2)
        m, k = np.log(m) - v / 2, self.power
        if self.name == "log":
            return Group(n, m, v), -m
        mean = np.exp(k * m + k * k * v / 2)
        new = Group(n, np.sign(k) * mean, mean**2 * np.expm1(k * k * v))
        return new, np.log(abs(k)) + (k - 1) * m


@dataclass(frozen=True, eq=False)
class Summaries:
    moments: Moments
    guessed: bool
    """Whether any variance of breeders comes from assuming truncation."""

    @staticmethod
    def of(columns: Columns, cell: Ints, size: int) -> "Summaries":
        m, v, n, chosen = map(columns.numbers, ("mean", "variance", "n", "selected_mean"))
        spread = columns.numbers("selected_variance", optional=True)
        count = columns.numbers("n_selected", optional=True)
        refuse, seen = columns.refuse, np.isfinite(m) & (n != 0)
        selected = np.isfinite(chosen)
        twice = np.ones(len(cell), bool)
        twice[np.unique(cell, return_index=True)[1]] = False
        refuse(
            "generation",
            twice,
            "repeats an earlier row of the same line. Give one row for each line and generation, "
            "and each replicate line a name of its own",
        )
        refuse(
            "mean",
            selected & ~seen,
            "has no measurements behind it, yet there are breeders. "
            "Give the mean and n of all who were measured",
            m,
        )
        refuse(
            "n",
            seen & ~((n >= 1) & (n < 1e12) & (n == np.round(n))),
            "is not a count. Give the number measured",
            n,
        )
        refuse("n", selected & (n == 1), "is too few to select among. Empty the breeders' mean", n)
        refuse(
            "variance",
            seen & (n > 1) & ~(v > 0),
            "is not above zero. Give the variance among "
            "individuals, or empty the mean to leave the row out",
            v,
        )
        refuse("selected_variance", spread < 0, "is negative. Correct it, or empty it", spread)
        refuse(
            "n_selected",
            selected & ((count < 1) | (count > n)),
            "is not from 1 to the number measured. Correct it, or empty it",
            count,
        )
        with np.errstate(invalid="ignore"):
            refuse(
                "selected_mean",
                selected & (np.abs(chosen - m) > np.sqrt(v * n)),
                "is further "
                "from the mean than any of those measured can be. Give the breeders' mean, and "
                "not the differential; and the variance, not the standard error",
                chosen,
            )
        if (blank := np.isnan(m) & (n > 0)).any():
            columns.notes.append(
                f"The mean is blank in {counted(int(blank.sum()), 'row')} with an n, first in "
                f"{columns.table.row(int(blank.argmax()))}. Such rows count as unmeasured."
            )

        def placed(values: Floats, rows: Mask, blank: float = np.nan) -> Floats:
            grid = np.full(size, blank)
            grid[cell[rows]] = values[rows]
            return grid

        measured = Group(placed(n, seen, 0), placed(m, seen), placed(v, seen))
        breeders = Group(
            placed(count, seen & (count > 0)), *(placed(x, selected) for x in (chosen, spread))
        )
        moments = Moments(measured, breeders, measured)
        return Summaries(moments.completed(), bool(np.isnan(spread[selected]).any()))

    def only(self, cells: Mask) -> "Summaries":
        both = self.moments.measured, self.moments.breeders
        measured, breeders = (Group(*(values[cells] for values in group)) for group in both)
        return Summaries(Moments(measured, breeders, measured), self.guessed)

    def on(self, transform: Transform | None) -> Moments:
        if transform is None:
            return self.moments
        with np.errstate(all="ignore"):
            measured, slope = transform.of_group(self.moments.measured)
            return Moments(measured, transform.of_group(self.moments.breeders)[0], measured, slope)


@dataclass(frozen=True, eq=False)
class Records:
    y: Floats
    cell: Ints
    selected: Mask
    who: Ints
    """Equal in the rows of a founder that several lines share."""
    size: int
    guessed = False

    @staticmethod
    def of(columns: Columns, cell: Ints, size: int, founder: Mask) -> "Records":
        y, flags = columns.numbers("phenotype"), columns.numbers("selected")
        known, name = np.isfinite(y), columns.name("phenotype")
        odd = ~np.isin(flags, (0, 1)) & np.isfinite(flags)
        columns.refuse(
            "selected", odd, "is neither 1 (bred) nor 0. Recode it, or give a condition", flags
        )
        if not known.any():
            raise DataError(
                f"Column {shown(name)} is blank throughout. Check that it is the trait."
            )
        if not known.all():
            columns.notes.append(
                f"Dropped {(~known).sum():,} of {counted(len(y), 'row')} with no {name}, "
                f"{(flags[~known] == 1).sum():,} of them breeders."
            )
        columns.notes.extend(
            outlier_notes(y[None, known], (name,), columns.table, np.flatnonzero(known))
        )
        _refuse_mixed_founders(columns, y, known & founder, cell)
        original = np.arange(len(y))
        if "individual" in columns.given:
            who = columns.labels("individual").codes
            rows = np.flatnonzero(known & founder & (who >= 0))
            rows = rows[np.argsort(cell[rows], stable=True)]
            _, earliest, same = np.unique(who[rows], return_index=True, return_inverse=True)
            original[rows] = rows[earliest][same]
            first = original == np.arange(len(y))
            columns.refuse(
                "individual",
                known & (y != y[original]),
                "names a founder that has another "
                "phenotype in another row. Give different founders different labels",
            )
            columns.refuse(
                "individual",
                ~first & (cell == cell[original]),
                "names a founder twice in one line. Give each one row in each line",
            )
            if shared := int((~first).sum()):
                columns.notes.append(
                    f"{counted(shared, 'row')} repeated a founder of another line, "
                    "and each founder counts once."
                )
        return Records(y[known], cell[known], flags[known] == 1, original[known], size)

    def only(self, cells: Mask) -> "Records":
        rows, cell = cells[self.cell], np.cumsum(cells)[self.cell] - 1
        return Records(
            self.y[rows], cell[rows], self.selected[rows], self.who[rows], int(cells.sum())
        )

    @cached_property
    def counted(self) -> Ints:
        order = np.argsort(self.cell, stable=True)
        return np.sort(order[np.unique(self.who[order], return_index=True)[1]])

    def _group(self, y: Floats, rows: Mask | Ints | slice) -> Group:
        cell, y = self.cell[rows], y[rows]
        n = np.bincount(cell, minlength=self.size).astype(np.float64)
        with np.errstate(all="ignore"):
            mean = np.bincount(cell, y, self.size) / n
            squares = np.bincount(cell, (y - mean[cell]) ** 2, self.size)
            return Group(n, mean, np.where(n > 1, squares / (n - 1), np.nan))

    def on(self, transform: Transform | None) -> Moments:
        y, slope = transform.of_values(self.y) if transform else (self.y, 0 * self.y)
        measured, breeders = self._group(y, slice(None)), self._group(y, self.selected)
        # Among one individual, or equal ones, there is nothing to select.
        mean = np.where(measured.variance > 0, breeders.mean, np.nan)
        breeders = Group(np.where(breeders.n > 0, breeders.n, np.nan), mean, breeders.variance)
        slopes = self._group(slope, self.counted).mean if transform else 0.0
        return Moments(measured, breeders, self._group(y, self.counted), slopes).completed()


def _refuse_mixed_founders(columns: Columns, y: Floats, founder: Mask, cell: Ints) -> None:
    """Stacked experiments often reuse the names of lines, which would merge them."""
    for j, name in enumerate(columns.table.names):
        if name.lower() not in _BASES:
            continue
        labels = columns.table.labels_at(j)
        rows = founder & ~labels.missing
        own = pd.Series(y[rows]).groupby([cell[rows], labels.codes[rows]])
        means, sd = own.mean()[own.size() >= 10], np.sqrt(own.var().mean())
        gap = (means - means.groupby(level=0).transform("min")).max() / sd
        if gap > max(0.5, 6 / np.sqrt(own.size().median())):
            raise DataError(
                f"Within a line, the founders differ by {shown(name)} ({gap:.1f} phenotypic SD), "
                "so they are not one base population. Analyse each on its own, as with where set "
                f'to "{name} == {labels.levels[0]!r}".'
            )
