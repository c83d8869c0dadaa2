"""fs.episodes: from the user's request to the result."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import DEFAULT_SEED, Runner
from fitscape.engine.resampling import whole_sample
from fitscape.models.sample import Request, Sample, gather
from fitscape.models.slopes import units_on
from fitscape.selection.describing import Study
from fitscape.selection.episodes.partition import Partition
from fitscape.selection.episodes.result import Episodes, Split
from fitscape.selection.groups import gathered, none_left, skipped_notes
from fitscape.selection.population import SCALES, Population, Scaling, Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import Notes, Uncertainty
from fitscape.tables.errors import DataError, EstimationError, OptionError
from fitscape.tables.options import Names, one_of
from fitscape.tables.wording import listed, quoted, shown

if TYPE_CHECKING:
    import os

    from fitscape.models.life.history import LifeHistory


def episodes(
    data: object,
    fitness: "Names | LifeHistory | os.PathLike[str]",
    traits: Names,
    *,
    cumulative: bool | None = None,
    by: Names | None = None,
    where: str | None = None,
    covariates: Names | None = None,
    cluster: Names | None = None,
    missing_fitness: str | None = None,
    scale: str = "sd",
    errors: str = "jackknife",
    replicates: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> Episodes:
    """Split selection among successive episodes, such as survival, mating and fecundity.

    Keywords not listed here are those of `gradients`.

    Parameters
    ----------
    fitness
        A column or expression for each episode, in order of time. After a zero, later cells may
        be blank. Or a LifeHistory, whose stages on the way to fitness are the episodes.
    cumulative
        False if the columns are components that multiply (mates, eggs per mate), and True if
        they are running totals (mates, eggs). By default they are components, unless they look
        like totals: then you are asked which is meant.
    by
        Columns that define groups, each of which is analysed on its own.
    errors
        "jackknife" or "bootstrap".
    """
    request = Request.of(
        where,
        missing_fitness,
        fitness=fitness,
        traits=traits,
        by=by,
        covariates=covariates,
        cluster=cluster,
    )
    if request.life:
        if cumulative is False:
            raise OptionError(
                "The stages of a life history are running totals. Leave out cumulative."
            )
        request, cumulative = replace(request, fitness=request.life.line()), True
    if len(set(request.fitness)) < max(2, len(request.fitness)):
        raise OptionError(
            "fitness needs two or more different columns, one for each episode. For a single "
            "episode use gradients."
        )
    if cumulative not in (None, True, False):
        raise OptionError(f"cumulative must be True or False, not {cumulative!r}.")
    scaling = Scaling(one_of("scale", scale, SCALES))
    uncertainty = Uncertainty.of(
        errors, ("jackknife", "bootstrap"), replicates, Runner(seed, n_jobs)
    )
    sample = gather(data, request)
    totals = _running_totals(sample, cumulative)
    population = Population.of(sample, totals[:, -1], scaling)

    splits: dict[str | None, Split] = {}
    notes: dict[str | None, Notes] = {}
    skipped = {}
    for name, rows in zip(population.group_names, population.slices, strict=True):
        key = name if request.by else None
        try:
            target = Target(population.take(rows))
            splits[key], notes[key] = _split(target, totals[rows], request.fitness, uncertainty)
        except EstimationError as reason:
            if not request.by:
                raise
            skipped[name] = reason
    if not splits:
        raise none_left(skipped)

    names = request.fitness
    reading = f"Total fitness is the product {' * '.join(names)}."
    if cumulative:
        steps = [names[0], *(f"{b} / {a}" for a, b in pairwise(names))]
        reading = f"The columns are running totals, so the episodes are {listed(steps)}."
    return Episodes(
        sum(split.n for split in splits.values()),
        (*sample.notes, reading, *skipped_notes(skipped), *gathered(notes)),
        sample.origin,
        Study(sample.request, sample.origin, scaling, uncertainty, sample.dropped, len(skipped)),
        splits,
        bool(cumulative),
    )


def _running_totals(sample: Sample, cumulative: bool | None) -> Floats:
    W, names = sample.fitness, sample.request.fitness
    revived = (W[:, :-1] == 0) & (W[:, 1:] > 0)
    if cumulative:
        if revived.any():
            row, k = np.argwhere(revived)[0]
            raise DataError(
                f"In row {sample.rows[row]}, {shown(names[k])} is 0 but {shown(names[k + 1])} is "
                f"{W[row, k + 1]:g}, which a running total cannot be. Check the row, and that the "
                "episodes are in order of time."
            )
        return W
    if cumulative is None and not revived.any() and _look_like_totals(W, names):
        raise DataError(
            f"{quoted(names)} could be running totals (such as mates, then all eggs) or "
            "components to multiply (mates, then eggs per mate). Say which they are: set "
            "cumulative to True for totals (--cumulative), or False (--no-cumulative)."
        )
    return np.cumprod(W, axis=1, dtype=np.float64)


def _look_like_totals(W: Floats, names: tuple[str, ...]) -> bool:
    """An average per mate is seldom a whole number, and has no reason to grow with the mates."""
    for k in range(1, W.shape[1]):
        alive = W[:, k - 1] > 0
        before, after = W[alive, k - 1], W[alive, k]
        per = re.search(r"per[\W_]*([a-z]{3})", names[k].lower())
        said = "/" in names[k] or (per and per[1] in names[k - 1].lower())
        if said or (before == 1).all() or after.max() <= 1:
            continue
        if not (after % 1).any():
            return True
        if np.ptp(before) and len(before) > 3:
            x, y = before / before.mean() - 1, after / after.mean() - 1
            slope = x @ y / (x @ x)
            error = np.sqrt(((y - slope * x) ** 2).sum() / (len(x) - 2) / (x @ x))
            if slope > max(0.5, 2 * error):
                return True
    return False


def _split(
    target: Target, totals: Floats, names: tuple[str, ...], uncertainty: Uncertainty
) -> tuple[Split, Notes]:
    target.check_traits()
    df = Regression.of(target, quadratic=False).fit.df
    target.check_fitness()
    partition = Partition(target, totals)
    values = {name: found[0] for name, found in partition(whole_sample(target.n)).items()}
    plan = uncertainty.plan(target, most=5_000, least=20)
    batch = plan.batch_size(partition.K + len(names))
    estimates, notes = uncertainty.resample(
        target, plan, partition, values, dict.fromkeys(values, df), batch
    )
    estimates["opportunity"] = estimates["opportunity"].as_positive()

    # Only those still alive tell of a later episode, so its t has fewer degrees of freedom.
    entrants = np.append(target.n, np.count_nonzero(totals[:, :-1], axis=0))
    conditional = estimates["beta_conditional"]
    if uncertainty.errors == "jackknife":
        spare = np.minimum(entrants - partition.K, (target.clusters or target.n) - 1)
        own_df = np.repeat(np.maximum(spare, 1.0), partition.p)
        conditional = Estimates.from_variance(conditional.value, conditional.std_error**2, own_df)
    unknown = np.isnan(conditional.std_error).reshape(len(names), -1).any(axis=1)
    if unknown.any():
        notes["few entrants"] = (
            f"Too few individuals reach {quoted(np.array(names)[unknown])} for all its "
            "conditional gradients and their errors."
        )
    units = units_on(target.population.scaling.scale, target.x.mean(0), target.x.std(0, ddof=1))
    return Split(target.n, estimates | {"beta_conditional": conditional}, entrants, units), notes
