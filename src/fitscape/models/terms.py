"""From formula terms to the columns of a design matrix, coded as R codes them."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.models.bases import BASES, Basis, Curve
from fitscape.models.expressions import (
    LABEL_FUNCTIONS,
    Scales,
    Variable,
    as_labels,
    as_numbers,
    read,
)
from fitscape.models.syntax import Node, ticked
from fitscape.tables.cells import BadCell, is_number
from fitscape.tables.errors import DataError, FormulaError
from fitscape.tables.labels import Labels
from fitscape.tables.memory import check_memory
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, listed, quoted, shown

MOST_COLUMNS = 2_000
MOST_CELLS = 250_000_000
_COPIES = 5  # of the design, that a fit holds at its peak

Term = tuple[Node, ...]
"""The factors whose product makes the term."""


def expand(node: Node) -> list[Term]:
    """The terms of `a*b + c/d - a:b`, without the intercept."""
    if node.kind in ("name", "call"):
        return [(node,)]
    if node.kind == "number" and node.value == "1":
        return []
    if node.kind in ("|", "||"):
        raise FormulaError(
            f"({node.source}) is a random effect, which cannot stand here. In a mixed model, add "
            "it as a term of its own; elsewhere use cluster, or C() for an effect of each level."
        )
    if node.kind == "^" and node.arguments[0].kind == "+" and node.arguments[1].value == "2":
        return expand(replace(node, kind="*", arguments=(node.arguments[0],) * 2))
    if node.kind not in ("+", "-", "*", ":", "/") or len(node.arguments) != 2:
        raise FormulaError(
            f"{shown(node.source)} is not a formula term. For arithmetic or a comparison, wrap it "
            "in I(), as in I(x^2) or I(row == 11)."
        )
    left, right = map(expand, node.arguments)
    if len(left) * len(right) > MOST_COLUMNS:
        raise FormulaError(f"{shown(node.source)} has over {MOST_COLUMNS:,} terms. Simplify it.")
    if node.kind == "-":
        if not {frozenset(term) for term in right} & {frozenset(term) for term in left}:
            raise FormulaError(
                f"In a formula, the minus in {node.source} removes a term, and there is none to "
                f"remove. For a difference, write I({node.source})."
            )
        return [term for term in left if set(term) not in map(set, right)]
    if node.kind == "/":
        return left + _products([tuple(itertools.chain(*left))], right)
    separate = left + right if node.kind in "+*" else []
    return separate + (_products(left, right) if node.kind in ":*" else [])


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return [tuple(dict.fromkeys(a + b)) for a in left for b in right]


@dataclass(frozen=True, eq=False)
class Coding:
    """What a design learnt from its rows, so that new rows get the same columns."""

    terms: list[Term]
    intercept: bool
    levels: dict[Node, tuple[str, ...]]
    curves: dict[Node, tuple[Node, Curve]]
    scales: Scales

    def columns(self, values: dict[Node, Floats | Ints], n: int) -> tuple[Floats, list[str]]:
        """(k, n) and their names, from each factor's numbers or codes."""
        present: set[frozenset[Node]] = set(map(frozenset, self.terms))
        present |= {frozenset()} if self.intercept else set()
        blocks, names = [np.ones((int(self.intercept), n))], ["(Intercept)"] * self.intercept
        for term in self.terms:
            block, labels = np.ones((1, n)), [""]
            for factor in term:
                x: Any = values[factor]
                if factor in self.levels:
                    # A level is the baseline only if the term without this factor can absorb it.
                    skip = int(frozenset(term) - {factor} in present)
                    present |= {frozenset()} if len(term) == 1 else set()
                    suffixes = [f"[{level}]" for level in self.levels[factor][skip:]]
                    _check_size(factor, n, len(names) + len(labels) * len(suffixes))
                    x = np.where(x < 0, np.nan, x == np.arange(skip, skip + len(suffixes))[:, None])
                elif factor in self.curves:
                    x = self.curves[factor][1](x)
                    suffixes = [f"[{k + 1}]" for k in range(len(x))]
                    _check_size(factor, n, len(names) + len(labels) * len(suffixes))
                else:
                    x, suffixes = x[None], [""]
                block = (x[:, None] * block).reshape(-1, n)
                labels = [f"{a}:{factor.source}{b}" for b in suffixes for a in labels]
            blocks.append(block)
            names += [label[1:] for label in labels]
        return np.concatenate(blocks), names

    def for_new(self, table: Table) -> Floats:
        """The columns for other rows, with NaN where a value is missing."""
        values: dict[Node, Floats | Ints] = {}
        for factor in dict.fromkeys(itertools.chain(*self.terms)):
            if factor not in self.levels:
                node = self.curves[factor][0] if factor in self.curves else factor
                values[factor] = new_numbers(table, node, self.scales)
                continue
            labels = as_labels(table, factor).labels
            values[factor] = codes = labels.among(self.levels[factor])
            if (unseen := np.flatnonzero((codes < 0) & ~labels.missing)).size:
                raise DataError(
                    f"{factor.source} is {shown(labels.levels[labels.codes[unseen[0]]])} in "
                    f"{table.row(unseen[0])}, which the fit never saw and so has no effect for. It "
                    f"knows {quoted(self.levels[factor])}."
                )
        return self.columns(values, len(table))[0]


def new_numbers(table: Table, node: Node, scales: Scales) -> Floats:
    variable = as_numbers(table, node, dict(scales))
    variable.check_finite(table, ~variable.blank)
    return variable.numbers


@dataclass(frozen=True, eq=False)
class Design:
    columns: Floats
    """(k, n)"""
    names: tuple[str, ...]
    coding: Coding

    @staticmethod
    def of(columns: Floats, names: Sequence[str]) -> "Design":
        """For columns that came from no formula."""
        return Design(columns, tuple(names), Coding([], True, {}, {}, {}))

    @property
    def covariate_notes(self) -> list[str]:
        """How each variable was treated, if there is any."""
        said = []
        for factor in dict.fromkeys(itertools.chain(*self.coding.terms)):
            how = "a curve" if factor in self.coding.curves else "a number"
            if levels := self.coding.levels.get(factor):
                how = f"a factor with {counted(len(levels), 'level')} (first {shown(levels[0])})"
            said.append(f"{factor.source} as {how}")
        return [f"Covariates: {listed(said, most=20)}."] * bool(said)


class Terms:
    """Terms whose variables have been read, waiting to learn which rows are complete."""

    def __init__(self, table: Table, terms: Sequence[Term], intercept: bool = True) -> None:
        distinct: dict[frozenset[Node], Term] = {}
        for term in terms:
            distinct.setdefault(frozenset(term), term)
        self.terms, self.intercept = sorted(distinct.values(), key=len), intercept
        self.scales: Scales = {}
        factors = dict.fromkeys(itertools.chain(*self.terms))
        self.bases = {f: Basis.of(f) for f in factors if f.kind == "call" and f.value in BASES}
        self.variables = {factor: self._read(table, factor) for factor in factors}

    @staticmethod
    def of_texts(table: Table, texts: Iterable[str]) -> "Terms":
        """From columns or formula terms, as `covariates` takes them."""
        return Terms(table, [term for text in texts for term in expand(read(table, text))])

    def _read(self, table: Table, factor: Node) -> Variable:
        if factor in self.bases:
            return as_numbers(table, self.bases[factor].argument, self.scales)
        if factor.kind == "name":
            is_class, at = table.holds_labels(factor.value), table.position(factor.value)
            if not is_class and isinstance(bad := table.numbers_at(at), BadCell):
                table.refuse_cell(at, bad, f" If it holds labels, write C({ticked(factor.value)}).")
        else:
            is_class = factor.value in LABEL_FUNCTIONS
        return as_labels(table, factor) if is_class else as_numbers(table, factor, self.scales)

    def design(self, rows: Ints) -> Design:
        coding = Coding(self.terms, self.intercept, {}, {}, self.scales)
        values: dict[Node, Floats | Ints] = {}
        for factor, variable in self.variables.items():
            if isinstance(variable.values, Labels):
                labels = variable.values.take(rows)
                _check_not_identifiers(factor, labels)
                values[factor], coding.levels[factor] = labels.codes, labels.levels
                continue
            values[factor] = x = variable.values[rows]
            if basis := self.bases.get(factor):
                coding.curves[factor] = (basis.argument, basis.fitted_to(x))
        columns, names = coding.columns(values, len(rows))
        return Design(columns, tuple(names), coding)

    def possible_codes(self, rows: Ints) -> dict[str, Ints]:
        """Bare columns of whole numbers that often repeat, and the rows that each value has."""
        found = {}
        for factor, variable in self.variables.items():
            if factor.kind == "name" and not isinstance(variable.values, Labels):
                x = variable.values[rows]
                if (x == np.rint(x)).all():
                    found[factor.value] = np.unique(x, return_counts=True)[1]
        return {name: counts for name, counts in found.items() if 2 < len(counts) <= len(rows) / 3}

    def notes_on_codes(self, rows: Ints) -> list[str]:
        codes = [k for k, counts in self.possible_codes(rows).items() if not _thins_out(counts)]
        if not codes:
            return []
        return [
            f"Taken as a number with one slope: {quoted(codes)}. For an effect of each value, "
            f"write C({ticked(codes[0])})."
        ]

    def refuse_codes(self, rows: Ints) -> None:
        for name, counts in self.possible_codes(rows).items():
            raise DataError(
                f"Column {shown(name)} holds {len(counts)} whole numbers that often repeat, so it "
                f"could be labels or an amount. Write C({ticked(name)}) to give each value its own "
                f"effect, or I({ticked(name)}) for a straight-line trend."
            )


def _thins_out(counts: Ints) -> bool:
    """Whether the outer values are rare, as in a measurement but not in years or blocks."""
    tail = len(counts) // 6
    return tail > 1 and bool(max(counts[:tail].mean(), counts[-tail:].mean()) < counts.mean() / 3)


def _check_not_identifiers(factor: Node, labels: Labels) -> None:
    if (count := len(labels.levels)) > 10 and 3 * count > 2 * len(labels.codes):
        example = next((level for level in labels.levels if not is_number(level)), labels.levels[0])
        raise DataError(
            f"{factor.source} has {count:,} different labels in {len(labels.codes):,} rows, too "
            f"many for a factor; one is {shown(example)}. If it identifies individuals, give it as "
            "cluster or as a random effect; if it is a measurement, keep only numbers in its cells."
        )


def _check_size(factor: Node, rows: int, columns: int) -> None:
    design = f"With {factor.source} the design has {columns:,} columns for {rows:,} rows"
    remedy = "If it identifies individuals or families, give it as cluster or as a random effect."
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise DataError(
            f"{design}; the limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. {remedy}"
        )
    check_memory(_COPIES * rows * columns, f"{design}, and", remedy)
