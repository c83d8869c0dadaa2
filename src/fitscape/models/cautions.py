"""The cautions that every likelihood fit shares."""

from collections.abc import Sequence

import numpy as np

from fitscape.engine.basis import Basis
from fitscape.tables.wording import quoted, shown

_MOST_EXPLAINED = 8


def aliasing_notes(basis: Basis, columns: Sequence[str]) -> list[str]:
    names, notes = np.array(columns), []
    left_out = np.delete(names, basis.kept)
    for name, null in zip(left_out[:_MOST_EXPLAINED], basis.null.T, strict=False):
        others = [other for other in names[np.abs(null) > 1e-7] if other != name]
        why = f"can be computed from {quoted(others)}" if others else "is zero in every row"
        notes.append(f"{shown(name)} {why}, so it is aliased: it was left out and has no estimate.")
    if rest := left_out[_MOST_EXPLAINED:].tolist():
        notes.append(f"Aliased too, and left out: {quoted(rest, most=30)}.")
    return notes


def is_overdispersed(ratio: float, df: int) -> bool:
    """Whether a mean squared Pearson residual is both large and beyond chance."""
    return bool(ratio >= max(1.3, 1 + 3 * np.sqrt(2 / df)))
