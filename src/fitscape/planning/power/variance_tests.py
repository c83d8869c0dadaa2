"""The test of each variance in a mixed or an aster model, against the model without it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitscape.models.boundary import mixture_p, ratio
from fitscape.models.fitted import Refittable
from fitscape.models.random.groupings import Grouping
from fitscape.models.random.variances import Variances
from fitscape.models.terms import Design

IN_WORDS = (
    "Each random term's variance was tested by the likelihood ratio against the model without it, "
    "referred to a mixture of chi-squares (Self and Liang 1987; Stram and Lee 1994)."
)


@dataclass(frozen=True, eq=False)
class Without:
    name: str
    """Of the variance."""
    groupings: tuple[Grouping, ...]
    df: int

    def p_value(self, small: Refittable, large: Refittable) -> float:
        return mixture_p(ratio(small.loglik, large.loglik), self.df)


def reductions(variances: Variances) -> Iterator[Without]:
    """No intercept is taken from under correlated slopes: that test depends on their origin."""
    groupings = variances.random.groupings
    for entry in variances.entries:
        if (t := entry.term) is None or entry.i != entry.j:
            continue
        effects, correlated = groupings[t].effects, groupings[t].term.correlated
        if correlated and len(effects.names) > 1 and effects.names[entry.i] == "(Intercept)":
            continue
        names = [name for i, name in enumerate(effects.names) if i != entry.i]
        fewer = Design.of(np.delete(effects.columns, entry.i, axis=0), names)
        kept = {
            k: replace(g, effects=fewer) if t in (k, g.tied_to) else g
            for k, g in enumerate(groupings)
            if names or t not in (k, g.tied_to)
        }
        places = {old: new for new, old in enumerate(kept)}
        left = tuple(
            g if g.tied_to is None else replace(g, tied_to=places[g.tied_to]) for g in kept.values()
        )
        yield Without(entry.name, left, len(effects.names) if correlated else 1)
