"""What the reader of a power analysis must know."""

from collections import Counter
from collections.abc import Iterator, Mapping

from fitscape.planning.power.findings import Findings
from fitscape.planning.power.grid import Grid
from fitscape.planning.power.study import Study
from fitscape.tables.wording import quoted

_FEW = 200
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
    yield from _gaps(found)
    yield from _false_positives(found)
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
        if name not in given
    ]
    lead = f"The fit's own estimates were taken as true for {quoted(kept, most=4)}. " * bool(kept)
    return (
        f"{lead}Power at an observed effect only restates its p-value: it is no evidence for or "
        "against the effect, and is too high for one that was noticed because it was significant. "
        "Plan with the smallest effect that would matter."
    )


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
