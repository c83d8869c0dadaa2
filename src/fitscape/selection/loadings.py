"""Reading a published table of eigenvectors or loadings."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.tables.cells import is_word
from fitscape.tables.errors import DataError
from fitscape.tables.options import Names, as_names
from fitscape.tables.origin import Origin
from fitscape.tables.reading import load
from fitscape.tables.wording import listed, shown

_SUMMARIES = (
    r"(eigen ?values?|ss loadings|standard deviation|sd|total|sum|variance|lambda)\W*$"
    r"|(proportion|cumulative|explained|percent|per cent|%).*(var|prop|%)|variance.*(%|explained)"
)


@dataclass(frozen=True)
class Loadings:
    matrix: Floats
    traits: tuple[str, ...]
    components: tuple[str, ...]
    origin: Origin

    def notes_on_order(self) -> list[str]:
        """Sorting puts PC10 before PC2, and a rotation RC3 before RC2."""
        numbers = [int(m[1]) for name in self.components if (m := re.fullmatch(r"\D+(\d+)", name))]
        if numbers == sorted(numbers):
            return []
        return [
            f"The coefficients were taken to be for {listed(self.components, most=30)}, in that "
            "order. If they are in another, give it with columns."
        ]


def read_loadings(source: object, columns: Names | None, named: list[str]) -> Loadings:
    """Without `columns`, the components are those `named`, in the table's order, or else all."""
    if isinstance(source, np.ndarray) and source.ndim > 2:
        raise DataError("The loadings must be a table, with a row for each trait.")
    if isinstance(source, np.ndarray | list | tuple):
        source = pd.DataFrame(source).rename(columns=lambda m: f"PC{m + 1}")
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind != "i":
        source = source.rename_axis("trait").reset_index(allow_duplicates=True)
    wanted = as_names("columns", columns)
    table = load(source, wanted or named, individuals=False)
    wanted = wanted or tuple(sorted(named, key=table.position))
    filled = [j for j in range(len(table.names)) if table.column(j).count()]
    words = [j for j in filled if 2 * table.column(j).map(is_word).sum() > len(table)]
    # A column of numbers with no heading only counts the rows.
    components = wanted or tuple(filter(None, (table.names[j] for j in filled if j not in words)))
    if not components:
        raise DataError("The table of loadings has no column of numbers.")

    traits = tuple(f"trait{i + 1}" for i in range(len(table)))
    if words:
        labels = table.labels_at(words[0])
        traits = tuple(
            labels.levels[c] if c >= 0 else traits[i] for i, c in enumerate(labels.codes)
        )
    if (summary := pd.Series(traits).str.lower().str.match(_SUMMARIES)).any():
        row = int(summary.argmax())
        raise DataError(f"{shown(traits[row])}, in {table.row(row)}, is no trait. Delete that row.")
    matrix = np.column_stack([table.numbers(name) for name in components])
    if np.isnan(matrix).any():
        row, column = np.argwhere(np.isnan(matrix))[0]
        raise DataError(
            f"The loading in column {shown(components[column])}, {table.row(row)}, is missing. "
            "Papers often hide small loadings, but the projection needs them all; enter 0 only "
            "as a last resort."
        )
    return Loadings(matrix, traits, components, table.origin)
