"""A study's rows in the order of its table, and the means to fit models to them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fitscape.models.expressions import blank_as_zero, read, spelt
from fitscape.models.rows import open_table
from fitscape.models.sample import Request, Sample, gather
from fitscape.selection.families import family_of
from fitscape.selection.gradients.cautions import skewness
from fitscape.selection.heterogeneity.differences import Differences, Rows, differences
from fitscape.selection.heterogeneity.fitting import Candidate
from fitscape.selection.heterogeneity.models import Fitter
from fitscape.selection.heterogeneity.plan import Plan
from fitscape.selection.population import Population, Scaling, Target
from fitscape.selection.regression import Regression
from fitscape.tables.errors import DataError, EstimationError, OptionError
from fitscape.tables.table import Table
from fitscape.tables.wording import counted, quoted

MOST_TRAITS = 6
MOST_DEPARTURES = 4_000
_FEW_GROUPS = 5
_FEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class Setting:
    sample: Sample
    rows: Rows
    fitter: Fitter
    notes: list[str]

    @staticmethod
    def of(
        data: object,
        request: Request,
        family: str | None,
        sizes: tuple[int, int, int],
        extra: tuple[str, ...] = (),
    ) -> "Setting":
        """`sizes` are df, degree and windows, and `extra` any further columns."""
        table, notes = open_table(data, [*request.texts(), *extra], request.where)
        sample = gather(table, replace(request, where=None), by="group", modelled=True)
        table = table.take(np.isin(table.row_numbers[table.chosen], sample.rows))
        family, why = family_of(sample, family)
        rows, tied = _rows(sample, table, family, *sizes)
        notes = list(dict.fromkeys([*sample.notes, *notes, *why, *tied, *_about_groups(rows)]))
        fitter = _fitter(table, sample, family)
        if request.life and any(stage.is_estimated for stage in request.life.stages):
            fitter = fitter.with_sizes_of(fitter.fit(rows.plan.models()[rows.plan.level]))
        return Setting(sample, rows, fitter, notes)

    def differences(self, fits: Mapping[str, Candidate]) -> Differences:
        """Any `fits` already made may save time."""
        rows, plan, fitter = self.rows, self.rows.plan, self.fitter
        plain = (fits.get(k) or fitter.fit(plan.models()[k]) for k in (plan.pooled, plan.level))
        return differences(rows, *plain)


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

    for trait, x in zip(request.traits, sample.traits.T, strict=True):
        codes = sample.group.codes
        if np.var(x - (np.bincount(codes, x) / np.bincount(codes))[codes]) < 1e-12 * x.var():
            raise DataError(
                f"{quoted([trait])} does not vary within any group, so selection cannot act on it "
                "there. If it describes the groups, give it as environment."
            )
    traits = tuple(spelt(table, text) for text in request.traits)
    plan, notes = Plan.of(traits, sample.traits[back].T.copy(), df, degree, windows)
    if count * len(plan.basis) > MOST_DEPARTURES:
        raise DataError(
            f"{count:,} groups, each with {len(plan.basis)} coefficients, pass the limit of "
            f"{MOST_DEPARTURES:,}. Lower df, or use mixed with a random slope."
        )
    random = {
        name: labels.take(back) for name, labels in zip(request.random, sample.random, strict=True)
    }
    for name, labels in random.items():
        if len(labels.levels) == count == len(labels.crossed(sample.group.take(back)).levels):
            raise OptionError(
                f"{quoted([name])} marks the groups. Leave it out of random or cluster."
            )
    columns = sample.group.take(back), sample.covariates[back].T
    return Rows(plan, sample.fitness[back, 0], family, *columns, random), notes


def _about_groups(rows: Rows) -> list[str]:
    codes, names = rows.group.codes, np.array(rows.group.levels)
    sizes = np.bincount(codes)
    flat = np.bincount(codes, np.abs(rows.W - (np.bincount(codes, rows.W) / sizes)[codes])) < 1e-9
    notes = []
    if (~flat).sum() < 2:
        raise EstimationError(
            f"Fitness does not vary within {quoted(names[flat])}, which leaves no two groups in "
            "which to compare selection. For one group, use surface."
        )
    if flat.any():
        notes.append(
            f"Fitness does not vary within {quoted(names[flat], most=30)}, so any curve or "
            "gradient there is borrowed from the other groups."
        )
    if len(names) < _FEW_GROUPS:
        notes.append(
            f"With only {len(names)} groups the variances among them are poorly known, and curves "
            "may be shrunk too far. The tests of level and shape hold."
        )
    if rows.family != "binomial" and np.median(sizes) < _FEW_ROWS:
        x = np.column_stack([rows.W, *rows.plan.x])
        of_fitness, *of_traits = np.abs(skewness(x - x.mean(axis=0)))
        if of_fitness > 2 and max(of_traits) > 0.7:
            notes.append(
                "In groups this small, with fitness and a trait so skewed, the test of shape can "
                "reject more often than it should. Taking log() or sqrt() of the trait may help."
            )
    return notes


def _fitter(table: Table, sample: Sample, family: str) -> Fitter:
    request, fitness = (
        sample.request,
        "" if sample.lives else spelt(table, sample.request.fitness[0]),
    )
    if request.missing_fitness == "zero":
        fitness = blank_as_zero(fitness)
    group, covariates, random = (
        tuple(spelt(table, text) for text in texts)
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
