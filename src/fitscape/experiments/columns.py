"""The columns of a selection experiment's table, whether of summaries or of individuals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fitscape._arrays import Floats, Ints, Mask
from fitscape.models.expressions import as_labels, as_numbers, read
from fitscape.models.rows import open_table
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.table import Table
from fitscape.tables.wording import did_you_mean, listed, shown

SUMMARIES = ("mean", "variance", "n", "selected_mean", "selected_variance", "n_selected")
RECORDS = ("phenotype", "selected", "individual")
KEYWORDS = ("line", "generation", *SUMMARIES, *RECORDS)
MOST_GENERATIONS, MOST_CELLS = 2_000, 20_000
_FORMS = (
    " Give summaries (line, generation, mean, variance, n, selected_mean) or individuals (line, "
    "generation, phenotype, selected). If a column has another name, say so, as in"
)


@dataclass(frozen=True, eq=False)
class Columns:
    table: Table
    given: Mapping[str, str]
    """The user's text, for each keyword that has one."""
    notes: list[str]

    @staticmethod
    def of(data: object, given: Mapping[str, str | None], where: str | None) -> "Columns":
        for keyword, text in given.items():
            if keyword not in KEYWORDS:
                raise OptionError(
                    f"There is no keyword {shown(keyword)}."
                    + (
                        did_you_mean(keyword, KEYWORDS)
                        or f" Columns are {listed(KEYWORDS, most=12)}."
                    )
                )
            if text is not None and not (isinstance(text, str) and text.strip()):
                raise OptionError(f"{keyword} takes the name of one column, not {text!r}.")
        named = {keyword: text for keyword, text in given.items() if text}
        if named.keys() & SUMMARIES and named.keys() & RECORDS:
            raise OptionError(
                f"{listed(k for k in SUMMARIES if k in named)} is for summaries, and "
                f"{listed(k for k in RECORDS if k in named)} for individuals. Give one kind."
            )
        table, notes = open_table(data, [named.get(k, k) for k in KEYWORDS], where)
        return Columns(table, named, notes)

    @property
    def are_records(self) -> bool:
        if self.given.keys() & {*RECORDS, *SUMMARIES}:
            return bool(self.given.keys() & RECORDS)
        return self.has("phenotype") or (self.has("selected") and not self.has("mean"))

    def has(self, keyword: str) -> bool:
        return keyword in self.given or self.table.find(keyword) is not None

    def name(self, keyword: str) -> str:
        if not self.has(keyword):
            self.table.no_such_column(keyword, f"{_FORMS} {keyword}='its name'.")
        return self.given.get(keyword, keyword)

    def numbers(self, keyword: str, *, optional: bool = False) -> Floats:
        if optional and not self.has(keyword):
            return np.full(len(self.table), np.nan)
        # 99 may well be a number of individuals, and no code for missing.
        table = replace(self.table, wary=False) if keyword == "n" else self.table
        variable = as_numbers(table, read(table, self.name(keyword)))
        variable.check_finite(self.table, ~variable.blank)
        return variable.numbers

    def labels(self, keyword: str) -> Labels:
        return as_labels(self.table, read(self.table, self.name(keyword))).labels

    def refuse(self, keyword: str, bad: Mask, trouble: str, values: Floats | None = None) -> None:
        if bad.any():
            at = int(bad.argmax())
            value = "the cell" if values is None or np.isnan(values[at]) else f"{values[at]:g}"
            column = shown(self.given.get(keyword, keyword))
            raise DataError(f"Column {column}, {self.table.row(at)}: {value} {trouble}.")

    def places(self) -> tuple[Labels, Ints, int]:
        """Each row's line, its generation counted from the first, and the number of that one."""
        # Any other column may be the lines', and pooling lines would cancel their responses.
        used = {self.table.find(self.given.get(keyword, keyword)) for keyword in KEYWORDS}
        if self.has("line") or len(used - {None}) < len(self.table.names):
            lines = self.labels("line")
            self.refuse("line", lines.missing, "is blank. Give every row its line")
        else:
            lines = Labels(np.zeros(len(self.table), np.intp), ("line",))
            self.notes.append("There is no column 'line', so all rows were taken as one line.")
        t = self.numbers("generation")
        self.refuse("generation", np.isnan(t), "is blank. Give every row its generation")
        self.refuse("generation", t % 1 != 0, "is not a whole number. Count generations", t)
        far = f"is {MOST_GENERATIONS:,} or more from the first, which is the limit. Check both"
        self.refuse("generation", t - t.min() >= MOST_GENERATIONS, far, t)
        count = int(np.ptp(t)) + 1
        if count * len(lines.levels) > MOST_CELLS:
            raise DataError(
                f"{len(lines.levels):,} lines over {count:,} generations are more than the limit "
                f"of {MOST_CELLS:,} in all. Check that the column of lines does not name "
                "individuals, or choose some lines with where."
            )
        return lines, (t - t.min()).astype(np.intp), int(t.min())
