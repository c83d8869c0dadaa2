"""Keeping what individuals do not inherit out of the additive variance for fitness."""

from dataclasses import replace

from fitscape.models.aster.fit import Fit, Pooled
from fitscape.models.aster.model import Model
from fitscape.models.boundary import CLEAR_VARIANCE
from fitscape.tables.errors import EstimationError
from fitscape.tables.wording import shown


def with_own_effects(model: Model, fit: Fit) -> tuple[Model, Fit]:
    """Breeding values would take up any overdispersion, so unrelated effects get a chance to."""
    groupings = model.structure.groupings
    if model.sire is None or not (genetic := groupings[model.sire]).related:
        return model, fit
    labels, notes = genetic.labels.take(slice(None)), (*model.notes, *genetic.related.notes)
    others = (g.labels for g in groupings if not g.related)
    if any(len(own.levels) == len(own.crossed(labels).levels) for own in others):
        return replace(model, notes=notes), fit
    own = replace(genetic, labels=labels, related=None, name=f"{genetic.name} (not inherited)")
    structure = replace(model.structure, groupings=(*groupings, own))
    try:
        larger = Fit.of(Pooled.of(structure), structure.lives.y)
    except EstimationError:
        note = (
            f"Effects of {shown(genetic.term.name)} that are not inherited could not be fitted. If "
            "fitness varies more than its stages allow, the additive variance is too large."
        )
        return replace(model, notes=(*notes, note)), fit
    if 2 * (larger.loglik - fit.loglik) < CLEAR_VARIANCE:
        return replace(model, notes=notes), fit
    note = (
        "Individuals differ in fitness more than their relatives explain, so each also got an "
        "effect that is not inherited."
    )
    return replace(model, structure=structure, notes=(*notes, note)), larger
