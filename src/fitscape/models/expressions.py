"""The value of an expression in each row of a table."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.models.syntax import COMPARISONS, Node, column, parse, ticked
from fitscape.tables.cells import YES_NO, tidied, to_label
from fitscape.tables.errors import DataError, FormulaError
from fitscape.tables.labels import Labels
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, did_you_mean, listed, quoted, shown


def _unless_blank(result: Any, *operands: Floats) -> Floats:
    blank = np.logical_or.reduce([np.isnan(operand) for operand in operands])
    return np.where(blank, np.nan, result)


def _comparison(compare: Callable[[Floats, Floats], Any]) -> Callable[..., Floats]:
    return lambda a, b: _unless_blank(compare(a, b), a, b)


# A blank is unknown, as in R: "blank or true" is true, and "blank and true" is blank.
_OPERATORS: dict[tuple[str, int], Callable[..., Floats]] = {
    ("+", 1): np.positive,
    ("-", 1): np.negative,
    ("!", 1): lambda a: _unless_blank(a == 0, a),
    ("+", 2): np.add,
    ("-", 2): np.subtract,
    ("*", 2): np.multiply,
    ("/", 2): np.divide,
    ("%", 2): np.mod,
    ("^", 2): lambda a, b: _unless_blank(a**b, a, b),
    ("&", 2): lambda a, b: np.where((a == 0) | (b == 0), 0.0, _unless_blank(1.0, a, b)),
    ("|", 2): lambda a, b: np.where((abs(a) > 0) | (abs(b) > 0), 1.0, _unless_blank(0.0, a, b)),
    ("==", 2): _comparison(np.equal),
    ("!=", 2): _comparison(np.not_equal),
    ("<", 2): _comparison(np.less),
    ("<=", 2): _comparison(np.less_equal),
    (">", 2): _comparison(np.greater),
    (">=", 2): _comparison(np.greater_equal),
}
_FUNCTIONS: dict[str, tuple[int, Callable[..., Floats]]] = {
    "I": (1, np.positive),
    "abs": (1, np.abs),
    "asin": (1, np.arcsin),
    "ceiling": (1, np.ceil),
    "cos": (1, np.cos),
    "exp": (1, np.exp),
    "floor": (1, np.floor),
    "ifelse": (3, lambda test, yes, no: _unless_blank(np.where(test != 0, yes, no), test)),
    "log": (1, np.log),
    "log10": (1, np.log10),
    "log1p": (1, np.log1p),
    "log2": (1, np.log2),
    "logit": (1, lambda p: np.log(p / (1 - p))),
    "pmax": (2, np.maximum),
    "pmin": (2, np.minimum),
    "round": (1, np.round),
    "sin": (1, np.sin),
    "sqrt": (1, np.sqrt),
}
LABEL_FUNCTIONS = ("C", "factor", "verbatim")
_BLANK_TESTS = ("missing", "is.na")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")

Scales = dict[Node, tuple[float, float]]
"""The mean and SD that each scale() found, for new rows to use too."""


def unwrapped(text: str) -> tuple[str, str, str]:
    """A range of columns, as in "log(a..z + 1)", with what stands before and after it."""
    name = r"(?:`[^`]+`|[^`()+*/^,]+?)"
    found = re.fullmatch(rf"(\w+\()({name}\.\.{name})(\s*(?:[+*/^,].*)?\))", text.strip())
    is_call = found and found[1][:-1] in _FUNCTIONS
    return (found[1], found[2], found[3]) if found and is_call else ("", text, "")


def names_in(texts: Iterable[str]) -> list[str]:
    """Every name that these texts may refer to, for finding the header before they are read."""
    names = []
    for text in texts:
        names += unwrapped(text)[1].split("..") if ".." in text else [text]
        if not text.isidentifier():
            try:
                names += parse(text).columns()
            except FormulaError:
                continue  # it may be a column's name, signs and all
    return names


def read(table: Table, text: str) -> Node:
    """A column's whole name wins over arithmetic, so "mass (g)" needs no backticks."""
    if table.find(text) is not None:
        return column(text)
    try:
        node = parse(text)
    except FormulaError as error:
        if not re.search(r"[-+*/^<>=&|`'\"]|\w\(|^\(", text):
            table.no_such_column(text)
        raise FormulaError(str(error) + did_you_mean(text, table.names)) from None
    if node.kind == "call" and " (" in text and table.find(node.value) is None:
        known = (*_FUNCTIONS, *LABEL_FUNCTIONS, *_BLANK_TESTS)
        if node.value not in known and did_you_mean(text, table.names):
            table.no_such_column(text)
    return node


def spelt(table: Table, text: str) -> str:
    """As a formula must have it."""
    return ticked(text) if table.find(text) is not None else text


def blank_as_zero(expression: str) -> str:
    return f"ifelse(missing({expression}), 0, {expression})"


@dataclass(frozen=True)
class Variable:
    """An expression's values, and the rows that lack one because a cell is blank."""

    node: Node
    values: Floats | Labels
    blanks: dict[str, Mask]
    """For each column that the expression uses, the rows that it leaves without a value."""

    @property
    def numbers(self) -> Floats:
        assert not isinstance(self.values, Labels)
        return self.values

    @property
    def labels(self) -> Labels:
        assert isinstance(self.values, Labels)
        return self.values

    @property
    def blank(self) -> Mask:
        """The rows that any of its columns leaves without a value."""
        values = self.values.codes if isinstance(self.values, Labels) else self.values
        return any_of(self.blanks.values(), len(values))

    def check_finite(self, table: Table, rows: Mask) -> None:
        """A result that is not finite is an error: dropping its row would bias the analysis."""
        if self.node.kind == "name" or isinstance(self.values, Labels):
            return
        bad = np.flatnonzero(rows & ~np.isfinite(self.values))
        if len(bad):
            inputs = [
                f"{shown(name)} is {table.numbers(name)[bad[0]]:g}"
                for name in dict.fromkeys(self.node.columns())
                if not table.holds_labels(name)
            ]
            advice = "Change the expression, or leave such rows out with where"
            if re.search(r"\blog(2|10)?\(", self.node.source):
                advice = "For real zeros use log1p() or sqrt(), since dropping them is a bias"
            raise DataError(
                f"{self.node.source} is not a finite number in {counted(len(bad), 'row')}, first "
                f"in {table.row(bad[0])}{', where ' * bool(inputs)}{listed(inputs)}. {advice}."
            )


def any_of(masks: Iterable[Mask], n: int) -> Mask:
    return reduce(np.logical_or, masks, np.zeros(n, bool))


def as_numbers(table: Table, node: Node, scales: Scales | None = None) -> Variable:
    evaluator = _Evaluator(table, scales)
    values = evaluator.numbers(node)
    return Variable(node, values, evaluator.blanks_among(np.isnan(values)))


def as_labels(table: Table, node: Node) -> Variable:
    evaluator = _Evaluator(table)
    labels = evaluator.labels(node)
    blanks = evaluator.blanks_among(labels.missing)
    if (undefined := labels.missing & ~any_of(blanks.values(), len(table))).any():
        raise DataError(
            f"{node.source} has no value in {table.row(int(undefined.argmax()))}. Change the "
            "expression, or leave such rows out with where."
        )
    return Variable(node, labels, blanks)


class _Evaluator:
    def __init__(self, table: Table, scales: Scales | None = None) -> None:
        self.table = table
        self.scales = {} if scales is None else scales
        self.blanks: dict[str, Mask] = {}

    def blanks_among(self, unknown: Mask) -> dict[str, Mask]:
        found = {name: blank & unknown for name, blank in self.blanks.items() if unknown.any()}
        return {name: blank for name, blank in found.items() if blank.any()}

    def numbers(self, node: Node) -> Floats:
        if node.kind == "||":
            node = replace(node, kind="|")
        if node.kind == "name":
            values = self.table.numbers(node.value)
            self.blanks[node.value] = np.isnan(values)
            return values
        if node.kind == "number":
            return np.full(len(self.table), float(node.value))
        if node.kind == "in":
            return self._membership(*node.arguments)
        if node.kind in COMPARISONS and sum(map(self._is_text, node.arguments)):
            return self._compare_text(node)
        if node.kind == "call" and node.value == "scale":
            x = self.numbers(_arguments(node, 1)[0])
            if node not in self.scales:
                known = x[np.isfinite(x)]
                self.scales[node] = (known.mean(), known.std(ddof=1)) if len(known) > 1 else (0, 0)
            return (x - self.scales[node][0]) / (self.scales[node][1] or np.nan)
        if node.kind == "call" and node.value in _BLANK_TESTS:
            (inner,) = _arguments(node, 1)
            blank = self.labels(inner, verbatim=True).missing if self._is_text(inner) else None
            return (np.isnan(self.numbers(inner)) if blank is None else blank).astype(np.float64)
        if node.kind in ("&", "|") and any(_is_plain_value(part) for part in node.arguments):
            raise FormulaError(
                f"In {shown(node.source)}, each side of {node.kind} must be a whole condition. For "
                "one of several values, write it like year in [2018, 2019]."
            )
        function = _function(node)
        operands = [self.numbers(argument) for argument in node.arguments]
        with np.errstate(all="ignore"):
            return function(*self._rounded_alike(node, operands))

    def _rounded_alike(self, node: Node, operands: list[Floats]) -> list[Floats]:
        """Kept in 32 bits, 0.1 is above the 0.1 that the user types."""
        names = (part.value for part in node.arguments if part.kind == "name")
        if node.kind in COMPARISONS and any(map(self.table.is_single_precision, names)):
            return [x.astype(np.float32).astype(np.float64) for x in operands]
        return operands

    def labels(self, node: Node, verbatim: bool = False) -> Labels:
        if node.kind == "call" and node.value in LABEL_FUNCTIONS:
            return self.labels(_arguments(node, 1)[0], verbatim or node.value == "verbatim")
        if node.kind == "name":
            labels = self.table.labels(node.value, verbatim=verbatim)
            self.blanks[node.value] = labels.missing
            return labels
        if node.kind == "text":
            return Labels(np.zeros(len(self.table), np.intp), (to_label(node.value) or "",))
        if node.kind == ":":
            return self.labels(node.arguments[0]).crossed(self.labels(node.arguments[1]))
        distinct, codes = np.unique(self.numbers(node), return_inverse=True)
        if node.kind in (*COMPARISONS, "in", "&", "|", "!"):
            names = {0.0: f"not ({node.source})", 1.0: node.source}
            return Labels.of(codes, [names.get(value) for value in distinct], keep_order=True)
        return Labels.of(codes, [to_label(value) for value in distinct])

    def _is_text(self, node: Node) -> bool:
        if node.kind == "name":
            if self.table.find(node.value) is None:
                advice = f" If it is a label, put it in quotes: '{node.value}'."
                self.table.no_such_column(node.value, advice)
            return self.table.holds_labels(node.value)
        return node.kind == "text" or (node.kind == "call" and node.value in LABEL_FUNCTIONS)

    def _membership(self, item: Node, choices: Node) -> Floats:
        options = choices.arguments if choices.kind == "list" else (choices,)
        if not options:
            raise FormulaError(f"The list after '{item.source} in' is empty. Give its values.")
        if self._is_text(item) or any(option.kind == "text" for option in options):
            labels = self.labels(item)
            chosen = [self._level(item, labels, option) for option in options]
            return np.where(labels.missing, np.nan, np.isin(labels.codes, chosen))
        found = [self.numbers(Node("==", "", "", (item, option))) == 1 for option in options]
        return _unless_blank(np.logical_or.reduce(found), self.numbers(item))

    def _level(self, item: Node, labels: Labels, option: Node) -> int:
        """A label that never occurs is far more often a slip than a wish."""
        if option.kind not in ("text", "number"):
            raise FormulaError(f"Put {option.source} in quotes, to compare it with {item.source}.")
        label = to_label(option.value)
        if label is None:
            raise FormulaError(f"To test for a missing value, write missing({item.source}).")
        alike = [level for level in labels.levels if tidied(level) == tidied(label)]
        if not alike and tidied(label) in YES_NO:
            answer = YES_NO[tidied(label)]
            alike = [
                v for v in labels.levels if answer == YES_NO.get(tidied(v), {"0": 0, "1": 1}.get(v))
            ]
        if label not in labels.levels and len(alike) != 1:
            if not self.table.whole:
                return len(labels.levels)
            raise DataError(
                f"{shown(label)} never occurs in {item.source}."
                f"{did_you_mean(label, labels.levels)} Its values are {quoted(labels.levels)}."
            )
        return labels.levels.index(label if label in labels.levels else alike[0])

    def _compare_text(self, node: Node) -> Floats:
        left, right = node.arguments
        if node.kind in ("==", "!=") and {left.kind, right.kind} & {"text", "number"}:
            item, option = (right, left) if left.kind in ("text", "number") else (left, right)
            same = self._membership(item, option)
            return same if node.kind == "==" else 1 - same
        sides = [self.labels(left), self.labels(right)]
        levels = sorted({*sides[0].levels, *sides[1].levels})
        for side in sides if node.kind not in ("==", "!=") else ():
            if odd := [i for i, level in enumerate(side.levels) if not _ISO_DATE.match(level)]:
                row = int(np.argmax(np.isin(side.codes, odd)))
                raise FormulaError(
                    f"{node.source} puts text in order, which works only for dates written like "
                    f"'2018-05-31', and {self.table.row(row)} has "
                    f"{shown(side.levels[side.codes[row]])}. Rewrite the dates, compare numbers, "
                    "or list the labels: site in ['a', 'b']."
                )
        rank = {level: float(i) for i, level in enumerate(levels)}
        ranks = [np.array([*map(rank.get, side.levels), np.nan])[side.codes] for side in sides]
        return _OPERATORS[node.kind, 2](*ranks)


def _is_plain_value(node: Node) -> bool:
    return node.kind == "text" or (node.kind == "number" and node.source[0] not in "TF")


def _arguments(call: Node, count: int) -> tuple[Node, ...]:
    if len(call.arguments) != count or any(part.kind == "keyword" for part in call.arguments):
        raise FormulaError(f"In {call.source}, {call.value}() takes {counted(count, 'value')}.")
    return call.arguments


def _function(node: Node) -> Callable[..., Floats]:
    if node.kind == "call" and node.value not in LABEL_FUNCTIONS:
        if node.value not in _FUNCTIONS:
            known = [*_FUNCTIONS, "missing", "scale"]
            raise FormulaError(
                f"There is no function {shown(node.value)}, in {shown(node.source)}."
                + did_you_mean(node.value, known)
                + f" The functions are {listed(known, most=len(known))}."
            )
        count, function = _FUNCTIONS[node.value]
        _arguments(node, count)
        return function
    if (node.kind, len(node.arguments)) not in _OPERATORS:
        advice = " To compare, write ==." if node.kind == "keyword" else ""
        raise FormulaError(f"{shown(node.source)} stands where a number is needed.{advice}")
    return _OPERATORS[node.kind, len(node.arguments)]
