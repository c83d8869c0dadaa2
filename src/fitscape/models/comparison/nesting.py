"""Whether one mixed model is a special case of another, and what that puts on a boundary."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.basis import Basis
from fitscape.models.mixed.model import Model
from fitscape.models.random.groupings import MOST_EFFECTS, Grouping, crossed
from fitscape.tables.labels import Labels


def boundaries(small: Model, large: Model) -> int | None:
    """How many variances the small model fixes at zero; None if it is not seen to be nested."""
    families = (small.family, large.family)
    if small.family != large.family and families != ("poisson", "negative_binomial"):
        return None
    moved = np.vstack([small.fixed.columns, small.offset - large.offset])
    if not (_spans(large.fixed.columns, moved) and _spans(_residual(large), _residual(small))):
        return None
    # The small model's effects, by the first of the large model's terms that has their levels.
    placed: dict[int, list[Floats]] = defaultdict(list)
    for grouping in small.groupings:
        for labels, sets in _readings(grouping):
            homes = [t for t, other in enumerate(large.groupings) if _same(grouping, labels, other)]
            larger = [Z for t in homes for Z in _sets(large.groupings[t])]
            if all(any(_spans(Z, own) for Z in larger) for own in sets):
                placed[homes[0]] += sets
                break
        else:
            return None
    free = sum(len(Basis.of(np.vstack(sets)).kept) for sets in placed.values())
    effects = sum(len(grouping.effects.names) for grouping in large.groupings)
    return effects - free + (small.family != large.family)


def _spans(columns: Floats, others: Floats) -> bool:
    return Basis.of(columns).spans(columns, others)


def _residual(model: Model) -> Floats:
    return model.residual.columns if model.residual else np.ones((1, len(model.y)))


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
        alike = a and b and np.array_equal(a.root, b.root)
        return bool(alike and np.array_equal(labels.codes, other.labels.codes))
    return (
        len(labels.levels) == len(other.labels.levels) == len(labels.crossed(other.labels).levels)
    )
