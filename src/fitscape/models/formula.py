"""A formula's parts: response ~ fixed terms + offset() + (effects | grouping)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fitscape.models.syntax import Node, parse
from fitscape.models.terms import Term, expand
from fitscape.tables.errors import FormulaError, OptionError
from fitscape.tables.wording import shown


@dataclass(frozen=True)
class Side:
    """A sum of terms."""

    terms: list[Term]
    intercept: bool
    offsets: list[Node]
    random: list["RandomTerm"]


@dataclass(frozen=True)
class RandomTerm:
    effects: Side
    grouping: Term
    correlated: bool

    @property
    def name(self) -> str:
        return ":".join(
            factor.value if factor.kind == "name" else factor.source for factor in self.grouping
        )


def parse_formula(text: object) -> tuple[Node, Side]:
    if not isinstance(text, str):
        raise OptionError('formula takes text, such as "mass ~ sex + (1 | family)".')
    node = parse(text) if "~" in text and not text.lstrip().startswith("~") else None
    if node is None or node.kind != "~" or node.arguments[0].kind == "~":
        raise FormulaError(
            f"{shown(text)} needs a response, one ~, and then its terms, as in "
            '"mass ~ sex + (1 | family)".'
        )
    response, right = node.arguments
    _check_brackets(right, text)
    return response, _side(right)


def parse_side(text: str) -> Side:
    """Terms with no response."""
    node = parse(text.strip().removeprefix("~"))
    _check_brackets(node, text)
    return _side(node)


def _check_brackets(terms: Node, text: str) -> None:
    if terms.kind in ("|", "||") and not re.search(r"(^|~)\s*\(.*\)\s*$", text, re.DOTALL):
        raise FormulaError(f"In {shown(text)}, put each random term in brackets: (1 | family).")


def parse_plain(text: str, keyword: str) -> Side:
    """Terms with no response, offset or random part."""
    side = _side(parse(text.strip().removeprefix("~")))
    if side.offsets or side.random:
        raise FormulaError(f"{keyword} takes only fixed terms, such as 'C(year)' or 'temperature'.")
    return side


def _signed(node: Node) -> Iterator[tuple[bool, Node]]:
    """Each piece of a sum, and whether it is added."""
    if node.kind not in ("+", "-"):
        yield True, node
        return
    if len(node.arguments) == 2:
        yield from _signed(node.arguments[0])
    for added, piece in _signed(node.arguments[-1]):
        yield added == (node.kind == "+"), piece


def _side(node: Node) -> Side:
    terms: list[Term] = []
    intercept, offsets, random = True, [], []
    for added, piece in _signed(node):
        if piece.kind == "number" and piece.value in ("0", "1"):
            intercept = added == (piece.value == "1")
        elif not added:
            gone = [set(term) for term in expand(piece)]
            if not any(set(term) in gone for term in terms):
                raise FormulaError(
                    f"In a formula, a minus removes a term, and there is no {piece.source} to "
                    f"remove. For a difference, write I(... - {piece.source})."
                )
            terms = [term for term in terms if set(term) not in gone]
        elif piece.kind in ("|", "||"):
            random += _random_terms(piece)
        elif piece.kind == "call" and piece.value == "offset" and len(piece.arguments) == 1:
            offsets.append(piece.arguments[0])
        else:
            terms += expand(piece)
    return Side(terms, intercept, offsets, random)


def _random_terms(node: Node) -> list[RandomTerm]:
    effects, grouping = _side(node.arguments[0]), node.arguments[1]
    if effects.offsets or effects.random or not (effects.terms or effects.intercept):
        raise FormulaError(f"({node.source}) needs effects before its bar, such as 1 or 1 + x.")
    if grouping.kind not in ("name", "call", ":", "/"):
        raise FormulaError(
            f"In ({node.source}), the grouping must be a column, a:b or a/b. For crossed "
            "groupings, write (1 | a) + (1 | b)."
        )
    return [RandomTerm(effects, term, node.kind == "|") for term in expand(grouping)]
