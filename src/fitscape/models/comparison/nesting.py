"""What makes one model a special case of another, and what that puts on a boundary."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.basis import Basis
from fitscape.models.random.groupings import MOST_EFFECTS, Grouping, crossed
from fitscape.tables.errors import DataError
from fitscape.tables.labels import Labels


class Nested(NamedTuple):
    df: int
    zeros: int
    """How many of those the smaller model fixes on a boundary."""


def check_same_rows(both: str, a: Ints, b: Ints) -> None:
    if np.array_equal(a, b):
        return
    if not len(odd := np.setxor1d(a, b)):
        raise DataError(f"{both} have their rows in different orders. Fit both to one table.")
    raise DataError(
        f"{both} were fitted to different rows ({len(a):,} and {len(b):,}; row {odd[0]} is in "
        "only one), so their likelihoods cannot be compared. Fit both to the rows that are "
        "complete for both, with where='!missing(column)'."
    )


def spans(columns: Floats, others: Floats) -> bool:
    return Basis.of(columns).spans(columns, others)


def random_zeros(small: Sequence[Grouping], large: Sequence[Grouping]) -> int | None:
    """How many variances the small model fixes at zero; None if it is not seen to be nested."""
    # The small model's effects, by the first of the large model's terms that has their levels.
    placed: dict[int, list[Floats]] = defaultdict(list)
    for grouping in small:
        for labels, sets in _readings(grouping):
            homes = [t for t, other in enumerate(large) if _same(grouping, labels, other)]
            larger = [_loaded(large[t], Z) for t in homes for Z in _sets(large[t])]
            sets = [_loaded(grouping, Z) for Z in sets]
            if all(any(spans(Z, own) for Z in larger) for own in sets):
                placed[homes[0]] += sets
                break
        else:
            return None
    free = sum(len(Basis.of(np.vstack(sets)).kept) for sets in placed.values())
    zeros = sum(len(grouping.effects.names) for grouping in large) - free
    for t, grouping in enumerate(large):
        if grouping.tied_to is not None:
            # Two terms with one variance are both absent from the small model, or tied there too.
            absent = t not in placed and grouping.tied_to not in placed
            if not absent and all(other.tied_to is None for other in small):
                return None
            zeros -= absent
    return zeros


def _loaded(grouping: Grouping, Z: Floats) -> Floats:
    return np.kron(np.array(grouping.loading), Z).astype(np.float64, copy=False)


def _sets(grouping: Grouping) -> list[Floats]:
    """The effects that may be correlated with each other."""
    Z = grouping.effects.columns
    return [Z] if grouping.term.correlated else list(Z[:, None])


def _readings(grouping: Grouping) -> Iterator[tuple[Labels, list[Floats]]]:
    """(1 | sire:diet) is also an effect of each sire for each diet, all with one variance."""
    yield grouping.labels, _sets(grouping)
    parts = grouping.parts
    for k, part in enumerate(parts if len(parts) > 1 and not grouping.related else ()):
        if len(part.levels) <= MOST_EFFECTS:
            sets = [Z * (part.codes == c) for Z in _sets(grouping) for c in range(len(part.levels))]
            yield crossed(parts[:k] + parts[k + 1 :]), sets


def _same(grouping: Grouping, labels: Labels, other: Grouping) -> bool:
    if grouping.related or other.related:
        a, b = grouping.related, other.related
        alike = a and b and a.levels == b.levels and not (a.precision != b.precision).nnz
        return bool(alike and np.array_equal(labels.codes, other.labels.codes))
    return (
        len(labels.levels) == len(other.labels.levels) == len(labels.crossed(other.labels).levels)
    )
