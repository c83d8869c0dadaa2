"""A power analysis in words and tables."""

from collections.abc import Iterator

import numpy as np

from fitscape.display.account import ABSENT, Account, Grid, Row, figure, plus_minus
from fitscape.display.tidy import MOST_ROWS
from fitscape.engine.estimates import Estimates
from fitscape.planning.power.findings import Cell, Findings
from fitscape.planning.power.grid import label
from fitscape.tables.wording import counted

ENOUGH = 0.8
_MOST_FINDINGS = 6


def account(found: Findings) -> Account:
    kind = found.name.replace("_", " ")
    failed = sum(len(cell.parcel.failures) for cell in found.cells)
    settings = [Row([name, value]) for name, value in list(found.settings.items())[:MOST_ROWS]]
    return Account(
        f"Power by simulation: {kind}{', for the design that was fitted' * found.fitted}",
        f"{counted(len(found.cells), 'design')}, {found.count:,} simulated studies"
        f"{' of each' * (len(found.cells) > 1)}; {counted(failed, 'failed fit')}; tests at "
        f"{100 * found.alpha:g}%. ± is the Monte Carlo standard error.",
        list(_findings(found))[:_MOST_FINDINGS],
        [_grid(found)],
        _methods(found),
        [Grid("Held constant", ["Keyword", "Value"], settings, labels=2, brief=False)],
    )


def _places(found: Findings, term: str) -> list[tuple[int, Cell, int]]:
    cells = enumerate(found.cells)
    return [(c, x, x.parcel.terms.index(term)) for c, x in cells if term in x.parcel.terms]


def _findings(found: Findings) -> Iterator[str]:
    untested = []
    for term in found.main:
        own = [(cell, j, cell.measures["power"].value[j]) for _, cell, j in _places(found, term)]
        real = [rate for cell, j, rate in own if rate >= 0 and not cell.null[j]]
        null = [rate for cell, j, rate in own if rate >= 0 and cell.null[j]]
        parts = []
        if real:
            enough = len([rate for rate in real if rate >= ENOUGH])
            reached = f", and reaches {ENOUGH:.0%} in {enough} of {len(real)} designs"
            parts.append(f"power is {_span(real)}{reached * (0 < enough < len(real))}")
        if null:
            parts.append(f"with no true effect, {_span(null)} of studies find one")
        if parts:
            yield f"{term}: {'; '.join(parts)}."
        elif held := [r for x, j, _ in own if (r := x.measures["coverage"].value[j]) >= 0]:
            untested.append(
                f"{term}: not tested; its 95% interval holds the truth in {_span(held)} of studies."
            )
    yield from untested


def _span(rates: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{rate:.1%}" for rate in (min(rates), max(rates))))


def _rate(e: Estimates, j: int) -> str:
    if np.isnan(rate := e.value[j]):
        return ABSENT
    if rate in (0, 1):
        return f"{rate:.3f} " + (f"(> {e.lower[j]:.3f})" if rate else f"(< {e.upper[j]:.3f})")
    return f"{rate:.3f} ± {e.std_error[j]:.3f}"


def _grid(found: Findings) -> Grid:
    varied, rows = found.varied, []
    designs = [[label(v) for v in own] for own in found.designs[varied].astype(object).to_numpy()]
    for term in found.main:
        places = {c: j for c, _, j in _places(found, term)}
        for c, cell in enumerate(found.cells):
            failed, m = len(cell.parcel.failures), cell.measures
            if (j := places.get(c)) is not None:
                bias, error = m["bias"].value[j], m["bias"].std_error[j]
                figures = [figure(cell.truth[j]), _rate(m["power"], j)]
                figures += [ABSENT if np.isnan(bias) else plus_minus(bias, error)]
                figures += [_rate(m["coverage"], j)]
                enough = bool(m["power"].value[j] >= ENOUGH and not cell.null[j])
                rows.append(Row([term, *designs[c], *figures, f"{failed:,}"], enough))
            elif failed == found.count:
                rows.append(Row([term, *designs[c], *[ABSENT] * 4, f"{failed:,}"]))
    caption = (
        f"Bold marks a power of {ENOUGH:.0%} or more. Where the truth is 0, power is "
        "the rate of false positives. Coverage is that of 95% intervals. A share of 0 or 1 has its "
        "95% limit in brackets."
    )
    if len(rows) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} of {len(rows):,} rows in the tidy table."
    headers = ["Term", *varied, "Truth", "Power", "Bias", "Coverage", "Failed"]
    return Grid("Power, bias and coverage", headers, rows[:MOST_ROWS], caption)


def _methods(found: Findings) -> str:
    return (
        f"We simulated {found.count:,} studies of each design (seed "
        f"{found.seed}). {found.methods} Power is the share of all simulated studies in which p "
        f"was at most {found.alpha:g}, so a fit that failed counts as no detection. Bias is the "
        "mean of estimate minus truth, and coverage the share of 95% intervals that held the "
        "truth, among the fits that gave them. Monte Carlo errors are binomial for shares, with "
        "Wilson's interval, and the standard error of the mean for bias."
    )
