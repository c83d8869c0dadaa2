"""What a reader must know of an analysis of reaction norms."""

import re

import numpy as np

from fitscape.engine.environments import FEWEST_RECORDS
from fitscape.tables.wording import counted, quoted
from fitscape.variation.norms.findings import Findings
from fitscape.variation.norms.models import (
    WITH_CURVE,
    WITH_MEANS,
    Models,
)

# Remedies that change a formula, which the user does not have here.
_REMEDIES = re.compile(r"(; consider \|\|| Drop a term| A fixed effect, C).*")
_ALLOWANCES = {
    WITH_MEANS: "each environment a random intercept",
    WITH_CURVE: "the mean norm a curve, free of its average slope",
}


def cautions(found: Findings, models: Models) -> list[str]:
    records, groups = found.records, models.groups("each")
    assert groups is not None
    own = [
        note for note in found.results[found.best_name].notes if note not in found.best.model.notes
    ]
    own = [note for note in own if not note.startswith("The variance of 'environments")]
    notes = [_REMEDIES.sub("", note).rstrip(".") + "." for note in own]
    if poor := [name for name, fit in found.posteriors.items() if not fit.converged]:
        notes.insert(
            0, f"The chains have not mixed in {quoted(poor)}. Do not use them: raise draws."
        )
    if what := _ALLOWANCES.get(models.allowance):
        notes.append(
            f"The verdict's model, {found.verdict}, gives {what}, since a mean that leaves its "
            "line would otherwise pass for variation in slopes."
        )
    if 2 * (groups.max() + 1) < len(groups):
        notes.append(
            f"Most environments have under {FEWEST_RECORDS} records, so {len(groups):,} share "
            f"{counted(groups.max() + 1, 'residual variance')}. If it curves with the environment, "
            "that can still pass for variation in slopes."
        )
    if found.mean_phenotype:
        notes.append(
            "Each record counts towards its environment's mean, so the mean slope is near 1 by "
            "construction. Only the variation about it is a finding."
        )
    if not found.within and abs(records.x.mean()) > np.ptp(records.x):
        notes.append(
            f"The intercept and its variances are at {found.x_name} = 0, far outside the data, so "
            "they say little. Read the variances along the gradient, or centre the environment."
        )
    if not records.are_shared:
        notes.append(
            f"The records do not share environments, so for the residual variance they were put "
            f"in {len(records.sizes)} classes of {found.x_name}."
        )
    if np.isfinite(found.tests["slope"].p_value):
        notes.append(
            "Individual slopes are shrunken predictions. They are not data for an analysis of "
            "selection, whose errors they would understate."
        )
    return notes
