"""The stages' columns in a table: blanks after death, impossible histories, lifetime fitness."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.engine.lives.tree import ROOT
from fitscape.models.expressions import Variable, as_numbers, read
from fitscape.models.life.history import LifeHistory
from fitscape.models.life.stage import Stage
from fitscape.models.syntax import Node
from fitscape.tables.errors import DataError
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, listed, shown

# Each draw of a truncated stage is simulated, and a sum of them needs a transform of its length.
MOST_TRUNCATED = 10_000_000


@dataclass(frozen=True, eq=False)
class Lives:
    life: LifeHistory
    y: Floats
    """(stages, n)"""
    root: Floats

    def take(self, rows: Ints | Mask | slice) -> "Lives":
        return Lives(self.life, np.ascontiguousarray(self.y[:, rows]), self.root[rows])

    def before(self, j: int) -> Floats:
        parent = self.life.parents[j]
        return self.root if parent == ROOT else np.asarray(self.y[parent])

    def total(self, summed: Mask | None = None) -> Floats:
        """The sum of some stages, by default those of fitness, for each individual that started.

        It is scaled up through subsamples. Where none was taken, the yield is that of all rows.
        """
        life = self.life
        totals = self.y * (life.is_fitness if summed is None else summed)[:, None]
        whole = np.zeros(len(self.root))
        for j, parent in reversed(list(enumerate(life.parents))):
            if life.stages[j].subsample:
                taken = self.y[j] > 0
                known = taken & np.isfinite(totals[j])
                usual = totals[j, known].sum() / max(self.y[j, known].sum(), 1)
                each = totals[j] / np.where(taken, self.y[j], 1)
                totals[j] = self.before(j) * np.where(self.y[j] == 0, usual, each)
            target = whole if parent == ROOT else totals[parent]
            target += totals[j]
        return whole / self.root

    def scaling_notes(self) -> list[str]:
        notes = ["Each row counts once, however many it started with."] * bool(np.ptp(self.root))
        for j in np.flatnonzero(self.life.is_subsample).tolist():
            stage, none = self.life.stages[j], (self.y[j] == 0) & (self.before(j) > 0)
            notes.append(f"Fitness is scaled up from {stage.name} to all {stage.after}.")
            if none.any():
                notes[-1] += (
                    f" In {counted(none.sum(), 'row')} none was sampled, and the mean yield of "
                    "the others is used."
                )
        return notes


@dataclass(frozen=True, eq=False)
class Records:
    """Every row of a table, complete or not."""

    table: Table
    lives: Lives
    variables: list[Variable]
    notes: list[str]

    @staticmethod
    def of(table: Table, life: LifeHistory, missing_fitness: str | None) -> "Records":
        given = [as_numbers(table, read(table, text)) for text in life.columns]
        root = given[-1].numbers if isinstance(life.root, str) else np.full(len(table), life.root)
        lives = Lives(life, np.array([v.numbers for v in given[: len(life.stages)]]), root)
        ended, zeroed = {}, {}
        for j, stage in enumerate(life.stages):
            y, variable = lives.y[j], given[j]
            if not (blank := np.isnan(y)).any():
                continue
            n = lives.before(j)
            unknown = blank & (n > 0) & bool(variable.blanks)
            if unknown.any() and not stage.least and stage.spread != "sd":
                if missing_fitness is None and not (y[n > 0] == 0).any():
                    raise _ambiguous(table, stage, unknown)
                if missing_fitness == "zero":
                    y[unknown], zeroed[stage.name] = 0, unknown.sum()
            y[blank & (n == 0)], ended[stage.name] = 0, (blank & (n == 0)).sum()
            blanks = {name: rows & np.isnan(y) for name, rows in variable.blanks.items()}
            given[j] = Variable(variable.node, y, {k: v for k, v in blanks.items() if v.any()})
        notes = [
            f"{what}: {listed(f'{count:,} in {shown(name)}' for name, count in found if count)}."
            for what, found in (
                ("Blank cells after a zero can only be zero, and were read so", ended.items()),
                ("Other blanks were read as zero, as asked", zeroed.items()),
            )
            if any(count for _, count in found)
        ]
        if any(variable.blanks for variable in given[1 : len(life.stages)]):
            notes.append(
                "A row with an unknown stage is dropped whole. Only those that reach a stage can "
                "be lost at it, so that lowers the estimates for the stages before."
            )
        return Records(table, lives, given, notes + life.cautions())

    def totals(self, names: Sequence[str]) -> list[Variable]:
        """Each name is a stage's, or that of lifetime fitness."""
        stages = np.array(self.lives.life.names)
        with np.errstate(all="ignore"):
            sums = [self.lives.total(stages == name if name in stages else None) for name in names]
        return [Variable(Node("+", name), W, {}) for name, W in zip(names, sums, strict=True)]

    def checked(self, rows: Ints) -> Lives:
        """These complete rows, once each history is known to be possible."""
        lives = self.lives.take(rows)
        life, root = lives.life, lives.root
        first = [stage for stage in life.stages if stage.after is None]
        whole = any(stage.is_yes_or_no or stage.least for stage in first)
        if (bad := (root <= 0) | (whole & (root != np.rint(root)))).any():
            at = int(bad.argmax())
            raise DataError(
                f"The root is {root[at]:g} in {self.table.row(rows[at])}, but it is the number "
                f"that started, and must be {'a whole number ' * whole}above 0. Correct it, or "
                "leave the row out with where."
            )
        for j, stage in enumerate(life.stages):
            y, n = lives.y[j], lives.before(j)
            source = stage.after or (life.root if isinstance(life.root, str) else None)
            for bad, trouble in _impossible(stage, y, n):
                if bad.any():
                    at, others = int(bad.argmax()), int(bad.sum()) - 1
                    before = f"{shown(source)} is" if source else "the root is"
                    raise DataError(
                        f"Stage {shown(stage.name)} is {y[at]:.10g} in {self.table.row(rows[at])}, "
                        f"where {before} {n[at]:g}. {trouble}"
                        + f" The same holds in {counted(others, 'other row')}."
                        * bool(others)
                    )
        return lives


def _impossible(stage: Stage, y: Floats, n: Floats) -> list[tuple[Mask, str]]:
    found = [((n == 0) & (y != 0), "Nothing can follow a zero: correct one of the two cells.")]
    if stage.spread != "sd":
        advice = "Correct the cell; for a measurement, use the normal family."
        found.append(((y < 0) | (y != np.rint(y)), f"A count is a whole number from 0. {advice}"))
    if stage.is_yes_or_no:
        advice = "Correct the cell" + ", or set root to the column of how many started" * (
            stage.after is None
        )
        found.append((y > n, f"No more can pass a stage than entered it. {advice}."))
    if stage.least:
        trouble = (
            f"In a truncated family each that entered gives at least {stage.least}. Correct the "
            f"cell, or put a Bernoulli stage first, whose column is '{stage.name} > "
            f"{stage.least - 1}'."
        )
        found.append((y < stage.least * n, trouble))
        limit = f"The limit for a sum of truncated counts is {MOST_TRUNCATED:,}. Split the row."
        found.append(((n > 1) & (y > MOST_TRUNCATED), limit))
    return found


def _ambiguous(table: Table, stage: Stage, unknown: Mask) -> DataError:
    return DataError(
        f"Stage {shown(stage.column or stage.name)} is blank in {counted(unknown.sum(), 'row')} "
        f"that reached it (first in {table.row(int(unknown.argmax()))}), and is never zero in "
        "such a row. If a blank means none, set missing_fitness to 'zero' (--missing-fitness "
        "zero). If it means unknown, set it to 'drop'."
    )
