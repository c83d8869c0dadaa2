"""The family for a model of fitness."""

import re

import numpy as np

from fitscape.models.mixed.response import FAMILIES, IN_WORDS
from fitscape.models.sample import Sample
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.options import one_of
from fitscape.tables.wording import shown


def family_of(sample: Sample, family: str | None) -> tuple[str, list[str]]:
    """And a note that says why, if it was chosen."""
    if len(sample.request.fitness) > 1:
        raise OptionError("fitness takes one column, or a LifeHistory for several stages.")
    if family is not None and one_of("family", family, FAMILIES) and sample.lives:
        raise OptionError("Each stage of a life history has its own family. Leave family out.")
    if sample.lives:
        return "aster", []
    W, name = sample.fitness[:, 0], sample.request.fitness[0]
    fractions, large = np.rint(W) != W, W > 1
    if family is None:
        family, why = "binomial", "is 0 or 1"
        if fractions.any():
            family, why = "gaussian", "is a measurement"
        elif large.any():
            family, why = "negative_binomial", "is a count, which may vary more than Poisson counts"
        return family, [
            f"The family is {IN_WORDS[family]} because {name} {why}. Set family to change that."
        ]
    if family != "gaussian" and (bad := fractions | (large & (family == "binomial"))).any():
        raise DataError(
            f"{shown(name)} is {W[bad.argmax()]:g} in row {sample.rows[bad.argmax()]}, but the "
            f"{IN_WORDS[family]} family takes "
            f"{'0 or 1' if family == 'binomial' else 'whole numbers'}. Leave family out; for "
            "survivors among several, use a LifeHistory with a root."
        )
    return family, []


def fitness_label(name: str, family: str) -> str:
    """For an axis."""
    from fitscape.display.style import shortened

    if family != "binomial":
        return f"Expected {shortened(name, 36)}"
    if re.fullmatch("surv.*|alive", name.lower()):
        return "Probability of survival"
    return f"Probability that {shortened(name, 28)} is 1"
