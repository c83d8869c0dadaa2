"""What the reader of a power analysis must know."""

from collections import Counter
from collections.abc import Iterator, Mapping

from fitscape.planning.power.findings import Findings, asked_for, is_intercept
from fitscape.planning.power.grid import Grid
from fitscape.planning.power.study import Study
from fitscape.tables.wording import quoted

_FEW = 200
_POOR_COVERAGE = 0.9
_LACKS = {
    "tests": "no test, which counts as no detection",
    "estimates": "no finite estimate, and are left out of the mean and the bias",
    "intervals": "no interval, and are left out of the coverage",
}


def cautions(study: Study, grid: Grid, found: Findings) -> Iterator[str]:
    yield from _failures(found)
    if study.data:
        yield _observed(study, grid)
    yield from study.notes
    yield from grid.hints
    yield from _untested(study, grid, found)
    yield from _gaps(found)
    yield from _false_positives(found)
    yield from _poor_coverage(found)
    if found.count < _FEW:
        yield (
            f"With {found.count} replicates a power can be off by {found.count**-0.5:.2f} "
            "either way. Use 1,000 or more for figures that you will report."
        )


def _failures(found: Findings) -> Iterator[str]:
    reasons = Counter(why for cell in found.cells for why in cell.parcel.failures.values())
    if not reasons:
        return
    worst = max(found.cells, key=lambda cell: len(cell.parcel.failures))
    where = f", most often with {worst.label} ({len(worst.parcel.failures):,})" * bool(worst.label)
    yield (
        f"{reasons.total():,} of {found.count * len(found.cells):,} fits failed{where}. They "
        "count as detecting nothing, and are left out of bias and coverage. The commonest reason: "
        f"{reasons.most_common(1)[0][0]}"
    )


def _observed(study: Study, grid: Grid) -> str:
    given = {axis.name for axis in grid.axes}
    kept = [
        name
        for keyword in study.effects
        if keyword not in given
        for usual in [study.defaults[keyword]]
        for name in (
            [f"{keyword}[{k}]" for k in usual] if isinstance(usual, Mapping) else [keyword]
        )
        if name not in given and not is_intercept(name)
    ]
    lead = f"The fit's own estimates were taken as true for {quoted(kept, most=4)}. " * bool(kept)
    return (
        f"{lead}Power at an observed effect only restates its p-value: it is no evidence for or "
        "against the effect, and is too high for one that was noticed because it was significant. "
        "Plan with the smallest effect that would matter."
    )


def _untested(study: Study, grid: Grid, found: Findings) -> Iterator[str]:
    tested = {
        term
        for cell in found.cells
        for term, count in zip(cell.parcel.terms, cell.counts["tests"], strict=True)
        if count
    }
    untested = {*study.main} & {*found.main} - tested
    if terms := [term for term in asked_for(study, grid) if term in untested]:
        said = f"There is no test of {quoted(terms)} in this analysis, and so no power."
        yield f"{said} {study.untested}".strip()


def _gaps(found: Findings) -> Iterator[str]:
    """Replicates that were fitted, and yet lack a figure that others have."""
    for kind, words in _LACKS.items():
        have, fitted = Counter[str](), Counter[str]()
        for cell in found.cells:
            for term, count in zip(cell.parcel.terms, cell.counts[kind], strict=True):
                have[term] += int(count)
                fitted[term] += found.count - len(cell.parcel.failures)
        short = [f"{fitted[t] - have[t]:,} for {t}" for t in found.main if 0 < have[t] < fitted[t]]
        if short:
            yield f"Some fits ({'; '.join(short[:6])}{'; ...' * (len(short) > 6)}) gave {words}."


def _false_positives(found: Findings) -> Iterator[str]:
    from scipy.special import bdtrc

    nulls = [
        (term, cell, rate)
        for cell in found.cells
        for term, null, rate in zip(
            cell.parcel.terms, cell.null, cell.measures["power"].value, strict=True
        )
        if null and rate >= 0 and term in found.main
    ]
    if not nulls:
        return
    term, cell, rate = max(nulls, key=lambda own: own[2])
    # The worst of many is judged as such, or some test would always look too liberal.
    if bdtrc(round(rate * found.count) - 1, found.count, found.alpha) * len(nulls) < 0.01:
        yield (
            f"The test of {term} rejects a true null in {rate:.1%} of studies"
            f"{f' with {cell.label}' * bool(cell.label)}, not {100 * found.alpha:g}%. Some of its "
            "power is then false positives."
        )


def _poor_coverage(found: Findings) -> Iterator[str]:
    """Of the worst term that is shown, if chance cannot explain it."""
    from scipy.special import bdtr

    rates = [
        (term, cell, rate, int(count))
        for cell in found.cells
        for term, rate, count in zip(
            cell.parcel.terms,
            cell.measures["coverage"].value,
            cell.counts["intervals"],
            strict=True,
        )
        if rate >= 0 and term in found.main
    ]
    poor = [
        (term, cell, rate)
        for term, cell, rate, count in rates
        if rate < _POOR_COVERAGE and bdtr(round(rate * count), count, 0.95) * len(rates) < 0.001
    ]
    if poor:
        term, cell, rate = min(poor, key=lambda own: own[2])
        yield (
            f"The 95% intervals of {term} hold the truth in only {rate:.1%} of studies"
            f"{f' with {cell.label}' * bool(cell.label)}. They are too narrow or off centre, so "
            "such a study would claim more than it knows."
        )
