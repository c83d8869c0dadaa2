"""What every analysis returns."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fitscape.display.account import Account
from fitscape.display.text import summary
from fitscape.display.tidy import Block, long_table
from fitscape.tables.options import one_of
from fitscape.tables.origin import Origin

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    draw: Callable[[], "Figure"]
    caption: str


@dataclass(frozen=True, repr=False, eq=False)
class Result(ABC):
    """Immutable and picklable. Print it for a summary."""

    n: int
    """The rows used."""
    notes: tuple[str, ...]
    """What the reader of this result must know."""
    _origin: Origin

    @abstractmethod
    def _blocks(self) -> Iterable[Block]: ...

    @abstractmethod
    def _account(self) -> Account: ...

    @abstractmethod
    def _plots(self) -> Mapping[str, Plot]:
        """The figures by kind, the main one first."""

    def tidy(self) -> pd.DataFrame:
        """One long table: quantity, term, group, estimate, std_error, lower, upper, p_value.

        Intervals are 95%. `group` is missing in rows about all the data.
        """
        return long_table(self._blocks())

    def plot(self, kind: str | None = None) -> "Figure":
        """The main figure, or the one of the given kind, as a Matplotlib figure."""
        from fitscape.display.style import styled

        plots = self._plots()
        chosen = next(iter(plots)) if kind is None else one_of("kind", kind, list(plots))
        with styled():
            return plots[chosen].draw()

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page: findings, tables, figures and methods."""
        from fitscape.display.files import write
        from fitscape.display.page import page

        figures = [(self.plot(kind), plot.caption) for kind, plot in self._plots().items()]
        return write(path, page(self._account(), self.notes, figures).encode(), self._origin.files)

    def save(self, path: str | os.PathLike[str], kind: str | None = None) -> Path:
        """Write what the file's ending asks for.

        That is the report (.html), the tidy table (.csv, .xlsx, .json) or a figure (.png, .svg,
        .pdf) of the given `kind`.
        """
        from fitscape.display import files

        ending = files.check_output(path, inputs := self._origin.files)
        if ending in files.FIGURE_ENDINGS:
            return files.write(path, files.figure_bytes(self.plot(kind), ending), inputs)
        if ending in files.TABLE_ENDINGS:
            return files.write(path, files.table_bytes(self.tidy(), self.notes, ending), inputs)
        return self.report(path)

    def __repr__(self) -> str:
        return summary(self._account(), self.notes)

    def _repr_html_(self) -> str:
        from fitscape.display.page import notebook_view

        return notebook_view(self._account(), self.notes)
