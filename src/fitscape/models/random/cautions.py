"""What a reader must know of variance components: boundaries, and what the design hides."""

import numpy as np

from fitscape.models.random.variances import Variances
from fitscape.tables.wording import counted, listed, quoted, shown

FEW_LEVELS = 5


def variance_cautions(variances: Variances) -> list[str]:
    random, entries, values = variances.random, variances.entries, variances.values
    notes = []
    if unknown := variances.unidentified_names:
        what = f"the variance of {shown(unknown[0])} apart from the fixed effects"
        what = what if len(unknown) == 1 else f"these variance terms apart: {quoted(unknown)}"
        notes.append(
            f"The design cannot tell {what}. No estimate or error that depends on the split is "
            "given, and modes, residuals and predictions rest on an arbitrary one. Drop a term."
        )
    terms = [(e, v) for e, v in zip(entries, values, strict=True) if e.term is not None]
    if zeros := [entry.name for entry, value in terms if entry.i == entry.j and value == 0]:
        notes.append(
            f"The variance of {quoted(zeros)} is estimated as exactly zero: the likelihood falls "
            "if it rises at all, so the levels differ no more than chance would make them. That is "
            "a finding and not a failure, and the interval shows how large it could still be."
        )
    for t, grouping in enumerate(random.groupings):
        root, d = random.roots[t], len(grouping.effects.names)
        rank, varying = int(root.any(axis=0).sum()), int(root.any(axis=1).sum())
        if rank < varying and not variances.unidentified[random.design.covariance.owns[t]].any():
            what = f"The effects of {shown(grouping.name)} "
            if d == 2:
                what += f"have a correlation of exactly {np.sign(random.covariance(t)[0, 1]):.0f}"
            else:
                what += f"vary along only {counted(rank, 'axis', 'axes')}"
            notes.append(
                f"{what}: the likelihood falls in every direction away from that. The data show no "
                "separate variation in each effect; consider || or a simpler term."
            )
    few = {g.name: len(g.labels.levels) for g in random.groupings}
    if few := {name: count for name, count in few.items() if count < FEW_LEVELS}:
        notes.append(
            f"A variance is poorly known from so few levels: "
            f"{listed(f'{count} of {shown(name)}' for name, count in few.items())}. A fixed "
            "effect, C(), may serve better."
        )
    return notes
