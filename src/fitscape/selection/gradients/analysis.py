"""fs.gradients: from the user's request to the result."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fitscape.engine.joint_tests import JointTest
from fitscape.engine.replicates import DEFAULT_SEED, Runner
from fitscape.engine.spectrum import SHRINKAGES
from fitscape.models.family_means import family_means
from fitscape.models.sample import Request, Sample, gather
from fitscape.selection.describing import Study
from fitscape.selection.gradients.cautions import cautions, general_notes
from fitscape.selection.gradients.comparison import groups_differ, on_common_axes
from fitscape.selection.gradients.components import Decomposed, on_components
from fitscape.selection.gradients.lande_arnold import lande_arnold
from fitscape.selection.gradients.result import Gradients
from fitscape.selection.gradients.selection import Selection, Shrinkage
from fitscape.selection.groups import gathered, none_left, skipped_notes
from fitscape.selection.population import SCALES, NoVariation, Population, Scaling, Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import ERRORS, FROM_ASTER, Uncertainty
from fitscape.tables.errors import EstimationError, OptionError
from fitscape.tables.options import Names, one_of, positive, whole

if TYPE_CHECKING:
    import os

    from fitscape.models.life.history import LifeHistory

Prepared = Regression | Decomposed


def gradients(
    data: object,
    fitness: "str | LifeHistory | os.PathLike[str]",
    traits: Names,
    *,
    by: Names | None = None,
    where: str | None = None,
    covariates: Names | None = None,
    cluster: Names | None = None,
    means: Names | None = None,
    missing_fitness: str | None = None,
    scale: str = "sd",
    relative_fitness: str = "within",
    standardize: str = "within",
    gamma: bool = True,
    components: int | None = None,
    shrink: str = "drop",
    ridge: float | None = None,
    errors: str | None = None,
    replicates: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> Gradients:
    """Measure selection on traits: differentials, and the gradients beta and gamma.

    Parameters
    ----------
    data
        A path, or a pandas, Polars or Arrow table, with a row for each individual or record.
    fitness
        Absolute fitness (survival, a count or an amount): a column or an expression. Or a
        LifeHistory, or its TOML file, for lifetime fitness.
    traits
        Columns, expressions such as "log(mass)", or ranges of columns such as "beak..tail".
    by
        Columns that define groups. Gives each group's gradients, the common ones, and a test
        that the groups differ.
    where
        A condition on rows, such as "year < 2018", applied before anything is standardised.
    covariates
        Columns or formula terms to hold constant, such as "C(block)". They get no gradient.
    cluster
        Columns that mark rows which are not independent. Resampling keeps them together.
    means
        A column of lines or families, to measure selection on their means.
    missing_fitness
        "drop" the rows with blank fitness, or read blanks as "zero". By default they are
        dropped, unless fitness is never zero: then you are asked which is meant.
    scale
        Divide traits by their "sd" or their "mean", or leave them in their units ("none").
    relative_fitness, standardize
        Whether mean fitness, and the scale of the traits, are taken "within" each group or
        "across" all of them.
    gamma
        False skips the quadratic model.
    components
        Regress on this many principal components, and project back to the traits.
    shrink
        What becomes of the later components: "drop" them, or raise their variances to that of
        the last kept ("extension"). "pls" uses that many partial least squares components.
    ridge
        Instead of components, add this constant to the variance of each standardised trait.
    errors
        "jackknife" (the default), "classical", "hc3" or "bootstrap". With a LifeHistory the
        default is "aster", if that model fits; "aster_fixed_traits" takes the traits as fixed.
    replicates
        The number of bootstrap resamples; 2,000 by default.
    seed
        Fixes everything random. The answer does not depend on `n_jobs`.
    n_jobs
        Cores for replicates; by default all of them, once the work proves long.
    """
    request = Request.of(
        where,
        missing_fitness,
        fitness=fitness,
        traits=traits,
        by=by,
        covariates=covariates,
        cluster=cluster,
        means=means,
    )
    if len(request.fitness) > 1:
        raise OptionError(
            "fitness takes one column. Multiply components, as in 'survived * seeds', or use "
            "episodes to split selection among them."
        )
    scaling = Scaling(
        one_of("scale", scale, SCALES),
        one_of("standardize", standardize, ("within", "across")) == "within" or not request.by,
        one_of("relative_fitness", relative_fitness, ("within", "across")) == "within"
        or not request.by,
    )
    by_default = errors is None
    errors = _errors(errors, request, scaling, components is not None or ridge is not None)
    uncertainty = Uncertainty.of(errors, ERRORS + FROM_ASTER, replicates, Runner(seed, n_jobs))
    shrinkage = _shrinkage(components, shrink, ridge, errors)
    if request.cluster and errors == "classical":
        raise OptionError(
            "Classical errors take every row as independent, so they cannot honour cluster. "
            "Use the jackknife, 'hc3' or 'bootstrap'."
        )

    sample = gather(data, request)
    if request.means:
        sample = family_means(sample, link_groups=uncertainty.robust)
    population = Population.of(sample, sample.fitness[:, 0], scaling)
    analysis = _Analysis(uncertainty, shrinkage, bool(gamma), by_default)
    try:
        overall, groups, test, notes = analysis.run(population, sample)
    except _NoAsterErrors as reason:
        uncertainty = analysis.uncertainty = replace(uncertainty, errors="jackknife")
        overall, groups, test, notes = analysis.run(population, sample)
        notes.append(f"Errors are from the jackknife, not from an aster model: {reason}")

    skipped = len(population.sizes) - len(overall.target.sizes)
    study = Study(sample.request, sample.origin, scaling, uncertainty, sample.dropped, skipped)
    general = [*sample.notes, *notes, *general_notes(study, overall, bool(gamma))]
    own = {name: cautions(part, uncertainty) for name, part in [*groups.items(), (None, overall)]}
    parts = {
        name: Gradients(
            part.target.n, (*general, *own[name].values()), sample.origin, study, part, name
        )
        for name, part in groups.items()
    }
    all_notes = (*general, *gathered(own))
    return Gradients(overall.target.n, all_notes, sample.origin, study, overall, None, parts, test)


def _errors(errors: str | None, request: Request, scaling: Scaling, shrunk: bool) -> str:
    plain = not (request.cluster or request.means or shrunk) and scaling.within
    if errors in FROM_ASTER and not (request.life and plain):
        raise OptionError(
            "Errors from an aster model need a life history as fitness, and cannot go with "
            "cluster, means, components, ridge or scaling across groups. Use the jackknife."
        )
    return ("aster" if request.life and plain else "jackknife") if errors is None else errors


def _shrinkage(
    components: int | None, shrink: str, ridge: float | None, errors: str
) -> Shrinkage | None:
    one_of("shrink", shrink, SHRINKAGES)
    if components is not None and ridge is not None:
        raise OptionError("components and ridge are two ways to the same end. Give only one.")
    if components is None and shrink != "drop":
        raise OptionError(f"shrink {shrink!r} needs the number of components to keep.")
    if components is not None:
        shrinkage = Shrinkage(shrink, whole("components", components, 1))
    elif ridge is not None:
        shrinkage = Shrinkage("ridge", positive("ridge", ridge))
    else:
        return None
    if shrinkage.kind != "drop" and errors in ("classical", "hc3"):
        raise OptionError(f"With {shrinkage.kind}, errors must be 'jackknife' or 'bootstrap'.")
    return shrinkage


class _NoAsterErrors(Exception):
    pass


@dataclass
class _Analysis:
    uncertainty: Uncertainty
    shrinkage: Shrinkage | None
    gamma: bool
    by_default: bool
    """Whether the kind of error was left to us."""

    def run(
        self, population: Population, sample: Sample
    ) -> tuple[Selection, dict[str, Selection], JointTest | None, list[str]]:
        if sample.request.by:
            return self.by_group(population)
        try:
            return self.estimate(self.prepare(Target(population))), {}, None, []
        except EstimationError as error:
            raise EstimationError(sample.explained(error)) from None

    def prepare(self, target: Target) -> Prepared:
        """Everything that can show that the estimate does not exist."""
        target.check_traits()
        prepared: Prepared
        if self.shrinkage:
            prepared = Decomposed.of(target, self.shrinkage)
            if self.shrinkage.kind == "drop":
                prepared.regression(quadratic=False)
        else:
            prepared = Regression.of(target, quadratic=self.gamma)
        target.check_fitness()
        return prepared

    def estimate(self, prepared: Prepared) -> Selection:
        if isinstance(prepared, Decomposed):
            selection = on_components(prepared, self.uncertainty, quadratic=self.gamma)
        elif self.uncertainty.errors in FROM_ASTER:
            from fitscape.selection.gradients.from_aster import with_aster_errors

            try:
                selection = with_aster_errors(
                    prepared, self.uncertainty, insist=not self.by_default
                )
            except EstimationError as reason:
                raise _NoAsterErrors(reason) if self.by_default else reason from None
        else:
            selection = lande_arnold(prepared, self.uncertainty)
        opportunity = selection.estimates["opportunity"].as_positive()
        return replace(selection, estimates=selection.estimates | {"opportunity": opportunity})

    def by_group(
        self, population: Population
    ) -> tuple[Selection, dict[str, Selection], JointTest | None, list[str]]:
        population, own, notes = self._screen(population)
        groups = {name: self.estimate(prepared) for name, prepared in own.items()}
        pooled = self.prepare(Target(population))
        test = None
        if len(own) > 1:
            try:
                regressions = self._comparable(pooled, own)
                test = groups_differ(regressions, robust=self.uncertainty.robust)
            except EstimationError:
                notes.append("The groups are too small to test whether their gradients differ.")
        own.clear()
        return self.estimate(pooled), groups, test, notes

    def _screen(self, population: Population) -> tuple[Population, dict[str, Prepared], list[str]]:
        """Find the groups with their own estimate, and those that only join the common one."""
        own: dict[str, Prepared] = {}
        skipped: dict[str, EstimationError] = {}
        pooled_only: dict[str, EstimationError] = {}
        for name, rows in zip(population.group_names, population.slices, strict=True):
            try:
                own[name] = self.prepare(Target(population.take(rows)))
            except EstimationError as reason:
                # Leaving out a year in which all survived would exaggerate the common gradient.
                relative = np.count_nonzero(population.W[rows]) > 1
                usable = relative or not population.scaling.fitness_within
                (pooled_only if isinstance(reason, NoVariation) and usable else skipped)[name] = (
                    reason
                )
        if not own:
            raise none_left(skipped | pooled_only)
        if skipped:
            kept = np.array([name not in skipped for name in population.group_names])
            population = population.take(kept[population.group])
        if not population.scaling.within:
            places = {name: g for g, name in enumerate(population.group_names)}
            own = {name: self.prepare(Target(population, places[name])) for name in own}
        what = "Counted in the common gradient, but with none of its own:"
        return population, own, skipped_notes(skipped) + skipped_notes(pooled_only, what)

    @staticmethod
    def _comparable(pooled: Prepared, own: dict[str, Prepared]) -> list[Regression]:
        if isinstance(pooled, Decomposed):
            names = pooled.target.population.group_names
            return on_common_axes(pooled, [g for g, name in enumerate(names) if name in own])
        return [prepared for prepared in own.values() if isinstance(prepared, Regression)]
