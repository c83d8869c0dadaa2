"""fs.surface: from the user's request to the result."""

from typing import TYPE_CHECKING

import numpy as np

from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, Runner
from fitscape.models.sample import Request, Sample, gather
from fitscape.selection.describing import Study
from fitscape.selection.families import family_of
from fitscape.selection.groups import gathered, none_left, skipped_notes
from fitscape.selection.population import Population, Scaling, Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import Uncertainty
from fitscape.selection.surface.cautions import cautions
from fitscape.selection.surface.choosing import SHAPES, solve
from fitscape.selection.surface.part import Part
from fitscape.selection.surface.result import Surface
from fitscape.selection.surface.solving import Observed, Settings
from fitscape.tables.errors import EstimationError, OptionError
from fitscape.tables.options import Names, one_of, whole
from fitscape.tables.wording import shown

if TYPE_CHECKING:
    import os

    from fitscape.models.life.history import LifeHistory

MOST_TRAITS = 30
MOST_COLUMNS = 400


def surface(
    data: object,
    fitness: "str | LifeHistory | os.PathLike[str]",
    traits: Names,
    shape: str = "spline",
    *,
    family: str | None = None,
    by: Names | None = None,
    covariates: Names | None = None,
    cluster: Names | None = None,
    random: Names | None = None,
    where: str | None = None,
    missing_fitness: str | None = None,
    knots: int | None = None,
    ridges: int = 1,
    replicates: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> Surface:
    """Fit expected fitness as a function of traits, to draw it and to turn it into gradients.

    Keywords not listed here are those of `gradients`.

    Parameters
    ----------
    fitness
        Survival, a count or an amount: a column or an expression. Or a LifeHistory, or its file.
    shape
        "spline": a penalised curve for one trait, a tensor product for two, and a sum of curves
        for more. "linear" or "quadratic", on the scale of the link. "pursuit": a curve along the
        combination of traits that matters most.
    family
        "binomial", "negative_binomial", "poisson" or "gaussian". By default it is binomial for 0
        or 1, negative binomial for other whole numbers, and otherwise Gaussian.
    by
        Columns that define groups, each of which gets its own surface.
    cluster
        Columns that mark rows which are not independent. Each cluster gets a random intercept.
    random
        Columns whose levels each get a random intercept, such as families or plots.
    knots
        For each trait or ridge. By default there are few, and more if the curve needs them.
    ridges
        The number of combinations in pursuit.
    replicates
        Gives the gradients their errors by a parametric bootstrap, not the delta method.
    """
    request = Request.of(
        where,
        missing_fitness,
        fitness,
        traits=traits,
        by=by,
        covariates=covariates,
        cluster=cluster,
        random=random,
    )
    one_of("shape", shape, SHAPES[1:])
    sample, runner = gather(data, request, modelled=True), Runner(seed, n_jobs)
    _check(shape, knots, ridges, len(sample.request.traits))
    count = 0 if replicates is None else whole("replicates", replicates, 20, MOST_REPLICATES)
    settings = Settings(shape, knots, int(ridges), runner, count)
    family, why = family_of(sample, family)
    population = Population.of(sample, sample.fitness[:, 0], Scaling())

    parts: dict[str | None, Part] = {}
    places, skipped = {}, {}
    for name, rows in zip(population.group_names, population.slices, strict=True):
        key = name if request.by else None
        try:
            observed = _observed(sample, population.take(rows), rows, family)
            parts[key] = Part(solve(observed, settings), settings)
        except EstimationError as reason:
            if not request.by:
                raise type(reason)(sample.explained(reason)) from None
            skipped[name] = reason
        places[key] = sample.reader.order[rows]
    if not parts:
        raise none_left(skipped)

    with np.errstate(all="ignore"):
        own = gathered({name: cautions(part) for name, part in parts.items()})
    uncertainty = Uncertainty("jackknife", 0, runner)
    study = Study(
        sample.request, sample.origin, Scaling(), uncertainty, sample.dropped, len(skipped)
    )
    n = sum(len(part.population.W) for part in parts.values())
    notes = (*sample.notes, *why, *skipped_notes(skipped), *own)
    return Surface(n, notes, sample.origin, study, parts, sample.reader, places)


def _check(shape: str, knots: int | None, ridges: int, k: int) -> None:
    if k > MOST_TRAITS:
        raise OptionError(
            f"A surface takes at most {MOST_TRAITS} traits, and there are {k:,}. Use fewer, or "
            "gradients with components."
        )
    if shape == "pursuit" and k < 2:
        raise OptionError("Pursuit combines traits, and there is only one. Use the shape 'spline'.")
    if whole("ridges", ridges, 1, max(min(k - 1, 3), 1)) > 1 and shape != "pursuit":
        raise OptionError("ridges belongs to the shape 'pursuit'. Leave it out, or set shape.")
    if knots is not None:
        if shape not in ("spline", "pursuit"):
            raise OptionError(f"A {shape} surface has no knots. Leave them out, or set shape.")
        whole("knots", knots, 3, int(MOST_COLUMNS**0.5) if k == 2 else min(MOST_COLUMNS // k, 60))


def _observed(sample: Sample, population: Population, rows: slice, family: str) -> Observed:
    """Raises if even a linear surface is beyond these rows."""
    target = Target(population)
    target.check_traits()
    Regression.of(target, quadratic=False)
    target.check_fitness()
    random = {
        k: labels.take(rows) for k, labels in zip(sample.request.random, sample.random, strict=True)
    }
    for name, labels in random.items():
        levels = len(labels.levels)
        if levels < 2 or (levels == target.n and family in ("gaussian", "binomial")):
            raise EstimationError(
                f"{shown(name)} has {'only one level' if levels < 2 else 'a level for each row'}, "
                "so its variance cannot be estimated. Leave it out of random or cluster."
            )
    return Observed(population, sample.request.fitness[0], family, random)
