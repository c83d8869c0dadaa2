"""A mixed model's data: the columns of its complete rows, in the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.models.expressions import Scales, Variable, as_numbers, read
from fitscape.models.formula import parse_formula, parse_plain
from fitscape.models.mixed.response import check_response, choose_family
from fitscape.models.overlooked import unfinished_years
from fitscape.models.random.groupings import Grouping, RandomTerms, crossed
from fitscape.models.rows import complete_rows, open_table
from fitscape.models.syntax import Node
from fitscape.models.terms import Design, Terms
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.labels import Labels
from fitscape.tables.origin import Origin
from fitscape.tables.wording import counted, shown


@dataclass(frozen=True, eq=False)
class Model:
    formula: str
    family: str
    response: str
    y: Floats
    trials: Floats
    """1 in each row, unless they were given."""
    fixed: Design
    offset: Floats
    groupings: tuple[Grouping, ...]
    residual: Design | None
    residual_groups: Labels | None
    """The classes that each have their own residual variance, if that is all the formula says."""
    rows: Ints
    """As the user's spreadsheet numbers them."""
    index: "pd.Index[Any]"
    """As the user's data frame labels them."""
    extras: "Extras"
    origin: Origin
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Extras:
    """What else is needed to read new rows."""

    offsets: list[Node]
    scales: Scales
    trials: Node | None
    residual: str | None


def build(
    data: object,
    formula: str,
    *,
    family: str | None,
    residual: str | None,
    related: Mapping[str, object],
    trials: str | None,
    where: str | None,
) -> Model:
    left, right = parse_formula(formula)
    spread = parse_plain(residual, "residual") if residual else None
    texts = [formula, *(text.strip("~ ") for text in (residual, trials) if text)]
    table, notes = open_table(data, texts, where)

    successes, attempts = _response_nodes(left, read(table, trials) if trials else None)
    scales: Scales = {}
    counts = [as_numbers(table, node) for node in (successes, attempts) if node]
    offsets = [as_numbers(table, node, scales) for node in right.offsets]
    fixed = Terms(table, right.terms, right.intercept)
    random = RandomTerms(table, right.random)
    residuals = Terms(table, spread.terms, spread.intercept) if spread else None

    variables: list[Variable] = [*counts, *offsets, *random.variables]
    for terms in (fixed, *([residuals] if residuals else [])):
        variables += terms.variables.values()
    complete, dropped = complete_rows(table, variables)
    if attempts and (empty := complete & (counts[0].numbers == 0) & (counts[1].numbers == 0)).any():
        notes.append(f"Left out {counted(empty.sum(), 'row')} with no trials.")
        complete &= ~empty
        if not complete.any():
            raise DataError(f"{shown(attempts.source)} is zero in every row. Check the trials.")
    rows = np.flatnonzero(complete)

    y, n_trials = counts[0].numbers[rows], counts[1].numbers[rows] if attempts else None
    if family is None:
        family, why = choose_family(successes.source, y, bool(attempts), bool(spread))
        notes.append(why)
    if attempts and family != "binomial":
        raise OptionError("Trials belong to the binomial family. Leave one or the other out.")
    if spread and family != "gaussian":
        raise OptionError("Only the Gaussian family has a residual variance. Leave residual out.")
    check_response(family, successes.source, y, n_trials, table, rows)
    notes += fixed.notes_on_codes(rows)
    if family != "gaussian":
        notes += unfinished_years(table, rows, successes.source, y)

    groupings = random.groupings(rows, related)
    notes += dict.fromkeys(note for g in groupings if g.related for note in g.related.notes)
    return Model(
        " ".join(formula.split()),
        family,
        successes.source,
        y,
        np.ones(len(y)) if n_trials is None else n_trials,
        fixed.design(rows),
        sum((offset.numbers[rows] for offset in offsets), start=np.zeros(len(rows))),
        groupings,
        *_residual(residuals, rows),
        table.row_numbers[table.chosen[rows]],
        table.index(rows),
        Extras(right.offsets, scales, attempts, residual),
        table.origin.joined(g.related.origin for g in groupings if g.related),
        (*[dropped] * bool(dropped), *notes),
    )


def _response_nodes(left: Node, trials: Node | None) -> tuple[Node, Node | None]:
    if left.kind != "call" or left.value != "cbind":
        return left, trials
    if len(left.arguments) != 2 or trials:
        raise OptionError("Write cbind(successes, failures), or give trials, but not both.")
    successes, failures = left.arguments
    if failures.kind == "-" and failures.arguments[1:] == (successes,):
        return successes, failures.arguments[0]
    return successes, Node("+", f"{successes.source} + {failures.source}", "", left.arguments)


def _residual(terms: Terms | None, rows: Ints) -> tuple[Design | None, Labels | None]:
    if terms is None:
        return None, None
    terms.refuse_codes(rows)
    design = terms.design(rows)
    if not design.names:
        raise OptionError("residual has no terms. Leave it out for one variance.")
    if not terms.variables:
        return None, None
    if any(not isinstance(variable.values, Labels) for variable in terms.variables.values()):
        return design, None
    cells = crossed([variable.labels.take(rows) for variable in terms.variables.values()])
    first = np.unique(cells.codes, return_index=True)[1]
    free = np.linalg.matrix_rank(design.columns[:, first]) == len(first)
    return design, cells if free else None
