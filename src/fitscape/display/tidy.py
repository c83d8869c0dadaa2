"""The long table that every result gives, and grids for reading cut from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Grid, Row, beside, interval, probability

FIGURES = ("estimate", "std_error", "lower", "upper", "p_value")
HEADERS = ("Estimate", "SE", "95% interval")
MOST_ROWS = 500


class Uncertain(Protocol):
    @property
    def value(self) -> Floats: ...
    @property
    def std_error(self) -> Floats: ...
    @property
    def lower(self) -> Floats: ...
    @property
    def upper(self) -> Floats: ...
    @property
    def p_value(self) -> Floats: ...


def as_columns(e: Uncertain) -> Floats:
    """A row for each term, and a column for each of FIGURES."""
    return np.column_stack([e.value, e.std_error, e.lower, e.upper, e.p_value])


@dataclass(frozen=True)
class Block:
    """The rows of one quantity for one group."""

    quantity: str
    terms: Sequence[str]
    group: str | None
    estimates: Uncertain

    def figures(self) -> Floats:
        return as_columns(self.estimates)

    def cells(self, i: int) -> list[str]:
        """One term with its estimate, error and interval, as text."""
        e = self.estimates
        error = e.std_error[i]
        ends = interval(e.lower[i], e.upper[i], error)
        return [self.terms[i], beside(e.value[i], error), beside(error, error), ends]


def untested_grid(title: str, block: Block, term: str = "Term", caption: str = "") -> Grid:
    rows = [Row(block.cells(i)) for i in range(min(len(block.terms), MOST_ROWS))]
    return Grid(title, [term, *HEADERS], rows, caption)


def long_table(blocks: Iterable[Block]) -> pd.DataFrame:
    blocks = list(blocks)
    labels = {
        "quantity": [block.quantity for block in blocks for _ in block.terms],
        "term": [term for block in blocks for term in block.terms],
        "group": [block.group for block in blocks for _ in block.terms],
    }
    figures = np.vstack([np.empty((0, len(FIGURES))), *(block.figures() for block in blocks)])
    return pd.DataFrame(labels | dict(zip(FIGURES, figures.T, strict=True)))


def estimates_grid(
    title: str,
    blocks: Sequence[Block],
    *,
    term: str = "Trait",
    group: str = "Group",
    overall: str = "common",
    caption: str = "",
    brief: bool = True,
) -> Grid:
    """Estimates with their errors. Rows whose interval excludes zero are stressed."""
    grouped = any(block.group is not None for block in blocks)
    rows, total = [], sum(len(block.terms) for block in blocks)
    for block in blocks:
        figures, chosen = block.figures(), np.arange(len(block.terms))
        if total > MOST_ROWS:
            chosen = np.argsort(-np.abs(figures[:, 0]))[: max(MOST_ROWS // 5 // len(blocks), 3)]
        for i in map(int, chosen):
            p = figures[i, 4]
            cells = [*block.cells(i), probability(p)]
            label = [overall if block.group is None else block.group] * grouped
            rows.append(Row(label + cells, stressed=p < 0.05))
    if len(rows) < total:
        caption += f" Only the {len(rows)} largest of {total:,} are shown; the tidy table has all."
    headers = [group] * grouped + [term, *HEADERS, "p"]
    return Grid(title, headers, rows, caption.strip(), 1 + grouped, brief)


class Tested(Protocol):
    @property
    def statistic(self) -> float: ...
    @property
    def p_value(self) -> float: ...


def tests_block(tests: Mapping[str, Tested]) -> Block:
    statistic, p = np.transpose([(test.statistic, test.p_value) for test in tests.values()])
    blank = np.full(len(p), np.nan)
    figures = SimpleNamespace(value=statistic, std_error=blank, lower=blank, upper=blank, p_value=p)
    return Block("test", list(tests), None, figures)
