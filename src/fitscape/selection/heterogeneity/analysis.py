"""fs.heterogeneity: from the user's request to the result."""

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, Runner
from fitscape.models.bases import MOST_DF
from fitscape.models.comparison.analysis import likelihood_ratio
from fitscape.models.comparison.nesting import Nested
from fitscape.models.expressions import as_labels, as_numbers, read
from fitscape.models.life.history import LifeHistory
from fitscape.models.rows import open_table
from fitscape.models.sample import Request, Sample, gather
from fitscape.models.syntax import ticked
from fitscape.selection.describing import Study
from fitscape.selection.families import family_of
from fitscape.selection.heterogeneity.differences import Rows, differences
from fitscape.selection.heterogeneity.findings import Environment, Findings
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.models import Fitter
from fitscape.selection.heterogeneity.plan import Plan, Terms
from fitscape.selection.heterogeneity.result import Heterogeneity
from fitscape.selection.heterogeneity.selection import MovingOptimum
from fitscape.selection.heterogeneity.validation import Validation, random_folds
from fitscape.selection.population import Population, Scaling, Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import Uncertainty
from fitscape.tables.errors import DataError, EstimationError, OptionError
from fitscape.tables.options import Names, as_names, whole
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, quoted, shown

MOST_TRAITS = 6
MOST_DEPARTURES = 4_000
MOST_FOLDS = 100
_FEW_GROUPS = 5


def heterogeneity(
    data: object,
    fitness: str | LifeHistory | os.PathLike[str],
    trait: Names,
    group: Names,
    *,
    family: str | None = None,
    covariates: Names | None = None,
    random: Names | None = None,
    environment: str | None = None,
    df: int = 6,
    degree: int = 2,
    windows: int = 7,
    folds: int | str = 10,
    where: str | None = None,
    missing_fitness: str | None = None,
    replicates: int = 199,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> Heterogeneity:
    """Ask whether groups differ in their level of fitness, and in the shape of selection.

    Parameters
    ----------
    trait
        One trait, whose fitness function is a spline; or several, for a quadratic surface.
    group
        The column, or columns, of populations or years.
    random
        Further columns whose levels get a random intercept, such as the plant that larvae share.
    environment
        A number for each group, such as temperature: does selection track it?
    df, degree
        The number of B-splines, and their degree.
    windows
        The number of steps, each with an equal share of the rows.
    folds
        For cross-validation: their number, or a column that assigns them.
    replicates
        For the parametric bootstrap of the likelihood-ratio test of shape; 0 skips it.

    The other keywords are those of `surface`.
    """
    if not as_names("group", group):
        raise OptionError("group is empty. Give the column of populations or years.")
    request = Request.of(
        where,
        missing_fitness,
        fitness,
        traits=trait,
        by=group,
        covariates=covariates,
        random=random,
    )
    whole("df", df, whole("degree", degree, 1, 5), MOST_DF)
    whole("windows", windows, 2, MOST_DF)
    if replicates != 0:
        whole("replicates (or 0)", replicates, 19, MOST_REPLICATES)
    runner, extra = Runner(seed, n_jobs), as_names("environment", environment)
    table, notes = open_table(data, [*request.texts(), *extra], where)
    sample = gather(table, replace(request, where=None))
    table = table.take(np.isin(table.row_numbers[table.chosen], sample.rows))
    family, why = family_of(sample, family)
    rows, tied = _rows(sample, table, family, df, degree, windows)
    notes = list(dict.fromkeys([*sample.notes, *notes, *why, *tied, *_about_groups(rows)]))
    fold, climate = _folds(table, rows, folds, seed), _environment(table, rows, extra, notes)

    fitter, plan = _fitter(table, sample, family), rows.plan
    level, varying = f"{plan.curve}_level", f"{plan.curve}_random"
    models = plan.models()
    if request.life and any(stage.is_estimated for stage in request.life.stages):
        fitter = fitter.with_sizes_of(fitter.fit(models[level]))
    fits, falls = _fit_all(fitter, plan, notes)
    plain = [fits[plan.pooled], fits[level]]
    if len(rows.blocks) < len(rows.random):
        # The tests allow for clusters through their variance, and need means without them.
        bare = replace(fitter, random=tuple(_spelt(table, name) for name in rows.blocks))
        plain = [bare.fit(models[name]) for name in (plan.pooled, level)]

    joint = None
    if replicates and varying in fits:
        added = round(fits[varying].result.df - fits[level].result.df)
        small, large = fits[level].refittable, fits[varying].refittable
        joint = likelihood_ratio(level, small, large, Nested(added, added), replicates, runner)
    compared = (plan.pooled, level, varying, "step_fixed", "step_random")
    validation = Validation.of({k: fits[k] for k in compared if k in fits}, rows.W, fold, runner)
    if failed := [name for name, error in validation.total().items() if np.isnan(error)]:
        notes.append(
            f"There is no prediction error for {quoted(map(str, failed))}: it could not be fitted "
            "in some fold."
        )

    study = Study(
        replace(sample.request, where=where),
        sample.origin,
        Scaling(),
        Uncertainty("jackknife", 0, runner),
        sample.dropped,
        0,
    )
    found = Findings(
        study,
        rows,
        fits,
        falls,
        differences(rows, *plain),
        joint,
        validation,
        _optimum(fitter, plan),
        climate,
    )
    if climate and not found.trends:
        notes.append(
            f"There is no trend with {shown(climate.name)}: that needs three groups that have "
            "their own gradient and differ in it."
        )
    return Heterogeneity(len(rows.W), tuple(notes), sample.origin, found)


def _spelt(table: Table, text: str) -> str:
    """As a formula must have it."""
    return ticked(text) if table.find(text) is not None else text


def _rows(
    sample: Sample, table: Table, family: str, df: int, degree: int, windows: int
) -> tuple[Rows, list[str]]:
    request, back = sample.request, np.argsort(sample.reader.order)
    assert sample.group
    if len(request.traits) > MOST_TRAITS:
        raise OptionError(f"Give at most {MOST_TRAITS} traits. For more, use gradients with by.")
    count = len(sample.group.levels)
    if count < 2 or 2 * count > len(back):
        raise DataError(
            f"{quoted(request.by)} has {counted(count, 'level')} in {counted(len(back), 'row')}. "
            "Give a column with two or more groups, most of them of several individuals."
        )
    population = Population.of(replace(sample, group=None), sample.fitness[:, 0], Scaling())
    Target(population).check_traits()
    Regression.of(Target(population), quadratic=False)
    Target(population).check_fitness()

    traits = tuple(_spelt(table, text) for text in request.traits)
    plan, notes = Plan.of(traits, sample.traits[back].T.copy(), df, degree, windows)
    if count * len(plan.basis) > MOST_DEPARTURES:
        raise DataError(
            f"{count:,} groups, each with {len(plan.basis)} coefficients, pass the limit of "
            f"{MOST_DEPARTURES:,}. Lower df, or use mixed with a random slope."
        )
    random = {
        name: labels.take(back) for name, labels in zip(request.random, sample.random, strict=True)
    }
    columns = sample.group.take(back), sample.covariates[back].T
    return Rows(plan, sample.fitness[back, 0], family, *columns, random), notes


def _about_groups(rows: Rows) -> list[str]:
    codes, names = rows.group.codes, np.array(rows.group.levels)
    sizes = np.bincount(codes)
    flat = np.bincount(codes, np.abs(rows.W - (np.bincount(codes, rows.W) / sizes)[codes])) < 1e-9
    notes = []
    if flat.any():
        notes.append(
            f"Fitness does not vary within {quoted(names[flat])}, so there is no gradient of its "
            "own, and its curve is borrowed from the other groups."
        )
    if len(names) < _FEW_GROUPS:
        notes.append(
            f"With only {len(names)} groups the variances among them are poorly known, and curves "
            "may be shrunk too far. The tests of level and shape hold."
        )
    return notes


def _folds(table: Table, rows: Rows, folds: int | str, seed: int) -> Ints:
    if not isinstance(folds, str):
        count = whole("folds", folds, 2, min(MOST_FOLDS, int(rows.units.max()) + 1))
        return random_folds(rows.units, rows.group.codes, count, seed)
    labels = as_labels(table, read(table, folds)).labels
    if labels.missing.any():
        raise DataError(
            f"{shown(folds)} is blank in {table.row(int(labels.missing.argmax()))}. Give every "
            "row a fold."
        )
    whole(f"The number of folds in {shown(folds)}", len(labels.levels), 2, MOST_FOLDS)
    return labels.codes


def _environment(
    table: Table, rows: Rows, names: tuple[str, ...], notes: list[str]
) -> Environment | None:
    if not names:
        return None
    if len(names) > 1:
        raise OptionError("environment takes one column.")
    variable, codes = as_numbers(table, read(table, names[0])), rows.group.codes
    x = variable.numbers
    known = np.isfinite(x)
    with np.errstate(invalid="ignore"):
        means = np.bincount(codes, np.where(known, x, 0)) / np.bincount(codes, known)
    if not np.allclose(x[known], means[codes][known]):
        notes.append(f"{shown(names[0])} varies within groups, so each group's mean was used.")
    if np.isnan(means).any():
        notes.append(
            f"{shown(names[0])} is blank throughout "
            f"{quoted(np.array(rows.group.levels)[np.isnan(means)])}."
        )
    return Environment(names[0], means)


def _fitter(table: Table, sample: Sample, family: str) -> Fitter:
    request, fitness = (
        sample.request,
        "" if sample.lives else _spelt(table, sample.request.fitness[0]),
    )
    if request.missing_fitness == "zero":
        fitness = f"ifelse(missing({fitness}), 0, {fitness})"
    group, covariates, random = (
        tuple(_spelt(table, text) for text in texts)
        for texts in (request.by, request.covariates, request.random)
    )
    group = tuple(
        text if read(table, text).kind in ("name", "call") else f"C({text})" for text in group
    )
    return Fitter(
        table,
        fitness,
        family,
        request.life,
        request.missing_fitness,
        ":".join(group),
        covariates,
        random,
    )


def _fit_all(
    fitter: Fitter, plan: Plan, notes: list[str]
) -> tuple[dict[str, Candidate], dict[str, Floats]]:
    """The tests need the pooled curve and that with a level for each group. Others may fail."""
    fits: dict[str, Candidate] = {}
    falls, level = {}, f"{plan.curve}_level"
    for name, terms in plan.models().items():
        try:
            fit = fitter.fit(terms)
        except EstimationError as reason:
            if name in (plan.pooled, level):
                raise type(reason)(f"{reason} Here, try a lower df.") from None
            notes.append(f"The model {shown(name)} is left out. {reason}")
            continue
        if terms.random and terms.intercept and fit.effects and (simpler := fits[level].effects):
            added = np.zeros(len(fit.effects.point.theta) - len(simpler.point.theta))
            if name.endswith("random") or fit.effects.point.loglik < simpler.point.loglik:
                fit = fit.restarted(np.insert(simpler.point.theta, 1, added))
        if name.endswith("random"):
            fit, falls[name] = fit.with_tests()
        fits[name] = fit
    return fits, falls


def _optimum(fitter: Fitter, plan: Plan) -> MovingOptimum | None:
    if len(plan.x) == 1 and plan.df > 1:
        with suppress(EstimationError):
            each = replace(fitter, covariates=(*fitter.covariates, f"C({fitter.group})"))
            slope = (f"I(({plan.traits[0]}) - ({plan.x.mean():.17g}))",)
            fit = each.fit(Terms(plan.parabola.fixed, slope, random_intercept=False))
            return MovingOptimum.of(fit, fitter.family in ("poisson", "negative_binomial"))
    return None
