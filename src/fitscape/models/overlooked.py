"""Structure that the table shows and the request leaves out: years, plants, repeated individuals.

Only the user knows the design, so nothing is changed. A note gives the evidence and the remedy.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.models.syntax import ticked
from fitscape.tables.cells import BadCell
from fitscape.tables.header import name_key
from fitscape.tables.table import Table
from fitscape.tables.wording import listed, shown

# Numbers can be labels or amounts, and only a column's name tells which.
_YEAR = "year|yr|cohort|season"
_INDIVIDUAL = "id|ring|band|tag|individual|animal|subject|bird|female|male"
_DESIGN = (
    f"{_YEAR}|{_INDIVIDUAL}|"
    "site|population|pop|plot|block|transect|patch|tray|tank|cage|vial|plant|tree|host|nest|box|"
    "territory|brood|litter|family|line|genotype|clone|sire|dam|mother|father|treatment"
)
_MOST_COLUMNS, _MOST_ROWS, _MOST_TERMS = 20, 100_000, 150
_FEWEST_CLUSTERS = 10
_ROWS_IN_A_GROUP = 20
# In standard errors. Many columns and traits are tried, so chance must seldom reach these.
_CLEAR_SHIFT, _CLEAR_LIKENESS = 2.0, 4.0
_INFLATED = 1.15


@dataclass(frozen=True, eq=False)
class Analysed:
    """The rows in use, and what the request says of them."""

    table: Table
    rows: Ints
    fitness: str
    traits: tuple[str, ...]
    W: Floats
    x: Floats
    """(n, p)"""
    covariates: Floats
    """(n, c)"""
    group: Ints
    named: set[str]
    """The columns that the request mentions."""
    by: str
    """This analysis's keyword for groups."""

    def notes(self, *, independent: bool) -> list[str]:
        """`independent` says that the request takes the rows to be so."""
        if len(self.W) > _MOST_ROWS:
            return []
        notes = list(unfinished_years(self.table, self.rows, self.fitness, self.W))
        if not (columns := dict(islice(self._classes(), _MOST_COLUMNS))):
            return notes
        terms = self.x.shape[1] + self.covariates.shape[1]
        shifts, inflations = {}, {}
        if terms <= min(_MOST_TERMS, len(self.W) / 4):
            with np.errstate(all="ignore"):
                shifts = {k: s for k, codes in columns.items() if (s := self._shift(k, codes))}
                inflations = {
                    name: ratio
                    for name, codes in columns.items()
                    if independent and name not in shifts and (ratio := self._inflation(codes))
                }
        if inflations or not independent:
            # The errors that measured these shifts may be too small by half.
            shifts = {k: shift for k, shift in shifts.items() if shift[0] > 2 * _CLEAR_SHIFT}
        notes += self._pooling_note(shifts) if shifts else []
        if inflations:
            notes += self._dependence_note(inflations)
        elif independent:
            notes += self._repeats_note(columns)
        return notes

    def _classes(self) -> Iterator[tuple[str, Ints]]:
        """The unused columns of labels that repeat, and cut across or subdivide the groups."""
        table, used = self.table, {name_key(name) for name in self.named}
        keys = [name if name in self.named else name_key(name) for name in table.names]
        for j, (name, dtype) in enumerate(zip(table.names, table.cells.dtypes, strict=True)):
            if not name or name in self.named or keys[j] in used:
                continue
            is_design = _is_named(name, _DESIGN)
            if not (is_design or dtype.kind == "O"):
                continue
            codes = table.distinct(j)[0][self.rows]
            if np.mean(codes < 0) > 0.1:
                continue
            # A row with no label shares it with no other.
            codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
            codes = np.unique(codes, return_inverse=True)[1]
            if codes.max() >= 0.95 * len(codes) or not np.ptp(_within(codes[:, None], self.group)):
                continue
            if is_design or (keys.count(keys[j]) == 1 and table.holds_labels(name)):
                yield name, codes

    @cached_property
    def _columns(self) -> Floats:
        """Traits, covariates and relative fitness, each with the groups' means taken out."""
        means = (np.bincount(self.group, self.W) / np.bincount(self.group))[self.group]
        others = np.column_stack([self.x, self.covariates])
        others = _within(others, self.group) / (others.std(axis=0) + 1e-300)
        return np.column_stack([others, np.where(means > 0, self.W / means - 1, 0)])

    @cached_property
    def _pooled(self) -> tuple[Floats, Floats]:
        """Least-squares slopes, and each row's influence on them."""
        slopes, residuals, inverse = _regression(self._columns)
        p = len(self.traits)
        return slopes[:p], self._columns[:, :-1] @ inverse[:, :p] * residuals[:, None]

    def _shift(self, name: str, codes: Ints) -> tuple[float, str] | None:
        """By how many errors a slope moves when these classes are held constant, if clearly."""
        if len(codes) < _ROWS_IN_A_GROUP * (codes.max() + 1):
            return None
        cells = np.unique(self.group * (codes.max() + 1) + codes, return_inverse=True)[1]
        columns, (pooled, influence) = _within(self._columns, cells), self._pooled
        left = columns.var(axis=0) / self._columns.var(axis=0)
        # A column that decides fitness, such as the cause of death, is an outcome and no group.
        decided = (np.bincount(codes, np.abs(columns[:, -1])) < 1e-9)[codes].mean()
        if decided > (0.5 if _is_named(name, _DESIGN) else 0.02):
            return None
        slopes, residuals, inverse = _regression(columns)
        p, variance = len(pooled), (influence**2).sum(axis=0)
        by_chance = residuals.var() * inverse.diagonal()[:p] - variance
        gap = np.abs(slopes[:p] - pooled)
        shifts = np.where((left[:p] > 0.05) & (gap**2 > 9 * by_chance), gap / np.sqrt(variance), 0)
        j = int(np.argmax(np.nan_to_num(shifts)))
        return (float(shifts[j]), self.traits[j]) if _CLEAR_SHIFT < shifts[j] < np.inf else None

    def _inflation(self, codes: Ints) -> float | None:
        """The most that an error grows when these classes are kept together, if clearly."""
        if codes.max() + 1 < _FEWEST_CLUSTERS:
            return None
        influence = self._pooled[1]
        squares, alone = _sums(influence**2, codes), (influence**2).sum(axis=0)
        together = (_sums(influence, codes) ** 2).sum(axis=0)
        by_chance = np.sqrt(2 * ((squares**2).sum(axis=0) - (influence**4).sum(axis=0)))
        clear = together - alone > _CLEAR_LIKENESS * by_chance
        ratio = float(np.sqrt(together / alone)[clear].max(initial=0))
        return ratio if ratio > _INFLATED else None

    def _pooling_note(self, shifts: dict[str, tuple[float, str]]) -> list[str]:
        name, *others = sorted(shifts, key=lambda name: -shifts[name][0])
        size, trait = shifts[name]
        return [
            f"Traits and fitness both differ by {shown(name)}, which this analysis pools, so part "
            f"of what looks like selection lies among its levels. Within them, beta for {trait} "
            f"moves by {size:,.0f} standard errors. To measure selection there, add {shown(name)} "
            f"to {self.by}.{_likewise(others)}"
        ]

    def _dependence_note(self, inflations: dict[str, float]) -> list[str]:
        name, *others = sorted(inflations, key=lambda name: -inflations[name])
        return [
            f"Rows with the same {shown(name)} are not independent, so these errors and p-values "
            f"are too small: errors that allow for it are up to {inflations[name]:.1f} times as "
            f"large. Set cluster to {shown(name)}.{_likewise(others)}"
        ]

    def _repeats_note(self, columns: dict[str, Ints]) -> list[str]:
        return [
            f"Each row was taken as an individual, but the {len(codes):,} rows hold only "
            f"{codes.max() + 1:,} values of {shown(name)}. If individuals recur, set "
            f"cluster to {shown(name)}."
            for name, codes in columns.items()
            if _is_named(name, _INDIVIDUAL, suffix=False) and codes.max() >= 2 * _FEWEST_CLUSTERS
        ][:1]


def unfinished_years(table: Table, rows: Ints, fitness: str, W: Floats) -> Iterator[str]:
    """Offspring of the last years may not have been counted yet."""
    for j, name in enumerate(table.names):
        if not (_is_named(name, _YEAR) and W.any()):
            continue
        if isinstance(years := table.numbers_at(j), BadCell):
            continue
        years = years[rows]
        late = years > np.fmax.reduce(years[W > 0])
        if late.sum() >= 10 and np.mean(W[~late] == 0) ** late.sum() < 0.001:
            first = years[late].min()
            yield (
                f"{shown(fitness)} is zero in all {late.sum():,} rows from {name} {first:g} on. If "
                "it is not yet known there, those zeros are false: leave them out by setting where "
                f'to "{ticked(name)} < {first:g}".'
            )


def _likewise(others: list[str]) -> str:
    return f" Less so for {listed(map(shown, others), most=3)}." * bool(others)


def _is_named(name: str, words: str, *, suffix: bool = True) -> bool:
    """Whether it is one of the words, or with `suffix` ends in one, as "birth_year" does."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    start = "(.* )?" * suffix
    return bool(re.fullmatch(rf"{start}({words})( ?(id|no|number|code))?", spaced))


def _sums(columns: Floats, codes: Ints) -> Floats:
    return np.column_stack([np.bincount(codes, column) for column in columns.T])


def _within(columns: Floats | Ints, codes: Ints) -> Floats:
    columns = np.asarray(columns, np.float64)
    return np.asarray(columns - (_sums(columns, codes) / np.bincount(codes)[:, None])[codes])


def _regression(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """Of the last column on the others: slopes, residuals and the inverse of X'X."""
    X, y = columns[:, :-1], columns[:, -1]
    inverse = np.asarray(np.linalg.pinv(X.T @ X, rcond=1e-10, hermitian=True), np.float64)
    slopes = inverse @ (y @ X)
    return slopes, y - X @ slopes, inverse
