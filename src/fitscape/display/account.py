"""What a result has to say, before it is set as text or as a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    stressed: bool = False


@dataclass(frozen=True)
class Grid:
    """A table for reading. Its first `labels` columns are text, and the rest are figures."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    labels: int = 1
    brief: bool = True
    """Whether the printed summary has it too, and not only the report."""


@dataclass(frozen=True)
class Account:
    title: str
    subtitle: str
    findings: Sequence[str]
    tables: Sequence[Grid]
    methods: str
    diagnostics: Sequence[Grid] = field(default=())


ABSENT = "-"


def figure(value: float, digits: int = 3) -> str:
    """To `digits` significant figures, without an exponent unless it is tiny or huge."""
    if not math.isfinite(value):
        return ABSENT
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def beside(value: float, error: float) -> str:
    """With the decimals that its standard error warrants: three, for the usual gradient."""
    if not math.isfinite(value):
        return ABSENT if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    size = error if math.inf > error > 1e-9 * abs(value) else abs(value)
    if not size > 0:
        return "0"
    power = math.floor(math.log10(size))
    if not -7 <= power < 9:
        return figure(value)
    text = f"{value:,.{max(1 - power, min(3, max(2 - power, 0)))}f}"
    return text if text.strip("-0.") else text.lstrip("-")


def plus_minus(value: float, error: float) -> str:
    return f"{beside(value, error)} ± {beside(error, error)}"


def interval(lower: float, upper: float, error: float) -> str:
    if (lower, upper) == (-math.inf, math.inf):
        return "unbounded"
    return f"{beside(lower, error)} to {beside(upper, error)}" if not math.isnan(lower) else ABSENT


def probability(p: float) -> str:
    if not math.isfinite(p):
        return ABSENT
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.0995 else f"{p:.2f}"


def p_is(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {probability(p)}"
