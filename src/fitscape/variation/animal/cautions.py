"""What a reader must know of an animal model."""

import numpy as np

from fitscape.models.cautions import aliasing_notes
from fitscape.models.random.cautions import FEW_LEVELS
from fitscape.tables.wording import counted, listed, quoted, shown
from fitscape.variation.animal.fit import Fit


def cautions(fit: Fit) -> list[str]:
    records, variances, notes = fit.records, fit.variances, []
    for basis in fit.bases:
        notes += aliasing_notes(basis, records.fixed.names)
    if unknown := variances.unidentified_names:
        notes.append(
            f"The design cannot separate {quoted(unknown)} from the rest, so "
            "nothing that depends on the split is given. That happens when recorded individuals "
            "have no recorded relatives, when the only relatives share a random effect, or when "
            "two traits are never recorded together."
        )
    for t, name in enumerate(records.classes):
        values = fit.derived.value(fit.selectors[name]).diagonal()
        if zeros := [trait for trait, v in zip(records.traits, values, strict=True) if v == 0]:
            notes.append(
                f"The {shown(name)} variance of {listed(zeros)} is estimated as exactly zero. That "
                "is a finding and not a failure, and its interval shows how large it could be."
            )
        elif (rank := int(fit.random.roots[t].any(axis=0).sum())) < len(values) and not unknown:
            notes.append(
                f"The {shown(name)} effects vary along only {counted(rank, 'axis', 'axes')}, so "
                "some correlation is at its limit. The intervals show how far from it they may be."
            )
        if (count := len(records.classes[name].levels)) < FEW_LEVELS:
            notes.append(f"With {count} levels, {shown(name)} may serve better as a covariate.")
    residuals = fit.derived.value(fit.selectors["residual"]).diagonal() < 2e-4 * fit.units**2
    if residuals.any():
        notes.append(
            f"The residual variance of {listed(np.array(records.traits)[residuals])} is in effect "
            "zero: relatives are as alike as genes can make them, or more."
        )
    if (size := records.related.diagonal[records.classes["additive"].codes].mean()) > 1.1:
        notes.append(
            "G and the heritabilities are those of a base population that is not inbred. The "
            f"recorded individuals are, and among them the additive variance is {size:.2f} times "
            "as large, as is the response to selection."
        )
    if not records.columns.random:
        notes.append(
            "What siblings share besides additive genes (a mother, a nest, dominance) counts here "
            "as genetic. If there are half sibs or other relatives, random can take it apart."
        )
    return notes
