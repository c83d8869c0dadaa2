"""fs.heterogeneity: from the user's request to the result."""

import os
from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, Runner
from fitscape.models.bases import MOST_DF
from fitscape.models.comparison.analysis import likelihood_ratio
from fitscape.models.comparison.nesting import Nested
from fitscape.models.expressions import as_labels, as_numbers, read
from fitscape.models.life.history import LifeHistory
from fitscape.models.sample import Request
from fitscape.selection.describing import Study
from fitscape.selection.heterogeneity.differences import Rows
from fitscape.selection.heterogeneity.findings import Environment, Findings
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.models import Fitter
from fitscape.selection.heterogeneity.optimum import moving_optimum
from fitscape.selection.heterogeneity.plan import Plan
from fitscape.selection.heterogeneity.result import Heterogeneity
from fitscape.selection.heterogeneity.setting import Setting
from fitscape.selection.heterogeneity.validation import Validation, random_folds
from fitscape.selection.population import Scaling
from fitscape.selection.settings import Uncertainty
from fitscape.tables.errors import DataError, EstimationError, OptionError
from fitscape.tables.options import Names, as_names, whole
from fitscape.tables.table import Table
from fitscape.tables.wording import quoted, shown

MOST_FOLDS = 100
_REPLICATES = 199


def heterogeneity(
    data: object,
    fitness: str | LifeHistory | os.PathLike[str],
    trait: Names,
    group: Names,
    *,
    family: str | None = None,
    covariates: Names | None = None,
    cluster: Names | None = None,
    random: Names | None = None,
    environment: str | None = None,
    df: int = 6,
    degree: int = 2,
    windows: int = 7,
    folds: int | str = 10,
    where: str | None = None,
    missing_fitness: str | None = None,
    replicates: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> Heterogeneity:
    """Ask whether groups differ in their level of fitness, and in the shape of selection.

    Keywords not listed here are those of `surface`.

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
        For the parametric bootstrap of the likelihood-ratio test of shape: 199 by default, and 0
        skips it.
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
        cluster=cluster,
        random=random,
    )
    whole("df, which cannot be below degree,", df, whole("degree", degree, 1, 5), MOST_DF)
    whole("windows", windows, 2, MOST_DF)
    replicates = _REPLICATES if replicates is None else replicates
    if replicates != 0:
        whole("replicates (or 0)", replicates, 19, MOST_REPLICATES)
    runner, extra = Runner(seed, n_jobs), as_names("environment", environment)
    setting = Setting.of(data, request, family, (df, degree, windows), extra)
    sample, rows, fitter, notes = setting.sample, setting.rows, setting.fitter, setting.notes
    table, plan = fitter.table, rows.plan
    fold, climate = _folds(table, rows, folds, seed), _environment(table, rows, extra, notes)
    fits, falls = _fit_all(fitter, plan, notes)
    level, varying = plan.level, plan.varying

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
        setting.differences(fits),
        joint,
        validation,
        moving_optimum(fitter, plan, fits, notes),
        climate,
    )
    if found.unsteady:
        names = np.array(rows.group.levels)[found.unsteady]
        notes.append(
            f"No gradients are taken from the curves of {quoted(names, most=30)}, whose slopes are "
            "vaguer than their own least squares or at odds with it."
            + " A lower df may help."
            * (len(found.traits) == 1)
        )
    if climate and not found.trends:
        notes.append(
            f"There is no trend with {shown(climate.name)}: that needs three groups that have "
            "their own gradient and differ in it."
        )
    return Heterogeneity(len(rows.W), tuple(notes), sample.origin, found)


def _folds(table: Table, rows: Rows, folds: int | str, seed: int) -> Ints:
    if not isinstance(folds, str) or folds.replace(".", "").isdecimal():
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


def _fit_all(
    fitter: Fitter, plan: Plan, notes: list[str]
) -> tuple[dict[str, Candidate], dict[str, Floats]]:
    """The tests need the pooled curve and that with a level for each group. Others may fail."""
    fits: dict[str, Candidate] = {}
    falls, level = {}, plan.level
    for name, terms in plan.models().items():
        try:
            fit = fitter.fit(terms)
        except EstimationError as reason:
            if name in (plan.pooled, level):
                raise type(reason)(
                    f"The model {shown(name)} cannot be fitted, most likely because a curve "
                    "predicts fitness perfectly (separation), or because most groups all lived or "
                    "all died. Try a lower df and degree, or gradients with by."
                ) from reason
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
